import csv
import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

import chanalg
from chanalg.cli.main import main


def command(*args):
    return CliRunner().invoke(main, ["sweep", "-j1", *map(str, args)], catch_exceptions=False)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_a_grid_with_q_matches_the_closed_form(tmp_path):
    output = tmp_path / "a.csv"
    result = command(
        "chi2(A)", "--let", "A=Potts(lam)", "--over", "lam=-1/3:1:5", "--over", "q=2,4", "-o", output
    )
    assert (result.exit_code, result.stdout) == (0, "")
    assert list(rows(output)[0]) == ["lam", "q", "value", "error", "method", "status"]
    expected = [(q - 1) * lam**2 for lam in np.linspace(-1 / 3, 1, 5) for q in (2, 4)]
    assert [float(row["value"]) for row in rows(output)] == pytest.approx(expected)


def test_a_point_is_its_simplest_rational():
    table = chanalg.sweep("SKL(Potts(lam))", {"lam": [-1 / 3]}, q=4)
    assert table["value"][0].value == math.inf


def test_a_failed_point_is_a_row_that_says_why(tmp_path):
    output = tmp_path / "a.jsonl"
    result = command(
        "C(EC(x))", "Potts(x/2) <= Potts(0.6)", "--over", "x=0.5,1.5", "-o", output, "--bits", "-q2"
    )
    good, bad = map(json.loads, output.read_text().splitlines())
    assert result.exit_code == 3 and "bits" in result.stderr
    assert (good["C(EC(x))"], good["Potts(x/2) <= Potts(0.6)"], good["status"]) == (
        pytest.approx(0.5),
        True,
        "ok",
    )
    assert (bad["C(EC(x))"], bad["Potts(x/2) <= Potts(0.6)"]) == (None, False)
    assert "between 0 and 1" in bad["status"]


def test_channels_maps_and_bounds_have_columns(tmp_path):
    table = chanalg.sweep("BP(0.3, Pois(2), EC(e))", {"e": [0.5]}, q=2)
    alone = chanalg.evaluate("BP(0.3, Pois(2), EC(0.5))", q=2)
    assert table["C_from_weak"][0].value == alone.from_weak["C"].value and table["agree"][0].value
    [number] = chanalg.sweep("EC(e)", {"e": [0.5]}, bounds=True, output=tmp_path / "a.csv")["C"]
    assert number.lower <= math.log(3) / 2 <= number.upper and (number.unit, number.q) == ("nats", 3)


def test_a_missed_tolerance_is_a_status():
    assert chanalg.sweep("C(EC(e))", {"e": [0.5]}, tol=1e-30)["status"] == ["short of tol"]


def test_python_values_reach_other_processes():
    limit = chanalg.evaluate("fix(BP(0.6, Pois(4)))", q=2)
    table = chanalg.sweep(
        lambda lam: chanalg.chi2(limit @ chanalg.Potts(lam)), {"lam": np.arange(4) / 4}, jobs=2
    )
    expected = [limit["chi2"].value * lam**2 for lam in table["lam"]]
    assert [number.value for number in table["value"]] == pytest.approx(expected, abs=1e-7)


def test_the_order_of_work_changes_nothing():
    source, degrees = "C(fix(BP(0.5, Pois(d))))", [2, 3.5, 5, 8]
    forwards = chanalg.sweep(source, {"d": degrees}, q=2, jobs=1)
    with ThreadPoolExecutor(1) as executor:
        backwards = chanalg.sweep(source, {"d": degrees[::-1]}, q=2, executor=executor)
    assert forwards["value"] == backwards["value"][::-1]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["C(Id)", "--over", "x=1,2"], "never used"),
        (["x = 1; x", "--over", "x=1,2"], "never used"),
        (["C(BSC(0.1))", "--over", "q=2,3"], "never used"),
        (["x", "--over", "x=1,2", "--let", "x=3"], "both swept"),
        (["x", "--over", "x=1,2", "--over", "x=3"], "twice"),
        (["x", "--over", "x=1,1"], "twice"),
        (["C(Id)", "--over", "prior=0.1,0.2"], "never used"),
        (["C(Id)", "--over", "q=2,3", "--prior", "0.1,0.9"], "both swept"),
        (["x", "--over", "x=0:1"], "LOW:HIGH:COUNT"),
        (["x", "--over", "x=0:1:0.1"], "whole number"),
        (["x", "--over", "x=0:1:1e12"], "limit"),
        (["x", "--over", "x=Id"], "not a finite number"),
        (["C(Id)", "--over", "q=2:3:3"], "whole number"),
        (["C(Pots(x))", "--over", "x=0:1:3"], "did you mean Potts"),
        (["value", "--over", "value=1,2"], "two columns"),
        (["x", "--over", "x=1,2", "--plot", "a.doc"], ".png"),
        (["x", "--over", "x=1,2", "--scheduler", "here"], "either"),
    ],
)
def test_bad_input_is_refused_before_a_file_is_made(args, cause, tmp_path):
    result = command(*args, "-o", tmp_path / "a.csv")
    assert result.exit_code == 2 and cause in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("change", [["-q", 4], ["--tol", 1e-3], ["--bits"], ["--let", "y=2"], ["2*x"]])
def test_another_sweep_is_refused(change, tmp_path):
    output, args = tmp_path / "a.csv", ["C(EC(x))", "--over", "x=0:1:3"]
    command(*args, "-o", output)
    before = output.read_bytes()
    result = command(*args, *change, "-o", output)
    assert result.exit_code == 2 and "different sweep" in result.stderr
    assert output.read_bytes() == before and command(*args, "-o", output).exit_code == 0


def test_a_changed_input_file_makes_another_sweep(tmp_path):
    matrix, output = tmp_path / "matrix.csv", tmp_path / "a.csv"
    args = [f'C(Matrix("{matrix}") * EC(x))', "--over", "x=0.5,1", "-o", output]
    matrix.write_text("0.5,0.5\n0.2,0.8\n")
    assert command(*args).exit_code == 0
    matrix.write_text("0.5,0.5\n0.125,0.875\n")
    assert "different sweep" in command(*args).stderr


def test_a_strange_file_is_left_alone(tmp_path):
    (output := tmp_path / "a.csv").write_text("my own data\n")
    assert command("x", "--over", "x=1,2", "-o", output).exit_code == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my own data\n"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_file_cut_at_any_byte_is_completed(name, tmp_path):
    output = tmp_path / name
    chanalg.sweep("C(EC(x))", {"x": "0:1:3"}, output=output, jobs=1)
    whole = output.read_bytes()
    for length in range(0, len(whole), 7):
        output.write_bytes(whole[:length])
        chanalg.sweep("C(EC(x))", {"x": "0:1:3"}, output=output, jobs=1)
        assert output.read_bytes() == whole
