"""A channel's graph as plain data, and back.

Nodes are listed children first and refer to each other by position. Matrices and atoms are written out, so
the file needs no other file. Laws, operators and continuous channels are written as calls of their names.
"""

from __future__ import annotations

import ast
import contextlib
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from chanalg.definitions import ChannelFamily, Definition, OffspringFamily, Operator
from chanalg.distributions import Array, Atoms, Kernel, real_array
from chanalg.errors import ChanalgError, InputError, PluginError
from chanalg.graph import build
from chanalg.graph.node import Node, walk
from chanalg.laws import Count, Law
from chanalg.registry import registry

D = TypeVar("D", bound=Definition)
Entry = dict[str, Any]

_TIGHT = ("source", "variable", "map", "fix", "iterate", "operate")  # these need no brackets, in or around
_MAX_SPELLING = 2000


def encode(root: Node) -> list[Entry]:
    positions: dict[Node, int] = {}
    entries: list[Entry] = []

    def add(node: Node) -> int:
        if node not in positions:
            kernel = {"kernel": add(node.data)} if node.op == "compose" else {}
            entries.append(_source(node) if node.op == "source" else _operation(node, positions) | kernel)
            positions[node] = len(entries) - 1
        return positions[node]

    for node in walk(root):
        add(node)
    return entries


def spell(root: Node) -> str:
    """The channel as an expression, for people to read. A very long one is cut."""
    texts: dict[Node, str] = {}
    for node in walk(root):
        parts = [
            texts[child] if child.op in _TIGHT or node.op in _TIGHT else f"({texts[child]})"
            for child in node.children
        ]
        match node.op:
            case "source" | "variable":
                text = node.args[0]
            case "compose":
                text = f"{parts[0]} ∘ {node.data.args[0]}"
            case "power":
                text = f"{parts[0]}^★{node.args[1]}"
            case "mix":
                text = " + ".join(f"{build.spell(w)}·{p}" for w, p in zip(node.args[0], parts, strict=True))
            case "star" | "map":
                text = (" ★ " if node.op == "star" else " ↦ ").join(parts)
            case "fix" | "iterate":
                text = f"{node.op}({', '.join([parts[0], *map(str, node.args[2:])])}, start={parts[1]})"
            case _:
                text = f"{node.data.name}({', '.join([*parts, *map(build.spell, node.args[len(parts) :])])})"
        texts[node] = text if len(text) <= _MAX_SPELLING else text[:_MAX_SPELLING] + "…"
    return texts[root]


def _operation(node: Node, positions: dict[Node, int]) -> Entry:
    entry: Entry = {"op": node.op, "of": [positions[child] for child in node.children]}
    match node.op, node.args:
        case "variable", (name,):
            return {"op": "variable", "q": node.q, "name": name}
        case "power", (_, law):
            return entry | {"law": _plain(law)}
        case "mix", (weights, *_):
            return entry | {"weights": _plain(weights)}
        case "iterate", (*_, count):
            return entry | {"count": count}
        case "operate", arguments:
            return entry | _call(node.data.name, arguments[len(node.children) :])
    return entry


def _source(node: Node) -> Entry:
    data, entry = node.data, {"q": node.q, "label": node.args[0]}
    if build.is_kernel(node):
        kernel = build.kernel_of(node)
        if kernel.symmetric:
            return {"op": "potts", **entry, "strength": _plain(kernel.strength)}
        return {"op": "matrix", **entry, "rows": _plain(kernel.matrix)}
    if isinstance(data, Atoms):
        return {"op": "atoms", **entry, **encode_atoms(data)}
    return {"op": "channel", **entry, **_spelled(node.args[0])}


def encode_atoms(atoms: Atoms) -> Entry:
    return {
        "symmetric": atoms.symmetric,
        "weights": _plain(atoms.weights),
        "posteriors": _plain(atoms.posteriors),
    }


def _plain(value: Any) -> Any:
    """A Fraction is a string, so that a JSON number with a point is always a float."""
    match value:
        case Fraction():
            parts = value.as_integer_ratio()[: 1 if value.denominator == 1 else 2]
            return "/".join(str(n) if n.bit_length() < 2000 else hex(n) for n in parts)
        case str():
            return {"text": value}
        case Count():
            return {"count": value.count}
        case Law():
            return _spelled(repr(value))
        case np.ndarray():
            return value.tolist() if value.dtype != object else _plain(value.tolist())
        case tuple() | list():
            return [_plain(item) for item in value]
    return value


def _call(name: str, arguments: Sequence[Any]) -> Entry:
    return {"name": name, "plugin": registry().origins.get(name), "arguments": _plain(tuple(arguments))}


def _spelled(text: str) -> Entry:
    """The call that a law or a continuous channel is shown as. It is parsed, and nothing is run."""

    def read(tree: ast.expr) -> Any:
        match tree:
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return _call(name, ()) | {"arguments": [read(argument) for argument in arguments]}
            case ast.Name(id=name):
                return _call(name, ())
            case ast.List(elts=items):
                return [read(item) for item in items]
            case ast.Constant(value=str(value)):
                return _plain(value)
        written = ast.unparse(tree).replace(" ", "")
        # `build.spell` gives a Fraction at most 12 digits, so a longer decimal stands for a float.
        is_decimal = "." in written or "e" in written
        if is_decimal and float(f"{float(written):.12g}") != float(written):
            return float(written)
        return _plain(Fraction(written))

    with contextlib.suppress(SyntaxError, ValueError):
        call = read(ast.parse(text, mode="eval").body)
        if isinstance(call, dict) and call.get("plugin"):
            return call
    raise InputError(f"{text} cannot be saved: it is not a call of a name that a plugin defines")


def decode(entries: Sequence[Entry]) -> Node:
    """Raises KeyError, ValueError and the like for data that `encode` did not write."""
    nodes: dict[int, Node] = {}
    for position, entry in enumerate(entries):
        nodes[position] = _node(entry, nodes)
    root = nodes[len(entries) - 1]
    if root.kind != "channel" or root.free:
        raise ValueError("its last node is not a whole channel")
    return root


def _node(entry: Entry, nodes: dict[int, Node]) -> Node:
    op, children = entry["op"], [nodes[position] for position in entry.get("of", ())]
    if [place for place, child in enumerate(children) if child.kind == "map"] != [0] * (
        op in ("fix", "iterate")
    ):
        raise ValueError(f"the arguments of a {op} node are of the wrong kind")
    if "q" in entry:
        build.check_q(_whole(entry["q"]))
    match op, children:
        case "variable", []:
            return build.variable(entry["q"], str(entry["name"]))
        case "channel", []:
            family = _defined(entry, ChannelFamily)
            return build.call(family, entry["q"], *_arguments(entry, family))
        case "potts" | "matrix" | "atoms", []:
            return build.source(_data(entry), str(entry["label"]))
        case "compose", [channel]:
            return build.compose(channel, nodes[entry["kernel"]])
        case "star", [_, _, *_]:
            return build.star(*children)
        case "power", [channel]:
            return build.power(channel, _law(entry["law"]))
        case "mix", _:
            return build.mix(_value(entry["weights"]), children)
        case "operate", [_, *_]:
            operator = _defined(entry, Operator)
            return build.operate(operator, *children, *_value(entry["arguments"]))
        case "map", [variable, body] if variable.op == "variable":
            return build.bind(variable, body)
        case "fix", [f, start]:
            return build.fix(f, start)
        case "iterate", [f, start]:
            return build.iterate(f, start, _whole(entry["count"]))
    raise ValueError(f"it has a node {op!r} with {len(children)} arguments")


def _data(entry: Entry) -> Kernel | Atoms:
    q = entry["q"]
    if entry["op"] == "potts":
        strength = _value(entry["strength"])
        if not -1 - 1e-12 <= strength * (q - 1) <= q - 1:
            raise ValueError("a Potts channel is out of range")
        return Kernel(q, strength)
    if entry["op"] == "matrix":
        return Kernel.from_matrix(_stochastic(entry["rows"]))
    atoms = Atoms(
        _stochastic([entry["weights"]])[0], _stochastic(entry["posteriors"]), bool(entry["symmetric"])
    )
    if not atoms.symmetric and np.abs(q * atoms.weights @ atoms.posteriors - 1).max() > 1e-9:
        raise ValueError("its posteriors do not average to the uniform prior")
    return atoms


def _stochastic(rows: Any) -> Array:
    matrix = real_array(_value(rows))
    if matrix.ndim != 2 or not ((matrix >= 0).all() and np.abs(matrix.sum(axis=1) - 1).max() < 1e-9):
        raise ValueError("some of its probabilities do not sum to 1")
    return matrix


def _whole(value: Any) -> int:
    if not isinstance(value, int) or value < 0:
        raise ValueError(f"{value!r} is not a count")
    return value


def _value(plain: Any) -> Any:
    match plain:
        case str():
            return Fraction(*(int(part, 0) for part in plain.split("/")))
        case list():
            return tuple(map(_value, plain))
        case {"text": str(text)}:
            return text
        case dict():
            return _law(plain)
    if not math.isfinite(plain):
        raise ValueError(f"{plain} is not a number")
    return plain


def _law(plain: Entry) -> Law:
    if "count" in plain:
        return Count(_whole(plain["count"]))
    family = _defined(plain, OffspringFamily)
    return family.function(*_arguments(plain, family))


def _arguments(call: Entry, definition: Definition) -> list[Any]:
    """A spelling does not tell an integer or a count from a number; the signature does."""
    types = {place: parameter.type for place, parameter in enumerate(definition.parameters or ())}
    arguments = list(_value(call["arguments"]))
    for place, value in enumerate(arguments):
        if isinstance(value, Fraction) and types.get(place) in ("integer", "law"):
            arguments[place] = int(value) if types[place] == "integer" else Count(int(value))
    return arguments


def _defined(call: Entry, category: type[D]) -> D:
    try:
        return registry().get(call["name"], category)
    except ChanalgError:
        message = f"it needs the {category.category} {call['name']}, from the plugin {call.get('plugin')}"
        raise PluginError(
            message, hint="install that plugin; `chanalg plugins` lists those present"
        ) from None
