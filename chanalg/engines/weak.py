"""The derivative of a map at Trivial: the factor by which it multiplies a very weak channel.

To first order a weak channel is the covariance of its posterior. ★ adds covariances, and a kernel K acts by
Σ ↦ K·Σ·Kᵀ. The spectral radius of the whole linear map is the Kesten–Stigum ratio. With Potts kernels and
their like, every covariance is just scaled, by dλ² for BP, so one number is enough. `covariance` treats the
other maps, and systems.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.common.errors import LimitError, Unsupported
from chanalg.common.memo import cached
from chanalg.engines import covariance
from chanalg.engines.program import Algebra, StepEach
from chanalg.extension.definitions import Operator
from chanalg.graph import build
from chanalg.graph.node import Node, Recursion
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Atoms, Kernel, Real, Source
from chanalg.mathematics.factors import Agreement, Parity
from chanalg.mathematics.laws import Law
from chanalg.results import Number
from chanalg.results.arithmetic import calculate, constant

_INFORMATIVE = math.inf  # a channel that does not vanish with the weak one, in units of the weak one
_ROUNDING = 16 * sys.float_info.epsilon  # derived: a float parameter is good to 4 ulps, and λ is squared
_STRONGEST_START = 3  # budget: a weak start is Potts(10⁻ᵏ), with k at least this
_LEAST_RANGE = 1e-200  # budget: far from underflow
_LINEAR_SHARE = 0.1  # budget: the share of a weak start's growth or decay that may come from second order
_REMEMBERED = 64  # budget: a search asks again and again about each map
_CRITICAL_MARGIN = 1e-3  # budget: stands for |ratio − 1| where that is 0 or unknown


class _NotScalar(Exception):
    """The map does more to a covariance than scale it."""


class _Scaling(Algebra[Real]):
    """A weak channel's χ², to first order: it adds under ★, and Lemma 19 scales it under ∘."""

    def __init__(self) -> None:
        self.operations = 1  # each may add a relative error of _ROUNDING

    def source(self, data: Source) -> Real:
        if isinstance(data, Kernel) and data.symmetric:
            return _INFORMATIVE if data.strength else Fraction(0)
        if not data.symmetric:
            raise _NotScalar
        uniform = isinstance(data, Atoms) and (data.posteriors[:, 0] == data.posteriors[:, -1]).all()
        return Fraction(0) if uniform else _INFORMATIVE

    def compose(self, value: Real, kernel: Kernel) -> Real:
        if kernel.strength is None:
            raise _NotScalar
        self.operations += 1
        return value * kernel.strength**2

    def contract(self, values: Sequence[Real], factor: Kernel) -> Real:
        """To first order each variable is seen alone, through the factor's marginal."""
        if not isinstance(factor, Agreement | Parity) or _INFORMATIVE in values:
            raise _NotScalar
        strength = calculate("-", factor.on, factor.off) if isinstance(factor, Agreement) else Fraction(0)
        return self.compose(self.star(values), Kernel(factor.q, strength))

    def star(self, values: Sequence[Real]) -> Real:
        self.operations += len(values)
        return sum(values[1:], values[0])

    def power(self, value: Real, law: Law) -> Real:
        self.operations += 1
        return value * law.mean

    def mix(self, weights: Sequence[Real], values: Sequence[Real]) -> Real:
        return self.star([value * weight for weight, value in zip(weights, values, strict=True)])

    def operate(self, operator: Operator, values: Sequence[Real], arguments: Sequence[Any]) -> Real:
        raise _NotScalar

    def iterate(self, step: Callable[[Real], Real], start: Real, count: int) -> Real:
        slope, offset = self._affine(step)
        if not (start or offset):
            return start
        self.operations *= count
        gain = calculate("^", slope, Fraction(count))
        return gain * start + offset * (count if slope == 1 else (gain - 1) / (slope - 1))

    def fix(self, step: Callable[[Real], Real], start: Real, node: Node) -> Real:
        slope, offset = self._affine(step)
        if not (start or offset):
            return start
        if slope >= 1 or start == _INFORMATIVE:
            raise Unsupported("an inner limit need not be weak")
        self.operations = math.ceil(self.operations / (1 - slope))
        return offset / (1 - slope)

    def recursion_each(self, node: Recursion, step: StepEach[Real], starts: Sequence[Real]) -> Sequence[Real]:
        if len(starts) > 1:
            raise _NotScalar
        return super().recursion_each(node, step, starts)

    def _affine(self, step: Callable[[Real], Real]) -> tuple[Real, Real]:
        """An inner map is x ↦ slope·x + offset, where the offset comes from the outer variable."""
        offset = step(Fraction(0))
        if offset == _INFORMATIVE:
            raise Unsupported("an inner map has a survey")
        slope = step(Fraction(1)) - offset
        if offset and isinstance(slope, float):  # the subtraction cancels
            self.operations = math.ceil(self.operations * (1 + offset))
        return slope, offset


class _Magnification(_Scaling):
    """How large a weak channel gets anywhere inside a map. What is not a Potts kernel is taken to keep it."""

    peak = 1.0

    def source(self, data: Source) -> Real:
        return 0.0

    def compose(self, value: Real, kernel: Kernel) -> Real:
        return super().compose(value, kernel) if kernel.symmetric else value

    def star(self, values: Sequence[Real]) -> Real:
        return self._seen(super().star(values))

    def power(self, value: Real, law: Law) -> Real:
        self._seen(value * (1 + law.excess().mean))  # a look has this many companions, itself included
        return super().power(value, law)

    def arrivals(self, value: Real, rates: Sequence[Real]) -> Real:
        return self._seen(value * (1 + max(rates)))

    def contract(self, values: Sequence[Real], factor: Kernel) -> Real:
        return super().contract(values, factor) if isinstance(factor, Agreement) else self.star(values)

    def operate(self, operator: Operator, values: Sequence[Real], arguments: Sequence[Any]) -> Real:
        return self.star(values)

    def recursion_each(self, node: Recursion, step: StepEach[Real], starts: Sequence[Real]) -> Sequence[Real]:
        return step(starts) if len(starts) > 1 else super().recursion_each(node, step, starts)

    def iterate(self, step: Callable[[Real], Real], start: Real, count: int) -> Real:
        step(start)  # the steps are monotone, so the first or the last has the peak
        return step(super().iterate(step, start, count - 1))

    def fix(self, step: Callable[[Real], Real], start: Real, node: Node) -> Real:
        return step(start)

    def _seen(self, value: Real) -> Real:
        self.peak = max(self.peak, float(value))
        return value


class _Moment(_Magnification):
    """Σ |λ|^order over the looks of one step. A parity, a table or an operator counts as λ = 0."""

    def __init__(self, order: int) -> None:
        super().__init__()
        self.order = order

    def compose(self, value: Real, kernel: Kernel) -> Real:
        if kernel.strength is not None:
            return value * abs(float(kernel.strength)) ** self.order
        first, second, *_ = np.linalg.svd(kernel.matrix.astype(float), compute_uv=False)
        return value * float(second / first) ** self.order

    def contract(self, values: Sequence[Real], factor: Kernel) -> Real:
        return super().contract(values, factor) if isinstance(factor, Agreement) else 0.0

    def operate(self, operator: Operator, values: Sequence[Real], arguments: Sequence[Any]) -> Real:
        return 0.0


def _scaled(f: Node, size: Real) -> tuple[Real, int]:
    """The χ² that a map of Potts kernels makes of this one, and how many roundings it may have met."""
    if len(build.as_map(f).variables) > 1:
        raise _NotScalar
    algebra = _Scaling()
    return algebra.function(f)(size), algebra.operations


def _scaling(f: Node) -> tuple[Real, int]:
    ratio, operations = _scaled(f, Fraction(1))
    if not ratio < _INFORMATIVE:
        raise Unsupported("Trivial is not a fixed point")
    return ratio, operations


@cached(_REMEMBERED)
def weak_growth(f: Node) -> float | None:
    """The Kesten–Stigum ratio. None if Trivial is not fixed, or if f has no derivative there."""
    if f.free:
        return None
    try:
        try:
            return float(_scaling(f)[0])
        except _NotScalar:
            return covariance.spectral_radius(build.as_map(f))
    except (Unsupported, LimitError, OverflowError):
        return None


def kesten_stigum_ratio(f: Node) -> Number | None:
    """`weak_growth` with its error. It is `exact` where the parameters and the ratio are rational."""
    if f.free:
        return None
    try:
        try:
            ratio, operations = _scaling(f)
        except _NotScalar:
            ratio, error = covariance.spectral_radius_with_error(build.as_map(f))
        else:
            error = operations * _ROUNDING * ratio
    except (Unsupported, LimitError, OverflowError):
        return None
    return constant(ratio, f.q) if isinstance(ratio, Fraction) else Number(ratio, error, "exact", f.q)


def kesten_stigum_excess(f: Node) -> Real | None:
    """The ratio less 1. None if there is no ratio, or if its error hides the sign."""
    ratio = kesten_stigum_ratio(f)
    if ratio is None:
        return None
    if ratio.exact is not None:
        return ratio.exact - 1
    if abs(ratio.value - 1) > ratio.error:
        return ratio.value - 1
    try:  # irrational parameters keep their digits when they meet a Ball
        precise = _scaled(f, Ball.of(Fraction(1)))[0]
    except _NotScalar:
        return None
    if isinstance(precise, Ball) and precise.sharp:
        return Fraction(0) if precise == 1 else float(precise - 1)
    return None


def fixes_trivial(f: Node) -> bool:
    """Whether f has no survey, even where its graph does not show that, as in check(M, M)."""
    if build.keeps_trivial(f):
        return True
    with contextlib.suppress(_NotScalar, Unsupported, LimitError, OverflowError):
        return _scaled(f, Fraction(0))[0] == 0
    return not f.free and all(map(is_silent, build.apply_each(f, [build.trivial(f.q)])))


def is_silent(channel: Node) -> bool:
    """Whether a closed channel surely tells nothing, even where its graph does not show that."""
    try:
        return covariance.is_trivial(channel)
    except (Unsupported, LimitError, OverflowError):
        return False


def linear_range(f: Node, margin: float | None = None) -> float:
    """The χ², as a share of Id's, below which the derivative alone decides whether a channel grows.

    A step multiplies a channel of size t by the Kesten–Stigum ratio, plus about q·t times the most that it is
    magnified on the way (Lemma 20). Below this size that term cannot turn growth into decay, or back: it is
    a small share of `margin`, which is |ratio − 1| unless it is given.
    """
    magnification, alphabets = _Magnification(), [variable.q for variable in build.as_map(f).variables]
    try:
        magnification.function_each(f)([1.0] * len(alphabets))
    except LimitError:
        return _LEAST_RANGE
    margin = margin or abs(float(kesten_stigum_excess(f) or _CRITICAL_MARGIN))
    return max(_LINEAR_SHARE * min(margin, 1) / max(alphabets) / magnification.peak, _LEAST_RANGE)


@cached(_REMEMBERED)
def weak_noise(f: Node) -> float:
    """1 − |λ| for the looks that carry a weak channel: the rate at which rare, strong ones fade.

    The terms of second order at Trivial rule only where the strength is well below this. It is 1 if unknown,
    and also with no noise at all, which sets no scale.
    """
    ones = [1.0] * len(build.as_map(f).variables)
    with contextlib.suppress(LimitError, OverflowError, ZeroDivisionError):
        second, fourth = (float(sum(_Moment(order).function_each(f)(ones))) for order in (2, 4))
        if (noise := 1 - math.sqrt(fourth / second)) > _ROUNDING:
            return noise
    return 1


def weak_start(f: Node) -> Node:
    """Trivial if f has a survey; else a Potts channel so weak that every weaker one shares its fate."""
    if not fixes_trivial(f):
        return build.trivial(f.q)
    digits = math.ceil(-math.log10(linear_range(f)) / 2)  # Potts(η) has the size η²
    return build.potts(f.q, Fraction(1, 10 ** max(digits, _STRONGEST_START)))
