import numpy as np
import pytest
from chanalg_plugins.solvers import anderson, plain

import chanalg
from chanalg.api import Iteration, NotConverged

both = pytest.mark.parametrize("solver", [anderson, plain])


def solve(solver, step, start):
    return solver.function(Iteration(step, np.array(start, float), 1e-11, 6000))


def flow(*roots):
    """A slow coordinate with these fixed points, the largest stable, and a fast one that follows it."""

    def step(point):
        slow, fast = point
        return np.array([slow - 0.5 * np.prod(slow - np.array(roots)), 0.4 * fast + 0.1 * slow**2])

    return step


@both
@pytest.mark.parametrize(("start", "limit"), [(1, 0.6), (0.56, 0.6), (0.54, 0.1), (0.001, 0.1)])
def test_the_limit_is_the_one_that_plain_iteration_reaches(solver, start, limit):
    found = solve(solver, flow(0.6, 0.55, 0.1), [start, 0])
    assert abs(found.point[0] - limit) <= found.error + 1e-14 < 1e-7


@both
def test_a_bottleneck_is_not_mistaken_for_a_limit(solver):
    found = solve(solver, lambda x: x - 0.5 * (x - 0.1) * ((x - 0.6) ** 2 + 1e-5), [1])
    assert found.point[0] == pytest.approx(0.1, abs=1e-8)


@both
def test_a_cycle_has_no_limit(solver):
    with pytest.raises(NotConverged):
        solver.function(Iteration(lambda x: x[::-1].copy(), np.array([0.2, 0.7]), 1e-9, 60))


@pytest.mark.parametrize("solver", ["anderson", "plain"])
def test_two_fixed_points_of_theorem_2(solver):
    f = "(M ∘ Potts(-1/3))^★8 ★ EC(0.9999)"
    for start, depth in (("Id", 60), ("Trivial", 150)):
        limit = chanalg.evaluate(f"C(fix({f}, start={start}))", q=4, solver=solver, tol=1e-2)
        deep = chanalg.evaluate(f"C(iterate({f}, {depth}, start={start}))", q=4, tol=1e-2)
        assert abs(limit.value - deep.value) <= limit.error + deep.error
        assert (limit.value > 1) == (start == "Id")


def test_the_two_limits_of_the_five_colouring():
    f = "(M ∘ Potts(-1/4))^★15 ★ EC(0.9999)"
    assert chanalg.evaluate(f"C(fix({f}))", q=5).value == pytest.approx(1.5599, abs=6e-4)
    # So few vertices are revealed that their informations add. 15^k lie at depth k, behind Potts(λ^k).
    ratios = [1 + np.array([4, -1, -1, -1, -1]) * (-0.25) ** depth for depth in range(9)]
    terms = [15**depth * np.mean(r * np.log(r + 1e-300)) for depth, r in enumerate(ratios)]
    series = 1e-4 * (sum(terms) + terms[-1] * 15)
    assert chanalg.evaluate(f"C(fix({f}, start=Trivial))", q=5).value == pytest.approx(series, rel=0.01)


@pytest.mark.parametrize(("f", "count"), [("BP(0.55, Pois(4))", 12), ("BP(0.3, 3, EC(0.7))", 3000)])
def test_a_trajectory_in_one_pass_agrees_with_each_depth_alone(f, count):
    table = chanalg.evaluate(f"trajectory({f}, {count}, start=Potts(0.2))", q=2, bits=True)
    for row in (1, 5, -1):
        alone = chanalg.evaluate(f"iterate({f}, {table['depth'][row]}, start=Potts(0.2))", q=2, bits=True)
        for name, number in alone.measures.items():
            found = table[name][row]
            assert found.value == pytest.approx(number.value, abs=found.error + number.error)
            assert found.error < (1e-4 if name == "Pe" else 2e-8)


def test_a_sampled_trajectory_agrees_with_the_lattice():
    text = "trajectory(BP(0.45, Pois(4), EC(0.9)), 8, start=Trivial)"
    sampled, truth = (chanalg.evaluate(text, tol=3e-3, engine=name) for name in ("population", "lattice"))
    for name in ("Pe", "C", "chi2", "Z"):
        for found, known in zip(sampled[name], truth[name], strict=True):
            assert found.value == pytest.approx(known.value, abs=found.error + known.error)
            assert found.error < 3e-3


def test_a_trajectory_lists_the_iterates():
    table = chanalg.evaluate("trajectory(BP(1/2, 2), 4)", q=2)
    assert table["depth"] == [0, 1, 2, 3, 4]
    assert [number.value for number in table["chi2"][:2]] == [1, 0.4]
    assert table["C"][4].value == pytest.approx(chanalg.evaluate("C(iterate(BP(1/2, 2), 4))", q=2).value)
