"""The error of a smooth measure: what the runs show, and then what they could all share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.settling import settled
from chanalg.engines.lattice.stepping import Stepping
from chanalg.engines.lattice.workload import Workload
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import length

Answer = tuple[float, float]  # a value and its error

_MERE_ROUNDING = 100 * tuning.ROUNDING


class Column(NamedTuple):
    """What is read from each run. `law` is how it behaves under ★, and `extent` half its range of values.

    The resolutions were balanced on the measures of a report. Nothing `is_known` of any other.
    """

    law: str | None = None
    is_known: bool = True
    extent: float = 1

    @classmethod
    def of(cls, measure: Measure, q: int, largest_q: int) -> Column:
        """For a channel with q inputs, whose graph may pass through a larger alphabet."""
        at_trivial, at_id = measure.extremes(q)
        extent = abs(at_id - at_trivial) / 2 if largest_q >= tuning.LEAST_DEAR_Q else 1
        return cls(measure.under_star, measure.tuned, extent if 1 < extent < math.inf else 1)

    @property
    def low_ratio_fall(self) -> float:
        """In log, for each unit of the period: a smooth function errs as the lowest node, Z as its root."""
        return {None: 1, "multiplicative": 1 / 2}.get(self.law, 0) * tuning.LOWEST_NODE[0]


class Estimator(NamedTuple):
    """For the finest run's algebra."""

    algebra: Stepping
    work: Workload

    def answer(self, by_period: Mapping[int, float], column: Column, enclosure: float) -> Answer:
        """From the runs in one basin. `enclosure` is a bound from biased runs, or else infinite."""
        law, is_known, extent = column
        algebra, values = self.algebra, list(by_period.values())
        value, relative = values[-1], law == "multiplicative"
        scale = abs(value) if relative else max(extent, abs(value))
        # The lattice errs in proportion to a product, and to a weak channel.
        unit = algebra.accuracy * (scale if relative else min(scale, tuning.WEAK_VALUE_FACTOR * abs(value)))
        least = tuning.LEAST_ERROR * unit
        shown = enclosure + least
        low_ratios = self.low_ratios(column, value)
        if len(values) > 1:
            differences = settled(values, [math.exp(-period) for period in by_period])
            by_chance = tuning.ERROR_OF_TWO_RUNS * algebra.gain * unit if len(values) == 2 else least
            if is_known:
                shown = min(differences + by_chance, self._if_usual(by_period, unit), shown)
            else:
                shown = max(differences + by_chance, _if_slow(by_period))
            if algebra.ends:  # a limit has mass at every depth, so no two runs share this error
                unmagnified = algebra.losses.of_low_ratios(law, value, 1)
                low_ratios = min(low_ratios, tuning.SLOW_SETTLING * abs(value - values[-2]) + unmagnified)
        shared = self._rounding(law, scale) + self._slack(relative, scale) + low_ratios
        shared += algebra.losses.of_rules / algebra.accuracy * algebra.gain * unit
        return value, shown + shared

    def _if_usual(self, by_period: Mapping[int, float], unit: float) -> float:
        """Behind soft kernels on many inputs the error is a steady multiple of e^−T, as two strides show."""
        is_soft = all(passage.floor >= tuning.HARD_FLOOR for passage in self.work.passages)
        if len(by_period) < 3 or not (is_soft and self.algebra.resolution.spare_depth):
            return math.inf
        strides = itertools.pairwise(list(by_period.items())[-3:])
        last = max(by_period)
        earlier, later = (abs(finer - value) * math.exp(t - last) for (t, value), (_, finer) in strides)
        shown = max(earlier / 2, later)  # the earlier one only guards against chance
        if shown > tuning.USUAL_ERROR * self.algebra.gain * unit:
            return math.inf
        by_chance, for_gain = tuning.ERROR_OF_THREE_RUNS
        return tuning.USUAL_SAFETY * shown + (by_chance + for_gain * self.algebra.gain) * unit

    def low_ratios(self, column: Column, value: float) -> float:
        algebra = self.algebra
        error = algebra.losses.of_low_ratios(column.law, value, self.work.looks * algebra.gain)
        # Only C feels them when it is read, and only on two inputs, where the nodes are lowered for it.
        is_spared = column.is_known and not column.law and algebra.symmetric and not algebra.resolution.deep
        return error - algebra.losses.reading * is_spared

    def _rounding(self, law: str | None, scale: float) -> float:
        algebra = self.algebra
        repeats = max(algebra.gain, algebra.repeats[None], algebra.repeats.get(law, 1))
        rounding = 2 * tuning.ROUNDING * self.work.rounding_gain * repeats * scale
        if law != "multiplicative":
            return rounding
        logarithm = 1 - math.log(max(scale, tuning.TINIEST))  # which is how a product is held
        return rounding * logarithm + algebra.losses.of_rounding(scale, self.work.looks)

    def _slack(self, relative: bool, scale: float) -> float:
        """What the solvers left undone. Later ★-powers magnify it, at most until its limit is saturated."""
        algebra = self.algebra
        slack = tuning.SLACK_SAFETY * algebra.slack
        if self.work.magnification > 1:
            weakest = min((length(end.point) for end in algebra.ends.values()), default=0)
            slack *= min(self.work.magnification, 1 / max(weakest, tuning.TINIEST))
        if relative and algebra.forgetful and slack < _MERE_ROUNDING:
            slack *= min(1, scale * self.work.looks)  # a last step turns it into a factor
        return slack


def _if_slow(by_period: Mapping[int, float]) -> float:
    """The error of a function that is steep or singular, from the last differences at the slowest fall.

    It swings slowly with the period, so two differences in a row may be small by chance.
    """
    last, strides = max(by_period), itertools.pairwise(list(by_period.items())[-4:])
    return tuning.SLOW_SAFETY * max(
        abs(finer - value) * math.exp(tuning.SLOWEST_FALL * (period - last))
        for (_, value), (period, finer) in strides
    )
