"""The table of a family's fixed points: each curve's points, measured with their errors."""

from __future__ import annotations

import functools
import itertools
import math
from fractions import Fraction
from typing import Any

from chanalg.api import (
    ComputeError,
    Evaluator,
    Family,
    Measure,
    Number,
    Real,
    Settings,
    Table,
    build,
    registry,
)
from chanalg.api.engines import Estimate, Held, Map, Stage, strength_at
from chanalg.api.toolkit import fixes_trivial
from chanalg_plugins.thresholds.cascades import traces
from chanalg_plugins.thresholds.curves import Point
from chanalg_plugins.thresholds.folds import Readings, fixed_point_at, parameter_root
from chanalg_plugins.thresholds.growth import SPACING, Growth, probe_of
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum
from chanalg_plugins.thresholds.parts import damping
from chanalg_plugins.thresholds.ranges import distinct, need_continuous
from chanalg_plugins.thresholds.tracing import Trace

# Budgets.
_TRIVIAL_ROWS = 5
_LOOSENESS = 10  # of a row's default tolerance, beside a threshold's
_GAPS_PER_MAP = (
    2  # a curve's span of strengths is cut into this many gaps for each map of the engine's breadth
)

_EIGENVALUE_PER_GROWTH = (
    3  # the eigenvalue is about 1 + ∂G/∂level, and G varies over a third of a level or more
)

Row = tuple[Any, ...]


def follow(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Table:
    need_continuous(family, low, high, "a branch")
    unit = registry().get("C", Measure).unit
    probes = [probe_of(name, evaluator.settings) for name in ("chi2", "C")]
    traced = traces(evaluator, family, low, high, lambda part: part.growth(evaluator, probes))
    pieces: list[list[Row]] = []
    critical: list[Number] = []
    notes, turns = ["A fixed point is stable if its eigenvalue is below 1."], []
    for part, trace in traced:
        growth, found = trace.growth, _pieces(trace, unit)
        notes += _measured_how(growth.map(growth.high), evaluator.settings)
        if found and len(traced) > 1:
            numbers = ", ".join(str(len(pieces) + 1 + place) for place in range(len(found)))
            notes.append(f"Piece{'s' * (len(found) > 1)} {numbers}: {part}.")
        pieces += found
        critical += map(growth.number, trace.kesten_stigum.points)
        turns += [turn.x for curve in trace.curves for turn in curve.turns.values()]
    if not pieces:
        raise ComputeError("every fixed point in this range is too close to Id to be followed")
    for label, places in (("Kesten–Stigum", critical), ("Turning points", turns)):
        if places:
            notes.append(f"{label}: {growth.name} = {', '.join(x.text for x in distinct(places))}.")
    numbered = tuple((*row, number) for number, piece in enumerate(pieces, 1) for row in piece)
    columns = (growth.name, "C", "chi2", "eigenvalue", "stable", "piece")
    return Table("Fixed points", columns, numbered, growth.q, tuple(dict.fromkeys(notes)))


def _pieces(trace: Trace, unit: str | None) -> list[list[Row]]:
    growth, pieces = trace.growth, [_trivial_rows(trace.growth, trace.kesten_stigum, unit)]
    for curve in trace.curves:
        points = _filled(growth, curve.points)
        rows = (_row(growth, points, place, unit) for place in range(len(points)))
        pieces.append([row for row in rows if row])
    return [piece for piece in pieces if piece]


def _measured_how(f: Map, settings: Settings) -> list[str]:
    notes = ["C and chi2 are means over the members."] if len(f.variables) > 1 else []
    if settings.prior:
        used = "uniform, which this map keeps" if f.symmetric else build.spell(settings.prior)
        notes.append(f"The prior is {used}.")
    return notes


def _measures(growth: Growth) -> Readings:
    return [functools.partial(growth.probe, index=index) for index in range(2)]


def _filled(growth: Growth, curve: list[Point]) -> list[Point]:
    """The curve with points added wherever its strength moves far, so that its plot is smooth."""
    strengths = [strength_at(point.level) for point in curve]
    longest = (max(strengths) - min(strengths)) / (_GAPS_PER_MAP * growth.engine.breadth)
    filled = curve[:1]
    for first, last in itertools.pairwise(curve):
        parts = math.ceil(abs(strength_at(last.level) - strength_at(first.level)) / longest) if longest else 1
        for part in range(1, parts):
            level = first.level + (last.level - first.level) * part / parts
            x = growth.parameter_between(level, first.x, last.x) if first.x != last.x else first.x
            filled.append(Point(x, level, False, 0, max(first.noise, last.noise)))
        filled.append(last)
    return filled


class _Absent(Exception):
    """A finer stage has no fixed point near a rough one, which lay at a turning point or at Kesten–Stigum."""


def _row(growth: Growth, curve: list[Point], place: int, unit: str | None) -> Row | None:
    """x, C, chi2, the eigenvalue and the stability; or None if the fixed point proves not to be in range."""
    try:
        found, falls = (_at_parameter if curve[place].solved_level else _at_level)(growth, curve, place)
    except _Absent:
        return None
    x, chi2, capacity, eigenvalue = found
    if not growth.low <= x.value <= growth.high:
        return None
    stable = eigenvalue.value < 1 if abs(eigenvalue.value - 1) > eigenvalue.error else falls
    # A system's damped eigenvalue lies between those that its least and its most damping would give.
    damped = [kept + (1 - kept) * eigenvalue.value for kept in map(float, damping(growth.written(x.value)))]
    eigenvalue = Estimate((max(damped) + min(damped)) / 2, eigenvalue.error + (max(damped) - min(damped)) / 2)
    return (
        growth.number(x),
        growth.number(capacity, unit),
        growth.number(chi2),
        growth.number(eigenvalue),
        stable,
    )


def _eigenvalue(held: Held, miss: float) -> Estimate:
    """That of a fixed point which the held channel misses by so much, in growth or in level."""
    found = held.eigenvalue()
    return Estimate(found.value, found.error + _EIGENVALUE_PER_GROWTH * (miss + held.growth.error))


def _at_level(growth: Growth, curve: list[Point], place: int) -> tuple[list[Estimate], bool | None]:
    """x, the probes and the eigenvalue, and whether the growth falls as the level rises."""
    level = curve[place].level
    root = parameter_root(growth, curve[place].x, level, _measures(growth))

    def measured(stage: Stage) -> list[Estimate]:
        found = root.at(stage)
        return [*found, _eigenvalue(stage.hold(growth.map(root.t), level), abs(root.residual))]

    tolerance = growth.settings.tol or _LOOSENESS * growth.tolerance(root.slope)
    return growth.engine.refine(measured, tolerance), _falls_with_level(curve, place, root.slope)


def _at_parameter(growth: Growth, curve: list[Point], place: int) -> tuple[list[Estimate], bool | None]:
    """Likewise, where x is given and the level is solved for."""
    point, level = curve[place], curve[place].level

    def measured(stage: Stage) -> list[Estimate]:
        nonlocal level
        root, (solved, chi2, capacity) = fixed_point_at(growth, stage, point.x, level, _measures(growth))
        level, miss = root.t, abs(solved.value - root.t) + solved.error
        if not root.is_linear or miss > SPACING / 2:
            raise _Absent
        return [capacity, chi2, _eigenvalue(stage.hold(growth.map(point.x), level), miss), solved]

    usual = _LOOSENESS * max(growth.usual, growth.engine.finest)
    capacity, chi2, eigenvalue, solved = growth.engine.refine(measured, growth.settings.tol or usual)
    # As in the other rows, the error of x also covers the parameter that has exactly these measures.
    chords = [(other.x - point.x, other.level - point.level) for other in _neighbours(curve, place)]
    steepest = max((abs(run / rise) for run, rise in chords if rise), default=0)
    return [
        Estimate(point.x, 2 * steepest * solved.error + math.ulp(point.x)),
        chi2,
        capacity,
        eigenvalue,
    ], point.rise < 0


def _neighbours(curve: list[Point], place: int) -> list[Point]:
    return curve[max(place - 1, 0) : place] + curve[place + 1 : place + 2]


def _falls_with_level(curve: list[Point], place: int, slope: float) -> bool | None:
    """Whether ∂G/∂level < 0, which is stability. Along a curve it is −∂G/∂x · dx/dlevel."""
    here, answers = curve[place], set()
    for other in _neighbours(curve, place):
        is_clear = abs(other.x - here.x) > 2 * (other.noise + here.noise)
        answers.add(slope * (other.x - here.x) * (other.level - here.level) > 0 if is_clear else None)
    return answers.pop() if len(answers) == 1 else None


def _trivial_rows(growth: Growth, kesten_stigum: KestenStigum, unit: str | None) -> list[Row]:
    """Trivial, at the parameters that keep it fixed."""
    places = kesten_stigum.grid(growth.low, growth.high, _TRIVIAL_ROWS)
    zeros = [Number(0, 0, "exact", growth.q, each, Fraction(0)) for each in (unit, None)]
    fixed = [x for x in places if fixes_trivial(growth.map(x))]
    rows = []
    for x in sorted({*fixed, *(point.value for point in kesten_stigum.points)}) if len(fixed) > 1 else ():
        ratio = growth.weak_growth(growth.written(x))
        stable = None if ratio is None else kesten_stigum.sign(x) <= 0 or bool(kesten_stigum.point_at(x))
        rows.append((x, *zeros, ratio and float(f"{ratio:.12g}"), stable))
    return rows
