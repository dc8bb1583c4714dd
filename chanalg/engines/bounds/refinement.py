"""Running a graph on finer and finer lattices, until the result is good enough or the effort is spent."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

from chanalg.common import progress
from chanalg.common.settings import Settings
from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.limits import Proving
from chanalg.engines.bounds.outputs import Outputs
from chanalg.graph.node import Arrivals, Contract, Mix, Node, Operate, Power, Recursion, Star, walk

_WAITING = (
    Power | Star | Mix | Operate | Contract | Arrivals
)  # results that may be held while others are made


class Refinement:
    """`values` holds each side's result on the finest lattice so far, and `width` what `judge` made of them.

    Effort is counted in lattice points handled, never in time.
    """

    def __init__(
        self,
        channel: Node,
        sides: Sequence[Proving],
        judge: Callable[[Sequence[Outputs]], float],
        settings: Settings,
    ) -> None:
        self.channel, self.sides, self.judge = channel, sides, judge
        nodes = list(walk(channel))
        q = max(node.q for node in nodes)
        self.loops = max(1, len({node.system for node in nodes if isinstance(node, Recursion)}))
        self.order = self.observed_order = 2 / (q - 1)  # the width goes as h², so as points^−order
        held = sum(isinstance(node, _WAITING) for node in nodes)
        bytes_a_point = tuning.BYTES_A_POINT[q] + tuning.BYTES_A_WAITING_POINT * held
        self.most = min(settings.memory_bytes, tuning.MOST_BYTES) // bytes_a_point
        self.points = min(tuning.FIRST_POINTS[q], self.most)
        self.values: list[Outputs] = []
        self.width, self.spent, self.last_cost, self.last_effort = math.inf, 0, 0, 0.0

    def pursue(self, goal: float, effort: float) -> list[Outputs]:
        """Refine until the width is at most `goal`, or the effort since the beginning would pass `effort`."""
        if not self.values:
            self._run(effort / 2)
        while self.width > goal and self.last_cost:
            affordable = min((effort - self.spent) / self.last_cost, self.most / self.points)
            if affordable < tuning.LEAST_STRIDE:
                break
            stride = self._stride(goal, affordable)
            if any(side.cut_short for side in self.sides) and effort - self.spent > 2 * self.last_effort:
                stride = tuning.LEAST_STRIDE  # more steps are needed before a finer lattice
            self.points, earlier = min(int(self.points * stride), self.most), self.width
            self._run(effort - self.spent, tuning.RESUMED_PATIENCE / (stride**self.order - 1))

            observed = math.log(earlier / self.width, stride) if 0 < self.width < earlier < math.inf else 0
            self.observed_order = min(max(observed, tuning.LEAST_ORDER_SHARE * self.order), self.order)
            if not observed and self.width < tuning.ROUNDING_WIDTH:
                break
            for side in self.sides:
                side.stalled = observed < tuning.STALLED_ORDER_SHARE * self.order
        return self.values

    def _stride(self, goal: float, affordable: float) -> float:
        """The factor on the points for the next run: one of a few equal strides to the goal."""
        if any(side.proved for side in self.sides):
            # A limit goes on from where it stood, so short strides cost little and the dearest starts close.
            overshoot, order = tuning.RESUMED_OVERSHOOT, self.order
            longest = tuning.RESUMED_NARROWING ** (1 / order)
        else:
            overshoot, order, longest = tuning.FRESH_OVERSHOOT, self.observed_order, tuning.LONGEST_STRIDE
        narrowing = min(overshoot * self.width / goal, tuning.MOST_NARROWING)
        whole_way = min(max(narrowing ** (1 / order), tuning.LEAST_STRIDE), affordable)
        strides = math.ceil(math.log(whole_way, longest))
        return whole_way ** (1 / strides)

    def _run(self, effort: float, patience: float = 0) -> None:
        for side in self.sides:
            side.points, side.patience, side.cut_short = self.points, patience, False
            side.wide = self.width > tuning.NARROW
            side.allowance = effort / len(self.sides) / self.loops
        self.values, self.last_effort = [], effort  # the coarser values are freed first
        threaded = len(self.sides) == 2 and self.points >= tuning.THREADED_POINTS
        self.values = self._side_by_side() if threaded else [side.run(self.channel) for side in self.sides]
        self.last_cost = sum(side.work for side in self.sides) - self.spent
        self.spent += self.last_cost
        self.width = self.judge(self.values)

    def _side_by_side(self) -> list[Outputs]:
        """The sides share nothing, so the second has a thread, which an interrupt stops at its next step."""
        abandoned = threading.Event()

        def stop_if_abandoned(*_: object) -> None:
            if abandoned.is_set():
                raise CancelledError

        with ThreadPoolExecutor(1, initializer=progress.listener.set, initargs=(stop_if_abandoned,)) as pool:
            try:
                second = pool.submit(self.sides[1].run, self.channel)
                return [self.sides[0].run(self.channel), second.result()]
            finally:
                abandoned.set()
