"""A plugin's operator on populations."""

from collections.abc import Callable, Sequence

import numpy as np

from chanalg.engines.population import costs, tuning
from chanalg.engines.population.sample import Population, Sampler, average, controlled, keep_ties
from chanalg.mathematics.distributions import Array

Function = Callable[..., tuple[Array, Array]]


def operate(sampler: Sampler, function: Function, values: Sequence[Population]) -> Population:
    """Apply the function to independent draws from each operand, with a symmetric one's labels shuffled."""
    q, symmetric = values[0].q, all(value.symmetric for value in values)
    nearly_id = tuning.PROBE_STRENGTH * np.eye(q) + (1 - tuning.PROBE_STRENGTH) / q
    entries = np.size(function(*[nearly_id[:1]] * len(values))[1])
    height = max(1, tuning.OPERATED_ENTRIES // entries)
    places = np.ones(q)
    if symmetric and len(values) == 1 and height >= q:
        # The input is steered to the places that get weight: a restriction may give most of them none.
        gains = np.asarray(function(nearly_id)[0], float).sum(axis=1)
        places = (1 + gains / gains.mean()) / 2

    rows_of, weights_of, sizes = zip(*(_draw(sampler, value, places) for value in values), strict=True)
    weights = np.prod(weights_of, axis=0) / sampler.size
    if len(values) > 1:  # the draws are independent, so the mean of a product is known
        with np.errstate(over="ignore", invalid="ignore"):  # one that overflows is not used
            weights = controlled(weights, [*sizes, np.prod(sizes, axis=0)])
    all_rows, all_weights = [], []
    for start in range(0, sampler.size, height):
        block = slice(start, start + height)
        factors, images = function(*(rows[block] for rows in rows_of))
        sampler.spend(costs.operating(np.size(images)))
        shares = weights[block, None] * np.asarray(factors, float)
        if shares.any():
            piece = _gathered(sampler, np.asarray(images, float), shares, symmetric)
            all_rows.append(piece.rows)
            all_weights.append(shares.sum() * piece.weights)
    rows, masses = np.concatenate(all_rows), np.concatenate(all_weights)
    return Population(rows if symmetric else keep_ties(rows), masses / masses.sum(), symmetric).evened()


def _draw(sampler: Sampler, value: Population, places: Array) -> tuple[Array, Array, Array]:
    """Rows in random order, their weights, and their 1 − Z over its mean.

    A symmetric channel's input goes to place i in proportion to places[i].
    """
    size, listed = sampler.size, value.listed()
    drawn = listed.resampled(sampler, size)
    sizes = drawn.deficits / max(float(average(listed.weights, listed.deficits)), tuning.TINY)
    if drawn.symmetric:
        drawn = drawn.shuffled(sampler, sampler.generator.permutation(sampler.choose(places, size)))
    order = sampler.generator.permutation(size)
    rows = drawn.rows[order]
    return rows, size * drawn.weights[order] / average(places, rows), sizes[order]


def _gathered(sampler: Sampler, images: Array, shares: Array, symmetric: bool) -> Population:
    """The images of a block of draws, thinned to a few for each draw."""
    # In their own order, thinning would resonate with a period.
    present = sampler.generator.permutation(np.flatnonzero(shares))
    rows = images.reshape(-1, images.shape[2])[present]
    piece = Population(rows, shares.ravel()[present] / shares.sum(), symmetric)
    kept = tuning.MOST_ROWS * len(shares)
    if len(piece) <= kept:
        return piece
    return piece.thinned(sampler, kept) if symmetric else piece.resampled(sampler, kept)
