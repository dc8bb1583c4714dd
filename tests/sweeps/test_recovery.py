"""Sweeps whose processes are interrupted or killed. A file holds one point back until the test lets it go."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import chanalg
from chanalg.api import Number, Query, registry, unregister

SCRIPT = """
import sys, time, pathlib
import chanalg
from chanalg.api import Number, Query
from chanalg.cli.main import main

@Query.define("held(x: number) -> number")
def held(evaluator, q, x):
    with open("calls", "a") as calls:
        print(x, file=calls)
    while x == 30 and pathlib.Path("hold").exists():
        time.sleep(0.05)
    return Number(x * x, 0, "exact")

chanalg.register(held)
main(["sweep", "held(x)", "--over", "x=0:39:40", "-o", "rows.csv", "-j", "2"])
"""


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def register():
    yield chanalg.register
    unregister(*registry().unpackaged())


@pytest.mark.parametrize("stop", ["kill", "ctrl-c"])
def test_a_stopped_sweep_resumes_without_repeating_work(stop, tmp_path):
    command, output, hold = [sys.executable, "-c", SCRIPT], tmp_path / "rows.csv", tmp_path / "hold"
    hold.touch()
    sweep = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        until(lambda: len(lines(output)) > 10 and "30" in lines(tmp_path / "calls"))
        workers = psutil.Process(sweep.pid).children()
        if stop == "kill":
            rival = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
            assert rival.returncode == 2 and "another sweep is writing" in rival.stderr
            sweep.kill()
        else:
            os.killpg(sweep.pid, signal.SIGINT)
        said = sweep.communicate(timeout=60)[1]
    finally:
        sweep.kill()
    assert stop == "kill" or (sweep.returncode == 130 and "Traceback" not in said)
    until(lambda: not any(map(alive, workers)))
    finished = {line.split(",")[0] for line in lines(output)[1:]}
    hold.unlink()
    (tmp_path / "calls").unlink()
    subprocess.run(command, cwd=tmp_path, check=True)
    assert lines(output)[1:] == [f"{x},{x * x}.0,0.0,exact,ok" for x in range(40)]
    assert sorted(lines(tmp_path / "calls")) == sorted({*map(str, range(40))} - finished)


def test_a_point_that_kills_its_worker_costs_only_its_row(register, tmp_path):
    (poison := tmp_path / "poison").touch()

    @Query.define("risky(x: number) -> number")
    def risky(evaluator, q, x):
        if x == 5 and poison.exists():
            os.kill(os.getpid(), signal.SIGKILL)
        return Number(1 / x, 0, "exact")

    register(risky)
    first = chanalg.sweep("risky(x)", {"x": range(12)}, jobs=2, output=tmp_path / "a.csv")
    statuses = [status.partition(":")[0] for status in first["status"]]
    assert statuses == ["error", *["ok"] * 4, "lost", *["ok"] * 6]
    poison.unlink()
    second = chanalg.sweep("risky(x)", {"x": range(12)}, jobs=2, output=tmp_path / "a.csv")
    assert [number.value for number in second["value"][1:]] == [1 / x for x in range(1, 12)]
    assert len(lines(tmp_path / "a.csv")) == 13


def test_a_dask_cluster_that_loses_a_worker_gives_the_serial_table(register, tmp_path):
    distributed = pytest.importorskip("distributed")
    fuse = str(tmp_path / "fuse")

    @Query.define("fused(x: number) -> number")
    def fused(evaluator, q, x):
        if x == 0.5 and Path(fuse).exists():
            os.unlink(fuse)
            os.kill(os.getpid(), signal.SIGKILL)
        return Number(x, 0, "exact")

    register(fused)
    source, over = "C(Potts(x)^★3) + fused(x)", {"x": "0:1:21", "q": [2, 3]}
    chanalg.sweep(source, over, jobs=1, output=tmp_path / "serial.csv")
    Path(fuse).touch()
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        chanalg.sweep(source, over, scheduler=cluster.scheduler_address, output=tmp_path / "dask.csv")
    assert not Path(fuse).exists()
    assert lines(tmp_path / "dask.csv") == lines(tmp_path / "serial.csv")
