"""How an enclosure is shown. Whether a claim is accepted does not depend on this."""

from __future__ import annotations

import decimal
import math
from fractions import Fraction

_DIGITS = 15


def interval(low: Fraction, high: Fraction) -> str:
    """Rounded outwards, to two digits of the width."""
    if high == math.inf:
        return "[∞, ∞]"
    scale = max(abs(low), abs(high)) / (high - low) if low < high else 10**_DIGITS
    digits = min(len(str(int(min(scale, 10**_DIGITS)))) + 2, _DIGITS)
    ends = (low, decimal.ROUND_FLOOR), (high, decimal.ROUND_CEILING)
    shown = (decimal.Context(digits, way).divide(*end.as_integer_ratio()) for end, way in ends)
    return "[{:g}, {:g}]".format(*shown)
