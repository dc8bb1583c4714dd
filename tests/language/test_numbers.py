"""Irrational parameters, units, and agreement."""

import math
import pickle
from fractions import Fraction

import mpmath
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import chanalg
from chanalg import InputError, Number, evaluate
from chanalg.api.toolkit import Ball, surely_at_most
from chanalg.results.arithmetic import calculate

TINY = math.exp(-40)
MP = mpmath.mp.clone()
MP.dps = 1500
IN_MPMATH = {
    "+": MP.fadd,
    "-": MP.fsub,
    "*": MP.fmul,
    "/": MP.fdiv,
    "^": MP.power,
    "log": MP.log,
    "exp": MP.exp,
    "sqrt": MP.sqrt,
}
leaves = st.sampled_from(["1", "2", "-3", "1/3", "1e-40", "-1e-200", "0.999999999999999999999"]).map(Fraction)
formulas = st.recursive(
    leaves,
    lambda parts: (
        st.tuples(st.sampled_from("+-*/^"), parts, parts)
        | st.tuples(st.sampled_from(["log", "exp", "sqrt"]), parts)
    ),
    max_leaves=5,
)


def both(formula):
    if isinstance(formula, Fraction):
        return formula, MP.mpf(formula.numerator) / formula.denominator
    symbol, *parts = formula
    ours, theirs = zip(*map(both, parts), strict=True)
    try:
        found = calculate(symbol, *ours)
    except InputError:
        assume(False)
    truth = IN_MPMATH[symbol](*theirs)
    assume(isinstance(truth, MP.mpf) and (not truth or abs(truth) > MP.mpf("1e-400")))
    return found, truth


@settings(derandomize=True, deadline=None, database=None, max_examples=80)
@given(formulas)
def test_a_ball_holds_the_truth(formula):
    found, truth = both(formula)
    ball, slack = Ball.of(found), MP.mpf("1e-1200") * (1 + abs(truth))
    assert MP.mpf(str(ball.low)) - slack <= truth <= MP.mpf(str(ball.high)) + slack
    assert abs(float(ball) - truth) <= ball.error + slack


def test_a_ball_is_known_by_its_origin():
    root, half = calculate("sqrt", Fraction(1, 2)), calculate("sqrt", Fraction(2)) / 2
    assert root == half and repr(root) != repr(half)
    assert surely_at_most(root, pickle.loads(pickle.dumps(root))) and not surely_at_most(root, half)
    assert surely_at_most(root, half + Fraction(1, 10**50))


@pytest.mark.parametrize(
    ("text", "q", "truth"),
    [
        ("1 - exp(-1e-10)", 2, -math.expm1(-1e-10)),
        ("Pe(EC(1 - exp(-1e-10)))", 3, -2 / 3 * math.expm1(-1e-10)),
        ("Z(BSC(exp(-40)))", 2, 2 * math.sqrt(TINY)),
        ("Z(BSC(1 - exp(-40)))", 2, 2 * math.sqrt(TINY)),
        ("Z(BSC(1e-18) ∘ BSC(exp(-40)))", 2, 2 * math.sqrt(TINY + 1e-18)),
        ("Z(Matrix([[1 - exp(-40), exp(-40)], [exp(-40), 1 - exp(-40)]]))", 2, 2 * math.sqrt(TINY)),
        ("SKL(Potts(1 - exp(-40)))", 2, 20 + math.log(2) / 2),
        ("Pe((1 - exp(-40))·Id + exp(-40)·Trivial)", 2, TINY / 2),
        ("Pe(Id^★Binom(2, 1 - exp(-40)))", 2, TINY**2 / 2),
        ("SKL(Potts(1/2)^★Geom(1 - exp(-40)))", 2, TINY * math.log(3) / 4),
        ("Z(BSC(Z(BSC(0.1)^★100)))", 2, 2 * 0.6**50),
        ("Pe(iterate(M ∘ Potts(1 - exp(-70)), 1e9))", 2, 5e8 * math.exp(-70)),
    ],
)
def test_a_small_complement_keeps_its_digits(text, q, truth):
    found = evaluate(text, q=q, bounds=True)
    assert abs(found.value - truth) <= found.error + 1e-14 * truth <= 1e-10 * truth
    if found.lower is not None:
        assert found.lower <= truth * (1 + 1e-14) and truth * (1 - 1e-14) <= found.upper


@pytest.mark.parametrize(
    "text",
    [
        "Potts(sqrt(2)/2) ≡ Potts(sqrt(0.5) + 1e-17)",
        "Potts(sqrt(2)/2) ≡ Potts(sqrt(0.5) + 1e-200)",
        "EC(sqrt(0.5)) ≡ EC(sqrt(0.5) + 1e-17)",
        "Potts(1 - exp(-40)) ≥ Id",
        "Gaussian(1) ≡ Gaussian(1 + 1e-30)",
        "Potts(0.5)^★Pois(1) ≡ Potts(0.5)^★Pois(1 + 1e-40)",
        "1 - exp(-40) ≥ 1",
    ],
)
def test_equal_floats_prove_nothing(text):
    assert evaluate(text, q=2).value is not True


def test_a_measured_parameter_is_moved_as_far_as_its_range_allows():
    found = evaluate("Z(BSC(x))", x=Number(1e-4, 1.1e-4, "lattice"))
    assert found.value - found.error <= 1e-9
    beyond = evaluate("chi2(Potts(x))", x=Number(1.001, 0.002, "lattice"), q=2)
    assert beyond.value == pytest.approx(1) and beyond.error >= 1 - 0.999**2 - 1e-12
    with pytest.raises(InputError, match="must lie between"):
        evaluate("Potts(x)", x=Number(1.1, 0.002, "lattice"))


def test_a_bound_map_keeps_the_error_of_its_parameter():
    limits = evaluate("0.5·M + 0.5·EC(x)", x=Number(0.5, 0.01, "lattice"), q=2, tol=1e-4)
    assert evaluate("chi2(f(Trivial))", f=limits).error == pytest.approx(0.005)
    assert evaluate("C(A)", A=limits.from_id, tol=1e-4).error > 1e-3


@pytest.mark.parametrize("sigma", ["1e-5", "1e100"])
def test_the_stated_limits_of_the_gaussian_are_allowed(sigma):
    found = evaluate(f"C(Gaussian({sigma}))", q=3)
    assert abs(found.value - math.log(3) * (sigma == "1e-5")) <= found.error + 1e-15


@pytest.mark.parametrize(
    ("text", "truth", "unit"),
    [
        ("log(q) - C(Id)", 0, "bits"),
        ("1 - C(EC(1/2))", 1 - math.log2(3) / 2, "bits"),
        ("p = 0.11; q = 2; 1 + p·log(p) + (1 - p)·log(1 - p) - C(BSC(p))", 0, "bits"),
        ("C(Id) - log(3)/log(2)", 0, "bits"),
        ("C(Id) + log(Z(EC(1/4)))", math.log2(3) - 2, "bits"),
        ("C(EC(1/4))/log(q)", 0.75, None),
        ("C(Id)·(1/log(q)) - log(2)", 1 - math.log(2), None),
        ("C(Id)^2 - log(q)^2", 0, None),
        ("exp(C(Id))", 3, None),
        ("2^C(Id)", 3, None),
        ("log(q)", math.log(3), None),
        ("log(C(Id))", math.log(math.log2(3)), None),
        ("Pe(BSC(exp(-3))) - exp(-3)", 0, None),
        ("log(q) - C(Potts(C(Id)/log(q)))", 0, "bits"),
        ("threshold(x ↦ C(EC(x)) > log(q)/4, 0, 1)", 0.75, None),
    ],
)
def test_bits_are_one_unit_throughout(text, truth, unit):
    found = evaluate(text, bits=True)
    assert abs(found.value - truth) <= found.error + 1e-15 < 1e-7
    assert found.unit == unit


def test_an_ambiguous_logarithm_is_refused_in_bits_alone():
    text = "x = log(2); C(EC(x)) - (1 - x)·log(q)"
    assert evaluate(text).value == pytest.approx(0, abs=1e-14)
    with pytest.raises(InputError, match="logarithms"):
        evaluate(text, bits=True)


@pytest.mark.parametrize("bits", [False, True])
def test_a_bound_result_is_converted_from_its_own_unit(bits):
    other = evaluate(chanalg.C(chanalg.Id), bits=not bits)
    assert evaluate("C(Id) ≈ x", x=other, bits=bits).value is True
    assert evaluate("chi2(Potts(x/2))", x=other, bits=bits).value == pytest.approx(math.log(3) ** 2 / 2)


@pytest.mark.parametrize(
    ("rows", "order"),
    [
        ([[1, 0], [0.7, 0.3]], [1, 0]),
        ([[1, 0], [0.7, 0.3], [0.5, 0.5]], [0, 2, 1]),
        ([[1, 0], [0.7, 0.3], [0.5, 0.5]], [1, 2, 0]),
    ],
)
def test_agreement_tells_relabelled_inputs_apart(rows, order):
    text = "Matrix(a)^★2 ★ Gaussian(3) ≈ Gaussian(3) ★ Matrix(b) ★ Matrix(b)"
    assert evaluate(text, a=rows, b=[rows[x] for x in order], tol=1e-4).value is False
    assert evaluate(text, a=rows, b=[row[::-1] for row in rows], tol=1e-4).value is True


@pytest.mark.parametrize("text", ["Matrix([[1/2 + x, 1/2 - x], [1/2, 1/2]])", "FSC(1/2 + x, 1/2 - x)"])
def test_rounding_never_makes_a_weak_channel_trivial(text):
    with pytest.raises(InputError, match="differ by less"):
        evaluate(text, x="exp(-40)")
    assert evaluate(f"chi2({text})", x="1e-18").exact > 0
