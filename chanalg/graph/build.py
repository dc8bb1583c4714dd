"""Constructors of nodes. They check alphabets and ranges, and apply the exact rewrites."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from attrs import evolve

from chanalg.definitions import ChannelFamily, Definition, Macro, Measure, Operator, Query
from chanalg.distributions import Kernel, LabelledAtoms, Real, Source
from chanalg.errors import ArgumentError, InputError, LimitError, Span
from chanalg.graph.node import Node, walk
from chanalg.laws import Count, Law
from chanalg.settings import MAX_MEAN_OFFSPRING, MAX_NESTING, MAX_Q

MAX_EXACT_BITS = 4000  # a parameter with a longer denominator becomes a float
_temporaries = itertools.count()


class AlphabetError(ArgumentError):
    """Channels that must share an alphabet, and do not."""


def spell(value: Any) -> str:
    """A constant as the language writes it."""
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(spell, value))}]"
    if isinstance(value, Fraction):
        top, bottom = value.as_integer_ratio()
        if 10**10 % bottom == 0 and abs(top) < 100 * bottom:  # the usual case, without parsing it back
            return f"{top / bottom:.12g}"
        if max(abs(top), bottom) > 10**30:
            return f"{float(value):.17g}" if abs(value) < 10**300 else "a huge number"
        decimal = f"{float(value):.12g}"
        return decimal if Fraction(decimal) == value else str(value)
    return f'"{value}"' if isinstance(value, str) else str(value)


def check_q(q: int) -> None:
    if q > MAX_Q:
        raise LimitError(f"q = {q} is over the limit of {MAX_Q}")
    if q < 2:
        raise InputError(f"q must be at least 2, not {q}")


def source(data: Source, label: str = "channel") -> Node:
    check_q(data.q)
    if isinstance(data, Kernel) and not data.symmetric:
        from chanalg.graph.symmetry import recognise

        data = recognise(data)
    return Node("source", "channel", data.q, (label,), data)


def potts(q: int, strength: Real) -> Node:
    label = "Id" if strength == 1 else "Trivial" if strength == 0 else f"Potts({spell(strength)})"
    return source(Kernel(q, strength), label)


@functools.cache
def identity(q: int) -> Node:
    return potts(q, Fraction(1))


@functools.cache
def trivial(q: int) -> Node:
    return potts(q, Fraction(0))


def is_kernel(node: Node) -> bool:
    return isinstance(node.data, Kernel | LabelledAtoms)


def kernel_of(node: Node) -> Kernel:
    return node.data.kernel if isinstance(node.data, LabelledAtoms) else node.data


def variable(q: int, name: str = "M") -> Node:
    return Node("variable", "channel", q, (name,))


def common_q(channels: Sequence[Node]) -> int:
    for position, channel in enumerate(channels):
        if channel.q != channels[0].q:
            raise AlphabetError(
                f"cannot combine channels with q = {channels[0].q} and q = {channel.q}", position
            )
    return channels[0].q


def compose(channel: Node, kernel: Node) -> Node:
    """channel ∘ kernel: the kernel acts first."""
    if not is_kernel(kernel):
        raise ArgumentError(
            "the right side of ∘ acts first, so it must be a kernel, with labelled outputs", 1
        )
    first = kernel_of(kernel)
    if first.outputs != channel.q:
        raise AlphabetError(
            f"this kernel has {first.outputs} outputs, but the left side has q = {channel.q}", 1
        )
    if first.strength == 1:
        return channel
    if first.strength == 0 or channel == trivial(channel.q):
        return trivial(first.q)
    if is_kernel(channel):
        product = _shortened(kernel_of(channel).after(first))
        label = f"({channel.args[0]} ∘ {kernel.args[0]})"
        return source(product, label[-200:]) if product.strength is None else potts(first.q, product.strength)
    if channel.op == "compose":
        return compose(channel.args[0], compose(channel.data, kernel))
    return Node("compose", "channel", first.q, (channel, first), kernel)


def _shortened(kernel: Kernel) -> Kernel:
    """Each composition can double the digits of a rational, so very long ones become floats."""
    if kernel.exact:
        entries: Any = kernel.matrix.flat if kernel.strength is None else [kernel.strength]
        if max(entry.denominator for entry in entries).bit_length() > MAX_EXACT_BITS:
            if kernel.strength is None:
                return Kernel.from_matrix(kernel.matrix.astype(float))
            return Kernel(kernel.q, float(kernel.strength))
    return kernel


def star(*channels: Node) -> Node:
    q = common_q(channels)
    informative = tuple(channel for channel in channels if channel != trivial(q))
    if identity(q) in informative:
        return identity(q)
    if len(informative) < 2:
        return informative[0] if informative else trivial(q)
    return Node("star", "channel", q, informative)


def power(channel: Node, law: Law) -> Node:
    if law.mean > MAX_MEAN_OFFSPRING:
        raise LimitError(f"the mean offspring of {law} is over the limit of 1e9")
    if law.mean == 0 or channel == trivial(channel.q):
        return trivial(channel.q)
    if isinstance(law, Count) and (law.count == 1 or channel == identity(channel.q)):
        return channel
    return Node("power", "channel", channel.q, (channel, law))


def mix(weights: Sequence[Real], channels: Sequence[Node]) -> Node:
    """The mixture whose branch is revealed."""
    q = common_q(channels)
    for position, weight in enumerate(weights):
        if not 0 <= weight <= 1:
            raise ArgumentError(f"a weight must lie between 0 and 1, not {spell(weight)}", position)
    total = sum(weights)
    if not (total == 1 or (isinstance(total, float) and math.isclose(total, 1, rel_tol=1e-14))):
        raise InputError(f"the weights of a mixture must sum to 1, but these sum to {spell(total)}")
    merged: dict[Node, Real] = {}
    for weight, channel in zip(weights, channels, strict=True):
        if weight:
            merged[channel] = merged.get(channel, 0) + weight
    if len(merged) == 1:
        return next(iter(merged))
    return Node("mix", "channel", q, (tuple(merged.values()), *merged))


def operate(operator: Operator, *args: Any) -> Node:
    channels = [arg for arg in args if isinstance(arg, Node)]
    q = common_q(channels)
    if operator.symmetric_only and not all(channel.symmetric for channel in channels):
        raise ArgumentError(f"{operator.name} has no single meaning for an asymmetric channel")
    result_q = operator.alphabet(q, *args[len(channels) :]) if operator.alphabet else q
    return Node("operate", "channel", result_q, args, operator)


def bind(parameter: Node, body: Node) -> Node:
    """The map parameter ↦ body. Its variable is renamed after its height, so no substitution captures it."""
    common_q([parameter, body])
    inner = (node for node in walk(body, lambda node: node.op != "map") if node.op == "map")
    height = 1 + max((node.args[0].args[0].count("′") for node in inner), default=0)
    if height > MAX_NESTING:
        raise LimitError(f"the nesting of solvers is over the limit of {MAX_NESTING}")
    bound = variable(parameter.q, "M" + "′" * height)
    return Node("map", "map", body.q, (bound, substitute(body, parameter, bound)))


def map_of(q: int, function: Callable[[Node], Node]) -> Node:
    """The map that a function on channel nodes describes."""
    parameter = variable(q, f"#{next(_temporaries)}")
    return bind(parameter, function(parameter))


def apply(f: Node, channel: Node) -> Node:
    """f(channel)."""
    common_q([f, channel])
    return substitute(f.args[1], f.args[0], channel)


def keeps_trivial(f: Node) -> bool:
    """Whether Trivial is a fixed point of f, as it is when there is no survey."""
    return apply(f, trivial(f.q)) == trivial(f.q)


def fix(f: Node, start: Node) -> Node:
    """The limit of plain iteration of f from start."""
    common_q([f, start])
    parameter, body = f.args
    if parameter not in body.free:
        return body
    # Trivial and Id are often fixed exactly, but Id seldom is after a random count, which may be 0.
    random = any(n.op == "power" and not isinstance(n.args[1], Count) for n in (body, *body.children))
    simple = start == trivial(f.q) or (start == identity(f.q) and not random)
    if body == parameter or (simple and apply(f, start) == start):
        return start
    return _lumped(f, start, fix) or Node("fix", "channel", f.q, (f, start))


def iterate(f: Node, start: Node, count: int) -> Node:
    common_q([f, start])
    if count < 2 or f.args[0] not in f.args[1].free:
        return apply(f, start) if count else start
    lumped = _lumped(f, start, lambda f, start: iterate(f, start, count))
    return lumped or Node("iterate", "channel", f.q, (f, start, count))


def _lumped(f: Node, start: Node, recursion: Callable[[Node, Node], Node]) -> Node | None:
    if f.symmetric and start.symmetric:
        return None
    from chanalg.graph.lumping import lump

    return lump(f, start, recursion)


def measure(definition: Measure, channel: Node) -> Node:
    if definition.symmetric_only and not channel.symmetric and channel.q > 2:
        raise ArgumentError(f"{definition.name} has no single meaning for an asymmetric channel")
    return Node("measure", "number", channel.q, (channel,), definition)


def call(definition: Definition, q: int | None, *args: Any) -> Node:
    """The node for a definition applied to all its arguments, defaults included. Not for offspring laws."""
    match definition:
        case ChannelFamily():
            made = definition.function(None if definition.fixes_q else q, *args)
            if isinstance(made, Node):
                return made
            return source(
                made, definition.name + (f"({', '.join(map(spell, args))})" if definition.parameters else "")
            )
        case Operator():
            return operate(definition, *args)
        case Measure():
            return measure(definition, *args)
        case Macro():
            return definition.function(q, *args)
    assert isinstance(definition, Query)
    return Node("query", definition.returns, q or 0, args, definition)


def at(node: Node, span: Span | None) -> Node:
    """The same node, remembering where it was written."""
    return node if span is None else evolve(node, span=span)


def rebuild(node: Node, args: Sequence[Any]) -> Node:
    """A node like this one on other arguments, rewritten afresh."""
    match node.op:
        case "compose":
            return compose(args[0], node.data)
        case "mix":
            return mix(args[0], args[1:])
        case "operate" | "measure":
            return call(node.data, node.q, *args)
        case op if op in _CONSTRUCTORS:
            return _CONSTRUCTORS[op](*args)
    return evolve(node, args=tuple(args))


def substitute(root: Node, parameter: Node, value: Node) -> Node:
    """root with value in place of the free variable `parameter`."""
    replaced = {parameter: value}
    for node in walk(root, lambda node: parameter in node.free):
        if parameter in node.free and node != parameter:
            args = [replaced.get(arg, arg) if isinstance(arg, Node) else arg for arg in node.args]
            replaced[node] = rebuild(node, args)
    return replaced.get(root, root)


_CONSTRUCTORS: dict[str, Callable[..., Node]] = {
    "star": star,
    "power": power,
    "fix": fix,
    "iterate": iterate,
}
