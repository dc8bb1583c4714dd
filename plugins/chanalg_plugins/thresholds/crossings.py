"""Where the Bethe values of two stable fixed points cross. The growth's second probe is the functional."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from chanalg.api.engines import Estimate, Stage
from chanalg_plugins.thresholds.curves import Curve, Point
from chanalg_plugins.thresholds.folds import Span, fixed_point_at, parameter_root
from chanalg_plugins.thresholds.growth import SPACING, Growth
from chanalg_plugins.thresholds.roots import Root, enclosed, rough_root

_LOOSENESS = (
    10  # a budget: the default tolerance beside a threshold's, as a Bethe value is a small difference
)
_CLOSE_SHARE = 1e-3  # a budget: of the gap's variation, which a rough root may leave
_STEEPNESS = 3  # derived: log ∂Φ/∂x rises by at most 2 for each level, as near Trivial; with a margin

Value = Callable[[Stage, float], Estimate]  # the Bethe value of one fixed point, at a parameter
Place = tuple[float, float]  # a rough fixed point's parameter and level


def difference(first: Estimate, second: Estimate) -> Estimate:
    return Estimate(first.value - second.value, first.error + second.error)


def _held_value(growth: Growth, stage: Stage, x: float, level: float) -> Estimate:
    return growth.probe(stage, x, level, 1)


def value_at(growth: Growth, stage: Stage, x: float, level: float, guide: Stage | None = None) -> Estimate:
    """That of the fixed point near a rough level. Being stationary, it needs no step at the rough stage."""
    if stage is growth.engine.rough:
        return _held_value(growth, stage, x, level)
    return fixed_point_at(growth, stage, x, level, [functools.partial(_held_value, growth)], guide)[1][1]


def _tolerance(growth: Growth, slope: float) -> float:
    return growth.settings.tol or _LOOSENESS * growth.tolerance(slope)


class CrossingWithTrivial:
    """The parameter, between two places on a stable branch, at which its Bethe value is 0.

    The branch is followed by its level, which is a good parameter even at the turning point. The functional
    is stationary at a fixed point. So at a level near the right one, the parameter that makes the value 0 is
    right to second order, and is far better than that which makes the growth 0.
    """

    def __init__(self, growth: Growth, ends: Sequence[Place]) -> None:
        self.growth, self.rough = growth, growth.engine.rough
        self.xs = {level: x for x, level in ends}
        self.lowest, self.highest = min(self.xs), max(self.xs)
        self.outermost = [x for x, _ in ends]
        self.root = functools.cache(self._root)

        def value(level: float) -> Estimate:
            return self._on_branch(self.rough, level)[0]

        variation = difference(value(self.highest), value(self.lowest))
        close = _CLOSE_SHARE * abs(variation.value)
        self.level = rough_root(value, self.lowest, self.highest, self.rough.scatter, close)
        self.is_clear = growth.sign(Estimate(variation.value / 2, variation.error))
        if self.level in (self.lowest, self.highest) and not self.is_clear:
            self.level = (
                self.lowest + self.highest
            ) / 2  # at a turning point the value has no slope to follow
        # It gives the slope in level. A small value is all bias until some finer stage has placed its root.
        self.guide = self.rough if self.is_clear else None
        self.tolerance = _tolerance(growth, self.root(self.level).slope)
        self.aim = self.tolerance if self.is_clear else 0  # of Newton's steps in x

    def refined(self) -> Estimate:
        return self.growth.engine.refine(self._parameter, self.tolerance)[0]

    def _x(self, level: float) -> float:
        """Roughly, the branch's parameter at this level, from the nearest that are known."""
        if level not in self.xs:
            below = max((other for other in self.xs if other < level), default=None)
            above = min((other for other in self.xs if other > level), default=None)
            ends = self.outermost if below is None or above is None else (self.xs[below], self.xs[above])
            self.xs[level] = self.growth.parameter_between(level, *ends)
        return self.xs[level]

    def _root(self, level: float) -> Root:
        return parameter_root(
            self.growth, self._x(level), level, [functools.partial(_held_value, self.growth)]
        )

    def _on_branch(self, stage: Stage, level: float) -> list[Estimate]:
        """The value at this level, and the parameter."""
        if stage is self.rough and self.lowest <= level <= self.highest:
            return [_held_value(self.growth, stage, self._x(level), level), Estimate(self._x(level), 0)]
        return self.root(level).at(stage, self.aim)[::-1]

    def _parameter(self, stage: Stage) -> list[Estimate]:
        reach = (min(self.highest - self.lowest, SPACING) or SPACING) / 4
        levels = Root(
            self._on_branch,
            self.guide or stage,
            self.level,
            reach,
            lambda level: self.lowest - reach <= level <= self.highest + reach,
            1 / 4,
        )
        solved, along = levels.solve(stage, 1 if stage is self.rough or self.is_clear else None)
        root = self.root(levels.t)
        fixed, tied = root.at(stage, self.aim)[0], root.zero_of(1, stage)
        if not levels.is_linear:
            return [Estimate(fixed.value, max(self.outermost) - min(self.outermost))]
        if stage is not self.rough and solved.error < reach:
            self.guide = self.guide or stage
        if tied is None:
            self.level = levels.t
            return [along]
        miss, apart = abs(solved.value - levels.t) + solved.error, difference(tied, fixed)
        second_order = _STEEPNESS * miss * (abs(apart.value) + apart.error)
        matters = second_order > max(tied.error, self.tolerance / 10) and stage is not self.rough
        self.level = solved.value if matters and levels.allowed(solved.value) else levels.t
        return [Estimate(tied.value, tied.error + second_order)]


class Phase(NamedTuple):
    """A stable fixed point over a span of parameters. At the ends in `turns` it meets an unstable one."""

    span: Span
    value: Value
    turns: tuple[float, ...] = ()


def phases_of(growth: Growth, curve: Curve) -> Iterator[Phase]:
    """The stable pieces between a curve's turning points."""
    cuts = [0, *sorted(curve.turns), len(curve.points) - 1]
    for first, last in itertools.pairwise(cuts):
        points = curve.points[first : last + 1]
        turns = tuple(curve.points[end].x for end in (first, last) if end in curve.turns)
        least, most = sorted((points[0].x, points[-1].x))  # a rough point may lie past a turning point
        if _is_stable(points):
            yield _phase(growth, sorted(point for point in points if least <= point.x <= most), turns)


def _is_stable(points: Sequence[Point]) -> bool:
    """Whether ∂G/∂level < 0. Along a curve it is −∂G/∂x · dx/dlevel."""
    slope = (points[-1].x - points[0].x) * (points[-1].level - points[0].level)
    solved = [-float(point.rise) for point in points if point.solved_level]
    return sum(solved or [point.rise * slope for point in points]) > 0


def _phase(growth: Growth, points: Sequence[Point], turns: tuple[float, ...]) -> Phase:
    @functools.cache
    def level(x: float) -> float:
        before = max((point for point in points if point.x <= x), default=points[0])
        after = min((point for point in points if point.x >= x), default=points[-1])
        return before.level if before is after else growth.level_between(x, before.level, after.level)

    def value(stage: Stage, x: float) -> Estimate:
        return value_at(growth, stage, x, level(x), growth.engine.rough)

    return Phase((points[0].x, points[-1].x), value, turns)


def crossings(growth: Growth, phase: Phase, rival: Phase, xs: Sequence[float]) -> Iterator[Estimate]:
    """The two are compared at the ends of the span that they share, and at these parameters."""
    first, last = max(phase.span[0], rival.span[0]), min(phase.span[1], rival.span[1])
    rough = growth.engine.rough

    def lead(stage: Stage, x: float) -> list[Estimate]:
        return [difference(phase.value(stage, x), rival.value(stage, x))]

    def sign(x: float) -> int:
        """A phase at its turning point loses a close call."""
        by_turns = (x in rival.turns) - (x in phase.turns)
        return growth.sign(lead(rough, x)[0]) or by_turns or growth.until_signed(lambda s: lead(s, x))[0].sign

    signs = {x: sign(x) for x in sorted({first, last, *xs}) if first <= x <= last and first < last}
    for before, after in itertools.pairwise(x for x in signs if signs[x] or x in (first, last)):
        if signs[before] != signs[after]:
            start = rough_root(lambda x: lead(rough, x)[0], before, after, rough.scatter, close=0)
            root = Root(lead, rough, start, last - first, lambda x: first <= x <= last)
            [found] = root.refined(growth.engine, _tolerance(growth, root.slope))
            yield enclosed(found, before, after) if signs[before] and signs[after] else found
