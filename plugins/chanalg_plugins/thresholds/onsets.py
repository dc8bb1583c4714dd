"""Where the limit from Id starts or stops being trivial, for one cycle that fixes Trivial.

Above Kesten–Stigum it is never trivial. Below, it is trivial unless a crest of the growth reaches 0. So a
transition is either a turning point below Kesten–Stigum, or a Kesten–Stigum point with no crest above 0.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from attrs import evolve
from scipy.optimize import minimize_scalar

from chanalg.api import Number
from chanalg.api.engines import Estimate
from chanalg_plugins.thresholds.crests import Outlook, approach, outlook
from chanalg_plugins.thresholds.folds import TurningPoint, turning_point
from chanalg_plugins.thresholds.growth import extremes
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum, Stretch
from chanalg_plugins.thresholds.ranges import are_apart, distinct
from chanalg_plugins.thresholds.roots import enclosed

# Budgets.
_EXTREME_SCANS = 8  # to find how near 0 the highest crest comes between two parameters

_CONTINUOUS = "continuous, at the Kesten–Stigum point"
_SEEMS_CONTINUOUS = "continuous, as far as the error lets one see"


class Onsets:
    """The search for the parameters at which the limit from Id starts or stops being trivial."""

    def __init__(self, kesten_stigum: KestenStigum) -> None:
        self.growth, self.kesten_stigum = kesten_stigum.growth, kesten_stigum
        self.outlooks = functools.cache(self._outlooks)

    def everywhere(self) -> list[Number]:
        found = [number for stretch in self.kesten_stigum.stretches() for number in self.within(stretch)]
        return distinct(found)

    def _outlooks(self, stretch: Stretch) -> dict[float, Outlook]:
        return {x: outlook(self.growth, x) for x in self._samples(stretch)}

    def turns(self, stretch: Stretch) -> list[TurningPoint]:
        growth, outlooks = self.growth, self.outlooks(stretch)
        turns = [
            turning_point(growth, found.crest)
            for found in outlooks.values()
            if found.crest and not found.sign
        ]
        for pair in itertools.pairwise(outlooks):
            trivial, other = sorted(pair, key=lambda x: outlooks[x].sign)
            if outlooks[trivial].sign < 0 < outlooks[other].sign and (crest := outlooks[other].crest):
                within = (-math.inf, other) if trivial < other else (other, math.inf)
                turn = turning_point(growth, approach(growth, trivial, crest), within=within)
                x = enclosed(Estimate(turn.x.value, turn.x.error), *pair)
                turns.append(turn._replace(x=growth.number(x)))
        first, last = stretch
        return [turn for turn in turns if first - turn.x.error <= turn.x.value <= last + turn.x.error]

    def within(self, stretch: Stretch) -> list[Number]:
        found, outlooks = list(map(self._described, self.turns(stretch))), self.outlooks(stretch)
        for end in {stretch.first, stretch.last}:
            point = self.kesten_stigum.point_at(end)
            is_explained = outlooks[end].sign > 0 or (outlooks[end].sign == 0 and found)
            if point and not is_explained:
                found.append(self._continuous(point, outlooks[end].room))
        return found

    def _samples(self, stretch: Stretch) -> list[float]:
        """A grid, and the points between at which the highest crest comes nearest to changing its sign."""
        grid = self.kesten_stigum.grid(*stretch, self.growth.engine.breadth)
        bias = self.growth.engine.bias
        heights = [Estimate(value, error + bias) for value, error in map(self._height, grid)]
        nearest = (
            self._extreme(side, grid[place - 1], grid[place + 1])
            for side, place in extremes(heights, 1)
            if side * heights[place].value < 0
        )
        return sorted({*grid, *nearest})

    def _height(self, x: float) -> Estimate:
        """The greatest growth over all levels; where that is clearly positive, the nearest crest's."""
        crests = [self.growth.climb(crest) for crest in self.growth.crests(x)[:1]]
        if crests and self.growth.sign(crests[0].height) > 0:
            return crests[0].height
        return max([*(crest.height for crest in crests), *(growth for _, growth in self.growth.scan(x))])

    def _extreme(self, side: int, first: float, last: float) -> float:
        found = minimize_scalar(
            lambda x: -side * self._height(float(x)).value,
            bounds=(first, last),
            method="bounded",
            options={"maxiter": _EXTREME_SCANS, "xatol": 0},
        )
        return float(found.x)

    def _continuous(self, point: Estimate, room: float) -> Number:
        """The Kesten–Stigum point. The error leaves room for a crest that may be too low to see."""
        details: dict[str, Any] = {"transition": _CONTINUOUS, "distance from Kesten–Stigum": 0.0}
        if room:
            point = Estimate(point.value, self.kesten_stigum.distance_beyond(point.value, room))
        if room > self.growth.usual:
            details = {"transition": _SEEMS_CONTINUOUS, "Kesten–Stigum point": point.value}
        return evolve(self.growth.number(point), details=details)

    def _described(self, turn: TurningPoint) -> Number:
        x = turn.x
        point = self.kesten_stigum.nearest(x.value)
        details: dict[str, Any] = {"transition": _SEEMS_CONTINUOUS}
        if turn.is_seen and (point is None or are_apart(point, x)):
            details = {"transition": "discontinuous", "chi2 at the threshold": turn.chi2}
        if point is not None:
            details["Kesten–Stigum point"] = point.value
            details["distance from Kesten–Stigum"] = evolve(
                x, value=x.value - point.value, error=x.error + point.error
            )
        elif (
            ratio := self.growth.weak_growth(self.growth.written(self.growth.clamped(x.value)))
        ) is not None:
            details["Kesten–Stigum ratio there"] = float(f"{ratio:.4g}")
        return evolve(x, details=details)
