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
from chanalg.engines.lattice.frequencies import Face, Frequencies
from chanalg.engines.lattice.nodes import Axis, nodes

_GAUSS_POINTS = 24
_FEW = 128  # with so few frequencies, one matrix is quicker than the chain of small ones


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
        factors = {len(face.others) + 1: face for face in grid.faces}
        self.factors = {size: self._factors(face, along) for size, face in factors.items()}
        self.places = [
            (
                face.anchor,
                *(slice(None) if i in face.others else 0 for i in range(grid.q) if i != face.anchor),
            )
            for face in grid.faces
        ]
        # The coefficient of the constant is F(0) and that of a cardinal function F(u) − F(0).
        self.differences = np.eye(along.size)
        self.differences[1:, 0] = -1
        self._matrix: Array | None = None
        if grid.symmetric and grid.count <= _FEW and len(along.degrees) == 1:
            units = np.eye(2 * grid.count).view(complex)
            self._matrix = np.array([self.smooth_weights(unit) for unit in units])
            self._matrix[:, -1] -= 1

    def _factors(self, face: Face, along: Axis) -> tuple[Array, Array]:
        """The matrices for a full axis, by coset, and for the last, which stands for its conjugates too."""
        size, length = face.numerators.shape
        resolution = self.grid.resolution
        period = resolution.period_of(size)
        upward = 1 / size + 1j * resolution.unit(size) * np.arange(size * length // 2 + 1)
        full = _mellin(along, upward, min(period, resolution.depth + 4))[np.abs(face.numerators)]
        np.conjugate(full, out=full, where=face.numerators[:, :, None] < 0)
        scale = face.copies / (size * period ** (size - 1)) * np.where(face.numerators == 0, 1, 2)
        return full, (scale[:, :, None] * full)[:, length // 2 :].reshape(-1, along.size)

    def smooth_weights(self, shifted: Array) -> Array:
        """Weights from Φ − 1. An atom at Trivial is set aside, so errors scale with the distance from it."""
        if self._matrix is not None:
            weights = shifted.view(float) @ self._matrix
        else:
            drop = max([shifted.item(index).real for index in self.grid.peaks])
            weights = self.weights(self.grid.taper * (shifted - drop), -drop)
            weights[-1] += drop
        weights[-1] += 1
        return weights

    def weights(self, transform: Array, mass: float) -> Array:
        """Weights on the nodes for a signed channel with this transform and this total mass."""
        extended = np.concatenate([transform, transform.conj(), (0,)])
        coefficients = np.zeros(self.shape)
        coefficients.reshape(len(coefficients), -1)[:, 0] = mass * self.grid.q / len(coefficients)
        for face, place in zip(self.grid.faces, self.places, strict=True):
            size = len(face.others) + 1
            full, last = self.factors[size]
            tensor = extended.take(face.slots)
            if size > 2:
                tensor = tensor @ full
            if face.fibres is not None:
                tensor = tensor.reshape(-1, full.shape[2]).take(face.fibres, axis=0)
            for _ in range(size - 3):
                tensor = tensor.reshape(size, full.shape[1], -1).transpose(0, 2, 1) @ full
            target = coefficients[place]
            target += (tensor.reshape(len(last), -1).T @ last).real.reshape(target.shape)
        for _ in self.shape[1:]:
            moved = coefficients.reshape(self.shape[0], self.shape[1], -1).transpose(0, 2, 1)
            coefficients = moved @ self.differences
        masses: Array = coefficients.ravel()
        if self.grid.symmetric and self.grid.q > 2:
            masses = np.bincount(self.nodes.orbit.ravel(), masses)
        return masses * self.nodes.totals


inversion = functools.lru_cache(maxsize=96)(Inversion)
