"""Whether a map at or below Kesten–Stigum has a fixed point other than Trivial, however close the call."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from chanalg.api import Array
from chanalg.api.engines import Estimate, Stage, strength_at
from chanalg_plugins.thresholds.growth import MOST_DRIFT, SPACING, Crest, Growth, NoCrest

_MOST_APPROACHES = 30  # a budget
_FIT_OFFSET = (
    2 * SPACING
)  # a budget: above a scan's weakest level, to strengths of about 1% to 10% of the map's
_READ_STEPS = range(-12, 4)  # a budget: the spacings from there at which the fit is read
_NEXT_TERM = 0.3  # a quartic term beside the cubic one, at such strengths, with a margin of 3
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
    ratio = growth.weak_growth(growth.map(x))
    is_near_kesten_stigum = ratio and math.log(ratio) > -2 * growth.engine.bias
    if sign > 0 or not is_near_kesten_stigum:
        return Outlook(sign, crest)
    weak_end = WeakEnd(growth, x)
    if sign < 0 and (hidden := weak_end.crest()):
        sign, crest = _judged(growth, hidden)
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
            if (
                rival is None
                or (rival.open and crest.open)
                or abs(rival.level - crest.level) < SPACING
                or rival.height < crest.height
            ):
                break
            crest = rival
    # What height is left would cost a finer stage a second fit.
    return crest._replace(x=growth.parameter_between(crest.level, trivial, crest.x))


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
        found = growth.until_signed(height, crest.height)[0]
    except NoCrest:
        return -1, None
    return found.sign, crest


class WeakEnd:
    """How far the growth rises above its limit at Trivial, by a cubic in the strength at four levels.

    The linear term usually decides, but it vanishes for the Potts model at q = 4.
    """

    def __init__(self, growth: Growth, x: float) -> None:
        self.growth, self.x, self.scanned = growth, x, sorted(growth.scan(x))
        first = self.scanned[0][0] + _FIT_OFFSET
        self.fitted = [first + steps * SPACING for steps in range(4)]
        # The first is the one whose sign is sought.
        self.levels = [
            first + steps * SPACING for steps in sorted(_READ_STEPS, key=lambda steps: steps != -2)
        ]
        self.rises = growth.until_signed(self._rises)

    def _weights(self, count: int) -> Array:
        """From the first so many growths to the rises of the polynomial through them."""
        scale = strength_at(self.fitted[-1])
        known, asked = (
            np.array([*map(strength_at, levels)]) / scale for levels in (self.fitted, self.levels)
        )
        rises = np.vander(asked, count) - np.vander([0], count)
        return rises @ np.linalg.inv(np.vander(known[:count]))

    def _rises(self, stage: Stage) -> list[Estimate]:
        growths, errors = np.array([self.growth.at(stage, self.x, level) for level in self.fitted]).T
        cubic, quadratic = self._weights(4) @ growths, self._weights(3) @ growths[:3]
        noise = stage.scatter * np.linalg.norm(self._weights(4) * errors, axis=1)
        return [*map(Estimate, cubic.tolist(), (noise + _NEXT_TERM * abs(cubic - quadratic)).tolist())]

    def _rises_up_to(self, top: float) -> list[Estimate]:
        return [rise for level, rise in sorted(zip(self.levels, self.rises, strict=True)) if level <= top]

    @property
    def trend(self) -> int:
        """+1 if the growth rises from Trivial, −1 if it falls, and 0 if neither can be seen."""
        return next((rise.sign for rise in self._rises_up_to(self.fitted[1]) if rise.sign), 0)

    def highest_rise(self, top: float = math.inf) -> float:
        """The most that the fit allows, up to a level."""
        return max(0, *(rise.value + rise.error for rise in self._rises_up_to(top)))

    def room(self) -> float:
        highest = max(found.value + found.error for _, found in self.scanned)
        return min(self.highest_rise(), highest - min(self.scanned[0][1].value, 0) + self.growth.engine.bias)

    def crest(self) -> Crest | None:
        """If the growth surely rises from Trivial it has a crest, which the rough stage's bias may hide."""
        growth = self.growth
        least, start = max(
            (rise.value - rise.error, level) for rise, level in zip(self.rises, self.levels, strict=True)
        )
        if least <= growth.engine.finest:
            return None
        crest = Crest(self.x, start, Estimate(least, least))

        def level(stage: Stage) -> list[Estimate]:
            nonlocal crest
            if stage is not growth.engine.rough:
                crest = growth.climb(crest._replace(level=start), stage=stage)
            return [Estimate(crest.level, 0)]

        growth.engine.refine(level, SPACING)
        return crest
