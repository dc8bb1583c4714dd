"""Condensation: where the Bethe value of the limit from Id passes that of Trivial, or of the limit from it.

Above Kesten–Stigum a model is condensed, and where its limit from Id is trivial it is not. So it condenses at
a continuous threshold, or else on the stable branch between a turning point and Kesten–Stigum. Where Trivial
is not fixed, the whole curve of fixed points is traced.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from chanalg.api import ArgumentError, Evaluator, Family, InputError, Number, Real, build
from chanalg.api.engines import Estimate, Stage
from chanalg_plugins.thresholds import bethe
from chanalg_plugins.thresholds.crests import approach, outlook
from chanalg_plugins.thresholds.crossings import CrossingWithTrivial, Phase, crossings, phases_of, value_at
from chanalg_plugins.thresholds.degrees import no_functional
from chanalg_plugins.thresholds.folds import turning_point
from chanalg_plugins.thresholds.growth import SPACING, STRONGEST, Crest, Growth, probe_of
from chanalg_plugins.thresholds.kesten_stigum import Stretch
from chanalg_plugins.thresholds.onsets import Onsets
from chanalg_plugins.thresholds.parts import keeps_identity, uncoupled
from chanalg_plugins.thresholds.ranges import distinct, need_continuous, only_one
from chanalg_plugins.thresholds.roots import enclosed, widened
from chanalg_plugins.thresholds.tracing import Trace

ONE_WAY = "one of its cycles feeds another, and no edge of a graph leads one way"
_BASIS = "the Bethe free energy, which is the physicists' prediction"


def growth_with_values(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Growth:
    """A growth whose second probe is the Bethe functional. Raises ArgumentError if there is none."""
    settings = evaluator.settings
    bethe.functional(family(high), settings)
    probes = [probe_of("chi2", settings), lambda f: bethe.terms(f, settings)]
    return Growth(evaluator, family, low, high, probes)


def condensation(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    need_continuous(family, low, high, "condensation")
    if family(low) == family(high) == family((2 * low + high) / 3):
        raise ArgumentError("the map is the same at both ends of the range")
    if (parts := uncoupled(family, low, high)) is None:
        raise no_functional(ONE_WAY, "ask of the first, and give its limit to the second as a survey")
    searches = [
        Condensations(evaluator, Trace(growth_with_values(evaluator, part, low, high))) for part in parts
    ]
    found = distinct([number for search in searches for number in search.everywhere()])
    if not found:
        findings = (f"at {build.spell(end)}, {searches[0].finding(float(end))}" for end in (low, high))
        raise InputError(
            f"there is no condensation between {build.spell(low)} and {build.spell(high)}: "
            + ", and ".join(findings)
        )
    return only_one(found, searches[0].growth.name, "condensation points")


class _State(NamedTuple):
    """The sign of the Bethe value of the limit from Id, and a channel that grows, unless that is trivial."""

    x: float
    sign: int
    crest: Crest | None = None


class Condensations:
    def __init__(self, evaluator: Evaluator, trace: Trace) -> None:
        self.evaluator, self.trace = evaluator, trace
        self.growth, self.kesten_stigum = trace.growth, trace.kesten_stigum
        self.state = functools.cache(self._state)

    def everywhere(self) -> list[Number]:
        if self.trace.keeps_trivial:
            return [number for stretch in self.kesten_stigum.stretches() for number in self.within(stretch)]
        return self.among_curves()

    def among_curves(self) -> list[Number]:
        """The crossings of the curves' stable pieces, with each other and with Id where it is fixed."""
        growth = self.growth
        xs = self.kesten_stigum.grid(growth.low, growth.high, growth.engine.breadth)
        phases = [
            *self._near_identity(xs),
            *(phase for curve in self.trace.curves for phase in phases_of(growth, curve)),
        ]
        found = (x for pair in itertools.combinations(phases, 2) for x in crossings(growth, *pair, xs))
        return [self._described(x, "discontinuous") for x in found if growth.holds(x)]

    def _near_identity(self, xs: Sequence[float]) -> Iterator[Phase]:
        """The limit from Id, where it is Id or too near it to lie on a curve."""
        growth = self.growth

        def is_near(x: float) -> bool:
            return keeps_identity(self.evaluator, growth.map(x)) or growth.rough(x, STRONGEST).value > 0

        @functools.cache
        def value(x: float) -> Estimate:
            f = growth.map(x)
            found = bethe.value(self.evaluator, f, build.fix(f, build.identity(f.q)))
            return Estimate(found.value, found.error)

        for near, group in itertools.groupby(xs, is_near):
            if near and len(run := list(group)) > 1:
                yield Phase((run[0], run[-1]), lambda stage, x: value(x))

    def _state(self, x: float) -> _State:
        growth, found = self.growth, outlook(self.growth, x)
        if found.sign <= 0 or found.crest is None:
            return _State(x, -1)
        # A model condenses no later than Kesten–Stigum; and the value rises with a channel that grows.
        on_the_way = value_at(growth, growth.engine.rough, x, found.crest.level)
        if self.kesten_stigum.point_at(x) or growth.sign(on_the_way) > 0:
            return _State(x, 1, found.crest)
        level = self._level(found.crest)

        def value(stage: Stage) -> list[Estimate]:
            return [value_at(growth, stage, x, level)]

        sign = growth.sign(value(growth.engine.rough)[0]) or growth.until_signed(value)[0].sign
        return _State(x, sign, found.crest)

    def _level(self, crest: Crest) -> float:
        """Roughly, that of the fixed point to which this channel grows."""
        x, level, *_ = crest
        above = level + widened(SPACING, lambda step: self.growth.rough(x, level + step).value < 0)
        return self.growth.level_between(x, level, above)

    def finding(self, x: float) -> str:
        if not self.trace.keeps_trivial:
            f = self.growth.map(x)
            top, bottom = (
                bethe.value(self.evaluator.using(tol=None), f, build.fix(f, start(f.q)))
                for start in (build.identity, build.trivial)
            )
            return f"the Bethe value is {top.value:.4g} from Id and {bottom.value:.4g} from Trivial"
        if self.kesten_stigum.sign(x) > 0:
            return "the model is already above Kesten–Stigum"
        if self.state(x).crest is None:
            return "the limit from Id is trivial"
        if self.state(x).sign > 0:
            return "the limit from Id already has the larger free energy"
        return "the limit from Id has no more free energy than Trivial"

    def with_trivial(self, stretch: Stretch) -> list[Number]:
        """Where the Bethe value of the limit from Id passes 0."""
        states = [self.state(x) for x in self.kesten_stigum.grid(*stretch, self.growth.engine.breadth)]
        found = []
        for pair in itertools.pairwise(state for state in states if state.sign or state.x in stretch):
            weaker, stronger = sorted(pair, key=lambda state: state.sign)
            if weaker.sign != stronger.sign and stronger.crest:
                found += self._crossing(weaker, stronger)
        return found

    def within(self, stretch: Stretch) -> list[Number]:
        """Those crossings, and the continuous transitions."""
        found, ends = self.with_trivial(stretch), map(self.state, set(stretch))
        points = [end.x for end in ends if not end.crest and self.kesten_stigum.point_at(end.x)]
        onsets = Onsets(self.kesten_stigum).within(stretch) if points else []
        for point, onset in itertools.product(points, onsets[:1] + onsets[-1:]):
            if onset is min(onsets, key=lambda other: abs(other.value - point)):
                error = onset.error + abs(onset.value - point)
                found.append(self._described(Estimate(point, error), "continuous"))
        return found

    def _crossing(self, weaker: _State, stronger: _State) -> list[Number]:
        growth, kind = self.growth, "discontinuous"
        assert stronger.crest
        turn = None if weaker.crest else approach(growth, weaker.x, stronger.crest)
        ends = [(state.x, self._level(state.crest)) for state in (weaker, stronger) if state.crest]
        ends += [(turn.x, turn.level)] if turn else []
        found = CrossingWithTrivial(growth, ends).refined()
        if weaker.sign and stronger.sign:
            # Where the branch is too short to show its value, its ends still enclose the crossing.
            first = weaker.x
            if turn and found.error > abs(stronger.x - turn.x) / 4:
                onset = turning_point(growth, turn).x
                first = onset.value + math.copysign(onset.error, weaker.x - stronger.x)
                kind = "too near Kesten–Stigum to place more closely"
            found = enclosed(found, first, stronger.x)
        return [self._described(found, kind)] if growth.holds(found) else []

    def _described(self, x: Estimate, kind: str) -> Number:
        details: dict[str, Any] = {"transition": kind, "basis": _BASIS}
        if point := self.kesten_stigum.nearest(x.value):
            details["Kesten–Stigum"] = point.value
        return evolve(self.growth.number(x), details=details)
