"""The measures of a channel, from a set that holds its moments (Lemma 9)."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from chanalg_plugins.proofs.checker.balls import Ball, up
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.transform import Transform
from chanalg_plugins.proofs.checker.zonotopes import Affine, Zonotope


def measure(name: str, transform: Transform, moments: Zonotope) -> Interval:
    q = transform.q
    if name == "Z":
        return Interval.of(moments.hull[0])  # s = (1/2, 1/2) comes first
    if name == "C":
        error = up(transform.tail + transform.kernel_aliasing)
        return _average(transform, moments, Ball.of(q).log().widened(error), -transform.weights / q)
    if name == "chi2":
        pairs = Ball.join([-(face.exponents * face.exponents).sum() + 1 for face in transform.faces])
        error = up(q * (q - 1) * (transform.curved_tail + q * transform.kernel_aliasing))
        return _average(transform, moments, Ball.of(q - 1).widened(error), -transform.weights * pairs)
    assert name == "Pe"
    ratio = measure("chi2", transform, moments) / Interval.of(q - 1)
    bounds = Interval(max(ratio.low, 0), Interval.of(ratio.high).sqrt().high)
    return (Interval.of(1) - bounds) * Interval.of(Fraction(q - 1, q))


def _average(transform: Transform, moments: Zonotope, constant: Ball, coefficients: Ball) -> Interval:
    matrix, dropped = transform.truncated(coefficients[:, np.newaxis])
    return Interval.of(Affine(constant[np.newaxis].widened(dropped), matrix, real_part=True)(moments).hull)
