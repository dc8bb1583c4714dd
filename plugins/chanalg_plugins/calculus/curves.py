"""A function from a number to a number with an error, as the four operations of calculus see it."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any

from chanalg.api import (
    ArgumentError,
    ComputeError,
    Evaluator,
    Family,
    InputError,
    Node,
    Number,
    Real,
    Unsupported,
    least_certain,
    progress,
    walk,
)
from chanalg.api.engines import Estimate
from chanalg.api.toolkit import Arithmetic, Question
from chanalg_plugins.thresholds.ranges import parameter_of

# Budgets: the share of the tolerance to which each value is asked for, by q. Digits cost more as q grows.
_TIGHTENING, _TIGHTENING_AT_LARGE_Q = {0: 1e-3, 2: 1e-3, 3: 1e-2, 4: 1e-1}, 0.3
_SAFETY, _MOST_SHARPENING = 0.1, 1e-7  # budgets for asking again
_NOISE_SHARE = 0.03  # a budget: of the tolerance, for the error of a value times its weight
_LOOSEST = 1e-3  # a budget: the tolerance of a value that hardly counts
_JUST_INSIDE = 2.0**-20  # a budget: the share of a range by which an end may pass the function's domain
_EXACT_AIM = 1e-12  # a budget: the relative error aimed at where values are cheap and known to rounding


class Curve:
    """Each value is computed once. `is_exact` says that all so far are known to rounding.

    A value is asked for tightly enough to be differenced, unless it only counts in the answer by a `weight`.
    """

    def __init__(self, evaluator: Evaluator, family: Family, *points: Real) -> None:
        if evaluator.settings.bounds:
            raise Unsupported("calculus works from samples of a function, so no engine can bound it")
        self.evaluator, self.family, self._sharpening = evaluator, family, 1.0
        self.name: str = parameter_of(family)
        self.numbers: dict[Real, Number] = {}
        self.is_exact, self.q = True, 0
        kind = "number"
        for point in points:
            with suppress(InputError):  # an integral may be improper
                kind = family(point).kind
        if kind != "number":
            hint = "for a map or a verdict, use threshold" if kind in ("map", "verdict") else None
            raise ArgumentError(f"this function must give a number, not a {kind}", hint=hint)

    def number(self, x: Real, weight: float | None = None) -> Number:
        if x not in self.numbers:
            progress.report(f"at {self.name} = {float(x):.10g}")
            node = self.family(x)
            self.numbers[x] = number = self.evaluator.number(node, self._tightening(node, weight))
            self.is_exact &= number.method == "exact"
            self.q = max(self.q, number.q)
        return self.numbers[x]

    def _tightening(self, node: Node, weight: float | None) -> float:
        """The share of its usual error that each measure in the node may have."""
        settings, parts = self.evaluator.settings, list(walk(node, lambda part: isinstance(part, Arithmetic)))
        if not settings.tol and any(isinstance(part, Question) for part in parts):
            return 1  # a threshold would take a lower tolerance as an order to work for minutes
        q = max(part.q for part in parts)
        share = _TIGHTENING.get(q, _TIGHTENING_AT_LARGE_Q) * self._sharpening
        if weight is None:
            return share
        allowed = _NOISE_SHARE * self._sharpening * settings.tolerance(q) / weight
        return max(share, min(allowed, _LOOSEST) / settings.aim(q))

    def __call__(self, x: Real, weight: float | None = None) -> Estimate:
        """The value, with an error that covers its rounding to a float."""
        number = self.number(x, weight)
        is_float = number.exact == number.value or math.isinf(number.value)
        return Estimate(number.value, number.error + (0 if is_float else math.ulp(number.value)))

    def finite(self, x: Real, weight: float | None = None) -> Estimate:
        if not math.isfinite((estimate := self(x, weight)).value):
            raise InputError(f"the function is infinite at {self.name} = {float(x):.10g}")
        return estimate

    def lacks_value_only_at(self, x: Real, other_end: Real) -> bool:
        """Whether this end of a range is a point such as 0 for x·log(x), which can be approached."""
        try:
            self.finite(x)
        except InputError as refusal:
            try:
                with suppress(ComputeError):
                    self.finite(between(x, other_end, _JUST_INSIDE))
            except InputError:
                raise refusal from None
            return True
        return False

    def sharpen(self, share: float) -> None:
        """From here on, ask for values with at most this share of the errors so far."""
        self._sharpening = max(self._sharpening * _SAFETY * share, _MOST_SHARPENING)

    def aim(self, size: float) -> float:
        """The error wanted in an answer of about this size. By default a small one keeps its digits."""
        settings = self.evaluator.settings
        return settings.tol or (_EXACT_AIM * size if self.is_exact else settings.tolerance(self.q) * size)

    def result(self, value: Real, error: float, has_unit: bool = True, **details: Any) -> Number:
        numbers = self.numbers.values()
        method = least_certain(number.method for number in numbers)
        unit = next((number.unit for number in numbers if has_unit), None)
        exact = value if isinstance(value, Fraction) and not error else None
        error += 0 if exact is not None else math.ulp(value)
        return Number(value, error, method, self.q, unit, exact, details=details)


def insistently(work: Callable[..., Number], evaluator: Evaluator, family: Family, *points: Real) -> Number:
    """work(curve, *points), and once more from sharper values if theirs keep it from the tolerance."""
    curve, wanted = Curve(evaluator, family, *points), evaluator.settings.tol
    number = work(curve, *points)
    if wanted and number.error > wanted and not curve.is_exact:
        curve.sharpen(wanted / number.error)
        curve.numbers.clear()
        with suppress(ComputeError):
            return min(number, work(curve, *points), key=lambda found: found.error)
    return number


def between(low: Real, high: Real, share: Fraction | float) -> Real:
    """The point that share of the way. The ends are themselves, with all their digits."""
    if share in (0, 1):
        return high if share else low
    return Fraction(low) + (Fraction(high) - Fraction(low)) * Fraction(share)
