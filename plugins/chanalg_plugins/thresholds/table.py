"""One table of a family's turning points, Kesten–Stigum points and crossings of the Bethe values."""

from __future__ import annotations

from collections.abc import Iterator

from chanalg.api import ArgumentError, Evaluator, Family, Number, Real, Table
from chanalg_plugins.thresholds import flips
from chanalg_plugins.thresholds.condensation import Condensations, growth_with_values
from chanalg_plugins.thresholds.crests import WeakEnd
from chanalg_plugins.thresholds.curves import Contours
from chanalg_plugins.thresholds.folds import TurningPoint
from chanalg_plugins.thresholds.growth import Growth, probe_of
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum
from chanalg_plugins.thresholds.parts import uncoupled
from chanalg_plugins.thresholds.reconstruction import Onsets

_CONTINUOUS, _DISCONTINUOUS = "continuous", "discontinuous"
_FROM_TRIVIAL = {
    -1: (_CONTINUOUS, "a weak fixed point grows out of Trivial"),
    0: ("undecided", "Trivial loses its stability"),
    1: (_DISCONTINUOUS, "an unstable fixed point meets Trivial, and a weak start jumps"),
}

Row = tuple[Number, str, str, str]


def transitions(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Table:
    flips.need_continuous(family, low, high, "transitions")
    rows: list[Row] = []
    notes = []
    for part in uncoupled(family, low, high):
        try:
            growth, has_values = growth_with_values(evaluator, part, low, high), True
        except ArgumentError as refusal:
            notes.append(f"No crossing is sought: {refusal.message}.")
            growth = Growth(evaluator, part, low, high, [probe_of("chi2", evaluator.settings)])
            has_values = False
        rows += _rows(evaluator, growth, has_values)
    notes += [] if rows else ["No transition was found in this range."]
    columns = (growth.name, "transition", "order", "what happens")
    ordered = tuple(sorted(rows, key=lambda row: row[0].value))
    return Table("Transitions", columns, ordered, growth.q, tuple(dict.fromkeys(notes)))


def _rows(evaluator: Evaluator, growth: Growth, has_values: bool) -> Iterator[Row]:
    kesten_stigum = KestenStigum(growth)
    curves = Contours(growth, kesten_stigum).curves()
    turns = [turn for curve in curves for turn in curve.turns.values()]
    trends = {point: _trend(growth, point.value) for point in kesten_stigum.points}
    for point, trend in trends.items():
        yield growth.number(point), "Kesten–Stigum", *_FROM_TRIVIAL[trend]
    search = Condensations(evaluator, kesten_stigum)
    crossings = search.among(curves) if has_values else []
    for stretch in kesten_stigum.stretches() if search.keeps_trivial else ():
        first, last = stretch
        jumps = any(trend > 0 and point.value in stretch for point, trend in trends.items())
        if jumps and not any(first <= turn.x.value <= last for turn in turns):
            turns += Onsets(growth, kesten_stigum).turns(stretch)  # a fold may be too small for the contours
        coexists = any(first < point.x < last for curve in curves for point in curve.points)
        if has_values and (jumps or coexists):
            crossings += search.with_trivial(stretch)
    yield from map(_turn_row, turns)
    for x in flips.distinct(crossings):
        yield x, "condensation", _DISCONTINUOUS, "the Bethe values of two stable fixed points cross"


def _trend(growth: Growth, x: float) -> int:
    """As for a threshold, a rise within the tolerance counts as none."""
    weak_end = WeakEnd(growth, x)
    return weak_end.trend or -(weak_end.room() <= growth.usual)


def _turn_row(turn: TurningPoint) -> Row:
    fixed_point = f"a {'strong' if turn.upper else 'weak'} fixed point with chi2 = {turn.chi2.value:.3g}"
    return (
        turn.x,
        "turning point",
        _DISCONTINUOUS,
        f"{fixed_point} {'appears' if turn.side > 0 else 'vanishes'}",
    )
