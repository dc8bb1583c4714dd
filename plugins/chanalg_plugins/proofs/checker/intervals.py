"""The numbers of a claim: intervals with exact ends."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from attrs import frozen

from chanalg_plugins.proofs import printing
from chanalg_plugins.proofs.checker.balls import Ball, require

_MOST_BITS = 100_000  # a budget: a power of a fraction is held exactly


@frozen
class Interval:
    """Each end is a Fraction, but for the SKL of a channel that can rule out an input: both are then ∞."""

    low: Any
    high: Any

    @staticmethod
    def of(value: Ball | Fraction | int) -> Interval:
        if isinstance(value, Ball):
            return Interval(Fraction(value.lower.item()), Fraction(value.upper.item()))
        return Interval(Fraction(value), Fraction(value))

    def __str__(self) -> str:
        return printing.interval(self.low, self.high)

    def hull(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))

    def __add__(self, other: Interval) -> Interval:
        return self._corners(other, lambda a, b: a + b)

    def __sub__(self, other: Interval) -> Interval:
        return self._corners(other, lambda a, b: a - b)

    def __mul__(self, other: Interval) -> Interval:
        return self._corners(other, lambda a, b: a * b)

    def __truediv__(self, other: Interval) -> Interval:
        require(other.low > 0 or other.high < 0, "a divisor may be 0")
        return self._corners(other, lambda a, b: a / b)

    def __pow__(self, other: Interval) -> Interval:
        if other.low != other.high or other.low % 1 != 0:
            return (self.log() * other).exp()
        powers = self._corners(other, lambda a, n: _power(a, abs(int(n))))
        powers = powers.hull(Interval.of(0)) if self.low < 0 < self.high else powers
        return powers if other.low >= 0 else Interval.of(1) / powers

    def log(self) -> Interval:
        return self._rising(Ball.log)

    def exp(self) -> Interval:
        return self._rising(Ball.exp)

    def sqrt(self) -> Interval:
        return self ** Interval.of(Fraction(1, 2))

    def _rising(self, function: Callable[[Ball], Ball]) -> Interval:
        return Interval.of(function(Ball.of(self.low))).hull(Interval.of(function(Ball.of(self.high))))

    def _corners(self, other: Interval, function: Callable[[Fraction, Fraction], Fraction]) -> Interval:
        require(max(self.high, other.high) < math.inf, "an infinite SKL can only be compared")
        values = [function(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        return Interval(min(values), max(values))


def _power(base: Fraction, count: int) -> Fraction:
    require(count * (base.numerator * base.denominator).bit_length() <= _MOST_BITS, "a power is too long")
    return base**count


INFINITE = Interval(math.inf, math.inf)
