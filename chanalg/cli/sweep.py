"""`chanalg sweep`: expressions over a grid of parameters."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from chanalg.plots import check_format, check_labels
from chanalg.storage import exports
from chanalg.sweeps import is_typeset, run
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
@click.option("-o", "--output", type=Destination(), help="A .csv, .jsonl or .tex file. Without it, print.")
@click.option("-j", "--jobs", type=int, metavar="N", help="Local processes. [one for each core]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask scheduler's workers.")
@click.option("--plot", type=Destination(), help="Draw curves or a map, as PNG, SVG or PDF.")
@click.option("--save", type=Destination(), help="Also export the table, as .tex, .npz or .txt.")
@click.option(
    "--label", multiple=True, metavar="NAME=TEXT", help="For a column in a plot or .tex: d='$d_s$'."
)
@click.option("--xlabel", metavar="TEXT", help="For the plot, like the next two. LaTeX goes in $…$.")
@click.option("--ylabel", metavar="TEXT")
@click.option("--title", metavar="TEXT", help="An empty one leaves the title out.")
@click.option("--digits", type=click.IntRange(1), metavar="N", help="The most significant digits in .tex.")
@session_options
def sweep(
    expressions: Sequence[str],
    file: BinaryIO | None,
    over: Sequence[str],
    output: Path | None,
    jobs: int | None,
    scheduler: str | None,
    plot: Path | None,
    save: Path | None,
    label: Sequence[str],
    xlabel: str | None,
    ylabel: str | None,
    title: str | None,
    digits: int | None,
    q: int | None,
    let: Sequence[str],
    **settings: Any,
) -> None:
    """Evaluate expressions over a grid of parameters.

    "NAME = EXPR" names a column. Rows are written as they finish. After any interruption, the same command
    finishes the rest.
    """
    sources = [*([read_script(file)] if file else []), *expressions]
    if not sources:
        raise InputError("give an expression, or a script with -f FILE")
    axes = _assignments(over, "--over", "NAME=LOW:HIGH:COUNT, such as --over lam=0:1:11")
    labels = _assignments(label, "--label", "NAME=TEXT, such as --label 'd=$d_s$'")
    if plot:
        check_format(plot)
        check_labels([xlabel, ylabel, title, *labels.values()])
    exported, placement = _exports(output, save), Placement(jobs, scheduler)
    plan = Plan(sources, axes, bindings(let), Settings(**settings), q)
    plan.blank().labelled(labels)  # a slip is refused before the work
    # Start-up put collection off, but a long run must not pile up garbage.
    gc.set_threshold(_USUAL_COLLECTION)
    with _resumable(output), run(plan, output, placement) as store:
        is_shown = plot or exported or not output  # a large table is not read back for nothing
        table = (plan.table(store) if is_shown else plan.blank()).labelled(labels)
        statuses = Counter(row["status"].partition(":")[0] for row in store.rows())
        for path in exported:
            table.export(path, digits)
        if output:
            click.echo(f"{output}: {_summary(plan, store, statuses)}", err=True)
    if not output:
        print(table)
    if plot:
        progress.report("drawing")
        table.plot(plot, xlabel=xlabel, ylabel=ylabel, title=title)
    if set(statuses) != {OK}:
        raise click.exceptions.Exit(ComputeError.exit_status)


def _assignments(texts: Sequence[str], option: str, form: str) -> dict[str, str]:
    found = dict(assignment(text, option, form) for text in texts)
    if len(found) < len(texts):
        raise InputError(f"{option} gives one name twice")
    return found


def _exports(output: Path | None, save: Path | None) -> list[Path]:
    """The files that are written from the finished table."""
    paths = [output] if output and is_typeset(output) else []
    if not save:
        return paths
    exports.check_format(save)
    if output and save.resolve() == output.resolve():
        raise InputError("--save would overwrite the rows in -o", hint="give it another name")
    return [save, *paths]


@contextmanager
def _resumable(output: Path | None) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if output:
            kept = f"{output}.jsonl" if is_typeset(output) else output
            click.echo(f"the finished rows are in {kept}; the same command finishes the rest", err=True)
        raise


def _summary(plan: Plan, store: Store, statuses: Counter[str]) -> str:
    q, units = plan.q(store), dict.fromkeys(facts["unit"] for facts in store.record.facts.values())
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    context = ", ".join(filter(None, [f"q = {q}" if q else "", *units]))
    return f"{plan.grid.size} rows{f' ({context})' if context else ''}: {counts}"
