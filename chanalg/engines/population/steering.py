"""Continuation by sampling: after each step the population is steered back to the held level.

The strength is 1 − Z, which a population knows far better than its χ². The rough stage is one short chain.
A finer one is a full study, with replicas and rounds of growing size.
"""

from __future__ import annotations

import functools
import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from chanalg.common import progress
from chanalg.common.settings import Settings
from chanalg.engines.continuation import (
    Continuation,
    Estimate,
    Held,
    Probe,
    Quantity,
    Stage,
    level_of,
    strength_at,
)
from chanalg.engines.population import tuning
from chanalg.engines.population.estimation import Study
from chanalg.engines.population.planning import plan
from chanalg.engines.population.replica import Replica
from chanalg.engines.population.rounds import coverage_factor
from chanalg.engines.population.sample import Population, Sampler, State, average
from chanalg.engines.population.settling import Follower
from chanalg.engines.population.workers import Workers
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Fix, Map, Node
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import Count

# Budgets.
_BREADTH = 4
_FINEST = 6e-4  # of a growth: a few seconds' sampling
_ROUGH_SWEEPS, _MOST_ROUGH_SWEEPS = 12, 96  # that are averaged; half as many go before
_REFINEMENTS = 7
_AIM, _SHARPEST_CUT = 0.8, 0.25  # a refinement aims at this share of the tolerance, and cuts no more at once
_OVERSHOOT = 1.5  # of the looks that would just reach a strength
_CLEAR_GAP, _LINEAR_GAP = 20, 0.5  # a usable separation, in standard errors and in levels
_SETTLING_SAFETY = 1.5  # on the last change of the power method's rate
_FREE_STEPS = 12  # of the power method
_SWEEP_WORK = 2e5  # the overhead of a sweep, in the sampler's units

_ROUGH_BIAS = 0.01  # of one chain's growth: over twice the most seen against full studies
_FAR = 0.5  # a growth so large that only its sign matters
_SEPARATION = 0.12  # of two levels: large beside the noise, and small enough to be linear
_DITHER = 3e-5  # without any noise, the tests of a steady state would wait for the last digit
_LEAST_GROWTH_ERROR = 1e-6  # what a chain with no noise has left to settle after its first sweeps
_LEAST_EIGENVALUE_ERROR = 1e-3  # of the order of the separation's square
_REWEIGHTING = 2  # the largest factor on a weight; beyond it, another population is mixed in
_MOST_LOOKS = 1e6  # of a ★-power that strengthens a population
_LEAST_SHARE = 1e-9  # of a part of a mixture
_LEAST_CHANGE = 1e-13  # relative, of a strength: less is rounding
_SHIFT_BISECTIONS = 60  # which take any gap between levels to rounding
_LEAST_RELAXATION = 2  # derived: a state holds the last two steps
_KEPT_SHARE = 1 / 3  # derived: of the step before, which damps a swing of any gain under 3


_STRENGTH = Measure(
    "strength(A: channel)", lambda rows: Population(rows, np.empty(len(rows)), True).deficits, tuned=True
)


class HeldReplica(Replica):
    """It observes the strength that a step gave, and then each probe's terms for the state steered back."""

    def __init__(self, f: Node, level: float, probes: Sequence[Probe], sampler: Sampler) -> None:
        assert isinstance(f, Map)
        super().__init__(_loop(f), (), sampler)
        self.f, self.level, self.image_strength = f, level, strength_at(level)
        terms = [(reading, term) for reading, probe in enumerate(probes, 1) for term in probe(f)]
        self._terms = [term for _, term in terms]
        self._sums = np.zeros((1 + len(terms), 1 + len(probes)))
        self._sums[0, 0] = 1
        for column, (reading, term) in enumerate(terms, 1):
            self._sums[column, reading] = term.weight

    @property
    def state(self) -> State:
        return self.followers[self.channel].state

    def _probed(self) -> Iterator[tuple[Population, Measure]]:
        """The terms are sampled together, so the noise of what they share cancels in their sum."""
        channels = tuple(term.channel for term in self._terms)
        values = self._run(channels, dict(zip(self.f.variables, self.state, strict=True)))
        return zip(values, (term.measure for term in self._terms), strict=True)

    def columns(self) -> list[tuple[Population, Measure]]:
        return [(min(self.state, key=strength_of), _STRENGTH), *self._probed()]

    def observe(self) -> Array:
        averages = (self.algebra.average_rows(value, [measure])[0] for value, measure in self._probed())
        return np.array([self.image_strength, *averages])

    def summed(self, columns: Array, absolute: bool = False) -> Array:
        return columns @ (abs(self._sums) if absolute else self._sums)

    def start_from(self, state: State | None = None) -> None:
        state = state or [Population.erasure(variable.q) for variable in self.f.variables]
        self._latest = self.brought_to(state, self.level)[0]
        self.followers[self.channel] = Follower(self._latest)

    def sweep(self) -> None:
        self.sampler.spend(_SWEEP_WORK)
        follower = self.followers[self.channel]
        steered, strengths = self.brought_to(self._step(self.f, self.state), self.level)
        # Steering can overshoot in the shape, as for colouring under an erasure survey, so it is damped.
        pairs = zip(self._latest, steered, strict=True)
        follower.state = [self.algebra.mix([_KEPT_SHARE, 1 - _KEPT_SHARE], pair) for pair in pairs]
        self._latest, self.image_strength = steered, statistics.fmean(strengths)
        follower.trace.append(
            [level_of(own) + _DITHER * self.sampler.generator.normal() for own in strengths]
        )

    def relaxation(self) -> float:
        return max(super().relaxation(), _LEAST_RELAXATION)

    def settle(self) -> None:
        self.start_from()
        for _ in range(_ROUGH_SWEEPS // 2):  # the start has the shape of an erasure channel
            self.sweep()
        follower = self.followers[self.channel]
        del follower.trace[:]
        while not follower.has_paused():
            progress.report("following the fixed points")
            self.sweep()

    def brought_to(self, state: State, level: float) -> tuple[State, list[float]]:
        """The state changed to have this level, and the strengths that its members had."""
        strengths = [strength_of(value) for value in state]
        return list(map(self._steered, state, strengths, _shifted(strengths, level))), strengths

    def _steered(self, state: Population, mean: float, target: float) -> Population:
        """A population of the strength `mean`, changed to have the target."""
        if abs(target - mean) <= _LEAST_CHANGE * target or target < tuning.WEAKEST_SYMMETRIC:
            return state
        listed = state.listed()
        strengths = np.append(np.ones(len(listed) - len(state)), state.deficits)
        # Reweighting is smooth through 0, so noise leaves no bias. It treats all strong posteriors alike.
        tilt = strengths / (strengths + mean + math.ulp(0))
        tilt -= average(listed.weights, tilt)
        leverage = float(average(listed.weights, tilt * strengths))
        reached = mean
        if leverage > mean / _MOST_LOOKS > 0:
            # As far as the weights allow, so that the change is continuous; a mixture does the rest.
            wanted = (target - mean) / leverage
            changes = wanted * tilt
            excess = max(changes.max() / (_REWEIGHTING - 1), changes.min() / (1 / _REWEIGHTING - 1), 1)
            state = Population(
                listed.rows, listed.weights * (1 + changes / excess), state.symmetric
            ).balanced()
            reached += (target - mean) / excess
            if excess == 1:
                return state
        other = self._beyond(state, reached, target)
        share = (target - reached) / (strength_of(other) - reached or 1)
        share = min(max(share, _LEAST_SHARE), 1 - _LEAST_SHARE * target)
        return self.algebra.mix([1 - share, share], [state, other])

    def _beyond(self, state: Population, strength: float, target: float) -> Population:
        """A population on the other side of the target: Trivial, a ★-power of this one, or else Id."""
        if strength >= target:
            return Population.erasure(state.q)
        if strength > target / _MOST_LOOKS:
            looks = _OVERSHOOT * math.log1p(-target) / math.log1p(-strength)  # Z multiplies under ★
            return self.algebra.power(state, Count(math.ceil(looks)))
        return Population.identity(state.q)

    def separations(self) -> Array:
        """How far apart two populations are at each free step, from starts on either side of this one."""
        pair = [self.brought_to(self.state, self.level + side * _SEPARATION / 2)[0] for side in (-1, 1)]
        gaps = [_SEPARATION]
        for _ in range(_FREE_STEPS):
            pair = [self._step(self.f, state) for state in pair]
            gaps.append(level_of(strength_of(*pair[1])) - level_of(strength_of(*pair[0])))
        return np.array(gaps)


def strength_of(*state: Population) -> float:
    """The mean of its members' strengths."""
    return statistics.fmean(
        math.exp(value.log_unrevealed) * average(value.weights, value.deficits)
        - math.expm1(value.log_unrevealed)
        for value in state
    )


def _shifted(strengths: Sequence[float], level: float) -> list[float]:
    """The strengths with one number added to all their levels, so that their mean has this level."""
    levels, target = [level_of(strength) for strength in strengths], strength_at(level)
    low, high = level - max(levels), level - min(levels)

    def after(shift: float) -> list[float]:
        return [strength_at(max(own + shift, tuning.LEAST_LOG)) for own in levels]

    for _ in range(_SHIFT_BISECTIONS if low < high else 0):
        middle = (low + high) / 2
        low, high = (middle, high) if sum(after(middle)) < target * len(levels) else (low, middle)
    return after(low)


def _loop(f: Node) -> Node:
    assert isinstance(f, Map)
    return Fix(f, tuple(build.identity(variable.q) for variable in f.variables))


def _growth(image: Estimate, level: float) -> Estimate:
    """From the strength of the image. Near a fixed point, that is the held strength."""
    strength = strength_at(level)
    scale = max(strength * (1 - strength), image.value * (1 - image.value))
    return Estimate(level_of(image.value) - level, image.error / scale + _LEAST_GROWTH_ERROR)


class _Chain(Stage):
    """One short chain for each hold, from the population at the nearest level."""

    scatter = 1

    def __init__(self, f: Node, probes: Sequence[Probe], settings: Settings) -> None:
        self.probes, self.size = probes, plan(_loop(f), settings).size
        self.workers = Workers(settings.seed, 1)
        self._held: dict[tuple[Node, float], Held] = {}
        self._states: dict[float, State] = {}

    def replica(self, f: Node, level: float, probes: Sequence[Probe]) -> HeldReplica:
        return HeldReplica(f, level, probes, self.workers.sampler(self.size, math.inf))

    def hold(self, f: Node, level: float) -> Held:
        if (f, level) not in self._held:
            progress.report("following the fixed points")
            self._held[f, level] = self._run(f, level)
        return self._held[f, level]

    def _run(self, f: Node, level: float) -> Held:
        replica = self.replica(f, level, self.probes)
        usable = [
            other
            for other, state in self._states.items()
            if all(value.symmetric for value in state) == f.symmetric
        ]
        nearest = min(usable, key=lambda other: abs(other - level), default=None)
        replica.start_from(None if nearest is None else self._states[nearest])
        series = replica.record(_ROUGH_SWEEPS // 2, _ROUGH_SWEEPS // 4)[0]
        if abs(level_of(series[:, 0].mean()) - level) < _FAR:
            series = np.concatenate([series, replica.record(0, _ROUGH_SWEEPS - len(series))[0]])
            while _drifts(series[:, 0]) and len(series) < _MOST_ROUGH_SWEEPS:
                series = replica.record(0, 2 * len(series))[0]
            self._states[round(level, 1)] = replica.state
        series = replica.summed(series)
        errors = 3 * series.std(axis=0, ddof=1) / math.sqrt(len(series))
        image, *averages = map(Estimate, series.mean(axis=0).tolist(), errors.tolist())
        return Held(_growth(image, level), lambda: averages, lambda: Estimate(1, math.inf))


def _drifts(series: Array) -> bool:
    """Whether the two halves differ by three standard errors of a series with no memory."""
    earlier, later = np.array_split(series, 2)
    noise = np.diff(series).std() * math.sqrt(2 / len(series))
    return bool(abs(later.mean() - earlier.mean()) > 3 * noise + _LEAST_GROWTH_ERROR * series.mean())


class _Studies(Stage):
    """Each hold is a study, refined until its growth is within `tolerance`. `achieved` is the last error."""

    scatter = 1

    def __init__(self, probes: Sequence[Probe], settings: Settings) -> None:
        self.probes, self.settings, self.tolerance, self.achieved = probes, settings, math.inf, math.inf
        self._studies: dict[tuple[Node, float], Study] = {}

    def hold(self, f: Node, level: float) -> Held:
        if (f, level) not in self._studies:
            new_pilot = functools.partial(HeldReplica, f, level, self.probes)
            self._studies[f, level] = Study(_loop(f), self.settings, new_pilot)
        study, strength = self._studies[f, level], strength_at(level)
        tolerance = self.tolerance * strength * (1 - strength)
        values, noise, bias = study.estimate()
        errors = noise + bias
        if errors[0] > tolerance:
            values, errors = study.refine(tolerance, only=0)
        image, *averages = map(Estimate, values.tolist(), errors.tolist())
        growth = _growth(image, level)
        self.achieved = growth.error
        return Held(growth, lambda: averages, lambda: _spectral_radius(study))


def _spectral_radius(study: Study) -> Estimate:
    """By the power method, for as long as the separation is both linear and clear of the noise."""
    latest = study.latest
    tasks = [replica.separations for replica in latest.replicas if isinstance(replica, HeldReplica)]
    entries, work = latest.size * study.pilot.channel.q, 2 * _FREE_STEPS * latest.sweep_work
    gaps = np.concatenate([study.workers.run(tasks, entries, work) for _ in range(2)])
    mean, noise = gaps.mean(axis=0), gaps.std(axis=0, ddof=1) / math.sqrt(len(gaps))
    usable = (mean > _CLEAR_GAP * noise) & (mean < _LINEAR_GAP)
    last = max(int(np.argmin(np.append(usable, False))) - 1, 1)
    # The rate over the last third of those steps; that over the third before shows what is left to settle.
    span = max(last // 3, 1)
    late = abs(mean[last] / mean[last - span]) ** (1 / span)
    early = abs(mean[last - span] / mean[last - 2 * span]) ** (1 / span) if last > 1 else 0
    ratios = gaps[:, last] / mean[last] - gaps[:, last - span] / mean[last - span]
    spread = coverage_factor(len(gaps) - 1) * late / span * ratios.std(ddof=1) / math.sqrt(len(gaps))
    return Estimate(late, spread + _SETTLING_SAFETY * abs(late - early) + _LEAST_EIGENVALUE_ERROR)


class PopulationContinuation(Continuation):
    method, bias, breadth, finest = "population", _ROUGH_BIAS, _BREADTH, _FINEST
    rough: _Chain

    def __init__(self, f: Node, probes: Sequence[Probe], settings: Settings) -> None:
        self.rough, self._probes, self._settings = _Chain(f, probes, settings), probes, settings

    def window(self, f: Node) -> tuple[float, float]:
        assert isinstance(f, Map)
        step = self.rough.replica(f, 0, ()).algebra.function_each(f)
        ends = (
            [end(variable.q) for variable in f.variables] for end in (Population.erasure, Population.identity)
        )
        bottom, top = (level_of(strength_of(*step(end))) for end in ends)
        return bottom, top

    def refine(self, quantity: Quantity, tolerance: float, final: bool = True) -> list[Estimate]:
        """A quantity's error is taken to fall in proportion to that of the growths behind it."""
        stage = _Studies(self._probes, self._settings)
        found = quantity(stage)
        for _ in range(_REFINEMENTS):
            is_out_of_effort = stage.achieved > stage.tolerance
            if found[0].error <= tolerance or is_out_of_effort:
                break
            stage.tolerance = stage.achieved * max(_AIM * tolerance / found[0].error, _SHARPEST_CUT)
            found = quantity(stage)
        return list(found)
