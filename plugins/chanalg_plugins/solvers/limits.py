"""Solvers: they find the limit of plain iteration, and how far from it they stopped."""

from __future__ import annotations

import itertools
import math

import numpy as np

from chanalg.api import Array, Iteration, NotConverged, Solution, Solver, length

_RUN = 6  # plain steps between two extrapolations
_FAST_GROWTH = 1.08
_NOISE = 1e-15


def _noise(steps: int) -> float:
    """The rounding of one step, relative to the point. It is worse for a weak one, which takes many steps."""
    return _NOISE * min(max(1, steps / 12), 25)


def _allowed(iteration: Iteration, size: float, rate: float) -> float:
    """A limit magnifies the error of each step by 1/(1 − rate), so there is no use in going closer."""
    return size * min(iteration.tolerance / (1 - rate), 1e-4)


def _settled(
    iteration: Iteration, before: Array, after: Array, rate: float | None, noise: float
) -> Solution | None:
    """The solution, if this step shows that the limit is near. A small step alone does not."""
    change, size = length(after - before), length(after)
    if not math.isfinite(change):
        raise NotConverged("the iteration broke down: its values are no longer finite")
    if change == 0 or size < 1e-100:
        return Solution(after, size if change else 0, rate or 0)
    if rate is None or rate >= 1:
        return None
    error = 2 * change / (1 - rate)
    if error <= _allowed(iteration, size, rate) or change <= noise * size:
        return Solution(after, error, rate)
    return None


def _give_up(iteration: Iteration, before: Array, after: Array) -> Solution:
    size = length(after)
    # At a critical point the fall to Trivial is slower than any rate, and in the end is lost in rounding.
    if size < 1e-5 and size < length(before) * (1 + 1e-4):
        return Solution(after, size, 1)
    raise NotConverged(
        f"the iteration reached no limit in {iteration.budget} steps",
        hint="it may cycle, or lie at a threshold; iterate(f, n) shows where it is after n steps",
    )


@Solver.define("plain")
def plain(iteration: Iteration) -> Solution:
    """Plain iteration, until the measured rate of contraction puts the limit within the tolerance."""
    iteration = iteration._replace(budget=30 * iteration.budget)
    before = after = iteration.start
    changes: list[float] = []
    for steps in range(iteration.budget):
        before, after = after, iteration.step(after)
        changes = [*changes[-_RUN:], length(after - before)]
        ratios = [later / earlier for earlier, later in itertools.pairwise(changes)]
        rate = max(*ratios, iteration.rate or 0) if len(ratios) == _RUN else None
        if solution := _settled(iteration, before, after, rate, _noise(steps)):
            return solution
        if rate and rate < 1 and length(after) < min(iteration.tolerance, length(before)):
            return Solution(after, length(after), rate)  # the limit lies between here and Trivial
    return _give_up(iteration, before, after)


@Solver.define("anderson")
def anderson(iteration: Iteration) -> Solution:
    """Runs of plain steps, each followed by an Anderson extrapolation that keeps to plain iteration's course.

    It never moves against the flow, never far, and takes back a move that unsettles the iteration, so it
    reaches the same limit as plain iteration.
    """
    point = before_jump = iteration.start
    steps, trust, unrest = 0, 1.0, math.inf
    measured = slowest = iteration.rate or 0.0  # the slowest contraction seen near this point; 0 if none yet
    while steps < iteration.budget:
        # Near a threshold 1 − rate is small and must be measured finely, so let the fast modes die first.
        gap = min(abs(1 - measured), 1 - slowest) + 1e-9
        stride, points, noise = max(1, round(-math.log(gap)) - 3), [point], _noise(steps)
        for _ in range(_RUN):
            for _ in range(stride):
                before, point = point, iteration.step(point)
            points.append(point)
            rate = slowest if 0 < slowest < 0.95 else None
            if (rate or len(points) > _RUN) and (solution := _settled(iteration, before, point, rate, noise)):
                return solution
        steps += _RUN * stride
        changes, size = np.subtract(points[1:], points[:-1]), length(point)
        # Large steps after a jump show that it left the true channels.
        if unrest < math.inf and max(map(length, changes[1:])) > stride * unrest:
            point, trust, unrest = before_jump, trust / 4, math.inf
            continue
        jump, measured, misfit = _extrapolate(changes, noise * size)
        if measured > _FAST_GROWTH:  # plain steps leave quickly by themselves, and the fit is poor
            measured, slowest, unrest = measured ** (1 / stride), 0, math.inf
            continue
        distance, measured = length(jump), measured ** (1 / stride)
        falling = measured < 1 and jump @ point < 0
        if falling and size <= iteration.tolerance and distance > size / 4:
            return Solution(point, size, measured)  # the limit lies between here and Trivial
        if distance > 0.02 * size:
            slowest = 0
        elif measured < 1:
            # Once the slowest mode has been removed the steps no longer show it, but it still sets the error.
            slowest = max(slowest, measured)
            if slowest < 0.9:  # a short jump at a clear rate is good to a small part of its length
                error = distance * (0.02 + 10 * distance / size) + 10 * misfit / (1 - slowest)
            else:
                error = max(distance + misfit / (1 - slowest**stride), length(point - before))
            if error <= _allowed(iteration, size, slowest):
                return Solution(point + jump, error + noise * size / (1 - slowest), slowest)
            if solution := _settled(iteration, before, point, slowest, noise):
                return solution
        # Half-way to Trivial at most, unless the point is so near it that the map is linear there.
        reach = trust * size * (1 - min(max(30 * size / (1 - measured), 0.01), 0.5) if falling else 0.5)
        # Near Id the distance from it is the scale, and beyond it lies no channel.
        if iteration.top is not None:
            reach = min(reach, length(point - iteration.top) / (1 if jump @ point < 0 else 4) + 1e-300)
        unrest = 4 * length(point - before) + 0.3 * min(distance, reach)
        before_jump, point = point, point + jump * (reach / max(distance, reach))
        trust = min(1.5 * trust, 1)
    return _give_up(iteration, points[0], points[-1])


def _extrapolate(changes: Array, rounding: float) -> tuple[Array, float, float]:
    """The sum of all later steps under the linear model of these, its leading rate, and its misfit.

    A mode with rate μ has μ/(1 − μ) of its last step still to go. A growing mode is followed forwards by as
    much, where Anderson's method would go back to the unstable fixed point that it is leaving.
    """
    basis, singular, left = np.linalg.svd(changes[:-1].T, full_matrices=False)
    rank = max(1, int((singular > max(1e-9 * singular[0], 4 * rounding)).sum()))
    basis = basis[:, :rank]
    later = changes[1:] @ basis
    rates, modes = np.linalg.eig(later.T @ (left[:rank].T / (singular[:rank] + 1e-300)))
    amplitudes = np.linalg.solve(modes + _NOISE * np.eye(rank), later[-1])  # the nudge is for a repeated rate
    gains = np.array([_gain(rate) for rate in rates.tolist()])
    # A mode that carries almost none of the motion is an artefact of the fit.
    motion = np.abs(amplitudes) * np.maximum(np.abs(gains), 1)
    leading = float(np.abs(rates)[motion >= 0.01 * motion.max()].max())
    return basis @ (modes @ (amplitudes * gains)).real, leading, length(changes[-1] - basis @ later[-1])


def _gain(rate: complex) -> complex:
    if abs(rate) < 1 - 1e-12:
        return rate / (1 - rate)
    return rate / max(rate.real - 1, 1e-12) if rate.imag == 0 and rate.real > 0 else 0  # a cycle has no limit
