"""The growth G(x, level) of a family of maps, whose zeros are its fixed points, at an engine's rough stage.

Where G > 0, a step of the map at x strengthens some channel, so the limit from Id is not trivial. A *crest*
is a maximum of G over levels. See `chanalg.engines.continuation` for levels and growth.
"""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from chanalg.api import Evaluator, Family, InputError, Measure, Node, Number, Real, Settings, build, registry
from chanalg.api.engines import Estimate, Map, Probe, Stage, Term
from chanalg.api.toolkit import undamped, under_prior, weak_growth, weak_noise
from chanalg_plugins.thresholds.ranges import parameter_of
from chanalg_plugins.thresholds.ratios import ratio_of
from chanalg_plugins.thresholds.roots import rough_root

# Budgets, in levels.
SPACING = 0.75  # of a scan; Potts models' crests are over 2 wide
STRONGEST = 12.0  # within 6e-6 of Id
WEAKEST = -45.0  # 3e-20, which a mean offspring of 1e9 twice over still leaves far from Id
_LEAST_DEPTH = 6.0  # of a scan below f(Id), after which second-order terms have fallen 400-fold
_USUAL_NOISE = 1 / 2  # 1 − |λ|. With less, a crest lies nearer to Trivial in proportion
MOST_DRIFT = 3 * SPACING  # of a crest or a fixed point from its rough level
_MOST_CLIMBS = 12
ZOOMS = 4  # halvings of the spacing where two turning points may lie between neighbouring levels

_TOLERANCES = {5: 1e-4}  # a budget, by q: where a search can afford more digits than other questions

_LINEAR_CHANGE, _LINEAR_SHARE = 2e-3, 0.05  # a growth that moves less in one spacing is near its limit
_HOPELESS = -5.0  # a growth that no weaker channel of a map with no linear part makes up for


class NoCrest(Exception):
    """What the rough stage took for a crest was its own bias."""


class Crest(NamedTuple):
    """An `open` crest is the weak end of a scan, where the growth still rises towards Trivial.

    Levels up to `width` away show its shape. That is less than usual where a trough is near.
    """

    x: float
    level: float
    height: Estimate
    open: bool = False
    width: float = SPACING


class Parabola(NamedTuple):
    """height + tilt·t − bend·t², through three growths whose erratic error is `noise`."""

    height: float
    tilt: float
    bend: float
    noise: float


def fitting(prior: tuple[Real, ...] | None, q: int) -> tuple[Real, ...] | None:
    """The prior in force, for a member that has its alphabet; the others keep the uniform one."""
    return prior if prior and len(prior) == q else None


def probe_of(name: str, settings: Settings) -> Probe:
    """A measure of the held channel, or its mean over a system. Only an asymmetric map takes the prior."""
    measure = registry().get(name, Measure)

    def terms(f: Map) -> list[Term]:
        prior = None if f.symmetric else settings.prior
        return [Term(1 / len(f.variables), under_prior(measure, fitting(prior, v.q)), v) for v in f.variables]

    return terms


class Growth:
    def __init__(
        self, evaluator: Evaluator, family: Family, low: Real, high: Real, probes: Sequence[Probe] = ()
    ) -> None:
        self.settings = evaluator.settings
        self.ratio_of = functools.cache(functools.partial(ratio_of, evaluator))
        self._take(family, low, high)
        inner = self.low + (self.high - self.low) / math.sqrt(2)  # the middle and the ends are often special
        typical = self.map(inner if self.allows(inner) else self.high)
        self.q, self.engine = typical.q, evaluator.continuation(typical, probes)
        self.usual = self.settings.tol or _TOLERANCES.get(self.q, self.settings.tolerance(self.q))

    def _take(self, family: Family, low: Real, high: Real) -> None:
        self.name, self.low, self.high = parameter_of(family), float(low), float(high)
        # An end may be the last value that the family allows, and its float may lie past it.
        exact = {self.low: low, self.high: high}
        self.written = functools.cache(lambda x: family(exact.get(x, Fraction(x))))
        # Damping changes no fixed point, but would slow every hold and shrink every growth.
        self.map = functools.cache(lambda x: undamped(build.as_map(self.written(x))))
        self.window = functools.cache(lambda x: self.engine.window(self.map(x)))

    @classmethod
    def of(cls, evaluator: Evaluator, f: Node) -> Growth:
        """That of one map, which stands at every x."""
        return cls(evaluator, lambda x: f, 0, 1)

    def along(self, family: Family, low: Real, high: Real) -> Growth:
        """That of another family, on the same engine, which remembers what it has held."""
        other = copy.copy(self)
        other._take(family, low, high)
        return other

    def weak_growth(self, f: Node) -> float | None:
        """The Kesten–Stigum ratio, without its error where that is quicker."""
        ratio = weak_growth(f)
        return found.value if ratio is None and (found := self.ratio_of(f)) else ratio

    def allows(self, x: float) -> bool:
        try:
            return isinstance(self.map(x), Node)
        except (InputError, ValueError, ArithmeticError):  # a family may be any Python function
            return False

    def holds(self, x: Estimate | Number) -> bool:
        """Whether x may lie in the range."""
        return self.low - x.error <= x.value <= self.high + x.error

    def clamped(self, x: float) -> float:
        return min(max(x, self.low), self.high)

    def number(self, estimate: Estimate, unit: str | None = None) -> Number:
        return Number(*estimate, self.engine.method, self.q, unit)

    def tolerance(self, slope: float) -> float:
        """Of x, where a unit of it adds `slope` to the growth. By default it adapts to the scale of x."""
        if self.settings.tol:
            return self.settings.tol
        per_growth = 1 / abs(slope)
        return max(self.usual * min(1, per_growth), self.engine.finest * per_growth)

    def at(self, stage: Stage, x: float, level: float) -> Estimate:
        return stage.hold(self.map(x), level).growth

    def probe(self, stage: Stage, x: float, level: float, index: int = 0) -> Estimate:
        return stage.hold(self.map(x), level).averages()[index]

    def rough(self, x: float, level: float) -> Estimate:
        """The growth; or, well outside the window of fixed points, a bound on it that has its sign."""
        bottom, top = self.window(x)
        if level > top + 2 * SPACING:
            return Estimate(top - level, 0)
        if level < bottom - 2 * SPACING:
            return Estimate(bottom - level, 0)
        return self.at(self.engine.rough, x, level)

    def sign(self, rough: Estimate) -> int:
        """That of the true growth, or 0 if a rough one does not tell it."""
        return Estimate(rough.value, rough.error + self.engine.bias).sign

    def until_signed(
        self, quantity: Callable[[Stage], list[Estimate]], rough: Estimate | None = None
    ) -> list[Estimate]:
        """Growths, refined until the sign of the first is known, or is not worth more work."""
        first, tolerance, found = rough or quantity(self.engine.rough)[0], math.inf, []
        while (wanted := max(abs(first.value) / 2, self.engine.finest)) < tolerance / 2:
            tolerance = wanted
            first, *_ = found = self.engine.refine(quantity, tolerance, final=False)
            if first.sign or first.error > tolerance:  # or else the engine can afford no more
                break
        return found

    def parameter_between(self, level: float, first: float, last: float, bias: float = 0) -> float:
        """Roughly where this level is a fixed point's, between parameters with growths of opposite signs."""

        def corrected(x: float) -> Estimate:
            found = self.rough(x, level)
            return Estimate(found.value - bias, found.error)

        return rough_root(corrected, first, last, self.engine.rough.scatter)

    def level_between(self, x: float, first: float, last: float) -> float:
        return rough_root(lambda level: self.rough(x, level), first, last, self.engine.rough.scatter)

    def scan(self, x: float) -> Iterator[tuple[float, Estimate]]:
        """Levels and growths, from above f(Id) down to f(Trivial) or to where the map acts linearly."""
        bottom, top = self.window(x)
        top, ratio = min(max(top, WEAKEST), STRONGEST), self.weak_growth(self.map(x))
        place, growths = math.ceil(top / SPACING), []
        while (level := place * SPACING) >= max(WEAKEST, min(bottom, top) - SPACING):
            growths.append(self.rough(x, level))
            yield level, growths[-1]
            if level <= self._weak_level(x) and bottom < WEAKEST and self._is_linear(growths, ratio):
                return
            # A weaker channel has a weaker image, so no fixed point lies between a channel and its image.
            place -= max(1, math.floor(-growths[-1].value / SPACING))

    def _weak_level(self, x: float) -> float:
        """Above this the growth may seem to have settled, and yet turn."""
        f = self.map(x)
        # Weak looks lose by meeting, as strong ones do, for Potts channels on under four inputs.
        deeper = 0 if f.symmetric and f.q < 4 else max(math.log(_USUAL_NOISE / weak_noise(f)), 0)
        return min(max(self.window(x)[1], WEAKEST), 0) - _LEAST_DEPTH - deeper

    def _is_linear(self, growths: Sequence[Estimate], ratio: float | None) -> bool:
        """Whether the growths have settled, and not on a plateau below their known limit."""
        last = growths[-1]
        limit = math.log(ratio) if ratio else -math.inf
        if max(last.value, limit) < _HOPELESS:
            return True
        if len(growths) < 3:
            return False
        change, earlier_change = (abs(growths[i].value - growths[i - 1].value) for i in (-1, -2))
        is_slowing = change <= max(earlier_change, last.error)
        is_small = change <= _LINEAR_CHANGE + _LINEAR_SHARE * abs(last.value) + last.error
        # The changes fall by e^−SPACING, so those to come add up to about the last one.
        return is_slowing and is_small and last.value + 2 * change + last.error + self.engine.bias >= limit

    def crests(self, x: float) -> list[Crest]:
        """The crests at x, highest first; or the first level that is clearly above 0, which is enough."""
        scanned = []
        for level, growth in self.scan(x):
            if self.sign(growth) > 0:
                return [Crest(x, level, growth)]
            scanned.append((level, growth))
        growths = [growth for _, growth in scanned]
        places = peaks([Estimate(-math.inf, 0), *growths], self.engine.rough.scatter)
        found = [self.climb(Crest(x, *scanned[place - 1])) for place in places]
        # Kesten–Stigum tells the growth of many weak looks. Rare strong ones may grow faster.
        ratio = self.weak_growth(self.map(x))
        excess = growths[-1].value - (math.log(ratio) if ratio else -math.inf)
        last_change = abs(growths[-1].value - growths[-min(2, len(growths))].value)
        if ratio is None or self.sign(Estimate(excess - 2 * last_change, growths[-1].error)) > 0:
            found.append(Crest(x, *scanned[-1], open=True))
        return sorted(found, key=lambda crest: -crest.height.value)

    def parabola(self, stage: Stage, x: float, level: float, spacing: float, side: int = 1) -> Parabola:
        """Of side·G around a level."""
        growths = [self.at(stage, x, level + offset * spacing) for offset in (0, -1, 1)]
        middle, below, above = (side * growth.value for growth in growths)
        noise = stage.scatter * max(growth.error for growth in growths)
        return Parabola(
            middle, (above - below) / (2 * spacing), (middle - (above + below) / 2) / spacing**2, noise
        )

    def climb(self, start: Crest, side: int = 1, stage: Stage | None = None) -> Crest:
        """The nearest maximum of side·G, by default at the rough stage."""
        x, level, spacing, stage = start.x, start.level, start.width, stage or self.engine.rough
        if side * start.height.value < -2 * SPACING:
            return start
        for _ in range(0 if start.open else _MOST_CLIMBS):
            fit = self.parabola(stage, x, level, spacing, side)
            if abs(fit.tilt) > 2 * fit.bend * spacing:  # the vertex lies outside the three
                if abs(fit.tilt) * spacing < fit.noise or not WEAKEST < level < STRONGEST:
                    break
                is_levelling_off = -_LINEAR_CHANGE < fit.tilt < 0 < fit.bend and stage is self.engine.rough
                if is_levelling_off and level < self._weak_level(x):
                    return Crest(x, level, self.at(stage, x, level), open=True)
                level += math.copysign(spacing, fit.tilt)
                continue
            level += fit.tilt / (2 * fit.bend) if fit.tilt else 0
            spacing /= 3
            # What is still missed is of the order of bend·spacing².
            if spacing < start.width / 3 or fit.bend * spacing**2 < max(fit.noise, abs(fit.height) / 4):
                break
        found = [
            start._replace(level=there, height=self.at(stage, x, there)) for there in {start.level, level}
        ]
        return max(found, key=lambda crest: side * crest.height.value)


def dip_at(values: Sequence[float], place: int) -> float:
    """How far a smooth function may lie below its least sample, or its least mean over a cell.

    For a parabola that is at most a sixth of the second difference; twice as much is allowed.
    """
    around = values[max(place - 1, 0) : place + 2]
    return (sum(around) - 3 * values[place]) / 3 if len(around) == 3 and values[place] == min(around) else 0


def peaks(values: Sequence[Estimate], scatter: float) -> list[int]:
    """The places of the inner maxima that stand out from the erratic part of the errors, on both sides."""
    found, lowest, highest = [], Estimate(math.inf, 0), None
    for place, here in enumerate(values):
        if highest is None:
            lowest = min(lowest, here)
            highest = place if _exceeds(here, lowest, scatter) else None
        elif here.value > values[highest].value:
            highest = place
        elif _exceeds(values[highest], here, scatter):
            found.append(highest)
            lowest, highest = here, None
    return found


def extremes(values: Sequence[Estimate], scatter: float) -> Iterator[tuple[int, int]]:
    """(+1, place) for each of the `peaks`, and then (−1, place) for each trough."""
    for side in (1, -1):
        for place in peaks([Estimate(side * value, error) for value, error in values], scatter):
            yield side, place


def _exceeds(first: Estimate, second: Estimate, scatter: float) -> bool:
    return first.value - second.value > scatter * math.hypot(first.error, second.error)
