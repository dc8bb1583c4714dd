"""The derivative at Trivial, against closed forms and against the growth of a truly weak channel."""

import math
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg.api import Kernel, Operator, build
from chanalg.engines.weak import fixes_trivial, kesten_stigum_ratio, weak_growth
from chanalg.mathematics.laws import Count


@Operator.define("parity(A: channel, B: channel)")
def parity(first, second):
    even, odd = (first * second).sum(axis=1), (first * second[:, ::-1]).sum(axis=1)
    return np.ones_like(even)[:, None], np.stack([even, odd], axis=1)[:, None]


@Operator.define("tempered(A: channel)")
def tempered(posteriors):
    roots = np.sqrt(posteriors)
    return np.ones_like(roots[:, :1]), (roots / roots.sum(axis=1, keepdims=True))[:, None]


@Operator.define("leader(A: channel)")
def leader(posteriors):
    most = posteriors.max(axis=1, keepdims=True)
    return np.ones_like(most), np.hstack([most, (1 - most) / 2, (1 - most) / 2])[:, None]


def ratio(text, q):
    return chanalg.evaluate(f"KS({text})", q=q)


def kernel(rows):
    return build.source(Kernel.from_matrix(rows))


def tree(rows, count):
    return build.map_of(len(rows), lambda M: build.power(build.compose(M, kernel(rows)), Count(count)))


@pytest.mark.parametrize(
    "text, q, expected",
    [
        ("BP(1/3, 9)", 1024, 1),
        ("M^★Pois(400) ∘ Potts(0.05)", 5, 1),
        ("1/2*M + 1/2*(M ∘ Potts(1/2))^★Pois(6)", 3, Fraction(5, 4)),
        ("M ↦ iterate(BP(1/2, 5), 3, start=M)", 3, Fraction(125, 64)),
        ("N ↦ iterate(BP(1/2, 2, N), 3, start=Trivial)", 3, Fraction(7, 4)),
        ("N ↦ fix(BP(1/2, 2, N), start=Trivial)", 3, 2),
        ("BP(1/2, 3, EC(1))", 3, Fraction(3, 4)),
        ("(M ∘ Matrix([[0.9, 0.1], [0.4, 0.6]]))^★Pois(4)", 2, 1),
        ("(M ∘ Matrix([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]))^★4", 3, 1),
        ("(M ∘ Matrix([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]))^★4", 3, 1),  # a Jordan block
        ("(M ∘ Potts(1/2))^★3 ★ (Id ∘ Matrix([[0.3, 0.7], [0.3, 0.7]]))", 2, Fraction(3, 4)),
    ],
)
def test_rational_ratios_are_exact(text, q, expected):
    assert ratio(text, q).exact == expected


def test_a_ratio_beside_one_is_not_taken_for_one():
    assert ratio("BP(1/2, Pois(4 + 10^-20))", 3).exact > 1
    near = ratio("(M ∘ Matrix([[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]]))^★Pois(4 + 10^-20)", 3)
    assert near.exact != 1 and abs(near.value - 1) <= near.error < 1e-10
    rounded = ratio("BP(1/sqrt(3), 3)", 3)
    assert abs(rounded.value - 1) <= rounded.error < 1e-12


@pytest.mark.parametrize("q", [3, 7, 24])
def test_any_kernel_gives_its_second_eigenvalue(q):
    rows = np.random.default_rng(q).dirichlet(np.ones(q) / 2, q)
    second = np.sort(abs(np.linalg.eigvals(rows)))[-2]
    found = kesten_stigum_ratio(tree(rows, 5))
    assert abs(found.value - 5 * second**2) <= found.error < 1e-9
    assert weak_growth(tree(rows, 5)) == found.value


def test_two_kernels_through_another_alphabet_match_a_weak_channel():
    down, up = "Matrix([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])", "Matrix([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])"
    f = f"(M ∘ {up})^★2 ∘ {down} ★ (M ∘ Matrix([[0.9, 0.1], [0.3, 0.7]]))"
    grown = chanalg.evaluate(f"chi2(iterate({f}, 1, start=Potts(10^-6))) * 10^12", q=2)
    assert ratio(f, 2).value == pytest.approx(grown.value, rel=1e-5)


def test_operators():
    noise = build.potts(2, Fraction(1, 2))

    def looks(function, q=2):
        return build.map_of(q, lambda M: build.power(function(M), Count(8)))

    both = looks(lambda M: build.operate(parity, M, M))
    assert fixes_trivial(both) and kesten_stigum_ratio(both).exact == 0
    assert kesten_stigum_ratio(looks(lambda M: build.operate(parity, M, noise))).exact == 2
    assert kesten_stigum_ratio(looks(lambda M: build.operate(parity, build.star(M, noise), M))).exact == 2
    halved = kesten_stigum_ratio(looks(lambda M: build.operate(tempered, M), q=3))
    assert abs(halved.value - 2) <= halved.error < 1e-7
    kinked = looks(lambda M: build.operate(leader, M), q=3)
    assert fixes_trivial(kinked) and weak_growth(kinked) is None


def test_a_parity_check_written_with_kernels():
    left, right = kernel([[1, 0], [1, 0], [0, 1], [0, 1]]), kernel([[1, 0], [0, 1], [1, 0], [0, 1]])
    half = Fraction(1, 2)
    pairs = kernel([[half, 0, 0, half], [0, half, half, 0]])
    noise = build.compose(build.potts(2, Fraction(1, 3)), right)
    f = build.map_of(2, lambda M: build.compose(build.star(build.compose(M, left), noise), pairs))
    assert fixes_trivial(f) and kesten_stigum_ratio(f).exact == Fraction(1, 9)


def test_a_survey_leaves_no_derivative():
    survey = build.potts(2, Fraction(1, 10**6))
    for edge in (build.potts(2, Fraction(1, 2)), kernel([[0.9, 0.1], [0.4, 0.6]])):
        f = build.map_of(2, lambda M, edge=edge: build.star(build.compose(M, edge), survey))
        assert not fixes_trivial(f) and weak_growth(f) is None


@pytest.mark.parametrize("digits", [2, 4, 7])
def test_the_ratio_behind_a_weak_asymmetric_kernel_counts_its_cancellation(digits):
    """The kernel keeps the input with the chance ε, and otherwise draws it from (2/7, 5/7)."""
    text = f"ε = 1e-{digits}; K = Matrix([[2/7 + 5/7·ε, 5/7 - 5/7·ε], [2/7 - 2/7·ε, 5/7 + 2/7·ε]])"
    found = chanalg.evaluate(f"{text}; KS((M ∘ K)^★Pois(exp(20)))", q=2)
    truth = math.exp(20) / 100**digits
    assert abs(found.value - truth) <= found.error < 1e-5 * truth
