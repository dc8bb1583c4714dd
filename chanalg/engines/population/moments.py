"""Moments of a posterior whose averages multiply under ★.

For exponents α with sum 1, H(α) is the mean of q·Π π_i^α_i over distinct labels, and its average multiplies
under ★. The first is Z. None of the others exceeds it, so a sample that resolves Z resolves them, and
together they explain nearly all of any smooth measure.

The *features* of a posterior are each 1 − H, then the imaginary part of the last, then Z itself.
"""

import math
from typing import Any

import numpy as np

from chanalg.common.compiled import compiled
from chanalg.mathematics.distributions import Array

FREQUENCY = _S = 0.4j  # a budget, like the choice of exponents: any would do, but would leave more noise
EXPONENTS = (
    *((0.5 + k * _S, 0.5 - k * _S) for k in range(5)),
    (0.25, 0.25, 0.25, 0.25),
    (0.5, 0.25, 0.25),
    (0.5, 0.25 + _S, 0.25 - _S),
    (0.5 + _S, 0.25 - _S, 0.25),
)
MOMENTS, FEATURES = len(EXPONENTS), len(EXPONENTS) + 2
DEFICIT, BHATTACHARYYA = 0, FEATURES - 1  # the features 1 − Z and Z
_HARMONICS = 4  # the moments after Z that have two labels
_ROUNDING = 1e-28  # a smaller 1 − Z is the square of a few roundings, and counts as 0
_BLOCK = 64  # posteriors at a time, side by side in the lanes of vector instructions
_ATANH = tuple(2 / k for k in range(13, 0, -2))  # these series are good to 1e-12 where they are used
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(9, 0, -2))
_COSINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(10, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA_BITS = 52
_DOUBLINGS = 3  # a sine is found at an eighth of its angle

# The rows of the scratch array. With r = qπ and s = FREQUENCY, the first are sums over the labels.
_ROOT_PAIRS, _ROOTS = 0, 1  # Σ √(r_i r_j) over i < j, and Σ √r
_QUARTER, _HALF, _THREE_QUARTERS, _WHOLE = 2, 3, 4, 5  # r^α − 1 for these α
_HALF_TURNED = 6  # the same for α = ½ + s, ½ + 2s, …; each takes two rows, real and imaginary
_QUARTER_TURNED = _HALF_TURNED + 2 * _HARMONICS  # α = ¼ + s
_THREE_QUARTERS_TURNED = _QUARTER_TURNED + 2  # α = ¾ + s
_SUMS = _THREE_QUARTERS_TURNED + 2
_FOURTH_ROOT, _PHASE_REAL, _PHASE_IMAG = _SUMS, _SUMS + 1, _SUMS + 2  # r^¼ and r^s − 1 of the present label
_FEATURE = _PHASE_IMAG + 1  # the features, in the order of EXPONENTS
_FOUR_LABELS = _FEATURE + 1 + _HARMONICS
_THREE_LABELS, _THREE_CONJUGATE, _THREE_TURNED = _FOUR_LABELS + 1, _FOUR_LABELS + 2, _FOUR_LABELS + 3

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
    exponent = (bits - _ROOT_HALF) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    return np.int32(exponent) * math.log(2) + ratio * _polynomial(_ATANH, ratio * ratio)


@_inlined
def _scale(g: float, h: complex) -> complex:
    """`_times` of a real number and a complex one."""
    return complex(_times(g, h.real), h.imag + g * h.imag)


@_inlined
def _triple(q: int, whole: float, a: Any, b: Any, c: Any, bc: Any, ac: Any, ab: Any) -> Any:
    """1 − H for three exponents, by inclusion and exclusion from the means of (qπ)^α − 1.

    `bc` is the mean for the sum of the exponents of `b` and `c`, and `whole` that for α = 1.
    """
    two_equal = _times(a, bc) + _times(b, ac) + _times(c, ab) - 3 * whole
    any_labels = _times(_times(a, b), c) - whole
    return (two_equal - q * any_labels) * ((q > 2) * q / max((q - 1) * (q - 2), 1))


@_inlined
def _quadruple(q: int, quarter: float, half: float, three_quarters: float, whole: float) -> float:
    """The same for four exponents of ¼, from the ways in which four labels can coincide."""
    square = _times(quarter, quarter)
    any_labels = _times(square, square) - whole
    two_equal = _times(square, half) - whole
    two_pairs = _times(half, half) - whole
    three_equal = _times(quarter, three_quarters) - whole
    distinct = q * q * any_labels - 6 * q * two_equal + 3 * two_pairs + 8 * three_equal
    return -distinct * ((q > 3) * q / max((q - 1) * (q - 2) * (q - 3), 1))


@compiled("void(f8[:, ::1], f8[:, ::1])", fastmath={"contract"})
def features(rows: Array, out: Array) -> None:
    """Fill out[:, a] with the features of rows[a].

    It is one function of short loops over a block, since the compiler can then vectorise each, and the
    processor can overlap their turns.
    """
    count, q = rows.shape
    work = np.empty((_FEATURE + FEATURES, _BLOCK))  # one array of a fixed shape, so its rows cannot overlap
    for start in range(0, count, _BLOCK):
        for k in range(_SUMS):
            for a in range(_BLOCK):
                work[k, a] = 0
        for label in range(q):
            for a in range(_BLOCK):
                work[_FOURTH_ROOT, a] = q * rows[np.uint64(min(start + a, count - 1)), label]
            for a in range(_BLOCK):
                work[_FOURTH_ROOT, a] = math.sqrt(math.sqrt(work[_FOURTH_ROOT, a]))

            # r^s − 1: its angle in whole turns, then an eighth of that by series, then the doublings.
            for a in range(_BLOCK):
                work[_PHASE_REAL, a] = _log(work[_FOURTH_ROOT, a]) * (4 * _S.imag / math.tau)
            for a in range(_BLOCK):
                turns = work[_PHASE_REAL, a]
                angle = (turns - np.rint(turns)) * (math.tau / 2**_DOUBLINGS)
                work[_PHASE_REAL, a] = angle**2 * _polynomial(_COSINE, angle**2)
                work[_PHASE_IMAG, a] = angle * _polynomial(_SINE, angle**2)
            for _ in range(_DOUBLINGS):
                for a in range(_BLOCK):
                    x, y = work[_PHASE_REAL, a], work[_PHASE_IMAG, a]
                    work[_PHASE_REAL, a], work[_PHASE_IMAG, a] = -2 * y * y, 2 * (y + x * y)

            # This label's term of each sum.
            for a in range(_BLOCK):
                root, phase = work[_FOURTH_ROOT, a], complex(work[_PHASE_REAL, a], work[_PHASE_IMAG, a])
                work[_ROOT_PAIRS, a] += root * root * work[_ROOTS, a]  # free of cancellation
                work[_ROOTS, a] += root * root
                quarter = root - 1
                half = _times(quarter, quarter)
                three_quarters = _times(half, quarter)
                work[_QUARTER, a] += quarter
                work[_HALF, a] += half
                work[_THREE_QUARTERS, a] += three_quarters
                work[_WHOLE, a] += _times(half, half)
                turned = _scale(half, phase)
                for k in range(_HARMONICS):
                    work[_HALF_TURNED + 2 * k, a] += turned.real
                    work[_HALF_TURNED + 2 * k + 1, a] += turned.imag
                    turned = _turn(turned, phase)
                turned = _scale(quarter, phase)
                work[_QUARTER_TURNED, a] += turned.real
                work[_QUARTER_TURNED + 1, a] += turned.imag
                turned = _scale(three_quarters, phase)
                work[_THREE_QUARTERS_TURNED, a] += turned.real
                work[_THREE_QUARTERS_TURNED + 1, a] += turned.imag
        for k in range(_QUARTER, _SUMS):
            for a in range(_BLOCK):
                work[k, a] *= 1 / q

        # From means over all labels to means over distinct ones.
        distinct = q / (q - 1)
        for a in range(_BLOCK):
            quarter, half, whole = work[_QUARTER, a], work[_HALF, a], work[_WHOLE, a]
            three_quarters = work[_THREE_QUARTERS, a]
            work[_FEATURE + DEFICIT, a] = distinct * (whole - _times(half, half))
            work[_FEATURE + BHATTACHARYYA, a] = work[_ROOT_PAIRS, a] * (2 / (q * (q - 1)))
            for k in range(_HARMONICS):
                x, y = work[_HALF_TURNED + 2 * k, a], work[_HALF_TURNED + 2 * k + 1, a]
                work[_FEATURE + 1 + k, a] = distinct * (whole - _times(x, x) - y * y)
            work[_FOUR_LABELS, a] = _quadruple(q, quarter, half, three_quarters, whole)

            # u, v and w are the means for α = ½ + s, ¼ + s and ¾ + s.
            u = complex(work[_HALF_TURNED, a], work[_HALF_TURNED + 1, a])
            v = complex(work[_QUARTER_TURNED, a], work[_QUARTER_TURNED + 1, a])
            w = complex(work[_THREE_QUARTERS_TURNED, a], work[_THREE_QUARTERS_TURNED + 1, a])
            plain = _triple(q, whole, half, quarter, quarter, half, three_quarters, three_quarters)
            conjugate = _triple(q, whole, half, v, v.conjugate(), half, w.conjugate(), w)
            last = _triple(q, whole, u, v.conjugate(), quarter, u.conjugate(), w, three_quarters)
            work[_THREE_LABELS, a], work[_THREE_CONJUGATE, a] = plain, conjugate.real
            work[_THREE_TURNED, a], work[_THREE_TURNED + 1, a] = last.real, last.imag
        for k in range(FEATURES):
            for a in range(min(_BLOCK, count - start)):
                is_real = (work[_FEATURE + DEFICIT, a] > _ROUNDING) | (k == BHATTACHARYYA)
                out[k, np.uint64(start + a)] = work[_FEATURE + k, a] if is_real else 0.0
