"""Smooth measures: run the graph at rising resolutions, and read the error from how the answers settle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from chanalg.common.errors import ComputeError, NotConverged, Unsupported
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.basins import responds_linearly
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.values import Value
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Request
from chanalg.extension.definitions import Measure, Solver
from chanalg.extension.registry import registry
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import length
from chanalg.results.arithmetic import settled

Answer = tuple[float, float]  # a value and its error


class _Run(NamedTuple):
    """`row` has a value for each column: each channel's measures and then, if asked, its two `sizes`."""

    algebra: LatticeAlgebra
    values: dict[Node, Value]
    row: list[float]


class Refinement:
    """The runs so far. `finest` is the last, and `rows` holds the answers of those in its basin, by period.

    Each of `channels` may be built on those before it. `spreads` bounds the finest run's errors if it was
    enclosed by biased runs, and `separation` is how far apart their limits were, if not in one basin.
    """

    def __init__(self, request: Request, channels: Sequence[Node], work: Workload, tolerance: float) -> None:
        self.request, self.channels, self.work, self.tolerance = request, channels, work, tolerance
        self.budget = tuning.PATIENT if request.settings.tol else tuning.QUICK
        self.deep = False
        self.periods = self._first_periods()
        self.rows: dict[int, list[float]] = {}
        self.spreads: list[float] | None = None
        self.basin_known, self.separation = False, 0.0
        self.failures = 0  # runs that reached no limit, each of which took a solver's whole budget
        self.finest: _Run

    def _first_periods(self) -> list[int]:
        """Where runs are cheap, two at the usual place cost least."""
        coarse = tuning.FIRST_PERIODS.get(self.work.q)
        needed = math.ceil(math.log(tuning.FIRST_ERROR / self.tolerance))
        wanted = (
            0 if coarse else min(needed, tuning.FINEST - tuning.FIRST_STRIDE + 1)
        )  # leave room for a third
        for period in range(max(wanted, tuning.TRUSTED), tuning.TRUSTED - 1, -1):
            if self._affordable(period, tuning.USUAL_AIM):
                return list(coarse or (period - tuning.FIRST_STRIDE, period))
        raise Unsupported("even its coarsest lattice is too large for the time and memory allowed")

    def _affordable(self, period: float, allowance: float = 0) -> bool:
        return self.work.cost(self.work.resolution(period, self.deep)) <= max(self.budget, allowance)

    def refine(self, measures: Sequence[Measure], with_sizes: bool) -> list[list[Answer]]:
        """For each channel, each measure and then, if asked, the two `sizes` of its spectrum."""
        self.measures, self.with_sizes = measures, with_sizes
        # The first size is the Bhattacharyya coefficient, which multiplies under ★.
        self.laws = [measure.under_star for measure in measures] + ["multiplicative", None] * with_sizes
        self._begin()
        previous = math.inf
        while True:
            answers = self._answers()
            worst, period = self._worst(answers), max(self.rows)
            met = worst <= self.tolerance and period >= tuning.TRUSTED
            # An error from two runs may be small by chance, so a rise shows rounding only after three.
            stalled = worst >= previous and period >= tuning.ROUNDING_RULES and len(self.rows) > 3
            # At a critical point the enclosure may be as narrow as the solver can make it.
            stalled |= 0 < self.separation < tuning.UNDECIDED and worst > previous / 2
            deepened = not met and self._deepen(period)
            if met or (stalled and not deepened) or not (finer := self._next_period(worst, deepened)):
                break
            try:
                self._add(finer)
            except (
                ComputeError
            ):  # so near a threshold that rounding, or the lattice's own error, hides the rate
                break
            previous = math.inf if deepened else worst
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
            second += tuning.FIRST_STRIDE // 2
        if self.failures < 2:
            self._add(second)

    def _add(self, period: int) -> None:
        run = self._run(period, 0)
        spreads, separation = None, 0.0
        if run.algebra.astray and self.basin_known and len(self.rows) > 1:
            raise NotConverged("this lattice left a limit on which coarser ones agree")
        if run.algebra.astray:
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
        resolution = self.work.resolution(period, self.deep)
        algebra = LatticeAlgebra(
            resolution,
            self.work.symmetric,
            tuple(measure for measure in self.measures if measure.under_star),
            registry().get(self.request.settings.solver, Solver),
            self.work.steps(resolution),
            self.finest.algebra.heads if self.basin_known else None,
            bias,
        )
        values, row = algebra.run_each(self.channels, {}), []
        for channel in self.channels:
            row += [algebra.average(measure, values[channel]) for measure in self.measures]
            row += algebra.spectrum(values[channel]).sizes if self.with_sizes else []
        return _Run(algebra, values, row)

    def _enclose(self, period: int, central: _Run) -> tuple[list[float], float]:
        """How far each answer moves under either bias, and how far the limits do if they change basin."""
        ends = central.algebra.ends
        try:
            fallen = ends and not any(end.point.any() or end.error for end in ends.values())
            weaker, stronger = central if fallen else self._run(period, -1), self._run(period, 1)
        except ComputeError:
            self.failures += 1
            return [math.inf] * len(central.row), math.inf
        separation = 0.0
        for node, end in ends.items():
            low, high = weaker.algebra.ends[node], stronger.algebra.ends[node]
            if not responds_linearly(low, end, high):
                apart = max(length(high.point - end.point), length(end.point - low.point))
                separation = max(separation, self.work.magnification * apart)
        slack = (
            tuning.SLACK_SAFETY * self.work.magnification * (weaker.algebra.slack + stronger.algebra.slack)
        )
        columns = zip(weaker.row, central.row, stronger.row, strict=True)
        return [max(abs(high - value), abs(value - low)) + slack for low, value, high in columns], separation

    def _answers(self) -> list[list[Answer]]:
        width = len(self.laws)
        return [
            [self._estimate(index * width + column, law) for column, law in enumerate(self.laws)]
            for index in range(len(self.channels))
        ]

    def _worst(self, answers: list[list[Answer]]) -> float:
        errors = [error for row in answers for _, error in row[: len(self.measures)] if not math.isnan(error)]
        if self.with_sizes:
            errors += [min(error for _, error in row[-2:]) for row in answers]
        return max([*errors, self.separation])

    def _deepen(self, period: int) -> bool:
        """Low ratios cause an error that falls only slowly with the period, so the nodes go lower at once."""
        if self.deep or self.work.q not in tuning.DEEP_PERIODS:
            return False
        columns = zip(self.laws * len(self.channels), self.finest.row, strict=True)
        if not any(self._unresolved(law, value) > self.tolerance / 2 for law, value in columns):
            return False
        self.deep = True
        self.deep = self._affordable(period + 2, tuning.USUAL_AIM)
        return self.deep

    def _next_period(self, error: float, deepened: bool) -> int | None:
        """The period that should meet the tolerance or, if that is far, a step on the way."""
        period = max(self.rows)
        if deepened:
            return period + 1
        if self.separation:
            return self._next_for_basin(period)
        # The error from two runs is cautious, and that from three is not.
        needed = math.log(min(max(error / self.tolerance, 1), 1e30)) + (0.3 if len(self.rows) > 2 else -0.3)
        stride = max(2, math.ceil(needed))
        if stride > tuning.LONGEST_STRIDE:
            # Go in two strides, of which the later is the longer.
            stride = min(max(stride - tuning.FIRST_STRIDE, tuning.FIRST_STRIDE - 1), tuning.FIRST_STRIDE)
        allowance = tuning.USUAL_AIM if period < tuning.TRUSTED else 0
        finer = range(min(period + stride, tuning.FINEST), period + 1, -1)
        return next((candidate for candidate in finer if self._affordable(candidate, allowance)), None)

    def _next_for_basin(self, period: int) -> int | None:
        """Each such period takes three whole orbits, and they are slow ones."""
        if self.failures > 1:
            return None
        steps = 3 * self.finest.algebra.steps_taken
        allowed = tuning.BASIN_EFFORT * (3 if self.request.settings.tol else 1)
        for candidate in range(min(period + tuning.FIRST_STRIDE - 1, tuning.FINEST), period + 1, -1):
            if self.work.cost(self.work.resolution(candidate, self.deep), steps) <= allowed:
                return candidate
        return None

    def _unresolved(self, law: str | None, value: float) -> float:
        algebra = self.finest.algebra
        return algebra.losses.of_low_ratios(law, value, self.work.looks * algebra.gain)

    def _estimate(self, column: int, law: str | None) -> Answer:
        """What the runs show, and then what they cannot."""
        algebra, answers = self.finest.algebra, [row[column] for row in self.rows.values()]
        value, relative = answers[-1], law == "multiplicative"
        scale = abs(value) if relative else max(1, abs(value))
        shown = self.spreads[column] if self.spreads else math.inf
        least = tuning.LEAST_ERROR * algebra.accuracy * scale
        if len(answers) > 1:
            differences = settled(answers, [math.exp(-period) for period in self.rows])
            if len(answers) == 2:  # two runs may agree by chance
                differences += tuning.ERROR_OF_TWO_RUNS * algebra.gain * algebra.accuracy * scale - least
            shown = min(differences, shown)
        unresolved = self._unresolved(law, value)
        return value, shown + least + self._rounding(law, scale) + self._slack(relative, scale) + unresolved

    def _rounding(self, law: str | None, scale: float) -> float:
        algebra, looks = self.finest.algebra, self.work.looks
        repeats = max(algebra.gain, algebra.repeats[None], algebra.repeats.get(law, 1))
        rounding = 2 * tuning.ROUNDING * self.work.rounding_gain * repeats * scale
        if law != "multiplicative":
            return rounding
        # A product is held as its logarithm.
        return rounding * (1 - math.log(max(scale, tuning.TINIEST))) + algebra.losses.of_rounding(
            scale, looks
        )

    def _slack(self, relative: bool, scale: float) -> float:
        """What the solvers left undone. Later ★-powers magnify it, at most until its limit is saturated."""
        algebra = self.finest.algebra
        slack = tuning.SLACK_SAFETY * algebra.slack
        if self.work.magnification > 1:
            weakest = min((length(end.point) for end in algebra.ends.values()), default=0)
            slack *= min(self.work.magnification, 1 / max(weakest, tuning.TINIEST))
        if relative and algebra.forgetful and slack < 100 * tuning.ROUNDING:
            slack *= min(1, scale * self.work.looks)  # mere rounding, which a last step turns into a factor
        return slack
