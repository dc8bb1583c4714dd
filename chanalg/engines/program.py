"""The one interpreter of channel graphs. An engine supplies the operations, as an Algebra."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

import numpy as np

from chanalg.common import progress
from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.engines.schedules import Schedule, Whole, constants, schedule
from chanalg.extension.definitions import Operator
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
)
from chanalg.mathematics.distributions import Kernel, Real, Source, real_array
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Law

V = TypeVar("V")
StepEach = Callable[[Sequence[V]], Sequence[V]]  # a map on the members of a system

_MOST_PLAIN_STEPS = 1000  # a budget: for a system on an engine that has no way of its own


class Algebra(ABC, Generic[V]):
    """The operations on channels, for one way of holding a channel as a value V."""

    @abstractmethod
    def source(self, data: Source) -> V: ...

    @abstractmethod
    def compose(self, value: V, kernel: Kernel) -> V: ...

    @abstractmethod
    def star(self, values: Sequence[V]) -> V: ...

    @abstractmethod
    def power(self, value: V, law: Law) -> V: ...

    @abstractmethod
    def mix(self, weights: Sequence[Real], values: Sequence[V]) -> V: ...

    @abstractmethod
    def operate(self, operator: Operator, values: Sequence[V], arguments: Sequence[Any]) -> V:
        """The result is symmetric if all the values are. An operator that breaks it gets them unfolded."""

    def fix(self, step: Callable[[V], V], start: V, node: Node) -> V:
        """The limit of plain iteration; `node` is the fix node, for what its structure tells."""
        raise Unsupported("it finds no limits")

    def contract(self, values: Sequence[V], factor: Factor) -> V:
        """(A ⊗ B ⊗ …) ∘ factor, without writing the product out."""
        raise Unsupported("it applies no factors")

    def arrivals(self, value: V, rates: Sequence[Real]) -> V:
        """Pois(rates[x]) looks when the input is x, and their number is seen."""
        raise Unsupported("it takes no looks whose number depends on the input")

    def unfolded(self, value: V, q: int) -> V:
        """The same channel, held as an asymmetric one."""
        return self.compose(value, _asymmetric_identity(q))

    def iterate(self, step: Callable[[V], V], start: V, count: int) -> V:
        return repeated(step, start, count)

    def recursion(self, node: Recursion, step: Callable[[V], V], start: V) -> V:
        """A `fix` or an `iterate` of one channel. Override it to treat one as the other."""
        if isinstance(node, Iterate):
            return self.iterate(step, start, node.count)
        return self.fix(step, start, node)

    def recursion_each(self, node: Recursion, step: StepEach[V], starts: Sequence[V]) -> Sequence[V]:
        """All the members of any recursion, of which `node` is the first. Override it to solve systems.

        By default one channel goes to `recursion`, and a system is iterated if the steps are few.
        """
        if len(starts) == 1:
            return [self.recursion(node, lambda value: step([value])[0], starts[0])]
        if not isinstance(node, Iterate) or node.count > _MOST_PLAIN_STEPS:
            raise Unsupported("it solves no systems")
        return repeated(step, starts, node.count)

    def program(self, root: Node, known: Collection[Node]) -> Callable[[Mapping[Node, V]], V]:
        """`run`, scheduled once, for a graph that is run many times with values for the same nodes."""
        program = self.program_each([root], known)
        return lambda bound: program(bound)[0]

    def program_each(
        self, roots: Sequence[Node], known: Collection[Node]
    ) -> Callable[[Mapping[Node, V]], list[V]]:
        """`program` for several channels. What they share, such as a system, is computed once."""
        plan = schedule(roots, known)
        return lambda bound: self._evaluate(plan, [bound[node] for node in plan.given], bound)

    def run(self, root: Node, bound: Mapping[Node, V] | None = None) -> V:
        """The value of a channel graph, given the values of its free variables."""
        return self.program(root, bound or {})(bound or {})

    def run_each(self, channels: Sequence[Node], bound: Mapping[Node, V]) -> dict[Node, V]:
        """The values of these channels, together with those that were given."""
        values = self.program_each(channels, bound)(bound)
        return {**bound, **dict(zip(channels, values, strict=True))}

    def function(self, f: Node, bound: Mapping[Node, V] | None = None) -> Callable[[V], V]:
        """A map of one channel as a function on values."""
        if isinstance(f, Map) and len(f.variables) > 1:
            raise Unsupported("this needs a map of one channel, and not a system")
        step = self.function_each(f, bound)
        return lambda value: step([value])[0]

    def function_each(self, f: Node, bound: Mapping[Node, V] | None = None) -> StepEach[V]:
        """A map as a function on lists of values. What does not depend on its variables is computed once."""
        assert isinstance(f, Map)
        members: dict[Node, int] = {variable: member for member, variable in enumerate(f.variables)}
        outer = {node: value for node, value in (bound or {}).items() if node not in members}
        missing = [node for node in constants(f) if node not in outer]
        known = self.run_each(missing, outer) if missing else outer
        plan = schedule(f.bodies, {*members, *known})
        given = [known.get(node) for node in plan.given]
        arguments = [(place, members[node]) for place, node in enumerate(plan.given) if node in members]

        def step(values: Sequence[V]) -> list[V]:
            slots = given.copy()
            for place, member in arguments:
                slots[place] = values[member]
            inner = {**known, **dict(zip(members, values, strict=True))} if plan.recurs else known
            return self._evaluate(plan, slots, inner)

        return step

    def _evaluate(self, plan: Schedule, slots: list[Any], bound: Mapping[Node, V]) -> list[V]:
        for task, inputs, places, spent in plan.operations:
            values = [slots[place] for place in places]
            if isinstance(task, Whole):
                node = task.first
                known = dict(zip(cast(Sequence[Node], inputs), values, strict=True))
                step = self.function_each(node.map, {**bound, **known})
                slots.append(self.recursion_each(node, step, values[-len(node.starts) :]))
            else:
                slots.append(self._operation(task, values))
            del values
            for place in spent:
                slots[place] = None
        return [slots[place] for place in plan.results]

    def _operation(self, node: Node, values: list[Any]) -> V:
        match node:
            case Compose():
                return self.compose(values[0], node.kernel)
            case Power():
                return self.power(values[0], node.law)
            case Star():
                return self.star(values)
            case Contract():
                return self.contract(values, node.factor)
            case Arrivals():
                return self.arrivals(values[0], node.rates)
            case Primitive():
                return self.source(node.data)
            case Mix():
                return self.mix(node.weights, values)
            case Recursion():
                return values[0][node.member]
        assert isinstance(node, Operate)
        if Group.PERMUTATIONS not in node.keeps:
            values = [self.unfolded(value, node.channels[0].q) for value in values]
        return self.operate(node.operator, values, node.arguments)


def repeated(step: Callable[[V], V], value: V, count: int) -> V:
    for done in range(count):
        progress.report("iterating", done / count)
        value = step(value)
    return value


@cached(8)
def _asymmetric_identity(q: int) -> Kernel:
    kernel = Kernel(q, None)
    kernel.matrix = real_array(np.eye(q, dtype=int).tolist())
    return kernel
