"""Verdicts on lists of atoms, against the linear program on full matrices."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from chanalg_plugins.orders import checker, forms
from chanalg_plugins.orders.distances import simulation_error
from chanalg_plugins.orders.finite import decide
from chanalg_plugins.orders.program import squared_distances
from scipy.optimize import LinearConstraint, milp

from chanalg.api import Atoms, Measure, registry


def stochastic(rng, rows, columns, top=6):
    counts = rng.integers(0, top, (rows, columns))
    counts[np.arange(rows), rng.integers(0, columns, rows)] += 1
    return np.array([[Fraction(int(x), int(row.sum())) for x in row] for row in counts])


def random_atoms(rng, q, size, symmetric, top=6):
    if symmetric:
        return Atoms(stochastic(rng, 1, size, top)[0], stochastic(rng, size, q, top))
    return from_likelihoods(stochastic(rng, q, size, top).T / q, False)


def from_likelihoods(rows, symmetric):
    rows = rows[rows.sum(axis=1) != 0]
    return Atoms(rows.sum(axis=1), rows / rows.sum(axis=1)[:, None], symmetric)


def garbled(rng, atoms, size, top=3):
    garbling = stochastic(rng, len(atoms), size, top)
    return from_likelihoods(garbling.T @ (atoms.weights[:, None] * atoms.posteriors), atoms.symmetric)


def scaled(atoms, factor):
    posteriors = factor * atoms.posteriors + (1 - factor) / atoms.q
    return Atoms(atoms.weights, posteriors, atoms.symmetric) if (posteriors >= 0).all() else atoms


def matrix(atoms):
    rows = (atoms.weights[:, None] * atoms.posteriors).astype(float)
    if atoms.symmetric:
        rows = np.vstack([rows[:, order] for order in itertools.permutations(range(atoms.q))])
    return rows.T / rows.sum(axis=0)[:, None]


def full_deficiency(target, source):
    """min δ such that Q·R + S ≥ P, R is stochastic, and each row of S sums to at most δ."""
    p, s = matrix(target), matrix(source)
    (q, n), m = p.shape, s.shape[1]
    rows = np.block(
        [
            [np.kron(s, np.eye(n)), np.eye(q * n), np.zeros((q * n, 1))],
            [-np.kron(np.eye(m), np.ones(n)), np.zeros((m, q * n + 1))],
            [np.zeros((q, m * n)), -np.kron(np.eye(q), np.ones(n)), np.ones((q, 1))],
        ]
    )
    lower = np.r_[p.ravel(), -np.ones(m), np.zeros(q)]
    return milp(np.eye(rows.shape[1])[-1], constraints=LinearConstraint(rows, lower)).fun


def random_pair(rng):
    """A third are unrelated; the rest are degradations, or a thousandth to either side of one."""
    q, symmetric = int(rng.choice([2, 3, 3, 4])), bool(rng.random() < 0.5)
    largest = 1 if q == 4 and symmetric else 3 if symmetric else 5
    source = random_atoms(rng, q, rng.integers(1, largest + 1) + (not symmetric), symmetric)
    size = rng.integers(1, largest + 1) + (not symmetric)
    if rng.random() < 1 / 3:
        kind = symmetric != (q < 4 and rng.random() < 0.5)
        return scaled(random_atoms(rng, q, size, kind), Fraction(int(rng.integers(1, 5)), 4)), source
    return scaled(garbled(rng, source, size), 1 + Fraction(int(rng.integers(-1, 2)), 1000)), source


def test_a_thousand_pairs_agree_with_the_full_matrix_program():
    rng, trues, near = np.random.default_rng(1), 0, 0
    for _ in range(1000):
        target, source = random_pair(rng)
        verdict, error = decide(target, source), full_deficiency(target, source)
        assert verdict.value is (error < 1e-9)
        trues, near = trues + verdict.value, near + (abs(verdict.margin) < 2e-3)
    assert 300 < trues < 800 and near > 300


def test_deficiency_agrees_with_the_full_matrix_program():
    rng = np.random.default_rng(2)
    for _ in range(40):
        source, target = random_pair(rng)
        low, high = simulation_error(target, source)
        assert high - low < 1e-9
        assert float(low) == pytest.approx(full_deficiency(target, source), abs=1e-8)


def test_lemma_12_degrading_moves_every_measure_one_way():
    rng = np.random.default_rng(3)
    measures = [registry().get(name, Measure) for name in ("Pe", "C", "chi2", "SKL", "Z")]
    ordered = 0
    for _ in range(80):
        q = int(rng.integers(2, 6))
        target, source = scaled(random_atoms(rng, q, 3, True), Fraction(2, 3)), random_atoms(rng, q, 3, True)
        if decide(target, source).value:
            ordered += 1
            for measure in measures:
                low, high = (
                    a.weights @ measure.function(a.posteriors) for a in (target.floats(), source.floats())
                )
                assert measure.direction * low <= measure.direction * high + 1e-12
    assert ordered > 30


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("q", [2, 3, 4])
def test_tight_cases_are_decided_far_below_rounding(q, symmetric):
    rng, nudge = np.random.default_rng(q), Fraction(1, 10**30)
    for _ in range(2):
        source = scaled(random_atoms(rng, q, 5, symmetric, top=30), Fraction(1, 2))
        assert decide(scaled(source, 1 - nudge), source).value is True
        assert decide(source, source).value is True
        assert decide(scaled(source, 1 + nudge), source).value is False


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("q", [2, 3, 5])
@pytest.mark.parametrize("exact", [True, False])
def test_larger_pairs_carry_certificates(q, symmetric, exact):
    rng = np.random.default_rng(q)
    source = random_atoms(rng, q, 40, symmetric, top=50)
    target = scaled(garbled(rng, source, 30), Fraction(99, 100))
    if not exact:
        target, source = target.floats(), source.floats()
    proof, disproof = decide(target, source), decide(source, target)
    assert checker.couples(proof.witness["P"], proof.witness["Q"], proof.witness["coupling"])
    assert disproof.value is False and disproof.margin < 0
    assert checker.separates(source, target, np.array(disproof.witness["payoffs"]))


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("q", [2, 3])
def test_floats_never_decide_a_tie(q, symmetric):
    atoms = scaled(random_atoms(np.random.default_rng(0), q, 5, symmetric, top=30), Fraction(1, 2)).floats()
    assert decide(atoms, atoms).value is None
    assert decide(scaled(atoms, 1 + 1e-6), atoms).value is False
    assert decide(scaled(atoms, 1 - 1e-4), atoms).value is True


def test_the_enclosure_of_floats_contains_the_channel():
    rng = np.random.default_rng(4)
    for _ in range(20):
        atoms = random_atoms(rng, 3, 4, True)
        if enclosed := forms.enclosure(atoms.floats(), atoms.floats(), tail=False, zeros=True):
            assert decide(atoms, enclosed[0]).value and decide(enclosed[1], atoms).value


def test_a_failed_solver_is_never_false(monkeypatch):
    monkeypatch.setattr("chanalg_plugins.orders.program._MAX_WORK", 0)
    monkeypatch.setattr("chanalg_plugins.orders.finite._EXACT_OPERATIONS", 0)
    source = random_atoms(np.random.default_rng(5), 3, 8, True, top=30)
    assert decide(scaled(source, Fraction(1, 2)), source).value is None


def test_the_checker_refuses_forgeries():
    half, third = Fraction(1, 2), Fraction(1, 3)
    potts = Atoms([1], [[2 * third, third / 2, third / 2]])
    erasure = Atoms([half, half], [[1, 0, 0], [third] * 3])
    assert checker.couples(potts, erasure, [(0, 0, half), (0, 1, half)])
    assert not checker.couples(potts, erasure, [(0, 0, Fraction(1))])
    assert not checker.couples(potts, erasure, [(0, 0, 0.5), (0, 1, 0.5)])
    assert not checker.couples(erasure, potts, [(0, 0, half), (1, 0, half)])
    smallest = np.array([[Fraction(0), Fraction(0), Fraction(1)]])  # min π is concave
    assert not checker.separates(Atoms([1], [[third] * 3]), potts, smallest)
    assert not checker.separates(potts, erasure, smallest[:, ::-1])


@pytest.mark.parametrize("q", [2, 3, 5])
def test_squared_distance_is_the_best_assignment(q):
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(q)
    first, second = (Atoms(np.full(60, 1 / 60), rng.dirichlet(np.full(q, k), 60)) for k in (0.5, 2))
    costs = ((first.posteriors[:, None] - second.posteriors) ** 2).sum(axis=2)
    *_, bounds = squared_distances(first, second)
    assert bounds == pytest.approx([costs[linear_sum_assignment(costs)].mean()] * 2)


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_interior_point_method_decides_without_the_simplex(symmetric, monkeypatch):
    monkeypatch.setattr("chanalg_plugins.orders.finite._Search.by_simplex", lambda search: None)
    monkeypatch.setattr("chanalg_plugins.orders.finite._by_guessing", lambda *pair: None)
    rng = np.random.default_rng(6)
    source = random_atoms(rng, 3, 90, symmetric, top=1000)
    target = scaled(source, Fraction(99, 100))
    assert decide(target, source).value is True
    assert decide(source, target).value is False


def test_a_large_garbling_with_every_constraint_tight_is_proved(monkeypatch):
    monkeypatch.setattr("chanalg_plugins.orders.finite._EXACT_OPERATIONS", 0)
    rng = np.random.default_rng(7)
    source = random_atoms(rng, 3, 30, True, top=20)
    assert decide(garbled(rng, source, 30), source).value is True
