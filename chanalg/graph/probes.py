"""Trying an operator on sample posteriors, to learn what it does without trusting what it says."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from chanalg.common.errors import PluginError
from chanalg.common.memo import cached
from chanalg.extension.definitions import Operator
from chanalg.mathematics.distributions import Array

# Budgets: a trial has this many rows, or fewer where that would make arrays of more entries than this.
_MOST_ROWS, _FEWEST_ROWS = 240, 12
ENTRIES = 2**17
_OTHER_STREAM = 1000  # more than any seed in use


@cached(32)
def noise(seed: int, *shape: int) -> Array:
    """Numbers spread evenly in (0, 1), the same in every run. NumPy's generators are slow to import."""
    whole = np.frombuffer(random.Random(seed).randbytes(4 * int(np.prod(shape))), "<u4")
    return (whole.reshape(shape) + 0.5) / 2**32


def normalised(rows: Array) -> Array:
    return rows / rows.sum(axis=-1, keepdims=True)


@cached(32)
def posteriors(seed: int, count: int, q: int) -> Array:
    """Rows from nearly uniform to nearly certain. A third have ties or zeros, where rules often slip."""
    entries, (strengths, kinds) = noise(seed, count, q), noise(seed + _OTHER_STREAM, 2, count, 1)
    generic = entries ** -(10 ** (2.5 * strengths - 1.5))
    peak = entries == entries.max(axis=1, keepdims=True)
    special = [
        np.ones_like(entries),  # Trivial
        peak,  # Id
        ~peak,  # the colouring channel
        1 + peak * q / strengths,  # a Potts channel
        (entries > 1 / 2) | peak,  # a list of candidates
        1 + np.floor(3 * entries),  # a few levels
    ]
    kind = np.floor(3 * len(special) * kinds)
    return normalised(np.select([kind == index for index in range(len(special))], special, generic))


class Trial:
    """An operator with its arguments, as a map of likelihoods that is homogeneous in each operand.

    An output with the likelihoods L has the probability mean(L) and the posterior L / sum(L).
    """

    def __init__(
        self, operator: Operator, arguments: Sequence[Any], arity: int, q: int, result_q: int
    ) -> None:
        self.operator, self.arguments, self.arity = operator, arguments, arity
        self.q, self.result_q = q, result_q
        self.entries_per_row = self(*[np.ones((1, q))] * arity).size + arity * q
        self.count = min(max(ENTRIES // self.entries_per_row, _FEWEST_ROWS), _MOST_ROWS)

    def operands(self, seed: int = 0) -> list[Array]:
        """Sample rows for each channel, with likelihoods of mean 1."""
        seeds = range(seed * self.arity, (seed + 1) * self.arity)
        return [self.q * posteriors(one, self.count, self.q) for one in seeds]

    def __call__(self, *likelihoods: Array) -> Array:
        """The likelihoods of the results of each row, of shape (n, b, q′)."""
        with np.errstate(all="ignore"):
            given = self.operator.function(*map(normalised, likelihoods), *self.arguments)
            factors, rows = self._as_arrays(given, len(likelihoods[0]))
            weights = np.prod([operand.mean(axis=1, keepdims=True) for operand in likelihoods], axis=0)
            masses = (weights * factors)[..., None]
            return np.where(masses == 0, 0, masses * self.result_q * rows)

    def _as_arrays(self, given: Any, count: int) -> tuple[Array, Array]:
        parts = [np.asarray(part, float) for part in given] if isinstance(given, tuple | list) else []
        shapes = [part.shape for part in parts]
        if len(parts) != 2 or shapes[1][::2] != (count, self.result_q) or shapes[0] != shapes[1][:2]:
            raise PluginError(
                f"{self.operator} must give factors of shape (n, b) and posteriors of shape "
                f"(n, b, {self.result_q}), but for n = {count} it gives {shapes or type(given).__name__}",
                hint="if it changes the alphabet, give it the trait `alphabet`",
            )
        return parts[0], parts[1]
