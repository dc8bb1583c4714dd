"""Turning points: where a crest or a trough of the growth passes 0, and two fixed points meet."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chanalg.api import Number
from chanalg.api.engines import Estimate, Stage
from chanalg_plugins.thresholds.growth import MOST_DRIFT, SPACING, STRONGEST, WEAKEST, Crest, Growth, NoCrest
from chanalg_plugins.thresholds.roots import Root

# Budgets, in levels.
_CLOSEST, _FARTHEST = 1e-4, 0.2  # the least and the most doubt that is sought for the place of a crest
_NARROWEST = 0.02  # of three levels' spacing
_MOST_FITS = 4  # at one stage
_FIRST_LEVEL_SHARE = 0.05  # of the reach of a difference in level
_MOST_MISSES = 2  # stages that may fail to find a crest
_DEEPENING = 4 * SPACING

_LEVEL_SHARE = 1 / 2  # of the tolerance: the most that is spent on missing the crest's level
_LEAST_REACH = 1 / 4  # of x: how far a difference may look, however narrow the range
_RISE_IN_NOISES = 40  # a growth is nearly linear in x, and a slope good to 8% spares a sampler much work
_CHI2_PER_LEVEL = 1.5  # log χ² rises by 1 for each level near Trivial, and by less nearer Id; with a margin
_BEND_IN_NOISES = 4  # a bend that counts as seen
_SKEW_OVER_NOISE = 10  # a budget: the ratio of their shares in the doubt of a level, if both are small
_USUAL_SKEW = 1 / 2  # derived: that of height·(2eᵗ − e²ᵗ), the shape of a crest near Trivial
_SKEW_NOISE = 0.05  # a budget: the noise that is allowed in a measured skew
_SLOWEST_FALL = 0.9  # of the changes of an open crest's growth, from one deepening to the next

Span = tuple[float, float]
ANYWHERE = -math.inf, math.inf
Readings = Sequence[Callable[[Stage, float, float], Estimate]]  # each of the channel held at an x and a level


class TurningPoint(NamedTuple):
    """Two fixed points meet at x, and exist on its `side`: +1 for larger x.

    If it is `upper`, the stable one is the stronger, so the limit from Id may jump; else that from below.
    If it `percolates`, there is only one, of rare and certain looks, and it meets Trivial.
    """

    x: Number
    chi2: Number
    side: int
    upper: bool
    level: Estimate
    percolates: bool

    @property
    def is_seen(self) -> bool:
        """Whether the growth was seen to bend there. If not, the fixed points may only pass by."""
        return self.level.error < SPACING


def _growth_and(growth: Growth, stage: Stage, x: float, level: float, readings: Readings) -> list[Estimate]:
    return [growth.at(stage, x, level), *(read(stage, x, level) for read in readings)]


def parameter_root(
    growth: Growth, x: float, level: float, readings: Readings = (), within: Span = ANYWHERE
) -> Root:
    """The parameter near x that has a fixed point at this level, with these readings there."""
    inwards = 1 if growth.high - x > x - growth.low else -1
    reach = max(
        growth.high - growth.low, _LEAST_REACH * abs(x)
    )  # a narrow range may not show a slope through the noise
    return Root(
        lambda stage, t: _growth_and(growth, stage, t, level, readings),
        growth.engine.rough,
        x,
        inwards * reach,
        lambda t: within[0] <= t <= within[1] and growth.allows(t),
        noises=_RISE_IN_NOISES,
    )


def fixed_point_at(
    growth: Growth, stage: Stage, x: float, level: float, readings: Readings, guide: Stage | None = None
) -> tuple[Root, list[Estimate]]:
    """The level near this one at which the map at x has a fixed point, and then these readings there.

    The slope is the stage's own, unless a `guide` gives it: near Trivial the rough stage's bias changes with
    the level as the growth does.
    """
    root = Root(
        lambda asked, t: _growth_and(growth, asked, x, t, readings),
        guide or stage,
        level,
        SPACING / 2,
        lambda t: abs(t - level) < MOST_DRIFT,
        _FIRST_LEVEL_SHARE,
    )
    return root, root.solve(stage)


class _Vertex:
    """The level of a crest of side·G, by parabolas, while Newton's steps in x keep its height near 0.

    Three points at a spacing h misplace it by skew·h², where the skew comes from its cubic term. The rough
    stage measures that, and as much again is left in the error.
    """

    def __init__(self, growth: Growth, root: Root, crest: Crest, side: int) -> None:
        self.growth, self.root, self.side = growth, root, side
        self.level, self.width = crest.level, crest.width
        fit = growth.parabola(growth.engine.rough, root.t, self.level, self.width, side)
        self.bend, self.is_seen = abs(fit.bend) + fit.noise / self.width**2, True
        self.skew = self._skew(fit.noise)
        self._start, self._misses = (self.level, self.bend), 0

    def _skew(self, noise: float) -> float:
        """From two rough parabolas, as narrow as the noise allows, since wide ones also see higher terms."""
        spacing = max((noise / (_SKEW_NOISE * self.bend)) ** (1 / 3), _NARROWEST)
        if 2 * spacing > self.width:
            return 0
        narrow, wide = (
            self.growth.parabola(self.growth.engine.rough, self.root.t, self.level, h, self.side)
            for h in (spacing, 2 * spacing)
        )
        return (wide.tilt - narrow.tilt) / (6 * narrow.bend * spacing**2) if narrow.bend > 0 else 0

    def at(self, stage: Stage, tolerance: float) -> list[Estimate]:
        spacing = _NARROWEST
        for _ in range(_MOST_FITS):
            noise = stage.scatter * self.growth.at(stage, self.root.t, self.level).error
            # The skew may take a quarter of the tolerance, but with little noise it need not.
            spacing = max(
                spacing, min(math.sqrt(tolerance / 2), (_SKEW_OVER_NOISE * noise / self.bend) ** (1 / 3))
            )
            spacing = min(max(spacing, math.sqrt(2 * _BEND_IN_NOISES * noise / self.bend)), self.width)
            fit = self.growth.parabola(stage, self.root.t, self.level, spacing, self.side)
            self.is_seen = fit.bend * spacing**2 > fit.noise
            self.bend = fit.bend if self.is_seen else max(self.bend / 2, fit.noise / spacing**2)
            offset = fit.tilt / (2 * self.bend) - self.skew * spacing**2
            step = min(max(offset, -self.width), self.width)
            self.level = min(max(self.level + step, WEAKEST), STRONGEST)
            height = fit.height + fit.tilt * step - self.bend * step**2
            # The crest moves with x, by up to this much on the way to a height of 0.
            drift = abs(height) / self.bend
            is_rough = stage is self.growth.engine.rough
            must_move = drift > max(noise / self.bend, tolerance / 3) and not is_rough
            if must_move:
                self.root.move(-self.side * height / self.root.slope)
            if self.is_seen and abs(offset) < spacing and not must_move:
                break
        usual_skew = _USUAL_SKEW * SPACING / self.width  # a cubic's is 1/3 over the distance to its trough
        misfit = max(abs(self.skew), usual_skew) * spacing**2 + offset**2
        doubt = fit.noise / (2 * self.bend * spacing) + misfit + drift
        if abs(self.level - self._start[0]) > MOST_DRIFT:  # this stage has no crest here
            (self.level, self.bend), self.is_seen = self._start, False
            self._misses += 1
            if self._misses == _MOST_MISSES:
                raise NoCrest
        return [Estimate(self.level, doubt if self.is_seen else doubt + SPACING)]


def turning_point(growth: Growth, crest: Crest, side: int = 1, within: Span = ANYWHERE) -> TurningPoint:
    """The turning point near a rough crest of side·G, for a growth whose first probe is χ².

    Missing its level by δ costs only bend·δ² of growth.
    """
    root = parameter_root(growth, crest.x, crest.level, within=within)
    tolerance = growth.tolerance(root.slope)
    aim = tolerance * abs(root.slope)
    if crest.open:
        level, shortfall = _towards_trivial(growth, root.t, crest.level, aim / 2)
    else:
        vertex = _Vertex(growth, root, crest, side)
        closeness = min(max(math.sqrt(2 * _LEVEL_SHARE * aim / vertex.bend), _CLOSEST), _FARTHEST)
        try:
            level = growth.engine.refine(lambda stage: vertex.at(stage, closeness), closeness, final=False)[0]
        except NoCrest:
            level = Estimate(crest.level, MOST_DRIFT)
        shortfall = vertex.bend * level.error**2
    root = parameter_root(growth, root.t, level.value, [growth.probe], within)
    # The true crest is higher than the level that was held, by up to the shortfall.
    shift = side * shortfall / (2 * root.slope)
    x, chi2 = root.refined(growth.engine, max(tolerance - abs(shift), abs(shift) / 2))
    x = Estimate(x.value - shift, x.error + abs(shift))
    moved = min(math.expm1(_CHI2_PER_LEVEL * min(level.error, SPACING)) * chi2.value, growth.q - 1)
    chi2 = Estimate(chi2.value, chi2.error + moved)
    towards = side * (1 if root.slope > 0 else -1)
    return TurningPoint(growth.number(x), growth.number(chi2), towards, side > 0, level, crest.open)


def _towards_trivial(growth: Growth, x: float, level: float, aim: float) -> tuple[Estimate, float]:
    """A level weak enough to stand for Trivial, and how much more the growth may rise below it."""
    while True:
        weakest, middle, strongest = (growth.rough(x, level + steps * _DEEPENING) for steps in range(3))
        noise = growth.engine.rough.scatter * weakest.error
        change = abs(weakest.value - middle.value)
        fall = min(change / (abs(middle.value - strongest.value) + noise), _SLOWEST_FALL)
        rest = 2 * change * max(fall / (1 - fall), math.exp(-_DEEPENING))
        if rest <= aim or change <= noise or level - _DEEPENING < WEAKEST:
            return Estimate(level, math.inf), rest
        level -= _DEEPENING
