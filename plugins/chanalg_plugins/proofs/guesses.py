"""The free choices of a proof, made in plain floating point. A bad one can only make the proof fail."""

from __future__ import annotations

import math
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]

# All of these were set by trial on the claims of benchmarks/proofs.py.
LEVELS = 3
USELESS_RADIUS = 0.25  # of the first average of a state, whose whole range is about 1
_SETTLED_SHARE = 0.003  # an orbit has settled when a step moves it by this share of its radius
_AXES = 24
_RELEVANCE = 2.0  # a moment matters as exp(−this·‖k‖)
_EXCESS = {2: 3, 3: 3, 4: 2}  # by q: how much sharper than the noise the sharpest probe is
_LEAST_COMPONENT = 3e-14  # a smaller one is mostly rounding
_RIDGE = 1e-5
_SUBSPACE_STEPS = 60
_SPARE = 0.03  # the share by which a region is made larger than it needs to be
_SLACK = 0.01
# By q and level: the period, the band, −log of the grid's truncation, and the fewest probes on an edge.
_LEVELS = {
    2: ((30, 9, 50, 16), (34, 11, 60, 20), (36, 15, 70, 24)),
    3: ((21, 6, 36, 9), (25, 7.5, 42, 10), (29, 9.5, 48, 12)),
    4: ((19, 5, 29, 4), (22, 6.5, 34, 5), (23, 8, 36, 6)),
}
# (ε, p, caution): misfits near Trivial are weighed against (ε + chi2)^p, for weak and for very weak channels.
_WEIGHTS = ((0.3, 4, 1.0), (0.03, 2, 5.0))
_MOST_NODES = {2: 400, 3: 110, 4: 32}  # a budget: these keep the memory under 4 GiB
_POTENTIAL_NODES = (24, 24, 21)  # likewise, by level, at q = 4
_MOST_PROBES = {2: 80, 3: 28, 4: 12}


class Resolution(NamedTuple):
    """The period T; the ‖k‖ up to which moments are followed, and listed; and three counts along an edge."""

    period: int
    band: float
    reach: float
    nodes: int
    probes: int
    potential_nodes: int
    weights: tuple[tuple[float, int, float], ...]


def resolution(q: int, strength: float, level: int) -> Resolution:
    period, band, decay, least_probes = _LEVELS[q][level]
    floor = contrast(q, strength)
    gain = math.asinh(5.5 / math.log1p(max(4 / 3 * _EXCESS[q] / floor, 2)))  # log ρ of Lemma 5
    nodes = min(math.ceil(decay / gain), _MOST_NODES[q])
    count = min(least_probes + math.ceil(-1.5 * math.log(floor)), _MOST_PROBES[q])
    return Resolution(
        period,
        band,
        band + 3,
        nodes,
        count,
        min(nodes, _POTENTIAL_NODES[level]) if q == 4 else nodes * 4 // 3,
        _WEIGHTS if level == LEVELS - 1 else (),
    )


def contrast(q: int, strength: float) -> float:
    """The least entry of Potts(λ) over its largest."""
    smallest, largest = sorted([1 - strength, 1 + (q - 1) * strength])
    return max(smallest / largest, 1e-9)


def probes(q: int, strength: float, size: int) -> Array:
    """Whole numbers in the proportions of each a.

    They fill a simplex a little larger than that of the rows of Potts(λ), which keeps the basis well
    conditioned, and crowd towards its faces, where b_s(y) is singular.
    """
    floor = contrast(q, strength)
    ratios = floor * np.expm1(np.log1p(1 / floor) * np.sin(np.linspace(0, np.pi / 2, size)) ** 2)
    shares = np.array([(*rest, 1) for rest in combinations_with_replacement(ratios, q - 1)])
    least, sums = floor / _EXCESS[q], shares.sum(axis=1, keepdims=True)
    points = least * sums + (1 - least) * shares if strength > 0 else sums - (1 - least) * shares
    return np.rint(points * 2**40).astype(np.int64)


def basis(values: Array, moments: Array, norms: Array) -> Array:
    """The principal components of `values`, each scaled by its share in the moments that matter."""
    left, singular, right = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    kept = singular > _LEAST_COMPONENT * np.sqrt(values.size)
    targets = ((left - left.mean(axis=0))[:, kept].T @ moments.view(float)).view(complex)
    shares = np.linalg.norm(targets * np.exp(-_RELEVANCE * norms), axis=1) + _LEAST_COMPONENT
    return right[kept].T / singular[kept] * shares


def fit(functions: Array, targets: Array) -> Array:
    orthogonal, triangle = np.linalg.qr(functions)
    pairs = np.ascontiguousarray(targets, complex).view(float)
    return np.ascontiguousarray(np.linalg.solve(triangle, orthogonal.T @ pairs)).view(complex)


def weighted_fit(
    shape: tuple[float, int, float], points: Array, functions: Array, targets: Array, errors: Array
) -> tuple[Array, Array]:
    """Fits that are best near Trivial and lean little on the averages with large `errors`; and that of W."""
    offset, power, caution = shape
    weight = (1 + ((points**2).mean(axis=1, keepdims=True) - 1) / offset) ** power
    scales = 3 / np.sqrt(len(points)) / weight
    orthogonal, triangle = np.linalg.qr(
        np.vstack([functions * scales, np.diag(np.append(0, caution * errors))])
    )
    solver = np.linalg.solve(triangle, (orthogonal[: len(points)] * scales).T)
    return (solver @ targets.view(float)).view(complex), solver @ weight


def axes(generators: Array) -> Array:
    """Orthonormal axes along the longest generators."""
    return np.linalg.svd(generators, full_matrices=False)[2][:_AXES]


def slow_axes(images: Array, radii: Array) -> Array:
    """Axes in which a step is nearly triangular, by subspace iteration. It took a box's sides to `images`."""
    jacobian = images[: len(radii)] / radii[:, None]
    columns = axes(jacobian).T
    for _ in range(_SUBSPACE_STEPS):
        columns = np.linalg.qr(jacobian.T @ columns)[0]
    return columns.T


def enlarged(radii: Array, needed: Array, images: Array, directions: Array) -> Array:
    """Radii that would just be enough, if the step that took a region's sides to `images` were linear."""
    sides = images[: len(radii)] / radii[:, None]
    along = sides @ directions.T
    gains = np.abs(np.hstack([along, sides - along @ directions])).T
    room = 1 - np.abs(np.linalg.eigvals(gains)).max()
    if room <= 0:
        return radii + np.inf
    wanting = np.maximum(needed - radii * (1 - _SPARE * room), 0)
    return radii + np.maximum(np.linalg.solve(np.eye(len(radii)) - gains, wanting), wanting)


def settled(previous: Any, states: Any, thinning: float = 1) -> bool:
    """Whether to stop following an orbit, from two zonotopes in a row. A range of d will blur it anyway."""
    motion = np.abs(states.centre.mid - previous.centre.mid)
    return bool(np.all(motion <= _SETTLED_SHARE * states.hull.radius + _SLACK * (1 - thinning)))


def potential(curvatures: Array) -> Array:
    """Small coefficients for the columns, whose sum is nearly 1 in every row."""
    left, singular, right = np.linalg.svd(curvatures / np.sqrt(len(curvatures)), full_matrices=False)
    return (left.sum(axis=0) / np.sqrt(len(left)) * singular / (singular**2 + _RIDGE**2)) @ right
