"""Leaving a local optimum: split some groups, let BP settle, merge as many again, and keep what is better."""

import numpy as np

from chanalg_plugins.sbm import regrouping
from chanalg_plugins.sbm.learning import Learning
from chanalg_plugins.sbm.model import FAMILIES, Family
from chanalg_plugins.sbm.propagation import Fit

# Budgets. A move has these sweeps after its splits and after its merges, and more if it then looks good.
_SPLIT_SWEEPS, _MERGED_SWEEPS, _FINAL_SWEEPS = 8, 12, 100
_PATIENCE = 24  # moves without a gain, after which a family's search ends
_LEAST_WORK = 3e10  # about three seconds, in Propagation's count. A large graph gets what its start took
_PROMISING = 0.003  # a move that loses less than this share of the evidence is run to its end
_GAIN = 3e-4  # a smaller share of the evidence is not worth another round of moves
_WITHIN_REACH = 0.15  # moves seldom close a larger gap to another family, as a share of the evidence
_OPPOSED = 0.2  # the share of a general model's splits that part neighbours


class Search:
    """Moves on one graph, until the work that they may do is spent."""

    def __init__(self, learning: Learning, rng: np.random.Generator) -> None:
        self.learning, self.graph, self.rng = learning, learning.graph, rng
        done = learning.propagation.work
        self._deadline = done + max(done, _LEAST_WORK)

    @property
    def is_spent(self) -> bool:
        return self.learning.propagation.work > self._deadline

    def improve(self, fit: Fit) -> Fit:
        """The best fit with as many groups that the moves reach, in any family."""
        merit = self.learning.merit
        for family in ("planted", "general", "symmetric"):
            first = fit if fit.model.family == family else self._run(fit, (family,), _FINAL_SWEEPS)
            if merit(first)[1] > merit(fit)[1] - _WITHIN_REACH * fit.evidence * (family != "symmetric") - 1:
                fit = max(fit, self._improve_in(first, family), key=merit)
        return (
            fit
            if fit.converged
            else max(fit, self.learning.run(fit.beliefs, fit.model, (fit.model.family,)), key=merit)
        )

    def _improve_in(self, fit: Fit, family: Family) -> Fit:
        failures = 0
        while failures < _PATIENCE and not self.is_spent:
            extra = int(np.exp(self.rng.uniform(0, np.log(fit.q + 1))))
            tried = self.merged(self.split(fit, extra, family), fit.q, (family,))
            failures += 1
            if tried.evidence > (1 - _PROMISING) * fit.evidence:
                tried = tried if tried.converged else self._run(tried, (family,), _FINAL_SWEEPS)
                gain = self.learning.merit(tried)[1] - self.learning.merit(fit)[1]
                failures = 0 if gain > max(1, _GAIN * fit.evidence) else failures
                fit = tried if gain > 0 else fit
        return fit

    def split(self, fit: Fit, extra: int, family: Family, greedy: bool = False) -> Fit:
        """With this many of its groups halved: those that gain most, or else a random few that gain much."""
        family = "general" if family == "general" or fit.model.lam < 0 else "planted"  # the sizes will differ
        opposed = fit.model.lam < 0 or (family == "general" and not greedy and self.rng.random() < _OPPOSED)
        labels = fit.beliefs.argmax(axis=1)
        sides = regrouping.halves(self.graph, labels, -1 if opposed else 1, self.rng)
        ranks = 1 + np.argsort(np.argsort(-regrouping.split_gains(self.graph, labels, sides, fit.q, family)))
        chosen = np.argsort(ranks if greedy else ranks * self.rng.exponential(size=fit.q))[:extra]
        beliefs = regrouping.split(fit.beliefs, sides, chosen)
        return self.learning.run(beliefs, regrouping.count(self.graph, beliefs), (family,), _SPLIT_SWEEPS)

    def merged(self, fit: Fit, q: int, families: tuple[Family, ...] = FAMILIES) -> Fit:
        """With only q groups."""
        beliefs, counts = regrouping.merge(fit.beliefs, fit.counts, q, fit.model.family)
        return self.learning.run(beliefs, counts, families, _MERGED_SWEEPS)

    def _run(self, fit: Fit, families: tuple[Family, ...], sweeps: int) -> Fit:
        return self.learning.run(fit.beliefs, fit.counts, families, sweeps)
