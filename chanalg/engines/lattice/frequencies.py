"""The frequencies at which a channel's transform is kept.

They form the dual of the root lattice with periods T·(e_i − e_j). Under the symmetric tilt 1/m that makes the
aliasing error O(e^−T) for every channel, however far its log-ratios drift, so there is no window to size.
Smooth functions of π are analytic for |Im log(π_i/π_j)| < π, so a band of radius K costs O(e^−πK).
The radius of a frequency is √(Σk²/2).
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import numpy as np

from chanalg.common.memo import Memo
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.chamber import Orbits, by_orbits
from chanalg.engines.lattice.faces import Faces
from chanalg.engines.lattice.resolution import Resolution
from chanalg.mathematics.distributions import Array

_ERFC_REACH = 6  # erfc(6) is lost beside 1
_COSH_REACH = 700  # cosh overflows just above this
_TABLES_KEPT = 12  # by each lattice


class Frequencies:
    """One of each conjugate pair of frequencies and, for a symmetric channel, of each orbit.

    They stand in order of the size of their face. The first `pair_count` belong to faces of two inputs, and
    `peaks` are their k = 0. `derived` keeps tables for as long as the lattice itself is kept.
    `faces` has the `Orbits` of each size if `by_orbits`, and otherwise the `Faces`.
    """

    def __init__(self, q: int, symmetric: bool, resolution: Resolution) -> None:
        self.q, self.symmetric, self.resolution = q, symmetric, resolution
        self.by_orbits = by_orbits(q, symmetric)
        self.faces: list[Any] = [
            Orbits(q, size, lattice) if self.by_orbits else Faces(q, size, symmetric, lattice)
            for size, lattice in resolution.lattices(q)
        ]
        self.radii = np.concatenate([faces.radii() for faces in self.faces])
        self.count, self.pair_count = len(self.radii), self.faces[0].count
        self.peaks = list(range(0, self.pair_count, len(self.faces[0].rows)))
        ends = itertools.accumulate((faces.count for faces in self.faces), initial=0)
        self.derived = Memo(_TABLES_KEPT)
        self.runs = [slice(*run) for run in itertools.pairwise(ends)]

    def exponents(self) -> Array:
        """The exponent of each input at each frequency; 0 outside its face."""
        blocks = []
        for faces in self.faces:
            for subset in faces.subsets[: 1 if self.symmetric else None]:
                blocks.append(np.zeros((len(faces.rows), self.q), complex))
                blocks[-1][:, subset] = faces.resolution.exponent(faces.size, faces.rows)
        return np.concatenate(blocks)

    @functools.cached_property
    def taper(self) -> Array:
        """A soft edge. A sharp one rings far into the tails, where a hard constraint magnifies it."""
        edge = self.resolution.edge
        return self.shares * _fall(edge.cut + (self.radii - self.resolution.band) / edge.width)

    @functools.cached_property
    def shares(self) -> Array:
        """A smooth partition of the band between an inner lattice and an outer one."""
        shares, inner = np.ones(self.count), self.resolution.inner_band
        cut, width = tuning.INNER_EDGE
        for faces, run in zip(self.faces[1:], self.runs[1:], strict=True) if inner else ():
            depths = cut + (self.radii[run] / inner - 1) / width
            shares[run] = _fall(depths if faces.resolution.band == inner else -depths)
        return shares

    @functools.cached_property
    def importance(self) -> Array:
        """How much each frequency matters to smooth measures: for its real, then its imaginary part."""
        weights = np.exp(-tuning.SMOOTH_DECAY * self.radii)
        return np.repeat(weights / np.linalg.norm(weights), 2)

    @functools.cached_property
    def pair_chi2(self) -> Array:
        """The weights on Φ − 1 that give the χ² of two inputs: the Mellin transform of 2uv/(u + v)."""
        radii = self.radii[: self.pair_count]
        dual = np.where(radii == 0, 1, 2) / np.cosh(np.minimum(math.pi * radii, _COSH_REACH))
        return -dual / dual.sum()

    @functools.cached_property
    def identity(self) -> Array:
        """Id's Φ − 1, weighted by importance, as a real vector."""
        return np.resize([-1, 0], 2 * self.count) * self.importance


def _fall(depths: Array) -> Array:
    """erfc/2, which falls from 1 to 0."""
    fall, fading = (depths < 0).astype(float), np.abs(depths) < _ERFC_REACH
    distinct, places = np.unique(depths[fading], return_inverse=True)
    fall[fading] = np.array([math.erfc(depth) / 2 for depth in distinct.tolist()])[places]
    return fall


def _weight(grid: Frequencies) -> int:
    """With the tables that are derived from it, in units of about 300 bytes."""
    return grid.count + int(grid.pair_count * grid.resolution.band) + 2**14


_grids = Memo(2**20, _weight)


def frequencies(q: int, symmetric: bool, resolution: Resolution) -> Frequencies:
    return _grids.recall((q, symmetric, resolution), lambda: Frequencies(q, symmetric, resolution))
