"""One table of a family's turning points, Kesten–Stigum points and crossings of the Bethe values."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator

from chanalg.api import ArgumentError, Evaluator, Family, Number, Real, Table
from chanalg_plugins.thresholds.cascades import Part, traces
from chanalg_plugins.thresholds.condensation import ONE_WAY, Condensations, growth_with_values
from chanalg_plugins.thresholds.degrees import no_functional
from chanalg_plugins.thresholds.folds import TurningPoint
from chanalg_plugins.thresholds.growth import Growth, probe_of
from chanalg_plugins.thresholds.ranges import are_apart, distinct, need_continuous
from chanalg_plugins.thresholds.tracing import Trace

_CONTINUOUS, _DISCONTINUOUS = "continuous", "discontinuous"
_FROM_TRIVIAL = {
    -1: (_CONTINUOUS, "a weak fixed point grows out of Trivial"),
    0: ("undecided", "Trivial loses its stability"),
    1: (_DISCONTINUOUS, "an unstable fixed point meets Trivial, and a weak start jumps"),
}

Row = tuple[Number, str, str, str]


def transitions(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Table:
    need_continuous(family, low, high, "transitions")
    notes, valued = [], []

    def growth_of(part: Part) -> Growth:
        try:
            if part.start:
                raise no_functional(ONE_WAY)
            valued.append(growth_with_values(evaluator, part.family, low, high))
        except ArgumentError as refusal:
            notes.append(
                f"No crossing is sought{' where a cycle is fed' * bool(part.start)}: {refusal.message}."
            )
            return part.growth(evaluator, [probe_of("chi2", evaluator.settings)])
        return valued[-1]

    traced = traces(evaluator, family, low, high, growth_of)
    found: dict[tuple[str, ...], list[Row]] = defaultdict(list)
    for part, trace in traced:
        place = f", in {part.names}" * (len(traced) > 1)
        for x, kind, order, event in _rows(evaluator, trace, trace.growth in valued):
            # Where the feeders' two limits agree, a transition may be met under both.
            alike = found[kind, order, place]
            if not part.start or all(are_apart(x, other) for other, *_ in alike):
                alike.append((x, kind, order, event + place + f", fed from {part.start}" * bool(part.start)))
        notes += [f"Searched: {part}."] * bool(part.start)
        if trace.lacks_ratio:
            notes.append("No Kesten–Stigum point is sought, since the derivative at Trivial is not known.")
    rows = tuple(sorted(itertools.chain(*found.values()), key=lambda row: row[0].value))
    notes += [] if rows else ["No transition was found in this range."]
    columns = (trace.growth.name, "transition", "order", "what happens")
    return Table("Transitions", columns, rows, trace.growth.q, tuple(dict.fromkeys(notes)))


def _rows(evaluator: Evaluator, trace: Trace, has_values: bool) -> Iterator[Row]:
    for point, trend in trace.trends.items():
        yield trace.growth.number(point), "Kesten–Stigum", *_FROM_TRIVIAL[trend]
    yield from map(_turn_row, trace.turns)
    if not has_values:
        return
    search = Condensations(evaluator, trace)
    crossings = search.among_curves()
    for stretch in trace.bistable_stretches():
        crossings += search.with_trivial(stretch)
    for x in distinct(crossings):
        yield x, "condensation", _DISCONTINUOUS, "the Bethe values of two stable fixed points cross"


def _turn_row(turn: TurningPoint) -> Row:
    if turn.percolates:
        return turn.x, "percolation", _CONTINUOUS, "a fixed point of rare, certain looks grows out of Trivial"
    fixed_point = f"a {'strong' if turn.upper else 'weak'} fixed point with chi2 = {turn.chi2.value:.3g}"
    return (
        turn.x,
        "turning point",
        _DISCONTINUOUS,
        f"{fixed_point} {'appears' if turn.side > 0 else 'vanishes'}",
    )
