"""Transitions and Bethe values of models with priors, factors and systems."""

from fractions import Fraction

import numpy as np
import pytest
from oracles import phases

from chanalg import evaluate
from chanalg.api import ArgumentError, InputError

SMALL_GROUP = "prior = [0.1, 0.9]; f = d ↦ SBM([[1.9*d, 0.9*d], [0.9*d, 91/90*d]]); "
BIPARTITE = "(A, B) ↦ ((B ∘ Potts(0.7))^★Pois(3) ★ BSC(0.3), (A ∘ Potts(0.7))^★4)"
TABLE = np.array([[[1, 2], [2, 3]], [[2, 3], [3, 9]]])


def assert_near(number, truth, slack=0.0, widest=1e-5):
    assert abs(number.value - truth) <= number.error + slack and number.error < widest * max(abs(truth), 1)


@pytest.mark.parametrize(
    ("text", "q", "ratio"),
    [
        ("BP(NAE(5), Pois(50))", 2, Fraction(8, 9)),
        ("BP(HyperPotts(3, 1/5), 4)", 50, Fraction(8, 25)),
        ("BP(XOR(3), Pois(9))", 4, 0),
        ("((M ⊗ BSC(0.1)) ∘ XOR(3))^★5", 2, Fraction(16, 5)),
        (f"BP(Factor({TABLE.tolist()}), 5)", 2, 10 * (Fraction(3, 8) - Fraction(5, 17)) ** 2),
        ("(A, B) ↦ ((B ∘ Potts(1/2))^★2 ★ EC(1/2), (A ∘ Potts(1/2))^★18)", 3, Fraction(3, 2)),
    ],
)
def test_the_kesten_stigum_ratio_of_factors_and_systems(text, q, ratio):
    assert evaluate(f"KS({text})", q=q).exact == ratio


@pytest.mark.parametrize(
    ("offspring", "degrees"),
    [
        ("1", {2: 1}),
        ("Offspring([1/4, 0, 3/4])", {1: 1 / 2, 3: 1 / 2}),
        ("Binom(1, 1/2)", {0: 1 / 4, 1: 1 / 2, 2: 1 / 4}),
    ],
)
def test_the_bethe_functional_by_enumeration(offspring, degrees):
    channel, survey = np.array([[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]), np.array([[0.8, 0.2], [0.3, 0.7]])
    text = f"bethe(BP(Factor({TABLE.tolist()}), {offspring}, Matrix(W)), Matrix(A))"
    truth = phases.bethe(TABLE / TABLE.sum(), degrees, channel, survey)
    assert_near(evaluate(text, A=channel, W=survey), truth, 1e-13)


@pytest.mark.parametrize(
    ("f", "nudged"),
    [
        ("BP(1/2*NAE(3) + 1/2*Potts(0.6), Geom(1/6), EC(0.9))", "{}"),
        ("(M ∘ Potts(0.8))^★Pois(2) ★ (M^⊞Binom(3, 0.7) ⊞ BSC(0.1))^★Pois(1)", "{}"),
        ("1/3*(M ∘ Potts(0.6))^★2 ★ BSC(0.1) + 2/3*(M ∘ Potts(0.6))^★5", "{}"),
        ("SBM([[12, 2], [2, 5]], prior=[0.3, 0.7])", "{}"),
        ("((M ★ BSC(0.3)) ∘ Potts(0.6))^★Pois(4)", "{}"),
        (BIPARTITE, "({}, S[1])"),
    ],
)
def test_the_bethe_functional_is_stationary_at_a_fixed_point(f, nudged):
    """A share t of another channel changes it by about t², though each of its terms by about t."""
    limit = "S" if nudged == "{}" else "S[0]"
    first, second = (nudged.format(f"(1 - {t})*{limit} + {t}*BSC(0.05)") for t in (0.01, 0.02))
    values = [evaluate(f"f = {f}; S = fix(f); bethe(f, {at})", q=2).value for at in ("S", first, second)]
    assert (values[2] - values[0]) / (values[1] - values[0]) == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(
    ("f", "q", "cause"),
    [
        ("(M ∘ Matrix([[0.9, 0.1], [0.4, 0.6]]))^★Pois(2) ★ (M ∘ Potts(0.4))^★Pois(3)", 2, "keeps no prior"),
        ("BP(Matrix([[0.5, 0.4, 0.1], [0.1, 0.5, 0.4], [0.4, 0.1, 0.5]]), 3)", 3, "same from each of their"),
        ("(M ∘ Potts(0.5))^★2 ★ (M ∘ Potts(0.4))^★3", 2, "not all Poisson"),
    ],
)
def test_a_map_that_no_graph_has_is_refused_by_name(f, q, cause):
    with pytest.raises(ArgumentError, match=cause):
        evaluate(f"bethe({f}, Id)", q=q)


def test_the_transitions_of_not_all_equal_clauses():
    """The figures come from a separate density evolution."""
    table = evaluate("transitions(d ↦ BP(NAE(5), Pois(d)), 40, 70)", q=2, tol=4e-4)
    assert list(table["transition"]) == ["turning point", "condensation", "Kesten–Stigum", "turning point"]
    assert list(table["order"]) == ["discontinuous", "discontinuous", "continuous", "discontinuous"]
    for found, truth, slack in zip(table["d"], (47.31853, 51.495297, 56.25), (1e-4, 1e-5, 0), strict=False):
        assert_near(found, truth, slack)


def test_a_small_community_condenses_under_its_own_prior():
    assert_near(evaluate(SMALL_GROUP + "condensation(f, 70, 120)", tol=1e-4), 89.703275234, 1e-6)


@pytest.mark.parametrize("code", ["(M^⊞5)^★2 ★ EC(x)", "(V, C) ↦ (C^★2 ★ EC(x), V^⊞5)"])
def test_a_code_jumps_and_crosses_where_maxwells_rule_says(code):
    model = phases.Parities({6: 1}, lambda x, solved: x * (1 - solved) ** 2)
    [turn] = model.turning_points(lambda p, solved: (1 - p) / (1 - solved) ** 2)
    table = evaluate(f"transitions(x ↦ {code}, 0.3, 0.6)", q=2, tol=1e-6)
    for found, truth in zip(table["x"], (turn, model.crossing(0.44, 0.6)), strict=True):
        assert_near(found, truth, phases.PARITY_ERROR)


def test_under_a_survey_the_threshold_is_the_jump_of_the_limit_from_id():
    model = phases.Parities({3: 1}, lambda x, solved: 0.95 * np.exp(-x * solved))
    first, _ = model.turning_points(lambda p, solved: np.log(0.95 / (1 - p)) / solved)
    family = "x ↦ BP(XOR(3), Pois(x), EC(0.95))"
    assert_near(evaluate(f"threshold({family}, 1, 8)", q=2, tol=1e-6), first, phases.PARITY_ERROR)
    with pytest.raises(InputError, match="does not jump"):
        evaluate(f"threshold({family}, 3, 4)", q=2)


@pytest.mark.parametrize("degree", [2.02, 2.0003])
def test_two_turning_points_beside_a_cusp_are_both_found(degree):
    """A share p is known where 1 − p = x·exp(−d·p²), and the curve turns where 2d·p·(1 − p) = 1."""
    table = evaluate(f"transitions(x ↦ BP(XOR(3), Pois({degree}), EC(x)), 0.5, 1)", q=2)
    assert list(table["transition"]) == ["turning point", "condensation", "turning point"]
    for row, side in zip(table.rows[::2], (-1, 1), strict=True):
        known = (1 + side * np.sqrt(1 - 2 / degree)) / 2
        assert_near(row[0], (1 - known) * np.exp(degree * known**2))


def test_a_system_reconstructs_as_soon_as_one_of_its_cycles_does():
    system = "(A, B) ↦ ((A ∘ Potts(1/2))^★Pois(x), (B ∘ Potts(2/3))^★Pois(x) ★ (A ∘ Potts(0.1)))"
    assert_near(evaluate(f"threshold(x ↦ {system}, 1, 5)", q=2), 9 / 4)


def test_verdicts_on_factors_and_systems():
    assert evaluate("irrelevant((A, B) ↦ ((B ⊞ B)^★Pois(2.1), (A ⊞ A)^★Pois(2.1)))", q=2).value is False
    assert evaluate("robust(BP(NAE(5), Pois(56.25)))", q=2).value is False
    assert evaluate(f"stable({BIPARTITE})", q=2).value is True
