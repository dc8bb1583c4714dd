"""The factor by which a map multiplies a very weak channel, read from its graph. For BP it is dλ²."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from chanalg.definitions import Operator
from chanalg.distributions import Kernel, Real
from chanalg.engines.program import Algebra
from chanalg.errors import Unsupported
from chanalg.graph.node import Node
from chanalg.laws import Law


class _Linearised(Algebra[Real]):
    """A weak channel's χ², to first order: it adds under ★, and Lemma 19 scales it under ∘."""

    def source(self, data: Any) -> Real:
        if not (isinstance(data, Kernel) and data.strength == 0):
            raise Unsupported("Trivial is not a fixed point")
        return Fraction(0)

    def compose(self, value: Real, kernel: Kernel) -> Real:
        if kernel.strength is None:
            raise Unsupported("the kernel is asymmetric")
        return value * kernel.strength**2

    def star(self, values: Sequence[Real]) -> Real:
        return sum(values, Fraction(0))

    def power(self, value: Real, law: Law) -> Real:
        return value * law.mean

    def mix(self, weights: Sequence[Real], values: Sequence[Real]) -> Real:
        return self.star([weight * value for weight, value in zip(weights, values, strict=True)])

    def operate(self, operator: Operator, values: Sequence[Real], arguments: Sequence[Any]) -> Real:
        raise Unsupported("an operator does not state its derivative")

    def fix(self, step: Callable[[Real], Real], start: Real, node: Node) -> Real:
        raise Unsupported("an inner limit has no derivative")


def weak_growth(f: Node) -> float | None:
    """The ratio, if the graph tells it."""
    if f.free:
        return None
    try:
        return float(_Linearised().function(f)(Fraction(1)))
    except Unsupported:
        return None
