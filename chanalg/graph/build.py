"""Constructors of nodes. They check alphabets and ranges, and apply the exact rewrites."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, cast

import numpy as np
from attrs import evolve

from chanalg.common.errors import ArgumentError, InputError, LimitError, Span
from chanalg.common.memo import Memo
from chanalg.common.settings import MAX_ARITY, MAX_MEAN_OFFSPRING, MAX_NESTING, MAX_Q
from chanalg.extension.definitions import ChannelFamily, Definition, Macro, Measure, Operator, Query
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Arithmetic,
    Arrivals,
    Compare,
    Compose,
    Contract,
    Fix,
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
    identity_of,
    walk,
)
from chanalg.graph.symmetry import recognise
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Atoms, Kernel, Real, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Count, Law
from chanalg.mathematics.priors import Prior

MAX_EXACT_BITS = 4000  # a parameter with a longer denominator becomes a float
_LARGEST_KRONECKER = 2**16  # a budget: the entries of a product of kernels that is written out
# Each gives an equal and better form of all the members of a recursion, or None. They build nodes, so the
# package lists them.
RECURSION_REWRITES: list[Callable[[Recursion], Sequence[Node] | None]] = []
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
    if isinstance(data, Kernel) and not (data.symmetric or isinstance(data, Factor)):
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


def _labelled(kernel: Node) -> tuple[Primitive, Kernel]:
    if not (isinstance(kernel, Primitive) and kernel.kernel):
        raise ArgumentError(
            "the right side of ∘ acts first, so it must be a kernel, with labelled outputs", 1
        )
    return kernel, kernel.kernel


def compose(channel: Node, kernel: Node) -> Node:
    """channel ∘ kernel: the kernel acts first."""
    kernel, first = _labelled(kernel)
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


def sending(targets: Sequence[int], channel: Node, label: str) -> Node:
    """The channel whose input x is the input targets[x] of this one."""
    rows = np.eye(channel.q, dtype=int)[list(targets)].tolist()
    return compose(channel, source(Kernel.from_matrix(rows), label))


def copies(count: Real, each: int = 1) -> int:
    """The k of A^⊗k, where A is a product of `each` channels."""
    if count % 1 or count < 1:
        raise ArgumentError(f"a ⊗-power must be a whole number, 1 or more, not {spell(count)}", 1)
    if count * each > MAX_ARITY:
        raise LimitError(f"this product has more channels than the limit of {MAX_ARITY}")
    return int(count)


def tensor(*channels: Node) -> Node:
    """A ⊗ B ⊗ …, written out. Its input is a tuple, whose first entry runs slowest."""
    sizes = [channel.q for channel in channels]
    if (q := math.prod(sizes)) > MAX_Q:
        hint = "compose it with a factor, as in (A ⊗ B) ∘ F, and it is never written out"
        raise LimitError(f"this product has more inputs than the limit of {MAX_Q}", hint=hint)
    if len(channels) == 1:
        return channels[0]
    if all(map(is_kernel, channels)):
        nodes, kernels = zip(*map(_labelled, channels), strict=True)
        if q * math.prod(kernel.outputs for kernel in kernels) <= _LARGEST_KRONECKER:
            product = Kernel.from_matrix(functools.reduce(np.kron, [kernel.matrix for kernel in kernels]))
            if not product.exact:
                product = product.made_from("".join(kernel.fingerprint() for kernel in kernels))
                product.rounding = sum(kernel.rounding + math.ulp(1) for kernel in kernels)
            return source(product, f"({' ⊗ '.join(node.label for node in nodes)})"[-200:])
    entries = np.unravel_index(range(q), sizes)
    looks = (sending(entries[i].tolist(), channel, f"entry {i}") for i, channel in enumerate(channels))
    return star(*looks)


def contract(channels: Sequence[Node], kernel: Node) -> Node:
    """(A ⊗ B ⊗ …) ∘ kernel, without writing out the product."""
    if len(channels) == 1:
        return compose(channels[0], kernel)
    kernel, first = _labelled(kernel)
    sizes = tuple(channel.q for channel in channels)
    if isinstance(first, Factor) and first.sizes != sizes:
        message = f"this factor gives {_alphabets(first.sizes)}, but the left side takes {_alphabets(sizes)}"
        raise ArgumentError(message, 1, f"write M^⊗{len(first.sizes)} for one channel on each of them")
    if first.outputs != math.prod(sizes):
        raise AlphabetError(
            f"this kernel has {first.outputs} outputs, but the left side takes {_alphabets(sizes)}", 1
        )
    factor = first if isinstance(first, Factor) else Factor.from_kernel(first, sizes)
    return _contracted(Contract(tuple(channels), factor, kernel.label))


def _alphabets(sizes: Sequence[int]) -> str:
    return f"{len(sizes)} variables with q = {sizes[0] if len(set(sizes)) == 1 else spell(sizes)}"


def _contracted(node: Contract) -> Node:
    return trivial(node.q) if all(channel == trivial(channel.q) for channel in node.channels) else node


def star(*channels: Node) -> Node:
    q = common_q(channels)
    informative = tuple(channel for channel in channels if channel != trivial(q))
    if identity(q) in informative:
        return identity(q)
    if len(informative) < 2:
        return informative[0] if informative else trivial(q)
    return Star(informative)


def unfolded(channel: Node) -> Node:
    """The same channel, which no engine will take to be symmetric."""
    blank = Atoms([1], [[Fraction(1, channel.q)] * channel.q], symmetric=False)
    return Star((channel, Primitive(blank, "Trivial"))) if channel.symmetric else channel


def power(channel: Node, law: Law) -> Node:
    if law.mean > MAX_MEAN_OFFSPRING:
        raise LimitError(f"the mean offspring of {law} is over the limit of 1e9")
    if law.mean == 0 or channel == trivial(channel.q):
        return trivial(channel.q)
    if isinstance(law, Count) and (law.count == 1 or channel == identity(channel.q)):
        return channel
    return Power(channel, law)


def arrivals(channel: Node, rates: Sequence[Real]) -> Node:
    """Pois(rates[x]) looks when the input is x. If the rates are equal, use `power`."""
    if len(rates) != channel.q or min(rates) < 0:
        raise ArgumentError(f"each of the {channel.q} inputs needs a mean count of 0 or more", 1)
    if max(rates) > MAX_MEAN_OFFSPRING:
        raise LimitError("the mean offspring is over the limit of 1e9")
    return Arrivals(channel, tuple(rates))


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


def members(node: Node) -> tuple[Node, ...]:
    """The items of a tuple. A channel is a tuple of one."""
    return node.items if isinstance(node, Members) else (node,)


def together(items: Sequence[Node]) -> Node:
    """The inverse of `members`."""
    return items[0] if len(items) == 1 else Members(tuple(items))


def bind(parameter: Node, body: Node) -> Map:
    """parameter ↦ body, or a system if both are tuples.

    Its variables are renamed after its height, so that no substitution captures them.
    """
    parameters, bodies = members(parameter), members(body)
    for pair in zip(parameters, bodies, strict=True):
        common_q(pair)
    inner = (node for node in walk(body, lambda node: not isinstance(node, Map)) if isinstance(node, Map))
    height = 1 + max((node.variables[0].name.count("′") for node in inner), default=0)
    if height > MAX_NESTING:
        raise LimitError(f"the nesting of solvers is over the limit of {MAX_NESTING}")
    names = ["M"] if len(bodies) == 1 else [f"M{index}" for index in range(len(bodies))]
    bound = tuple(variable(old.q, name + "′" * height) for old, name in zip(parameters, names, strict=True))
    return Map(bound, members(substitute_each(body, dict(zip(parameters, bound, strict=True)))))


def map_of(q: int, function: Callable[[Node], Node]) -> Map:
    """The map that a function on channel nodes describes."""
    return system_of([q], lambda channels: [function(*channels)])


def system_of(alphabets: Sequence[int], function: Callable[[list[Node]], Sequence[Node]]) -> Map:
    """The system that a function on lists of channel nodes describes."""
    parameters: list[Node] = [variable(q, f"#{next(_temporaries)}") for q in alphabets]
    return bind(together(parameters), together(function(list(parameters))))


def as_map(f: Node) -> Map:
    """A node of kind "map", as the type checker should see it."""
    assert isinstance(f, Map)
    return f


def arguments_of(f: Node, channels: Sequence[Node]) -> tuple[Node, ...]:
    """A channel for each variable of f. One stands for all, and then a Potts channel fits any alphabet."""
    variables = as_map(f).variables
    if len(channels) not in (1, len(variables)):
        raise ArgumentError(
            f"this map takes {len(variables)} of them, but here are {len(channels)} channels", 1
        )
    fitted = []
    for place, channel in zip(variables, itertools.cycle(channels)):
        if len(variables) > 1 and channel.q != place.q and is_kernel(channel):
            strength = kernel_of(channel).strength
            if strength is not None and (strength in (0, 1) or (len(channels) == 1 and strength > 0)):
                channel = potts(place.q, strength)
        common_q([place, channel])
        fitted.append(channel)
    return tuple(fitted)


def apply_each(f: Node, channels: Sequence[Node]) -> tuple[Node, ...]:
    f = as_map(f)
    values = dict(zip(f.variables, arguments_of(f, channels), strict=True))
    return members(substitute_each(together(f.bodies), values))


def apply(f: Node, channel: Node) -> Node:
    """f(channel). Here and in `fix` and `iterate`, a system takes and gives a tuple."""
    return together(apply_each(f, members(channel)))


def keeps_trivial(f: Node) -> bool:
    """Whether Trivial is a fixed point of f, as it is when there is no survey."""
    return all(image == trivial(image.q) for image in apply_each(f, [trivial(f.q)]))


def fix_each(f: Node, starts: Sequence[Node]) -> tuple[Node, ...]:
    """The limit of plain iteration of f from the starts."""
    f, starts = as_map(f), arguments_of(f, starts)
    if _is_constant(f):
        return f.bodies
    # Trivial and Id are often fixed exactly, but Id seldom is after a random count, which may be 0.
    tops = (node for body in f.bodies for node in (body, *body.children))
    random = any(isinstance(node, Power) and not isinstance(node.law, Count) for node in tops)
    simple = all(s == trivial(s.q) or (s == identity(s.q) and not random) for s in starts)
    if f.bodies == f.variables or (simple and apply_each(f, starts) == starts):
        return starts
    return _rewritten(Fix(f, starts))


def fix(f: Node, start: Node) -> Node:
    return together(fix_each(f, members(start)))


def iterate_each(f: Node, starts: Sequence[Node], count: int) -> tuple[Node, ...]:
    f, starts = as_map(f), arguments_of(f, starts)
    if count < 2 or _is_constant(f):
        return apply_each(f, starts) if count else starts
    return _rewritten(Iterate(f, starts, count))


def iterate(f: Node, start: Node, count: int) -> Node:
    return together(iterate_each(f, members(start), count))


def recur(like: Recursion, f: Node, starts: Sequence[Node]) -> tuple[Node, ...]:
    """The members of a limit, or of as many steps as `like` has, of another map."""
    return iterate_each(f, starts, like.count) if isinstance(like, Iterate) else fix_each(f, starts)


def _is_constant(f: Map) -> bool:
    variables = frozenset(f.variables)
    return all(variables.isdisjoint(body.free) for body in f.bodies)


def moving_parts(f: Map) -> list[Node]:
    """The nodes of a map that depend on its variables."""
    variables = frozenset(f.variables)

    def moves(node: Node) -> bool:
        return not variables.isdisjoint(node.free)

    return [node for node in walk(together(f.bodies), moves) if moves(node) and node.kind != "tuple"]


def _rewritten(recursion: Recursion) -> tuple[Node, ...]:
    if not recursion.symmetric:  # a variable counts as symmetric, but this one will not be
        for node in moving_parts(recursion.map):
            if isinstance(node, Operate) and node.operator.symmetric_only:
                raise _asymmetric(node.operator)
    for rewrite in RECURSION_REWRITES:
        if simpler := rewrite(recursion):
            return tuple(simpler)
    return (recursion, *map(recursion.sibling, range(1, len(recursion.starts))))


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


def under(node: Node, prior: Prior) -> Node:
    """The node, to be evaluated with a prior in force."""
    if prior is None:
        return node
    if isinstance(node, Measured):
        check_prior(prior, node.q)
    if isinstance(node, Measured | Question):
        return evolve(node, prior=prior)
    if isinstance(node, Arithmetic | Compare):  # as a construction may give
        return with_children(node, [under(child, prior) for child in node.children])
    return Under(node, prior) if node.kind in ("channel", "map", "tuple") else node


def check_prior(prior: Prior, q: int) -> None:
    if prior and len(prior) != q:
        hint = "give a measure a prior of its own, as in C(A, prior=[1/2, 1/2])"
        raise ArgumentError(f"the prior has {len(prior)} entries, but this has q = {q}", hint=hint)


def at(node: Node, span: Span | None) -> Node:
    """The same node, remembering where it was written."""
    return node if span is None else evolve(node, span=span)


def with_children(node: Node, children: Sequence[Node]) -> Node:
    """A node like this one on other children, rewritten afresh."""
    match node:
        case Compose():
            return compose(children[0], node.right)
        case Contract():
            return _contracted(evolve(node, channels=tuple(children)))
        case Arrivals():
            return arrivals(children[0], node.rates)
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
        case Recursion():
            return recur(node, children[0], children[1:])[node.member]
        case Members():
            return Members(tuple(children))
        case Under():
            return evolve(node, inner=children[0])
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
    return substitute_each(root, {parameter: value})


def substitute_each(root: Node, values: Mapping[Any, Node]) -> Node:
    """root with these values in place of their free variables, all at once."""
    parameters, replaced = frozenset(values), dict(values)
    for node in walk(root, lambda node: not parameters.isdisjoint(node.free)):
        if node not in parameters and not parameters.isdisjoint(node.free):
            replaced[node] = with_children(node, [replaced.get(child, child) for child in node.children])
    return replaced.get(root, root)
