"""Appendix E of the paper: asymmetric starts, equal rows, full rank."""

from fractions import Fraction

import brute_force as brute
import numpy as np
import pytest

import chanalg
from chanalg.api import Count, InputError, Kernel, build, walk

COLOUR_ONE = "U = Matrix([[1, 0], [0, 1], [0, 1]]); f = BP(3/4, 2); "
SQUARE = "U = Matrix([[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]]); "


def test_the_first_iterates_of_proposition_36():
    found = [chanalg.evaluate(COLOUR_ONE + f"iterate(f, {n}, start=U)") for n in range(4)]
    assert [channel["Pe"].exact for channel in found[:3]] == list(
        map(Fraction, ["1/3", "19/48", "5167/12288"])
    )
    assert [channel["chi2"].exact for channel in found[:2]] == [1, Fraction(7029, 9758)]
    assert all((channel.posteriors[:, 1] == channel.posteriors[:, 2]).all() for channel in found)


@pytest.mark.parametrize("engine", ["lattice", "population"])
def test_the_unstable_limit_of_proposition_36(engine):
    number = chanalg.evaluate(COLOUR_ONE + "chi2(fix(f, start=U))", engine=engine, tol=1.5e-2)
    assert abs(number.value - 0.2615) <= number.error + 2e-4 < 0.02


@pytest.mark.parametrize(
    ("start", "kernel", "survey"),
    [
        ([[1, 0], [0, 1], [0, 1], [0, 1]], brute.potts(4, 0.5), [[1], [1], [1], [1]]),
        ([[0.8, 0.2], [0.8, 0.2], [0.2, 0.8], [0.2, 0.8]], brute.potts(4, -0.25), [[1], [1], [1], [1]]),
        (
            [[1, 0], [0, 1], [0, 1], [0, 1]],
            brute.potts(4, 0.5),
            [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5], [0.5, 0.5]],
        ),
        ([[1], [1], [1]], brute.potts(3, 0.25), [[0.5, 0.5], [0.1, 0.9], [0.5, 0.5]]),
        ([[1, 0], [0, 1], [0, 1]], [[0.5, 0.2, 0.3], [0.1, 0.9, 0], [0.1, 0.4, 0.5]], [[1], [1], [1]]),
        ([[1, 0], [0, 1], [0, 1]], [[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]], [[1], [1], [1]]),
    ],
)
def test_lumping_changes_nothing(start, kernel, survey):
    start, kernel, survey = (np.array(matrix, float) for matrix in (start, kernel, survey))
    text = "iterate((M ∘ Matrix(K))^★2 ★ Matrix(S), 2, start=Matrix(U))"
    channel, matrix = chanalg.evaluate(text, U=start, K=kernel, S=survey), start
    for _ in range(2):
        matrix = brute.star(brute.power(kernel @ matrix, 2), survey)
    for name, number in channel.measures.items():
        assert number.value == pytest.approx(brute.measures(matrix)[name], abs=1e-12)


def test_a_recursion_runs_on_the_classes():
    start = build.source(Kernel.from_matrix([[1, 0]] + [[0, 1]] * 39))
    f = build.map_of(40, lambda m: build.power(build.compose(m, build.potts(40, Fraction(3, 5))), Count(4)))
    assert [node.q for node in walk(build.fix(f, start)) if node.tag == "fix"] == [2]


def test_a_start_of_full_rank_reaches_the_limit_from_id():
    """Proposition 38."""
    text = SQUARE + "f = BP(0.6, 12); C(fix(f, start=U)) - C(fix(f))"
    gap = chanalg.evaluate(text, tol=1e-5)
    assert abs(gap.value) <= gap.error <= 1e-5


def test_a_survey_leaves_one_fixed_point():
    """Proposition 40."""
    text = COLOUR_ONE + "g = BP(0.3, Pois(4), EC(0.5)); C(fix(g, start=U))"
    number = chanalg.evaluate(text, tol=1e-6)
    assert abs(number.value - 0.63953176) <= number.error + 1e-8 < 2e-6


def test_nothing_is_symmetrised_silently():
    channel = chanalg.evaluate(SQUARE + "U ★ Potts(0.5)")
    assert not channel.symmetric and "Z" not in channel.measures
    for text in ("Z(U)", "U^R"):
        with pytest.raises(InputError, match="no single meaning"):
            chanalg.evaluate(SQUARE + text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SQUARE + "full_rank(U)", True),
        (COLOUR_ONE + "full_rank(U^★3)", False),
        (COLOUR_ONE + "full_rank(fix(f, start=U))", False),
        ("full_rank(Matrix([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.25, 0.5, 0.25]]))", False),
        ("full_rank(Matrix([[0.5, 0.5], [0.1, 0.9], [0.7, 0.3]])^★2)", True),
        ("full_rank(Matrix([[0.5, 0.5], [0.5 + 1e-30, 0.5 - 1e-30]]))", True),
        ("full_rank(EC(0.99))", True),
        ("full_rank(Trivial)", False),
    ],
)
def test_full_rank(text, expected):
    assert chanalg.evaluate(text).value is expected


def test_lemma_39():
    found = chanalg.evaluate(SQUARE + "largest_potts(U)")
    assert found.exact == Fraction(1, 4)
    assert (found.details["R"] * 76).tolist() == [[57, 0, 19], [7, 60, 9], [17, 10, 49]]
    assert chanalg.evaluate("largest_potts(Coloring)").exact == Fraction(1, 4)
    assert chanalg.evaluate(COLOUR_ONE + "largest_potts(U)").exact == 0
    with pytest.raises(InputError, match="at most 3 outputs"):
        chanalg.evaluate("largest_potts(EC(0.5))")
