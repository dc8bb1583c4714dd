"""Symmetric tensors, held as one entry for each multiset of indices, and their products with many vectors.

Multisets stand in lexicographic order. So those of a lower degree, filled up with zeros, come first.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice import tuning
from chanalg.mathematics.distributions import Array


def multiset_count(terms: int, degree: int) -> int:
    return math.comb(terms + degree - 1, degree) if terms else int(degree == 0)


class Multisets:
    """`rows` lists each in rising order, and `repeats` counts the permutations that leave it as it is.

    `raised[m, a]` is the multiset that adds index a to multiset m of the degree below.
    `lowered[i]` is the place in `raised` at which each multiset has had its i-th index added.
    """

    rows: Array
    repeats: Array
    lowered: Array

    def __init__(self, terms: int, degree: int) -> None:
        if not degree:
            self.rows, self.repeats = np.zeros((1, 0), np.int16), np.ones(1)
            self.lowered = np.zeros((0, 1), np.intp)
            return
        below = multisets(terms, degree - 1)
        # Each is a first index and a tail, and the tails that may follow an index end their list.
        lengths = np.array([multiset_count(terms - first, degree - 1) for first in range(terms)])
        firsts = np.repeat(np.arange(terms, dtype=np.int16), lengths)
        tails = np.arange(len(firsts)) + (len(below.rows) - lengths.cumsum())[firsts]
        self.rows = np.column_stack([firsts, below.rows[tails]])
        self.repeats = below.repeats[tails] * (self.rows == firsts[:, None]).sum(axis=1)
        self.lowered = np.empty((degree, len(firsts)), np.intp)
        self.lowered[0] = tails * terms + firsts
        for places, of_tails in zip(self.lowered[1:], below.lowered, strict=True):
            rest, index = np.divmod(of_tails[tails], terms)
            places[:] = below.raised[rest, firsts] * terms + index
        self.raised: Array = np.empty((len(below.rows), terms), np.intp)
        self.raised.ravel()[self.lowered] = np.arange(len(firsts))


multisets = cached(128)(Multisets)


def polynomial(vectors: Array) -> Array:
    """The coefficients of Π_i Σ_a vectors[i, a]·z_a, as an array (multiset, row) from (i, a, row)."""
    product = np.ones((1, vectors.shape[2]))
    for degree, vector in enumerate(vectors, 1):
        sets = multisets(len(vector), degree)
        outer = (product[:, None] * vector).reshape(-1, vectors.shape[2])
        product = outer[sets.lowered].sum(axis=0)
    return product / sets.repeats[:, None]


@cached(8)
def unions(terms: int, first: int, second: int) -> Array:
    """The union of each multiset of the first degree with each of the second."""
    joined = np.arange(multiset_count(terms, second))[None]
    for degree, indices in enumerate(multisets(terms, first).rows.T, second + 1):
        joined = multisets(terms, degree).raised[joined, indices[:, None]]
    return joined


class PrefixTree:
    """Rows of entries of a table, listed so that those with a common beginning stand together.

    A tensor meets the entries of a row one at a time, and rows share that work as far as they agree.
    """

    def __init__(self, rows: Array) -> None:
        self.degree = rows.shape[1]
        self._entries: list[Array] = []  # for each level, the last entry of each prefix
        self._parents: list[Array] = []
        self._children: list[Array] = []  # where those of each prefix of the level before begin
        begins = np.arange(len(rows)) == 0
        for column in rows.T:
            before, begins = begins, begins | (column != np.roll(column, 1))
            self._entries.append(column[begins].astype(np.intp))
            self._parents.append(before[begins].cumsum() - 1)
            self._children.append(np.flatnonzero(np.append(before[begins], True)))

    def _blocks(
        self, level: int, first: int, count: int, table: Array
    ) -> Iterator[tuple[slice, Array, slice, Array]]:
        """Some of these prefixes, the entries that follow them, and their children with a place for each."""
        terms = table.shape[1]
        width = tuning.PREFIX_BLOCK // (terms * multiset_count(terms, self.degree - level - 1)) + 1
        for start in range(0, count, width):
            stop = min(start + width, count)
            children = slice(self._children[level][first + start], self._children[level][first + stop])
            entries, parents = self._entries[level][children], self._parents[level][children]
            least = entries.min()
            places = (entries - least) * (stop - start) + parents - (first + start)
            yield slice(start, stop), table[least : entries.max() + 1], children, places

    def expand(self, tensors: Array, table: Array, level: int = 0, first: int = 0) -> Array:
        """Σ tensor[a, b, …]·table[row[0], a]·table[row[1], b]… for each row. It takes (1, multiset)."""
        if level == self.degree:
            return tensors[:, 0]
        raised, sums = multisets(table.shape[1], self.degree - level).raised, []
        for prefixes, entries, children, places in self._blocks(level, first, len(tensors), table):
            products = entries @ tensors[prefixes].take(raised, axis=1).reshape(-1, table.shape[1]).T
            following = products.reshape(-1, len(raised)).take(places, axis=0)
            sums.append(self.expand(following, table, level + 1, children.start))
        return np.concatenate(sums)

    def contract(self, weights: Array, table: Array, level: int = 0, first: int = 0, count: int = 1) -> Array:
        """Σ weight·table[row[0], a]·table[row[1], b]… over the rows and their orders, as (1, multiset)."""
        if level == self.degree:
            return weights[first : first + count, None]
        lowered = multisets(table.shape[1], self.degree - level).lowered
        tensors = np.empty((count, lowered.shape[1]), complex)
        for prefixes, entries, children, places in self._blocks(level, first, count, table):
            following = self.contract(weights, table, level + 1, children.start, len(places))
            width = prefixes.stop - prefixes.start
            spread = np.zeros((len(entries) * width, following.shape[1]), complex)
            spread[places] = following
            products = (spread.reshape(len(entries), -1).T @ entries).reshape(width, -1)
            products.take(lowered, axis=1).sum(axis=1, out=tensors[prefixes])
        return tensors
