"""Moments of a posterior whose averages multiply under ★.

For exponents α with sum 1, H(α) is the mean of q·Π π_i^α_i over distinct labels, and its average multiplies
under ★. The first is Z. Together they explain nearly all of any smooth measure.

The *features* of a posterior are 1 − Re H of each moment, followed by −Im H if that is complex; and last, Z
itself. A small sample has those of the first few moments only.
"""

import math
from typing import Any

import numpy as np

from chanalg.common.compiled import compiled
from chanalg.mathematics.distributions import Array

Term = tuple[int, int]  # (a, m) is the exponent a/4 + m·FREQUENCY of one label

# Budgets: any choice would do, but would leave more noise. What a moment's terms lack of 1 is *spread* over
# all q labels, as a power of the geometric mean. Those after the first nine were picked greedily, for the
# variance that they remove from C and from the next step's Z, at q = 16 and 32 and for colouring at q = 9.
FREQUENCY = 0.4j
TERMS: tuple[tuple[Term, ...], ...] = (
    *(((2, m), (2, -m)) for m in range(5)),
    ((1, 0), (1, 0), (1, 0), (1, 0)),
    ((2, 0), (1, 0), (1, 0)),
    ((2, 0), (1, 1), (1, -1)),
    ((2, 1), (1, -1), (1, 0)),
    ((1, 1), (2, -1)),
    ((1, -1), (1, -1), (1, 2)),
    ((1, -1), (1, -1), (1, 0), (1, 2)),
    ((1, 1), (1, 1), (2, -2)),
    ((1, 2), (3, -2)),
    ((1, -1), (1, 1), (1, 2)),
    ((1, -1), (1, 0), (1, 0), (1, 1)),
    ((1, 1), (1, 1), (1, 2)),
    ((1, 0), (3, 0)),
    ((1, -1), (1, 2), (2, -1)),
    ((1, -2), (1, 1), (1, 2)),
    ((1, -2), (1, 2), (1, 2)),
    ((1, -1), (1, -1), (1, 1), (1, 1)),
)
EXPONENTS = tuple(tuple(a / 4 + m * FREQUENCY for a, m in terms) for terms in TERMS)
IS_SPREAD = np.array([sum(a for a, _ in terms) < 4 for terms in TERMS])
_IS_COMPLEX = np.array([sorted(terms) != sorted((a, -m) for a, m in terms) for terms in TERMS])
MOMENTS = len(TERMS)
FIRST_FEATURES = np.append(0, np.cumsum(1 + _IS_COMPLEX))  # of each moment, and then where they end
DEFICIT, BHATTACHARYYA = 0, -1  # the features 1 − Z and Z

_ROUNDING = 1e-28  # a smaller 1 − Z is the square of a few roundings, and counts as 0
_BLOCK = 64  # posteriors at a time, side by side in the lanes of vector instructions
_ATANH = tuple(2 / k for k in range(13, 0, -2))  # these series are good to 1e-12 where they are used
_SINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(9, 0, -2))
_COSINE = tuple((-1) ** (k // 2) / math.factorial(k) for k in range(10, 0, -2))
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA_BITS = 52
_DOUBLINGS = 3  # a sine is found at an eighth of its angle

# The rows of the scratch array, each with a real and an imaginary part. With r = qπ, the first are the means
# over the labels of r^α − 1, for the exponents _SUMMED and then for their conjugates.
_SUMMED = [(a, m) for m in range(3) for a in (1, 2, 3)] + [(2, 3), (2, 4), (3, 4), (4, 0)]
_HIGH_HARMONICS, _WHOLE, _SUMS = _SUMMED.index((2, 3)), _SUMMED.index((4, 0)), len(_SUMMED)
_ROOTS = 2 * _SUMS  # Σ √r, and Σ √(r_i r_j) over i < j
_GEOMETRIC, _UNTURNED = _ROOTS + 1, _ROOTS + 2  # g^¼ − 1 and g^−FREQUENCY − 1, for the geometric mean g of r
_ROOT, _PHASE = _ROOTS + 3, _ROOTS + 4  # r^¼ and r^FREQUENCY − 1 of the present label
_FIRST_PRODUCT = _PHASE + 1
_LOG_OF_ZERO = -100.0  # for each label: the exponential of this is lost beside 1


def _plan_products() -> tuple[Array, Array]:
    """The steps that fill the further rows, and the row of each moment.

    A mean over n distinct labels follows from those over n − 1: the first term takes any label, less the
    cases in which it shares one with another term. A step is (n, first, others, the n − 1 merged cases).
    """
    singles = [*_SUMMED, *((a, -m) for a, m in _SUMMED)]
    rows: dict[tuple[Term, ...], int] = {(term,): singles.index(term) for term in singles}
    steps: list[list[int]] = []

    def step(*operands: int) -> int:
        steps.append([len(operands) - 1, *operands, 0, 0, 0][:6])
        return _FIRST_PRODUCT + len(steps) - 1

    def distinct(*unsorted: Term) -> int:
        terms = tuple(sorted(unsorted))
        if terms not in rows:
            (a, m), *others = terms
            merged = [
                distinct(*others[:k], (a + b, m + n), *others[k + 1 :]) for k, (b, n) in enumerate(others)
            ]
            rows[terms] = step(distinct((a, m)), distinct(*others), *merged)
        return rows[terms]

    found = []
    for terms in TERMS:
        row, (quarters, turns) = distinct(*terms), np.sum(terms, axis=0)
        for spread in [_GEOMETRIC] * (4 - quarters) + [_UNTURNED] * turns:
            row = step(spread, row)
        found.append(row)
    return np.array(steps), np.array(found)


_STEPS, _MOMENT_ROWS = _plan_products()
_LAST_ROWS, _FIRST_SPREAD = np.maximum.accumulate(_MOMENT_ROWS), int(IS_SPREAD.argmax())
_LABELS = np.array([len(terms) for terms in TERMS])

_inlined = compiled(fastmath={"contract"}, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def exponents(q: int) -> Array:
    """The α of each moment. One that needs more than q labels is taken as (1), for which H is 1."""
    fitting = [alpha if len(alpha) <= q else (1,) for alpha in EXPONENTS]
    named = np.array([[*alpha, *[0] * (q - len(alpha))] for alpha in fitting], complex)
    return named + (1 - named.sum(axis=1, keepdims=True)) / q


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
def _add(work: Array, row: int, a: int, term: complex) -> None:
    work[row, 0, a] += term.real
    work[row, 1, a] += term.imag


@compiled("void(f8[:, ::1], i8, f8[:, ::1])", fastmath={"contract"})
def _fill(rows: Array, wanted: int, out: Array) -> None:
    """Fill out[:, a] with the features of rows[a], for the first `wanted` moments.

    It is one function of short loops over a block, since the compiler can then vectorise each, and the
    processor can overlap their turns.
    """
    count, q = rows.shape
    work = np.empty((_FIRST_PRODUCT + len(_STEPS), 2, _BLOCK))  # of a fixed shape, so rows cannot overlap
    for start in range(0, count, _BLOCK):
        for k in range(_ROOT):
            for a in range(_BLOCK):
                work[k, 0, a] = work[k, 1, a] = 0
        for label in range(q):
            for a in range(_BLOCK):
                work[_ROOT, 0, a] = q * rows[np.uint64(min(start + a, count - 1)), label]
            for a in range(_BLOCK):
                work[_ROOT, 0, a] = math.sqrt(math.sqrt(work[_ROOT, 0, a]))

            # The phase: its angle in whole turns, then an eighth of that by series, then the doublings.
            for a in range(_BLOCK):
                log = _log(work[_ROOT, 0, a])
                work[_GEOMETRIC, 0, a] += log if work[_ROOT, 0, a] > 0 else q * _LOG_OF_ZERO
                work[_PHASE, 0, a] = log * (4 * FREQUENCY.imag / math.tau)
            for a in range(_BLOCK):
                turns = work[_PHASE, 0, a]
                angle = (turns - np.rint(turns)) * (math.tau / 2**_DOUBLINGS)
                work[_PHASE, 0, a] = angle**2 * _polynomial(_COSINE, angle**2)
                work[_PHASE, 1, a] = angle * _polynomial(_SINE, angle**2)
            for _ in range(_DOUBLINGS):
                for a in range(_BLOCK):
                    x, y = work[_PHASE, 0, a], work[_PHASE, 1, a]
                    work[_PHASE, 0, a], work[_PHASE, 1, a] = -2 * y * y, 2 * (y + x * y)

            # This label's term of each sum.
            for a in range(_BLOCK):
                root, phase = work[_ROOT, 0, a], complex(work[_PHASE, 0, a], work[_PHASE, 1, a])
                work[_ROOTS, 1, a] += root * root * work[_ROOTS, 0, a]  # free of cancellation
                work[_ROOTS, 0, a] += root * root
                quarter = root - 1
                half = _times(quarter, quarter)
                three_quarters = _times(half, quarter)
                work[0, 0, a] += quarter
                work[1, 0, a] += half
                work[2, 0, a] += three_quarters
                work[_WHOLE, 0, a] += _times(half, half)
                turned = phase
                for m in range(1, 3):
                    _add(work, 3 * m, a, _scale(quarter, turned))
                    _add(work, 3 * m + 1, a, _scale(half, turned))
                    _add(work, 3 * m + 2, a, _scale(three_quarters, turned))
                    turned = _turn(turned, phase)
                _add(work, _HIGH_HARMONICS, a, _scale(half, turned))
                turned = _turn(turned, phase)
                _add(work, _HIGH_HARMONICS + 1, a, _scale(half, turned))
                _add(work, _HIGH_HARMONICS + 2, a, _scale(three_quarters, turned))
        for k in range(_SUMS):
            for a in range(_BLOCK):
                x, y = work[k, 0, a] * (1 / q), work[k, 1, a] * (1 / q)
                work[k, 0, a], work[k, 1, a], work[_SUMS + k, 0, a], work[_SUMS + k, 1, a] = x, y, x, -y
        for a in range(_BLOCK if wanted > _FIRST_SPREAD else 0):
            log = work[_GEOMETRIC, 0, a] / q
            sine, cosine = math.sin(-2 * FREQUENCY.imag * log), math.cos(-2 * FREQUENCY.imag * log)
            work[_GEOMETRIC, 0, a] = math.expm1(log)
            work[_UNTURNED, 0, a], work[_UNTURNED, 1, a] = -2 * sine * sine, 2 * sine * cosine

        for k in range(_LAST_ROWS[wanted - 1] + 1 - _FIRST_PRODUCT):
            labels, g, h, row = _STEPS[k, 0], _STEPS[k, 1], _STEPS[k, 2], _FIRST_PRODUCT + k
            share = 1 / max(q - labels + 1, 1)
            for a in range(_BLOCK):
                real = _times(work[g, 0, a], work[h, 0, a]) - work[g, 1, a] * work[h, 1, a]
                work[row, 0, a] = q * share * real
            for a in range(_BLOCK):
                imaginary = work[g, 1, a] * (1 + work[h, 0, a]) + work[h, 1, a] * (1 + work[g, 0, a])
                work[row, 1, a] = q * share * imaginary
            for case in range(labels - 1):
                merged = _STEPS[k, 3 + case]
                for part in range(2):
                    for a in range(_BLOCK):
                        work[row, part, a] -= share * work[merged, part, a]

        # H is homogeneous, so taking it from the mean of r, and not from 1, undoes the rounding of Σπ.
        height, z_row = min(_BLOCK, count - start), _MOMENT_ROWS[DEFICIT]
        for a in range(_BLOCK):
            work[_ROOT, 0, a] = work[_WHOLE, 0, a] - work[z_row, 0, a] > _ROUNDING
        for k in range(wanted):
            row, first = _MOMENT_ROWS[k] if _LABELS[k] <= q else _WHOLE, FIRST_FEATURES[k]
            for a in range(height):
                out[first, np.uint64(start + a)] = work[_ROOT, 0, a] * (work[_WHOLE, 0, a] - work[row, 0, a])
            for a in range(height if _IS_COMPLEX[k] else 0):
                out[first + 1, np.uint64(start + a)] = -work[_ROOT, 0, a] * work[row, 1, a]
        for a in range(height):
            out[BHATTACHARYYA, np.uint64(start + a)] = work[_ROOTS, 1, a] * (2 / (q * (q - 1)))


def features(rows: Array, wanted: int) -> Array:
    """Those of the first `wanted` moments, with a column for each row."""
    out = np.empty((FIRST_FEATURES[wanted] + 1, len(rows)))
    _fill(rows, wanted, out)
    return out
