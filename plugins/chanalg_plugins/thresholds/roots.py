"""Roots of functions that are known only within an error, and better at each stage of an engine."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence

from chanalg.api import Real
from chanalg.api.engines import Continuation, Estimate, Stage

Function = Callable[[Stage, float], Sequence[Estimate]]

# Budgets.
_MOST_BRENT_STEPS = 400  # enough to bisect a range down to 1e-30 of its width, three times over
FINEST_SHARE = 1e-30  # of a range, so that a root at 0 ends the search too
_MOST_NEWTON_STEPS = 6
_MOST_RESCALINGS, _RESCALING = 24, 30.0  # of the step of a difference
_CAUTION, _SHORTENING = 0.75, 4  # the power of a wanted rescaling that is taken; and one against a bend
_GOOD_FACTORS = 1 / 3, 1.5  # between which a step is not rescaled
_TOLERANCE_SHARE = 0.05  # of a root's tolerance, which Newton's method may leave undone
_CLOSE = 1e-5  # a rough value so near 0 is a root, since the stage's bias is larger

_LEAST_RISE, _RISE_IN_NOISES = 1e-3, 12  # of a difference: linear to about 0.1%, and clear of the noise
_STRAIGHT = 0.1  # the relative doubt of a slope that is good enough
_LINEAR = 0.5  # the relative doubt of a slope, beyond which Newton's method has no meaning


def exact_root(function: Callable[[float], float], first: Real, last: Real, within: float = 0) -> float:
    """Where the function changes sign between two points; by default, to the last digit."""
    from scipy.optimize import brentq  # it is slow to load, and a good guess often makes it needless

    finest, rounding = within or FINEST_SHARE * abs(float(last - first)), 4 * sys.float_info.epsilon
    return brentq(function, first, last, xtol=finest, rtol=rounding, maxiter=_MOST_BRENT_STEPS, disp=False)


def rough_root(
    function: Callable[[float], Estimate], first: float, last: float, scatter: float, close: float = _CLOSE
) -> float:
    """A point where the value is lost in its noise; or, with no change of sign, the better end."""

    def value(t: float) -> float:
        found = function(t)
        return found.value if abs(found.value) > max(scatter * found.error, close) else 0

    if value(first) * value(last) >= 0:
        return min(first, last, key=lambda t: abs(value(t)))
    return exact_root(value, first, last)


def widened(step: float, is_enough: Callable[[float], bool]) -> float:
    """The first of step, 2·step, 4·step, … that is enough."""
    while step and not is_enough(step):
        step *= 2
    return step


def enclosed(x: Estimate, *ends: float) -> Estimate:
    """A transition that is known to lie between two parameters."""
    low, high = max(min(ends), x.value - x.error), min(max(ends), x.value + x.error)
    if (low, high) == (x.value - x.error, x.value + x.error):
        return x
    low, high = (low, high) if low < high else sorted(ends)
    return Estimate((low + high) / 2, (high - low) / 2)


class Root:
    """A zero of function(stage, t)[0] near a rough one. The function's other entries are carried along.

    Slopes come from the rough stage, and values from the stage that is asked, so a fine stage is run only
    once or twice. The slopes look at most `reach` away, and towards its side if that is `allowed`.
    They first try `first_share` of that, and seek a rise of so many `noises`.
    """

    def __init__(
        self,
        function: Function,
        rough: Stage,
        t: float,
        reach: float,
        allowed: Callable[[float], bool] = lambda t: True,
        first_share: float = _LEAST_RISE,
        noises: float = _RISE_IN_NOISES,
    ) -> None:
        self.function, self.rough, self.t, self.allowed = function, rough, t, allowed
        self._reach, self._step, self._noises = abs(reach), reach * first_share, noises
        self.residual = 0.0
        self._linearise()

    @property
    def slope(self) -> float:
        return self._slopes[0].value or math.ulp(1) / self._reach

    @property
    def is_linear(self) -> bool:
        return self._slopes[0].error < _LINEAR * abs(self._slopes[0].value)

    def at(self, stage: Stage, tolerance: float = 0) -> list[Estimate]:
        """The root, and then the other entries there. `t` is where the stage last ran.

        The rough stage takes no step: `t` is its own root already, or a better one. Nor is a step taken for
        an error that is far below the tolerance.
        """
        return self.solve(stage, 1 if stage is self.rough else None, tolerance)

    def refined(self, engine: Continuation, tolerance: float) -> list[Estimate]:
        return engine.refine(lambda stage: self.at(stage, tolerance), tolerance)

    def solve(self, stage: Stage, steps: int | None = None, tolerance: float = 0) -> list[Estimate]:
        for remaining in reversed(range(steps or _MOST_NEWTON_STEPS)):
            height, *others = self.function(stage, self.t)
            step = -height.value / self.slope
            unexplained = abs(step) * self._slopes[0].error
            harmless = max(height.error, _TOLERANCE_SHARE * tolerance * abs(self.slope))
            if unexplained <= harmless or not remaining or not self.move(step):
                break
        self.residual = height.value
        if self.is_linear:
            error = (height.error + unexplained) / (abs(self.slope) - self._slopes[0].error)
        else:
            step, error = 0.0, self._distance_to_change(2 * (abs(height.value) + height.error))
        carried = [
            Estimate(
                other.value + slope.value * step,
                other.error + abs(slope.value) * error + slope.error * (abs(step) + error),
            )
            for other, slope in zip(others, self._slopes[1:], strict=True)
        ]
        return [Estimate(self.t + step, error + 2 * math.ulp(self.t)), *carried]

    def zero_of(self, entry: int, stage: Stage) -> Estimate | None:
        """Where another entry is 0, by one step from `t`. None if its slope is lost in the noise."""
        height, slope = self.function(stage, self.t)[entry], self._slopes[entry]
        if not slope.error < _LINEAR * abs(slope.value):
            return None
        step = -height.value / slope.value
        return Estimate(
            self.t + step, (height.error + abs(step) * slope.error) / (abs(slope.value) - slope.error)
        )

    def move(self, step: float) -> bool:
        """Go as far that way as the slope can be trusted, unless that is not allowed."""
        farthest = min(self._reach, abs(self._step) * (_RESCALING if self.is_linear else 1))
        target = self.t + min(max(step, -farthest), farthest)
        if not self.allowed(target):
            return False
        self.t = target
        if abs(self.t - self._origin) > abs(self._step):
            self._linearise()
        return True

    def _rises(self, step: float) -> list[Estimate]:
        here, there = (self.function(self.rough, t) for t in (self.t, self.t + step))
        return [
            Estimate(far.value - near.value, self.rough.scatter * math.hypot(far.error, near.error))
            for near, far in zip(here, there, strict=True)
        ]

    def _usable(self, step: float) -> float:
        """The step, or else the nearest that is allowed on either side."""
        step = math.copysign(min(max(abs(step), 4 * math.ulp(self.t)), self._reach), step)
        while not (self.allowed(self.t + step) or self.allowed(self.t - step)):
            step /= 2
        return step if self.allowed(self.t + step) else -step

    def _linearise(self) -> None:
        """By differences over a step and over its half. Their disagreement bounds the curvature's share."""
        self._origin, step = self.t, self._usable(self._step)
        for _ in range(_MOST_RESCALINGS):
            rise = self._rises(step)[0]
            factor = max(_LEAST_RISE, self._noises * rise.error) / (
                abs(rise.value) + rise.error + math.ulp(1)
            )
            # A smaller change is safer where the function is not linear.
            rescaled = self._usable(
                step * min(factor if factor > 3 * _RESCALING else factor**_CAUTION, _RESCALING)
            )
            if _GOOD_FACTORS[0] < factor < _GOOD_FACTORS[1] or rescaled == step:
                break
            step = rescaled
        self._step, self._slopes = step, self._slopes_over(step)
        # Where the function bends sharply, a shorter step is better for as long as the noise allows it.
        for _ in range(_MOST_RESCALINGS):
            rise = self._rises(self._step)[0]
            is_noisy = abs(rise.value) <= 2 * _SHORTENING * _RISE_IN_NOISES * rise.error
            if self._slopes[0].error < _STRAIGHT * abs(self.slope) or (is_noisy and self.is_linear):
                break
            # The noise may be the far end's alone, so a useless slope is tried again even then.
            step = self._usable(self._step / _SHORTENING)
            slopes = self._slopes_over(step)
            if is_noisy and not slopes[0].error < _LINEAR * abs(slopes[0].value):
                break
            self._step, self._slopes = step, slopes

    def _slopes_over(self, step: float) -> list[Estimate]:
        return [
            Estimate(whole.value / step, (2 * abs(whole.value - 2 * half.value) + whole.error) / abs(step))
            for whole, half in zip(self._rises(step), self._rises(step / 2), strict=True)
        ]

    def _distance_to_change(self, change: float) -> float:
        """How far one must go, on the slower side, for the rough function to change by so much."""

        def is_enough(step: float) -> bool:
            if abs(step) >= self._reach or not self.allowed(self.t + step):
                return True
            rise = self._rises(step)[0]
            return abs(rise.value) > change + rise.error

        return max(abs(widened(side * self._step / 2, is_enough)) for side in (1, -1))
