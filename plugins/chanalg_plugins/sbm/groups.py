"""How many groups a graph has. Its outlying eigenvalues give a first guess, and the evidence decides."""

import numpy as np

from chanalg_plugins.sbm import regrouping, spectral
from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.learning import CONVINCING, Learning
from chanalg_plugins.sbm.model import FAMILIES, penalty, symmetric_model
from chanalg_plugins.sbm.propagation import Fit
from chanalg_plugins.sbm.recovery import Outcome, Recovery
from chanalg_plugins.sbm.search import Search

_MOST_GUESSED = 64  # a budget: beyond it, groups are added only by splitting
_ROUNDS, _SWEEPS = 4, 5  # a budget: a neighbour gets these rounds of sweeps, while it may catch up
_FAINT = 0.85  # a budget: with a lower mean posterior, a group is too blurred to be split well
_NOISE_SWEEPS = 150  # a budget
_FURTHER = 2  # a budget: the larger numbers of such groups that are tried from noise


def choose(graph: Graph, most: int, seed: int) -> tuple[Outcome, dict[int, float]]:
    """The best fit with up to `most` groups, and the score of each number that was tried."""
    choice = _Choice(graph, most, seed)
    if fit := choice.choose():
        return Outcome(fit, fit.beliefs.argmax(axis=1), True), choice.scores()
    beliefs = np.ones((len(graph.linked), 1), np.float32)
    one = Fit(symmetric_model(1, 0), beliefs, True, 0, 0.0, regrouping.count(graph, beliefs))
    return Outcome(one, np.zeros(len(beliefs), int), False), choice.scores()


class _Choice:
    """`fits` has the best fit that was found for each number of groups, up to `most`."""

    def __init__(self, graph: Graph, most: int, seed: int) -> None:
        self.graph, self.most, self.seed = graph, most, seed
        self.learning, self.rng = Learning(graph), np.random.default_rng(seed)
        self.fits: dict[int, Fit] = {}

    def score(self, fit: Fit) -> float:
        """The evidence, less the price of the model. One group scores 0."""
        return float(self.learning.weight(fit) - self._price(fit))

    def scores(self) -> dict[int, float]:
        """A fit that was dropped before it converged is shown at its full evidence, if that still trails."""
        full = {q: fit.evidence - self._price(fit) for q, fit in sorted(self.fits.items())}
        top = max(self.score(self.best), 0)
        return {1: 0.0} | {q: float(full[q]) if full[q] < top else self.score(self.fits[q]) for q in full}

    @property
    def best(self) -> Fit:
        return max(self.fits.values(), key=self.score)

    def choose(self) -> Fit | None:
        """None if the graph is one group."""
        guess = spectral.count_outliers(self.graph, min(self.most, _MOST_GUESSED), self.rng)
        self._afresh(min(max(guess, 2), self.most))
        if not self.learning.is_significant(self.best) and guess > 2:
            self._afresh(2)
        if not any(map(self.learning.is_significant, self.fits.values())):
            return None
        self._climb(Search(self.learning, self.rng))
        tried = 0
        while self._is_faint(self.best) and (tried := max(tried, self.best.q)) < min(
            self.best.q + _FURTHER, self.most
        ):
            tried += 1
            self._from_noise(tried, self.best.model.lam)
        if not self.learning.is_plain(self.best):
            self._keep(Search(self.learning, self.rng).improve(self.best))
            self._climb(Search(self.learning, self.rng))
        return self.best if self.score(self.best) > 0 else None

    def _is_faint(self, fit: Fit) -> bool:
        """Near the threshold, some eigenvalues of a small graph sink into the noise."""
        return self.graph.is_small and fit.beliefs.max(axis=1).mean() < _FAINT

    def _price(self, fit: Fit) -> float:
        caution = (
            max(1, self.graph.dispersion) ** 0.5
        )  # as for a general model, since a group is a refinement too
        parameters = caution * penalty(fit.model.family, fit.q, self.graph.edge_count)
        return parameters + (fit.q - 1) * CONVINCING

    def _keep(self, fit: Fit) -> None:
        self.fits[fit.q] = max(self.fits.get(fit.q, fit), fit, key=self.learning.merit)

    def _afresh(self, q: int) -> None:
        self._keep(Recovery(self.learning, q, None, self.seed).best_start())

    def _from_noise(self, q: int, lam: float) -> None:
        """Above Kesten–Stigum, BP finds equal groups from any start."""
        start = self.rng.dirichlet(np.full(q, 100), len(self.graph.linked)).astype(np.float32)
        model = symmetric_model(q, max(lam, -0.9 / (q - 1)))
        self._keep(self.learning.run(start, model, ("symmetric",), _NOISE_SWEEPS))

    def _climb(self, search: Search) -> None:
        """Move while a neighbour is better. Strides double until one fails both ways, and then halve."""
        stride, way, is_bracketed = 1, 1, False
        while True:
            centre = self.best
            for sign in way, -way:
                q = min(max(centre.q + sign * stride, 2), 2 * centre.q, self.most)
                if q != centre.q and self.best is centre:
                    self._neighbour(search, centre, q)
            if self.best is centre and stride == 1:
                return
            way = int(np.sign(self.best.q - centre.q)) or way
            is_bracketed = self.best is centre or (is_bracketed and stride > 1)
            stride = max(stride // 2, 1) if is_bracketed else 2 * stride

    def _neighbour(self, search: Search, centre: Fit, q: int) -> None:
        if q > centre.q:
            fit = search.split(centre, q - centre.q, centre.model.family, greedy=True)
        else:
            fit = search.merged(centre, q)
        for _ in range(_ROUNDS):
            before, fit = fit, self.learning.run(fit.beliefs, fit.counts, FAMILIES, _SWEEPS)
            lead = fit.evidence - self._price(fit) - self.score(centre)
            if not fit.converged and lead > 0:
                fit = self.learning.run(fit.beliefs, fit.model, FAMILIES)
            if fit.converged or lead > 0 or lead + _ROUNDS * (fit.evidence - before.evidence) < 0:
                break
        self._keep(fit)
