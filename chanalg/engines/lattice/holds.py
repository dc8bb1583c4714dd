"""One map held at one level: the channel that a step only rescales, and its growth.

A held map has no slow mode, so Anderson's extrapolation after every step settles it in about half the steps
that a solver takes. But that would also settle on an unstable shape. So it goes on only while each move is
short and follows the flow, and otherwise a solver starts again.
"""

from __future__ import annotations

import contextlib
import math
from typing import NamedTuple

import numpy as np

from chanalg.common.errors import NotConverged
from chanalg.engines.continuation import Estimate, level_of, strength_at
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.held import HeldMap
from chanalg.engines.protocol import Iteration
from chanalg.mathematics.distributions import Array, length


class _FarBelow(Exception):
    """A growth is so far below 0 that more digits are of no use."""


class Precision(NamedTuple):
    """A stage's `error` in a growth, of which the share `scatter` may be left unsettled.

    A `rough` one only searches, so it needs fewer digits of a growth that is far from 0.
    """

    error: float
    scatter: float
    rough: bool

    def slack(self, growth: float) -> float:
        """What that adds to the error. It is of second order near 0, where slopes are taken."""
        return self.rough * tuning.FAR_SHARE * min(abs(growth), growth**2 / tuning.CLEAR_GROWTH)

    def tolerance(self, growth: float = 0) -> float:
        return self.scatter * (self.error + self.slack(growth))


class Shape(NamedTuple):
    """The error of its `growth` is what was left to settle. If it `rests`, other holds may start from it."""

    point: Array
    growth: Estimate
    rests: bool


class Hold:
    """`growths` has that of each step, and `rate` is the contraction that a solver last measured."""

    def __init__(self, held: HeldMap, level: float, start: Array, rate: float | None) -> None:
        self.held, self.level, self.rate = held, level, rate
        self.start = self.latest = held.brought_to(start, level)
        self.growths: list[float] = []
        self._has_fallen = False

    def settle(self, precision: Precision) -> Shape:
        if self.held.keeps_erasures and self.held.size == 1:
            return self._at(self.start, 0, precision)
        try:
            # A system may pass a wave along, which no short move follows.
            if self.held.size == 1 and (found := self._extrapolated(precision)):
                return found
            with contextlib.suppress(NotConverged):
                return self._solved(precision)
            return self._damped(precision)  # rounding is above the tolerance, or many modes are neutral
        except _FarBelow:
            return self._at(self.latest, tuning.FAR_SHARE * abs(self.growths[-1]), precision)

    def _extrapolated(self, precision: Precision) -> Shape | None:
        point, images, residuals = self.start, list[Array](), list[Array]()
        sensitivity = 1 + tuning.STRONG_SENSITIVITY * strength_at(self.level)
        gain, recent = 1.0, slice(-tuning.EXTRAPOLATED_DEPTH, None)
        for _ in range(tuning.EXTRAPOLATED_STEPS):
            images.append(self._step(point))
            residuals.append(images[-1] - point)
            if not math.isfinite((residual := length(residuals[-1])) + self.growths[-1]):
                return None
            weights = _cancelling_weights(np.array(residuals[recent]))
            following, growth = weights @ images[recent], float(weights @ self.growths[recent])
            move = following - point
            distance, size = length(move), min(length(point), length(self.held.identity - point))
            if not (distance < tuning.LINEAR_MOVE * size and move @ residuals[-1] >= 0):
                following = images[-1]
            elif len(images) > 1:
                gain = max(gain, distance / (residual + tuning.TINIEST))  # about 1/(1 − the slowest rate)
                # The linear model misses the square of a move, and one more step would show what it misfits.
                undone = length(weights @ residuals[recent]) / size + (distance / size) ** 2
                if sensitivity * gain * undone <= precision.tolerance(growth):
                    return _shape(following, growth, precision.slack(growth), True)
            point = following
        return None

    def _solved(self, precision: Precision) -> Shape:
        held, budget = self.held, tuning.HELD_STEPS + tuning.STEPS_PER_MEMBER * (self.held.size - 1)
        iteration = Iteration(
            self._step,
            self.start,
            precision.tolerance(),
            budget,
            self.rate,
            held.identity,
            held.vectors.members,
        )
        self.growths = []
        found = held.solver.function(iteration)
        self.rate = float(np.clip(found.rate, *tuning.HELD_RATES))
        return self._at(found.point, 0, precision)

    def _damped(self, precision: Precision) -> Shape:
        """Plain steps from an erasure channel. Damping stills a mode that rings."""
        point = strength_at(self.level) * self.held.identity
        for _ in range(tuning.DAMPED_STEPS):
            point = (point + self._step(point)) / 2
        if not math.isfinite(unsettled := 2 * float(np.ptp(self.growths[-tuning.DAMPED_STEPS // 2 :]))):
            raise NotConverged("the iteration broke down: its values are no longer finite")
        return self._at(point, unsettled, precision)

    def _step(self, vector: Array) -> Array:
        self._has_fallen &= vector is self.latest  # a fall after a jump may be the jump's own fault
        self.latest = self.held.held_step(vector, self._image(vector), self.level)
        recent, depth = self.growths[-tuning.FAR_STEPS :], -self.growths[-1] - tuning.MOST_SCALING
        if len(recent) == tuning.FAR_STEPS and max(recent) - min(recent) < tuning.FAR_SHARE * depth:
            raise _FarBelow
        # So weak an image has no shape, and the hold begins again. A second fall would repeat for ever.
        if self.growths[-1] < math.log(tuning.LEAST_SHAPED):
            if self._has_fallen:
                raise _FarBelow
            self._has_fallen = True
        return self.latest

    def _image(self, vector: Array) -> Array:
        image = self.held.step(vector)
        self.growths.append(level_of(self.held.strength(image)) - self.level)
        return image

    def _at(self, point: Array, unsettled: float, precision: Precision) -> Shape:
        """If the last step came to rest here, its growth serves."""
        if not (self.growths and point is self.latest):
            self._image(point)
        return _shape(point, self.growths[-1], unsettled, unsettled < precision.error)


def _shape(point: Array, growth: float, unsettled: float, is_settled: bool) -> Shape:
    """One whose growth is far below 0 is mixed with its ★-square, and is like no fixed point."""
    return Shape(point, Estimate(growth, unsettled), is_settled and growth > -tuning.MOST_SCALING)


def _cancelling_weights(residuals: Array) -> Array:
    """With the sum 1, those that make the shortest combination of these rows."""
    differences = residuals[-1] - residuals[:-1]
    earlier = np.linalg.lstsq(differences.T, residuals[-1], rcond=tuning.DIFFERENCE)[0]
    return np.append(earlier, 1 - earlier.sum())
