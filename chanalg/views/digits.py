"""Numbers as text. What is printed is itself true: value ± error still holds the truth after rounding."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from chanalg.results import Number

_SHORT = 10**12  # a fraction is shown as one if its terms are smaller
_DIGITS = 16
_PLAIN_ZEROS = 6  # a choice of look: a 0 that is known to more places gets an exponent


def is_short(value: Fraction) -> bool:
    return max(abs(value.numerator), value.denominator) < _SHORT


class _Rounded(NamedTuple):
    """The truth is (digits ± spread)·10^place."""

    digits: int
    spread: int
    place: int


class _Scaled(NamedTuple):
    """The truth is (value ± error)/scale. Fractions would take most of a long table's time."""

    value: int
    error: int
    scale: int

    @classmethod
    def of(cls, number: Number) -> _Scaled:
        """A negative value whose sign is not known becomes 0."""
        top, bottom = (number.exact or number.value).as_integer_ratio()
        error, scale = Decimal(repr(number.error)).as_integer_ratio()
        value, error, scale = top * scale, error * bottom, bottom * scale
        return cls(0, error - value, scale) if -error <= value < 0 else cls(value, error, scale)

    def to(self, place: int) -> _Rounded:
        """The nearest multiple of 10^place, the even one in a tie, and its error rounded up."""
        factor, unit = (1, self.scale * 10**place) if place > 0 else (10**-place, self.scale)
        digits, rest = divmod(self.value * factor, unit)
        digits += 2 * rest + digits % 2 > unit
        return _Rounded(digits, -(-(self.error * factor + min(rest, unit - rest)) // unit), place)

    def with_one_digit_of_error(self, place: int, trimmed: bool) -> _Rounded:
        """If `trimmed`, a last digit that is uncertain by 5 or more goes, if the one before is good to 1."""
        rounded = self.to(place)
        while rounded.spread >= 10:
            rounded = self.to(rounded.place + 1)
        if trimmed and rounded.spread >= 5 and (shorter := self.to(rounded.place + 1)).spread == 1:
            return shorter
        return rounded


def estimate(number: Number, tolerance: float = 0) -> str:
    """A short fraction, or the value down to the one digit of its error.

    An approximate value stops one digit past the tolerance, which is relative for a value below 1.
    """
    if isinstance(rounded := _round(number, tolerance), str):
        return rounded
    digits, spread, place = rounded
    shown_error = _decimal(spread, place) if -3 <= place <= 0 else f"{spread}e{place}"
    return f"{_decimal(digits, place)} ± {shown_error}"


def concise(number: Number, most_digits: int | None = None) -> str:
    """As journals print it: 0.2848(1), with the error in units of the last digit."""
    if isinstance(rounded := _round(number, most_digits=most_digits), str):
        return rounded
    digits, spread, place = rounded
    if not digits:
        return f"0({spread})e{place}" if place > 0 or place < -_PLAIN_ZEROS else f"{0:.{-place}f}({spread})"
    mantissa, mark, exponent = _decimal(digits, place).partition("e")
    return f"{mantissa}({spread}){mark}{exponent}"


def formatted(number: Number, specification: str) -> str:
    """A float's specification formats the value. A width alone keeps the error, and S is `concise`."""
    match = re.fullmatch(r"(.?[<>^])?(\d*)(?:(?:\.(\d+))?(S))?", specification)
    if not match:
        return format(number.value, specification)
    align, width, most_digits, is_concise = match.groups()
    text = concise(number, int(most_digits or 0)) if is_concise else estimate(number)
    return format(text, f"{align or '>'}{width}")


def _round(number: Number, tolerance: float = 0, most_digits: int | None = None) -> _Rounded | str:
    """The digits that are known, or the whole text of a number that has no error to show."""
    if number.exact is not None and is_short(number.exact):
        return str(number.exact)
    if not math.isfinite(number.value + number.error):
        return real(number.value) if math.isinf(number.value) else "unknown"
    scaled = _Scaled.of(number)
    value, error, scale = scaled
    if not value and not error:
        return "0"
    leading = _place(value, scale)
    place = _place(error, scale) if error else leading - _DIGITS + 1
    approximate = 0 < error < abs(value) and number.method != "exact"
    if tolerance and approximate:
        place = max(place, Decimal(repr(tolerance)).adjusted() + min(leading, -1))
    if most_digits and value:
        place = max(place, leading - most_digits + 1)
    rounded = scaled.with_one_digit_of_error(place, trimmed=approximate)
    return rounded if rounded.spread else real(value / scale, _DIGITS)


def interval(lower: float, upper: float) -> str:
    """Bounds rounded outwards, to two digits of their distance."""
    ends = [abs(end) for end in (lower, upper) if math.isfinite(end)]
    scale = upper - lower if 0 < upper - lower < math.inf else max(ends, default=0) * 1e-10
    place = _place(*(scale or 1).as_integer_ratio()) - 1

    def end(value: float, outwards: Callable[[Fraction], int]) -> str:
        if math.isinf(value):
            return real(value)
        return _decimal(outwards(Fraction(value) / Fraction(10) ** place), place)

    return f"[{end(lower, math.floor)}, {end(upper, math.ceil)}]"


def real(value: float | Fraction, digits: int = 6) -> str:
    """A plain number, which carries no error."""
    if isinstance(value, Fraction) and is_short(value):
        return str(value)
    if not -sys.float_info.max <= value <= sys.float_info.max:
        return "∞" if value > 0 else "-∞" if value < 0 else "undefined"
    return f"{float(value) + 0.0:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def _place(numerator: int, denominator: int) -> int:
    """The power of ten of the leading digit."""
    return (Decimal(numerator) / denominator).adjusted()


def _decimal(digits: int, place: int) -> str:
    if not digits:
        return "0"
    number = Decimal(f"{digits}e{place}")
    plain = number.adjusted() >= -4 and place <= 0
    return f"{number:f}" if plain else f"{number:e}".replace("e+", "e")
