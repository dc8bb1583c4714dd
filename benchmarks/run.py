"""Every target beside its measured ratio, in one table. Run it on a machine that is doing nothing else."""

import argparse
import importlib
import itertools
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import Target, report

AREAS = (
    "fixed_points",
    "features",
    "factors",
    "systems",
    "transitions",
    "measures",
    "population",
    "thresholds",
    "information",
    "bounds",
    "proofs",
    "degradation",
    "ldpc",
    "codes",
    "many_inputs",
    "colouring",
    "sweeps",
    "sbm",
    "calibration",
)


def measured(area: str, graphs: Path | None) -> list[Target]:
    return list(importlib.import_module(area).targets(*[graphs] if area == "sbm" else []))


def targets(areas: list[str], graphs: Path | None) -> Iterator[Target]:
    """Each area has a process of its own, so that none inherits another's caches or peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        yield from itertools.chain.from_iterable(pool.submit(measured, a, graphs).result() for a in areas)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"any of {', '.join(AREAS)}; all by default")
    parser.add_argument("--graphs", type=Path, help="the folder of the real networks")
    report(targets(**vars(parser.parse_args())))
