"""The growth of a family of decoders from Trivial to Id. Decoding succeeds where it is positive all the way.

A *trough* is a minimum of the growth over levels. See `chanalg.engines.continuation` for levels and growth.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chanalg.api import ArgumentError, Evaluator, Family, Node, Real, Unsupported, build
from chanalg.api.engines import Continuation, Estimate, Map, Probe
from chanalg_plugins.codes import stability
from chanalg_plugins.codes.ensembles import code_of
from chanalg_plugins.codes.evolution import FAR_BELOW, SPACING, Evolution
from chanalg_plugins.codes.transforms import Erasures, binary
from chanalg_plugins.thresholds.growth import Growth

# Budgets: the usual errors of a threshold, or of the growth if that is tighter.
_USUAL_TOLERANCE, _ENGINE_TOLERANCE = 3e-7, 3e-4

# Budgets, in levels.
_WEAKEST, _STRONGEST = -9.0, 20.0  # a χ² of 1e-4, and within 2e-9 of Id
_DEPTH = 10.0  # of a scan, beyond f(Trivial) and χ² = 1/2; a dip beyond it is shallower than e^−20
_ENGINE_DEPTH, _ENGINE_SPACING = 6.0, 0.5  # an engine is slower, and loses its digits near Id
_MOST_FITS = 20
_ROUGH_SHARE = 0.01  # of a trough's height: a doubt that does not matter yet
_RADIUS_ROUNDING = 1e-13
_MISFIT = 0.25  # of a parabola's rise over its three points: more than it can misplace a trough's height by


class Point(NamedTuple):
    level: float
    growth: Estimate


class Trough(NamedTuple):
    """The least growth lies within `doubt` below that of the middle one of three points."""

    points: tuple[Point, Point, Point]

    @property
    def level(self) -> float:
        return self.points[1].level

    @property
    def height(self) -> float:
        return self.points[1].growth.value

    def parabola(self) -> tuple[float, float]:
        """Its bend, and the level of its vertex."""
        (a, left), (b, middle), (c, right) = ((level, growth.value) for level, growth in self.points)
        falling, rising = (middle - left) / (b - a), (right - middle) / (c - b)
        bend = (rising - falling) / (c - a)
        return bend, (a + b) / 2 - falling / (2 * bend) if bend > 0 else b

    @property
    def doubt(self) -> float:
        bend, vertex = self.parabola()
        before, after = self.level - self.points[0].level, self.points[2].level - self.level
        return bend * (2 * (vertex - self.level) ** 2 + _MISFIT * before * after)


def continuation(
    evaluator: Evaluator, f: Map, perfect: frozenset[Node], probes: Sequence[Probe]
) -> Continuation:
    """On transforms where they serve, unless the user has chosen an engine."""
    choices = [lambda digits: Erasures(f.q)] + [lambda digits: binary(digits, f.symmetric)] * (f.q == 2)
    for transforms in () if evaluator.settings.engine else choices:
        with contextlib.suppress(Unsupported):
            return Evolution(evaluator, f, perfect, probes, transforms)
    if len(perfect) < len(f.variables):
        raise Unsupported("an engine can follow a decoder only if all its messages become Id")
    # ⊞ is dear beyond q = 2. It is worth insisting on a finer engine, but not on more samples.
    insistent = evaluator.using(tol=evaluator.settings.tol or _ENGINE_TOLERANCE).continuation(f, probes)
    return insistent if insistent.finest < _ENGINE_TOLERANCE else evaluator.continuation(f, probes)


def _perfect_members(f: Map) -> frozenset[Node]:
    """Those that are Id when decoding succeeds. An error, if it never can."""
    perfect, code = stability.kept_at_end(f, True), code_of(f)
    if not perfect or (code and not all(stability.are_perfect([bit for _, bit in code.bits], perfect))):
        raise ArgumentError(
            "the error probability of this code never tends to 0: some bits stay uncertain at any noise",
            hint="that is so of a random ensemble with bits of degree 1, and of a check with two such bits",
        )
    if perfect & stability.kept_at_end(f, False):
        raise ArgumentError(
            "decoding never starts: some messages stay Trivial at any noise",
            hint="that is so of punctured bits whose every check has another such bit",
        )
    return perfect


class Tunnel(Growth):
    def __init__(
        self, evaluator: Evaluator, family: Family, low: Real, high: Real, probes: Sequence[Probe]
    ) -> None:
        self.evaluator, self.settings = evaluator.using(prior=None), evaluator.settings
        self._take(family, low, high)
        # Not undamped, since a protograph that is rebuilt forgets its base matrix.
        self.map = functools.cache(lambda x: build.as_map(self.written(x)))
        typical = self.map(self.low + (self.high - self.low) / math.sqrt(2))  # the ends are often special
        self.q, self.perfect = typical.q, _perfect_members(typical)
        self.engine = continuation(self.evaluator, typical, self.perfect, probes)
        self.is_on_transforms = isinstance(self.engine, Evolution)
        self.radius = functools.cache(self._radius)

    def tolerance(self, slope: float) -> float:
        usual = _USUAL_TOLERANCE if self.is_on_transforms else _ENGINE_TOLERANCE
        return self.settings.tol or max(usual / max(abs(slope), 1), self.engine.finest / abs(slope))

    def _radius(self, x: float) -> Estimate:
        """Success is stable where this is under 1."""
        f, errors = self.map(x), [0.0]
        if not stability.kept_at_end(f, True) >= self.perfect:
            return Estimate(2, 0)
        if isinstance(self.engine, Evolution):
            rough, fine = (
                stability.radius(f, self.perfect, stage.at_success(f)) for stage in self.engine.stages[1:]
            )
            return Estimate(fine, abs(fine - rough) + _RADIUS_ROUNDING)

        def measured(channel: Node) -> float:
            number = self.evaluator.measure("Z", channel)
            errors.append(number.error / max(number.value, math.ulp(1)))
            return number.value

        return Estimate(stability.radius(f, self.perfect, measured), sum(errors) + _RADIUS_ROUNDING)

    def points(self, x: float) -> Iterator[Point]:
        """From just below f(Trivial), so that a trough has a point on either side, to near Id."""
        own = self.engine if isinstance(self.engine, Evolution) else None
        spacing, depth = (SPACING, _DEPTH) if own else (_ENGINE_SPACING, _ENGINE_DEPTH)
        bottom = max(self.window(x)[0], _WEAKEST)
        earlier, level = None, bottom - spacing
        while level < min(max(bottom, 0) + depth, _STRONGEST if own else 2 * depth):
            growth = self.at(self.engine.rough, x, level)
            yield Point(level, growth)
            if own and earlier is not None:
                spacing = own.spacing(earlier, level)
            # A stronger channel has a stronger image, so no fixed point lies between a channel and its image.
            earlier, level = level, level + max(spacing, growth.value / 2)

    def with_dips(self, x: float) -> list[Point]:
        """The points of a scan, and the bottom of each trough that may pass 0 between them."""
        points = list(self.points(x))
        doubtful = [trough for trough in _troughs(points) if 0 < trough.height < trough.doubt]
        return sorted({*points, *(self._narrowed(x, trough, 0).points[1] for trough in doubtful)})

    def last_dip(self, x: float) -> float:
        """At the stability limit: how far below 0 the growth may lie, from its last rise on to Id.

        Past a scan it is a·u + b·u², for u = exp(−level), and two levels give a and b.
        """
        points = self.with_dips(x)
        if not points:
            return 0
        last, before = points[-1].growth, self.at(self.engine.rough, x, points[-1].level - 1)
        square = (before.value + before.error - math.e * (last.value - last.error)) / (math.e**2 - math.e)
        linear = min(last.value - last.error - square, 0)
        beyond = min(linear**2 / (4 * square), -linear) if square > 0 else -linear
        rises = (
            point.level
            for earlier, point in itertools.pairwise(points)
            if earlier.growth.sign <= 0 < point.growth.sign
        )
        since = max(rises, default=-math.inf)
        return max(beyond, *(growth.error - growth.value for level, growth in points if level >= since))

    def is_blocked(self, x: float) -> bool:
        return self.sign(self.deepest(x, 0)[0].growth) < 0

    def deepest(self, x: float, aim: float) -> tuple[Point, float]:
        """The point with the least growth, and how much less the growth may be between the points."""
        points = []
        for point in self.points(x):
            if point.growth.value + point.growth.error < FAR_BELOW:
                return point, math.inf
            points.append(point)
        if not points:  # one round decodes
            return Point(math.inf, Estimate(math.inf, 0)), 0
        least = min(points, key=lambda point: point.growth.value + point.growth.error)
        floor = min(point.growth.value - point.growth.error for point in points) + least.growth.error
        for trough in sorted(_troughs(points), key=lambda trough: trough.height - trough.doubt):
            if trough.height - trough.doubt < least.growth.value - aim:
                trough = self._narrowed(x, trough, aim)
                least = min(least, trough.points[1], key=lambda point: point.growth.value)
            floor = min(floor, trough.height - trough.doubt)
        return least, least.growth.value - floor

    def _narrowed(self, x: float, trough: Trough, aim: float) -> Trough:
        """Until its doubt is under the aim, or lost in the noise, or small beside its height."""
        for _ in range(_MOST_FITS):
            left, middle, right = trough.points
            noise = self.engine.rough.scatter * middle.growth.error
            if trough.doubt < max(aim, noise, abs(trough.height) * _ROUGH_SHARE):
                break
            # Where the middle is the vertex already, a point beside it shortens the wider side.
            farther = max(left.level - middle.level, right.level - middle.level, key=abs)
            offset = trough.parabola()[1] - middle.level
            level = middle.level + (offset if abs(offset) > abs(farther) / 10 else farther / 10)
            points = sorted([*trough.points, Point(level, self.at(self.engine.rough, x, level))])
            place = min(1, 2, key=lambda place: points[place].growth.value)
            trough = Trough((points[place - 1], points[place], points[place + 1]))
        return trough


def _troughs(points: Sequence[Point]) -> list[Trough]:
    triples = zip(points, points[1:], points[2:], strict=False)
    return [Trough((a, b, c)) for a, b, c in triples if a.growth.value > b.growth.value <= c.growth.value]
