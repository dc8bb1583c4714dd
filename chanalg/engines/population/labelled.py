"""The moments of an asymmetric channel, which multiply under ★ only for each choice of labels apart."""

from __future__ import annotations

import functools
import math

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.population import moments
from chanalg.engines.population.tuning import TINY
from chanalg.mathematics.distributions import Array

_USED = (1, 2, 6, 7, 8)  # a budget: of the moments, Z is held apart and the rest cost more than they give


@cached()
def _distinct(q: int, labels: int) -> Array:
    """Which entries of a q × q or q × q × q array have distinct indices."""
    return np.diff(np.sort(np.indices([q] * labels), axis=0), axis=0).min(axis=0) > 0


def _used(q: int) -> dict[int, tuple[complex, ...]]:
    return {k: moments.EXPONENTS[k] for k in _USED if len(moments.EXPONENTS[k]) <= q}


def logs(rows: Array, weights: Array) -> Array:
    """log E[q·Π π_i^α_i] for each moment that is used and each choice of labels, in one vector."""
    q = rows.shape[1]
    roots = np.sqrt(np.sqrt(q * rows.T, order="C"))
    phases = np.exp(4 * moments.FREQUENCY * np.log(np.maximum(roots, TINY)))

    @functools.cache
    def power(exponent: complex) -> Array:
        if exponent.imag < 0:
            return power(exponent.conjugate()).conj()
        return power(exponent - moments.FREQUENCY) * phases if exponent.imag else roots ** (4 * exponent.real)

    parts = []
    for alpha in _used(q).values():
        *first, middle, last = map(power, alpha)
        # A row for each first label, if there are three.
        weighted = first[0] * weights if first else [weights]
        sums = np.array([(row * middle) @ last.T for row in weighted])
        parts.append(sums[_distinct(q, len(alpha)).reshape(sums.shape)])
    found = np.log(np.concatenate(parts) + (TINY + 0j))
    return np.minimum(found.real, 0) + 1j * found.imag


def weighed(values: Array) -> Array:
    """Σ α_i·values_i, in the order of `logs`."""
    q = len(values)
    sums = (functools.reduce(np.add.outer, np.outer(alpha, values)) for alpha in _used(q).values())
    return np.concatenate([part[_distinct(q, part.ndim)] for part in sums])


def averaged(q: int, log_z: float, logs: Array | None) -> Array:
    """The logs of the moments averaged over the labels, as a symmetric channel's are. NaN if unknown."""
    result = np.full(len(moments.EXPONENTS), complex(math.nan))
    result[0], start = log_z, 0
    if logs is not None:
        for k, alpha in _used(q).items():
            end = start + math.perm(q, len(alpha))
            result[k], start = np.log(np.exp(logs[start:end]).mean() + TINY), end
    return result


def by_input(rows: Array, pair_logs: Array) -> tuple[Array, Array]:
    """Two more features for each input i, and their averages: q·π_i, and its Z summed over the others."""
    q = rows.shape[1]
    roots = np.sqrt(q * rows.T, order="C")
    features = np.concatenate([roots**2, roots * (roots.sum(axis=0) - roots)])
    return features, np.concatenate([np.ones(q), np.exp(pair_logs).sum(axis=1) - 1])
