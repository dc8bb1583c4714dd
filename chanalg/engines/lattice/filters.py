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

_NARROWINGS = np.array([1, 1.25, 1.55, 2])  # the whole band, and the narrower ones that give the error
_SHELLS = np.array([1, 1.4, 1.4**2])  # narrowings between which the mass near a kink is read


@functools.cache
def _boost() -> float:
    radii = (np.arange(2000) + 0.5) / 2000
    fall = np.exp(-7 * radii**8)
    return float((np.mean((1 - fall) / radii**2) + 1) / np.mean(fall * radii**6))


def _windows(radii: Array) -> Array:
    """One row for each narrowing, and then one for each shell.

    A window is flat near 0, nil beyond 1, and has ∫(1 − w)/r² = 0, so mass exactly on a kink adds no error.
    """
    eighths = np.outer(np.append(_NARROWINGS, _SHELLS) ** 8, radii**8)
    falls, count = np.exp(-7 * eighths), len(_NARROWINGS)
    shells = -np.diff(falls[count:], axis=0) / _SHELLS[:-1, None]
    return np.concatenate([falls[:count] * (1 + _boost() * eighths[:count]), shells])


def filtered(grid: Frequencies, difference: Array, measure: Measure) -> tuple[float, float]:
    """The difference in the measure between two channels, from that in Φ, and its error."""

    def dual() -> Array:
        inverse = Inversion(grid, axis(grid.resolution, 0))
        return inverse.dual(measure.function(inverse.nodes.posteriors)[:, None])[0][:, 0]

    windows = grid.derived.recall("windows", lambda: _windows(grid.radii / grid.resolution.band))
    readings = windows @ (grid.derived.recall(measure, dual) * difference[: grid.count]).real
    values, shells = np.split(readings, [len(_NARROWINGS)])
    change = (np.abs(values - values[0]) / _NARROWINGS**1.5).max()
    # Mass w at a distance δ ≪ 1/band from a kink is an error of w·δ. It changes the readings by only
    # w·δ²·band, and shows in the shells as w/band. The worst δ needs the factor 5.3.
    return float(values[0]), 2 * change + 6 * math.sqrt(change * np.abs(shells).max())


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
