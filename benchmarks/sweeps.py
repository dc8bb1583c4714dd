"""Sweeps as whole processes: a 40 × 40 grid on two cores, the gain from the second core, and memory."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Target, baseline, report

FIXED_POINT = "C(fix(BP(lam, Pois(d), EC(0.5))))"


class Run(NamedTuple):
    seconds: float
    mebibytes: float  # the peak of the largest process
    rows: int
    answered: int


def sweep(expression: str, across: int, up: int, jobs: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "rows.csv")
        grid = ["--over", f"lam=0.05:0.8:{across}", "--over", f"d=1:10:{up}"]
        options = ["-q", "3", "--tol", "1e-6", "-j", str(jobs), "-o", str(output)]
        command = [str(Path(sys.executable).with_name("chanalg")), "sweep", expression, *grid, *options]
        start = time.perf_counter()
        _, _, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
        seconds = time.perf_counter() - start
        statuses = [row["status"] for row in csv.DictReader(output.read_text("utf-8").splitlines())]
    return Run(seconds, usage.ru_maxrss / 1024, len(statuses), statuses.count("ok"))


def targets(side: int = 40) -> Iterator[Target]:
    sweep(FIXED_POINT, 2, 2, 1)  # any compiling is done before the clock starts
    allowed = 2 * baseline(3, 0.5, 5, 0.5).seconds
    two, one = sweep(FIXED_POINT, side, side, 2), sweep(FIXED_POINT, side, side, 1)
    yield Target(
        f"sweep, {side} × {side}, q=3, C to 1e-6, two processes",
        "2 B",
        two.seconds,
        allowed,
        note=f"{two.answered} of {two.rows} points reach 1e-6",
        accurate=two.answered == two.rows,
    )
    gain = f"{one.seconds / two.seconds:.2f} times as fast"
    yield Target(
        "the same, against one process", "1.7 times as fast", two.seconds, one.seconds / 1.7, note=gain
    )
    large = sweep(FIXED_POINT, 10 * side, side, 2)
    yield Target(
        "peak memory of a process at ten times the points",
        "flat: within 10%",
        large.mebibytes,
        1.1 * two.mebibytes,
        "MiB",
    )


if __name__ == "__main__":
    report(targets(*map(int, sys.argv[1:])))
