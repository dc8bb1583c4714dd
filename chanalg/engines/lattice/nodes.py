"""The nodes of the quadrature, and the functions that interpolate between them.

Divide a posterior by its largest entry: the others are ratios u in [0, 1]. Each is interpolated by piecewise
polynomials in log(u + floor). The floor is how near to zero the next operation can tell ratios apart, so a
Potts channel needs about ten nodes an axis and a hard constraint a few dozen. Zero is a node.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.multisets import multisets
from chanalg.engines.lattice.resolution import Resolution
from chanalg.mathematics.distributions import Array, Kernel

_NUDGE = 1e-200  # added to a difference, so that a place may be a point


@cached(256)
def chebyshev_points(degree: int) -> Array:
    """On [0, 1], ends included."""
    return np.sin(np.arange(degree + 1) * math.pi / (2 * degree)) ** 2


def cardinal(degree: int, places: Array) -> Array:
    """Lagrange's polynomials for those points, by the barycentric formula, along the axis before the last."""
    terms = places - chebyshev_points(degree)[:, None]
    terms += _NUDGE
    np.reciprocal(terms, out=terms)
    terms[..., 1::2, :] *= -1
    terms[..., ::degree, :] /= 2
    terms /= terms.sum(axis=-2, keepdims=True)
    return terms


class Axis(NamedTuple):
    """Panels of equal width in t = log(1 + u/floor), from u = 0 up, with the given polynomial degrees."""

    floor: float
    degrees: tuple[int, ...]

    @property
    def size(self) -> int:
        return sum(self.degrees) + 1

    @property
    def width(self) -> float:
        return math.log1p(1 / self.floor) / len(self.degrees)

    def ratios(self) -> Array:
        places = [panel + chebyshev_points(degree)[1:] for panel, degree in enumerate(self.degrees)]
        return np.append(self.floor * np.expm1(self.width * np.concatenate([[0], *places])[:-1]), 1.0)

    def basis(self, panel: int, ratios: Array) -> Array:
        """A panel's cardinal functions at ratios inside it, as an array (node, ratio)."""
        return cardinal(self.degrees[panel], np.log1p(ratios[None] / self.floor) / self.width - panel)

    def node_count(self, q: int, symmetric: bool) -> int:
        return math.comb(self.size + q - 2, q - 1) if symmetric else q * self.size ** (q - 1)


def kernel_floor(kernel: Kernel) -> float:
    """The smallest ratio of likelihoods that the kernel can tell from zero."""
    rows = [list(map(float, row)) for row in ([kernel.entries] if kernel.symmetric else kernel.matrix)]
    floor = min(min(row) / max(row) for row in rows)
    base = tuning.FLOOR_STEPS.get(kernel.outputs, tuning.FINE_FLOOR_STEP)
    return base ** min(math.floor(math.log(floor, base)), -1) if floor else 0


@functools.lru_cache(maxsize=1024)
def axis(resolution: Resolution, floor: float) -> Axis:
    """Nodes for functions of π that are analytic down to ratios of −floor.

    The lowest panel resolves ratios far below its floor, and nodes near the edge of the lattice's cell would
    take huge weights of alternating sign, so the floor stops about half-way to e^−period.
    """
    share, coarse_share, coarse_lag = tuning.LOWEST_NODE
    reach = min(share * resolution.period, coarse_share * resolution.period - coarse_lag)
    lowest = 2.0 ** math.floor(-reach / math.log(2))
    depth = resolution.depth + resolution.spare_depth * (floor >= tuning.HARD_FLOOR)
    floor = min(max(floor, lowest), tuning.HIGHEST_FLOOR)
    length = math.log1p(1 / floor)
    panels = math.ceil(length / tuning.PANEL_WIDTH)
    width = length / panels
    degrees = []
    for panel in reversed(range(panels)):
        # A smooth function's features at the ratio u have size u. A deep lattice assumes no such fall.
        below = 0 if resolution.deep else panel * width
        # Chebyshev interpolation converges as exp(−n·asinh(2π/width)).
        smooth = (depth - below) / math.asinh(2 * math.pi / width)
        sharp = resolution.sharpness * width * math.exp(-below / 2)
        degrees.append(max(2, math.ceil(math.hypot(smooth, sharp))))
    return Axis(floor, tuple(degrees))


class Nodes:
    """The posteriors at a tensor of ratios, for each largest input; one of each orbit if symmetric."""

    def __init__(self, q: int, symmetric: bool, along: Axis) -> None:
        self.key = (q, symmetric, along)
        if symmetric:
            indices = multisets(along.size, q - 1).rows
        else:
            indices = np.indices((along.size,) * (q - 1)).reshape(q - 1, -1).T[:, ::-1]
        ratios = along.ratios()[indices]
        likelihoods = np.concatenate(
            [np.insert(ratios, a, 1.0, axis=1) for a in range(1 if symmetric else q)]
        )
        self.totals = likelihoods.sum(axis=1) / q
        self.posteriors = likelihoods / (q * self.totals[:, None])

    def values(self, function: Callable[[Array], Array]) -> Array:
        """In blocks, since a function's temporaries may be many times its argument."""
        blocks = np.array_split(self.posteriors, self.posteriors.size // tuning.BLOCK + 1)
        return np.concatenate([function(block) for block in blocks])

    @functools.cached_property
    def orbit(self) -> Array:
        """The node that stands for each entry of the full tensor."""
        q, symmetric, along = self.key
        if not symmetric:
            return np.arange(len(self.totals))
        orbit = np.array(0)
        for degree in range(1, q):
            orbit = multisets(along.size, degree).raised[orbit]
        return orbit


nodes = cached(48)(Nodes)
