"""Recursion at one resolution: channels as vectors for the solvers, and what a finer run can start from."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chanalg import progress
from chanalg.definitions import Measure, Solver
from chanalg.distributions import Array
from chanalg.engines.lattice.algebra import Operations, Value
from chanalg.engines.lattice.frequencies import Resolution
from chanalg.engines.lattice.values import Spectrum
from chanalg.engines.protocol import Iteration
from chanalg.errors import NotConverged, Unsupported, located
from chanalg.graph.node import Node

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

    def successor(self) -> LatticeAlgebra:
        """An algebra for the next of a family of maps. It reuses this one's matrices, and does not pile them up."""
        following = LatticeAlgebra(self.resolution, self.symmetric, self.carried, self.solver, self.budget)
        following.inherited, self.inherited = self.kept or self.inherited, {}
        return following

    def vector(self, value: Value) -> Array:
        spectrum = self.spectrum(value)
        return (spectrum.shifted[: spectrum.grid.count] * spectrum.grid.importance).view(float)

    def value(self, vector: Array, q: int) -> Spectrum:
        grid = self.grid(q)
        shifted = vector.view(complex) / grid.importance
        return Spectrum(
            grid, shifted=np.append(shifted, [np.nan] * len(self.carried)) if self.carried else shifted
        )

    def fix(self, step: Callable[[Value], Value], start: Value, node: Node) -> Value:
        if node in self.limits:
            return self.limits[node]
        q, head = node.q, self.heads.get(node)
        narrows: list[Array] = []

        def advance(vector: Array) -> Array:
            progress.report("finding a fixed point")
            following = self.vector(step(self.value(vector, q)))
            if not narrows and _length(following - vector) < 300 * self.accuracy * _length(vector):
                narrows.append(following)
            return following

        top = -self.grid(q).importance.astype(complex).view(float)
        first = self.vector(step(head.value if head else start))
        with located(node.span):
            found = self.solver.function(
                Iteration(advance, first, self.accuracy, self.budget, head and head.rate, top)
            )
        size = _length(found.point)
        if size > 1.2:
            raise Unsupported("its iteration settled on a vector that is no channel")
        vanished = size <= found.error and not advance(0 * first).any()
        limit = self.value(0 * first, q) if vanished else step(self.value(found.point, q))
        self.slack += found.error
        if not vanished:
            self.gain = max(self.gain, 1 / max(1 - found.rate, 1e-12))
        elif (doubt := _RATE_ERROR * self.accuracy - (1 - found.rate)) > 0:
            # The true rate may exceed 1 by this much. The limit then grows linearly, or from q = 4 as a root.
            self.slack += 3 * doubt if q < 4 else math.sqrt(doubt)
        if not node.free:
            # Where the orbit all but stopped and then went on, a finer run may stop for good. It starts there.
            escaped = narrows and _length(narrows[0] - found.point) > 0.02 * size
            self.heads[node] = Head(self.value(narrows[0] if escaped else found.point, q), found.rate)
            self.limits[node] = limit
        return limit

    def iterate(self, step: Callable[[Value], Value], start: Value, count: int) -> Value:
        """Plain steps, cut short once they change nothing that rounding would not."""
        value = start
        for done in range(1, count + 1):
            previous, value = value, step(value)
            if done % 32 == 0:
                progress.report("iterating", done / count)
                value = self.spectrum(value)
                before, after = self.vector(previous), self.vector(value)
                change, size = _length(after - before), _length(after)
                if change <= 1e-15 * size or size < min(1e-100, _length(before)):
                    self.slack += change * min(count - done, done)
                    break
                if done > 100 * self.budget:
                    raise NotConverged(f"the iteration was still moving after {done} of its {count} steps")
        return value


def _length(vector: Array) -> float:
    return math.sqrt(vector @ vector)
