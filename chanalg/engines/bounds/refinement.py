"""Running a graph on finer and finer lattices, until the result is good enough or the effort is spent."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

from chanalg.common import progress
from chanalg.common.settings import Settings
from chanalg.engines.bounds.limits import Proving
from chanalg.engines.bounds.outputs import Outputs
from chanalg.graph.node import Mix, Node, Operate, Power, Recursion, Star, walk

# Budgets. They affect the width of the bounds and their cost, never their truth.
_FIRST_POINTS = {2: 2**12, 3: 96**2, 4: 32**3, 5: 16**4}
_MOST_BYTES = 3 * 2**29
_BYTES_A_POINT = {2: 400, 3: 120, 4: 100, 5: 100}  # with both sides at work
_THREADED_POINTS = 30_000  # from here a second thread repays its start
_LEAST_GROWTH = 1.3  # of the points, for which another run is worth making
_NARROW = 1e-3  # while the bounds are wider, a failed search for a certificate is repeated
_ROUNDING_WIDTH = 1e-8  # below this, a width that stops falling has met the margins for rounding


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
        self.loops = max(1, sum(isinstance(node, Recursion) for node in nodes))
        self.order = self.observed_order = 2 / (q - 1)  # the width goes as h², so as points^−order
        held = sum(isinstance(node, Power | Star | Mix | Operate) for node in nodes)  # results that may wait
        self.most = min(settings.memory_bytes, _MOST_BYTES) // (_BYTES_A_POINT[q] + 16 * held)
        self.points = min(_FIRST_POINTS[q], self.most)
        self.values: list[Outputs] = []
        self.width, self.spent, self.last_cost, self.last_effort = math.inf, 0, 0, 0.0

    def pursue(self, goal: float, effort: float) -> list[Outputs]:
        """Refine until the width is at most `goal`, or the effort since the beginning would pass `effort`."""
        if not self.values:
            self._run(effort / 2)
        while self.width > goal and self.last_cost:
            # A limit goes on from where it stood, so short strides cost little and the dearest starts close.
            resumes = any(side.proved for side in self.sides)
            margin, order = (1.06, self.order) if resumes else (1.15, self.observed_order)
            affordable = min((effort - self.spent) / self.last_cost, self.most / self.points)
            if affordable < _LEAST_GROWTH:
                break
            growth = min(max(min(margin * self.width / goal, 1e12) ** (1 / order), _LEAST_GROWTH), affordable)
            growth **= 1 / math.ceil(math.log(growth, 3 ** (1 / order) if resumes else 100))
            if any(side.cut_short for side in self.sides) and effort - self.spent > 2 * self.last_effort:
                growth = _LEAST_GROWTH  # more steps are needed before a finer lattice
            self.points, earlier = min(int(self.points * growth), self.most), self.width
            self._run(effort - self.spent, 0.15 / (growth**self.order - 1))
            observed = math.log(earlier / self.width, growth) if 0 < self.width < earlier < math.inf else 0
            self.observed_order = min(max(observed, 0.6 * self.order), self.order)
            if not observed and self.width < _ROUNDING_WIDTH:
                break
            for side in self.sides:
                side.stalled = observed < 0.15 * self.order
        return self.values

    def _run(self, effort: float, patience: float = 0) -> None:
        for side in self.sides:
            side.points, side.patience, side.cut_short = self.points, patience, False
            side.wide = self.width > _NARROW
            side.allowance = effort / len(self.sides) / self.loops
        self.values, self.last_effort = [], effort  # the coarser values are freed first
        threaded = len(self.sides) == 2 and self.points >= _THREADED_POINTS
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
