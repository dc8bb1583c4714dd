"""Operators beyond ∘, ★ and mixtures."""

import numpy as np

from chanalg.api import ArgumentError, Array, Operator


class BlockOperator(Operator):
    """`blocks(q, *arguments)` gives the sizes of the runs of inputs whose order does not matter to it."""

    blocks = None


def _restricted_alphabet(q: int, size: int) -> int:
    if not 2 <= size <= q:
        raise ArgumentError(f"a channel with q = {q} can be restricted to 2 to {q} inputs, not {size}", 1)
    return size


@BlockOperator.define(
    "restrict(A: channel, size: integer = 2)",
    alphabet=_restricted_alphabet,
    blocks=lambda q, size: (size, q - size),
    monotone=True,
    symmetric_only=True,
)
def restrict(posteriors: Array, size: int) -> tuple[Array, Array]:
    """The channel with only `size` of its inputs kept. A^R keeps two."""
    kept = posteriors[:, :size]
    mass = kept.sum(axis=1, keepdims=True)
    kept = np.where(mass > 0, kept, mass + 1)  # an output that these inputs never give has no weight
    return mass * posteriors.shape[1] / size, (kept / kept.sum(axis=1, keepdims=True))[:, None]
