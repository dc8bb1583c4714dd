"""The reconstruction threshold: where the greatest growth over all strengths passes 1.

If the growth is greatest at strength 0, the transition is continuous and lies at Kesten–Stigum. Otherwise
the greatest growth is a turning point of the branch of fixed points.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from chanalg.api import (
    Evaluator,
    Family,
    InputError,
    Measure,
    Node,
    Number,
    Real,
    Unsupported,
    build,
    registry,
    settled,
    weak_growth,
)
from chanalg_plugins.thresholds import sampled
from chanalg_plugins.thresholds.flips import first_whole, takes_whole_numbers_only
from chanalg_plugins.thresholds.growth import Growth, inside, logistic, refinements, root_near
from chanalg_plugins.thresholds.kesten_stigum import kesten_stigum_point

_WEAKEST, _STRONGEST, _SPACING = -7.0, 7.0, 0.5  # logits of the strength
_SCAN = [_WEAKEST + _SPACING * i for i in range(round((_STRONGEST - _WEAKEST) / _SPACING) + 1)]


class Crest(NamedTuple):
    """At one resolution: the parameter at which the greatest growth is 1, and the strength that has it."""

    x: float
    logit: float
    slope: float  # of the growth in x


def threshold(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    if not all(build.keeps_trivial(family(end)) for end in (low, high)):
        raise _no_transition(
            evaluator, family, low, high, "a map with a survey never has a trivial limit; try branch"
        )
    if takes_whole_numbers_only(family, low, high):
        return _whole_threshold(evaluator, family, low, high)
    try:
        return _turning_point(evaluator, family, low, high)
    except Unsupported:  # no engine holds these channels as vectors
        found = sampled.turning_point(evaluator, family, low, high)
    if found is None:
        raise _no_transition(evaluator, family, low, high)
    return found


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


def _whole_threshold(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    def reconstructs(x: Real) -> bool:
        limit = _limit(evaluator, family(x))
        return limit.value > limit.error or (weak_growth(family(x)) or 0) > 1

    above = reconstructs(high)
    if reconstructs(low) == above:
        raise _no_transition(evaluator, family, low, high)
    whole = first_whole(lambda x: reconstructs(x) == above, low, high)
    limit, ratio = _limit(evaluator, family(whole)), weak_growth(family(whole))
    details = {"C there": limit, **({} if ratio is None else {"Kesten–Stigum ratio there": ratio})}
    return Number(whole, 0, limit.method, limit.q, exact=whole, details=details)


def _turning_point(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    q, ends = family(low).q, inside(low, high)
    tolerance, scale = evaluator.settings.tolerance(q), max(map(abs, ends))
    crests: list[Crest] = []
    levels: list[Growth] = []
    for growth in refinements(evaluator, family, max(ends, key=abs), tolerance / scale):
        levels.append(growth)
        # Two runs give the slope to a part in a hundred, and the error allows for far more of the next move.
        close = max(growth.close, 1e-3 * (len(crests) > 1))
        crest = _refine(growth, crests[-1], ends, close, 0.04) if crests else _search(growth, ends)
        if crest is None:
            raise _no_transition(evaluator, family, low, high)
        crests.append(crest)
        if len(crests) > 1 and (found := _continuous(family, levels, crests, scale)):
            break
        if len(crests) > 2:
            found = _measured(family, levels, crests, scale)
            if found.error <= tolerance:
                break
    found = found or _measured(family, levels, crests, scale)
    if not low - found.error <= found.value <= high + found.error:
        raise _no_transition(evaluator, family, low, high)
    return found


def _climb(growth: Growth, x: float, logit: float, spacing: float) -> tuple[float, float]:
    """The nearest maximum of the growth over strengths, and its height less one."""
    logit = max(logit, _WEAKEST)
    while True:
        around = [other for other in (logit - spacing, logit + spacing) if _WEAKEST <= other <= _STRONGEST]
        best = max([logit, *around], key=lambda other: growth.excess(other, x))
        if best == logit:
            break
        logit, spacing = best, min(2 * spacing, _SPACING)
    if len(around) < 2:
        return (logit := _WEAKEST if logit < 0 else _STRONGEST), growth.excess(logit, x)
    left, middle, right = (growth.excess(other, x) for other in (around[0], logit, around[1]))
    shift = (right - left) / (2 * (2 * middle - left - right) + 1e-300)
    if spacing > 0.1:
        return _climb(growth, x, logit + spacing * shift, spacing / 8)
    return logit + spacing * shift, middle + (right - left) * shift / 4


def _summit(growth: Growth, x: float) -> tuple[float, float]:
    """The greatest growth of all."""
    best = max(zip(growth.scan(_SCAN, x), _SCAN, strict=True))[1]
    return _climb(growth, x, best, _SPACING)


def _search(growth: Growth, ends: tuple[float, float]) -> Crest | None:
    """The crest from scratch. One just outside the range is kept, since a finer run may bring it in."""
    summits = {x: _summit(growth, x) for x in ends}
    heights = [summits[x][1] for x in ends]
    slope = (heights[1] - heights[0]) / (ends[1] - ends[0])
    if heights[0] * heights[1] > 0:
        x = min(ends, key=lambda x: abs(summits[x][1]))
        near = slope and abs(summits[x][1]) < 0.01 + 500 * growth.space.accuracy
        return Crest(x, summits[x][0], slope) if near else None
    crest = Crest(ends[0] - heights[0] / slope, summits[max(ends, key=lambda x: summits[x][1])][0], slope)
    for _ in _SCAN:
        crest = _refine(growth, crest, ends, growth.close, _SPACING)
        logit, height = _summit(growth, growth.last_parameter)
        if height < 3 * growth.close or abs(logit - crest.logit) < _SPACING:
            break
        crest = crest._replace(logit=logit)  # another maximum has passed 1 already
    return crest


def _refine(growth: Growth, guess: Crest, ends: tuple[float, float], close: float, spacing: float) -> Crest:
    """Follow one maximum until its height is 1."""
    logit = guess.logit

    def height(x: float) -> float:
        nonlocal logit
        logit, found = _climb(growth, x, logit, _SPACING if logit == _WEAKEST else spacing)
        return found

    x, slope = root_near(height, guess.x, guess.slope, ends, close)
    return Crest(x, logit, slope)


def _continuous(family: Family, levels: list[Growth], crests: list[Crest], scale: float) -> Number | None:
    """The Kesten–Stigum point, if the last two resolutions agree that growth falls away from strength 0."""
    point = kesten_stigum_point(family, crests[-1].x, scale)
    if point is None or any(crest.logit != _WEAKEST for crest in crests[-2:]):
        return None
    coarse, fine = (
        growth.excess(_WEAKEST, point) - growth.excess(_WEAKEST + _SPACING, point) for growth in levels[-2:]
    )
    if fine <= 2 * abs(fine - coarse):
        return None
    details = {"transition": "continuous, at the Kesten–Stigum point", "distance from Kesten–Stigum": 0.0}
    return Number(point, 1e-13 * abs(point), "lattice", family(Fraction(point)).q, details=details)


def _measured(family: Family, levels: list[Growth], crests: list[Crest], scale: float) -> Number:
    crest, accuracies = crests[-1], [growth.space.accuracy for growth in levels]
    error = settled([crest.x for crest in crests], accuracies) + accuracies[-1] / abs(crest.slope)
    x = levels[-1].last_parameter
    q, point = family(Fraction(x)).q, kesten_stigum_point(family, x, scale)
    if crest.logit in (_WEAKEST, _STRONGEST):  # the true crest lies beyond the last strength that was tried
        inner = crest.logit - math.copysign(_SPACING, crest.logit)
        error += 3 * abs((levels[-1].excess(crest.logit, x) - levels[-1].excess(inner, x)) / crest.slope)
    details: dict[str, Any] = {"transition": "continuous, as far as the error lets one see"}
    if crest.logit > _WEAKEST and (point is None or abs(point - crest.x) > error):
        details = {"transition": "discontinuous", "chi2 at the threshold": _jump(levels, crests, q)}
    if point is not None:
        details["Kesten–Stigum point"] = point
        details["distance from Kesten–Stigum"] = Number(crest.x - point, error, "lattice", q)
    if (ratio := weak_growth(family(Fraction(x)))) is not None and point is None:
        details["Kesten–Stigum ratio there"] = float(f"{ratio:.4g}")
    return Number(crest.x, error, "lattice", q, details=details)


def _jump(levels: list[Growth], crests: list[Crest], q: int) -> Number:
    """χ² at the turning point. A maximum's place is known less well than its height."""
    chi2, values = registry().get("chi2", Measure), []
    for growth, crest in zip(levels[-2:], crests[-2:], strict=True):
        near = min(growth.shapes, key=lambda logit: abs(logit - crest.logit))
        values.append(
            growth.space.measure(chi2, growth.shapes[near]) * logistic(crest.logit) / logistic(near)
        )
    return Number(values[1], 2 * abs(values[1] - values[0]) + 5e-3 * values[1], "lattice", q)
