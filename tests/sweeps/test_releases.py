"""Sweeps that release 0.2.0 wrote. The folder beside this file holds its own outputs and records."""

import csv
import json
import math
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import chanalg
from chanalg.cli.main import main
from chanalg.sweeps import task

OLD, NEW = "chanalg 0.2.0", "chanalg 7.0"
CURVE = ["C(EC(x))", "--over", "x=0:1:5"]
CHANNEL = ['Matrix("matrix.csv") * EC(x)', "--over", "x=0.25,0.5,1", "--bits"]
TINY = ["Z(BSC(exp(-t)))", "BSC(exp(-t)) <= BSC(0.01)", "--over", "t=2,10,40", "--bounds"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("release-0.2.0"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(task, "_release", lambda: "7.0")


def command(*args):
    return CliRunner().invoke(main, ["sweep", "-j1", *args], catch_exceptions=False)


def contents(name):
    return [Path(name + suffix).read_bytes() for suffix in ("", ".sweep")]


def rows(name):
    lines = Path(name).read_text("utf-8").splitlines()
    return list(csv.DictReader(lines) if name.endswith(".csv") else map(json.loads, lines))


@pytest.mark.parametrize(
    ("name", "args"), [("curve.csv", CURVE), ("channel.csv", CHANNEL), ("tiny.jsonl", TINY)]
)
def test_a_finished_sweep_is_plotted_untouched_and_named_as_old(name, args):
    before = contents(name)
    result = command(*args, "-o", name, "--plot", "figure.svg")
    assert result.exit_code == 0 and f"rows were computed by {OLD}" in result.stderr
    assert contents(name) == before and OLD in Path("figure.svg").read_text("utf-8")


@pytest.mark.parametrize("name", ["partial.csv", "partial.jsonl"])
def test_a_resumed_sweep_says_which_release_computed_each_row(name):
    old = rows(name)
    for _ in range(2):
        result = command(*CURVE, "-o", name)
        assert result.exit_code == 0 and f"3 of 5 rows were computed by {OLD}" in result.stderr
        assert rows(name)[:3] == [row | {"computed by": OLD} for row in old]
        assert [row["computed by"] for row in rows(name)[3:]] == [NEW, NEW]
    expected = [(1 - x / 4) * math.log(3) for x in range(5)]
    assert [float(row["value"]) for row in rows(name)] == pytest.approx(expected)


def test_a_mixed_file_cut_at_any_byte_never_renames_a_row():
    command(*CURVE, "-o", "partial.csv")
    whole = Path("partial.csv").read_bytes()
    for length in range(1, len(whole), 23):
        Path("partial.csv").write_bytes(whole[:length])
        assert command(*CURVE, "-o", "partial.csv").exit_code == 0
        kept = min(max(whole[:length].count(b"\n") - 1, 0), 3)
        assert [row["computed by"] for row in rows("partial.csv")] == [OLD] * kept + [NEW] * (5 - kept)


def test_old_cells_keep_their_bytes_and_a_float_matrix_is_recognised():
    old = Path("negative.csv").read_text().splitlines()
    result = command('-C(Matrix("floats.csv") * EC(exp(-t)))', "--over", "t=1,2,3,4", "-o", "negative.csv")
    assert result.exit_code == 0 and old[1].startswith("1,-0.")
    assert Path("negative.csv").read_text().splitlines()[1:4] == [f"{line},{OLD}" for line in old[1:]]


def test_python_sweeps_open_with_their_release():
    over = {"x": [0, 0.25, 0.5]}
    with pytest.warns(UserWarning, match=OLD):
        built = chanalg.sweep(lambda x: chanalg.chi2(chanalg.Potts(x) ** 2), over, q=4, output="python.csv")
        bound = chanalg.sweep("C(A @ Potts(x))", over, A=chanalg.evaluate("EC(0.5)"), output="bound.csv")
    assert built["computed by"] == bound["computed by"] == [OLD] * 3 and OLD in repr(built)
    assert built["value"][2].value == pytest.approx(17 / 14)
    with pytest.raises(chanalg.InputError, match="different sweep"):
        chanalg.sweep("C(A @ Potts(x))", over, A=chanalg.evaluate("EC(0.4)"), output="bound.csv")


def test_rows_that_a_full_disk_spoiled_are_computed_again():
    assert all("OSError" in row["status"] for row in rows("failed.csv"))
    args = ["C(fix(BP(0.6, Pois(d))))", "-q2", "--engine", "population", "--over", "d=4,5"]
    assert command(*args, "-o", "failed.csv").exit_code == 0
    assert [(row["status"], row["computed by"]) for row in rows("failed.csv")] == [("ok", NEW)] * 2


def test_another_sweep_is_still_refused():
    assert "another bits" in command(*CURVE, "--bits", "-o", "curve.csv").stderr
    assert "another expression" in command("Z(EC(x))", *CURVE[1:], "-o", "curve.csv").stderr
    Path("matrix.csv").write_text("0.5,0.5\n0.3,0.7\n")
    assert "another input channel" in command(*CHANNEL, "-o", "channel.csv").stderr


def test_a_later_format_is_refused():
    Path("curve.csv.sweep").write_text('{"format": 99, "version of chanalg": "9.0"}\n')
    result = command(*CURVE, "-o", "curve.csv")
    assert result.exit_code == 2 and "chanalg 9.0" in result.stderr
