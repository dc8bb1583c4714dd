"""Reading a measure with a kink from a spectrum, through a filter that is exact for ties."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.inversion import Inversion
from chanalg.engines.lattice.kinks import tuning
from chanalg.engines.lattice.nodes import Axis, axis
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.tuning import ALIASING_SAFETY, FINEST, HIGHEST_FLOOR
from chanalg.engines.lattice.values import Spectrum
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array

_NARROWINGS, _SHELLS = np.array(tuning.NARROWINGS + tuning.FURTHER_NARROWINGS), np.array(tuning.SHELLS)
_MIDPOINTS = 2000  # for the integrals that fix the window
_KNOTS = 2**11  # derived: between them a window is linear to 1e-5 of its own fall


@cached(1)
def _boost() -> float:
    """The b for which w = (1 + b·r⁸)·exp(−7r⁸) has ∫(1 − w)/r² = 0. The part beyond r = 1 is 1."""
    radii = (np.arange(_MIDPOINTS) + 1 / 2) / _MIDPOINTS
    fall = np.exp(-tuning.WINDOW_FALL * radii**8)
    return float((np.mean((1 - fall) / radii**2) + 1) / np.mean(fall * radii**6))


def windows(radii: Array) -> Array:
    """One row for each narrowing, and then one for each shell.

    A window is flat near 0, nil beyond 1, and has ∫(1 − w)/r² = 0, so mass exactly on a kink adds no error.
    """
    eighths = np.outer(np.append(_NARROWINGS, _SHELLS) ** 8, radii**8)
    falls, count = np.exp(-tuning.WINDOW_FALL * eighths), len(_NARROWINGS)
    shells = -np.diff(falls[count:], axis=0) / _SHELLS[:-1, None]
    return np.concatenate([falls[:count] * (1 + _boost() * eighths[:count]), shells])


@cached(1)
def _windows_at_knots() -> Array:
    return windows(np.arange(_KNOTS + 2) / _KNOTS)


def _through_windows(grid: Frequencies, terms: Array) -> Array:
    """The sum of the terms in each window, which is taken to be linear between its knots."""
    places = grid.radii * (_KNOTS / grid.resolution.band)
    below, terms = places.astype(np.intp), grid.shares * terms
    upper = terms * (places - below)
    at_knots = np.bincount(below, terms - upper, _KNOTS + 2) + np.bincount(below + 1, upper, _KNOTS + 2)
    return _windows_at_knots() @ at_knots


def _axes(resolution: Resolution, measure: Measure) -> list[Axis]:
    """Nodes end on the ties, between which Pe is linear. Any other kink falls between them, as fewer show."""
    if measure.tuned:
        return [axis(resolution._replace(sharpness=0, depth=FINEST), HIGHEST_FLOOR)]
    return [axis(resolution._replace(sharpness=resolution.sharpness / n), 0) for n in tuning.NARROWINGS]


def filtered(grid: Frequencies, difference: Array, measure: Measure) -> tuple[float, float]:
    """The difference in the measure between two channels, from that in Φ, and its error."""

    def duals() -> Array:
        inverses = (Inversion.of(grid, along) for along in _axes(grid.resolution, measure))
        return np.array([i.dual(i.nodes.values(measure.function)[:, None])[0][:, 0] for i in inverses])

    terms = (grid.derived.recall(measure, duals) * difference[: grid.count]).real
    readings = np.array([_through_windows(grid, row) for row in terms])
    change, near_tie = evidence(readings[0])
    between_nodes = tuning.BETWEEN_NODES_SAFETY * np.ptp(readings[:, 0])
    error = tuning.CHANGE_SAFETY * change + tuning.NEAR_TIE_SAFETY * near_tie + between_nodes
    return float(readings[0, 0]), error


def evidence(readings: Array) -> tuple[float, float]:
    """The change from narrower bands, scaled to the whole one, and what mass near a tie could hide from it.

    Mass w at a distance δ ≪ 1/band from a kink is an error of w·δ. It changes the readings by only w·δ²·band,
    and shows in the shells as w/band, so the geometric mean of the two has the order of the error.
    """
    values, shells = np.split(readings, [len(_NARROWINGS)])
    change = (np.abs(values - values[0]) / _NARROWINGS ** tuning.ORDERS[0]).max()
    return change, math.sqrt(change * np.abs(shells).max())


def aliasing(grid: Frequencies, difference: Array) -> float:
    """On each face it is O(e^−period), and at most a few times the largest |difference in Φ| there."""
    return sum(
        min(
            ALIASING_SAFETY * math.exp(-faces.resolution.period_of(faces.size)),
            2**grid.q * np.abs(difference[run]).max(),
        )
        for faces, run in zip(grid.faces, grid.runs, strict=True)
        if faces.resolution.period == grid.resolution.period
    )


def fine_share(spectra: Sequence[Spectrum], inner_band: float) -> float:
    """The most of a kinked measure that may lie beyond a band, as a share of the peak.

    A lattice of period T there errs by e^−T of it. The atom at Trivial is set aside, and does not count.
    """
    grid = spectra[0].grid
    radii = grid.radii[: grid.pair_count]
    logs = np.array([spectrum.logs[: len(radii)] for spectrum in spectra])
    is_fine = radii > min(inner_band, grid.resolution.band) / 2
    fine, weights = np.exp(logs[:, is_fine] - logs.real.max(axis=1, keepdims=True)), radii[is_fine] ** -2
    heights = np.abs(fine - fine.real.mean(axis=1, keepdims=True)) @ weights / weights.sum()
    return tuning.OUTER_SAFETY * (grid.q - 1) * float(heights.max()) / inner_band
