"""Is the truth within the error? Seeded cases, each against an independent oracle or an identity.

docs/calibration.md describes the cases and what is counted.
"""

import argparse
import json
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import Target, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cases.families import FAMILIES, draw_case, family_of
from cases.judging import PATIENCE, Status, judge
from cases.regressions import RECORDS, regression

REGRESSIONS = "regressions"
MOST_OUTSIDE = 0.2  # percent of the cases
WORST_MISS = 3  # errors
RESULTS_FORMAT = 1


class Job(NamedTuple):
    family: str
    seed: int
    number: int


class Outcome(NamedTuple):
    """One line of a results file. `seconds` is CPU time, the oracle's included."""

    family: str
    seed: int
    number: int
    status: str
    miss: float
    command: str
    detail: str
    seconds: float
    format: int = RESULTS_FORMAT

    @property
    def job(self) -> Job:
        return Job(self.family, self.seed, self.number)

    def __str__(self) -> str:
        heading = f"{self.status}: {self.family}, seed {self.seed}, case {self.number}"
        return f"{heading}\n  {self.command}\n  {self.detail}"


def jobs(count: int, seed: int, families: Sequence[str] = ()) -> list[Job]:
    """The usual mix and the regressions, or else `count` cases of each family that is named."""
    regressions = [Job(REGRESSIONS, 0, index) for index in range(len(RECORDS))]
    if not families:
        return [Job(family_of(seed, index).__name__, seed, index) for index in range(count)] + regressions
    drawn = [Job(name, seed, index) for index in range(count) for name in families if name != REGRESSIONS]
    return drawn + regressions * (REGRESSIONS in families)


def run(job: Job, patience: float = PATIENCE) -> Outcome:
    start = time.process_time()
    if job.family == REGRESSIONS:
        case = regression(RECORDS[job.number])
    else:
        case = draw_case(FAMILIES[job.family], job.seed, job.number)
    status, detail, miss = judge(case, patience)
    return Outcome(*job, status, miss, str(case.question), detail, round(time.process_time() - start, 3))


def read_outcomes(path: Path) -> list[Outcome]:
    """The whole lines of a results file. A run that was killed may have left part of another."""
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    return [Outcome(**json.loads(line)) for line in text.split("\n")[:-1]]


def run_all(todo: Iterable[Job], patience: float = PATIENCE, results: Path | None = None) -> list[Outcome]:
    """Run the jobs that the results file lacks, adding to it and printing each failure as it comes."""
    known = {outcome.job: outcome for outcome in read_outcomes(results)} if results else {}
    if results and results.exists():
        os.truncate(results, results.read_bytes().rfind(b"\n") + 1)  # drop an unfinished line
    outcomes = []
    for job in todo:
        outcomes.append(outcome := known.get(job) or run(job, patience))
        if results and job not in known:
            with results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(outcome._asdict()) + "\n")
        if outcome.status not in (Status.RIGHT, Status.DECLINED):
            print(outcome, file=sys.stderr, flush=True)
    return outcomes


def print_families(outcomes: Sequence[Outcome]) -> None:
    print(f"| Family | Cases | {' | '.join(Status)} | Worst miss | Seconds |\n{'|---' * (len(Status) + 4)}|")
    groups = {name: [one for one in outcomes if one.family == name] for name in [*FAMILIES, REGRESSIONS]}
    for name, group in [*groups.items(), ("all", outcomes)]:
        if group:
            counts = Counter(outcome.status for outcome in group)
            cells = " | ".join(str(counts[status] or "") for status in Status)
            miss, seconds = max(one.miss for one in group), sum(one.seconds for one in group)
            print(f"| {name} | {len(group)} | {cells} | {miss:.2g} | {seconds:.0f} |")
    print()


def scores(outcomes: Sequence[Outcome]) -> Iterator[Target]:
    """A count that must be 0 is allowed half a case, so that it has a ratio."""
    drawn = [outcome for outcome in outcomes if outcome.family != REGRESSIONS]
    counts = Counter(outcome.status for outcome in drawn)
    if drawn:
        note = f"{len(drawn)} cases, of which {counts[Status.DECLINED]} were declined beyond a stated limit"
        outside = 100 * counts[Status.OUTSIDE] / len(drawn)
        yield Target("calibration: outside the error", f"{MOST_OUTSIDE}%", outside, MOST_OUTSIDE, "%", note)
        miss = max(outcome.miss for outcome in drawn)
        yield Target("calibration: worst miss", f"{WORST_MISS} times the error", miss, WORST_MISS, "×")
        for work, status in (
            ("crashes", Status.CRASH),
            ("wrong verdicts or fixed points", Status.WRONG),
            ("refusals of ordinary input", Status.REFUSED),
            ("errors that are too wide", Status.WIDE),
        ):
            yield Target(f"calibration: {work}", "none", counts[status], 0.5, "cases")
    if old := [outcome for outcome in outcomes if outcome.family == REGRESSIONS]:
        failed = sum(outcome.status not in (Status.RIGHT, Status.DECLINED) for outcome in old)
        yield Target("calibration: regressions that fail", "none", failed, 0.5, "cases", f"of {len(old)}")


def targets(count: int = 500, seed: int = 0) -> Iterator[Target]:
    return scores(run_all(jobs(count, seed)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=500, help="how many to draw [500]")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int, metavar="I", help="run and print this case alone")
    names = [*FAMILIES, REGRESSIONS]
    parser.add_argument(
        "--family", nargs="+", default=[], choices=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--shard", type=int, nargs=2, default=(1, 1), metavar=("K", "N"), help="part K of N")
    parser.add_argument("--results", type=Path, help="a JSONL file to add to, whose cases are not run again")
    parser.add_argument("--patience", type=float, default=PATIENCE, help="seconds of CPU for one case")
    asked = parser.parse_args()
    part, parts = asked.shard
    if not 1 <= part <= parts:
        parser.error("--shard K N needs 1 ≤ K ≤ N")
    if asked.case is not None:
        for family in asked.family or [family_of(asked.seed, asked.case).__name__]:
            print(run(Job(family, asked.seed, asked.case), asked.patience))
        return
    todo = jobs(asked.cases, asked.seed, asked.family)[part - 1 :: parts]
    outcomes = run_all(todo, asked.patience, asked.results)
    print_families(outcomes)
    rows = list(scores(outcomes))
    report(rows)
    sys.exit(any(row.measured > row.allowed for row in rows))


if __name__ == "__main__":
    main()
