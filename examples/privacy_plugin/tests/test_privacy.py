"""The plugin, as installed, against closed forms."""

import math

import pytest

import chanalg
from chanalg.api import InputError


def after_responses(count, each, epsilon):
    """δ(ε) of binary responses, by the number of true answers among them."""
    true = 1 / (1 + math.exp(-each))
    chances = [math.comb(count, k) * true**k * (1 - true) ** (count - k) for k in range(count + 1)]
    return sum(max(p - math.exp(epsilon) * other, 0) for p, other in zip(chances, chances[::-1], strict=True))


@pytest.mark.parametrize("q", [2, 3, 7])
def test_one_response(q):
    number = chanalg.evaluate("delta(RandomisedResponse(2), 0.5)", q=q)
    assert number.value == pytest.approx((math.exp(2) - math.exp(0.5)) / (math.exp(2) + q - 1), abs=1e-14)
    assert chanalg.evaluate("delta(RandomisedResponse(2), 2)", q=q).value < 1e-14


@pytest.mark.parametrize("engine", ["atoms", "lattice"])
def test_many_responses(engine):
    number = chanalg.evaluate("delta(RandomisedResponse(0.3)^★20, 1)", q=2, engine=engine, tol=1e-3)
    assert abs(number.value - after_responses(20, 0.3, 1)) <= number.error + 1e-14 < 0.01


def test_gaussian_noise():
    def tail(x):
        return math.erfc(x / math.sqrt(2)) / 2

    number = chanalg.evaluate("delta(AWGN(2), 1)", tol=1e-3)  # the signals are 1 deviation apart
    assert abs(tail(1 - 1 / 2) - math.e * tail(1 + 1 / 2) - number.value) <= number.error <= 1e-3


@pytest.mark.parametrize("text", ["RandomisedResponse(-1)", "delta(Id, -1)"])
def test_a_negative_budget_is_refused(text):
    with pytest.raises(InputError, match="ε must lie"):
        chanalg.evaluate(text)
