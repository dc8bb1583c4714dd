"""The frequencies of the faces of one size, arranged so that sums over them factor into matrix products.

A frequency is an integer vector n with Σn = 0 whose entries are all congruent mod the size: they lie in one
coset. One entry belongs to the largest input, the reference, and follows from the others. Those are added or
summed out one at a time, and level j lists the tuples of j of them that the band allows. For a symmetric
channel their order does not matter, which saves a factor of j!. Negation conjugates Φ, so half of the cosets
are enough.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from chanalg.engines.lattice.resolution import Resolution
from chanalg.mathematics.distributions import Array


def view_count(q: int, size: int, symmetric: bool) -> int:
    """The faces of this size, with each input in turn as the reference. One stands for all if symmetric."""
    return 1 if symmetric else size * math.comb(q, size)


def tie_counts(rows: Array) -> Array:
    """How many permutations leave each sorted row as it is."""
    counts = run = np.ones(len(rows))
    for tied in (rows[:, 1:] == rows[:, :-1]).T:
        run = np.where(tied, run + 1, 1)
        counts = counts * run
    return counts


class Frame:
    """`numerators[c, i]` is the i-th entry of coset c. `rows` are the frequencies that are kept, from 0 on.

    Their squares add up to at most `bound`. Without symmetry `count` has them on every one of the `subsets`.
    """

    rows: Array
    count: int

    def __init__(self, q: int, size: int, symmetric: bool, resolution: Resolution) -> None:
        self.resolution, radius = resolution, resolution.band / resolution.unit(size)
        self.size, self.symmetric, self.bound = size, symmetric, 2 * radius**2
        self.subsets = np.array(list(itertools.combinations(range(q), size)))
        self.views = view_count(q, size, symmetric)
        self._half = int(radius * math.sqrt(2 - 2 / size)) // size + 1
        self.numerators = np.arange(size // 2 + 1)[:, None] + size * np.arange(-self._half, self._half)

    def radii(self) -> Array:
        lengths = np.sqrt(np.einsum("fi,fi->f", self.rows, self.rows) / 2)
        return np.resize(self.resolution.unit(self.size) * lengths, self.count)

    def entries(self, rows: Array) -> Array:
        """Where these numerators stand in their cosets."""
        return rows // self.size + self._half


class Faces(Frame):
    """`children[j][i, p]` is the tuple of level j + 1 that adds entry i to tuple p, or a last, empty one.

    `parents[j][:, t]` are the places i·P + p in `children[j]` that lead to t.
    The last level is a tensor (coset, entry, tuple, view), where a view is a face with one of its inputs as
    the reference. `slots` indexes it into [Φ, conj Φ, 0], and frequency f stands at `places[:, f]` in it.
    """

    def __init__(
        self, q: int, size: int, symmetric: bool, resolution: Resolution, rows: Array | None = None
    ) -> None:
        super().__init__(q, size, symmetric, resolution)
        self.children: list[Array] = []
        self.parents: list[Array] = []
        tuples = np.zeros((1, 0), np.intp)
        for _ in range(size - 2):
            tuples = self._grow(tuples)
        self.rows = self._frequencies(tuples) if rows is None else rows
        self.count = len(self.rows) * (1 if symmetric else len(self.subsets))
        shape = (*self.numerators.shape, len(tuples) + (size > 3), self.views)
        self.places = self._places(self.rows, shape)
        self.slots = np.full(shape, 2 * self.count, np.intp)
        mirrored = np.flatnonzero(2 * self.rows[:, 0] % size == 0)  # these cosets are their own negatives
        numbers = np.arange(self.count).reshape(-1, len(self.rows))
        self.slots.ravel()[self._places(-self.rows[mirrored], shape)] = (
            self.count + numbers[:, mirrored].ravel()
        )
        self.slots.ravel()[self.places] = numbers.ravel()

    def expand(self, moments: Array, tables: Sequence[Array]) -> Array:
        """At each frequency, Σ moments[…, b, a]·tables[0][n₁, a]·tables[1][n₂, b]… over views and orders.

        `moments` has the axes (view, tensor, …, b, a), and the result (frequency, tensor).
        """
        tensor = moments.astype(complex)[None]
        for level, table in enumerate(tables):
            if level > 1:
                rows = tensor.reshape(len(table), self.children[level - 1].size, -1)
                tensor = functools.reduce(
                    operator.iadd, (rows.take(p, axis=1) for p in self.parents[level - 1])
                )
            tensor = table @ tensor.reshape(len(tensor), -1, table.shape[2]).transpose(0, 2, 1)
        return np.add.reduce(tensor.reshape(self.slots.size, -1).take(self.places, axis=0))

    def contract(self, transform: Array, table: Array, last: Array) -> Array:
        """Re Σ Φ(n)·…table[n₂, b]·last[n₁, a] over the lattice, as a tensor (view, …, b, a), flattened."""
        tensor = np.concatenate([transform, transform.conj(), (0,)]).take(self.slots)
        for level in reversed(range(self.size - 2)):
            tensor = tensor.reshape(*table.shape[:2], -1).transpose(0, 2, 1) @ table
            if level:
                rows = tensor.reshape(len(table), self.parents[level].shape[1], -1)
                tensor = rows.take(self.children[level], axis=1)
        return (tensor.reshape(last[..., 0].size, -1).T @ last.reshape(-1, last.shape[2])).real

    def repeats(self) -> Array:
        """How often `contract` counts each frequency, for each time that `expand` does."""
        rows = self.rows
        counts = 1 / tie_counts(rows) if self.symmetric else np.ones(len(rows))
        doubled = (2 * rows[:, 0] % self.size == 0) & (rows != self._negated(rows)).any(axis=1)
        return np.resize(counts * (1 + doubled), self.count)

    def _negated(self, rows: Array) -> Array:
        return -rows[:, ::-1] if self.symmetric else -rows

    def _allowed(self, tuples: Array) -> Array:
        """Whether each entry may follow each tuple, as an array (coset, entry, tuple)."""
        values, entries = self.numerators[:, None, tuples], self.numerators[:, :, None]
        totals, squares = values.sum(axis=3) + entries, np.square(values).sum(axis=3) + entries**2
        left = self.size - tuples.shape[1] - 1  # the entries still to come are best all equal
        allowed = left * squares + totals**2 <= left * self.bound
        if self.symmetric and tuples.size:
            allowed &= entries >= values[..., -1]
        return allowed & (-totals >= entries) if self.symmetric and left == 1 else allowed

    def _grow(self, tuples: Array) -> Array:
        """The next level. The first holds every entry, so it needs no empty tuple."""
        level, allowed = tuples.shape[1], self._allowed(tuples).any(axis=0)
        entry, parent = np.nonzero(allowed if level else np.ones_like(allowed))
        grown = np.column_stack([tuples[parent], entry])
        children = np.full((self.numerators.shape[1], len(tuples) + (level > 1)), len(grown))
        parents = np.zeros((level + 1 if self.symmetric else 1, len(grown) + (level > 0)), np.intp)
        for row, last in zip(parents, range(level, -1, -1), strict=False):
            row[: len(grown)] = grown[:, last] * children.shape[1] + self._find(
                np.delete(grown, last, axis=1)
            )
            children.ravel()[row[: len(grown)]] = np.arange(len(grown))
        self.children.append(children)
        self.parents.append(parents)
        return grown

    def _find(self, tuples: Array) -> Array:
        found = np.zeros(len(tuples), np.intp)
        for children, entries in zip(self.children, tuples.T, strict=False):
            found = children[entries, found]
        return found

    def _frequencies(self, tuples: Array) -> Array:
        """One of each conjugate pair and, if symmetric, of each orbit. The first is 0."""
        coset, entry, parent = np.nonzero(self._allowed(tuples))
        rows = self.numerators[coset[:, None], np.column_stack([tuples[parent], entry])]
        rows = np.column_stack([rows, -rows.sum(axis=1)])
        digits = (4 * self._half * self.size) ** np.arange(self.size, dtype=np.int64)
        difference = (rows - self._negated(rows)) @ digits
        rows = rows[(difference >= 0) | (2 * coset % self.size != 0)]
        return np.roll(rows, -np.flatnonzero(~rows.any(axis=1))[0], axis=0)

    def _places(self, rows: Array, shape: tuple[int, ...]) -> Array:
        """One row for each choice of a reference and, if symmetric, of the last entry."""
        entries, coset = self.entries(rows), rows[:, 0] % self.size
        places = []
        for reference, last in itertools.permutations(range(self.size), 2):
            others = [i for i in range(self.size) if i not in (reference, last)]
            if self.symmetric or last > max(others, default=-1):
                place = (coset * shape[1] + entries[:, last]) * shape[2] + self._find(entries[:, others])
                views = np.arange(0 if self.symmetric else reference, self.views, self.size)
                places.append((place * self.views + views[:, None]).ravel())
        return np.array(places)
