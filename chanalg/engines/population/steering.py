"""Stochastic continuation: hold one measure of the iterate, and steer the parameter until it holds itself.

After each step the population is brought back to the held value. That removes the slow or unstable mode, so
the iteration settles quickly even at a turning point. The *growth* is what the step had added, on the logit
scale. The parameter is moved against it, and where it averages to 0 the population is a fixed point.
"""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from chanalg import progress
from chanalg.distributions import Array
from chanalg.engines.population.estimation import Study, three_sigma
from chanalg.engines.population.replica import Replica
from chanalg.engines.population.sample import LEAST_LOG, Population, Sampler, average
from chanalg.engines.population.settling import Follower, levels
from chanalg.engines.protocol import Request, Steered, Steering
from chanalg.graph import build
from chanalg.graph.node import Node
from chanalg.laws import Count
from chanalg.results import Number
from chanalg.settings import Settings

_GAIN = 0.6  # the share of Newton's step that the parameter takes
_LAG = 4  # sweeps between its steps: it may act mostly through the sweeps that follow, as a survey does
_PROBE = 0.03  # a change of logit that is large beside the noise, and small enough to be linear
_DITHER = 3e-5  # without any noise, the tests of a steady state would wait for the last digit
_building = threading.Lock()  # a family may be any Python function


class _FarOff(Exception):
    """The parameter would have to lie so far beyond the ends that there is no point in measuring where."""


class SteeredReplica(Replica):
    """In place of the held measure, it observes the parameter at which the growth would have been 0."""

    def __init__(self, steering: Steering, channel: Node, sampler: Sampler) -> None:
        super().__init__(channel, steering.measures, sampler)
        self.steering = steering
        self.top = float(steering.measures[0].function(np.eye(1, channel.q))[0])
        self.held = self.logit(steering.value)
        self.x = self.root = float(np.clip(steering.guess, *steering.ends))
        self.slope, self._adrift = 0.0, True
        self._built = math.nan, channel

    def logit(self, value: float) -> float:
        return math.log(max(value, 1e-300) / max(self.top - value, 1e-14))

    def sample(self) -> Population:
        return self.followers[self.channel].state

    def observe(self) -> Array:
        return np.array([self.root, *self.algebra.average(self.sample())[1:]])

    def step_at(self, x: float) -> Callable[[Population], Population]:
        self.sampler.spend(2e5)
        if x != self._built[0]:
            with _building:
                self._built = x, self.steering.family(Fraction(x))
        return self.algebra.function(self._built[1])

    def _evaluate(self, state: Population) -> tuple[Population, Array, float]:
        state = state.listed()
        values = np.asarray(self.steering.measures[0].function(state.rows), float).clip(0)
        return state, values, float(average(state.weights, values))

    def size_of(self, state: Population) -> float:
        return self.logit(self._evaluate(state)[2])

    def brought_to(self, state: Population, logit: float) -> tuple[Population, float]:
        """The population changed to have this size, and the size that it had."""
        target = self.top / (1 + math.exp(-logit))
        listed, values, mean = self._evaluate(state)
        # Reweighting is smooth through 0, so noise leaves no bias. It treats all strong posteriors alike.
        shape = values / (values + mean + 1e-300)
        shape -= average(listed.weights, shape)
        leverage = float(average(listed.weights, shape * values))
        factors = 1 + (target - mean) / max(leverage, 1e-300) * shape
        if leverage > 1e-6 * target and 0.5 < factors.min() <= factors.max() < 2:
            reweighted = Population(listed.rows, listed.weights * factors, state.symmetric)
            return reweighted.balanced(), self.logit(mean)
        if target / 1e6 < mean < target:
            other = self.algebra.power(state, Count(math.ceil(1.5 * target / mean)))
        else:
            other = Population.erasure(state.q, 0 if mean >= target else 2 * LEAST_LOG)
        share = min(max((target - mean) / (self._evaluate(other)[2] - mean or 1), 1e-9), 1 - 1e-9)
        return self.algebra.mix([1 - share, share], [state, other]), self.logit(mean)

    def sweep(self) -> None:
        follower = self.followers[self.channel]
        before = self.size_of(follower.state) if self._adrift else self.held
        follower.state, after = self.brought_to(self.step_at(self.x)(follower.state), self.held)
        self._adrift = abs(after - self.held) > 0.1  # then it may not have been brought all the way
        self.root = self.x - (after - before + _DITHER * self.sampler.generator.normal()) / self.slope
        follower.trace.append((levels(follower.state)[0], self.root * self.slope))
        if len(follower.trace) % _LAG == 0:
            root = sum(scaled for _, scaled in follower.trace[-_LAG:]) / (_LAG * self.slope)
            self.x = self._towards(self.x + _GAIN * (root - self.x))

    def _towards(self, x: float) -> float:
        """Never more than halfway to an end, where the map may be degenerate."""
        low, high = self.steering.ends
        return min(max(x, (self.x + low) / 2), (self.x + high) / 2)

    def _bracket(self) -> None:
        """Bisect until the growth is small enough to steer by."""
        low, high = self.steering.ends
        growth = functools.cache(lambda x: self._trial(x)[-1])
        for _ in range(40):
            if abs(growth(self.x)) < 0.7:
                return
            low, high = (
                (self.x, high) if (growth(self.x) < 0) == (growth(low) < growth(high)) else (low, self.x)
            )
            self.x = (low + high) / 2
            if growth(low) * growth(high) > 0:
                return

    def _measure_slope(self) -> None:
        """By a difference, narrowed until the growth is linear across it."""
        for _ in range(6):
            reach = 3 * _PROBE / abs(self.slope) if self.slope else 0.05 * abs(self.x) or 1e-3
            left, right = self._towards(self.x - reach), self._towards(self.x + reach)
            rise = float((self._trial(right) - self._trial(left)).mean())
            self.slope = (rise or 1e-12) / (right - left or 1e-300)
            if abs(rise) < 10 * _PROBE:
                return

    def _trial(self, x: float) -> Array:
        """The growths of a block of steps at x, from the present state."""
        step, state, sizes = self.step_at(x), self.sample(), []
        for _ in range(_LAG):
            state, size = self.brought_to(step(state), self.held)
            sizes.append(size)
        return np.array(sizes) - self.held

    def settle(self) -> None:
        start = self.brought_to(Population.erasure(self.channel.q), self.held)[0]
        follower = self.followers[self.channel] = Follower(start)
        self._bracket()
        for _ in range(_LAG):  # the start has the shape of an erasure channel, which would mislead the slope
            follower.state = self.brought_to(self.step_at(self.x)(follower.state), self.held)[0]
        for block in range(60):
            if block % 2 == 0:
                self._measure_slope()
            before = self.x
            for _ in range(_LAG):
                self.sweep()
            if block >= 2 and abs((self.x - before) * self.slope) < _PROBE / 3:
                break
        if abs((self.root - np.clip(self.root, *self.steering.ends)) * self.slope) > 5 * _PROBE:
            raise _FarOff(self.root, self.slope)
        del follower.trace[:-_LAG]
        while not follower.has_paused():
            progress.report("following the fixed points")
            self.sweep()

    def separations(self, steps: int) -> Array:
        """How far apart two populations are at each free step, from starts on either side of this one."""
        step = self.step_at(self.x)
        pair = [self.brought_to(self.sample(), self.held + side)[0] for side in (-2 * _PROBE, 2 * _PROBE)]
        gaps = [4 * _PROBE]
        for _ in range(steps):
            pair = [step(state) for state in pair]
            gaps.append(self.size_of(pair[1]) - self.size_of(pair[0]))
        return np.array(gaps)


def steer(steering: Steering, settings: Settings) -> Steered:
    f = steering.family(Fraction(max(steering.ends, key=abs)))
    channel = Node("fix", "channel", f.q, (f, build.identity(f.q)))
    request = Request(channel, steering.measures, steering.tolerance, settings)
    try:
        study = Study(request, functools.partial(SteeredReplica, steering, channel))
    except _FarOff as far:
        root, slope = far.args
        return Steered(Number(root, abs(root - np.clip(root, *steering.ends)), "population", f.q), slope)
    assert isinstance(study.scout, SteeredReplica)
    values, noise, bias = study.estimate()
    errors = noise + bias
    beyond = abs(values[0] - np.clip(values[0], *steering.ends))
    if beyond <= errors[0] and errors[0] > steering.tolerance:
        values, errors = study.refine(only=0)
    errors[0] += beyond  # extrapolation rests on a rough slope
    units = [None, *(measure.unit for measure in steering.measures[1:])]
    numbers = [
        Number(v, e, "population", f.q, unit) for v, e, unit in zip(values, errors, units, strict=True)
    ]
    return Steered(numbers[0], study.scout.slope, numbers[1:], lambda: _eigenvalue(study))


def _eigenvalue(study: Study) -> Number:
    """By the power method, for as long as the separation is both linear and clear of the noise."""
    latest = study.latest
    tasks = [functools.partial(r.separations, 12) for r in latest.replicas if isinstance(r, SteeredReplica)]
    entries, work = latest.size * study.request.channel.q, 24 * latest.sweep_work
    gaps = np.concatenate([study.workers.run(tasks, entries, work) for _ in range(2)])
    mean, noise = gaps.mean(axis=0), gaps.std(axis=0, ddof=1) / math.sqrt(len(gaps))
    usable = (mean > 20 * noise) & (mean < 16 * _PROBE)
    last = max(int(np.argmin(np.append(usable, False))) - 1, 1)
    span = max(last // 3, 1)
    late = abs(mean[last] / mean[last - span]) ** (1 / span)
    early = abs(mean[last - span] / mean[last - 2 * span]) ** (1 / span) if last > 1 else 0
    ratios = gaps[:, last] / mean[last] - gaps[:, last - span] / mean[last - span]
    spread = three_sigma(len(gaps) - 1) * late / span * ratios.std(ddof=1) / math.sqrt(len(gaps))
    return Number(late, spread + 1.5 * abs(late - early) + 1e-3, "population", study.request.channel.q)
