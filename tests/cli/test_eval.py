import csv
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import pytest
from click.testing import CliRunner

from chanalg.cli.main import main

CHANALG = str(Path(sys.executable).with_name("chanalg"))
HEADLINE = "(M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5)"


def run(*args, **options):
    return CliRunner().invoke(main, [*map(str, args)], catch_exceptions=False, **options)


def values(*args):
    result = run("eval", "--json", *args)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_map_reports_both_limits():
    result = run("eval", HEADLINE)
    assert result.exit_code == 0
    for words in ("q = 3, ", "from Id", "from Trivial", "0.6395317", "nats", "limits agree"):
        assert words in result.stdout
    [report] = values(HEADLINE)
    capacity = report["from_weak"]["measures"]["C"]
    assert abs(capacity["value"] - 0.63953176) <= capacity["error"] + 1e-8
    assert (report["kind"], report["agree"]["value"]) == ("map", True)


def test_a_weak_start_is_named():
    assert "Trivial is itself fixed" in run("eval", "BP(0.5, Pois(2))", "-q", 2).stdout


def test_a_channel_shows_its_atoms():
    assert "(8/9, 1/18, 1/18)" in run("eval", "Potts(1/2) ★ Potts(1/2)").stdout


def test_a_script_prints_one_object_for_each_value(tmp_path):
    script = tmp_path / "script"
    script.write_bytes("\ufeffA = EC(e)  # erasures\r\nC(A)\r\nSKL(A); A ≤ Trivial\r\n".encode())
    capacity, skl, verdict = values("-f", script, "--let", "e=1/4", "-q4", "--bits")
    assert (capacity["value"], capacity["unit"], capacity["q"]) == (pytest.approx(1.5), "bits", 4)
    assert skl["value"] == "inf"
    assert verdict["value"] is False


@pytest.mark.parametrize("text", ["-1/2", "-chi2(Potts(1/2))", "-f/4", "-q/6", "--1 - 3/2"])
def test_an_expression_may_start_with_a_minus(text):
    assert values(text, "-q", 3, "--let", "f=2")[0]["value"] == -0.5


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["Potts(2)"], "^"),
        ([], "give one expression"),
        (["a = 1"], "nothing to evaluate"),
        (["1", "--let", "a"], "NAME=EXPR"),
        (["1", "--tol", "0"], "tol must be"),
        (["1", "--tol"], "requires an argument"),
        (["1", "--engine", "steam"], "no engine named steam"),
        (["1", "--solver", "luck"], "no solver named luck"),
        (["1", "--tolerance", "1"], "No such option"),
        (["-f", "absent.txt"], "absent.txt"),
        (["1", "--plot", "a.png"], "cannot be plotted"),
        (["Id", "--plot", "a.doc"], ".svg"),
        (["Id", "--plot", "absent/a.png"], "no folder"),
        ([HEADLINE, "--save", "a.json"], "fix(f)"),
    ],
)
def test_bad_input_exits_2_before_any_result(args, cause):
    result = run("eval", *args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_missed_tolerance_prints_the_best_result_and_exits_3():
    result = run("eval", "C(EC(0.5))", "--tol", "1e-30", "--json")
    assert result.exit_code == 3 and "not reached" in result.stderr
    assert json.loads(result.stdout)["value"] == pytest.approx(math.log(3) / 2)


def test_an_undecided_verdict_is_null_and_exits_3():
    result = run("eval", "C(EC(0.5)) < log(3)/2", "--json")
    assert (result.exit_code, json.loads(result.stdout)["value"]) == (3, None)


def test_explain_shows_brackets_sharing_and_the_plan():
    shown = run("eval", "A = Potts(0.3)^★Pois(2); C(A ★ A ★ EC(0.5)) - 1", "--explain").stdout
    assert "%1 = Potts(0.3)^★Pois(2)" in shown and "%1 ★ %1" in shown
    assert "C of %" in shown.partition("plan:")[2]


def test_csv_and_save(tmp_path):
    [row] = csv.DictReader(run("eval", "EC(1/4)", "--csv", "--save", tmp_path / "a.json").stdout.splitlines())
    assert float(row["Pe"]) == pytest.approx(1 / 6)
    assert values(f'Pe(load("{tmp_path / "a.json"}"))')[0]["value"] == pytest.approx(1 / 6)


def test_plugins_are_listed_with_their_help():
    listing = run("plugins").stdout
    for words in ("channels:", "Potts(λ)", "measures:", "engines:", "lattice", "solvers:"):
        assert words in listing
    assert "erasure" in run("plugins", "EC").stdout
    assert "did you mean Potts" in run("plugins", "pots").stderr


def test_a_broken_command_spoils_no_other(with_plugin):
    env = with_plugin("1 / 0", "chanalg.commands", "extra:command")
    assert "sweep" in subprocess.check_output([CHANALG, "--help"], env=env, text=True)
    broken = subprocess.run([CHANALG, "extra", "--flag"], env=env, text=True, capture_output=True)
    assert (
        broken.returncode == 2 and "ZeroDivisionError" in broken.stderr and "Traceback" not in broken.stderr
    )


def test_a_narrow_encoding_gets_ascii_spellings():
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(
        [CHANALG, "eval", "λ = 0.5; SKL(Id ★ Id ∘ Potts(λ)^★1)"], env=env, capture_output=True
    )
    assert b"Id * Id @ Potts(lambda)" in done.stderr
    assert subprocess.check_output([CHANALG, "eval", "SKL(Id)"], env=env).startswith(b"inf nats")


def test_the_number_of_threads_changes_no_digit():
    command = [CHANALG, "eval", "--json", "C(fix(BP(0.5, Pois(5))))"]
    one, two = (subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": n}) for n in "12")
    assert one == two


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([CHANALG, "eval", "1; 2"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_an_exact_expression_imports_nothing_heavy():
    code = "from chanalg.cli.main import main; import sys; main(['eval', 'EC(1/2)'], standalone_mode=False)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code + "; print(*sys.modules)"], text=True
    ).split()
    assert "chanalg.language.session" in loaded
    assert not {"numba", "scipy", "rich", "matplotlib", "prompt_toolkit", "loky"} & set(loaded)


def test_slow_work_shows_progress_and_ctrl_c_exits_130(with_plugin):
    env = with_plugin()
    child = pexpect.spawn(CHANALG, ["eval", "forever()"], env=env, encoding="utf-8", timeout=60)
    child.expect("pondering.*25%")
    child.kill(signal.SIGINT)
    child.expect("interrupted")
    child.expect(pexpect.EOF)
    assert child.wait() == 130
