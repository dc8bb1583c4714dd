"""A transition depends on neither the range, nor the parameter's spelling, nor the fixed points' scale."""

import math
import re
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from chanalg_plugins.channels import erasure as erasure_channel
from chanalg_plugins.offspring import poisson
from chanalg_plugins.thresholds.curves import Contours
from chanalg_plugins.thresholds.flips import Flips
from chanalg_plugins.thresholds.growth import Growth, probe_of
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum
from chanalg_plugins.thresholds.roots import Root
from oracles import erasure

from chanalg import evaluate
from chanalg.api import Evaluator, InputError, Operator, Settings, build, register, unregister
from chanalg.api.engines import Estimate

CORE = float(erasure.core_threshold(2))


@Operator.define("check(A: channel, B: channel)", monotone=True)
def check(first, second):
    """The parity of two bits."""
    posteriors = np.stack([(first * second).sum(axis=1), (first * second[:, ::-1]).sum(axis=1)], axis=1)
    return np.ones((len(first), 1), first.dtype), posteriors[:, None]


@pytest.fixture(autouse=True, scope="module")
def parity_checks():
    register(check)
    yield
    unregister(check)


def named(error):
    return [float(value) for value in re.findall(r"= (\S+) ±", str(error.value))]


@pytest.mark.parametrize(
    ("degree", "low", "high", "truth"),
    [
        ("3*x", 0.7, 1, CORE / 3),
        ("x", 0, "1e9", CORE),
        ("1e-9/x", "1e-11", 1, 1e-9 / CORE),
        ("2.455 + (x - 1)^3", 0, 3, 1 + (CORE - 2.455) ** (1 / 3)),
    ],
)
def test_the_core_of_a_hypertree_however_its_degree_is_written(degree, low, high, truth):
    found = evaluate(f"threshold(x ↦ check(M, M)^★Pois({degree}), {low}, {high})", q=2)
    assert abs(found.value - truth) <= found.error < 1e-5 * truth
    assert found.details["transition"] == "discontinuous"


def test_two_turning_points_close_together_are_both_named():
    with pytest.raises(InputError, match="2 transitions") as error:
        evaluate("threshold(x ↦ check(M, M)^★Pois(2.5/(1 + (x - 0.37)^2)), -2, 3)", q=2)
    reach = math.sqrt(2.5 / CORE - 1)
    assert named(error) == pytest.approx([0.37 - reach, 0.37 + reach], abs=1e-6)


@pytest.mark.parametrize("family", ["BP(λ, Pois(1e6))", "KS(BP(λ, Pois(1e6))) > 1"])
def test_both_signs_of_lambda_are_named(family):
    with pytest.raises(InputError, match="there are 2") as error:
        evaluate(f"threshold(λ ↦ {family}, -0.9, 0.9)", q=2)
    assert named(error) == pytest.approx([-1e-3, 1e-3], rel=1e-5)


@pytest.mark.parametrize("f", ["M^★Pois(d) ∘ Potts(-1/3)", "0.999*M + 0.001*(M ∘ Potts(-1/3))^★Pois(d)"])
def test_a_conjugate_and_a_damped_map_have_the_maps_threshold(f):
    plain = evaluate("threshold(d ↦ BP(-1/3, Pois(d)), 8, 9)", q=4, tol=1e-3)
    found = evaluate(f"threshold(d ↦ {f}, 0, 1000)", q=4, tol=1e-3)
    assert abs(found.value - plain.value) <= found.error + plain.error < 2e-3


def test_rare_strong_looks_can_survive_before_kesten_stigum():
    """Through a Z-channel, one output shows the input for sure. It percolates from d = 2, where KS is 1/2."""
    found = evaluate("threshold(d ↦ (M ∘ Matrix([[1, 0], [1/2, 1/2]]))^★Pois(d), 1, 3)", q=2, tol=0.02)
    assert abs(found.value - 2) <= found.error < 0.05


def test_a_kernel_that_is_nearly_the_identity():
    found = evaluate("threshold(d ↦ BP(0.9999, Pois(d)), 0.5, 1e4)", q=2)
    assert abs(found.value - 0.9999**-2) <= found.error < 1e-8


def test_a_turning_point_at_a_strength_far_below_the_kernels_noise():
    """Plain iteration from Id keeps a limit below the Kesten–Stigum point, which is 1/0.97²."""
    f = "(M ∘ Matrix([[0.9745, 0.0255], [0.0045, 0.9955]]))^★Pois(d)"
    found = evaluate(f"threshold(d ↦ {f}, 1.03, 1.3)", q=2)
    limit = evaluate(f"chi2(fix({f}))", q=2, d=1.0627, tol=1e-5)
    assert limit.value > 10 * limit.error and found.value + found.error < 1.0627 < 0.97**-2
    assert found.details["transition"] == "discontinuous"


def test_a_limit_that_appears_only_where_id_is_fixed():
    assert evaluate("threshold(a ↦ a*check(M, M) + (1 - a)*Trivial, 0.5, 1)", q=2).value == 1


@pytest.mark.parametrize(
    ("family", "low", "high", "pieces"),
    [("BP(x, Pois(5))", -0.6, 0.9, 3), ("BP(x, 10)", -0.2, 1, 2)],
)
def test_a_branch_keeps_to_its_range_and_finds_each_piece(family, low, high, pieces):
    table = evaluate(f"branch(x ↦ {family}, {low}, {high})", q=2)
    assert set(table["piece"]) == set(range(1, pieces + 1))
    assert all(low <= float(x) <= high for x in table["x"])
    for x, capacity, *_ in [row for row in table.rows if row[-1] > 1][8::9]:
        limit = evaluate(f"C(fix({family}))", q=2, x=x.value)
        assert abs(limit.value - capacity.value) <= limit.error + capacity.error + 10 * x.error


def test_a_branch_with_an_asymmetric_kernel_has_trivial():
    table = evaluate("branch(d ↦ (M ∘ Matrix([[0.8, 0.2], [0.3, 0.7]]))^★Pois(d), 2, 3)", q=2)
    assert table["eigenvalue"] == pytest.approx([d / 4 for d in table["d"]])


def test_a_branch_of_parities_has_its_closed_form_on_both_sides_of_its_turn():
    table = evaluate("branch(d ↦ check(M, M)^★Pois(d), 2, 3)", q=2)
    rows = [row for row in table.rows if row[-1] == 2]
    for degree, _, known, eigenvalue, stable, _ in rows:
        slope = 2 * degree.value * known.value * (1 - known.value)
        assert degree.value == pytest.approx(-math.log1p(-known.value) / known.value**2, abs=1e-6)
        assert abs(eigenvalue.value - slope) <= eigenvalue.error
        assert stable == (slope < 1) or abs(slope - 1) < 1e-3
    assert {True, False} <= {row[4] for row in rows}
    assert table.notes[-1].startswith("Turning points: d = 2.455407")


def test_condensation_is_found_from_a_range_that_is_not_monotone():
    found = evaluate("condensation(λ ↦ BP(λ, 3), -0.5, 0.9)", q=2)
    assert abs(found.value - 3**-0.5) <= found.error < 1e-9


def test_a_flips_error_covers_the_undecided_stretch():
    first, last = Fraction(31, 100), Fraction(33, 100)
    flips = Flips(
        lambda x: None if first <= x <= last else x > last, Fraction(0), Fraction(1), lambda _: 1e-9
    )
    [number] = (flip.number("exact", 2) for flip in flips.find())
    assert number.value - number.error < first < last < number.value + number.error < 0.35


def test_the_two_turning_points_of_a_family_of_surveys():
    """A share p is known where 1 − p = ε·exp(−d·p²), and the curve turns where 2d·p·(1 − p) = 1."""
    degree = Fraction(11, 5)

    def family(erased):
        def step(channel):
            parities = build.power(build.operate(check, channel, channel), poisson.function(degree))
            return build.star(parities, build.call(erasure_channel, 2, erased))

        return build.map_of(2, step)

    growth = Growth(Evaluator(), family, Fraction(0), Fraction(1), [probe_of("chi2", Settings())])
    curves = Contours(KestenStigum(growth)).curves()
    turns = sorted((turn for c in curves for turn in c.turns.values()), key=lambda turn: turn.x.value)
    assert [(turn.side, turn.upper) for turn in turns] == [(1, False), (-1, True)]
    for turn, side in zip(turns, (-1, 1), strict=True):
        known = (1 + side * math.sqrt(1 - 2 / degree)) / 2
        assert abs(turn.x.value - (1 - known) * math.exp(degree * known**2)) <= turn.x.error < 1e-7
        assert abs(turn.chi2.value - known) <= turn.chi2.error


def test_a_slope_is_found_though_its_far_end_is_wild():
    def function(stage, t):
        return [Estimate(0.1 * t + (t > 2), 0.002 + 0.01 * t)]

    rough = SimpleNamespace(scatter=1)
    root = Root(function, rough, 0.0, 1000, noises=40)
    assert root.is_linear and root.slope == pytest.approx(0.1)
