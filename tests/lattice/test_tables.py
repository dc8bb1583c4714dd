"""Tables of bits and crowded clouds, against brute force and density evolution."""

from fractions import Fraction

import numpy as np
import pytest
from oracles import factors, matrices
from oracles.laws import Poisson

import chanalg
from chanalg.engines.lattice.cells import gathered
from chanalg.engines.lattice.resolution import Resolution


def drawn(arity, low, high, seed=0):
    return np.random.default_rng(seed).integers(low, high, (2,) * arity)


def ones(arity):
    return np.indices((2,) * arity).sum(axis=0)


TABLES = {
    "mild": drawn(6, 6, 13),
    "strong": 4 ** drawn(5, 0, 4),
    "weak": 10**4 + drawn(5, 0, 10),
    "by count": np.array([9, 2, 5, 3, 4, 7, 12])[ones(6)],
    "symmetric": drawn(5, 1, 9) + np.flip(drawn(5, 1, 9)),
    "noisy parity": 2 + 5 * (ones(5) % 2),
    "zeros": drawn(4, 0, 4),
}


def looks(flip, other, count):
    flip, other = Fraction(flip), Fraction(other)
    text = f"Matrix([[{1 - flip}, {flip}], [{other}, {1 - other}]])^★{count}"
    return text, matrices.power(matrices.matrix([[1 - flip, flip], [other, 1 - other]]), count)


def agrees(number, truth, widest):
    return abs(number.value - truth.value) <= number.error + truth.error and number.error <= widest


@pytest.mark.parametrize("name", ["C", "Z"])
@pytest.mark.parametrize("flips", [("0.2", "0.2"), ("0.1", "0.35"), ("0.4999", "0.5"), ("0.001", "0")])
@pytest.mark.parametrize("kind", [kind for kind in TABLES if kind != "zeros"])
def test_equal_channels_on_a_table(kind, flips, name):
    table, (text, matrix) = TABLES[kind], looks(*flips, 5)
    count = table.ndim - 1
    number = chanalg.evaluate(f"{name}(({text})^⊗{count} ∘ Factor({table.tolist()}))", engine="lattice")
    assert agrees(number, matrices.measures(factors.contract([matrix] * count, table))[name], 1e-8)


@pytest.mark.parametrize(
    ("kind", "name"),
    [("strong", "C"), ("symmetric", "C"), ("noisy parity", "C"), ("zeros", "C"), ("noisy parity", "Pe")],
)
def test_unequal_channels_on_a_table(kind, name):
    table = TABLES[kind]
    texts, channels = zip(*(looks(f"0.{i}", "0.3", 1 + i) for i in range(1, table.ndim)), strict=True)
    text = f"{name}(({' ⊗ '.join(f'({text})' for text in texts)}) ∘ Factor({table.tolist()}))"
    truth = matrices.measures(factors.contract(channels, table))[name]
    assert agrees(chanalg.evaluate(text, engine="lattice"), truth, 1e-7 if name == "C" else 1e-3)


@pytest.mark.parametrize("kind", ["mild", "by count"])
def test_faint_channels_keep_their_digits(kind):
    """So many faint looks are one Gaussian look, and only each variable's own marginal counts."""
    table, strength = TABLES[kind], Fraction(1, 10**6)
    kernel = factors.kernel(table).astype(float).reshape(table.shape)
    gaps = [np.ptp(np.moveaxis(kernel, axis, 1)[:, 0].reshape(2, -1).sum(axis=1)) for axis in range(1, 6)]
    text = f"Z((((Potts({strength})^★2)^⊗5 ∘ Factor({table.tolist()}))^★Pois(1e9))^★10000)"
    number = chanalg.evaluate(text, q=2, engine="lattice")
    assert abs(number.value - np.exp(-10 * np.sum(np.square(gaps)))) <= number.error + 1e-11  # the next order
    assert number.error < 1e-7


@pytest.mark.parametrize("name", ["C", "Z"])
@pytest.mark.parametrize(("table", "degree"), [(drawn(5, 3, 13, 1), 60), (TABLES["symmetric"], 70)])
def test_a_limit_through_five_variables(table, degree, name):
    number = chanalg.evaluate(f"{name}(fix(BP(Factor({table.tolist()}), Pois({degree}), BSC(0.3))))")
    truth = factors.measure(name, table, Poisson(degree), matrices.potts(2, Fraction(2, 5)), np.eye(2))
    assert truth.error < 1e-8 and agrees(number, truth, 1e-8)


def test_seven_variables_stay_on_the_lattice():
    table, (text, matrix) = drawn(7, 6, 13), looks("0.15", "0.3", 6)
    number = chanalg.evaluate(f"C(({text})^⊗6 ∘ Factor({table.tolist()}))", engine="lattice", tol=1e-8)
    assert agrees(number, matrices.measures(factors.contract([matrix] * 6, table))["C"], 1e-8)


def test_a_ternary_sum_of_one_channel_with_itself():
    matrix = matrices.power(matrices.potts(3, Fraction(3, 5)), 4)
    summed, survey = factors.contract([matrix] * 2, factors.xor(3, 3)), matrices.potts(3, Fraction(1, 2))
    truth = matrices.measures(np.hstack([summed * column[:, None] for column in survey.T]))["C"]
    number = chanalg.evaluate("C((Potts(0.6)^★4)^⊞2 ★ Potts(0.5))", q=3, engine="lattice", tol=1e-6)
    assert agrees(number, truth, 1e-6)


@pytest.mark.parametrize("q", [2, 3])
def test_cells_keep_the_transform(q):
    generator = np.random.default_rng(q)
    likelihoods = np.exp(-8 * generator.random((60_000, q)))
    likelihoods[:100, 0], likelihoods[100:200], likelihoods[200:300, :2] = 0, 1, 1
    posteriors = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    weights = generator.random(len(posteriors)) / len(posteriors)
    cells = gathered(posteriors, Resolution.smooth(22, q))
    assert len(cells.posteriors) < len(posteriors) / 2
    for exponents in (
        np.eye(q)[0],
        1 / q + 1j * np.linspace(-1, 1, q),
        np.r_[0.5 + 2j, 0.5 - 2j, [0] * (q - 2)],
    ):
        before, after = (
            np.prod(p**exponents, axis=1) for p in (posteriors + 1e-300, cells.posteriors + 1e-300)
        )
        assert abs(weights @ before - cells.weights(weights) @ after) < 1e-9


@pytest.mark.parametrize("kind", ["weak", "symmetric"])
def test_a_measure_as_steep_as_the_table_is_weak(kind):
    table, (text, matrix) = TABLES[kind], looks("0.1", "0.35", 7)
    channel = factors.contract([matrix] * 4, table).astype(float)
    offsets = channel[0] / channel.sum(axis=0) - 1 / 2
    slope = round(5 / np.abs(offsets).max())
    measured = f"({text})^⊗4 ∘ Factor({table.tolist()}), π ↦ exp({slope} * (π[0] - 0.5))"
    number = chanalg.evaluate(f"mean({measured})", engine="lattice")
    assert abs(number.value - channel.mean(axis=0) @ np.exp(slope * offsets)) <= number.error + 1e-11
    assert number.error < 1e-4
