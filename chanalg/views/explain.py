"""How a statement was read, its graph, and how it would be evaluated. Nothing is computed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from chanalg.common.errors import Unsupported
from chanalg.evaluation import planner
from chanalg.evaluation.evaluator import Evaluator
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.groups import Group
from chanalg.graph.node import Arithmetic, Compare, Measured, Members, Node, Question, Under, walk
from chanalg.graph.printing import describe, spell
from chanalg.views.text import typeset

if TYPE_CHECKING:
    from chanalg.language.session import Statement


class Explanation(NamedTuple):
    q: int | None
    expression: str
    graph: list[str]
    plan: list[str]

    def __str__(self) -> str:
        heading = f"graph (q = {self.q}):" if self.q else "graph:"
        return typeset(["read as:", [self.expression], heading, [*self.graph], "plan:", [*self.plan]])


def explain(statement: Statement, evaluator: Evaluator) -> Explanation:
    root = statement.node
    assert root
    names: dict[Node, str] = {}
    graph: list[str] = []
    for node in walk(root):
        names[node] = text = describe(node, names.__getitem__)
        if node.children or node == root:
            names[node] = f"%{len(graph) + 1}"
            graph.append(
                f"{names[node]} = {text}" + (f"  (q = {node.q})" if node.q not in (0, root.q) else "")
            )
    if root.kind in ("channel", "map") and not root.symmetric:
        kept = "only the shifts of its inputs" if Group.SHIFTS in root.group else "no known symmetry"
        graph.append(f"{names[root]} keeps {kept}")
    plan = list(_plan(root.inner if isinstance(root, Under) else root, names, evaluator)) or [
        "arithmetic alone"
    ]
    return Explanation(root.q or None, statement.echo, graph, plan)


def _plan(root: Node, names: dict[Node, str], evaluator: Evaluator) -> Iterator[str]:
    def step(name: str, channel: Node, measures: list[Measure] | None = None) -> str:
        request = evaluator.request(channel)
        if measures:
            request = request._replace(measures=tuple(measures))
        try:
            how = planner.plan(request)
        except Unsupported as refusal:
            how = refusal.message
        return f"{', '.join(m.name for m in request.measures)} of {name}, to {request.tolerance:g}: {how}"

    for node in walk(root, lambda node: isinstance(node, Arithmetic | Compare | Members)):
        if node.kind == "channel":
            yield step(names[node], node)
        elif node.kind == "map":
            for start in (build.identity(node.q), evaluator.weak_start(node)):
                yield step(f"the limit from {spell(start)}", build.fix_each(node, [start])[0])
        elif isinstance(node, Measured):
            yield step(names[node.channel], node.channel, [node.measure])
        elif isinstance(node, Question):
            yield f"{names[node]}, by {node.query.usage}: {node.query.summary}"
