"""The degree-corrected block model that BP runs on, and its estimate from expected counts."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import lambertw

Family = Literal["symmetric", "planted", "general"]
FAMILIES: tuple[Family, ...] = ("symmetric", "planted", "general")
HUBS = 10  # a dispersion of degrees beyond which they say nothing of groups
_SOFTEST_ZERO = 1e-6  # a hard constraint is kept this soft, so that evidence against it gives no 0/0


class Counts(NamedTuple):
    """Ends of edges between each pair of groups, and Σ 1, Σ degree, Σ degree² over each group's nodes."""

    ends: np.ndarray
    moments: np.ndarray


class Model(NamedTuple):
    """Given the degrees, u and v are joined at the rate degree_u · degree_v · affinity[r, s] / 2m.

    A node of degree D is in group r with odds exp(log_odds[0, r] + D · log_odds[1, r]). The families:
    symmetric is the paper's, with equal groups and one λ; planted has any sizes, a density inside each
    group and one between groups; general has any affinity matrix.
    """

    family: Family
    lam: float
    prior: np.ndarray
    affinity: np.ndarray
    log_odds: np.ndarray

    @property
    def forbids(self) -> np.ndarray:
        """The pairs of groups that are never joined."""
        return self.affinity <= _SOFTEST_ZERO * self.affinity.max()

    def log_normaliser(self, degrees: np.ndarray) -> np.ndarray:
        return np.logaddexp.reduce(self.log_odds[0] + degrees[:, None] * self.log_odds[1], axis=1)


def symmetric_model(q: int, lam: float) -> Model:
    return Model(
        "symmetric", lam, np.full(q, 1 / q), _soften(1 - lam + q * lam * np.eye(q)), np.zeros((2, q))
    )


def penalty(family: Family, q: int, edges: float, dispersion: float = 1) -> float:
    """The price in nats of a family's parameters beyond λ (Schwarz's criterion).

    Degrees wider than Poisson's mark a graph that no block model fits. Its likelihood then overstates every
    refinement, so parameters are dearer, as in a quasi-likelihood. On synthetic graphs with mild hubs, the
    planted family does best at its plain price.
    """
    parameters = {"symmetric": 0, "planted": 3 * (q - 1), "general": (q + 4) * (q - 1) // 2 - 1}[family]
    caution = dispersion**0.5 if family == "general" else dispersion / HUBS
    return parameters * np.log(edges) / 2 * max(1, caution)


def estimate(counts: Counts, families: tuple[Family, ...], dispersion: float) -> Model:
    """The M step of EM, in whichever of these families has the best likelihood less its penalty."""
    q, total = len(counts.ends), counts.ends.sum()
    ends = (counts.ends + counts.ends.T) / 2
    sizes = counts.moments[0]
    share = (ends.sum(axis=1) + 1 / q) / (total + 1)
    expected = total * np.outer(share, share)

    def fit(family: Family) -> Model:
        if family == "symmetric":
            inside = (np.trace(ends) + 1 / q) / (total + 1)
            return symmetric_model(q, (q * inside - 1) / (q - 1))
        # Half an edge is added to each count, so that an empty group or block is not impossible for ever.
        between = (total - np.trace(ends) + 0.5) / (total - np.trace(expected) + 0.5)
        affinity = (ends + 0.5 * between) / (expected + 0.5)
        if family == "planted":
            affinity = np.where(np.eye(q, dtype=bool), affinity, between)
        prior = (sizes + 0.5) / (sizes + 0.5).sum()
        return Model(family, 1 - between, prior, _soften(affinity), _degree_odds(prior, counts.moments))

    def merit(model: Model) -> float:
        edges = (ends * np.log(model.affinity) - expected * model.affinity).sum() / 2
        return edges + sizes @ np.log(model.prior) - penalty(model.family, q, total / 2, dispersion)

    return max(map(fit, families), key=merit)


def poisson_mean(linked_mean: Any) -> Any:
    """The d for which d / (1 − e^(−d)) is the mean degree of the linked nodes: files omit the others."""
    mean = np.maximum(linked_mean, 1.001)
    return mean + lambertw(-mean * np.exp(-mean)).real


def _soften(affinity: np.ndarray) -> np.ndarray:
    return np.maximum(affinity, _SOFTEST_ZERO * affinity.max())


def _degree_odds(prior: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """What a degree says of the group, when each group's degrees are negative binomial with one shape.

    In a true block model they are Poisson and say all they can; among hubs they say next to nothing.
    """
    sizes, volumes, squares = moments
    means = (volumes + volumes.sum() / sizes.sum()) / (sizes + 1)
    spread = max((squares - volumes).sum() / (sizes @ means**2) - 1, 1e-9)  # 1 / shape
    damping = np.log1p(spread * means)
    odds = np.array([np.log(prior) - damping / spread, np.log(means) - damping])
    return odds - odds.max(axis=1, keepdims=True)
