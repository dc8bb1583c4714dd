"""∫₀¹ h(ε) dε for a decreasing h that is costly, known with errors, and perhaps discontinuous."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from chanalg.api import Array

Integrand = Callable[[float], tuple[float, float]]  # s ↦ h(1 − s²) and its error

_FIRST_DEGREE, _LAST_DEGREE = 8, 32  # budget: of a panel's Chebyshev series
_BISECTIONS = 5  # budget: a jump is cornered this many times in one refinement
_TAIL = 3  # budget: so many coefficients are taken together, since one may be small by chance
_DECAY = 8  # budget: a series whose coefficients fall by this factor over its second half is converging
_SMOOTH_SAFETY, _ROUGH_SAFETY = 4, 8  # budget: on the tail, as the error; the first is divided by the degree


class Panel(NamedTuple):
    low: float
    high: float
    degree: int
    value: float
    truncation: float  # the error that more points would remove
    inherited: float  # the error that comes from those of h
    smooth: bool


def nodes(low: float, high: float, degree: int = _FIRST_DEGREE) -> Array:
    """Chebyshev points, ends included. Doubling the degree keeps each of them, bit for bit."""
    share = np.sin(np.pi / 2 * (np.arange(degree + 1) / degree)) ** 2
    return low * (1 - share) + high * share


def _panel(h: Integrand, low: float, high: float, degree: int) -> Panel:
    s = nodes(low, high, degree)
    values, errors = np.array([h(point) for point in s.tolist()]).T
    fit = np.linalg.inv(chebyshev.chebvander(2 * (s - low) / (high - low) - 1, degree))
    moments = np.array([0 if k % 2 else 2 / (1 - k * k) for k in range(degree + 2)])
    times_x = (moments[1:] + np.r_[moments[1], moments[:-2]]) / 2
    weights = (high - low) / 2 * ((high + low) * moments[:-1] + (high - low) * times_x) @ fit  # dε = 2s·ds
    value, sizes = weights @ values, abs(fit @ values)
    tail, before = sizes[-_TAIL:].max(), sizes[: degree // 2 + 2][-_TAIL:].max()
    smooth = degree >= _FIRST_DEGREE and (tail < before / _DECAY or tail < errors.max())
    # Where the series converges, the rule is far better than its last terms. Monotonicity caps the error.
    steps = np.diff(s**2)
    staircase = max(abs(value - steps @ values[1:]), abs(value - steps @ values[:-1]))
    safety = _SMOOTH_SAFETY / degree if smooth else _ROUGH_SAFETY
    truncation = min(staircase, tail * (high**2 - low**2) * safety)
    return Panel(low, high, degree, value, truncation, abs(weights) @ errors, smooth)


def integrate(h: Integrand, tolerance: float, budget: int) -> tuple[float, float]:
    """The integral and its error, from about `budget` values at most.

    It is taken in s = √(1 − ε), because h has a square-root branch at ε = 1 on the Kesten–Stigum line.
    """
    panels = [_panel(h, 0, 1, _FIRST_DEGREE)]
    budget -= _FIRST_DEGREE
    while True:
        truncation, inherited = sum(p.truncation for p in panels), sum(p.inherited for p in panels)
        if truncation <= max(tolerance - inherited, inherited / 2) or budget <= 0:
            return sum(panel.value for panel in panels), truncation + inherited
        panels.sort(key=lambda panel: panel.truncation)
        worst = panels.pop()
        pieces = _refined(h, worst, alone=not panels)
        panels += [_panel(h, low, high, degree) for low, high, degree in pieces if low < high]
        budget -= sum(degree for _, _, degree in pieces) - (worst.degree if len(pieces) == 1 else 0)


def _refined(h: Integrand, panel: Panel, alone: bool) -> list[tuple[float, float, int]]:
    """Cut a jump out of the panel, or else raise its degree, or else split it."""
    low, high, degree = panel[:3]
    s = nodes(low, high, degree).tolist()
    rises = np.diff([h(point)[0] for point in s])
    if degree == 2:  # it was left rough, since limits just before a jump are the slowest
        return [(low, high, _FIRST_DEGREE)]
    if not panel.smooth and rises.max() > rises.sum() / 2:
        left, right = s[rises.argmax() :][:2]
        for _ in range(_BISECTIONS):
            middle = (left + right) / 2
            left, right = (left, middle) if 2 * h(middle)[0] > h(left)[0] + h(right)[0] else (middle, right)
        return [(low, left, 2), (left, right, 1), (right, high, _FIRST_DEGREE)]
    if _FIRST_DEGREE <= degree < _LAST_DEGREE and (panel.smooth or (degree == _FIRST_DEGREE and alone)):
        return [(low, high, 2 * degree)]
    middle_node = _FIRST_DEGREE // 2
    cut = float(nodes(low, high)[middle_node - (low == 0)])  # h varies fastest near s = 0
    return [(low, cut, _FIRST_DEGREE), (cut, high, _FIRST_DEGREE)]
