"""The order in which a graph's nodes are evaluated. It is the same for every engine and every resolution."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from chanalg.common.memo import Memo
from chanalg.graph.node import Map, Node, Recursion, postorder

_KEPT = 16  # a budget: an evaluation uses a few schedules again and again
_FEW_KNOWN = 8  # a budget: with more known nodes, to look a schedule up costs as much as to make it
_schedules = Memo(_KEPT)


class Whole(NamedTuple):
    """The whole tuple of a recursion. It is found once, and each member's node picks from it."""

    first: Recursion


Task = Node | Whole


class Operation(NamedTuple):
    """A task, what it needs, the slots that hold those values, and the slots that are not needed after it."""

    task: Task
    inputs: Sequence[Task]
    places: list[int]
    spent: list[int]


class Schedule(NamedTuple):
    """The first slots hold the `given` nodes. Each operation fills one more. `results` has the roots."""

    given: list[Node]
    operations: list[Operation]
    results: list[int]
    recurs: bool
    nbytes: int = 0  # for the cache: it holds no arrays of its own


def schedule(roots: Sequence[Node], known: Collection[Node]) -> Schedule:
    if len(known) > _FEW_KNOWN:
        return _schedule(roots, known)
    # By identity too, since an equal node may have been written elsewhere, and errors point at its text.
    return _schedules.recall((*map(id, roots), *roots, *known), lambda: _schedule(roots, known))


def _schedule(roots: Sequence[Node], known: Collection[Node]) -> Schedule:
    inputs: dict[Task, Sequence[Task]] = {}
    order = list(_below(roots, lambda task: () if task in known else inputs.setdefault(task, _inputs(task))))
    given = [task for task in order if task not in inputs]
    computed = [task for task in order if task in inputs]
    slots = {task: place for place, task in enumerate(given + computed)}
    operations = [
        Operation(task, inputs[task], [slots[part] for part in inputs[task]], []) for task in computed
    ]
    results = [slots[root] for root in roots]
    last_uses = {place: operation for operation in operations for place in operation.places}
    for place in last_uses.keys() - results:
        last_uses[place].spent.append(place)
    return Schedule(given, operations, results, any(isinstance(task, Whole) for task in computed))


def _inputs(task: Task) -> Sequence[Task]:
    """What must be known first. A map's constants count, so a chain of limits needs no deep recursion."""
    if isinstance(task, Whole):
        return [*(part for part in constants(task.first.map) if not part.free), *task.first.starts]
    return [Whole(task.sibling(0))] if isinstance(task, Recursion) else task.children


def constants(f: Map) -> list[Node]:
    """The largest parts of a map that do not depend on its variables."""
    return _schedules.recall(("constants", id(f), f), lambda: _constants(f))


def _constants(f: Map) -> list[Node]:
    variables = frozenset(f.variables)

    def moves(part: Node) -> bool:
        return not variables.isdisjoint(part.free)

    parts = _below(f.bodies, lambda part: part.children if moves(part) and not isinstance(part, Map) else ())
    return [part for part in parts if not (moves(part) or isinstance(part, Map))]


def _below(roots: Sequence[Any], below: Callable[[Any], Sequence[Any]]) -> Iterator[Any]:
    """`postorder` from several roots."""
    order = postorder(None, lambda item: roots if item is None else below(item))
    return (item for item in order if item is not None)
