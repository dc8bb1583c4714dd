"""Where a family of maps magnifies a very weak channel. This is read from the graphs, so it is cheap."""

from __future__ import annotations

import functools
import itertools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from chanalg.api import simplest_between
from chanalg.api.engines import Estimate
from chanalg_plugins.thresholds.growth import Growth, extremes
from chanalg_plugins.thresholds.roots import exact_root, widened

# Budgets.
_EVEN_SAMPLES = 41
_DECADES = range(2, 13, 2)  # more samples lie 10⁻ᵏ of the range from its ends and from 0
_EXTREME_SHARE = 1e-9  # of the gap between samples, to which an extreme is placed


class Stretch(NamedTuple):
    """Parameters that are not above Kesten–Stigum. An end may be a Kesten–Stigum point."""

    first: float
    last: float


class KestenStigum:
    """`points` are where the ratio passes 1, and `turns` where it stops rising or falling."""

    def __init__(self, growth: Growth) -> None:
        self.growth = growth
        self.excess = functools.cache(self._excess)
        excesses = {x: excess for x in self._samples() if (excess := self.excess(x))}
        samples, found = list(excesses), extremes(list(excesses.values()), 1)
        self.turns = sorted(self._turn(side, *samples[place - 1 : place + 2]) for side, place in found)
        self.points: list[Estimate] = []
        for first, last in itertools.pairwise(sorted({*samples, *self.turns})):
            signs = self.sign(first), self.sign(last)
            is_at_end = (first, signs) == (growth.low, (0, -1)) or (last, signs) == (growth.high, (-1, 0))
            if (signs[0] > 0) != (signs[1] > 0) or is_at_end:
                self.points.append(self._crossing(first, last))

    def _excess(self, x: float) -> Estimate | None:
        """The ratio less 1."""
        ratio = self.growth.ratio_of(self.growth.map(x)) if self.growth.allows(x) else None
        if ratio is None:
            return None
        return Estimate(float((ratio.value if ratio.exact is None else ratio.exact) - 1), ratio.error)

    def _value(self, x: float) -> float:
        excess = self.excess(x)
        return math.nan if excess is None else excess.value

    def sign(self, x: float, offset: float = 0) -> int:
        """That of the ratio less 1 plus an offset; 0 if it is 0 or unknown."""
        excess = self.excess(x)
        return 0 if excess is None else Estimate(excess.value + offset, excess.error).sign

    def _samples(self) -> list[float]:
        low, high = self.growth.low, self.growth.high
        offsets = [side * (high - low) / 10**decade for decade in _DECADES for side in (-1, 1)]
        crowded = {centre + offset for centre in (low, 0, high) for offset in offsets}
        return sorted(
            {*np.linspace(low, high, _EVEN_SAMPLES).tolist(), *(x for x in crowded if low < x < high)}
        )

    def _turn(self, side: int, first: float, middle: float, last: float) -> float:
        """The maximum of side × the ratio, from the samples around it."""
        found = minimize_scalar(
            lambda x: -side * self._value(float(x)),
            bounds=(first, last),
            method="bounded",
            options={"xatol": _EXTREME_SHARE * (last - first)},
        )
        leeway = Fraction(math.sqrt(_EXTREME_SHARE) * (last - first))
        simplest = float(simplest_between(Fraction(found.x) - leeway, Fraction(found.x) + leeway))
        candidates = filter(self.growth.allows, (middle, simplest, float(found.x)))
        return max(candidates, key=lambda x: side * self._value(x))

    def _crossing(self, first: float, last: float) -> Estimate:
        is_bracketed = self._value(first) * self._value(last) < 0
        nearest = min(first, last, key=lambda x: abs(self._value(x)))
        x = exact_root(self._value, first, last) if is_bracketed else nearest
        return Estimate(x, self.distance_beyond(x, 0) + 4 * math.ulp(x))

    def distance_beyond(self, x: float, room: float) -> float:
        """How far from x the ratio surely differs from 1 by more than `room`, on the slower side."""
        width = self.growth.high - self.growth.low

        def is_enough(step: float) -> bool:
            is_outside = abs(step) >= max(width, abs(x)) or not self.growth.allows(x + step)
            return is_outside or self.sign(x + step, room) < 0 or self.sign(x + step, -room) > 0

        least = max(math.ulp(x), math.ulp(width) ** 2 / width)
        return max(abs(widened(side * least, is_enough)) for side in (-1, 1))

    def point_at(self, x: float) -> Estimate | None:
        return next((point for point in self.points if point.value == x), None)

    def nearest(self, x: float) -> Estimate | None:
        return min(self.points, key=lambda point: abs(point.value - x), default=None)

    def stretches(self) -> list[Stretch]:
        """A Kesten–Stigum point at an end of the range may be a stretch by itself."""
        low, high = self.growth.low, self.growth.high
        cuts = [low, *(point.value for point in self.points), high]
        pairs = itertools.starmap(Stretch, itertools.pairwise(cuts))
        return [
            stretch for stretch in pairs if stretch.first == stretch.last or self.sign(sum(stretch) / 2) <= 0
        ]

    def grid(self, first: float, last: float, count: int) -> list[float]:
        """Evenly spaced parameters, and the turns of the ratio, between which a family is likely monotone."""
        inner = [x for x in (*np.linspace(first, last, count).tolist(), *self.turns) if first < x < last]
        return sorted({first, last, *filter(self.growth.allows, inner)})
