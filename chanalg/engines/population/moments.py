"""Moments that multiply under ★, and reweighting a sample so that it has given ones.

For exponents α with sum 1, H(α) is the mean of q·Π π_i^α_i over distinct labels, and its average multiplies
under ★. The first is Z. None of the others exceeds it, so a sample that resolves Z resolves them, and
together they explain nearly all of any smooth measure.

The *features* of a posterior are each 1 − H, then the imaginary part of the last, then Z itself.
"""

import math
from typing import Any

import numpy as np

from chanalg.compiled import compiled
from chanalg.distributions import Array

FREQUENCY = _S = 0.4j
EXPONENTS = (
    *((0.5 + k * _S, 0.5 - k * _S) for k in range(5)),
    (0.25, 0.25, 0.25, 0.25),
    (0.5, 0.25, 0.25),
    (0.5, 0.25 + _S, 0.25 - _S),
    (0.5 + _S, 0.25 - _S, 0.25),
)
MOMENTS, FEATURES = len(EXPONENTS), len(EXPONENTS) + 2
TILT_BELOW = math.log(0.1)  # in log Z: a stronger product is sampled for its ties
_BLOCK = 64  # posteriors at a time, side by side in the lanes of vector instructions
_ATANH = tuple(2 / k for k in range(13, 0, -2))  # these series are good to 1e-12 where they are used
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(9, 0, -2))
_COSINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(10, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LEAST_FACTOR = 0.05  # calibration leaves a weight at least this share of itself
_LONGEST_STEP = 6.0  # in standard deviations: a moment that is further off lies in rows that were not drawn
_RESOLVED = math.log(1e-7)  # below this Z, the other moments have too few digits

_inlined = compiled(fastmath={"contract"}, forceinline=True)


def exponents(q: int) -> Array:
    """The α of each moment. One that needs more than q labels is taken as (1), for which H is 1."""
    fitting = [alpha if len(alpha) <= q else (1,) for alpha in EXPONENTS]
    return np.array([[*alpha, *[0] * (q - len(alpha))] for alpha in fitting], complex)


@_inlined
def _times(g: Any, h: Any) -> Any:
    """(1 + g)(1 + h) − 1. Numbers near 1 are held less 1, which keeps the digits of a weak posterior."""
    return g + h + g * h


@_inlined
def _turn(g: complex, h: complex) -> complex:
    """`_times` in fused real operations."""
    real = g.real + h.real + g.real * h.real - g.imag * h.imag
    return complex(real, g.imag + h.imag + g.real * h.imag + g.imag * h.real)


@_inlined
def _polynomial(coefficients: Any, x: float) -> float:
    total = coefficients[0]
    for k in range(1, len(coefficients)):
        total = total * x + coefficients[k]
    return total


@_inlined
def _log(x: float) -> float:
    """By a series, since the library's takes one number at a time. It is finite at 0."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    return np.int32(exponent) * math.log(2) + ratio * _polynomial(_ATANH, ratio * ratio)


@_inlined
def _triple(q: int, whole: float, a: Any, b: Any, c: Any, bc: Any, ac: Any, ab: Any) -> Any:
    """1 − H for three exponents, by inclusion and exclusion from the means of (qπ)^α − 1."""
    merged = _times(a, bc) + _times(b, ac) + _times(c, ab) - 3 * whole
    return (merged - q * (_times(_times(a, b), c) - whole)) * ((q > 2) * q / max((q - 1) * (q - 2), 1))


@compiled("void(f8[:, ::1], f8[:, ::1])", fastmath={"contract"})
def features(rows: Array, out: Array) -> None:
    """Fill out[:, a] with the features of rows[a]."""
    count, q = rows.shape
    work = np.empty((21 + FEATURES, _BLOCK))  # one array of a fixed shape, so its rows cannot overlap
    pair, quadruple = q / (q - 1), (q > 3) * q / max((q - 1) * (q - 2) * (q - 3), 1)
    for start in range(0, count, _BLOCK):
        for k in range(18):
            for a in range(_BLOCK):
                work[k, a] = 0
        for i in range(q):
            for a in range(_BLOCK):
                work[18, a] = q * rows[np.uint64(min(start + a, count - 1)), i]
            for a in range(_BLOCK):
                work[18, a] = math.sqrt(math.sqrt(work[18, a]))
            # (qπ)^s − 1, from an eighth of its angle. Short loops let the processor overlap their turns.
            for a in range(_BLOCK):
                work[19, a] = _log(work[18, a]) * (2 * _S.imag / math.pi)
            for a in range(_BLOCK):
                angle = (work[19, a] - np.rint(work[19, a])) * (math.pi / 4)
                work[19, a] = angle**2 * _polynomial(_COSINE, angle**2)
                work[20, a] = angle * _polynomial(_SINE, angle**2)
            for _ in range(3):
                for a in range(_BLOCK):
                    x, y = work[19, a], work[20, a]
                    work[19, a], work[20, a] = -2 * y * y, 2 * (y + x * y)
            for a in range(_BLOCK):
                root, z = work[18, a], complex(work[19, a], work[20, a])
                work[0, a] += root * root * work[1, a]  # Σ √(π_i π_j), free of cancellation
                work[1, a] += root * root
                quarter = root - 1
                half = _times(quarter, quarter)
                most = _times(half, quarter)
                v1 = complex(_times(quarter, z.real), z.imag + quarter * z.imag)
                u1 = complex(_times(half, z.real), z.imag + half * z.imag)
                v3 = complex(_times(most, z.real), z.imag + most * z.imag)
                u2 = _turn(u1, z)
                u3 = _turn(u2, z)
                u4 = _turn(u3, z)
                terms = (quarter, half, most, _times(half, half), u1.real, u1.imag, u2.real, u2.imag)
                others = (u3.real, u3.imag, u4.real, u4.imag, v1.real, v1.imag, v3.real, v3.imag)
                for k in range(8):
                    work[2 + k, a] += terms[k]
                    work[10 + k, a] += others[k]
        for k in range(2, 18):
            for a in range(_BLOCK):
                work[k, a] *= 1 / q
        for a in range(_BLOCK):
            quarter, half, most, whole = work[2, a], work[3, a], work[4, a], work[5, a]
            work[21, a] = pair * (whole - _times(half, half))
            for k in range(4):
                work[22 + k, a] = pair * (whole - _times(work[6 + 2 * k, a], work[6 + 2 * k, a]))
                work[22 + k, a] -= pair * work[7 + 2 * k, a] ** 2
            u, v1 = complex(work[6, a], work[7, a]), complex(work[14, a], work[15, a])
            v3, square = complex(work[16, a], work[17, a]), _times(quarter, quarter)
            work[26, a] = quadruple * (
                6 * q * (_times(square, half) - whole)
                - q * q * (_times(square, square) - whole)
                - 8 * (_times(quarter, most) - whole)
                - 3 * (_times(half, half) - whole)
            )
            work[27, a] = _triple(q, whole, half, quarter, quarter, half, most, most)
            work[28, a] = _triple(q, whole, half, v1, v1.conjugate(), half, v3.conjugate(), v3).real
            last = _triple(q, whole, u, v1.conjugate(), quarter, u.conjugate(), v3, most)
            work[29, a], work[30, a], work[31, a] = last.real, last.imag, work[0, a] * (2 / (q * (q - 1)))
        for k in range(FEATURES):
            for a in range(min(_BLOCK, count - start)):
                out[k, np.uint64(start + a)] = work[21 + k, a]


@compiled("f8(f8[::1], f8[::1])", fastmath={"reassoc", "contract"})
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for a in range(len(first)):
        total += first[a] * second[a]
    return total


@compiled("void(f8[::1], f8[:, ::1], c16[::1])")
def logs(weights: Array, features: Array, out: Array) -> None:
    """The logs of a sample's moments, each from whichever of H and 1 − H has more digits."""
    for k in range(MOMENTS):
        x = -_dot(weights, features[k])
        y = -_dot(weights, features[MOMENTS]) if k == MOMENTS - 1 else 0.0
        if x > -0.5:
            modulus = math.log1p(min(_times(x, x) + y * y, 0.0)) / 2
        else:
            modulus = math.log(max(math.hypot(1 + x, y) if k else _dot(weights, features[-1]), 1e-305))
        out[k] = complex(min(modulus, 0.0), math.atan2(y, 1 + x) if k else 0.0)


@compiled("void(f8[::1], f8[:, ::1], i8)", fastmath={"reassoc", "contract"})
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


@compiled("b1(f8[::1], f8[::1], f8)", fastmath={"reassoc", "contract"})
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


@compiled(
    "b1(f8[::1], f8[:, ::1], c16[::1], f8[:, ::1], f8[::1], f8[:, ::1])", fastmath={"reassoc", "contract"}
)
def calibrate(weights: Array, features: Array, logs: Array, more: Array, means: Array, basis: Array) -> bool:
    """Change the weights as little as possible, so that they sum to 1 and give the moments these `logs`.

    A log that is NaN is ignored. The rows of `more` are further features, which should have these `means`.
    This is the regression estimator for control variates, by Gram–Schmidt: each constraint in turn is met
    without disturbing those before it, as far as the weights stay positive. The result says whether all were.
    `basis` is scratch, with two rows more than there are features.
    """
    count, log_z = len(weights), logs[0].real
    weak = log_z > -0.7  # then 1 − H has the digits, and otherwise H
    scale = -1 / math.expm1(log_z) if weak else math.exp(-log_z)
    factors = basis[-1]
    for a in range(count):
        factors[a] = 1.0
    used, met = 0, True
    for k in range(-1, MOMENTS + 1 + len(means) if log_z > _RESOLVED else 1):
        if weak and 3 <= k <= 4:  # these differ from the others only in the few rows that are strong
            continue
        log = logs[min(max(k, 0), MOMENTS - 1)]
        size, feature = math.exp(log.real), features[min(max(k, 0), MOMENTS)]
        if k < 0:
            offset, slope, target = 1.0, 0.0, 1.0
        elif k > MOMENTS:
            offset, slope, target, feature = 0.0, 1.0, means[k - MOMENTS - 1], more[k - MOMENTS - 1]
        elif k == MOMENTS:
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
