"""Which q a term has: its own, else the stated one, else that of what it is combined with, else 3."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, Protocol, Self

from chanalg.common.errors import InputError
from chanalg.common.settings import DEFAULT_Q
from chanalg.extension.definitions import Operator
from chanalg.graph.node import Node
from chanalg.graph.variants import Variants
from chanalg.language.terms import Term
from chanalg.language.tree import Steps, drive
from chanalg.language.values import arguments
from chanalg.mathematics.distributions import Real

CARRIERS = ("channel", "map", "family")


class _Pending(enum.Enum):
    PENDING = "whatever depends on a parameter that has no value yet"


PENDING: Any = _Pending.PENDING


def fixes_q(term: Term) -> bool:
    return term.op == "call" and getattr(term.data.definition, "fixes_q", False)


class Measuring(Protocol):
    """What numerics must find before an expression can be lowered."""

    def __call__(self, term: Term, root: Node) -> Real:
        """The value of a measured parameter."""

    def choose(self, variants: Variants) -> Node:
        """One graph of a channel whose parameters were measured earlier."""


class Alphabets(ABC):
    """`stated` is the q of -q or q = …, and `values` has those of the variables.

    `measure` gives the value of a parameter that numerics must find. Without it, that is PENDING.
    """

    def __init__(
        self,
        stated: int | None,
        measure: Measuring | None = None,
        values: Mapping[Term, Any] | None = None,
    ) -> None:
        self.stated, self.measure, self.values = stated, measure, values or {}
        self.default = stated or DEFAULT_Q

    @abstractmethod
    def lower(self, term: Term, q: int) -> Any:
        """The value of a term where what it is combined with has the alphabet q."""

    @abstractmethod
    def lower_once(self, term: Term, q: int) -> Any:
        """The same, before any choice among its variants."""

    def given(self, variable: Term, value: Any) -> Self:
        return type(self)(self.stated, self.measure, {**self.values, variable: value})

    def key(self, term: Term, q: int | None) -> tuple[Any, ...]:
        """All that a term's value depends on. A float differs from the fraction that equals it."""
        if not term.free:
            return q, self.stated, self.measure
        values = (self.values.get(variable) for variable in term.free)
        return q, self.stated, self.measure, *(repr(v) if isinstance(v, float) else v for v in values)

    def alphabet(self, term: Term) -> Steps[int | None] | int | None:
        """The q that a term has whatever it is combined with, if there is one."""
        if term.op == "variable":
            return getattr(self.values.get(term), "q", None)
        key = self.key(term, None)
        return term.memo[key] if key in term.memo else self._remember_alphabet(term, key)

    def _remember_alphabet(self, term: Term, key: tuple[Any, ...]) -> Steps[int | None]:
        term.memo[key] = yield self._alphabet(term)
        return term.memo[key]

    def _alphabet(self, term: Term) -> Steps[int | None] | int | None:
        match term.op:
            case "node":
                return term.data.q or None
            case "trivial":
                return self.stated
            case "pinned":
                return self._pinned(term) if term.kind == "channel" else None
            case "compose":
                return self._first(term.args[::-1])
            case "family":
                return self._family(term)
            case "compare" | "arithmetic":
                return self._first(term.args)
            case "call" if fixes_q(term):
                return self._fixed(term)
            case "call" if not term.data.in_default:
                definition = term.data.definition
                if isinstance(definition, Operator) and definition.alphabet:
                    return self._operator(term, definition.alphabet)
                required = (p.type for p in definition.parameters or () if not p.default and p.name != "M")
                if self.stated and {"channel", "map", "function"}.isdisjoint(required):
                    return self.stated
        return self._carried(term)

    def _first(self, terms: Iterable[Term]) -> Steps[int | None]:
        for term in terms:
            if q := (yield self.alphabet(term)):
                return q
        return None

    def _carried(self, term: Term) -> Steps[int | None]:
        return self._first([arg for arg in term.args if arg.kind in CARRIERS])

    def _pinned(self, term: Term) -> Steps[int]:
        pinned = type(self)(term.data, self.measure, self.values)
        return (yield pinned.alphabet(term.args[0])) or pinned.default

    def _fixed(self, term: Term) -> Steps[int]:
        made = yield self.lower_once(term, self.default)
        return made if made is PENDING else made.q

    def _family(self, term: Term) -> Steps[int | None]:
        """In x ↦ BSC(x), the alphabet shows only once x has a value."""
        variable, body = term.args
        q = yield self.alphabet(body)
        for probe in (Fraction(1, 2), Fraction(2)) if q is PENDING and not term.free else ():
            try:
                return drive(self.given(variable, probe).alphabet(body))
            except InputError:
                continue
        return None if q is PENDING else q

    def _operator(self, term: Term, alphabet: Callable[..., int]) -> Steps[int | None]:
        """An operator that keeps two different alphabets is taken to keep them all."""
        inner = yield self._carried(term)
        rest = []
        for arg in term.args:
            if arg.kind != "channel":
                rest.append((yield self.lower(arg, inner or self.default)))
        if inner is PENDING or any(value is PENDING for value in rest):
            return PENDING
        try:
            rest = arguments(term.data.types[len(term.args) - len(rest) :], rest)
            q = alphabet(inner or self.default, *rest)
            return None if not inner and q == self.default and alphabet(q + 1, *rest) == q + 1 else q
        except InputError:
            return None  # lowering meets the same error, and places it

    def of_arguments(self, call: Term, q: int) -> Steps[int]:
        """The q at which a call reads its arguments."""
        definition = call.data.definition
        if call.kind == "law" or fixes_q(call):
            return q
        own = yield self.alphabet(call)
        if isinstance(definition, Operator) and definition.alphabet:
            return (yield self._carried(call)) or (self.default if own else q)
        return own or (q if call.kind == "channel" else self.default)
