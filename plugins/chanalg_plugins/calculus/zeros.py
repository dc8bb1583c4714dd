"""A zero of a function. It is enclosed between two points at which the errors leave no doubt of the sign."""

from __future__ import annotations

import itertools
import math
import sys
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from chanalg.api import ComputeError, InputError, NotConverged, Number, Real, simplest_between
from chanalg_plugins.calculus.curves import Curve, between
from chanalg_plugins.thresholds.ranges import only_one
from chanalg_plugins.thresholds.roots import FINEST_SHARE, exact_root

# Budgets.
_PARTS, _EXACT_PARTS = 8, 64  # of the range, whose ends are tried first
_APPROACH = 100, 50, 35, 20, 10  # halvings of the range, towards an end that has no value
_AIM_SHARE = 0.25
_WIDENING = 3
_BLIND_SHARE, _MOST_SHARPENINGS = 0.1, 4  # of the errors, while they hide every change of sign
_WIDER, _FALL = 64, 2  # a rise that is not halved in so much narrower a gap is a jump,
_CLEAR = 100  # if it is this far above the noise


class _Crossing(NamedTuple):
    place: Number
    jump: tuple[Number, Number] | None = None


class _Search:
    def __init__(self, curve: Curve, low: Real, high: Real) -> None:
        self.curve, self.low, self.high = curve, low, high
        self.signs: dict[Real, int] = {}
        self.failure: NotConverged | None = None

    def height(self, x: Real) -> float:
        """The value; or 0 where its sign is in doubt, as it is where a limit is too near its transition."""
        try:
            value, error = self.curve(x) if self.signs.get(x, 1) else (0, 0)
        except NotConverged as failure:
            value, error, self.failure = 0, 0, failure
        self.signs[x] = (value > error) - (value < -error)
        return min(max(value, -sys.float_info.max), sys.float_info.max) if self.signs[x] else 0

    def sharpen(self, share: float) -> None:
        """Forget the values whose signs are in doubt, and ask for this share of their errors."""
        self.curve.sharpen(share)
        for x in [x for x, sign in self.signs.items() if not sign and x in self.curve.numbers]:
            del self.signs[x], self.curve.numbers[x]

    def is_zero(self, x: Real) -> bool:
        return not self.height(x) and x in self.curve.numbers and self.curve(x) == (0, 0)

    def crossings(self) -> list[_Crossing]:
        self.height(self.low)
        parts = _EXACT_PARTS if self.curve.is_exact else _PARTS
        points = [between(self.low, self.high, Fraction(k, parts)) for k in range(parts + 1)]
        signed = [x for x in points if self.height(x)]
        gaps = [(a, b) for a, b in itertools.pairwise(signed) if self.signs[a] != self.signs[b]]
        touches = [x for x in points if self.is_zero(x) and not any(a < x < b for a, b in gaps)]
        for first, second in itertools.pairwise(points):
            if first in touches and second in touches:
                message = (
                    f"the function is 0 over a stretch, as at {float(first):.6g} and {float(second):.6g}"
                )
                raise InputError(message, hint="for where it leaves 0, use threshold")
        found = [_Crossing(self.curve.result(x, 0, has_unit=False)) for x in touches]
        return sorted([*found, *itertools.starmap(self.narrowed, gaps)], key=lambda one: one.place.value)

    def narrowed(self, first: Real, last: Real, is_first: bool = True) -> _Crossing:
        curve, width = self.curve, float(self.high - self.low)
        fine = FINEST_SHARE * width if curve.is_exact else _AIM_SHARE * curve.aim(min(width, 1))

        def height(x: float) -> float:
            return self.height(first if x <= float(first) else last if x >= float(last) else Fraction(x))

        guess = exact_root(height, first, last, fine)
        left, right = (self._edge(Fraction(guess), end, fine) for end in (first, last))
        wanted = curve.aim(min(width, 1))
        if is_first and not curve.is_exact and right - left > 2 * wanted and not self.failure:
            # The function is too flat for its errors.
            self.sharpen(wanted / float(right - left))
            return self.narrowed(left, right, is_first=False)
        simplest = simplest_between(Fraction(left), Fraction(right))
        if curve.is_exact and right - left <= _WIDER * max(fine, math.ulp(guess)) and self._is_root(simplest):
            return _Crossing(curve.result(simplest, 0, has_unit=False))
        middle = float((left + right) / 2)
        place = curve.result(middle, float(right - left) / 2 + math.ulp(middle), has_unit=False)
        return _Crossing(
            place, (curve.number(left), curve.number(right)) if self._jumps(left, right) else None
        )

    def _is_root(self, x: Fraction) -> bool:
        try:
            return self.is_zero(x)
        except InputError:  # a pole
            return False

    def _edge(self, guess: Fraction, end: Real, fine: float) -> Real:
        """A point near the guess, towards an end, that has the sign of that end."""
        sign, way = self.signs[end], 1 if end > guess else -1
        known = [x for x, found in self.signs.items() if found == sign and (x - guess) * way >= 0]
        nearest: Any = min(known, key=lambda x: abs(x - guess), default=end)
        step = max(fine, math.ulp(guess))
        if guess in self.curve.numbers and (rise := abs(self.height(nearest))):
            step = max(step, 2 * self.curve(guess).error * float(abs(nearest - guess)) / rise)
        while 2 * step < abs(nearest - guess):
            if self.height(x := guess + way * Fraction(step)) * sign > 0:
                return x
            step *= _WIDENING
        return nearest

    def _jumps(self, left: Real, right: Real) -> bool:
        reach = _WIDER * (right - left)
        outer = max(left - reach, self.low), min(right + reach, self.high)
        if outer[1] - outer[0] < reach:
            return False
        noise = self.curve(left).error + self.curve(right).error
        heights = [abs(self.height(x)) for x in (left, right)]
        return min(heights) > _CLEAR * noise and all(
            _FALL * near > abs(self.height(x)) for near, x in zip(heights, outer, strict=True)
        )


def _inner_end(curve: Curve, end: Real, other: Real) -> Real:
    """The end; or, if the function has no value there, the nearest point tried at which its sign is sure."""
    with suppress(NotConverged):
        if curve.lacks_value_only_at(end, other):
            for x in end, *(between(end, other, 2.0**-bits) for bits in _APPROACH):
                with suppress(InputError, ComputeError):
                    if curve(x).sign:
                        return x
    return end


def zero(curve: Curve, low: Real, high: Real) -> Number:
    low, high = _inner_end(curve, low, high), _inner_end(curve, high, low)
    search = _Search(curve, low, high)
    crossings = search.crossings()
    for _ in range(_MOST_SHARPENINGS):  # the errors may hide a change of sign
        if crossings or curve.is_exact or all(search.signs.values()):
            break
        search.sharpen(_BLIND_SHARE)
        crossings = search.crossings()
    if zeros := [crossing.place for crossing in crossings if not crossing.jump]:
        return only_one(zeros, curve.name, "solutions")
    for place, jump in crossings:
        assert jump
        raise ComputeError(
            f"there is no solution: at {curve.name} = {place.text} the function jumps across 0, "
            f"from about {jump[0].value:.4g} to {jump[1].value:.4g}",
            hint=f"for the place of the jump, use threshold({curve.name} ↦ … > 0, low, high)",
        )
    if search.failure and not {low, high} <= curve.numbers.keys():
        raise search.failure
    ends = (f"{curve.number(x).text} at {curve.name} = {float(x):.10g}" for x in (low, high))
    raise ComputeError(f"the function was not seen to change sign in this range: it is {' and '.join(ends)}")
