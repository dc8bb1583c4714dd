"""HyperPotts and NAE, whose likelihood at x depends only on the product a_x = Π_j π_j(x) over the variables.

The law of the products is held as signed weights on a tensor grid, with one axis for each x. Products
multiply axis by axis, so two such laws combine through one small table for each axis.

What is held is the law less that of Trivial's products. It has no mass and no mean, so interpolation errs in
proportion to the strength of the channels, however many variables make the products small.

A hard constraint needs many nodes near a_x = 1, but only one product can pass ½. So the law is split by its
*leader*, the one input whose axis reaches that far, and the other axes are short.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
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
# grows from step to step. The depth added for each doubling of the variables, and the most that is needed:
_DEPTH_FOR_DOUBLING, _MOST_ADDED_DEPTH = 2, 6
_SHARPER = 1.4  # derived: a kink's nodes resolve 0.8 of its band, and the grid must resolve all of it
_SPLIT_BELOW = 1 / 8  # fitted: above this floor a whole axis is hardly longer than a short one
# The parts of a split law do have means, which are as many times a weak channel's signal as there are tuples.
# Past so many tuples the grid is finer by as much, and a second panel keeps the singular end from the small
# products. Both are fitted, so that a weak channel's growth errs no more than in any passage.
_FEW_TUPLES, _TWO_PANELS = 32, 18


class Line(NamedTuple):
    """An axis that is stretched over [start, 1]."""

    along: Axis
    start: float = 0

    def nodes(self) -> Array:
        return self.start + (1 - self.start) * self.along.ratios()

    def basis(self, places: Array) -> Array:
        """Each cardinal function at these places, along a new first axis."""
        along, ratios = self.along, np.maximum(places.ravel() - self.start, 0) / (1 - self.start)
        panels = np.minimum(np.log1p(ratios / along.floor) // along.width, len(along.degrees) - 1)
        basis, first = np.zeros((along.size, len(ratios))), 0
        for panel, degree in enumerate(along.degrees):
            basis[first : first + degree + 1, panels == panel] = along.basis(panel, ratios[panels == panel])
            first += degree
        return basis.reshape(-1, *places.shape)


class Shape(NamedTuple):
    """A likelihood is proportional to u + floor, where u is a_x, or 1 − a_x if the factor `repels`.

    The floor is rounded down, so that factors share their tables.
    """

    q: int
    repels: bool
    floor: float
    added_depth: int
    least_period: float = 0

    @classmethod
    def of(cls, factor: Agreement) -> Shape:
        contrast = min(factor.contrast, 1 / 3)
        floor = 2.0 ** math.floor(math.log2(contrast / (1 - contrast))) if contrast else 0
        repels, added_depth = bool(factor.on < factor.off), _DEPTH_FOR_DOUBLING * math.log2(len(factor.sizes))
        added_depth = min(added_depth, _MOST_ADDED_DEPTH)
        if repels and floor < _SPLIT_BELOW and factor.outputs > _FEW_TUPLES:
            added_depth += math.log(factor.outputs / _FEW_TUPLES)
            return cls(factor.q, repels, floor, round(added_depth), _TWO_PANELS)
        return cls(factor.q, repels, floor, round(added_depth))

    def lines(self, resolution: Resolution) -> tuple[Line, Line]:
        """The leader's axis, and that of each other input."""
        depth = min(resolution.depth + self.added_depth, tuning.ROUNDING_DEPTH)
        resolution = resolution._replace(depth=depth, sharpness=_SHARPER * resolution.sharpness)
        if self.repels:
            resolution = resolution._replace(period=max(resolution.period, self.least_period))
            whole, short = Line(axis(resolution, self.floor)), Line(axis(resolution, 1 / 2), 1 / 2)
            return whole, short if self.floor < _SPLIT_BELOW else whole
        # Small products are the rule, so unlike a posterior's low ratios they need the full degree.
        floor = max(self.floor, tuning.TINIEST)
        length = math.log1p(1 / floor)
        panels = math.ceil(length / tuning.PANEL_WIDTH)
        panel = axis(resolution._replace(period=tuning.FINEST), 1 / math.expm1(length / panels))
        return (Line(Axis(floor, panel.degrees[-1:] * panels)),) * 2

    def size(self, resolution: Resolution, symmetric: bool) -> float:
        """About how many posteriors the grid gives."""
        lead, rest = self.lines(resolution)
        nodes = lead.along.size * rest.along.size ** (self.q - 1) * (1 if lead == rest else self.q)
        return nodes / (math.factorial(self.q) if symmetric else 1)

    def cost(self, resolution: Resolution, symmetric: bool) -> Cost:
        """Of one product."""
        (lead, rest), q = self.lines(resolution), self.q
        long, short = lead.along.size, rest.along.size
        entries = max(long**3, long**2 * short ** (q - 1), long * short ** (2 * q - 3))
        work = long**3 * short ** (q - 1) + long**2 * short ** (2 * q - 2) + long * short ** (q + 1)
        parts = 1 if lead == rest else 2 if symmetric else q**2
        return Cost(parts * (work + tuning.MOVE_PRICE * entries / 4), tuning.ENTRY_BYTES * entries)


class Products(NamedTuple):
    """The law of the products over so many variables, less an atom at q^−variables: a part for each leader.

    If the channels are symmetric there is one part, which stands for all its permutations.
    """

    variables: int
    parts: list[Array]


class Bases(list[tuple[Array, list[Array]]]):
    """For each leader, its points and their cardinal functions on each axis. Trivial is one more, last."""

    @property
    def nbytes(self) -> int:
        return sum(basis.nbytes for _, bases in self for basis in bases)


class Grid:
    """Every part is held with its leader's axis first, and then those of the inputs after it, cyclically."""

    def __init__(self, shape: Shape, resolution: Resolution, symmetric: bool) -> None:
        self.q, self.repels, self.symmetric = shape.q, shape.repels, symmetric
        lead, rest = shape.lines(resolution)
        self.lines, self.is_split = [lead, *[rest] * (self.q - 1)], lead != rest
        self.leaders = range(self.q if self.is_split and not symmetric else 1)
        table = functools.cache(
            lambda own, other: own.basis(self._times(other.nodes()[:, None], own.nodes()))
        )
        # tables[y][x][l, i, j]: the cardinal function l at the product of the nodes i and j, on the axis x,
        # where the second law, with the node i, has its leader on the axis y.
        self.tables = [
            [table(own, lead if x == y else rest) for x, own in enumerate(self.lines)] for y in range(self.q)
        ]
        self.nbytes = 2 * self.tables[0][0].nbytes
        self._scalings: dict[tuple[Line, int], Array] = {}

    def _times(self, first: Array, second: Array | float) -> Array:
        return first + second * (1 - first) if self.repels else first * second

    def bases(self, points: Points) -> Bases:
        informative = np.append(np.ptp(points.posteriors, axis=1) > 0, True)
        posteriors = np.vstack([points.posteriors, np.full(self.q, 1 / self.q)])
        if self.symmetric:
            posteriors = -np.sort(-posteriors)
        leaders = posteriors.argmax(axis=1) % len(self.leaders)
        places, found = others(posteriors) if self.repels else posteriors, []
        for leader in self.leaders:
            chosen = np.flatnonzero(informative & (leaders == leader))
            columns = np.roll(places[chosen], -leader, axis=1).T
            found.append((chosen, [line.basis(row) for line, row in zip(self.lines, columns, strict=True)]))
        return Bases(found)

    def of_cloud(self, weights: Array, bases: Bases) -> Products:
        weights = np.append(weights, 0)
        weights[-1] = -sum(weights[chosen].sum() for chosen, _ in bases)
        parts = []
        for chosen, (first, *between, last) in bases:
            terms = first * weights[chosen]
            for basis in between:
                terms = terms[..., None, :] * basis
            parts.append(terms @ last.T)
        return self._products(1, parts)

    def product(self, first: Products, second: Products) -> Products:
        parts = []
        for leader, own, other in zip(self.leaders, first.parts, second.parts, strict=True):
            part = self._scaled(
                own, second.variables
            )  # each law times the other's atom, and then times its law
            part += part if first is second else self._scaled(other, first.variables)
            for tables, law in zip(self.tables, self._seen_from(leader, second), strict=False):
                part += _convolved(own, law, tables)
            parts.append(part)
        return self._products(first.variables + second.variables, parts)

    def _products(self, count: int, parts: list[Array]) -> Products:
        if self.symmetric and self.q > 2:
            orders = 1 + permutations(self.q - 1)
            parts = [np.mean([parts[0].transpose(0, *order) for order in orders], axis=0)]
        return Products(count, parts)

    def _seen_from(self, leader: int, law: Products) -> list[Array]:
        """A law's parts, on the axes of this leader's. The first has its own leader on the first axis."""
        q = self.q
        if not self.symmetric:
            return [law.parts[(leader + y) % q].transpose(np.roll(range(q), y)) for y in self.leaders]
        aligned, crossed = law.parts[0] / q, law.parts[0].swapaxes(0, 1) * (1 - 1 / q)
        return [aligned, crossed] if self.is_split else [aligned + crossed]

    def _scaled(self, part: Array, count: int) -> Array:
        """Times the products of so many Trivial variables."""
        shape, trivial = part.shape, 1 - self.q**-count if self.repels else self.q**-count
        for line in self.lines:
            if (line, count) not in self._scalings:
                self._scalings[line, count] = line.basis(self._times(line.nodes(), trivial)).T
            part = part.reshape(line.along.size, -1).T @ self._scalings[line, count]
        return part.reshape(shape)

    def weights(self, products: Products) -> Array:
        """On the choices of `image`."""
        return np.concatenate([*(part.ravel() for part in products.parts), [1]])

    def image(self, factor: Agreement) -> Image:
        """The posterior at each node of each part, and last Trivial's."""
        least, gap = min(factor.on, factor.off), factor.gap
        nodes = np.stack(np.meshgrid(*(line.nodes() for line in self.lines), indexing="ij"), -1)
        rows = float(factor.outputs * least) + float(factor.outputs * gap) * nodes.reshape(-1, self.q)
        likelihoods = np.vstack(
            [*(np.roll(rows, leader, axis=1) for leader in self.leaders), np.ones(self.q)]
        )
        return Image.of(np.arange(len(likelihoods)), likelihoods, self.symmetric, recurs=True)


def _convolved(first: Array, second: Array, tables: Sequence[Array]) -> Array:
    """The tables take the first axis of one law and the last of the other, and then the axes between."""
    top, *between, bottom = tables
    shared = len(second) * first.shape[-1]
    left = top.reshape(-1, len(first)) @ first.reshape(len(first), -1, first.shape[-1]).transpose(1, 0, 2)
    right = second.reshape(len(second), -1, second.shape[-1]).transpose(1, 0, 2)[:, None] @ bottom
    joint = left.reshape(-1, shared) @ right.reshape(-1, shared).T
    joint = joint.reshape(*first.shape[1:-1], len(top), *second.shape[1:-1], len(bottom))
    for done, table in enumerate(between):
        joint = np.tensordot(joint, table, ((0, len(between) + 1 - done), (2, 1)))
    return np.moveaxis(joint, 1, -1) if between else joint
