"""The Mellin transforms of the functions that interpolate between the nodes."""

from __future__ import annotations

import math

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.nodes import Axis
from chanalg.mathematics.distributions import Array

_PIECES_AT_ONCE = 8  # keeps the temporaries small
_TAIL_PHASE = 12  # derived: a polynomial through the Gauss points follows cos(12·√x) on [0, 1] to rounding


@cached(1)
def _gauss() -> tuple[Array, Array, Array]:
    """Gauss–Legendre points and weights on [0, 1], by Golub and Welsch.

    Then the matrix from values at those points to coefficients of Legendre's polynomials.
    """
    k = np.arange(1, tuning.GAUSS_POINTS)
    points, vectors = np.linalg.eigh(np.diag(k / np.sqrt(4.0 * k * k - 1), -1))
    norms = np.sqrt(2 * np.arange(tuning.GAUSS_POINTS) + 1)
    return (points + 1) / 2, vectors[0] ** 2, (vectors * vectors[0]).T * norms


def mellin(along: Axis, exponents: Array) -> Array:
    """∫₀¹ b(u)·u^(−s−1) du for each s: for b = 1, continued, then for each cardinal function but u=0's."""
    # Near the end of its panel, a cardinal function of degree n turns as cos(2n·√place).
    lowest = along.degrees[0]
    top_of_tail = min(along.width * min((_TAIL_PHASE / 2 / lowest) ** 2, 1 / 2), math.log(2))
    tops = [top_of_tail, *along.width * np.arange(1, len(along.degrees) + 1)]
    edges = -np.log(along.floor * np.expm1(tops))  # in −log u
    transforms, first = np.zeros((along.size, len(exponents)), complex), 0
    for panel, degree in enumerate(along.degrees):
        high, low = edges[panel : panel + 2]
        transforms[first : first + degree + 1] += _on_panel(along, panel, high, low, exponents)
        first += degree
    transforms[: lowest + 1] += _on_tail(along, edges[0], exponents)
    transforms[0] = -1 / exponents
    return transforms.T


def _on_panel(along: Axis, panel: int, high: float, low: float, exponents: Array) -> Array:
    """Over a range of −log u, by Gauss rules on equal pieces."""
    (points, weights, _), degree = _gauss(), along.degrees[panel]
    for_band, for_length, for_degree = tuning.PIECE_COSTS
    density = for_band * np.abs(exponents.imag).max() + for_length + for_degree * degree / along.width
    pieces = math.ceil((high - low) * density / tuning.GAUSS_POINTS)
    step = (high - low) / pieces
    within = np.exp(np.outer(step * points, exponents)) * (step * weights[:, None])
    sums = np.zeros((degree + 1, len(exponents)), complex)
    for starts in np.array_split(low + step * np.arange(pieces), math.ceil(pieces / _PIECES_AT_ONCE)):
        basis = along.basis(panel, np.exp(-(starts[:, None] + step * points).ravel()))
        kernel = (np.exp(np.outer(starts, exponents))[:, None] * within).reshape(-1, len(exponents))
        sums += (basis @ kernel.view(float)).view(complex)
    return sums


def _on_tail(along: Axis, depth: float, exponents: Array) -> Array:
    """Below u = e^−depth, where b(u)/u is a short sum of Legendre's polynomials.

    For those, ∫₀¹ P_j(2x − 1)·x^−s dx is the product of −(s + i − 1)/(i + 1 − s) over i ≤ j, over 1 − s.
    """
    points, _, to_legendre = _gauss()
    coefficients = along.basis(0, math.exp(-depth) * points) / points @ to_legendre
    orders = np.arange(tuning.GAUSS_POINTS)[:, None]
    ratios = np.where(orders, 1 - orders - exponents, np.exp(depth * exponents)) / (orders + 1 - exponents)
    return (coefficients @ np.cumprod(ratios, axis=0).view(float)).view(complex)
