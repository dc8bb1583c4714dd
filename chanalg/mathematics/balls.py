"""Numbers that are not short fractions, held to many more digits than a float has.

A float loses the small complement of 1 − exp(−40), and with it the whole of Pe, Z and SKL. A Ball is a float
to whoever wants one, but it remembers an interval around the truth, so 1 − x and x = 1 come out right.
"""

from __future__ import annotations

import decimal
import functools
import itertools
import math
import operator
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from hashlib import blake2b
from typing import Any

# Budgets. Sums are cheap, and get the digits of 1 − 1e-1000, the nearest to 1 that can be typed.
_SUM_DIGITS = 1100
_FUNCTION_DIGITS = 100  # of log, exp and roots, besides those that the nearness of the result to 1 takes
_SHARP = Decimal("1e-20")  # a relative width that no float could tell from none
_COINCIDENT = Decimal("1e-80")  # this narrow, a ball that holds 0 or 1 is taken to be it, as sqrt(2)^2/2 is
_SHOWN_DIGITS = 17


@functools.cache
def _context(digits: int, rounding: str = decimal.ROUND_HALF_EVEN) -> decimal.Context:
    return decimal.Context(digits, rounding, decimal.MIN_EMIN, decimal.MAX_EMAX)


_DOWN, _UP = (_context(_SUM_DIGITS, way) for way in (decimal.ROUND_FLOOR, decimal.ROUND_CEILING))
_BRIEF = _context(2 * _SHOWN_DIGITS)


def _arithmetic(symbol: str, fallback: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Ball, other: Any) -> Any:
        # Fraction(1) − ball arrives here as 1.0 − ball, so a whole float counts as exact.
        if isinstance(other, Ball | Fraction | int) or (type(other) is float and other.is_integer()):
            operands = (Ball.of(other), self) if reflected else (self, Ball.of(other))
            return calculate(symbol, *operands)
        return fallback(self, other)

    return method


def _comparison(relation: Callable[[Any, Any], bool]) -> Callable[..., Any]:
    def method(self: Ball, other: Any) -> Any:
        if isinstance(other, Fraction | int) or (isinstance(other, float) and math.isfinite(other)):
            return relation(self._side_of(Ball.of(other)), 0)
        return relation(float(self), other)

    return method


class Ball(float):
    """A number strictly between `low` and `high`, or equal to both. Its float is the nearest one.

    `origin` stands for the calculation that gave it. Two balls have the same repr only if they are surely the
    same number. In comparisons, numbers that the intervals cannot tell apart count as equal.
    """

    __slots__ = ("high", "low", "origin")
    low: Decimal
    high: Decimal
    origin: str

    def __new__(cls, low: Decimal, high: Decimal, origin: str) -> Ball:
        middle = 0 if low < 0 < high else _BRIEF.divide(_BRIEF.add(low, high), 2)
        nearest = float(low if low == high else middle)
        if math.isinf(nearest):
            raise OverflowError
        ball = super().__new__(cls, nearest)
        ball.low, ball.high, ball.origin = low, high, origin
        return ball

    def __reduce__(self) -> tuple[Any, ...]:
        return Ball, (self.low, self.high, self.origin)

    @staticmethod
    def of(value: Fraction | float) -> Ball:
        """The number as it stands: a plain float is taken at its word."""
        return value if isinstance(value, Ball) else _enclosing(*value.as_integer_ratio())

    @property
    def error(self) -> float:
        """How far the truth may be from the float."""
        nearest = Decimal(float(self))
        reach = max(_UP.subtract(self.high, nearest), _UP.subtract(nearest, self.low))
        return math.nextafter(float(reach), math.inf) if reach else 0.0

    @property
    def sharp(self) -> bool:
        """Whether it and its complement are both known to all the digits of a float."""
        width = _UP.subtract(self.high, self.low)
        if self.low <= 0 <= self.high or self.low <= 1 <= self.high:
            return width <= _COINCIDENT
        nearer = min(self.low.copy_abs(), _BRIEF.subtract(1, self.low).copy_abs())
        return width <= _BRIEF.multiply(_SHARP, nearer)

    def _side_of(self, other: Ball) -> int:
        return (self.low >= other.high) - (self.high <= other.low)

    def __repr__(self) -> str:
        return f"{float(self)!r}~{self.origin}"

    def __str__(self) -> str:
        """The digits of the float, or as many as show that it is not the whole number beside it."""
        whole = round(self)
        if float(self) != whole or self == whole:
            return repr(float(self))
        offset = _context(_SHOWN_DIGITS).subtract(self.low if self < whole else self.high, whole)
        return f"{whole} {'-' if offset < 0 else '+'} {offset.copy_abs():e}" if whole else f"{offset:e}"

    def __bool__(self) -> bool:
        return self != 0

    def __neg__(self) -> Ball:
        return calculate("neg", self)

    def __abs__(self) -> Ball:
        return -self if self < 0 else self

    __hash__ = float.__hash__
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __add__, __radd__ = _arithmetic("+", float.__add__), _arithmetic("+", float.__radd__, True)
    __sub__, __rsub__ = _arithmetic("-", float.__sub__), _arithmetic("-", float.__rsub__, True)
    __mul__, __rmul__ = _arithmetic("*", float.__mul__), _arithmetic("*", float.__rmul__, True)
    __pow__ = _arithmetic("^", float.__pow__)
    __truediv__ = _arithmetic("/", float.__truediv__)
    __rtruediv__ = _arithmetic("/", float.__rtruediv__, True)


def surely_at_most(first: Fraction | float, second: Fraction | float) -> bool:
    """first ≤ second, for a proof: it is false where their digits run out before they differ."""
    if not (isinstance(first, Ball) or isinstance(second, Ball)):
        return first <= second
    left, right = Ball.of(first), Ball.of(second)
    return left.origin == right.origin or left.high <= right.low


def digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


@functools.lru_cache(maxsize=256)
def _enclosing(numerator: int, denominator: int) -> Ball:
    low, high = (side.divide(numerator, denominator) for side in (_DOWN, _UP))
    return Ball(low, high, digest(f"{numerator:x}/{denominator:x}"))


def calculate(symbol: str, *operands: Ball) -> Ball:
    """One operation of the language. It raises ValueError or an ArithmeticError, as `math` does."""
    try:
        low, high = _INTERVALS[symbol](*operands)
    except decimal.Overflow:
        raise OverflowError from None
    origins = [operand.origin for operand in operands]
    return Ball(low, high, digest(f"{symbol} {sorted(origins) if symbol in '+*' else origins}"))


Interval = tuple[Decimal, Decimal]


def _corners(operation: str, first: Ball, second: Ball) -> Interval:
    corners = set(itertools.product((first.low, first.high), (second.low, second.high)))
    lows = [getattr(_DOWN, operation)(*corner) for corner in corners]
    highs = [getattr(_UP, operation)(*corner) for corner in corners]
    return min(lows), max(highs)


def _quotient(top: Ball, bottom: Ball) -> Interval:
    if bottom.low <= 0 <= bottom.high:
        raise ZeroDivisionError
    return _corners("divide", top, bottom)


def _rising(function: str, low: Decimal, high: Decimal, distance_from_one: Decimal) -> Interval:
    """The image under an increasing function of `decimal`, which rounds to the nearest."""
    nearness = min(max(-distance_from_one.adjusted(), 0), _SUM_DIGITS - _FUNCTION_DIGITS)
    context = _context(_FUNCTION_DIGITS + nearness)
    ends = {end: getattr(context, function)(end) for end in {low, high}}
    return context.next_minus(ends[low]), context.next_plus(ends[high])


def _exp(x: Ball) -> Interval:
    low, high = _rising("exp", x.low, x.high, x.high)
    return max(low, Decimal(x.low >= 0)), min(high, Decimal(1)) if x.high <= 0 else high


def _log(x: Ball) -> Interval:
    if x.low <= 0:
        raise ValueError
    return _rising("ln", x.low, x.high, Decimal(1))


def _sqrt(x: Ball) -> Interval:
    if x < 0:
        raise ValueError
    low, high = _rising("sqrt", max(x.low, Decimal(0)), x.high, _UP.subtract(x.high, 1))
    return high.copy_negate() if x == 0 else max(low, Decimal(0)), high


def _power(base: Ball, exponent: Ball) -> Interval:
    if exponent == 0:
        return Decimal(1), Decimal(1)
    if exponent.low == exponent.high == 2:
        return _corners("multiply", base, base)
    whole = exponent == round(exponent)
    if base == 0:
        if exponent < 0:
            raise ValueError
        reach = max(base.low.copy_negate(), base.high)
        reach = reach and _power(Ball(reach, reach, ""), exponent)[1]
        return reach.copy_negate(), reach
    if base < 0 and not whole:
        raise ValueError
    size = calculate("exp", exponent * calculate("log", abs(base)))
    signed = -size if base < 0 and round(exponent) % 2 else size
    return signed.low, signed.high


def _tanh(x: Ball) -> Interval:
    if x.low < 0 < x.high:  # |tanh x| ≤ |x|
        return x.low, x.high
    decay = calculate("exp", -2 * abs(x))
    size = 2 / (1 + decay) - 1
    signed = -size if x.low < 0 else size
    return signed.low, signed.high


def _abs(x: Ball) -> Interval:
    return max(x.low, x.high.copy_negate(), Decimal(0)), max(x.high, x.low.copy_negate())


_INTERVALS: dict[str, Callable[..., Interval]] = {
    "+": lambda x, y: (_DOWN.add(x.low, y.low), _UP.add(x.high, y.high)),
    "-": lambda x, y: (_DOWN.subtract(x.low, y.high), _UP.subtract(x.high, y.low)),
    "*": functools.partial(_corners, "multiply"),
    "/": _quotient,
    "^": _power,
    "neg": lambda x: (x.high.copy_negate(), x.low.copy_negate()),
    "log": _log,
    "exp": _exp,
    "sqrt": _sqrt,
    "tanh": _tanh,
    "abs": _abs,
    "min": lambda x, y: (min(x.low, y.low), min(x.high, y.high)),
    "max": lambda x, y: (max(x.low, y.low), max(x.high, y.high)),
}

_PI = "3.14159265358979323846264338327950288419716939937510582097494459230781640628620899862803482534211"
PI = Ball(Decimal(_PI), Decimal(_PI + "9"), digest("pi"))  # its next digit is 7
