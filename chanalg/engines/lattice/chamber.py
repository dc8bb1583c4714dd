"""The frequencies of a symmetric channel on many inputs, with sums over them that need no full tensor.

They are those of `Faces`. But a frequency is its sorted entries, and none of them is set apart: the largest
input is one more term of a symmetric tensor, whose factor is 1.
"""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.faces import Faces, Frame, tie_counts
from chanalg.engines.lattice.multisets import PrefixTree, multiset_count, multisets
from chanalg.engines.lattice.resolution import Resolution
from chanalg.mathematics.distributions import Array


def by_orbits(q: int, symmetric: bool) -> bool:
    return symmetric and q >= tuning.LEAST_Q_OF_ORBITS


class Orbits(Frame):
    """`repeats` is how many frequencies each row stands for, conjugates included."""

    def __init__(self, q: int, size: int, resolution: Resolution) -> None:
        super().__init__(q, size, True, resolution)
        cosets = [self._sorted_rows(entries[::-1].astype(np.int32)) for entries in self.numerators]
        self._trees = [PrefixTree(self.entries(rows)) for rows in cosets]
        self._ends = list(itertools.accumulate(map(len, cosets)))
        self.rows = np.concatenate(cosets)
        self.count = len(self.rows)
        conjugates = 1 + (self.rows != -self.rows[:, ::-1]).any(axis=1)
        self.repeats = conjugates * math.factorial(size) / tie_counts(self.rows)
        self._faces = functools.partial(Faces, q, size, True, resolution, self.rows)

    @functools.cached_property
    def faces(self) -> Faces:
        """The same frequencies, for a full tensor."""
        return self._faces()

    def _sorted_rows(self, entries: Array) -> Array:
        """Those of one coset, from the last in lexicographic order to the first. So 0 leads its coset."""
        rows = np.zeros((1, 0), np.int32)
        for left in range(self.size - 1, 0, -1):  # the entries still to come are best all equal
            totals = rows.sum(axis=1, keepdims=True, dtype=np.int32) + entries
            squares = np.square(rows).sum(axis=1, keepdims=True, dtype=np.int32) + entries**2
            allowed = (left * squares + totals**2 <= left * self.bound) & (-totals >= left * entries)
            parent, entry = np.nonzero(allowed & (entries >= rows[:, -1:]) if rows.shape[1] else allowed)
            rows = np.column_stack([rows[parent], entries[entry]])
        rows = np.column_stack([rows, -rows.sum(axis=1, dtype=np.int32)])
        if 2 * entries[0] % self.size:
            return rows
        skews = rows + rows[:, ::-1]  # this coset is its own negative, and one of each pair is kept
        return rows[skews[np.arange(len(rows)), (skews != 0).argmax(axis=1)] >= 0]

    def expand(self, tensor: Array, tables: Array) -> Array:
        """At each frequency, Σ tensor[a, b, …]·table[n₁, a]·table[n₂, b]…, with each coset's table."""
        start = tensor[None].astype(complex)
        return np.concatenate([tree.expand(start, t) for tree, t in zip(self._trees, tables, strict=True)])

    def contract(self, transform: Array, tables: Array) -> Array:
        """Re Σ Φ(n)·table[n₁, a]·table[n₂, b]… over the lattice, for tables whose first term is 1.

        The sum is a symmetric tensor. These are its entries that hold that term.
        """
        _, entries, terms = tables.shape
        if self.size <= tuning.MAX_Q_OF_TENSORS and entries <= tuning.ENTRIES_PER_TERM * terms:
            return self._contract_by_levels(transform, tables)
        weights = np.split(transform * self.repeats / math.factorial(self.size), self._ends[:-1])
        cosets = zip(self._trees, weights, tables, strict=True)
        tensor = np.sum([tree.contract(some, table)[0].real for tree, some, table in cosets], axis=0)
        return tensor[: multiset_count(terms, self.size - 1)]

    def _contract_by_levels(self, transform: Array, tables: Array) -> Array:
        """As `Faces.contract`, but each level keeps its terms in one order, and repeats frequencies."""
        faces, (cosets, entries, terms) = self.faces, tables.shape
        tensor = np.concatenate([transform, transform.conj(), (0,)]).take(faces.slots)
        for degree, level in enumerate(reversed(range(self.size - 2)), 1):
            sets = multisets(terms, degree)
            tensor = tensor.reshape(cosets, entries, -1).transpose(0, 2, 1) @ tables
            tensor = tensor.reshape(cosets, -1, sets.raised.size)
            tensor = tensor.take(sets.lowered[0], axis=2) if degree > 1 else tensor
            tensor = tensor.take(faces.children[level], axis=1) if level else tensor
        last = (np.where(2 * self.numerators % self.size, 2, 1)[:, :, None] * tables).reshape(-1, terms)
        return (tensor.reshape(len(last), -1).T @ last).real.take(multisets(terms, self.size - 1).lowered[0])
