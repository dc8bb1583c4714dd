"""Claims about every weak start or survey. Witnesses are checked by plain iteration."""

import math
import re

import pytest
from oracles import large_degree

from chanalg import evaluate
from chanalg.api import Operator, register, unregister


@Operator.define("both(A: channel, B: channel)", monotone=True)
def both(first, second):
    """A parity check, which sends erasure channels that reveal x and y to one that reveals x·y."""
    even, odd = (first * second).sum(axis=1), (first * second[:, ::-1]).sum(axis=1)
    return (even + odd)[:, None], (even[:, None] * [1, 0] + odd[:, None] * [0, 1])[:, None]


@Operator.define("unordered(A: channel)")
def unordered(posteriors):
    return posteriors.sum(axis=1, keepdims=True), posteriors[:, None]


@pytest.fixture
def operators():
    register(both, unordered)
    yield
    unregister(both, unordered)


def rewritten(strength, offspring):
    bp = f"(M ∘ Potts({strength}))^★{offspring}"
    return [
        bp,
        f"M^★{offspring} ∘ Potts({strength})",
        f"1/2*M + 1/2*{bp}",
        f"({bp} ∘ Potts({strength}))^★{offspring}",
    ]


def assert_witness(f, q, verdict):
    assert verdict.value is False
    assert evaluate(f"irrelevant(({f}) ★ {verdict.witness['survey']})", q=q, tol=1e-2).value is False


@pytest.mark.parametrize("q", [3, 5, 1024])
@pytest.mark.parametrize(("degree", "robust"), [("400 - 10^-12", False), ("400 + 10^-12", True)])
def test_robust_reconstruction_starts_at_kesten_stigum(q, degree, robust):
    for f in rewritten(0.05, f"Pois({degree})"):
        assert evaluate(f"robust({f})", q=q).value is robust


@pytest.mark.parametrize(("q", "f", "robust"), [(3, "BP(1/sqrt(3), 3)", False), (5, "BP(0.1, 100)", True)])
def test_at_kesten_stigum_weak_starts_follow_the_sign_of_q_less_4(q, f, robust):
    assert evaluate(f"robust({f})", q=q).value is robust


def test_a_hard_phase_is_found_however_the_map_is_written():
    for f in rewritten("-1/3", "Pois(8.999999)")[:3]:
        assert evaluate(f"stable({f})", q=4, tol=1e-3).value is False
        assert evaluate(f"irrelevant({f})", q=4, tol=1e-3).value is False


def test_limits_that_are_all_faint_are_still_told_apart():
    """The limit from Id has χ² near 1e-4. Large degrees reconstruct from dλ² = 0.9801."""
    assert evaluate("stable(M^★Pois(9900) ∘ Potts(0.01))", q=5).value is False
    assert evaluate("stable(M^★Pois(9700) ∘ Potts(0.01))", q=5).value is True


def test_the_survey_of_theorem_2_is_a_witness():
    for f in rewritten("-1/3", "Pois(8.7)")[:2]:
        assert_witness(f, 4, evaluate(f"irrelevant({f})", q=4, tol=1e-3))


def test_a_report_starts_weakly_enough_for_a_map_that_magnifies():
    limits = evaluate("M^★Pois(0.99 * 10^8) ∘ Potts(10^-4)", q=5, tol=1e-2)
    assert limits.weak_start != "Potts(0.001)"
    assert limits.from_weak["chi2"].value < 1e-3 * limits.from_id["chi2"].value


@pytest.mark.parametrize(("degree", "family"), [(8.2, "EC("), (8.115, "Potts(-")])
def test_irrelevance_fails_below_reconstruction(degree, family):
    f = f"(M ∘ Coloring)^★Pois({degree})"
    verdict = evaluate(f"irrelevant({f})", q=4, tol=1e-3)
    assert evaluate(f"stable({f})", q=4, tol=1e-3).value is True
    assert verdict.witness["survey"].startswith(family)
    assert_witness(f, 4, verdict)


@pytest.mark.parametrize(("q", "kappa"), [(3, 0.999), (5, 0.95), (5, 0.977), (8, 0.86)])
def test_large_degrees_agree_with_the_gaussian_recursion(q, kappa):
    verdict = evaluate(f"irrelevant(BP(10^-3, Pois({kappa} * 10^6)))", q=q)
    erasures = large_degree.bistable_erasures(q, kappa)
    assert verdict.value is (erasures is None)
    if erasures:
        erased = float(re.fullmatch(r"EC\((.*)\)", verdict.witness["survey"])[1])
        assert min(erasures) < erased < max(erasures)


@pytest.mark.parametrize("degree", [1.9, 2.1])
def test_parity_checks_turn_where_the_erasure_recursion_does(operators, degree):
    """x = 1 − ε·exp(−d·x²) has three roots for some ε exactly if 2d·x·(1 − x) passes 1: that is, if d > 2."""
    verdict = evaluate(f"irrelevant(both(M, M)^★Pois({degree}))", q=2)
    assert verdict.value is (degree < 2)
    if degree > 2:
        erased = float(re.fullmatch(r"EC\((.*)\)", verdict.witness["survey"])[1])
        turns = [(1 + side * math.sqrt(1 - 2 / degree)) / 2 for side in (-1, 1)]
        least, most = ((1 - x) * math.exp(degree * x * x) for x in turns)
        assert least < erased < most


def test_two_starts_say_nothing_of_a_map_that_may_not_be_monotone(operators):
    assert evaluate("stable((unordered(M) ∘ Potts(1/2))^★3)", q=2).value is None
    assert evaluate("stable((both(M, M) ∘ Potts(1/2))^★3)", q=2).value is True
