"""The `chanalg` command. A subcommand is imported only when it is called."""

import atexit
import gc
import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from chanalg.cli.terminal import complain, terminal
from chanalg.common.errors import ChanalgError, ComputeError, PluginError
from chanalg.engines.blas import ONE_THREAD

INTERRUPTED = 130  # the shell's convention: 128 + SIGINT
_RARE_COLLECTION = 100_000  # a budget: more objects than start-up makes
_BUILT_IN = {
    "eval": "chanalg.cli.evaluate:evaluate",
    "plugins": "chanalg.cli.plugins:plugins",
    "repl": "chanalg.cli.repl:repl",
    "sweep": "chanalg.cli.sweep:sweep",
}


def _commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="chanalg.commands")} | _BUILT_IN


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        path = _BUILT_IN.get(cmd_name) or _commands().get(cmd_name)
        try:
            return pkgutil.resolve_name(path) if path else None
        except Exception as error:
            failure = PluginError(f"the command {path} was not loaded: {type(error).__name__}: {error}")

        def fail(**_: Any) -> None:
            raise failure

        lenient = {"ignore_unknown_options": True, "allow_extra_args": True}
        return click.Command(cmd_name, lenient, fail, help=failure.message)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        if "numpy" not in sys.modules:  # this process is the command's own
            os.environ.update(ONE_THREAD)
            gc.set_threshold(_RARE_COLLECTION)  # collecting at start-up and exit is a tenth of a short run
            atexit.register(gc.freeze)
        with terminal():
            return super().main(*args, **kwargs)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _reporting(ctx):  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _reporting(ctx):
            super().invoke(ctx)


@contextmanager
def _reporting(ctx: click.Context) -> Iterator[None]:
    """Turn a failure into a message and an exit status."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except ChanalgError as error:
        complain(error)
        ctx.exit(error.exit_status)
    except MemoryError:
        complain(ComputeError("there is not enough memory", hint="say with --memory how much there is"))
        ctx.exit(ComputeError.exit_status)
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        ctx.exit(INTERRUPTED)
    except BrokenPipeError:  # the reader has all it wants, as with `| head`
        _drop_output()
        ctx.exit()
    except OSError as error:
        complain(error)
        _drop_output()
        ctx.exit(ChanalgError.exit_status)


def _drop_output() -> None:
    """What cannot be written would be tried again, noisily, when Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group("chanalg", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="chanalg")
def main() -> None:
    """An algebra of channels, with errors you can trust.

    \b
    Try: chanalg eval "(M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5)"

    \b
    Exit status: 0 answered, 2 bad input, 3 undecided or short of --tol, 130 interrupted.
    """
