"""The order in which a graph's nodes are evaluated. It is the same for every engine and every resolution."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from chanalg.common.memo import Memo
from chanalg.graph.node import Map, Node, Recursion, postorder, walk

_KEPT = 16  # a budget: an evaluation uses a few schedules again and again
_FEW_KNOWN = 8  # a budget: with more known nodes, to look a schedule up costs as much as to make it
_schedules = Memo(_KEPT)


class Operation(NamedTuple):
    """A node, what it needs, the slots that hold those values, and the slots that are not needed after it."""

    node: Node
    inputs: Sequence[Node]
    places: list[int]
    spent: list[int]


class Schedule(NamedTuple):
    """The first slots hold the values of the `given` nodes. Each operation fills one more."""

    given: list[Node]
    operations: list[Operation]
    recurs: bool
    nbytes: int = 0  # for the cache: it holds no arrays of its own


def schedule(root: Node, known: Collection[Node]) -> Schedule:
    if len(known) > _FEW_KNOWN:
        return _schedule(root, known)
    # By identity too, since an equal node may have been written elsewhere, and errors point at its text.
    return _schedules.recall((id(root), root, *known), lambda: _schedule(root, known))


def _schedule(root: Node, known: Collection[Node]) -> Schedule:
    inputs: dict[Node, Sequence[Node]] = {}
    order = list(
        postorder(root, lambda node: () if node in known else inputs.setdefault(node, _inputs(node)))
    )
    given = [node for node in order if node not in inputs]
    computed = [node for node in order if node in inputs]
    slots = {node: place for place, node in enumerate(given + computed)}
    operations = [
        Operation(node, inputs[node], [slots[part] for part in inputs[node]], []) for node in computed
    ]
    last_uses = {place: operation for operation in operations for place in operation.places}
    for place, operation in last_uses.items():
        operation.spent.append(place)
    return Schedule(given, operations, any(isinstance(node, Recursion) for node in computed))


def _inputs(node: Node) -> Sequence[Node]:
    """What must be known first. A map's constants count, so a chain of limits needs no deep recursion."""
    if not isinstance(node, Recursion):
        return node.children
    parts = walk(node.map.body, lambda part: bool(part.free) and not isinstance(part, Map))
    return [*(part for part in parts if not part.free and not isinstance(part, Map)), *node.starts]


def constants(f: Map) -> list[Node]:
    """The largest parts of a map that do not depend on its variable."""
    variable = f.variable
    parts = walk(f.body, lambda node: variable in node.free and not isinstance(node, Map))
    return [node for node in parts if variable not in node.free and not isinstance(node, Map)]
