"""A bound over the whole simplex, from values at Chebyshev nodes (Lemma 5)."""

from __future__ import annotations

from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from chanalg_plugins.proofs.checker.balls import PI, Array, Ball, up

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


def _cos(angle: Ball) -> Ball:
    return (angle * 1j).exp().real
