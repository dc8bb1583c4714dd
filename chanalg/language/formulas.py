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

    def has_entries(term: Term) -> bool:
        return any(variable is parameter or _is_prior(variable) for variable in term.free)

    body = as_number(body, tree)
    rebuilt = {parameter: parameter}
    for term in walk(body, has_entries):
        if _is_prior(term):
            rebuilt[term] = Term("chances", "number", term.tree)
        elif term.op in ("arithmetic", "entry"):
            rebuilt[term] = term.on(tuple(rebuilt.get(arg) or as_real(arg, arg.tree) for arg in term.args))
        elif term is not parameter:
            hint = "write, for example, sum(π^2)"
            raise fail("only arithmetic can be done on a posterior", term.tree, hint)
    return binder("formula", parameter, rebuilt.get(body) or as_real(body, tree), tree)


def _is_prior(term: Term) -> bool:
    """Whether it is the prior in place of a number. Any other list there makes a table."""
    return term.op == "each" and term.args[0].op == "prior"
