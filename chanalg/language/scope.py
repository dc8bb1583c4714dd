"""What the names of an expression stand for."""

from __future__ import annotations

from collections.abc import Mapping

from chanalg.common.errors import InputError
from chanalg.extension.definitions import Definition
from chanalg.extension.registry import RESERVED, registry
from chanalg.language.names import defined, nearest
from chanalg.language.spelling import LATEX_SYMBOLS
from chanalg.language.terms import Term, fail
from chanalg.language.tree import FUNCTIONS, Tree


class Scope:
    """The top-level names, which are macros over M, and the parameters in force, M among them.

    `known` holds the terms of the names and trees that have been read in this scope.
    """

    __slots__ = ("bindings", "default_of", "known", "local")

    def __init__(
        self, bindings: Mapping[str, Term], local: dict[str, Term], default_of: Definition | None = None
    ):
        self.bindings, self.local, self.default_of = bindings, local, default_of
        self.known: dict[Tree | str, Term] = {}

    @property
    def m(self) -> Term:
        return self.local["M"]

    def with_m(self, channel: Term) -> Scope:
        return Scope(self.bindings, self.local | {"M": channel}, self.default_of)

    def knowing(self, terms: Mapping[Tree, Term]) -> Scope:
        scope = self.with_m(self.m)
        scope.known.update(terms.items())
        return scope

    def unknown(self, tree: Tree) -> InputError:
        name = tree.value[:50]
        if name == "R":
            return fail("R is reserved for restriction", tree, "write A^R for A on two inputs")
        if name == "_":
            return fail("_ is the last value, and there is none yet", tree, "evaluate something first")
        known = [
            *filter(defined, registry().definitions),
            *FUNCTIONS,
            "pi",
            "prior",
            *self.local,
            *self.bindings,
        ]
        greek = {command[1:]: letter for command, letter in LATEX_SYMBOLS.items() if letter in known}
        near = nearest(name, [*greek, *known])
        near = near and greek.get(near, near)
        give = f"give it a value first: {name} = …"
        return fail(
            f"the name {name} is not known", tree, f"did you mean {near}? If not, {give}" if near else give
        )


def check_bindable(name: str, tree: Tree) -> None:
    if name in RESERVED and name != "M":
        raise fail(
            f"{name} is reserved, so it cannot be bound here", tree, f"choose another name, such as {name}1"
        )
