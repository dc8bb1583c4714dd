"""Independent replicas of one size, run side by side, and the noise of their mean."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from chanalg.common.errors import Unresolved
from chanalg.engines.population import basins, costs, tuning
from chanalg.engines.population.levels import is_stationary, memory
from chanalg.engines.population.replica import Replica
from chanalg.engines.population.workers import Workers
from chanalg.mathematics.distributions import Array


def coverage_factor(freedom: int) -> float:
    """The quantile of Student's t that covers as much as DEVIATIONS do, for 7 or more degrees.

    It is Fisher's expansion in 1/freedom (Abramowitz and Stegun, 26.7.5).
    """
    z = tuning.DEVIATIONS
    first = (z**3 + z) / 4
    second = (5 * z**5 + 16 * z**3 + 3 * z) / 96
    third = (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384
    return z + first / freedom + second / freedom**2 + third / freedom**3


class Round:
    """Replicas of one size, with their measures and levels: arrays of replicas × sweeps × columns.

    A measure that grows without bound is recorded as 0, and its sign is kept in `infinite`.
    """

    def __init__(
        self, workers: Workers, pilot: Replica, replicas: Sequence[Replica], row_work: float
    ) -> None:
        self.workers, self.pilot, self.replicas = workers, pilot, replicas
        self.size = replicas[0].sampler.size
        self.measures = self.levels = np.empty((len(replicas), 0, 0))
        self.infinite = np.zeros(())
        self._expected_sweep_work = row_work * self.size * len(replicas)

    @property
    def kept(self) -> int:
        """The sweeps at which each replica was measured."""
        return self.measures.shape[1]

    @property
    def samples(self) -> int:
        return self.size * len(self.replicas) * self.kept

    @property
    def sweeps(self) -> int:
        return self.levels.shape[1]

    @property
    def sweep_work(self) -> float:
        work = sum(replica.sampler.work for replica in self.replicas)
        return work / self.sweeps if self.sweeps else self._expected_sweep_work

    def extend(self, kept: int, skipped: int = 0) -> None:
        tasks = [functools.partial(replica.record, skipped, kept) for replica in self.replicas]
        entries = self.size * costs.row_entries(self.pilot.channel.q)
        records = self.workers.run(tasks, entries, self.sweep_work * (skipped + kept))
        measures, levels = map(np.array, zip(*records, strict=True))

        followers = self.pilot.followers.values()
        ends = np.cumsum([len(follower.trace[-1]) for follower in followers], dtype=int)
        for follower, own in zip(followers, np.split(levels, ends, axis=2), strict=False):
            basins.check_near(follower, own)
        if np.isnan(measures).any():
            raise Unresolved("a measure depends on numbers that are too small or too large for a float")
        self.infinite = np.where(np.isinf(measures[0, -1]), measures[0, -1], 0)
        measures = np.where(np.isinf(measures), 0, measures)
        if self.sweeps:
            measures = np.concatenate([self.measures, measures], axis=1)
            levels = np.concatenate([self.levels, levels], axis=1)
        self.measures, self.levels = measures, levels

    def keep_last(self, sweeps: int) -> None:
        self.measures = self.measures[:, -sweeps:]

    def memory(self, lag: int) -> float:
        """The relaxation time, from how long a replica stays apart from the others."""
        return memory(self.levels - self.levels.mean(axis=0), lag)

    def _moving(self, sweeps: int) -> Array:
        """The columns whose mean moved more over the last sweeps than independent noise explains."""
        levels = self.levels[:, -sweeps:]
        common = levels.mean(axis=0)
        expected = (levels - common).var(axis=1).mean(axis=0) / (len(levels) - 1)
        return common.var(axis=0) > tuning.OSCILLATING * (expected + tuning.RELATIVE_ROUNDING**2)

    def is_moving(self) -> bool:
        """Whether the replicas' mean drifts or oscillates."""
        return bool(self._moving(self.kept).any())

    def is_cycling(self) -> bool:
        """Whether it still moves at the end of a long run, in a cycle that has not even begun to die down."""
        if self.sweeps < tuning.LONGEST_OSCILLATION or not (moving := self._moving(self.sweeps // 4)).any():
            return False
        common = self.levels.mean(axis=0)[:, moving]
        common = common[:, [common[-self.kept :].var(axis=0).argmax()]]
        *_, earlier, later = (part.var() for part in np.array_split(common, 4))
        return is_stationary(common) and bool(later > tuning.UNDIMINISHED * earlier)

    @property
    def readings(self) -> Array:
        """The sums of measures that the replicas are read for. Noise that cancels in a sum is not counted."""
        return self.pilot.summed(self.measures)

    def summary(self, relaxation: float) -> tuple[Array, Array]:
        """Each reading's mean, and its noise at the engine's confidence, by the method of batch means."""
        readings = self.readings
        mean = readings.mean(axis=(0, 1))
        scale = abs(readings).max(axis=(0, 1)) + tuning.TINY  # the square of a tiny value would underflow
        shortest = max(tuning.BATCH_TIMES * relaxation, 1)
        batches = max(2, min(tuning.MOST_BATCHES, int(self.kept / shortest)))
        parts = np.array_split(readings / scale, batches, axis=1)
        means = np.concatenate([part.mean(axis=1) for part in parts])
        correlation = tuning.BATCH_OVERLAP * (batches - 1) * relaxation / self.kept  # of neighbouring batches
        standard_error = scale * means.std(axis=0, ddof=1) * math.sqrt((1 + correlation) / len(means))
        return mean, coverage_factor(len(means) - 1) * standard_error
