"""Functions of a posterior, as in mean(A, π ↦ max(π))."""

from __future__ import annotations

from chanalg.language.kinds import as_number, as_real
from chanalg.language.terms import Term, binder, fail, variable, walk
from chanalg.language.tree import Tree

_MARK = "%π"


def posterior(tree: Tree) -> Term:
    """A variable on which arithmetic acts entry by entry."""
    made = variable("number", tree)
    made.data = _MARK + made.data
    return made


def is_of_posterior(term: Term) -> bool:
    return term.kind == "number" and any(free.data.startswith(_MARK) for free in term.free)


def formula(parameter: Term, body: Term, tree: Tree) -> Term:
    """parameter ↦ body. Each largest part that does not vary with the posterior is a parameter of it."""
    body = as_number(body, tree)
    rebuilt: dict[Term, Term] = {}
    for term in walk(body, lambda term: parameter in term.free):
        if term.op not in ("variable", "arithmetic", "entry"):
            raise fail(
                "only arithmetic can be done on a posterior", term.tree, "write, for example, sum(π^2)"
            )
        parts = (rebuilt.get(arg) or as_real(arg, arg.tree) for arg in term.args)
        rebuilt[term] = term.on(tuple(parts)) if term.args else term
    return binder("formula", parameter, rebuilt.get(body) or as_real(body, tree), tree)
