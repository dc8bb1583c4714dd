"""A channel's graph as plain data, and back.

Nodes are listed children first and refer to each other by position. Matrices and atoms are written out, so
the file needs no other file. Laws, operators and continuous channels are written as calls of their names.
"""

from __future__ import annotations

import ast
import contextlib
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, TypeVar, cast

import numpy as np

from chanalg.common.errors import InputError, PluginError
from chanalg.common.settings import MAX_ARITY, MAX_Q
from chanalg.extension.definitions import ChannelFamily, Definition, OffspringFamily, Operator
from chanalg.extension.registry import Level, registry
from chanalg.graph import build
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Variable,
    walk,
)
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Array, Atoms, Continuous, Kernel, real_array
from chanalg.mathematics.factors import Agreement, Factor, Parity, Tabulated
from chanalg.mathematics.laws import Count, Law

D = TypeVar("D", bound=Definition)
Entry = dict[str, Any]

_SLACK = 1e-9  # probabilities that miss their sum by more than this were not written by `encode`


def encode(root: Node) -> list[Entry]:
    positions: dict[Node, int] = {}
    entries: list[Entry] = []

    def add(node: Node) -> int:
        if node not in positions:
            kernel = {"kernel": add(node.right)} if isinstance(node, Compose) else {}
            entries.append(
                _source(node) if isinstance(node, Primitive) else _operation(node, positions) | kernel
            )
            positions[node] = len(entries) - 1
        return positions[node]

    for node in walk(root):
        add(node)
    return entries


def _operation(node: Node, positions: dict[Node, int]) -> Entry:
    entry: Entry = {"op": node.tag, "of": [positions[child] for child in node.children]}
    match node:
        case Variable():
            return {"op": "variable", "q": node.q, "name": node.name}
        case Power():
            return entry | {"law": _plain(node.law)}
        case Mix():
            return entry | {"weights": _plain(node.weights)}
        case Recursion():
            count = {"count": node.count} if isinstance(node, Iterate) else {}
            return entry | count | ({"member": node.member} if node.member else {})
        case Arrivals():
            return entry | {"rates": _plain(node.rates)}
        case Contract():
            return entry | {"label": node.label} | _factor(node.factor)
        case Operate():
            return entry | _call(node.operator, node.arguments)
    return entry


def _source(node: Primitive) -> Entry:
    data, entry = node.data, {"q": node.q, "label": node.label}
    if isinstance(data, Continuous):
        return {"op": "channel", **entry, **_made_by(data, node.label)}
    if origin := (node.kernel or data).origin:
        entry["origin"] = origin
    if node.kernel is None:
        return {"op": "atoms", **entry, **encode_atoms(data.atoms())}
    if isinstance(node.kernel, Factor):
        return {"op": "factor", **entry, **_factor(node.kernel)}
    if node.kernel.symmetric:
        return {"op": "potts", **entry, "strength": _plain(node.kernel.strength)}
    return {"op": "matrix", **entry, "rows": _plain(node.kernel.matrix)}


def _factor(factor: Factor) -> Entry:
    return {"factor": _plain(factor.description()), "origin": factor.origin}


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
        case Ball():
            return {"low": str(value.low), "high": str(value.high), "origin": value.origin}
        case str():
            return {"text": value}
        case Count():
            return {"count": value.count}
        case Law():
            return _made_by(value, repr(value))
        case np.ndarray():
            return value.tolist() if value.dtype != object else _plain(value.tolist())
        case tuple() | list():
            return [_plain(item) for item in value]
    return value


def _call(definition: Definition, arguments: Sequence[Any]) -> Entry:
    plugin = registry().origin(definition)
    return {"name": definition.name, "plugin": plugin, "arguments": _plain(tuple(arguments))}


def _made_by(made: Law | Continuous, text: str) -> Entry:
    """The call that gives a law or a continuous channel. Its class tells whose a hidden name is."""
    call = {"name": made.call[0], "arguments": _plain(made.call[1])} if made.call else _spelled(text)
    category = OffspringFamily if isinstance(made, Law) else ChannelFamily
    entries = [e for e in registry().entries(call["name"]) if isinstance(e.definition, category)]
    own = [entry for entry in entries if entry.definition.function.__module__ == type(made).__module__]
    if not entries:
        raise _unsavable(text)
    return call | {"plugin": (own or entries)[-1].origin}


def _unsavable(text: str) -> InputError:
    return InputError(f"{text} cannot be saved: it is not a call of a name that a plugin defines")


def _spelled(text: str) -> Entry:
    """The call that a law or a continuous channel is shown as. It is parsed, and nothing is run."""

    def read(tree: ast.expr) -> Any:
        match tree:
            case ast.Call(func=ast.Name(id=name), args=arguments):
                return {"name": name, "arguments": [read(argument) for argument in arguments]}
            case ast.Name(id=name):
                return {"name": name, "arguments": []}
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

    floats = re.sub(r"(?<=\d)~\w+", "", text)  # a Ball's repr is its float, and then its origin
    with contextlib.suppress(SyntaxError, ValueError):
        call = read(ast.parse(floats, mode="eval").body)
        if isinstance(call, dict) and "name" in call:
            return call
    raise _unsavable(text)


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
    if "q" in entry:
        build.check_q(_whole(entry["q"]))
    if op in ("fix", "iterate"):
        return _members(entry, *children)[_whole(entry.get("member", 0))]
    if any(child.kind != "channel" for child in children):
        raise ValueError(f"the arguments of a {op} node are of the wrong kind")
    return _combination(entry, children, nodes) if children else _leaf(entry)


def _members(entry: Entry, f: Node, *starts: Node) -> tuple[Node, ...]:
    if not isinstance(f, Map) or [start.kind for start in starts] != ["channel"] * len(f.variables):
        raise ValueError(f"the arguments of a {entry['op']} node are of the wrong kind")
    if entry["op"] == "fix":
        return build.fix_each(f, starts)
    return build.iterate_each(f, starts, _whole(entry["count"]))


def _leaf(entry: Entry) -> Node:
    match entry["op"]:
        case "variable":
            return build.variable(entry["q"], str(entry["name"]))
        case "channel":
            family = _defined(entry, ChannelFamily)
            return build.call(family, entry["q"], *_arguments(entry, family))
        case "potts" | "matrix" | "atoms" | "factor":
            return _primitive(entry)
    raise ValueError(f"it has a node {entry['op']!r} with 0 arguments")


def _combination(entry: Entry, children: list[Node], nodes: dict[int, Node]) -> Node:
    op, half = entry["op"], len(children) // 2
    match op, children:
        case "contract", [_, _, *_]:
            return build.contract(children, _primitive(entry))
        case "arrivals", [channel]:
            return build.arrivals(channel, _value(entry["rates"]))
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
        case "map", [_, _, *_] if all(isinstance(child, Variable) for child in children[:half]):
            return build.bind(build.together(children[:half]), build.together(children[half:]))
    raise ValueError(f"it has a node {op!r} with {len(children)} arguments")


def _primitive(entry: Entry) -> Node:
    data = _data(entry)
    data.origin = str(entry.get("origin", ""))
    return build.source(data, str(entry["label"]))


def _data(entry: Entry) -> Kernel | Atoms:
    if "factor" in entry:
        return _read_factor(entry["factor"])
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
    if not atoms.symmetric and np.abs(q * atoms.weights @ atoms.posteriors - 1).max() > _SLACK:
        raise ValueError("its posteriors do not average to the uniform prior")
    return atoms


def _read_factor(description: list[Any]) -> Factor:
    match _value(description):
        case "table", _, sizes:
            return Tabulated(_stochastic(description[1]), sizes)
        case _, q, count, *_ if not (2 <= q <= MAX_Q and 1 <= count <= MAX_ARITY):
            raise ValueError("the size of a factor is out of range")
        case "parity", int(q), int(count), 1 | -1 as sign:
            return Parity(q, count, sign)
        case "agreement", int(q), int(count), on, off:
            _stochastic([[float(on), float(off * (q**count - 1))]])
            return Agreement(q, count, on, off)
    raise ValueError("a factor is of no known kind")


def _stochastic(rows: Any) -> Array:
    matrix = real_array(_value(rows))
    if matrix.ndim != 2 or not ((matrix >= 0).all() and np.abs(matrix.sum(axis=1) - 1).max() < _SLACK):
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
        case {"low": str(low), "high": str(high), "origin": str(origin)} if Decimal(low) <= Decimal(high):
            return Ball(Decimal(low), Decimal(high), origin)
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
        if isinstance(value, Fraction | float) and types.get(place) in ("integer", "law"):
            if value % 1:
                raise ValueError(f"{value} is not a whole number")
            arguments[place] = int(value) if types[place] == "integer" else Count(int(value))
    return arguments


def _defined(call: Entry, category: type[D]) -> D:
    """The definition that the file meant, even if a later one hides its name."""
    entries = [entry for entry in registry().entries(call["name"]) if isinstance(entry.definition, category)]
    same = [entry for entry in entries if entry.origin == call.get("plugin")]
    # A plugin may have been packaged or renamed since, but it has not become the built-in that it hid.
    candidates = same or [entry for entry in entries if entry.level > Level.BUILT_IN]
    candidates = candidates or [e for e in entries if e.definition.adopted_from == str(call.get("plugin"))]
    if not candidates:
        message = f"it needs the {category.category} {call['name']}, from the plugin {call.get('plugin')}"
        raise PluginError(message, hint="install that plugin; `chanalg plugins` lists those present")
    return cast(D, candidates[-1].definition)
