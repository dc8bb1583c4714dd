"""Following one noisy iteration to its limit."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population.sample import LEAST_LOG, Population
from chanalg.engines.program import Algebra

Step = Callable[[Population], Population]

ROUNDING = 1e-12  # a change of a level that means nothing
BLOCK = 8  # sweeps between jumps
WEAK = math.log(0.05)  # the level below which an iteration is accelerated
VANISHED = math.log(1e-10)  # and below which, if it is still falling, it has reached Trivial
SATURATED = math.log(21)  # the same for Id: Z is under 1e-9


def levels(value: Population) -> tuple[float, float]:
    """log(−log Z), which resolves both Trivial and Id; and that of the closest two inputs that differ."""
    mean = closest = value.log_z
    if not value.symmetric:
        closest = value.pair_logs.max(where=value.pair_logs < 1e-24 * mean, initial=mean)
    return _level(mean + value.hidden), _level(closest + value.hidden)


def _level(log_z: float) -> float:
    return math.log(min(max(-log_z, 1e-28), -LEAST_LOG))


def step_noise(trace: Array) -> Array:
    """The noise that one step adds to each column, from second differences, which ignore a drift."""
    return np.sqrt((np.diff(trace, 2, axis=0) ** 2).mean(axis=0) / 2)


def memory(deviations: Array, lag: int = 1) -> float:
    """The relaxation time of the slowest column, by regression. The shape is (…, steps, columns).

    A longer `lag` sees past the quick modes, which smooth the series.
    """
    axes = tuple(range(deviations.ndim - 1))
    before = deviations[..., :-lag, :]
    restoring = (before * (before - deviations[..., lag:, :])).mean(axis=axes)
    times = lag * (before**2).mean(axis=axes) / np.maximum(restoring, ROUNDING**2)
    return float(times.max()) - (lag - 1) / 2


def is_stationary(trace: Array) -> bool:
    """Whether the latter half of a trace is many times as long as its memory, which no slow drift is."""
    half = trace[len(trace) // 2 :]
    return len(half) >= 16 and len(half) >= 16 * memory(half - half.mean(axis=0))


class Follower:
    """An iteration, with the trace of its levels.

    Near Trivial the level u changes by a small ρ(u) at each step, and ρ is known almost exactly.
    There, after each block of steps, u jumps by `gain`·ρ. The gain stays under half of Newton's, so a jump
    does not pass a fixed point, and the limit is that of plain iteration.
    """

    def __init__(self, state: Population) -> None:
        self.state = state
        self.trace: list[tuple[float, float]] = []
        self.gain, self.adapting, self.snapped = 0.0, True, False
        self.depth = 0.0  # the steps of plain iteration that it stands for
        self._anchor, self._newton = (math.inf, 0.0), math.inf

    @property
    def accelerated(self) -> bool:
        return self.gain >= BLOCK

    def clone(self) -> Follower:
        """A copy that goes on from here at a fixed gain."""
        copy = Follower(self.state)
        copy.gain, copy.adapting = self.gain, False
        return copy

    def has_paused(self) -> bool:
        """Whether the drift of the latest steps is lost in their noise. A long trace is seldom judged."""
        stride, length = BLOCK if self.accelerated else 1, len(self.trace)
        window = max(4, length // stride // 6)
        if length < 2 * window * stride or length % max(stride, 1 << length.bit_length() >> 6):
            return False
        trace = np.array(self.trace[-2 * window * stride :: stride])
        drift = trace[window:].mean(axis=0) - trace[:window].mean(axis=0)
        return bool(
            (abs(drift) <= 1.5 * math.sqrt(window) * step_noise(trace[-window - 2 :]) + ROUNDING).all()
        )

    def relaxation(self) -> float:
        """In sweeps, from the end of the approach. That takes at most some ten of them in all."""
        if self.accelerated or self.snapped:
            return 3 * BLOCK if self.accelerated else 1
        trace = np.array(self.trace)
        far = np.flatnonzero(abs(trace - trace[-1]).max(axis=1) > 1)
        length = max(len(trace) - far.max(initial=0), BLOCK)
        tail = trace[-2 * length // 3 :]
        return max(1, length / 10, min(1.15 * memory(tail - tail.mean(axis=0)), length / 3))

    def has_crept(self, size: int) -> bool:
        """Whether it crossed a bottleneck so slowly that a bias of order 1/size could have opened it."""
        levels = np.array(self.trace)[::BLOCK, 0]
        speeds = abs(np.diff(levels)) / BLOCK
        slow = np.maximum(speeds[:-1], speeds[1:]) < 0.5 * np.exp(np.minimum(levels[:-2], 0)) / size
        return bool((slow & (abs(levels[2:] - levels[-1]) > 0.5)).any())

    def advance(self, algebra: Algebra[Population], step: Step) -> None:
        if self.trace and len(self.trace) % BLOCK == 0 and (self.adapting or self.accelerated):
            self._jump(algebra)
        self.state = step(self.state)
        self.trace.append(levels(self.state))
        self.depth += 1 + self.accelerated * self.gain / BLOCK

    def _jump(self, algebra: Algebra[Population]) -> None:
        recent = np.array(self.trace[-6:])[:, 0]
        level, rate = recent[-1], (recent[-1] - recent[-5]) / 4
        if self.adapting:
            arrived = (level < VANISHED and rate < 0) or (level > SATURATED and rate > 0)
            if arrived and len(self.trace) >= 4 * BLOCK and not self.snapped:
                self.state = Population.erasure(self.state.q, 2 * LEAST_LOG if rate > 0 else 0)
                self.gain, self.snapped = 0, True
                return
            self._adapt(level, rate, float(step_noise(recent)) / 2 + ROUNDING)
        if self.accelerated:
            # Fewer or more looks, on average exp(gain·rate) of them.
            change = min(max(math.expm1(min(self.gain * rate, 1)), -0.5), 0.99)
            other = algebra.star([self.state] * 2) if change > 0 else Population.erasure(self.state.q)
            if change:
                self.state = algebra.mix([1 - abs(change), abs(change)], [self.state, other])

    def _adapt(self, level: float, rate: float, noise: float) -> None:
        moved, change = level - self._anchor[0], rate - self._anchor[1]
        if abs(moved) > 0.02:  # a shorter secant would be mostly noise
            self._anchor, self._newton = (level, rate), abs(moved) / max(abs(change), ROUNDING)
        if abs(rate) > 16 * noise:
            self.gain = max(2 * self.gain, BLOCK)
        self.gain = min(self.gain, self._newton / 2, math.log(2) / max(abs(rate), ROUNDING))
        if level > WEAK or len(self.trace) == BLOCK:
            self.gain = 0


def limit(algebra: Algebra[Population], step: Step, start: Population) -> Population:
    """One sample of the limit, for a `fix` inside another map, which has no replicas to be judged by."""
    follower = Follower(start)
    while (
        len(follower.trace) % max(BLOCK, 1 << len(follower.trace).bit_length() >> 4)
        or not follower.trace
        or not is_stationary(np.array(follower.trace))
    ):
        follower.advance(algebra, step)
    return follower.state


def iterate(step: Step, state: Population, count: int) -> Population:
    """`count` steps, of which those long after the iteration became stationary are skipped."""
    trace: list[tuple[float, float]] = []
    check = 256
    while len(trace) < count:
        state = step(state)
        trace.append(levels(state) if count > 256 else (0, 0))
        if len(trace) == check:
            check *= 2
            if is_stationary(np.array(trace)):
                count = len(trace) + (count - len(trace)) % 60  # a short cycle keeps its phase
    return state
