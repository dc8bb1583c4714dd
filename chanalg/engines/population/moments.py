"""Moments of a posterior whose averages multiply under ★.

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
_BLOCK = 64  # posteriors at a time, side by side in the lanes of vector instructions
_ATANH = tuple(2 / k for k in range(13, 0, -2))  # these series are good to 1e-12 where they are used
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(9, 0, -2))
_COSINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(10, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))

_inlined = compiled(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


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
