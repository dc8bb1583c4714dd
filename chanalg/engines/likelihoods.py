"""A channel as a finite list of outputs, as the atoms and bounds engines hold it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import frozen

from chanalg.extension.definitions import Operator
from chanalg.mathematics.distributions import Array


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
