"""Whether a map at or below Kesten–Stigum has a fixed point other than Trivial, however close the call."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from chanalg.api.engines import Estimate, Stage, strength_at
from chanalg.api.toolkit import weak_growth
from chanalg_plugins.thresholds.growth import MOST_DRIFT, SPACING, Crest, Growth, NoCrest

_MOST_APPROACHES = 30  # a budget
_FINEST_SLOPE = 1e-3  # a budget: a crest that rises so gently from Trivial is about 1e-6 high
_CLIMB_SHORTFALL = 0.01  # of the bend: a climb ends within 0.1 of a crest's level


class Outlook(NamedTuple):
    """The highest crest, and its sign: −1 if there is none, and 0 if the engine cannot tell.

    A crest that was too low to see would rise less than `room` above the growth of the weakest channels.
    """

    sign: int
    crest: Crest | None
    room: float = 0


def outlook(growth: Growth, x: float) -> Outlook:
    crest = next(iter(growth.crests(x)), None)
    sign, crest = _judged(growth, crest) if crest else (-1, None)
    ratio = weak_growth(growth.map(x))
    is_near_kesten_stigum = ratio and math.log(ratio) > -2 * growth.engine.bias
    if sign > 0 or not is_near_kesten_stigum:
        return Outlook(sign, crest)
    weak_end = _WeakEnd(growth, x)
    if weak_end.slope.value > weak_end.slope.error and sign < 0:
        # The growth rises from Trivial, so it has a crest, which the rough stage's bias hides.
        sign, crest = _judged(growth, weak_end.crest())
    return Outlook(sign, crest, weak_end.room())


def approach(growth: Growth, trivial: float, crest: Crest) -> Crest:
    """Move x until the growth at the crest's level is 0, and climb again: this converges quadratically.

    It stays on the side where the limit is not trivial, so it cannot pass the first turning point.
    """
    if growth.sign(crest.height) <= 0:  # a finer stage found this height, and shows the rough one's bias
        bias = growth.rough(crest.x, crest.level).value - crest.height.value
        return crest._replace(x=growth.parameter_between(crest.level, trivial, crest.x, bias))
    for _ in range(_MOST_APPROACHES):
        crest = growth.climb(crest)
        x = growth.parameter_between(crest.level, trivial, crest.x)
        crest = growth.climb(crest._replace(x=x, height=growth.rough(x, crest.level)))
        if growth.sign(crest.height) <= 0:
            rival = next(iter(growth.crests(x)), None)
            if rival is None or abs(rival.level - crest.level) < SPACING or rival.height < crest.height:
                break
            crest = rival
    return crest


def _until_signed(
    growth: Growth, quantity: Callable[[Stage], list[Estimate]], rough: Estimate, finest: float
) -> Estimate:
    """A quantity, refined until its sign is known or its error is `finest`."""
    found, tolerance = rough, math.inf
    while (wanted := max(abs(found.value) / 2, finest)) < tolerance / 2:
        tolerance = wanted
        found = growth.engine.refine(quantity, tolerance, final=False)[0]
        if abs(found.value) > found.error:
            break
    return found


def _judged(growth: Growth, crest: Crest) -> tuple[int, Crest | None]:
    """The crest's sign, and the crest as the stage that told it sees it."""
    if growth.sign(crest.height):
        return growth.sign(crest.height), crest
    lowest = crest.level - MOST_DRIFT

    def height(stage: Stage) -> list[Estimate]:
        nonlocal crest
        if stage is growth.engine.rough:  # a climb there could lose a crest that only the others see
            return [growth.at(stage, crest.x, crest.level)]
        bend = 0 if crest.open else growth.parabola(stage, crest.x, crest.level, SPACING).bend
        crest = growth.climb(crest, stage=stage)
        if crest.level < lowest:
            raise NoCrest
        return [Estimate(crest.height.value, crest.height.error + _CLIMB_SHORTFALL * abs(bend))]

    try:
        found = _until_signed(growth, height, crest.height, growth.engine.finest)
    except NoCrest:
        return -1, None
    return (found.value > found.error) - (found.value < -found.error), crest


class _WeakEnd:
    """Near Trivial the growth is its limit plus c·a − b·a², at the strength a. `slope` bounds c."""

    def __init__(self, growth: Growth, x: float) -> None:
        self.growth, self.x, self.scanned = growth, x, sorted(growth.scan(x))
        rough = self._slope(growth.engine.rough)[0]
        self.slope = _until_signed(growth, self._slope, rough, max(_FINEST_SLOPE, growth.engine.finest**0.5))
        # Any crest lies below the level at which the growth has clearly fallen.
        limit = self.scanned[0][1]
        falls = ((level, Estimate(g.value - limit.value, g.error + limit.error)) for level, g in self.scanned)
        self.fallen = next((level for level, fall in falls if growth.sign(fall) < 0), self.scanned[-1][0])

    def _slope(self, stage: Stage) -> list[Estimate]:
        """That of the weakest chord, and as much again as it differs from the next."""
        levels = [self.scanned[0][0] + steps * SPACING for steps in range(3)]
        growths = [self.growth.at(stage, self.x, level) for level in levels]
        gaps = [strength_at(later) - strength_at(earlier) for earlier, later in itertools.pairwise(levels)]
        near, far = ((growths[i + 1].value - growths[i].value) / gaps[i] for i in range(2))
        return [Estimate(near + abs(near - far), 2 * stage.scatter * growths[0].error / gaps[0])]

    def room(self) -> float:
        by_slope = max(self.slope.value + self.slope.error, 0) * strength_at(self.fallen)
        highest = max(found.value + found.error for _, found in self.scanned)
        return min(by_slope, highest - min(self.scanned[0][1].value, 0) + self.growth.engine.bias)

    def crest(self) -> Crest:
        """As the finer stages place it."""
        growth = self.growth
        crest = Crest(self.x, self.fallen - SPACING, Estimate(0, 0))

        def level(stage: Stage) -> list[Estimate]:
            nonlocal crest
            if stage is not growth.engine.rough:
                crest = growth.climb(crest, stage=stage)
            return [Estimate(crest.level, 0)]

        growth.engine.refine(level, SPACING)
        return crest
