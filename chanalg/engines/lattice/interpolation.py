"""exp(s·t) at many log-ratios t ≤ 0 and many exponents s, as a short sum of products table(s) · basis(t).

The first term is the constant 1. If the values of t are few, each has a term of its own. Otherwise
(exp(s·t) − 1)/t is interpolated at Chebyshev points, which leaves an error of second order at t = 0.
"""

from __future__ import annotations

import bisect
import functools
import math
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.lattice.faces import Faces
from chanalg.engines.lattice.nodes import cardinal, chebyshev_points
from chanalg.engines.lattice.resolution import Resolution
from chanalg.memo import Memo

_ROUNDING_DEPTH = 37  # e^−37 is lost beside 1
_WEAK_SPAN = 0.4
_tables = Memo(2**26, lambda table: max(table.nbytes, 2**21))  # at most 32 tables, and 64 MiB


class Factor(NamedTuple):
    """Interpolation of this degree down to t = −span, and a term for each log-ratio in `exact`."""

    span: float
    degree: int
    exact: tuple[float, ...]

    @property
    def size(self) -> int:
        return 1 + (self.degree + 1 if self.span else 0) + len(self.exact)

    @property
    def weak(self) -> bool:
        """If so, the second term is s·t itself, and the later ones are of second order."""
        return 0 < self.span < _WEAK_SPAN and not self.exact

    def basis(self, logs: Array) -> Array:
        """An array (view, term, row), from log-ratios as an array (view, row)."""
        values = np.empty((len(logs), self.size, logs.shape[1]))
        values[:, 0], logs = 1, logs[:, None]
        values[:, self.size - len(self.exact) :] = logs == np.array(self.exact)[:, None]
        if self.span:
            inside = np.where(logs < -self.span, 0, logs) if self.exact else logs
            values[:, 1 : self.degree + 2] = inside * cardinal(self.degree, inside / -self.span)
        if self.weak:
            values[:, 1:2] = logs
        return values

    def table(self, resolution: Resolution, faces: Faces) -> Array:
        """An array (coset, entry, term)."""

        def tabulate() -> Array:
            exponents = resolution.exponent(faces.size, faces.numerators)[:, :, None]
            nodes = -self.span * chebyshev_points(self.degree)[1:] if self.span else np.zeros(0)
            slopes = (
                [exponents, np.expm1(exponents * nodes) / nodes - self.weak * exponents] if self.span else []
            )
            return np.concatenate(
                [np.ones_like(exponents), *slopes, np.expm1(exponents * self.exact)], axis=2
            )

        return _tables.recall((self, resolution, faces.size), tabulate)


def lowest_log(size: int) -> float:
    """Below this a ratio counts as 0."""
    return -(_ROUNDING_DEPTH + 1.0) * size


def factor(resolution: Resolution, size: int, logs: Array) -> Factor:
    """The shortest sum for these log-ratios, none of which is below `lowest_log`."""
    lowest, least = lowest_log(size), logs.min()
    reach = -least if least > lowest else -logs.min(where=logs > lowest, initial=0)
    span = rounded_span(reach)
    degree = interpolation_degree(resolution, size, span)
    if len(set(logs.flat[: 2 * degree + 4].tolist())) <= degree + 2:
        distinct = np.unique(logs[logs < 0])
        if len(distinct) <= degree + 1:
            return Factor(0, 0, tuple(distinct.tolist()))
    return Factor(min(span, -0.999999 * lowest), degree, () if least > lowest else (lowest,))


def rounded_span(reach: float) -> float:
    """Rounded up, so that tables are shared."""
    return 2 ** (math.ceil(8 * math.log2(max(reach, 1e-30))) / 8)


@functools.lru_cache(maxsize=1024)
def interpolation_degree(resolution: Resolution, size: int, span: float) -> int:
    """By Kapteyn's bound on the Bessel functions, which are the Chebyshev coefficients of exp(s·t)."""
    band, stretch = resolution.band, math.sqrt(2 - 2 / size)
    if resolution.sharpness:
        depths = {band: min(resolution.pair_period + 3, _ROUNDING_DEPTH)}
    else:  # smooth measures hardly see the high frequencies
        radii = (band * sixths / 6 for sixths in range(1, 7))
        depths = {radius: max(resolution.level - 2 - 0.8 * math.pi * radius, 5) for radius in radii}
    weakness = -2 * math.log(min(span, 1))  # a weak posterior's Φ − 1 is only about span²

    def suffices(degree: int) -> bool:
        for radius, depth in depths.items():
            ratio = min(math.hypot(radius * stretch, 1 / size) * span / (2 * degree + 4), 1)
            root = math.sqrt(1 - ratio**2)
            if (degree + 2) * (math.log((1 + root) / ratio) - root) < depth + weakness:
                return False
        return True

    return bisect.bisect_left(range(int(2 * band * span) + 60), True, lo=1, key=suffices)
