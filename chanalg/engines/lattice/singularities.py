"""What a measure adds to the error by being steep or singular at 0, as π^0.1 is, or any under a tiny prior.

Every run misplaces the mass below its lowest node alike, so their differences show nothing. A mass m at the
ratio u adds m·√u to the defect in Z. To the error it adds m times the measure's *bend*, its distance from a
line. That bounds the error down to some cut. Below it, all the mass near 0 is counted at the largest bend.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.algebra import Operations
from chanalg.engines.lattice.losses import LowRatios
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array

_SHARES = np.exp(-np.arange(1.0, 600))  # derived: of the lowest resolved ratio, down to the range of floats
_MASS_SAFETY = 2  # derived: `_nearness` counts a mass at the floor by half
_RESOLVED_RATIOS = 100  # a budget: those at which the steepness is read
_LOG_RATIOS, _WINDOW = np.linspace(-24, 24, 512), 4.5  # derived: that Gaussian ends at rounding
_LOUD, _FAINT = 1e-6, 1e-12  # derived: between these shares of its size, a transform falls steadily


@cached(64)
def narrowness(measure: Measure, q: int) -> float:
    """How much more slowly than e^−πk its transform falls along an edge, rounded to halves.

    It is 2 for √Σπ², which is analytic only for |Im log u| < π/2.
    """
    frequencies = 2 * math.pi * np.fft.rfftfreq(len(_LOG_RATIOS), _LOG_RATIOS[1] - _LOG_RATIOS[0])
    slowest = 1.0
    for _, values in _along_edges(measure, q, np.exp(_LOG_RATIOS)):
        if np.isfinite(windowed := values * np.exp(-np.square(_LOG_RATIOS / _WINDOW))).all():
            sizes, whole = np.abs(np.fft.rfft(windowed)), np.abs(windowed).sum()
            loud, faint = (
                frequencies.max(where=sizes > share * whole, initial=0) for share in (_LOUD, _FAINT)
            )
            slowest = max(slowest, math.pi * (faint - loud) / math.log(_LOUD / _FAINT))
    return round(2 * slowest) / 2


def steepness(measure: Measure, q: int, resolution: Resolution) -> float:
    """How far it moves beside √u, which is what an error in Φ is multiplied by. A report's have 1."""
    return 1 if measure.tuned else _steepness(measure, q, _lowest_ratio(resolution))


def unresolved_error(algebra: Operations, measure: Measure, value: Value) -> float:
    """It is 0 for a measure that the resolutions were balanced on, or that ★ carries."""
    if measure.tuned or measure in algebra.carried or value.is_erasure:
        return 0
    if isinstance(value, Cloud):
        return _of_cloud(algebra, measure, value)
    return _of_spectrum(algebra, measure, value)


def _of_cloud(algebra: Operations, measure: Measure, cloud: Cloud) -> float:
    """Its posteriors are measured as they are, so only a passage before them can have erred."""
    posteriors, passages = cloud.points.posteriors, algebra.losses.low_ratios
    least = float((posteriors.min(axis=1) / posteriors.max(axis=1)).min())
    if least >= (top := _lowest_ratio(algebra.resolution)) or not any(passages):
        return 0
    mass = float(cloud.weights @ _nearness(axis(algebra.resolution, 0).floor)(posteriors))
    return _below(top, _bends(measure, cloud.q, least, top), mass, passages)


def _of_spectrum(algebra: Operations, measure: Measure, spectrum: Spectrum) -> float:
    resolution, peak = algebra.resolution, 1 - spectrum.strength
    top = _lowest_ratio(resolution)
    mass, reading = algebra.read(_nearness(axis(resolution, 0).floor), spectrum)
    worst = LowRatios(*map(max, reading, algebra.losses.low_ratios))
    # Aliasing falls with the distance from Trivial, and cannot move more than the whole of Φ.
    aliasing = math.exp(-resolution.period) * min(tuning.WEAK_VALUE_FACTOR * abs(spectrum.strength), 1)
    aliasing = tuning.ALIASING_SAFETY * min(aliasing, abs(peak)) * steepness(measure, spectrum.q, resolution)
    rounding = tuning.DEEP_ROUNDING if resolution.deep else 0
    return aliasing + rounding + _below(top, _bends(measure, spectrum.q, 0, top), mass, worst)


def _below(top: float, bends: Array, mass: float, errors: LowRatios) -> float:
    """The bound at the best cut."""
    bends_of_root = math.sqrt(top) * (np.sqrt(_SHARES) - _SHARES)
    defect = errors.root + errors.wrapped + tuning.ROUNDING
    above_cut = defect * np.maximum.accumulate(bends / bends_of_root)
    below_cut = _MASS_SAFETY * abs(mass) * np.maximum.accumulate(bends[::-1])[::-1]
    # Weights that ring have no net mass, yet they miss any bend at the lowest nodes as they miss the root's.
    ringing = errors.root * bends[0] / bends_of_root[0]
    return float(max((np.append(0, above_cut) + np.append(below_cut, 0)).min(), ringing))


def _lowest_ratio(resolution: Resolution) -> float:
    return tuning.LOWEST_PANEL_REACH * axis(resolution, 0).floor


def _along_edges(measure: Measure, q: int, ratios: Array) -> Iterator[tuple[Array, Array]]:
    """Where one input, or all but one, has these ratios: the measure made homogeneous, and as it is."""
    for single in np.eye(1 if measure.symmetric else q, q, dtype=bool):
        for is_low in (single, ~single):
            likelihoods = np.where(is_low, ratios[:, None], 1)
            totals = likelihoods.sum(axis=1)
            with np.errstate(all="ignore"):
                values = measure.function(likelihoods / totals[:, None])
            yield values * (totals / totals[0]), values


@cached(64)
def _bends(measure: Measure, q: int, least: float, top: float) -> Array:
    """At each of the shares of `top`, counted from the least ratio that occurs."""
    bends = np.zeros(len(_SHARES))
    for values, _ in _along_edges(measure, q, least + top * np.concatenate([[0, 1], _SHARES])):
        first, last = values[:2]
        with np.errstate(invalid="ignore"):
            distances = np.abs(values[2:] - first - (last - first) * _SHARES)
            bends = np.fmax(bends, distances - tuning.REST * abs(first))
    return bends


@cached(64)
def _steepness(measure: Measure, q: int, lowest: float) -> float:
    ratios = np.geomspace(lowest, 1, _RESOLVED_RATIOS)
    moves = (np.abs(values - values[0]) / np.sqrt(ratios) for values, _ in _along_edges(measure, q, ratios))
    return max(1, *(float(np.fmax.reduce(move)) for move in moves))


@functools.cache
def _nearness(floor: float) -> Callable[[Array], Array]:
    """The number of inputs whose posteriors lie under the floor, but smooth enough for the nodes."""
    return lambda posteriors: (floor / (floor + posteriors)).sum(axis=1)
