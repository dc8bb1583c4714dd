"""From replicas to numbers with errors: how long to run, at what size, and when to trust the result."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np

from chanalg.common.errors import NotConverged
from chanalg.common.settings import Settings
from chanalg.engines.population import costs, moments, tuning
from chanalg.engines.population.allowances import Allowances
from chanalg.engines.population.basins import Unsettled
from chanalg.engines.population.planning import deep_iterates, plan
from chanalg.engines.population.replica import Replica
from chanalg.engines.population.rounds import Round
from chanalg.engines.population.sample import Sampler
from chanalg.engines.population.tuning import KEPT_TIMES, REPLICAS, ROUND_SLACK, SIZE_STEP, SKIPPED_TIMES
from chanalg.engines.population.workers import Workers
from chanalg.extension.definitions import Measure
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array

_ROUND_TIMES = SKIPPED_TIMES + KEPT_TIMES


class Study:
    """One pilot run finds the fixed points. Its clones then sample in rounds of growing size.

    The standard error comes from the spread of independent replicas, so it includes their autocorrelation.
    The bias falls with the size, so the last two rounds measure it.
    """

    def __init__(self, channel: Node, settings: Settings, new_pilot: Callable[[Sampler], Replica]) -> None:
        self.settings, self.plan = settings, plan(channel, settings)
        self.workers = Workers(settings.seed, self.plan.threads)
        size = self.plan.size
        while True:
            self.pilot = new_pilot(self.workers.sampler(size, self.plan.effort.settling))
            try:
                self._settle(size)
                return
            except Unsettled:
                size *= SIZE_STEP
                if size > self.plan.largest or self.pilot.deep:
                    self._give_up()
                self._check_effort((SIZE_STEP - 1) * self.workers.work)

    def _settle(self, size: int) -> None:
        self.pilot.settle()
        self._allowances = Allowances(self.pilot)
        self._set_relaxation(self.pilot.relaxation())
        sweeps = max((len(follower.trace) for follower in self.pilot.followers.values()), default=1)
        self._row_work = (self.pilot.sampler.work / sweeps + costs.SWEEP) / size

        self.latest = self._round([self.pilot] * REPLICAS, size)
        self._equilibrate()
        self.pilot.check_folds(self.relaxation)
        self.previous = self._round([self.pilot], size // SIZE_STEP)

    def _round(self, parents: Sequence[Replica], size: int) -> Round:
        limit = (self.plan.effort.sampling + self.plan.effort.settling) / REPLICAS
        replicas = [parent.clone(self.workers.sampler(size, limit)) for parent in parents]
        made = Round(self.workers, self.pilot, replicas, self._row_work)
        # The noise and the bias of a smaller parent take longer to forget.
        skipped = SKIPPED_TIMES + max(math.log(size / parents[0].sampler.size), 0)
        made.extend(max(2, round(KEPT_TIMES * self.relaxation)), math.ceil(skipped * self.relaxation))
        return made

    def _equilibrate(self) -> None:
        """Go on until the replicas have forgotten their past and their mean neither drifts nor oscillates."""
        latest = self.latest
        while self.relaxation:
            needed = _ROUND_TIMES * latest.memory(lag=math.ceil(self.relaxation / 2))
            if needed <= ROUND_SLACK * latest.sweeps and not latest.is_moving():
                return
            if latest.is_cycling():
                raise NotConverged("the iteration has no limit: it oscillates")
            self._check_effort(self.workers.work)
            total = math.ceil(np.clip(needed, ROUND_SLACK * latest.sweeps, 2 * latest.sweeps))
            self._set_relaxation(max(self.relaxation, total / _ROUND_TIMES))
            latest.extend(total - latest.sweeps)
            latest.keep_last(round(total * KEPT_TIMES / _ROUND_TIMES))

    def _set_relaxation(self, sweeps: float) -> None:
        self.pilot.check_room(tuning.FORGOTTEN_TIMES * sweeps)
        self.relaxation = sweeps

    def _check_effort(self, coming: float) -> None:
        if self.workers.work + coming > self.plan.effort.settling:
            self._give_up()

    def _give_up(self) -> NoReturn:
        raise NotConverged(
            "the population reached no steady state: it oscillates, or is too close to a threshold",
            hint=None if self.settings.tol else "with a tolerance (--tol) it works for longer",
        )

    def estimate(self) -> tuple[Array, Array, Array]:
        """Each measure's value, its noise at the engine's confidence, and a bound on its bias."""
        latest, allowances = self.latest, self._allowances
        values, noise = latest.summary(self.relaxation)
        # If the bias is c/size^order, the two sizes differ by this multiple of the larger one's.
        has_ties = self.pilot.summed(allowances.kinked, absolute=True) * (not self.pilot.channel.symmetric)
        order = np.where(has_ties, tuning.TIE_BIAS_ORDER, tuning.BIAS_ORDER)
        multiple = (latest.size / self.previous.size) ** order - 1
        measured = tuning.BIAS_MARGIN * abs(self.previous.readings.mean(axis=(0, 1)) - values) / multiple
        bias = np.maximum(measured, self._allowed(allowances.shared_bias))
        return (
            values,
            np.hypot(noise, self._allowed(allowances.unseen)),
            bias + self._allowed(allowances.floor),
        )

    def _allowed(self, allowance: Callable[[Array, Round, float], Array]) -> Array:
        """An allowance for each reading, from those of the measures in it."""
        means = self.latest.measures.mean(axis=(0, 1))
        return self.pilot.summed(allowance(means, self.latest, self.relaxation), absolute=True)

    def refine(self, tolerance: float, only: int | None = None) -> tuple[Array, Array]:
        """Values and errors, within the tolerance if the effort allows. It may bind `only` one of them."""
        chosen = slice(None) if only is None else [only]
        allowance = self.workers.work / 2  # settling is partly on top
        while True:
            values, noise, bias = self.estimate()
            infinite = self.pilot.summed(self.latest.infinite)
            noise, bias = np.where(infinite, 0, (noise, bias))
            answer = np.where(infinite, infinite, values), noise + bias
            noise, bias, wanted = noise[chosen], bias[chosen], self._wanted(values, tolerance)[chosen]
            affordable = (
                self._budget(noise, bias, tolerance) + allowance - self.workers.work
            ) / self.latest.sweep_work
            if (noise + bias <= wanted).all() or affordable < self.latest.kept / 2:
                return answer
            try:
                shared = self._allowed(self._allowances.shared_bias)[chosen]
                self._improve(noise, bias, shared, wanted, affordable)
            except Unsettled:
                self._give_up()

    def _wanted(self, values: Array, tolerance: float) -> Array:
        """The error to aim at. A small value is given some digits, even if the tolerance asks for none."""
        digits = np.where(abs(values) < tolerance, tuning.TINY_VALUE_DIGITS, tuning.SMALL_VALUE_DIGITS)
        reachable = tuning.FLOOR_MULTIPLE * self._allowed(self._allowances.floor)
        return np.maximum(np.minimum(tolerance, digits * abs(values)), reachable)

    def _budget(self, noise: Array, bias: Array, tolerance: float) -> float:
        """Less is spent once the tolerance is met, or when it is plainly out of reach."""
        effort = self.plan.effort
        if (noise + bias <= tolerance).all():
            return tuning.POLISHING_WORK
        reachable_cut = math.sqrt(effort.sampling / (self.latest.kept * self.latest.sweep_work))
        return (
            effort.hopeless
            if (noise / tolerance).max() > tuning.HOPELESS * reachable_cut
            else effort.sampling
        )

    def _improve(self, noise: Array, bias: Array, shared: Array, wanted: Array, affordable: float) -> None:
        """Sample whichever round most limits the error. `shared` is the part of the bias that is sure to
        fall as the size grows. At most `affordable` more sweeps are taken.
        """
        latest, previous = self.latest, self.previous
        is_doubtful = (bias > noise / 2) & (bias > tuning.MEASURED_EXCESS * shared)
        if previous.samples < tuning.PREVIOUS_SHARE * latest.samples and is_doubtful.any():
            previous.extend(2 * previous.kept)  # the bias may be only the noise of its estimate
            return
        room = np.maximum(wanted - bias, wanted / 2)
        cut = np.clip(tuning.OVERSHOOT * (noise / room).max(), tuning.LEAST_NOISE_CUT, tuning.MOST_NOISE_CUT)
        sweeps = min(cut**2 * latest.kept, affordable)

        # So many sweeps of this size hold as many samples as a fresh round that is `growth` times as large.
        fresh = (SKIPPED_TIMES + ROUND_SLACK * KEPT_TIMES) * self.relaxation or KEPT_TIMES
        cached = tuning.CACHED_ENTRIES / self.pilot.channel.q / latest.size
        growth = min(sweeps / max(fresh, tuning.LEAST_SWEEPS), cached)
        reachable = np.maximum(wanted, noise * math.sqrt(latest.kept / affordable))
        if (excess := float((shared / reachable).max())) > tuning.BIAS_SHARE:
            needed = max(excess / tuning.AIMED_BIAS_SHARE, tuning.LEAST_GROWTH)
            growth = _on_the_way(latest.size, needed) or max(growth, needed)
        elif ((bias > tuning.BIAS_SHARE * wanted) & (bias > noise / 2) & (noise > 2 * (wanted - bias))).any():
            growth = max(growth, SIZE_STEP)
        growth = min(growth, affordable / fresh, self.plan.largest / latest.size)
        if growth >= tuning.LEAST_GROWTH:
            self.previous, self.latest = latest, self._round(latest.replicas, int(growth * latest.size))
        else:
            latest.extend(math.ceil(max(sweeps - latest.kept, tuning.LEAST_EXTENSION * latest.kept)))


def _on_the_way(size: int, growth: float) -> float | None:
    """The growth to a round between this size and a far one. None if the far one is taken at once.

    Matching every moment cuts the noise by more than a smaller sample can foretell, so the far size is chosen
    from such a round. That costs little, since its noise takes fewer sweeps to forget.
    """
    to_matched = moments.MOMENTS * tuning.ROWS_PER_MOMENT / size
    if growth > tuning.MOST_GROWTH or SIZE_STEP < to_matched < growth / tuning.LEAST_GROWTH:
        return max(growth / SIZE_STEP**2, to_matched, SIZE_STEP)
    return None


def study_of(channel: Node, measures: Sequence[Measure], settings: Settings) -> Study:
    """A deep `iterate` is followed like a `fix`, if it has settled long before its last step."""
    new_pilot = functools.partial(Replica, channel, measures)
    if deep := deep_iterates(channel):
        with suppress(NotConverged):
            return Study(channel, settings, functools.partial(new_pilot, deep=deep))
    return Study(channel, settings, new_pilot)
