"""Smooth measures: run the graph at rising resolutions, and read the error from how the answers settle."""

from __future__ import annotations

import math
from collections.abc import Sequence

from chanalg.arithmetic import settled
from chanalg.definitions import Measure, Solver
from chanalg.engines.lattice.algebra import Value
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Request
from chanalg.errors import NotConverged, Unsupported
from chanalg.graph.node import Node
from chanalg.registry import registry

Answer = tuple[float, float]  # a value and its error

_COARSEST, _FINEST = 11, 36  # periods; below, a rate of contraction is off by 5%, and above, rounding rules
_QUICK, _PATIENT = 1.2e7, 4e8  # cost without and with a tolerance from the user


class Ladder:
    """The runs so far. `algebra` is the finest, and `rows` holds the answers at each period.

    Each of `channels` may be built on those before it. `values` holds them at the finest period.
    """

    def __init__(self, request: Request, channels: Sequence[Node], work: Workload, tolerance: float) -> None:
        self.request, self.channels, self.work, self.tolerance = request, channels, work, tolerance
        self.budget = _PATIENT if request.settings.tol else _QUICK
        # Where runs are cheap, two at the usual place cost least. Elsewhere two coarse ones find the place.
        wanted = min(math.ceil(math.log(300 / tolerance)), _FINEST - 3) if work.q < 4 else 0
        # The usual aim is worth several times the usual effort.
        tops = range(max(wanted, _COARSEST + 4), _COARSEST + 3, -1)
        top = next((period for period in tops if self._affordable(period, 4 * _QUICK)), None)
        if top is None:
            raise Unsupported("even its coarsest lattice is too large for the time and memory allowed")
        self.periods = [top - 4, top] if work.q < 4 else [_COARSEST, _COARSEST + 2 if work.q > 4 else top - 1]
        self.rows: dict[int, list[float]] = {}
        self.algebra: LatticeAlgebra
        self.values: dict[Node, Value]

    def _affordable(self, period: float, allowance: float = 0) -> bool:
        return self.work.cost(self.work.resolution(period)) <= max(self.budget, allowance)

    def climb(self, measures: Sequence[Measure], with_sizes: bool) -> list[list[Answer]]:
        """For each channel, each measure and then, if asked, the two `sizes` of its spectrum."""
        solver = registry().get(self.request.settings.solver, Solver)
        carried = tuple(measure for measure in measures if measure.under_star)
        relative = [measure.under_star == "multiplicative" for measure in measures]
        relative += [True, False] if with_sizes else []

        def run(period: int, coarser: LatticeAlgebra | None) -> None:
            resolution = self.work.resolution(period)
            steps = self.work.steps(resolution)
            algebra = LatticeAlgebra(resolution, self.work.symmetric, carried, solver, steps, coarser)
            values, row = algebra.run_each(self.channels, {}), []
            for channel in self.channels:
                row += [algebra.average(measure, values[channel]) for measure in measures]
                row += algebra.spectrum(values[channel]).sizes if with_sizes else []
            self.algebra, self.values, self.rows[period] = algebra, values, row

        for period in self.periods:
            run(period, self.algebra if self.rows else None)
        previous = math.inf
        while True:
            answers = [
                self._estimate(column, flag) for column, flag in enumerate(relative * len(self.channels))
            ]
            rows = [answers[first : first + len(relative)] for first in range(0, len(answers), len(relative))]
            errors = [e for row in rows for _, e in row[: len(measures)] if e == e]
            errors += [min(row[-1][1], row[-2][1]) for row in rows] if with_sizes else []
            worst, period = max(errors, default=0), max(self.rows)
            met = worst <= self.tolerance and period >= _COARSEST + 4
            # An error from two runs may be small by chance, so a rise shows rounding only after three.
            stalled = worst >= previous and period >= _FINEST - 9 and len(self.rows) > 3
            if met or stalled or not (finer := self._next_period(worst)):
                break
            try:
                run(finer, self.algebra)
            except NotConverged:  # so near a threshold that rounding hides the rate
                break
            previous = worst
        return rows

    def _next_period(self, error: float) -> int | None:
        """The period that should meet the tolerance or, if that is far, a step on the way."""
        period = max(self.rows)
        stride = max(
            2, math.ceil(math.log(max(error / self.tolerance, 1)) + (0.3 if len(self.rows) > 2 else -0.3))
        )
        stride = stride if stride <= 5 else min(stride - 4, 4) if stride > 6 else 3
        allowance = 4 * _QUICK if period < _COARSEST + 4 else 0
        finer = range(min(period + stride, _FINEST), period + 1, -1)
        return next((candidate for candidate in finer if self._affordable(candidate, allowance)), None)

    def _estimate(self, column: int, relative: bool) -> Answer:
        """What the runs show, and what they cannot: rounding, the solver's slack, the error expected."""
        answers = [row[column] for row in self.rows.values()]
        value, error = answers[-1], settled(answers, [math.exp(-period) for period in self.rows])
        scale = abs(value) if relative else max(1, abs(value))
        rounding = 2e-15 * math.sqrt(self.work.looks) * self.algebra.gain
        if relative:
            rounding *= 1 - math.log(max(scale, 1e-300))
        slack = 10 * self.algebra.slack
        if relative and slack < 1e-13:  # mere rounding of a limit, which its last step turns into a factor
            slack *= min(1, scale * self.work.looks)
        expected = (15 * self.algebra.gain if len(self.rows) < 3 else 3) * self.algebra.accuracy
        floor = (expected + rounding) * scale + slack + self.algebra.faint
        return value, error + floor
