import math

import pytest

import chanalg
from chanalg.common.errors import InputError


def test_a_continuous_transition_is_the_kesten_stigum_point():
    found = chanalg.evaluate("threshold(λ ↦ BP(λ, 3), 0.2, 0.9)", q=2)
    assert abs(found.value - 1 / math.sqrt(3)) <= found.error < 1e-10
    assert found.details["transition"].startswith("continuous")


def test_a_discontinuous_transition_separates_the_limits():
    found = chanalg.evaluate("threshold(d ↦ BP(-1/3, Pois(d)), 7, 10)", q=4)
    assert found.details["transition"] == "discontinuous"
    assert found.details["Kesten–Stigum point"] == pytest.approx(9)
    assert found.value == pytest.approx(8.353, abs=0.01)  # Zdeborová and Krzakala, by population dynamics
    below, above = (
        chanalg.evaluate("C(fix(BP(-1/3, Pois(d))))", q=4, d=found.value + shift, tol=1e-2)
        for shift in (-0.02, 0.02)
    )
    assert below.value <= below.error
    assert above.value > 0.7


@pytest.mark.parametrize(("degree", "tight"), [(26, True), (18, False)])
def test_where_kesten_stigum_is_tight_for_four_colours(degree, tight):
    found = chanalg.evaluate(f"threshold(λ ↦ BP(λ, Pois({degree})), -0.3, -0.1)", q=4)
    assert (abs(found.value + degree**-0.5) <= found.error) == tight
    assert found.details["transition"].startswith("continuous") == tight


@pytest.mark.parametrize(("q", "children"), [(4, 8), (5, 13)])
def test_the_first_regular_tree_that_reconstructs_a_colouring(q, children):
    found = chanalg.evaluate(f"threshold(d ↦ (M ∘ Coloring)^★d, {children - 2}, {children + 2})", q=q)
    assert found.exact == children


def test_a_verdict_flips_at_lemma_39s_value():
    found = chanalg.evaluate("threshold(λ ↦ Potts(λ) ≤ FSC(1/2, 1/3, 1/6), 0, 1)")
    assert found.value == 0.25
    assert found.error <= 1e-8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("threshold(d ↦ BP(0.5, Pois(d)), 1, 3)", "at d = 1 it is trivial, and at d = 3 it is trivial"),
        ("threshold(d ↦ BP(0.5, Pois(d)), 5, 6)", "at d = 5 it has C = 0.285"),
        ("threshold(d ↦ BP(0.5, Pois(d), EC(0.9)), 1, 6)", "survey"),
        ("threshold(λ ↦ Potts(λ) ≤ Id, 0, 1)", "at λ = 0 it is true"),
        ("threshold(d ↦ BP(0.5, Pois(d)), 6, 1)", "low end"),
    ],
)
def test_a_range_with_no_transition_says_what_it_found(text, cause):
    with pytest.raises(InputError, match=cause):
        chanalg.evaluate(text)


def test_a_branch_of_erasures_has_its_closed_form():
    """With λ = 1 the revealed fraction p solves p = 1 − exp(−d·p)."""
    table = chanalg.evaluate("branch(d ↦ BP(1, Pois(d)), 0.5, 3)", q=2)
    rows = [row for row in table.rows if row[-1] == 2]
    assert len(rows) > 20
    for degree, _, revealed, eigenvalue, stable, _ in rows:
        assert revealed.value == pytest.approx(-math.expm1(-degree.value * revealed.value), abs=1e-7)
        assert eigenvalue.value == pytest.approx(degree.value * (1 - revealed.value), abs=1e-4)
        assert stable


def test_a_branch_turns_at_the_threshold():
    table = chanalg.evaluate("branch(d ↦ BP(-0.3, Pois(d)), 10, 12)", q=4, tol=1e-2)
    rows = [row for row in table.rows if row[-1] == 2 and row[2].value > 0.5]
    turn = min(rows, key=lambda row: row[0].value)
    assert abs(turn[0].value - 10.88043) <= turn[0].error + 2e-4
    assert all(row[4] == (row[2].value > turn[2].value) for row in rows if row is not turn)
