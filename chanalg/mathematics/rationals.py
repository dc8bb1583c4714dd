"""The fraction that a float, or an interval, most likely stands for."""

import math
import sys
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from chanalg.common.errors import InputError, LimitError

TOO_LARGE = "this number is too large: the limit is about 1e308"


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
        raise LimitError(TOO_LARGE)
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
