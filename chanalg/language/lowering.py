"""From typed terms to closed nodes of the graph, with each error placed under its cause."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from hashlib import blake2b
from typing import Any

import numpy as np

from chanalg.common.errors import ArgumentError, ChanalgError, LimitError, located
from chanalg.graph import build
from chanalg.graph.formulas import Chances, Formula, Posterior
from chanalg.graph.node import Node
from chanalg.graph.variants import Variants
from chanalg.language import values
from chanalg.language.alphabets import CARRIERS, PENDING, Alphabets, fixes_q, is_tensor
from chanalg.language.printer import place, quote
from chanalg.language.terms import InForce, Term, fail, is_system, walk
from chanalg.language.tree import Steps, drive, gather
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Real
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.priors import checked_prior, uniform
from chanalg.results import arithmetic

# How a term is built from the values of its parts: from those alone, or from the term and the list of them.
_FROM_PARTS: dict[str, Callable[..., Any]] = {
    "star": build.star,
    "power": build.power,
    "map": build.bind,
    "count": values.count,
    "entry": values.entry,
    "list": lambda *entries: values.rounded(entries),
    "pinned": lambda value: value,
    "under": lambda value: value,
}
_FROM_TERM: dict[str, Callable[[Term, list[Any]], Any]] = {
    "arithmetic": values.calculate,
    "compare": values.calculate,
    "compose": values.compose,
    "mix": values.mix,
    "spread": values.spread,
    "tuple": values.together,
    "member": lambda term, parts: values.entry(build.members(*parts), term.data, 0),
    "node": lambda term, parts: build.apply(term.data, *parts) if parts else term.data,
}


class Lowering(Alphabets):
    def node(self, term: Term, q: int | None = None) -> Any:
        """What a whole term lowers to. If nothing in it fixes the alphabet, that is q."""
        q = drive(self.alphabet(term)) or q or self.default
        value = drive(self.lower(term, q))
        return values.number_node(value) if term.kind == "number" and value is not PENDING else value

    def lower(self, term: Term, q: int) -> Any:
        return self._chosen(term, q) if _may_vary(term) else self.lower_once(term, q)

    def _chosen(self, term: Term, q: int) -> Steps[Any]:
        made = term.data if term.op == "node" else (yield self.lower_once(term, q))
        if not isinstance(made, Variants):
            return made
        argument = (yield self.lower(term.args[0], q)) if made.kind == "map" else None
        if not self.measure or argument is PENDING:
            return PENDING
        chosen = self.measure.choose(made)
        return build.apply(chosen, argument) if argument else chosen

    def lower_once(self, term: Term, q: int) -> Any:
        match term.op:
            case "constant" | "zero":
                return term.data
            case "real" if term.args[0].op == "constant" and _is_short(term.args[0].data):
                return term.args[0].data
            case "variable" | "each" if term in self.values:
                return self.values[term]
            case "variable" | "each":
                return PENDING if term.kind == "number" or q is PENDING else build.variable(q, term.data)
        key = self.key(term, q)
        if fixes_q(term):  # a file is read once, when its line is
            q = self.default
            key = () if all(arg.op == "constant" for arg in term.args) else self.key(term, q)
        return term.memo[key] if key in term.memo else self._remember(term, q, key)

    def _remember(self, term: Term, q: int, key: tuple[Any, ...]) -> Steps[Any]:
        if term.op == "call" and q is not PENDING:
            _check_closed(term)
            q = yield from self.of_arguments(term, q)
        parts = [PENDING] if q is PENDING else (yield from self._parts(term, q))
        try:
            made = PENDING if _waits(parts) else self._build(term, q, parts)
        except ChanalgError as error:
            self._place(error, term)
            raise
        term.memo[key] = made
        return made

    def _parts(self, term: Term, q: int) -> Steps[list[Any]]:
        """The values that a term is built from. A binder, for one, reads its body in other surroundings."""
        match term.op:
            case "pinned":
                return self._as_pinned(term)
            case "under":
                return self._under_prior(term, q)
            case "spread":
                return self._spread(term.args[0], term.args[1:], q)
            case "map":
                return self._system(term, q) if is_system(term) else self._map(term, q)
            case "formula":
                return gather([self.given({term.args[0]: Posterior(q)}).lower(term.args[1], q)])
            case "family":
                return self._closed_over(term, q)
            case "tuple":
                return self._each(term.args, itertools.repeat(q))
            case "call" if is_tensor(term):
                return self._side_by_side(term, itertools.repeat(q))
            case "compose":
                return self._sides(term.args[0], term.args[1], q)
        return gather(self.lower(arg, q) for arg in term.args)

    def _as_pinned(self, term: Term) -> Steps[list[Any]]:
        pinned = self.under(term.data)
        return [(yield pinned.lower(term.args[0], (yield self.alphabet(term)) or pinned.default))]

    def _under_prior(self, term: Term, q: int) -> Steps[list[Any]]:
        call, entries = term.args
        if (prior := (yield self.lower(entries, q))) is PENDING:
            return [PENDING]
        with located(place(term.places[1])):
            prior = checked_prior(prior) or uniform(len(prior))
        return [(yield self.under(self.in_force._replace(prior=prior)).lower(call, q))]

    def _map(self, term: Term, q: int) -> Steps[list[Any]]:
        variable, body = term.args
        bound = build.variable(q, variable.data)
        return [bound, (yield self.given({variable: bound}).lower(body, q))]

    def _sides(self, channel: Term, kernel: Term, q: int) -> Steps[list[Any]]:
        """The channels on the left of ∘, which are offered the kernel's outputs, and then the kernel."""
        right = yield self.lower(kernel, q)
        first = build.kernel_of(right) if right is not PENDING and build.is_kernel(right) else None
        if not is_tensor(channel):
            offered = PENDING if right is PENDING else first.outputs if first else q
            return [(yield self.lower(channel, offered)), right]
        if right is PENDING:
            return [PENDING]
        sizes = itertools.chain(first.sizes if isinstance(first, Factor) else (), itertools.repeat(q))
        return [*(yield self._side_by_side(channel, sizes)), right]

    def _side_by_side(self, product: Term, alphabets: Iterable[int]) -> Steps[list[Any]]:
        terms = yield self.tensor_parts(product)
        return [PENDING] if terms is PENDING else (yield self._each(terms, alphabets))

    def _closed_over(self, family: Term, q: int) -> Steps[list[Any]]:
        """What a function of a number needs before it can be called. Its fixed parts are checked now."""
        body = family.args[1]
        yield self.lower(body, (yield self.alphabet(body)) or q)
        parts = [self.values.get(variable, PENDING) for variable in family.free]
        if self.measure:
            return parts
        if body.waits:
            return [PENDING]
        fixed = (term for term in walk(body) if not term.free and (term.op == "real" or _may_vary(term)))
        return parts + (yield gather(self.lower(term, q) for term in fixed))

    def _each(self, terms: Sequence[Term], alphabets: Iterable[int]) -> Steps[list[Any]]:
        """Terms that need not share an alphabet. Each has its own, or else the one that is offered to it."""
        parts = []
        for term, q in zip(terms, alphabets, strict=False):
            parts.append((yield self.lower(term, (yield self.alphabet(term)) or q)))
        return parts

    def _spread(self, number: Term, eaches: Sequence[Term], q: int) -> Steps[list[Any]]:
        """The number at each entry of its lists."""
        lists = yield from self._each([each.args[0] for each in eaches], itertools.repeat(q))
        if _waits(lists):
            return [PENDING]
        parts = []
        for row in zip(*values.in_step(eaches, lists), strict=True):
            parts += yield from self.given(dict(zip(eaches, row, strict=True)))._each([number], [q])
        return parts

    def _system(self, term: Term, q: int) -> Steps[list[Any]]:
        (variables, bodies), alphabets = term.args, (yield self.of_members(term, q))
        if PENDING in alphabets:
            return [PENDING]
        bound = {v: build.variable(size, v.data) for v, size in zip(variables.args, alphabets, strict=True)}
        images = yield gather(map(self.given(bound).lower, bodies.args, alphabets))
        if _waits(images):
            return [PENDING]
        return [build.together(list(bound.values())), build.together(images)]

    def _build(self, term: Term, q: int, parts: list[Any]) -> Any:
        if term.op in _FROM_PARTS:
            return _FROM_PARTS[term.op](*parts)
        if term.op in _FROM_TERM:
            return _FROM_TERM[term.op](term, parts)
        match term.op:  # these also need q, or what is in force
            case "call":
                if is_tensor(term):
                    return build.tensor(*parts)
                return values.call(term, q, parts, self.in_force.prior)
            case "formula":
                return Formula(values.number_node(*parts), q)
            case "real":
                return self._real(term, *parts)
            case "family":
                return Family(term, self, q)
            case "native":
                return term.data.number(*parts) if parts else term.data.family(self.in_force)
            case "trivial":
                return build.trivial(self.stated or q)
            case "q":
                return Fraction(self.stated or q)
            case "prior":
                return self._prior(q)
        assert term.op == "chances"
        build.check_prior(self.in_force.prior, q)
        return Chances(self._prior(q))

    def _prior(self, q: int) -> tuple[Real, ...]:
        return self.in_force.prior or uniform(q)

    def _real(self, term: Term, value: Real | values.Logarithmic | Node) -> Real:
        value = value.value if isinstance(value, values.Logarithmic) else value
        if isinstance(value, Fraction):
            arithmetic.constant(value)  # refuses one that no float can hold
            return value if _is_short(value) else Ball.of(value)
        if isinstance(value, Ball):
            if not value.sharp:
                raise LimitError(
                    "this parameter cancels to less than the 100 digits that are kept of its terms"
                )
            return value
        return self.measure(term, values.number_node(value)) if self.measure else PENDING

    def _place(self, error: ChanalgError, term: Term) -> None:
        at_argument = isinstance(error, ArgumentError) and error.position < len(term.places)
        cause = term.places[getattr(error, "position", 0)] if at_argument else term.tree
        error.span = error.span or place(cause, term.tree)
        if isinstance(error, build.AlphabetError) and not error.hint:
            stated = f"a name that does not fix q takes the stated q = {self.stated}; " if self.stated else ""
            error.hint = stated + "set q to match, or cut a channel down with A^R or restrict(A, q)"

    def digest(self, root: Term) -> str:
        """Text that is equal only for terms that lower alike."""
        index: dict[Term, int] = {}
        digest = blake2b(repr(self.in_force if self.in_force.prior else self.stated).encode(), digest_size=16)
        for term in walk(root):
            is_variable = term.op in ("variable", "each")
            data = self.values.get(term) if is_variable else term.memo.get((), term.data)
            if isinstance(data, Fraction | Ball):
                data = values.number_node(data)
            if isinstance(data, InForce):
                data = data if data.prior else data.q
            data = data.tolist() if isinstance(data, np.ndarray) else data
            digest.update(ascii((term.op, data, [index[arg] for arg in term.args])).encode())
            index[term] = len(index)
        return digest.hexdigest()


class Family:
    """A function from a number to a node. Its repr identifies it, and `parameter` is the number's name."""

    def __init__(self, term: Term, lowering: Lowering, q: int) -> None:
        self.parameter: str = term.data
        self._term, self._lowering, self._q = term, lowering, q
        self._identity = lowering.digest(term) + (f" {lowering.measure!r}" if lowering.measure else "")

    def __call__(self, value: Real | int) -> Node:
        variable, body = self._term.args
        number = Ball.of(value) if isinstance(value, float) else Fraction(value)
        return self._lowering.given({variable: number}).node(body, self._q)

    def __str__(self) -> str:
        return quote(self._term.tree)

    def __repr__(self) -> str:
        return f"<function {self._identity}>"


def _waits(parts: Iterable[Any]) -> bool:
    return any(part is PENDING for part in parts)  # `in` would compare an array entry by entry


def _may_vary(term: Term) -> bool:
    """Variants come in a result that is bound again, or from a file."""
    return isinstance(term.data, Variants) or (fixes_q(term) and "text" in term.data.types)


def _is_short(value: Real) -> bool:
    """Whether a constant needs no check to be a parameter, as nearly all do."""
    return isinstance(value, Fraction) and value.denominator.bit_length() <= build.MAX_EXACT_BITS


def _check_closed(call: Term) -> None:
    """Only a channel can be made from a map's M."""
    if not call.free or call.kind in CARRIERS:
        return
    for arg, tree in zip(call.args, call.places, strict=True):
        if arg.kind in CARRIERS and any(variable.kind == "channel" for variable in arg.free):
            hint = f"take its limit with fix({quote(tree)}), or apply it to a channel: {quote(tree, True)}(A)"
            raise fail("a channel is needed here, but this is a map: M is free in it", tree, hint)
