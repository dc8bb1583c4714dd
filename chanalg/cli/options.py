"""What `eval`, `sweep` and `repl` share on the command line."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from chanalg.common.errors import InputError, LimitError
from chanalg.common.settings import MAX_SOURCE_BYTES, Settings
from chanalg.language.session import Session
from chanalg.mathematics.priors import uniform

_OPTION = re.compile(r"--[a-z][a-z-]*(=.*)?|-[a-z]\d*", re.DOTALL)
_DEFAULTS = Settings()


class Prior(click.ParamType):
    """A list of the language, whose brackets may be left out."""

    name = "prior"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        session = Session()
        session.bind("prior", bracketed(value))
        if not session.q:
            self.fail("write a list of chances, such as 0.1,0.9", param, ctx)
        return session.prior or uniform(session.q)


def bracketed(text: str) -> str:
    return text if "[" in text or "," not in text else f"[{text}]"


_SESSION_OPTIONS = [
    click.option("-q", type=int, metavar="N", help="The number of inputs, where nothing else fixes it. [3]"),
    click.option("--prior", type=Prior(), metavar="P,P,…", help="The chance of each input. [uniform]"),
    click.option("--let", multiple=True, metavar="NAME=EXPR", help="Bind a name first. May be repeated."),
    click.option("--tol", type=float, metavar="T", help="Insist on this absolute error."),
    click.option("--bounds", is_flag=True, help="Also give lower and upper bounds."),
    click.option("--bits", is_flag=True, help="Give information in bits, not nats."),
    click.option("--engine", metavar="NAME", help="Use this engine alone."),
    click.option("--solver", metavar="NAME", default=_DEFAULTS.solver, help="How fixed points are found."),
    click.option("--seed", metavar="N", default=_DEFAULTS.seed, help="The seed of sampled results."),
    click.option("--memory", type=float, metavar="GIB", default=_DEFAULTS.memory, help="The cap on memory."),
]


class TakesExpressions(click.Command):
    """A command whose arguments may start with a minus sign."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {
            flag for p in self.params if isinstance(p, click.Option) and not p.is_flag for flag in p.opts
        }
        options: list[str] = []
        expressions: list[str] = []
        rest = iter(args)
        for word in rest:
            if word == "--":
                expressions += rest
            elif not _OPTION.fullmatch(word):
                expressions.append(word)
            elif word not in valued:
                options.append(word)
            elif (value := next(rest, None)) is None:
                raise click.UsageError(f"Option '{word}' requires an argument.", ctx)
            else:
                options += [word, value]
        return super().parse_args(ctx, [*options, "--", *expressions])


class Script(click.File):
    """A file to read. No shell expands the ~ in --file=~/a.chan, and on Windows none does at all."""

    def __init__(self) -> None:
        super().__init__("rb")

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


class Destination(click.Path):
    """A file to write, in a folder that exists."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        value = os.path.expanduser(value)
        if not Path(value).parent.is_dir():
            self.fail(f"there is no folder {Path(value).parent}", param, ctx)
        if not Path(value).exists() and not os.access(Path(value).parent, os.W_OK):
            self.fail(f"the folder {Path(value).parent} cannot be written", param, ctx)
        return super().convert(value, param, ctx)


def session_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `open_session` takes."""
    for option in reversed(_SESSION_OPTIONS):
        command = option(command)
    return command


def open_session(q: int | None, let: Sequence[str], **settings: Any) -> Session:
    session = Session(Settings(**settings), q)
    for name, value in bindings(let):
        session.bind(name, value)
    return session


def bindings(let: Sequence[str]) -> list[tuple[str, str]]:
    return [assignment(text, "--let", "NAME=EXPR, such as --let lam=0.3") for text in let]


def assignment(text: str, option: str, form: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise InputError(f"cannot read {option} {text}", hint=f"write {form}")
    return name, value


def read_script(file: BinaryIO) -> str:
    content = file.read(MAX_SOURCE_BYTES + 1)
    if len(content) > MAX_SOURCE_BYTES:
        raise LimitError("the source is over the limit of 1 MB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8 text", hint="save it as UTF-8") from None
