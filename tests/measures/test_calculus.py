import math
from fractions import Fraction

import pytest
from chanalg_plugins.calculus.quadrature import Span, integrate
from scipy.integrate import quad
from scipy.optimize import brentq

import chanalg
from chanalg import ChanalgError, evaluate
from chanalg.api import NotConverged
from chanalg.api.engines import Estimate

LIMIT = "C(fix(BP(0.6, Pois(d))))"
JUMP = "x ↦ (x - pi/4)/abs(x - pi/4) + x/2"


@pytest.mark.parametrize(
    ("text", "truth", "widest"),
    [
        ("derivative(x ↦ log(x), 1e-9)", 1e9, 0.1),
        ("derivative(x ↦ abs(x - 1), 1 - 1e-9)", -1, 1e-9),
        ("derivative(x ↦ x + x·exp(-1e9·x^2), 0)", 2, 1e-9),
        ("derivative(ε ↦ C(EC(ε)), 1)", -math.log(2), 1e-9),
        ("solve(x ↦ x^2 - 2, 0, 1e9)", math.sqrt(2), 1e-14),
        ("maximize(x ↦ x·exp(-x), 0, 100)", 1 / math.e, 1e-11),
        (f"maximize(x ↦ 2·x - ({JUMP})(x), 0, 1)", 1 + 3 * math.pi / 8, 1e-10),
        ("maximize(n ↦ Z(EC(1/2)^★n)·n^2, 1, 9)", 9 / 8, 1e-12),
        (f"integral({JUMP}, 0, 1)", 5 / 4 - math.pi / 2, 1e-10),
        ("integral(x ↦ log(x), 1, 0)", 1, 1e-10),
        ("integral(x ↦ x^(-0.9), 0, 1)", 10, 1e-3),
        ("integral(x ↦ 1/sqrt(1 - x^2), -1, 1)", math.pi, 1e-10),
        ("integral(δ ↦ SKL(BSC(δ)), 0, 1)", 1 / 2, 1e-9),
    ],
)
def test_a_closed_form(text, truth, widest):
    found = evaluate(text, q=2)
    assert abs(found.value - truth) <= found.error + math.ulp(truth) and found.error <= widest


@pytest.mark.parametrize(
    ("text", "truth"),
    [(f"derivative(d ↦ {LIMIT}, 5)", 0.1090223466), (f"solve(d ↦ {LIMIT} - 0.5, 3, 9)", 6.6578513274)],
)
def test_through_a_limit_against_a_separate_density_evolution(text, truth):
    found = evaluate(text, q=2)
    assert abs(found.value - truth) <= found.error + 1e-9 < 1e-7


def test_through_a_threshold():
    found = evaluate("solve(λ ↦ threshold(d ↦ BP(λ, Pois(d)), 1, 20) - 5, 0.4, 0.5)", q=2)
    assert abs(found.value - 5**-0.5) <= found.error < 1e-7


def test_a_simple_root_is_a_fraction_and_a_peak_has_its_place():
    assert evaluate("solve(x ↦ (x - 1/3)^3, 0, 1)").exact == Fraction(1, 3)
    place = evaluate("maximize(x ↦ x·exp(-x), 0, 100)").details["at"]
    assert abs(place.value - 1) <= place.error < 1e-4


def test_a_python_function_may_branch():
    found = evaluate(chanalg.integral(lambda x: math.sin(x) if x < 1 else 0, 0, 3))
    assert abs(found.value - 1 + math.cos(1)) <= found.error < 1e-10


def test_bits_reach_the_function_and_the_answer():
    assert evaluate("solve(ε ↦ C(EC(ε)) - 1/4, 0, 1)", q=2, bits=True).value == pytest.approx(3 / 4)
    area = evaluate("integral(ε ↦ C(EC(ε)), 0, 1)", q=2, bits=True)
    assert area.unit == "bits" and area.value == pytest.approx(1 / 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("derivative(δ ↦ Pe(BSC(δ)), 1/2)", "1 on the left and -1 on the right"),
        ("derivative(x ↦ sqrt(x), 0)", "infinite slope"),
        ("derivative(n ↦ C(BSC(0.1)^★n), 3)", "whole number"),
        ("derivative(d ↦ BP(0.5, Pois(d)), 3)", "must give a number"),
        (f"solve({JUMP}, 0, 1)", "0.785398163397.* jumps across 0"),
        ("solve(x ↦ x^2 - 2, -2, 2)", "2 solutions"),
        ("solve(x ↦ x^2 + 1, 0, 1)", "change sign"),
        ("solve(x ↦ max(x, 0), -1, 1)", "over a stretch"),
        ("maximize(x ↦ 1/abs(x - 1/3), 0, 1)", "no bound"),
        ("maximize(x ↦ x, 1, 0)", "low end"),
        ("integral(x ↦ 1/x, 0, 1)", "pole"),
        ("integral(ε ↦ C(EC(ε)), 0, 2)", "between 0 and 1"),
    ],
)
def test_what_has_no_answer_says_why(text, cause):
    with pytest.raises(ChanalgError, match=cause):
        evaluate(text)


def test_an_integral_across_a_fold_that_cannot_be_approached():
    def limit(x):
        if abs(x - 0.4) < 1e-7:
            raise NotConverged("too near the edge of a basin")
        return 1 + math.sqrt(x - 0.4) if x > 0.4 else 0

    found = evaluate(chanalg.integral(limit, 0, 1))
    assert abs(found.value - 0.6 - 0.6**1.5 / 1.5) <= found.error < 1e-5


def test_an_integral_sees_a_second_jump_beside_the_first():
    found = evaluate(chanalg.integral(lambda x: 3 if x > 0.40001 else 2 if x > 0.4 else 0, 0, 1))
    assert abs(found.value - 1.79999) <= found.error < 1e-9


@pytest.mark.parametrize("tolerance", [1e-3, 1e-8])
@pytest.mark.parametrize("edge", [0.003**2, 0.11**2, 0.25, 0.77**2])
def test_the_quadrature_covers_jumps_and_branch_points(edge, tolerance):
    integrands = [
        (lambda x: (x > edge) + x, 1.5 - edge),
        (lambda x: math.sqrt(edge + x), 2 / 3 * ((edge + 1) ** 1.5 - edge**1.5)),
        (lambda x: math.sqrt(max(x - edge, 0)), 2 / 3 * (1 - edge) ** 1.5),
    ]
    for h, truth in integrands:
        spans = [Span(0, 1, fold=0)]
        value, error = integrate(lambda x, _, h=h: Estimate(h(x), 1e-12), spans, lambda _: tolerance, 600)
        assert abs(value - truth) <= error <= tolerance


def test_an_integral_through_a_limit_that_jumps():
    """On the branch of this erasure recursion d = −log(1 − k)/k², so by parts it is an integral over k."""

    def degree(known):
        return -math.log1p(-known) / known**2

    least = brentq(lambda k: k / (1 - k) + 2 * math.log1p(-k), 0.5, 0.9, xtol=1e-15)
    most = brentq(lambda k: degree(k) - 3, least, 0.99, xtol=1e-15)
    truth = 3 * most - degree(least) * least - quad(degree, least, most)[0]
    found = evaluate("integral(d ↦ chi2(fix((M^⊞2)^★Pois(d))), 3, 2)", q=2)
    assert abs(found.value + truth) <= found.error < 1e-7
