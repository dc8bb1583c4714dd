"""The factored sums against the definition of the transform, term by term."""

import itertools

import numpy as np
import pytest

from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.inversion import Inversion
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.transform import Transform


def posteriors_of(kind, q, rng):
    count = {"few": 3, "spread": 40}.get(kind, 150)
    scale = {"weak": 1e-5, "spread": 60}.get(kind, 1)
    likelihoods = np.exp(scale * rng.standard_normal((count, q)))
    if kind == "zeros":
        likelihoods[:, 1:] *= rng.random((count, q - 1)) < 0.6
    return rng.permuted(likelihoods / likelihoods.sum(axis=1, keepdims=True), axis=1)


def by_definition(grid, weights, posteriors):
    exponents, total = grid.exponents(), 0
    members = exponents != 0
    orders = list(itertools.permutations(range(grid.q))) if grid.symmetric else [range(grid.q)]
    for order in orders:
        likelihoods = grid.q * posteriors[:, list(order)].astype(np.longdouble)
        products = np.exp(exponents @ np.log(likelihoods + 1e-300).T)
        total += (products - members @ likelihoods.T / members.sum(axis=1, keepdims=True)) @ weights
    return total / len(orders)


@pytest.mark.parametrize("kind", ["few", "usual", "weak", "zeros", "spread"])
@pytest.mark.parametrize(
    ("q", "symmetric"), [(2, True), (3, True), (4, True), (5, True), (6, True), (2, False), (4, False)]
)
def test_the_transform_is_its_definition(q, symmetric, kind):
    rng = np.random.default_rng(q)
    grid = Frequencies(q, symmetric, Resolution(7, 9, 30, 2 if q < 5 else 1, sharpness=1))
    posteriors = posteriors_of(kind, q, rng)[: None if q < 6 else 12]
    weights = rng.dirichlet(np.ones(len(posteriors)))
    truth = by_definition(grid, weights, posteriors)
    for kept in (True, False):
        found = Transform(grid, posteriors, np.zeros(0), kept)(weights)
        assert np.abs(found - truth).max() < (1e-12 if kind != "weak" else 1e-18 if symmetric else 1e-16)


def test_many_posteriors_behind_a_hard_constraint():
    """Few have a very small ratio, and those are summed apart."""
    rng, grid = np.random.default_rng(0), Frequencies(4, True, Resolution(7, 9, 30, 2, sharpness=1))
    likelihoods = np.exp(3 * rng.standard_normal((12000, 4)))
    posteriors = (1 - likelihoods / likelihoods.sum(axis=1, keepdims=True)) / 3
    weights = rng.dirichlet(np.ones(len(posteriors))) * (np.arange(len(posteriors)) < 200)
    transform = Transform(grid, posteriors, np.zeros(0), True)
    assert len(transform.parts) > len(grid.faces)
    assert np.abs(transform(weights) - by_definition(grid, weights[:200], posteriors[:200])).max() < 1e-12


@pytest.mark.parametrize(("q", "symmetric"), [(2, True), (3, True), (4, True), (5, True), (3, False)])
def test_inversion_recovers_a_smooth_average(q, symmetric):
    rng, resolution = np.random.default_rng(q), Resolution.smooth(22, q)
    grid = Frequencies(q, symmetric, resolution)
    posteriors, weights = posteriors_of("usual", q, rng), rng.dirichlet(np.ones(150))
    if not symmetric:  # a channel's posteriors average to the prior
        posteriors = np.concatenate([np.roll(posteriors, shift, axis=1) for shift in range(q)])
        weights = np.tile(weights, q) / q
    inverse = Inversion.of(grid, axis(resolution, 0.125))
    on_nodes = inverse.smooth_weights(Transform(grid, posteriors, np.zeros(0), False)(weights))
    slopes = 1 if symmetric else np.arange(q)

    def smooth(points):
        return (slopes * np.log(1 + points)).sum(axis=1)

    assert on_nodes @ smooth(inverse.nodes.posteriors) == pytest.approx(
        weights @ smooth(posteriors), abs=1e-8
    )
