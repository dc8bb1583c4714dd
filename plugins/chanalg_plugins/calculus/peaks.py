"""The largest value of a function, by halving each gap between samples in which a larger one could lie.

A gap's ceiling continues the rise that leads into it, from either side, with a margin. That holds at a smooth
peak, at a kink, and beside a jump.
"""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from chanalg.api import Array, ComputeError, LimitError, NotConverged, Number, Real
from chanalg_plugins.calculus.curves import Curve, between
from chanalg_plugins.thresholds.flips import takes_whole_numbers_only

# Budgets.
_PARTS, _EXACT_PARTS = 16, 64  # of the range, whose ends are tried first
_MOST_VALUES, _MOST_EXACT_VALUES = 300, 3000
_NARROWEST = 2.0**-50  # of the range
_NARROW, _SUDDEN = 1e-4, 16  # in so small a share of the range, a rise that steepens this much is a jump
_PLACING, _LEAST_PLACED = (
    8,
    1e-7,
)  # the gaps at the edges of the peak are cut to this part of it, or this share
_NOISES = 4  # a ceiling within so many errors of the best value cannot be lowered
_UNBOUNDED = 1e-4  # of the best value: a ceiling this far above it, over the narrowest gap, is a pole's
_MARGIN = 4  # derived: it covers a square root's cusp, where a gap's neighbour is up to 4 times as wide


def _rising_ceilings(widths: Array, values: Array) -> Array:
    """For each gap, how high the rise on its left could carry the function."""
    rates = (np.diff(values) / widths).clip(0)
    rate, earlier = np.r_[0, rates[:-1]], np.r_[0, np.inf, rates[:-2]]
    # A steep rise that is followed at once by a steep fall is a narrow peak's.
    slopes = abs(np.diff(values) / widths)
    around = np.maximum.reduce([earlier, slopes, np.r_[slopes[1:], 0]])
    after_a_jump = (widths < _NARROW) & (rate > _SUDDEN * around)
    return values[:-1] + _MARGIN * widths * np.where(after_a_jump, 0, rate)


def _ceilings(shares: Array, values: Array) -> Array:
    widths = np.diff(shares)
    return np.maximum(_rising_ceilings(widths, values), _rising_ceilings(widths[::-1], values[::-1])[::-1])


def maximum(curve: Curve, low: Real, high: Real) -> Number:
    if takes_whole_numbers_only(curve.family, low, high):
        return _over_whole_numbers(curve, int(low), int(high))
    open_ends = {0.0: curve.lacks_value_only_at(low, high), 1.0: curve.lacks_value_only_at(high, low)}
    parts = _EXACT_PARTS if curve.is_exact else _PARTS
    firsts = [k / parts for k in range(parts + 1) if not open_ends.get(k / parts)]
    samples = {share: curve.finite(between(low, high, share)) for share in firsts}
    unsettled: set[float] = set()  # where a limit is too near its transition
    while True:
        # An end with no value borrows its neighbour's, so that only the rise towards it counts.
        known = {0.0: samples[min(samples)], 1.0: samples[max(samples)]} | samples
        shares = np.array(sorted(known))
        values, errors = np.array([known[share] for share in shares]).T
        ceilings, best, widths = _ceilings(shares, values), values.argmax(), np.diff(shares)
        doubts = np.maximum(errors[:-1], errors[1:])
        size = abs(values[best]) or np.ptp(values)
        is_open = ceilings - values[best] > np.maximum(curve.aim(size), _NOISES * doubts)
        # A wide neighbour would show too gentle a rise.
        narrow = np.where(ceilings >= values[best], widths, np.inf)
        is_open |= widths > 2 * np.minimum(np.r_[np.inf, narrow[:-1]], np.r_[narrow[1:], np.inf])
        first, last = np.flatnonzero(ceilings + doubts >= (floor := (values - errors).max()))[[0, -1]]
        is_open[[first, last]] |= widths[[first, last]] > max(
            (shares[last + 1] - shares[first]) / _PLACING, _LEAST_PLACED
        )
        middles = set((shares[:-1] + widths / 2)[is_open & (widths > _NARROWEST)].tolist()) - unsettled
        if not middles or len(samples) > (_MOST_EXACT_VALUES if curve.is_exact else _MOST_VALUES):
            break
        for share in middles:
            try:
                samples[share] = curve.finite(between(low, high, share))
            except NotConverged:
                unsettled.add(share)
    tops = ceilings + doubts
    if widths[tops.argmax()] <= _NARROWEST and tops.max() - floor > _UNBOUNDED * max(size, np.ptp(values)):
        place = float(between(low, high, shares[best]))
        raise ComputeError(f"the function seems to have no bound near {curve.name} = {place:.10g}")
    place, *ends = (float(between(low, high, shares[k])) for k in (best, first, last + 1))
    at = curve.result(place, max(abs(end - place) for end in ends), has_unit=False)
    return curve.result(values[best], max(tops.max() - values[best], values[best] - floor), at=at)


def _over_whole_numbers(curve: Curve, low: int, high: int) -> Number:
    if high - low >= _MOST_EXACT_VALUES:
        raise LimitError(f"each whole number is tried, and the limit is {_MOST_EXACT_VALUES:,} of them")
    samples = {x: curve.finite(x) for x in map(Fraction, range(low, high + 1))}
    best = max(samples, key=lambda x: samples[x].value)
    floor = samples[best].value - samples[best].error
    rivals = [x for x, (value, error) in samples.items() if value + error >= floor]
    at = curve.result(best, float(max(abs(x - best) for x in rivals)), has_unit=False)
    return curve.result(samples[best].value, max(samples[x].error for x in rivals), at=at)
