"""The error of a smooth measure: what the runs show, and then what they could all share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.stepping import Stepping
from chanalg.engines.lattice.workload import Workload
from chanalg.mathematics.distributions import length
from chanalg.results.arithmetic import settled

Answer = tuple[float, float]  # a value and its error

_MERE_ROUNDING = 100 * tuning.ROUNDING


class Estimator(NamedTuple):
    """For the finest run's algebra. `law` is how a measure behaves under ★."""

    algebra: Stepping
    work: Workload

    def answer(self, by_period: Mapping[int, float], law: str | None, enclosure: float) -> Answer:
        """From the runs in one basin. `enclosure` is a bound from biased runs, or else infinite."""
        algebra, values = self.algebra, list(by_period.values())
        value, relative = values[-1], law == "multiplicative"
        scale = abs(value) if relative else max(1, abs(value))
        # The lattice errs in proportion to a product, and to a weak channel.
        unit = algebra.accuracy * (scale if relative else min(scale, tuning.WEAK_VALUE_FACTOR * abs(value)))
        least = tuning.LEAST_ERROR * unit
        shown = enclosure + least
        low_ratios = self.low_ratios(law, value)
        if len(values) > 1:
            differences = settled(values, [math.exp(-period) for period in by_period])
            by_chance = tuning.ERROR_OF_TWO_RUNS * algebra.gain * unit if len(values) == 2 else least
            shown = min(differences + by_chance, shown)
            if algebra.ends:  # a limit has mass at every depth, so no two runs share this error
                unmagnified = algebra.losses.of_low_ratios(law, value, 1)
                low_ratios = min(low_ratios, tuning.SLOW_SETTLING * abs(value - values[-2]) + unmagnified)
        shared = self._rounding(law, scale) + self._slack(relative, scale) + low_ratios
        return value, shown + shared

    def low_ratios(self, law: str | None, value: float) -> float:
        return self.algebra.losses.of_low_ratios(law, value, self.work.looks * self.algebra.gain)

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
