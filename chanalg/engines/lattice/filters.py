"""Reading a measure with a kink from a spectrum, through a filter that is exact for ties."""

from __future__ import annotations

import functools
import math

import numpy as np

from chanalg.definitions import Measure
from chanalg.distributions import Array
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.inversion import Inversion
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.values import Spectrum

_NARROWINGS = (1.25, 1.55, 2.0)  # the narrower bands whose answers give the error


@functools.cache
def _boost() -> float:
    radii = (np.arange(2000) + 0.5) / 2000
    fall = np.exp(-7 * radii**8)
    return float((np.mean((1 - fall) / radii**2) + 1) / np.mean(fall * radii**6))


def _window(radii: Array) -> Array:
    """Flat near 0, nil beyond 1, and with ∫(1 − w)/r² = 0, so that mass exactly on a kink adds no error."""
    eighth = np.minimum(radii, 2) ** 8
    return np.exp(-7 * eighth) * (1 + _boost() * eighth)


def _filters(grid: Frequencies, measure: Measure) -> tuple[Array, float]:
    """The measure's weights on Φ through the whole band and each narrower one, and its constant."""
    inverse = Inversion(grid, axis(grid.resolution, 0))
    dual, constant = inverse.dual(measure.function(inverse.nodes.posteriors)[:, None])
    windows = _window(np.outer((1, *_NARROWINGS), grid.radii / grid.resolution.band))
    return windows * dual.T, float(constant[0])


def filtered(spectrum: Spectrum, measure: Measure, finest_scale: float) -> tuple[float, float]:
    """The measure through the whole band, and its error from what narrower bands give."""
    grid, band = spectrum.grid, spectrum.grid.resolution.band
    filters, constant = grid.derived.recall(measure, lambda: _filters(grid, measure))
    transform = np.exp(spectrum.logs[: grid.count])
    value, *narrower = ((filters @ transform).real + constant).tolist()
    changes = np.abs(np.array(narrower) - value)
    error = 3 * float((changes / np.array(_NARROWINGS) ** 1.5).max())
    if finest_scale * band < 3:
        # Mass w at a distance δ ≪ 1/band from a kink counts as w·δ, but shows as only w·δ²·band.
        outer = transform[: grid.pair_count][grid.radii[: grid.pair_count] > band / 2]
        error += 2 * math.sqrt(abs(outer.real.mean()) * changes.max() / band)
    return value, error


def aliasing(spectrum: Spectrum) -> float:
    """On each face it is O(e^−period), and at most a few times the largest |Φ| there."""
    grid = spectrum.grid
    return sum(
        min(
            4 * math.exp(-grid.resolution.period_of(faces.size)),
            2**grid.q * math.exp(spectrum.logs.real[run].max()),
        )
        for faces, run in zip(grid.faces, grid.runs, strict=True)
    )
