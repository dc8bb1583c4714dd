"""The reconstruction threshold: where the limit from Id stops being trivial, or under a survey jumps."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

from attrs import evolve

from chanalg.api import Evaluator, Family, InputError, Node, Number, Real, build
from chanalg.api.engines import Estimate
from chanalg_plugins.thresholds import flips
from chanalg_plugins.thresholds.cascades import FROM_BELOW, FROM_ID, traces
from chanalg_plugins.thresholds.crests import outlook
from chanalg_plugins.thresholds.growth import Growth, fitting, probe_of
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum
from chanalg_plugins.thresholds.onsets import Onsets
from chanalg_plugins.thresholds.parts import blocks, keeps_identity, keeps_trivial
from chanalg_plugins.thresholds.ranges import (
    distinct,
    need_continuous,
    only_one,
    parameter_of,
    takes_whole_numbers_only,
)
from chanalg_plugins.thresholds.tracing import Trace

Start = Callable[[int], Node]  # from q


def threshold(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    probes, is_code = [probe_of("chi2", evaluator.settings)], False
    if keeps_trivial(family, low, high):
        growths = [Growth(evaluator, block, low, high, probes) for block in blocks(family, low, high)]
        found = list(_onsets(evaluator, growths, takes_whole_numbers_only(family, low, high)))
        absence = "the limit from Id does not start or stop being trivial in this range"
        hint = "give a range with a trivial limit at one end only"
    else:
        need_continuous(family, low, high, "the threshold of a map with a survey")
        is_code = all(keeps_identity(evaluator, family(end)) for end in (low, high))

        starts = [FROM_BELOW if is_code else FROM_ID]
        traced = traces(evaluator, family, low, high, lambda part: part.growth(evaluator, probes), starts)
        found = [x for part, trace in traced for x in _jumps(evaluator, trace, part.start)]
        absence = "with a survey or unequal degrees no limit is trivial, and here "
        absence += f"the limit from {'Trivial' if is_code else 'Id'} does not jump"
        hint = "transitions also lists the jumps of other limits"
    if not found:
        findings = _findings(evaluator, family, low, high, build.trivial if is_code else build.identity)
        raise InputError(f"{absence}: {findings}", hint=hint)
    return only_one(distinct(found), parameter_of(family), "transitions")


def _onsets(evaluator: Evaluator, blocks: Sequence[Growth], is_whole: bool) -> Iterator[Number]:
    """The transition of one block of a system shows only where the others are trivial."""
    for growth in blocks:
        if is_whole:
            found = _whole_thresholds(evaluator, growth)
        else:
            found = Onsets(KestenStigum(growth)).everywhere() or _at_fixed_identity(evaluator, growth)
        others = [other for other in blocks if other is not growth]
        for x in found:
            sides = {x.value, x.value - is_whole}
            if not all(any(_reconstructs(evaluator, other, side) for other in others) for side in sides):
                yield x


def _reconstructs(evaluator: Evaluator, growth: Growth, x: float) -> bool | None:
    ratio = growth.ratio_of(growth.map(x))
    if (ratio and ratio.value - ratio.error > 1) or keeps_identity(evaluator, growth.map(x)):
        return True
    sign = outlook(growth, x).sign
    return sign > 0 if sign else None


def _jumps(evaluator: Evaluator, trace: Trace, fed_from: str | None) -> Iterator[Number]:
    """Of the limit from Id; or, if Id is fixed, as it is for a code, of the limit from Trivial."""
    growth = trace.growth
    from_id = fed_from != FROM_BELOW and not all(
        keeps_identity(evaluator, growth.map(x)) for x in (growth.low, growth.high)
    )
    side, start = (1, "Id") if from_id else (-1, "Trivial")
    for curve in trace.curves:
        for turn in curve.turns.values():
            # The limit stops before it reaches the turning point if a step leads back anywhere on its way.
            scan = growth.scan(growth.clamped(turn.x.value))
            on_the_way = (found for level, found in scan if side * (level - turn.level.value) > 0)
            if turn.upper == from_id and all(growth.sign(found) != side for found in on_the_way):
                kind = f"discontinuous: the limit from {start} jumps"
                yield evolve(turn.x, details={"transition": kind, "chi2 at the threshold": turn.chi2})


def _at_fixed_identity(evaluator: Evaluator, growth: Growth) -> list[Number]:
    """An end of the range at which Id is fixed, though no other channel is: no growth shows that."""
    ends = [x for x in (growth.low, growth.high) if keeps_identity(evaluator, growth.map(x))]
    alone = [x for x in ends if outlook(growth, x).sign < 0]
    details = {"transition": "discontinuous, where Id itself is fixed"}
    return [evolve(growth.number(Estimate(x, math.ulp(x))), details=details) for x in alone if len(ends) == 1]


def _limit(evaluator: Evaluator, f: Node, start: Start = build.identity) -> Number:
    """C of the limit, or of its strongest member."""
    prior = evaluator.settings.prior

    def information(limit: Node) -> Number:
        return evaluator.using(tol=None, prior=fitting(prior, limit.q)).measure("C", limit)

    return max(map(information, build.fix_each(f, [start(f.q)])), key=float)


def _findings(evaluator: Evaluator, family: Family, low: Real, high: Real, start: Start) -> str:
    findings = []
    for end in (low, high):
        limit = _limit(evaluator, family(end), start)
        found = f"has C = {limit.value:.3g} nats" if limit.value > limit.error else "is trivial"
        findings.append(f"at {parameter_of(family)} = {build.spell(end)} it {found}")
    return ", and ".join(findings)


def _whole_thresholds(evaluator: Evaluator, growth: Growth) -> list[Number]:
    def reconstructs(whole: Fraction) -> bool | None:
        return _reconstructs(evaluator, growth, float(whole))

    found = []
    for flip in flips.Flips(reconstructs, Fraction(growth.low), Fraction(growth.high), None).find():
        f = growth.written(float(flip.after))
        limit, ratio = _limit(evaluator, f), growth.weak_growth(f)
        details = {"C there": limit, **({} if ratio is None else {"Kesten–Stigum ratio there": ratio})}
        found.append(evolve(flip.number(growth.engine.method, growth.q), details=details))
    return found
