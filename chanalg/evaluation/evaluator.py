"""From a closed graph to a result. The CLI, the REPL, Python and plugins all evaluate through this."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from attrs import evolve

from chanalg.common.errors import Unresolved, Unsupported, located
from chanalg.common.memo import Memo, keep_within
from chanalg.common.settings import Settings
from chanalg.engines import blas, weak
from chanalg.engines.continuation import Continuation, Probe
from chanalg.engines.protocol import Engine, Request
from chanalg.evaluation import planner, priors
from chanalg.evaluation.agreement import agreement
from chanalg.extension.definitions import Measure, Solver
from chanalg.extension.registry import registry
from chanalg.graph import build
from chanalg.graph.node import (
    Arithmetic,
    Compare,
    Constant,
    Known,
    Measured,
    Node,
    Primitive,
    Question,
    Under,
    walk,
)
from chanalg.graph.printing import spell
from chanalg.mathematics.distributions import Atoms
from chanalg.mathematics.priors import Prior
from chanalg.results import Channel, Distribution, Limits, Number, Result, Table, Verdict, arithmetic
from chanalg.results.units import Quantity, Units

# Budgets for asking again: aim at this share of the tolerance, and at most this much more tightly.
_SAFETY, _MOST_TIGHTENING = 0.3, 1e-6
_LEFT_OUT = "{} is undecided where it is left out: it depends on smaller posteriors than floats can hold."


class Evaluator:
    """Evaluates nodes under one set of settings. Everything but `evaluate` and `iterates` answers in nats."""

    def __init__(self, settings: Settings | None = None, memo: Memo | None = None) -> None:
        self.settings, self.memo = settings or Settings(), memo or Memo()
        self._units = Units(self.settings.bits)
        registry().get(self.settings.solver, Solver)
        if self.settings.engine:
            registry().get(self.settings.engine, Engine)

    def using(self, **changes: Any) -> Evaluator:
        """An evaluator with some settings changed, which shares this one's results."""
        return Evaluator(evolve(self.settings, **changes), self.memo)

    @property
    def prior_notes(self) -> tuple[str, ...]:
        """What a table of measures says of the prior in force."""
        return (f"The prior is {build.spell(self.settings.prior)}.",) if self.settings.prior else ()

    def evaluate(self, node: Node) -> Result:
        keep_within(self.settings.memory_bytes)
        if isinstance(node, Under):
            return self.using(prior=node.prior).evaluate(node.inner)
        with located(node.span), blas.one_thread():
            match node.kind:
                case "tuple":
                    return self._members(build.members(node))
                case "map" if len(build.as_map(node).variables) > 1:
                    return self._system(node)
                case "channel":
                    return self._channel(node)
                case "map":
                    return self._limits(node)
                case "number":
                    return _with_priors(self._units.number(self._quantity(node)), node)
            return self._compare(node) if isinstance(node, Compare) else self._leaf(node, 1)

    def number(self, node: Node, tightening: float) -> Number:
        """`evaluate` of a number, with each measure asked for to this share of the tolerance."""
        with located(node.span), blas.one_thread():
            return self._units.number(self._arithmetic(node, tightening))

    def measures(
        self, channel: Node, names: Sequence[str | Measure] | None = None, tolerance: float | None = None
    ) -> dict[str, Number]:
        """The named measures of a channel; by default, those of a report that can be resolved."""
        request = self.request(channel, names, tolerance)
        return self._named(request) if names is not None else self._resolved(request)

    def _named(self, request: Request) -> dict[str, Number]:
        numbers = self.memo.recall(("measures", request), lambda: self._measure(request))
        return {measure.name: number for measure, number in zip(request.measures, numbers, strict=True)}

    def _resolved(self, request: Request) -> dict[str, Number]:
        """Only a measure with a pole at the zeros can feel posteriors that are too small to hold."""

        def find() -> dict[str, Number]:
            try:
                return self._named(request)
            except Unresolved:
                bounded = tuple(measure for measure in request.measures if not measure.infinite_at_zeros)
                return self._named(request._replace(measures=bounded))

        return dict(self.memo.recall(("resolved", request), find))

    def measure(self, name: str | Measure, channel: Node, tolerance: float | None = None) -> Number:
        (number,) = self.measures(channel, [name], tolerance).values()
        return number

    def iterates(
        self, f: Node, start: Node, depths: Sequence[int], member: int = 0
    ) -> list[dict[str, Number]]:
        """The measures of a report at each of these rising depths, in the units of a report.

        They are taken one by one while they may be exact, and after that in one pass if an engine can.
        """
        channels = [build.members(build.iterate(f, start, depth))[member] for depth in depths]
        rows: list[dict[str, Number]] = []
        request = self.request(channels[-1], tolerance=self._report_tolerance(channels[-1].q))
        together = not (self.settings.bounds or self.settings.prior)
        for index, channel in enumerate(channels):
            if together and depths[index] > 2 and rows and not _are_exact(rows[-1]):
                with suppress(Unsupported, Unresolved):
                    found = planner.measure_iterates(request, channels[index:])
                    rows += [{measure.name: number for measure, number in row.items()} for row in found]
                    break
                together = False
            rows.append(self._resolved(request._replace(channel=channel)))
        return [{name: self._units.convert(number) for name, number in row.items()} for row in rows]

    def request(
        self, channel: Node, names: Sequence[str | Measure] | None = None, tolerance: float | None = None
    ) -> Request:
        if names is None:
            meaningful = channel.symmetric or channel.q == 2
            chosen = [m for m in registry().reported() if meaningful or not m.symmetric_only]
        else:
            chosen = [name if isinstance(name, Measure) else registry().get(name, Measure) for name in names]
        return Request(channel, tuple(chosen), tolerance or self.settings.tolerance(channel.q), self.settings)

    def distribution(self, channel: Node, engine: str | None = None) -> Distribution:
        """A true π-distribution: the channel's own atoms where they are few, else an approximation."""
        return self.memo.recall(
            ("distribution", channel, engine, self.settings),
            lambda: planner.delegate(
                lambda backend: backend.distribution(channel, self.settings), "give its atoms", engine
            ),
        )

    def exact_atoms(self, channel: Node) -> Atoms | None:
        """The channel's atoms, if they are few enough to list."""
        try:
            found = self.distribution(channel, "atoms")
        except Unsupported:
            return None
        return found.atoms if found.exact else None

    def bracket(self, channel: Node, size: int) -> tuple[Atoms, Atoms]:
        """A true degradation and a true upgrade of the channel, each of at most about `size` atoms."""
        return self.memo.recall(
            ("bracket", channel, size, self.settings),
            lambda: planner.delegate(
                lambda backend: backend.bracket(channel, size, self.settings), "bound this"
            ),
        )

    def continuation(self, f: Node, probes: Sequence[Probe] = ()) -> Continuation:
        """The means to follow the fixed points of f and of maps like it, with these probes of each."""
        return planner.delegate(
            lambda backend: backend.continuation(f, probes, self.settings),
            "follow this",
            self.settings.engine,
        )

    def weak_start(self, f: Node) -> Node:
        """Trivial, or a weak Potts channel if f leaves Trivial fixed."""
        return weak.weak_start(f)

    def agreement(self, first: Node, second: Node, smooth_only: bool = False) -> Verdict:
        """Whether two channels agree within the tolerance, on every finite measure of a report."""

        def measures(channel: Node, tolerance: float) -> dict[str, Number]:
            chosen = [m for m in self.request(channel).measures if m.smooth or not smooth_only]
            uniform = self._under(None)
            return uniform._resolved(uniform.request(channel, chosen, tolerance))

        aim = self.settings.tolerance if smooth_only else self.settings.aim  # a report shares them
        return agreement(first, second, measures, aim(first.q))

    def _compare(self, node: Compare) -> Verdict:
        sides = self._units.aligned([self._quantity(node.left), self._quantity(node.right)], summed=True)
        if not any(isinstance(side.value, Number) for side in sides):  # constants have digits to spare
            sides = [self._units.calculate("-", sides), Quantity(Fraction(0))]
        left, right = map(self._units.number, sides)
        tolerance = self.settings.tolerance(node.left.q or node.right.q)
        return arithmetic.compare(node.symbol, left, right, tolerance)

    def _under(self, prior: Prior) -> Evaluator:
        return self if prior == self.settings.prior else self.using(prior=prior)

    def _measure(self, request: Request) -> list[Number]:
        return priors.measures(request, self._measure_uniformly)

    def _measure_uniformly(self, request: Request) -> list[Number]:
        numbers = planner.measure(request)
        return self._bounded(request, numbers) if self.settings.bounds else numbers

    def _bounded(self, request: Request, numbers: list[Number]) -> list[Number]:
        intervals = [(*arithmetic.proved_interval(number), number.exact is not None) for number in numbers]
        missing = [i for i, number in enumerate(numbers) if number.method != "exact"]
        found = planner.bounds(request._replace(measures=tuple(request.measures[i] for i in missing)))
        for position, interval in zip(missing, found, strict=True):
            intervals[position] = interval
        return [_enclosed(number, *interval) for number, interval in zip(numbers, intervals, strict=True)]

    def _report_tolerance(self, q: int) -> float:
        return (math.log(2) if self.settings.bits and self.settings.tol else 1) * self.settings.aim(q)

    def _channel(self, node: Node) -> Channel:
        measures = self.measures(node, tolerance=self._report_tolerance(node.q))
        left_out = [measure.name for measure in self.request(node).measures if measure.name not in measures]
        return Channel(
            node,
            {name: self._units.convert(number) for name, number in measures.items()},
            self.exact_atoms(node) if _are_exact(measures) else None,
            lambda: self.distribution(node),
            self.settings,
            prior=self.settings.prior,
            notes=(*priors.notes(node, self.settings.prior), *map(_LEFT_OUT.format, left_out)),
        )

    def _members(self, items: Sequence[Node]) -> Table:
        q = items[0].q if all(item.q == items[0].q for item in items) else 0
        if any(item.kind != "channel" for item in items):
            return Table("Tuple", ("member", "value"), tuple(enumerate(map(self.evaluate, items))), q)
        return self._reports("Channels", ("member",), {(i,): item for i, item in enumerate(items)}, q)

    def _system(self, f: Node) -> Table:
        starts = {"Id": build.identity(f.q), spell(self.weak_start(f)): self.weak_start(f)}
        limits = {name: build.members(build.fix(f, start)) for name, start in starts.items()}
        channels = {(i, name): limit for name in limits for i, limit in enumerate(limits[name])}
        return self._reports("Fixed points of the system", ("member", "from"), channels, f.q)

    def _reports(self, title: str, heads: tuple[str, ...], channels: Mapping[Any, Node], q: int) -> Table:
        reports = {head: self._channel(channel) for head, channel in channels.items()}
        names = tuple(dict.fromkeys(name for report in reports.values() for name in report.measures))
        rows = tuple((*head, *map(report.measures.get, names)) for head, report in reports.items())
        notes = dict.fromkeys(note for report in reports.values() for note in report.notes)
        return Table(title, (*heads, *names), rows, q, (*self.prior_notes, *notes))

    def _limits(self, f: Node) -> Limits:
        start = self.weak_start(f)
        assert isinstance(start, Primitive)
        top, bottom = build.fix(f, build.identity(f.q)), build.fix(f, start)
        ends, prior = (self._channel(top), self._channel(bottom)), self.settings.prior
        agree = self.agreement(top, bottom)
        notes = tuple(dict.fromkeys((*priors.notes(f, prior), *ends[0].notes, *ends[1].notes)))
        return Limits(f, *ends, start.label, agree, f.q, prior=prior, notes=notes)

    def _quantity(self, root: Node) -> Quantity:
        """Arithmetic can magnify errors, so its inputs are asked for again, more tightly, if it has."""
        quantity = self._arithmetic(root, 1)
        number = self._units.number(quantity)
        wanted = self.settings.aim(root.q or number.q)
        magnified = isinstance(root, Arithmetic) or number.unit == "bits"
        if magnified and self.settings.tol and number.error > wanted and number.method != "exact":
            tighter = self._arithmetic(root, max(_SAFETY * wanted / number.error, _MOST_TIGHTENING))
            return min(quantity, tighter, key=lambda candidate: self._units.number(candidate).error)
        return quantity

    def _arithmetic(self, root: Node, tightening: float) -> Quantity:
        found: dict[Node, Quantity] = {}
        for node in walk(root, lambda node: isinstance(node, Arithmetic)):
            with located(node.span):
                if isinstance(node, Arithmetic):
                    found[node] = self._units.calculate(node.symbol, [found[n] for n in node.operands])
                else:
                    found[node] = self._units.quantity(self._leaf(node, tightening))
        return found[root]

    def _leaf(self, node: Node, tightening: float) -> Any:
        tolerance = tightening * self.settings.aim(node.q)
        match node:
            case Constant():
                return node.value
            case Known():
                return node.result
            case Measured():
                return self._under(node.prior).measure(node.measure, node.channel, tolerance)
        assert isinstance(node, Question)
        asked = (self if tightening == 1 else self.using(tol=tolerance))._under(node.prior)
        return self.memo.recall(
            (node, asked.settings), lambda: node.query.function(asked, node.q, *node.arguments)
        )


def _are_exact(measures: Mapping[str, Number]) -> bool:
    return all(number.method == "exact" for number in measures.values())


def _with_priors(number: Number, root: Node) -> Number:
    """A number states the priors of its measures, and says if a map in them keeps another."""
    found = [n for n in walk(root, lambda node: isinstance(node, Arithmetic)) if isinstance(n, Measured)]
    stated = {"prior": "; ".join(dict.fromkeys(build.spell(node.prior) for node in found if node.prior))}
    notes = dict.fromkeys(note for node in found for note in priors.notes(node.channel, node.prior))
    details = {name: text for name, text in (stated | {"note": " ".join(notes)}).items() if text}
    return evolve(number, details={**number.details, **details}) if details else number


def _enclosed(number: Number, lower: float, upper: float, rigorous: bool = False) -> Number:
    """The estimate with its bounds. They replace it where they are narrower, and overrule it if it strays."""
    value, error = number.value, number.error
    if number.method != "exact":
        if upper - lower < 2 * error or max(lower - value, value - upper) > error:
            value, error = (lower + upper) / 2, (upper - lower) / 2
        value = min(max(value, lower), upper)
    enclosure = (lower, upper) if rigorous else None
    return evolve(number, value=value, error=error, lower=lower, upper=upper, enclosure=enclosure)
