"""The meaning of a claim's syntax tree. What is not listed here is refused, and no plugin is consulted."""

from __future__ import annotations

import functools
import inspect
import math
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from itertools import permutations
from operator import add, mul, sub, truediv
from typing import Any, NamedTuple

from attrs import evolve

from chanalg import ChanalgError, InputError, Unsupported
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.theorems import Orbit
from chanalg_plugins.proofs.checker.trees import Tree

MEASURES = ("Pe", "C", "chi2", "SKL", "Z")
_SCOPE = "proofs cover BP(λ, d or Pois(d), survey), with a finite symmetric survey and start"
_MOST_FINITE_LOOKS = 64  # a budget
_ARITHMETIC: dict[str, Any] = {"+": add, "-": sub, "*": mul, "·": mul, "/": truediv, "^": pow, "**": pow}
_SPELLINGS = {"lambda": "λ", "lam": "λ", "epsilon": "ε", "eps": "ε", "delta": "δ"}


class Poisson(NamedTuple):
    mean: Interval


class Part(NamedTuple):
    """Some branches of a mixture, whose weights need not yet sum to 1."""

    rows: list[list[Fraction]]


def called(call: Any) -> str:
    """The name before a call's brackets. It is empty if something else stands there."""
    return call.args[0].value if call.args[0].op == "name" else ""


def _outside(what: str) -> Unsupported:
    return Unsupported(f"{what} is outside what can be proved", hint=_SCOPE)


class Reader:
    """`names` holds what is bound. `measure` encloses a measure, given the syntax that asked for it."""

    def __init__(self, q: int, measure: Callable[[str, Finite | Orbit, Any], Interval]) -> None:
        self.q, self._measure = q, measure
        self._identity, self._trivial = Finite.potts(q, 1), Finite.potts(q, 0)
        self._unit = Tree(q, Fraction(1), False, Fraction(1), Fraction(1), self._trivial)
        self.names: dict[str, Any] = {
            "q": Interval.of(q),
            "M": self._unit,
            "Id": self._identity,
            "Trivial": self._trivial,
            "Coloring": Finite.potts(q, Fraction(-1, q - 1)),
        }
        self.functions: dict[str, Callable[..., Any]] = {
            "Potts": self._potts,
            "BSC": lambda δ: self._of_size(2, Finite.potts(2, 1 - 2 * _within(δ, 0, 1))),
            "EC": lambda ε: Finite.of(
                self._trivial.rows(_within(ε, 0, 1)) + self._identity.rows(1 - _exact(ε))
            ),
            "FSC": lambda *π: self._of_size(len(π), self.finite(Part([[_within(p, 0, 1) for p in π]]))),
            "Matrix": self._matrix,
            "Pois": lambda d: Poisson(_number(d)),
            "BP": self._propagation,
            "fix": lambda f, start=self._identity: self._orbit(f, math.inf, start),
            "iterate": lambda f, n, start=self._identity: self._orbit(f, _count(n), start),
            "log": lambda x: _number(x).log(),
            "exp": lambda x: _number(x).exp(),
            "sqrt": lambda x: _number(x).sqrt(),
        }

    def read(self, syntax: Any) -> Any:
        try:
            return self._read(syntax)
        except ChanalgError as error:
            error.span = error.span or syntax.span
            raise

    def tree(self, value: Any) -> Tree:
        if not isinstance(value, Tree):
            raise InputError("a map is needed here")
        if value.strength == 0:  # looks that show nothing are as good as none
            return Tree(self.q, Fraction(1, 2), False, Fraction(0), Fraction(0), value.survey)
        return value

    def finite(self, value: Any) -> Finite:
        if isinstance(value, Part):
            if sum(map(sum, value.rows)) != 1:
                raise InputError("these probabilities do not sum to 1")
            return Finite.of(value.rows)
        if value == Interval.of(0):
            return self._trivial
        if not isinstance(value, Finite):
            raise _outside("anything but a finite channel in this place")
        return value

    def _read(self, syntax: Any) -> Any:
        op, parts = syntax.op, syntax.args
        if op == "number":
            return Interval.of(syntax.value)
        if op == "name":
            if syntax.value not in self.names:
                raise _outside(f"the name {syntax.value}")
            return self.names[syntax.value]
        if op == "call":
            return self._call(syntax)
        values = [self.read(part) for part in parts]
        if op == "group":
            return values[0]
        if op == "list":
            return values
        if op == "negate":
            return Interval.of(0) - _number(values[0])
        if op in ("★", "*") and parts[1].op == "∘" and not isinstance(values[0], Interval):
            raise InputError("A ★ B ∘ P can be read in two ways", hint="add brackets")
        if len(values) != 2:
            raise _outside("this")
        return self._operate(op, *values)

    def _call(self, syntax: Any) -> Any:
        callee, *arguments = syntax.args
        name = called(syntax)
        function: Callable[..., Any]
        if name in MEASURES:
            function = functools.partial(self._measured, name, syntax)
        else:
            function = self.functions.get(name) or functools.partial(
                self._apply, self.tree(self.read(callee))
            )
        given = [self.read(part) for part in arguments if part.op != "binding"]
        bindings = [part for part in arguments if part.op == "binding"]
        keywords = {_SPELLINGS.get(part.value, part.value): self.read(part.args[0]) for part in bindings}
        try:
            inspect.signature(function).bind(*given, **keywords)
        except TypeError as error:
            raise InputError(f"the arguments of {name or 'this map'} do not fit: {error}") from None
        if len(keywords) < len(bindings):
            raise InputError("an argument is given twice")
        return function(*given, **keywords)

    def _operate(self, op: str, left: Any, right: Any) -> Any:
        match op, left, right:
            case _, Interval(), Interval() if op in _ARITHMETIC:
                return _ARITHMETIC[op](left, right)
            case "*" | "·", Interval(), Finite():
                return Part(right.rows(_within(left, 0, 1)))
            case "+", Part(), Part():
                return Part(left.rows + right.rows)
            case "∘", Tree(), Finite(strength=Fraction() as strength) if self._is_one_look(left):
                return evolve(left, strength=left.strength * strength)
            case "∘", Finite() | Part(), Finite(strength=Fraction() as strength):
                return self.finite(left).noised(strength)
            case "^★" | "**", Tree(), Poisson(mean) if self._is_one_look(left):
                if not 0 <= mean.low <= mean.high < math.inf:
                    raise InputError("a mean offspring must be finite, and 0 or more")
                return evolve(left, poisson=True, low=mean.low, high=mean.high)
            case "^★" | "**", Tree(), Interval() if self._is_one_look(left):
                return left.at(Fraction(_count(right)))
            case "^★" | "**", Finite(), Interval() if _count(right) <= _MOST_FINITE_LOOKS:
                return functools.reduce(Finite.star, [left] * _count(right), Finite(self._trivial.atoms))
            case "★" | "*", Tree(), Finite() | Part():
                return evolve(left, survey=left.survey.star(self.finite(right)))
            case "★" | "*", Finite() | Part(), Tree():
                return self._operate(op, right, left)
            case "★" | "*", Finite() | Part(), Finite() | Part():
                return self.finite(left).star(self.finite(right))
        raise _outside(f"this use of {op}")

    def _is_one_look(self, tree: Tree) -> bool:
        """Whether it is M ∘ Potts(λ), with no offspring and no survey yet."""
        return evolve(tree, strength=Fraction(1)) == self._unit

    def _potts(self, λ: Any) -> Finite:
        return Finite.potts(self.q, _within(λ, Fraction(-1, self.q - 1), 1))

    def _matrix(self, rows: Any) -> Finite:
        if not isinstance(rows, list) or any(
            not isinstance(row, list) or len(row) != len(rows[0]) for row in rows
        ):
            raise InputError("a matrix is a list of rows of one length")
        columns = [
            tuple(_within(entry, 0, 1) / self.q for entry in column) for column in zip(*rows, strict=True)
        ]
        self._of_size(len(rows), self._trivial)
        weights: Counter[tuple[Fraction, ...]] = Counter()
        for column in filter(sum, columns):
            weights[tuple(entry / sum(column) for entry in column)] += sum(column)  # type: ignore[assignment]
        if any(weights[order] != weight for key, weight in weights.items() for order in permutations(key)):
            raise _outside("a channel that is not symmetric")
        return self.finite(Part(list(map(list, columns))))

    def _of_size(self, size: int, channel: Finite) -> Finite:
        if size != self.q:
            raise InputError(f"this channel has q = {size}, and the claim has q = {self.q}")
        return channel

    def _propagation(self, λ: Any, offspring: Any, survey: Any = None) -> Tree:
        looks = self._operate("∘", self._unit, λ if isinstance(λ, Finite) else self._potts(λ))
        tree = self._operate("^★", looks, offspring)
        return tree if survey is None else self._operate("★", tree, self.finite(survey))

    def _orbit(self, f: Any, count: float, start: Any) -> Finite | Orbit:
        tree, first = self.tree(f), Finite(self.finite(start).atoms)
        return Orbit(tree, first, count) if count else first

    def _apply(self, f: Tree, start: Any, /) -> Finite | Orbit:
        return self._orbit(f, 1, start)

    def _measured(self, name: str, syntax: Any, channel: Any, /) -> Interval:
        return self._measure(name, channel if isinstance(channel, Orbit) else self.finite(channel), syntax)


def _number(value: Any) -> Interval:
    if not isinstance(value, Interval):
        raise InputError("a number is needed here")
    return value


def _exact(value: Any) -> Fraction:
    if _number(value).low != value.high or value.high == math.inf:
        raise _outside("a parameter that is not one exact fraction, other than the mean of Pois,")
    return Fraction(value.low)


def _within(value: Any, least: Fraction | int, most: int) -> Fraction:
    if not least <= _exact(value) <= most:
        raise InputError(f"{float(value.low):g} is not between {least} and {most}")
    return _exact(value)


def _count(value: Any) -> int:
    if _exact(value) < 0 or value.low % 1:
        raise InputError("a whole number is needed here, 0 or more")
    return int(value.low)
