"""Fewer outputs, on a grid that is fine only where the channel has weight."""

from __future__ import annotations

import math

import numpy as np

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import deposit
from chanalg.engines.bounds.outputs import Outputs
from chanalg.mathematics.distributions import Array


def adapted_levels(value: Outputs, count: int) -> Array:
    """About `count` levels, from 1 to 0, at the density p^(1/3) in √ratio: the least squared error."""
    rows = value.rows[:: value.size // tuning.LEVEL_SAMPLE + 1]
    rows = np.sort(rows[rows.any(axis=1)])
    roots = np.append(np.sqrt(rows[:, :-1] / rows[:, -1:]), [0, 1])
    roots, places = np.unique(roots, return_inverse=True)
    if len(roots) > count:
        weights = np.bincount(places, np.append(np.repeat(rows[:, -1], value.q - 1), [0, 0]))
        progress = np.append(0, np.cumsum(np.cbrt((weights[1:] + weights[:-1]) * np.diff(roots) ** 2)))
        roots = np.interp(np.linspace(0, progress[-1], count + 1), progress, roots)
    return np.unique(np.append(roots**2, [0, 1]))[::-1].copy()


def coarsen(value: Outputs, size: int, upgrade: bool) -> Outputs:
    """An upgrade or a degradation with at most about `size` outputs."""
    if value.size <= size:
        return value
    q, dimension = value.q, value.q - 1
    count = int((size * (math.factorial(dimension) if value.symmetric else 1 / q)) ** (1 / dimension)) + 1
    # With a level at the least ratio, the upgrade of a channel that has no zeros has none.
    last = (value.rows.min(axis=1) / value.rows.max(axis=1)).min() if upgrade and value.rows.all() else 0
    under_last = last * (1 - tuning.LAST_LEVEL_SLACK)
    while True:
        levels = np.union1d(adapted_levels(value, count), [under_last])[::-1].copy()
        rows = deposit(value.rows, levels, value.symmetric, upgrade)[1]
        if len(rows) <= size or count <= 2:
            return Outputs(rows, value.symmetric)
        count = max(2, int(count * (size / len(rows)) ** (1 / dimension)))
