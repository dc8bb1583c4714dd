"""Tuples and lists. Their lengths are known when a text is checked, and so is every index."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from chanalg.graph.node import Constant
from chanalg.language.formulas import is_of_posterior
from chanalg.language.kinds import CHANNELS, as_number, as_real, mismatch, settled
from chanalg.language.lowering import Lowering
from chanalg.language.printer import quote
from chanalg.language.terms import InForce, Term, fail, together, walk
from chanalg.language.tree import Tree


def bracketed(tree: Tree, terms: Sequence[Term]) -> Term:
    """(a, b) is a tuple, and so is a list of channels. In text, [A] is only A, as in print."""
    of_channels = any(term.kind in CHANNELS for term in terms)
    if of_channels and len(terms) == 1 and tree.span:
        return terms[0]
    if of_channels or tree.op == "tuple":
        return together(map(settled, terms), tree)
    numbers = (t if t.kind == "list" else as_real(t, at) for t, at in zip(terms, tree.args, strict=True))
    return Term("list", "list", tree, tuple(numbers))


def items(term: Term) -> tuple[Term, ...] | None:
    """The items of a tuple, or of a list that was written out."""
    if term.op == "pinned" and (inner := items(term.args[0])):
        return tuple(Term("pinned", item.kind, item.tree, (item,), term.data) for item in inner)
    if term.op == "constant" and isinstance(term.data, np.ndarray):
        entries = map(Fraction, term.data.tolist()) if term.data.ndim == 1 else term.data
        kind = "number" if term.data.ndim == 1 else "list"
        return tuple(Term("constant", kind, term.tree, (), entry) for entry in entries)
    if term.op in ("tuple", "list"):
        return tuple(item.args[0] if item.op == "real" else item for item in term.args)
    return None


def index(tree: Tree, whole: Term, position: Term) -> Term:
    """whole[position], counted from 0. A negative position counts from the end."""
    if whole.kind == "tuple" and whole.op == "call":
        return Term("member", "channel", tree, (whole,), _whole_number(position, tree.args[1]), tree.args[1:])
    if whole.op not in ("tuple", "list") and not items(whole):
        if whole.kind != "list" and not is_of_posterior(whole):
            hint = f"to apply it, write {quote(tree.args[0], True)}(…)"
            raise mismatch("a tuple or a list", whole, tree.args[0], hint)
        return Term("entry", "number", tree, (whole, as_real(position, tree.args[1])))
    found, place = (
        whole.args if whole.op == "tuple" else items(whole) or (),
        _whole_number(position, tree.args[1]),
    )
    if not -len(found) <= place < len(found):
        message = f"there is no item {place} among {len(found)}"
        raise fail(message, tree.args[1], f"count from 0 to {len(found) - 1}")
    return found[place]


def _whole_number(term: Term, tree: Tree) -> int:
    term = as_number(term, tree)
    stated = not any(part.op == "q" for part in walk(term))
    node = Lowering(InForce()).node(term) if stated else None
    if not isinstance(node, Constant) or node.value % 1:
        raise fail("an index must be a fixed whole number", tree, "write, for example, S[0]")
    return int(node.value)
