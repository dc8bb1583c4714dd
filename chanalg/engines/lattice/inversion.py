"""From the transform to weights on the nodes.

By Parseval's identity, the average of a function F is Σ over faces and frequencies of Φ(s)·F̂(s), where F̂ is
F's Mellin transform, continued analytically to Re s = 1/m. Where one input is the largest, F is interpolated
by products of functions of the ratios, so F̂ factors and the sum is a chain of small matrix products.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.lattice.faces import Faces
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.nodes import Axis, nodes

_GAUSS_POINTS = 24
_SMALL = 150_000  # with so few entries, one matrix is quicker than the chain of small ones


@functools.cache
def _gauss() -> tuple[Array, Array]:
    """Gauss–Legendre points and weights on [0, 1], by Golub and Welsch."""
    k = np.arange(1, _GAUSS_POINTS)
    points, vectors = np.linalg.eigh(np.diag(k / np.sqrt(4.0 * k * k - 1), -1))
    return (points + 1) / 2, vectors[0] ** 2


def _mellin(along: Axis, exponents: Array, depth: float) -> Array:
    """∫₀¹ b(u)·u^(−s−1) du for each s: for b = 1, continued, then for each cardinal function but u=0's."""
    points, weights = _gauss()
    band = np.abs(exponents.imag).max()
    edges = [-math.log(along.floor * math.expm1(p * along.width)) for p in range(len(along.degrees), 0, -1)]
    edges.append(0.7 * depth + 4 - math.log(along.floor))  # below this the functions are linear in u
    transforms = np.zeros((along.size, len(exponents)), complex)
    for low, high, degree in zip(edges[:-1], edges[1:], along.degrees[::-1], strict=True):
        pieces = math.ceil((high - low) * (0.6 * band + 4 + 0.5 * degree / along.width) / _GAUSS_POINTS)
        step = (high - low) / pieces
        within = np.exp(np.outer(step * points, exponents)) * (step * weights[:, None])
        for starts in np.array_split(low + step * np.arange(pieces), math.ceil(pieces / 8)):  # in −log u
            basis = along.basis(np.exp(-(starts[:, None] + step * points).ravel()))
            kernel = np.exp(np.outer(starts, exponents))[:, None] * within
            transforms += (basis.T @ kernel.reshape(len(basis), -1).view(float)).view(complex)
    tail = np.exp(exponents * edges[-1]) / (1 - exponents)
    transforms += np.outer(along.basis(np.exp([-edges[-1]])), tail)
    transforms[0] = -1 / exponents
    return transforms.T


class Inversion:
    """The linear map from Φ on one lattice of frequencies to weights on one set of nodes."""

    def __init__(self, grid: Frequencies, along: Axis) -> None:
        self.grid, self.nodes = grid, nodes(grid.q, grid.symmetric, along)
        self.shape = (1 if grid.symmetric else grid.q, *(along.size,) * (grid.q - 1))
        self.factors = [self._factors(faces, along) for faces in grid.faces]
        self.targets = [self._targets(faces) for faces in grid.faces]
        small = grid.symmetric and grid.q < 4 and grid.count * len(self.nodes.totals) <= _SMALL
        self._matrix = self._dense() if small and len(along.degrees) == 1 else None

    def _factors(self, faces: Faces, along: Axis) -> tuple[Array, Array]:
        """The matrix of each coset, and one for the last product, which also sums over the cosets."""
        size, numerators, resolution = faces.size, faces.numerators, self.grid.resolution
        period = resolution.period_of(size)
        upward = resolution.exponent(size, np.arange(np.abs(numerators).max() + 1))
        full = _mellin(along, upward, min(period, resolution.depth + 4))[np.abs(numerators)]
        np.conjugate(full, out=full, where=numerators[:, :, None] < 0)
        # The coefficient of the constant is F(0) and that of a cardinal function F(u) − F(0).
        full[:, :, 0] -= full[:, :, 1:].sum(axis=2)
        copies = size * len(faces.subsets) / faces.views
        conjugates = np.where(2 * numerators % size, 2, 1)[:, :, None]
        return full, copies / (size * period ** (size - 1)) * conjugates * full

    def _targets(self, faces: Faces) -> list[tuple[int | slice, ...]]:
        """Where each view's weights go: inputs outside its face have the ratio 0."""
        views = [(anchor, subset) for subset in faces.subsets.tolist() for anchor in subset]
        return [
            (
                anchor,
                *(slice(None) if i in subset else 0 for i in reversed(range(self.grid.q)) if i != anchor),
            )
            for anchor, subset in views[: faces.views]
        ]

    def _dense(self) -> Array:
        """`smooth_weights` as a matrix on real and imaginary parts, but for the constant."""
        grid, count = self.grid, len(self.nodes.totals)
        units = np.moveaxis(np.diag(self.nodes.totals)[self.nodes.orbit], -1, 0)
        blocks = []
        for faces, (full, last), (target,) in zip(grid.faces, self.factors, self.targets, strict=True):
            orbits = np.bincount(faces.slots.ravel(), minlength=2 * faces.count)[: 2 * faces.count]
            share = orbits.reshape(2, -1).sum(axis=0) / len(faces.places)
            batches = np.array_split(
                units[:, *target[1:]], faces.slots.size * count // 2**15 + 1
            )  # for the cache
            sums = [faces.expand(batch, [last, full][: faces.size - 1]) for batch in batches]
            blocks.append(share[:, None] * np.concatenate(sums, axis=1))
        rows = grid.taper[:, None] * np.concatenate(blocks)
        rows[0] += np.eye(count)[-1] - rows.sum(axis=0).real - grid.q * units.reshape(count, -1)[:, 0]
        return rows.T.conj().copy().view(float)

    def smooth_weights(self, shifted: Array) -> Array:
        """Weights from Φ − 1. An atom at Trivial is set aside, so errors scale with the distance from it."""
        if self._matrix is not None:
            weights = self._matrix @ shifted.view(float)
        else:
            drop = max([shifted.item(index).real for index in self.grid.peaks])
            weights = self.weights(self.grid.taper * (shifted - drop), -drop)
            weights[-1] += drop
        weights[-1] += 1
        return weights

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
        return np.bincount(self.nodes.orbit.ravel(), masses.ravel()) * self.nodes.totals


inversion = functools.lru_cache(maxsize=96)(Inversion)
