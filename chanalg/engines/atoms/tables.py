"""Counting without permutations: tables of whole numbers with given sums, and their probabilities."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.engines.atoms import tuning
from chanalg.mathematics.distributions import Array

WIDE = np.longdouble  # log k! is about k·log k, so doubles would lose that many ulps of a probability
WIDE_EPSILON = float(np.finfo(WIDE).eps)
TOO_MANY = "there would be too many atoms"


@functools.cache
def _small_log_factorials() -> Array:
    return np.log(np.cumprod(np.maximum(np.arange(tuning.STIRLING_FROM, dtype=WIDE), 1)))


def log_factorials(largest: int) -> Array:
    """log n! for n = 0 … largest at least, in extended precision."""
    n = np.arange(tuning.STIRLING_FROM, largest + 1, dtype=WIDE)
    series = (1 - (1 - 2 / (7 * n * n)) / (30 * n * n)) / (12 * n)
    stirling = n * np.log(n) - n + np.log(8 * np.arctan(WIDE(1)) * n) / 2 + series
    return np.concatenate([_small_log_factorials(), stirling])


def factorials(largest: int) -> Array:
    """n! for n = 0 … largest, as Python integers."""
    return np.cumprod(np.array([1, *range(1, largest + 1)], dtype=object))


def tables(rows: Sequence[int], capacities: Sequence[int], limit: float) -> Array:
    """Every table with these row sums and column sums at most `capacities`, flattened. At most `limit`."""
    left = np.array([capacities])
    choices = []
    for total in rows:
        need = np.full(len(left), total)
        for column in range(len(capacities)):
            least = np.maximum(need - left[:, column + 1 :].sum(axis=1), 0)
            options = np.minimum(need, left[:, column]) - least + 1
            if options.sum() > limit:
                raise Unsupported(TOO_MANY)
            parents = np.repeat(np.arange(len(left)), options)
            taken = np.arange(len(parents)) - (np.cumsum(options) - options - least)[parents]
            left, need = left[parents], need[parents] - taken
            left[:, column] -= taken
            choices.append((parents, taken))
    found = np.empty((len(choices), len(left)), int)
    lineage = np.arange(len(left))
    for cell, (parents, taken) in reversed(list(enumerate(choices))):
        found[cell], lineage = taken[lineage], parents[lineage]
    return found.T


def arrangements(
    blocks: tuple[int, ...], runs: tuple[int, ...], exact: bool, limit: float
) -> tuple[Array, Array]:
    """A uniform shuffle of a row whose equal entries form `runs`, up to the order inside each of `blocks`.

    Gives the outcomes as rows of positions, and their probabilities. It declines above `limit` entries.
    """
    return _few_arrangements(blocks, runs, exact) or _arrangements(blocks, runs, exact, limit)


@cached(tuning.KEPT_TABLES)
def _few_arrangements(
    blocks: tuple[int, ...], runs: tuple[int, ...], exact: bool
) -> tuple[Array, Array] | None:
    try:
        return _arrangements(blocks, runs, exact, tuning.CACHED_ENTRIES)
    except Unsupported:
        return None


def _arrangements(
    blocks: tuple[int, ...], runs: tuple[int, ...], exact: bool, limit: float
) -> tuple[Array, Array]:
    q = sum(runs)
    entries_each = max(q, len(blocks) * len(runs) / tuning.CELLS_PER_ENTRY)
    found = tables(blocks, runs, limit / entries_each)
    starts = np.tile(np.cumsum(runs) - runs, len(blocks) * len(found))
    positions = np.repeat(starts, found.ravel()).reshape(len(found), q)
    # The multivariate hypergeometric law: Π blocks! · Π runs! / (q! · Π cells!).
    if exact:
        margins = Fraction(math.prod(map(math.factorial, blocks + runs)), math.factorial(q))
        return positions, margins / factorials(q)[found].prod(axis=1)
    logs = log_factorials(q)
    log_margins = logs[list(blocks + runs)].sum() - logs[q]
    return positions, np.exp(log_margins - logs[found].sum(axis=1)).astype(float)
