"""The one interpreter of channel graphs. An engine supplies the operations, as an Algebra."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from chanalg.common import progress
from chanalg.common.memo import cached
from chanalg.engines.schedules import Schedule, constants, schedule
from chanalg.extension.definitions import Operator
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Compose,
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
from chanalg.mathematics.laws import Law

V = TypeVar("V")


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

    @abstractmethod
    def fix(self, step: Callable[[V], V], start: V, node: Node) -> V:
        """The limit of plain iteration; `node` is the fix node, for what its structure tells."""

    def unfolded(self, value: V, q: int) -> V:
        """The same channel, held as an asymmetric one."""
        return self.compose(value, _asymmetric_identity(q))

    def iterate(self, step: Callable[[V], V], start: V, count: int) -> V:
        value = start
        for done in range(count):
            progress.report("iterating", done / count)
            value = step(value)
        return value

    def recursion(self, node: Recursion, step: Callable[[V], V], start: V) -> V:
        """Every `fix` and `iterate` passes through here. Override it to treat one as the other."""
        if isinstance(node, Iterate):
            return self.iterate(step, start, node.count)
        return self.fix(step, start, node)

    def program(self, root: Node, known: Collection[Node]) -> Callable[[Mapping[Node, V]], V]:
        """`run`, scheduled once, for a graph that is run many times with values for the same nodes."""
        plan = schedule(root, known)
        return lambda bound: self._evaluate(plan, [bound[node] for node in plan.given], bound)

    def run(self, root: Node, bound: Mapping[Node, V] | None = None) -> V:
        """The value of a channel graph, given the values of its free variables."""
        return self.program(root, bound or {})(bound or {})

    def run_each(self, channels: Sequence[Node], bound: Mapping[Node, V]) -> dict[Node, V]:
        """The values of channels that may each be built on those before it."""
        values = dict(bound)
        for channel in channels:
            values[channel] = self.run(channel, values)
        return values

    def function(self, f: Node, bound: Mapping[Node, V] | None = None) -> Callable[[V], V]:
        """A map as a function on values. What does not depend on its variable is computed once."""
        assert isinstance(f, Map)
        known = dict(bound or {})
        known.pop(f.variable, None)
        for node in constants(f):
            if node not in known:
                known[node] = self.run(node, known)
        plan = schedule(f.body, {f.variable, *known})
        given = [known.get(node) for node in plan.given]
        place = plan.given.index(f.variable) if f.variable in plan.given else None

        def step(value: V) -> V:
            slots = given.copy()
            if place is not None:
                slots[place] = value
            return self._evaluate(plan, slots, {**known, f.variable: value} if plan.recurs else known)

        return step

    def _evaluate(self, plan: Schedule, slots: list[Any], bound: Mapping[Node, V]) -> V:
        for node, inputs, places, spent in plan.operations:
            values = [slots[place] for place in places]
            if isinstance(node, Recursion):
                step = self.function(node.map, {**bound, **dict(zip(inputs, values, strict=True))})
                slots.append(self.recursion(node, step, values[-1]))
            else:
                slots.append(self._operation(node, values))
            del values
            for place in spent:
                slots[place] = None
        return slots[-1]

    def _operation(self, node: Node, values: list[V]) -> V:
        match node:
            case Compose():
                return self.compose(values[0], node.kernel)
            case Power():
                return self.power(values[0], node.law)
            case Star():
                return self.star(values)
            case Primitive():
                return self.source(node.data)
            case Mix():
                return self.mix(node.weights, values)
        assert isinstance(node, Operate)
        if Group.PERMUTATIONS not in node.keeps:
            values = [self.unfolded(value, node.channels[0].q) for value in values]
        return self.operate(node.operator, values, node.arguments)


@cached(8)
def _asymmetric_identity(q: int) -> Kernel:
    kernel = Kernel(q, None)
    kernel.matrix = real_array(np.eye(q, dtype=int).tolist())
    return kernel
