"""Constructors of the nodes that call a definition."""

from __future__ import annotations

from typing import Any

from attrs import evolve

from chanalg.common.errors import ArgumentError, Span
from chanalg.extension.definitions import ChannelFamily, Definition, Macro, Measure, Operator, Query
from chanalg.graph.maps import with_children
from chanalg.graph.node import Arithmetic, Compare, Measured, Node, Question, Under, identity_of
from chanalg.graph.operations import asymmetry_error, operate, source, spell, uses
from chanalg.mathematics.priors import Prior


def measure(definition: Measure, *args: Any) -> Node:
    """The measure of the one channel among its arguments."""
    ((position, channel),) = [(index, arg) for index, arg in enumerate(args) if isinstance(arg, Node)]
    if definition.symmetric_only and not channel.symmetric and channel.q > 2:
        raise asymmetry_error(definition, position)
    arguments = args[:position] + args[position + 1 :]
    if arguments:
        definition = uses.recall(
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
    if isinstance(node, Measured):
        check_prior(prior, node.q)
    if prior is None or len(set(prior)) == 1:
        return node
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
