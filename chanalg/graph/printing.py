"""A graph as text, for people to read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from chanalg.graph import build
from chanalg.graph.formulas import Posterior
from chanalg.graph.node import (
    Arithmetic,
    Arrivals,
    Compare,
    Compose,
    Constant,
    Contract,
    Iterate,
    Map,
    Measured,
    Members,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Question,
    Recursion,
    Star,
    Under,
    Variable,
    walk,
)

_INFIX = (Compose, Contract, Star, Power, Arrivals, Mix, Arithmetic, Compare)  # bracketed inside another
_LONGEST = 2000  # characters; shared parts can make a text exponentially long


def spell(root: Node) -> str:
    """The graph as one expression. A very long one is cut."""
    texts: dict[Node, str] = {}
    for node in walk(root):
        parts = {
            child: f"({texts[child]})"
            if isinstance(node, _INFIX) and isinstance(child, _INFIX)
            else texts[child]
            for child in node.children
        }
        text = describe(node, parts.__getitem__)
        texts[node] = text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
    return texts[root]


def describe(node: Node, name: Callable[[Node], str]) -> str:
    """One node, with `name` for each of its children."""

    def call(function: Any, *arguments: Any) -> str:
        shown = (
            name(a) if isinstance(a, Node) else "…" if callable(a) else build.spell(a) for a in arguments
        )
        return f"{function}({', '.join(shown)})"

    def listed(items: Sequence[Node]) -> str:
        return name(items[0]) if len(items) == 1 else call("", *items)

    match node:
        case Primitive():
            return node.label
        case Variable():
            return node.name.removesuffix("′")
        case Constant():
            return build.spell(node.value)
        case Compose():
            return f"{name(node.channel)} ∘ {node.right.label}"
        case Contract():
            return f"({' ⊗ '.join(map(name, node.channels))}) ∘ {node.label}"
        case Arrivals():
            return f"{name(node.channel)}^★Pois({build.spell(node.rates)})"
        case Members():
            return listed(node.items)
        case Under():
            return f"{name(node.inner)} under the prior {build.spell(node.prior)}"
        case Star():
            return " ★ ".join(map(name, node.channels))
        case Power():
            return f"{name(node.channel)}^★{node.law}"
        case Mix():
            terms = zip(node.weights, node.channels, strict=True)
            return " + ".join(f"{build.spell(weight)}·{name(channel)}" for weight, channel in terms)
        case Map():
            return f"{listed(node.variables)} ↦ {listed(node.bodies)}"
        case Recursion():
            count = f"{node.count}, " if isinstance(node, Iterate) else ""
            member = f"[{node.member}]" if len(node.starts) > 1 else ""
            return f"{node.tag}({name(node.map)}, {count}start={listed(node.starts)}){member}"
        case Arithmetic(operands=(left, right)) | Compare(left=left, right=right) if (
            not node.symbol.isalpha()
        ):
            return f"{name(left)} {node.symbol} {name(right)}"
        case Arithmetic():
            return call("-" if node.symbol == "neg" else node.symbol, *node.operands)
        case Operate():
            return call(node.operator, *node.channels, *node.arguments)
        case Measured():
            return call(node.measure, node.channel, *node.arguments)
        case Question():
            return call(node.query, *node.arguments)
        case Posterior():
            return "π"
    return "an earlier result"
