"""A channel as a list of outputs, and the operations that need no lattice.

A list may weigh a little under 1. What is missing reveals the input in an upgrade, and is erased in a
degradation. The lemmas are those of docs/bounds.md.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import EPSILON, column_sums, round_outwards
from chanalg.engines.likelihoods import Likelihoods
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array, Atoms, Kernel
from chanalg.mathematics.permutations import permutations


@frozen(eq=False)
class Outputs(Likelihoods):
    """`sums` bounds the measures that add under ★, where that is known better than from the rows."""

    sums: Array | None = None

    @classmethod
    def of(cls, atoms: Atoms) -> Outputs:
        """To four roundings. No entry underflows to 0."""
        atoms = atoms.floats()
        rows = atoms.q * atoms.weights[:, None] * atoms.posteriors
        return cls(np.maximum(rows, tuning.TINY * (atoms.posteriors > 0)), atoms.symmetric)

    def split(self) -> tuple[Array, Array]:
        """The weights and the posteriors of the outputs that occur."""
        totals = row_sums(self.rows)
        present = totals > tuning.TINY
        rows, totals = (self.rows, totals) if present.all() else (self.rows[present], totals[present])
        return totals / self.q, rows / totals[:, None]

    def atoms(self) -> Atoms:
        return Atoms(*self.split(), self.symmetric)

    def average(self, measure: Measure) -> tuple[float, float]:
        """Bounds on the measure's sum over the rows (Lemma 8)."""
        weights, posteriors = (self if measure.symmetric else self.unfolded()).split()
        terms = weights * measure.function(posteriors)
        if not np.isfinite(terms).all():
            return float(terms.sum()), float(terms.sum())
        total = float(column_sums(terms[:, None])[0])
        padding = tuning.PADDING * (1 + abs(total))
        return total - padding, total + padding

    def information(self) -> float:
        """The χ²-capacity over its largest value: 0 for Trivial and 1 for Id."""
        totals = row_sums(self.rows)
        spread = row_sums(np.square(self.rows - (totals / self.q)[:, None]))
        return float(np.sum(spread / np.maximum(totals, tuning.TINY))) / (self.q - 1)

    def held(self) -> Array:
        """For each input, the probability of all the rows, to q + 2 roundings."""
        held = column_sums(self.rows)
        return np.full(self.q, held.mean()) if self.symmetric else held

    def normalised(self) -> Outputs:
        """Without the rounding in its total probability, which every product would multiply."""
        return Outputs(self.rows / self.held(), self.symmetric)

    def rounded(self, upgrade: bool, roundings: float) -> Outputs:
        """Its own rows, moved to the safe side of so many roundings. An asymmetric degradation has none."""
        if upgrade or self.symmetric:
            round_outwards(self.rows, float(roundings), upgrade)
        return self

    def missing(self) -> Array:
        """For each input, at most the probability that the rows leave out, and within 2·`doubt` of it."""
        return np.maximum(1 - self.held() - self.doubt, 0)

    @property
    def doubt(self) -> float:
        return (self.q + 4) * EPSILON

    def filled(self, upgrade: bool) -> Outputs:
        """With what is missing written out: it reveals the input, or else it is one output."""
        rest = revealing(self.missing(), self.symmetric) if upgrade else self.missing()
        return Outputs(np.vstack([self.rows, rest]), self.symmetric)

    def unfolded(self) -> Outputs:
        """The same channel with its permutations written out."""
        if not self.symmetric:
            return self
        rows = self.rows[:, permutations(self.q)].reshape(-1, self.q)
        counts: Array | int = 1
        if self.size <= tuning.FEW_ROWS:
            rows, repeats = np.unique(rows, axis=0, return_counts=True)
            counts = repeats[:, None]
        return Outputs(rows * (counts / math.factorial(self.q)), False)


def row_sums(rows: Array) -> Array:
    return functools.reduce(np.add, rows.T)  # several times faster than sum(axis=1) on so few columns


def revealing(chances: Array, symmetric: bool) -> Array:
    return np.eye(1, len(chances)) * chances.sum() if symmetric else np.diag(chances)


def compose(value: Outputs, kernel: Kernel) -> Outputs:
    """To COMPOSE_ROUNDINGS. No entry underflows to 0 under a Potts kernel."""
    value = value if kernel.symmetric else value.unfolded()
    rows = kernel.pull_back(value.rows)
    if kernel.symmetric and min(kernel.entries) > 0:
        np.maximum(rows, tuning.TINY, out=rows)
    return Outputs(rows, value.symmetric)


def mix(weights: Sequence[float], values: Sequence[Outputs]) -> Outputs:
    symmetric = all(value.symmetric for value in values)
    parts = [value if symmetric else value.unfolded() for value in values]
    return Outputs(np.vstack([w * part.rows for w, part in zip(weights, parts, strict=True)]), symmetric)


def uncertain(value: Outputs) -> tuple[Outputs, Array]:
    """The outputs that leave some doubt, and for each input the probability of those that leave none."""
    doubtful = row_sums((value.rows > 0).view(np.int8)) > 1
    certain = Outputs(value.rows[~doubtful], value.symmetric)
    return Outputs(value.rows[doubtful], value.symmetric), certain.held()


def pairs(large: Outputs, small: Outputs) -> int:
    """At most how many outputs `star` would give."""
    copies = math.factorial(large.q)
    if small.size <= tuning.FEW_ROWS:
        few = uncertain(small)[0].unfolded().size
    else:
        few = small.size * copies**small.symmetric
    return few * large.size * (copies if large.symmetric and not small.symmetric else 1)


def star(large: Outputs, small: Outputs, upgrade: bool) -> Outputs:
    """Every pair of outputs, with those that reveal the input gathered together."""
    (large, first), (small, second) = uncertain(large), uncertain(small)
    large = large if small.symmetric else large.unfolded()
    products = (small.unfolded().rows[:, None] * large.rows).reshape(-1, large.q)
    if upgrade:
        return Outputs(products, large.symmetric).rounded(True, 5).filled(True)
    revealed = revealing(first + second - first * second, large.symmetric)
    product = Outputs(np.vstack([products, revealed]), large.symmetric)
    if not product.symmetric:
        return product.normalised()
    product.rounded(False, 5 * large.q + 16)
    # The loss would double at each squaring, but an erasure that is written out adds a row to every pair.
    return product.filled(False) if product.missing()[0] > tuning.MOST_UNLISTED else product
