"""Smooth measures: run the graph at rising resolutions, and read the error from how the answers settle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from chanalg.common.errors import ComputeError, NotConverged, Unsupported
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.basins import leap_between, responds_linearly
from chanalg.engines.lattice.estimates import Answer, Column, Estimator
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Value
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Request
from chanalg.extension.definitions import Measure, Solver
from chanalg.extension.registry import registry
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import length

_LARGEST_SHORTFALL = 1e30  # stands for an infinite error


class _Run(NamedTuple):
    """`row` has a value for each column: each channel's measures and then, if asked, its two `sizes`."""

    algebra: LatticeAlgebra
    values: dict[Node, Value]
    row: list[float]


def check_many_inputs(request: Request, q: int) -> None:
    """Where a request also has smooth measures, the planner samples those with a kink."""
    is_smooth, is_chosen = [measure.smooth for measure in request.measures], bool(request.settings.engine)
    if not (all if is_chosen else any)(is_smooth):
        raise Unsupported(f"it reads a measure with a kink up to q = {tuning.MAX_Q_OF_TENSORS}")
    if not is_chosen and (request.tolerance >= tuning.SAMPLED_DOWN_TO[q] or not request.settings.tol):
        raise Unsupported("sampling reaches this tolerance sooner")


class Refinement:
    """The runs so far. `finest` is the last, and `rows` holds the answers of those in its basin, by period.

    Each of `channels` may be built on those before it. `spreads` bounds the finest run's errors if it was
    enclosed by biased runs, and `separation` is how far apart their limits were, if not in one basin.
    """

    def __init__(self, request: Request, channels: Sequence[Node], work: Workload, tolerance: float) -> None:
        self.request, self.channels, self.work, self.tolerance = request, channels, work, tolerance
        self.budget = tuning.PATIENT if request.settings.tol else tuning.QUICK
        if work.q > tuning.MAX_Q_OF_TENSORS:  # it was asked for, by a tolerance or by name
            self.budget = tuning.PATIENT_FOR_MANY
        self.deep, self.steep = False, any(m.smooth and not m.tuned for m in request.measures)
        self.widening = self._widening() if self.steep else 1
        while self.widening > 1 and not self._affordable(self._third_period(), tuning.USUAL_AIM):
            self.widening -= 1 / 2  # or else it would be paid for with the period
        self.periods = self._first_periods()
        self.rows: dict[int, list[float]] = {}
        self.spreads: list[float] | None = None
        self.basin_known, self.separation = False, 0.0
        self.failures = 0  # runs that reached no limit, each of which took a solver's whole budget
        self.finest: _Run

    def _widening(self) -> float:
        from chanalg.engines.lattice.singularities import narrowness

        untuned = (m for m in self.request.measures if m.smooth and not m.tuned)
        needed = max(narrowness(measure, self.request.channel.q) for measure in untuned)
        return min(needed, tuning.MOST_WIDENING.get(self.work.q, 1))

    def _first_periods(self) -> list[int]:
        """Where runs are cheap, two at the usual place cost least. Where not, they lead up to a third."""
        needed = math.ceil(math.log(tuning.FIRST_ERROR / self.tolerance))
        with_room_for_a_third = tuning.FINEST - tuning.FIRST_STRIDE + 1
        wanted, stride = min(needed, with_room_for_a_third), tuning.FIRST_STRIDE
        if self.widening > 1:  # it takes a third run anyway, and each is dear
            wanted -= tuning.SHORTEST_STRIDE
        if self.work.q >= tuning.LEAST_DEAR_Q:
            wanted, stride = (tuning.TRUSTED - 1 + self._third_period()) // 2, tuning.DEAR_STRIDE
        for period in range(max(wanted, tuning.TRUSTED), tuning.TRUSTED - 1, -1):
            if self._affordable(period, tuning.USUAL_AIM):
                return [period - stride, period]
        raise Unsupported("even its coarsest lattice is too large for the time and memory allowed")

    def _third_period(self) -> int:
        return math.ceil(math.log(tuning.THIRD_ERROR / self.tolerance))

    def _resolution(self, period: float) -> Resolution:
        return self.work.resolution(period, self.deep).widened(self.widening)._replace(steep=self.steep)

    def _affordable(self, period: float, allowance: float = 0) -> bool:
        return self.work.cost(self._resolution(period)) <= max(self.budget, allowance)

    def refine(self, measures: Sequence[Measure], with_sizes: bool) -> list[list[Answer]]:
        """For each channel, each measure and then, if asked, the two `sizes` of its spectrum."""
        self.measures, self.with_sizes = measures, with_sizes
        # The first size is the Bhattacharyya coefficient, which multiplies under ★.
        self.columns = [Column.of(measure, self.request.channel.q, self.work.q) for measure in measures]
        self.columns += [Column("multiplicative"), Column()] * with_sizes
        fewest_runs = 1 if all(column.is_known for column in self.columns) else 3
        self._begin()
        previous = math.inf
        while True:
            answers = self._answers()
            worst, period = self._worst(answers), max(self.rows)
            is_close = worst <= self.tolerance or self._only_low_ratios_remain(answers)
            met = is_close and period >= tuning.TRUSTED and len(self.rows) >= fewest_runs
            # An error from two runs may be small by chance, so a rise shows rounding only after three.
            stalled = worst >= previous and period >= tuning.ROUNDING_RULES and len(self.rows) > 3
            stalled &= self.widening == 1  # or else the error swings with the band
            # At a critical point the enclosure may be as narrow as the solver can make it.
            stalled |= 0 < self.separation < tuning.UNDECIDED and worst > previous / 2
            deepened = not met and self._deepen(period, worst)
            if met or (stalled and not deepened) or not (finer := self._next_period(worst, deepened)):
                break
            try:
                self._add(finer)
            except ComputeError:  # so near a threshold that rounding hides the rate
                break
            previous = math.inf if deepened else worst
        if len(self.rows) == 1 and not self.spreads:  # there is no other run in its basin to compare it with
            self.spreads, self.separation = self._enclose(period, self.finest)
            answers = self._answers()
        if self.separation > tuning.UNDECIDED:
            raise NotConverged(
                "this lies too near the edge of a basin to tell which fixed point is reached",
                hint="move a parameter or the start a little; threshold(…) and branch(…) locate the edge",
            )
        return answers

    def _begin(self) -> None:
        """A coarse lattice may be critical by chance, and reach no limit where a finer one does."""
        first, second = self.periods
        try:
            self._add(first)
        except NotConverged:
            self.failures += 1
            self._add(second)
            second += tuning.SHORTEST_STRIDE
        if self.failures < 2:
            self._add(second)

    def _add(self, period: int) -> None:
        run = self._run(period, 0)
        spreads, separation = None, 0.0
        if run.algebra.astray and self.basin_known and len(self.rows) > 1:
            raise NotConverged("this lattice left a limit on which coarser ones agree")
        hopeless = run.algebra.at_a_fold and not self.basin_known and self._next_for_basin(period, run)
        if run.algebra.astray or hopeless:
            self.basin_known = False
            spreads, separation = [math.inf] * len(run.row), math.inf
        elif run.algebra.doubtful and not self.basin_known:
            spreads, separation = self._enclose(period, run)
        if not self.basin_known and (self.separation or separation):
            self.rows.clear()
        self.finest, self.rows[period], self.spreads, self.separation = run, run.row, spreads, separation
        # A limit that is Trivial only to this run's accuracy gives no head start, and is doubted again.
        self.basin_known = not separation and run.algebra.heads.keys() >= run.algebra.limits.keys()

    def _run(self, period: int, bias: int) -> _Run:
        resolution = self._resolution(period)
        algebra = LatticeAlgebra(
            resolution,
            self.work.symmetric,
            tuple(measure for measure in self.measures if measure.under_star),
            registry().get(self.request.settings.solver, Solver),
            self.work.steps(resolution),
            self.finest.algebra.heads if self.basin_known else None,
            bias,
            takes_gauss_rules=not self.steep,
        )
        values, row = algebra.run_each(self.channels, {}), []
        for channel in self.channels:
            row += [algebra.average(measure, values[channel]) for measure in self.measures]
            row += algebra.spectrum(values[channel]).sizes if self.with_sizes else []
        return _Run(algebra, values, row)

    def _enclose(self, period: int, central: _Run) -> tuple[list[float], float]:
        """How far each answer moves under either bias, and how far the limits do if they change basin."""
        ends, unknown = central.algebra.ends, [math.inf] * len(central.row)
        # A limit that is Trivial can go no lower, and one that is Id no higher.
        fallen = ends and not any(end.point.any() or end.error for end in ends.values())
        tops = ((end, central.algebra.grid(node.q).identity) for node, end in ends.items())
        risen = ends and all(length(end.point - top) <= end.error + tuning.REST for end, top in tops)
        scale = max(self.work.magnification, central.algebra.scale)
        try:
            stronger = central if risen else self._run(period, 1)
            leaps = (leap_between(end, stronger.algebra.ends[node]) for node, end in ends.items())
            if (leap := scale * max(leaps, default=0)) > tuning.UNDECIDED:
                return unknown, leap
            weaker = central if fallen else self._run(period, -1)
        except ComputeError:
            self.failures += 1
            return unknown, math.inf
        separation = 0.0
        for node, end in ends.items():
            low, high = weaker.algebra.ends[node], stronger.algebra.ends[node]
            if not responds_linearly(low, end, high):
                apart = max(length(high.point - end.point), length(end.point - low.point))
                separation = max(separation, scale * apart)
        undone = weaker.algebra.slack + stronger.algebra.slack
        slack = tuning.SLACK_SAFETY * self.work.magnification * undone
        columns = zip(weaker.row, central.row, stronger.row, strict=True)
        return [max(abs(high - value), abs(value - low)) + slack for low, value, high in columns], separation

    def _answers(self) -> list[list[Answer]]:
        estimator, answers = Estimator(self.finest.algebra, self.work), []
        for index, column in enumerate(self.columns * len(self.channels)):
            by_period = {period: row[index] for period, row in self.rows.items()}
            answers.append(
                estimator.answer(by_period, column, self.spreads[index] if self.spreads else math.inf)
            )
        width = len(self.columns)
        rows = [answers[first : first + width] for first in range(0, len(answers), width)]
        if self.steep:
            self._add_unresolved(rows)
        return rows

    def _add_unresolved(self, rows: list[list[Answer]]) -> None:
        from chanalg.engines.lattice.singularities import unresolved_error

        algebra, values, _ = self.finest
        for row, channel in zip(rows, self.channels, strict=True):
            for place, measure in enumerate(self.measures):
                value, error = row[place]
                row[place] = value, error + unresolved_error(algebra, measure, values[channel])

    def _worst(self, answers: list[list[Answer]]) -> float:
        errors = [error for row in answers for _, error in row[: len(self.measures)] if not math.isnan(error)]
        if self.with_sizes:
            errors += [min(error for _, error in row[-2:]) for row in answers]
        return max([*errors, self.separation])

    def _deepen(self, period: int, error: float) -> bool:
        """Low ratios cause an error that falls only slowly with the period, so the nodes go lower at once."""
        if self.deep or self.separation or self.work.q not in tuning.DEEP_PERIODS:
            return False
        if not (self._is_worth_deepening(error) and any(self._need_lower_nodes())):
            return False
        self.deep = True
        self.deep = self._affordable(period + tuning.SHORTEST_STRIDE, tuning.USUAL_AIM)
        return self.deep

    def _need_lower_nodes(self) -> list[bool]:
        """For each column, whether low ratios would keep it from the tolerance at the finest period too."""
        estimator, rest = Estimator(self.finest.algebra, self.work), tuning.FINEST - max(self.rows)
        return [
            estimator.low_ratios(column, value) * math.exp(-column.low_ratio_fall * rest) > self.tolerance / 2
            for column, value in zip(self.columns * len(self.channels), self.finest.row, strict=True)
        ]

    def _only_low_ratios_remain(self, answers: list[list[Answer]]) -> bool:
        """Then, unless they are worth a deep lattice, further periods would cost much and gain little."""
        if self.work.q not in tuning.DEEP_PERIODS or max(self.rows) < tuning.ROUNDING_RULES:
            return False
        if self.steep or self._is_worth_deepening(self._worst(answers)):
            return False
        needs = iter(self._need_lower_nodes())
        others = [[(value, 0 if next(needs) else error) for value, error in row] for row in answers]
        return self._worst(others) <= self.tolerance

    def _is_worth_deepening(self, error: float) -> bool:
        return bool(self.request.settings.tol) or error > tuning.WORTH_DEEPENING[self.work.q]

    def _next_period(self, error: float, deepened: bool) -> int | None:
        """The period that should meet the tolerance or, if that is far, a step on the way."""
        period = max(self.rows)
        if deepened:
            return period + 1
        if self.separation:
            return self._next_for_basin(period, self.finest)
        if self.deep and not self._is_worth_deepening(error):
            return None
        if len(self.rows) == 1 and not self.spreads:
            error = self.tolerance  # nothing is known of it yet
        shortfall = math.log(min(max(error / self.tolerance, 1), _LARGEST_SHORTFALL))
        margin = tuning.STRIDE_MARGIN if len(self.rows) > 2 else -tuning.STRIDE_MARGIN
        stride = max(tuning.SHORTEST_STRIDE, math.ceil(shortfall + margin))
        if len(self.rows) == 2 and self.work.q >= tuning.LEAST_DEAR_Q:  # a third makes the estimate bolder
            stride = max(tuning.SHORTEST_STRIDE, self._third_period() - period)
        if stride > tuning.LONGEST_STRIDE:
            # Go in two strides, of which the later is the longer.
            stride = min(max(stride - tuning.FIRST_STRIDE, tuning.FIRST_STRIDE - 1), tuning.FIRST_STRIDE)
        allowance = tuning.USUAL_AIM if period < tuning.TRUSTED or self.deep else 0
        finer = range(min(period + stride, tuning.FINEST), period + 1, -1)
        return next((candidate for candidate in finer if self._affordable(candidate, allowance)), None)

    def _next_for_basin(self, period: int, run: _Run) -> int | None:
        """Each such period takes three whole orbits, and they are slow ones."""
        if self.failures > 1:
            return None
        steps = 3 * run.algebra.steps_taken
        allowed = tuning.BASIN_EFFORT * (3 if self.request.settings.tol else 1)
        for candidate in range(min(period + tuning.FIRST_STRIDE - 1, tuning.FINEST), period + 1, -1):
            if self.work.cost(self._resolution(candidate), steps) <= allowed:
                return candidate
        return None
