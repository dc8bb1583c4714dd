"""Where a Markov chain ends up. States are eliminated without a subtraction, so no small chance is lost."""

from __future__ import annotations

import numpy as np

from chanalg.mathematics.distributions import Array


def limit_of_powers(matrix: Array) -> Array | None:
    """The limit of Kⁿ, exact if K is. None if the powers go round a cycle."""
    steps = matrix != 0
    reaches = _closure(steps | np.eye(len(matrix), dtype=bool))
    recurrent = np.asarray((reaches <= reaches.T).all(axis=1))
    limit = 0 * matrix
    for members in {tuple(np.flatnonzero(row)) for row in reaches[recurrent]}:
        block = np.ix_(members, members)
        if not _closure(steps[block]).all():
            return None
        limit[block] = stationary(matrix[block])
    return _first_entry(matrix, recurrent) @ limit


def stationary_law(matrix: Array) -> Array | None:
    """The law that a chain keeps, or None if it keeps several. Its lazy form keeps the same."""
    rows = limit_of_powers((matrix + np.eye(len(matrix), dtype=int)) / 2)
    return rows[0] if rows is not None and (rows != 0).all(axis=0).any() else None


def stationary(matrix: Array) -> Array:
    """The law that an irreducible chain keeps, by the method of Grassmann, Taksar and Heyman."""
    chain = matrix.copy()
    for state in range(len(chain) - 1, 0, -1):
        chain[:state, state] /= chain[state, :state].sum()
        chain[:state, :state] += np.outer(chain[:state, state], chain[state, :state])
    weights = 0 * chain[0] + 1
    for state in range(1, len(chain)):
        weights[state] = weights[:state] @ chain[:state, state]
    return weights / weights.sum()


def _closure(steps: Array) -> Array:
    """A power of the steps past (n − 1)² + 1, which by Wielandt's bound is positive if any power is."""
    for _ in range(2 * len(steps).bit_length()):
        steps = steps.astype(float) @ steps > 0
    return steps


def _first_entry(matrix: Array, recurrent: Array) -> Array:
    """From each state, the law of the first recurrent state after it."""
    chain = matrix.copy()
    for state in np.flatnonzero(~recurrent):
        chain[state, state] *= 0
        chain[state] /= chain[state].sum()
        chain += np.outer(chain[:, state], chain[state])
        chain[:, state] *= 0
    return chain
