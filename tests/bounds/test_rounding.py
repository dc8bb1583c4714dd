"""Each side is truly on its side of the degradation order, however poor the lattice.

By Blackwell's theorem P ≤ Q exactly when Q earns at least as much as P in every decision problem.
"""

import brute_force
import numpy as np
import pytest
from chanalg_plugins.offspring import binomial, geometric, offspring, poisson

from chanalg.engines.bounds import certificates
from chanalg.engines.bounds.cells import coarsen
from chanalg.engines.bounds.convolution import convolve
from chanalg.engines.bounds.looks import Failures, Poisson, Table, Trials, looks_of
from chanalg.engines.bounds.outputs import Outputs, star
from chanalg.engines.bounds.window import Lattice
from chanalg.mathematics.distributions import Atoms
from chanalg.mathematics.laws import Count, Law


def matrix(value):
    return value.unfolded().rows.T


def earnings(channel):
    """Of 300 decision problems: bets for or against each input at many odds, and random ones."""
    generator = np.random.default_rng(0)
    payoffs = generator.normal(size=(300, 3, len(channel)))
    payoffs[100:] *= np.exp(generator.normal(0, 2, (200, 1, len(channel))))
    payoffs[200:, 1:] = 0
    payoffs /= np.abs(payoffs).max(axis=(1, 2), keepdims=True)
    return (payoffs @ channel).max(axis=1).sum(axis=1)


def assert_ordered(*channels):
    for channel in channels:
        assert channel.min() >= 0
        np.testing.assert_allclose(channel.sum(axis=1), 1, atol=1e-12)
    assert np.diff([earnings(channel) for channel in channels], axis=0).min() >= -1e-12


def random_channel(generator, q, symmetric, zeros=0.0, outputs=3):
    channel = brute_force.random_matrix(generator, q, outputs, zeros).astype(float)
    value = Outputs(channel.T[channel.any(axis=0)].copy(), False)
    if symmetric:
        weights, posteriors = value.split()
        kept = 1 if q == 4 else 2
        return Outputs.of(Atoms(weights[:kept] / weights[:kept].sum(), posteriors[:kept]))
    return value


@pytest.mark.parametrize("q", [2, 3, 4])
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("zeros", [0, 0.3])
def test_any_lattice_encloses_a_product(q, symmetric, zeros):
    generator = np.random.default_rng(q)
    chances = (0.2, 0.3, 0.5) if q == 4 else (0.1, 0.2, 0.3, 0.4)
    for _ in range(8):
        value = random_channel(generator, q, symmetric, zeros)
        truth = brute_force.random_power(matrix(value), chances)
        period, step = int(generator.integers(8, 30)), generator.uniform(0.1, 0.8)
        sides = []
        for upgrade, reach in (False, (period - 1) // 2), (True, int(period * generator.uniform(0.3, 0.9))):
            lattice = Lattice(step, period, int(generator.integers(1, reach + 1)), reach)
            sides.append(matrix(convolve([(value, Table(offspring.function(chances)))], lattice, upgrade)))
        assert_ordered(sides[0], truth, sides[1])


@pytest.mark.parametrize("q", [2, 3, 4])
@pytest.mark.parametrize("symmetric", [True, False])
def test_a_tilt_keeps_the_upgrade_and_lets_the_window_shrink(q, symmetric):
    value = random_channel(np.random.default_rng(q), q, symmetric)
    truth = brute_force.power(matrix(value), 2)
    step = np.log(value.rows.max(axis=1) / value.rows.min(axis=1)).max() / 11.9
    plain, tilted = (
        matrix(convolve([(value, Trials(2))], Lattice(step, 26, 12, 24, tilt), True)) for tilt in (0, 0.8 / q)
    )
    assert_ordered(truth, plain)
    assert_ordered(truth, tilted)
    assert earnings(tilted).sum() < earnings(plain).sum()


@pytest.mark.parametrize("q", [2, 3, 4])
@pytest.mark.parametrize("symmetric", [True, False])
def test_coarsening_encloses_and_keeps_to_its_size(q, symmetric):
    channel = brute_force.random_matrix(np.random.default_rng(q), q, 500, 0.1).astype(float)
    value = Outputs(channel.T.copy(), symmetric)
    lower, upper = coarsen(value, 80, False), coarsen(value, 80, True)
    assert max(lower.size, upper.size) <= 80
    assert_ordered(matrix(lower), matrix(value), matrix(upper))


@pytest.mark.parametrize("symmetries", [(True, True), (True, False), (False, True), (False, False)])
@pytest.mark.parametrize("upgrade", [True, False])
def test_pairwise_star_is_exact(symmetries, upgrade):
    generator = np.random.default_rng(1)
    first, second = (random_channel(generator, 3, symmetric, 0.5, 6) for symmetric in symmetries)
    truth = brute_force.star(matrix(first), matrix(second))
    np.testing.assert_allclose(earnings(matrix(star(first, second, upgrade))), earnings(truth), atol=1e-12)


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("propose", [certificates.below, certificates.above])
def test_a_certificate_accepts_only_what_is_ordered(propose, symmetric):
    generator = np.random.default_rng(2)
    rows = brute_force.random_matrix(generator, 3, 200).astype(float).T ** 2
    limit = Outputs(rows / rows.sum(axis=0), symmetric)
    candidate, test = propose(limit, 4, 0.1)
    assert test(limit)
    verdicts = []
    for power in 1 + np.linspace(-0.7, 0.7, 41) ** 3:
        moved = rows**power * generator.uniform(0.9999, 1.0001, rows.shape)
        other = Outputs(moved / moved.sum(axis=0), symmetric)
        verdicts.append(test(other))
        if verdicts[-1]:
            pair = matrix(candidate), matrix(other)
            assert_ordered(*(pair if propose is certificates.below else pair[::-1]))
    assert any(verdicts) and not all(verdicts)


class Halving(Law):
    """A plugin's law, in floats: the geometric one of mean 1, which does not say so."""

    mean, sample, excess = 1.0, None, None

    def __repr__(self):
        return "Halving"

    def cumulant(self, t):
        return -np.log(2 - np.exp(t))

    def probability(self, count):
        return 0.5 ** (count + 1)


@pytest.mark.parametrize(
    ("law", "kind"),
    [
        (Count(7), Trials),
        (poisson.function(3.5), Poisson),
        (binomial.function(9, 0.3), Trials),
        (geometric.function(0.05), Failures),
        (geometric.function(0.2).excess(), Failures),
        (Halving(), Table),
        (offspring.function((0.25 + 1e-9, 0.5 - 2e-9, 0.25 + 1e-9)), Table),
    ],
)
def test_looks_follow_their_law(law, kind):
    looks, counts = looks_of(law), np.arange(400)
    chances = np.array([float(law.probability(int(count))) for count in counts])
    z, t = np.array([0.9 + 0.1j, -0.3, 0]), np.array([-1, -0.01, 0.01])
    assert isinstance(looks, kind) and looks.rigorous == (kind is not Table)
    looks.generate(generated := z.copy())
    np.testing.assert_allclose(generated, z[:, None] ** counts @ chances, atol=1e-8)
    assert (looks.growth(t) >= np.log(np.exp(t[:, None] * counts) @ chances) - 1e-8).all()
