"""Narrow peaks, open ends, tiny priors and ill-conditioned functions, against closed forms."""

import itertools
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


def binomial_mean(flip, looks, function, kernel=((1, 0), (0, 1))):
    """Of a function of π, after so many looks through a BSC that follow a kernel."""
    with mp.workdps(60):
        flip, total = mp.mpf(flip), 0
        for ones in range(looks + 1):
            row = [mp.binomial(looks, ones) * p**ones * (1 - p) ** (looks - ones) for p in (flip, 1 - flip)]
            first, second = (mp.fdot(map(mp.mpf, chances), row) for chances in kernel)
            total += (first + second) / 2 * function(first / (first + second))
        return float(total)


@pytest.mark.parametrize(("flip", "looks"), [("1e-15", 2), ("3e-12", 2), ("0.05", 20), ("0.2", 5)])
@pytest.mark.parametrize(
    ("typed", "function"),
    [
        ("π[0]^0.1", lambda p: p ** mp.mpf("0.1")),
        ("sqrt(π[0])", mp.sqrt),
        ("1/(1 + 1e12·π[0])", lambda p: 1 / (1 + 10**12 * p)),
        ("abs(π[0] - 0.3) + π[0]^0.1", lambda p: abs(p - mp.mpf("0.3")) + p ** mp.mpf("0.1")),
    ],
)
def test_a_measure_that_bends_below_the_lowest_node(flip, looks, typed, function):
    found = evaluate(f"mean(BSC({flip})^★{looks}, π ↦ {typed})", engine="lattice")
    assert abs(found.value - binomial_mean(flip, looks, function)) <= found.error


def test_such_a_measure_of_a_sharp_limit_keeps_its_digits():
    """A limit is its own image, and π₀^s·π₁^(1 − s) multiplies under ★."""
    chernoff, limit = "π ↦ 2·π[0]^0.1·π[1]^0.9", "fix(BP(0.9, 12))"
    whole, look = (evaluate(f"mean({A}, {chernoff})", q=2) for A in (limit, f"{limit} ∘ Potts(0.9)"))
    assert abs(whole.value - look.value**12) <= whole.error + 12 * look.error < 1e-4


def test_a_kink_that_tells_the_inputs_apart():
    found = evaluate(
        "mean(BSC(0.05)^★20 ∘ Matrix([[1, 0], [0.4, 0.6]]), π ↦ abs(π[0] - 0.3))", engine="lattice"
    )
    truth = binomial_mean("0.05", 20, lambda p: abs(p - mp.mpf("0.3")), [["1", "0"], ["0.4", "0.6"]])
    assert abs(found.value - truth) <= found.error < 1e-5


@pytest.mark.parametrize(
    "settings", [{"engine": "lattice"}, {"engine": "population"}, {"bounds": True, "tol": 0.1}]
)
def test_a_gaussian_look_beside_an_asymmetric_one_under_a_prior(settings):
    """SKL is the mean divergence between two inputs, which adds over the looks."""
    prior, rows = [0.75, 0.125, 0.125], [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.1, 0.8]]
    truth = sum(
        prior[x]
        * prior[y]
        * (1 / 1.25**2 + sum(a * math.log(a / b) for a, b in zip(rows[x], rows[y], strict=True)))
        for x, y in itertools.permutations(range(3), 2)
    )
    found = evaluate(f"SKL(Gaussian(1.25) ★ Matrix({rows}))", prior=prior, **settings)
    assert abs(found.value - truth) <= found.error < 1e-3
    assert found.lower is None or found.lower <= truth <= found.upper


@pytest.mark.parametrize("engine", ["lattice", "population"])
@pytest.mark.parametrize("name", ["C", "SKL", "Pe", "capacity"])
@pytest.mark.parametrize(
    "channel",
    ["restrict(FSC(0.6, 0.3, 0.1))^★3", "FSC(0.6, 0.3, 0.1)^★3 ∘ Matrix([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7]])"],
)
def test_a_prior_on_a_channel_that_passes_through_another_alphabet(channel, name, engine):
    found, listed = (evaluate(f"{name}({channel})", prior=[0.25, 0.75], engine=e) for e in (engine, "atoms"))
    assert abs(found.value - listed.value) <= found.error + listed.error < 0.01


def test_information_under_a_prior_that_lies_below_the_nodes():
    text = "C(0.15·EC(0.47)^★Offspring([0.71, 0, 0, 0, 0.29]) + 0.85·Potts(0.22), prior=[1e-7, 0.9999999])"
    found = evaluate(text, engine="lattice")
    assert abs(found.value - 7.91948616820518e-08) <= found.error < 1e-8  # by brute force on its matrix


@pytest.mark.parametrize(
    "text",
    [
        "renyi((0.78·Counts([[18, 1], [1, 17]]) + 0.22·Potts(-0.65)) ★ Counts([[5, 1], [3, 5]]), 0.6)",
        "mean((Potts(0.5)^★2 ∘ Potts(-0.285))^★3 ∘ Counts([[5, 6, 0], [1, 0, 6], [5, 2, 5]]), π ↦ π[0]^0.1)",
    ],
)
def test_atoms_that_ring_at_the_lowest_nodes_are_in_the_error_of_a_steep_function(text):
    found, listed = (evaluate(text, engine=engine) for engine in ("lattice", "atoms"))
    assert abs(found.value - listed.value) <= found.error < 0.02
