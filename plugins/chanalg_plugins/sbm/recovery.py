"""The two algorithms: which starts BP is run from, and which of its fixed points is kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chanalg_plugins.sbm import kernels, regrouping, spectral
from chanalg_plugins.sbm.labels import best_matching
from chanalg_plugins.sbm.learning import Learning
from chanalg_plugins.sbm.model import FAMILIES, HUBS, Counts, Family, Model, symmetric_model
from chanalg_plugins.sbm.propagation import Fit
from chanalg_plugins.sbm.search import Search

Options = list[tuple[Family, ...]]  # one run of BP for each, choosing among its families
_FEW_GROUPS = 63  # for more, spare eigenvectors cost many times what BP does
_TRUST = 0.8  # weight of an initial label in the first messages
_ENOUGH_SIDE = 30  # about this many known labels in every group steer BP without help


class Outcome(NamedTuple):
    fit: Fit
    labels: np.ndarray
    detectable: bool


class Recovery:
    """One detection. `lam` is None when the model is to be learned."""

    def __init__(self, learning: Learning, q: int, lam: float | None, seed: int) -> None:
        graph, side = learning.graph, learning.side
        self.learning, self.graph, self.q, self.lam, self.seed = learning, graph, q, lam, seed
        self.settled = False  # whether the eigenvectors are a block model's, and BP agreed with them
        self.rng = np.random.default_rng(seed)
        self.side = None if side is None else side / side.sum(axis=1, keepdims=True)
        self.signs = [1.0, -1.0] if lam is None else [np.sign(lam)]
        self.partition: np.ndarray | None = None  # the last one that BP set out from

    def solve(self, initial: np.ndarray | None, may_split: bool) -> Outcome:
        """BP from these labels (−1 where there is none), or else the best of its own starts."""
        fit = (
            self._best(may_split) if initial is None else max(self._refine(initial), key=self.learning.merit)
        )
        labels = fit.beliefs.argmax(axis=1)
        if self.learning.is_significant(fit):
            return Outcome(fit, labels, True)
        alone = np.full_like(fit.beliefs, 1 / self.q) if self.side is None else self.side
        informative = np.abs(fit.beliefs - alone).mean() > 0.05 / self.q
        if informative and self.lam is not None:
            # From a good start BP can hold on to groups that the edges alone would not prove.
            return Outcome(fit, labels, fit.converged and initial is not None)
        # Parameters fitted to noise would give confident posteriors, so the best guess only breaks ties.
        guess = labels if fit.evidence > 1 or self.partition is None else self.partition
        tied = alone[np.arange(len(guess)), guess] == alone.max(axis=1)
        fit = fit._replace(model=symmetric_model(self.q, self.lam or 0), beliefs=alone)
        return Outcome(fit, np.where(tied, guess, alone.argmax(axis=1)), False)

    def best_start(self) -> Fit:
        return max(self._search(), key=self.learning.merit)

    def _best(self, may_split: bool) -> Fit:
        learning, fit = self.learning, self.best_start()
        may_improve = may_split and self.lam is None and learning.is_significant(fit)
        if not may_improve or self.settled or learning.is_plain(fit):
            return fit
        if self.side is None:
            return Search(learning, self.rng).improve(fit)
        # Side information names the groups, so they are split and merged without it.
        unaided = Recovery(Learning(self.graph), self.q, None, self.seed)._best(may_split)
        return max(fit, *self._from_labels(unaided.beliefs.argmax(axis=1)), key=learning.merit)

    def _search(self) -> Iterator[Fit]:
        q, graph, learning = self.q, self.graph, self.lam is None
        if not learning and self._side_is_enough():
            yield from self._from_beliefs(self._blank(), self.signs)  # Algorithm 1
            return
        columns, tolerance = (2 * q + 2, 1e-3) if self.graph.is_small and q <= _FEW_GROUPS else (q, np.inf)
        spectrum = spectral.outliers(graph, q, columns, tolerance, self.rng)
        unequal_degrees = 1 + 3 / len(graph.linked) ** 0.5 < graph.dispersion < HUBS
        if learning and unequal_degrees and abs(spectrum.values[q - 1]) < 1:
            # Groups of unequal degree can be found below the threshold of the eigenvectors.
            yield from self._from_labels(spectral.cluster(spectrum.profile(), q, self.rng), [("general",)])
        settled = not self.graph.is_small and spectrum.is_clean(q)
        choices = [spectrum.choose(q, sign) for sign in ([0, 1] if learning else self.signs)]
        for choice in dict.fromkeys(choices):
            labels = spectral.cluster(spectrum.vectors.take(choice, axis=1), q, self.rng)
            fits = list(self._from_labels(labels))
            yield from fits
            if settled and fits[0].converged and self.learning.is_significant(fits[0]):
                self.settled = True
                return
        # Cliques and hubs can capture the eigenvectors, and side information works below their threshold.
        signs = [sign for sign in self.signs if self.side is not None or max(sign * spectrum.values[1:]) > 1]
        yield from self._from_beliefs(self._blank(), signs)

    def _refine(self, labels: np.ndarray) -> Iterator[Fit]:
        fits = list(self._from_labels(labels))
        yield from fits
        if self.lam is None:  # counts among poor labels understate λ, and BP would then forget them
            settled = not self.graph.is_small and fits[0].converged and self.learning.is_significant(fits[0])
            signs = [np.sign(fits[0].model.lam)] if settled else self.signs
            yield from self._from_beliefs(self._soften(self._mark(labels)), signs)

    def _side_is_enough(self) -> bool:
        if self.side is None:
            return False
        leaning = self.side.astype(float) - 1 / self.q
        return bool(np.linalg.eigvalsh(leaning.T @ leaning)[1] >= _ENOUGH_SIDE)

    def _blank(self) -> np.ndarray:
        """The side information alone, with noise to break any symmetry that it leaves."""
        start = 1 + 0.1 * self.rng.random((len(self.graph.linked), self.q), np.float32)
        start *= 1 if self.side is None else self.side
        return start / start.sum(axis=1, keepdims=True)

    def _from_beliefs(self, start: np.ndarray, signs: list[float]) -> Iterator[Fit]:
        """An unknown λ starts at Kesten–Stigum: any larger, and BP would amplify noise."""
        offspring = max(self.graph.degrees.mean() + self.graph.dispersion - 1, 2)
        for sign in signs:
            lam = max(sign / offspring**0.5, -0.9 / (self.q - 1))
            yield from self._runs(start, symmetric_model(self.q, lam), None)

    def _from_labels(self, labels: np.ndarray, options: Options | None = None) -> Iterator[Fit]:
        """Algorithm 2: one initial recovery, refined."""
        rows = self._mark(labels)
        self.partition = rows.argmax(axis=1)
        guess = (
            regrouping.count(self.graph, rows[:, : self.q])
            if self.lam is None
            else symmetric_model(self.q, self.lam)
        )
        return self._runs(self._soften(rows), guess, options)

    def _mark(self, labels: np.ndarray) -> np.ndarray:
        """Labels as padded rows of probabilities, permuted to agree with the side information."""
        q = self.q
        marks = np.eye(q + 1, kernels.padded_width(q), dtype=np.float32)
        marks[-1], marks[-1, :q] = 0, 1 / q
        if self.side is not None:
            agreement = marks.take(labels, axis=0)[:, :q].T.astype(float) @ self.side
            marks[:q] = marks[best_matching(agreement)[1]]
        return marks.take(labels, axis=0)

    def _soften(self, rows: np.ndarray) -> np.ndarray:
        return _TRUST * rows[:, : self.q] + (1 - _TRUST) / self.q

    def _runs(self, start: np.ndarray, guess: Model | Counts, options: Options | None) -> Iterator[Fit]:
        """A small graph has a run for each family; a large one chooses the family anew after each sweep."""
        if self.lam is not None:
            yield self.learning.propagation.run(start, symmetric_model(self.q, self.lam), None)
            return
        for families in options or (
            [(family,) for family in FAMILIES] if self.graph.is_small else [FAMILIES]
        ):
            yield self.learning.run(start, guess, families)
