"""Degradations and upgrades of Gaussian noise.

The entry y_i of the output tests whether the input is i, and the tests are independent. Each is cut into
equal cells. Merging each cell degrades it, and sharing each cell between its two ends upgrades it. The
log-ratios of the ends are evenly spaced, so outputs that differ by a common shift have one posterior, and
merging them keeps an upgrade one too.
"""

from __future__ import annotations

import itertools
import math

import numpy as np
from scipy.special import ndtr

from chanalg.api import Array, Atoms

# Budgets. With other values the channels are looser or slower, but as true.
_LEAST_CELLS, _MOST_CELLS = 4, 200_000
_MOST_PRODUCTS = 3e7
_TAIL_SHARE = 0.01  # of 1/cells², the order of what the cells lose, for the weight beyond them


def quantised(q: int, sigma: float, size: int, upgrade: bool) -> Atoms:
    """An upgrade or a degradation of the one-hot Gaussian channel, with at most about `size` atoms."""
    if q == 2:  # one test, of y₁ − y₂, is all of it
        likelihoods, revealed = _test(math.sqrt(2) / sigma, min(size, _MOST_CELLS), upgrade)
        likelihoods = likelihoods.T
    else:
        orderings = math.factorial(q - 1)
        cells = min((size * orderings) ** (1 / (q - 1)), (_MOST_PRODUCTS * orderings / q**2) ** (1 / q))
        test, beyond = _test(1 / sigma, int(cells), upgrade)
        likelihoods, revealed = _by_gaps(q, test), -math.expm1(q * math.log1p(-beyond))
    likelihoods = np.vstack([likelihoods, np.eye(1, q) * q * revealed])
    totals = likelihoods.sum(axis=1)
    return Atoms(totals[totals > 0] / q, likelihoods[totals > 0] / totals[totals > 0, None])


def _test(distance: float, cells: int, upgrade: bool) -> tuple[Array, float]:
    """Each output's likelihoods under N(∓distance/2, 1), and the weight that is left out."""
    cells = max(cells, _LEAST_CELLS)
    reach = distance / 2 + math.sqrt(2 * math.log(cells**2 / _TAIL_SHARE))
    ends = np.linspace(-reach, reach, cells + 1)
    if not upgrade:
        ends[[0, -1]] = -np.inf, np.inf
    absent, present = _masses(ends + distance / 2), _masses(ends - distance / 2)
    if not upgrade:
        return np.array([absent, present]), 0.0
    ratios = np.exp(distance * ends)
    upper = (present / ratios[:-1] - absent) / math.expm1(distance * 2 * reach / cells)
    upper = upper.clip(0, absent)
    shared = np.r_[absent - upper, 0] + np.r_[0, upper]
    return np.array([shared, shared * ratios]), float(
        ndtr(distance / 2 - reach) + ndtr(-distance / 2 - reach)
    )


def _masses(ends: Array) -> Array:
    """The standard normal's weight between neighbours, from the nearer tail so that none cancels."""
    return np.where(ends[:-1] < 0, np.diff(ndtr(ends)), -np.diff(ndtr(-ends)))


def _by_gaps(q: int, test: Array) -> Array:
    """The likelihoods of each sorted pattern of q outputs of the test, over all its shifts and orderings."""
    count = test.shape[1]
    patterns = np.array([(0, *rest) for rest in itertools.combinations_with_replacement(range(count), q - 1)])
    likelihoods = np.zeros(patterns.shape)
    for shift in range(count):
        fitting = patterns[:, -1] + shift < count
        absent, present = test[:, patterns[fitting] + shift]
        for x in range(q):
            likelihoods[fitting, x] += present[:, x] * np.delete(absent, x, axis=1).prod(axis=1)
    run, orderings = np.ones(len(patterns)), np.full(len(patterns), float(math.factorial(q)))
    for gap in np.diff(patterns).T:
        run = np.where(gap == 0, run + 1, 1)
        orderings /= run
    return likelihoods * orderings[:, None]
