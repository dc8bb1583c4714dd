"""All the fixed points of a family: the curves on which its growth is 0, by marching squares."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from chanalg.api.engines import Estimate
from chanalg_plugins.thresholds.folds import TurningPoint, turning_point
from chanalg_plugins.thresholds.growth import (
    SPACING,
    STRONGEST,
    WEAKEST,
    ZOOMS,
    Crest,
    Growth,
    dip_at,
    extremes,
)
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum

_MOST_DEPTH = 12.0  # budget: how far below the strongest fixed point a map above Kesten–Stigum is searched
_CLEAR = 0.3  # a growth so far from 0 does not reach it between two levels of the grid
_CLEAR_NOISES = 4  # a budget: a change of x that shows the shape of a curve

Corner = tuple[float, float]  # a parameter and a level
Edge = tuple[Corner, Corner]


class Point(NamedTuple):
    """A rough fixed point. Either its x or its level is a grid's, and the other was solved for.

    `rise` is +1 if the growth passes 0 upwards as that other one rises, and −1 if downwards.
    """

    x: float
    level: float
    solved_level: bool
    rise: int
    noise: float  # the erratic error of x


class Curve(NamedTuple):
    """Rough fixed points in order. `turns` has the turning points in the range, by their places."""

    points: list[Point]
    turns: dict[int, TurningPoint]


def _with_turns(growth: Growth, points: list[Point]) -> Curve:
    found = {}
    for direction, place in extremes([Estimate(point.x, point.noise) for point in points], 1):
        point = points[place]
        near = [other for other in _outwards(points, place) if not other.solved_level]
        rise = near[0].rise if near else 1
        width = min(
            max((abs(other.level - point.level) for other in near[:3]), default=0) or SPACING, SPACING
        )
        side = -direction * rise  # at the largest x of a curve, a crest falls as x rises
        height = growth.rough(point.x, point.level)
        start = growth.climb(Crest(point.x, point.level, height, width=width), side)
        turn = turning_point(growth, start, side)
        if turn.is_seen and growth.holds(turn.x):
            is_later = (turn.level.value - point.level) * (points[place + 1].level - point.level) > 0
            found[place + is_later] = turn
    turns, points = {}, points.copy()
    for earlier, (place, turn) in enumerate(sorted(found.items())):
        points.insert(place + earlier, Point(turn.x.value, turn.level.value, False, 0, turn.x.error))
        turns[place + earlier] = turn
    return Curve(points, turns)


def _standstill(points: list[Point]) -> list[int]:
    """The places of four points along which x goes one way, but so slowly in the middle that it may not."""
    places = [place for place, point in enumerate(points) if not point.solved_level]
    for first in range(len(places) - 3):
        around = [points[place] for place in places[first : first + 4]]
        steps = [
            (later.x - earlier.x, later.level - earlier.level)
            for earlier, later in itertools.pairwise(around)
        ]
        is_clear = abs(around[-1].x - around[0].x) > _CLEAR_NOISES * (around[0].noise + around[-1].noise)
        if is_clear and len({(run > 0, rise > 0) for run, rise in steps}) == 1:
            rates = [abs(run / (rise or SPACING)) for run, rise in steps]
            if dip_at(rates, 1) > rates[1]:
                return places[first : first + 4]
    return []


def _outwards(curve: list[Point], place: int) -> list[Point]:
    return [curve[other] for other in sorted(range(len(curve)), key=lambda other: abs(other - place))]


class Contours:
    def __init__(self, kesten_stigum: KestenStigum) -> None:
        self.kesten_stigum = kesten_stigum
        self.growth = growth = kesten_stigum.growth
        self.xs = kesten_stigum.grid(growth.low, growth.high, growth.engine.breadth)
        self._scans = {x: self._scan(x) for x in self.xs}
        self.levels = self._levels()
        self._positive = {(x, level): self._is_positive(x, level) for x in self.xs for level in self.levels}

    def _scan(self, x: float) -> list[tuple[float, Estimate]]:
        """With the crests and troughs that pass 0 between two of its levels."""
        growth, scanned, strongest = self.growth, [], -math.inf
        for level, found in growth.scan(x):
            scanned.append((level, found))
            strongest = max(strongest, level) if found.value > 0 else strongest
            if found.value > _CLEAR and level < min(strongest, 0) - _MOST_DEPTH:
                break
        hidden = []
        for side, place in extremes([found for _, found in scanned], growth.engine.rough.scatter):
            if -_CLEAR < side * scanned[place][1].value <= 0:
                crest = growth.climb(Crest(x, *scanned[place]), side)
                hidden += [(crest.level, crest.height)] * (side * crest.height.value > 0)
        return sorted(scanned + hidden)

    def _levels(self) -> list[float]:
        """From the weakest to the strongest level at which a curve is seen, or must be."""
        marks = []
        for scanned in self._scans.values():
            for (lower, below), (upper, above) in itertools.pairwise(scanned):
                marks += [lower, upper] * ((below.value > 0) != (above.value > 0))
            marks += [scanned[-1][0]] * (scanned[-1][1].value > 0)
        # A curve runs down to Trivial between two parameters whose weakest channels have different fates.
        for pair in itertools.pairwise(self.xs):
            dying = [x for x in pair if self._scans[x][0][1].value <= 0]
            points = [point.value for point in self.kesten_stigum.points if pair[0] <= point.value <= pair[1]]
            if len(dying) == 1 or points:
                marks += [min(level for level, _ in self.growth.scan(x)) for x in points or dying]
        if not marks:
            return []
        first = math.floor(max(min(marks), WEAKEST) / SPACING) - 1
        last = math.ceil(min(max(marks) + SPACING, STRONGEST) / SPACING)
        scanned_levels = {level for scanned in self._scans.values() for level, _ in scanned}
        grid = {place * SPACING for place in range(first, last + 1)}
        return sorted(grid | {level for level in scanned_levels if min(grid) < level < max(grid)})

    def _is_positive(self, x: float, level: float) -> bool:
        """Beyond a scan, and within a gap that it skipped, the sign is that of its nearest levels."""
        scanned = self._scans[x]
        below = max((entry for entry in scanned if entry[0] <= level), default=scanned[0])
        above = min((entry for entry in scanned if entry[0] >= level), default=scanned[-1])
        is_gap = above[0] - below[0] > SPACING
        if below is above or (is_gap and (below[1].value > 0) == (above[1].value > 0)):
            return below[1].value > 0
        return self.growth.rough(x, level).value > 0

    def curves(self) -> list[Curve]:
        """Each from its weaker end. A closed curve repeats its first points, so that all its turns show."""
        neighbours: dict[Edge, list[Edge]] = defaultdict(list)
        for first, second in self._segments():
            neighbours[first].append(second)
            neighbours[second].append(first)
        unvisited = sorted(neighbours, key=lambda edge: (len(neighbours[edge]), edge[0][::-1]))
        curves = []
        while unvisited:
            path = [unvisited.pop(0)]
            while onward := [edge for edge in neighbours[path[-1]] if edge in unvisited]:
                path.append(onward[0])
                unvisited.remove(onward[0])
            is_closed = len(neighbours[path[0]]) == 2
            curves.append([self._point(edge) for edge in path + path[:2] * is_closed])
        curves.sort(key=lambda points: min(point.x for point in points))
        return [_with_turns(self.growth, self._zoomed(points)) for points in curves]

    def _zoomed(self, points: list[Point]) -> list[Point]:
        """With more levels wherever x nearly stands still, since it may turn twice between two of them."""
        for _ in range(2 * ZOOMS):  # enough for two such places
            if not (places := _standstill(points)):
                break
            around = [points[place] for place in places]
            least, most = sorted((around[0].x, around[-1].x))
            span = max(2 * least - most, self.xs[0]), min(2 * most - least, self.xs[-1])  # it may overshoot
            middles = ((first.level + last.level) / 2 for first, last in itertools.pairwise(around))
            section = points[places[0] : places[-1]] + [
                self._at_level(at, *span, around[0].rise) for at in middles
            ]
            section.sort(key=lambda point: point.level, reverse=around[0].level > around[-1].level)
            points[places[0] : places[-1]] = section
        return points

    def _segments(self) -> Iterator[tuple[Edge, Edge]]:
        for (left, right), (lower, upper) in itertools.product(
            *map(itertools.pairwise, (self.xs, self.levels))
        ):
            corners = [(left, lower), (right, lower), (right, upper), (left, upper)]
            edges = [(min(pair), max(pair)) for pair in itertools.pairwise([*corners, corners[0]])]
            crossed = [edge for edge in edges if self._positive[edge[0]] != self._positive[edge[1]]]
            if len(crossed) == 4:  # a saddle: the corners of the centre's sign are joined
                centre = self.growth.rough((left + right) / 2, (lower + upper) / 2).value > 0
                crossed = crossed if centre == self._positive[corners[0]] else crossed[1:] + crossed[:1]
            yield from zip(crossed[::2], crossed[1::2], strict=True)

    def _point(self, edge: Edge) -> Point:
        (left, lower), (right, upper) = edge
        growth, rise = self.growth, 1 if self._positive[edge[1]] else -1
        if left == right:
            return Point(left, growth.level_between(left, lower, upper), True, rise, 0)
        return self._at_level(lower, left, right, rise)

    def _at_level(self, level: float, left: float, right: float, rise: int) -> Point:
        growth = self.growth
        x = growth.parameter_between(level, left, right)
        here = growth.rough(x, level)
        far = max(left, right, key=lambda end: abs(end - x))
        slope = abs(growth.rough(far, level).value - here.value) / abs(far - x) + math.ulp(1) / abs(
            right - left
        )
        return Point(
            x, level, False, rise, (abs(here.value) + growth.engine.rough.scatter * here.error) / slope
        )
