"""Bit channels against their definition, exact mixtures and the erasure recursion."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracles import codes

from chanalg import evaluate
from chanalg.api import InputError, LimitError

COLUMNS = "Z", "Pe", "C"


def encloses(number, truth, slack=0):
    return (
        number.lower - slack <= truth <= number.upper + slack
        and abs(number.value - truth) <= number.error + slack
    )


def test_an_asymmetric_channel_by_the_definition():
    rows = [[0.7, 0.3, 0], [0.1, 0.3, 0.6]]
    table = evaluate(f"polar(Matrix({rows}), 4)", bounds=True)
    for row, truths in zip(table.rows, codes.polar_by_definition(rows, 2), strict=True):
        assert all(
            encloses(n, truth, 1e-14) and n.error < 1e-9 for n, truth in zip(row[1:], truths, strict=True)
        )


@pytest.mark.parametrize("flip", [Fraction(11, 100), Fraction(1, 10**12)])
def test_sixteen_exact_mixtures(flip):
    table = evaluate(f"polar(BSC({flip}), 16)", bounds=True)
    for index, *numbers in table.rows:
        for number, truth in zip(numbers, codes.polar_flips(flip, index, 4), strict=True):
            assert encloses(number, truth) and number.error < 1e-5 * truth


@pytest.mark.parametrize("steps", [0, 1, 13])
def test_erasures_at_any_length(steps):
    table = evaluate(f"polar(EC(0.3), {2**steps})", q=2, bounds=True)
    for index in range(2**steps - 1, -1, -29):
        erased = codes.polar_erasure(Fraction(3, 10), index, steps)
        for name, truth in ("Z", erased), ("Pe", erased / 2):
            assert encloses(table[name][index], truth)
            assert table[name][index].error < 1e-9 * truth + 1e-280


def test_awgn_keeps_its_information_and_its_last_row_is_awgn():
    table = evaluate("polar(AWGN(0.9), 256)", bounds=True, bits=True)
    capacity = evaluate("C(AWGN(0.9))", bits=True).value
    assert table["C"].lower.mean() <= capacity <= table["C"].upper.mean() < table["C"].lower.mean() + 1e-4
    for name, truth in ("Z", math.exp(-256 / (2 * 0.9**2))), ("Pe", math.erfc(16 / 0.9 / math.sqrt(2)) / 2):
        assert encloses(table[name][-1], truth) and table[name][-1].error < 0.1 * truth


def test_faint_noise_keeps_its_digits():
    z = evaluate("polar(AWGN(0.1), 2)", bounds=True)["Z"][1]
    assert encloses(z, math.exp(-100)) and z.error < 1e-3 * z.value


def test_a_tolerance_narrows_the_bounds_within_the_usual_ones():
    usual, fine = (evaluate("polar(BSC(0.11), 128)", tol=tol) for tol in (None, 3e-6))
    for name in COLUMNS:
        assert fine[name].error.max() <= 3e-6
        assert (abs(fine[name].value - usual[name].value) <= fine[name].error + usual[name].error).all()
    assert usual["Z"].error.max() > 3e-6


def test_the_best_positions_are_a_plain_list(tmp_path):
    erased = np.array([float(codes.polar_erasure(Fraction(1, 2), index, 6)) for index in range(64)])
    chosen = sorted(np.argsort(erased)[:20].tolist())
    best = evaluate("best(polar(EC(0.5), 64), 20)", q=2)
    best.export(tmp_path / "positions.txt")
    assert best["index"] == chosen == list(map(int, (tmp_path / "positions.txt").read_text().split()))
    bound = evaluate("union_bound(polar(EC(0.5), 64), 20)", q=2)
    assert abs(bound.value - erased[chosen].sum() / 2) <= bound.error < 1e-10


def test_positions_that_underflow_are_still_ranked():
    assert evaluate("best(polar(EC(0.01), 1024), 2)", q=2)["index"] == [1022, 1023]


@pytest.mark.parametrize(("channel", "z"), [("Id", 0), ("Trivial", 1)])
def test_the_ends_of_the_order(channel, z):
    assert all(
        encloses(n, z) and n.error < 1e-10 for n in evaluate(f"polar({channel}, 8)", q=2, bounds=True)["Z"]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("polar(BSC(0.1), 10)", "power of 2"),
        ("polar(BSC(0.1), 2^40)", "over the limit"),
        ("polar(FSC(1/2, 1/2, 0), 4)", "binary channel"),
        ("best(polar(BSC(0.1), 4), 5)", "between 0 and n = 4"),
        ("best(trajectory(M ★ BSC(0.1), 1), 1)", "table of bit channels"),
    ],
)
def test_bad_arguments(text, message):
    with pytest.raises((InputError, LimitError), match=message):
        evaluate(text)
