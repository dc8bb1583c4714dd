"""Rare events, very weak channels, slow maps, cycles and basins, against oracles and closed forms."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracles import looks
from scipy.special import lambertw

import chanalg
from chanalg.common.errors import NotConverged, Unsupported
from chanalg.engines.population.recursions import RecursiveAlgebra
from chanalg.engines.population.workers import Workers
from chanalg.graph import build
from chanalg.mathematics.distributions import Kernel

POTTS_SKL = 0.6 * math.log(28)  # of Potts(0.9) at q = 3: λ·(1 − 1/q)·log(on/off)
ROTATION = f"Matrix({[[int(j == (i + 1) % 7) for j in range(7)] for i in range(7)]})"
RAMP = f"Matrix([{', '.join(f'[{i}/8, {8 - i}/8]' for i in range(1, 8))}])"


def sampled(text, q, tol=0.02, **settings):
    return chanalg.evaluate(text, q=q, engine="population", tol=tol, **settings)


def assert_holds(number, truth, widest):
    assert abs(number.value - truth) <= number.error <= widest


@pytest.mark.parametrize(("q", "sigma"), [(64, "0.14"), (1024, "0.12")])
def test_a_strong_gaussian_is_sampled_for_its_rare_errors(q, sigma):
    truth = looks.gaussian(q, Fraction(sigma))["chi2"].value
    assert_holds(sampled(f"chi2(Gaussian({sigma}))", q), truth, widest=(q - 1 - truth) / 3)


def test_the_error_covers_a_kink_that_the_moments_miss():
    truth = looks.poisson(1024, Fraction(1, 1000), Fraction(10))["Pe"].value
    assert_holds(sampled("Pe(Potts(0.001)^★Pois(10))", 1024), truth, widest=1e-4)


def test_a_rare_strong_look_at_large_q_is_not_missed():
    text = "chi2((0.99999*Potts(0.01) + 0.00001*Potts(0.99)) ★ Potts(0.4))"
    assert_holds(sampled(text, 256), chanalg.evaluate(text, q=256, engine="atoms").value, widest=0.02)


def test_a_channel_too_weak_for_floats_keeps_its_digits():
    """Many weak looks make a Gaussian channel, with 1/σ² = n·q·λ²."""
    truth = looks.gaussian(6, 6**-0.5)["C"].value
    assert_holds(sampled("C((((Potts(1e-15)^★1e9)^★1e9)^★1e9)^★1000)", 6), truth, widest=0.02)


def test_a_very_weak_fixed_point_is_that_of_its_conjugate():
    """Both maps have dλ² = 2.25, so both are Gaussian, and the second one's fixed point has χ² near 1e-11."""
    usual = sampled("C(fix(BP(1.5e-3, 1e6)))", 6)
    weak = sampled("C((fix((M^★1e6)^★1e6 ∘ Potts(1.5e-6))^★1e6)^★1e6)", 6)
    assert abs(weak.value - usual.value) <= weak.error + usual.error + 6 * 1.5e-3


@pytest.mark.parametrize("weak", ["start=Potts(1e-20)", "start=EC(1 - 1e-12)"])
@pytest.mark.parametrize("ratio", ["0.9999", "1.0001"])
def test_kesten_stigum_decides_the_fate_of_a_weak_start(weak, ratio):
    number = sampled(f"C(fix(BP(0.3, Pois({ratio}/0.09)), {weak}))", 16, tol=0.1)
    assert number.value > 0.5 if ratio > "1" else number.value <= number.error < 1e-7


def test_a_survey_too_weak_for_floats_starts_the_iteration():
    found = sampled("C(fix(BP(0.5, Pois(8), EC(1 - 1e-40)), start=Trivial))", 6)
    from_id = sampled("C(fix(BP(0.5, Pois(8))))", 6)
    assert abs(found.value - from_id.value) <= found.error + from_id.error


def test_a_survey_beyond_the_range_of_floats_is_refused():
    with pytest.raises(Unsupported, match="cannot tell from Trivial"):
        sampled("C(fix(BP(0.5, Pois(5), EC(1 - 1e-400)), start=Trivial))", 6)


@pytest.mark.parametrize(
    ("text", "looks_in_all"),
    [
        ("iterate((M ★ Potts(0.9))^★Offspring([0.5, 0, 0.5]), 5000, start=Trivial)", 5000),
        ("fix(M^★Pois(0.99) ★ Potts(0.9), start=Trivial)", 100),
    ],
)
def test_an_additive_measure_goes_on_adding_when_the_samples_rest(text, looks_in_all):
    truth = looks_in_all * POTTS_SKL
    assert_holds(sampled(f"SKL({text})", 3, tol=100), truth, widest=0.02 * truth)


def test_an_additive_measure_that_grows_without_bound_is_infinite():
    assert sampled("SKL(fix(M^★Pois(1.5) ★ Potts(0.9), start=Trivial))", 3).value == math.inf


def test_a_map_that_moves_by_less_than_rounding_is_not_at_rest():
    with pytest.raises(NotConverged, match="too slowly"):
        sampled("C(fix((M ∘ Potts(1 - 1e-14)) ★ Potts(1e-9), start=Potts(0.9)))", 8)


def test_heavy_damping_changes_no_limit():
    damped = sampled("C(fix((1 - 1e-12)·M + 1e-12·BP(0.5, Pois(8)), start=Potts(0.9)))", 6)
    plain = sampled("C(fix(BP(0.5, Pois(8))))", 6)
    assert abs(damped.value - plain.value) <= damped.error + plain.error


def test_a_few_atoms_are_not_moved_to_make_up_for_a_rare_one():
    kernel = "Counts([[7, 0, 1e5, 1e9], [0, 1e5, 5, 1], [0, 1e5, 1, 2], [1e9, 1e9, 7, 1]])"
    text = f"mean((EC(0.45) ∘ {kernel})^★2 ★ EC(0.45), π ↦ sum(π^0.3))"
    assert_holds(sampled(text, 4, tol=2e-3), chanalg.evaluate(text, engine="atoms").value, 2e-3)


def test_under_a_rare_prior_a_missed_output_may_hold_much_of_a_measure():
    table = "[[[1e9, 1, 1], [1e5, 0, 0], [0, 2, 0]], [[2, 0, 0], [1, 1, 2], [1, 0, 2]], "
    table += "[[2, 5, 5], [5, 1e9, 1], [2, 300, 1e9]]]"
    channel = f"(Counts([[193, 30, 3], [3, 13, 0], [30, 30, 113]]) ★ EC(8e-6))^⊗2 ∘ Factor({table})"
    text = f"chi2({channel}, prior=[5e-9, 1 - 305e-9, 3e-7])"
    assert_holds(sampled(text, 3), chanalg.evaluate(text, engine="atoms").value, 0.02)


def test_a_cycle_has_no_limit():
    with pytest.raises(NotConverged, match="oscillates"):
        sampled(f"C(fix(M ∘ {ROTATION}, start={RAMP} ★ Gaussian(3)))", 7)


def test_an_approach_that_has_died_down_is_no_cycle():
    """Only the first input is ever revealed, with the chance r = 1 − exp(−1.75·0.6·r)."""
    kernel = "Matrix([[0.6, 0.2, 0.2], [0, 0.7, 0.3], [0, 0.3, 0.7]])"
    revealed = 1 + lambertw(-1.05 * math.exp(-1.05)).real / 1.05
    number = sampled(f"Pe(fix((M ∘ {kernel})^★Pois(1.75)))", 3)
    assert abs(number.value - (2 - revealed) / 3) <= number.error < 0.01


def test_a_long_iterate_keeps_the_phase_of_its_cycle():
    """The graph would rewrite this map as a power of its kernel, so the engine is asked directly."""
    rotation = build.source(Kernel.from_matrix(np.roll(np.eye(7, dtype=int), 1, axis=1).tolist()))
    f = build.map_of(7, lambda channel: build.compose(channel, rotation))
    algebra = RecursiveAlgebra(Workers(0, 1).sampler(1024, math.inf))
    start = algebra.source(Kernel.from_matrix([[Fraction(i, 8), Fraction(8 - i, 8)] for i in range(1, 8)]))
    count = 10**9
    end = algebra.steps(f, algebra.function_each(f), [start], count)[0]
    assert end.rows == pytest.approx(np.roll(start.rows, -count, axis=1))


def test_a_level_that_turns_round_has_not_paused():
    """From this start Z first falls and then rises, and dλ² is 0.95."""
    number = sampled("C(fix(BP(0.5, Pois(3.8)), start=Potts(0.09)))", 16, tol=0.1)
    assert number.value <= number.error < 1e-7


def test_just_short_of_a_fold_the_limit_is_trivial():
    """The threshold is 10.8804, by the lattice."""
    number = sampled("C(fix(BP(-0.3, Pois(10.86))))", 4, seed=1)
    assert number.value <= number.error < 1e-7


SHARP = "Potts(0.999999999)"  # it keeps SKL finite, and stops it from simply adding
THREE_OUTPUTS, Z_CHANNEL = "Matrix([[2/11, 3/11, 6/11], [0.2, 0.1, 0.7]])", "Matrix([[1, 0], [0.5, 0.5]])"


@pytest.mark.parametrize(
    ("q", "text"),
    [
        (2, f"chi2((0.99998·{THREE_OUTPUTS} + 2e-5·Matrix([[0.8, 0.2], [0, 1]])) ★ {Z_CHANNEL})"),
        (2, "SKL(((0.9999997·EC(0.89) + 3e-7·Potts(0.999999996)) ★ Potts(0.351)) ∘ Potts(0.999991))"),
        (3, f"SKL(((0.999999·Potts(0.2) + 1e-6·{SHARP}) ★ Potts(0.5) ★ Potts(0.3)) ∘ {SHARP})"),
        (2, f"SKL(({SHARP}^★Pois(3e-7) ★ Potts(0.7)) ∘ {SHARP})"),
        (2, "chi2(Potts(0.8)^★Binom(1, 0.99998) ★ Potts(0.3))"),
    ],
    ids=["asymmetric", "in a weak factor", "in three factors", "a rare look", "a rare lack of looks"],
)
def test_a_very_light_branch_is_drawn(q, text):
    """Each branch moves the value by over 1e-6, and the atoms engine lists it exactly."""
    truth, number = chanalg.evaluate(text, q=q, engine="atoms").value, sampled(text, q)
    assert_holds(number, truth, 0.02)
    assert abs(number.value - truth) < 2e-7


@pytest.mark.parametrize(
    ("q", "rows"), [(2, "[8/15, 7/15], [2/3, 1/3]"), (4, "[1/2, 1/2], " * 3 + "[0.1, 0.9]")]
)
def test_a_nearly_perfect_look_beside_an_asymmetric_one_is_drawn_for_every_input(q, rows):
    text = f"C(Matrix([{rows}]) ★ Potts(0.99999999))"
    truth = chanalg.evaluate(text, q=q, engine="atoms").value
    assert_holds(sampled(text, q, tol=None), truth, 1e-6)


def test_an_inner_limit_that_may_jump_is_declined():
    with pytest.raises(Unsupported, match="inner limit"):
        sampled("C(fix((A, B) ↦ (A ∘ Potts(0.5), fix(BP(0.6, Pois(5)), A)))[1])", 6)
