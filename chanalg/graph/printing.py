"""A graph as text, for people to read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from chanalg.graph import build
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
    match node:
        case Primitive():
            return node.label
        case Variable():
            return node.name.removesuffix("′")
        case Compose():
            return f"{name(node.channel)} ∘ {node.right.label}"
        case Contract():
            return f"({' ⊗ '.join(map(name, node.channels))}) ∘ {node.label}"
        case Arrivals():
            return f"{name(node.channel)}^★Pois({build.spell(node.rates)})"
        case Star():
            return " ★ ".join(map(name, node.channels))
        case Power():
            return f"{name(node.channel)}^★{node.law}"
        case Mix():
            terms = zip(node.weights, node.channels, strict=True)
            return " + ".join(f"{build.spell(weight)}·{name(channel)}" for weight, channel in terms)
        case Operate():
            return _call(name, node.operator, *node.channels, *node.arguments)
        case Map():
            return f"{_listed(name, node.variables)} ↦ {_listed(name, node.bodies)}"
        case Recursion():
            count = f"{node.count}, " if isinstance(node, Iterate) else ""
            member = f"[{node.member}]" if len(node.starts) > 1 else ""
            return f"{node.tag}({name(node.map)}, {count}start={_listed(name, node.starts)}){member}"
    return _outside_engines(node, name)


def _outside_engines(node: Node, name: Callable[[Node], str]) -> str:
    """A number, a question, or another node that no engine sees."""
    match node:
        case Constant():
            return build.spell(node.value)
        case Members():
            return _listed(name, node.items)
        case Under():
            return f"{name(node.inner)} under the prior {build.spell(node.prior)}"
        case Arithmetic() | Compare() if not node.symbol.isalpha():
            return f" {node.symbol} ".join(map(name, node.children))
        case Arithmetic():
            return _call(name, "-" if node.symbol == "neg" else node.symbol, *node.operands)
        case Measured():
            return _call(name, node.measure, node.channel, *node.arguments)
        case Question():
            return _call(name, node.query, *node.arguments)
    return "an earlier result"


def _call(name: Callable[[Node], str], function: Any, *arguments: Any) -> str:
    shown = (name(a) if isinstance(a, Node) else "…" if callable(a) else build.spell(a) for a in arguments)
    return f"{function}({', '.join(shown)})"


def _listed(name: Callable[[Node], str], items: Sequence[Node]) -> str:
    return name(items[0]) if len(items) == 1 else _call(name, "", *items)
