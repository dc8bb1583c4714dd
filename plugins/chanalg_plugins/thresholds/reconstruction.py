"""The reconstruction threshold: where the limit from Id stops being trivial.

Above Kesten–Stigum it is never trivial. Below, it is trivial unless a crest of the growth reaches 0. So a
transition is either a turning point below Kesten–Stigum, or a Kesten–Stigum point with no crest above 0.
Where Trivial is not fixed, a transition is a jump.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from attrs import evolve
from scipy.optimize import minimize_scalar

from chanalg.api import Evaluator, Family, InputError, Node, Number, Real, build
from chanalg.api.engines import Estimate
from chanalg.api.toolkit import kesten_stigum_ratio, weak_growth
from chanalg_plugins.thresholds import flips
from chanalg_plugins.thresholds.crests import Outlook, approach, outlook
from chanalg_plugins.thresholds.curves import Contours
from chanalg_plugins.thresholds.folds import TurningPoint, turning_point
from chanalg_plugins.thresholds.growth import Growth, fitting, peaks, probe_of
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum, Stretch
from chanalg_plugins.thresholds.parts import blocks, keeps_identity, keeps_trivial, uncoupled
from chanalg_plugins.thresholds.roots import enclosed

# Budgets.
_EXTREME_SCANS = 8  # to find how near 0 the highest crest comes between two parameters

_CONTINUOUS = "continuous, at the Kesten–Stigum point"
_SEEMS_CONTINUOUS = "continuous, as far as the error lets one see"


def threshold(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    probes = [probe_of("chi2", evaluator.settings)]
    if keeps_trivial(family, low, high):
        growths = [Growth(evaluator, block, low, high, probes) for block in blocks(family, low, high)]
        found = list(_onsets(evaluator, growths, flips.takes_whole_numbers_only(family, low, high)))
        absence = "the limit from Id does not start or stop being trivial in this range"
        hint = "give a range with a trivial limit at one end only"
    else:
        flips.need_continuous(family, low, high, "the threshold of a map with a survey")
        growths = [Growth(evaluator, part, low, high, probes) for part in uncoupled(family, low, high)]
        found = [x for growth in growths for x in _jumps(evaluator, growth)]
        absence = (
            "with a survey or unequal degrees the limit from Id is never trivial, and here it does not jump"
        )
        hint = "transitions also lists the jumps of other limits"
    if not found:
        raise InputError(f"{absence}: {_findings(evaluator, family, low, high)}", hint=hint)
    return flips.only_one(flips.distinct(found), growths[0].name, "transitions")


def _onsets(evaluator: Evaluator, blocks: Sequence[Growth], is_whole: bool) -> Iterator[Number]:
    """The transition of one block of a system shows only where the others are trivial."""
    for growth in blocks:
        if is_whole:
            found = _whole_thresholds(evaluator, growth)
        else:
            found = Onsets(growth, KestenStigum(growth)).everywhere() or _at_fixed_identity(evaluator, growth)
        others = [other for other in blocks if other is not growth]
        for x in found:
            sides = {x.value, x.value - is_whole}
            if not all(any(_reconstructs(evaluator, other, side) for other in others) for side in sides):
                yield x


def _reconstructs(evaluator: Evaluator, growth: Growth, x: float) -> bool | None:
    ratio = kesten_stigum_ratio(growth.map(x))
    if (ratio and ratio.value - ratio.error > 1) or keeps_identity(evaluator, growth.map(x)):
        return True
    sign = outlook(growth, x).sign
    return sign > 0 if sign else None


def _jumps(evaluator: Evaluator, growth: Growth) -> Iterator[Number]:
    """Of the limit from Id; or, if Id is fixed, as it is for a code, of the limit from Trivial."""
    from_id = not all(keeps_identity(evaluator, growth.map(x)) for x in (growth.low, growth.high))
    side, start = (1, "Id") if from_id else (-1, "Trivial")
    for curve in Contours(growth, KestenStigum(growth)).curves():
        for turn in curve.turns.values():
            # The limit stops before it reaches the turning point if a step leads back anywhere on its way.
            scan = growth.scan(min(max(turn.x.value, growth.low), growth.high))
            on_the_way = (found for level, found in scan if side * (level - turn.level.value) > 0)
            if turn.upper == from_id and all(growth.sign(found) != side for found in on_the_way):
                kind = f"discontinuous: the limit from {start} jumps"
                yield evolve(turn.x, details={"transition": kind, "chi2 at the threshold": turn.chi2})


class Onsets:
    """The search for the parameters at which the limit from Id starts or stops being trivial."""

    def __init__(self, growth: Growth, kesten_stigum: KestenStigum) -> None:
        self.growth, self.kesten_stigum = growth, kesten_stigum
        self.outlooks = functools.cache(self._outlooks)

    def everywhere(self) -> list[Number]:
        found = [number for stretch in self.kesten_stigum.stretches() for number in self.within(stretch)]
        return flips.distinct(found)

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
        heights = [self._height(x) for x in grid]
        extremes = []
        for side in (1, -1):
            signed = [
                Estimate(side * height.value, height.error + self.growth.engine.bias) for height in heights
            ]
            for place in peaks(signed, 1):
                if signed[place].value < 0:
                    extremes.append(self._extreme(side, grid[place - 1], grid[place + 1]))
        return sorted({*grid, *extremes})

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
        point = min(self.kesten_stigum.points, key=lambda point: abs(point.value - x.value), default=None)
        is_apart = point is None or abs(point.value - x.value) > x.error + point.error
        details: dict[str, Any] = {"transition": _SEEMS_CONTINUOUS}
        if is_apart and turn.is_seen:
            details = {"transition": "discontinuous", "chi2 at the threshold": turn.chi2}
        if point is not None:
            details["Kesten–Stigum point"] = point.value
            details["distance from Kesten–Stigum"] = evolve(
                x, value=x.value - point.value, error=x.error + point.error
            )
        elif (
            ratio := weak_growth(self.growth.written(min(max(x.value, self.growth.low), self.growth.high)))
        ) is not None:
            details["Kesten–Stigum ratio there"] = float(f"{ratio:.4g}")
        return evolve(x, details=details)


def _at_fixed_identity(evaluator: Evaluator, growth: Growth) -> list[Number]:
    """An end of the range at which Id is fixed, though no other channel is: no growth shows that."""
    ends = [x for x in (growth.low, growth.high) if keeps_identity(evaluator, growth.map(x))]
    alone = [x for x in ends if outlook(growth, x).sign < 0]
    details = {"transition": "discontinuous, where Id itself is fixed"}
    return [evolve(growth.number(Estimate(x, math.ulp(x))), details=details) for x in alone if len(ends) == 1]


def _limit(evaluator: Evaluator, f: Node) -> Number:
    """C of the limit from Id, or of its strongest member."""
    prior = evaluator.settings.prior

    def information(limit: Node) -> Number:
        return evaluator.using(tol=None, prior=fitting(prior, limit.q)).measure("C", limit)

    return max(map(information, build.fix_each(f, [build.identity(f.q)])), key=float)


def _findings(evaluator: Evaluator, family: Family, low: Real, high: Real) -> str:
    findings = []
    for end in (low, high):
        limit = _limit(evaluator, family(end))
        found = f"has C = {limit.value:.3g} nats" if limit.value > limit.error else "is trivial"
        findings.append(f"at {getattr(family, 'parameter', 'x')} = {build.spell(end)} it {found}")
    return ", and ".join(findings)


def _whole_thresholds(evaluator: Evaluator, growth: Growth) -> list[Number]:
    def reconstructs(whole: Fraction) -> bool | None:
        return _reconstructs(evaluator, growth, float(whole))

    found = []
    for flip in flips.Flips(reconstructs, Fraction(growth.low), Fraction(growth.high), None).find():
        f = growth.written(float(flip.after))
        limit, ratio = _limit(evaluator, f), weak_growth(f)
        details = {"C there": limit, **({} if ratio is None else {"Kesten–Stigum ratio there": ratio})}
        found.append(evolve(flip.number(growth.engine.method, growth.q), details=details))
    return found
