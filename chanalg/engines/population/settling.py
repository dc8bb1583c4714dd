"""Following one noisy iteration to its limit."""

from __future__ import annotations

import math

import numpy as np

from chanalg.engines.population import additives, tuning
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.levels import (
    are_quiet,
    is_due,
    is_extreme,
    is_trivial,
    level_of,
    levels,
    main_levels,
    member_levels,
    memory,
    step_noise,
)
from chanalg.engines.population.sample import Population, State, Step
from chanalg.engines.population.tuning import BLOCK, LEVEL_ROUNDING
from chanalg.mathematics.distributions import Array

_RATE_STEPS = BLOCK // 2  # the end of a block, by when the shape has recovered from a jump


class Follower:
    """An iteration, with the trace of its levels.

    Where every channel in a step is weak, the level u changes by a small ρ(u) at each step, and ρ is known
    almost exactly. There, after each block of steps, u jumps by `gain`·ρ. The gain stays under half of
    Newton's, so a jump does not pass a fixed point, and the limit is that of plain iteration. A system
    may have several slow modes, so it takes no jumps.

    `strongest` is the strongest channel of the last step. An iteration is `absorbed` once a member has come
    so near to Trivial or Id, and they are fixed, that it was put there.

    If the map's Kesten–Stigum `ratio` is given, it and not the samples decides the fate of a very weak state.
    No step strengthens a channel by more than the factor `looks`.
    """

    def __init__(self, state: State, ratio: float | None = None, looks: float = math.inf) -> None:
        self.state, self.strongest, self.looks = state, state[0], looks
        self.trace: list[list[float]] = []
        self.gain, self.adapting, self.absorbed, self.ratio = 0.0, True, False, ratio
        self.depth = 0.0  # the steps of plain iteration that it stands for
        self.additive_gains: Array | None = None
        self._secant_start = self._last_block = (math.inf, 0.0)  # each a level and its rate
        self._newton_gain, self._last_jump = math.inf, 0

    @property
    def accelerated(self) -> bool:
        return self.gain >= BLOCK

    def _linear_rate(self) -> float:
        """The log of the ratio, if the state is so weak that nothing else can move it. Otherwise 0."""
        rate = math.log(self.ratio) if self.ratio and not is_trivial(self.state[0]) else 0.0
        return rate if math.exp(level_of(self.strongest)) < tuning.LINEAR_SHARE * abs(rate) else 0.0

    def clone(self) -> Follower:
        """A copy that goes on from here at a fixed gain."""
        copy = Follower(self.state)
        copy.gain, copy.adapting, copy.additive_gains = self.gain, False, self.additive_gains
        return copy

    def has_paused(self) -> bool:
        """Whether the drift of the latest steps is lost in their noise."""
        stride, length = BLOCK if self.accelerated else 1, len(self.trace)
        # Members that move in turn would pass for noise in a short window.
        least = tuning.LEAST_WINDOW * min(len(self.state), tuning.MOST_TURNS)
        window = max(least, length // stride // tuning.PAUSE_WINDOWS)
        usable = length if self.accelerated else length - self._last_jump  # a jump would pass for noise
        if usable < 2 * window * stride or not is_due(length, stride) or self._linear_rate():
            return False
        trace = np.array(self.trace[-2 * window * stride :: stride])
        drift = trace[window:].mean(axis=0) - trace[:window].mean(axis=0)
        noise = math.sqrt(window) * step_noise(trace[-window - 2 :])  # as much as a random walk would have
        return bool((abs(drift) <= tuning.PAUSE_DEVIATIONS * noise + LEVEL_ROUNDING).all())

    def relaxation(self) -> float:
        """A first guess at the relaxation time, in sweeps, from the end of the approach."""
        if self.absorbed and is_extreme(*self.state):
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
        if self.additive_gains is None:
            self.additive_gains = additives.gains(algebra, step, self.state)
        if self.additive_gains.any():
            image, self.strongest = algebra.watching(step, additives.cleared(algebra, self.state))
            self.state = additives.at_limit(algebra, self.additive_gains, image)
        else:
            self.state, self.strongest = algebra.watching(step, self.state)
        self.trace.append(levels(self.state))
        self.depth += 1 + self.accelerated * self.gain / BLOCK

    def _jump(self, algebra: PopulationAlgebra, step: Step) -> None:
        recent = main_levels(self.trace[-_RATE_STEPS - 2 :])
        rates = (recent[-1] - recent[-1 - _RATE_STEPS]) / _RATE_STEPS
        noises = step_noise(recent) / math.sqrt(_RATE_STEPS) + LEVEL_ROUNDING
        if self.adapting and len(self.trace) >= tuning.SHAPE_STEPS:
            if known := self._linear_rate():
                rates[0], noises[0] = known, 0.0
            if (end := self._absorbing_end(step, rates, noises)) is not None:
                self.state, self.gain, self.absorbed = end, 0, True
                return
        if self.adapting and len(self.state) == 1:
            self._adapt(recent[-1, 0], rates[0], noises[0])
        if self.accelerated:
            jump = np.clip(self.gain * rates[0], -tuning.LONGEST_JUMP, tuning.LONGEST_JUMP)
            self.state, self._last_jump = algebra.rescaled(self.state, math.expm1(jump)), len(self.trace)

    def _absorbing_end(self, step: Step, rates: Array, noises: Array) -> State | None:
        """The state with members put at Trivial or Id, if they stay there and the others are at rest."""
        present = member_levels(self.state)
        repels = self.ratio is not None and self.ratio > 1
        reach = np.minimum(level_of(self.strongest), present + math.log(self.looks))
        falling = (rates < 0) & (reach < tuning.VANISHED) & (not repels)
        rising = (rates > 0) & (present > tuning.SATURATED)
        resting = abs(rates) <= tuning.DEVIATIONS * noises
        if not (falling | rising).any() or not (falling | rising | resting).all():
            return None
        end = [
            Population.erasure(value.q) if falls else Population.identity(value.q) if rises else value
            for value, falls, rises in zip(self.state, falling, rising, strict=True)
        ]
        stays = member_levels(step(end)) == member_levels(end)
        return end if stays[falling | rising].all() else None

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


def comes_to_rest(algebra: PopulationAlgebra, step: Step, state: State, trace: Array) -> bool:
    """Whether a state that has stopped moving is at rest, and not moving by less than its rounding.

    Noise shows the restoring force in the replicas' spread. Without noise, the state is displaced, and it
    must come back. What it could still drift is noted for the error.
    """
    quiet = are_quiet(trace) & [not is_extreme(value) for value in state]
    if not quiet.any():
        return True
    rate = _restoring_rate(step, state, algebra.rescaled(state, -tuning.DISPLACEMENT), quiet)
    if rate < tuning.LEAST_RESTORING:
        return False
    # A change of level is a larger relative change of a tiny Z.
    in_z = 1 + math.exp(member_levels(state)[quiet].max())
    algebra.omissions.drift = max(algebra.omissions.drift, in_z * LEVEL_ROUNDING / rate)
    return True


def _restoring_rate(step: Step, state: State, displaced: State, members: Array) -> float:
    """The share of the gap between two runs that a step closes, once the quick modes have died out."""

    def present_gap() -> float:
        return float(abs(member_levels(state) - member_levels(displaced))[members].max())

    first = gap = present_gap()
    rate = math.inf
    for _ in range(tuning.MOST_RETURN_BLOCKS):
        for _ in range(BLOCK):
            state, displaced = step(state), step(displaced)
        earlier_gap, gap = gap, present_gap()
        earlier_rate, rate = rate, math.log(earlier_gap / max(gap, LEVEL_ROUNDING)) / BLOCK
        is_steady = tuning.STEADY_RATE * earlier_rate < rate < earlier_rate / tuning.STEADY_RATE
        if is_steady or gap < tuning.RETURNED * first or abs(rate) < tuning.LEAST_RESTORING:
            break
    return rate
