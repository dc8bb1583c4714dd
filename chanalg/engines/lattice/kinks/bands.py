"""Which band to try next for a measure with a kink, from the errors that the narrower ones left."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from chanalg.engines.lattice.kinks import tuning
from chanalg.engines.lattice.tuning import COARSEST, FINEST, LOWEST_NODE, SPAN_STEPS
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Request

_MOST_NARROWINGS = 3 * SPAN_STEPS + 1  # three octaves


class Band(NamedTuple):
    radius: float
    period: float


class _Goal(NamedTuple):
    """An error to aim at, the cost allowed for it, and the least widening that is worth a run.

    It is `urgent` while the error is one for which the planner would turn to sampling.
    """

    error: float
    allowed: float
    worthwhile: float
    urgent: bool


class BandChooser:
    """`history` has each band's radius, and the error that it left."""

    def __init__(self, request: Request, work: Workload, cost: Callable[[Band], float]) -> None:
        self.request, self.work, self.cost = request, work, cost
        self.history: list[tuple[float, float]] = []

    def first(self) -> Band:
        band = Band(tuning.FIRST_BAND[self.work.q], tuning.FIRST_KINK_PERIOD[self.work.q])
        if self.work.q == 2:  # where it is cheap, the nodes go as low as the kernels can see
            resolving = math.ceil(-math.log(self.work.least_floor) / LOWEST_NODE[0])
            band = band._replace(period=min(max(band.period, resolving), FINEST))
        while band.radius > tuning.NARROWEST_BAND and self.cost(band) > tuning.FIRST_EFFORT:
            band = Band(band.radius / tuning.NARROWINGS[1], max(band.period - 1 / 2, COARSEST))
        return band

    def following(self, band: Band, band_error: float, whole_error: float) -> Band | None:
        """The band that should meet the aim, or the best that is worth its cost."""
        self.history.append((band.radius, band_error))
        order = self._order()
        aim, allowed, worthwhile, urgent = self._goal(whole_error)
        needed = band.radius * max((band_error / aim) ** (1 / order), tuning.LEAST_WIDENING)
        widest = widest_of_all = min(needed, tuning.WIDEST_BAND)
        price = self.cost(band._replace(radius=widest))
        if self.request.settings.tol and (needed >= 2 * tuning.WIDEST_BAND or price >= 1.5 * allowed):
            allowed = tuning.AIM_EFFORT  # the tolerance is out of reach
        if urgent and order < 2 and price > 4 * allowed:
            return None  # sampling, whose error falls as the root of its cost, will do better
        # A run at half the width costs little, tells better how far to go, and gives the next a head start.
        far = widest > tuning.LONGEST_WIDENING * band.radius
        halfway = far and min(allowed, price) > tuning.SPARE
        if halfway:
            widest = min(widest / 2, tuning.LONGEST_WIDENING * band.radius)
        for narrowings in range(_MOST_NARROWINGS):
            radius = max(rounded(widest, narrowings), band.radius)
            last = max(2 * radius, widest_of_all) if halfway else radius
            expected = max(band_error * (band.radius / last) ** order, aim)
            wider = Band(radius, self._period_for(expected, band))
            if self.cost(wider) <= allowed:
                hopeless = urgent and narrowings and expected > 2 * aim
                gains = radius >= min(needed, worthwhile * band.radius) or wider.period > band.period + 1
                return wider if gains and not hopeless else None
        return None

    def _goal(self, error: float) -> _Goal:
        request, q, margin = self.request, self.work.q, tuning.AIM_MARGIN
        if request.settings.tol:
            return _Goal(margin * request.tolerance, tuning.KINK_PATIENT, tuning.WORTHWHILE, False)
        # From just above what sampling reaches, the way to the aim passes it anyway.
        if error > tuning.SAMPLED_KINK[q] * (tuning.NEARLY_SAMPLED if len(self.history) == 1 else 1):
            patience = 1 if self.work.symmetric else tuning.ASYMMETRIC_PATIENCE
            allowed, may_sample = patience * tuning.URGENT[q], not request.settings.engine
            return _Goal(margin * tuning.SAMPLED_KINK[q], allowed, tuning.WORTHWHILE, may_sample)
        if error > (aim := max(tuning.KINK_AIM[q], request.tolerance)):
            in_report = any(measure.smooth for measure in request.measures)
            allowed = tuning.REPORT_EFFORT if in_report else tuning.AIM_EFFORT
            return _Goal(margin * aim, allowed, tuning.WORTHWHILE, False)
        return _Goal(margin * request.tolerance, tuning.SPARE, tuning.WORTHWHILE_SPARE, False)

    def _order(self) -> float:
        """The power of the radius by which the error has been falling, or is likely to."""
        (before, larger), (radius, error) = self.history[-2:] if len(self.history) > 1 else self.history * 2
        if radius > tuning.LEAST_WIDENING * before:
            least, most = tuning.ORDERS
            return min(max(math.log(larger / error, radius / before), least), most)
        has_zeros = not all(passage.floor for passage in self.work.passages)  # zeros make heavy atoms
        return tuning.HEAVY_ORDER if has_zeros else tuning.SMOOTH_ORDER

    def _period_for(self, error: float, band: Band) -> float:
        """The aliasing of all the faces together is about q·e^−T, and should be a tenth of the error."""
        return max(
            band.period, min(math.ceil(math.log(10 * self.work.q / error)), tuning.LONGEST_KINK_PERIOD)
        )


def rounded(radius: float, narrowings: int = 0) -> float:
    """Up to a step of the octave, so that evaluations share tables, and then so many steps down."""
    steps = math.ceil(SPAN_STEPS * math.log2(radius)) - narrowings
    return min(2 ** (steps / SPAN_STEPS), tuning.WIDEST_BAND)
