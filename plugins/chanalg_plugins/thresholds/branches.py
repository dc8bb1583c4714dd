"""All the fixed points of a family over a range, as curves parametrised by their strength."""

from __future__ import annotations

import functools
import itertools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq

from chanalg.api import (
    ComputeError,
    Evaluator,
    Family,
    InputError,
    Measure,
    Number,
    Real,
    Table,
    Unsupported,
    build,
    registry,
    settled,
    weak_growth,
)
from chanalg_plugins.thresholds import sampled
from chanalg_plugins.thresholds.flips import takes_whole_numbers_only
from chanalg_plugins.thresholds.growth import Growth, inside, logistic, refinements, root_near
from chanalg_plugins.thresholds.kesten_stigum import kesten_stigum_point

MEASURES = ("C", "chi2")
_SCAN = np.arange(-9, 11.1, 0.5).tolist()  # logits of the strength
_POINTS = 28


class Point(NamedTuple):
    logit: float
    x: float
    slope: float


def follow(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Table:
    if takes_whole_numbers_only(family, low, high):
        raise InputError(
            "a branch needs a parameter that can vary continuously", hint="use Pois(d), or sweep"
        )
    q, ends = family(low).q, inside(low, high)
    try:
        pieces = _pieces(evaluator, family, ends, q)
    except Unsupported:  # no engine holds these channels as vectors
        pieces = sampled.pieces(evaluator, family, low, high)
    pieces = [piece for piece in (_trivial_rows(family, ends, q), *pieces) if piece]
    if not pieces:
        raise ComputeError("every fixed point in this range is too close to Id to be followed")
    rows = tuple((*row, number) for number, piece in enumerate(pieces, 1) for row in piece)
    columns = (getattr(family, "parameter", "x"), *MEASURES, "eigenvalue", "stable", "piece")
    return Table("Fixed points", columns, rows, q, ("A fixed point is stable if its eigenvalue is below 1.",))


def _pieces(
    evaluator: Evaluator, family: Family, ends: tuple[float, float], q: int
) -> list[list[tuple[Any, ...]]]:
    tolerance = evaluator.settings.tol or {2: 1e-7, 3: 1e-6, 4: 1e-4}.get(q, 1e-2)
    levels = list(itertools.islice(refinements(evaluator, family, ends[1], tolerance / 1000), 3))
    coarse = levels[0]
    stretches = _stretches(coarse, ends)
    total = sum(logistic(last) - logistic(first) for first, last in stretches)
    pieces = []
    for first, last in stretches:
        count = max(5, round(_POINTS * (logistic(last) - logistic(first)) / total))
        pieces.append([_row(levels, point, ends, q) for point in _trace(coarse, first, last, count, ends)])
    return pieces


def _stretches(growth: Growth, ends: tuple[float, float]) -> list[tuple[float, float]]:
    """The intervals of strength in which the growth passes 1 between the ends of the range."""
    cuts = [_SCAN[0], _SCAN[-1]]
    for x in ends:
        signs = [excess > 0 for excess in growth.scan(_SCAN, x)]
        crossed = [i for i in range(len(_SCAN) - 1) if signs[i] != signs[i + 1]]
        cuts += [brentq(growth.excess, _SCAN[i], _SCAN[i + 1], args=(x,), xtol=1e-8) for i in crossed]
    stretches = list(itertools.pairwise(sorted(cuts)))
    low, high = ([growth.excess(sum(stretch) / 2, x) for stretch in stretches] for x in ends)
    return [stretch for stretch, one, other in zip(stretches, low, high, strict=True) if one * other < 0]


def _trace(growth: Growth, first: float, last: float, count: int, ends: tuple[float, float]) -> list[Point]:
    """Points that crowd towards the ends of a stretch, and one more at each turning point."""
    shares = np.sin(np.linspace(0, math.pi / 2, count)) ** 2
    strengths = logistic(first) + shares * (logistic(last) - logistic(first))
    points: list[Point] = []

    def solve(logit: float, near: Point) -> Point:
        return Point(
            logit, *root_near(lambda x: growth.excess(logit, x), near.x, near.slope, ends, growth.close)
        )

    for logit in np.log(strengths / (1 - strengths)).tolist():
        if not points:
            low, high = (growth.excess(logit, x) for x in ends)
            slope = (high - low) / (ends[1] - ends[0])
            points.append(solve(logit, Point(logit, ends[0] - low / slope, slope)))
        else:
            points.append(solve(logit, points[-1]))
    for three in list(zip(points, points[1:], points[2:], strict=False)):
        if (three[1].x - three[0].x) * (three[2].x - three[1].x) < 0:
            curve = np.polyfit([logistic(point.logit) for point in three], [point.x for point in three], 2)
            vertex = -curve[1] / (2 * curve[0])
            points.append(solve(math.log(vertex / (1 - vertex)), three[1]))
    return sorted(points)


def _row(levels: list[Growth], point: Point, ends: tuple[float, float], q: int) -> tuple[Any, ...]:
    """One fixed point, found at each resolution in turn."""
    (logit, x, slope), runs = point, []
    for growth in levels:
        x, slope = root_near(functools.partial(growth.excess, logit), x, slope, ends, growth.close)
        measures = [
            growth.space.measure(registry().get(name, Measure), growth.shapes[logit]) for name in MEASURES
        ]
        runs.append([x, *measures, growth.eigenvalue(logit, min(max(x, ends[0]), ends[1]))])
    accuracies = [growth.space.accuracy for growth in levels]
    floors = np.array([10 / abs(slope), 3, 3, 30]) * accuracies[-1] + [0, 0, 0, 1e-5]
    errors = floors + [settled(answers, accuracies) for answers in zip(*runs, strict=True)]
    units = [None, *(registry().get(name, Measure).unit for name in MEASURES), None]
    numbers = [Number(*cell[:2], "lattice", q, cell[2]) for cell in zip(runs[-1], errors, units, strict=True)]
    return (*numbers, numbers[-1].value < 1)


def _trivial_rows(family: Family, ends: tuple[float, float], q: int) -> list[tuple[Any, ...]]:
    """Trivial, where it is a fixed point throughout."""
    if not all(build.keeps_trivial(family(Fraction(x))) for x in ends):
        return []
    places = np.linspace(*ends, 5).tolist()
    critical = kesten_stigum_point(family, places[2], ends[1] - ends[0])
    if critical is not None and ends[0] < critical < ends[1]:
        places = sorted({*places, critical})
    zeros = [Number(0, 0, "exact", q, registry().get(name, Measure).unit, Fraction(0)) for name in MEASURES]
    ratios = [weak_growth(family(Fraction(x))) for x in places]
    return [
        (x, *zeros, round(ratio, 12), ratio <= 1 + 1e-12)
        for x, ratio in zip(places, ratios, strict=True)
        if ratio is not None
    ]
