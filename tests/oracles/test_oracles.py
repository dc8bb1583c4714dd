"""Each oracle against closed forms, published figures, or an oracle that works in another way."""

import math
import subprocess
import sys
from fractions import Fraction as F
from pathlib import Path

import brute_force
import numpy as np
import pytest

from oracles import binary, erasure, large_degree, looks, matrices
from oracles.estimates import Estimate, mp, precise, rounded, spell
from oracles.laws import Binomial, Count, Geometric, Listed, Poisson

ID, TRIVIAL = np.eye(2), np.ones((2, 1))


def agree(found, truth, widest):
    assert found.error <= widest
    slack = found.error + truth.error + 4e-16 * abs(truth.value)
    assert found.value == truth.value or abs(found.value - truth.value) <= slack


def test_no_oracle_imports_chanalg():
    folder = Path(__file__).parent
    names = [f"oracles.{path.stem}" for path in folder.glob("[a-z]*.py") if not path.stem.startswith("test_")]
    program = f"import sys, {', '.join(names)}; sys.exit(any('chanalg' in name for name in sys.modules))"
    subprocess.run([sys.executable, "-c", program], cwd=folder.parent, check=True)


@pytest.mark.parametrize("number", [F(3), F(-1, 3), F("0.125"), 1 - F("1e-40"), F("2e-300"), F(0)])
def test_a_number_is_spelled_exactly(number):
    assert F(spell(number).strip("()")) == number


@pytest.mark.parametrize(
    "law",
    [Count(3), Poisson(F(5, 2)), Binomial(4, F(1, 3)), Geometric(F(1, 5)), Listed((F(1, 4), 0, F(3, 4)))],
)
def test_a_generating_function_has_the_mean_as_its_slope(law):
    assert law.generating(mp.mpf(1)) == pytest.approx(1)
    assert float(mp.diff(law.generating, 1)) == pytest.approx(float(law.mean))
    assert law.generating(np.array([0.3]))[0] == pytest.approx(float(law.generating(mp.mpf(0.3))))


def test_matrices_give_the_measures_of_three_potts_looks():
    found = matrices.measures(matrices.power(matrices.potts(3, F(1, 2)), 3))
    truths = {"Pe": 2 / 9, "chi2": 93 / 88, "SKL": math.log(4), "Z": (5 / 6) ** 3}
    for name, truth in truths.items():
        agree(found[name], Estimate(truth), 1e-12)
    posteriors = {11 / 36: [32 / 33, 1 / 66, 1 / 66], 7 / 12: [16 / 21, 4 / 21, 1 / 21], 1 / 9: [1 / 3] * 3}
    capacity = sum(weight * p * math.log(3 * p) for weight, atom in posteriors.items() for p in atom)
    agree(found["C"], Estimate(capacity, 1e-15), 1e-12)


def test_matrices_keep_the_relative_error_of_a_tiny_value():
    flip = mp.exp(-140)
    channel = matrices.potts(2, 1 - 2 * flip)
    agree(matrices.measures(matrices.power(channel, 3))["Pe"], rounded(3 * flip**2), 1e-133)
    agree(matrices.measures(matrices.parity(channel, channel))["Z"], rounded(mp.sqrt(8 * flip)), 1e-42)


def test_the_erasure_limit_is_the_extinction_chance():
    for degree in (F(2), 1 + F("1e-10"), F(600)):
        d = precise(degree)
        extinction = -mp.lambertw(-d * mp.exp(-d)) / d
        assert abs(erasure.limit(Poisson(degree).generating, 0) / extinction - 1) < erasure.LIMIT_ERROR
    assert erasure.limit(Poisson(F(1)).generating, 0) > 1 - mp.mpf("1e-35")
    assert erasure.limit(Count(2).generating, 1 - F("1e-30")) == 0


def test_erasure_thresholds_are_the_published_ones():
    assert float(erasure.core_threshold(2)) / 3 == pytest.approx(0.818469, abs=1e-6)  # the core of 3-XORSAT
    assert float(erasure.ldpc_threshold(3, 6)) == pytest.approx(0.42944, abs=1e-5)


@pytest.mark.parametrize("side", [-1, 1])
def test_an_erasure_limit_jumps_at_its_fold(side):
    degree = erasure.core_threshold(2) * (1 + side * mp.mpf("1e-12"))
    found = erasure.limit(lambda erased: mp.exp(-degree * (1 - erased) ** 2), 0)
    assert float(found) == pytest.approx(1 if side < 0 else 0.2847, abs=1e-4)


@pytest.mark.parametrize("name", ["C", "chi2", "Z", "Pe"])
def test_density_evolution_agrees_with_matrices(name):
    kernel = matrices.matrix([[F(9, 10), F(1, 10)], [F(1, 4), F(3, 4)]])
    survey, law = matrices.matrix([[F(1, 3), F(2, 3)], [0, 1]]), Binomial(2, F(4, 5))
    channel = ID
    for _ in range(3):
        channel = brute_force.star(matrices.random_power(kernel @ channel, law.chances), survey)
    found = binary.measure(name, binary.Recursion(kernel, law, survey), ID, steps=3)
    agree(found, matrices.measures(channel)[name], 1e-4 if name == "Pe" else 1e-10)


def test_density_evolution_knows_kesten_stigum():
    def limit(degree):
        return binary.measure(
            "chi2", binary.Recursion(matrices.potts(2, F(1, 2)), Poisson(degree), TRIVIAL), ID
        )

    agree(limit(F("3.99")), Estimate(0), 1e-8)
    agree(limit(F("4.004")), Estimate(0.001, 1e-6), 1e-8)  # chi2 = dλ² − 1, to first order


@pytest.mark.parametrize(("q", "strength"), [(2, F(3, 5)), (3, F(-1, 2)), (3, F(-1, 5)), (4, F(9, 10))])
def test_poisson_looks_agree_with_matrices(q, strength):
    degree = precise(F(1, 2))
    chances = [mp.exp(-degree) * degree**count / mp.factorial(count) for count in range(17)]
    truths = matrices.measures(matrices.random_power(matrices.potts(q, strength), chances))
    for name, found in looks.poisson(q, strength, F(1, 2)).items():
        agree(found, truths[name], 1e-12)


@pytest.mark.parametrize(("q", "sigma"), [(2, 0.3), (2, 5), (3, 0.8)])
def test_gaussian_looks_agree_with_a_grid_of_outputs(q, sigma):
    truths = matrices.measures(matrices.gaussian(q, sigma, 0.08))
    found = looks.gaussian(q, sigma)
    for name in ("C", "chi2", "Z", "SKL"):
        agree(found[name], Estimate(truths[name].value, 1e-13), 1e-12)


@pytest.mark.parametrize("sigma", [0.03, 0.5, 20])
def test_the_binary_gaussian_error_is_a_normal_tail(sigma):
    agree(looks.gaussian_error_probability(2, sigma), rounded(mp.erfc(1 / precise(2 * sigma)) / 2), 1e-12)


@pytest.mark.parametrize("q", [3, 5, 64])
def test_many_weak_looks_are_gaussian_within_the_slack(q):
    strength, kappa = F(1, 20 * q), F(3, q)
    truths = looks.poisson(q, strength, kappa / strength**2)
    for name in ("C", "chi2", "Z", "Pe"):
        found = large_degree.measure(name, large_degree.Model(q, float(kappa)), 1, q * strength, steps=1)
        agree(found, truths[name], 0.1 * truths[name].value)


def test_the_table_of_overlaps_has_its_stated_error():
    for snr in np.geomspace(1e-3, 150, 23):
        direct = looks.gaussian(5, snr**-0.5)["chi2"].value / 4
        assert large_degree.overlap(5, snr) == pytest.approx(direct, rel=large_degree.TABLE_ERROR)


def test_the_large_degree_limit_agrees_with_density_evolution():
    strength = F(1, 500)
    recursion = binary.Recursion(
        matrices.potts(2, strength), Poisson(2 / strength**2), matrices.erasure(2, 0.9)
    )
    found = large_degree.measure("C", large_degree.Model(2, 2, 0.9), 1, float(2 * strength) ** 2)
    agree(found, binary.measure("C", recursion, ID), 1e-4)


def test_the_large_degree_fold_begins_at_five_inputs():
    assert large_degree.Model(3, 0.999).limit(1) == 0
    assert large_degree.bistable_erasures(3, 0.999) is None
    kappa, size = large_degree.fold(5)
    assert 0.97 < kappa < 0.99
    assert large_degree.Model(5, kappa * (1 - 1e-6)).limit(1) == 0
    assert large_degree.Model(5, kappa * (1 + 1e-6)).limit(1) == pytest.approx(size, rel=0.02)
    between = large_degree.Model(5, large_degree.degree_at(5, size / 2))
    assert between.limit(0.49 * size) == 0 < size < between.limit(0.51 * size)
    surveyed = large_degree.Model(5, 0.978, np.mean(large_degree.bistable_erasures(5, 0.978)))
    assert surveyed.limit(1) > 1.5 * surveyed.limit(0)
