"""The atoms engine against brute force on full matrices, and what it declines."""

import math
from fractions import Fraction

import brute_force as brute
import numpy as np
import pytest

import chanalg
from chanalg.api import Evaluator, Measure, Settings, Unsupported, registry
from chanalg.engines.atoms.algebra import AtomsAlgebra
from chanalg.engines.atoms.averages import average
from chanalg.engines.atoms.backend import AtomsBackend


def literal(matrix):
    return "Matrix([" + ", ".join(f"[{', '.join(map(str, row))}]" for row in matrix) + "])"


def distribution(generator, size):
    counts = generator.integers(0, 5, size) + np.eye(size, dtype=int)[generator.integers(size)]
    return [Fraction(int(count), int(counts.sum())) for count in counts]


def random_channel(generator, q, depth, symmetric):
    """An expression, and its matrix in Fractions."""
    strength = Fraction(int(generator.integers(-6 // (q - 1), 7)), 6)
    kernel = np.array([distribution(generator, int(size)) for size in [generator.integers(2, 5)] * q])
    if depth == 0:
        posterior = distribution(generator, q)
        leaves = [
            (f"Potts({strength})", brute.potts(q, strength)),
            (f"EC({abs(strength)})", brute.erasure(q, abs(strength))),
            (f"FSC({', '.join(map(str, posterior))})", brute.fsc(*posterior)),
            *[(literal(kernel), kernel)] * (0 if symmetric else 2),
        ]
        return leaves[generator.integers(len(leaves))]
    text, matrix = random_channel(generator, q, depth - 1, symmetric)
    match generator.integers(5 if symmetric else 6) if matrix.shape[1] < 14 else 0:
        case 0:
            text, matrix = f"{text} ∘ Potts({strength})", brute.compose(matrix, brute.potts(q, strength))
        case 1:
            other = random_channel(generator, q, 0, symmetric)
            text, matrix = f"{text} ★ {other[0]}", brute.star(matrix, other[1])
        case 2:
            text, matrix = f"{text}^★2", brute.power(matrix, 2)
        case 3:
            chances = distribution(generator, 3)
            text, matrix = (
                f"{text}^★Offspring([{', '.join(map(str, chances))}])",
                brute.random_power(matrix, chances),
            )
        case 4:
            other = random_channel(generator, q, depth - 1, symmetric)
            text, matrix = (
                f"0.25·{text} + 0.75·{other[0]}",
                brute.mix([Fraction(1, 4), Fraction(3, 4)], [matrix, other[1]]),
            )
        case _:
            square = np.array([distribution(generator, q) for _ in range(q)])
            text, matrix = f"{text} ∘ {literal(square)}", brute.compose(matrix, square)
    return f"({text})", brute.merge(matrix)


def assert_agrees(channel, matrix):
    truths = brute.measures(matrix)
    for name, number in channel.measures.items():
        assert number.value == pytest.approx(float(truths[name]), rel=0, abs=number.error + 5e-15), name
        assert number.error < 1e-10
        if number.exact is not None and name in ("Pe", "chi2") and matrix.dtype == object:
            assert number.exact == truths[name]


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("q", [2, 3, 4])
def test_random_expressions(q, symmetric):
    generator = np.random.default_rng([q, symmetric])
    for _ in range(15):
        text, matrix = random_channel(generator, q, 3, symmetric)
        assert_agrees(chanalg.evaluate(text, q=q, engine="atoms"), matrix)


@pytest.mark.parametrize(("q", "middle", "outputs"), [(2, 3, 4), (3, 2, 5), (4, 5, 2), (7, 3, 3)])
def test_random_matrices_that_are_not_square(q, middle, outputs):
    generator = np.random.default_rng(q)
    inner, kernel = (
        brute.random_matrix(generator, middle, outputs, 0.2),
        brute.random_matrix(generator, q, middle),
    )
    channel = chanalg.evaluate("(Matrix(A)^★2 ∘ Matrix(K))^★2 ★ Potts(0.3)", A=inner, K=kernel)
    assert_agrees(channel, brute.star(brute.power(kernel @ brute.power(inner, 2), 2), brute.potts(q, 0.3)))


@pytest.mark.parametrize("base", ["Potts(0.3) ★ EC(0.5)", "Coloring", "FSC(0.5, 0.3, 0.2)", "Potts(-0.2)"])
def test_a_power_is_repeated_star(base):
    power, product = (
        chanalg.evaluate(text, q=3, A=chanalg.evaluate(base)) for text in ("A^★7", " ★ ".join("A" * 7))
    )
    assert len(power.atoms) == len(product.atoms)
    assert np.allclose(power.weights, product.weights, rtol=1e-13, atol=0)


@pytest.mark.parametrize(("q", "size"), [(3, 2), (5, 3), (7, 2), (8, 5), (4, 4)])
def test_restriction_keeps_rows(q, size):
    channel = chanalg.evaluate(f"restrict(Potts(0.4)^★2 ★ (0.5·Coloring + 0.5·EC(0.3)), {size})", q=q)
    survey = brute.mix([0.5, 0.5], [brute.potts(q, Fraction(-1, q - 1)), brute.erasure(q, 0.3)]).astype(float)
    assert_agrees(channel, brute.star(brute.power(brute.potts(q, 0.4), 2), survey)[:size])


def test_ten_thousand_outputs():
    matrix = brute.random_matrix(np.random.default_rng(0), 3, 10_000)
    channel = chanalg.evaluate("(Matrix(W) ∘ Potts(0.5)) ★ Potts(0.2)", W=matrix)
    assert_agrees(channel, brute.star(brute.potts(3, 0.5) @ matrix, brute.potts(3, 0.2)))


def test_a_series_cut_for_the_budget_puts_its_tail_in_the_error():
    node, capacity = chanalg.evaluate("Potts(0.3)^★Pois(4)").node, registry().get("C", Measure)
    columns = AtomsAlgebra(False, 6e4, 2**30, cut=1e-4).run(node)
    number = average(capacity, columns)
    assert 1e-12 < abs(number.value - 0.283826783852) <= number.error < 2e-4


@pytest.mark.parametrize(
    "text", ["fix(BP(0.3, 2))", "iterate(BP(0.3, 2), 30)", "(Potts(0.3)^★20 ∘ Potts(0.3))^★50", "Gaussian(1)"]
)
def test_it_declines_what_would_explode(text):
    with pytest.raises(Unsupported, match="atoms"):
        chanalg.evaluate(f"C({text})", engine="atoms")


def test_it_respects_the_memory_cap():
    with pytest.raises(Unsupported, match="memory"):
        chanalg.evaluate("Pe((Potts(0.3)^★30 ∘ Potts(0.5))^★2)", engine="atoms", memory=0.001)


def test_a_small_channel_brackets_itself():
    node = chanalg.evaluate("Potts(1/2)^★3").node
    lower, upper = Evaluator().bracket(node, 3)
    assert lower is upper and lower.exact and math.isclose(sum(lower.weights), 1)
    with pytest.raises(Unsupported):
        AtomsBackend().bracket(node, 2, Settings())
