"""Gaussian elimination in exact arithmetic."""

import math
from fractions import Fraction

import numpy as np

from chanalg.mathematics.distributions import Array


def reduced(matrix: Array) -> tuple[Array, int]:
    """The reduced row echelon form of a matrix of Fractions, and its rank.

    Bareiss's elimination keeps to integers, since each pivot divides the next step's entries.
    """
    scales = [math.lcm(*(Fraction(entry).denominator for entry in row)) for row in matrix.tolist()]
    rows = np.frompyfunc(int, 1, 1)(matrix * np.array(scales, object)[:, None])
    rank, divisor = 0, 1
    for column in range(rows.shape[1]):
        for place in rank + np.flatnonzero(rows[rank:, column])[:1]:
            rows[[rank, place]] = rows[[place, rank]]
            pivot_row, pivot = rows[rank], rows[rank, column]
            rows = (pivot * rows - np.outer(rows[:, column], pivot_row)) // divisor
            rows[rank], rank, divisor = pivot_row, rank + 1, pivot
    return rows * Fraction(1, divisor), rank
