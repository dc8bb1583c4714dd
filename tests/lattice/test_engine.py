import math
from concurrent.futures import ThreadPoolExecutor

import brute_force
import numpy as np
import pytest
from threadpoolctl import threadpool_info

import chanalg
from chanalg.common.errors import ComputeError

SMOOTH = ("C", "chi2", "Z", "SKL")


def lattice(text, **options):
    return chanalg.evaluate(text, engine="lattice", **options)


def assert_encloses(found, truth):
    assert found.value == truth or abs(found.value - truth) <= found.error + 1e-15


@pytest.mark.parametrize(
    ("q", "text"),
    [
        (2, "(Potts(0.5)^★3 ∘ Potts(0.7))^★2 ★ BSC(0.1)"),
        (3, "(Potts(0.5)^★2 ∘ Potts(-0.3))^★Binom(3, 0.5)"),
        (3, "0.3·(EC(0.4) ★ Coloring^★2) + 0.7·FSC(1/2, 1/3, 1/6)^★3"),
        (3, "((Potts(0.6)^★3)^R)^★2"),
        (3, "Potts(0.3)^★Geom(0.6)"),
        (4, "(Potts(0.5)^★2 ∘ Potts(0.5))^★Offspring([0.2, 0.3, 0.5])"),
        (4, "restrict((FSC(0.4, 0.3, 0.3, 0)^★2 ∘ Potts(0.9))^★2, 3)"),
        (5, "Potts(-0.2)^★3 ★ EC(0.9)"),
    ],
)
def test_agrees_with_exact_atoms(q, text):
    found, exact = lattice(text, q=q), chanalg.evaluate(text, q=q, engine="atoms")
    for name in ("Pe", *SMOOTH):
        assert_encloses(found[name], exact[name].value)
    assert found["C"].error <= {4: 1e-5, 5: 1e-3}.get(q, 1e-8)


@pytest.mark.parametrize(
    ("q", "text"),
    [
        (
            2,
            "mean(1e-6·FSC(2/7, 5/7) + 0.999999·Potts(0.59), π ↦ log(sum(exp(5·π))), prior=[0.094, 0.906])",
        ),
        (2, "renyi(BSC(0.4)^★3 ★ EC(0.9), 4)"),
        (3, "renyi((Potts(0.5)^★2 ∘ Potts(0.6))^★2, 2)"),
    ],
)
def test_a_measure_that_is_analytic_only_in_a_narrow_strip(q, text):
    found = lattice(text, q=q)
    assert_encloses(found, chanalg.evaluate(text, q=q, engine="atoms").value)
    assert found.error < 2e-8


@pytest.mark.parametrize("seed", range(4))
def test_asymmetric_channels_agree_with_full_matrices(seed):
    generator = np.random.default_rng(seed)
    first, second = (brute_force.random_matrix(generator, 3, n, zeros=0.2) for n in (4, 2))
    kernel = brute_force.random_matrix(generator, 2 + seed % 2, 3)
    truth = brute_force.measures(brute_force.power(kernel @ brute_force.star(first, second), 2))
    for name in ("C", "chi2"):
        found = lattice(
            f"{name}(((Matrix(A) ★ Matrix(B)) ∘ Matrix(K))^★2)", A=first, B=second, K=kernel, tol=1e-6
        )
        assert_encloses(found, truth[name])


def test_two_equal_rows_do_not_make_a_channel_trivial():
    text = "iterate(BP(3/4, 2), 3, start=Matrix([[1, 0], [0, 1], [0, 1]]))"
    found, exact = lattice(text), chanalg.evaluate(text, engine="atoms")
    for name in ("Pe", "C", "chi2", "SKL"):
        assert_encloses(found[name], exact[name].value)
        assert found[name].error < 1e-3


@pytest.mark.parametrize(
    ("q", "text", "same"),
    [
        (3, "Potts(0.05)^★300", None),
        (2, "Potts(0.02)^★Pois(500)", None),
        (2, "(Potts(0.5)^★2 ∘ Potts(0.02))^★201", None),
        (2, "fix(BP(0.02, 100000))", "Potts(0.02)^★100000"),
    ],
)
def test_pe_owns_up_to_a_lattice_finer_than_its_band(q, text, same):
    found = lattice(f"Pe({text})", q=q)
    assert_encloses(found, chanalg.evaluate(f"Pe({same or text})", q=q, engine="atoms").value)
    assert found.error < 0.01 * found.value


def test_a_limit_that_passes_skl_on_unchanged():
    assert_encloses(lattice("SKL(fix(0.5·M + 0.5·Potts(0.5)^★2))"), 4 / 3 * math.log(2))


def test_limits_obey_the_laws_of_the_algebra():
    top = "fix(BP(0.5, Pois(5)))"
    for gap in (
        f"SKL({top}) - 5*SKL({top} ∘ Potts(0.5))",
        f"Z({top}) - exp(-5*(1 - Z({top} ∘ Potts(0.5))))",
        f"chi2({top} ∘ Potts(-0.3)) - 0.09*chi2({top})",
    ):
        found = lattice(gap)
        assert abs(found.value) <= found.error < 1e-6


@pytest.mark.parametrize("q", [2, 3, 4])
def test_percolation_has_its_closed_form(q):
    extinct = 0.0
    for _ in range(200):
        extinct = math.exp(-2 * (1 - extinct))
    limit = lattice("fix(BP(1, Pois(2)))", q=q)
    assert_encloses(limit["C"], (1 - extinct) * math.log(q))
    assert_encloses(limit["Pe"], extinct * (1 - 1 / q))
    assert limit["SKL"].value == math.inf


def test_a_billion_children_reach_the_gaussian_limit():
    points, weights = np.polynomial.hermite_e.hermegauss(150)
    overlap = 1.0
    for _ in range(300):
        snr = 1.6 * overlap
        overlap = weights @ np.tanh(snr + math.sqrt(snr) * points) / weights.sum()
    found = lattice("chi2(fix(BP(0.00004, Pois(1000000000))))", q=2)
    assert abs(found.value - overlap) < 1e-7
    assert found.error < 1e-8


def test_tiny_values_keep_a_relative_error():
    exact = chanalg.evaluate("Pe(Potts(0.4)^★Pois(600))", q=2, engine="atoms")
    found = lattice("Pe(Potts(0.4)^★Pois(600))", q=2)
    assert abs(found.value - exact.value) <= found.error + exact.error
    assert 0 < found.error < 0.01 * found.value < 1e-20
    overlap = lattice("Z(fix(BP(0.5, 400)))")
    assert overlap.value == pytest.approx((5 / 6) ** 400, rel=1e-8)
    assert overlap.error < 1e-6 * overlap.value


@pytest.mark.parametrize("degree", ["3", "3.996", "4"])
def test_the_limit_is_trivial_up_to_the_threshold(degree):
    found = lattice(f"C(fix(BP(0.5, Pois({degree}))))", q=2)
    assert 0 <= found.value <= found.error < 1e-7


def test_a_hard_constraint_below_its_threshold_falls_to_trivial():
    found = lattice("C(fix(BP(-1/3, 7)))", q=4)
    assert found.value <= found.error < 1e-5


def test_a_very_long_iteration_stops_changing():
    long, limit = (lattice(f"C({text})") for text in ("iterate(BP(0.5, 5), 1000000000)", "fix(BP(0.5, 5))"))
    assert abs(long.value - limit.value) <= long.error + limit.error < 1e-7


def test_threads_give_the_serial_answers():
    texts = [f"C(fix(BP(0.5, Pois({degree}))))" for degree in range(5, 11)]
    serial, before = [lattice(text).value for text in texts], threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        together = [number.value for number in pool.map(lattice, texts)]
        assert threadpool_info() == before
    assert together == serial


def test_digits_do_not_depend_on_what_was_evaluated_before():
    texts = [f"chi2(FSC(0.61, 0.27, 0.12)^★Pois({degree}))" for degree in range(1, 9)]
    first = [lattice(text).value for text in texts]
    lattice("chi2(FSC(0.61, 0.27, 0.12) ★ EC(0.5))")
    assert [lattice(text).value for text in texts] == first


def test_work_past_the_memory_cap_is_declined():
    with pytest.raises(ComputeError, match="memory"):
        lattice("C(fix(BP(0.4, Pois(7))))", q=5, memory=0.001)


@pytest.mark.parametrize("q", [3, 4])
def test_a_tight_tolerance_at_a_huge_degree_is_not_lost_in_rounding(q):
    tol = 1e-11 if q == 3 else 1e-7
    near, far = (
        chanalg.evaluate(f"chi2(fix(BP({lam}, Pois(1.3 / {lam}^2))))", q=q, tol=tol) for lam in (2e-4, 1e-4)
    )
    nearest = chanalg.evaluate("chi2(fix(BP(5e-5, Pois(1.3 / 5e-5^2))))", q=q, tol=tol)
    assert max(near.error, far.error, nearest.error) < max(tol, 1e-9)
    # At fixed dλ² the limit is smooth in λ, so these three lie on a line up to λ².
    assert near.value - far.value == pytest.approx(2 * (far.value - nearest.value), abs=5e-7)
