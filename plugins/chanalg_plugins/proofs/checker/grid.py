"""A bound over the whole simplex, from values at Chebyshev nodes (Lemmas 5 and 6)."""

from __future__ import annotations

import functools
from fractions import Fraction
from itertools import combinations_with_replacement, permutations

import numpy as np

from chanalg_plugins.proofs.checker.balls import (
    PI,
    TINY,
    Array,
    Ball,
    modulus,
    product_error,
    require,
    total,
    up,
)

STRIP = Fraction(11, 4)  # θ, which may be any angle under π


class Grid:
    """`points` holds the sorted nodes x = (1, u₂, …, u_q), scaled to a mean of 1.

    Let the entries of a sum to 1, and lie from `smallest` to `largest`. On the strip, |a·x| then lies between
    `least` and `most`, and |log a·x| is at most `logarithm`.
    """

    def __init__(self, q: int, smallest: Fraction, largest: Fraction, size: int) -> None:
        floor = min(Fraction(1, 2), Fraction(3, 4) * smallest / largest)
        half = Ball.of(1 + 1 / floor).log() * 0.5
        cosines = _cos(PI * (2 * np.arange(size) + 1) / (2 * size))
        ratios = (half * (cosines + 1)).exp() * floor - floor
        nodes = np.array([(size, *rest) for rest in combinations_with_replacement(range(size), q - 1)])
        self._size, self._nodes = size, nodes[:, 1:]
        x = Ball.join([ratios, Ball(np.ones(1))])[nodes]
        self.points = x * q / x.sum()[:, None]

        narrowing = _cos(Ball.of(STRIP / 2))
        least, most = narrowing * (q * smallest / 4), Ball.of(2 * q * largest) / narrowing
        self.least, self.most = float(least.lower), float(most.upper)
        self.logarithm = float(((most / least).log() + STRIP).upper)

        minor = Ball.of(STRIP) / half
        ellipse = minor + ((minor * minor + 1).log() * 0.5).exp()  # ρ
        degrees = np.arange(size)  # each gives a bound
        truncation = (-ellipse.log() * degrees).exp() * 2 / (ellipse - 1)
        lebesgue, secant = Ball.of(size).log() * 2 / PI + 1, Ball(1.0) / _cos(PI * degrees / (2 * size))
        growth = Ball(np.minimum(lebesgue.upper, secant.upper))[:, None]  # κ
        self._growth = (growth ** (q - 1)).upper
        self._tail = (truncation[:, None] * (growth + 1) * sum(growth**power for power in range(q - 1))).upper

    def supremum(self, values: Ball, on_strip: Array | float) -> Array:
        """A bound on |F| for each column of values at the nodes, given a bound on |F| over the strip."""
        return up(self._growth * values.size.max(axis=0) + self._tail * on_strip).min(axis=0)

    def ratios(self, values: Array, weight: Array) -> Array:
        """Lemma 6: for each column, an r with |its interpolant| ≤ r·(the interpolant of `weight`)."""
        places = np.zeros([self._size] * self._nodes.shape[1], int)
        for order in permutations(self._nodes.T):
            places[order] = np.arange(len(self._nodes))
        matrix = _sharpening(self._size)
        error = total((matrix.radius + product_error(self._size) * matrix.size).T).max()
        gain = Ball(total(matrix.size.T).max()) + error
        rounding = (gain ** (places.ndim - 1) * error * (2 * places.ndim)).upper

        def sharpened(column: Array) -> tuple[Array, Array]:
            tensor = np.stack([column.real, column.imag], axis=-1)[places]
            for _ in range(places.ndim):
                tensor = tensor.reshape(self._size, -1).T @ matrix.mid.T
            return tensor.reshape(2, -1), up(rounding * modulus(column).max())

        (heights, _), doubt = sharpened(weight)
        heights = Ball(heights, doubt).lower
        require(heights > 0, "a weight is not positive")
        found = []
        for column in values.T:
            (real, imaginary), doubt = sharpened(column)
            found.append(
                np.sqrt(((real**2 + imaginary**2) / heights**2).max()) + (doubt + TINY) / heights.min()
            )
        return up(np.array(found))

    def interpolation_error(self, values: Ball, on_strip: Array) -> Array:
        """A bound on the distance from F to the interpolant of the midpoints of its values."""
        return up(self._growth[-1] * values.radius.max(axis=0) + self._tail[-1] * on_strip)


@functools.cache
def _sharpening(size: int) -> Ball:
    """From a polynomial's values at the nodes to its coefficients on the positive kernels of Lemma 6."""
    finer = 3 * size // 2
    length = 2 * finer - size + 1
    window = Ball(np.sin(np.pi * np.arange(1, length + 1) / (length + 1)))  # any real numbers would do
    damping = Ball.join([(window[j:] * window[: length - j]).sum()[None] for j in range(size)])
    degrees = np.arange(size)
    coarse, fine = (
        _cos(PI * (np.outer(2 * np.arange(n) + 1, degrees) % (4 * n)) / (2 * n)) for n in (size, finer)
    )
    return (fine * (damping[0] * np.minimum(degrees + 1, 2) / damping / size)) @ coarse.T


def _cos(angle: Ball) -> Ball:
    return (angle * 1j).exp().real
