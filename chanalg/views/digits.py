"""Numbers as text. What is printed is itself true: value ± error still holds the truth after rounding."""

import math
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from chanalg.results import Number

_SHORT = 10**12  # a fraction is shown as one if its terms are smaller
_DIGITS = 16


def is_short(value: Fraction) -> bool:
    return max(abs(value.numerator), value.denominator) < _SHORT


def estimate(number: Number, tolerance: float = 0) -> str:
    """A short fraction, or the value down to the one digit of its error.

    An approximate value stops one digit past the tolerance, which is relative for a value below 1.
    """
    if number.exact is not None and is_short(number.exact):
        return str(number.exact)
    if not math.isfinite(number.value + number.error):
        return real(number.value) if math.isinf(number.value) else "unknown"
    value, error = Fraction(number.exact or number.value), Fraction(repr(number.error))
    if -error <= value < 0:  # its sign is not known
        value, error = Fraction(0), error - value
    if not value and not error:
        return "0"
    place = _place(error) if error else _place(value) - _DIGITS + 1
    approximate = error and abs(value) > error and number.method != "exact"
    if tolerance and approximate:
        place = max(place, _place(Fraction(repr(tolerance))) + min(_place(value), -1))

    def rounded(place: int) -> tuple[int, int]:
        unit = Fraction(10) ** place
        digits = round(value / unit)
        return digits, math.ceil((error + abs(value - digits * unit)) / unit)

    # A last digit that is uncertain by 5 or more says nothing, so it goes if the one before it is good to 1.
    while (spread := rounded(place)[1]) >= 10 or (approximate and spread >= 5 and rounded(place + 1)[1] == 1):
        place += 1
    digits = rounded(place)[0]
    if not spread:
        return real(float(value), _DIGITS)
    shown_error = _decimal(spread, place) if -3 <= place <= 0 else f"{spread}e{place}"
    return f"{_decimal(digits, place)} ± {shown_error}"


def interval(lower: float, upper: float) -> str:
    """Bounds rounded outwards, to two digits of their distance."""
    ends = [abs(end) for end in (lower, upper) if math.isfinite(end)]
    scale = upper - lower if 0 < upper - lower < math.inf else max(ends, default=0) * 1e-10
    place = _place(Fraction(scale or 1)) - 1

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


def _place(value: Fraction) -> int:
    """The power of ten of the leading digit."""
    return (Decimal(value.numerator) / value.denominator).adjusted()


def _decimal(digits: int, place: int) -> str:
    if not digits:
        return "0"
    number = Decimal(f"{digits}e{place}")
    plain = number.adjusted() >= -4 and place <= 0
    return f"{number:f}" if plain else f"{number:e}".replace("e+", "e")
