"""What every benchmark shares: the C baseline, a stopwatch, and the table of targets."""

import functools
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")
BASELINE_SOURCE = Path(__file__).with_name("popdyn.c")


class Target(NamedTuple):
    """One row of the table. It is met when measured ≤ allowed and the answer was accurate enough."""

    work: str
    target: str
    measured: float
    allowed: float
    unit: str = "s"
    note: str = ""
    accurate: bool = True


class Baseline(NamedTuple):
    """Population dynamics in C after 1e8 samples: the time B, and C with its standard error."""

    seconds: float
    capacity: float
    standard_error: float


@functools.cache
def baseline(q: int, lam: float, degree: float, erasure: float = 1, poisson: bool = True) -> Baseline:
    """Run popdyn.c on (M ∘ Potts(lam))^★degree ★ EC(erasure)."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "popdyn")
        flags = ["-O3", "-march=native", "-ffast-math", f"-DQ={q}"]
        subprocess.run(["cc", *flags, BASELINE_SOURCE, "-o", program, "-lm"], check=True)
        arguments = [lam, "pois" if poisson else "reg", degree, erasure, 20000, 100, 4900, 1]
        printed = json.loads(subprocess.check_output([program, *map(str, arguments)]))
    return Baseline(printed["seconds"], *printed["C"])


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result of one call and its wall-clock seconds."""
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def peak_gibibytes() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20)


def report(targets: Iterable[Target]) -> None:
    """Print a Markdown table, a row as each is measured."""
    print("| Work | Target | Allowed | Measured | Ratio | Met | Note |\n|---|---|---|---|---|---|---|")
    for row in targets:
        ratio = row.measured / row.allowed
        met = "yes" if ratio <= 1 and row.accurate else "**no**"
        sizes = f"{row.allowed:.3g} {row.unit} | {row.measured:.3g} {row.unit}"
        print(f"| {row.work} | {row.target} | {sizes} | {ratio:.2f} | {met} | {row.note} |", flush=True)
