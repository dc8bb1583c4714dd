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

from chanalg.common.memo import Memo
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.faces import Frame
from chanalg.engines.lattice.nodes import cardinal, chebyshev_points
from chanalg.engines.lattice.resolution import Resolution, largest_entry
from chanalg.mathematics.distributions import Array

_INSIDE = 1 - 1e-6  # keeps the interpolated span off the log-ratio that stands for 0
_LEAST_SPAN = 1e-30
_RADII = 6  # at which the error is checked across the band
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
        return 0 < self.span < tuning.WEAK_SPAN and not self.exact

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

    def table(self, faces: Frame) -> Array:
        """An array (coset, entry, term)."""

        def tabulate() -> Array:
            exponents = faces.resolution.exponent(faces.size, faces.numerators)[:, :, None]
            nodes = -self.span * chebyshev_points(self.degree)[1:] if self.span else np.zeros(0)
            slopes = (
                [exponents, np.expm1(exponents * nodes) / nodes - self.weak * exponents] if self.span else []
            )
            return np.concatenate(
                [np.ones_like(exponents), *slopes, np.expm1(exponents * self.exact)], axis=2
            )

        return _tables.recall((self, faces.resolution, faces.size), tabulate)


def lowest_log(size: int) -> float:
    """Below this a ratio counts as 0."""
    return -(tuning.ROUNDING_DEPTH + 1.0) * size


def factor(resolution: Resolution, size: int, logs: Array) -> Factor:
    """The shortest sum for these log-ratios, none of which is below `lowest_log`."""
    lowest, least = lowest_log(size), logs.min()
    reach = -least if least > lowest else -logs.min(where=logs > lowest, initial=0)
    span = rounded_span(reach)
    degree = interpolation_degree(resolution, size, span)
    if len(set(logs.flat[: 2 * degree + 4].tolist())) <= degree + 2:
        distinct = sorted(set(logs[logs < 0].tolist()))  # np.unique would import numpy.ma
        if len(distinct) <= degree + 1:
            return Factor(0, 0, tuple(distinct))
    return Factor(min(span, -_INSIDE * lowest), degree, () if least > lowest else (lowest,))


def rounded_span(reach: float) -> float:
    """Rounded up, so that tables are shared."""
    return 2 ** (math.ceil(tuning.SPAN_STEPS * math.log2(max(reach, _LEAST_SPAN))) / tuning.SPAN_STEPS)


def _needed_depths(resolution: Resolution, size: int) -> dict[float, float]:
    """The −log of the error allowed at each radius. Smooth measures hardly see the high frequencies."""
    if resolution.deep:  # its lowest nodes have huge weights, which must cancel
        return {resolution.band: tuning.ROUNDING_DEPTH}
    if resolution.sharpness:
        depth = min(resolution.pair_period + tuning.KINK_FACTOR_LEAD, tuning.ROUNDING_DEPTH)
        seen = 1 if size == 2 else tuning.KINK_SEEN_SHARE
        return {resolution.band: tuning.LEAST_FACTOR_DEPTH, seen * resolution.band: depth}
    radii = [resolution.band * share / _RADII for share in range(1, _RADII + 1)]
    at_zero = resolution.level - tuning.FACTOR_LAG
    return {radius: max(at_zero - resolution.decay * radius, tuning.LEAST_FACTOR_DEPTH) for radius in radii}


def _bessel_depth(order: int, argument: float) -> float:
    """The −log of Kapteyn's bound on |J_order(argument)|."""
    ratio = min(argument / order, 1)
    root = math.sqrt(1 - ratio**2)
    return order * (math.log((1 + root) / ratio) - root)


@functools.lru_cache(maxsize=1024)
def interpolation_degree(resolution: Resolution, size: int, span: float) -> int:
    """The Chebyshev coefficients of exp(s·t) over the span are Bessel functions of |s|·span/2."""
    depths = _needed_depths(resolution, size)
    weakness = -2 * math.log(min(span, 1))  # a weak posterior's Φ − 1 is only about span²

    def suffices(degree: int) -> bool:
        for radius, depth in depths.items():
            exponent = math.hypot(radius * largest_entry(size), 1 / size)
            if _bessel_depth(degree + 2, exponent * span / 2) < depth + weakness:
                return False
        return True

    ample = int(2 * resolution.band * span) + 2 * tuning.ROUNDING_DEPTH
    return bisect.bisect_left(range(ample), True, lo=1, key=suffices)
