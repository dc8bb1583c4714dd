"""Choosing a lattice for a ★-product. Any choice gives true bounds; a good one gives narrow ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import log_ratios
from chanalg.engines.bounds.looks import Looks
from chanalg.engines.bounds.outputs import Outputs
from chanalg.mathematics.distributions import Array

Factor = tuple[Outputs, Looks]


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

    def roundings(self, count: int, axes: int) -> float:
        """Of a level times a tilt, up to `count` steps out. An exponential magnifies its argument's."""
        return (self.step + axes * self.tilt) * count + 2 * tuning.LIBRARY_ROUNDINGS + 2

    @property
    def saturation(self) -> float:
        """The window over the log-ratio past which a posterior hardly moves."""
        return self.reach * self.step / _largest_useful(self.step)


def _largest_useful(step: float) -> float:
    return -math.log(tuning.LEAST_RATIO * min(step, tuning.COARSEST_RATIO_STEP) ** 2)


def _geometric(first: float, last: float) -> Array:
    return first * (last / first) ** (np.arange(tuning.WINDOW_TILTS) / (tuning.WINDOW_TILTS - 1))


def log_moments(masses: Array, positions: Array, tilts: Array) -> Array:
    """log Σ masses·exp(tilt·positions), for each law along the last axis of masses and each tilt."""
    exponents = positions[:, None] * tilts
    shift = exponents.max(axis=0, initial=0)
    terms = np.exp(np.maximum(exponents - shift, tuning.LEAST_EXPONENT))
    return np.log(masses @ terms + tuning.TINY) + shift


class _LogRatios(NamedTuple):
    """A factor's log-ratios: for each ordered pair of inputs, their law given the first."""

    masses: Array
    positions: Array
    largest: float
    looks: Looks

    @classmethod
    def of(cls, value: Outputs, looks: Looks) -> _LogRatios:
        masses, squares, largest = log_ratios(value.rows)
        totals = masses.sum(axis=(0, 1, 2))
        used = totals > 0
        sizes = np.sqrt(squares[used] / totals[used])
        laws = masses[~np.eye(value.q, dtype=bool)][..., used].reshape(value.q * (value.q - 1), -1)
        if value.symmetric:
            laws = laws.mean(axis=0, keepdims=True)
        return cls(laws, np.append(sizes, -sizes), largest, looks)

    @property
    def variance(self) -> float:
        """About that of the sum over its looks, for the pair of inputs that has the most."""
        return self.looks.mean * (self.masses @ self.positions**2).max()


class _Tails(NamedTuple):
    """Chernoff's bound on the product's log-ratio X: P(X > x) ≤ exp(rising − tilt·x), and likewise below.

    `rarity` is −log of the probability that a window may leave out.
    """

    tilts: Array
    rising: Array
    falling: Array
    rarity: float

    def upper_end(self) -> float:
        return np.min((self.rising + self.rarity) / self.tilts)

    def lower_end(self, discount: float = 0.0) -> float:
        """How far below 0 an upgrade's window must reach, if a tilt shrinks what wraps by e^−discount."""
        return np.min((self.falling + self.rarity + tuning.WRAP_RARITY - discount) / self.tilts)


def _tails(ratios: Sequence[_LogRatios], spread: float, largest: float, step: float) -> _Tails:
    useful = _largest_useful(step)
    widest_scale, narrowest_scale = min(max(spread, largest), useful) + step, min(spread, useful) + step
    tilts = _geometric(tuning.LEAST_TILT / widest_scale, tuning.MOST_TILT / narrowest_scale)
    signed, growth = np.append(tilts, -tilts), np.zeros(1)
    rounding = tuning.ROUNDING_GROWTH * (signed * step) ** 2
    for ratio in ratios:
        moments = log_moments(ratio.masses, np.clip(ratio.positions, -useful, useful), signed)
        growth = growth + ratio.looks.growth(moments + rounding)
    rising, falling = np.minimum(growth.max(axis=0), tuning.MOST_GROWTH).reshape(2, -1)
    rarity = -math.log(tuning.WINDOW_TAIL * min(step, tuning.COARSEST_TAIL_STEP) ** 2)
    return _Tails(tilts, rising, falling, rarity)


def choose(factors: Sequence[Factor], period: int, upgrade: bool) -> Lattice:
    """The finest lattice of this period whose window leaves out no more than its rounding loses.

    The step varies continuously with the factors, so that an iteration converges smoothly.
    """
    ratios = [_LogRatios.of(value, looks) for value, looks in factors]
    largest = max(ratio.largest for ratio in ratios)
    spread = math.sqrt(sum(ratio.variance for ratio in ratios))
    step = max(tuning.FIRST_WINDOW * spread / period, tuning.FINEST_STEP)
    for _ in range(tuning.WINDOW_PASSES):
        useful, tails = _largest_useful(step), _tails(ratios, spread, largest, step)
        above = max(step, tails.upper_end())
        # A degradation reads both signs of each label, so its window is symmetric.
        below = np.clip(tails.lower_end(), step, tuning.MOST_LOWER_WINDOW * above) if upgrade else above
        step = min(max((above + below) / (period - 2), tuning.FINEST_STEP), useful / 2)
    reach = int((period - 1) * above / (above + below))
    cap = max(1, min(int(min(largest, useful) / step) + 1, reach))
    plain = Lattice(step, period, cap, reach)

    # If no sum can pass the period, only negative sums wrap around, and a tilt makes those negligible.
    most_looks = sum(looks.most for _, looks in factors)
    bounded = upgrade and 0 < largest <= useful and most_looks * largest < above + below
    if not (bounded and all(value.rows.all() for value, _ in factors)):
        return plain
    tilted = _tilted(tails, factors[0][0].q, period, above, largest, most_looks)
    return tilted if tilted.step < plain.step else plain


def _tilted(tails: _Tails, q: int, period: int, above: float, largest: float, most_looks: float) -> Lattice:
    """A lattice that holds every sum of log-ratios up to `largest`. If none can, its step is infinite."""
    rising = np.maximum.accumulate(tails.rising)
    room = -tails.rarity - math.log(tuning.USUAL_NOISE * period ** ((q - 1) / 2))
    tilt = np.interp(min(tuning.MOST_MAGNIFICATION, room), rising, tails.tilts) / (q - 1)
    below = tails.lower_end(tilt * most_looks * largest)
    cap = int((period - 1) / max(most_looks, (above + below) / largest))
    step = max(largest * (1 + tuning.CAP_SLACK) / cap, tuning.FINEST_STEP) if cap else math.inf
    reach = min(int(above / step) + 1, period - 1)
    return Lattice(step, period, cap, reach, tilt * step)
