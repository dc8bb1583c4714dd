"""A function of a posterior that was typed in the language, and what its form tells of it."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from attrs import frozen

from chanalg.common.errors import InputError
from chanalg.graph import probes
from chanalg.graph.node import Arithmetic, Constant, Node, walk
from chanalg.mathematics.distributions import Array, Real

_LEAST_ENTRY = 1e-300  # stands for 0 where the form is indeterminate there, as π·log(π) is
# Budgets for finding a pole: the samples; the shares of the uniform posterior that keep them off the edge of
# the simplex, and well inside it; and how small a divisor may get there, beside its largest value.
_SAMPLES, _MIXED_IN, _NEAR_POLE = 4000, (1e-9, 0.1), 1e-5
_MOST_EXACT_DEGREE = 1000  # a budget: the digits of a fraction grow with the degree
_BY_ENTRY: dict[str, Callable[..., Array]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.true_divide, "^": np.power, "neg": np.negative,
    "log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs, "tanh": np.tanh,
    "min": np.minimum, "max": np.maximum,
}  # fmt: skip
_OVER_ENTRIES: dict[str, Callable[..., Array]] = {"sum": np.sum, "min": np.min, "max": np.max}


@frozen(eq=False, repr=False)
class Posterior(Node):
    """The π of a formula. Arithmetic acts on it entry by entry."""

    tag = "posterior"
    q: int

    def __attrs_post_init__(self) -> None:
        self._derive("number", self.q, ())


@frozen(eq=False, repr=False)
class Chances(Node):
    """The prior in a formula, whose entries go with those of π."""

    tag = "chances"
    entries: tuple[Real, ...]

    def __attrs_post_init__(self) -> None:
        self._derive("number", len(self.entries), self.entries)


class Formula:
    """A callable from rows of posteriors to numbers.

    It is `smooth` only if its form shows that it is analytic wherever π has no zero.
    """

    def __init__(self, body: Node, q: int) -> None:
        self.body, self.q = body, q
        self._steps = [node for node in walk(body) if isinstance(node, Arithmetic)]
        self.symmetric = not any(map(_tells_inputs_apart, walk(body)))
        self.rational = all(map(_is_rational, walk(body))) and _degree(body) <= _MOST_EXACT_DEGREE
        self.smooth = _is_analytic(body)
        if self._values(np.full((1, q), 1 / q)).shape[1] != 1:
            hint = "join them with sum, max or min, or take one, as in π[0]"
            raise InputError("this gives a number for each entry of the posterior, and not one", hint=hint)

    def __repr__(self) -> str:
        return f"<formula {self.body.key.hex()}>"

    def __call__(self, posteriors: Array) -> Array:
        if posteriors.dtype == object:
            return self._values(posteriors)[:, 0]
        values = self._values(posteriors)[:, 0].copy()
        if (undefined := np.isnan(values)).any():
            values[undefined] = self._values(np.maximum(posteriors[undefined], _LEAST_ENTRY))[:, 0]
        return values

    @property
    def infinite_at_zeros(self) -> bool:
        return bool((self((1 - np.eye(self.q)) / (self.q - 1)) == np.inf).all())

    @cached_property
    def finite(self) -> bool:
        """False if samples show that it has a pole or no real value at posteriors with no zero."""
        if self.smooth:
            return True
        samples = probes.posteriors(0, min(_SAMPLES, probes.ENTRIES // self.q), self.q)
        everywhere, inside = (self._parts((1 - share) * samples + share / self.q) for share in _MIXED_IN)
        for step in self._steps:
            if np.isnan(everywhere[step]).any():
                return False
            if pole := _pole(step):
                sizes = np.abs(inside[pole])
                changes_sign = everywhere[pole].min() < 0 < everywhere[pole].max()
                if changes_sign or sizes.min() < _NEAR_POLE * sizes.max():
                    return False
        return True

    def _values(self, posteriors: Array) -> Array:
        """A row for each posterior, with one column or q."""
        values = self._parts(posteriors)[self.body]
        return np.broadcast_to(values, (len(posteriors), values.shape[1]))

    def _parts(self, posteriors: Array) -> dict[Node, Array]:
        exact = posteriors.dtype == object
        found: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in walk(self.body):
                if isinstance(node, Arithmetic):
                    found[node] = _applied(node.symbol, *(found[operand] for operand in node.operands))
                elif isinstance(node, Constant):
                    found[node] = np.full((1, 1), node.value if exact else float(node.value))
                elif isinstance(node, Chances):
                    found[node] = np.array([node.entries], posteriors.dtype)
                else:
                    found[node] = posteriors
        return found


def _applied(symbol: str, first: Array, *others: Array) -> Array:
    if symbol == "entry":
        if first.shape[1] == 1:
            raise InputError("this is one number, so it has no entries", hint="write π[0]")
        return first[:, [int(others[0].item())]]
    if symbol in _OVER_ENTRIES and not others:
        return _OVER_ENTRIES[symbol](first, axis=1, keepdims=True)
    return _BY_ENTRY[symbol](first, *others)


def _tells_inputs_apart(node: Node) -> bool:
    if isinstance(node, Chances):
        return len(set(node.entries)) > 1
    return isinstance(node, Arithmetic) and node.symbol == "entry"


def _pole(node: Arithmetic) -> Node | None:
    """The operand at whose zeros the result is unbounded."""
    first, last = node.operands[0], node.operands[-1]
    if node.symbol == "^":
        return None if isinstance(last, Constant) and last.value >= 0 else first
    return {"log": first, "/": last}.get(node.symbol)


def _whole_exponent(node: Arithmetic) -> bool:
    exponent = node.operands[1]
    return isinstance(exponent, Constant) and exponent.value >= 0 and exponent.value % 1 == 0


def _is_rational(node: Node) -> bool:
    """Whether it takes Fractions to Fractions, at a zero too."""
    if isinstance(node, Chances):
        return all(isinstance(entry, Fraction) for entry in node.entries)
    if not isinstance(node, Arithmetic):
        return not isinstance(node, Constant) or isinstance(node.value, Fraction)
    if node.symbol == "/":
        divisor = node.operands[1]
        return isinstance(divisor, Chances) or (isinstance(divisor, Constant) and divisor.value != 0)
    return _whole_exponent(node) if node.symbol == "^" else node.symbol not in ("log", "exp", "sqrt", "tanh")


def _degree(body: Node) -> Real:
    """That of a rational formula, with each constant counted as one factor."""
    degrees: dict[Node, Real] = {}
    for node in walk(body):
        match node:
            case Arithmetic(symbol="^", operands=(base, Constant(value=exponent))):
                degrees[node] = degrees[base] * max(exponent, 1)
            case Arithmetic(symbol="*" | "/", operands=(left, right)):
                degrees[node] = degrees[left] + degrees[right]
            case _:
                degrees[node] = max(map(degrees.__getitem__, node.children), default=1)
    return degrees[body]


def _is_analytic(body: Node) -> bool:
    """No kink, and each root, logarithm and divisor is of something that is positive by its form."""
    positive: dict[Node, bool] = {}
    for node in walk(body):
        if not isinstance(node, Arithmetic):
            positive[node] = not isinstance(node, Constant) or node.value > 0
            continue
        first, last = node.operands[0], node.operands[-1]
        is_root = node.symbol == "sqrt" or (node.symbol == "^" and not _whole_exponent(node))
        delicate = first if is_root else {"log": first, "/": last}.get(node.symbol)
        if node.symbol in ("abs", "min", "max"):
            return False
        if delicate and not (positive[delicate] or isinstance(delicate, Constant)):
            return False
        if node.symbol in ("^", "entry"):
            positive[node] = positive[first]
        else:
            kept = node.symbol not in ("-", "neg", "log") and all(positive[part] for part in node.operands)
            positive[node] = kept or node.symbol == "exp"
    return True
