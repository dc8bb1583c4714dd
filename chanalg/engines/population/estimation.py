"""From replicas to numbers with errors: how long to run, at what size, and when to trust the result."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population.planning import REPLICAS, deep_iterates, plan
from chanalg.engines.population.products import weight_of_ties
from chanalg.engines.population.replica import Replica, Workers
from chanalg.engines.population.sample import Population, Sampler, average
from chanalg.engines.population.settling import BLOCK, ROUNDING, Follower, memory, step_noise
from chanalg.engines.protocol import Request
from chanalg.errors import ComputeError, NotConverged

_SKIPPED, _KEPT = 1, 4  # sweeps of a round, in relaxation times
_SHRINK = 4  # the first round is compared with one this many times smaller
_BIAS_ORDER = 0.75  # the bias falls as 1/size in the end, but more slowly while rare outputs are missed
_MISSED = 0.06  # size × the relative bias of a step: the most seen against the lattice, with λ near 1
_FORGOTTEN = 20  # relaxation times, after which no trace of a start is left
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
        # The noise and the bias of a smaller parent take longer to forget.
        skipped = _SKIPPED + max(math.log(size / parents[0].sampler.size), 0)
        self.extend(max(2, round(_KEPT * study.relaxation)), math.ceil(skipped * study.relaxation))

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
            expected = deviations[:, -kept:].var(axis=1).mean(axis=0) / (REPLICAS - 1) + 100 * ROUNDING**2
            needed = (_SKIPPED + _KEPT) * memory(deviations, math.ceil(study.relaxation / 2))
            if needed <= 1.5 * sweeps and (common[-kept:].var(axis=0) <= 8 * expected).all():
                return
            study.check_effort()
            total = math.ceil(min(max(needed, 1.5 * sweeps), 2 * sweeps))
            study.set_relaxation(max(study.relaxation, total / (_SKIPPED + _KEPT)))
            self.extend(total - sweeps)
            self.measures = self.measures[:, -round(total * _KEPT / (_SKIPPED + _KEPT)) :]

    def summary(self) -> tuple[Array, Array]:
        """Each measure's mean and three standard errors, which batches of a long run make steadier."""
        series = self.measures
        mean = series.mean(axis=(0, 1))
        scale = abs(mean) + 1e-305  # the square of a tiny value would underflow
        batches = max(2, min(16, int(series.shape[1] / max(4 * self.study.relaxation, 1))))
        means = np.concatenate(
            [part.mean(axis=1) for part in np.array_split(series / scale, batches, axis=1)]
        )
        overlap = 1.5 * (batches - 1) * self.study.relaxation / series.shape[1]  # neighbours are correlated
        spread = means.std(axis=0, ddof=1) * math.sqrt(1 + overlap)
        return mean, three_sigma(len(means) - 1) * scale * spread / math.sqrt(len(means))


class Study:
    """One scout finds the fixed points. Its clones then sample in rounds of growing size.

    The standard error comes from the spread of independent replicas, so it includes their autocorrelation.
    The bias falls with the size, so the last two rounds measure it.
    """

    def __init__(self, request: Request, scout: Callable[[Sampler], Replica]) -> None:
        self._new_scout, self.request, self.plan = scout, request, plan(request.channel, request.settings)
        self.workers = Workers(request.settings.seed, self.plan.threads)
        size = self.plan.size
        while True:
            try:
                self._send_scout(size)
                self.latest = Round(self, [self.scout] * REPLICAS, size)
                self.latest.equilibrate()
                self.previous = Round(self, [self.scout], size // _SHRINK)
                return
            except Unsettled:
                size *= 4
                again = size <= self.plan.largest and not self.scout.deep
                self.check_effort(3 * self.workers.work if again else math.inf)

    def _send_scout(self, size: int) -> None:
        sampler = self.workers.sampler(size, self.plan.effort.settling)
        self.scout = self._new_scout(sampler)
        self.scout.settle()
        followers = self.scout.followers.values()
        if any(follower.has_crept(size) for follower in followers):
            raise Unsettled
        results = list(self.scout.samples())
        self._strong = [_chance_of_strong(s.listed()) for s in (*results, *(f.state for f in followers))]
        self._ties = max(map(weight_of_ties, results))
        self.set_relaxation(max(map(Follower.relaxation, followers), default=0.0))
        self.row_work = (
            sampler.work / max((len(f.trace) for f in followers), default=1) + 1e5
        ) / sampler.size

    def set_relaxation(self, sweeps: float) -> None:
        self.scout.check_room(_FORGOTTEN * sweeps)
        self.relaxation = sweeps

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
        shift = abs(self.previous.measures.mean(axis=(0, 1)) - values)
        measured = 1.2 * shift / ((self.latest.size / self.previous.size) ** _BIAS_ORDER - 1)
        scale = self._scale(values)
        bias = np.maximum(measured, self._shared_bias() * scale) + self._floor(values)
        return values, np.hypot(noise, self._unseen(scale)), bias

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

    def _unseen(self, scale: Array) -> Array:
        """What an event can do that is too rare to have been sampled: the rule of three."""
        latest, q = self.latest, self.request.channel.q
        tie = np.array([np.eye(1, q)[0], np.eye(2, q).mean(axis=0)])
        # The moments that are matched stand in for the ties that were missed, but not at a kink.
        kinks = [0 if m.smooth else np.ptp(m.function(tie)) for m in self.request.measures]
        scale = np.maximum(scale, self._ties * np.array(kinks, float) * (scale > 0))
        if any(replica.algebra.unresolved for replica in latest.replicas):
            scale = scale + math.log(2 * q)
        return 3 * scale / (latest.size * REPLICAS * latest.measures.shape[1])

    def _shared_bias(self) -> float:
        """Relative to the scale: a bias that the two rounds may share, so that their difference hides it.

        Both miss outputs that are rarer than 1/size. And where strong looks are so rare, two seldom meet.
        """
        counts = self.latest.size * np.array(self._strong)
        collisions = max(self._strong * np.exp(-counts / 8) / (1 + counts))
        return (1 + self.relaxation) * (_MISSED / self.latest.size + 2 * collisions)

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
            probed = self.previous.measures.shape[1]
            doubtful = len(self.previous.replicas) == 1 and probed < 2 * kept and (bias > noise).any()
            biased = bool(
                ((bias > 0.6 * wanted) & (bias > 0.5 * noise) & (noise > 2 * (wanted - bias))).any()
            )
            try:
                if doubtful:  # the bias may be only the noise of its estimate
                    self.previous.extend(2 * probed)
                else:
                    self._grow(min(factor * kept, affordable), affordable, biased)
            except Unsettled:
                self.check_effort(math.inf)

    def _grow(self, sweeps: float, affordable: float, biased: bool) -> None:
        """Take as many samples as so many sweeps of this size: in a larger round, if it is worth starting."""
        latest, kept = self.latest, self.latest.measures.shape[1]
        fresh = (_SKIPPED + 1.5 * _KEPT) * self.relaxation or 4
        largest = min(self.plan.largest, math.inf if biased else _CACHED_ENTRIES / self.request.channel.q)
        growth = min(max(sweeps / fresh, 4 * biased), affordable / fresh, largest / latest.size)
        if growth >= 3:
            self.previous, self.latest = latest, Round(self, latest.replicas, int(growth * latest.size))
        else:
            latest.extend(math.ceil(max(sweeps - kept, kept / 4)))


def study_of(request: Request) -> Study:
    """A deep `iterate` is followed like a `fix`, if it has settled long before its last step."""
    scout = functools.partial(Replica, request.channel, request.measures)
    if deep := deep_iterates(request.channel):
        with suppress(NotConverged):
            return Study(request, functools.partial(scout, deep=deep))
    return Study(request, scout)


def _chance_of_strong(state: Population) -> float:
    """The weight of the posteriors that are far stronger than the average, each counted by (1 − Z)²."""
    deficits = state.features[0]
    return float(average(state.weights, deficits**2 * (deficits > 20 * average(state.weights, deficits))))
