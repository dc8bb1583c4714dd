"""Symmetric channels that are too weak for floats, held as rare looks of a strength that floats can hold.

A posterior π = (1 + δ)/q loses the digits of δ as δ nears 1e-16. But a very weak look matters only through
its second moment, so δ with chance w may be replaced by s·δ with chance w/s², and Trivial otherwise. The
digits are then in the weight, which keeps them down to 1e-300. This changes the third moment, which is
smaller than the second by the factor s·δ.
"""

import numpy as np

from chanalg.engines.population import tuning
from chanalg.engines.population.sample import Population
from chanalg.mathematics.distributions import Array


def deviations_of(value: Population) -> Array:
    """δ = q·π − 1 for each row. It is 0 where it would be only rounding."""
    deviations = value.q * (value.rows - value.rows.mean(axis=1, keepdims=True))
    return deviations * (value.deficits > 0)[:, None]


def diluted(deviations: Array, weights: Array) -> Population:
    """The symmetric channel with these rows of δ, in which no δ but 0 is weaker than floats can hold."""
    q = deviations.shape[1]
    shrinkage = np.minimum(abs(deviations).max(axis=1) / tuning.DILUTED_DEVIATION, 1)
    chances = weights * shrinkage**2
    kept = chances > 0
    rows = (1 + deviations[kept] / shrinkage[kept, None]) / q
    rest = max(1 - chances.sum(), 0)
    return Population(np.vstack([rows, np.full(q, 1 / q)]), np.append(chances[kept], rest), True)
