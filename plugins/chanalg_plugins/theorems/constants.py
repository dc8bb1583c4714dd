"""The constants C^L and C^H of Definition 13.

Searches over every face of the simplex find the supremum on an edge: π = (1 − x, x, 0, …) with
v = (1, −1, 0, …). That is a numerical finding; what is proved is that the edge's value is a lower bound.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from chanalg.api import Kernel, Number, Real, build
from chanalg_plugins.channels import potts
from chanalg_plugins.theorems.model import known

_NEAREST_VERTEX = 1e-40  # budget: the least x tried; the best x falls only as a root of λ + 1/(q − 1)
_SCAN_POINTS = 4000  # budget: neighbouring values of x differ by 2%
_ZOOM_POINTS, _PASSES = 100, 5  # derived: each zoom narrows 50 times, so x is found to 1e-8
_TIE = 1e-14  # budget: a ratio this near the midpoint's differs by rounding
_ROUNDING = 1e-12  # budget: relative, of the ratio's formula


def _edge(q: int, strength: Any, x: Any) -> tuple[Any, Any, Any]:
    """The entries of λπ + (1 − λ)/q: the first, the second, and each of the others."""
    kind = float if isinstance(x, np.ndarray) else type(strength)
    own, other = map(kind, Kernel(q, strength).entries)  # rounded last, since `own` can be tiny
    return own * (1 - x) + other * x, own * x + other * (1 - x), other


def _low_ratio(q: int, x: Any, a: Any, b: Any, other: Any) -> Any:
    def g(t: Any) -> Any:
        return 1 / t + 1 / (q * t * t)

    return (g(a) + g(b)) / (g(1 - x) + g(x))


def _high_ratio(q: int, x: Any, a: Any, b: Any, other: Any) -> Any:
    inside = (a * b) ** 0.5 * (1 / a + 1 / b) ** 2
    return (inside + (q - 2) * other**0.5 * (a**-1.5 + b**-1.5)) * (x * (1 - x)) ** 1.5


class Constant(NamedTuple):
    ratio: Callable[..., Any]
    power: float  # the paper's bound is q to this power
    source: str


LOW = Constant(_low_ratio, 2, "Proposition 31")
HIGH = Constant(_high_ratio, 2.5, "Proposition 32")


@functools.lru_cache(maxsize=256)
def supremum(constant: Constant, q: int, strength: Real) -> tuple[Real, float]:
    """The largest ratio on the edge, and the x that gives it."""
    if q == 2 or strength == 1:
        return Fraction(1), 0.5
    if 1 + (q - 1) * strength <= 0:
        return Fraction((q - 1) ** 2), 0.0
    half = Fraction(1, 2)
    middle = constant.ratio(q, half, *_edge(q, strength, half))
    logs = np.linspace(np.log(_NEAREST_VERTEX), np.log(0.5), _SCAN_POINTS)
    for _ in range(_PASSES):  # each pass zooms in on the best point of the last
        x = np.exp(logs)
        ratios = constant.ratio(q, x, *_edge(q, strength, x))
        best = int(ratios.argmax())
        logs = np.linspace(logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)], _ZOOM_POINTS)
    return (middle, 0.5) if ratios[best] <= middle * (1 + _TIE) else (float(ratios[best]), float(x[best]))


def report(constant: Constant, q: int, strength: Real, bounds: bool) -> Number:
    build.call(potts, q, strength)  # checks the range of λ
    value, x = supremum(constant, q, strength)
    details = {
        f"the paper's bound ({constant.source})": float(q**constant.power),
        "found at": f"π = (1 − x, x, 0, …) with x {f'= {x:.5g}' if x else '→ 0'}, by a numerical search",
    }
    number = known(value, q, **details)
    return evolve(number, lower=number.value * (1 - _ROUNDING), upper=q**constant.power) if bounds else number
