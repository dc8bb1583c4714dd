"""A machine that is short of disk, or takes away a stream or a worker. A cap on file size fills the disk."""

import os
import resource
import subprocess
import sys

import pytest

SWEEP = "sweep log(a) --over a=1:40:40 -j 1 -o".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("eval Potts(1/2)**9 --save", "channel.json"),
        ("eval Potts(1/2)**9 --save", "channel.csv"),
        ("eval Potts(1/2) --plot", "figure.svg"),
        ("sbm generate -n 1000 -q 2 -d 3 --lambda 0 -o", "edges.txt.gz"),
        ("repl", "work.chan"),
    ],
)
def test_a_full_disk_leaves_the_old_file(command, tmp_path, line, name):
    (folder := tmp_path / "disk").mkdir()
    (folder / name).write_text("old")
    typed = f"a = {'1 + ' * 100}1\n:save! {name}\n"
    done = command(*line.split(), *[name] * (line != "repl"), room=200, cwd=folder, input=typed)
    assert done.returncode == 2 and f"cannot write {name}" in done.stderr
    assert {path.name: path.read_text() for path in folder.iterdir()} == {name: "old"}


def test_a_sweep_goes_on_after_a_full_disk(command, tmp_path):
    assert command(*SWEEP, "whole.csv").returncode == 0
    record, rows = ((tmp_path / name).read_bytes() for name in ("whole.csv.sweep", "whole.csv"))
    for room in (len(record) - 5, len(rows) - 5):
        done = command(*SWEEP, "cut.csv", room=room)
        assert done.returncode == 2 and "cannot write cut.csv" in done.stderr
    assert command(*SWEEP, "cut.csv").returncode == 0
    assert (tmp_path / "cut.csv").read_bytes() == rows
    assert (tmp_path / "cut.csv.sweep").read_bytes() == record


@pytest.mark.parametrize("line", ["--help", "eval Id"])
def test_output_to_a_full_disk_is_an_error(command, tmp_path, line):
    with open(tmp_path / "output", "w") as output:
        done = command(*line.split(), room=0, stdout=output)
    assert done.returncode == 2 and done.stderr.startswith("error: ")


@pytest.mark.parametrize("line", ["--help", "repl", "sbm generate -n 99 -q 2 -d 3 --lambda 0 -o /dev/stdout"])
def test_a_closed_pipe_is_quiet(command, line):
    reader, writer = os.pipe()
    os.close(reader)
    done = command(*line.split(), stdout=writer, input="1\n")
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_home_that_cannot_be_written(command, tmp_path):
    (home := tmp_path / "home").touch()  # not even root can make a folder inside a file
    names = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "NUMBA_CACHE_DIR")
    done = command("repl", input="36 * chi2(Potts(1/2)**2)\n", env=dict.fromkeys(names, str(home)))
    assert (done.returncode, done.stderr) == (0, "") and "29  (q = 3, exact)" in done.stdout


def test_a_point_that_kills_a_forked_worker_costs_only_its_row(tmp_path):
    program = """
import os, chanalg
from chanalg.api import Number, Query

@Query.define("risky(x: number) -> number")
def risky(evaluator, q, x):
    return os._exit(1) if x == 3 else Number(x, 0, "exact")

chanalg.register(risky)
print(*(status[:4] for status in chanalg.sweep("risky(x)", {"x": range(6)}, jobs=2)["status"]))
"""
    alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # a process with other threads is not forked
    done = subprocess.run(
        [sys.executable, "-c", program], env=alone, capture_output=True, text=True, timeout=120
    )
    assert (done.stdout, done.stderr) == ("ok ok ok lost ok ok\n", "")


def test_compiled_code_that_cannot_be_cached_still_runs_and_is_never_stale(tmp_path):
    source = tmp_path / "kernel.py"
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}

    def run(room=resource.RLIM_INFINITY):
        def cap():
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

        return int(subprocess.check_output([sys.executable, source], env=env, preexec_fn=cap))

    program = (
        "from chanalg.api.engines import compiled\n@compiled()\ndef f(x):\n    return x + {}\nprint(f(0))\n"
    )
    source.write_text(program.format(1))
    assert run() == 1
    source.write_text(program.format(200))
    assert run(room=4096) == run() == 200  # there is room for the index, and none for the code
    for cached in (tmp_path / "cache").rglob("*.nbc"):
        cached.write_bytes(cached.read_bytes()[:100])
    assert run() == 200
