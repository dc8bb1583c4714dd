"""Constructors of maps, systems and recursions, and the substitution that applies them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import evolve

from chanalg.common.errors import ArgumentError, LimitError
from chanalg.common.settings import MAX_NESTING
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
    Question,
    Recursion,
    Star,
    Under,
    walk,
)
from chanalg.graph.operations import (
    arrivals,
    asymmetry_error,
    common_q,
    compose,
    contracted,
    identity,
    is_kernel,
    kernel_of,
    mix,
    operate,
    potts,
    power,
    star,
    trivial,
    variable,
)
from chanalg.mathematics.laws import Count

# Each gives an equal and better form of all the members of a recursion, or None. They build nodes, so the
# package lists them.
RECURSION_REWRITES: list[Callable[[Recursion], Sequence[Node] | None]] = []
_temporaries = itertools.count()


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
                raise asymmetry_error(node.operator)
    for rewrite in RECURSION_REWRITES:
        if simpler := rewrite(recursion):
            return tuple(simpler)
    return (recursion, *map(recursion.sibling, range(1, len(recursion.starts))))


def with_children(node: Node, children: Sequence[Node]) -> Node:
    """A node like this one on other children, rewritten afresh."""
    match node:
        case Compose():
            return compose(children[0], node.right)
        case Contract():
            return contracted(evolve(node, channels=tuple(children)))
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
