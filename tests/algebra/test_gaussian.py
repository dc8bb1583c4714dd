"""Gaussian(σ) against closed forms and one-dimensional integrals."""

import math

import numpy as np
import pytest
from chanalg_plugins.channels.gaussian import OneHotGaussian
from scipy import integrate, stats

import chanalg


def expectation(function):
    return integrate.quad(lambda z: stats.norm.pdf(z) * function(z), -12, 12, epsabs=1e-13)[0]


@pytest.mark.parametrize(("q", "sigma"), [(2, 0.15), (2, 30), (3, 0.4), (3, 2), (4, 1)])
def test_the_quadrature_and_the_sampler(q, sigma):
    channel = OneHotGaussian(q, sigma)
    atoms, sample = channel.atoms(1e-9), channel.sample(np.random.default_rng(0), 20_000)
    exponents = np.array([0.5 + 0.3j, 0.5 - 0.3j] + [0] * (q - 2))

    def z(posteriors):
        return (np.sqrt(posteriors).sum(axis=1) ** 2 - 1) / (q - 1)

    def skl(posteriors):
        return ((posteriors - 1 / q) * np.log(posteriors)).sum(axis=1)

    assert atoms.weights @ z(atoms.posteriors) == pytest.approx(math.exp(-1 / (4 * sigma**2)), abs=1e-9)
    assert atoms.weights @ skl(atoms.posteriors) == pytest.approx((q - 1) / (q * sigma**2), rel=1e-9)
    for values, truth in [
        (skl(sample), (q - 1) / (q * sigma**2)),
        (((q * sample) ** exponents).prod(axis=1), np.exp(channel.log_transform(exponents))),
    ][: 2 if sigma > 0.2 else 1]:
        assert abs(values.mean() - truth) < 4 * values.std() / math.sqrt(len(values))


def test_binary_awgn():
    sigma = 0.9
    truth = math.log(2) - expectation(lambda z: np.logaddexp(0, -2 * (1 + sigma * z) / sigma**2))
    number = chanalg.evaluate(f"C(Gaussian({sigma}/sqrt(2)))", q=2)
    assert abs(number.value - truth) <= number.error + 1e-12 < 2e-8


@pytest.mark.parametrize("q", [2, 3, 8])
def test_the_error_probability_has_a_true_error(q):
    truth = 1 - expectation(lambda z: stats.norm.cdf(z + 1 / 0.8) ** (q - 1))
    number = chanalg.evaluate("Pe(Gaussian(0.8))", q=q)
    assert abs(number.value - truth) <= number.error + 1e-12 < 2e-3


def test_looks_add_their_precisions():
    gap = chanalg.evaluate("C(Gaussian(2)^★4) - C(Gaussian(1))", q=3)
    assert abs(gap.value) <= gap.error < 1e-7
