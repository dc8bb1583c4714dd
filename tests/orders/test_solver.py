"""Light atoms in the linear programs, and HiGHS beside other users of it."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
from chanalg_plugins.orders import program
from scipy import sparse
from scipy.optimize import linprog

from chanalg import Matrix, evaluate
from chanalg.common.errors import ComputeError

LIGHT = 1e-25


def matrix_deficiency(target, source):
    """The least t such that some stochastic K has ‖source·K − target‖₁ ≤ 2t in every row."""
    (q, n), m = target.shape, source.shape[1]
    simulated, slack = sparse.kron(source, np.eye(n)), sparse.eye(q * n)
    errors = sparse.kron(np.eye(q), np.ones((1, n)))
    below = sparse.block_array([[simulated, -slack, None], [None, errors, -np.ones((q, 1))]])
    stochastic = sparse.hstack([sparse.kron(np.eye(m), np.ones((1, n))), np.zeros((m, q * n + 1))])
    costs = np.r_[np.zeros(m * n + q * n), 1]
    return linprog(costs, below, np.r_[target.ravel(), np.zeros(q)], stochastic, np.ones(m)).fun


def matrix_w2(first, second):
    (p, x), (r, y) = ((matrix.mean(axis=0), (matrix / matrix.sum(axis=0)).T) for matrix in (first, second))
    costs = ((x[:, None] - y) ** 2).sum(axis=2)
    marginals = np.vstack([np.kron(np.eye(len(p)), np.ones(len(r))), np.tile(np.eye(len(r)), len(p))])
    return np.sqrt(linprog(costs.ravel(), A_eq=marginals, b_eq=np.r_[p, r]).fun)


def heavy_and_whole(generator, symmetric):
    """A matrix, and the same with forty outputs of weights from 1e-14 down, which change no distance."""
    heavy = generator.dirichlet(np.ones(4), 3)
    light = generator.dirichlet(np.full(3, 0.3), 40).T * np.geomspace(1e-14, LIGHT, 40)
    matrices = heavy, np.hstack([heavy, light])
    if not symmetric:
        return matrices
    return [np.hstack([m[list(order)] for order in itertools.permutations(range(3))]) / 6 for m in matrices]


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_light_atoms_change_no_distance(seed, symmetric):
    generator = np.random.default_rng(seed)
    (target, whole_target), (source, whole_source) = (heavy_and_whole(generator, symmetric) for _ in "PQ")
    channels = {"P": Matrix(whole_target), "Q": Matrix(whole_source)}
    truths = {"deficiency": matrix_deficiency(target, source), "W2": matrix_w2(target, source)}
    for name, truth in truths.items():
        number = evaluate(f"{name}(P, Q)", **channels)
        assert number.value == pytest.approx(truth, abs=1e-9) and number.error < 1e-9
    if truths["deficiency"] > 1e-9:
        assert evaluate("P ≤ Q", **channels).value is False


def test_poisson_looks_have_a_sharp_deficiency():
    number = evaluate("deficiency(Potts(0.3)^★Pois(3), Potts(0.25)^★Pois(3))", q=3)
    assert number.value == pytest.approx(0.0411552725, abs=1e-9) and number.error < 1e-10


@pytest.mark.parametrize("name", ["deficiency", "W2"])
def test_a_failed_solve_gives_no_number(name, monkeypatch):
    monkeypatch.setattr(program.Transport, "solve", lambda self: False)
    with pytest.raises(ComputeError, match="solver failed"):
        evaluate(f"{name}(Potts(-1/4), Potts(2/5))")


@pytest.mark.parametrize("name", ["deficiency", "W2"])
def test_an_unfinished_solve_is_a_true_enclosure_and_not_exact(name, monkeypatch):
    text = f"{name}(Potts(-0.3)^★Pois(1), Potts(0.3)^★Pois(1))"
    finished = evaluate(text)
    monkeypatch.setattr(program, "_MAX_ROUNDS", 1)
    number = evaluate(text)
    assert (finished.method, number.method) == ("exact", "enclosure")
    assert abs(number.value - finished.value) <= number.error


@pytest.mark.parametrize("order", ["theirs ours theirs scipy ours", "ours scipy theirs ours"])
def test_another_solve_with_other_threads_breaks_neither(order):
    script = """
import sys, chanalg, highspy, scipy.optimize

def theirs():
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 2)
    highs.minimize(highs.addVariable(lb=3))
    assert highs.getModelStatus() == highspy.HighsModelStatus.kOptimal

def scipy_():
    assert scipy.optimize.linprog([1], bounds=[(3, 4)], options={"threads": 2}).fun == 3

def ours():
    assert abs(chanalg.evaluate("deficiency(Potts(-1/4), Potts(2/5))").value - 1 / 30) < 1e-12

for step in sys.argv[1:]:
    {"theirs": theirs, "scipy": scipy_, "ours": ours}[step]()
"""
    done = subprocess.run([sys.executable, "-c", script, *order.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
