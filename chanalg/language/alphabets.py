"""Which q a term has: its own, else the stated one, else that of what it is combined with, else 3."""

from __future__ import annotations

import enum
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from typing import Any, Protocol, Self

from chanalg.common.errors import InputError, located
from chanalg.extension.definitions import Definition, Operator
from chanalg.graph import build
from chanalg.graph.node import Node
from chanalg.graph.variants import Variants
from chanalg.language.printer import place
from chanalg.language.terms import InForce, Term, is_system, unpinned
from chanalg.language.tree import Steps, drive, gather
from chanalg.language.values import arguments
from chanalg.mathematics.distributions import Real

CARRIERS = ("channel", "map", "family", "tuple")


class _Pending(enum.Enum):
    PENDING = "whatever depends on a parameter that has no value yet"


PENDING: Any = _Pending.PENDING


def fixes_q(term: Term) -> bool:
    return term.op == "call" and getattr(term.data.definition, "fixes_q", False)


def is_tensor(term: Term) -> bool:
    return term.op == "call" and term.data.definition.symbol in ("⊗", "^⊗")


def _sized(call: Term) -> int | None:
    """The q of a construction whose first argument is a table with a row for each input."""
    if not getattr(call.data.definition, "rows_are_inputs", False):
        return None
    table = unpinned(call.args[0])
    rows = len(table.data) if table.op == "constant" and table.kind == "list" else len(table.args)
    return rows if rows > 1 and table.op in ("list", "constant") else None


def _stands_alone(definition: Definition) -> bool:
    """Whether it needs no channel, from which it would take its q."""
    required = (p.type for p in definition.parameters or () if not p.default and p.name != "M")
    return {"channel", "map", "function"}.isdisjoint(required)


class Measuring(Protocol):
    """What numerics must find before an expression can be lowered."""

    def __call__(self, term: Term, root: Node) -> Real:
        """The value of a measured parameter."""

    def choose(self, variants: Variants) -> Node:
        """One graph of a channel whose parameters were measured earlier."""


class Alphabets(ABC):
    """`stated` is the q of -q or q = …, and `values` has the values of the variables.

    `measure` gives the value of a parameter that numerics must find. Without it, that is PENDING.
    """

    def __init__(
        self,
        in_force: InForce,
        measure: Measuring | None = None,
        values: Mapping[Term, Any] | None = None,
    ) -> None:
        self.in_force, self.measure, self.values = in_force, measure, values or {}
        self.stated, self.default = in_force.q, in_force.default

    @abstractmethod
    def lower(self, term: Term, q: int) -> Any:
        """The value of a term where what it is combined with has the alphabet q."""

    @abstractmethod
    def lower_once(self, term: Term, q: int) -> Any:
        """The same, before any choice among its variants."""

    def given(self, values: Mapping[Term, Any]) -> Self:
        return type(self)(self.in_force, self.measure, {**self.values, **values})

    def under(self, in_force: InForce) -> Self:
        return type(self)(in_force, self.measure, self.values)

    def key(self, term: Term, q: int | None) -> tuple[Any, ...]:
        """All that a term's value depends on. A float differs from the fraction that equals it."""
        if not term.free:
            return q, self.in_force, self.measure
        values = (self.values.get(variable) for variable in term.free)
        return q, self.in_force, self.measure, *(repr(v) if isinstance(v, float) else v for v in values)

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
                return self._composed(*term.args)
            case "member":
                return self._member(term)
            case "under":
                return self.alphabet(term.args[0])
            case "family":
                return self._family(term)
            case "compare" | "arithmetic":
                return self._first(term.args)
            case "call":
                return self._called(term)
        return self._carried(term)

    def _called(self, call: Term) -> Steps[int | None] | int | None:
        definition = call.data.definition
        if fixes_q(call):
            return self._fixed(call)
        if is_tensor(call):
            return self._product(call)
        if sized := _sized(call):
            return sized
        if call.data.in_default:
            return self._carried(call)
        if isinstance(definition, Operator) and definition.alphabet:
            return self._operator(call, definition.alphabet)
        if self.stated and _stands_alone(definition):
            return self._kernel_or_stated(call)
        return self._carried(call)

    def _first(self, terms: Iterable[Term]) -> Steps[int | None]:
        for term in terms:
            if q := (yield self.alphabet(term)):
                return q
        return None

    def _carried(self, term: Term) -> Steps[int | None]:
        return self._first([arg for arg in term.args if arg.kind in CARRIERS])

    def _pinned(self, term: Term) -> Steps[int]:
        pinned = self.under(term.data)
        return (yield pinned.alphabet(term.args[0])) or pinned.default

    def _kernel_or_stated(self, call: Term) -> Steps[int | None]:
        given = zip(call.args, call.data.types, strict=True)
        return (
            yield self._first(arg for arg, kind in given if kind == "kernel" and arg.kind == "channel")
        ) or self.stated

    def _composed(self, channel: Term, kernel: Term) -> Steps[int | None]:
        while is_tensor(channel):  # a factor's variables usually share its alphabet
            channel = channel.args[0]
        return self._first([kernel, channel])

    def tensor_parts(self, term: Term) -> Steps[list[Term]]:
        """The channels of a ⊗-product, in order, however it was bracketed. PENDING while a power is."""
        if not is_tensor(term):
            return [term]
        parts, copies = [], 1
        for arg in term.args:
            found = yield (self.tensor_parts(arg) if arg.kind == "channel" else self.lower(arg, self.default))
            if found is PENDING:
                return PENDING
            if arg.kind == "channel":
                parts += found
            else:
                with located(place(term.places[-1])):
                    copies = build.copies(found, len(parts))
        return parts * copies

    def _product(self, term: Term) -> Steps[int]:
        if (parts := (yield self.tensor_parts(term))) is PENDING:
            return PENDING
        sizes = yield gather(map(self.alphabet, parts))
        return PENDING if PENDING in sizes else math.prod(size or self.default for size in sizes)

    def of_members(self, system: Term, q: int) -> Steps[list[int]]:
        """The alphabet of each member: its body's, else that of the members in its body, else q."""
        key = ("members", *self.key(system, q))
        if key not in system.memo:
            variables, bodies = (side.args for side in system.args)
            found: dict[Term, Any] = {}
            for _ in range(2):
                known = self.given(
                    {v: build.variable(n, v.data) for v, n in found.items() if n and n is not PENDING}
                )
                for variable, body in zip(variables, bodies, strict=True):
                    found[variable] = found.get(variable) or (yield known.alphabet(body))
            system.memo[key] = [found[variable] or q for variable in variables]
        return system.memo[key]

    def _member(self, term: Term) -> Steps[int | None]:
        (call,) = term.args
        shared = yield self.alphabet(call)
        system = next(filter(is_system, call.args), None)
        return (yield self.of_members(system, shared))[term.data] if shared and system else shared

    def _fixed(self, term: Term) -> Steps[int]:
        made = yield self.lower_once(term, self.default)
        return made if made is PENDING else made.q

    def _family(self, term: Term) -> Steps[int | None]:
        """In x ↦ BSC(x), the alphabet shows only once x has a value."""
        variable, body = term.args
        q = yield self.alphabet(body)
        for probe in (Fraction(1, 2), Fraction(2)) if q is PENDING and not term.free else ():
            try:
                return drive(self.given({variable: probe}).alphabet(body))
            except InputError:
                continue
        return None if q is PENDING else q

    def _operator(self, term: Term, alphabet: Callable[..., int]) -> Steps[int | None]:
        """An operator that keeps two different alphabets is taken to keep them all."""
        inner = yield self._carried(term)
        others = (arg for arg in term.args if arg.kind != "channel")
        rest = yield gather(self.lower(arg, inner or self.default) for arg in others)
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
        if is_tensor(call):
            return self.default
        if isinstance(definition, Operator) and definition.alphabet:
            return (yield self._carried(call)) or (self.default if own else q)
        return own or (q if call.kind in CARRIERS else self.default)
