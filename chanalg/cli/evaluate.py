"""`chanalg eval`: run statements and print each value."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from chanalg.cli.options import (
    Destination,
    Script,
    TakesExpressions,
    open_session,
    read_script,
    session_options,
)
from chanalg.cli.terminal import complain
from chanalg.common import progress
from chanalg.common.errors import ComputeError, InputError
from chanalg.language.session import Statement, printing
from chanalg.results import Channel, Result
from chanalg.views.status import OK, SHORT, status


@click.command("eval", cls=TakesExpressions)
@click.argument("expressions", nargs=-1, metavar="EXPR")
@click.option("-f", "--file", type=Script(), metavar="FILE", help="Run a script; - is standard input.")
@session_options
@click.option("--json", "form", flag_value="json", help="Print one JSON object a line.")
@click.option("--csv", "form", flag_value="csv", help="Print CSV.")
@click.option("--plot", type=Destination(), help="Draw the last value, as PNG, SVG or PDF.")
@click.option("--save", type=Destination(), help="Write the last value: for load, or as .csv, .npz or .tex.")
@click.option("--explain", is_flag=True, help="Show the reading, the graph and the plan; compute nothing.")
def evaluate(
    expressions: Sequence[str],
    file: BinaryIO | None,
    form: str | None,
    plot: Path | None,
    save: Path | None,
    explain: bool,
    **options: Any,
) -> None:
    """Evaluate an expression or a script."""
    if len(expressions) + bool(file) != 1:
        raise InputError(
            "give one expression, or a script with -f FILE", hint='quote it: "Potts(0.5) * EC(0.1)"'
        )
    session = open_session(**options)
    source = read_script(file) if file else expressions[0]
    statements = printing(session.compile(source))
    if explain:
        from chanalg.views.explain import explain as explained

        for statement in statements:
            found = explained(statement, session.evaluator)
            print(json.dumps({"kind": "explanation", **found._asdict()}) if form == "json" else found)
        return
    _check_outputs(statements[-1], plot, save)
    answered = True
    for statement in statements:
        progress.report("evaluating")
        result = statement.result(session.evaluator)
        if len(statements) > 1 and not form:
            print(f"> {statement.text}")
        print(_render(result, form), flush=True)
        answered &= check(result, session.settings.tol)
    if save:
        _save(result, save)
    if plot:
        progress.report("drawing")
        result.plot(str(plot))
    if not answered:
        raise click.exceptions.Exit(ComputeError.exit_status)


def check(result: Result, tol: float | None) -> bool:
    """Whether the result answers the question. A missed tolerance is said on standard error."""
    outcome = status(result, tol)
    if outcome == SHORT:
        worst = max(getattr(part, "error", 0) for part in result.parts())
        complain(f"the tolerance {tol:g} was not reached: the largest error is {worst:.2g}", "warning")
    return outcome == OK


def _render(result: Result, form: str | None) -> str:
    if form == "csv":
        from chanalg.views import csv

        return csv.render(result).removesuffix("\n")
    return json.dumps(result.to_json()) if form == "json" else repr(result)


def _check_outputs(statement: Statement, plot: Path | None, save: Path | None) -> None:
    """Refuse what cannot be written before the work, not after."""
    last = statement.node
    assert last
    kind = last.kind
    if save and kind not in ("channel", "computed"):
        from chanalg.storage.exports import FORMATS

        if save.suffix.lower() not in FORMATS:
            limit = "save a limit, such as fix(f), or " if kind == "map" else ""
            hint = f"{limit}end the name in {', '.join(FORMATS)}"
            raise InputError(f"only a channel is saved for load, and this is a {kind}", last.span, hint)
    if plot:
        from chanalg.plots import check_format, check_kind

        check_format(plot)
        check_kind(kind)


def _save(result: Result, path: Path) -> None:
    if isinstance(result, Channel):
        result.save(path)
    else:
        result.export(path)
