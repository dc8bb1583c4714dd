"""Choosing a lattice for a ★-product. Any choice gives true bounds; a good one gives narrow ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.bounds.kernels import log_ratios
from chanalg.engines.bounds.looks import Looks
from chanalg.engines.bounds.outputs import Outputs

Factor = tuple[Outputs, Looks]

_FINEST_STEP = 1e-7
_TAIL = 0.02  # the Chernoff bound on what leaves the window, over step²; rounding costs about as much
_CAP = 0.05  # the smallest ratio of likelihoods that a single look keeps, over step²
_WRAP = 3.0
_TILTS = np.geomspace(0.1, 30, 28)


class Lattice(NamedTuple):
    """Log-ratios are multiples of `step`, modulo `period`: up to `cap` steps in a look, and `reach` in all."""

    step: float
    period: int
    cap: int
    reach: int

    def levels(self, count: int) -> Array:
        return np.append(np.exp(-self.step * np.arange(count + 1)), 0)

    @property
    def saturation(self) -> float:
        """The window over the log-ratio past which a posterior hardly moves."""
        return self.reach * self.step / _largest_useful(self.step)


def _largest_useful(step: float) -> float:
    return -math.log(_CAP * min(step, 0.5) ** 2)


def log_moments(masses: Array, positions: Array, tilts: Array) -> Array:
    """log Σ masses·exp(tilt·positions), for each law along the last axis of masses and each tilt."""
    exponents = positions[:, None] * tilts
    shift = exponents.max(axis=0, initial=0)
    return np.log(masses @ np.exp(exponents - shift) + 1e-300) + shift


def _histogram(value: Outputs) -> tuple[Array, Array, float]:
    """For each ordered pair of inputs, the law of their log-ratio given the first, and the largest."""
    masses, squares, largest = log_ratios(value.rows)
    totals = masses.sum(axis=(0, 1, 2))
    used = totals > 0
    sizes = np.sqrt(squares[used] / totals[used])
    laws = masses[~np.eye(value.q, dtype=bool)][..., used].reshape(value.q * (value.q - 1), -1)
    return laws.mean(axis=0, keepdims=True) if value.symmetric else laws, np.append(sizes, -sizes), largest


def choose(factors: Sequence[Factor], period: int, upgrade: bool) -> Lattice:
    """The finest lattice of this period whose window leaves out no more than its rounding loses.

    The step varies continuously with the factors, so that an iteration converges smoothly.
    """
    laws, largest = [], 0.0
    for value, looks in factors:
        masses, positions, farthest = _histogram(value)
        laws.append((masses, positions, looks))
        largest = max(largest, farthest)
    spread = math.sqrt(sum(looks.mean * (masses @ positions**2).max() for masses, positions, looks in laws))
    step, above, below = max(12 * spread / period, _FINEST_STEP), 1.0, 1.0
    for _ in range(3):
        useful = _largest_useful(step)
        tilts = _TILTS / (min(spread, useful) + step)
        tilts = np.append(tilts, -tilts)
        growth: Array = np.zeros(1)
        for masses, positions, looks in laws:
            moments = log_moments(masses, np.clip(positions, -useful, useful), tilts)
            growth = growth + looks.growth(moments + (tilts * step) ** 2 / 16)
        rarity = -math.log(_TAIL * min(step, 0.3) ** 2) + _WRAP * (tilts < 0)
        ends = ((growth + rarity) / np.abs(tilts)).reshape(len(growth), 2, -1).min(axis=2).max(axis=0)
        above, below = np.maximum(ends, step)
        below = min(below, above) if upgrade else above  # a degradation reads both signs of each label
        step = min(max((above + below) / (period - 2), _FINEST_STEP), useful / 2)
    reach = int((period - 1) * above / (above + below))
    cap = math.ceil(min(largest, _largest_useful(step)) / step) + 1
    return Lattice(step, period, max(1, min(cap, reach)), reach)
