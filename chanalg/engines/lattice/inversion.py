"""From the transform to weights on the nodes.

By Parseval's identity, the average of a function F is Σ over faces and frequencies of Φ(s)·F̂(s), where F̂ is
F's Mellin transform, continued analytically to Re s = 1/m. Where one input is the largest, F is interpolated
by products of functions of the ratios, so F̂ factors and the sum is a chain of small matrix products.
"""

from __future__ import annotations

import math
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import Memo
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.faces import Faces, Frame
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.mellin import mellin
from chanalg.engines.lattice.multisets import PrefixTree, multiset_count, multisets
from chanalg.engines.lattice.nodes import Axis, axis, nodes
from chanalg.mathematics.distributions import Array

_DUALS_KEPT = 8  # enough for a report
_RANK_CUT = 1e-14  # a smaller singular value, relative to the largest, is rounding


class Inversion(ABC):
    """The linear map from Φ on one lattice of frequencies to weights on one set of nodes."""

    def __init__(self, grid: Frequencies, along: Axis) -> None:
        self.grid, self.along, self.nodes = grid, along, nodes(grid.q, grid.symmetric, along)
        # The constant's coefficient is F(0) and a cardinal function's F(u) − F(0), which hides its rounding.
        self.differences = np.eye(along.size)
        self.differences[1:, 0] = -1
        self._duals = Memo(_DUALS_KEPT)
        self._matrix: Array | None = None

    @staticmethod
    def of(grid: Frequencies, along: Axis) -> Inversion:
        return (_OnOrbits if grid.by_orbits else _OnTensors)(grid, along)

    @abstractmethod
    def weights(self, transform: Array, mass: float) -> Array:
        """Weights on the nodes for a signed channel with this transform and this total mass."""

    @abstractmethod
    def dual(self, functions: Array) -> tuple[Array, Array]:
        """The transpose of `weights`: (D, c) with weights(Φ, mass) @ functions = Re(Φ @ D) + mass·c."""

    def _table(self, faces: Frame) -> tuple[Array, float]:
        """The Mellin transforms as an array (coset, entry, node), and the factor on each view's sum."""
        size, numerators, resolution = faces.size, faces.numerators, faces.resolution
        period = resolution.period_of(size)
        upward = resolution.exponent(size, np.arange(np.abs(numerators).max() + 1))
        table = mellin(self.along, upward)[np.abs(numerators)]
        np.conjugate(table, out=table, where=numerators[:, :, None] < 0)
        return table, len(faces.subsets) / faces.views / period ** (size - 1)

    def smooth_weights(self, shifted: Array) -> Array:
        """Weights from Φ − 1. An atom at Trivial is set aside, so errors scale with the distance from it."""
        shifted = shifted[: self.grid.count]
        if self._matrix is not None:
            weights = self._matrix.dot(shifted.view(float))
        else:
            drop = self._drop(shifted)
            weights = self.weights(self.grid.taper * (shifted - drop), -drop)
            weights[-1] += drop
        weights[-1] += 1
        return weights

    def averages(self, functions: tuple[Callable[[Array], Array], ...], shifted: Array) -> list[float]:
        """What `smooth_weights` would give for these functions of π, without finding the weights."""

        def tapered_dual() -> tuple[Array, Array, Array]:
            values = np.column_stack([self.nodes.values(function) for function in functions])
            rows, at_id = self.dual(values)
            if self.grid.symmetric and not self.grid.resolution.deep:
                for column, function in zip(rows.T, functions, strict=True):
                    self._deepen_pairs(column, function)
            return self.grid.taper[:, None] * rows, at_id, values[-1]

        rows, at_id, at_trivial = self._duals.recall(functions, tapered_dual)
        drop = self._drop(shifted)
        moved = ((shifted[: self.grid.count] - drop) @ rows).real + drop * (at_trivial - at_id)
        return (at_trivial + moved).tolist()

    def _deepen_pairs(self, dual: Array, function: Callable[[Array], Array]) -> None:
        """Find it anew on the faces of two inputs, from far lower ratios. Only they feel the u·log u in C.

        A function that is steeper at 0, such as √u, would alias from there, and is left as it is.
        """
        grid, level = self.grid, self.grid.resolution.level
        depth = level * tuning.SMOOTH_DECAY / grid.resolution.decay
        along = axis(grid.resolution._replace(period=tuning.PAIR_REACH * level, depth=depth), 0)
        likelihoods = np.zeros((along.size, grid.q))
        likelihoods[:, 0], likelihoods[:, -1] = 1, along.ratios()
        totals = likelihoods.sum(axis=1)
        values = totals * function(likelihoods / totals[:, None])
        values[1:] -= values[0]
        if abs(values[1]) <= tuning.STEEPEST * level * likelihoods[1, -1] * np.abs(values).max():
            numerators = grid.faces[0].rows[:, 0]
            transforms = mellin(along, grid.resolution.exponent(2, numerators)).real @ values
            scale = (grid.q - 1) / 2 / grid.resolution.pair_period
            dual[: grid.pair_count] = scale * np.where(numerators, 2, 1) * transforms

    def _drop(self, shifted: Array) -> float:
        """The weight of the atom that is set aside, less 1: the largest Φ.

        A band's outer lattice aliases all fine structure, that atom's too, so there it is the true one's.
        """
        if inner := self.grid.resolution.inner_band:
            pairs = slice(self.grid.pair_count)
            return float(shifted[pairs].real[self.grid.radii[pairs] > inner].mean())
        return max([shifted.item(index).real for index in self.grid.peaks])


class _OnTensors(Inversion):
    def __init__(self, grid: Frequencies, along: Axis) -> None:
        super().__init__(grid, along)
        self.shape = (1 if grid.symmetric else grid.q, *(along.size,) * (grid.q - 1))
        self.factors = [self._factors(faces) for faces in grid.faces]
        self.targets = [self._targets(faces) for faces in grid.faces]
        small = grid.count * len(self.nodes.totals) <= tuning.DENSE_INVERSION
        if small and grid.symmetric and grid.q < 4 and len(along.degrees) == 1:
            self._matrix = self._dense()

    def _factors(self, faces: Faces) -> tuple[Array, Array]:
        """The matrix of each coset, and one for the last product, which also sums over the cosets."""
        table, scale = self._table(faces)
        conjugates = np.where(2 * faces.numerators % faces.size, 2, 1)[:, :, None]
        return table, scale * conjugates * table

    def _targets(self, faces: Faces) -> list[tuple[int | slice, ...]]:
        """Where each view's weights go: inputs outside its face have the ratio 0."""
        views = [(reference, subset) for subset in faces.subsets.tolist() for reference in subset]
        return [
            (
                reference,
                *(slice(None) if i in subset else 0 for i in reversed(range(self.grid.q)) if i != reference),
            )
            for reference, subset in views[: faces.views]
        ]

    def _along_axes(self, tensors: Array, matrix: Array) -> Array:
        """The matrix applied to the axis of each ratio."""
        shape, count = tensors.shape, math.prod(self.shape[1:])
        for _ in self.shape[1:]:
            tensors = tensors.reshape(-1, len(matrix), count // len(matrix)).transpose(0, 2, 1) @ matrix
        return tensors.reshape(shape)

    def dual(self, functions: Array) -> tuple[Array, Array]:
        grid, blocks = self.grid, []
        values = (functions.T * self.nodes.totals)[:, self.nodes.orbit.reshape(self.shape)]
        values = self._along_axes(values, self.differences.T)
        for faces, (full, last), targets in zip(grid.faces, self.factors, self.targets, strict=True):
            tensors, tables = np.array([values[:, *t] for t in targets]), [last, *[full] * (faces.size - 2)]
            if len(values) == 1:
                tensors, tables = _compressed(tensors, tables)
            batches = np.array_split(
                tensors, min(len(values), faces.slots.size * len(values) // tuning.CACHED + 1), 1
            )
            sums = np.concatenate([faces.expand(batch, tables) for batch in batches], axis=1)
            blocks.append(faces.repeats()[:, None] * sums)
        corners = values.reshape(len(values), self.shape[0], -1)[:, :, 0]
        return np.concatenate(blocks), grid.q * corners.mean(axis=1)

    def _dense(self) -> Array:
        """`smooth_weights` as a matrix on real and imaginary parts, but for the constant."""
        units = np.eye(len(self.nodes.totals))
        rows, constant = self.dual(units)
        rows *= self.grid.taper[:, None]
        rows[0] += units[-1] - rows.sum(axis=0).real - constant
        return rows.T.conj().copy().view(float)

    def weights(self, transform: Array, mass: float) -> Array:
        grid, masses = self.grid, np.zeros(self.shape)
        masses.reshape(len(masses), -1)[:, 0] = mass * grid.q / len(masses)
        for faces, run, factors, targets in zip(
            grid.faces, grid.runs, self.factors, self.targets, strict=True
        ):
            views = faces.contract(transform[run], *factors).reshape(-1, *self.shape[1 : faces.size])
            for view, target in zip(views, targets, strict=True):
                masses[target] += view
        masses = self._along_axes(masses, self.differences)
        return np.bincount(self.nodes.orbit.ravel(), masses.ravel()) * self.nodes.totals


class _OnOrbits(Inversion):
    """The reference input is the first term of each table. Inputs outside a face have the ratio 0."""

    def __init__(self, grid: Frequencies, along: Axis) -> None:
        super().__init__(grid, along)
        tables, self.scales = zip(*map(self._table, grid.faces), strict=True)
        self.tables = [table @ self.differences for table in tables]

    def weights(self, transform: Array, mass: float) -> Array:
        grid, terms, masses = self.grid, self.along.size, np.zeros(len(self.nodes.totals))
        masses[0] = mass * grid.q
        for faces, run, table, scale in zip(grid.faces, grid.runs, self.tables, self.scales, strict=True):
            tensor = faces.contract(transform[run], _with_reference(table))[_referred(terms, faces.size)]
            orders = math.factorial(faces.size - 1) / multisets(terms, faces.size - 1).repeats
            masses[: len(tensor)] += scale * orders * tensor
        return masses * self.nodes.totals

    def dual(self, functions: Array) -> tuple[Array, Array]:
        values = functions.T * self.nodes.totals
        return np.column_stack([self._dual(column) for column in values]), self.grid.q * values[:, 0]

    def _dual(self, values: Array) -> Array:
        grid, blocks = self.grid, []
        basis = _row_space(values[multisets(self.along.size, grid.q - 1).raised])
        terms = basis.shape[1]
        if multiset_count(terms + 1, grid.q) > tuning.LARGEST_TENSOR:
            raise Unsupported("this measure is too far from a short sum of products for so many inputs")
        for faces, table, scale in zip(grid.faces, self.tables, self.scales, strict=True):
            on_face = values[None, : multiset_count(self.along.size, faces.size - 1)]
            compressed = PrefixTree(multisets(terms, faces.size - 1).rows).expand(on_face, basis.T)
            tensor = np.zeros(multiset_count(terms + 1, faces.size))
            tensor[_referred(terms, faces.size)] = scale / faces.size * compressed
            blocks.append(faces.repeats * faces.expand(tensor, _with_reference(table @ basis)))
        return np.concatenate(blocks)


def _with_reference(table: Array) -> Array:
    return np.concatenate([np.ones_like(table[..., :1]), table], axis=2)


def _referred(terms: int, size: int) -> slice:
    """The multisets that hold the reference just once, beside some of so many other terms."""
    return slice(multiset_count(terms + 1, size - 2), multiset_count(terms + 1, size - 1))


def _row_space(matrix: Array) -> Array:
    """An orthonormal basis, in columns."""
    blocks = np.array_split(matrix, matrix.size // tuning.BLOCK + 1)
    triangles = np.concatenate([np.linalg.qr(block, mode="r") for block in blocks])
    _, singular, rows = np.linalg.svd(triangles, full_matrices=False)
    return rows[singular >= _RANK_CUT * singular[0]].T


def _compressed(tensors: Array, tables: list[Array]) -> tuple[Array, list[Array]]:
    """The same sums with fewer terms. Where one input is the largest, Pe has rank 2 along every axis."""
    shorter = []
    for table in tables:
        basis = _row_space(tensors.reshape(-1, table.shape[2]))
        tensors = np.moveaxis(tensors @ basis, -1, 2)
        shorter.append(table @ basis)
    return tensors, shorter


def inversion(grid: Frequencies, along: Axis) -> Inversion:
    """It lives as long as its grid. A cycle would keep both until the next full collection."""
    return grid.derived.recall(along, lambda: Inversion.of(weakref.proxy(grid), along))
