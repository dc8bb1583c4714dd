"""The statements: q = …, prior = …, a binding, and an expression that prints."""

from __future__ import annotations

from collections.abc import Mapping

from chanalg.common.errors import InputError, LimitError, located
from chanalg.graph import build
from chanalg.graph.node import Constant, Node
from chanalg.language import arrays, tuples
from chanalg.language.alphabets import PENDING
from chanalg.language.checker import Checker
from chanalg.language.computed import deferred
from chanalg.language.kinds import as_channel, as_number, gathered, mismatch, settled
from chanalg.language.lowering import Lowering
from chanalg.language.printer import place, quote
from chanalg.language.scope import Scope, check_bindable
from chanalg.language.terms import FREE_M, InForce, Term, binder, fail, is_system
from chanalg.language.tree import Tree, bound_names, drive
from chanalg.language.values import entries_of
from chanalg.mathematics.priors import checked_prior
from chanalg.results import arithmetic


def _scope(terms: Mapping[str, Term]) -> Scope:
    return Scope(terms, {"M": terms.get("M", FREE_M)})


def alphabet(tree: Tree, checker: Checker, terms: Mapping[str, Term], in_force: InForce) -> InForce:
    """What is in force after q = tree. A prior of another size lapses."""
    node = Lowering(in_force).node(as_number(drive(checker.term(tree, _scope(terms))), tree))
    if not isinstance(node, Constant) or node.value % 1:
        raise fail("q must be a whole number", tree, "write, for example, q = 3")
    with located(place(tree)):
        build.check_q(int(arithmetic.constant(node.value).value))
    return in_force.at(int(node.value))


def prior(term: Term, tree: Tree, in_force: InForce) -> InForce:
    """What is in force after prior = a list."""
    entries = Lowering(in_force).node(term)
    if entries is PENDING:
        hint = "give it to one measure: C(A, prior=…)"
        raise fail("a prior that holds from here on cannot wait for a measured number", tree, hint)
    with located(place(tree)):
        stated = InForce(len(entries), checked_prior(entries))
        build.check_q(len(entries))
    return stated


def bindings(
    statement: Tree, checker: Checker, terms: Mapping[str, Term], in_force: InForce
) -> dict[str, Term]:
    """What each name on the left of = stands for."""
    names, tree = bound_names(statement), statement.args[0]
    for name in names:
        check_bindable(name, statement)
    term = settled(drive(checker.term(tree, Scope(terms, {"M": FREE_M}))))
    if names == ("prior",):
        term = gathered(term, tree)
    values = (term,) if statement.op == "binding" else tuples.items(term)
    if values is None:
        raise mismatch("a tuple", term, tree, "bind one name to it")
    if len(values) != len(names):
        raise fail(
            f"here are {len(names)} names for {len(values)} values", statement, "give one name for each"
        )
    pairs = zip(names, values, strict=True)
    return {name: _bound(name, value, tree, checker, terms, in_force) for name, value in pairs}


def _bound(
    name: str, term: Term, tree: Tree, checker: Checker, terms: Mapping[str, Term], in_force: InForce
) -> Term:
    """A channel or a map keeps q and the prior open. Anything else keeps those of its line."""
    if term.kind == "function" and name != "M":
        return term
    if term.op == "tuple" and name != "M":
        return term.on(tuple(_bound(name, item, tree, checker, terms, in_force) for item in term.args))
    applied = checker.substitute(term, FREE_M, terms.get("M", FREE_M), tree)
    if name == "M":
        term = applied = as_channel(applied, tree)
    try:
        Lowering(in_force).node(applied)
    except InputError as error:
        if in_force.q or term.kind != "channel":
            raise
        try:  # it may yet be combined with a binary channel, where the ranges are widest
            Lowering(InForce()).node(applied, 2)
        except InputError:
            raise error from None
    if term.kind in ("channel", "map", "tuple") or term.op in ("zero", "constant", "pinned"):
        return term
    return Term("pinned", term.kind, tree, (applied,), in_force)


def printed(tree: Tree, checker: Checker, terms: Mapping[str, Term], in_force: InForce) -> tuple[Node, Term]:
    """The node to evaluate, and the term that _ then stands for."""
    term = _printable(tree, checker, _scope(terms))
    if columns := arrays.lists_in(term, in_force):
        rows = [_lowered(row, tree, Checker(), in_force)[0] for row in arrays.rows(term, columns)]
        node = arrays.tabulated(term, columns, rows, in_force)
        return node, Term("node", "table", tree, (), node)
    if term.kind == "list":
        entries = map(Constant, entries_of(Lowering(in_force).node(term), tree))
        return build.together(list(entries)), Term("pinned", "list", tree, (term,), in_force)
    return _lowered(term, tree, checker, in_force)


def _lowered(term: Term, tree: Tree, checker: Checker, in_force: InForce) -> tuple[Node, Term]:
    lowering = Lowering(in_force)
    node = lowering.node(term)
    of_one_channel = term.op == "map" and not is_system(term)
    if node is PENDING:
        own = drive(lowering.alphabet(term))
        value = checker.substitute(term.args[1], term.args[0], FREE_M, tree) if of_one_channel else term
        node = deferred(term, in_force, own if isinstance(own, int) else lowering.default)
        return node, Term("pinned", value.kind, tree, (value,), in_force)
    if isinstance(node, Constant):
        with located(tree.span):
            arithmetic.constant(node.value)  # refuses one that no float can hold
        return node, Term("constant", "number", tree, (), node.value)
    shown = build.under(node, in_force.prior) if node.kind in ("channel", "map", "tuple") else node
    if of_one_channel:
        return shown, Term("node", "channel", tree, (FREE_M,), node, (tree,))
    return shown, term if term.kind == "tuple" else Term("node", node.kind, tree, (), node)


def _printable(tree: Tree, checker: Checker, scope: Scope) -> Term:
    term = settled(drive(checker.term(tree, scope)))
    if term.kind == "channel" and FREE_M in term.free:
        return binder("map", FREE_M, term, tree)
    if term.kind == "tuple" and FREE_M in term.free:
        raise fail("a tuple of maps cannot be printed", tree, "write a system as (A, B) ↦ (…, …)")
    if term.kind in ("channel", "map", "tuple", "list", "number", "verdict", "table"):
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
