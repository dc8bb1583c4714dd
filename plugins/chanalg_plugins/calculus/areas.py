"""The integral of a function over a range, at whose ends it may have no value."""

from __future__ import annotations

import math
from fractions import Fraction

from chanalg.api import InputError, Number, Real
from chanalg.api.engines import Estimate
from chanalg_plugins.calculus.curves import Curve, between
from chanalg_plugins.calculus.quadrature import Integrand, Span, integrate

# Budgets.
_PANELS, _EXACT_PANELS = 2, 8  # at first
_MOST_VALUES, _MOST_EXACT_VALUES = 600, 6000


def _integrand(curve: Curve, low: Real, high: Real) -> Integrand:
    """Where an end has no finite value, the share t⁴·(35 − 84t + 70t² − 20t³) slows the approach to both."""

    def plain(share: Fraction | float, weight: float) -> Estimate:
        return curve.finite(between(low, high, share), _PANELS * weight)

    def slowed(share: float, weight: float) -> Estimate:
        if not 0 < (t := Fraction(share)) < 1:
            return Estimate(0, 0)
        value, error = plain(t**4 * (35 - 84 * t + 70 * t**2 - 20 * t**3), weight)
        speed = float(140 * (t * (1 - t)) ** 3)
        return Estimate(speed * value, speed * error)

    try:
        curve.finite(low), curve.finite(high)
    except InputError:
        curve.finite(between(low, high, 0.5))
        return slowed
    return plain


def area(curve: Curve, low: Real, high: Real) -> Number:
    if low == high:
        return curve.result(Fraction(0), 0)
    integrand, width = _integrand(curve, low, high), float(Fraction(high) - Fraction(low))
    count, most_values = (_EXACT_PANELS, _MOST_EXACT_VALUES) if curve.is_exact else (_PANELS, _MOST_VALUES)
    spans = [Span(k / count, (k + 1) / count) for k in range(count)]
    mean = integrate(integrand, spans, lambda size: curve.aim(size * abs(width)) / abs(width), most_values)
    # An irrational end is known to one rounding.
    rounded_ends = [x for x in (low, high) if isinstance(x, float) and x in curve.numbers]
    edges = sum(abs(curve(x).value) * math.ulp(x) for x in rounded_ends)
    return curve.result(width * mean.value, abs(width) * mean.error + edges)
