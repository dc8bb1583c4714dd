"""A channel as a list of outputs, and the operations that are exact on it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from attrs import frozen

from chanalg.engines.bounds import tuning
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
        atoms = atoms.floats()
        return cls(atoms.q * atoms.weights[:, None] * atoms.posteriors, atoms.symmetric)

    def split(self) -> tuple[Array, Array]:
        """The weights and the posteriors of the outputs that occur."""
        totals = row_sums(self.rows)
        present = totals > tuning.TINY
        rows, totals = (self.rows, totals) if present.all() else (self.rows[present], totals[present])
        return totals / self.q, rows / totals[:, None]

    def atoms(self) -> Atoms:
        return Atoms(*self.split(), self.symmetric)

    def average(self, measure: Measure) -> float:
        atoms = (self if measure.symmetric else self.unfolded()).atoms()
        return float(np.sum(atoms.weights * measure.function(atoms.posteriors)))

    def information(self) -> float:
        """The χ²-capacity over its largest value: 0 for Trivial and 1 for Id."""
        totals = row_sums(self.rows)
        spread = row_sums(np.square(self.rows - (totals / self.q)[:, None]))
        return float(np.sum(spread / np.maximum(totals, tuning.TINY))) / (self.q - 1)

    def held(self) -> Array:
        """For each input, the probability of all the rows."""
        held = np.array([np.sum(column) for column in self.rows.T])  # pairwise sums, unlike axis=0
        return np.full(self.q, held.mean()) if self.symmetric else held

    def normalised(self) -> Outputs:
        """Without the rounding in its total probability, which every product would multiply."""
        return Outputs(self.rows / self.held(), self.symmetric)

    def missing(self) -> Array:
        return np.maximum(1 - self.held(), 0)

    def merging_the_rest(self) -> Outputs:
        """With all that is missing as one output: a degradation, whatever was missing."""
        return Outputs(np.vstack([self.rows, self.missing()]), self.symmetric)

    def revealing_the_rest(self) -> Outputs:
        """With all that is missing revealing the input: an upgrade, whatever was missing."""
        return Outputs(np.vstack([self.rows, _revealing(self.missing(), self.symmetric)]), self.symmetric)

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


def _revealing(chances: Array, symmetric: bool) -> Array:
    return np.eye(1, len(chances)) * chances.sum() if symmetric else np.diag(chances)


def compose(value: Outputs, kernel: Kernel) -> Outputs:
    value = value if kernel.symmetric else value.unfolded()
    return Outputs(kernel.pull_back(value.rows), value.symmetric)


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


def star(large: Outputs, small: Outputs) -> Outputs:
    """Every pair of outputs, with those that reveal the input gathered together."""
    (large, first), (small, second) = uncertain(large), uncertain(small)
    large = large if small.symmetric else large.unfolded()
    products = (small.unfolded().rows[:, None] * large.rows).reshape(-1, large.q)
    revealed = _revealing(first + second - first * second, large.symmetric)
    return Outputs(np.vstack([products, revealed]), large.symmetric).normalised()
