"""One panel of points for each binary variable of a table without zeros.

A table's likelihoods are linear in a variable's z = π₁ − π₀, and vanish only where |z| ≥ 1/tilt. So they give
functions that are analytic in x = atanh(tilt·z)/atanh(tilt), on a strip round [−1, 1]. Chebyshev points in x
need not meet at Trivial as the lattice's nodes do, and are about half as many.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from chanalg.engines.lattice.nodes import cardinal, chebyshev_points
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Cloud, Points
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.factors import Factor

_FEWEST_VARIABLES = 3  # fitted by timing: the pairs of the lattice's own nodes are few enough
_MOST_TILT = 0.995  # fitted: beyond it one panel is hardly shorter than the lattice's several
_LEAST_TILT = 1e-6  # derived: a smaller one leaves x equal to z, as far as any period can tell
_SPARE_DEPTH = 4  # fitted: these points then err by less than `tuning.LEAST_ERROR`, which two runs may share
_FASTEST_FALL = 1.75  # derived: in log error for a degree, as on the lattice's highest floor
_FALL_IF_STEEP = 1  # derived: the even degree then rises with the shortest stride between runs


class Tilts(NamedTuple):
    """The most that one variable moves a likelihood from its mean, and the most |z| of the result.

    Each is 0 where a panel does not suit.
    """

    variable: float = 0
    result: float = 0

    @classmethod
    def of(cls, factor: Factor) -> Tilts:
        if set(factor.sizes) != {2} or len(factor.sizes) < _FEWEST_VARIABLES or not factor.contrast:
            return cls()
        table = factor.matrix.astype(float).reshape(factor.q, *factor.sizes)
        tilts = ((np.ptp(table, axis) / table.sum(axis)).max() for axis in range(table.ndim))
        result, *variables = (max(float(tilt), _LEAST_TILT) for tilt in tilts)
        if max(variables) > _MOST_TILT:
            return cls()
        return cls(max(variables), result if factor.q == 2 and result <= _MOST_TILT else 0)


class Panel(NamedTuple):
    """The degree is even, so that Trivial is a point. A symmetric cloud has only those with x ≥ 0."""

    tilt: float
    degree: int

    @staticmethod
    def of(tilt: float, resolution: Resolution) -> Panel | None:
        """None if there is no tilt, or if the lattice must resolve more than smooth functions."""
        if not tilt or resolution.deep or resolution.sharpness:
            return None
        depth, fall = resolution.depth + _SPARE_DEPTH, math.asinh(math.pi / 2 / math.atanh(tilt))
        fewest = depth / (_FALL_IF_STEEP if resolution.steep else _FASTEST_FALL)
        terms = max((depth - 2 * math.log(tilt)) / fall, fewest)  # a weak table's signal is only tilt²
        return Panel(tilt, 2 * math.ceil((terms - 1) / 2))

    def size(self, symmetric: bool) -> int:
        return self.degree // (2 if symmetric else 1) + 1

    def nodes(self) -> Array:
        places = 2 * chebyshev_points(self.degree) - 1
        return (places - places[::-1]) / 2

    def places(self, points: Points) -> Array:
        first, second = points.posteriors.T
        return np.arctanh(self.tilt * (second - first)) / math.atanh(self.tilt)

    def posteriors(self, places: Array, contraction: float = 1) -> Array:
        """Those with these x, and with z multiplied by `contraction`."""
        z = np.clip(np.tanh(places * math.atanh(self.tilt)) / self.tilt, -1, 1) * contraction
        return np.column_stack([1 - z, 1 + z]) / 2

    def basis(self, points: Points) -> Array:
        """An array (node, point). Trivial must stay exact, or its rounding would drown a weak channel."""
        places = self.places(points)
        basis = cardinal(self.degree, (1 + places[None]) / 2)
        basis[:, places == 0] = self.nodes()[:, None] == 0
        return basis

    def cloud(self, weights: Array, symmetric: bool, contraction: float = 1) -> Cloud:
        """From a weight on each node."""
        nodes, middle = self.nodes(), self.degree // 2
        if symmetric:
            nodes, weights = (
                nodes[middle:],
                np.append(weights[middle], (weights + weights[::-1])[middle + 1 :]),
            )
        return Cloud(weights, Points(self.posteriors(nodes, contraction), (self, symmetric, contraction)))
