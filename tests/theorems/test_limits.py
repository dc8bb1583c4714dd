"""The results that rest on fixed points: uniqueness, the block model's information, and condensation."""

import math

import pytest
from scipy.optimize import brentq

from chanalg import evaluate


@pytest.mark.parametrize(
    ("q", "lam", "offspring", "bound", "measured"),
    [
        (2, 0.6, "Pois(4)", 0.1100, 0.1427),
        (3, 0.6, "Pois(4)", 0.1426, 0.1943),
        (3, 0.6, "4", 0.1901, 0.2327),
        (3, -0.5, "6", 0.1600, 0.4844),
        (3, -0.45, "Pois(8)", 0.1247, 0.3280),
        (5, 0.5, "Pois(6)", 0.1515, 0.2158),
    ],
)
def test_the_majority_bound_lies_under_the_truth(q, lam, offspring, bound, measured):
    f = f"BP({lam}, {offspring})"
    assert evaluate(f"majority_bound({f})", q=q).value == pytest.approx(bound, abs=6e-5)
    truth = evaluate(f"chi2((fix({f}) ∘ Potts({lam}))^R)", q=q, tol=2e-3)
    assert truth.value == pytest.approx(measured, abs=truth.error + 1e-3)


def test_the_boundary_is_irrelevant_where_the_theorem_says_so():
    verdict = evaluate("irrelevant((M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5))")
    assert verdict.value and verdict.witness["survey"] == "EC(0.5)"
    assert verdict.witness["W2"].value < 1e-3 and abs(verdict.witness["gaps"]["C"].value) < 1e-7


def test_theorem_2_between_reconstruction_and_kesten_stigum():
    verdict = evaluate("irrelevant(BP(-1/4, 15))", q=5, tol=3e-3)
    assert verdict.value is False and verdict.witness["survey"] == "EC(0.9999)"
    assert verdict.witness["gaps"]["C"].value == pytest.approx(1.5599 - 0.00346, abs=6e-3)
    assert verdict.witness["W2"].value > 0.8


@pytest.mark.parametrize(("degree", "robust"), [(3, False), (5, True)])
def test_at_q_2_every_limit_is_unique_and_robust_above_kesten_stigum(degree, robust):
    f = f"BP(0.5, Pois({degree}))"
    assert evaluate(f"stable({f})", q=2).value and evaluate(f"irrelevant({f})", q=2).value
    assert evaluate(f"robust({f})", q=2).value is robust


def test_maps_that_no_theorem_describes_are_judged_numerically():
    assert evaluate("robust((M^★4) ∘ Potts(0.7))", q=2).value is True
    assert evaluate("robust((M^★4) ∘ Potts(0.3))", q=2).value is False


def test_reconstruction_that_is_not_robust_is_not_stable():
    stable, robust = (evaluate(f"{name}(BP(-1/7, 30))", q=8, tol=1e-2) for name in ("stable", "robust"))
    assert (stable.value, robust.value) == (False, False)


@pytest.mark.parametrize(
    ("q", "text", "expected"),
    [
        (3, "sbm_information(0.3, 4)", 0.168440590185),
        (2, "sbm_information(0.6, 5)", 0.451753616887),
        (3, "sbm_information(0.5, 8)", 0.81754484473),
        (
            2,
            "sbm_information_ab(5.2, 2.8)",
            2 * (math.log(2) + 0.65 * math.log(0.65) + 0.35 * math.log(0.35)),
        ),
    ],
)
def test_sbm_information(q, text, expected):
    number = evaluate(text, q=q)
    assert abs(number.value - expected) <= number.error + 1e-8 < 1e-7


def test_sbm_information_counts_components_when_no_edge_crosses():
    u = brentq(lambda u: u - math.exp(-2 * (1 - u)), 0, 0.5)
    number = evaluate("sbm_information(1, 2)", q=3)
    assert abs(number.value - math.log(3) * (1 - u + u * u)) <= number.error < 1e-7
    assert number.details["Theorem 3's hypothesis"].startswith("not covered")


def test_sbm_information_in_bits_and_its_hypothesis():
    number = evaluate("sbm_information_ab(6.4, 2.8)", bits=True)
    assert number.unit == "bits" and number.value == pytest.approx(0.168440590185 / math.log(2), abs=1e-7)
    assert number.details["Theorem 3's hypothesis"] == "(33), holds with the numerical constants"


def test_where_the_starts_differ_the_bracket_holds_the_bethe_value():
    number = evaluate("sbm_information(-1/3, 8.9)", q=4, tol=3e-2)
    ends = [number.details[f"integral from {start}"] for start in ("Trivial", "Id")]
    bethe = number.details["Bethe value (the physicists' prediction)"]
    assert ends[0].value - ends[0].error <= bethe.value <= 8.9 / 2 * math.log(4 / 3)
    assert abs(bethe.value - ends[1].value) <= bethe.error + ends[1].error


def test_colouring_condenses_at_the_published_degree():
    number = evaluate("condensation(d ↦ BP(-1/3, Pois(d)), 8, 9)", q=4, tol=0.01)
    assert abs(number.value - 8.46) < 0.005 and number.error < 0.05


def test_a_continuous_transition_condenses_at_kesten_stigum():
    number = evaluate("condensation(d ↦ BP(0.5, Pois(d)), 2, 8)", q=2)
    assert abs(number.value - 4) <= number.error < 1e-6
