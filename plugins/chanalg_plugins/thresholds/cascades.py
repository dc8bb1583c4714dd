"""The cycles of a system, one at a time. A cycle that others feed has their limit as its survey.

That limit is the one from Id, or the one from a weak start. Each is smooth between the parameters at which it
jumps or leaves Trivial, so the range is cut there.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from chanalg.api import ArgumentError, Evaluator, Family, Node, Real, build
from chanalg.api.engines import Map, Probe
from chanalg.api.toolkit import components, fixes_trivial
from chanalg_plugins.thresholds.folds import TurningPoint
from chanalg_plugins.thresholds.growth import Growth
from chanalg_plugins.thresholds.parts import cycles, restricted, typical
from chanalg_plugins.thresholds.roots import widened
from chanalg_plugins.thresholds.tracing import Trace

FROM_ID, FROM_BELOW = "Id", "a weak start"
_CLEARANCE = 1e-4  # a budget: the least growth at a feeder's turning point, or excess over Kesten–Stigum


class Part(NamedTuple):
    """One cycle over a range. Those that feed it, if any, are at their limit from `start`."""

    members: list[int]
    family: Family
    low: Real
    high: Real
    start: str | None = None

    @property
    def names(self) -> str:
        return f"member{'s' * (len(self.members) > 1)} {', '.join(map(str, self.members))}"

    def growth(self, evaluator: Evaluator, probes: Sequence[Probe]) -> Growth:
        return Growth(evaluator, self.family, self.low, self.high, probes)

    def __str__(self) -> str:
        span = f"from {float(self.low):.6g} to {float(self.high):.6g}"
        return f"{self.names} {span}, fed by the limit from {self.start}" if self.start else self.names


class _Cut(NamedTuple):
    """Nearer to x than the margins, a feeder's limit is too slow or too uncertain to be a survey."""

    x: Real
    margin: float = 0
    jumps: bool = True


class _Phase(NamedTuple):
    """Between two cuts, the feeders' limit from a start is smooth, and Trivial in the `silent` members."""

    first: _Cut
    last: _Cut
    start: str
    silent: frozenset[int]


def traces(
    evaluator: Evaluator,
    family: Family,
    low: Real,
    high: Real,
    growth_of: Callable[[Part], Growth],
    starts: Sequence[str] = (FROM_ID, FROM_BELOW),
) -> list[tuple[Part, Trace]]:
    """Each cycle after those that feed it."""
    f, found = typical(family, low, high), list[tuple[Part, Trace]]()
    for members, needed in cycles(f):
        feeders = [trace for part, trace in found if part.members[0] in needed]
        if feeders:
            parts = list(_Feed(evaluator, family, f, members, needed).parts(feeders, low, high, starts))
        else:
            parts = [Part(members, restricted(family, f, sorted(needed)), low, high)]
        found += [(part, Trace(growth_of(part))) for part in parts]
    return found


class _Feed:
    def __init__(
        self, evaluator: Evaluator, family: Family, f: Map, members: list[int], needed: set[int]
    ) -> None:
        self.evaluator, self.family, self.f, self.members = evaluator, family, f, members
        upstream = needed.difference(members)
        self.groups = [(group, bool(period)) for group, _, period in components(f) if group[0] in upstream]

    def parts(self, feeders: Sequence[Trace], low: Real, high: Real, starts: Sequence[str]) -> Iterator[Part]:
        phases = [phase for start in starts for phase in self._phases(feeders, low, high, start)]
        for phase in phases[::-1]:
            if any(self._repeats(phase, other) for other in phases if other is not phase):
                phases.remove(phase)
        for phase in phases:
            is_silent = all(group[0] in phase.silent for group, is_cycle in self.groups if is_cycle)
            first = phase.first.x + Fraction(0 if is_silent else phase.first.margin)
            last = phase.last.x - Fraction(0 if is_silent else phase.last.margin)
            if first < last:
                within = (-math.inf if first == low else first), (math.inf if last == high else last)
                yield Part(self.members, self._fed(phase, *within), first, last, phase.start)

    def _phases(self, feeders: Sequence[Trace], low: Real, high: Real, start: str) -> list[_Phase]:
        inner = (cut for trace in feeders for cut in _cuts(trace, start))
        cuts = sorted(cut._replace(x=min(max(cut.x, low), high)) for cut in inner)
        phases: list[_Phase] = []
        for first, last in itertools.pairwise([_Cut(low), *cuts, _Cut(high)]):
            if first.x == last.x:
                continue
            silent = self._silent(_middle(first, last), start)
            if phases and not first.jumps and phases[-1].last is first and phases[-1].silent == silent:
                first = phases.pop().first  # this limit does not feel that Trivial loses its stability
            phases.append(_Phase(first, last, start, silent))
        return phases

    def _repeats(self, phase: _Phase, other: _Phase) -> bool:
        """Two limits that agree somewhere agree until one of them jumps."""
        if phase.silent != other.silent or not other.first.x <= phase.first.x < phase.last.x <= other.last.x:
            return False
        f = build.as_map(self.family(_middle(phase.first, phase.last)))
        limits = (self._limits(f, each.start, each.silent).values() for each in (phase, other))
        return all(
            one == two or self.evaluator.agreement(one, two, smooth_only=True).value
            for one, two in zip(*limits, strict=True)
        )

    def _silent(self, x: Real, start: str) -> frozenset[int]:
        silent: set[int] = set()

        def is_silent(group: list[int], cycle: Node, limits: Sequence[Node]) -> bool:
            coarse = self.evaluator.using(tol=None, prior=None)
            if fixes_trivial(cycle) and all(
                (found := coarse.measure("C", limit)).value <= found.error for limit in limits
            ):
                silent.update(group)
            return group[0] in silent

        self._limits(build.as_map(self.family(x)), start, frozenset(), is_silent)
        return frozenset(silent)

    def _limits(
        self,
        f: Map,
        start: str,
        silent: frozenset[int],
        is_silent: Callable[[list[int], Node, Sequence[Node]], bool] = lambda *_: False,
    ) -> dict[Node, Node]:
        """That of each feeder's variable."""
        known: dict[Node, Node] = {}
        for group, is_cycle in self.groups:
            variables = [f.variables[member] for member in group]
            bodies = build.substitute_each(build.together([f.bodies[member] for member in group]), known)
            limits: Sequence[Node] = build.members(bodies)
            if is_cycle:
                cycle = build.bind(build.together(variables), bodies)
                seed = build.identity(cycle.q) if start == FROM_ID else self.evaluator.weak_start(cycle)
                limits = build.fix_each(cycle, [seed])
                if group[0] in silent or is_silent(group, cycle, limits):
                    limits = [build.trivial(variable.q) for variable in variables]
            known |= dict(zip(variables, limits, strict=True))
        return known

    def _fed(self, phase: _Phase, first: Real, last: Real) -> Family:
        def others(x: Real, f: Map) -> dict[Node, Node]:
            if not first <= x <= last:
                raise ArgumentError("the limit that feeds this cycle does not reach so far")
            return self._limits(f, phase.start, phase.silent)

        return restricted(self.family, self.f, self.members, others)


def _middle(first: _Cut, last: _Cut) -> Real:
    return Fraction(float(first.x + last.x) / 2)


def _cuts(trace: Trace, start: str) -> Iterator[_Cut]:
    growth = trace.growth
    room = _CLEARANCE + growth.engine.bias
    for point in trace.kesten_stigum.points:
        yield _Cut(Fraction(point.value), trace.kesten_stigum.distance_beyond(point.value, room), jumps=False)
    for turn in trace.turns:
        if turn.upper == (start == FROM_ID):
            yield _Cut(Fraction(turn.x.value), _margin(growth, turn))


def _margin(growth: Growth, turn: TurningPoint) -> float:
    """From a turning point to where even the rough stage surely has its fixed points."""

    def is_clear(step: float) -> bool:
        if abs(step) > growth.high - growth.low or not growth.allows(turn.x.value + step):
            return True
        found = growth.rough(turn.x.value + step, turn.level.value)
        return (found.value if turn.upper else -found.value) > _CLEARANCE + found.error

    return abs(widened(2 * turn.side * turn.x.error, is_clear))
