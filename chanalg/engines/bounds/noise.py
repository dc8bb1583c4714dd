"""How far a product by the Fourier transform can be from the exact one (Lemma 6 of docs/bounds.md).

A spectrum is measured by its Euclidean norm over √(the points of the lattice), which is its chart's norm.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import EPSILON, rings
from chanalg.engines.bounds.looks import Looks
from chanalg.engines.bounds.window import Lattice
from chanalg.mathematics.distributions import Array

_GOLDEN = 1.6181  # at least the norm of the map that adds one entry of a vector to another


class Doubt(NamedTuple):
    """Of one factor: the `error` of its look's finite spectrum, and what its generating function g does."""

    error: float
    largest: float  # |g|
    steepest: float  # |g′|
    mean_slope: float  # the root mean square of |g′| over the spectrum, or else `steepest`
    roundings: float  # of g's own value

    @classmethod
    def of(cls, chart: Array, spectrum: Array, looks: Looks, lattice: Lattice) -> Doubt:
        axes, points = chart.ndim, lattice.period**chart.ndim
        terms = math.factorial(axes + 1) * 2**axes  # the most that are added into one entry of the chart
        roundings = terms + 2 * lattice.roundings(lattice.cap, axes) + _transform(lattice, axes) + 12
        error = EPSILON / 2 * roundings * _norm(chart)
        width = (float(chart.sum()) if lattice.tilt else 1) / tuning.RINGS
        radii = width * np.arange(1, tuning.RINGS + 1) * (1 + tuning.LOOSE_SLACK)
        values, slopes = looks.envelope(radii + 2 * math.sqrt(points) * _GOLDEN**axes * error)
        mean_slope = slopes[-1]
        if points * error * mean_slope > tuning.HARMLESS_NOISE * lattice.step**2:
            squares = np.sum(rings(spectrum.ravel(), width, tuning.RINGS) * slopes**2)
            mean_slope = math.sqrt(2 * squares / points)  # half of the spectrum is held
        return cls(error, values[-1], slopes[-1], mean_slope, looks.roundings + 3)


def noise(doubts: Sequence[Doubt], spectrum: Array, lattice: Lattice) -> Array:
    """The error in one entry of the chart of this product, by its number of likelihoods that are 0."""
    axes = spectrum.ndim
    norm = math.sqrt(2 / lattice.period**axes) * _norm(spectrum.view(float))
    roundings = _transform(lattice, axes) + sum(doubt.roundings for doubt in doubts)
    errors = np.full(axes + 1, EPSILON / 2 * roundings * norm)
    scales, gains = lattice.period ** (np.arange(axes + 1) / 2), _GOLDEN ** np.arange(axes + 1)
    for place, doubt in enumerate(doubts):
        others = math.prod(other.largest for index, other in enumerate(doubts) if index != place)
        errors += gains * doubt.error * others * np.minimum(doubt.steepest, scales * doubt.mean_slope)
    return scales * (tuning.LOOSE_FACTOR * gains * errors + tuning.LEAST_NOISE)


def _transform(lattice: Lattice, axes: int) -> float:
    """The roundings of a transform along every axis."""
    return axes * (tuning.TRANSFORM_ROUNDINGS * math.log2(lattice.period) + 4)


def _norm(values: Array) -> float:
    return math.sqrt(np.einsum("i,i", values.ravel(), values.ravel()))  # BLAS would vary with its threads
