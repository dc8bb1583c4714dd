"""Narrow peaks, open ends, tiny priors and ill-conditioned functions, against closed forms."""

import math
from fractions import Fraction

import mpmath as mp
import pytest

from chanalg import ChanalgError, evaluate


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("maximize(x ↦ 1/(1 + (1e9·(x - 0.597))^2), 0, 1)", 1),
        ("maximize(x ↦ 1/(1 + (1e7·(x - 0.171))^4), 0, 1)", 1),
        ("maximize(x ↦ -x·log(x), 0, 200)", 1 / math.e),
        ("maximize(x ↦ -SKL(BSC(x)), 0, 1)", 0),
        ("maximize(x ↦ (1 - exp(-x))/x, 0, 1)", 1),
        ("solve(x ↦ log(x) + 40, 0, 1)", math.exp(-40)),
        ("solve(x ↦ log(1 - x) + 3, 0, 1)", 1 - math.exp(-3)),
    ],
)
def test_narrow_peaks_and_ends_with_no_value(text, truth):
    found = evaluate(text)
    assert abs(found.value - truth) <= found.error + math.ulp(truth) < 1e-9


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("maximize(x ↦ 1/abs(x - pi/18), 0, 1)", "no bound"),
        ("maximize(x ↦ SKL(BSC(x)), 0, 0.4)", "no bound"),
        ("maximize(x ↦ C(EC(x)), 0, 1.001)", "between 0 and 1"),
        ("solve(x ↦ log(x), -1, 2)", "no real value"),
    ],
)
def test_poles_and_ranges_past_the_domain(text, cause):
    with pytest.raises(ChanalgError, match=cause):
        evaluate(text)


@pytest.mark.parametrize("order", ["1/2", "7", "1000"])
def test_renyi_under_a_tiny_prior(order):
    prior, rows = [Fraction(1, 10**14), 1 - Fraction(1, 10**14)], [[0.5, 0.5], [2**-20, 1 - 2**-20]]
    found = evaluate(f"renyi(Matrix(W), {order})", W=rows, prior=prior)
    with mp.workdps(50):
        a, p = mp.mpf(Fraction(order).numerator) / Fraction(order).denominator, mp.mpf(10) ** -14
        total = sum(
            (p * mp.mpf(x) ** a + (1 - p) * mp.mpf(y) ** a) ** (1 / a) for x, y in zip(*rows, strict=True)
        )
        assert abs(found.value - a / (a - 1) * mp.log(total)) <= found.error < 1e-13


@pytest.mark.parametrize(
    ("text", "truth", "widest"),
    [
        ("mean(BSC(1/2 - 1/(6·10^10)), π ↦ sqrt(abs(π[0] - π[1])))", 3e10**-0.5, 1e-9),
        ("mean(BSC(1e-20), π ↦ sqrt(1 - max(π)))", 1e-10, 1e-7),
        ("mean(EC(1/2), π ↦ sqrt(abs(π[0] - π[1])) + sqrt(1 - max(π)))", (1 + 0.5**0.5) / 2, 1e-13),
    ],
)
def test_a_root_magnifies_the_rounding_of_a_posterior(text, truth, widest):
    found = evaluate(text, q=2)
    assert abs(found.value - truth) <= found.error < widest
