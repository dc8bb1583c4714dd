"""Condensation: where the free energy of the limit from Id passes that of Trivial.

Above Kesten–Stigum a model is condensed, and where its limit from Id is trivial it is not. So it condenses at
a continuous threshold, or else on the stable branch between a turning point and Kesten–Stigum. That branch is
followed by its level, which is a good parameter even at the turning point.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from chanalg.api import Evaluator, Family, Node, Number, Real
from chanalg.api.engines import Estimate, Probe, Stage
from chanalg_plugins.thresholds.crests import approach, outlook
from chanalg_plugins.thresholds.flips import distinct
from chanalg_plugins.thresholds.folds import chi2_probe, fixed_point_at, parameter_root, turning_point
from chanalg_plugins.thresholds.growth import SPACING, Crest, Growth
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum, Stretch
from chanalg_plugins.thresholds.reconstruction import Onsets
from chanalg_plugins.thresholds.roots import Root, rough_root

# A budget: the default tolerance beside a threshold's, since a free energy is a small difference.
_LOOSENESS = 30
_BASIS = "the Bethe free energy, which is the physicists' prediction"


class FreeEnergy(NamedTuple):
    """That of a fixed point relative to Trivial, from its map and the averages of these probes."""

    probes: tuple[Probe, ...]
    value: Callable[[Node, Sequence[Estimate]], Estimate]


class _State(NamedTuple):
    """The limit from Id at x: its level and crest, unless it is trivial, and its free energy's sign."""

    x: float
    sign: int
    level: float | None = None
    crest: Crest | None = None


def condensations(
    evaluator: Evaluator, family: Family, low: Real, high: Real, energy: FreeEnergy
) -> tuple[list[Number], list[str]]:
    """All those in the range; and if there is none, what was found at each end."""
    search = _Search(Growth(evaluator, family, low, high, [chi2_probe(), *energy.probes]), energy)
    found = distinct(
        [number for stretch in search.kesten_stigum.stretches() for number in search.within(stretch)]
    )
    return found, [] if found else [search.finding(end) for end in (float(low), float(high))]


class _Search:
    def __init__(self, growth: Growth, energy: FreeEnergy) -> None:
        self.growth, self.energy, self.kesten_stigum = growth, energy, KestenStigum(growth)
        self.state = functools.cache(self._state)

    def _summary(self, f: Node, averages: Sequence[Estimate]) -> list[Estimate]:
        return [self.energy.value(f, averages[1:])]

    def _state(self, x: float) -> _State:
        growth, found = self.growth, outlook(self.growth, x)
        if found.sign <= 0 or found.crest is None:
            return _State(x, -1)
        crest = growth.climb(found.crest)
        above = next(
            level
            for level in itertools.count(crest.level + SPACING, SPACING)
            if growth.rough(x, level).value < 0
        )
        level = growth.level_between(x, crest.level, above)
        if self.kesten_stigum.point_at(x):  # a model condenses no later than Kesten–Stigum
            return _State(x, 1, level, crest)

        def at(stage: Stage) -> list[Estimate]:
            return fixed_point_at(growth, stage, x, level, self._summary)[1][1:]

        energy = growth.engine.refine(at, abs(at(growth.engine.rough)[0].value) / 2, final=False)[0]
        return _State(x, energy.sign, level, crest)

    def finding(self, x: float) -> str:
        if self.kesten_stigum.sign(x) > 0:
            return "the model is already above Kesten–Stigum"
        if self.state(x).level is None:
            return "the limit from Id is trivial"
        if self.state(x).sign > 0:
            return "the limit from Id already has the larger free energy"
        return "the limit from Id has no more free energy than Trivial"

    def within(self, stretch: Stretch) -> list[Number]:
        states = [self.state(x) for x in self.kesten_stigum.grid(*stretch, self.growth.engine.breadth)]
        ends = {states[0], states[-1]}
        found = []
        for pair in itertools.pairwise(state for state in states if state.sign or state in ends):
            weaker, stronger = sorted(pair, key=lambda state: state.sign)
            if weaker.sign != stronger.sign and stronger.level is not None:
                found += self._crossing(weaker, stronger)
        points = [end.x for end in ends if end.level is None and self.kesten_stigum.point_at(end.x)]
        onsets = Onsets(self.growth, self.kesten_stigum).within(stretch) if points else []
        for point, onset in itertools.product(points, onsets[:1] + onsets[-1:]):
            if onset is min(onsets, key=lambda other: abs(other.value - point)):
                error = onset.error + abs(onset.value - point)
                found.append(self._described(Estimate(point, error), "continuous"))
        return found

    def _crossing(self, weaker: _State, stronger: _State) -> list[Number]:
        growth = self.growth
        assert stronger.level is not None and stronger.crest is not None
        turn = approach(growth, weaker.x, stronger.crest) if weaker.level is None else None
        lowest = turn.level if turn else weaker.level
        assert lowest is not None
        found = self._zero_of_energy(weaker.x, stronger.x, *sorted((lowest, stronger.level)))
        kind = "discontinuous"
        if weaker.sign and stronger.sign:
            # Where the branch is too short to show its free energy, its ends still enclose the crossing.
            first, last = sorted((weaker.x, stronger.x))
            if turn and found.error > abs(stronger.x - turn.x) / 4:
                onset = turning_point(growth, turn).x
                first, last = sorted(
                    (onset.value + math.copysign(onset.error, weaker.x - stronger.x), stronger.x)
                )
                kind = "too near Kesten–Stigum to place more closely"
            narrowed = max(first, found.value - found.error), min(last, found.value + found.error)
            first, last = narrowed if narrowed[0] < narrowed[1] else (first, last)
            found = Estimate((first + last) / 2, (last - first) / 2)
        is_in_range = growth.low - found.error <= found.value <= growth.high + found.error
        return [self._described(found, kind)] if is_in_range else []

    def _zero_of_energy(self, weaker: float, stronger: float, lowest: float, highest: float) -> Estimate:
        """The parameter with no free energy, on the branch between two parameters and two levels."""
        growth, rough = self.growth, self.growth.engine.rough

        @functools.cache
        def fixed_point(level: float) -> Root:
            return parameter_root(
                growth, growth.parameter_between(level, weaker, stronger), level, self._summary
            )

        def energy_and_parameter(stage: Stage, level: float) -> list[Estimate]:
            return fixed_point(level).at(stage)[::-1]

        level = rough_root(
            lambda t: energy_and_parameter(rough, t)[0], lowest, highest, rough.scatter, close=0
        )
        reach = min(highest - lowest, SPACING) / 4 or SPACING / 4

        def parameter(stage: Stage) -> list[Estimate]:
            """A small free energy is all bias at the rough stage, so each stage finds its own slope."""
            nonlocal level
            root = Root(
                energy_and_parameter,
                stage,
                level,
                reach,
                lambda t: lowest - reach <= t <= highest + reach,
                1 / 4,
            )
            found = root.solve(stage)
            level = root.t
            return found[1:] if root.is_linear else [Estimate(found[1].value, abs(stronger - weaker))]

        tolerance = growth.settings.tol or _LOOSENESS * growth.tolerance(fixed_point(level).slope)
        return growth.engine.refine(parameter, tolerance)[0]

    def _described(self, x: Estimate, kind: str) -> Number:
        details: dict[str, Any] = {"transition": kind, "basis": _BASIS}
        if points := [point.value for point in self.kesten_stigum.points]:
            details["Kesten–Stigum"] = min(points, key=lambda point: abs(point - x.value))
        return evolve(self.growth.number(x), details=details)
