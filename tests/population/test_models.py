"""Factors, unequal degrees and systems, against brute force, closed forms and scalar recursions."""

import math

import pytest
from cases import sampled as families
from cases.families import draw_case
from cases.judging import judge

import chanalg
from chanalg.common.errors import NotConverged


def sampled(text, q, tol=5e-3):
    return chanalg.evaluate(text, q=q, engine="population", tol=tol)


def assert_holds(number, truth, widest=5e-3):
    assert abs(number.value - truth) <= number.error <= widest


@pytest.mark.parametrize("index", range(2))
@pytest.mark.parametrize("family", [families.sampled_contractions, families.sampled_arrivals])
def test_agrees_with_brute_force(family, index):
    finding = judge(draw_case(family, 0, index))
    assert finding.passed, finding.detail


@pytest.mark.parametrize(
    ("text", "q", "truth"),
    [
        ("chi2(Id^⊗7 ∘ NAE(8))", 16, 1 / (16**7 - 1)),  # one tuple in 16⁶ rules out an input
        ("C(EC(0.9)^⊗5 ∘ XOR(6))", 7, 1e-5 * math.log(7)),
        ("chi2(Potts(1e-20)^⊗2 ∘ HyperPotts(3, 0.5))", 7, 2 * 6 * 0.5e-20**2),
    ],
)
def test_a_factor_whose_information_is_rare_keeps_its_digits(text, q, truth):
    assert sampled(text, q).value == pytest.approx(truth, rel=0.01, abs=0)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("C(fix(BP(HyperPotts(4, -0.1), Pois(45))))", 0.341184144419),
        ("prior = [0.3, 0.7]; C(fix(SBM([[12, 2], [2, 5]])))", 0.270603230748),
        (
            "A, B = fix((A, B) ↦ ((A ∘ Potts(0.6))^★Pois(2) ★ (B ∘ Potts(0.4))^★Pois(3),"
            " (A ∘ Potts(-0.5))^★2 ★ (B ∘ Potts(0.4))^★Pois(1) ★ BSC(0.4))); C(B)",
            0.060555045256,
        ),
    ],
)
def test_limits_agree_with_binary_density_evolution(text, truth):
    assert_holds(sampled(text, 2), truth)


def test_the_core_of_a_sum_at_large_q():
    known = 1.0
    for _ in range(200):
        known = -math.expm1(-3 * known**2)
    assert_holds(sampled("C(fix(BP(XOR(3), Pois(3))))", 8), known * math.log(8))


def test_members_that_move_in_turn_reach_the_limit_of_one():
    f = "BP(0.4, Pois(7))"
    assert_holds(sampled(f"C(fix((A, B) ↦ ({f}(B), {f}(A)))[0])", 8), 0.78158)


def test_one_member_dies_while_another_lives():
    system = "fix((A, B) ↦ (BP(0.4, Pois(4))(A), BP(0.4, Pois(7))(B) ★ A))"
    assert_holds(sampled(f"C({system}[0])", 8), 0, widest=1e-7)
    assert_holds(sampled(f"C({system}[1])", 8), 0.78158)


def test_members_that_swap_have_a_phase_and_no_limit():
    swap, starts = "(A, B) ↦ (B, A)", "start=(Gaussian(1), Potts(0.5))"
    truth = chanalg.evaluate("C(Potts(0.5))", q=6).value
    assert_holds(sampled(f"C(iterate({swap}, 100001, {starts})[0])", 6), truth)
    with pytest.raises(NotConverged):
        sampled(f"C(fix({swap}, {starts})[0])", 6)


def test_an_additive_measure_of_a_system():
    """a = 0.9·b + s and b = a, so both are 10·s."""
    system = "fix((A, B) ↦ (B^★Pois(d) ★ Potts(0.9), A), start=Trivial)"
    truth = 10 * chanalg.evaluate("SKL(Potts(0.9))", q=3).value
    assert_holds(sampled(f"d = 0.9; SKL({system}[1])", 3, tol=1), truth, widest=1)
    assert sampled(f"d = 1.5; SKL({system}[1])", 3, tol=1).value == math.inf


def test_the_threshold_of_a_system_of_sums():
    """It has the fixed points of the 2-core: d = min −log(1 − s)/s²."""
    found = sampled("threshold(d ↦ (A, B) ↦ (B^★Pois(d), A^⊗2 ∘ XOR(3)), 2, 3)", 3, tol=0.02)
    assert_holds(found, 3 * 0.818469160761, widest=0.02)
