"""The algebra with its recursions, at one resolution."""

from __future__ import annotations

from chanalg.common.errors import located
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.iterates import LongIterate
from chanalg.engines.lattice.limits import Limit
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.stepping import Head, Step, Stepping
from chanalg.engines.lattice.values import Value
from chanalg.extension.definitions import Measure, Solver
from chanalg.graph.node import Iterate, Node, Recursion


class LatticeAlgebra(Stepping):
    """`limits` holds each closed `fix`, so that it is solved once."""

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...],
        solver: Solver,
        budget: int,
        heads: dict[Node, Head] | None = None,
        bias: int = 0,
    ) -> None:
        super().__init__(resolution, symmetric, carried, solver, budget, bias)
        self.heads.update(heads or {})
        self.limits: dict[Node, Value] = {}

    def recursion(self, node: Recursion, step: Step, start: Value) -> Value:
        if isinstance(node, Iterate) and node.count > tuning.REST_CHECK:
            with located(node.span):
                return LongIterate(self, node, step).run(start, node.count)
        return super().recursion(node, step, start)

    def fix(self, step: Step, start: Value, node: Node) -> Value:
        assert isinstance(node, Recursion)
        if node in self.limits:
            return self.limits[node]
        with located(node.span):
            limit = Limit(self, node, step).run(start)
        if not node.free:
            self.limits[node] = limit
        return limit
