"""Reading a sample's moments from its features, and reweighting it so that it has given ones."""

import functools
import math

from chanalg.compiled import compiled
from chanalg.distributions import Array

TILT_BELOW = math.log(0.1)  # in log Z: a stronger product is sampled for its ties
_RESOLVED = math.log(1e-7)  # below this, the moments other than Z have too few digits
_LEAST_FACTOR = 0.05  # a step leaves a weight at least this share of itself
_LONGEST_STEP = 6.0  # in standard deviations: a moment that is further off lies in rows that were not drawn

_kernel = functools.partial(compiled, fastmath={"reassoc", "contract"}, no_cfunc_wrapper=True)
_helper = functools.partial(_kernel, no_cpython_wrapper=True)  # which compiles sooner


@_helper("f8(f8[::1], f8[::1])")
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for a in range(len(first)):
        total += first[a] * second[a]
    return total


@_kernel("void(f8[::1], f8[:, ::1], c16[::1])")
def moment_logs(weights: Array, features: Array, out: Array) -> None:
    """The logs of a sample's moments, each from whichever of H and 1 − H has more digits."""
    last = len(out) - 1
    for k in range(len(out)):
        x = -_dot(weights, features[k])
        y = -_dot(weights, features[k + 1]) if k == last else 0.0
        if x > -0.5:
            modulus = math.log1p(min(x * (2 + x) + y * y, 0.0)) / 2
        else:
            modulus = math.log(max(math.hypot(1 + x, y) if k else _dot(weights, features[-1]), 1e-305))
        out[k] = complex(min(modulus, 0.0), math.atan2(y, 1 + x) if k else 0.0)


@_helper("void(f8[::1], f8[:, ::1], i8)")
def _orthogonalise(vector: Array, basis: Array, used: int) -> None:
    """Remove the vector's mean, and its parts along the first rows of the basis."""
    mean = 0.0
    for a in range(len(vector)):
        mean += vector[a]
    for a in range(len(vector)):
        vector[a] -= mean / len(vector)
    for earlier in range(used):
        overlap = _dot(vector, basis[earlier])
        for a in range(len(vector)):
            vector[a] -= overlap * basis[earlier, a]


@_helper("b1(f8[::1], f8[::1], f8)")
def _move(factors: Array, vector: Array, step: float) -> bool:
    """Add step·vector, or as much of it as leaves the factors positive. Says whether that was all of it."""
    blocked = 0
    for a in range(len(factors)):
        blocked += step * vector[a] < (_LEAST_FACTOR - 1) * factors[a]
    for a in range(len(factors) if blocked else 0):
        if step * vector[a] < (_LEAST_FACTOR - 1) * factors[a]:
            step = (_LEAST_FACTOR - 1) * factors[a] / vector[a]
    for a in range(len(factors)):
        factors[a] += step * vector[a]
    return not blocked


@_kernel("b1(f8[::1], f8[:, ::1], c16[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def calibrate(weights: Array, features: Array, logs: Array, more: Array, means: Array, basis: Array) -> bool:
    """Change the weights as little as possible, so that they sum to 1 and give the moments these `logs`.

    A log that is NaN is ignored. The rows of `more` are further features, which should have these `means`.
    This is the regression estimator for control variates, by Gram–Schmidt: each constraint in turn is met
    without disturbing those before it, as far as the weights stay positive. The result says whether all were.
    `basis` is scratch, with two rows more than there are features.
    """
    count, moments, log_z = len(weights), len(logs), logs[0].real
    weak = log_z > -0.7  # then 1 − H has the digits, and otherwise H
    scale = -1 / math.expm1(log_z) if weak else math.exp(-log_z)
    factors = basis[-1]
    for a in range(count):
        factors[a] = 1.0
    used, met = 0, True
    for k in range(-1, moments + 1 + len(means) if log_z > _RESOLVED else 1):
        if weak and 3 <= k <= 4:  # these differ from the others only in the few rows that are strong
            continue
        log = logs[min(max(k, 0), moments - 1)]
        size, feature = math.exp(log.real), features[min(max(k, 0), moments)]
        if k < 0:
            offset, slope, target = 1.0, 0.0, 1.0
        elif k > moments:
            offset, slope, target, feature = 0.0, 1.0, means[k - moments - 1], more[k - moments - 1]
        elif k == moments:
            offset, slope, target = 0.0, -scale, scale * size * math.sin(log.imag)
        elif weak:
            turned = 2 * size * math.sin(log.imag / 2) ** 2
            offset, slope, target = 0.0, scale, scale * (turned - math.expm1(log.real))
        elif k:
            offset, slope, target = 1.0, -1.0, size * math.cos(log.imag)
        else:
            offset, slope, target, feature = 0.0, scale, 1.0, features[-1]
        if math.isnan(target):
            continue
        vector = basis[used]
        for a in range(count):
            vector[a] = weights[a] * (offset + slope * feature[a])
        before, gap = _dot(vector, vector), target - _dot(factors, vector)
        _orthogonalise(vector, basis, used)
        norm = _dot(vector, vector)
        if not norm > 1e-12 * before + (k > 0 and not weak) * 1e-24 / count:  # it follows from the others
            continue
        unit = 1 / math.sqrt(norm)
        if k > 0 and abs(gap * unit) > _LONGEST_STEP:
            continue
        lone = 0
        for a in range(count):
            vector[a] *= unit
            lone += vector[a] ** 2 > 0.3
        # A moment that rests on a row or two would shrink them when they are drawn, and miss them when not.
        if lone and k > 0 and log_z < TILT_BELOW:
            continue
        met &= _move(factors, vector, gap * unit)
        used += 1
    # A regression is biased by the covariance of its residuals with the leverages. This takes that back.
    leverages = basis[used]
    for a in range(count):
        leverages[a] = 0.0
    for k in range(used if met else 0):
        for a in range(count):
            leverages[a] += basis[k, a] ** 2
    _orthogonalise(leverages, basis, used)
    _move(factors, leverages, 1.0)
    scale = 1 / _dot(weights, factors)
    for a in range(count):
        weights[a] *= factors[a] * scale
    return met
