"""The initial recovery: k-means on the outlying eigenvectors of a regularised adjacency matrix.

With r² the mean degree and S = D + r² − 1, the Bethe Hessian S − rA is negative exactly where
S^(−1/2) A S^(−1/2) exceeds 1/r. A tree has no eigenvalue beyond ±1/r, so a Chebyshev recurrence on that
interval leaves the noise as it is and amplifies communities of either sign, down to Kesten–Stigum.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from chanalg.api import progress
from chanalg_plugins.sbm import kernels
from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.schedule import in_threads, is_large, split

_MIN_STEPS, _MAX_STEPS = 20, 200
_COUNTING_STEPS = 64  # derived: at dλ² = 1.5 a signal gains √1.5 a step, so it stands out among 1e9 nodes
_CLEAR = 1.06  # derived: an eigenvalue this far out gains as much in half of those steps
_SAMPLE = 500  # points a group on which k-means finds its centres


class Spectrum(NamedTuple):
    """Eigenvalues by falling size, in units of the edge of the noise, and their eigenvectors as columns."""

    values: np.ndarray
    vectors: np.ndarray

    def choose(self, q: int, sign: float) -> tuple[int, ...]:
        """The top eigenvector, and the q − 1 that lie furthest out on this side (0 for either)."""
        top = self.values.argmax()
        reach = sign * self.values if sign else np.abs(self.values)
        reach[top] = np.inf
        return tuple(sorted(np.argsort(-reach, kind="stable")[:q].tolist()))

    def profile(self) -> np.ndarray:
        """The outlying eigenvectors and a constant, so that a row's direction also tells its length."""
        outlying = self.vectors[:, np.abs(self.values) >= min(1, self.values.max())]
        return np.column_stack([outlying, np.full(len(outlying), outlying[:, 0].std())])

    def is_clean(self, q: int) -> bool:
        """Whether it is a block model's: q outliers, those of the groups of one sign, none on a few nodes."""
        values, squares = self.values[1:q], np.square(self.vectors[:, :q].T, order="C")
        supports = squares.sum(axis=1) ** 2 / np.square(squares).sum(axis=1)
        return bool(max(values.min(), -values.max()) > 1 and supports.min() > len(self.vectors) / (20 * q))


def adjacency_product(graph: Graph, scale: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    """target ← scale · (A source) − target."""
    size = len(graph.linked)
    arguments = graph.offsets, graph.neighbours, scale, source, target, kernels.lanes_of(source)
    chunks = split(graph.offsets, 0, size) if is_large(graph) else [(0, size)]
    in_threads(lambda first, last: kernels.multiply(first, last, *arguments), chunks)


def outliers(
    graph: Graph,
    q: int,
    columns: int,
    tolerance: float,
    rng: np.random.Generator,
    most_steps: int = _MAX_STEPS,
) -> Spectrum:
    """Subspace iteration on r S⁻¹A, until the q largest eigenvalues are outside the noise and settled."""
    size, width = len(graph.linked), kernels.padded_width(columns)
    r = np.sqrt(max(graph.degrees.mean(), 2))
    weights = graph.degrees + r * r - 1
    gain = r / np.sqrt(1 - graph.density)  # the noise of a dense graph is narrower
    root, scale = np.sqrt(weights, dtype=np.float32)[:, None], (2 * gain / weights).astype(np.float32)
    current = rng.random((size, width), np.float32) - np.float32(0.5)
    previous = np.zeros_like(current)
    # The top eigenvector grows by up to `gain` a step, and float32 must still see the others.
    stride = int(np.clip(np.log(500) / np.log(gain), 1, 8))
    values = np.zeros(width)
    for steps in range(stride + 1, most_steps, stride + 1):
        progress.report("spectral start")
        for _ in range(stride):
            adjacency_product(graph, scale, current, previous)
            current, previous = previous, current
        following = previous.copy()
        adjacency_product(graph, scale, current, following)
        previous += following  # twice the operator on `current`
        before, (values, rotation) = values, _rayleigh_ritz(current, previous, root)
        previous, current = current @ rotation, following @ rotation
        change = np.abs(np.abs(values) - np.abs(before))[:q].max()
        # Among very many groups, a few are too small to stand out, and BP finds them.
        if steps >= _MIN_STEPS and abs(values[q - 1 - q // 32]) > 1 and change < tolerance:
            break
    return Spectrum(values, previous * root)


def count_outliers(graph: Graph, most: int, rng: np.random.Generator) -> int:
    """How many eigenvalues lie outside the noise, up to `most`. In a block model that is q."""
    columns, steps = 8, _COUNTING_STEPS // 2
    while True:
        values = np.abs(outliers(graph, columns, columns, np.inf, rng, steps).values)
        found = int((values > 1).sum())
        if found > 3 * columns // 4 and columns < most:  # the last columns of a block settle slowly
            columns *= 2
        elif steps < _COUNTING_STEPS and values[1] < _CLEAR:
            steps = _COUNTING_STEPS
        else:
            return min(found, most)


def _rayleigh_ritz(basis: np.ndarray, doubled: np.ndarray, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ritz values, and the matrix that turns the basis into Ritz vectors, orthonormal under S = root²."""
    width = basis.shape[1]
    gram, image = np.zeros((width, width)), np.zeros((width, width))
    for first in range(0, len(basis), 8192):
        rows = slice(first, first + 8192)
        block = basis[rows].astype(float)
        weighted = (block * np.square(root[rows], dtype=float)).T
        gram += weighted @ block
        image += weighted @ doubled[rows] / 2
    lengths, axes = np.linalg.eigh(gram)
    whiten = axes / np.sqrt(np.where(lengths > 1e-12 * lengths[-1], lengths, np.inf))
    values, rotation = np.linalg.eigh(whiten.T @ image @ whiten)
    order = np.argsort(-np.abs(values), kind="stable")
    return values[order], (whiten @ rotation[:, order]).astype(np.float32)


def cluster(vectors: np.ndarray, q: int, rng: np.random.Generator) -> np.ndarray:
    """k-means on the directions of the rows, from the centres that a pivoted QR picks.

    Those are the most nearly orthogonal rows (Damle, Minden and Ying), so no group is missed by chance.
    """
    sample = vectors[rng.choice(len(vectors), min(len(vectors), _SAMPLE * q), replace=False)]
    pivots = qr(sample.T, mode="r", pivoting=True)[1][:q]
    points = _directions(sample)
    centres = points[np.resize(pivots, q)]
    labels = np.full(len(points), -1)
    for _ in range(30):
        before, labels = labels, (points @ centres.T).argmax(axis=1)
        if (before == labels).all():
            break
        centres = _directions(np.eye(q, dtype=np.float32)[labels].T @ points)
    return (vectors @ centres.T).argmax(axis=1)


def _directions(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-30)
