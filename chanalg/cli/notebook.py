"""The %%chanalg cell magic, which `%load_ext chanalg` installs."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

import click
from IPython.core.error import UsageError
from IPython.core.magic import Magics, cell_magic, magics_class
from IPython.display import display

from chanalg.cli.evaluate import check
from chanalg.cli.options import bindings, session_options
from chanalg.common.errors import ChanalgError
from chanalg.common.settings import Settings
from chanalg.language.session import Session
from chanalg.results import Result


@click.command("%%chanalg", add_help_option=False)
@session_options
def _options(**_: Any) -> None:
    """The options of the magic's first line."""


@magics_class
class ChanalgMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self.session = Session()

    @cell_magic
    def chanalg(self, line: str, cell: str) -> Result | None:
        """Run a cell of the language. Its last value is the cell's, and its names and q last between cells.

        The first line takes the options of `chanalg eval`: -q, --let, --tol, --bounds, --bits, --engine,
        --solver, --seed and --memory. `--let lam={x}` passes in the Python variable x.
        """
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise UsageError(str(error)) from None
        try:
            return self._run(cell, **_options.make_context(None, words).params)
        except click.ClickException as error:
            raise UsageError(error.format_message()) from None
        except ChanalgError as error:
            raise UsageError(str(error)) from None

    def _run(self, cell: str, q: int | None, let: Sequence[str], **settings: Any) -> Result | None:
        self.session.settings = Settings(**settings)
        if q is not None:
            self.session.q = q
        for name, value in bindings(let):
            self.session.bind(name, value)
        result = None
        for statement, following in self.session.run(cell):
            if result is not None:
                display(result)
            display({"text/plain": statement.echo, "text/latex": f"${statement.latex}$"}, raw=True)
            result = following
            check(result, self.session.settings.tol)
        return result
