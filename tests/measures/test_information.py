import math
from fractions import Fraction

import numpy as np
import pytest
from oracles import information, matrices

from chanalg import InputError, Matrix, capacity, evaluate


def holds(number, truth, widest=1e-9):
    return abs(number.value - truth) <= number.error + 1e-15 and number.error <= widest


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("H(Potts(1/2))", math.log(6) / 3 + 2 * math.log(3 / 2) / 3),
        ("capacity(Matrix([[1, 0], [0.5, 0.5]]))", math.log(5 / 4)),
        ("prior = [0.1, 0.9]; capacity(BSC(0))", math.log(2)),
        ("renyi(BSC(0.1), 2)", math.log(1.64)),
        ("renyi(Id, 0.001)", math.log(3)),
        ("renyi(BSC(0.1), 1e15)", math.log(1.8)),
        ("contraction(BSC(0.1))", 0.64),
        ("contraction(EC(0.1))", 0.9),
        ("contraction(Coloring)", 1 - math.log(2) / math.log(3)),
        ("contraction(Potts(-0.3), chi2)", 0.09),
    ],
)
def test_a_closed_form(text, truth):
    assert holds(evaluate(text), truth)


def test_the_prior_of_capacity_leaves_out_a_useless_input():
    found = evaluate("capacity(Matrix([[1, 0], [0.5, 0.5], [0, 1]]))")
    assert holds(found, math.log(2)) and found.details["prior"] == pytest.approx((0.5, 0, 0.5))


def test_the_capacity_of_a_large_matrix_is_that_of_blahut_and_arimoto():
    matrix = np.random.default_rng(0).dirichlet(np.full(12, 0.3), 40)
    found, truth = evaluate(capacity(Matrix(matrix))), information.capacity(matrix, 20_000)
    assert abs(found.value - truth.value) <= found.error + truth.error < 1e-6


def test_the_capacity_of_a_limit_is_its_information_at_that_prior_and_at_no_other():
    limit = "fix((M ∘ Matrix([[0.9, 0.1], [0.3, 0.7]]))^★Pois(5))"
    found = evaluate(f"capacity({limit})")
    best = found.details["prior"][0]
    below, at, above = (evaluate(f"C({limit})", prior=[p, 1 - p]) for p in (best - 0.01, best, best + 0.01))
    assert below < found > above and abs(at.value - found.value) <= at.error + found.error < 1e-7


def test_half_an_order_is_the_cutoff_rate_of_a_limit():
    gap = evaluate("A = fix(BP(0.6, Pois(5))); renyi(A, 1/2) - log(2/(1 + Z(A)))", q=2)
    assert holds(gap, 0, 1e-6)


def test_the_reduction_for_potts_agrees_with_a_search_over_all_laws():
    for strength in Fraction(1, 2), Fraction(-3, 10):
        truth = information.contraction(matrices.potts(4, strength), [0.25] * 4)
        assert evaluate("contraction(Potts(lam))", lam=strength, q=4).value == pytest.approx(
            truth.value, abs=1e-8
        )


def test_a_channel_with_no_list_contracts_between_its_bounds():
    """For a symmetric binary channel the worst law tends to the prior, so χ² gives it."""
    kept, chi2 = (evaluate(text, q=2) for text in ("contraction(Gaussian(1))", "chi2(Gaussian(1))"))
    assert abs(kept.value - chi2.value) <= kept.error + chi2.error < 1e-6


@pytest.mark.parametrize(
    ("text", "cause"), [("renyi(Id, 0)", "above 0"), ("contraction(Id, Pe)", "C or chi2")]
)
def test_a_wrong_argument_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(text)
