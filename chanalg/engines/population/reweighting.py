"""Reading a sample's moments from its features, and reweighting it so that it has given ones."""

import functools
import math
from typing import Any

from chanalg.common.compiled import compiled
from chanalg.mathematics.distributions import Array

# These are compiled in, so they must live in this file.
_TINY = 1e-305  # keeps a logarithm finite
_HALF = math.log(0.5)  # a moment H above this has its digits in 1 − H, and one below it in H
_HIGH_HARMONICS = (3, 4)  # of the moments: in a weak channel they differ from the rest only in a few rows
_TOTAL = -1  # the constraint that the weights sum to 1, which comes before those of the moments

_kernel = functools.partial(compiled, fastmath={"reassoc", "contract"}, no_cfunc_wrapper=True)
_helper = functools.partial(_kernel, no_cpython_wrapper=True)  # which compiles sooner


@_helper("f8(f8[::1], f8[::1])")
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for a in range(len(first)):
        total += first[a] * second[a]
    return total


@_kernel("void(f8[::1], f8[:, ::1], i8[::1], c16[::1])")
def moment_logs(weights: Array, features: Array, firsts: Array, out: Array) -> None:
    """The logs of a sample's moments, each from whichever of H and 1 − H has more digits.

    `firsts` holds the row of `features` at which each moment's begin.
    """
    for k in range(len(out)):
        x = -_dot(weights, features[firsts[k]])  # the moment is 1 + x + iy
        y = -_dot(weights, features[firsts[k] + 1]) if firsts[k + 1] > firsts[k] + 1 else 0.0
        if x > -0.5:
            modulus = math.log1p(min(x * (2 + x) + y * y, 0.0)) / 2
        else:
            modulus = math.hypot(1 + x, y) if k else _dot(weights, features[-1])
            modulus = math.log(max(modulus, _TINY))
        out[k] = complex(min(modulus, 0.0), math.atan2(y, 1 + x) if k else 0.0)


@_helper("void(f8[::1], f8[:, ::1], i8)")
def _orthogonalise(vector: Array, basis: Array, used: int) -> None:
    """Remove the vector's mean, and its parts along the first rows of the basis."""
    mean = 0.0
    for a in range(len(vector)):
        mean += vector[a]
    for a in range(len(vector)):
        vector[a] -= mean / len(vector)
    for first in range(0, used - 3, 4):  # four at a time, since the work is in reading the memory
        s = t = u = v = 0.0
        for a in range(len(vector)):
            s += vector[a] * basis[first, a]
            t += vector[a] * basis[first + 1, a]
            u += vector[a] * basis[first + 2, a]
            v += vector[a] * basis[first + 3, a]
        for a in range(len(vector)):
            pair = s * basis[first, a] + t * basis[first + 1, a]
            vector[a] -= pair + u * basis[first + 2, a] + v * basis[first + 3, a]
    for earlier in range(used - used % 4, used):
        overlap = _dot(vector, basis[earlier])
        for a in range(len(vector)):
            vector[a] -= overlap * basis[earlier, a]


@_helper("b1(f8[::1], f8[::1], f8, f8)")
def _move(factors: Array, vector: Array, step: float, least: float) -> bool:
    """Add step·vector, or as much as leaves each factor the share `least`. Says if that was all of it."""
    blocked = 0
    for a in range(len(factors)):
        blocked += step * vector[a] < (least - 1) * factors[a]
    for a in range(len(factors) if blocked else 0):
        if step * vector[a] < (least - 1) * factors[a]:
            step = (least - 1) * factors[a] / vector[a]
    for a in range(len(factors)):
        factors[a] += step * vector[a]
    return not blocked


@_helper("Tuple((i8, f8, f8, f8))(c16[::1], i8[::1], i8)")
def _constraint(logs: Array, firsts: Array, place: int) -> tuple[int, float, float, float]:
    """(row, offset, slope, target): the mean of offset + slope·features[row] should be the target.

    The constraints are the real and the imaginary part of each moment in turn.
    Each is scaled by Z or 1 − Z, whichever is less, so that its square cannot underflow.
    """
    k = place // 2
    log_z, log = logs[0].real, logs[k]
    if log_z > _HALF and _HIGH_HARMONICS[0] <= k <= _HIGH_HARMONICS[1]:
        return 0, 0.0, 0.0, math.nan
    modulus = math.exp(log.real)
    scale = -1 / math.expm1(log_z) if log_z > _HALF else math.exp(-log_z)
    if place % 2:
        is_complex = firsts[k + 1] > firsts[k] + 1
        return firsts[k] + 1, 0.0, -scale, scale * modulus * math.sin(log.imag) if is_complex else math.nan
    if log_z > _HALF:
        deficit = 2 * modulus * math.sin(log.imag / 2) ** 2 - math.expm1(log.real)  # 1 − Re H
        return firsts[k], 0.0, scale, scale * deficit
    if k == 0:
        return -1, 0.0, scale, 1.0  # Z has a row of its own
    return firsts[k], 1.0, -1.0, modulus * math.cos(log.imag)


@_kernel("b1(f8[::1], f8[:, ::1], i8[::1], c16[::1], f8[:, ::1], f8[::1], f8[:, ::1], UniTuple(f8, 6))")
def calibrate(
    weights: Array,
    features: Array,
    firsts: Array,
    logs: Array,
    more: Array,
    means: Array,
    basis: Array,
    guards: Any,
) -> bool:
    """Change the weights as little as possible, so that they sum to 1 and give the moments these `logs`.

    A log that is NaN is ignored. The rows of `more` are further features, which should have these `means`.
    This is the regression estimator for control variates, by Gram–Schmidt: each constraint in turn is met
    without disturbing those before it, as far as the weights stay positive. The result says whether all were.
    `basis` is scratch, with two rows more than there are constraints, and `guards` is a `tuning.Regression`.
    """
    least_factor, longest_step, most_leverage, dependent, resolved, strong = guards
    count, first_more = len(weights), 2 * len(logs)
    log_z = logs[0].real if len(logs) else (resolved + strong) / 2  # with no moments, every guard applies
    weak = log_z > _HALF
    factors = basis[-1]
    for a in range(count):
        factors[a] = 1.0
    used, met = 0, True
    ahead = min(first_more, 1)  # Z
    for turn in range(_TOTAL, first_more + len(means) if log_z > resolved else 1):
        # The further features go before the other moments, which could use up all the freedom of a few atoms.
        is_more = ahead <= turn < ahead + len(means)
        k = first_more + turn - ahead if is_more else turn - len(means) * (turn > 0)
        if k == _TOTAL:  # it reads no feature, and there may be none
            feature, offset, slope, target = weights, 1.0, 0.0, 1.0
        elif k < first_more:
            row, offset, slope, target = _constraint(logs, firsts, k)
            feature = features[row]
        else:
            feature, offset, slope, target = more[k - first_more], 0.0, 1.0, means[k - first_more]
        if math.isnan(target):
            continue
        optional = k > 0 or k == first_more  # the total and Z are always met

        vector = basis[used]
        for a in range(count):
            vector[a] = weights[a] * (offset + slope * feature[a])
        whole, gap = _dot(vector, vector), target - _dot(factors, vector)
        _orthogonalise(vector, basis, used)
        new = _dot(vector, vector)
        rounding = dependent * whole + (optional and not weak) * dependent**2 / count
        if not new > rounding:  # it follows from the others
            continue
        unit = 1 / math.sqrt(new)
        if optional and abs(gap * unit) > longest_step:
            continue
        lone_rows = 0
        for a in range(count):
            vector[a] *= unit
            lone_rows += vector[a] ** 2 > most_leverage
        if optional and lone_rows and log_z < strong:
            continue
        met &= _move(factors, vector, gap * unit, least_factor)
        used += 1

    # A regression is biased by the covariance of its residuals with the leverages. This takes that back.
    leverages = basis[used]
    for a in range(count):
        leverages[a] = 0.0
    for k in range(used if met else 0):
        for a in range(count):
            leverages[a] += basis[k, a] ** 2
    _orthogonalise(leverages, basis, used)
    _move(factors, leverages, 1.0, least_factor)
    scale = 1 / _dot(weights, factors)
    for a in range(count):
        weights[a] *= factors[a] * scale
    return met
