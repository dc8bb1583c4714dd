"""How fine a lattice is: its periods, its band, and how closely the nodes interpolate."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from chanalg.engines.lattice import tuning
from chanalg.mathematics.distributions import Array


class Edge(NamedTuple):
    """The band fades out as erfc(cut + (radius − band)/width)/2. A soft edge needs `extra` band."""

    width: float
    cut: float
    extra: float


class Resolution(NamedTuple):
    """Interpolation is accurate to e^−depth. `pair_period` is the period on faces of two inputs.

    `sharpness` is the frequency that the nodes must resolve beyond what smooth functions need.
    If `deep`, the period and the nodes reach ratios far nearer to zero than a smooth function needs.
    `spare_depth` is added behind a soft kernel, whose nodes are few.
    Beyond an `inner_band`, faces of three or more inputs have the short `outer_period`.
    If `steep`, a measure may be far steeper than those of a report, and no two runs may share their nodes.
    The measures see the radius k as e^(−decay·k).
    """

    depth: float
    period: float
    pair_period: float
    band: float
    sharpness: float = 0
    edge: Edge = Edge(*tuning.USUAL_EDGE)
    deep: bool = False
    spare_depth: float = 0
    inner_band: float = 0
    outer_period: float = 0
    steep: bool = False
    decay: float = tuning.SMOOTH_DECAY

    @classmethod
    def smooth(cls, period: float, q: int) -> Resolution:
        """The three errors in balance: together about 10·e^−period on smooth measures."""
        narrowing = (2 / q) ** tuning.BAND_EXPONENT
        band = narrowing * (period - tuning.BAND_LAG) / math.pi + tuning.BAND_MARGIN
        balanced = cls(period - tuning.DEPTH_LAG, period, period, band)
        if q < tuning.LEAST_DEAR_Q:
            return balanced
        return balanced._replace(band=band + tuning.SPARE_BAND, spare_depth=tuning.SPARE_DEPTH)

    @property
    def level(self) -> float:
        """Its errors are some multiple of e^−level."""
        return min(self.period, self.depth + tuning.DEPTH_LAG)

    def softened(self, edge: tuple[float, float, float]) -> Resolution:
        soft = Edge(*edge)
        return self._replace(band=self.band + soft.extra, edge=soft)

    def widened(self, factor: float) -> Resolution:
        """For a measure that is analytic in a strip which is narrower by this factor."""
        return self._replace(depth=factor * self.depth, band=factor * self.band, decay=self.decay / factor)

    def deepened(self, factor: float) -> Resolution:
        deep = self._replace(period=factor * self.period, pair_period=factor * self.pair_period, deep=True)
        return deep.softened(tuning.DEEP_EDGE)

    def lattices(self, q: int) -> list[tuple[int, Resolution]]:
        """For each size of face its one lattice, or its inner and its outer one."""
        if not self.inner_band:
            return [(size, self) for size in range(2, q + 1)]
        whole = self._replace(inner_band=0, outer_period=0)
        saved = self.period - self.outer_period
        outer = whole._replace(period=self.outer_period, pair_period=self.pair_period - saved)
        both = whole._replace(band=self.inner_band), outer
        return [(2, whole), *itertools.product(range(3, q + 1), both)]

    def period_of(self, size: int) -> float:
        return self.pair_period if size == 2 else self.period

    def unit(self, size: int) -> float:
        """Frequencies on a face of this size are integers n times this."""
        return 2 * math.pi / (size * self.period_of(size))

    def exponent(self, size: int, numerators: Array) -> Array:
        return 1 / size + 1j * self.unit(size) * numerators

    def reach(self, size: int) -> int:
        """The largest n in the band."""
        return int(self.band * largest_entry(size) / self.unit(size))

    def frequency_count(self, q: int, symmetric: bool) -> float:
        """About how many frequencies are kept: the volume of the band, over the symmetries."""
        return sum(
            lattice.face_count(size, symmetric) * (1 if symmetric else math.comb(q, size))
            for size, lattice in self.lattices(q)
        )

    def face_count(self, size: int, symmetric: bool) -> float:
        """That on one face of this size."""
        radius = math.sqrt(2) * self.band / (size * self.unit(size))
        radius += size / 4 if symmetric else 0  # the orbits on the walls of the chamber are smaller
        ball = (math.sqrt(math.pi) * radius) ** (size - 1) / math.gamma((size + 1) / 2)
        orders = (
            math.factorial(size) if symmetric and size > 2 else 1
        )  # on two inputs, one is the conjugation
        return math.sqrt(size) * ball / 2 / orders


def largest_entry(size: int) -> float:
    """Of a frequency of radius 1 on a face of this size."""
    return math.sqrt(2 - 2 / size)
