"""`chanalg sweep`: expressions over a grid of parameters."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from chanalg.cli.options import (
    Destination,
    Script,
    TakesExpressions,
    assignment,
    bindings,
    read_script,
    session_options,
)
from chanalg.common import progress
from chanalg.common.errors import ComputeError, InputError
from chanalg.common.settings import Settings
from chanalg.plots import check_format
from chanalg.sweeps import run
from chanalg.sweeps.placement import Placement
from chanalg.sweeps.plan import Plan
from chanalg.sweeps.store import Store
from chanalg.views.status import OK

_USUAL_COLLECTION = 2_000  # the threshold of Python's own collector, from 3.13


@click.command(cls=TakesExpressions)
@click.argument("expressions", nargs=-1, metavar="EXPR...")
@click.option("-f", "--file", type=Script(), metavar="FILE", help="Sweep what a script prints.")
@click.option(
    "--over",
    multiple=True,
    required=True,
    metavar="NAME=VALUES",
    help="LOW:HIGH:COUNT, or A,B,C. May be repeated.",
)
@click.option("-o", "--output", type=Destination(), help="A .csv or .jsonl file. Without it, print a table.")
@click.option("-j", "--jobs", type=int, metavar="N", help="Local processes. [one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler's workers.")
@click.option("--plot", type=Destination(), help="Draw curves or a map, as PNG, SVG or PDF.")
@session_options
def sweep(
    expressions: Sequence[str],
    file: BinaryIO | None,
    over: Sequence[str],
    output: Path | None,
    jobs: int | None,
    scheduler: str | None,
    plot: Path | None,
    q: int | None,
    let: Sequence[str],
    **settings: Any,
) -> None:
    """Evaluate expressions over a grid of parameters.

    Rows are written as they finish. After any interruption, the same command finishes the rest.
    """
    sources = [*([read_script(file)] if file else []), *expressions]
    if not sources:
        raise InputError("give an expression, or a script with -f FILE")
    axes = dict(assignment(text, "--over", "NAME=LOW:HIGH:COUNT, such as --over lam=0:1:11") for text in over)
    if len(axes) < len(over):
        raise InputError("--over names one parameter twice")
    if plot:
        check_format(plot)
    placement = Placement(jobs, scheduler)
    plan = Plan(sources, axes, bindings(let), Settings(**settings), q)
    gc.set_threshold(
        _USUAL_COLLECTION
    )  # start-up put collection off, but a long run must not pile up garbage
    try:
        with run(plan, output, placement) as store:
            statuses = Counter(row["status"].partition(":")[0] for row in store.rows())
            table = plan.table(store) if plot or not output else None
            if output:
                click.echo(f"{output}: {_summary(plan, store, statuses)}", err=True)
    except KeyboardInterrupt:
        if output:
            click.echo(f"the finished rows are in {output}; the same command finishes the rest", err=True)
        raise
    if not output:
        print(table)
    if table and plot:
        progress.report("drawing")
        table.plot(str(plot))
    if set(statuses) != {OK}:
        raise click.exceptions.Exit(ComputeError.exit_status)


def _summary(plan: Plan, store: Store, statuses: Counter[str]) -> str:
    q, units = plan.q(store), dict.fromkeys(facts["unit"] for facts in store.record.facts.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    context = ", ".join(filter(None, [f"q = {q}" if q else "", *units]))
    return f"{plan.grid.size} rows{f' ({context})' if context else ''}: {counts}"
