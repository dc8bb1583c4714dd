"""Factors, ⊞ and unequal degrees, against brute force, closed forms and density evolution."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest
from chanalg_plugins import factors as plugin
from oracles import factors, matrices
from oracles.laws import Poisson

import chanalg
from chanalg.api import InputError, Kernel, build
from chanalg.api.toolkit import Agreement, Parity
from chanalg.storage import graphs

ONE_IN_FIVE = (np.indices([2] * 5).sum(axis=0) == 1) * 1
MIXED = np.random.default_rng(0).integers(0, 4, (2, 3, 2, 3))
FACTORS = [
    (plugin.hyper_potts.function(3, 4, Fraction(1, 5)), factors.hyper_potts(3, 4, Fraction(1, 5))),
    (plugin.not_all_equal.function(2, 5), factors.hyper_potts(2, 5, Fraction(-1, 15))),
    (plugin.xor.function(3, 4), factors.xor(3, 4)),
    (plugin.factor.function(None, ONE_IN_FIVE), ONE_IN_FIVE),
    (plugin.factor.function(None, MIXED), MIXED),
]
SKEWED = "Matrix([[0.7, 0.2, 0.1], [0, 0.4, 0.6]])", np.array([[0.7, 0.2, 0.1], [0, 0.4, 0.6]])
TERNARY = "Matrix([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])", np.array([[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]])


def agrees(number, truth, widest):
    return abs(number.value - truth) <= number.error + 2e-15 and number.error <= widest


@pytest.mark.parametrize(("factor", "table"), FACTORS)
def test_every_view_of_a_factor_is_its_table(factor, table):
    generator, matrix = np.random.default_rng(1), factors.kernel(table).astype(float)
    rows = [generator.random((1, size)) for size in factor.sizes]
    drawn = np.ravel_multi_index(factor.sample(generator, np.ones(40_000, int)).T, factor.sizes)
    last = matrix.reshape(factor.q, -1, factor.sizes[-1]).sum(axis=1)
    assert np.allclose(factor.matrix.astype(float), matrix)
    assert np.allclose(factor.likelihoods(rows), functools.reduce(np.kron, rows) @ matrix.T)
    assert np.allclose(np.bincount(drawn, minlength=factor.outputs) / len(drawn), matrix[1], atol=0.01)
    assert np.allclose(factor.marginal(len(rows) - 1).matrix.astype(float), last)
    assert factor.overlap == pytest.approx(Kernel.from_matrix(matrix).overlap)
    assert graphs.decode(graphs.encode(build.source(factor))) == build.source(factor)


def test_a_table_is_recognised_and_its_symmetry_found():
    assert isinstance(plugin.factor.function(None, factors.hyper_potts(3, 3, Fraction(-1, 8))), Agreement)
    assert isinstance(plugin.factor.function(None, factors.xor(3, 3)), Parity)
    balanced = plugin.factor.function(None, np.array([5, 1, 2, 1, 5])[np.indices([2] * 4).sum(axis=0)])
    assert balanced.keeps_permutations and not FACTORS[3][0].keeps_shifts


def test_sums_of_flips_and_of_erasures_are_exact():
    assert chanalg.evaluate("Pe(BSC(0.1) ⊞ BSC(0.2))").exact == Fraction(26, 100)
    assert chanalg.evaluate("Pe(BSC(0.1)^⊞7)").exact == (1 - Fraction(4, 5) ** 7) / 2
    assert chanalg.evaluate("chi2(EC(0.5)^⊗3 ∘ XOR(4))", q=3).exact == Fraction(2, 8)
    assert chanalg.evaluate("Pe(BSC(0.3)^⊞0)").exact == 0


def test_addition_modulo_four_breaks_full_symmetry():
    assert chanalg.evaluate("A = FSC(1/2, 1/2, 0, 0); Pe((A ⊞ A)^★2)").exact == Fraction(83, 162)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("BSC(0.1)^⊞Pois(30)", math.exp(-30 * 0.36)),
        ("BSC(0.1)^⊞Geom(0.2)", 0.2 / (1 - 0.8 * 0.64)),
        ("BSC(1e-10)^⊞1000000000", math.exp(-0.4)),
        ("(BSC(0.1)^★2)^⊗50 ∘ XOR(51)", (0.64 / 0.82) ** 50),
    ],
)
def test_chi2_multiplies_under_a_sum(text, truth):
    assert agrees(chanalg.evaluate(f"chi2({text})"), truth, 1e-7)


@pytest.mark.parametrize("engine", ["atoms", "lattice"])
@pytest.mark.parametrize(
    ("spelling", "table"),
    [
        ("NAE(5)", factors.hyper_potts(2, 5, Fraction(-1, 15))),
        ("HyperPotts(4, 0.9)", factors.hyper_potts(2, 4, Fraction(9, 10))),
        ("HyperPotts(3, 1)", factors.hyper_potts(2, 3, 1)),
        ("XOR(4)", factors.xor(2, 4)),
        (f"Factor({ONE_IN_FIVE.tolist()})", ONE_IN_FIVE),
        (f"Factor({(1 + MIXED[..., 0]).tolist()})", 1 + MIXED[..., 0]),
        ("NAE(3)", factors.hyper_potts(3, 3, Fraction(-1, 8))),
    ],
)
def test_asymmetric_looks_against_brute_force(spelling, table, engine):
    looks = [SKEWED if size == 2 else TERNARY for size in table.shape[1:]]
    product = " ⊗ ".join(f"{text}^★{2 + index % 2}" for index, (text, _) in enumerate(looks))
    powers = [matrices.power(matrix, 2 + index % 2) for index, (_, matrix) in enumerate(looks)]
    found = chanalg.evaluate(f"C(({product}) ∘ {spelling})", q=len(table), engine=engine)
    assert agrees(found, matrices.measures(factors.contract(powers, table))["C"].value, 1e-7)


def test_variables_that_tell_nothing_leave_one_state():
    table = np.broadcast_to(np.array([[2, 1], [1, 2]])[:, None, None], [2] * 4).tolist()
    gap = chanalg.evaluate(f"C(Gaussian(1)^⊗3 ∘ Factor({table})) - C(Gaussian(1) ∘ BSC(1/3))", q=2)
    assert agrees(gap, 0, 1e-7)


def test_a_negated_sum_of_asymmetric_looks():
    text, matrix = TERNARY
    found = chanalg.evaluate(f"C(({text}^⊗2 ∘ XOR(3)) ★ {text})", engine="lattice")
    summed = factors.contract([matrix] * 2, factors.xor(3, 3))
    both = (summed[:, :, None] * matrix[:, None]).reshape(3, -1)
    assert agrees(found, matrices.measures(both)["C"].value, 1e-7)


@pytest.mark.parametrize(("count", "strength"), [(11, Fraction(-1, 2047)), (20, Fraction(1, 10**4))])
def test_many_variables(count, strength):
    truth = factors.copies(matrices.power(matrices.potts(2, Fraction(9, 10)), 2), count, strength)
    text = f"chi2((BSC(0.05)^★2)^⊗{count} ∘ HyperPotts({count + 1}, {strength}))"
    for engine in ("atoms", "lattice"):
        found = chanalg.evaluate(text, engine=engine)
        assert found.value == pytest.approx(matrices.measures(truth)["chi2"].value, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("C(fix(BP(HyperPotts(3, 0.2), Pois(16))))", 0.11657599997),
        ("C(fix(BP(HyperPotts(4, -0.1), Pois(45))))", 0.341184144419),
        ("prior = [0.3, 0.7]; C(fix(SBM([[12, 2], [2, 5]])))", 0.270603230748),
    ],
)
def test_limits_that_separate_programs_computed(text, truth):
    found = chanalg.evaluate(text, q=2)
    assert abs(found.value - truth) <= found.error + 1e-11 < 2e-8


def test_a_hard_constraint_against_density_evolution():
    table, survey = factors.hyper_potts(2, 3, Fraction(-1, 3)), matrices.erasure(2, Fraction(9, 10))
    truth = factors.measure("C", table, Poisson(Fraction(7)), survey, np.eye(2), steps=6)
    found = chanalg.evaluate("C(iterate(BP(NAE(3), Pois(7), EC(0.9)), 6))", q=2)
    assert abs(found.value - truth.value) <= found.error + truth.error < 1e-6


def test_a_hypergraph_is_a_product_on_one_more_input():
    """Given what they copy, or that they copy nothing, the variables are independent."""
    cases = "Matrix([[1, 0], [0, 1], [0.5, 0.5]]))^★11 ∘ Matrix([[0.3, 0, 0.7], [0, 0.3, 0.7]]))"
    direct = chanalg.evaluate("C(iterate(BP(HyperPotts(12, 0.3), Pois(2)), 4))", q=2)
    typed = chanalg.evaluate(f"C(iterate(((M ∘ {cases}^★Pois(2), 4))", q=2, tol=1e-5)
    assert abs(direct.value - typed.value) <= direct.error + typed.error < 2e-5


@pytest.mark.parametrize("ratio", [0.998, 1.002])
def test_a_faint_start_grows_by_the_kesten_stigum_ratio(ratio):
    """Each of the 15 children is seen through Potts(−1/(2¹⁵ − 1))."""
    degree, start = ratio * (2**15 - 1) ** 2 / 15, "BSC(0.4999)"
    after = chanalg.evaluate(f"chi2(iterate(BP(NAE(16), Pois({degree})), 5, start={start}))", tol=1e-6)
    assert after.value == pytest.approx(0.0002**2 * ratio**5, rel=1e-3)


def test_a_frozen_limit_of_many_variables_is_stable():
    """The revealed share solves x = 1 − exp(−d·x¹¹/2047), and Pe is at most half of the rest."""
    revealed = 1.0
    for _ in range(200):
        revealed = -math.expm1(-16000 * revealed**11 / 2047)
    limit = "fix(BP(NAE(12), Pois(16000)))"
    found = chanalg.evaluate(f"chi2({limit})", q=2)
    assert revealed < found.value < 1 and found.error < 1e-7
    assert chanalg.evaluate(f"SKL({limit})", q=2).value == math.inf


@pytest.mark.parametrize("q", [2, 4])
@pytest.mark.parametrize("look", ["M^⊞2", "M^⊗2 ∘ XOR(3)"])
def test_erasures_through_parity_checks_stay_erasures(q, look):
    known = 1.0
    for _ in range(500):
        known = -math.expm1(-2.7 * known**2)
    found = chanalg.evaluate(f"C(fix(({look})^★Pois(2.7)))", q=q, engine="lattice", tol=1e-9)
    assert agrees(found, known * math.log(q), 1e-9)


@pytest.mark.parametrize("engine", ["atoms", "lattice"])
@pytest.mark.parametrize("name", ["C", "SKL", "Z", "Pe"])
def test_a_count_that_depends_on_the_input_is_evidence(name, engine):
    prior, children = [Fraction(3, 10), Fraction(7, 10)], np.array([[3.6, 1.4], [0.6, 3.5]])
    look = children / children.sum(axis=1, keepdims=True) @ matrices.potts(2, Fraction(3, 5))
    truth = matrices.measures_under(prior, factors.arrivals(look, [5, Fraction(41, 10)]))[name].value
    text = f"prior = [0.3, 0.7]; f = SBM([[12, 2], [2, 5]]); {name}(f(BSC(0.2)))"
    assert agrees(chanalg.evaluate(text, engine=engine), truth, 1e-3 if name == "Pe" else 1e-7)


def test_zeros_last_only_where_a_group_can_percolate():
    separate = "prior = [1/2, 1/2]; SKL({}(SBM([[{}, 0], [0, 0.6]]){}))"
    assert chanalg.evaluate(separate.format("fix", 3, "")).value == math.inf
    assert chanalg.evaluate(separate.format("iterate", 1, ", 1, start=Trivial")).value == pytest.approx(
        (0.5 - 0.3) * math.log(0.5 / 0.3) / 4
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("NAE(1)", "at least 2 variables"),
        ("HyperPotts(3, -0.5)", "between -1/3 and 1"),
        ("XOR(5000)", "limit of 900"),
        ("Factor([[1, [2, 3]], [1, 2]])", "rectangular"),
        ("Factor([[[1, -2], [1, 1]], [[1, 2], [3, 4]]])", r"table\[0\]\[0\]\[1\] is -2"),
        ("Factor([[[0, 0], [0, 0]], [[1, 2], [3, 4]]])", r"table\[0\]"),
        ("BSC(0.1)^⊞Geom(0.001)", "limit of 2,000"),
    ],
)
def test_bad_input_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        chanalg.evaluate(text, q=2)
