"""The one interpreter of channel graphs. An engine supplies the operations, as an Algebra."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, Generic, TypeVar

from chanalg import progress
from chanalg.definitions import Operator
from chanalg.distributions import Kernel, Real, Source
from chanalg.graph.node import Node, postorder, walk
from chanalg.laws import Law

V = TypeVar("V")


def _inputs(node: Node) -> Sequence[Node]:
    """What must be known first. A map's constants count, so a chain of limits needs no deep recursion."""
    if node.op not in ("fix", "iterate"):
        return node.children
    f, start = node.children
    parts = walk(f.args[1], lambda part: bool(part.free) and part.op != "map")
    return [*(part for part in parts if not part.free and part.op != "map"), start]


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
    def operate(self, operator: Operator, values: Sequence[V], arguments: Sequence[Any]) -> V: ...

    @abstractmethod
    def fix(self, step: Callable[[V], V], start: V, node: Node) -> V:
        """The limit of plain iteration; `node` is the fix node, for what its structure tells."""

    def iterate(self, step: Callable[[V], V], start: V, count: int) -> V:
        value = start
        for done in range(count):
            progress.report("iterating", done / count)
            value = step(value)
        return value

    def run(self, root: Node, bound: Mapping[Node, V] | None = None) -> V:
        """The value of a channel graph, given the values of its free variables."""
        return self._evaluate(self._schedule(root, bound or {}), dict(bound or {}))

    def run_each(self, channels: Sequence[Node], bound: Mapping[Node, V]) -> dict[Node, V]:
        """The values of channels that may each be built on those before it."""
        values = dict(bound)
        for channel in channels:
            values[channel] = self.run(channel, values)
        return values

    def function(self, f: Node, bound: Mapping[Node, V] | None = None) -> Callable[[V], V]:
        """A map as a function on values. What does not depend on its variable is computed once."""
        parameter, body = f.args
        known = {node: value for node, value in (bound or {}).items() if node != parameter}
        for node in walk(body, lambda node: parameter in node.free and node.op != "map"):
            if parameter not in node.free and node.op != "map" and node not in known:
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
            if child.op != "variable":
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
        args = node.args
        match node.op:
            case "source":
                return self.source(node.data)
            case "compose":
                return self.compose(values[args[0]], args[1])
            case "power":
                return self.power(values[args[0]], args[1])
            case "fix":
                return self.fix(self.function(args[0], values), values[args[1]], node)
            case "iterate":
                return self.iterate(self.function(args[0], values), values[args[1]], args[2])
            case "star":
                return self.star([values[child] for child in args])
            case "mix":
                return self.mix(args[0], [values[child] for child in args[1:]])
        return self.operate(node.data, [values[child] for child in node.children], args[len(node.children) :])
