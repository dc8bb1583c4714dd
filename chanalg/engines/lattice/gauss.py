"""The Gauss rule of each variable of a binary table, and a bound on its error.

A rule of m points averages the polynomials in x of degree under 2m, so it needs half the points of a panel,
and fewer if the law is narrow. The lattice's law is signed and may have no such rule. So a rule is checked:
its error in each Chebyshev moment is multiplied by the size of that term in the table's transform.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.panels import Panel
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.tuples import Rule, Table
from chanalg.engines.lattice.values import Cloud
from chanalg.mathematics.distributions import Array

# Budgets, in accuracies of the result's strength: the error that a rule aims at, and the most that is taken.
_AIM, _MOST_ERROR = 30, 300
_SPARE_POINTS = 2  # fitted: a rule may have so many more than half of the panel's
_SPARE_TERMS = 8  # a budget: the terms that are checked past the longest rule's, where they are far smaller
_RADII = 5  # a budget: the frequencies, across the band, at which the terms are sized


class GaussRules:
    """For one table at one resolution. `sizes` is an array (variable, Chebyshev term)."""

    def __init__(self, table: Table, panel: Panel, resolution: Resolution) -> None:
        self.table, self.panel, self.accuracy = table, panel, math.exp(-resolution.level)
        self.most_points = panel.degree // 2 + _SPARE_POINTS
        self.degrees = np.arange(2 * self.most_points + _SPARE_TERMS)
        self.sizes = self._sizes(table.likelihoods, resolution.band)
        self.nbytes = self.sizes.nbytes
        first, second = np.sqrt(table.likelihoods)
        self.strength = float(np.mean((first - second) ** 2)) / 2  # 1 − Z, where every variable is known

    def _sizes(self, table: Array, band: float) -> Array:
        """Where the other variables are known, which is where one matters most, and averaged over them."""
        angles = (self.degrees + 1 / 2) * (math.pi / len(self.degrees))
        rows = [np.moveaxis(table, axis, -1).reshape(2, -1, 2) for axis in range(1, table.ndim)]
        first, second = np.stack(rows, axis=1) @ self.panel.posteriors(np.cos(angles)).T
        analysis = np.cos(np.outer(angles, self.degrees)) * (2 / len(angles))
        terms, turn = np.sqrt(first * second), np.exp(1j * band / (_RADII - 1) * np.log(first / second))
        sizes = []
        for radius in np.linspace(0, band, _RADII):
            coefficients = np.abs((terms - (first + second) / 2) @ analysis).mean(axis=1)
            sizes.append(coefficients * math.exp(-tuning.SMOOTH_DECAY * radius))
            terms = terms * turn
        return np.max(sizes, axis=0)

    def contracted(self, clouds: Sequence[Cloud], alike: bool) -> tuple[Cloud, float] | None:
        """The result, and its error as a share of its strength. None if the rules are too poor."""
        rules, error = {}, tuning.ROUNDING * self.table.result.tilt**2
        for cloud in dict.fromkeys(clouds):
            sizes = self.sizes[[other is cloud for other in clouds]].sum(axis=0)
            rules[cloud], missed = self._rule(cloud, sizes, clouds.count(cloud) / len(clouds))
            error += missed
        result = self.table.contracted([rules[cloud] for cloud in clouds], alike)
        strength = float(result.weights @ (1 - 2 * np.sqrt(result.points.posteriors.prod(axis=1))))
        scale = strength * (1 - strength)  # near Id it is Φ that must keep its digits
        return (result, error / scale) if error <= _MOST_ERROR * self.accuracy * scale else None

    def _rule(self, cloud: Cloud, sizes: Array, share: float) -> tuple[Rule, float]:
        """The shortest that meets its share of the aim, or else the best, with its error in Φ."""
        weights, places = cloud.weights, self.panel.places(cloud.points)
        if self.table.symmetric:
            weights, places = np.tile(weights / 2, 2), np.append(places, -places)
        moments, least, best = self._moments(weights, places), math.inf, (np.ones(1), np.zeros(1))
        aim = share * _AIM * self.accuracy * self.strength * float(weights @ places**2)
        for count, (matrix, missed) in enumerate(_jacobi(weights, places, self.most_points), 1):
            # That is the error in the monic term of degree 2m, which T_2m holds 2^(2m − 1) times.
            if missed * 4**count / 2 * sizes[2 * count] > abs(aim) and count < self.most_points:
                continue
            nodes, vectors = np.linalg.eigh(matrix)
            rule = vectors[0] ** 2, np.clip(nodes, -1, 1)
            if (error := float(np.abs(self._moments(*rule) - moments) @ sizes)) < least:
                least, best = error, rule
            if error <= aim:
                break
        return Rule(best[0], self.panel.posteriors(best[1])), least

    def _moments(self, weights: Array, places: Array) -> Array:
        return np.cos(np.outer(self.degrees, np.arccos(np.clip(places, -1, 1)))) @ weights


def _jacobi(weights: Array, places: Array, most: int) -> Iterator[tuple[Array, float]]:
    """By Stieltjes: the lower half of each Jacobi matrix, and the mean square of the next monic polynomial.

    They end where a signed law makes that no longer positive.
    """
    matrix, before, monic = np.zeros((most + 1, most + 1)), 0 * places, np.ones(len(places))
    square, ratio = float(weights.sum()), 0.0
    for index in range(most):
        matrix[index, index] = centre = float(weights * places @ monic**2) / square
        before, monic = monic, (places - centre) * monic - ratio * before
        following = float(weights @ monic**2)
        yield matrix[: index + 1, : index + 1], following
        if not following > tuning.VANISHED:
            return
        square, ratio = following, following / square
        matrix[index + 1, index] = math.sqrt(ratio)
