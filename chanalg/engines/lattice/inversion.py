"""From the transform to weights on the nodes.

By Parseval's identity, the average of a function F is Σ over faces and frequencies of Φ(s)·F̂(s), where F̂ is
F's Mellin transform, continued analytically to Re s = 1/m. Where one input is the largest, F is interpolated
by products of functions of the ratios, so F̂ factors and the sum is a chain of small matrix products.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable

import numpy as np

from chanalg.common.memo import Memo, cached
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.faces import Faces
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.nodes import Axis, nodes
from chanalg.mathematics.distributions import Array

_PIECES_AT_ONCE = 8  # keeps the temporaries small
_DUALS_KEPT = 8  # enough for a report
_RANK_CUT = 1e-14  # a smaller singular value, relative to the largest, is rounding


@cached(1)
def _gauss() -> tuple[Array, Array]:
    """Gauss–Legendre points and weights on [0, 1], by Golub and Welsch."""
    k = np.arange(1, tuning.GAUSS_POINTS)
    points, vectors = np.linalg.eigh(np.diag(k / np.sqrt(4.0 * k * k - 1), -1))
    return (points + 1) / 2, vectors[0] ** 2


def _mellin(along: Axis, exponents: Array, depth: float) -> Array:
    """∫₀¹ b(u)·u^(−s−1) du for each s: for b = 1, continued, then for each cardinal function but u=0's."""
    points, weights = _gauss()
    band = np.abs(exponents.imag).max()
    share, margin = tuning.LINEAR_TAIL
    for_band, for_length, for_degree = tuning.PIECE_COSTS
    edges = [share * depth + margin - math.log(along.floor)]  # in −log u
    edges += [-math.log(along.floor * math.expm1(p * along.width)) for p in range(1, len(along.degrees) + 1)]
    transforms, first = np.zeros((along.size, len(exponents)), complex), 0
    for panel, degree in enumerate(along.degrees):
        high, low = edges[panel : panel + 2]
        density = for_band * band + for_length + for_degree * degree / along.width
        pieces = math.ceil((high - low) * density / tuning.GAUSS_POINTS)
        step = (high - low) / pieces
        within = np.exp(np.outer(step * points, exponents)) * (step * weights[:, None])
        for starts in np.array_split(low + step * np.arange(pieces), math.ceil(pieces / _PIECES_AT_ONCE)):
            basis = along.basis(panel, np.exp(-(starts[:, None] + step * points).ravel()))
            kernel = (np.exp(np.outer(starts, exponents))[:, None] * within).reshape(-1, len(exponents))
            transforms[first : first + degree + 1] += (basis @ kernel.view(float)).view(complex)
        first += degree
    tail = np.exp(exponents * edges[0]) / (1 - exponents)
    transforms[: along.degrees[0] + 1] += along.basis(0, np.exp([-edges[0]])) * tail
    transforms[0] = -1 / exponents
    return transforms.T


class Inversion:
    """The linear map from Φ on one lattice of frequencies to weights on one set of nodes."""

    def __init__(self, grid: Frequencies, along: Axis) -> None:
        self.grid, self.nodes = grid, nodes(grid.q, grid.symmetric, along)
        self.shape = (1 if grid.symmetric else grid.q, *(along.size,) * (grid.q - 1))
        self.factors = [self._factors(faces, along) for faces in grid.faces]
        self.targets = [self._targets(faces) for faces in grid.faces]
        # The constant's coefficient is F(0) and a cardinal function's F(u) − F(0), which hides its rounding.
        self.differences = np.eye(along.size)
        self.differences[1:, 0] = -1
        self._duals = Memo(_DUALS_KEPT)
        small = (
            grid.symmetric and grid.q < 4 and grid.count * len(self.nodes.totals) <= tuning.DENSE_INVERSION
        )
        self._matrix = self._dense() if small and len(along.degrees) == 1 else None

    def _factors(self, faces: Faces, along: Axis) -> tuple[Array, Array]:
        """The matrix of each coset, and one for the last product, which also sums over the cosets."""
        size, numerators, resolution = faces.size, faces.numerators, self.grid.resolution
        period = resolution.period_of(size)
        upward = resolution.exponent(size, np.arange(np.abs(numerators).max() + 1))
        full = _mellin(along, upward, min(period, resolution.depth + tuning.DEPTH_LAG))[np.abs(numerators)]
        np.conjugate(full, out=full, where=numerators[:, :, None] < 0)
        copies = size * len(faces.subsets) / faces.views
        conjugates = np.where(2 * numerators % size, 2, 1)[:, :, None]
        return full, copies / (size * period ** (size - 1)) * conjugates * full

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
        """The transpose of `weights`: (D, c) with weights(Φ, mass) @ functions = Re(Φ @ D) + mass·c."""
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
            values = np.column_stack([function(self.nodes.posteriors) for function in functions])
            rows, at_id = self.dual(values)
            return self.grid.taper[:, None] * rows, at_id, values[-1]

        rows, at_id, at_trivial = self._duals.recall(functions, tapered_dual)
        drop = self._drop(shifted)
        moved = ((shifted[: self.grid.count] - drop) @ rows).real + drop * (at_trivial - at_id)
        return (at_trivial + moved).tolist()

    def _drop(self, shifted: Array) -> float:
        """The largest Φ, less 1."""
        return max([shifted.item(index).real for index in self.grid.peaks])

    def weights(self, transform: Array, mass: float) -> Array:
        """Weights on the nodes for a signed channel with this transform and this total mass."""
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


def _compressed(tensors: Array, tables: list[Array]) -> tuple[Array, list[Array]]:
    """The same sums with fewer terms. Where one input is the largest, Pe has rank 2 along every axis."""
    shorter = []
    for table in tables:
        _, singular, rows = np.linalg.svd(
            np.linalg.qr(tensors.reshape(-1, table.shape[2]), mode="r"), full_matrices=False
        )
        basis = rows[singular >= _RANK_CUT * singular[0]].T
        tensors = np.moveaxis(tensors @ basis, -1, 2)
        shorter.append(table @ basis)
    return tensors, shorter


def inversion(grid: Frequencies, along: Axis) -> Inversion:
    """It lives as long as its grid. A cycle would keep both until the next full collection."""
    return grid.derived.recall(along, lambda: Inversion(weakref.proxy(grid), along))
