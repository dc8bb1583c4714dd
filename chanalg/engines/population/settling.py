"""Following one noisy iteration to its limit."""

from __future__ import annotations

import math

import numpy as np

from chanalg.engines.population import tuning
from chanalg.engines.population.algebra import PopulationAlgebra, Step
from chanalg.engines.population.levels import (
    TOP,
    is_due,
    is_extreme,
    is_quiet,
    is_trivial,
    level_of,
    levels,
    memory,
    step_noise,
)
from chanalg.engines.population.sample import Population
from chanalg.engines.population.tuning import BLOCK, LEVEL_ROUNDING
from chanalg.mathematics.distributions import Array

_RATE_STEPS = BLOCK // 2  # the end of a block, by when the shape has recovered from a jump
_MARKER = 2.0**300  # an additive measure that dwarfs any other, and that a float multiplies exactly


class Follower:
    """An iteration, with the trace of its levels.

    Where every channel in a step is weak, the level u changes by a small ρ(u) at each step, and ρ is known
    almost exactly. There, after each block of steps, u jumps by `gain`·ρ. The gain stays under half of
    Newton's, so a jump does not pass a fixed point, and the limit is that of plain iteration.

    `strongest` is the strongest channel of the last step. An iteration is `absorbed` once it has come so near
    to Trivial or Id, and they are fixed, that it was put there.

    If the map's Kesten–Stigum `ratio` is given, it and not the samples decides the fate of a very weak state.
    """

    def __init__(self, state: Population, ratio: float | None = None) -> None:
        self.state = self.strongest = state
        self.trace: list[tuple[float, ...]] = []
        self.gain, self.adapting, self.absorbed, self.ratio = 0.0, True, False, ratio
        self.depth = 0.0  # the steps of plain iteration that it stands for
        self.additive_gain: float | None = None
        self._secant_start = self._last_block = (math.inf, 0.0)  # each a level and its rate
        self._newton_gain, self._last_jump = math.inf, 0

    @property
    def accelerated(self) -> bool:
        return self.gain >= BLOCK

    def _linear_rate(self) -> float:
        """The log of the ratio, if the state is so weak that nothing else can move it. Otherwise 0."""
        rate = math.log(self.ratio) if self.ratio and not is_trivial(self.state) else 0.0
        return rate if math.exp(level_of(self.strongest)) < tuning.LINEAR_SHARE * abs(rate) else 0.0

    def clone(self) -> Follower:
        """A copy that goes on from here at a fixed gain."""
        copy = Follower(self.state)
        copy.gain, copy.adapting, copy.additive_gain = self.gain, False, self.additive_gain
        return copy

    def has_paused(self) -> bool:
        """Whether the drift of the latest steps is lost in their noise."""
        stride, length = BLOCK if self.accelerated else 1, len(self.trace)
        window = max(tuning.LEAST_WINDOW, length // stride // tuning.PAUSE_WINDOWS)
        usable = length if self.accelerated else length - self._last_jump  # a jump would pass for noise
        if usable < 2 * window * stride or not is_due(length, stride) or self._linear_rate():
            return False
        trace = np.array(self.trace[-2 * window * stride :: stride])
        drift = trace[window:].mean(axis=0) - trace[:window].mean(axis=0)
        noise = math.sqrt(window) * step_noise(trace[-window - 2 :])  # as much as a random walk would have
        return bool((abs(drift) <= tuning.PAUSE_DEVIATIONS * noise + LEVEL_ROUNDING).all())

    def relaxation(self) -> float:
        """A first guess at the relaxation time, in sweeps, from the end of the approach."""
        if self.absorbed:
            return 1
        if self.accelerated:
            return tuning.ACCELERATED_RELAXATION
        trace = np.array(self.trace)
        far = np.flatnonzero(abs(trace - trace[-1]).max(axis=1) > tuning.APPROACH_LEVELS)
        approach = max(len(trace) - far.max(initial=0), BLOCK)
        least, most = approach / tuning.MOST_APPROACH_TIMES, approach / tuning.LEAST_APPROACH_TIMES
        tail = trace[-math.ceil(approach - most) :]
        return max(1, least, min(tuning.MEMORY_MARGIN * memory(tail - tail.mean(axis=0)), most))

    def advance(self, algebra: PopulationAlgebra, step: Step) -> None:
        if self.trace and len(self.trace) % BLOCK == 0 and (self.adapting or self.accelerated):
            self._jump(algebra, step)
        if self.additive_gain is None:
            self.additive_gain = additive_gain(algebra, step, self.state.q)
        if self.additive_gain:
            self.state = self.state.revised(self.state.log_unrevealed, np.zeros(len(algebra.additive)))
        self.state, self.strongest = algebra.watching(step, self.state)
        if self.additive_gain:
            self.state = self.state.revised(self.state.log_unrevealed, self._additive_limit(algebra))
        self.trace.append(levels(self.state))
        self.depth += 1 + self.accelerated * self.gain / BLOCK

    def _additive_limit(self, algebra: PopulationAlgebra) -> Array:
        """The solution of a = gain·a + b, where b is what the last step made of a = 0."""
        assert self.additive_gain is not None
        if is_trivial(self.state):
            return np.zeros(len(algebra.additive))
        if self.additive_gain >= 1:
            return np.array([math.copysign(math.inf, measure.direction) for measure in algebra.additive])
        return algebra.additive_of(self.state) / (1 - self.additive_gain)

    def _jump(self, algebra: PopulationAlgebra, step: Step) -> None:
        recent = np.array(self.trace[-_RATE_STEPS - 2 :])[:, 0]
        rate = (recent[-1] - recent[-1 - _RATE_STEPS]) / _RATE_STEPS
        noise = float(step_noise(recent)) / math.sqrt(_RATE_STEPS) + LEVEL_ROUNDING
        if self.adapting:
            if len(self.trace) >= tuning.SHAPE_STEPS and (known := self._linear_rate()):
                rate, noise = known, 0.0
            if (end := self._absorbing_end(step, rate)) is not None:
                self.state, self.gain, self.absorbed = end, 0, True
                return
            self._adapt(recent[-1], rate, noise)
        if self.accelerated:
            jump = np.clip(self.gain * rate, -tuning.LONGEST_JUMP, tuning.LONGEST_JUMP)
            self.state, self._last_jump = algebra.rescaled(self.state, math.expm1(jump)), len(self.trace)

    def _absorbing_end(self, step: Step, rate: float) -> Population | None:
        if self.absorbed or len(self.trace) < tuning.SHAPE_STEPS:
            return None
        repels = self.ratio is not None and self.ratio > 1
        if rate < 0 and not repels and level_of(self.strongest) < tuning.VANISHED:
            trivial = Population.erasure(self.state.q)
            return trivial if is_trivial(step(trivial)) else None
        if rate > 0 and level_of(self.state) > tuning.SATURATED:
            identity = Population.identity(self.state.q)
            return identity if level_of(step(identity)) == TOP else None
        return None

    def _adapt(self, level: float, rate: float, noise: float) -> None:
        """Double the gain while the rate is clear of its noise, within the bounds that keep a jump safe."""
        moved, change = level - self._secant_start[0], rate - self._secant_start[1]
        if abs(moved) > tuning.LEAST_SECANT:
            self._secant_start = level, rate
            self._newton_gain = abs(moved) / max(abs(change), LEVEL_ROUNDING)
        elif (last := self._last_block)[0] < math.inf:
            # A rate that has hardly changed shows that a steep secant was only the start's transient.
            most_change = abs(rate - last[1]) + tuning.CLEAR_RATE * noise + LEVEL_ROUNDING
            self._newton_gain = max(self._newton_gain, abs(level - last[0]) / most_change)
        self._last_block = level, rate
        if abs(rate) > tuning.CLEAR_RATE * noise:
            self.gain = max(2 * self.gain, BLOCK)
        self.gain = min(
            self.gain, self._newton_gain / 2, tuning.LONGEST_JUMP / max(abs(rate), LEVEL_ROUNDING)
        )
        if level_of(self.strongest) > tuning.WEAK or len(self.trace) == BLOCK:
            self.gain = 0


def additive_gain(algebra: PopulationAlgebra, step: Step, q: int) -> float:
    """The factor by which a step multiplies an additive measure, along the paths that meet no ∘.

    Such a measure can go on growing when the samples no longer change, so it is followed in closed form.
    """
    if not algebra.additive:
        return 0.0
    image = step(Population.erasure(q).revised(0, np.full(len(algebra.additive), _MARKER)))
    gain = 0.0 if image.additive is None else float(np.nan_to_num(image.additive[0] / _MARKER))
    if abs(gain - 1) < tuning.GAIN_ROUNDING:
        return 1.0
    return gain if gain > tuning.GAIN_ROUNDING else 0.0


def comes_to_rest(algebra: PopulationAlgebra, step: Step, state: Population, trace: Array) -> bool:
    """Whether a state that has stopped moving is at rest, and not moving by less than its rounding.

    Noise shows the restoring force in the replicas' spread. Without noise, the state is displaced, and it
    must come back. What it could still drift is noted for the error.
    """
    if is_extreme(state) or not is_quiet(trace):
        return True
    rate = _restoring_rate(step, state, algebra.rescaled(state, -tuning.DISPLACEMENT))
    if rate < tuning.LEAST_RESTORING:
        return False
    in_z = 1 + math.exp(level_of(state))  # a change of level is a larger relative change of a tiny Z
    algebra.omissions.drift = max(algebra.omissions.drift, in_z * LEVEL_ROUNDING / rate)
    return True


def _restoring_rate(step: Step, state: Population, displaced: Population) -> float:
    """The share of the gap between two runs that a step closes, once the quick modes have died out."""
    first = gap = abs(level_of(state) - level_of(displaced))
    rate = math.inf
    for _ in range(tuning.MOST_RETURN_BLOCKS):
        for _ in range(BLOCK):
            state, displaced = step(state), step(displaced)
        earlier_gap, gap = gap, abs(level_of(state) - level_of(displaced))
        earlier_rate, rate = rate, math.log(earlier_gap / max(gap, LEVEL_ROUNDING)) / BLOCK
        is_steady = tuning.STEADY_RATE * earlier_rate < rate < earlier_rate / tuning.STEADY_RATE
        if is_steady or gap < tuning.RETURNED * first or abs(rate) < tuning.LEAST_RESTORING:
            break
    return rate
