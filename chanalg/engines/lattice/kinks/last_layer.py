"""How a channel was combined from clouds, since the last kernel or operator.

★ and mixtures treat each frequency alone, so this layer can be repeated at frequencies beyond the band.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from chanalg.engines.lattice.arrivals import slope_and_offset
from chanalg.engines.lattice.kinks import tuning
from chanalg.engines.lattice.tuning import BLOCK, TINIEST
from chanalg.engines.lattice.values import Cloud, Spectrum, Value, bounded, logs_from_shifted
from chanalg.mathematics.distributions import Array, Real


class Recipe(NamedTuple):
    """`combine` takes log Φ of each part, and gives that of the whole.

    If it is `tilted`, it takes the Line first.
    """

    parts: Sequence[Value]
    combine: Callable[..., Array]
    tilted: bool = False


class Line(NamedTuple):
    """The frequencies k = coarse[i] + fine[j] on the face of two inputs, or on all such faces if None."""

    pair: tuple[int, int] | None
    coarse: Array
    fine: Array


def mixed_logs(weights: Sequence[Real], *logs: Array) -> Array:
    largest = np.max(np.real(logs), axis=0)
    return largest + logs_from_shifted(np.tensordot(np.array(weights, float), np.expm1(logs - largest), 1))


def arrived_logs(rates: Sequence[Real], line: Line, logs: Array) -> Array:
    assert line.pair  # such a channel is asymmetric
    exponents = 1 / 2 + np.multiply.outer(np.add.outer(line.coarse, line.fine).ravel(), [1j, -1j])
    slope, offset = slope_and_offset([rates[x] for x in line.pair], exponents).reshape(2, *logs.shape)
    return slope * np.expm1(logs) + offset


class LastLayer(WeakKeyDictionary[Value, Recipe]):
    """The recipe of each spectrum that is still in use."""

    def moduli(self, value: Value, less: Value | float, line: Line) -> Array:
        """|Φ − the Φ of `less`, which may be a constant| along a line, as an array (coarse, fine)."""

        @functools.cache
        def logs(part: Value) -> Array:
            if recipe := self.get(part):
                return bounded(recipe.combine(*[line] * recipe.tilted, *map(logs, recipe.parts)))
            return _of_cloud(part, line) if isinstance(part, Cloud) else _carried_on(part, line)

        return np.abs(np.exp(logs(value)) - (less if isinstance(less, float) else np.exp(logs(less))))


def _of_cloud(cloud: Cloud, line: Line) -> Array:
    """Φ − 1 = q·E[√(ab)·(a/b)^ik − (a + b)/2]."""
    pairs = np.transpose([line.pair]) if line.pair else np.array(np.triu_indices(cloud.q, 1))
    first, second = cloud.points.posteriors.T[pairs].reshape(2, -1) + TINIEST
    weights = np.tile(cloud.weights, pairs.shape[1]) * (cloud.q / pairs.shape[1])
    tilted, gaps = weights * np.sqrt(first) * np.sqrt(second), np.log(first / second)
    is_long = len(line.fine) > 1 and len(gaps) * len(line.fine) > tuning.SCAN_BINS
    shifted = (_binned_sums if is_long else _sums)(tilted, gaps, line) - weights @ (first + second) / 2
    return logs_from_shifted(shifted if line.pair else shifted.real.astype(complex))


def _sums(masses: Array, gaps: Array, line: Line) -> Array:
    """Σ mass·exp(ik·gap), in which the factors of the two parts of k multiply."""
    blocks = len(gaps) * max(len(line.coarse), len(line.fine)) // BLOCK + 1
    sums = np.zeros((len(line.coarse), len(line.fine)), complex)
    for part, some in zip(np.array_split(masses, blocks), np.array_split(gaps, blocks), strict=True):
        sums += part * np.exp(1j * np.outer(line.coarse, some)) @ np.exp(1j * np.outer(some, line.fine))
    return sums


def _binned_sums(masses: Array, gaps: Array, line: Line) -> Array:
    """The same on a line with even steps, by one FFT. Each mass is shared between two bins."""
    count, terms = tuning.SCAN_BINS, masses * np.exp(1j * line.coarse[0] * gaps)
    below, share = np.divmod(gaps * (line.fine[1] * count / (2 * math.pi)), 1)
    bins = np.zeros(count, complex)
    np.add.at(bins, below.astype(int) % count, terms * (1 - share))
    np.add.at(bins, (below.astype(int) + 1) % count, terms * share)
    sums = np.fft.ifft(bins, norm="forward")[: len(line.coarse) * len(line.fine)]
    return sums.reshape(len(line.coarse), -1)


def _carried_on(spectrum: Spectrum, line: Line) -> Array:
    """A spectrum with no cloud is taken to stay as high as it is at the edge of its band."""
    radii = spectrum.grid.radii[: spectrum.grid.pair_count]
    edge = spectrum.logs.real[: len(radii)][radii >= tuning.SEEN_HARMONIC * radii.max()]
    return np.full((len(line.coarse), len(line.fine)), edge.max(), complex)
