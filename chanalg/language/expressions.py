"""Expressions built with Python's operators. They make the same syntax tree as text does."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np

from chanalg.common.errors import InputError
from chanalg.language.names import defined
from chanalg.language.objects import Embedded, simplest_rational, table_of
from chanalg.language.parser import parse_expression
from chanalg.language.printer import show
from chanalg.language.tree import FUNCTIONS, Tree
from chanalg.results import Channel, Limits, Number, Verdict

_open_parameters: ContextVar[tuple[str, ...]] = ContextVar("parameters", default=("M", "R", "q", *FUNCTIONS))


class UnevaluatedError(InputError, TypeError):
    """An expression was used where Python needs its value."""


def _operator(symbol: str, reflected: bool = False) -> Callable[[Expression, Any], Expression]:
    def method(self: Expression, other: Any) -> Expression:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if symbol == "+" and reflected and type(other) is int and other == 0:  # the start of sum(…)
            return self
        left, right = (tree_of(other), self.tree) if reflected else (self.tree, tree_of(other))
        return Expression(
            Tree(symbol, (left, Tree("group", (right,), None, right.span) if right.args else right))
        )

    return method


class Expression:
    """A formula that has not been evaluated. Give it to `chanalg.evaluate`."""

    __array_ufunc__ = None  # NumPy's numbers then defer to the operators below

    def __init__(self, tree: Tree, kinds: Mapping[str, str | None] | None = None) -> None:
        self.tree, self._kinds = tree, kinds

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __matmul__, __rmatmul__ = _operator("∘"), _operator("∘", True)
    __pow__, __rpow__ = _operator("**"), _operator("**", True)
    __le__, __ge__, __lt__, __gt__ = _operator("≤"), _operator("≥"), _operator("<"), _operator(">")
    __eq__ = _operator("≡")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __xor__(self, other: Any) -> NoReturn:
        raise InputError("Python's ^ is not a power", hint="write A ** 3 for A^★3, and restrict(A) for A^R")

    def __neg__(self) -> Expression:
        return Expression(Tree("negate", (self.tree,)))

    def __pos__(self) -> Expression:
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> Expression:
        named = (Tree("binding", (tree_of(v),), name) for name, v in keywords.items() if v is not None)
        return Expression(Tree("call", (self.tree, *map(tree_of, arguments), *named)))

    def _unevaluated(self, wanted: str) -> NoReturn:
        hint = f"write {wanted}(chanalg.evaluate(…))"
        raise UnevaluatedError(f"{str(self)[:200]} has not been evaluated", hint=hint)

    def __bool__(self) -> bool:
        self._unevaluated("bool")

    def __float__(self) -> float:
        self._unevaluated("float")

    def __repr__(self) -> str:
        return show(self.tree, self._kinds)

    def _repr_latex_(self) -> str:
        return f"${show(self.tree, self._kinds, latex=True)}$"


_OPERANDS = (Expression, numbers.Real, Decimal, Number, Channel, Limits)


def named(name: str, help: str | None = None) -> Expression:
    expression = Expression(Tree("name", (), name))
    expression.__doc__ = help
    return expression


def parse(source: str) -> Expression:
    """The expression that a text spells. Its unknown names are bound later, as in evaluate(…, lam=0.3)."""
    return Expression(parse_expression(source))


def equivalent(first: Any, second: Any) -> Expression:
    """first ≡ second: each is a degradation of the other."""
    return Expression(Tree("≡", (tree_of(first), tree_of(second))))


def close(first: Any, second: Any) -> Expression:
    """first ≈ second: they agree within the tolerance."""
    return Expression(Tree("≈", (tree_of(first), tree_of(second))))


def tree_of(value: Any) -> Tree:
    """A Python value as a part of an expression. A str is a text, such as a file's name."""
    if isinstance(value, Expression):
        return value.tree
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool):
        return Tree("number", (), simplest_rational(value))
    if isinstance(value, str | os.PathLike):
        return Tree("text", (), os.fspath(value))
    if isinstance(value, Number | Verdict | Channel | Limits):
        return Tree("object", (), Embedded(value))
    if isinstance(value, list | tuple) or hasattr(value, "__array__"):
        table = table_of(value)
        if isinstance(table, np.ndarray):
            return Tree("object", (), Embedded(table))
        return Tree("list", tuple(map(tree_of, table)))
    if callable(value):
        return _function(value)
    hint = "give a number, a text, an expression, a result, an array or a function"
    raise InputError(f"a {type(value).__name__} cannot be part of an expression", hint=hint)


def _function(function: Callable[[Any], Any]) -> Tree:
    """A Python function of one argument. It is read by calling it on a symbol, if it allows that."""

    def read(argument: Any) -> Tree:
        value = function(argument)
        if isinstance(value, bool | np.bool_):
            value = Verdict(bool(value), "a Python function says so")
        return parse_expression(value) if isinstance(value, str) else tree_of(value)

    name = next(iter(getattr(getattr(function, "__code__", None), "co_varnames", ())), "x")
    while name in _open_parameters.get() or defined(name):
        name += "′"
    outer = _open_parameters.set((*_open_parameters.get(), name))
    try:
        return Tree("function", (read(named(name)),), name)
    except Exception as failure:  # a mistake of its own is raised again when it is called on a number
        from chanalg.language.native import Native

        return Tree("object", (), Native(read, name, getattr(function, "__name__", "function"), failure))
    finally:
        _open_parameters.reset(outer)
