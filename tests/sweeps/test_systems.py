"""Sweeps on systems that lack something: locks, semaphores, a shell that expands ~, or workers."""

import errno
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from click.testing import CliRunner

import chanalg
from chanalg.api import InputError, Number, Query, registry, unregister
from chanalg.cli.main import main
from chanalg.sweeps import cluster, placement, task

LOCAL = {"host": "127.0.0.1", "dashboard_address": None}


def failing(number):
    def fail(*args):
        raise OSError(number, os.strerror(number))

    return fail


def values(table):
    return [number.value for number in table["value"]]


@pytest.fixture
def define():
    def add(function):
        def query(evaluator, q, x):
            return Number(function(evaluator, x), 0, "exact")

        chanalg.register(Query.define("probe(x: number) -> number")(query))

    yield add
    unregister(*registry().unpackaged())


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EINVAL])
def test_a_file_system_without_locks_syncs_or_modes(number, tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.lockf", failing(number))
    monkeypatch.setattr("os.fsync", failing(errno.ENOSYS))
    monkeypatch.setattr(Path, "chmod", failing(errno.EPERM))
    output = tmp_path / "a.csv"
    chanalg.sweep("x^2", {"x": range(4)}, jobs=1, output=output)
    header, *rows = output.read_text().splitlines(keepends=True)
    output.write_text("".join([header, rows[3], rows[1]]))
    assert values(chanalg.sweep("x^2", {"x": range(4)}, jobs=1, output=output)) == [0, 1, 4, 9]
    assert output.read_text() == "".join([header, *rows])


def test_without_locks_a_second_writer_spoils_no_row(define, tmp_path, monkeypatch):
    monkeypatch.setattr("fcntl.lockf", failing(errno.ENOSYS))
    output = tmp_path / "a.csv"

    def with_a_rival(evaluator, x):
        with output.open("a") as file:
            print("3,3.0,0.0,exact,ok", file=file)
        return x

    define(with_a_rival)
    assert values(chanalg.sweep("probe(x)", {"x": range(4)}, jobs=1, output=output)) == [0, 1, 2, 3]
    assert output.read_text().splitlines()[1:] == [f"{x},{x}.0,0.0,exact,ok" for x in range(4)]


def test_a_system_without_semaphores_uses_one_process(monkeypatch):
    monkeypatch.setattr(placement, "Processes", failing(errno.ENOSYS))
    with pytest.warns(UserWarning, match="one process"):
        assert values(chanalg.sweep("x^2", {"x": range(3)}, jobs=2)) == [0, 1, 4]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    (home / "a.chan").write_text("Potts(x)")
    table = chanalg.sweep("x", {"x": range(3)}, jobs=1, output="~/a.csv")
    table.plot("~/a.svg").savefig("~/b.svg")
    table.export("~/a.tex")
    for line in (
        "sweep --file=~/a.chan --over x=0,1 -j1 --output=~/c.csv --plot=~/c.svg",
        "eval -f ~/a.chan --let x=0.5 --save ~/d.json --plot ~/d.svg",
        "eval Id --save ~no-such-user.json",
    ):
        assert CliRunner().invoke(main, line.split(), catch_exceptions=False).exit_code == 0
    made = "a.chan a.csv a.csv.sweep a.svg a.tex b.svg c.csv c.csv.sweep c.svg d.json d.svg"
    assert sorted(os.listdir(home)) == made.split()
    assert sorted(os.listdir(tmp_path)) == ["home", "~no-such-user.json"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        chanalg.sweep("x", {"x": [1]}, output=tmp_path / "missing" / "a.csv")


def test_only_failures_of_the_machine_are_tried_again(define, tmp_path):
    def unreadable():
        try:
            raise FileNotFoundError
        except OSError:
            raise InputError("cannot read a.csv") from None

    def raising(error):
        def fail():
            raise error

        return fail

    over_cap = chanalg.ComputeError("it needs 5 GiB, over the cap of 4 GiB")
    faults = [
        failing(errno.EFBIG),
        unreadable,
        *map(raising, [MemoryError(), over_cap, InputError("too big")]),
    ]
    calls = []

    def once(evaluator, x):
        calls.append(int(x))
        return faults[int(x)]() if calls.count(x) == 1 else x

    define(once)
    first, second = (
        chanalg.sweep("probe(x)", {"x": range(5)}, jobs=1, output=tmp_path / "a.csv") for _ in "12"
    )
    assert all(status.startswith("error: ") for status in first["status"])
    assert second["status"] == [*["ok"] * 4, "error: too big"] and calls == [0, 1, 2, 3, 4, 0, 1, 2, 3]


@pytest.mark.parametrize("lacking", ["release", "plugin"])
def test_a_worker_with_another_installation_writes_no_row(lacking, define, tmp_path, monkeypatch):
    class Unlike(ThreadPoolExecutor):
        def submit(self, *args):
            if lacking == "release":
                monkeypatch.setattr(task, "_release", lambda: "0.0")
            else:
                unregister("probe")
            return super().submit(*args)

    define(lambda evaluator, x: x)
    with Unlike(1) as executor, pytest.raises(chanalg.ComputeError, match="a worker has"):
        chanalg.sweep("probe(x)", {"x": [1]}, executor=executor, output=tmp_path / "a.jsonl")
    assert not (tmp_path / "a.jsonl").read_text()


def test_a_worker_ends_with_its_parent_though_getppid_never_changes():
    worker = "import os, sys, time; from chanalg.sweeps import pools; parent = int(sys.argv[1])\n"
    worker += "os.getppid = lambda: parent; pools._serve(parent); print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        child = subprocess.Popen([sys.executable, "-c", worker, str(parent.pid)], stdout=subprocess.PIPE)
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(1)
            parent.kill()
            assert child.wait(60) == 1
        finally:
            child.kill()


def test_dask_workers_plan_within_their_memory_and_threads(define, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)

    def limits(evaluator, x):
        import numba

        return evaluator.settings.memory if x else numba.config.NUMBA_NUM_THREADS

    define(limits)
    options = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": "2GiB", "local_directory": tmp_path}
    with distributed.LocalCluster(**options, **LOCAL) as local:
        threads, memory = values(chanalg.sweep("probe(x)", {"x": [0, 1]}, scheduler=local.scheduler_address))
    assert threads == 1 and 1 < memory < 0.8 * 2


def test_a_sweep_says_that_it_waits_for_workers(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_PATIENCE_SECONDS", 0)
    said = []
    options = {"n_workers": 0, "threads_per_worker": 1, "local_directory": tmp_path}
    with distributed.LocalCluster(**options, **LOCAL) as local:

        def start_one(message, **_):
            said.append(message)
            threading.Thread(target=local.scale, args=[1]).start()

        monkeypatch.setattr(cluster, "warnings", type("Warnings", (), {"warn": start_one}))
        assert values(chanalg.sweep("x^2", {"x": [2, 3]}, scheduler=local.scheduler_address)) == [4, 9]
    assert "waiting for dask workers" in said[0]
