"""Expressions built with Python's operators. They make the same syntax tree as text does."""

from __future__ import annotations

import contextlib
import numbers
import os
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np

from chanalg.common.errors import InputError
from chanalg.extension.registry import registry
from chanalg.language.checker import Checker
from chanalg.language.names import defined
from chanalg.language.objects import Embedded, table_of
from chanalg.language.parser import parse_expression
from chanalg.language.printer import show
from chanalg.language.scope import Scope
from chanalg.language.terms import FREE_M
from chanalg.language.tree import FUNCTIONS, Tree, drive, too_deep
from chanalg.mathematics.rationals import simplest_rational
from chanalg.results import Channel, Limits, Number, Verdict

_MOST_UNPACKED = 12  # a budget: the most names that anyone writes on the left of =
_open_parameters: ContextVar[tuple[str, ...]] = ContextVar(
    "parameters", default=("M", "R", "q", "pi", "prior", *FUNCTIONS)
)


class UnevaluatedError(InputError, TypeError):
    """An expression was used where Python needs its value."""


class _UnknownLength(UnevaluatedError):
    """Python asked for the items of a symbol."""


def _operator(symbol: str, reflected: bool = False) -> Callable[[Expression, Any], Any]:
    def method(self: Expression, other: Any) -> Any:
        if symbol in ("+", "-", "*", "/", "**") and isinstance(other, np.ndarray) and other.ndim > 1:
            entries = (method(self, entry) for entry in other.flat)  # as NumPy would with a number
            return np.fromiter(entries, object, other.size).reshape(other.shape)
        if symbol == "∘" and isinstance(other, np.ndarray | list):
            other = named(str(registry().with_symbol("[]")))(other)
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
    __eq__ = _operator("≡")
    __hash__ = object.__hash__

    def __xor__(self, other: Any) -> NoReturn:
        raise InputError("Python's ^ is not a power", hint="write A ** 3 for A^★3, and restrict(A) for A^R")

    def __neg__(self) -> Expression:
        return Expression(Tree("negate", (self.tree,)))

    def __pos__(self) -> Expression:
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> Expression:
        lists = (given for given in (*arguments, *keywords.values()) if isinstance(given, list | tuple))
        size = next(
            (len(items) for items in lists if items and isinstance(items[0], Expression | Channel)), 0
        )

        def read(value: Any) -> Tree:
            is_function = size and isinstance(value, types.FunctionType)
            return _function(value, size) if is_function else tree_of(value)

        named = (Tree("binding", (read(v),), name) for name, v in keywords.items() if v is not None)
        return Expression(Tree("call", (self.tree, *map(read, arguments), *named)))

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return list(self)[position]
        return Expression(Tree("index", (self.tree, tree_of(position))))

    def __iter__(self) -> Iterator[Expression]:
        """The members of a tuple, as in A, B = fix(system)."""
        try:
            term = drive(Checker().term(self.tree, Scope({}, {"M": FREE_M})))
        except InputError:
            if not self.tree.names().keys() & {*_open_parameters.get()} - {"M", *FUNCTIONS}:
                raise
            term = FREE_M
        if term.op != "tuple":
            hint = "index it, as in S[0], or give the system a list of starts"
            raise _UnknownLength(f"{str(self)[:200]} is not a tuple of known length", hint=hint)
        return (self[index] for index in range(len(term.args)))

    def __abs__(self) -> Expression:
        return named("abs")(self)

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


_OPERANDS = (Expression, numbers.Real, Decimal, Number, Channel, Limits, np.ndarray)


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
        try:
            return Tree("list", tuple(map(tree_of, table)))
        except RecursionError:
            raise too_deep() from None
    if callable(value):
        return _function(value)
    hint = "give a number, a text, an expression, a result, an array or a function"
    raise InputError(f"a {type(value).__name__} cannot be part of an expression", hint=hint)


def _function(function: Callable[..., Any], size: int = 0) -> Tree:
    """A Python function. It is read by calling it on symbols, if it allows that.

    `size` is the length of the list that it takes, where a list of starts has told that.
    """

    def read(*arguments: Any) -> Tree:
        value = function(*arguments)
        if isinstance(value, bool | np.bool_):
            value = Verdict(bool(value), "a Python function says so")
        return parse_expression(value) if isinstance(value, str) else tree_of(value)

    def on_list(size: int) -> Tree:
        with _opened(names) as (name,):
            return Tree("function", (read([named(name)[index] for index in range(size)]),), (name,))

    names = _parameters(function)
    if size and len(names) == 1:
        return on_list(size)
    try:
        with _opened(names) as opened:
            return Tree("function", (read(*map(named, opened)),), opened)
    except Exception as failure:  # a mistake of its own is raised again when it is called on a number
        if len(names) > 1:
            raise
        if isinstance(failure, _UnknownLength) and len(fitting := _lists_that_fit(on_list)) == 1:
            return fitting[0]
        from chanalg.language.native import Native

        label = getattr(function, "__name__", "function")
        return Tree("object", (), Native(read, on_list, names[0], label, failure))


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    """The names of the arguments that it needs."""
    if not isinstance(function, types.FunctionType):
        return ("x",)
    code = function.__code__
    return code.co_varnames[: max(code.co_argcount - len(function.__defaults__ or ()), 1)] or ("x",)


@contextlib.contextmanager
def _opened(names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """These names, primed where they would hide another, for the time that a function's body is read."""
    taken = _open_parameters.get()
    for name in names:
        while name in taken or defined(name):
            name += "′"
        taken = (*taken, name)
    outer = _open_parameters.set(taken)
    try:
        yield taken[-len(names) :]
    finally:
        _open_parameters.reset(outer)


def _lists_that_fit(on_list: Callable[[int], Tree]) -> list[Tree]:
    """A function that begins `A, B = members` takes a list of just one length."""
    fitting = []
    for size in range(2, _MOST_UNPACKED + 1):
        with contextlib.suppress(ValueError, IndexError):
            fitting.append(on_list(size))
    return fitting
