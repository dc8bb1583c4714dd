"""Choosing a lattice for a ★-product. Any choice gives true bounds; a good one gives narrow ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chanalg.engines.bounds.kernels import log_ratios
from chanalg.engines.bounds.looks import Looks
from chanalg.engines.bounds.outputs import Outputs
from chanalg.mathematics.distributions import Array

Factor = tuple[Outputs, Looks]

_FINEST_STEP = 1e-7  # the width goes as step², which is here at the margins for rounding
_TAIL = 0.04  # the Chernoff bound on what leaves the window, over step²; rounding costs about as much
_CAP = 0.05  # the smallest ratio of likelihoods that a single look keeps, over step²
_WRAP = 4.5  # nats by which an upgrade keeps the short tail rarer, since wrapping costs more than leaving
_MOST_GROWTH = 9  # nats by which a tilt may magnify the rounding of a transform


class Lattice(NamedTuple):
    """Log-ratios are multiples of `step`, modulo `period`: up to `cap` steps in a look, and `reach` in all.

    Charts are held multiplied by exp(tilt·Σ steps), which needs that no likelihood is 0 and that no sum
    can reach the period.
    """

    step: float
    period: int
    cap: int
    reach: int
    tilt: float = 0.0

    def levels(self, count: int) -> Array:
        return np.append(np.exp(-self.step * np.arange(count + 1)), 0)

    @property
    def saturation(self) -> float:
        """The window over the log-ratio past which a posterior hardly moves."""
        return self.reach * self.step / _largest_useful(self.step)


def _largest_useful(step: float) -> float:
    return -math.log(_CAP * min(step, 0.5) ** 2)


def _geometric(first: float, last: float) -> Array:
    return first * (last / first) ** (np.arange(32) / 31)


def log_moments(masses: Array, positions: Array, tilts: Array) -> Array:
    """log Σ masses·exp(tilt·positions), for each law along the last axis of masses and each tilt."""
    exponents = positions[:, None] * tilts
    shift = exponents.max(axis=0, initial=0)
    return np.log(masses @ np.exp(np.maximum(exponents - shift, -600)) + 1e-300) + shift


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
    step = max(12 * spread / period, _FINEST_STEP)
    for _ in range(3):
        useful = _largest_useful(step)
        tilts = _geometric(
            0.1 / (min(max(spread, largest), useful) + step), 30 / (min(spread, useful) + step)
        )
        signed, growth = np.append(tilts, -tilts), np.zeros(1)
        for masses, positions, looks in laws:
            moments = log_moments(masses, np.clip(positions, -useful, useful), signed)
            rounding = (signed * step) ** 2 / 16  # from its variance
            growth = growth + looks.growth(moments + rounding)
        rising, falling = growth.max(axis=0).reshape(2, -1)
        rarity = -math.log(_TAIL * min(step, 0.3) ** 2)
        above = max(step, np.min((rising + rarity) / tilts))
        # A degradation reads both signs of each label, so its window is symmetric.
        below = np.clip(np.min((falling + rarity + _WRAP) / tilts), step, 1.2 * above) if upgrade else above
        step = min(max((above + below) / (period - 2), _FINEST_STEP), useful / 2)
    reach = int((period - 1) * above / (above + below))
    plain = Lattice(step, period, max(1, min(int(min(largest, useful) / step) + 1, reach)), reach)

    # If no sum can pass the period, only negative sums wrap around, and a tilt makes those negligible.
    most = sum(looks.most for _, looks in factors)
    bounded = upgrade and 0 < largest <= useful and most * largest < above + below
    if not (bounded and all(value.rows.all() for value, _ in factors)):
        return plain
    tilt = np.interp(_MOST_GROWTH, np.maximum.accumulate(rising), tilts) / (factors[0][0].q - 1)
    below = np.min((falling + rarity + _WRAP - tilt * most * largest) / tilts)
    cap = int((period - 1) / max(most, (above + below) / largest))
    step = max(largest * (1 + 1e-6) / cap, _FINEST_STEP) if cap else math.inf
    reach = min(int(above / step) + 1, period - 1)
    return Lattice(step, period, cap, reach, tilt * step) if step < plain.step else plain
