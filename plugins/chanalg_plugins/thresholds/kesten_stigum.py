"""The factor by which a map multiplies a very weak channel, read from its graph. For BP it is dλ²."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

from chanalg.api import Algebra, InputError, Kernel, Law, Node, Operator, Real, Unsupported

Family = Callable[[Real], Node]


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
    try:
        return float(_Linearised().function(f)(Fraction(1)))
    except Unsupported:
        return None


def kesten_stigum_point(family: Family, near: float, scale: float) -> float | None:
    """The parameter nearest to `near` at which the ratio is 1, by the secant method."""
    points: list[tuple[float, float]] = []
    for x in (near, near + 1e-6 * scale, near - 1e-6 * scale):
        if len(points) < 2 and (value := _excess(family, x)) is not None:
            points.append((x, value))
    while 2 <= len(points) < 60:
        (earlier, before), (x, now) = points[-2:]
        if abs(now) < 1e-15 or abs(x - earlier) <= 4e-16 * abs(x):
            return x
        if now == before or (value := _excess(family, x := x - now * (x - earlier) / (now - before))) is None:
            break
        points.append((x, value))
    return None


def _excess(family: Family, x: float) -> float | None:
    try:
        ratio = weak_growth(family(Fraction(x)))
    except InputError:
        return None
    return None if ratio is None else ratio - 1
