"""The integral of a function over a range, at whose ends it may have no value."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

from chanalg.api import ChanalgError, InputError, Node, NotConverged, Number, Real, walk
from chanalg.api.engines import Estimate, Fix
from chanalg_plugins.calculus.curves import Curve, between
from chanalg_plugins.calculus.quadrature import Integrand, Span, integrate, looks_smooth
from chanalg_plugins.thresholds import threshold
from chanalg_plugins.thresholds.ranges import distinct

# Budgets.
_PANELS, _EXACT_PANELS = 2, 8  # at first
_MOST_VALUES, _MOST_EXACT_VALUES = 600, 6000
_RISE_MARGIN = 1.2


def _slowed(plain: Callable[[Real, float], Estimate]) -> Integrand:
    """The share t⁴·(35 − 84t + 70t² − 20t³) slows the approach to ends that have no finite value."""

    def slowed(share: float, weight: float) -> Estimate:
        if not 0 < (t := Fraction(share)) < 1:
            return Estimate(0, 0)
        value, error = plain(t**4 * (35 - 84 * t + 70 * t**2 - 20 * t**3), weight)
        speed = float(140 * (t * (1 - t)) ** 3)
        return Estimate(speed * value, speed * error)

    return slowed


def _is_improper(curve: Curve, low: Real, high: Real) -> bool:
    try:
        curve.finite(low, 1), curve.finite(high, 1)
    except InputError:
        curve.finite(between(low, high, 0.5), 1)
        return True
    return False


def _transitions(curve: Curve, low: Real, high: Real) -> Iterator[Number]:
    """Of the limits in the function. Continuation finds one far sooner than bisection, with its slow limits.

    They only guide the panels, so one that is not found here, or that the function ignores, does no harm.
    """

    def maps(x: Real) -> list[Node]:
        return list(dict.fromkeys(n.map for n in walk(curve.family(x)) if isinstance(n, Fix) and not n.free))

    ends = maps(low), maps(high)
    for index, (first, last) in enumerate(zip(*ends, strict=False)):
        if first != last:
            with suppress(ChanalgError, IndexError):  # at some x, a limit may have a closed form instead
                yield threshold.function(curve.evaluator, first.q, lambda x, k=index: maps(x)[k], low, high)


def _spans_between(cuts: list[float]) -> list[Span]:
    """Two for each stretch of [0, 1], which approach these cuts from both sides."""
    spans = []
    for low, high in itertools.pairwise(sorted({0, *cuts, 1})):
        for end, half in (low, (low, (low + high) / 2)), (high, ((low + high) / 2, high)):
            spans.append(Span(*half, end, is_open=True) if end in cuts else Span(*half))
    return spans


def _misplacement(curve: Curve, transition: Number) -> float:
    """What the error in its place may cost: the rise between the nearest samples, and a margin."""
    before = max((x for x in curve.numbers if x < transition.value), default=min(curve.numbers))
    after = min((x for x in curve.numbers if x > transition.value), default=max(curve.numbers))
    return _RISE_MARGIN * transition.error * abs(curve(after).value - curve(before).value)


def area(curve: Curve, low: Real, high: Real) -> Number:
    if low == high:
        return curve.result(Fraction(0), 0)
    sign, (low, high) = (1 if low < high else -1), sorted((low, high))
    width, is_improper = float(Fraction(high) - Fraction(low)), _is_improper(curve, low, high)
    count, most_values = (_EXACT_PANELS, _MOST_EXACT_VALUES) if curve.is_exact else (_PANELS, _MOST_VALUES)

    def plain(share: Real, weight: float) -> Estimate:
        return curve.finite(between(low, high, share), count * weight)

    def aim_for(size: float) -> float:
        return curve.aim(size * width) / width

    def over(spans: list[Span], transitions: Sequence[Number] = ()) -> Estimate:
        integrand = _slowed(plain) if is_improper else plain
        mean = integrate(integrand, spans, aim_for, most_values)
        misplacements = sum(_misplacement(curve, transition) for transition in transitions)
        return Estimate(width * mean.value, width * mean.error + misplacements)

    even_spans, found = [Span(k / count, (k + 1) / count) for k in range(count)], None
    if not (is_improper or looks_smooth(plain, even_spans, aim_for)):
        transitions = distinct([x for x in _transitions(curve, low, high) if low < x.value < high])
        cuts = [(transition.value - float(low)) / width for transition in transitions]
        with suppress(NotConverged):  # a stretch is so short that its limits are too near a transition
            found = over(_spans_between(cuts), transitions) if cuts else None
    value, error = found or over(even_spans)
    # An irrational end is known to one rounding.
    rounded_ends = [x for x in (low, high) if isinstance(x, float) and x in curve.numbers]
    error += sum(abs(curve(x).value) * math.ulp(x) for x in rounded_ends)
    return curve.result(sign * value, error)
