"""Where a family of maps starts to magnify a very weak channel."""

from __future__ import annotations

from fractions import Fraction

from chanalg.api import Family, InputError, weak_growth


def kesten_stigum_point(family: Family, near: float, scale: float) -> float | None:
    """The parameter nearest to `near` at which the ratio is 1, by the secant method."""
    points: list[tuple[float, float]] = []
    for x in (near, near + 1e-6 * scale, near - 1e-6 * scale):
        if len(points) < 2 and (value := _excess(family, x)) is not None:
            points.append((x, value))
    while 2 <= len(points) < 60:
        (earlier, before), (x, now) = points[-2:]
        if abs(now) < 1e-15 or abs(x - earlier) <= 4e-16 * abs(x):
            return x
        if now == before or (value := _excess(family, x := x - now * (x - earlier) / (now - before))) is None:
            break
        points.append((x, value))
    return None


def _excess(family: Family, x: float) -> float | None:
    try:
        ratio = weak_growth(family(Fraction(x)))
    except InputError:
        return None
    return None if ratio is None else ratio - 1
