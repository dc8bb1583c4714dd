"""Recursion at one resolution: channels as vectors for the solvers, and what a finer run can start from."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chanalg import progress
from chanalg.definitions import Measure, Solver
from chanalg.distributions import Array, length
from chanalg.engines.lattice.algebra import EPSILON, Operations, Value
from chanalg.engines.lattice.frequencies import Resolution
from chanalg.engines.lattice.values import Cloud, Spectrum
from chanalg.engines.protocol import Iteration, Solution
from chanalg.engines.weak import weak_growth
from chanalg.errors import NotConverged, Unsupported, located
from chanalg.graph import build
from chanalg.graph.node import Node

Step = Callable[[Value], Value]
_RATE_ERROR = 3000  # the error of the rate of contraction at Trivial, in units of the accuracy


class Head(NamedTuple):
    """A head start for a finer run of one `fix`: a point on its orbit, and the rate near its limit."""

    value: Spectrum
    rate: float


class LatticeAlgebra(Operations):
    """After a run, `slack` bounds what the solver left undone and `gain` is how a limit magnifies errors."""

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...],
        solver: Solver,
        budget: int,
        coarser: LatticeAlgebra | None = None,
    ) -> None:
        super().__init__(resolution, symmetric, carried)
        self.solver, self.budget = solver, budget
        self.accuracy = math.exp(-resolution.period)
        self.heads: dict[Node, Head] = dict(coarser.heads) if coarser else {}
        self.limits: dict[Node, Value] = {}
        self.slack, self.gain = 0.0, 1.0

    def vector(self, value: Value) -> Array:
        spectrum = self.spectrum(value)
        return spectrum.shifted[: spectrum.grid.count].view(float) * spectrum.grid.importance

    def value(self, vector: Array, q: int) -> Spectrum:
        grid = self.grid(q)
        shifted = (vector / grid.importance).view(complex)
        return Spectrum(
            grid, shifted=np.append(shifted, [np.nan] * len(self.carried)) if self.carried else shifted
        )

    def fix(self, step: Step, start: Value, node: Node) -> Value:
        if node in self.limits:
            return self.limits[node]
        q = node.q
        first, rate = self.heads.get(node, (None if node.args[1] == build.identity(q) else start, None))
        with located(node.span):
            found, head = self._solve(step, q, first, rate)
        self.slack += found.error
        if length(found.point) <= found.error and not self.vector(step(self.value(0 * found.point, q))).any():
            self.slack += self._doubt(step, node, found)
            limit: Value = Spectrum(self.grid(q), np.zeros(self.grid(q).count + len(self.carried), complex))
        else:
            self.gain = max(self.gain, 1 / max(1 - found.rate, 1e-12))
            limit = self._last_step(step, self.value(found.point, q))
        if isinstance(limit, Spectrum):
            limit.at_rest = True
        if not node.free:
            self.heads[node], self.limits[node] = head, limit
        return limit

    def _solve(self, step: Step, q: int, start: Value | None, rate: float | None) -> tuple[Solution, Head]:
        """No start means Id."""
        narrows: list[Array] = []
        slow = 300 * self.accuracy

        def advance(vector: Array) -> Array:
            progress.report("finding a fixed point")
            following = self.vector(step(self.value(vector, q)))
            if not narrows and (pace := length(following - vector) / slow) < 1 and pace < length(vector):
                narrows.append(following)
            return following

        top = self.grid(q).identity
        first = self.vector(step(self.value(top, q) if start is None else start))
        found = self.solver.function(Iteration(advance, first, self.accuracy, self.budget, rate, top))
        size = length(found.point)
        if size > 1.2:
            raise Unsupported("its iteration settled on a vector that is no channel")
        # Where the orbit all but stopped and then went on, a finer run may stop for good. It starts there.
        escaped = narrows and length(narrows[0] - found.point) > 0.02 * size
        return found, Head(self.value(narrows[0] if escaped else found.point, q), found.rate)

    def _doubt(self, step: Step, node: Node, found: Solution) -> float:
        """How far from Trivial the true limit may be, when this resolution's has fallen there."""
        (f, start), q = node.args, node.q
        ratio = weak_growth(f)
        excess = (found.rate + _RATE_ERROR * self.accuracy if ratio is None else ratio) - 1
        if q > 3 and excess > -1e-5 and start != build.identity(q):
            # At the Kesten–Stigum point a weak start may grow all the way to the limit from Id.
            highest = self._solve(step, q, None, None)[0]
            return length(highest.point) + math.sqrt(max(excess, 0))
        return 0 if excess <= 0 else excess if q < 4 else math.sqrt(excess)

    def _last_step(self, step: Step, near: Spectrum) -> Value:
        """One more step, where it is needed: it fills in the carried measures, and the digits of a tiny Φ."""
        if not self.carried and near.shifted[0].real > -0.99:
            return near
        limit = step(near)
        if (
            not self.carried
            or isinstance(limit, Cloud)
            or not np.isnan(limit.logs[-len(self.carried) :]).any()
        ):
            return limit
        # The map passes them on with no ∘ between. An additive one then solves x = slope·x + offset.
        count, images = near.grid.count, []
        for probe in (0, -EPSILON):
            near.shifted[count:] = probe
            images.append(
                self.spectrum(step(Spectrum(near.grid, shifted=near.shifted.copy()))).logs[count:].real
            )
        offset, slope = images[0], (images[0] - images[1]) / EPSILON
        solved = [m.under_star == "additive" for m in self.carried] & (slope < 1 - 1e-9)
        carried = np.where(solved, offset / np.where(solved, 1 - slope, 1), limit.logs[count:])
        return Spectrum(near.grid, np.append(limit.logs[:count], carried))

    def iterate(self, step: Step, start: Value, count: int) -> Value:
        """Plain steps, cut short once they change nothing that rounding would not."""
        value = start
        for done in range(1, count + 1):
            previous, value = value, step(value)
            if done % 32 == 0 or (done == 2 and count > 32):
                progress.report("iterating", done / count)
                value = self.spectrum(value)
                before, after = self.vector(previous), self.vector(value)
                change, size = length(after - before), length(after)
                if change <= 1e-15 * size or size < min(1e-100, length(before)):
                    self.slack += change * min(count - done, max(done, 32))
                    value.at_rest = True
                    break
                if done > 100 * self.budget:
                    raise NotConverged(f"the iteration was still moving after {done} of its {count} steps")
        return value
