"""From typed terms to nodes of the graph: alphabets are chosen, and ranges are checked.

A number lowers to a Fraction, or to a Number if it is irrational, or to a Node if it must be measured.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from hashlib import blake2b
from typing import Any

import numpy as np

from chanalg import arithmetic
from chanalg.definitions import OffspringFamily, Operator
from chanalg.distributions import Real
from chanalg.errors import ArgumentError, ChanalgError, InputError, LimitError
from chanalg.graph import build
from chanalg.graph.node import Node
from chanalg.language.printer import place, quote
from chanalg.language.terms import Term, fail, walk
from chanalg.language.tree import Steps, drive
from chanalg.laws import Count, Law
from chanalg.results import Number
from chanalg.settings import DEFAULT_Q, MAX_MEAN_OFFSPRING

PENDING: Any = type("Pending", (), {})()  # whatever depends on a parameter that is not yet measured
_CARRIERS = ("channel", "map", "family")


class Lowering:
    """`stated` is the q of -q or q = …. `measure` gives the value of a parameter that numerics must find."""

    def __init__(
        self,
        stated: int | None,
        measure: Callable[[Term, Node], Real] | None = None,
        values: Mapping[Term, Any] | None = None,
    ) -> None:
        self.stated, self.measure, self.values = stated, measure, values or {}
        self.default = stated or DEFAULT_Q

    def node(self, term: Term, q: int | None = None) -> Any:
        """What a whole term lowers to. If nothing in it fixes the alphabet, that is q."""
        q = drive(self.alphabet(term)) or q or self.default
        value = drive(self.lower(term, q))
        return _number_node(value) if term.kind == "number" and value is not PENDING else value

    def given(self, variable: Term, value: Any) -> Lowering:
        return Lowering(self.stated, self.measure, {**self.values, variable: value})

    def _key(self, term: Term, q: int) -> tuple[Any, ...]:
        values = [self.values.get(variable) for variable in term.free]
        return (
            q,
            self.stated,
            term.waits and self.measure,
            *[getattr(v, "value", v) for v in values],
            *map(type, values),
        )

    def alphabet(self, term: Term) -> Steps[int | None]:
        """The q that a term has whatever it is combined with, if there is one."""
        key = self._key(term, 0)
        if key not in term.memo:
            term.memo[key] = yield from self._alphabet(term)
        return term.memo[key]

    def _alphabet(self, term: Term) -> Steps[int | None]:
        args: Sequence[Term] = term.args
        match term.op:
            case "variable":
                return getattr(self.values.get(term), "q", None)
            case "node":
                return term.data.q or None
            case "trivial":
                return self.stated
            case "pinned":
                return None
            case "compose":
                args = args[::-1]
            case "call" if not term.data.in_default:
                definition = term.data.definition
                if getattr(definition, "fixes_q", False):
                    made = yield self.lower(term, self.default)
                    return made if made is PENDING else made.q
                if isinstance(definition, Operator) and definition.alphabet:
                    return (yield self._operator_alphabet(term, definition.alphabet))
                required = (p.type for p in definition.parameters or () if not p.default and p.name != "M")
                if self.stated and not {"channel", "map", "function"}.intersection(required):
                    return self.stated
        for arg in args:
            carries = arg.kind in _CARRIERS or term.op in ("family", "compare", "arithmetic")
            if carries and (q := (yield self.alphabet(arg))):
                return q
        return None

    def _first_alphabet(self, term: Term) -> Steps[int | None]:
        for arg in term.args:
            if arg.kind in _CARRIERS and (q := (yield self.alphabet(arg))):
                return q
        return None

    def _operator_alphabet(self, term: Term, alphabet: Callable[..., int]) -> Steps[int | None]:
        """An operator that keeps two different alphabets is taken to keep them all."""
        inner = yield self._first_alphabet(term)
        rest = []
        for arg in term.args:
            if arg.kind != "channel":
                rest.append((yield self.lower(arg, inner or self.default)))
        if inner is PENDING or any(value is PENDING for value in rest):
            return PENDING
        try:
            rest = _arguments(term.data.types[len(term.args) - len(rest) :], rest)
            q = alphabet(inner or self.default, *rest)
            return None if not inner and q == self.default and alphabet(q + 1, *rest) == q + 1 else q
        except InputError:
            return None  # lowering meets the same error, and places it

    def lower(self, term: Term, q: int) -> Any:
        """The value of a term where what it is combined with has the alphabet q."""
        match term.op:
            case "constant" | "zero":
                return term.data
            case "real" if type(term.args[0].data) is Fraction:
                return term.args[0].data
            case "variable":
                if term in self.values:
                    return self.values[term]
                return PENDING if term.kind == "number" or q is PENDING else build.variable(q, term.data)
        key = self._key(term, q)
        return term.memo[key] if key in term.memo else self._remember(term, q, key)

    def _remember(self, term: Term, q: int, key: tuple[Any, ...]) -> Steps[Any]:
        values: Any = []
        if q is PENDING:
            return PENDING
        if term.op == "pinned":
            pinned = Lowering(term.data, self.measure, self.values)
            term.memo[key] = yield pinned.lower(term.args[0], pinned.default)
            return term.memo[key]
        if term.op == "call":
            q = yield self._call_alphabet(term, q)
        if term.op == "map":
            variable = build.variable(q, term.args[0].data)
            values = [variable, (yield self.given(term.args[0], variable).lower(term.args[1], q))]
        elif term.op == "family":
            yield self.lower(term.args[1], q)  # checks the parts that do not depend on the parameter
            unknown = any(variable not in self.values for variable in term.free)
            values = [PENDING] if unknown or (term.waits and not self.measure) else []
        elif term.op == "compose":
            kernel = yield self.lower(term.args[1], q)
            outputs = kernel if kernel is PENDING else getattr(kernel.data, "outputs", q)
            values = [(yield self.lower(term.args[0], outputs)), kernel]
        else:
            for arg in term.args:
                values.append((yield self.lower(arg, q)))
        if q is PENDING or any(value is PENDING for value in values):
            term.memo[key] = PENDING
            return PENDING
        try:
            term.memo[key] = self._build(term, q, values)
        except ChanalgError as error:
            raise self._placed(error, term) from None
        return term.memo[key]

    def _call_alphabet(self, term: Term, q: int) -> Steps[int]:
        """The q at which a call reads its arguments."""
        definition = term.data.definition
        if getattr(definition, "fixes_q", False):
            return self.default
        if term.kind != "channel":
            _check_closed(term)
            return q if term.kind == "law" else (yield self.alphabet(term)) or self.default
        if isinstance(definition, Operator) and definition.alphabet:
            keeps = not (yield self.alphabet(term))
            return (yield self._first_alphabet(term)) or (q if keeps else self.default)
        return (yield self.alphabet(term)) or q

    def _placed(self, error: ChanalgError, term: Term) -> ChanalgError:
        tree = term.tree
        if isinstance(error, ArgumentError):
            alphabets = error.message.startswith(("cannot combine", "this kernel has"))
            position = error.position + (len(term.args) // 2 if alphabets and term.op == "mix" else 0)
            tree = term.places[position] if position < len(term.places) else tree
            if alphabets and not error.hint:
                stated = f"names that do not fix q take the stated q = {self.stated}; " if self.stated else ""
                error.hint = stated + "set q to match, or cut a channel down with A^R or restrict(A, q)"
        error.span = error.span or place(tree)
        return error

    def _build(self, term: Term, q: int, values: list[Any]) -> Any:
        match term.op:
            case "call":
                return _call(term, q, _arguments(term.data.types, values))
            case "real":
                return self._real(term, values[0])
            case "compose":
                _check_kernel(term, values[1])
                return build.compose(*values)
            case "star":
                return build.star(*values)
            case "power":
                return build.power(*values)
            case "map":
                return build.bind(*values)
            case "count":
                return _count(values[0])
            case "mix":
                return _mix(term, values[: len(values) // 2], values[len(values) // 2 :])
            case "arithmetic":
                return _arithmetic(term, values)
            case "compare":
                sides = [_number_node(value) for value in values]
                return Node(
                    "compare", "verdict", sides[0].q or sides[1].q, (term.data, *sides), None, term.tree.span
                )
            case "list":
                return _rounded(values)
            case "family":
                return Family(term, self, q)
            case "trivial":
                return build.trivial(self.stated or q)
            case "q":
                return Fraction(self.stated or q)
        return build.apply(term.data, *values) if values else term.data

    def _real(self, term: Term, value: Any) -> Real:
        if isinstance(value, Node):
            return self.measure(term, value) if self.measure else PENDING
        arithmetic.calculate("+", 0.0, value if isinstance(value, Fraction) else 0.0)
        return value if isinstance(value, Fraction) else float(value)

    def digest(self, root: Term) -> str:
        """Text that is equal only for terms that lower alike."""
        index: dict[Term, int] = {}
        digest = blake2b(repr(self.stated).encode(), digest_size=16)
        for term in walk(root):
            data = term.data
            if term.op == "variable":
                data = self.values.get(term)
            elif term.op == "call":
                reads_file = term.kind == "channel" and any(arg.kind == "text" for arg in term.args)
                data = self.node(term) if reads_file else data
            if isinstance(data, Number):
                data = data.value, data.error
            data = data.tolist() if isinstance(data, np.ndarray) else data
            data = (hex(data.numerator), hex(data.denominator)) if isinstance(data, Fraction) else data
            digest.update(ascii((term.op, data, [index[arg] for arg in term.args])).encode())
            index[term] = len(index)
        return digest.hexdigest()


class Family:
    """A function from a number to a node. Its repr identifies it, and `parameter` is the number's name."""

    def __init__(self, term: Term, lowering: Lowering, q: int) -> None:
        self.parameter: str = term.data
        self._term, self._lowering, self._q = term, lowering, q
        self._identity = lowering.digest(term) + (f" {lowering.measure!r}" if term.waits else "")

    def __call__(self, value: Real | int) -> Node:
        variable, body = self._term.args
        number = arithmetic.constant(float(value)) if isinstance(value, float) else Fraction(value)
        return self._lowering.given(variable, number).node(body, self._q)

    def __str__(self) -> str:
        return quote(self._term.tree)

    def __repr__(self) -> str:
        return f"<function {self._identity}>"


def _check_closed(call: Term) -> None:
    for arg, tree in zip(call.args, call.places, strict=True):
        if arg.kind in _CARRIERS and any(variable.kind == "channel" for variable in arg.free):
            f = quote(tree)
            hint = f"take its limit with fix({f}), or apply it to a channel A with {quote(tree, True)}(A)"
            raise fail("a channel is needed here, but this is a map: M is free in it", tree, hint)


def _check_kernel(term: Term, kernel: Node) -> None:
    (left, right), (first, second) = term.args, term.places
    if build.is_kernel(kernel) and right.op not in ("star", "power", "mix"):
        return
    f, g = quote(first, True), quote(second, True)
    if kernel.free and any(variable.kind == "channel" for variable in left.free):
        hint = (
            f"apply one map to the other with {f}({quote(second)}), or take a limit with fix({quote(second)})"
        )
        raise fail("a kernel is needed on the right of ∘, but this is a map: M is free in it", second, hint)
    hint = "the kernels are Potts, Coloring, BSC, Id, Trivial, Matrix and their compositions"
    if left.op == "call" and not left.free:
        hint = f"to pass the input through {f} first, write {g} ∘ {f}; {hint}"
    elif kernel.free:
        hint = f"this is a map: take its limit with fix({quote(second)}), or apply it with {g}(A)"
    raise fail("the right side of ∘ acts first, so it must be a kernel, with labelled outputs", second, hint)


def _rounded(values: Sequence[Any]) -> tuple[Any, ...]:
    """Rationals that miss a sum of 1 only by rounding came from floats, such as p and 1 − p, and stay floats."""
    if all(isinstance(value, Fraction) and abs(value) <= 1 for value in values):
        floats = tuple(map(float, values))
        if abs(math.fsum(floats) - 1) < 1e-15 and sum(values) != 1:
            return floats
    return tuple(values)


def _arguments(types: Sequence[str], values: Sequence[Any]) -> list[Any]:
    arguments: list[Any] = []
    for position, (kind, value) in enumerate(zip(types, values, strict=True)):
        is_list = isinstance(value, tuple | np.ndarray)
        if is_list and kind != "data":
            value = tuple(value.tolist()) if isinstance(value, np.ndarray) else value
            if any(isinstance(item, tuple | list) for item in value):
                raise ArgumentError("a list of numbers is needed here, not a list of lists", position)
        for item in value if is_list and kind[0] == "*" and kind != "*data" else [value]:
            if kind.endswith("integer") and item is not None:
                if item % 1:
                    raise ArgumentError(f"a whole number is needed here, not {build.spell(item)}", position)
                item = int(item)
            arguments.append(item)
    if "*number" in types:
        start = types.index("*number")
        arguments[start:] = _rounded(arguments[start:])
    return arguments


def _call(term: Term, q: int, arguments: list[Any]) -> Any:
    definition = term.data.definition
    if isinstance(definition, OffspringFamily):
        return _limited(definition.function(*arguments))
    node = build.call(definition, q, *arguments)
    return node if term.kind == "channel" else build.at(node, term.tree.span)


def _limited(law: Law) -> Law:
    if law.mean > MAX_MEAN_OFFSPRING:
        raise LimitError(f"the mean offspring, {float(law.mean):.6g}, is over the limit of 1e9")
    return law


def _count(value: Real) -> Law:
    if value < 0 or value % 1:
        hint = (
            f"for a random number of looks with that mean, write Pois({build.spell(value)})"
            if value > 0
            else None
        )
        raise InputError(f"a count must be a whole number, 0 or more, not {build.spell(value)}", hint=hint)
    return _limited(Count(int(value)))


def _mix(term: Term, weights: Sequence[Real], channels: Sequence[Node]) -> Node:
    if term.data and min(weights) >= 0:
        total = sum(weights)
        weights = [weight / total if total else Fraction(1, len(weights)) for weight in weights]
    try:
        return build.mix(_rounded(weights), channels)
    except InputError as error:
        if len(weights) > 1:
            error.hint = None if error.message.startswith("cannot") else "write a mixture as 0.3·A + 0.7·B"
        elif weights[0] > 1 and not weights[0] % 1:
            looked = next((side for side in term.tree.args if side is not term.places[0]), term.tree)
            error.hint = f"a number times a channel is a weight; for repeated looks write {quote(looked, True)}^★{weights[0]}"
        elif weights[0] == 0:
            error.hint = "beside * or ·, 0 is a weight; for the channel write Trivial"
        elif 0 < weights[0] < 1:
            error.hint = (
                f"give the rest of the weight to another channel: … + {build.spell(1 - weights[0])}·Trivial"
            )
        raise


def _number_node(value: Any) -> Node:
    if isinstance(value, Fraction):
        return Node("constant", "number", 0, (value,))
    if isinstance(value, Number):
        return Node("result", "number", value.q, (f"{value.value!r} ± {value.error!r}",), value)
    return value


def _arithmetic(term: Term, values: Sequence[Any]) -> Any:
    if any(isinstance(value, Node) for value in values):
        nodes = [_number_node(value) for value in values]
        q = max(node.q for node in nodes)
        return Node("arithmetic", "number", q, (term.data, *nodes), None, term.tree.span)
    if all(isinstance(value, Fraction) for value in values):
        exact = arithmetic.calculate(term.data, *values)
        if isinstance(exact, Fraction):
            return exact
    return arithmetic.combine(
        term.data, [v if isinstance(v, Number) else arithmetic.constant(v) for v in values]
    )
