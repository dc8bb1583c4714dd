"""Operators beyond ∘, ★ and mixtures."""

import numpy as np

from chanalg.api import ArgumentError, Array, Operator


def _restricted_alphabet(q: int, size: int) -> int:
    if not 2 <= size <= q:
        raise ArgumentError(f"a channel with q = {q} can be restricted to 2 to {q} inputs, not {size}", 1)
    return size


@Operator.define(
    "restrict(A: channel, size: integer = 2)",
    symbol="^R",
    alphabet=_restricted_alphabet,
    blocks=lambda q, size: (size, q - size),
    commutes_with_star=True,
    monotone=True,
    symmetric_only=True,
)
def restrict(posteriors: Array, size: int) -> tuple[Array, Array]:
    """The channel with only `size` of its inputs kept. A^R keeps two."""
    q = posteriors.shape[1]
    kept = posteriors[:, None, :size]  # the first subset stands for all, under the engine's permutations
    masses = kept.sum(axis=2)
    kept = np.where(masses[..., None] > 0, kept, kept + 1)  # an output that they never give has no weight
    return masses * q / size, kept / kept.sum(axis=2, keepdims=True)
