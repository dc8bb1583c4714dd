"""Python functions that need a real number, because they branch on it or pass it to `math` or NumPy."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import Any

from chanalg.common.errors import InputError
from chanalg.graph.node import Node, Under
from chanalg.language.alphabets import PENDING
from chanalg.language.checker import Checker
from chanalg.language.kinds import settled
from chanalg.language.lowering import Lowering
from chanalg.language.scope import Scope
from chanalg.language.statements import printed
from chanalg.language.terms import InForce, Term, walk
from chanalg.language.tree import Tree, drive
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Real

_MEANT_EXACTLY = 10**6  # a budget: a float is seldom a fraction of a smaller denominator by chance


class Native:
    """`read` calls the function on a float, and `on_list` on a list of so many symbols.

    `failure` is what it raised when it was called on one symbol.
    """

    kind = None

    def __init__(
        self,
        read: Callable[[float], Tree],
        on_list: Callable[[int], Tree],
        parameter: str,
        label: str,
        failure: Exception,
    ) -> None:
        self.read, self.on_list = read, on_list
        self.parameter, self.label, self.failure = parameter, label, failure
        self._identity = uuid.uuid4().hex

    def __repr__(self) -> str:
        return f"<function {self._identity}>"

    def term(self, tree: Tree, m: Term) -> Term:
        return Term("native", "function", tree, (), self)

    def apply(self, argument: Term, tree: Tree, m: Term) -> Term:
        """A constant is passed at once. For any other argument, the function must give a number."""
        constant = all(term.op in ("real", "constant", "zero", "arithmetic") for term in walk(argument))
        if constant and (value := drive(Lowering(InForce()).lower(argument, 0))) is not PENDING:
            return settled(drive(Checker().term(self.read(float(value)), Scope({}, {"M": m}))))
        return Term("native", "number", tree, (argument,), self, (tree,))

    def number(self, value: Real) -> Real:
        tree = self.read(float(value))
        if tree.op != "number":
            hint = "write it with chanalg's own operators, or make it the whole argument of the solver"
            raise InputError(f"the Python function {self.label} must give a number here", hint=hint)
        return tree.value if tree.value.denominator < _MEANT_EXACTLY else Ball.of(float(tree.value))

    def family(self, in_force: InForce) -> Any:
        return _Family(self, in_force)


class _Family:
    def __init__(self, native: Native, in_force: InForce) -> None:
        self.parameter, self._native, self._in_force = native.parameter, native, in_force

    def __call__(self, value: Real) -> Node:
        node = printed(self._native.read(float(value)), Checker(), {}, self._in_force)[0]
        return node.inner if isinstance(node, Under) else node

    def __str__(self) -> str:
        return self._native.label

    def __repr__(self) -> str:
        return f"{self._native!r} at {self._in_force}"
