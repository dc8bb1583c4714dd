"""A list where a number is needed: the statement is evaluated for each entry, and gives a table.

Several lists go in step, as NumPy's arrays do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from chanalg.evaluation.evaluator import Evaluator
from chanalg.extension.definitions import Query
from chanalg.graph.node import Node, Question
from chanalg.language.checker import Checker
from chanalg.language.lowering import Lowering
from chanalg.language.terms import InForce, Term, fail, runs_over_lists, walk
from chanalg.language.values import SWEEP, in_step
from chanalg.mathematics.distributions import Real
from chanalg.results import Channel, Table

Columns = dict[Term, tuple[Real, ...]]


def lists_in(term: Term, in_force: InForce) -> Columns:
    """Each list that stands for a number in a term, with its entries."""
    eaches = [part for part in walk(term, runs_over_lists) if part.op == "each" and part in term.free]
    lists = [Lowering(in_force).node(each.args[0]) for each in eaches]
    return dict(zip(eaches, in_step(eaches, lists), strict=True))


def rows(term: Term, columns: Columns) -> Iterator[Term]:
    """The term at each entry."""
    for row in zip(*columns.values(), strict=True):
        checker, filled = Checker(), term
        for each, value in zip(columns, row, strict=True):
            filled = checker.substitute(
                filled, each, Term("constant", "number", each.tree, (), value), term.tree
            )
        yield filled


def tabulated(term: Term, columns: Columns, nodes: Sequence[Node], in_force: InForce) -> Node:
    """The question whose answer has a row for each of these nodes."""
    if term.kind not in ("number", "verdict", "channel"):
        raise fail(
            "only a number, a verdict or a channel can be listed against a parameter", term.tree, SWEEP
        )
    names: dict[tuple[Real, ...], str] = {}
    for each, entries in columns.items():
        name = each.data.partition("%")[0]
        names.setdefault(entries, name + "′" * sum(other.rstrip("′") == name for other in names.values()))
    heads = tuple((name, entries) for entries, name in names.items())
    return Question(_TABULATED, (heads, *nodes), "table", nodes[0].q, in_force.prior, span=term.tree.span)


def _table(evaluator: Evaluator, q: int, heads: Sequence[tuple[str, Sequence[Real]]], *nodes: Node) -> Table:
    columns: dict[str, Sequence[Any]] = {name: list(map(float, entries)) for name, entries in heads}
    results = list(map(evaluator.evaluate, nodes))
    rows = [result.measures if isinstance(result, Channel) else {"value": result} for result in results]
    for name in dict.fromkeys(name for row in rows for name in row):
        columns[name + "′" * (name in columns)] = [row.get(name) for row in rows]
    return Table.of("", columns, q, notes=evaluator.prior_notes)


_TABULATED = Query("tabulated(expression: text) -> table", _table)
