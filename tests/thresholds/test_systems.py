"""Vertices with several kinds of edge, cycles that feed each other, and parities with rich channels."""

import math

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar
from scipy.special import xlogy
from scipy.stats import norm

from chanalg import SBM, evaluate, threshold
from chanalg.api import ArgumentError

CHAIN = "x ↦ ((A, B) ↦ (BP(XOR(3), Pois(2*x), EC(0.95))(A), (B ⊞ B)^★Pois(x) ★ (0.05*A + 0.95*Trivial)))"


def assert_near(number, truth, slack=1e-11):
    assert abs(number.value - truth) <= number.error + slack and number.error < 1e-5


def test_two_kinds_of_edge_by_enumeration():
    """E log of a vertex's normaliser, less half of that of each of its three edges A and two edges B."""
    (a, x), (b, y) = (0.6, 0.8), (-0.3, 0.4)  # an edge's λ, and the bias of the message along it
    looks = np.array(np.meshgrid(*[[-t, t] for t in [a * x] * 3 + [b * y] * 2])).reshape(5, -1)
    vertex = ((1 + looks).prod(axis=0) + (1 - looks).prod(axis=0)) / 2
    edges = [xlogy(z, z).mean() for z in (1 + np.array([-t, t]) for t in (a * x * x, b * y * y))]
    f = "(X, Y) ↦ ((X ∘ A)^★2 ★ (Y ∘ B)^★2, (X ∘ A)^★3 ★ (Y ∘ B))"
    found = evaluate(f"A = Potts({a}); B = Potts({b}); bethe({f}, (Potts({x}), Potts({y})))", q=2)
    assert_near(found, xlogy(vertex, vertex).mean() - 3 / 2 * edges[0] - edges[1], 1e-14)


@pytest.mark.parametrize(
    ("f", "same"),
    [
        ("(X, Y, F) ↦ (L(X)^★2 ★ L(Y)^★4, L(X)^★3 ★ L(Y)^★3, L(X)^★3 ★ L(Y)^★4)", "L(M)^★6"),
        ("L(M)^★2 ★ L(M)^★Binom(1, 1/4)", "L(M)^★Offspring([0, 0, 3/4, 1/4])"),
    ],
)
def test_two_names_for_one_kind_of_edge_change_nothing(f, same):
    first, second = (evaluate(f"L = M ∘ Potts(0.7); f = {g}; bethe(f, fix(f))", q=2) for g in (f, same))
    assert_near(first, second.value, second.error)


def test_the_bethe_values_of_a_protograph_tie_at_its_map_threshold():
    code = "Protograph([[2, 1, 1], [1, 2, 1]], EC(x))"
    x = evaluate(f"MAP_threshold(x ↦ {code}, 0.62, 0.7)", q=2)
    gap = evaluate(f"f = {code}; bethe(f, fix(f, start=Trivial)) - bethe(f, Id)", q=2, x=x.value)
    assert_near(gap, 0, x.error)


def test_a_fed_cycle_turns_under_each_limit_of_its_feeder():
    def gap(x, start):
        """A share p of B is known where x·p² = log(unseen/(1 − p))."""
        known = start
        for _ in range(300):
            known = 1 - 0.95 * math.exp(-2 * x * known**2)
        unseen = 1 - 0.05 * known
        return x - minimize_scalar(lambda p: math.log(unseen / (1 - p)) / p**2, (0.5, 0.7, 0.9)).fun

    table = evaluate(f"transitions({CHAIN}, 2, 2.5)", q=2)
    assert [event.split(", ", 1)[1] for event in table["what happens"]] == [
        "in member 1, fed from Id",
        "in member 1, fed from a weak start",
    ]
    for found, start in zip(table["x"], (1, 0), strict=True):
        assert_near(found, brentq(gap, 2, 2.5, (start,), 1e-14))
    assert_near(evaluate(f"threshold({CHAIN}, 2, 2.5)", q=2), brentq(gap, 2, 2.5, (1,), 1e-14))
    with pytest.raises(ArgumentError, match="leads one way"):
        evaluate(f"condensation({CHAIN}, 2, 2.5)", q=2)


def test_a_fed_cycle_leaves_trivial_once_its_feeder_is_strong_enough():
    """A share a = 1 − exp(−x·a) of A is known, and B grows where x·a > 1."""
    family = "x ↦ ((A, B) ↦ (A^★Pois(x), (A ⊞ B)^★Pois(x)))"
    table = evaluate(f"transitions({family}, 0.5, 2)", q=2)
    for found, truth in zip(table["x"], (1, 1 / (1 - 1 / math.e)), strict=True):
        assert_near(found, truth)


def test_the_branches_of_cycles_that_do_not_meet():
    table = evaluate("branch(x ↦ ((A, B) ↦ (A^★Pois(x) ★ EC(0.5), B^★Pois(2*x) ★ EC(0.5))), 1, 2)", q=2)
    assert set(table["piece"]) == {1, 2}
    for x, known, piece in zip(table["x"], table["chi2"], table["piece"], strict=True):
        assert 1 - known.value == pytest.approx(0.5 * math.exp(-piece * x.value * known.value), abs=1e-6)


def test_a_parity_with_a_continuous_channel_has_a_kesten_stigum_point():
    chi2 = quad(lambda y: norm.pdf(y, 1) * math.tanh(y) ** 2, -12, 14, epsabs=1e-13)[0]
    f = "(M ⊞ AWGN(1))^★Pois({})"
    assert_near(evaluate(f"KS({f.format(3)})", q=2), 3 * chi2)
    assert_near(evaluate(f"threshold(x ↦ {f.format('x')}, 1, 3)", q=2), 1 / chi2)
    assert evaluate(f"robust({f.format(1.82)})", q=2).value is True
    assert evaluate(f"stable({f.format(3)})", q=2).value is True


def test_the_ratio_of_a_parity_with_a_channel_that_moves():
    """Pois(2) looks through EC(1/2) reveal the input with the chance 1 − 1/e."""
    found = evaluate("KS(((M ⊗ (M ★ EC(1/2))^★Pois(2)) ∘ XOR(3))^★5)", q=3)
    assert_near(found, 5 * (1 - 1 / math.e))


@pytest.mark.parametrize("noise", ["BSC(0.1)", "Matrix([[0.9, 0.1], [0.3, 0.7]])"])
def test_a_factor_may_hold_a_power_of_a_fixed_channel(noise):
    first, second = (
        evaluate(f"W = {noise}; bethe((M ⊞ M ⊞ {looks})^★2, BSC(0.2))", q=2) for looks in ("W^★2", "(W ★ W)")
    )
    assert_near(first, second.value, second.error)


def test_a_parameter_scales_a_numpy_matrix():
    affinities = np.array([[3, 1], [1, 3]])  # the mean degree is 2x, and λ = 1/2
    assert_near(evaluate(threshold(lambda x: SBM(x * affinities / 2 * 2), 1, 5)), 2)


def test_the_table_of_a_z_channel_has_its_percolation_point():
    table = evaluate("transitions(t ↦ (M ∘ Matrix([[t, 1 - t], [0, 1]]))^★2, 0.4, 0.6)", tol=1e-2)
    [(x, kind, *_)] = table.rows
    assert kind == "percolation" and abs(x.value - 1 / 2) <= x.error < 0.02


def test_a_ring_whose_weak_channels_die_in_every_other_step():
    """A share p of B is known where 1 − p = exp(−(x/2)·(1 − exp(−2xp))³)."""

    def root(p):
        return brentq(lambda x: x / 2 * math.expm1(-2 * x * p) ** 3 - math.log1p(-p), 0.1, 100)

    found = evaluate("threshold(x ↦ ((A, B) ↦ (B^★Pois(2·x), (A^⊞3)^★Pois(x/2))), 0.05, 30)", q=2)
    assert_near(found, minimize_scalar(root, (0.2, 0.5, 0.9)).fun)
