"""A long list of atoms as a short one, by pooling neighbours at their mean."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from chanalg.api import Array, Atoms


class _Pool(NamedTuple):
    """`loss` is minus its share of the variance, so that the worst pool comes first in a heap."""

    loss: float
    first: int
    members: Array
    mean: Array
    widest: int


def pooled(atoms: Atoms, count: int) -> tuple[Atoms, float]:
    """At most so many atoms, and the mean of ‖π − its pool's mean‖². The worst pool is split each time."""
    weights, posteriors = atoms.weights.astype(float), atoms.posteriors.astype(float)

    def pool(members: Array) -> _Pool:
        mean = np.average(posteriors[members], 0, weights[members])
        variances = weights[members] @ (posteriors[members] - mean) ** 2
        return _Pool(-variances.sum(), members[0], members, mean, variances.argmax())

    pools = [pool(np.flatnonzero(weights))]
    while len(pools) < count:
        worst = pools[0]
        is_above = posteriors[worst.members, worst.widest] > worst.mean[worst.widest]
        if is_above.all() or not is_above.any():  # even the worst is one point
            break
        heapq.heapreplace(pools, pool(worst.members[is_above]))
        heapq.heappush(pools, pool(worst.members[~is_above]))
    totals, means = [weights[each.members].sum() for each in pools], [each.mean for each in pools]
    return Atoms(np.array(totals), np.array(means), atoms.symmetric), -sum(each.loss for each in pools)
