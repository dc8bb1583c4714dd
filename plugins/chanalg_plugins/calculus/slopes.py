"""A derivative, by Richardson's extrapolation of differences over steps that halve.

A central difference is blind to a kink at the point itself, so the gap between the two one-sided slopes is
extrapolated too, and counts as error. A jump or a kink nearby is left behind as the steps shrink.
"""

from __future__ import annotations

import functools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chanalg.api import Array, ComputeError, InputError, NotConverged, Number, Real
from chanalg_plugins.calculus.curves import Curve

# Budgets.
_FIRST_SHARE = Fraction(1, 8)  # of the point's size, or of 1, for the first step
_MOST_HALVINGS, _MOST_COSTLY_HALVINGS = 48, 16  # a limit is slow to settle any nearer to its transition
_EDGE = Fraction(1, 2**20)  # a point this near the end of its range, for its size, is at it
_MOST_ORDERS = 5
_PROBE = Fraction(1, 1024)  # of the last step: one more difference looks for what the others stepped over
_SAFETY = 4  # derived: on the next change, it sums a series that falls only as step^0.42
_CLEAR = 30  # an error this far above the noise is the function's own,
_SPAN, _FALL = 5, 2  # and it stays if so many halvings do not halve it


class _Slope(NamedTuple):
    value: float
    truncation: float
    noise: float

    @property
    def error(self) -> float:
        return self.truncation + self.noise


@functools.cache
def _weights(powers: tuple[int, ...]) -> Array:
    """On values at halving steps: they take a constant plus these powers of the step to the constant."""
    weights = np.ones(1)
    for power in powers:
        weights = np.convolve(weights, [-1, 2**power]) / (2**power - 1)
    return weights


class _Differences:
    """Slopes from the point to each of its `sides`, at steps that halve from `step`."""

    def __init__(self, curve: Curve, at: Real, step: Fraction, sides: tuple[int, ...]) -> None:
        self.curve, self.at, self.step, self.sides = curve, at, step, sides
        self.slopes: list[list[float]] = []
        self.noises: list[float] = []

    def over(self, step: Fraction) -> tuple[list[float], float]:
        centre = self.curve.finite(self.at)
        ends = [self.curve.finite(self.at + side * step) for side in self.sides]
        slopes = [
            (end.value - centre.value) / float(side * step)
            for end, side in zip(ends, self.sides, strict=True)
        ]
        noise = sum(end.error for end in ends) / 2 if len(ends) == 2 else ends[0].error + centre.error
        return slopes, noise / float(step) + 2 * math.ulp(max(map(abs, slopes)))

    def halve(self) -> None:
        slopes, noise = self.over(self.step)
        self.slopes.append(slopes)
        self.noises.append(noise)
        self.step /= 2

    def latest(self) -> list[_Slope]:
        """An estimate of each order, from the last steps but one. Its neighbours on both sides test it."""
        slopes, is_central, found = np.array(self.slopes), len(self.sides) == 2, []
        for order in range(min(len(slopes) - 2, _MOST_ORDERS + 3 * (not is_central))):
            weights = _weights(tuple(len(self.sides) * (k + 1) for k in range(order)))
            before, value, after = np.correlate(slopes.mean(axis=1), weights)[-3:]
            gaps = np.correlate(
                slopes[:, -1] - slopes[:, 0], _weights(tuple(2 * k + 1 for k in range(order + 1)))
            )
            truncation = max(abs(value - before), _SAFETY * abs(after - value)) + abs(gaps[-2:]).max()
            found.append(_Slope(value, truncation, np.correlate(self.noises, abs(weights))[-2]))
        return found

    def confirms(self, slope: _Slope) -> bool:
        """Whether a far shorter difference agrees, as well as the last one does."""
        slopes, noise = self.over(self.step * _PROBE)
        allowed = slope.error + noise + abs(np.mean(self.slopes[-1]) - slope.value) + self.noises[-1]
        return bool(abs(np.mean(slopes) - slope.value) <= allowed)


def _start(curve: Curve, at: Real) -> _Differences:
    """From the longest step that stays in range: on both sides, unless the point is at an end."""
    curve.finite(at)
    size = abs(float(at))
    longest = _FIRST_SHARE * 2 ** round(math.log2(max(size, 1)))
    shortest = _EDGE * Fraction(min(size, 1) or 1)
    refusal = None
    for sides in (-1, 1), (1,), (-1,):
        step = longest
        while step >= shortest:
            try:
                for side in sides:
                    curve.family(at + side * step)
                (differences := _Differences(curve, at, step, sides)).halve()
                return differences
            except InputError as error:
                refusal, step = error, step / 2
    raise refusal or InputError("the function has no values near this point")


def slope(curve: Curve, at: Real) -> Number:
    differences = _start(curve, at)
    kept: list[_Slope] = []
    leaders: list[_Slope] = []
    while len(differences.slopes) < (_MOST_HALVINGS if curve.is_exact else _MOST_COSTLY_HALVINGS):
        try:
            differences.halve()
            if not (latest := differences.latest()):
                continue
            # Shorter steps overrule longer ones.
            leaders.append(leader := min(latest, key=lambda found: found.error))
            kept = [old for old in kept if abs(old.value - leader.value) <= old.error + leader.error] + [
                leader
            ]
            best = min(kept, key=lambda found: found.error)
            if best.error <= max(curve.aim(abs(best.value)), differences.noises[-1]):
                if differences.confirms(best):
                    break
                kept = [best._replace(truncation=math.inf)]
        except NotConverged:
            if not kept:
                raise
            break
    best = min(kept, key=lambda found: found.error)
    if _stays_rough(leaders, best):
        raise _no_slope(differences)
    return curve.result(best.value, best.error)


def _stays_rough(leaders: list[_Slope], best: _Slope) -> bool:
    """Whether the error did not fall for as long as the noise let it be seen."""
    seen = [found.truncation for found in leaders if found.truncation > _CLEAR * found.noise]
    stalls = len(seen) >= _SPAN and _FALL * seen[-1] > seen[-_SPAN] and _CLEAR * best.error > min(seen)
    return stalls or math.isinf(best.error)


def _no_slope(differences: _Differences) -> ComputeError:
    steps = [differences.step * 2**k for k in range(len(differences.slopes), 0, -1)]
    clear = [
        k
        for k, noise in enumerate(differences.noises)
        if _CLEAR**2 * noise <= np.ptp([0, *differences.slopes[k]])
    ]
    place = clear[-1] if clear else 0
    sides = ("left" if side < 0 else "right" for side in differences.sides)
    slopes = (
        f"{slope + 0:.3g} on the {side}" for slope, side in zip(differences.slopes[place], sides, strict=True)
    )
    return ComputeError(
        f"the function has a jump, a kink or an infinite slope at or very near this point: "
        f"over a step of {float(steps[place]):.1g}, its slope is {' and '.join(slopes)}",
        hint="take the derivative a little to one side",
    )
