"""How a statement was read, its graph, and how it would be evaluated. Nothing is computed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from chanalg.engines import planner
from chanalg.errors import Unsupported
from chanalg.evaluator import Evaluator
from chanalg.graph import build
from chanalg.graph.node import Node, walk
from chanalg.views.text import typeset

if TYPE_CHECKING:
    from chanalg.session import Statement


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
        names[node] = text = _describe(node, names)
        if node.children or node == root:
            names[node] = f"%{len(graph) + 1}"
            graph.append(
                f"{names[node]} = {text}" + (f"  (q = {node.q})" if node.q not in (0, root.q) else "")
            )
    plan = list(_plan(root, names, evaluator)) or ["arithmetic alone"]
    return Explanation(root.q or None, statement.echo, graph, plan)


def _describe(node: Node, names: dict[Node, str]) -> str:
    def spell(arg: Any) -> str:
        return names[arg] if isinstance(arg, Node) else "…" if callable(arg) else build.spell(arg)

    match node.op, node.args:
        case "source", (name,):
            return name
        case "variable", (name,):
            return name.removesuffix("′")
        case "constant" | "law", (value,):
            return spell(value)
        case "result", _:
            return "an earlier result"
        case "compose", (channel, _):
            return f"{names[channel]} ∘ {node.data.args[0]}"
        case "star", channels:
            return " ★ ".join(map(spell, channels))
        case "power", (channel, law):
            return f"{names[channel]}^★{law}"
        case "mix", (weights, *channels):
            return " + ".join(f"{spell(w)}·{names[c]}" for w, c in zip(weights, channels, strict=True))
        case "map", (variable, body):
            return f"{names[variable]} ↦ {names[body]}"
        case "fix", (f, start):
            return f"fix({names[f]}, start={names[start]})"
        case "iterate", (f, start, count):
            return f"iterate({names[f]}, {count}, start={names[start]})"
        case "arithmetic" | "compare", (symbol, left, right):
            return f"{names[left]} {symbol} {names[right]}"
        case "arithmetic", (symbol, operand):
            return f"{'-' if symbol == 'neg' else symbol}({names[operand]})"
    return f"{node.data.name}({', '.join(map(spell, node.args))})"


def _plan(root: Node, names: dict[Node, str], evaluator: Evaluator) -> Iterator[str]:
    def step(name: str, channel: Node, measures: list[str] | None = None) -> str:
        request = evaluator.request(channel, measures)
        try:
            how = planner.plan(request)
        except Unsupported as refusal:
            how = refusal.message
        return f"{', '.join(m.name for m in request.measures)} of {name}, to {request.tolerance:g}: {how}"

    for node in walk(root, lambda node: node.op in ("arithmetic", "compare")):
        if node.kind == "channel":
            yield step(names[node], node)
        elif node.kind == "map":
            for start in (build.identity(node.q), evaluator.weak_start(node)):
                yield step(f"the limit from {start.args[0]}", build.fix(node, start))
        elif node.op == "measure":
            yield step(names[node.args[0]], node.args[0], [node.data.name])
        elif node.op == "query":
            summary = " ".join(node.data.help.partition("\n\n")[0].split())
            yield f"{names[node]}, by {node.data.usage}: {summary}"
