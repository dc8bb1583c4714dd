"""A channel as a finite list of outputs, as the atoms and bounds engines hold it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from chanalg.extension.definitions import Operator
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.factors import advanced

_MERGED_BITS = 12  # a budget: floats that differ only in so many last bits count as equal


@frozen(eq=False)
class Likelihoods:
    """rows[y, x] = W(y | x). If `symmetric`, a row is shared equally among its permutations."""

    rows: Array
    symmetric: bool

    @property
    def q(self) -> int:
        return self.rows.shape[1]

    @property
    def size(self) -> int:
        return len(self.rows)

    def split(self) -> tuple[Array, Array]:
        """The weights and the posteriors of the outputs."""
        totals = self.rows.sum(axis=1)
        return totals / self.q, self.rows / totals[:, None]


def linked(first: Array, second: Array, link: Array) -> Array:
    """The likelihoods of a link's input, for each row of the first and then each row of the second."""
    if link.dtype == object:
        return advanced(first.repeat(len(second), axis=0), np.tile(second, (len(first), 1)), link)
    return (second @ np.tensordot(first, link, 1)).reshape(-1, link.shape[2])


def operated(
    operator: Operator, values: Sequence[Likelihoods], arguments: Sequence[Any], cast: Callable[[Any], Array]
) -> Array:
    """The rows of an operator's image, over every choice of one output from each of the unfolded values."""
    parts = [value.split() for value in values]
    picks = np.indices([len(weights) for weights, _ in parts]).reshape(len(parts), -1)
    chances = np.prod([weights[pick] for (weights, _), pick in zip(parts, picks, strict=True)], axis=0)
    inputs = [posteriors[pick] for (_, posteriors), pick in zip(parts, picks, strict=True)]
    factors, images = map(cast, operator.function(*inputs, *arguments))
    q = images.shape[-1]
    return (images * (q * factors * chances[:, None])[..., None]).reshape(-1, q)


def coarsened(floats: Array) -> Array:
    """Whole numbers that are equal for floats that differ by rounding."""
    return (floats.view(np.uint64) + (1 << (_MERGED_BITS - 1))) >> _MERGED_BITS


def grouped(keys: Array) -> tuple[Array, Array]:
    """An order that puts equal rows of whole numbers together, and where each group starts in it."""
    order = np.argsort(keys.astype(np.uint64, copy=False) @ _multipliers(keys.shape[1]), kind="stable")
    ordered = keys[order]
    first = np.ones(len(order), bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    return order, np.flatnonzero(first)


@functools.cache
def _multipliers(count: int) -> Array:
    """Odd numbers with no pattern, to hash a row by."""
    return np.array([pow(0x9E3779B97F4A7C15, (i + 1) ** 2, 2**64) for i in range(count)], np.uint64)
