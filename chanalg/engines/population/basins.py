"""Whether the limit that a run reached would survive the noise and the bias of its population.

They can choose the limit in three places: at a start beside an unstable fixed point; in the bottleneck that
is left where two fixed points have just met; and at a fixed point that only the bias makes, beside that fold.
Each test pushes the iteration by more than they could, and asks for the same limit.
"""

from __future__ import annotations

import math

import numpy as np

from chanalg.common import progress
from chanalg.engines.population import costs, tuning
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.levels import (
    TOP,
    is_extreme,
    level_of,
    main_levels,
    member_levels,
    passing_noise,
    step_noise,
)
from chanalg.engines.population.sample import State, Step
from chanalg.engines.population.settling import Follower
from chanalg.engines.population.tuning import BLOCK
from chanalg.mathematics.distributions import Array


class Unsettled(Exception):
    """The noise or the bias of this size of population may have chosen the fixed point."""


def check_near(follower: Follower, others: Array) -> None:
    """Levels, along the last axis, must all belong to the limit at which the follower paused."""
    paused = np.array(follower.trace[-BLOCK:])
    width = tuning.BASIN_WIDTH + tuning.BASIN_DEVIATIONS * step_noise(paused)
    if (abs(others - paused[-1]) > width).any():
        raise Unsettled


def _doubt(follower: Follower, stretch: Array, size: int) -> float:
    """The largest drift of the level, along a stretch of the trace, that bias or noise could stand in for.

    The bias vanishes with the step's nonlinearity. Beside a fold the level obeys u′ = u − μ − u² + σ·noise,
    and by rescaling u and time, the noise matters where |μ| is within a multiple of σ^(4/3).
    """
    to_strongest = max(level_of(follower.strongest) - member_levels(follower.state).max(), 0)
    bias = tuning.STEP_BIAS * math.exp(min(stretch[0].max() + to_strongest, 0)) / size
    return bias + tuning.FOLD_NOISE * float(passing_noise(stretch).max()) ** (4 / 3)


def check_bottlenecks(follower: Follower, size: int) -> None:
    """The run must not have crossed a bottleneck so slowly that bias or noise could have opened it."""
    levels = main_levels(follower.trace)
    for start in range(0, len(levels) - 2 * BLOCK, BLOCK):
        stretch = levels[start : start + 2 * BLOCK + 1]
        speed = abs(np.diff(stretch[::BLOCK], axis=0)).max() / BLOCK
        is_far = abs(stretch[-1] - levels[-1]).max() > tuning.BOTTLENECK_DEPTH
        if is_far and speed < _doubt(follower, stretch, size):
            raise Unsettled


def _directions(state: State) -> set[int]:
    """The ways, down and up, in which an iteration from this start could move."""
    if not is_extreme(*state):
        return {-1, 1}
    return {-1 if level_of(value) == TOP else 1 for value in state}


def check_start(algebra: PopulationAlgebra, step: Step, start: State, follower: Follower) -> None:
    """A slightly weaker start, and a slightly stronger one, must have the same limit."""
    if is_extreme(*start) or not algebra.sampler.has_sampled:
        return
    margin = tuning.START_MARGIN / math.sqrt(algebra.sampler.size)
    # Once its shape is forgotten, a symmetric channel on the run's own path will follow it.
    has_one_path = len(start) == 1 and follower.state[0].symmetric
    path = [level for level, *_ in follower.trace[tuning.SHAPE_STEPS :] if has_one_path]
    lowest, highest = min(path, default=math.inf), max(path, default=-math.inf)
    for change in (-margin, margin):
        trial = Follower(algebra.rescaled(start, change), follower.ratio, follower.looks)
        while len(trial.trace) < tuning.SHAPE_STEPS or not trial.has_paused():
            progress.report("seeking the fixed point")
            algebra.sampler.spend(costs.SWEEP)
            trial.advance(algebra, step)
            if len(trial.trace) >= tuning.SHAPE_STEPS and lowest < trial.trace[-1][0] < highest:
                break
        else:
            check_near(follower, np.array(trial.trace[-1]))


def check_fold(
    algebra: PopulationAlgebra, step: Step, start: State, follower: Follower, relaxation: float
) -> None:
    """A limit that attracts slowly must hold against a handicap, whichever way the run could go on."""
    if is_extreme(*follower.state) or not algebra.sampler.has_sampled:
        return
    handicap = _doubt(follower, main_levels(follower.trace[-2 * BLOCK :]), algebra.sampler.size)
    # With curvature c, a fixed point that relaxes in τ steps holds against a drift of 1/(4cτ²).
    if 4 * tuning.MOST_CURVATURE * relaxation**2 * handicap < 1 and not follower.accelerated:
        return
    for direction in sorted(_directions(start)):
        trial, handicapped = follower.clone(), _handicapped(algebra, step, direction * handicap)
        for _ in range(math.ceil(tuning.HANDICAP_TIMES * relaxation)):
            progress.report("seeking the fixed point")
            algebra.sampler.spend(costs.SWEEP)
            trial.advance(algebra, handicapped)
            check_near(follower, np.array(trial.trace[-1]))


def _handicapped(algebra: PopulationAlgebra, step: Step, change: float) -> Step:
    return lambda state: algebra.unwatched(lambda: algebra.rescaled(step(state), change))
