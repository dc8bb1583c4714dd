"""The few numbers by which an iteration is watched, and the statistics of their trace.

A channel's *level* is log(−log Z). It resolves both Trivial and Id, a ★-power shifts it, and a population
knows it almost without noise.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from chanalg.engines.population import tuning
from chanalg.engines.population.sample import Population, State, average
from chanalg.engines.population.tuning import LEVEL_ROUNDING
from chanalg.mathematics.distributions import Array

WATCHED = 4  # the numbers in `levels` for each member of a state
TOP = math.log(-tuning.LEAST_LOG)  # the level of Id
_BOTTOM = math.log(tuning.WEAKEST_PRODUCT)  # and of Trivial
_MEDIAN_THIRD_DIFFERENCE = NormalDist(sigma=math.sqrt(6)).inv_cdf(3 / 4)  # in size, of a unit random walk


def level_of(value: Population) -> float:
    return _level(value, value.log_z)


def _level(value: Population, log_z: float) -> float:
    depth = -(log_z + value.log_unrevealed)
    is_trivial = depth <= (tuning.WEAKEST_PRODUCT if value.symmetric else tuning.ASYMMETRIC_NOISE)
    return _BOTTOM if is_trivial else min(math.log(depth), TOP)


def member_levels(state: State) -> Array:
    return np.array([level_of(value) for value in state])


def is_extreme(*values: Population) -> bool:
    """Whether each is Trivial or Id, as far as floats can tell."""
    return all(level_of(value) in (_BOTTOM, TOP) for value in values)


def is_trivial(value: Population) -> bool:
    return level_of(value) == _BOTTOM


def levels(state: State) -> list[float]:
    """One row of a trace."""
    return [number for value in state for number in _watched(value)]


def main_levels(trace: Any) -> Array:
    """The level of each member, at each step of a trace."""
    return np.array(trace)[:, ::WATCHED]


def _watched(value: Population) -> tuple[float, ...]:
    """The level; that of the closest two inputs that differ; and two numbers that a relabelling changes.

    Without the last two, a channel whose inputs were being permuted would seem to be at rest.
    """
    level = level_of(value)
    if value.symmetric or is_trivial(value):
        return level, level, 0.0, 0.0
    differ = value.pair_logs < LEVEL_ROUNDING**2 * value.log_z
    closest = _level(value, value.pair_logs.max(where=differ, initial=value.log_z))

    marks = np.sqrt(np.arange(1, value.q + 1) / value.q)  # any that have no symmetry would do
    pairs = value.pair_logs / min(value.pair_logs.mean(), -tuning.WEAKEST_ASYMMETRIC)
    by_pairs = float((np.outer(marks, marks) ** 3 * pairs).mean())
    projections = average(marks, value.rows - 1 / value.q)
    skewness = float(average(value.weights, projections**3))  # two inputs have one pair, but can be mirrored
    return level, closest, by_pairs, skewness


def step_noise(trace: Array) -> Array:
    """The noise that one step adds to each column, from second differences, which ignore a drift."""
    return np.sqrt((np.diff(trace, 2, axis=0) ** 2).mean(axis=0) / 2)


def passing_noise(trace: Array) -> Array:
    """The same for a short trace on the move, from the median third difference, which ignores a bend."""
    return np.median(abs(np.diff(trace, 3, axis=0)), axis=0) / _MEDIAN_THIRD_DIFFERENCE


def memory(deviations: Array, lag: int = 1) -> float:
    """The relaxation time of the slowest column, by regression. The shape is (…, steps, columns).

    If x′ = (1 − 1/τ)·x + noise, then E x(x − x′) = E x²/τ. A longer `lag` sees past the quick modes, which
    smooth the series.
    """
    axes = tuple(range(deviations.ndim - 1))
    before, after = deviations[..., :-lag, :], deviations[..., lag:, :]
    restoring = (before * (before - after)).mean(axis=axes)
    times = lag * (before**2).mean(axis=axes) / np.maximum(restoring, LEVEL_ROUNDING**2)
    return float(times.max()) - (lag - 1) / 2


def is_stationary(trace: Array) -> bool:
    """Whether the latter half of a trace is many times as long as its memory, which no visible drift is."""
    half = trace[len(trace) // 2 :]
    times = tuning.STATIONARY_TIMES
    return len(half) >= times and len(half) >= times * memory(half - half.mean(axis=0))


def are_quiet(trace: Array) -> Array:
    """Which members have so little noise that nothing shows how fast they would return to rest."""
    return step_noise(main_levels(trace[-tuning.BLOCK :])) < tuning.QUIET


def is_due(length: int, least_gap: int) -> bool:
    """Whether to judge a trace of this length. A long one is judged seldom, so judging costs little."""
    octave = 1 << length.bit_length()
    return length % max(least_gap, octave // (2 * tuning.JUDGEMENTS_PER_DOUBLING)) == 0
