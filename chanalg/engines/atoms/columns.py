"""A channel as the columns of its matrix, with proportional columns merged.

Every operation on columns adds and multiplies numbers of one sign, so a relative error stays relative.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from attrs import frozen

from chanalg.common.errors import Unsupported
from chanalg.engines.atoms import tuning
from chanalg.engines.atoms.tables import TOO_MANY, WIDE, WIDE_EPSILON, arrangements
from chanalg.engines.atoms.tuning import EPSILON
from chanalg.engines.likelihoods import Likelihoods, coarsened, grouped
from chanalg.mathematics.distributions import Array, Atoms
from chanalg.mathematics.permutations import by_runs


@frozen(eq=False)
class Columns(Likelihoods):
    """One row for each distinct posterior, sorted if it is `symmetric`.

    Each entry is right to a relative `rounding`. Outputs of total probability at most `tail` are missing.
    """

    rounding: float = 0
    tail: float = 0

    @property
    def exact(self) -> bool:
        return self.rows.dtype == object

    @property
    def is_long(self) -> bool:
        """Whether it has enough atoms for their growth to be extrapolated."""
        return self.size > tuning.FEW_ATOMS_PER_INPUT * self.q

    def atoms(self) -> Atoms:
        """The atoms, most informative first."""
        weights, posteriors = self.split()
        order = np.lexsort(-posteriors.astype(float).T[::-1])
        return Atoms(weights[order], posteriors[order], self.symmetric)

    def by_runs(self) -> Iterator[tuple[tuple[int, ...], Array]]:
        """Sorted rows, grouped by the lengths of their runs of equal entries."""
        return ((runs, self.rows[members]) for runs, members in by_runs(self.rows))

    def floats(self) -> Columns:
        return Columns(self.rows.astype(float), self.symmetric, max(self.rounding, EPSILON), self.tail)

    def unfolded(self, room: float, blocks: tuple[int, ...] | None = None) -> Columns:
        """The same channel with its permutations written out, up to the order inside each block of inputs."""
        if not self.symmetric:
            return self
        parts = []
        for runs, rows in self.by_runs():
            parts.append(shuffled(rows, runs, blocks or (1,) * self.q, room))
            room -= parts[-1].size
        return Columns(np.concatenate(parts), False, self.rounding + shuffle_rounding(self.q), self.tail)


def shuffled(rows: Array, runs: tuple[int, ...], blocks: tuple[int, ...], room: float) -> Array:
    """Each of the `arrangements` of these rows, with its share of them. At most `room` entries."""
    positions, shares = arrangements(blocks, runs, rows.dtype == object, room / len(rows))
    if len(rows) * positions.size > room:
        raise Unsupported(TOO_MANY)
    return (rows[:, positions] * shares[:, None]).reshape(-1, rows.shape[1])


def shuffle_rounding(q: int) -> float:
    return 2 * EPSILON + tuning.SHUFFLE_ROUNDINGS * q * math.log(q) * WIDE_EPSILON


def merged(likelihoods: Array, symmetric: bool, rounding: float, tail: float) -> Columns:
    """The channel with these columns: one for each distinct posterior."""
    if symmetric:
        likelihoods = np.sort(likelihoods)[:, ::-1]
    if likelihoods.dtype == object:
        return Columns(_merge_fractions(likelihoods), symmetric)
    likelihoods = np.where(likelihoods < tuning.UNDERFLOW, 0, likelihoods)
    largest = likelihoods[:, 0] if symmetric else likelihoods.max(axis=1)
    if not largest.all():
        likelihoods, largest = likelihoods[largest > 0], largest[largest > 0]
    ratios = likelihoods / largest[:, None]
    keys = coarsened(ratios)
    order, starts = grouped(keys)
    if len(starts) < len(order):
        sizes = np.diff(starts, append=len(order))
        rounding += _spread(ratios[order], np.repeat(ratios[order[starts]], sizes, axis=0))
        rounding += tuning.MERGE_ROUNDINGS * EPSILON + int(sizes.max()) * WIDE_EPSILON
        likelihoods = np.add.reduceat(likelihoods[order], starts, dtype=WIDE).astype(float)
        keys = keys[order[starts]]
    if symmetric and likelihoods.shape[1] > 2:
        # Equal entries must stay equal, or ★ would tell their permutations apart.
        fresh = np.where(keys[:, 1:] != keys[:, :-1], np.arange(1, keys.shape[1]), 0)
        levelled = likelihoods.copy()
        levelled[:, 1:] = np.take_along_axis(likelihoods, np.maximum.accumulate(fresh, axis=1), axis=1)
        rounding += _spread(likelihoods, levelled)
        likelihoods = levelled
    return Columns(likelihoods, symmetric, rounding, tail)


def _merge_fractions(likelihoods: Array) -> Array:
    found: dict[tuple[tuple[int, int], ...], Array] = {}
    for row in likelihoods:
        if total := row.sum():
            key = tuple(entry.as_integer_ratio() for entry in row / total)
            found[key] = found[key] + row if key in found else row
    return np.array(list(found.values()))


def _spread(first: Array, second: Array) -> float:
    return float((np.abs(first - second) / np.maximum(first, tuning.UNDERFLOW)).max())
