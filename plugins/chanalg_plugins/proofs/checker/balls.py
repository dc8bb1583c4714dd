"""Arrays of real or complex balls (Lemma 1). Only +, −, ×, ÷ and √ of IEEE doubles are trusted."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg import ComputeError

Array = np.ndarray[Any, Any]
UNIT = 2.0**-53  # the relative error of one rounding
TINY = 2.0**-500  # more than all that underflow can lose in one operation
_EXP_DEGREE = 17  # the rest of the series is under UNIT/1000 for |z| ≤ 1/2
_GAMMA_SHIFT = 10
_BERNOULLI = "1/6 -1/30 1/42 -1/30 5/66 -691/2730 7/6 -3617/510 43867/798"  # B₂, B₄, …


class NotProved(ComputeError):
    """The argument does not go through. The claim may still be true."""


def require(condition: Any, reason: str = "the rounding errors grew too large") -> None:
    """A comparison with NaN is false, so an overflow proves nothing."""
    if not np.all(condition):
        raise NotProved(reason)


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """An overflow, or any other breakdown of the arithmetic, is a failure to prove."""
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except (ArithmeticError, RecursionError, np.linalg.LinAlgError) as error:
        raise NotProved(f"the computation broke down: {error}") from None


def up(bound: Any, roundings: int = 16) -> Array:
    """At least the exact value of `bound`, which was formed by adding and multiplying non-negative terms."""
    return np.asarray(bound * (1 + 2 * (roundings + 2) * UNIT) + TINY)


def modulus(values: Array) -> Array:
    """An upper bound on each |value|."""
    return up(np.sqrt(values.real**2 + values.imag**2)) if np.iscomplexobj(values) else np.abs(values)


def total(bounds: Array) -> Array:
    """An upper bound on the sum of non-negative rows."""
    return up(bounds.sum(axis=0), len(bounds))


def product_error(terms: int) -> float:
    """A sum of products, in any order, errs by at most this times the sum of their moduli."""
    return 3 * (terms + 2) * UNIT


class Ball:
    """The numbers within `radius` of `mid`. An operation's result holds every possible exact result."""

    __array_ufunc__ = None  # so that `array * ball` comes here

    def __init__(self, mid: Any, radius: Any = 0.0) -> None:
        self.mid = np.asarray(mid)
        self.radius = np.broadcast_to(radius, self.mid.shape)

    @staticmethod
    def of(value: Any) -> Ball:
        """Floats stand for themselves. Integers and fractions are rounded."""
        if isinstance(value, Ball):
            return value
        given = np.asarray(value)
        if given.dtype in (np.float64, np.complex128):
            return Ball(given)
        mid = given.astype(float)
        return Ball(mid, up(UNIT * np.abs(mid)))

    @staticmethod
    def join(balls: list[Ball], axis: int = 0) -> Ball:
        return Ball(
            np.concatenate([b.mid for b in balls], axis), np.concatenate([b.radius for b in balls], axis)
        )

    def __getitem__(self, index: Any) -> Ball:
        return Ball(self.mid[index], self.radius[index])

    @property
    def T(self) -> Ball:
        return Ball(self.mid.T, self.radius.T)

    @property
    def real(self) -> Ball:
        return Ball(self.mid.real, self.radius)

    @property
    def size(self) -> Array:
        """An upper bound on the modulus."""
        return up(modulus(self.mid) + self.radius, 1)

    @property
    def upper(self) -> Array:
        """An upper bound on the real part."""
        return np.nextafter(self.mid.real + self.radius, np.inf)

    @property
    def lower(self) -> Array:
        return np.nextafter(self.mid.real - self.radius, -np.inf)

    def widened(self, error: Any) -> Ball:
        return Ball(self.mid, up(self.radius + error))

    def __neg__(self) -> Ball:
        return Ball(-self.mid, self.radius)

    def __add__(self, other: Any) -> Ball:
        other = Ball.of(other)
        mid = self.mid + other.mid
        return Ball(mid, up(self.radius + other.radius + UNIT * modulus(mid)))

    def __sub__(self, other: Any) -> Ball:
        return self + -Ball.of(other)

    def __mul__(self, other: Any) -> Ball:
        other = Ball.of(other)
        left, right = modulus(self.mid), modulus(other.mid)
        radius = left * (other.radius + 3 * UNIT * right) + self.radius * (right + other.radius)
        return Ball(self.mid * other.mid, up(radius))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Ball:
        other = Ball.of(other)
        guess = 1 / other.mid
        defect = (other * guess - 1.0).size  # 1/z = guess/(1 + defect)
        require(defect < 1 / 2, "a divisor is too near 0")
        return self * Ball(guess, up(modulus(guess) * defect * (1 + 2 * defect)))

    def __pow__(self, count: int) -> Ball:
        result = Ball(np.ones_like(self.mid))
        for digit in f"{count:b}":
            result = result * result * self if digit == "1" else result * result
        return result

    def __matmul__(self, other: Any) -> Ball:
        other = Ball.of(other)
        terms, left = self.mid.shape[-1], modulus(self.mid)
        radius = (self.radius + product_error(terms) * left) @ other.size
        if other.radius.any():
            radius = radius + left @ other.radius
        return Ball(self.mid @ other.mid, up(radius, terms + 4))

    def sum(self) -> Ball:
        """The sum along the last axis."""
        return self @ np.ones(self.mid.shape[-1])

    def exp(self) -> Ball:
        """Halve the argument until it is at most 1/2, sum the series, and square again."""
        size = modulus(self.mid)
        require((size < 2.0**36) & (self.radius < 1 / 2))
        halvings = np.maximum(np.frexp(size)[1] + 1, 0)
        scale = np.ldexp(1.0, halvings)
        small, value = self.mid * (1 / scale), np.zeros_like(self.mid)
        for degree in range(_EXP_DEGREE, -1, -1):
            value = value * small + 1 / math.factorial(degree)
        for done in range(halvings.max(initial=0)):
            value = value * np.where(halvings > done, value, 1.0)
        rounding, spread = 16 * UNIT * scale, self.radius * (1 + self.radius)
        return Ball(value, up(modulus(value) * (rounding + spread + rounding * spread)))

    def log(self) -> Ball:
        """For a positive real part. The library's logarithm is only a guess, which `exp` checks."""
        require(self.lower > 0, "the argument of a logarithm is too near 0")
        guess = np.log(self.mid)
        defect = (self * Ball(-guess).exp() - 1.0).size
        require((defect < 1 / 2) & (np.abs(guess.imag) < 2))
        return Ball(guess, up(defect * (1 + defect)))

    def gamma(self) -> Ball:
        """For a real part over −1, by Stirling's series, with Stieltjes's bound on its remainder."""
        z = self + _GAMMA_SHIFT
        series, inverse = (z - 0.5) * z.log() - z + (2 * PI).log() * 0.5, Ball(1.0) / z
        terms = [
            inverse ** (2 * n - 1) * (Fraction(number) / (2 * n * (2 * n - 1)))
            for n, number in enumerate(_BERNOULLI.split(), 1)
        ]
        value = sum(terms[:-1], series).widened(2 ** len(terms) * terms[-1].size).exp()
        for shift in range(_GAMMA_SHIFT):
            value = value / (self + shift)
        return value


PI = Ball(math.pi, 4 * UNIT)
