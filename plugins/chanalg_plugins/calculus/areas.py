"""An integral, by Clenshaw–Curtis rules on panels that are refined where the error is largest.

A panel's nodes include its ends, so no jump or kink falls between panels. Its error is read from the last
terms of its Chebyshev series, which stay large for as long as it holds one.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from chanalg.api import Array, ComputeError, InputError, NotConverged, Number, Real
from chanalg.api.engines import Estimate
from chanalg_plugins.calculus.curves import Curve, between

Integrand = Callable[[float], Estimate]  # on [0, 1]

# Budgets.
_PANELS, _EXACT_PANELS = 2, 8  # at first
_GAP_DEGREE, _FIRST_DEGREE, _LAST_DEGREE = 1, 8, 32
_MOST_VALUES, _MOST_EXACT_VALUES = 600, 6000
_NARROWEST = 2.0**-44  # of the range
_FULL_WIDTH, _MOST_LOOSENING = 1 / 2, 1e4  # a narrower panel's values are asked for more loosely
_TAIL = 3  # so many terms are taken together, since one may be small by chance
_DOMINANT, _JUMP_SHARE = (
    3,
    0.1,
)  # a rise so many times the mean may be a jump, which gets this share of the aim
_WORTH_CORNERING = 1000  # times that share: a smaller one is left to halving
_DECAY = 30  # a series that falls by this factor over its second half earns a higher degree
_DIVERGENT = 1e-5  # of the integral's size: an error this large in the narrowest panel is a pole's
# Fitted: with a jump, or |x − c|^p for p ≥ 1/4, at any c, the error is under 0.22·degree·width·tail.
_SAFETY = 1 / 3


class _Span(NamedTuple):
    """`fold` is an end that lies beside a jump. A limit leaves such a point as a square root."""

    low: float
    high: float
    fold: float | None = None


class _Panel(NamedTuple):
    truncation: float  # the error that more values would remove
    inherited: float  # the error that comes from theirs
    value: float
    span: _Span
    degree: int
    is_smooth: bool


@functools.cache
def _rule(degree: int) -> tuple[Array, Array, Array]:
    """On [0, 1]: the nodes, which a doubled degree keeps; the map from values to series; the weights."""
    nodes = np.sin(np.pi / 2 * (np.arange(degree + 1) / degree)) ** 2
    nodes[degree // 2] = 0.5
    series = np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, degree))
    return nodes, series, np.array([0 if k % 2 else 1 / (1 - k * k) for k in range(degree + 1)]) @ series


def _places(span: _Span, degree: int) -> tuple[Array, Array]:
    """The nodes, and the slope of the map that puts them there. Towards a fold it is a square."""
    nodes, (low, high, fold) = _rule(degree)[0], span
    if fold is None:
        return low + (high - low) * nodes, np.ones(len(nodes))
    return fold + (low + high - 2 * fold) * nodes**2, 2 * nodes


def _panel(integrand: Integrand, span: _Span, degree: int = _FIRST_DEGREE) -> _Panel:
    (_, series, weights), width = _rule(degree), span.high - span.low
    shares, slopes = _places(span, degree)
    values, errors = np.array([integrand(share) for share in shares.tolist()]).T
    sizes, weights = slopes.max() * abs(series @ values), slopes * weights
    tail, before = sizes[-_TAIL:].max(), sizes[: degree // 2 + 1][-_TAIL:].max()
    inherited = weights @ (errors + degree * np.spacing(abs(values)))
    return _Panel(
        _SAFETY * degree * width * tail,
        width * inherited,
        width * weights @ values,
        span,
        degree,
        _DECAY * tail < before,
    )


def _refined(integrand: Integrand, panel: _Panel, aim: float) -> list[_Panel]:
    """Raise its degree, or else cut a jump out of it, or else halve it."""
    low, high, fold = panel.span
    if panel.is_smooth and panel.degree < _LAST_DEGREE:
        return [_panel(integrand, panel.span, 2 * panel.degree)]
    shares = sorted(_places(panel.span, panel.degree)[0].tolist())
    rises = abs(np.diff([integrand(share).value for share in shares]))
    gap = int(rises.argmax())
    stands_out = (
        rises.max() > _DOMINANT * rises.mean() and rises.max() * (high - low) > _WORTH_CORNERING * aim
    )
    if stands_out and (jump := _cornered(integrand, shares[gap], shares[gap + 1], aim)):
        left, right = jump
        sides = [span for span in (_Span(low, left, left), _Span(right, high, right)) if span.low < span.high]
        return [_gap(integrand, left, right), *(_panel(integrand, span) for span in sides)]
    halves = itertools.pairwise([low, (low + high) / 2, high])
    return [_panel(integrand, _Span(*ends, fold if fold in ends else None)) for ends in halves]


def _gap(integrand: Integrand, left: float, right: float) -> _Panel:
    """Round a jump, from its ends alone: inside, a limit may be too near its transition to be found."""
    before, after, width = integrand(left), integrand(right), right - left
    rise, mean = abs(after.value - before.value), (before.value + after.value) / 2
    inherited = width * max(before.error, after.error)
    return _Panel(width * rise, inherited, width * mean, _Span(left, right), _GAP_DEGREE, False)


def _cornered(integrand: Integrand, left: float, right: float, aim: float) -> tuple[float, float] | None:
    """A gap round a jump that is too narrow to matter, by bisection; None if the rise melts away."""
    first_rise = rise = abs(integrand(right).value - integrand(left).value)
    with suppress(NotConverged):
        while rise * (right - left) > aim and right - left > _NARROWEST:
            middle = (left + right) / 2
            before, after = abs(np.diff([integrand(share).value for share in (left, middle, right)]))
            rise, left, right = (before, left, middle) if before > after else (after, middle, right)
            if not first_rise / 2 < rise < 2 * first_rise:
                return None
    return left, right


def _integrand(curve: Curve, low: Real, high: Real) -> Integrand:
    """Where an end has no finite value, the share t⁴·(35 − 84t + 70t² − 20t³) slows the approach to both."""

    def slowed(share: float) -> Estimate:
        if not 0 < (t := Fraction(share)) < 1:
            return Estimate(0, 0)
        value, error = curve.finite(between(low, high, t**4 * (35 - 84 * t + 70 * t**2 - 20 * t**3)))
        speed = float(140 * (t * (1 - t)) ** 3)
        return Estimate(speed * value, speed * error)

    try:
        curve.finite(low), curve.finite(high)
    except InputError:
        curve.finite(between(low, high, 0.5))
        return slowed
    return lambda share: curve.finite(between(low, high, share))


def area(curve: Curve, low: Real, high: Real) -> Number:
    if low == high:
        return curve.result(Fraction(0), 0)
    integrand, width = _integrand(curve, low, high), float(Fraction(high) - Fraction(low))
    count = _EXACT_PANELS if curve.is_exact else _PANELS
    panels = [_panel(integrand, _Span(k / count, (k + 1) / count)) for k in range(count)]
    final: list[_Panel] = []
    while panels and len(curve.numbers) < (_MOST_EXACT_VALUES if curve.is_exact else _MOST_VALUES):
        size = sum(abs(panel.value) for panel in panels + final)
        fixed = sum(panel.inherited for panel in panels + final) + sum(panel.truncation for panel in final)
        aim = curve.aim(size * abs(width)) / abs(width)
        if sum(panel.truncation for panel in panels) <= max(aim - fixed, fixed):
            break
        panels.remove(worst := max(panels, key=lambda panel: panel.truncation))
        share = worst.span.high - worst.span.low
        if share <= _NARROWEST and worst.truncation > _DIVERGENT * size:
            raise ComputeError(
                "the integral does not settle: the function seems to have a pole in this range"
            )
        if share <= _NARROWEST:  # the function may be unbounded there, which no series shows in full
            worst = worst._replace(truncation=worst.truncation + abs(worst.value))
        if share <= _NARROWEST or worst.degree == _GAP_DEGREE:
            final.append(worst)
            continue
        # Values count by their panel's width, and those beside a transition are dear.
        curve.loosening = min(max(_FULL_WIDTH / share, 1), _MOST_LOOSENING)
        try:
            panels += _refined(integrand, worst, _JUMP_SHARE * aim)
        except NotConverged:  # a limit is too near its transition
            final.append(worst)
    panels, curve.loosening = panels + final, 1
    error = abs(width) * sum(panel.truncation + panel.inherited for panel in panels)
    # An irrational end is known to one rounding.
    edges = sum(
        abs(curve(x).value) * math.ulp(x) for x in (low, high) if isinstance(x, float) and x in curve.numbers
    )
    return curve.result(width * math.fsum(panel.value for panel in panels), error + edges)
