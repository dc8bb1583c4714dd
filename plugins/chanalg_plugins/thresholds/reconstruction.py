"""The reconstruction threshold: where the limit from Id stops being trivial.

Above Kesten–Stigum it is never trivial. Below, it is trivial unless a crest of the growth reaches 0. So a
transition is either a turning point below Kesten–Stigum, or a Kesten–Stigum point with no crest above 0.
"""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from typing import Any

from attrs import evolve
from scipy.optimize import minimize_scalar

from chanalg.api import Evaluator, Family, InputError, Node, Number, Real, build
from chanalg.api.engines import Estimate
from chanalg.api.toolkit import fixes_trivial, kesten_stigum_ratio, weak_growth
from chanalg_plugins.thresholds import flips
from chanalg_plugins.thresholds.crests import approach, outlook
from chanalg_plugins.thresholds.folds import TurningPoint, chi2_probe, turning_point
from chanalg_plugins.thresholds.growth import Growth, peaks
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum, Stretch

# Budgets.
_EXTREME_SCANS = 8  # to find how near 0 the highest crest comes between two parameters

_CONTINUOUS = "continuous, at the Kesten–Stigum point"
_SEEMS_CONTINUOUS = "continuous, as far as the error lets one see"


def threshold(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    if not all(fixes_trivial(family(end)) for end in (low, high)):
        hint = "a map with a survey never has a trivial limit; try branch"
        raise _no_transition(evaluator, family, low, high, hint)
    growth = Growth(evaluator, family, low, high, [chi2_probe()])
    if flips.takes_whole_numbers_only(family, low, high):
        found = _whole_thresholds(evaluator, growth)
    else:
        found = Onsets(growth, KestenStigum(growth)).everywhere() or _at_fixed_identity(evaluator, growth)
    if not found:
        raise _no_transition(evaluator, family, low, high)
    return flips.only_one(found, growth.name, "transitions")


class Onsets:
    """The search for the parameters at which the limit from Id starts or stops being trivial."""

    def __init__(self, growth: Growth, kesten_stigum: KestenStigum) -> None:
        self.growth, self.kesten_stigum = growth, kesten_stigum

    def everywhere(self) -> list[Number]:
        found = [number for stretch in self.kesten_stigum.stretches() for number in self.within(stretch)]
        return flips.distinct(found)

    def within(self, stretch: Stretch) -> list[Number]:
        growth = self.growth
        outlooks = {x: outlook(growth, x) for x in self._samples(stretch)}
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
                turns.append(turn._replace(x=_enclosed(turn.x, *pair)))
        found = [
            self._described(turn)
            for turn in turns
            if stretch.first - turn.x.error <= turn.x.value <= stretch.last + turn.x.error
        ]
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
        if room > self.growth.settings.tolerance(self.growth.q):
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


def _enclosed(x: Number, first: float, last: float) -> Number:
    """A transition that is known to lie between two parameters."""
    if first <= x.value - x.error and x.value + x.error <= last:
        return x
    low, high = max(first, x.value - x.error), min(last, x.value + x.error)
    low, high = (low, high) if low < high else (first, last)
    return evolve(x, value=(low + high) / 2, error=(high - low) / 2)


def _keeps_identity(evaluator: Evaluator, f: Node) -> bool:
    image = evaluator.exact_atoms(build.apply(f, build.identity(f.q)))
    return image is not None and bool(((image.posteriors != 0).sum(axis=1) == 1).all())


def _at_fixed_identity(evaluator: Evaluator, growth: Growth) -> list[Number]:
    """An end of the range at which Id is fixed, though no other channel is: no growth shows that."""
    ends = [x for x in (growth.low, growth.high) if _keeps_identity(evaluator, growth.map(x))]
    alone = [x for x in ends if outlook(growth, x).sign < 0]
    details = {"transition": "discontinuous, where Id itself is fixed"}
    return [evolve(growth.number(Estimate(x, math.ulp(x))), details=details) for x in alone if len(ends) == 1]


def _limit(evaluator: Evaluator, f: Node) -> Number:
    return evaluator.using(tol=None).measure("C", build.fix(f, build.identity(f.q)))


def _no_transition(
    evaluator: Evaluator, family: Family, low: Real, high: Real, hint: str | None = None
) -> InputError:
    findings = []
    for end in (low, high):
        limit = _limit(evaluator, family(end))
        found = f"has C = {limit.value:.3g} nats" if limit.value > limit.error else "is trivial"
        findings.append(f"at {getattr(family, 'parameter', 'x')} = {build.spell(end)} it {found}")
    message = (
        f"the limit from Id does not start or stop being trivial in this range: {', and '.join(findings)}"
    )
    return InputError(message, hint=hint or "give a range with a trivial limit at one end only")


def _whole_thresholds(evaluator: Evaluator, growth: Growth) -> list[Number]:
    def reconstructs(whole: Fraction) -> bool | None:
        x, f = float(whole), growth.map(float(whole))
        ratio = kesten_stigum_ratio(f)
        if (ratio and ratio.value - ratio.error > 1) or _keeps_identity(evaluator, f):
            return True
        sign = outlook(growth, x).sign
        return sign > 0 if sign else None

    found = []
    for flip in flips.Flips(reconstructs, Fraction(growth.low), Fraction(growth.high), None).find():
        f = growth.written(float(flip.after))
        limit, ratio = _limit(evaluator, f), weak_growth(f)
        details = {"C there": limit, **({} if ratio is None else {"Kesten–Stigum ratio there": ratio})}
        found.append(evolve(flip.number(growth.engine.method, growth.q), details=details))
    return found
