import csv
import json
import shlex
from pathlib import Path

import networkx
import pytest
from chanalg_plugins import sbm
from click.testing import CliRunner

from chanalg.cli.main import main

TRIANGLES = "=A1,Bo\nBo,Cy\nCy,=A1\nCy,Di\nDi,Ed\nEd,Flo\nFlo,Di\nBo,Bo\nCy,Bo\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("triangles.csv").write_text(TRIANGLES)


def run(command, status=0):
    result = CliRunner().invoke(main, ["sbm", *shlex.split(command)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def table(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_the_measured_accuracy_is_the_predicted_one():
    run("generate -n 50000 -q 3 -a 8.8 -b 1.6 -o e.txt.gz --labels t.csv --survey EC(0.95) --side s.txt")
    report = json.loads(
        run("detect e.txt.gz -q 3 -a 8.8 -b 1.6 --side s.txt --truth t.csv -o out.csv --json")
    )
    assert report["predicted_accuracy"]["value"] == pytest.approx(0.759, abs=0.002)
    assert report["accuracy_with_strangers"] == pytest.approx(0.759, abs=0.01)
    assert report["converged"] and report["detectable"] and not report["prediction_caveat"]
    truth = {row["node"]: row["label"] for row in table("t.csv")}
    found = table("out.csv")
    assert list(found[0]) == ["node", "label", "p_0", "p_1", "p_2"]
    assert report["accuracy"] == sum(truth[row["node"]] == row["label"] for row in found) / len(found)


def test_likelihoods_pass_through_a_file():
    run("generate -n 3000 -q 3 -d 6 --lambda -1/3 -o e.csv --labels t.txt --survey Potts(0.3) --side s.csv")
    report = json.loads(run("detect e.csv -q 3 -d 6 --lambda -1/3 --side s.csv --truth t.txt --json"))
    assert report["accuracy"] == pytest.approx(report["predicted_accuracy"]["value"], abs=0.03)


def test_a_continuous_survey_is_predicted_from_its_rows():
    sample = sbm.generate(50_000, 2, 3, 0.5, survey="Gaussian(1.5)")
    found = sbm.detect(sample, 2, 3, 0.5, side=sample.side)
    assert found.accuracy(sample.labels) == pytest.approx(found.predicted_accuracy.value, abs=0.008)


def test_two_triangles():
    report = run("detect triangles.csv -q 2 -o out.csv")
    assert "6 nodes (0 isolated), 7 edges" in report
    assert "loops 1, repeats 0, reverse edges 1" in report
    assert "no detectable structure" in report
    rows = table("out.csv")
    assert [row["node"] for row in rows] == ["'=A1", "Bo", "Cy", "Di", "Ed", "Flo"]
    assert "".join(row["label"] for row in rows) in ("000111", "111000")
    assert "1.0000 on 6 nodes" in run("detect triangles.csv -q 2 --truth out.csv")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("detect missing.txt -q 2", "missing.txt: No such file"),
        ("detect triangles.csv -q 2 -o triangles.csv", "overwritten"),
        ("detect triangles.csv -q 2 -o nowhere/out.csv", "cannot be written"),
        ("detect triangles.csv -q 2 --lambda 1/0", "not a decimal or a fraction"),
        ("detect triangles.csv -q 3 --lambda -0.7", "between -1/2 and 1"),
        ("generate -n 10 -q 2 -d 2 --lambda 0 -o e.txt --survey Id", "go together"),
    ],
)
def test_bad_input_exits_with_2_and_loses_nothing(command, cause):
    assert cause in run(command, status=2)
    assert [path.name for path in Path().iterdir()] == ["triangles.csv"]
    assert Path("triangles.csv").read_text() == TRIANGLES


def test_a_stray_name_does_not_become_a_node():
    Path("side.txt").write_text("Bo left\nEd right\nBob left\n")
    result = CliRunner().invoke(main, shlex.split("sbm detect triangles.csv -q 2 --side side.txt --json"))
    assert json.loads(result.stdout)["nodes"] == 6
    assert "no such node: Bob" in result.stderr


def test_side_information_restores_the_isolated_nodes_of_a_sparse_sample():
    run("generate -n 3000 -q 2 -d 0.5 --lambda 0.5 -o e.txt --survey Potts(0.5) --side s.csv")
    assert json.loads(run("detect e.txt -q 2 -d 0.5 --lambda 0.5 --side s.csv --json"))["nodes"] == 3000


def test_the_report_says_what_it_ignored_and_the_truth_may_be_an_attribute(monkeypatch, tmp_path):
    networkx.write_graphml(networkx.karate_club_graph().to_directed(), "club.graphml")
    monkeypatch.setenv("HOME", str(tmp_path))
    report = run("detect ~/club.graphml -q 2 --truth club")
    assert "weights, directions" in report and "0.9706 on 34 nodes" in report
    Path("path.txt").write_text("1 2\n2 3\n")
    assert "ignored" not in run("detect path.txt -q 2")


def test_likelihoods_keep_the_names_of_their_groups():
    Path("side.csv").write_text("node,p_2,p_1\nBo,0,1\nEd,1,0\n")
    run("detect triangles.csv -q 2 --side side.csv -o out.csv")
    assert {row["node"]: row["label"] for row in table("out.csv")}.items() >= {("Bo", "1"), ("Ed", "2")}
