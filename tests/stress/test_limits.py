"""Each stated limit from both sides, on the command line."""

import json
import math

import pytest
from click.testing import CliRunner
from scipy.integrate import quad

from chanalg.cli.main import main
from chanalg.common.errors import LimitError
from chanalg.sweeps.grid import Grid

SBM = "sbm generate -d 0.001 --lambda 0 -o edges.txt"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, script=None):
    return CliRunner().invoke(main, line.split(), input=script, catch_exceptions=False)


def awgn_capacity(snr):
    """Of the binary channel whose log-likelihood ratio has mean 2·snr and variance 4·snr."""

    def loss(z):
        return math.log1p(math.exp(-2 * snr - 2 * snr**0.5 * z)) * math.exp(-z * z / 2)

    return math.log(2) - quad(loss, -12, 12)[0] / math.sqrt(2 * math.pi)


@pytest.mark.parametrize(
    ("script", "limit", "truth"),
    [
        (lambda n: "7 #".ljust(n, "x"), 10**6, 7),
        (lambda n: "(" * n + "7" + ")" * n, 200, 7),
        (lambda n: "-" * n + "7", 200, 7),
        (lambda n: "7.".ljust(n + 1, "0"), 1000, 7),
        (lambda n: "7" + "^1" * n, 200, 7),
        (lambda n: "sqrt(" * n + "1" + ")" * n, 200, 1),
        (lambda n: f"q = {n}; C(EC(1/2))", 1024, math.log(1024) / 2),
        (lambda n: f"q = 2; C(Potts(1/20000)^★{n})", 10**9, awgn_capacity(2.5)),
        (lambda n: f"q = 2; C(Potts(1/20000)^★Pois({n}))", 10**9, awgn_capacity(2.5)),
        (lambda n: f"1e{n} / 1e308", 308, 1),
        (lambda n: f"1e-{n} * 1e300 * 1e300 * 1e300 * 1e100", 1000, 1),
    ],
    ids=["source", "brackets", "signs", "digits", "powers", "calls", "q", "looks", "mean", "large", "small"],
)
def test_the_limit_is_answered_and_one_more_is_refused(script, limit, truth):
    answer = json.loads(run("eval -f - --json", script(limit)).stdout)
    assert answer["value"] == pytest.approx(truth, abs=answer["error"] + 1e-8)
    refusal = run("eval -f -", script(limit + 1))
    assert (refusal.exit_code, refusal.stdout) == (2, "") and "limit" in refusal.stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sweep a --over a=0:1:10000001", "1e7 points"),
        ("sweep a+b --over a=0:1:10000000 --over b=0,1", "1e7 points"),
        ("sweep a --over a=0,1 -j 1025", "1024"),
        (f"{SBM} -n 2000 -q 1025", "1024"),
        (f"{SBM} -n {2**30} -q 2", "1,073,741,823"),
        (f"{SBM} -n {2**30 - 1} -q 2", "memory cap is 4 GiB"),
    ],
)
def test_too_much_is_refused_before_any_file_is_made(line, cause, tmp_path):
    refusal = run(line)
    assert refusal.exit_code == 2 and cause in refusal.stderr
    assert not list(tmp_path.iterdir())


def test_the_largest_grid_and_the_most_groups():
    assert Grid({"a": "0:1:10000", "b": "1:1000:1000"}).point(10**7 - 1) == (1, 1000)
    with pytest.raises(LimitError):
        Grid({"a": "0:1:10000", "b": range(1001)})
    assert run(f"{SBM} -n 20000 -q 1024 --labels labels.txt").exit_code == 0
    with open("labels.txt") as rows:
        assert {int(row.split()[1]) for row in rows} == set(range(1024))


@pytest.mark.parametrize(("reader", "cause"), [("Matrix", "not UTF-8"), ("load", "not a saved channel")])
def test_a_huge_file_of_another_kind_is_refused_unread(command, tmp_path, reader, cause):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(20 << 30)  # sparse: it takes no room
    done = command("eval", f'{reader}("huge")')
    (tmp_path / "huge").unlink()
    assert done.returncode == 2 and cause in done.stderr


def test_the_longest_chain_of_limits_is_answered():
    lines = ["A = EC(0.5)", *["A = fix(0.5·M + 0.5·A)"] * 200]
    result = run("eval -q 2 --memory 1e308 --json -f -", "\n".join([*lines, "chi2(A)"]))
    found = json.loads(result.output)
    assert found["value"] == pytest.approx(0.5, abs=found["error"])
    assert found["error"] < 1e-5
