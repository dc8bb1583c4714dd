"""Many posteriors, gathered on a few points in each cell of log-ratios before their transform.

Over the whole spread of a hard constraint, exp(s·t) takes some fifty terms in each log-ratio t. Over one cell
it takes ten. So a crowded cell's weights are moved to its Chebyshev points, and only those meet the fifty.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.interpolation import interpolation_degree
from chanalg.engines.lattice.nodes import cardinal, chebyshev_points
from chanalg.engines.lattice.resolution import Resolution
from chanalg.mathematics.distributions import Array

_MOST_INPUTS = 3  # fitted by timing: with more, a cell has more points than any cloud puts in it
_WIDTH = 1.0  # fitted by timing: of a cell, in log-ratio
_DEEPEST = 64  # a budget: in cells. Few posteriors lie below, and they stay as they are
_FEWEST_POSTERIORS, _FEWEST_CELLS = 8000, 4  # fitted by timing: in all, and across their spread
_CROWDED = 2  # fitted by timing: a cell is gathered if it has this many posteriors for each of its points
_FEWEST_IN_CELL = 200  # fitted by timing: and enough to pay for a matrix product of its own
_NEAR_TRIVIAL = (
    0.05  # derived: nearer ones stay, since their signal is t² and this error is in proportion to t
)


class _Cell(NamedTuple):
    """Arrays (point, member) of cardinal functions on each axis. `right` includes the largest entries."""

    members: Array
    left: Array
    right: Array

    def weights(self, weights: Array) -> Array:
        return (self.left @ (weights.take(self.members) * self.right).T).ravel()


class Cells(NamedTuple):
    """The linear map from weights on some posteriors to weights, with the same Φ, on these `posteriors`.

    Those that are `loose` come first, as they were. Then come the points of each cell.
    """

    posteriors: Array
    loose: Array
    cells: list[_Cell]
    totals: Array  # of the likelihoods at those points, of which the largest is 1

    @property
    def nbytes(self) -> int:
        return self.posteriors.nbytes + sum(array.nbytes for cell in self.cells for array in cell)

    def weights(self, weights: Array) -> Array:
        gathered = np.concatenate([cell.weights(weights) for cell in self.cells])
        return np.append(weights.take(self.loose), gathered * self.totals)


def gathered(posteriors: Array, resolution: Resolution) -> Cells | None:
    """None where it would save little."""
    count, q = posteriors.shape
    if q > _MOST_INPUTS or count < _FEWEST_POSTERIORS:
        return None
    references, largest, depths = _depths(posteriors)
    deepest = depths.max(axis=0)
    if deepest.max(where=deepest < _DEEPEST, initial=0) < _FEWEST_CELLS:
        return None
    # The transform interpolates (exp(s·t) − 1)/t, which is one degree less.
    degree = interpolation_degree(resolution, q, _WIDTH) + 1
    corners = np.minimum(depths, _DEEPEST - 1).astype(np.int16)
    keys = 1 + np.ravel_multi_index((references, *corners), (q, *[_DEEPEST] * (q - 1))).astype(np.int16)
    keys[(deepest >= _DEEPEST) | (deepest < _NEAR_TRIVIAL / _WIDTH)] = 0
    keys[(np.bincount(keys) < max(_CROWDED * (degree + 1) ** (q - 1), _FEWEST_IN_CELL))[keys]] = 0
    counts = np.bincount(keys)
    loose, *groups = np.split(np.argsort(keys, kind="stable"), np.unique(counts.cumsum())[:-1])
    if not groups:
        return None
    places = chebyshev_points(degree)[np.indices((degree + 1,) * (q - 1)).reshape(q - 1, -1)]
    cells, points = [], []
    for members in groups:
        corner = corners[:, members[0], None]
        *bases, last = cardinal(degree, (depths.take(members, axis=1) - corner)[:, None])
        masses = largest.take(members)[None]
        cells.append(
            _Cell(members, bases[0].copy(), masses * last) if bases else _Cell(members, last, masses)
        )
        points.append(np.insert(np.exp(-_WIDTH * (corner + places)), references[members[0]], 1, axis=0))
    likelihoods = np.concatenate(points, axis=1)
    totals = likelihoods.sum(axis=0)
    return Cells(np.vstack([posteriors[loose], (likelihoods / totals).T]), loose, cells, totals)


def _depths(posteriors: Array) -> tuple[Array, Array, Array]:
    """Which entry is the largest, that entry, and by how many cells each other lies below it."""
    columns = np.ascontiguousarray(posteriors.T)
    largest = columns.max(axis=0)
    is_before = np.logical_and.accumulate(columns[:-1] < largest)
    ratios = np.where(is_before, columns[:-1], columns[1:]) / largest
    return is_before.sum(axis=0), largest, np.log(np.maximum(ratios, tuning.TINIEST)) / -_WIDTH
