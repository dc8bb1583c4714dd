"""HyperPotts and NAE, whose likelihood at x depends only on the product a_x = Π_j π_j(x) over the variables.

The law of the products is held as signed weights on a tensor grid, with one axis for each x. Products
multiply axis by axis, so two such laws combine through one small table, and equal variables are doubled.

What is held is the law less that of Trivial's products. It has no mass and no mean, so interpolation errs in
proportion to the strength of the channels, however many variables make the products small.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.costs import Cost
from chanalg.engines.lattice.joins import Image
from chanalg.engines.lattice.nodes import Axis, axis
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Points
from chanalg.mathematics.distributions import Array, others
from chanalg.mathematics.factors import Agreement
from chanalg.mathematics.permutations import permutations

# Fitted. What the grid cannot resolve is raised to the power of the variables, and without a finer grid it
# grows from step to step. The depth added for each doubling past two variables, and the most that is needed:
_DEPTH_FOR_DOUBLING, _MOST_ADDED_DEPTH = 3, 6


class Shape(NamedTuple):
    """A likelihood is proportional to u + floor, where u is a_x, or 1 − a_x if the factor `repels`.

    The floor is rounded down, so that factors share their tables.
    """

    q: int
    repels: bool
    floor: float
    added_depth: int

    @classmethod
    def of(cls, factor: Agreement) -> Shape:
        contrast = min(factor.contrast, 1 / 3)
        floor = 2.0 ** math.floor(math.log2(contrast / (1 - contrast))) if contrast else 0
        added_depth = min(round(_DEPTH_FOR_DOUBLING * math.log2(len(factor.sizes) / 2)), _MOST_ADDED_DEPTH)
        return cls(factor.q, bool(factor.on < factor.off), floor, added_depth)

    def axis(self, resolution: Resolution) -> Axis:
        """Small values of 1 − a_x are rare, like a posterior's low ratios. Small products are the rule."""
        resolution = resolution._replace(depth=resolution.depth + self.added_depth)
        if self.repels:
            return axis(resolution._replace(deep=False) if resolution.sharpness else resolution, self.floor)
        length = math.log1p(1 / self.floor)
        panels = math.ceil(length / tuning.PANEL_WIDTH)
        unlimited = resolution._replace(period=tuning.FINEST)  # no frequencies are read on these nodes
        return Axis(self.floor, axis(unlimited, 1 / math.expm1(length / panels)).degrees[-1:] * panels)

    def cost(self, resolution: Resolution) -> Cost:
        """Of one product."""
        size, q = self.axis(resolution).size, self.q
        entries = size ** max(2 * q - 2, 3)
        return Cost(size ** (2 * q) + 2 * size ** (q + 2) + tuning.MOVE_PRICE * entries, 32 * entries)


class Products(NamedTuple):
    """The law of the products over `count` variables, less an atom at q^−count."""

    count: int
    weights: Array


class Grid:
    """table[l, i, j] is the cardinal function l at the product of the nodes i and j."""

    def __init__(self, shape: Shape, resolution: Resolution) -> None:
        self.q, self.repels, self.along = shape.q, shape.repels, shape.axis(resolution)
        self.nodes = self.along.ratios()
        self.table = self._basis(self._times(self.nodes[:, None], self.nodes))
        self.nbytes = self.table.nbytes
        self._scalings: dict[int, Array] = {}

    def _times(self, first: Array, second: Array | float) -> Array:
        return first + second * (1 - first) if self.repels else first * second

    def _basis(self, places: Array) -> Array:
        along, flat = self.along, places.ravel()
        panels = np.minimum(np.log1p(flat / along.floor) // along.width, len(along.degrees) - 1)
        basis, first = np.zeros((along.size, len(flat))), 0
        for panel, degree in enumerate(along.degrees):
            basis[first : first + degree + 1, panels == panel] = along.basis(panel, flat[panels == panel])
            first += degree
        return basis.reshape(-1, *places.shape)

    def _of_trivial(self, count: int) -> float:
        return 1 - self.q**-count if self.repels else self.q**-count

    def bases(self, points: Points) -> Array:
        """An array (input, node, point), with Trivial as one more point. A point that equals it has zeros."""
        posteriors = np.vstack([points.posteriors, np.full(self.q, 1 / self.q)])
        bases = self._basis((others(posteriors) if self.repels else posteriors).T).transpose(1, 0, 2)
        bases[:, :, :-1] *= np.ptp(points.posteriors, axis=1) > 0
        return np.ascontiguousarray(bases)

    def of_cloud(self, weights: Array, bases: Array, symmetric: bool) -> Products:
        informative = weights @ bases[0, :, :-1].any(axis=0)
        terms = bases[0] * np.append(weights, -informative)
        for basis in bases[1:-1]:
            terms = terms[..., None, :] * basis
        law = terms @ bases[-1].T
        if symmetric:
            law = sum(law.transpose(order) for order in permutations(self.q)) / math.factorial(self.q)
        return Products(1, law)

    def product(self, first: Products, second: Products) -> Products:
        with_trivial = self._scaled(first.weights, second.count)
        with_trivial += with_trivial if first is second else self._scaled(second.weights, first.count)
        return Products(
            first.count + second.count, with_trivial + self._times_law(first.weights, second.weights)
        )

    def _scaled(self, law: Array, count: int) -> Array:
        """Times the products of so many Trivial variables."""
        if count not in self._scalings:
            self._scalings[count] = self._basis(self._times(self.nodes, self._of_trivial(count))).T
        for _ in range(self.q):
            law = (law.reshape(len(law), -1).T @ self._scalings[count]).reshape(law.shape)
        return law

    def _times_law(self, first: Array, second: Array) -> Array:
        """The table takes the first axis of one law and the last of the other, and then the axes between."""
        size, table = len(self.table), self.table
        between = size ** (self.q - 2)
        left = first.reshape(size, between, size).transpose(1, 0, 2)
        left = table.reshape(-1, size) @ left  # (between, node, second's first axis, first's last axis)
        right = table.reshape(-1, size) @ second.reshape(size, between, size).transpose(1, 2, 0)
        right = right.reshape(-1, size, size).transpose(0, 2, 1)
        joint = left.reshape(-1, size**2) @ right.reshape(-1, size**2).T
        joint = joint.reshape((size,) * (2 * self.q - 2))
        for done in range(self.q - 2):
            joint = np.tensordot(joint, table, ((0, self.q - 1 - done), (1, 2)))
        return np.moveaxis(joint, 1, -1)

    def image(self, factor: Agreement, symmetric: bool, key: Hashable) -> Image:
        """The posterior at each node of the grid, and last Trivial's."""
        least, gap = min(factor.on, factor.off), abs(factor.on - factor.off)
        along = float(factor.outputs * least) + float(factor.outputs * gap) * self.nodes
        likelihoods = along[np.indices((len(along),) * self.q).reshape(self.q, -1).T]
        likelihoods = np.vstack([likelihoods, np.ones(self.q)])
        return Image.of(np.arange(len(likelihoods)), likelihoods, symmetric, key)
