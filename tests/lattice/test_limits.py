"""Which limit is reached, and when an iteration is at rest: near folds, at Trivial, under faint maps."""

import math

import pytest
from scipy.optimize import brentq

import chanalg
from chanalg.api import NotConverged


def lattice(text, q, **options):
    return chanalg.evaluate(text, q=q, engine="lattice", **options)


def assert_same(found, truth, widest):
    assert abs(found.value - truth.value) <= found.error + truth.error
    assert found.error <= widest


@pytest.mark.parametrize("start", ["Potts(1e-3)", "Potts(1e-20)", "EC(1 - 1e-30)"])
def test_a_weak_start_follows_the_sign_of_the_exact_derivative(start):
    assert lattice(f"C(fix(BP(0.2, Pois(24.999)), start={start}))", 5).value == 0
    above = lattice(f"C(fix(BP(0.5, Pois(4.01)), start={start}))", 3)
    assert_same(above, lattice("C(fix(BP(0.5, Pois(4.01))))", 3), 1e-7)
    assert above.value > 1e-3


@pytest.mark.parametrize("q", [2, 3])
@pytest.mark.parametrize("start", ["Id", "Potts(0.001)"])
def test_the_critical_point_itself_is_trivial(q, start):
    found = lattice(f"Pe(fix(BP(0.5, Pois(4)), start={start}))", q)
    assert found.value == pytest.approx(1 - 1 / q, abs=1e-15)
    assert found.error < 1e-8


def test_a_conjugate_map_has_the_conjugate_limit_however_weak_that_is():
    conjugate = lattice("C(fix(M^★Pois(1.2e8) ∘ Potts(1e-4))^★Pois(1.2e8))", 3)
    assert_same(conjugate, lattice("C(fix(BP(1e-4, Pois(1.2e8))))", 3), 1e-8)


def test_an_orbit_does_not_rest_on_the_saddle_of_two_nearly_equal_rows():
    start = "Matrix([[0.9, 0.1], [0.1 + 1e-7, 0.9 - 1e-7], [0.1, 0.9]])"
    assert_same(
        lattice(f"chi2(fix(BP(3/4, 2), start={start}))", 3), lattice("chi2(fix(BP(3/4, 2)))", 3), 1e-8
    )


def test_a_jump_does_not_leave_the_unit_circle_for_good():
    found = lattice("C(fix(M^★2, start=Potts(1e-8)))", 2)
    assert abs(found.value - math.log(2)) <= found.error < 1e-8


@pytest.mark.parametrize(
    "text",
    [
        "fix((1 - 1e-13)·M + 1e-13·BP(0.5, 5), start=Potts(0.5))",
        "fix(M ★ (EC(1 - 1e-17) ∘ Potts(0.5)), start=Potts(0.5))",
        "fix(BP(0.5, Pois(5)), start=Potts(1e-200))",
        "fix((1 - 2e-15)·M + 2e-15·(M^★Pois(3.9) ★ EC(0.41)), start=EC(0.9997))",
        "fix((1 - 1e-25)·M + 1e-25·(M^★Pois(3.9) ★ EC(0.41)), start=EC(1 - 1e-12))",
        "fix((1 - 1e-12)·M + 1e-12·M^★Pois(2), start=EC(0.3))",
        "fix(M ★ EC(1 - 1e-9)^★Pois(1e-5), start=EC(0.3))",
    ],
)
def test_motion_that_rounding_hides_is_refused(text):
    with pytest.raises(NotConverged):
        lattice(f"C({text})", 2)


@pytest.mark.parametrize(
    ("offspring", "steps", "copies"),
    [("Offspring([1/4, 1/2, 1/4])", 100_000, 100_000), ("2", 100, 2**100 - 1), ("Pois(0.5)", 10**9, 2)],
)
def test_skl_goes_on_adding_after_the_channel_has_come_to_rest(offspring, steps, copies):
    found = lattice(f"SKL(iterate(M^★{offspring} ★ Potts(0.5), {steps}, start=Trivial))", 3)
    assert found.value == pytest.approx(copies * 2 / 3 * math.log(2), abs=found.error)
    assert found.error < 1e-8 * copies


@pytest.mark.parametrize(("q", "degree"), [(2, 39), (3, 16), (2, 260)])
def test_a_tiny_limit_without_noise_keeps_its_digits(q, degree):
    extinct = 0.0
    for _ in range(5):
        extinct = math.exp(degree * (extinct - 1))
    limit = lattice(f"fix(BP(1, Pois({degree})))", q)
    for name, truth in (("Z", extinct), ("Pe", extinct * (1 - 1 / q))):
        assert abs(limit[name].value - truth) <= limit[name].error < 1e-7 * truth


def test_a_long_iterate_goes_round_its_cycle():
    f = "BP(0.9, 3)(M ∘ Matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]]))"
    start, look = "Matrix([[1, 0], [0, 1], [0, 1]])", "Matrix([[1, 0], [1/2, 1/2], [0, 1]])"
    text = f"C(iterate({f}, STEPS, start={start}) ★ {look})"
    long, short, other = (lattice(text.replace("STEPS", steps), 3) for steps in ("1000001", "20", "19"))
    assert_same(long, short, 1e-7)
    assert abs(long.value - other.value) > 1e-3


@pytest.mark.parametrize(
    ("q", "text"),
    [
        (2, "C((Potts(0.99)^★12 ∘ Potts(1e-4 - 1))^★2)"),
        (2, "Z((Potts(1 - 1e-4)^★3 ★ Matrix([[5/6, 1/6], [1/51, 50/51]])) ∘ Potts(-1))"),
        (2, "SKL(Potts(0.325)^★2 ∘ Potts(1 - 1e-6))"),
        (3, "Z((Potts(1 - 1e-9)^★2 ∘ Potts((1e-6 - 1)/2))^★Binom(4, 0.9))"),
        (2, "Pe((Potts(0.87219)^★5 ∘ Potts(1 - 1e-4))^★3)"),
        (3, "Pe(Potts(-1/2)^★9 ∘ Potts(0.026))"),
    ],
)
def test_ratios_below_the_lowest_node(q, text):
    assert_same(lattice(text, q), chanalg.evaluate(text, q=q, engine="atoms"), 1e-4 if "Pe" in text else 1e-7)


def test_a_report_tells_two_weak_limits_apart():
    """dλ² = 0.99 lies between the fold at 0.980 and Kesten–Stigum."""
    text = "f = M^★Pois(9900) ∘ Potts(0.01); fix(f) ≈ fix(f, start=Potts(1e-9))"
    assert lattice(text, 5).value is False


def test_the_enclosure_holds_where_one_period_errs_far_more_than_its_neighbours():
    """At period 16 it is off by 1.4e-3. The truth is the large-degree oracle's."""
    edge = "(0.5·(M ∘ Potts(0.00011)) + 0.5·(M ∘ Potts(-0.00011)))"
    found = lattice(f"Z(fix({edge}^★Pois(80733217.7417) ★ EC(0.9997088)))", 5)
    assert abs(found.value - 0.97742001) <= found.error < 1e-3


def test_slight_noise_does_not_let_a_jump_run_away():
    """dλ² is 0.999."""
    assert lattice("chi2(fix(BP(0.993, Pois(1.01318494))))", 2).value == 0


Z_TREE = "(M ∘ Matrix([[0.6, 0.4], [0, 1]]))^★{}"


@pytest.mark.parametrize("degree", [1.7167, 1.8, 2.5])
def test_certain_looks_percolate_below_kesten_stigum(degree):
    """A 1 has only 1s below it, so the root's 0 is known whenever its cluster is infinite."""
    survival = brentq(lambda s: s + math.expm1(-0.6 * degree * s), 1e-6, 1)
    found = chanalg.evaluate(f"chi2(fix({Z_TREE.format(f'Pois({degree})')}))")
    assert found.value + found.error > survival / (2 - survival) and found.error < 1e-3


def test_on_a_regular_tree_that_is_all_that_is_known():
    survival = brentq(lambda s: 1 - (1 - 0.6 * s) ** 2 - s, 1e-6, 1)
    found = chanalg.evaluate(f"chi2(fix({Z_TREE.format(2)}))")
    assert abs(found.value - survival / (2 - survival)) <= found.error < 1e-3


def test_a_heavily_damped_limit_counts_the_steps_to_come():
    known = brentq(lambda s: 1 - 0.74 * math.exp(-1.2 * s) - s, 0, 1, xtol=1e-15)
    text = "C(fix((1 - 1e-7)·M + 1e-7·(M^★Pois(1.2) ★ EC(0.74)), start=EC(0.29)))"
    for found in lattice(text, 3), chanalg.evaluate(text, q=3):
        assert abs(found.value - known * math.log(3)) <= found.error < 1e-3


def test_a_coarser_run_may_hand_on_a_rate_of_one():
    """A share 3·(1 − 1/(3p)) = 6e-8 is known, and the rate there is 1 − 2e-8."""
    found = lattice("C(fix(M^★Binom(3, 0.33333334) ★ EC(1 - 1e-32), start=Trivial))", 2, tol=1e-4)
    assert abs(found.value - 6e-8 * math.log(2)) <= found.error < 1e-4


DYING, GROWING = "BP(0.3, Pois(5))", "BP(0.6, Pois(5))"


@pytest.mark.parametrize(
    "text",
    [
        f"fix({GROWING}, iterate({DYING}, 100))",
        f"fix(BP(0.6, Pois(5), iterate({DYING}, 100)), Trivial)",
        f"fix((A, B) ↦ (A ∘ Potts(0.5), fix({GROWING}, A)))[1]",
        f"fix((A, B) ↦ ({DYING}(A), fix(BP(0.6, Pois(5), A), Trivial)))[1]",
    ],
)
def test_a_channel_that_only_nears_trivial_is_magnified(text):
    """At q = 2, every start but Trivial has the limit that Id has."""
    assert_same(chanalg.evaluate(f"chi2({text})", q=2), lattice(f"chi2(fix({GROWING}))", 2), 1e-7)


def test_a_dying_iterate_keeps_its_size():
    """From 1e-21 on, a step multiplies χ² by dλ² = 0.45."""
    weak = f"iterate({DYING}, 50)"
    found = lattice(f"chi2(iterate({GROWING}, 135, iterate({DYING}, 100)))", 2)
    erased = lattice(f"chi2(iterate({GROWING}, 135, 0.45^50·{weak} + (1 - 0.45^50)·Trivial))", 2)
    assert found.value > 0.1 and abs(found.value - erased.value) < 1e-7


@pytest.mark.parametrize(
    "start", [f"iterate({DYING}, 1000)", f"iterate((A, B) ↦ ({DYING}(B), BP(0.31, Pois(5))(A)), 1000)[0]"]
)
@pytest.mark.parametrize("recursion", [f"fix({GROWING}, {{}})", f"iterate({GROWING}, 600, {{}})"])
def test_a_trace_that_floats_cannot_follow_is_not_magnified(recursion, start):
    with pytest.raises(NotConverged, match="too faint"):
        lattice(f"chi2({recursion.format(start)})", 2)


@pytest.mark.parametrize("engine", ["lattice", "population"])
@pytest.mark.parametrize(
    "faint", ["Potts(exp(-1000))", "iterate(M ∘ Potts(0.5), 5000)", "iterate(M ⊞ M, 100, Potts(0.5))"]
)
@pytest.mark.parametrize("recursion", [f"fix({GROWING}, {{}})", "fix(BP(0.6, Pois(5), {}), Trivial)"])
def test_what_rounds_to_trivial_is_not_taken_for_it(recursion, faint, engine):
    with pytest.raises(chanalg.ComputeError, match=r"too faint|cannot tell from Trivial"):
        chanalg.evaluate(f"chi2({recursion.format(faint)})", q=2, engine=engine)


@pytest.mark.parametrize(
    ("text", "engine"),
    [
        ("fix(M ↦ M ⊞ BSC(0.1)^★100)", "lattice"),
        ("iterate((M ⊞ M)^★Offspring([0, 0.7, 0.3]), 1e9, BSC(0.1)^★100)", "lattice"),
        ("fix(M ⊞ M, BSC(0.1)^★5000)", "population"),
        ("fix(M ↦ M ⊞ EC(1e-400))", "population"),
    ],
)
def test_what_rounds_to_id_is_not_taken_for_it(text, engine):
    """Each of these tends to Trivial."""
    with pytest.raises(chanalg.ComputeError, match=r"too faint|cannot tell from Id"):
        chanalg.evaluate(f"chi2({text})", q=2, engine=engine)
