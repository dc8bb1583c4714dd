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
