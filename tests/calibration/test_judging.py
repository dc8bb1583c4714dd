"""The calibration itself: it sees each kind of fault, and its cases can be repeated."""

import json
import math
import shlex

import calibration
import pytest
from cases.families import draw_case, family_of
from cases.judging import Case, Question, Status, compare, judge, near, no_answer, same_as, verdict
from click.testing import CliRunner
from oracles.estimates import Estimate

from chanalg import Number
from chanalg.cli.evaluate import evaluate


@pytest.mark.parametrize(
    ("number", "status", "miss"),
    [
        (Number(0.5 + 1e-9, 2e-9, "lattice"), Status.RIGHT, 0.5),
        (Number(0.5 + 4e-9, 2e-9, "lattice"), Status.OUTSIDE, 2),
        (Number(0.5 + 1e-9, 0, "exact"), Status.OUTSIDE, math.inf),
        (Number(0, 1e-9, "lattice"), Status.WRONG, 5e8),
        (Number(math.inf, 0, "exact"), Status.WRONG, math.inf),
        (Number(0.5, 0.1, "population"), Status.WIDE, 0),
        (Number(0.5, 1e-9, "lattice", lower=0.51, upper=0.6), Status.WRONG, 0),
        (Number(math.nan, 1e-9, "lattice"), Status.CRASH, 0),
    ],
)
def test_a_number_is_judged(number, status, miss):
    finding = compare(number, Estimate(0.5), widest=1e-6)
    assert (finding.status, finding.miss) == (status, pytest.approx(miss, rel=1e-5))


def spin(question, found):
    while True:
        pass


@pytest.mark.parametrize(
    ("text", "expect", "beyond", "status"),
    [
        ("Trivial ≤ Id", verdict(False), None, Status.WRONG),
        ("Trivial ≤ Id", verdict(False), "a limit", Status.WRONG),
        ("C(Potts(2))", near(Estimate(0)), None, Status.REFUSED),
        ("C(Potts(2))", near(Estimate(0)), "a limit", Status.DECLINED),
        ("C(Id)", same_as("C(Potts(2))"), None, Status.REFUSED),
        ("C(Id)", same_as("C(Trivial)"), None, Status.WRONG),
        ("C(Id)", no_answer, None, Status.WRONG),
        ("C(Id)", lambda question, found: 1 / 0, "a limit", Status.CRASH),
    ],
)
def test_a_case_is_judged(text, expect, beyond, status):
    assert judge(Case(Question(text, 3), expect, beyond)).status == status


def test_a_case_that_never_ends_is_a_crash():
    Question("1", 3).ask()  # so that the interruption comes in no import
    assert judge(Case(Question("1", 3), spin), patience=0.1).status == Status.CRASH


def test_a_case_depends_only_on_its_seed_and_index():
    def commands(seed, indices):
        return [str(draw_case(family_of(seed, index), seed, index).question) for index in indices]

    assert commands(1, [2, 1, 0]) == commands(1, [0, 1, 2])[::-1] != commands(2, [2, 1, 0])


def test_a_question_prints_as_a_command_with_the_same_answer():
    question = Question("C(Potts(-0.3)^★2)", 3, {"bounds": True, "tol": 1e-3, "seed": 4})
    _, _, *arguments = shlex.split(str(question))
    printed = json.loads(CliRunner().invoke(evaluate, [*arguments, "--json"]).stdout)
    assert printed["value"] == question.ask().value


def test_a_run_resumes_from_a_file_that_was_cut_short(tmp_path):
    results, jobs = tmp_path / "results.jsonl", calibration.jobs(3, 1, ["operators"])
    first, _ = calibration.run_all(jobs[:2], results=results)
    results.write_text(results.read_text(encoding="utf-8")[:-20], encoding="utf-8")
    outcomes = calibration.run_all(jobs, results=results)
    assert outcomes[0] == first
    assert [outcome.job for outcome in calibration.read_outcomes(results)] == jobs
