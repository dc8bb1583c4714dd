"""What the oracles share: a number with its error, and arithmetic to 100 digits."""

from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import mpmath

mp = mpmath.mp.clone()  # a context of our own leaves everyone else's precision alone
mp.dps = 100


class Estimate(NamedTuple):
    """The truth lies within `error` of `value`."""

    value: float
    error: float = 0.0


class Unsettled(Exception):
    """The oracle cannot answer this question."""


def precise(number):
    """A Fraction, an integer or a float, to 100 digits."""
    if isinstance(number, Fraction):
        return mp.mpf(number.numerator) / number.denominator
    return mp.mpf(number)


def rounded(value):
    """The nearest float to a precise value."""
    nearest = float(value)
    return Estimate(nearest, abs(nearest) * 2**-53 if mp.isfinite(value) else 0.0)


def covering(best, *others):
    """The first estimate, with an error that reaches over each of the others."""
    reach = max(abs(other.value - best.value) + other.error for other in others)
    return Estimate(best.value, max(best.error, reach))


def spell(number):
    """A rational as source text, exactly: a decimal if it is one, and otherwise a fraction."""
    number = Fraction(number)
    for places in range(number.denominator.bit_length() + 1):
        if 10**places % number.denominator == 0:
            return str(Decimal(f"{number * 10**places}e-{places}")).lower()
    return f"({number})"
