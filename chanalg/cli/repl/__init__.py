"""`chanalg repl`: the evaluator of `chanalg eval`, a line at a time."""

import io
import sys
from collections.abc import Sequence
from typing import Any

import click

from chanalg.cli.options import bindings, open_session, session_options
from chanalg.cli.repl.shell import Shell
from chanalg.graph.build import spell


@click.command()
@session_options
def repl(q: int | None, let: Sequence[str], **settings: Any) -> None:
    """Evaluate interactively, or from a pipe."""
    stated = [(name, spell(value)) for name, value in (("q", q), ("prior", settings["prior"])) if value]
    opening = [f"{name} = {value}" for name, value in (*stated, *bindings(let))]
    shell = Shell(open_session(q, let, **settings), opening)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from chanalg.cli.repl.prompt import converse

        converse(shell)
    else:
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
        raise click.exceptions.Exit(shell.feed(sys.stdin))
