"""Whether SKL is infinite. Finite expressions are checked against brute force in test_engine.py."""

import math
from fractions import Fraction

import pytest
from chanalg_plugins.offspring import Poisson

import chanalg
from chanalg.api import Count, Evaluator, Kernel, build
from chanalg.engines.zeros import has_zeros


def limit(kernel, law, start=None):
    f = build.map_of(kernel.q, lambda m: build.power(build.compose(m, kernel), law))
    return build.fix(f, start or build.identity(kernel.q))


def coloring(q):
    return build.potts(q, Fraction(-1, q - 1))


@pytest.mark.parametrize(("mean", "expected"), [(0.5, False), (1, False), (1.0001, True), (1e9, True)])
def test_a_noiseless_tree_needs_percolation(mean, expected):
    assert has_zeros(limit(build.identity(3), Poisson(mean))) is expected


@pytest.mark.parametrize("q", [3, 5, 20])
def test_colourings_need_rigidity(q):
    # The frozen mass solves p = (1 − exp(−d·p/(q − 1)))^(q − 1).
    rigidity = min((q - 1) * x / (1 - math.exp(-x)) ** (q - 1) for x in (n / 500 for n in range(1, 5000)))
    assert not has_zeros(limit(coloring(q), Poisson(0.995 * rigidity)))
    assert has_zeros(limit(coloring(q), Poisson(1.001 * rigidity)))


@pytest.mark.parametrize(("q", "first"), [(3, 5), (4, 9), (5, 14)])
def test_rigidity_on_regular_trees(q, first):
    def frozen(children):
        p = 1.0
        for _ in range(2000):
            p = sum((-1) ** j * math.comb(q - 1, j) * (1 - j * p / (q - 1)) ** children for j in range(q))
        return p > 0.01

    for children in (first - 1, first):
        assert has_zeros(limit(coloring(q), Count(children))) is frozen(children) is (children == first)


@pytest.mark.parametrize(("kept", "expected"), [("0.4", False), ("0.5", False), ("0.51", True)])
def test_a_z_channel_percolates(kept, expected):
    kernel = Kernel.from_matrix([[1, 0], [1 - Fraction(kept), Fraction(kept)]])
    assert has_zeros(limit(build.source(kernel), Count(2))) is expected


@pytest.mark.parametrize("q", [4, 200])
def test_a_colour_is_pinned_only_by_all_the_others(q):
    for looks in (q - 2, q - 1):
        channel = build.compose(build.power(coloring(q), Count(looks)), coloring(q))
        assert has_zeros(channel) is (looks == q - 1)


@pytest.mark.parametrize(
    "text",
    [
        "fix(BP(0.3, Pois(4), EC(1 - 1e-200)))",
        "fix(BP(-1/2, 2, EC(1 - 1e-20)), start=Trivial) ∘ Coloring",
        "fix(1e-6·(M ∘ Coloring)^★Pois(1e7) + 0.999999·Trivial)",
        "iterate(BP(1, Pois(0.5)), 1000000)",
        "Coloring^★Pois(1e-9) ∘ Coloring",
        "(Coloring ★ Potts(0.3))^R",
    ],
)
def test_rare_zeros_count(text):
    assert chanalg.evaluate(f"SKL({text})").value == math.inf


def test_soft_evidence_can_harden_in_the_limit():
    measure = Evaluator().measure
    assert has_zeros(limit(build.identity(2), Count(2), build.potts(2, Fraction(1, 10))), measure)
    assert not has_zeros(limit(coloring(5), Count(14), build.potts(5, Fraction(1, 1000))), measure)


def test_a_posterior_under_the_range_of_floats_is_neither_a_zero_nor_a_float():
    for flip in ("1e-400", "exp(-1000)"):
        with pytest.raises(chanalg.ComputeError, match="smaller posteriors"):
            chanalg.evaluate(f"SKL(BSC({flip}))")
    assert chanalg.evaluate("SKL(EC(1 - exp(-1000)))").value == math.inf


@pytest.mark.parametrize(
    "limit",
    ["fix(BP(1, Pois(1 + 1e-13)))", "fix((1 - 1e-15)·M + 1e-15·(M ∘ Potts(0.5))^★2, start=EC(0.5))"],
)
def test_zeros_that_come_or_go_too_slowly_are_not_guessed(limit):
    with pytest.raises(chanalg.ComputeError, match="too slowly"):
        chanalg.evaluate(f"SKL({limit})", q=2)


def test_a_faint_survey_does_not_hide_zeros_that_last():
    assert chanalg.evaluate("SKL(fix(BP(1, Pois(2), Potts(1e-9))))", q=2).value == math.inf
