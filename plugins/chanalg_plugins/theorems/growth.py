"""The growth of a map with no survey, and the levels at which a survey could give it several fixed points.

See `chanalg.engines.continuation` for levels and growth.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from chanalg.api import Evaluator, Node
from chanalg.api.engines import Estimate, Stage, strength_at
from chanalg.api.toolkit import kesten_stigum_excess, linear_range, weak_growth
from chanalg_plugins.theorems.model import operators

# Budgets.
SPACING = 0.75  # in levels; the growth of Potts models varies over about 2
_ERROR_SHARE = 0.7  # of a value whose sign is wanted: the error that is asked for
_MOST_REFINEMENTS = 3  # each by the value that the last one found
_STRONGEST = 12.0  # the level within 6e-6 of Id
_SATURATED = 0.1  # in levels: an image so near f(Id) has no room left to rise steeply
_NEAR_CRITICAL = 1e-2  # a ratio so near 1 leaves the weakest levels to an expansion in the strength
_EXPANSION_CELLS = 3  # spacings above the weakest level, and one more for each order: a strength of 2% to 4%
_EXPANSION_SAFETY = 3  # derived: a·sⁿ takes (n + 1)·a·sⁿ from a fixed point's stability, and n is at most 2
_LINEAR_SHARE = 0.3  # of |ratio − 1|: a growth so near its limit is in the linear range
_MOST_DESCENTS = 20  # of two spacings each, in search of that range


class Growth:
    """Of f, and of f with surveys, on the engine that suits f."""

    def __init__(self, evaluator: Evaluator, f: Node) -> None:
        self.f, self.engine = f, evaluator.continuation(f)
        self.measured = functools.cache(self._measured)
        self._corrections: dict[float, float] = {}

    def rough(self, f: Node, level: float) -> Estimate:
        return self.engine.rough.hold(f, level).growth

    def guide(self, f: Node, level: float) -> Estimate:
        """The rough growth, less its bias at the nearest level where that has been measured."""
        value, error = self.rough(f, level)
        nearest = min(self._corrections, key=lambda other: abs(other - level), default=None)
        return Estimate(value if nearest is None else value + self._corrections[nearest], error)

    def calibrate(self, f: Node, level: float) -> bool:
        """Measure the rough stage's bias here. False if it is known, or if the errors are all erratic."""
        if self.engine.rough.scatter >= 1 or any(math.isclose(level, other) for other in self._corrections):
            return False
        [fine] = self.engine.refine(lambda stage: [stage.hold(f, level).growth], self.engine.bias)
        self._corrections[level] = fine.value - self.rough(f, level).value
        return True

    def _measured(self, f: Node, level: float) -> Estimate:
        """With a true error, small enough to tell its sign if that can be afforded."""
        value, error = self.rough(f, level)
        if abs(value) > error + self.engine.bias:
            return Estimate(value, error + self.engine.bias)
        return self.refined(lambda stage: stage.hold(f, level).growth)

    def refined(self, quantity: Callable[[Stage], Estimate], close: float = 0) -> Estimate:
        """A quantity with a true error: under its own size, or under `close`, if that can be afforded."""
        found = quantity(self.engine.rough)
        for _ in range(_MOST_REFINEMENTS):
            wanted = _ERROR_SHARE * max(abs(found.value), close)
            [found] = self.engine.refine(lambda stage: [quantity(stage)], wanted)
            if found.sign or abs(found.value) + found.error < close or found.error > wanted:
                break
        return found

    @functools.cached_property
    def weakest(self) -> float:
        """A level below which the derivative at Trivial holds, so that fixed points are unique."""
        ratio = weak_growth(self.f)
        margin = max(abs(ratio - 1), _NEAR_CRITICAL) if ratio is not None else _NEAR_CRITICAL
        level = math.log(self.f.q * linear_range(self.f, margin))  # a strength is about q times a size
        for _ in range(_MOST_DESCENTS if ratio is not None else 0):
            growth, error = self.rough(self.f, level)
            slack = _LINEAR_SHARE * margin + (error + self.engine.bias) * math.exp(growth)
            if abs(math.exp(growth) - (ratio or 0)) <= slack:
                break
            level -= 2 * SPACING
        return level

    @functools.cached_property
    def _order(self) -> int:
        """The least power of the strength in the growth.

        ★ adds the χ² of two weak symmetric channels, up to their product times a multiple of q − 4.
        """
        return 2 if self.f.q == 4 and self.f.symmetric and not operators(self.f) else 1

    @property
    def _end_of_expansion(self) -> float:
        return self.weakest + (_EXPANSION_CELLS + self._order) * SPACING

    def nonlinearity(self, close: float = 0) -> Estimate:
        """a, where the growth at the strength s is log(ratio) + a·sⁿ + b·sⁿ⁺¹. It is sought within `close`.

        It is read at two levels, and its error includes b·s there.
        """
        levels = self._end_of_expansion - SPACING, self._end_of_expansion
        weak, strong = map(strength_at, levels)
        linear, order = math.log(weak_growth(self.f) or 1), self._order

        def coefficient(stage: Stage) -> Estimate:
            growths = (stage.hold(self.f, level).growth for level in levels)
            near, far = (
                Estimate((growth.value - linear) / s**order, growth.error / s**order)
                for growth, s in zip(growths, (weak, strong), strict=True)
            )
            next_order = (far.value - near.value) * weak / (strong - weak)
            noise = (near.error * strong + far.error * weak) / (strong - weak)
            return Estimate(near.value - next_order, noise + abs(next_order))

        return self.refined(coefficient, close)

    def _first_level(self) -> float:
        """Beside Kesten–Stigum the weakest growths are lost in their errors. The expansion may clear them.

        It does if the growth falls, or if its nonlinear part is too small to undo the linear one.
        """
        excess = kesten_stigum_excess(self.f)
        if excess is None or abs(float(excess)) >= _NEAR_CRITICAL:
            return self.weakest
        harmless = abs(float(excess)) / strength_at(self._end_of_expansion) ** self._order / _EXPANSION_SAFETY
        a, error = self.nonlinearity(harmless)
        is_clear = a + error < 0 or (a + error < harmless if excess < 0 else a - error > -harmless)
        return self._end_of_expansion if is_clear else self.weakest

    def levels(self) -> list[float]:
        """From where fixed points could first coexist, to where the image hardly rises any more."""
        top, levels = self.engine.window(self.f)[1], [self._first_level()]
        while True:
            growth = self.rough(self.f, levels[-1]).value
            is_saturated = growth < 0 and levels[-1] + growth > top - _SATURATED
            levels.append(levels[-1] + SPACING)
            if is_saturated or levels[-1] > _STRONGEST:
                return levels
