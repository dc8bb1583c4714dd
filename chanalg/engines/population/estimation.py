"""From replicas to numbers with errors: how long to run, at what size, and when to trust the result."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population.planning import REPLICAS, plan
from chanalg.engines.population.replica import Replica, Workers
from chanalg.engines.population.sample import Population, Sampler, average
from chanalg.engines.population.settling import BLOCK, ROUNDING, Follower, memory, step_noise
from chanalg.engines.protocol import Request
from chanalg.errors import ComputeError, NotConverged

_SKIPPED, _KEPT = 1.5, 2.5  # sweeps of a round, in relaxation times
_CACHED_ENTRIES = 1 << 19  # of a population, beyond which random reads slow down


def three_sigma(freedom: int) -> float:
    """The quantile of Student's t that covers as much as 3σ does, for 7 or more degrees."""
    return 3 + 7.5 / freedom + 17.25 / freedom**2 + 40 / freedom**3


class Unsettled(Exception):
    """The noise or the bias of this size of population may have chosen the fixed point."""


class Round:
    """Replicas of one size, with their measures and levels: arrays of replicas × sweeps × columns."""

    def __init__(self, study: Study, parents: list[Replica], size: int) -> None:
        limit = study.plan.effort.sampling + study.plan.effort.settling
        self.replicas = [parent.clone(study.workers.sampler(size, limit / 4)) for parent in parents]
        self.study, self.size = study, size
        self.measures = np.empty((len(parents), 0, len(study.request.measures)))
        self.levels = np.empty((len(parents), 0, 2 * len(study.scout.followers)))
        self.extend(max(1, round(_KEPT * study.relaxation)), math.ceil(_SKIPPED * study.relaxation))

    @property
    def sweep_work(self) -> float:
        return sum(replica.sampler.work for replica in self.replicas) / self.levels.shape[1]

    def extend(self, kept: int, skipped: int = 0) -> None:
        study = self.study
        each = self.sweep_work if self.levels.shape[1] else study.row_work * self.size * len(self.replicas)
        tasks = [functools.partial(replica.record, skipped, kept) for replica in self.replicas]
        records = study.workers.run(tasks, self.size * (study.request.channel.q + 8), each * (skipped + kept))
        measures, levels = map(np.array, zip(*records, strict=True))
        study.check_basin(levels)
        if not np.isfinite(measures).all():
            raise ComputeError("a measure depends on entries of the posterior that are too small for a float")
        self.measures = np.concatenate([self.measures, measures], axis=1)
        self.levels = np.concatenate([self.levels, levels], axis=1)

    def equilibrate(self) -> None:
        """Go on until the replicas have forgotten their past and their mean neither drifts nor oscillates."""
        study = self.study
        while study.relaxation:
            sweeps, kept = self.levels.shape[1], self.measures.shape[1]
            common = self.levels.mean(axis=0)
            deviations = self.levels - common
            expected = deviations[:, -kept:].var(axis=1).mean(axis=0) / REPLICAS + 100 * ROUNDING**2
            needed = (_SKIPPED + _KEPT) * memory(deviations[:, -min(sweeps, 2 * kept) :])
            if needed <= 1.4 * sweeps and (common[-kept:].var(axis=0) <= 8 * expected).all():
                return
            study.check_effort()
            total = math.ceil(min(max(needed, 1.5 * sweeps), 2 * sweeps))
            study.relaxation = max(study.relaxation, total / (_SKIPPED + _KEPT))
            self.extend(total - sweeps)
            self.measures = self.measures[:, -round(total * _KEPT / (_SKIPPED + _KEPT)) :]

    def summary(self) -> tuple[Array, Array]:
        """Each measure's mean and three standard errors, which batches of a long run make steadier."""
        series = self.measures
        mean = series.mean(axis=(0, 1))
        scale = abs(mean) + 1e-305  # the square of a tiny value would underflow
        batches = max(1, min(8, int(series.shape[1] / max(5 * self.study.relaxation, 1))))
        means = np.concatenate(
            [part.mean(axis=1) for part in np.array_split(series / scale, batches, axis=1)]
        )
        overlap = 1.5 * (batches - 1) * self.study.relaxation / series.shape[1]  # neighbours are correlated
        spread = means.std(axis=0, ddof=1) * math.sqrt(1 + overlap)
        return mean, three_sigma(len(means) - 1) * scale * spread / math.sqrt(len(means))


class Study:
    """One scout finds the fixed points. Its clones then sample in rounds of growing size.

    The standard error comes from the spread of independent replicas, so it includes their autocorrelation.
    The bias is of order 1/size, so the last two rounds measure it.
    """

    def __init__(self, request: Request, scout: Callable[[Sampler], Replica] | None = None) -> None:
        self._new_scout = scout or functools.partial(Replica, request.channel, request.measures)
        self.request, self.plan = request, plan(request.channel, request.settings)
        self.workers = Workers(request.settings.seed, self.plan.threads)
        size = self.plan.size
        while True:
            try:
                self._send_scout(size)
                self.latest = Round(self, [self.scout] * REPLICAS, size)
                self.latest.equilibrate()
                shrink = 8 if request.channel.symmetric and size >= 512 else 4
                self.previous = Round(self, [self.scout] * (2 * REPLICAS // shrink), size // shrink)
                return
            except Unsettled:
                size *= 4
                self.check_effort(3 * self.workers.work if size <= self.plan.largest else math.inf)

    def _send_scout(self, size: int) -> None:
        sampler = self.workers.sampler(size, self.plan.effort.settling)
        self.scout = self._new_scout(sampler)
        self.scout.settle()
        followers = self.scout.followers.values()
        if any(_crept(follower, sampler.size) for follower in followers):
            raise Unsettled
        states = [state.listed() for state in (self.scout.sample(), *(f.state for f in followers))]
        self._strong = [_chance_of_strong(state) for state in states]
        self.relaxation = max(map(_relaxation, followers), default=0.0)
        self.row_work = (
            sampler.work / max((len(f.trace) for f in followers), default=1) + 1e5
        ) / sampler.size

    def check_effort(self, coming: float | None = None) -> None:
        if self.workers.work + (self.workers.work if coming is None else coming) > self.plan.effort.settling:
            raise NotConverged(
                "the population reached no steady state: it oscillates, or is too close to a threshold",
                hint=None if self.request.settings.tol else "with a tolerance (--tol) it works for longer",
            )

    def check_basin(self, levels: Array) -> None:
        """Every replica must stay near where the scout paused."""
        traces = [np.array(follower.trace[-BLOCK:]) for follower in self.scout.followers.values()]
        if traces:
            paused = np.concatenate(traces, axis=1)
            if (abs(levels - paused[-1]) > 0.25 + 20 * step_noise(paused)).any():
                raise Unsettled

    def estimate(self) -> tuple[Array, Array, Array]:
        """Each measure's value, three standard errors, and a bound on its bias."""
        values, noise = self.latest.summary()
        bias = abs(self.previous.measures.mean(axis=(0, 1)) - values) / (
            self.latest.size / self.previous.size - 1
        )
        return (
            values,
            np.hypot(noise, self._unseen(values)),
            1.2 * bias + self._floor(values) + self._collisions(values),
        )

    def _floor(self, values: Array) -> Array:
        """Rounding, and what no sample can show."""
        floor = abs(values) * 1e-11 * (1 + self.relaxation) + 1e-299
        rising = np.array([measure.direction >= 0 for measure in self.request.measures])
        floor += rising * (1e-10 * np.sqrt(abs(values)) + 1e-22)  # near Trivial, π − 1/q has few digits
        if any(follower.snapped for follower in self.scout.followers.values()):
            floor += 1e-9 * self.request.channel.q
        return floor

    def _scale(self, values: Array) -> Array:
        """The distance from Trivial or from Id, whichever is less. Samples are drawn in proportion to it."""
        q = self.request.channel.q
        ends = np.array([np.full(q, 1 / q), np.eye(1, q)[0]])
        with np.errstate(all="ignore"):  # a measure need not be defined at Id
            extremes = np.array([measure.function(ends) for measure in self.request.measures], float)
        sampled = any(replica.sampler.has_sampled for replica in self.latest.replicas)
        return sampled * np.fmin.reduce(abs(extremes - values[:, None]), axis=1)

    def _unseen(self, values: Array) -> Array:
        """What an event can do that is too rare to have been sampled: the rule of three."""
        scale, latest = self._scale(values), self.latest
        if any(replica.algebra.unresolved for replica in latest.replicas):
            scale = scale + math.log(2 * self.request.channel.q)
        return 3 * scale / (latest.size * REPLICAS * latest.measures.shape[1])

    def _collisions(self, values: Array) -> Array:
        """Where strong looks are rarer than 1/size, two seldom meet: a bias that both rounds share."""
        counts = self.latest.size * np.array(self._strong)
        chances = self._strong * np.exp(-counts / 8) / (1 + counts)
        return 2 * (1 + self.relaxation) * max(chances) * self._scale(values)

    def refine(self, only: int | None = None) -> tuple[Array, Array]:
        """Values and errors, within the tolerance if the effort allows. It may bind `only` one of them."""
        effort, tolerance = self.plan.effort, self.request.tolerance
        budget, chosen = effort.sampling, slice(None) if only is None else [only]
        allowance = self.workers.work / 2  # finding the fixed point is partly on top of the budget
        while True:
            values, noise, bias = self.estimate()
            answer, floor = (values, noise + bias), 3 * self._floor(values)
            values, noise, bias, floor = (column[chosen] for column in (values, noise, bias, floor))
            # A small value is wanted to two digits, even where the tolerance does not ask for them.
            wanted = np.maximum(np.minimum(tolerance, 0.02 * abs(values)), floor)
            kept, sweep_work = self.latest.measures.shape[1], self.latest.sweep_work
            if (noise + bias <= tolerance).all():
                budget = min(budget, 1.5e9)
            elif (noise / tolerance).max() > math.sqrt(4 * effort.sampling / (kept * sweep_work)):
                budget = effort.hopeless
            affordable = (budget + allowance - self.workers.work) / sweep_work
            if (noise + bias <= wanted).all() or affordable < kept / 2:
                return answer
            factor = np.clip(1.05 * (noise / np.maximum(wanted - bias, wanted / 2)).max(), 1.15, 5.5) ** 2
            biased = bool(((bias > 0.6 * wanted) & (bias > 0.5 * noise)).any())
            try:
                self._grow(min(factor * kept, affordable), affordable, biased)
            except Unsettled:
                self.check_effort(math.inf)

    def _grow(self, sweeps: float, affordable: float, biased: bool) -> None:
        """Take as many samples as so many sweeps of this size: in a larger round, if it is worth starting."""
        latest, kept = self.latest, self.latest.measures.shape[1]
        fresh = (_SKIPPED + 2 * _KEPT) * self.relaxation or 2
        largest = min(self.plan.largest, math.inf if biased else _CACHED_ENTRIES / self.request.channel.q)
        growth = min(max(sweeps / fresh, 4 * biased), affordable / fresh, largest / latest.size)
        if growth >= 3:
            self.previous, self.latest = latest, Round(self, latest.replicas, int(growth * latest.size))
        else:
            latest.extend(math.ceil(max(sweeps - kept, kept / 4)))


def _chance_of_strong(state: Population) -> float:
    """The weight of the posteriors that are far stronger than the average, each counted by (1 − Z)²."""
    deficits = state.features[0]
    return float(average(state.weights, deficits**2 * (deficits > 20 * average(state.weights, deficits))))


def _relaxation(follower: Follower) -> float:
    """In sweeps. The approach from the start to within the noise takes some seven of them."""
    if follower.accelerated:
        return 3 * BLOCK
    return 1 if follower.snapped else max(1, len(follower.trace) / 7)


def _crept(follower: Follower, size: int) -> bool:
    """Whether it crossed a bottleneck so slowly that a bias of order 1/size could have opened it."""
    levels = np.array(follower.trace)[::BLOCK, 0]
    speeds = abs(np.diff(levels)) / BLOCK
    slow = np.maximum(speeds[:-1], speeds[1:]) < 0.5 * np.exp(np.minimum(levels[:-2], 0)) / size
    return bool((slow & (abs(levels[2:] - levels[-1]) > 0.5)).any())
