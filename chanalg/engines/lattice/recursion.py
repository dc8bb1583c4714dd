"""The algebra with its recursions, at one resolution."""

from __future__ import annotations

from collections.abc import Sequence

from chanalg.common.errors import located
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.iterates import LongIterate
from chanalg.engines.lattice.limits import Limit
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.stepping import Head, Step, Stepping
from chanalg.engines.lattice.values import Value
from chanalg.engines.program import repeated
from chanalg.extension.definitions import Measure, Solver
from chanalg.graph.node import Iterate, Node, Recursion


class LatticeAlgebra(Stepping):
    """`limits` holds each closed `fix`, by its first member, so that it is solved once."""

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...],
        solver: Solver,
        budget: int,
        heads: dict[Node, Head] | None = None,
        bias: int = 0,
        *,
        takes_gauss_rules: bool = False,
    ) -> None:
        super().__init__(
            resolution, symmetric, carried, solver, budget, bias, takes_gauss_rules=takes_gauss_rules
        )
        self.heads.update(heads or {})
        self.limits: dict[Node, Sequence[Value]] = {}

    def recursion_each(self, node: Recursion, step: Step, starts: Sequence[Value]) -> Sequence[Value]:
        if isinstance(node, Iterate) and node.count <= tuning.REST_CHECK:
            return repeated(step, starts, node.count)
        with located(node.span):
            if isinstance(node, Iterate):
                return LongIterate(self, node, step).run(starts, node.count)
            limits = self.limits.get(node) or Limit(self, node, step).run(starts)
        if not node.free:
            self.limits[node] = limits
        return limits
