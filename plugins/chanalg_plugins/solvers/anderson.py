"""Anderson's acceleration, held to the course of plain iteration.

Runs of plain steps alternate with jumps to where a linear model of the run says that it leads. Left to itself
that finds any fixed point, stable or not. So a jump here never goes against the flow or far, and it is taken
back if it unsettles the iteration or may have leapt a place where the flow stops.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from chanalg.api import Array, Iteration, Solution, Solver
from chanalg.api.toolkit import length
from chanalg_plugins.solvers import stopping, tuning
from chanalg_plugins.solvers.extrapolation import Forecast, forecast


@Solver.define("anderson")
def anderson(iteration: Iteration) -> Solution:
    """Runs of plain steps, each followed by an Anderson extrapolation that keeps to plain iteration's course.

    It never moves against the flow, never far, and takes back a move that unsettles the iteration, so it
    reaches the same limit as plain iteration.
    """
    return _Search(iteration).solve()


class _Run(NamedTuple):
    """Plain steps that end at `point`. Each difference spans `stride` of them, and the last is `step`."""

    point: Array
    step: Array
    differences: Array
    stride: int


class _Jump(NamedTuple):
    """A jump, and the length and rate of the steps before it."""

    origin: Array
    move: Array
    pace: float
    rate: float


class _Search:
    """`rate` is the last run's, for one step. `slowest` is the slowest contraction seen nearby, or 0."""

    def __init__(self, iteration: Iteration) -> None:
        self.iteration, self.steps, self.trust = iteration, 0, 1.0
        self.rate = self.slowest = iteration.rate or 0.0
        self.rounding = stopping.rounding_after(0)

    def solve(self) -> Solution:
        point = first = self.iteration.start
        jump: _Jump | None = None
        while self.steps < self.iteration.budget:
            run = self._run(first := point)
            if isinstance(run, Solution):
                return run
            if jump and _unsettled(jump, run):
                point, jump = self._take_back(jump), None
                continue
            ahead = forecast(run.differences, self.rounding * length(run.point))
            self.rate = ahead.rate ** (1 / run.stride)
            if jump and _leapt_a_bottleneck(jump, run, self.rate):
                point, jump = self._take_back(jump), None
            elif factor := self._linear_rise(run):
                point, jump, self.slowest = factor * run.point, None, 0
            elif ahead.rate > tuning.FAST_GROWTH:
                point, jump, self.slowest = run.point, None, 0
            elif solution := self._conclusion(run, ahead):
                return solution
            else:
                move = self._shortened(run.point, _borne_out(ahead.jump, run))
                jump = _Jump(run.point, move, length(run.step), self.rate)
                point = run.point + jump.move
                self.trust = min(tuning.RECOVERY * self.trust, 1)
        return stopping.give_up(self.iteration, first, run.point)

    def _run(self, point: Array) -> _Run | Solution:
        """Near a threshold 1 − rate is small and must be measured finely, so the fast modes die first."""
        gap = min(abs(1 - self.rate), 1 - self.slowest) + tuning.LEAST_GAP
        stride = max(1, round(-math.log(gap)) - tuning.STRIDE_OFFSET)
        known_rate = self.slowest if 0 < self.slowest < tuning.USABLE_RATE else None
        points, self.rounding = [point], stopping.rounding_after(self.steps)
        for _ in range(tuning.RUN):
            for _ in range(stride):
                before, point = point, self.iteration.step(point)
            points.append(point)
            may_stop = known_rate or len(points) > tuning.RUN
            if may_stop and (
                found := stopping.settled(self.iteration, before, point, known_rate, self.rounding)
            ):
                return found
        self.steps += tuning.RUN * stride
        return _Run(point, point - before, np.subtract(points[1:], points[:-1]), stride)

    def _take_back(self, jump: _Jump) -> Array:
        self.trust = min(tuning.RETREAT * self.trust, length(jump.move) / length(jump.origin))
        return jump.origin

    def _linear_rise(self, run: _Run) -> float | None:
        """The factor by which a weak point may be raised at once, if each step merely multiplies it."""
        growth = self.rate - 1
        factor = growth / (tuning.NONLINEARITY * length(run.point))
        if factor < 2 or growth < tuning.LEAST_GAP:
            return None
        impurity = length(run.step - growth / self.rate * run.point) / length(run.step)
        return min(factor, tuning.LONGEST_RISE) if impurity < tuning.PURE_GROWTH else None

    def _conclusion(self, run: _Run, ahead: Forecast) -> Solution | None:
        """The solution, if the forecast puts it within the tolerance."""
        size, distance = length(run.point), length(ahead.jump)
        if self._falls(run.point, ahead.jump) and size <= self.iteration.tolerance and distance > size / 4:
            return Solution(run.point, size, self.rate)  # the limit lies between here and Trivial
        if distance > tuning.NEAR * size:
            self.slowest = 0
            return None
        if max(self.rate, self.slowest) >= 1 - tuning.UNIT_RATE:
            return None
        # Once the slowest mode has been removed the steps no longer show it, but it still sets the error.
        rate = self.slowest = max(self.slowest, self.rate)
        if rate < tuning.CLEAR_RATE:
            error = distance * (tuning.SHORT_JUMP_ERROR + tuning.CURVATURE * distance / size)
            error += tuning.MISFIT_SAFETY * ahead.misfit / (1 - rate)
        else:
            error = distance + ahead.misfit / (1 - rate**run.stride)
        if rate >= tuning.CLEAR_RATE or run.stride > 1:  # a cycle may divide the stride
            error = max(error, length(run.step))
        if error <= stopping.allowed_error(self.iteration, size, rate):
            if 1 - rate < tuning.FITTED_GAP:  # this run's fit cannot see so slow a mode, so it jumps short
                error = max(error, length(run.step) / (1 - rate) - distance)
            return Solution(run.point + ahead.jump, error + self.rounding * size / (1 - rate), rate)
        return stopping.settled(self.iteration, run.point - run.step, run.point, rate, self.rounding)

    def _falls(self, point: Array, jump: Array) -> bool:
        return self.rate < 1 and float(jump @ point) < 0

    def _shortened(self, point: Array, jump: Array) -> Array:
        """The member that jumps farthest sets the length for all, and any other may be held back more."""
        members = self.iteration.members
        distances = [length(jump[member]) for member in members]
        shares = [
            min(self._reach(point, jump, member) / distance, 1) if distance else 1
            for member, distance in zip(members, distances, strict=True)
        ]
        common = shares[distances.index(max(distances))]
        parts = zip(members, shares, strict=True)
        return np.concatenate([min(share, common) * jump[member] for member, share in parts])

    def _reach(self, point: Array, jump: Array, member: slice) -> float:
        """Half-way to Trivial at most, unless the point is so near it that the map is linear there."""
        share, own, own_jump = tuning.LONGEST_JUMP, point[member], jump[member]
        if self._falls(own, own_jump):
            linear_share = 1 - tuning.NONLINEARITY * length(point) / (1 - self.rate)
            share = min(max(linear_share, share), tuning.LONGEST_FALL)
        reach = self.trust * share * length(own)
        if len(self.iteration.members) > 1:  # a wave may be stopped at any member that it crosses
            reach = min(reach, self.trust * tuning.LONGEST_JUMP_OF_MEMBER * max(length(own), 1))
        if self.iteration.top is None:
            return reach
        from_top = length(own - self.iteration.top[member])  # near Id, this is the scale
        return min(reach, from_top if own_jump @ own < 0 else tuning.TOWARDS_TOP * from_top)


def _borne_out(jump: Array, run: _Run) -> Array:
    """No longer than the slowing of the steps themselves allows.

    A flow that slows into a bottleneck is not linear, and a model of it may point anywhere. If its pace is a
    parabola, twice the geometric sum of its steps reaches the slowest place at most, so it leaps no limit.
    """
    earlier, later = map(length, run.differences[-2:])
    if later >= earlier or length(jump) <= (longest := 2 * later**2 / (earlier - later)):
        return jump
    return jump * (longest / length(jump))


def _unsettled(jump: _Jump, run: _Run) -> bool:
    """Long steps after a jump show that it left the true channels."""
    usual = tuning.UNREST_OF_STEP * jump.pace + tuning.UNREST_OF_JUMP * length(jump.move)
    return max(map(length, run.differences[1:])) > run.stride * usual


def _leapt_a_bottleneck(jump: _Jump, run: _Run, rate: float) -> bool:
    """Whether the flow, slowing before the jump and quickening after it, may have stopped in between.

    The pace along the orbit is taken as a parabola, whose slopes at the two ends are rate − 1.
    """
    if not tuning.CLEAR_RATE < jump.rate < 1 < rate or run.step @ jump.move <= 0:
        return False
    pace, distance = length(run.step), length(run.point - jump.origin)
    least_pace = pace - (rate - 1) ** 2 * distance / (2 * (rate - jump.rate))
    return least_pace < min(jump.pace, pace) / 2
