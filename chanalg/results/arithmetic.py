"""Arithmetic on numbers with errors. Errors and bounds pass through as intervals, so they stay true."""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np
from attrs import evolve

from chanalg.common.errors import ComputeError, InputError, LimitError
from chanalg.mathematics import balls
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Real
from chanalg.results import Number, Verdict

_MAX_BITS = 20_000  # a budget: a longer rational becomes a Ball
ALIKE = ("+", "-", "min", "max")  # their two operands have one unit
_TOO_LARGE = "this number is too large: the limit is about 1e308"
_METHODS = ("exact", "lattice", "population")
_OPERATIONS: dict[str, Callable[..., Real]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "neg": operator.neg,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
    "tanh": math.tanh,
    "abs": abs,
    "min": min,
    "max": max,
}


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def calculate(symbol: str, *values: Real) -> Real:
    """One operation on plain numbers: exact where the result is a rational of modest length, else a Ball.

    A plain float among the operands makes the result one too.
    """
    try:
        result = _most_exact(symbol, values)
        if result in (math.inf, -math.inf) and all(map(math.isfinite, values)):
            raise OverflowError
    except ZeroDivisionError:
        raise InputError("division by zero") from None
    except OverflowError:
        raise LimitError(_TOO_LARGE) from None
    except ValueError:
        result = math.nan
    if result != result:
        shown = ["∞" if value == math.inf else f"{float(value):.6g}" for value in values]
        written = f" {symbol} ".join(shown) if len(shown) == 2 else f"{symbol}({shown[0]})"
        raise InputError(f"{written} has no real value")
    return result


def _most_exact(symbol: str, values: Sequence[Any]) -> Real:
    if not all(isinstance(value, Fraction | Ball) for value in values):
        return _OPERATIONS[symbol](*map(float, values))
    rational = None if any(isinstance(value, Ball) for value in values) else _rational(symbol, *values)
    if rational is None:
        return balls.calculate(symbol, *map(Ball.of, values))
    return rational if _bits(rational) <= _MAX_BITS else Ball.of(rational)


def _rational(symbol: str, *values: Fraction) -> Fraction | None:  # type: ignore[return]
    match symbol, values:
        case "+" | "-" | "*" | "/" | "neg" | "abs" | "min" | "max", _:
            return Fraction(_OPERATIONS[symbol](*values))
        case "^", (base, exponent) if exponent.denominator == 1 and abs(exponent) * _bits(base) < _MAX_BITS:
            return base**exponent.numerator
        case "sqrt", (square,) if square >= 0:
            root = Fraction(math.isqrt(square.numerator), math.isqrt(square.denominator))
            return root if root * root == square else None
        case ("log", (1,)) | ("exp", (0,)):
            return 1 - values[0]
        case "tanh", (0,):
            return values[0]


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """The fraction of least denominator in [low, high], from the continued fraction that they share."""
    if low <= 0:
        return -simplest_between(-high, -low) if high < 0 else Fraction(0)
    (a, b), (c, d) = low.as_integer_ratio(), high.as_integer_ratio()
    p, previous_p, r, previous_r = 1, 0, 0, 1
    while (ceiling := -(-a // b)) * d > c:
        whole = ceiling - 1
        p, previous_p, r, previous_r = whole * p + previous_p, p, whole * r + previous_r, r
        a, b, c, d = d, c - whole * d, b, a - whole * b
    return Fraction(ceiling * p + previous_p, ceiling * r + previous_r)


def simplest_rational(value: Any) -> Fraction:
    """An exact number as it is, and a float as the rational of least denominator that rounds to it."""
    if not isinstance(value, Rational) and not math.isfinite(value):
        raise InputError(f"a number must be finite, not {value}")
    if isinstance(value, int | Fraction) and not -sys.float_info.max <= value <= sys.float_info.max:
        raise LimitError(_TOO_LARGE)
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Decimal):
        return Fraction(value if value.adjusted() > -1000 else 0)
    size = abs(value if isinstance(value, np.floating) else np.float64(value))
    if size % 1 == 0:
        return Fraction(int(value))
    exact = Fraction(*size.as_integer_ratio())
    low, high = (
        exact + Fraction(*np.nextafter(size, end).as_integer_ratio()) for end in (0 * size, 2 * size)
    )
    simplest = simplest_between(low / 2, high / 2)
    return simplest if value > 0 else -simplest


def least_certain(methods: Iterable[str]) -> str:
    """The method that names a combination of numbers. A plugin's engine counts as the least certain."""
    return max(methods, key=lambda method: (*_METHODS, method).index(method), default="exact")


def constant(value: Real, q: int = 0, unit: str | None = None) -> Number:
    """A number that is exact if it is a Fraction, and otherwise known to rounding."""
    if isinstance(value, Fraction):
        return Number(calculate("+", 0.0, value), 0, "exact", q, unit, exact=value)
    if isinstance(value, Ball):
        return Number(value, value.error, "exact", q, unit)
    return Number(value, 4 * math.ulp(value) if math.isfinite(value) else 0, "exact", q, unit)


def combine(symbol: str, numbers: Sequence[Number]) -> Number:
    alphabets = {number.q for number in numbers} - {0}
    q = alphabets.pop() if len(alphabets) == 1 else 0
    unit = _unit(symbol, [number.unit for number in numbers])
    centre = calculate(
        symbol, *(number.value if number.exact is None else number.exact for number in numbers)
    )
    method = least_certain(number.method for number in numbers)
    is_bounded = any(number.lower is not None for number in numbers)
    if isinstance(centre, Fraction | Ball):
        number = constant(centre, q, unit)
        return _with_own_bounds(number) if is_bounded else number
    number = Number(centre, _error(symbol, numbers, centre), method, q, unit)
    if not is_bounded:
        return number
    lower, upper = _outwards(*_image(symbol, list(map(proved_interval, numbers))))
    return evolve(number, lower=lower, upper=upper)


def _error(symbol: str, numbers: Sequence[Number], centre: float) -> float:
    low, high = _image(symbol, list(map(_interval, numbers)))
    if math.isinf(centre) and low == high:
        return 0
    if not math.isfinite(high - low):
        raise ComputeError(f"the error of an argument of {symbol} reaches a singularity", hint="lower --tol")
    rounding = sum(math.ulp(number.value) for number in numbers if symbol in "+-") + 2 * math.ulp(centre)
    return max(high - centre, centre - low) + rounding


def _outwards(low: float, high: float) -> tuple[float, float]:
    return math.nextafter(low, -math.inf), math.nextafter(high, math.inf)


def _with_own_bounds(number: Number) -> Number:
    lower, upper = ends = proved_interval(number)
    return evolve(number, lower=lower, upper=upper, enclosure=None if number.exact is None else ends)


def _interval(number: Number) -> tuple[float, float]:
    """A fraction that no float holds is rounded, which log(1.001) magnifies a thousand times."""
    error = number.error if number.exact in (None, number.value) else math.ulp(number.value)
    low, high = number.value - error, number.value + error
    # An error under one rounding would be lost in these sums.
    return _outwards(low, high) if error else (low, high)


def proved_interval(number: Number) -> tuple[float, float]:
    """What is proved of a number: its bounds, or the rounding of an exact computation, or nothing."""
    if number.lower is not None and number.upper is not None:
        return number.lower, number.upper
    if number.method != "exact":
        return -math.inf, math.inf
    if math.isinf(number.value) or (number.exact is not None and number.exact == number.value):
        return number.value, number.value
    slack = number.error + math.ulp(number.value)
    return number.value - slack, number.value + slack


def _image(symbol: str, intervals: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """The range of an operation over a box. Each is monotone between the ends and zero."""
    (low, high), last = intervals[0], intervals[-1]
    if symbol == "/" and last[0] <= 0 <= last[1]:
        return -math.inf, math.inf
    whole_power = last[0] == last[1] and last[0] % 1 == 0
    if symbol in ("log", "sqrt") or (symbol == "^" and not whole_power):
        low = max(low, 0.0)
    first = [low, high, 0.0] if symbol in ("^", "abs") and low < 0 < high else [low, high]
    try:
        corners = [calculate(symbol, *corner) for corner in itertools.product(first, *intervals[1:])]
    except InputError:
        return -math.inf, math.inf
    return float(min(corners)), float(max(corners))


def _unit(symbol: str, units: Sequence[str | None]) -> str | None:
    """A unit survives sums, choices and scaling."""
    present = [unit for unit in units if unit]
    scaled = len(present) == 1 and (symbol == "*" or (symbol == "/" and units[0]))
    return present[0] if present and (scaled or symbol in (*ALIKE, "neg", "abs")) else None


def compare(symbol: str, left: Number, right: Number, tolerance: float) -> Verdict:
    """A comparison of numbers, undecided where their errors could change it."""
    q = left.q or right.q
    if symbol in "≥>":
        symbol, left, right = "≤" if symbol == "≥" else "<", right, left
    same_infinity = math.isinf(left.value) and left.value == right.value
    gap = constant(Fraction(0)) if same_infinity else combine("-", [right, left])
    margin: Any = gap.value if gap.exact is None else gap.exact
    error = gap.error
    if symbol == "≈":
        reason = f"they differ by {gap.text.lstrip('-')}, and the tolerance is {tolerance:g}"
        apart = abs(margin) > tolerance + error
        value = None if not apart and error > 4 * tolerance else not apart
        return Verdict(value, reason, q, tolerance - abs(gap.value))
    reason = f"the two sides differ by {gap.text.lstrip('-')}"
    if error and abs(margin) <= error:
        return Verdict(None, reason, q, gap.value)
    holds = margin == 0 if symbol == "≡" else margin >= 0 if symbol == "≤" else margin > 0
    return Verdict(holds, reason, q, gap.value)


def settled(answers: Sequence[float], accuracies: Sequence[float]) -> float:
    """The error of the last of several answers whose errors should fall, unevenly, as their accuracies do.

    The last difference can be small by chance, so the one before it counts too, scaled by the expected fall.
    Where the answers settle more slowly than expected, the rest of that slower series is added up.
    """
    later = abs(answers[-1] - answers[-2])
    if len(answers) == 2:
        return 25 * accuracies[-1] / accuracies[-2] * later
    earlier = abs(answers[-2] - answers[-3])
    fall, earlier_fall = accuracies[-1] / accuracies[-2], accuracies[-2] / accuracies[-3]
    observed = min(later / earlier, 0.7) ** (math.log(fall) / math.log(earlier_fall)) if earlier else 0
    safety = max(12 * fall, 2.5 * observed / (1 - observed))
    return safety * max(later, earlier * earlier_fall)
