"""The three statements: q = …, a binding, and an expression that prints."""

from __future__ import annotations

from collections.abc import Mapping

from chanalg.common.errors import InputError, LimitError, located
from chanalg.graph import build
from chanalg.graph.node import Constant, Node
from chanalg.language.alphabets import PENDING
from chanalg.language.checker import Checker
from chanalg.language.computed import deferred
from chanalg.language.kinds import as_channel, as_number, mismatch, settled
from chanalg.language.lowering import Lowering
from chanalg.language.printer import place, quote
from chanalg.language.scope import Scope, check_bindable
from chanalg.language.terms import FREE_M, Term, binder, fail
from chanalg.language.tree import Tree, drive
from chanalg.results import arithmetic


def _scope(terms: Mapping[str, Term]) -> Scope:
    return Scope(terms, {"M": terms.get("M", FREE_M)})


def alphabet(tree: Tree, checker: Checker, terms: Mapping[str, Term], q: int | None) -> int:
    """The value of q = tree."""
    node = Lowering(q).node(as_number(drive(checker.term(tree, _scope(terms))), tree))
    if not isinstance(node, Constant) or node.value % 1:
        raise fail("q must be a whole number", tree, "write, for example, q = 3")
    with located(place(tree)):
        build.check_q(int(arithmetic.constant(node.value).value))
    return int(node.value)


def binding(statement: Tree, checker: Checker, terms: Mapping[str, Term], q: int | None) -> Term:
    """What a name stands for. A channel or a map keeps q open; anything else keeps the q of its line."""
    check_bindable(statement.value, statement)
    tree = statement.args[0]
    term = settled(drive(checker.term(tree, Scope(terms, {"M": FREE_M}))))
    if term.kind == "function" and statement.value != "M":
        return term
    applied = checker.substitute(term, FREE_M, terms.get("M", FREE_M), tree)
    if statement.value == "M":
        term = applied = as_channel(applied, tree)
    try:
        Lowering(q).node(applied)
    except InputError as error:
        if q or term.kind != "channel":
            raise
        try:  # it may yet be combined with a binary channel, where the ranges are widest
            Lowering(None).node(applied, 2)
        except InputError:
            raise error from None
    if term.kind == "channel" or term.op in ("zero", "constant"):
        return term
    return Term("pinned", term.kind, tree, (applied,), q)


def printed(tree: Tree, checker: Checker, terms: Mapping[str, Term], q: int | None) -> tuple[Node, Term]:
    """The node to evaluate, and the term that _ then stands for."""
    term, lowering = _printable(tree, checker, _scope(terms)), Lowering(q)
    node = lowering.node(term)
    if node is PENDING:
        own = drive(lowering.alphabet(term))
        value = term
        if term.op == "map":
            value = checker.substitute(term.args[1], term.args[0], FREE_M, tree)
        node = deferred(term, q, own if isinstance(own, int) else lowering.default)
        return node, Term("pinned", value.kind, tree, (value,), q)
    if node.kind == "map":
        return node, Term("node", "channel", tree, (FREE_M,), node, (tree,))
    if isinstance(node, Constant):
        with located(tree.span):
            arithmetic.constant(node.value)  # refuses one that no float can hold
        return node, Term("constant", "number", tree, (), node.value)
    return node, Term("node", node.kind, tree, (), node)


def _printable(tree: Tree, checker: Checker, scope: Scope) -> Term:
    term = settled(drive(checker.term(tree, scope)))
    if term.kind == "channel" and term.free:
        return binder("map", FREE_M, term, tree)
    if term.kind in ("channel", "number", "verdict", "table"):
        return term
    if term.op == "closure":
        try:
            return drive(checker.as_map(tree, scope))
        except LimitError:
            raise
        except InputError:  # it is no function of a channel
            pass
    hint = f"use it as an exponent: A^★{quote(tree, True)}" if term.kind == "law" else "bind it: name = …"
    raise mismatch("a value", term, tree, hint)
