"""The plugin, as installed, against closed forms and published thresholds."""

import math
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg.api import InputError


def test_a_check_of_flips_and_of_erasures():
    assert chanalg.evaluate("Pe(check(BSC(0.1), BSC(0.2)))").exact == Fraction(26, 100)
    assert chanalg.evaluate("chi2(check(EC(0.5), EC(0.2)))", q=2).exact == Fraction(2, 5)


def test_a_check_of_asymmetric_channels():
    first, second = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]]), np.array([[1, 0], [0.4, 0.6]])
    rows = [sum(np.outer(first[x], second[x ^ parity]).ravel() / 2 for x in (0, 1)) for parity in (0, 1)]
    gap = chanalg.evaluate(
        "C(check(Matrix(A), Matrix(B))) - C(Matrix(W))", A=first, B=second, W=np.array(rows)
    )
    assert abs(gap.value) < 1e-14


@pytest.mark.parametrize("engine", ["lattice", "population"])
def test_decoding_erasures_stalls_where_the_scalar_recursion_does(engine):
    erased = 1.0
    for _ in range(1000):
        erased = 0.48 * (1 - (1 - erased) ** 5) ** 2
    number = chanalg.evaluate(
        "equivocation(fix(LDPC(3, 6, EC(0.48)), start=Trivial))", q=2, engine=engine, tol=9e-3
    )
    assert abs(number.value - erased * math.log(2)) <= number.error < 0.01


@pytest.mark.parametrize(
    ("code", "low", "high", "published"),
    [
        ("3, 6, BSC(x)", 0.05, 0.12, 0.0841),
        ("3, 6, EC(x)", 0.3, 0.5, 0.42944),
        ("3, 6, Gaussian(x/sqrt(2))", 0.7, 1, 0.8808),
    ],
)
def test_thresholds(code, low, high, published):
    decodes = f"equivocation(fix(LDPC({code}), start=Trivial)) < 0.001"
    found = chanalg.evaluate(f"threshold(x ↦ {decodes}, {low}, {high})", q=2, tol=5e-5)
    assert abs(found.value - published) < 2e-4


@pytest.mark.parametrize(("degrees", "flip"), [("4, 8", 0.0744), ("4, 8", 0.0672), ("3, 6", 0.0621)])
def test_a_fast_rise_to_id_is_not_overshot(degrees, flip):
    number = chanalg.evaluate(
        f"equivocation(fix(LDPC({degrees}, BSC({flip})), start=Trivial))", engine="lattice"
    )
    assert number.value <= number.error < 1e-8


def test_other_alphabets_are_refused():
    with pytest.raises(InputError, match="binary"):
        chanalg.evaluate("check(Potts(0.5), Potts(0.5))", q=3)
