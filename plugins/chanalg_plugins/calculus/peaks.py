"""The largest value of a function, by halving each gap between samples in which a larger one could lie.

A gap's ceiling continues the rise that leads into it, from either side, with a margin. That holds at a smooth
peak, at a kink, and beside a jump. Where parabolas from both sides foretell the samples across the gap,
their misfit gives a lower ceiling, so that a smooth stretch takes few samples.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from chanalg.api import Array, ComputeError, LimitError, NotConverged, Number, Real
from chanalg.api.engines import Estimate
from chanalg_plugins.calculus.curves import Curve, between
from chanalg_plugins.thresholds.ranges import takes_whole_numbers_only

# Budgets.
_PARTS, _EXACT_PARTS = 32, 128  # of the range, whose ends are tried first
_MOST_VALUES, _MOST_EXACT_VALUES = 300, 3000
_NARROWEST = 2.0**-50  # of the range
_SUDDEN = 16  # a rise that is so much steeper than those around it is a jump
_PLACING, _LEAST_PLACED = 8, 1e-7  # the gaps at a peak's edges are cut to this part of it, or to this share
_NOISES = 4  # a ceiling within so many errors of the best value cannot be lowered
_UNBOUNDED = 1e-4  # of the best value: a ceiling this far above it, over the narrowest gap, is a pole's
_MARGIN = 4  # derived: it covers a square root's cusp, where a gap's neighbour is up to 4 times as wide


def _rising_ceilings(widths: Array, values: Array) -> Array:
    """For each gap, how high the rise on its left could carry the function."""
    slopes = np.diff(values) / widths
    rate, earlier = np.r_[0, slopes[:-1]].clip(0), np.r_[0, np.inf, slopes[:-2]].clip(0)
    # A steep rise that is followed at once by a steep fall is a narrow peak's.
    around = np.maximum.reduce([earlier, abs(slopes), np.r_[abs(slopes[1:]), 0]])
    return values[:-1] + _MARGIN * widths * np.where(rate > _SUDDEN * around, 0, rate)


def _smooth_ceilings(shares: Array, values: Array) -> Array:
    """For each gap with two samples more on each side: the top of a parabola over it, and the misfits."""
    widths = np.diff(shares)
    bends = np.diff(np.diff(values) / widths) / (shares[2:] - shares[:-2])  # second divided differences
    before, first, last, after = (bends[k : len(bends) - 3 + k] for k in range(4))
    reaches = (
        (shares[3:-2] - shares[1:-4]) * abs(first - before),
        (shares[4:-1] - shares[2:-3]) * abs(last - after),
    )
    widths, rises = widths[2:-2], abs(np.diff(values))[2:-2]
    sag = widths**2 * np.maximum(-first, -last).clip(0)
    # The parabola t·rise + t·(1 − t)·sag passes its higher end by (sag − rise)²/(4·sag), if at all.
    overshoots = (sag - rises).clip(0) ** 2 / (4 * sag + np.finfo(float).tiny)
    tops = np.maximum(values[2:-3], values[3:-2]) + overshoots
    return np.pad(tops + _MARGIN * widths * np.maximum(*reaches), 2, constant_values=np.inf)


class _Profile:
    """What the samples say of the peak, by shares of the range.

    The largest value lies between `floor` and the highest of `tops`, in a gap from `first` to `last`.
    """

    def __init__(self, samples: dict[float, Estimate]) -> None:
        # An end with no value borrows its neighbour's, so that only the rise towards it counts.
        known = {0.0: samples[min(samples)], 1.0: samples[max(samples)]} | samples
        self.shares = np.array(sorted(known))
        values, errors = np.array([known[share] for share in self.shares]).T
        self.widths = widths = np.diff(self.shares)
        rising = np.maximum(
            _rising_ceilings(widths, values), _rising_ceilings(widths[::-1], values[::-1])[::-1]
        )
        self.ceilings = np.minimum(rising, _smooth_ceilings(self.shares, values))
        self.doubts = np.maximum(errors[:-1], errors[1:])
        self.tops, self.floor = self.ceilings + self.doubts, (values - errors).max()
        self.best, self.place, self.spread = values.max(), self.shares[values.argmax()], np.ptp(values)
        self.first, self.last = np.flatnonzero(self.tops >= self.floor)[[0, -1]]
        self.extent = self.shares[self.first], self.shares[self.last + 1]

    def middles(self, aim: float) -> set[float]:
        """Of the gaps that should be halved."""
        widths, edges = self.widths, [self.first, self.last]
        is_open = self.ceilings - self.best > np.maximum(aim, _NOISES * self.doubts)
        # A wide neighbour would show too gentle a rise.
        narrow = np.where(self.ceilings >= self.best, widths, np.inf)
        is_open |= widths > 2 * np.minimum(np.r_[np.inf, narrow[:-1]], np.r_[narrow[1:], np.inf])
        is_open[edges] |= widths[edges] > max(np.ptp(self.extent) / _PLACING, _LEAST_PLACED)
        return set((self.shares[:-1] + widths / 2)[is_open & (widths > _NARROWEST)].tolist())

    @property
    def has_pole(self) -> bool:
        is_far = self.tops.max() - self.floor > _UNBOUNDED * max(abs(self.best), self.spread)
        return is_far and self.widths[self.tops.argmax()] <= _NARROWEST


def maximum(curve: Curve, low: Real, high: Real) -> Number:
    if takes_whole_numbers_only(curve.family, low, high):
        return _over_whole_numbers(curve, int(low), int(high))
    profile = _explored(curve, low, high)
    place, *ends = (float(between(low, high, share)) for share in (profile.place, *profile.extent))
    if profile.has_pole:
        raise ComputeError(f"the function seems to have no bound near {curve.name} = {place:.10g}")
    at = curve.result(place, max(abs(end - place) for end in ends), has_unit=False)
    error = max(profile.tops.max() - profile.best, profile.best - profile.floor)
    return curve.result(profile.best, error, at=at)


def _explored(curve: Curve, low: Real, high: Real) -> _Profile:
    open_ends = {0.0: curve.lacks_value_only_at(low, high), 1.0: curve.lacks_value_only_at(high, low)}
    parts = _EXACT_PARTS if curve.is_exact else _PARTS
    firsts = [k / parts for k in range(parts + 1) if not open_ends.get(k / parts)]
    samples = {share: curve.finite(between(low, high, share), 1) for share in firsts}
    unsettled: set[float] = set()  # where a limit is too near its transition
    while True:
        profile = _Profile(samples)
        middles = profile.middles(curve.aim(abs(profile.best) or profile.spread)) - unsettled
        if not middles or len(samples) > (_MOST_EXACT_VALUES if curve.is_exact else _MOST_VALUES):
            return profile
        for share in middles:
            try:
                samples[share] = curve.finite(between(low, high, share), 1)
            except NotConverged:
                unsettled.add(share)


def _over_whole_numbers(curve: Curve, low: int, high: int) -> Number:
    if high - low >= _MOST_EXACT_VALUES:
        raise LimitError(f"each whole number is tried, and the limit is {_MOST_EXACT_VALUES:,} of them")
    samples = {x: curve.finite(x) for x in map(Fraction, range(low, high + 1))}
    best = max(samples, key=lambda x: samples[x].value)
    floor = samples[best].value - samples[best].error
    rivals = [x for x, (value, error) in samples.items() if value + error >= floor]
    at = curve.result(best, float(max(abs(x - best) for x in rivals)), has_unit=False)
    return curve.result(samples[best].value, max(samples[x].error for x in rivals), at=at)
