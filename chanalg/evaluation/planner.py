"""Give each piece of work to the first engine that accepts it."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

from attrs import evolve

from chanalg.common.errors import ComputeError, NotConverged, Unresolved, Unsupported
from chanalg.engines import blas
from chanalg.engines.protocol import Backend, Engine, Request
from chanalg.engines.zeros import has_zeros
from chanalg.extension.definitions import Measure
from chanalg.extension.registry import registry
from chanalg.graph.lumping import turn_limits
from chanalg.graph.node import Fix, Iterate, Node, walk
from chanalg.results import Number

T = TypeVar("T")
_POOR_BOUNDS = 1e-4  # a budget: about the best that degradation gives at q = 3
_POOR = 1e-4  # a budget: an error that sampling may well beat
_SAMPLED = 1e-5  # a budget: the least that it is then asked for, since another digit would take minutes
_ROUGH = 1e-3  # a budget: enough to tell whether a limit is Trivial or Id
_TINY = 1e-8  # a budget: below the default tolerance, an absolute error says nothing
_FEW_DIGITS = 0.01  # a budget: the relative error that sampling may well beat
_SHALLOW = 32  # a budget: a longer recursion is as good as its limit
_SHALLOWER = 0.8  # a budget: the share of its depths that a failed pass keeps
_NO_AIM = 1e-300  # so that an engine spends its whole usual effort
# It is strictly convex, so every loss of information lowers it.
_PURITY = Measure("purity(A: channel)", lambda posteriors: (posteriors**2).sum(axis=1), direction=1)


def _engines(only: str | None) -> list[Engine]:
    if only:
        return [registry().get(only, Engine)]
    by_name = {engine.name: engine for engine in registry().all(Engine)}
    return sorted(by_name.values(), key=lambda engine: engine.rank)


def delegate(work: Callable[[Backend], T], what: str, only: str | None = None) -> T:
    """work(backend) on the engine named `only`, or else on the best engine that does not decline."""
    return _first(_engines(only), work, what, only)


def bounds(request: Request) -> list[tuple[float, float, bool]]:
    """Each measure's bounds, and whether they are rigorous. While they are poor, the next engine is asked."""
    found = dict.fromkeys(request.measures, (-math.inf, math.inf, True))
    engines, aim = iter(_engines(None)), max(request.tolerance, _POOR_BOUNDS)
    while poor := tuple(measure for measure, (low, high, _) in found.items() if high - low > aim):
        work = functools.partial(_bound, request._replace(measures=poor))
        try:
            intervals = _first(engines, work, "bound this", None)
        except Unsupported:
            if any(found[measure][0] == -math.inf for measure in poor):
                raise
            break
        for measure, (low, high, rigorous) in zip(poor, intervals, strict=True):
            lower, upper, so_far = found[measure]
            if max(low, lower) > min(high, upper):
                raise ComputeError(f"the bounds on {measure.name} cross, so an engine is at fault")
            if low > lower or high < upper:
                found[measure] = max(low, lower), min(high, upper), rigorous and so_far
    return [found[measure] for measure in request.measures]


def _bound(request: Request, backend: Backend) -> list[tuple[float, float, bool]]:
    intervals = zip(backend.bound(request), request.measures, strict=True)
    return [(*interval, backend.is_rigorous(request.channel, measure)) for interval, measure in intervals]


def _first(engines: Iterable[Engine], work: Callable[[Backend], T], what: str, only: str | None) -> T:
    refusals = []
    for engine in engines:
        try:
            with blas.one_thread():
                return work(engine.function())
        except Unsupported as refusal:
            refusals.append(f"\n  {engine.name}: {refusal.message}")
        except RecursionError:
            raise ComputeError("too many solvers run inside one another for this ever to finish") from None
    raise Unsupported(f"{'the chosen engine cannot' if only else 'no engine can'} {what}:{''.join(refusals)}")


def _estimates(request: Request) -> dict[Measure, Number]:
    """The best engine's numbers. Where one is poor, the next engine is asked too, and the better is kept."""
    if irregular := [measure.name for measure in request.measures if not measure.finite]:
        return _on_atoms(request, irregular[0])
    only = request.settings.engine
    engines = iter(_engines(only))
    found = _first(engines, lambda backend: backend.measure(request), "evaluate this", only)
    numbers = dict(zip(request.measures, found, strict=True))
    if again := _second_request(request, numbers):
        with suppress(ComputeError):
            found = _first(engines, lambda backend: backend.measure(again), "", only)
            for measure, number in zip(again.measures, found, strict=True):
                numbers[measure] = min(numbers[measure], number, key=lambda candidate: candidate.error)
    if lost := [measure.name for measure, number in numbers.items() if math.isinf(number.error)]:
        raise Unresolved(f"{lost[0]} depends on smaller posteriors than {only or 'any engine'} can resolve")
    return numbers


def _second_request(request: Request, numbers: Mapping[Measure, Number]) -> Request | None:
    """For the measures whose error is poor, or drowns a tiny value. None if there are none."""
    channel, settings = request.channel, request.settings
    acceptable = max(request.tolerance, _POOR, 0 if settings.tol else settings.tolerance(channel.q))
    poor = [measure for measure, number in numbers.items() if number.error > acceptable]
    tiny = [measure for measure, number in numbers.items() if _lost_digits(measure, number, channel)]
    measures = tuple(dict.fromkeys(poor + tiny))
    if poor:
        return Request(
            channel, measures, max(request.tolerance, _SAMPLED) if settings.tol else acceptable, settings
        )
    return Request(channel, measures, _NO_AIM, evolve(settings, tol=None)) if tiny else None


def _on_atoms(request: Request, name: str) -> dict[Measure, Number]:
    """Near a pole no estimate has a true error, so only the channel's own posteriors will do."""
    with suppress(Unsupported):
        found = delegate(lambda backend: backend.measure(request), "", "atoms")
        if not any(math.isnan(number.value + number.error) for number in found):
            return dict(zip(request.measures, found, strict=True))
    message = f"this {name} is of a function that is unbounded or not real at some posteriors"
    raise Unsupported(message, hint="it can be taken only over a few atoms, each of which gives it a value")


def is_listed(request: Request) -> bool:
    """Whether the channel has few enough atoms for these measures to be exact."""
    try:
        return bool(delegate(lambda backend: backend.measure(request), "", "atoms"))
    except Unsupported:
        return False


def _lost_digits(measure: Measure, number: Number, channel: Node) -> bool:
    """Whether a tiny chance of error, such as Pe or Z, is drowned in its own error."""
    if number.method == "exact" or abs(number.value) >= min(_TINY, number.error / _FEW_DIGITS):
        return False
    is_chance = measure.direction < 0 and (not measure.smooth or measure.under_star == "multiplicative")
    # A limit may be exactly Id, and then there are no digits to find.
    settles = any(
        isinstance(n, Fix) or (isinstance(n, Iterate) and n.count > _SHALLOW) for n in walk(channel)
    )
    return is_chance and not settles and measure.extremes(channel.q)[1] == 0


def plan(request: Request) -> str:
    return delegate(lambda backend: backend.plan(request), "evaluate this", request.settings.engine)


def _infinite(channel: Node, request: Request) -> dict[Measure, Number]:
    """Whether a measure is infinite follows from the zeros of π, on no engine's word."""

    def roughly(wanted: Measure, node: Node) -> Number:
        return measure(Request(node, (wanted,), _ROUGH, evolve(request.settings, tol=None, bounds=False)))[0]

    singular = [measure for measure in request.measures if measure.infinite_at_zeros]
    if not (singular and has_zeros(channel, roughly)):
        return {}
    return {measure: Number(math.inf, 0, "exact", channel.q, measure.unit) for measure in singular}


def _refuse_cycles(request: Request) -> None:
    """Raise NotConverged for a limit whose equal rows move round for ever, which rounding would hide."""
    for node in walk(request.channel, lambda node: not node.symmetric):
        if isinstance(node, Fix) and not (node.symmetric or node.free) and (pair := turn_limits(node)):
            asked = request._replace(measures=(_PURITY,), settings=evolve(request.settings, bounds=False))
            (limit,), (garbled,) = (measure(asked._replace(channel=channel)) for channel in pair)
            if limit.value - garbled.value > limit.error + garbled.error:
                hint = "iterate(f, n) shows where it is after n steps"
                raise NotConverged("the iteration has no limit: it moves its inputs round a cycle", hint=hint)


def measure(request: Request) -> list[Number]:
    _refuse_cycles(request)
    numbers = _infinite(request.channel, request)
    finite = request._replace(measures=tuple(m for m in request.measures if m not in numbers))
    if finite.measures:
        numbers.update(_estimates(finite))
    return [numbers[measure] for measure in request.measures]


def measure_iterates(request: Request, channels: Sequence[Node]) -> list[dict[Measure, Number]]:
    """The measures of `iterate` nodes of rising depth, the last being the request's, in one pass.

    One that the first engine cannot resolve has its own pass on the next, and is left out where that fails.
    """
    iterates = [channel for channel in channels if isinstance(channel, Iterate)]
    if len(iterates) < len(channels):
        raise Unsupported("these are not plain iterates")
    rows = {channel: _infinite(channel, request) for channel in iterates}
    finite = tuple(m for m in request.measures if not all(m in row for row in rows.values()))
    engines = iter(_engines(request.settings.engine))
    for channel, row in _one_pass(engines, request._replace(measures=finite), iterates).items():
        rows[channel] = row | rows[channel]

    others = list(engines)
    for measure in finite:
        lost = [channel for channel, row in rows.items() if math.isinf(row[measure].error)]
        if lost and not measure.infinite_at_zeros:
            raise Unsupported(f"{measure.name} needs another engine")
        for channel in lost:
            del rows[channel][measure]
        for channel, row in _while_resolved(others, request._replace(measures=(measure,)), lost).items():
            rows[channel] |= row
    return [{m: row[m] for m in request.measures if m in row} for row in rows.values()]


def _one_pass(
    engines: Iterable[Engine], request: Request, iterates: Sequence[Iterate]
) -> dict[Iterate, dict[Measure, Number]]:
    request, depths = request._replace(channel=iterates[-1]), [channel.count for channel in iterates]
    found = _first(engines, lambda backend: backend.measure_iterates(request, depths), "", None)
    rows = (dict(zip(request.measures, numbers, strict=True)) for numbers in found)
    return dict(zip(iterates, rows, strict=True))


def _while_resolved(
    engines: Sequence[Engine], request: Request, iterates: Sequence[Iterate]
) -> dict[Iterate, dict[Measure, Number]]:
    """Posteriors leave the range of floats as the depth grows, so a pass that fails is tried less deep."""
    while iterates:
        with suppress(Unresolved):
            return _one_pass(engines, request, iterates)
        iterates = iterates[: int(_SHALLOWER * len(iterates))]
    return {}
