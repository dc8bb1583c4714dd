"""Whether the limit that a run reaches is the one that the true map reaches.

A passage through the nodes multiplies a channel by 1 ± η. Where the orbit moves much faster than that, the
true orbit goes the same way. Where it does not, the run is repeated with every passage strengthened by η, and
again with each weakened. The maps keep the degradation order, so those two orbits enclose the true one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from chanalg.engines.lattice import tuning
from chanalg.engines.protocol import Solution
from chanalg.mathematics.distributions import Array, length


def weakest_growth_error(level: float, q: int, has_zeros: bool) -> float:
    """η for the weakest channels, where it is largest."""
    rise = min((level / tuning.COARSEST) ** tuning.GROWTH_ERROR_POWER, tuning.MOST_GROWTH_ERROR_RISE)
    least = tuning.RINGING if has_zeros and q > 2 else tuning.LEAST_GROWTH_ERROR
    return tuning.GROWTH_ERROR[q] * rise * math.exp(-level) + least


def fading(strength: float) -> float:
    """The share of that error for a channel of this strength 1 − Z."""
    return abs(1 - strength) / (1 + abs(strength) / tuning.GROWTH_ERROR_FADES)


class Correction(NamedTuple):
    """A step multiplies the weakest channels by 1/(1 + excess) of what it should, to within `error`."""

    excess: float
    error: float

    @classmethod
    def measure(
        cls, step: Callable[[Array], Array], weak: Array, exact: float, accuracy: float
    ) -> Correction:
        """By the power method from a `weak` channel, given the `exact` growth at Trivial."""
        least = min(max(accuracy, tuning.LEAST_BIAS[0]), tuning.LEAST_BIAS[1])
        growth, change, error = exact, math.inf, math.inf
        for _ in range(tuning.POWER_STEPS):
            image, previous, earlier = step(weak), growth, change
            growth = float(image @ weak / (weak @ weak))
            weak, change = image / growth, abs(growth - previous)
            error = max(change, earlier) * tuning.SLACK_SAFETY
            if error < max(least, abs(exact - 1) / 100):
                break
        return cls(exact / growth - 1, max(error, least))

    def factor(self, strength: float) -> float:
        """It fades as the error that it mends does."""
        return 1 + self.excess * max(1 - strength / tuning.CORRECTED_BELOW, 0) ** 2

    def remaining(self, growth_error: float, strength: float) -> float:
        return growth_error * min(abs(strength) / tuning.CORRECTED_ERROR_RISES, 1) + self.error


class WeakGrowth(NamedTuple):
    """A step multiplies a weak channel of strength a by 1 + excess + b·a + c·a², where excess is exact.

    At this `strength` the factor was seen to be 1 + gain, to within `error`.
    """

    excess: float
    strength: float
    gain: float
    error: float

    @property
    def dies_out(self) -> bool:
        """If the factor is at most 1 at 0, and under 1 − |c|·a² here, it is under 1 in between."""
        return self.excess <= 0 and self.gain + self.error < -tuning.GROWTH_CURVATURE * self.strength**2

    @property
    def sure_rise(self) -> float:
        """By how much the channel must grow before b·a or c·a² could stop it."""
        if self.excess < 0 or self.gain <= self.error:
            return 1
        least_slope = (self.gain - self.error - self.excess) / self.strength
        reach = min(max(self.excess, least_slope), 1) / tuning.GROWTH_CURVATURE
        return max(reach / self.strength, 1)


def leap_between(central: Solution, biased: Solution) -> float:
    """How far the bias moved a limit, if that is too far for one fixed point; otherwise 0."""
    distance = length(biased.point - central.point)
    return distance if distance > tuning.SMALL_RESPONSE * length(central.point) + central.error else 0


def responds_linearly(weaker: Solution, central: Solution, stronger: Solution) -> bool:
    """Whether the three runs reached one fixed point, which the bias merely moved."""
    up, down = stronger.point - central.point, central.point - weaker.point
    slack = weaker.error + 2 * central.error + stronger.error
    if length(up) + length(down) > tuning.SMALL_RESPONSE * length(central.point) + slack:
        return False
    return length(up - down) <= tuning.LINEAR_RESPONSE * length(up + down) + slack
