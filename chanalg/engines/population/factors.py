"""(A ⊗ B ⊗ …) ∘ F on populations: a tuple is drawn, and then a look at each of its variables.

Half of the samples are nearly plain. The others seek what may be rare and yet hold all the information: their
tuple is one that tells of the input, and every look is drawn by its 1 − Z. Both densities are multilinear
in the looks, so the factor's own arithmetic gives them, and the balance heuristic gives bounded weights.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.population import costs, tuning
from chanalg.engines.population.sample import Population, Sampler, average, controlled, keep_ties
from chanalg.engines.population.tuning import TINY
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.factors import Agreement, Factor, Tabulated


class _Half(NamedTuple):
    """The law of the tuple under a uniform input, and the density by which each variable's rows go."""

    tuples: Factor
    favours: Sequence[Array]


def contract(sampler: Sampler, factor: Factor, values: Sequence[Population]) -> Population:
    symmetric = factor.keeps_permutations and all(value.symmetric for value in values)
    listings = {value: value.listed() for value in values}  # a power repeats one value
    favours = {value: listing.favours(sampler) for value, listing in listings.items()}
    plain = _Half(factor, [1 + favours[value].sum(axis=0) / len(values) for value in values])
    telling = _Half(_telling(factor), [favours[value][0] + tuning.WEAK_LOOK_FAVOUR for value in values])
    values = [listings[value] for value in values]

    count = factor.q * math.ceil(sampler.size / 2 / factor.q)
    sampler.spend(costs.contracting(2 * count, sum(factor.sizes)))
    pairs = list(zip(*(_draw(sampler, half, values, count) for half in (plain, telling)), strict=True))
    indices = [np.concatenate([index for index, _ in pair]) for pair in pairs]
    looks = [np.concatenate([rows for _, rows in pair]) for pair in pairs]

    # Each density is relative to independent draws of the looks, whose mean is therefore 1.
    likelihoods = factor.likelihoods(looks) * float(factor.outputs)
    true = _over_labels(likelihoods)
    first, second = (_density(half, values, indices, looks) for half in (plain, telling))
    drawn = (first + second) / 2
    controls = [true, second]
    if symmetric and isinstance(factor, Agreement):
        controls += _agreement_controls(values, looks)
    even = np.full(len(drawn), 1 / len(drawn))
    weights = true / drawn * controlled(even, [control / drawn for control in controls])

    possible = weights > 0
    rows = likelihoods[possible] / (factor.q * true[possible, None])
    image = Population(rows if symmetric else keep_ties(rows), weights[possible] / weights.sum(), symmetric)
    return image.evened()


@cached(tuning.KEPT_TABLES)
def _telling(factor: Factor) -> Factor:
    """A factor that draws each tuple by its share of 1 − Z."""
    if isinstance(factor, Agreement):
        return Agreement(factor.q, len(factor.sizes), 1.0, 0.0)
    if isinstance(factor, Tabulated) and (shares := np.sqrt(factor.matrix.astype(float)).var(axis=0)).any():
        return Tabulated(np.tile(shares / shares.sum(), (factor.q, 1)), factor.sizes)
    return factor


def _draw(
    sampler: Sampler, half: _Half, values: Sequence[Population], count: int
) -> Iterator[tuple[Array, Array]]:
    """For each variable, the indices of its looks, and their rows."""
    generator = sampler.generator
    tuples = half.tuples.sample(generator, np.arange(count) * half.tuples.q // count)
    for value, favour, inputs in zip(values, half.favours, tuples.T, strict=True):
        mass = value.weights * favour
        if value.symmetric:
            index = generator.permutation(sampler.choose(mass, count))
            yield index, Population(value.rows[index], np.empty(count), True).shuffled(sampler, inputs).rows
        else:
            index = np.empty(count, int)
            for given, repeats in zip(*np.unique(inputs, return_counts=True), strict=True):
                index[inputs == given] = generator.permutation(
                    sampler.choose(mass * value.rows[:, given], repeats)
                )
            yield index, value.rows[index]


def _density(
    half: _Half, values: Sequence[Population], indices: Sequence[Array], looks: Sequence[Array]
) -> Array:
    """In logs on the way, since a very weak channel's rows may each be favoured by 1e280."""
    scaled, logs = [], np.zeros(len(looks[0]))
    for value, favour, index, rows in zip(values, half.favours, indices, looks, strict=True):
        mass = value.weights * favour
        given_each_input = 1 / value.q if value.symmetric else average(mass, value.rows.T) / mass.sum()
        scaled.append(rows / given_each_input)
        logs += np.log(favour / mass.sum())[index]
    logs += np.log(_over_labels(half.tuples.likelihoods(scaled)) + TINY)
    return np.exp(np.minimum(logs, -tuning.LEAST_LOG))


def _agreement_controls(values: Sequence[Population], looks: Sequence[Array]) -> Iterator[Array]:
    """Functions of u = Π π, which is all that the image depends on, each over its known mean.

    They are the means of powers of u over the labels, and the variances, which keep a weak image's digits.
    """
    q, product = values[0].q, functools.reduce(np.multiply, looks)
    for power in tuning.AGREEMENT_POWERS:
        moments = {value: _label_moments(value.weights, value.rows**power) for value in set(values)}
        means, squares, variances = np.array([moments[value] for value in values]).T
        if means.prod() ** 2 < tuning.LEAST_VALUE:
            return
        # Two labels of a look have the mean product (square)·(1 − gap), and both multiply along the tuple.
        gaps = np.minimum(variances / squares * q / (q - 1), 1 - tuning.NEGLIGIBLE_WEIGHT)
        variance = squares.prod() * -np.expm1(np.log1p(-gaps).sum()) * (q - 1) / q
        powers = product**power
        yield _over_labels(powers) / means.prod()
        if variance > tuning.LEAST_VALUE:
            yield _variances(powers) / variance


def _label_moments(weights: Array, rows: Array) -> list[Array]:
    return [average(weights, part) for part in (_over_labels(rows), _over_labels(rows**2), _variances(rows))]


def _over_labels(rows: Array) -> Array:
    """The mean of each row, far quicker than NumPy's over a short axis."""
    return np.einsum("ai->a", rows) / rows.shape[1]


def _variances(rows: Array) -> Array:
    """Exactly 0 for a constant row."""
    differences = rows - rows[:, :1]
    return _over_labels(differences**2) - _over_labels(differences) ** 2
