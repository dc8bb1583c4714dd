"""The five information measures of the paper (Definition 11 and equation 51)."""

from collections.abc import Callable
from operator import attrgetter

import numpy as np

from chanalg.api import Array, Measure
from chanalg_plugins.measures.information import entropy, renyi, shannon_capacity

_STANDARD = {"reported": True, "tuned": True, "rigorous": True}


@Measure.define("Pe(A: channel)", direction=-1, smooth=False, conical=True, rational=True, **_STANDARD)
def error_probability(posteriors: Array) -> Array:
    """The probability that the best guess of the input is wrong: the average of 1 − max π."""
    return np.sort(posteriors)[:, :-1].sum(axis=1)  # not 1 − max, which would lose a tiny value


def _divergence(function: Callable[[Array], Array], posteriors: Array, prior: Array | None) -> Array:
    """Σ p·function(π/p), for the prior p."""
    if prior is not None:
        return function(posteriors / prior) @ prior
    q = posteriors.shape[1]
    terms = function(q * posteriors)
    return (
        terms.sum(axis=1) if terms.dtype == object else np.einsum("ai->a", terms)
    ) / q  # einsum is quicker


@Measure.define("C(A: channel)", direction=1, unit="nats", uses_prior=True, **_STANDARD)
def capacity(posteriors: Array, prior: Array | None = None) -> Array:
    """The mutual information: the average of Σ π·log(π/p), for the prior p."""
    return _divergence(lambda r: r * np.log(np.maximum(r, 1e-300)) - (r - 1), posteriors, prior)


@Measure.define("chi2(A: channel)", direction=1, rational=True, uses_prior=True, **_STANDARD)
def chi_squared(posteriors: Array, prior: Array | None = None) -> Array:
    """The χ²-information: the average of Σ π²/p − 1, for the prior p. It runs from 0 to q − 1."""
    return _divergence(lambda r: (r - 1) ** 2, posteriors, prior)


@Measure.define(
    "SKL(A: channel)",
    direction=1,
    under_star="additive",
    unit="nats",
    infinite_at_zeros=True,
    **_STANDARD,
    uses_prior=True,
)
def symmetric_kl(posteriors: Array, prior: Array | None = None) -> Array:
    """The symmetrised KL information: the average of Σ (π − p)·log(π/p), for the prior p. It adds under ★."""
    with np.errstate(divide="ignore"):
        return _divergence(lambda r: (r - 1) * np.log(r), posteriors, prior)


def _hellinger(posteriors: Array) -> Array:
    q = posteriors.shape[1]
    return np.sqrt(posteriors).var(axis=1) * q * q / (q - 1)


@Measure.define(
    "Z(A: channel)",
    direction=-1,
    under_star="multiplicative",
    complement=_hellinger,
    symmetric_only=True,
    **_STANDARD,
)
def bhattacharyya(posteriors: Array) -> Array:
    """The Bhattacharyya coefficient: the average of ((Σ √π)² − 1)/(q − 1). It multiplies under ★."""
    roots = np.sqrt(posteriors)
    pairs = (roots[:, 1:] * np.cumsum(roots, axis=1)[:, :-1]).sum(axis=1)  # over i < j, with no cancellation
    return 2 * pairs / (posteriors.shape[1] - 1)


@Measure.define(
    "mean(A: channel, function: formula)",
    **{
        trait: attrgetter(trait)
        for trait in ("smooth", "rational", "symmetric", "finite", "infinite_at_zeros")
    },
)
def mean(posteriors: Array, function: Callable[[Array], Array]) -> Array:
    """The average of a function of the posterior, such as π ↦ sum(π^2), π ↦ max(π) or π ↦ π[0]."""
    return function(posteriors)
