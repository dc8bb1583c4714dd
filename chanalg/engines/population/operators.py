"""A plugin's operator on populations."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population.sample import Population, Sampler, average, keep_ties

Function = Callable[..., tuple[Array, Array]]

_ENTRIES = 1 << 20  # that one call may give
_GROWTH = 4  # the result has at most this many rows for each one drawn


def operate(sampler: Sampler, function: Function, values: Sequence[Population]) -> Population:
    """Apply the function to independent draws from each operand, with a symmetric one's labels shuffled."""
    q, size = values[0].q, sampler.size
    symmetric = all(value.symmetric for value in values)
    nearly_id = 0.999 * np.eye(q) + 0.001 / q
    shape = np.shape(function(*[nearly_id[:1]] * len(values))[1])
    height = max(1, _ENTRIES // math.prod(shape))
    places = np.ones(q)
    if symmetric and len(values) == 1 and height >= q:
        # The input is steered to the places that get weight: a restriction may give most of them none.
        gains = np.asarray(function(nearly_id)[0], float).sum(axis=1)
        places = (1 + gains / gains.mean()) / 2

    weights, operands = np.ones(size), []
    for value in values:
        drawn = value.listed().resampled(sampler, size)
        if drawn.symmetric:
            drawn = drawn.shuffled(sampler, sampler.generator.permutation(sampler.choose(places, size)))
        order = sampler.generator.permutation(size)
        operands.append(drawn.rows[order])
        weights *= size * drawn.weights[order] / average(places, operands[-1])

    all_rows, all_weights = [], []
    for start in range(0, size, height):
        block = slice(start, start + height)
        factors, rows = function(*(operand[block] for operand in operands))
        sampler.spend(30 * np.size(rows))
        shares = (weights[block, None] * np.asarray(factors, float)).ravel()
        # In their own order, thinning would resonate with a period.
        present = sampler.generator.permutation(np.flatnonzero(shares))
        if len(present):
            rows = np.asarray(rows, float).reshape(-1, shape[2])[present]
            piece, kept = Population(rows, shares[present] / shares.sum(), symmetric), _GROWTH * len(factors)
            if len(piece) > kept:
                piece = piece.thinned(sampler, kept) if symmetric else piece.resampled(sampler, kept)
            all_rows.append(piece.rows)
            all_weights.append(shares.sum() * piece.weights)
    rows, weights = np.concatenate(all_rows), np.concatenate(all_weights)
    return Population(rows if symmetric else keep_ties(rows), weights / weights.sum(), symmetric).balanced()
