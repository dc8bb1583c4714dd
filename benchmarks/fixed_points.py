"""Fixed points on the lattice beside population dynamics in C: time against true error, and start-up."""

import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness import Target, baseline, peak_gibibytes, report, timed

import chanalg

PROGRAM = str(shutil.which("chanalg", path=Path(sys.executable).parent))
HEADLINE = "(M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5)"


class Model(NamedTuple):
    """(M ∘ Potts(lam))^★Pois(degree) ★ EC(erasure), measured to `tol` in B/`factor`."""

    q: int
    lam: float
    degree: float
    erasure: float
    tol: float
    factor: float
    measure: str = "C"


SMALL = [
    Model(2, 0.6, 5, 1, 1e-10, 1000),
    Model(2, 0.3, 4, 0.5, 1e-10, 1000),
    Model(3, 0.5, 5, 1, 1e-10, 300),
    Model(3, 0.3, 4, 0.5, 1e-10, 300),
    Model(3, -0.4, 8, 1, 1e-10, 300),
    Model(4, 0.45, 6, 1, 1e-8, 80),
    Model(4, -0.25, 20, 0.9, 1e-8, 80),
]
LARGE = [
    Model(5, 0.4, 7, 1, 1e-7, 10),
    Model(3, 0.3, 4, 0.5, 1e-7, 20, "Pe"),
    Model(4, 0.45, 6, 1, 1e-6, 5, "Pe"),
]


def fixed_point(model: Model, calls: int) -> Target:
    """Each timed call has a text and a λ of its own, so that nothing about the model is cached."""
    q, lam, degree, erasure, tol, factor, name = model

    def measured(lam: float, tol: float = tol) -> chanalg.Number:
        survey = f" ★ EC({erasure})" * (erasure < 1)
        return chanalg.evaluate(f"{name}(fix((M ∘ Potts({lam:.6f}))^★Pois({degree}){survey}))", q=q, tol=tol)

    peer, rng = baseline(q, lam, degree, erasure), random.Random(0)
    found = measured(lam)
    runs = [timed(lambda: measured(lam + rng.uniform(-0.005, 0.005))) for _ in range(calls)]
    note = f"± {found.error:.0e} in B = {peer.seconds:.1f} s"
    if name == "C":
        note += f"; the baseline is off by {abs(peer.capacity - found.value):.0e}"
    if name == "C" and q < 7:
        note += f", and a finer run by {abs(found.value - measured(lam, tol / 10).value):.0e}"
    return Target(
        f"fixed point, q={q}, λ={lam}, Pois({degree}){f', EC({erasure})' * (erasure < 1)}, {name} to {tol:g}",
        f"B/{factor}" if factor > 1 else f"{1 / factor:g} B",
        statistics.median(seconds for _, seconds in runs),
        peer.seconds / factor,
        note=note,
        accurate=all(number.error <= tol for number, _ in runs),
    )


def process_seconds(*command: str, runs: int = 15, **variables: str) -> float:
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}
    run = lambda: subprocess.run(command, env=environment, check=True, capture_output=True)  # noqa: E731
    return statistics.median(timed(run)[1] for _ in range(runs))


def start_up() -> Iterator[Target]:
    numpy = process_seconds(sys.executable, "-c", "import numpy")
    for work, text, factor in [("an exact expression", "Potts(1/2)^★2", 2.5), ("the headline", HEADLINE, 9)]:
        seconds = process_seconds(PROGRAM, "eval", text)
        yield Target(f"`chanalg eval`, {work}", f"{factor} × `import numpy`", seconds, factor * numpy)
    for work, arguments in [
        ("the headline", [HEADLINE]),
        ("q=8, compiling", ["-q", "8", f"C(fix({HEADLINE}))"]),
    ]:
        with tempfile.TemporaryDirectory() as empty:
            seconds = process_seconds(
                PROGRAM, "eval", *arguments, runs=1, NUMBA_CACHE_DIR=empty, XDG_CACHE_HOME=empty
            )
        yield Target(f"the first run, {work}", "3 B", seconds, 3 * baseline(3, 0.3, 4, 0.5).seconds)


def targets() -> Iterator[Target]:
    yield from (fixed_point(model, 41 if model.q < 4 else 9) for model in SMALL)
    yield Target(
        "peak memory of those, and of the finer runs that check them", "1 GiB", peak_gibibytes(), 1, "GiB"
    )
    yield from (fixed_point(model, 3) for model in LARGE)
    yield from start_up()


if __name__ == "__main__":
    report(targets())
