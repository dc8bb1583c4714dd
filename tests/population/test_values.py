"""The population engine against closed forms, exact atoms and the lattice."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracles import looks

import chanalg

SKEWED = "Matrix([[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]])"


def sampled(text, q, tol=5e-3, **settings):
    return chanalg.evaluate(text, q=q, engine="population", tol=tol, **settings)


def assert_holds(number, truth, slack=0.0):
    assert number.method == "population"
    assert abs(number.value - truth) <= number.error + slack


@pytest.mark.parametrize(
    ("text", "q"),
    [
        ("C(Potts(0.3)^★Binom(6, 0.5))", 6),
        ("Pe(Potts(0.3)^★Offspring([0.2, 0.3, 0, 0.5]) ★ EC(0.3))", 6),
        ("C(FSC(0.5, 0.2, 0.2, 0.1, 0)^★2 ★ Coloring)", 5),
        ("chi2((0.3*Potts(0.6) + 0.7*EC(0.9) ★ Coloring)^★3 ∘ Potts(-0.2))", 4),
        ("SKL(iterate(BP(0.5, 2), 2))", 4),
        ("C((Potts(0.4)^★3)^R)", 6),
        ("chi2(restrict(Potts(0.4)^★3 ★ EC(0.5), 3)^★2)", 8),
        (f"C(({SKEWED} ★ Potts(0.3) ★ EC(0.9))^★3)", 3),
        ("C(BSC(0.1)^★2 ∘ Matrix([[0.9, 0.1], [0.3, 0.7], [0.2, 0.8]]))", 3),
        ("C(Potts(0.5)^★3)", 1024),
    ],
)
def test_agrees_with_exact_atoms(text, q):
    number = sampled(text, q)
    assert_holds(number, chanalg.evaluate(text, q=q, engine="atoms").value)
    assert number.error <= 5e-3


@pytest.mark.parametrize(
    ("text", "q", "truth", "slack"),
    [
        ("C(fix(BP(0.3, Pois(4), EC(0.5))))", 3, 0.639531755, 0),
        ("C(fix(BP(0.3, Pois(12))))", 3, 0.114172390, 0),  # 0.935 if the wrong labels are not shuffled
        ("C(fix(BP(0.99, Pois(2))))", 2, 0.531802317, 0),
        ("C(fix(BP(0.001, Pois(1500000))))", 2, 0.229984640, 0),
        ("C(fix(BP(0.5, Pois(4.004)), start=Potts(0.001)))", 3, 0.001955521, 0),
        ("C(fix(BP(0.5, Pois(3.996))))", 3, 0, 0),
        ("C(fix((M ∘ Coloring)^★Pois(9)))", 4, 1.18495, 2e-4),
        ("C(fix(BP(0.4, Pois(7))))", 8, 0.7816, 4e-4),
        ("Pe(fix(M^★Pois(2)))", 6, 5 / 6 * 0.20318786998, 0),  # the extinction chance of a Poisson tree
    ],
)
def test_fixed_points_from_the_lattice_and_from_plain_population_dynamics(text, q, truth, slack):
    number = sampled(text, q)
    assert_holds(number, truth, slack)
    assert number.error <= max(0.03 * truth, 1e-8)


def test_the_start_decides_between_two_fixed_points():
    f = "BP(-1/4, 15, EC(0.9999))"
    assert sampled(f"C(fix({f}))", 5).value == pytest.approx(1.56, abs=2e-3)
    assert sampled(f"C(fix({f}, start=Trivial))", 5).value == pytest.approx(0.0034, abs=2e-4)


def test_the_error_covers_strong_looks_that_are_too_rare_to_meet():
    text = "C(fix((M ∘ Coloring)^★Geom(1/3.962) ★ EC(0.9999)))"
    assert_holds(sampled(text, 3), chanalg.evaluate(text, q=3, engine="lattice", tol=1e-7).value, 1e-7)


@pytest.mark.parametrize(("degree", "reconstructs"), [(4.004, True), (3.996, False)])
def test_a_weak_start_leaves_trivial_only_above_kesten_stigum(degree, reconstructs):
    number = sampled(f"C(fix(BP(0.5, Pois({degree})), start=Potts(0.001)))", 8)
    assert number.value > 0.3 if reconstructs else number.value <= number.error < 1e-7


def test_inputs_that_cannot_be_told_apart_stay_so():
    """Proposition 36: breaking the tie would carry χ² to 0.569."""
    number = sampled("chi2(fix(BP(3/4, 2), start=Matrix([[1, 0], [0, 1], [0, 1]])))", 3, tol=0.02)
    assert_holds(number, 0.2615, 2e-4)


def test_a_fix_inside_a_map():
    inner = "fix(B ↦ (B ∘ Potts(0.2)) ★ (A ∘ Potts(0.4)) ★ Potts(0.3))"
    flat = chanalg.evaluate("C(fix((M ∘ Potts(0.2)) ★ (M ∘ Potts(0.4)) ★ Potts(0.3)))", q=2)
    assert_holds(sampled(f"C(iterate(A ↦ {inner}, 4, start=Potts(0.32)))", 2), flat.value, 1e-5)


def test_tiny_errors_have_a_relative_accuracy():
    number = sampled("Pe(Potts(0.4)^★1000)", 2)
    assert_holds(number, 4.32651320717e-40)
    assert number.error < 0.1 * number.value
    z = 2 * math.sqrt(9 / 16 * 1 / 16) + 6 / 16
    assert sampled("Z(Potts(0.5)^★Pois(400))", 8).value == pytest.approx(math.exp(-400 * (1 - z)), rel=1e-6)
    assert 0 < sampled("Pe(Potts(0.5)^★1000000)", 8).value < 1e-290


@pytest.mark.parametrize("law", ["1000000000", "Pois(1000000000)", "Binom(2000000000, 0.5)"])
def test_many_weak_looks_make_a_gaussian_channel(law):
    """By the central limit theorem, with 1/σ² = d·q·λ²."""
    gaussian = chanalg.evaluate("C(Gaussian(1/sqrt(1.2)))", q=3)
    assert_holds(sampled(f"C(Potts(0.00002)^★{law})", 3), gaussian.value, 2e-5)


def test_a_continuous_source():
    assert_holds(sampled("C(Gaussian(2)^★4)", 3), chanalg.evaluate("C(Gaussian(1))", q=3).value)


def test_the_distribution_is_a_true_law():
    channel = chanalg.evaluate("fix(BP(0.4, Pois(9)))", q=6, tol=0.02)
    assert channel.weights.min() > 0 and channel.weights.sum() == pytest.approx(1)
    assert np.allclose(channel.posteriors.sum(axis=1), 1)
    assert channel.weights @ (1 - channel.posteriors[:, 0]) == pytest.approx(channel["Pe"].value, abs=0.01)


def test_hard_constraints_are_sampled_with_little_noise():
    """Each look rules out one label, so its shuffle decides all. popdyn.c gives 1.71691 ± 1.5e-4."""
    number = chanalg.evaluate("C(fix((M ∘ Coloring)^★19))", q=6)
    assert_holds(number, 1.71691, 1.5e-4)
    assert number.error < 3e-4


@pytest.mark.parametrize(
    ("text", "q", "seeds"),
    [
        ("Pe((0.001*Potts(0.1) + 0.999*Potts(0.999))^★3)", 6, (25, 35, 1)),
        ("C(fix(BP(0.9, Geom(0.35))))", 3, range(8)),
    ],
)
def test_the_error_covers_outputs_that_are_rarer_than_one_sample(text, q, seeds):
    truth = chanalg.evaluate(text, q=q, tol=1e-6).value
    for seed in seeds:
        assert_holds(sampled(text, q, seed=seed), truth)


def test_a_survey_that_is_exactly_trivial_starts_nothing():
    found = sampled("C(fix(BP(0.5, Pois(5), FSC(1/3, 1/3, 1/3)), start=Trivial))", 3)
    assert found.value <= found.error < 1e-6


@pytest.mark.parametrize(
    "text",
    [
        "C(iterate(BP(0.5, Pois(7)), 10000))",  # followed like a limit
        "C(iterate(BP(0.5, Pois(3.9)), 64))",  # still falling
        "C(iterate(BP(0.5, Pois(5)), 64, start=Potts(0.00001)))",  # still rising
        f"C(fix((M ∘ {SKEWED})^★Pois(6)))",
    ],
)
def test_recursions_agree_with_the_lattice(text):
    truth = chanalg.evaluate(text, q=3, engine="lattice", tol=1e-7).value
    number = sampled(text, 3, tol=min(5e-3, 0.01 * truth))
    assert_holds(number, truth, 1e-7)
    assert number.error < 0.01 * truth


def test_a_tight_tolerance_is_met_by_matching_every_moment():
    text = "C(Potts(0.25)^★Pois(12))"
    truth = looks.poisson(16, Fraction(1, 4), Fraction(12))["C"].value
    number = sampled(text, 16, tol=3e-5)
    assert_holds(number, truth)
    assert number.error <= 3e-5


def test_many_looks_part_two_inputs_that_are_nearly_alike():
    """The other pairs are told apart by one look, so the mean Z says nothing of how many looks matter."""
    rows = "[0.5, 0.5, 0], [0.495, 0.505, 0]"
    pair = chanalg.evaluate(f"Pe(Matrix([{rows}])^★20000)", q=2)
    assert_holds(sampled(f"Pe(Matrix([{rows}, [0, 0, 1]])^★20000)", 3), 2 / 3 * pair.value, pair.error)


def test_a_measure_that_tells_the_inputs_apart():
    text = "mean(EC(0.56) ★ Potts(0.3)^★2, π ↦ abs(π[0] - 0.3))"
    assert_holds(sampled(text, 7), chanalg.evaluate(text, q=7, engine="atoms").value)
