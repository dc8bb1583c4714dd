"""A measure that rests on posteriors under the range of floats costs a report that measure alone."""

import json
import math

import pytest

import chanalg

NEARLY_FROZEN = [("BP(NAE(5), Pois(52))", 2), ("BP(-1/4, Pois(14))", 5)]  # they freeze at 52.6 and 14.3


@pytest.mark.parametrize(("text", "q"), NEARLY_FROZEN)
def test_a_map_just_short_of_freezing_has_a_report(text, q):
    report = chanalg.evaluate(text, q=q)
    alone = chanalg.evaluate(f"C(fix({text}))", q=q)
    assert abs(report.from_id["C"].value - alone.value) <= report.from_id["C"].error + alone.error
    assert list(report.from_id.measures) == ["Pe", "C", "chi2", "Z"]
    assert report.agree.value is False
    assert "SKL is undecided" in str(report) and "SKL is undecided" in json.dumps(report.to_json())


def test_the_other_measures_of_a_tiny_flip_are_given():
    report = chanalg.evaluate("BSC(exp(-1000))")
    assert "SKL" not in report.measures and report["C"].value == pytest.approx(math.log(2), abs=1e-14)


def test_a_trajectory_leaves_the_cell_empty():
    table = chanalg.evaluate("trajectory(M ∘ BSC(0.1), 2, start=BSC(exp(-1000)))")
    assert table["SKL"][0] is None
    assert table["SKL"][1].value == pytest.approx(0.4 * math.log(9))


def test_a_sweep_keeps_the_rest_of_the_row():
    table = chanalg.sweep("BSC(exp(-x))", {"x": [1, 1000]})
    assert table["SKL"][1] is None and table["C"][1].value == pytest.approx(math.log(2))
    assert list(table["status"]) == ["ok", "undecided"]


def test_a_decoding_trajectory_has_skl_for_as_long_as_floats_hold_it():
    table = chanalg.evaluate("trajectory(LDPC(3, 6, BSC(0.03)), 16, start=Trivial)")
    known = [number.value for number in table["SKL"] if number is not None]
    assert 5 <= len(known) < 17 and known == sorted(known)
    assert table["C"][-1].value == pytest.approx(math.log(2))


def test_each_member_of_a_system_follows_its_own_erasure_recursion():
    system = "(A, B) ↦ (0.5·B^★Pois(2) + 0.5·EC(0.9), 0.7·A^★Pois(3) + 0.3·Trivial)"
    table, first, second = chanalg.evaluate(f"trajectory({system}, 12)", q=2), 0, 0
    for depth in range(13):
        for member, erased in enumerate((first, second)):
            number = table["Z"][2 * depth + member]
            assert table["member"][2 * depth + member] == member
            assert abs(number.value - erased) <= number.error + 1e-15
        first, second = 0.5 * math.exp(2 * second - 2) + 0.45, 0.7 * math.exp(3 * first - 3) + 0.3
