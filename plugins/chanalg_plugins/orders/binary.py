"""Degradation at q = 2, by one sorted sweep: it is the convex order of the points x = π₁ of [0, 1]."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Real
from chanalg_plugins.orders.checker import Coupling


def _points(atoms: Atoms) -> tuple[Array, Array, Array]:
    """Positions in increasing order, their weights, and the atom of each. A symmetric atom is two points."""
    x, weights, index = atoms.posteriors[:, 0], atoms.weights, np.arange(len(atoms))
    if atoms.symmetric:
        x, weights, index = np.r_[x, atoms.posteriors[:, 1]], np.r_[weights, weights] / 2, np.r_[index, index]
    order = np.argsort(x.astype(float))
    order = order[np.argsort(x[order], kind="stable")]  # nearly sorted, so Fractions are compared few times
    return x[order], weights[order], index[order]


def _hinges(x: Array, weights: Array, knots: Array) -> Array:
    """E (t − x)₊ at each knot t."""
    below = np.searchsorted(x, knots)
    return knots * np.r_[0, np.cumsum(weights)][below] - np.r_[0, np.cumsum(weights * x)][below]


def tightest(target: Atoms, source: Atoms) -> tuple[Real, Array]:
    """The least advantage of Q over P in a test between the two inputs, over priors, and that test's payoffs.

    Where it is negative, it is minus the deficiency (Torgersen). Only priors at which P helps are counted.
    """
    (x, p, _), (y, r, _) = _points(target), _points(source)
    half = Fraction(1, 2) if target.exact and source.exact else 0.5
    knots = np.r_[x, y[np.searchsorted(y, x[0]) : np.searchsorted(y, x[-1], "right")], half]
    knots = knots[(knots < 1) & (knots >= half if target.symmetric else knots > 0)]
    advantages = 2 * (_hinges(y, r, knots) - _hinges(x, p, knots))
    best = int(np.argmin(advantages))
    t = Fraction(knots[best])
    # Either way φ is |π₁ − t| or 2(max π − t)₊, plus terms with the same mean for every channel.
    payoffs: list[list[Real]] = [[t, t], [1, 0]] if target.symmetric else [[1 - t, 0], [0, t]]
    return advantages[best], np.array([[Fraction(entry) for entry in row] for row in payoffs])


def curtain(target: Atoms, source: Atoms) -> Coupling:
    """The left-curtain coupling: each point of P in turn takes the nearest mass of Q on its two sides."""
    right = [list(point) for point in zip(*_points(source), strict=True)][::-1]
    left: list[list] = []
    coupling: Counter[tuple[int, int]] = Counter()
    for x, need, a in zip(*_points(target), strict=True):
        while right and right[-1][0] <= x:
            left.append(right.pop())
        while need:
            if left and left[-1][0] == x:
                draws = [(left, 1)]
            elif left and right:
                share = (x - left[-1][0]) / (right[-1][0] - left[-1][0])
                draws = [(left, 1 - share), (right, share)]
            else:
                return []
            mass = min(need, *(side[-1][1] / share for side, share in draws))
            need -= mass
            for side, share in draws:
                coupling[int(a), int(side[-1][2])] += mass * share
                side[-1][1] -= mass * share
                if not side[-1][1]:
                    side.pop()
    return [(a, b, Fraction(mass)) for (a, b), mass in sorted(coupling.items())]
