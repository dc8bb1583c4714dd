"""Nodes from the values of a term's arguments, with the checks that only the language can make.

A number is a Fraction, a Ball if it is irrational, a Logarithmic, or a Node if it must be measured.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from chanalg.common.errors import ArgumentError, InputError
from chanalg.extension.definitions import ChannelFamily, OffspringFamily
from chanalg.graph import build
from chanalg.graph.node import Arithmetic, Compare, Constant, Known, Node, Primitive, Variable
from chanalg.language.kinds import mismatch
from chanalg.language.printer import quote
from chanalg.language.signatures import IMPLICIT_M
from chanalg.language.terms import Term, fail
from chanalg.language.tree import Tree
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Atoms, Kernel, Real
from chanalg.mathematics.laws import Count, Law
from chanalg.mathematics.priors import Prior
from chanalg.mathematics.rationals import simplest_rational
from chanalg.results import Number, Verdict, arithmetic

_ROUNDING = 1e-15  # a budget: what a few floats that were meant to sum to 1 may miss it by
SWEEP = "for a grid, or for whole reports, use chanalg sweep"
_KERNELS = (
    "the kernels are Potts, Coloring, BSC, Id, Trivial, Matrix, Counts, the factors, and their compositions"
)


class Logarithmic(NamedTuple):
    """A constant with a logarithm in it. Its `formula` is kept, since in bits the base depends on its use."""

    value: Real
    formula: Node


def rounded(values: Sequence[Any]) -> tuple[Any, ...]:
    """Rationals that miss a sum of 1 only by rounding came from floats, such as p and 1 − p. They stay so."""
    if all(isinstance(value, Fraction) and abs(value) <= 1 for value in values):
        floats = tuple(map(float, values))
        if abs(math.fsum(floats) - 1) < _ROUNDING and sum(values) != 1:
            return floats
    return tuple(values)


def entries_of(listed: Any, tree: Tree) -> tuple[Real, ...]:
    """Those of a list that is printed, or that stands for a number."""
    is_list = isinstance(listed, tuple | np.ndarray) and len(listed)
    if not is_list or any(isinstance(entry, tuple | np.ndarray) for entry in listed):
        raise fail("a number is needed here, or a plain list of fixed numbers", tree, "write [0.1, 0.2]")
    return tuple(x if isinstance(x, Ball) else simplest_rational(x) for x in listed)


def in_step(eaches: Sequence[Term], lists: Sequence[Any]) -> list[tuple[Real, ...]]:
    """The entries of lists that stand for numbers in one expression."""
    columns = [entries_of(listed, each.tree) for each, listed in zip(eaches, lists, strict=True)]
    for each, column in zip(eaches, columns, strict=True):
        if len(column) != len(columns[0]):
            raise fail("lists that stand for numbers go in step, but their lengths differ", each.tree, SWEEP)
    return columns


def _rows_merge_in_floats(rows: Any) -> bool:
    """Whether rounding would make two inputs indistinguishable, which no later step could undo."""
    if not (_holds_ball(rows) and all(isinstance(row, tuple) for row in rows)):
        return False
    seen: dict[tuple[Any, ...], list[Any]] = {}
    for row in rows:
        entries = [Ball.of(entry) for entry in row if not isinstance(entry, tuple | np.ndarray)]
        if seen.setdefault(tuple(map(float, entries)), entries) != entries:
            return True
    return False


def arguments(types: Sequence[str], values: Sequence[Any]) -> list[Any]:
    """Values as a definition's function receives them."""
    given: list[Any] = []
    for position, (kind, value) in enumerate(zip(types, values, strict=True)):
        items = _items(kind, value, position)
        given += [_integer(item, position) for item in items] if kind.endswith("integer") else items
    if "*number" in types:
        start = types.index("*number")
        given[start:] = rounded(given[start:])
    return given


def _items(kind: str, value: Any, position: int) -> list[Any]:
    """The arguments that one value gives. A list gives several to a variadic parameter."""
    if kind.endswith("data") and _rows_merge_in_floats(value):
        message = "two of these rows differ by less than the floats that hold irrational entries can show"
        raise ArgumentError(message, position, "write the entries as decimals or fractions, which are exact")
    if kind.endswith("data") or not isinstance(value, tuple | np.ndarray):
        return [value]
    entries = value.tolist() if isinstance(value, np.ndarray) else list(value)
    if any(isinstance(entry, tuple | list | np.ndarray) for entry in entries):
        raise ArgumentError("a list of numbers is needed here", position, "remove the inner brackets")
    return entries if kind in ("*number", "*integer") else [tuple(entries)]


def _integer(value: Real | None, position: int) -> int | None:
    if value and value % 1:
        raise ArgumentError(f"a whole number is needed here, not {build.spell(value)}", position)
    return None if value is None else int(value)


def call(term: Term, q: int, values: Sequence[Any], prior: Prior) -> Any:
    definition, types, _ = term.data
    given = arguments(types, values)
    if isinstance(definition, OffspringFamily):
        return _limited(definition.function(*given))
    if IMPLICIT_M.type in types:
        made = build.call(definition, q, *given[:-1])
        return build.apply(made if made.kind == "map" else build.bind(build.variable(q), made), given[-1])
    made = build.call(definition, q, *given)
    if term.kind in ("channel", "map", "tuple"):
        return _with_origin(made, definition.name, given) if isinstance(definition, ChannelFamily) else made
    if isinstance(made, Constant) and term.kind == "law":
        return _limited(made.value)
    if isinstance(made, Constant) and term.kind == "list":
        return made.value
    return build.at(build.under(made, prior), term.tree.span)


def together(term: Term, values: Sequence[Any]) -> Node:
    for item, tree in zip(term.args, term.places, strict=True):
        if item.kind not in ("channel", "number", "verdict"):
            raise mismatch(
                "a channel, a number or a verdict", item, tree, "bind the items, and use each alone"
            )
    return build.together([number_node(value) for value in values])


def entry(whole: Any, position: Real, place: int = 1) -> Any:
    """whole[position], for what is computed, or a posterior. The position is the argument in this place."""
    size = whole.q if isinstance(whole, Node) else len(whole)
    if position % 1 or not -size <= position < size:
        message = f"there is no entry {build.spell(position)} among {size}"
        raise ArgumentError(message, place, f"count from 0 to {size - 1}")
    if isinstance(whole, Node):
        return Arithmetic("entry", (whole, Constant(position)))
    return whole[int(position)]


def _with_origin(channel: Node, name: str, arguments: Sequence[Any]) -> Node:
    """Arrays of floats forget their parameters' further digits, which must still tell channels apart."""
    if not (isinstance(channel, Primitive) and _holds_ball(arguments)):
        return channel
    data = channel.data
    if not isinstance(data, Atoms | Kernel) or data.exact:
        return channel
    if isinstance(data, Kernel) and any(data.strength is given for given in arguments):
        return channel
    return build.source(data.made_from(f"{name} {_identities(arguments)}"), channel.label)


def _identities(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_identities(item) for item in value]
    return Ball.of(value) if isinstance(value, Fraction) else value  # a very long integer has no repr


def _holds_ball(value: Any) -> bool:
    return any(map(_holds_ball, value)) if isinstance(value, tuple | list) else isinstance(value, Ball)


def _limited(law: Law) -> Law:
    build.check_mean(law.mean)
    return law


def count(value: Real) -> Law:
    if value < 0 or value % 1:
        shown = build.spell(value)
        hint = f"for a random number of looks with that mean, write Pois({shown})"
        hint = hint if value > 0 else "write, for example, A^★3"
        raise InputError(f"a count must be a whole number, 0 or more, not {shown}", hint=hint)
    return _limited(Count(int(value)))


def compose(term: Term, sides: Sequence[Node]) -> Node:
    """The kernel comes last. Several channels before it are a ⊗-product."""
    *channels, kernel = sides
    (first, second), channel = term.places, channels[0]
    if build.is_kernel(kernel) and term.args[1].op not in ("star", "power", "mix"):
        return build.contract(channels, kernel)
    f, g, inner = quote(first, True), quote(second, True), quote(second)
    if kernel.free and not build.is_kernel(channel) and (channel.free or not isinstance(kernel, Variable)):
        use = f"apply one map to the other with {f}({inner})" if channel.free else f"write {g}(A)"
        message = "a kernel is needed on the right of ∘, but this is a map: M is free in it"
        raise fail(message, second, f"{use}, or take its limit with fix({inner})")
    swapped = f"to pass the input through {f} first, write {g} ∘ {f}; " if build.is_kernel(channel) else ""
    message = "the right side of ∘ acts first, so it must be a kernel, with labelled outputs"
    raise fail(message, second, swapped + _KERNELS)


def mix(term: Term, parts: Sequence[Any]) -> Node:
    weights, channels = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    if term.data and min(weights) >= 0:
        total = sum(weights)
        weights = [weight / total if total else Fraction(1, len(weights)) for weight in weights]
    try:
        return build.mix(rounded(weights), channels)
    except build.AlphabetError as error:
        error.position += len(weights)
        raise
    except InputError as error:
        error.hint = _weight_hint(term, weights)
        raise


def _weight_hint(term: Term, weights: Sequence[Real]) -> str:
    weight, tree = weights[0], term.tree
    if len(weights) > 1 or weight < 0 or (weight > 1 and weight % 1):
        return "write a mixture as 0.3·A + 0.7·B"
    if weight > 1:
        channel = quote(next((side for side in tree.args if side is not term.places[0]), tree), True)
        return (
            f"a number times a channel is a weight; for repeated looks write {channel}^★{build.spell(weight)}"
        )
    if weight == 0:
        return "beside * or ·, 0 is a weight; for the channel write Trivial"
    return f"give the rest of the weight to another channel: … + {build.spell(1 - weight)}·Trivial"


def known(result: Number | Verdict) -> Node:
    """The node of a result that has been computed."""
    if isinstance(result, Verdict):
        return Known(result, "verdict", (ascii((result.value, result.reason)),))
    token = ascii((result.value, result.error, result.method, result.unit, result.lower, result.upper))
    return Known(result, "number", (token, result.exact))


def number_node(value: Real | Logarithmic | Node) -> Node:
    if isinstance(value, Logarithmic):
        return value.formula
    return value if isinstance(value, Node) else Constant(value)


def calculate(term: Term, values: Sequence[Any]) -> Real | Logarithmic | Node:
    """Arithmetic, done now unless it needs a measure, or a comparison of numbers."""
    if term.op == "compare":
        left, right = map(number_node, values)
        return Compare(term.data, left, right, span=term.tree.span)

    def formula() -> Node:
        return Arithmetic(term.data, tuple(map(number_node, values)), span=term.tree.span)

    if any(isinstance(value, Node) for value in values):
        return formula()
    constants = [value.value if isinstance(value, Logarithmic) else value for value in values]
    result = arithmetic.calculate(term.data, *constants)
    logarithmic = term.data == "log" or any(isinstance(value, Logarithmic) for value in values)
    return Logarithmic(result, formula()) if logarithmic else result


def spread(term: Term, values: Sequence[Any]) -> Any:
    """The values of a number over its lists, joined by the term's symbol if it has one."""
    return functools.reduce(lambda *pair: calculate(term, pair), values) if term.data else rounded(values)
