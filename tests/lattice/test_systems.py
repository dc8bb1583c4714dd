"""Systems on the lattice: against independent answers, and where members differ greatly."""

import math
from fractions import Fraction

import numpy as np
import pytest
from cases import systems as cases
from cases.families import draw_case
from cases.judging import judge
from chanalg_plugins.solvers import anderson
from oracles import erasure, systems

import chanalg
from chanalg.api import Iteration, NotConverged, build
from chanalg.engines.lattice.limits import Limit
from chanalg.graph.components import components

TWO_SIDES = "(A, B) ↦ (B ∘ Potts({}), A^★Pois({}))"


def lattice(text, q=2, **options):
    return chanalg.evaluate(text, q=q, engine="lattice", **options)


def assert_same(found, truth, widest=1e-7):
    assert abs(found.value - truth.value) <= found.error + truth.error
    assert found.error <= widest


@pytest.mark.parametrize(
    ("family", "number"),
    [(family, n) for family in (cases.erasure_systems, cases.binary_systems) for n in range(4)],
)
def test_drawn_systems(family, number):
    finding = judge(draw_case(family, 1, number))
    assert finding.passed, finding


@pytest.mark.parametrize("name", ["C", "Pe", "SKL"])
def test_a_system_has_the_measures_of_its_eliminated_form(name):
    found = lattice(f"{name}(fix({TWO_SIDES.format(0.6, 5)})[1])")
    assert_same(found, lattice(f"{name}(fix(BP(0.6, Pois(5))))"), 1e-4 if name == "Pe" else 1e-7)


@pytest.mark.parametrize("start", ["Id", "Potts(1e-9)"])
def test_two_sides_at_and_beside_kesten_stigum(start):
    assert lattice(f"C(fix({TWO_SIDES.format(0.5, 4)}, start={start})[1])").value == 0
    above = lattice(f"C(fix({TWO_SIDES.format(0.5, 4.001)}, start={start})[1])")
    assert_same(above, lattice("C(fix(BP(0.5, Pois(4.001))))"))
    assert above.value > 1e-4


def test_two_sides_from_opposite_ends_take_turns():
    f = TWO_SIDES.format(0.6, 5)
    with pytest.raises(NotConverged, match="cycle"):
        lattice(f"C(fix({f}, start=(Id, Trivial))[1])")
    odd, even = (lattice(f"C(iterate({f}, {n}, start=(Id, Trivial))[1])") for n in (10**6 + 1, 10**6))
    assert_same(odd, lattice("C(fix(BP(0.6, Pois(5))))"))
    assert even.value <= even.error < 1e-7


def test_a_member_that_is_always_weak_keeps_its_digits():
    found = lattice("C(fix((A, B, D) ↦ (D ∘ Potts(1e-4), A^★2, B^★Pois(6e7)))[2])")
    assert_same(found, lattice("C(fix(((M ∘ Potts(1e-4))^★2)^★Pois(6e7)))"))


@pytest.mark.parametrize("link", ["1e-3", "1e-12", "1e-40"])
def test_a_faint_link_wakes_a_member_that_trivial_repels(link):
    f = f"(A, B) ↦ (EC(0.5) ★ (B ∘ Potts(0.5))^★Pois({link}), BP(0.6, Pois(5))(B) ★ A^★Pois({link}))"
    assert_same(lattice(f"C(fix({f}, start=Trivial)[1])"), lattice(f"C(fix({f})[1])"))


def test_a_part_that_stays_trivial_is_not_woken_by_rounding():
    noise = "Matrix([[0.9, 0.1], [0.3, 0.7]])"
    f = f"(A, B) ↦ ((A ∘ {noise})^★Pois(9), BP(0.6, Pois(5))(B) ★ A)"
    assert_same(lattice(f"C(fix({f}, start=(Trivial, Id))[1])"), lattice("C(fix(BP(0.6, Pois(5))))"))


def test_a_critical_part_does_not_hold_up_the_part_that_it_feeds():
    f = "(A, B) ↦ (BP(0.5, Pois(4))(A), BP(0.6, Pois(5))(B) ★ A)"
    assert lattice(f"C(fix({f})[0])").value == 0
    assert_same(lattice(f"Pe(fix({f})[1])"), lattice("Pe(fix(BP(0.6, Pois(5))))"), 1e-4)


def test_skl_adds_along_the_paths_that_meet_no_noise():
    look = 2 / 3 * math.log(2)
    piled = lattice("SKL(iterate((A, B) ↦ (B ★ Potts(0.5), A), 100001, start=Trivial)[0])", 3)
    assert piled.value == pytest.approx(50_001 * look, abs=piled.error)
    summed = lattice("SKL(fix((A, B) ↦ (B^★Pois(0.5) ★ Potts(0.5), A), start=Trivial)[0])", 3)
    assert summed.value == pytest.approx(2 * look, abs=summed.error)
    assert piled.error < 1e-3
    assert summed.error < 1e-7


def test_a_system_inside_another_map():
    inner = "fix((A, B) ↦ ((B ∘ Potts(0.5))^★2 ★ (X ∘ Potts(0.7)), A))"
    eliminated = "fix(A ↦ (A ∘ Potts(0.5))^★2 ★ (X ∘ Potts(0.7)))"
    found = lattice(f"C(fix(X ↦ {inner}[0] ★ {inner}[1]))")
    assert_same(found, lattice(f"C(fix(X ↦ {eliminated}^★2))"))


@pytest.mark.parametrize(("defect", "passes"), [(0.6, True), (0.2, False)])
def test_a_wave_passes_a_weak_place_or_stops_there(defect, passes):
    size, surveys = 12, [Fraction(9, 10)] + [Fraction(1, 100)] * 11
    degrees = [Fraction(str(defect)) if member == 6 else Fraction(1) for member in range(size)]
    terms = [
        systems.Parities(member, Fraction(16, 10) * degrees[member], (source, source))
        for member in range(size)
        for source in range(max(member - 1, 0), min(member + 2, size))
    ]
    known, error = systems.erasure_limit(systems.erasure_step(terms, surveys), np.zeros(size))
    assert (known[-2] > 0.5) == passes
    f = cases.erasure_text(terms, surveys)
    found = lattice(f"Z(fix({f}, start=Trivial)[{size - 2}])")
    assert abs(found.value - (1 - known[-2])) <= found.error + error < 1e-7


def test_a_jump_does_not_carry_a_chain_past_the_place_where_it_stops():
    degrees, size = [0.886314, 1.032952, 0.940514, 1.017926, 0.908698, 0.971505], 6
    terms = []
    for member, degree in enumerate(degrees):
        near_by = range(max(member - 1, 0), min(member + 2, size))
        terms += [systems.Parities(member, degree, pair) for pair in zip(near_by, near_by[::-1], strict=True)]
    step, top = systems.erasure_step(terms, [0] * size), np.ones(size)
    members = [slice(member, member + 1) for member in range(size)]
    found = anderson.function(Iteration(step, step(top), 1e-9, 6000, None, top, members))
    assert found.point == pytest.approx(systems.erasure_limit(step, top)[0], abs=1e-5)
    assert found.point.min() > 0.5


def test_the_threshold_of_a_periodic_system_is_that_of_the_core():
    found = lattice("threshold(d ↦ ((A, B) ↦ (B ⊞ B, A^★Pois(d))), 2.4, 2.5)")
    assert abs(found.value - erasure.core_threshold(2)) <= found.error < 1e-6


def test_all_the_members_take_one_solution(monkeypatch):
    runs, run = [], Limit.run
    monkeypatch.setattr(Limit, "run", lambda *arguments: runs.append(1) or run(*arguments))
    f = TWO_SIDES.format(0.61, 5)
    lattice(f"C(fix({f})[0])")
    first = len(runs)
    lattice(f"C(fix({f})[1])")
    assert 0 < first == len(runs)


def test_components_come_after_those_that_they_use():
    uses = [[1, 3], [2], [0], [4], [3], [], [6, 5, 0]]
    f = build.system_of([2] * 7, lambda x: [build.star(build.trivial(2), *(x[i] for i in u)) for u in uses])
    found = [(part.members, part.period) for part in components(f)]
    assert sorted(found) == [([0, 1, 2], 3), ([3, 4], 2), ([5], 0), ([6], 1)]
    assert found.index(([3, 4], 2)) < found.index(([0, 1, 2], 3)) < found.index(([6], 1)) == 3
