"""The one interpreter of channel graphs. An engine supplies the operations, as an Algebra."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np

from chanalg.common import progress
from chanalg.common.memo import cached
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
    Variable,
    postorder,
    walk,
)
from chanalg.mathematics.distributions import Kernel, Real, Source, real_array
from chanalg.mathematics.laws import Law

V = TypeVar("V")


def _inputs(node: Node) -> Sequence[Node]:
    """What must be known first. A map's constants count, so a chain of limits needs no deep recursion."""
    if not isinstance(node, Recursion):
        return node.children
    parts = walk(node.map.body, lambda part: bool(part.free) and not isinstance(part, Map))
    return [*(part for part in parts if not part.free and not isinstance(part, Map)), *node.starts]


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

    def program(self, root: Node, known: Container[Node]) -> Callable[[Mapping[Node, V]], V]:
        """`run`, scheduled once, for a graph that is run many times with values for the same nodes."""
        schedule = self._schedule(root, known)
        return lambda bound: self._evaluate(schedule, dict(bound))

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
        parameter, body = f.variable, f.body
        known = {node: value for node, value in (bound or {}).items() if node != parameter}
        for node in walk(body, lambda node: parameter in node.free and not isinstance(node, Map)):
            if parameter not in node.free and not isinstance(node, Map) and node not in known:
                known[node] = self.run(node, known)
        schedule = self._schedule(body, {parameter, *known})
        return lambda value: self._evaluate(schedule, {**known, parameter: value})

    @staticmethod
    def _schedule(root: Node, known: Container[Node]) -> list[tuple[Node, list[Node]]]:
        """Nodes in order of evaluation, each with the values that are not needed after it."""
        inputs: dict[Node, Sequence[Node]] = {}
        order = postorder(root, lambda node: () if node in known else inputs.setdefault(node, _inputs(node)))
        nodes = [node for node in order if node not in known] or [root]
        last_use = {child: index for index, node in enumerate(nodes) for child in inputs.get(node, ())}
        schedule: list[tuple[Node, list[Node]]] = [(node, []) for node in nodes]
        for child, index in last_use.items():
            if not isinstance(child, Variable):
                schedule[index][1].append(child)
        return schedule

    def _evaluate(self, schedule: list[tuple[Node, list[Node]]], values: dict[Node, V]) -> V:
        for node, spent in schedule:
            if node not in values:
                values[node] = self._operation(node, values)
            for child in spent:
                values.pop(child, None)
        return values[schedule[-1][0]]

    def _operation(self, node: Node, values: Mapping[Node, V]) -> V:
        match node:
            case Compose():
                return self.compose(values[node.channel], node.kernel)
            case Power():
                return self.power(values[node.channel], node.law)
            case Primitive():
                return self.source(node.data)
            case Star():
                return self.star([values[channel] for channel in node.channels])
            case Mix():
                return self.mix(node.weights, [values[channel] for channel in node.channels])
            case Recursion():
                return self.recursion(node, self.function(node.map, values), values[node.start])
        assert isinstance(node, Operate)
        operands = [values[channel] for channel in node.channels]
        if Group.PERMUTATIONS not in node.keeps:
            operands = [self.unfolded(operand, node.channels[0].q) for operand in operands]
        return self.operate(node.operator, operands, node.arguments)


@cached(8)
def _asymmetric_identity(q: int) -> Kernel:
    kernel = Kernel(q, None)
    kernel.matrix = real_array(np.eye(q, dtype=int).tolist())
    return kernel
