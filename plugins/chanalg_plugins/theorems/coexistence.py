"""Whether some survey gives a map two stable fixed points.

Each level is that of a fixed point for at most one survey of a family. So the fixed points form one curve,
which is walked from weak levels to strong ones. The boundary is irrelevant for the whole family if the survey
never has to weaken on the way: that is, if at each fixed point the growth falls as the level rises. The rate
of that fall is the fixed point's *stability*, and it is 0 at a turning point.

Where the survey does weaken, one between the two turning points has a negative growth at some level and a
positive one above it. It then has a stable fixed point below the first level and another above the second.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chanalg.api import Evaluator, Node, NotConverged, Verdict
from chanalg.api.engines import Estimate, Stage, strength_at
from chanalg.api.toolkit import kesten_stigum_excess
from chanalg_plugins.theorems.surveys import Surveys, families
from chanalg_plugins.thresholds.crests import WeakEnd
from chanalg_plugins.thresholds.growth import SPACING, STRONGEST, ZOOMS, Growth, dip_at
from chanalg_plugins.thresholds.roots import Function, Root, rough_root, widened

# Budgets.
_MEASUREMENTS_PER_MAP = 2  # beyond the rough stage, in all, for each map of the engine's breadth
_RESIDUAL_SHARE = 0.1  # of the growth that a change of survey must make up, which may be left over
_MOST_DOSE = 30.0  # a share within 1e-13 of 1
_FIRST_DOSE_SHARE = 0.3  # of a dose: the first step of a difference
_BIAS_SAFETY = 2  # on a rough stability's bias, where that was measured at a level nearby
_SATURATED = 0.1  # in levels: an image so near f(Id) has no room left to rise steeply
_NEAR_CRITICAL = 1e-2  # a ratio so near 1 leaves the weakest levels to an expansion in the strength

_EXPANSION_SAFETY = 3  # derived: a·sⁿ takes (n + 1)·a·sⁿ from a fixed point's stability, and n is at most 2
_TOO_NEAR = "the fixed points come too near a turning point to tell"


class Point(NamedTuple):
    """Nearly a fixed point. The survey's share is 1 − exp(−dose), so that doses of erasure surveys add."""

    level: float
    dose: float


class Finding(NamedTuple):
    """A survey with two stable fixed points, if one was found; and why the search fell short, if it did."""

    witness: str | None
    doubt: str | None
    method: str


class _Witness(Exception):
    """It names a survey under which there are two stable fixed points."""


def _share(dose: float) -> float:
    return -math.expm1(-dose)


class _Search:
    """What the families of surveys share: the engine, the levels, a budget and any doubt.

    `biases` tells, by level, how far off a rough stability proved to be.
    """

    def __init__(self, evaluator: Evaluator, f: Node) -> None:
        self.f, self.bare = f, Growth.of(evaluator, f)
        self.measurements = _MEASUREMENTS_PER_MAP * self.bare.engine.breadth
        self.biases: dict[float, float] = {}
        self.doubt: str | None = None
        self.grows = functools.cache(self._grows)

    def signed(self, quantity: Callable[[Stage], list[Estimate]]) -> list[Estimate] | None:
        """Numbers with true errors, the first with its sign if that can be told. None beyond the budget."""
        self.measurements -= 1
        return self.bare.until_signed(quantity) if self.measurements >= 0 else None

    def _grows(self, level: float, least: float) -> bool:
        """Whether the growth with no survey is surely more than this."""

        def surplus(stage: Stage) -> list[Estimate]:
            value, error = self.bare.at(stage, 0, level)
            return [Estimate(value - least, error)]

        if sign := self.bare.sign(surplus(self.bare.engine.rough)[0]):
            return sign > 0
        return (found := self.signed(surplus)) is not None and found[0].sign > 0

    def levels(self) -> list[float]:
        """From where fixed points could first coexist, to where the image hardly rises any more."""
        top, levels = self.bare.window(0)[1], [self._first_level()]
        while True:
            growth = self.bare.rough(0, levels[-1]).value
            is_saturated = growth < 0 and levels[-1] + growth > top - _SATURATED
            levels.append(levels[-1] + SPACING)
            if is_saturated or levels[-1] > STRONGEST:
                return levels

    def _first_level(self) -> float:
        """Where the map acts linearly. Beside Kesten–Stigum that is lost in the errors, but a fit may tell.

        It does if the growth falls from Trivial, or rises too little to undo the linear part, or is positive.
        """
        weakest, excess = min(self.bare.scan(0))[0], kesten_stigum_excess(self.bare.map(0))
        if excess is None or abs(float(excess)) >= _NEAR_CRITICAL:
            return weakest
        weak_end = WeakEnd(self.bare, 0)
        harmless = max(abs(float(excess)) / _EXPANSION_SAFETY, self.bare.usual)
        for level in (weak_end.fitted[1], weakest):
            if weak_end.highest_rise(level) <= harmless or (excess >= 0 and weak_end.trend > 0):
                return level
        self.doubt = "under the weakest surveys, the fixed points are too near Kesten–Stigum to tell"
        return weakest


class _Curve:
    """The fixed points of a map under one family of surveys."""

    def __init__(self, search: _Search, surveys: Surveys) -> None:
        self.search, self.surveys, self.rough = search, surveys, search.bare.engine.rough
        self.growth = search.bare.along(
            lambda dose: surveys.joined_to(search.f, _share(float(dose))), 0, _MOST_DOSE
        )

    def examine(self, levels: Sequence[float], dose: float = 0, zooms: int = ZOOMS) -> None:
        """Between evenly spaced levels, look for a witness, and note where stability is in doubt."""
        spacing, points = levels[1] - levels[0], self._walk(levels, dose)
        pairs = itertools.combinations_with_replacement(points, 2)
        self._try_retreat(*max(pairs, key=lambda pair: pair[0].dose - pair[1].dose))
        stabilities = [self._cell(point, spacing)(self.rough, point.dose)[1] for point in points[:-1]]
        values = [stability.value for stability in stabilities]
        for place in sorted(range(len(values)), key=values.__getitem__):
            dip = dip_at(values, place)
            if self.search.doubt or self._is_barren(points, place):
                continue
            # A finer look helps if the sign hangs on what lies between the levels.
            may_zoom = zooms and dip > self.rough.scatter * stabilities[place].error
            if not (may_zoom and values[place] < dip):
                stability = self._stability(points[place], spacing, stabilities[place], dip)
                if stability.value - stability.error > dip:
                    continue
                if stability.sign < 0:
                    self._try_retreat(points[place], points[place + 1], surely=True)
                may_zoom = may_zoom and dip > stability.error
            if may_zoom:
                first = points[place - 1]
                self.examine([first.level + k * spacing / 2 for k in range(7)], first.dose, zooms - 1)
            else:
                self.search.doubt = f"under the surveys {self.surveys.name}, {_TOO_NEAR}"

    def _walk(self, levels: Sequence[float], dose: float) -> list[Point]:
        """It ends early if the family's strongest survey is too weak."""
        points, potency = [], 1.0  # a dose adds about potency·dose/strength to the growth
        for level in levels:
            dose = self._dose_at(level, dose, potency / strength_at(level))
            points.append(Point(level, dose))
            if dose == _MOST_DOSE:
                break
            gain = self._growth(dose, level).value - self._growth(0, level).value
            potency = gain * strength_at(level) / dose if gain > 0 else potency
        return points

    def _growth(self, dose: float, level: float) -> Estimate:
        return self.growth.at(self.rough, dose, level)

    def _dose_at(self, level: float, guess: float, slope: float) -> float:
        """The dose that makes this level a fixed point's; 0 if it grows with no survey."""
        if self._growth(0, level).value >= 0:
            return 0
        residual, error = self._growth(guess, level)
        close = max(_RESIDUAL_SHARE * abs(residual), self.rough.scatter * error)

        def dose(step: float) -> float:
            return min(max(guess + step, 0), _MOST_DOSE)

        def is_enough(step: float) -> bool:
            left = math.copysign(1, residual) * self._growth(dose(step), level).value
            return left <= close or dose(step) in (0, _MOST_DOSE)

        far = dose(widened(-residual / slope, is_enough))
        return rough_root(lambda dose: self._growth(dose, level), guess, far, self.rough.scatter, close)

    def _cell(self, point: Point, spacing: float) -> Function:
        """For any dose: the growth at this level, and its mean fall over the next spacing."""

        def growth_and_fall(stage: Stage, dose: float) -> list[Estimate]:
            here, there = (self.growth.at(stage, dose, point.level + up) for up in (0, spacing))
            fall = (here.value - there.value) / spacing
            return [here, Estimate(fall, math.hypot(here.error, there.error) / spacing)]

        return growth_and_fall

    def _root(self, function: Function, point: Point, reach: float) -> Root:
        return Root(function, self.rough, point.dose, reach, lambda dose: dose >= 0, _FIRST_DOSE_SHARE)

    def _is_barren(self, points: Sequence[Point], place: int) -> bool:
        """Whether a whole cell surely grows with no survey, so that it holds no fixed point."""
        if points[place].dose or points[place + 1].dose:
            return False
        growths = [self._growth(0, point.level).value for point in points]
        return all(self.search.grows(points[end].level, dip_at(growths, end)) for end in (place, place + 1))

    def _stability(self, point: Point, spacing: float, rough: Estimate, dip: float) -> Estimate:
        """Its mean over a cell, with a true error, which is small enough to compare with the dip."""
        cell, biases = self._cell(point, spacing), self.search.biases
        residual = abs(self._growth(point.dose, point.level).value) if point.dose else 0
        nearby = [bias for level, bias in biases.items() if abs(level - point.level) < SPACING]
        bias = min(max(nearby, default=math.inf), self.growth.engine.bias)
        error = self.rough.scatter * rough.error + residual + bias
        if rough.value - error > dip:
            return Estimate(rough.value, error)
        root = self._root(cell, point, point.dose + strength_at(point.level) * self.growth.engine.bias)

        def margin(stage: Stage) -> list[Estimate]:
            needs_survey = point.dose or cell(stage, 0)[0].value < 0
            fall = (root.at(stage) if needs_survey else cell(stage, 0))[1]
            return [Estimate(fall.value - dip, fall.error)]

        if (found := self.search.signed(margin)) is None:
            return Estimate(rough.value, math.inf)
        value, error = found[0].value + dip, found[0].error
        biases[point.level] = _BIAS_SAFETY * abs(value - rough.value) + error
        return Estimate(value, error)

    def _try_retreat(self, lower: Point, upper: Point, surely: bool = False) -> None:
        """If the stronger level surely needs the weaker survey, then one between the two is a witness."""
        if not lower.dose or (lower.dose <= upper.dose and not surely):
            return

        def root_at(point: Point) -> Root:
            return self._root(lambda stage, x: [self.growth.at(stage, x, point.level)], point, lower.dose)

        roots = root_at(lower), root_at(upper)

        def retreat(stage: Stage) -> list[Estimate]:
            """In units of growth, and then the two doses."""
            most, least = (root.at(stage)[0] for root in roots)
            least = Estimate(0, 0) if least.sign < 0 else Estimate(max(least.value, 0), least.error)
            gap, slope = most.value - least.value, abs(roots[1].slope)
            return [Estimate(slope * gap, slope * (most.error + least.error)), most, least]

        if (found := self.search.signed(retreat)) and found[0].sign > 0:
            strongest, weakest = found[1].value - found[1].error, found[2].value + found[2].error
            third = (strongest - weakest) / 3
            shares = _share(weakest + third), _share(strongest - third)
            raise _Witness(self.surveys.between(*shares))


def find(evaluator: Evaluator, f: Node, kinds: Sequence[Surveys]) -> Finding:
    """Follow the fixed points of f under each of these families of surveys."""
    search = _Search(evaluator, f)
    levels, method = search.levels(), search.bare.engine.method
    for surveys in kinds:
        try:
            _Curve(search, surveys).examine(levels)
        except _Witness as witness:
            return Finding(str(witness), None, method)
        except NotConverged as error:
            search.doubt = f"under the surveys {surveys.name}, {error.message}"
    return Finding(None, search.doubt, method)


def under_every_survey(evaluator: Evaluator, f: Node) -> Verdict:
    """Whether f has one fixed point under each erasure survey and each Potts survey."""
    witness, doubt, method = find(evaluator, f, families(f))
    if witness:
        reason = "there are two stable fixed points, so the limits from Id and from Trivial differ"
        details = {"survey": witness, "method": method}
        return Verdict(False, f"with the survey {witness} {reason}", f.q, None, details)
    reason = "under all erasure surveys and all Potts surveys, the fixed points have no turning point"
    families_tried = {"surveys": ["EC", "Potts"], "method": method}
    return Verdict(None if doubt else True, doubt or reason, f.q, None, families_tried)
