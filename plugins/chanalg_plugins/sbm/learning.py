"""Runs of BP that learn their model, and the merit by which they are compared."""

import functools

import numpy as np

from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.model import Counts, Family, Model, estimate, penalty
from chanalg_plugins.sbm.propagation import MAX_SWEEPS, Fit, Propagation

CONVINCING = np.log(50)  # evidence that a random graph seldom reaches


class Learning:
    """On one graph, for any number of groups. `side` has a row of likelihoods for each linked node."""

    def __init__(self, graph: Graph, side: np.ndarray | None = None) -> None:
        self.graph, self.side, self.propagation = graph, side, Propagation(graph, side)

    def run(
        self, start: np.ndarray, guess: Model | Counts, families: tuple[Family, ...], sweeps: int = MAX_SWEEPS
    ) -> Fit:
        """EM from these beliefs, choosing among the families after each sweep."""
        learn = functools.partial(self._learn, families)
        return self.propagation.run(
            start, learn(guess, np.inf) if isinstance(guess, Counts) else guess, learn, sweeps
        )

    def is_significant(self, fit: Fit) -> bool:
        """Whether the groups explain the edges better than chance would let them."""
        return bool(fit.evidence > penalty(fit.model.family, fit.q, self.graph.edge_count) + CONVINCING)

    def is_plain(self, fit: Fit) -> bool:
        """Whether it looks like the paper's model, whose BP has one good fixed point."""
        return fit.converged and fit.model.family == "symmetric" and self.graph.has_poisson_degrees

    def weight(self, fit: Fit) -> float:
        """Bethe's formula holds at a fixed point, so elsewhere its evidence is halved."""
        return fit.evidence if fit.converged else min(fit.evidence, fit.evidence / 2)

    def merit(self, fit: Fit) -> tuple[bool, float]:
        """For comparing fits with the same number of groups."""
        price = penalty(fit.model.family, fit.q, self.graph.edge_count, self.graph.dispersion)
        return self.is_significant(fit), self.weight(fit) - price

    def _learn(self, families: tuple[Family, ...], counts: Counts, evidence: float) -> Model:
        """Expected counts flatter the model that made them, so evidence must also pay for a family."""
        q, edges = len(counts.ends), self.graph.edge_count
        paid = tuple(family for family in families if penalty(family, q, edges) < evidence)
        return estimate(counts, paid or families[:1], self.graph.dispersion)
