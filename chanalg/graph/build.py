"""Constructors of nodes. They check alphabets and ranges, and apply the exact rewrites."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, cast

from attrs import evolve

from chanalg.common.errors import ArgumentError, InputError, LimitError, Span
from chanalg.common.memo import Memo
from chanalg.common.settings import MAX_MEAN_OFFSPRING, MAX_NESTING, MAX_Q
from chanalg.extension.definitions import ChannelFamily, Definition, Macro, Measure, Operator, Query
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Arithmetic,
    Compare,
    Compose,
    Fix,
    Iterate,
    Map,
    Measured,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Question,
    Recursion,
    Star,
    Variable,
    identity_of,
    walk,
)
from chanalg.graph.symmetry import recognise
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Kernel, Real, Source
from chanalg.mathematics.laws import Count, Law

MAX_EXACT_BITS = 4000  # a parameter with a longer denominator becomes a float
# Each gives an equal and better form of a recursion, or None. They build nodes, so the package lists them.
RECURSION_REWRITES: list[Callable[[Recursion], Node | None]] = []
_temporaries = itertools.count()
_uses = Memo()  # one variant of a definition for each use of it, since results are cached by identity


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
            return str(Ball.of(value)) if abs(value) < 10**300 else "a huge number"
        decimal = f"{float(value):.12g}"
        return decimal if Fraction(decimal) == value else str(value)
    return f'"{value}"' if isinstance(value, str) else str(value)


def check_q(q: int) -> None:
    if q > MAX_Q:
        raise LimitError(f"q = {q} is over the limit of {MAX_Q}")
    if q < 2:
        raise InputError(f"q must be at least 2, not {q}")


def source(data: Source, label: str = "channel") -> Primitive:
    check_q(data.q)
    if isinstance(data, Kernel) and not data.symmetric:
        data = recognise(data)
    return Primitive(data, label)


def potts(q: int, strength: Real) -> Primitive:
    label = "Id" if strength == 1 else "Trivial" if strength == 0 else f"Potts({spell(strength)})"
    return source(Kernel(q, strength), label)


@functools.cache
def identity(q: int) -> Primitive:
    return potts(q, Fraction(1))


@functools.cache
def trivial(q: int) -> Primitive:
    return potts(q, Fraction(0))


def is_kernel(node: Node) -> bool:
    return isinstance(node, Primitive) and node.kernel is not None


def kernel_of(node: Node) -> Kernel:
    assert isinstance(node, Primitive) and node.kernel
    return node.kernel


def variable(q: int, name: str = "M") -> Variable:
    return Variable(q, name)


def common_q(channels: Sequence[Node]) -> int:
    for position, channel in enumerate(channels):
        if channel.q != channels[0].q:
            raise AlphabetError(
                f"cannot combine channels with q = {channels[0].q} and q = {channel.q}", position
            )
    return channels[0].q


def compose(channel: Node, kernel: Node) -> Node:
    """channel ∘ kernel: the kernel acts first."""
    if not (isinstance(kernel, Primitive) and kernel.kernel):
        raise ArgumentError(
            "the right side of ∘ acts first, so it must be a kernel, with labelled outputs", 1
        )
    first = kernel.kernel
    if first.outputs != channel.q:
        raise AlphabetError(
            f"this kernel has {first.outputs} outputs, but the left side has q = {channel.q}", 1
        )
    if first.strength == 1:
        return channel
    if first.strength == 0 or channel == trivial(channel.q):
        return trivial(first.q)
    if isinstance(channel, Primitive) and channel.kernel:
        product = _shortened(channel.kernel.after(first))
        label = f"({channel.label} ∘ {kernel.label})"
        return source(product, label[-200:]) if product.strength is None else potts(first.q, product.strength)
    if isinstance(channel, Compose):
        return compose(channel.channel, compose(channel.right, kernel))
    return Compose(channel, kernel)


def _shortened(kernel: Kernel) -> Kernel:
    """Each composition can double the digits of a rational, so very long ones become floats."""
    if kernel.exact:
        entries: Any = kernel.matrix.flat if kernel.strength is None else [kernel.strength]
        if max(entry.denominator for entry in entries).bit_length() > MAX_EXACT_BITS:
            if kernel.strength is None:
                return Kernel.from_matrix(kernel.matrix.astype(float)).made_from(kernel.fingerprint())
            return Kernel(kernel.q, Ball.of(kernel.strength))
    return kernel


def star(*channels: Node) -> Node:
    q = common_q(channels)
    informative = tuple(channel for channel in channels if channel != trivial(q))
    if identity(q) in informative:
        return identity(q)
    if len(informative) < 2:
        return informative[0] if informative else trivial(q)
    return Star(informative)


def power(channel: Node, law: Law) -> Node:
    if law.mean > MAX_MEAN_OFFSPRING:
        raise LimitError(f"the mean offspring of {law} is over the limit of 1e9")
    if law.mean == 0 or channel == trivial(channel.q):
        return trivial(channel.q)
    if isinstance(law, Count) and (law.count == 1 or channel == identity(channel.q)):
        return channel
    return Power(channel, law)


def mix(weights: Sequence[Real], channels: Sequence[Node]) -> Node:
    """The mixture whose branch is revealed."""
    common_q(channels)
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
    return Mix(tuple(merged.values()), tuple(merged))


def operate(operator: Operator, *args: Any) -> Node:
    """operator(*channels, *arguments), with its symmetry and its traits checked."""
    channels = tuple(arg for arg in args if isinstance(arg, Node))
    arguments, q = args[len(channels) :], common_q(channels)
    result_q = operator.alphabet(q, *arguments) if operator.alphabet else q
    check_q(result_q)

    def check() -> tuple[Operator, Group]:
        from chanalg.graph.claims import checked

        return checked(cast(Operator, operator.original), arguments, len(channels), q, result_q)

    operator, keeps = _uses.recall((operator.original, len(channels), q, repr(identity_of(arguments))), check)
    if operator.symmetric_only and not all(channel.symmetric for channel in channels):
        raise _asymmetric(operator)
    return Operate(operator, channels, arguments, result_q, keeps)


def _asymmetric(definition: Definition, position: int = 0) -> ArgumentError:
    return ArgumentError(f"{definition.name} has no single meaning for an asymmetric channel", position)


def bind(parameter: Node, body: Node) -> Map:
    """The map parameter ↦ body. Its variable is renamed after its height, so no substitution captures it."""
    common_q([parameter, body])
    inner = (node for node in walk(body, lambda node: not isinstance(node, Map)) if isinstance(node, Map))
    height = 1 + max((node.variable.name.count("′") for node in inner), default=0)
    if height > MAX_NESTING:
        raise LimitError(f"the nesting of solvers is over the limit of {MAX_NESTING}")
    bound = variable(parameter.q, "M" + "′" * height)
    return Map((bound,), (substitute(body, parameter, bound),))


def map_of(q: int, function: Callable[[Node], Node]) -> Map:
    """The map that a function on channel nodes describes."""
    parameter = variable(q, f"#{next(_temporaries)}")
    return bind(parameter, function(parameter))


def as_map(f: Node) -> Map:
    """A node of kind "map", as the type checker should see it."""
    assert isinstance(f, Map)
    return f


def apply(f: Node, channel: Node) -> Node:
    """f(channel)."""
    f = as_map(f)
    common_q([f, channel])
    return substitute(f.body, f.variable, channel)


def keeps_trivial(f: Node) -> bool:
    """Whether Trivial is a fixed point of f, as it is when there is no survey."""
    return apply(f, trivial(f.q)) == trivial(f.q)


def fix(f: Node, start: Node) -> Node:
    """The limit of plain iteration of f from start."""
    f = as_map(f)
    common_q([f, start])
    if f.variable not in f.body.free:
        return f.body
    # Trivial and Id are often fixed exactly, but Id seldom is after a random count, which may be 0.
    random = any(isinstance(n, Power) and not isinstance(n.law, Count) for n in (f.body, *f.body.children))
    simple = start == trivial(f.q) or (start == identity(f.q) and not random)
    if f.body == f.variable or (simple and apply(f, start) == start):
        return start
    return _rewritten(Fix(f, (start,)))


def iterate(f: Node, start: Node, count: int) -> Node:
    f = as_map(f)
    common_q([f, start])
    if count < 2 or f.variable not in f.body.free:
        return apply(f, start) if count else start
    return _rewritten(Iterate(f, (start,), count))


def _rewritten(recursion: Recursion) -> Node:
    if not recursion.symmetric:  # a variable counts as symmetric, but this one will not be
        bound = recursion.map.variable
        for node in walk(recursion.map.body, lambda node: bound in node.free):
            if isinstance(node, Operate) and node.operator.symmetric_only and bound in node.free:
                raise _asymmetric(node.operator)
    for rewrite in RECURSION_REWRITES:
        if simpler := rewrite(recursion):
            return simpler
    return recursion


def measure(definition: Measure, *args: Any) -> Node:
    """The measure of the one channel among its arguments."""
    ((position, channel),) = [(index, arg) for index, arg in enumerate(args) if isinstance(arg, Node)]
    if definition.symmetric_only and not channel.symmetric and channel.q > 2:
        raise _asymmetric(definition, position)
    arguments = args[:position] + args[position + 1 :]
    if arguments:
        definition = _uses.recall(
            (definition, repr(identity_of(arguments))), lambda: definition.given(*arguments)
        )
        definition.extremes(channel.q)  # so that an argument is refused where it was written
    return Measured(definition, channel, arguments)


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
    return Question(definition, args, definition.returns, q or 0)


def at(node: Node, span: Span | None) -> Node:
    """The same node, remembering where it was written."""
    return node if span is None else evolve(node, span=span)


def with_children(node: Node, children: Sequence[Node]) -> Node:
    """A node like this one on other children, rewritten afresh."""
    match node:
        case Compose():
            return compose(children[0], node.right)
        case Star():
            return star(*children)
        case Power():
            return power(children[0], node.law)
        case Mix():
            return mix(node.weights, children)
        case Operate():
            return operate(node.operator, *children, *node.arguments)
        case Map():
            return Map(node.variables, tuple(children[len(node.variables) :]))
        case Fix():
            return fix(*children)
        case Iterate():
            f, start = children
            return iterate(f, start, node.count)
        case Measured():
            return evolve(node, channel=children[0])
        case Arithmetic():
            return evolve(node, operands=tuple(children))
        case Compare():
            return evolve(node, left=children[0], right=children[1])
        case Question():
            fresh = iter(children)
            arguments = (next(fresh) if isinstance(old, Node) else old for old in node.arguments)
            return evolve(node, arguments=tuple(arguments))
    return node


def substitute(root: Node, parameter: Node, value: Node) -> Node:
    """root with value in place of the free variable `parameter`."""
    replaced = {parameter: value}
    for node in walk(root, lambda node: parameter in node.free):
        if parameter in node.free and node != parameter:
            replaced[node] = with_children(node, [replaced.get(child, child) for child in node.children])
    return replaced.get(root, root)
