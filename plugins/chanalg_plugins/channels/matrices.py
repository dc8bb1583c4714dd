"""From rows of numbers to a kernel: the checks, and the allowance for rounded digits."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, Array, Kernel, Real, build
from chanalg.api.toolkit import real_array

MAX_EXACT_ENTRIES = 4096  # a larger matrix is held in floats
MAX_SLACK = 0.02  # the most that a row may miss 1 by: four entries, each rounded to two places
_NOISE = 1e-15  # the rounding of a few sums of probabilities, at 1.1e-16 each
_DOUBLE_SLACK = 1e-12  # that of thousands of them
_SINGLE_SLACK = 2e-7  # that of a few sums in single precision, at 6e-8 each
_EXAMPLE = "write one row for each input: Matrix([[0.9, 0.1], [0.3, 0.7]])"


def kernel_from(data: Any, counts: bool, names: Sequence[str] = (), where: str = "") -> Kernel:
    """From rows of numbers or an array. Rows of counts may have any sum. The rest is for messages."""
    matrix = _without_negative_noise(_rectangle(data))
    names = names or [f"row {index + 1}" for index in range(len(matrix))]
    for row, column in np.argwhere(~((matrix >= 0) & (matrix < math.inf)))[:1]:
        entry, kind = build.spell(matrix[row, column]), "count" if counts else "probability"
        raise ArgumentError(f"{where}{names[row]}, column {column + 1} is {entry}, which is no {kind}")
    if counts:
        matrix = matrix if matrix.dtype == object else _scaled_to_one(matrix)
    elif _was_single_precision(matrix):
        matrix = _rectangle(matrix.astype(float).astype(np.float32))
    for name, row in zip(names, matrix, strict=True):
        if counts and not row.any():
            raise ArgumentError(f"{where}{name} has no counts, so nothing is known of that input")
        if not counts and not sums_to_one(row):
            total = _total(row)
            shown = build.spell(total) if isinstance(total, Fraction) else f"{total:.12g}"
            raise ArgumentError(f"{where}{name} sums to {shown}, not 1", hint=_hint_for_sums(matrix))
    # Adding 0 turns a −0.0 into 0.
    return Kernel.from_matrix(matrix / np.array([[_total(row)] for row in matrix], matrix.dtype) + 0)


def _hint_for_sums(matrix: Array) -> str:
    if all(map(sums_to_one, matrix.T)):
        return "the columns do sum to 1, so transpose it: inputs are rows"
    return "for counts, such as a confusion matrix, use Counts: it divides each row by its sum"


def _without_negative_noise(matrix: Array) -> Array:
    """In floats, 1 − 0.9 − 0.1 is −2.8e-17, and stands for 0."""
    noise = (matrix < 0) & (matrix >= -_NOISE)
    return _rectangle(np.where(noise, 0, matrix)) if noise.any() else matrix


def _scaled_to_one(matrix: Array) -> Array:
    """Each row over a power of two near its largest entry, so that no sum overflows."""
    return np.ldexp(matrix, -np.frexp(matrix.max(axis=1, keepdims=True))[1])


def _was_single_precision(matrix: Array) -> bool:
    """Whether the rows miss 1 because they are float32 values, printed or widened to more digits."""
    if matrix.max() > 1 or all(map(sums_to_one, matrix)):
        return False
    floats = matrix.astype(float)
    return bool((floats.astype(np.float32) == floats).all())


def _rectangle(data: Any) -> Array:
    if isinstance(data, np.ndarray):
        if data.ndim != 2 or data.dtype.kind not in "biufO":
            raise ArgumentError(f"a matrix is a 2-dimensional array of reals, not {data.dtype} {data.shape}")
        if data.dtype.kind == "f" and data.dtype.itemsize < 8:
            data = data.astype(str).astype(float)  # the digits that it holds, and no more
    elif not all(isinstance(row, Sequence) for row in data):
        raise ArgumentError("a matrix is a list of rows", hint=_EXAMPLE)
    if len(data) < 2 or not len(data[0]):
        raise ArgumentError("a matrix needs at least two rows and one column", hint=_EXAMPLE)
    build.check_q(len(data))
    for index, row in enumerate(data, 1):
        if len(row) != len(data[0]):
            raise ArgumentError(f"row {index} has {len(row)} entries, but row 1 has {len(data[0])}")
    try:
        floats = np.array(data, float).reshape(len(data), len(data[0]))
        if floats.size > MAX_EXACT_ENTRIES:
            return floats
        entries = itertools.chain.from_iterable(data.tolist() if isinstance(data, np.ndarray) else data)
        exact = list(
            itertools.takewhile(lambda entry: not isinstance(entry, float), map(_short_fraction, entries))
        )
        return real_array(exact).reshape(floats.shape) if len(exact) == floats.size else floats
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError("every entry of a matrix must be a probability", hint=_EXAMPLE) from None


def _short_fraction(value: Any) -> Any:
    """A float as the short fraction that rounds to it, if there is one, as when it is typed."""
    if not isinstance(value, float) or not math.isfinite(value):
        return value
    for candidate in Fraction(value).limit_denominator(10**6), Fraction(f"{value:.12g}"):
        if float(candidate) == value:
            return candidate
    return value


def _total(row: Array) -> Real:
    """A sum that does not depend on the order, so rows that are permutations of each other stay so."""
    return row.sum() if row.dtype == object else math.fsum(row.tolist())


def sums_to_one(row: Array) -> bool:
    """Whether rounding in the last digit explains the sum. Two digits at least are taken as given."""
    if row.max() > 2:
        return False
    miss = abs(float(_total(row) - 1))
    if miss <= _DOUBLE_SLACK:
        return True
    typed = [Decimal(repr(float(entry))) for entry in row if entry]
    shapes = [entry.normalize().as_tuple() for entry in typed]
    if not shapes:
        return False
    digits = max(2, *(len(shape.digits) for shape in shapes))
    place = min(-2, *(int(shape.exponent) for shape in shapes))
    # The row was rounded either to a number of places or to a number of significant digits.
    slack = math.fsum(10.0 ** max(place, entry.adjusted() + 1 - digits) for entry in typed) / 2
    single = _SINGLE_SLACK if digits in (7, 8, 9) else 0  # it was summed in single precision
    return miss < min(max(slack, single), MAX_SLACK) * (1 - 1e-9)
