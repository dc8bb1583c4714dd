"""Thresholds and branches by sampling: the parameter x as a noisy function of a fixed point's strength.

The strength is the logit of 1 − Z, which a population knows far better than its χ². A threshold is the
extreme value of x, on the side of the trivial limit.
"""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from typing import Any

import numpy as np
from attrs import evolve

from chanalg.api import (
    Evaluator,
    Family,
    InputError,
    Measure,
    Number,
    Real,
    Steered,
    Steering,
    registry,
    weak_growth,
)
from chanalg_plugins.thresholds.growth import inside, logistic
from chanalg_plugins.thresholds.kesten_stigum import kesten_stigum_point

_SPACING, _WEAKEST, _STRONGEST = 1.5, -9.0, 9.0  # logits
_MOST_POINTS = 60
_RELATIVE_ERROR = 6e-4  # of a threshold, unless a tolerance is given


class Curve:
    """The fixed points of a family. Each is sought from the nearest one that is known."""

    def __init__(self, evaluator: Evaluator, family: Family, low: Real, high: Real) -> None:
        self.evaluator, self.family, self.q = evaluator, family, family(low).q
        z, *reported = (registry().get(name, Measure) for name in ("Z", "C", "chi2"))
        self.measures = (Measure("strength(A: channel)", lambda rows: 1 - z.function(rows)), *reported)
        self.points: dict[float, Steered] = {}
        # Steering needs room on both sides of the answer.
        low, high = inside(low, high)
        self.ends = self._widened(low, -0.1 * abs(low)), self._widened(high, 0.1 * abs(high))

    def _widened(self, end: float, room: float) -> float:
        try:
            self.family(Fraction(end + room))
        except InputError:
            return end
        return end + room

    def at(self, logit: float, tolerance: float = math.inf) -> Number:
        """The parameter, which lies beyond the ends if no fixed point between them has this strength."""
        known = self.points[logit].parameter if logit in self.points else None
        if known is None or (known.error > tolerance and self.ends[0] <= known.value <= self.ends[1]):
            near = min(self.points, key=lambda other: abs(other - logit), default=None)
            guess = sum(self.ends) / 2 if near is None else self.points[near].parameter.value
            steering = Steering(self.family, self.ends, guess, self.measures, logistic(logit), tolerance)
            self.points[logit] = self.evaluator.steer(steering)
        return self.points[logit].parameter

    def parabola(
        self, centre: float, spacing: float, tolerance: float = math.inf
    ) -> tuple[float, float, float]:
        """Through three points: the slope at the centre, the square's coefficient, and the largest error."""
        left, middle, right = (self.at(centre + side * spacing, tolerance) for side in (-1, 0, 1))
        bend = (left.value + right.value) / 2 - middle.value or 1e-300
        tilt = (right.value - left.value) / (2 * spacing)
        return tilt, bend / spacing**2, max(left.error, middle.error, right.error)


def turning_point(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number | None:
    """The reconstruction threshold, or None if it is not in the range."""
    curve = Curve(evaluator, family, low, high)
    logits = [0, -1.5, -3, -4.5, 1.5, 3]
    for logit in logits:
        curve.at(logit)
    side = math.copysign(1, sum(math.copysign(1, curve.points[logit].slope) for logit in logits[:3]))

    def height(logit: float) -> float:
        return side * curve.at(logit).value

    best = min(logits, key=height)
    while _WEAKEST < best < _STRONGEST:
        previous, best = best, min((best, best - _SPACING, best + _SPACING), key=height)
        if best == previous:
            break
    there = curve.at(best)
    if abs(there.value - np.clip(there.value, *curve.ends)) > 0.05 * max(map(abs, curve.ends)):
        return None
    point = kesten_stigum_point(family, float(np.clip(there.value, *curve.ends)), max(map(abs, curve.ends)))
    if side * (there.value - (low if side > 0 else high)) < -there.error:
        return None
    if point is not None and side * (point - there.value) < there.error:
        found = _near_kesten_stigum(curve, point, side)
    else:
        found = _vertex(curve, best, side, point)
    slack = min(found.error, 3 * _RELATIVE_ERROR * abs(found.value))
    return found if low - slack <= found.value <= high + slack else None


def _near_kesten_stigum(curve: Curve, point: float, side: float) -> Number:
    """No fixed point was seen to precede the Kesten–Stigum point. The error is the room left for one."""
    room = max(side * (point - p.parameter.value) + p.parameter.error for p in curve.points.values())
    weakest = curve.at(min(curve.points))
    error = max(2 * room, abs(weakest.value - point) + weakest.error)
    details = {"transition": "continuous, as far as the error lets one see", "Kesten–Stigum point": point}
    return Number(point, error, "population", curve.q, details=details)


def _vertex(curve: Curve, logit: float, side: float, point: float | None) -> Number:
    """Close in on the extreme with parabolas, then measure x there.

    Missing the place by δ costs only bend·δ², so the stencil is as wide and as rough as that allows.
    """
    tolerance = curve.evaluator.settings.tol or _RELATIVE_ERROR * abs(curve.at(logit).value)
    spacing, rough, doubt, bend = _SPACING, math.inf, _SPACING, 0.0
    for _ in range(8):
        tilt, found_bend, error = curve.parabola(logit, spacing, rough)
        if side * found_bend * spacing**2 > error or not bend:
            bend, offset = abs(found_bend), min(max(-tilt / (2 * found_bend), -spacing), spacing)
        elif abs(tilt) * spacing > error:  # no bend is seen, but a slope is
            offset = -side * math.copysign(spacing, tilt)
        else:  # flat, as far as the noise shows
            bend, doubt = max(bend, error / spacing**2), spacing
            break
        logit = min(max(logit + offset, _WEAKEST), _STRONGEST)
        doubt = error / (3 * bend * spacing) + spacing**2 / 3 + offset**2
        if abs(offset) < spacing < _SPACING and bend * doubt**2 <= max(tolerance / 2, error / 8):
            break
        if abs(offset) < spacing:
            spacing = min(max((tolerance / bend) ** 0.25, spacing / 4), 0.6)
        rough = spacing * math.sqrt(bend * tolerance)
    there, q = curve.at(logit, 0.75 * tolerance), curve.q
    x, error = there.value - side * bend * doubt**2 / 2, there.error + bend * doubt**2 / 2
    details: dict[str, Any] = {"transition": "continuous, as far as the error lets one see"}
    if logit > _WEAKEST and curve.points[logit].measures:
        jump = curve.points[logit].measures[1]
        moved = 1.5 * math.expm1(min(doubt, 3)) * jump.value * (1 - jump.value / (q - 1))
        details = {
            "transition": "discontinuous",
            "chi2 at the threshold": evolve(jump, error=jump.error + moved),
        }
    if point is not None:
        details["Kesten–Stigum point"] = point
        details["distance from Kesten–Stigum"] = Number(x - point, error, "population", q)
    elif (ratio := weak_growth(curve.family(Fraction(float(np.clip(x, *curve.ends)))))) is not None:
        details["Kesten–Stigum ratio there"] = float(f"{ratio:.4g}")
    return Number(x, error, "population", q, details=details)


def pieces(evaluator: Evaluator, family: Family, low: Real, high: Real) -> list[list[tuple[Any, ...]]]:
    """The runs of fixed points within the range: x, C, chi2, the eigenvalue, and whether it is below 1."""
    curve, ends = Curve(evaluator, family, low, high), inside(low, high)
    for logit in sorted(np.arange(_WEAKEST, _STRONGEST + 1, _SPACING).tolist(), key=abs):
        curve.at(logit)
    _fill(curve, ends)
    logits = sorted(curve.points)
    for three in zip(logits, logits[1:], logits[2:], strict=False):
        left, middle, right = map(curve.at, three)
        rises = middle.value - left.value, middle.value - right.value
        if rises[0] * rises[1] > 0 and max(map(abs, rises)) > 2 * middle.error and middle.error < high - low:
            square, linear, _ = np.polyfit(three, [left.value, middle.value, right.value], 2)
            curve.at(float(-linear / (2 * square)))

    def is_within(logit: float) -> bool:
        x = curve.at(logit)
        return ends[0] <= x.value <= ends[1] and x.error < (ends[1] - ends[0]) / 2

    runs = itertools.groupby(sorted(curve.points), is_within)
    return [[_row(curve, logit) for logit in run] for within, run in runs if within]


def _fill(curve: Curve, ends: tuple[float, float]) -> None:
    """Add points until no two neighbours are far apart within the range, in x or in strength."""

    def gap(pair: tuple[float, float]) -> float:
        xs = [curve.at(logit).value for logit in pair]
        across = abs(np.diff(np.clip(xs, *ends))[0]) / (ends[1] - ends[0])
        along = logistic(pair[1]) - logistic(pair[0]) if across else 0
        return max(across, 2 * along) if pair[1] - pair[0] > 1e-4 else 0

    while len(curve.points) < _MOST_POINTS:
        first, last = max(itertools.pairwise(sorted(curve.points)), key=gap)
        if gap((first, last)) < 0.2:
            return
        xs = [curve.at(first).value, curve.at(last).value]
        share = (np.clip(xs, *ends).mean() - xs[0]) / (xs[1] - xs[0])
        curve.at(first + float(np.clip(share, 0.1, 0.9)) * (last - first))


def _row(curve: Curve, logit: float) -> tuple[Any, ...]:
    x, point = curve.at(logit, curve.evaluator.settings.tol or math.inf), curve.points[logit]
    assert point.eigenvalue
    eigenvalue = point.eigenvalue()
    # A fixed point is also stable where more strength needs a parameter that gives more growth.
    margins = [(1 - eigenvalue.value) / eigenvalue.error]
    logits = sorted(curve.points)
    if 0 < (place := logits.index(logit)) < len(logits) - 1:
        left, right = curve.at(logits[place - 1]), curve.at(logits[place + 1])
        if (x.value - left.value) * (right.value - x.value) > 0:
            rise = min(x.value - left.value, right.value - x.value, key=abs)
            margins.append(rise * math.copysign(1, point.slope) / (2 * x.error))
    stable = next((margin > 0 for margin in margins if abs(margin) > 1), None)
    return x, *point.measures, eigenvalue, stable
