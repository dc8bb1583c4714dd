"""Arithmetic on numbers with errors. Errors and bounds pass through as intervals, so they stay true."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from attrs import evolve

from chanalg.common.errors import ComputeError, InputError, LimitError
from chanalg.mathematics import balls
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Real
from chanalg.mathematics.rationals import TOO_LARGE
from chanalg.results import Number, Verdict

_MAX_BITS = 20_000  # a budget: a longer rational becomes a Ball
ALIKE = ("+", "-", "min", "max")  # their two operands have one unit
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
        raise LimitError(TOO_LARGE) from None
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
        number = evolve(constant(centre, q, unit), method=method)  # a search may have found a whole number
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
    rigorous = number.exact is not None and number.method == "exact"
    return evolve(number, lower=lower, upper=upper, enclosure=ends if rigorous else None)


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
