"""LDPC thresholds against scalar recursions, quantised decoders, the engines and published values."""

import math
from fractions import Fraction

import numpy as np
import pytest
from cases.codes import ldpc
from oracles import codes

from chanalg import evaluate
from chanalg.api import InputError, Unsupported

AR4JA = [[1, 2, 0, 0, 0], [0, 3, 1, 1, 1], [0, 1, 2, 2, 1]]
HALF = Fraction(1, 2)
DEGREE_4 = (
    "EdgeDegrees([[2, 0.38354], [3, 0.04237], [4, 0.57409]]), EdgeDegrees([[5, 0.24123], [6, 0.75877]])"
)


def threshold(code, low=0, high=1, name="decoding_threshold", q=2, **options):
    return evaluate(f"{name}(x ↦ {code}, {low}, {high})", q=q, **options)


@pytest.mark.parametrize(
    ("bits", "checks"),
    [
        ({3: 1}, {6: 1}),
        ({2: 1}, {5: 1}),  # limited by stability
        ({3: 1}, {4: Fraction(9, 10), 300: Fraction(1, 10)}),  # the deeper of two folds decides
        ({2: Fraction(9, 14), 3: Fraction(5, 14)}, {9: 1}),  # both thresholds lie just below stability
        ({2: Fraction(3, 10), 3: Fraction(1, 5), 30: HALF}, {8: HALF, 9: HALF}),
    ],
)
@pytest.mark.parametrize(
    ("name", "oracle"),
    [("decoding_threshold", codes.erasure_threshold), ("MAP_threshold", codes.erasure_map_threshold)],
)
def test_erasures(bits, checks, name, oracle):
    found, truth = threshold(ldpc(bits, checks, "EC(x)"), name=name), oracle(bits, checks)
    assert abs(found.value - truth.value) <= found.error + truth.error < 1e-6


@pytest.mark.parametrize(
    ("code", "bits", "power"),
    [
        ("EC(x) ★ (M^⊞9 ★ M^⊞9) ★ (M^⊞9 ★ M^⊞9)", 5, 1),
        ("(EC(x) ★ EC(x)) ★ (EC(x) ★ EC(x)) ★ (M^⊞9)^★2", 3, 4),
    ],
)
def test_a_product_that_is_typed_twice_counts_twice(code, bits, power):
    found, truth = (
        threshold(f"M ↦ {code}", name="MAP_threshold"),
        codes.erasure_map_threshold({bits: 1}, {10: 1}),
    )
    assert found.value**power == pytest.approx(truth.value, abs=1e-6)
    assert found.details["rate"].exact == 1 - Fraction(bits, 10)


@pytest.mark.parametrize(
    ("code", "q", "value"),
    [
        ("LDPC(3, 6, EC(x))", 4, 0.4294398),
        ("(M^⊗5 ∘ XOR(6))^★2 ★ EC(1 - x)", 2, 1 - 0.4294398),
        (f"Protograph({AR4JA}, EC(x), punctured=[1])", 2, 0.4387431),
        ("Coupled(3, 6, 9, EC(x))", 2, 0.5120336),
        ("LDPC(EdgeDegrees([[2, x], [3, 1 - x]]), 6, EC(0.01 + 0.24*x))", 2, None),
    ],
)
def test_other_forms_on_erasures(code, q, value):
    found = threshold(code, q=q).value
    if value is None:
        value = (codes.erasure_threshold({2: found, 3: 1 - found}, {6: 1}).value - 0.01) / 0.24
    assert found == pytest.approx(value, abs=1e-6)


def test_a_protograph_whose_stability_rests_on_a_bit_of_degree_one():
    base = [[1, 1, 2, 0, 0], [1, 1, 1, 3, 0], [0, 0, 0, 1, 1]]
    found = threshold(f"Protograph({base}, EC(x))").value
    assert codes.protograph_decodes(base, [], 0.99 * found)
    assert codes.protograph_decodes(base, [], 1.01 * found) is False


def test_flips_lie_between_a_degraded_and_an_upgraded_decoder():
    bits, checks = {3: HALF, 6: HALF}, {7: HALF, 10: HALF}
    found = threshold(ldpc(bits, checks, "BSC(x)"), 0, 0.5).value
    assert codes.Quantised(False).decodes(bits, checks, ([1], [0.99 * found]))
    assert not codes.Quantised(True).decodes(bits, checks, ([1], [1.01 * found]))


@pytest.mark.parametrize(
    "code", ["LDPC(3, 6, AWGN(0.5 + {}))", "LDPC(3, 4, Matrix([[1, 0], [{0}, 1 - {0}]]))"]
)
def test_the_lattice_decodes_just_below_and_stalls_just_above(code):
    found = threshold(code.format("x")).value
    below, above = (
        evaluate(f"H(fix({code.format(found + shift)}, start=Trivial))", engine="lattice", tol=1e-4).value
        for shift in (-3e-5, 3e-5)
    )
    assert below < 1e-3 < 0.1 < above


def test_stability_and_the_figures_on_awgn():
    found = threshold(f"LDPC({DEGREE_4}, AWGN(x))", 0.8, 1)
    sigma = (2 * math.log(0.38354 * (4 * 0.24123 + 5 * 0.75877))) ** -0.5  # Z = exp(−1/(2σ²))
    assert abs(found.value - sigma) <= found.error < 1e-9
    assert found.details["limited by stability"]
    rate = 1 - (0.24123 / 5 + 0.75877 / 6) / (0.38354 / 2 + 0.04237 / 3 + 0.57409 / 4)
    weights, flips = codes.gaussian_flips(sigma)
    capacity = 1 + weights @ (flips * np.log2(flips) + (1 - flips) * np.log2(1 - flips)) / weights.sum()
    decibels = -10 * math.log10(2 * rate * sigma**2)
    figures = [found.details[name].value for name in ("rate", "gap to capacity", "Eb/N0 in dB", "gap in dB")]
    assert figures[:3] == pytest.approx([rate, capacity - rate, decibels], abs=1e-7)
    assert figures[3] == pytest.approx(decibels - 0.187, abs=1e-3)  # the Shannon limit at rate 1/2


@pytest.mark.parametrize("code", ["LDPC(3, 6, BSC(x))", "Protograph([[2, 1, 1, 2], [1, 2, 2, 1]], BSC(x))"])
def test_map_decoding_of_flips(code):
    found = threshold(code, 0, 0.5, "MAP_threshold")
    assert found.value == pytest.approx(0.09972, abs=3e-5)
    assert found.details["rate"].exact == HALF


def test_a_range_may_be_far_wider_than_the_threshold():
    wide, narrow = (threshold("LDPC(3, 2000, BSC(x))", *ends) for ends in ((0, 0.5), (1e-5, 3e-5)))
    assert abs(wide.value - narrow.value) <= wide.error + narrow.error < 1e-9


def test_noise_that_nearly_erases():
    found = threshold("LDPC(3, 6, EC(x) ★ BSC(0.49))", 0.4, 0.5)
    assert found.value == pytest.approx(0.4294398 / (1 - 0.02**2), abs=1e-4)  # by its χ²
    assert found.value > 0.42944 + found.error


def test_an_exit_chart_of_erasures_is_the_two_polynomials():
    table = evaluate("EXIT(LDPC(3, 6, EC(0.4)))", q=2)
    replies, bits, checks = np.array(table).T
    assert bits == pytest.approx(1 - 0.4 * (1 - replies) ** 2, abs=1e-9)
    assert replies == pytest.approx(checks**5, abs=1e-9)


@pytest.mark.parametrize(("sigma", "is_open"), [(0.879, True), (0.883, False)])
def test_an_exit_chart_closes_at_the_threshold(sigma, is_open):
    _, bits, checks = np.array(evaluate(f"EXIT(LDPC(3, 6, AWGN({sigma})))")).T
    assert (bits > checks).all() == is_open


@pytest.mark.parametrize(
    ("code", "low", "high", "message"),
    [
        ("LDPC(3, 6, EC(x))", 0.1, 0.2, "succeeds at both ends"),
        ("LDPC(3, 6, EC(x))", 0.5, 1, "fails at both ends"),
        ("LDPC(EdgeDegrees([[1, 0.1], [3, 0.9]]), 6, EC(x))", 0, 1, "never tends to 0"),
        ("Protograph([[3, 3, 0, 0], [1, 0, 1, 1]], EC(x))", 0, 1, "never tends to 0"),
        ("Protograph([[3, 3, 3]], EC(x), punctured=[0])", 0, 1, "never starts"),
        ("C(EC(x))", 0, 1, "must give a map"),
    ],
)
def test_a_range_or_a_code_with_no_threshold(code, low, high, message):
    with pytest.raises(InputError, match=message):
        threshold(code, low, high)


def test_a_map_that_is_no_decoder_is_declined():
    with pytest.raises(Unsupported, match="made of"):
        threshold("(M^⊗2 ∘ NAE(3))^★3 ★ EC(x)")


@pytest.mark.parametrize(
    ("code", "x"),
    [
        ("LDPC(3, 11, x·BSC(0.45) + (1 - x)·Id)", 0.2323424),
        ("LDPC(6, 10, x·Counts([[0, 1, 2e8], [0, 1, 75]]) + (1 - x)·Id)", 0.3691),
    ],
)
def test_the_solver_does_not_leap_the_place_where_a_decoder_stalls(code, x):
    assert evaluate(f"decoding_threshold(x ↦ {code}, 0.1, 0.9)", q=2).value < x
    assert evaluate(f"H(fix({code}, start=Trivial))", q=2, x=x, tol=1e-4).value > 0.09


def test_a_lattice_that_is_unstable_does_not_pass_for_a_decoder_that_succeeds():
    code = "LDPC(5, 12, x·Counts([[0, 1, 2e8], [0, 1, 75]]) + (1 - x)·Id)"
    with pytest.raises(Unsupported, match="unstable on the nodes"):
        evaluate(f"H(fix({code}, start=Trivial))", q=2, x=0.2887381, tol=1e-4, engine="lattice")
