"""What the REPL does with each entry. It knows nothing of terminals."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
from attrs import asdict, evolve

from chanalg.cli.evaluate import check
from chanalg.cli.options import bracketed, read_script
from chanalg.cli.plugins import catalogue, describe
from chanalg.cli.terminal import complain
from chanalg.common import progress
from chanalg.common.errors import ChanalgError, ComputeError, InputError
from chanalg.common.settings import Settings
from chanalg.evaluation.evaluator import Evaluator
from chanalg.graph.build import spell
from chanalg.language import is_incomplete, tokenize
from chanalg.language.session import Session, Statement, plain_name, printing
from chanalg.mathematics.priors import uniform
from chanalg.plots import FORMATS, check_kind
from chanalg.storage.writing import replacing
from chanalg.views.explain import explain
from chanalg.views.layout import Grid
from chanalg.views.text import typeset

COMMANDS = {
    "help": ("[NAME]", "describe a name; `:help names` lists them all"),
    "set": ("[NAME VALUE]", "show the settings, or change one"),
    "list": ("", "show the bindings"),
    "explain": ("[EXPR]", "show the reading, the graph and the plan"),
    "plot": ("[EXPR] [FILE]", "draw the last value, or an expression, as PNG, SVG or PDF"),
    "load": ("FILE", "run a script"),
    "save": ("FILE", "write the work so far as a script; `:save! FILE` overwrites"),
    "quit": ("", "leave, as Ctrl-D does"),
}
SETTINGS: dict[str, click.ParamType[Any]] = {
    "q": click.INT,
    "prior": click.STRING,
    "tol": click.FLOAT,
    "engine": click.STRING,
    "solver": click.STRING,
    "seed": click.INT,
    "bounds": click.BOOL,
    "bits": click.BOOL,
    "memory": click.FLOAT,
}
_GUIDE = r"""Type an expression, such as (M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5), or bind one: f = BP(0.6, 4).
_ is the last value. Tab completes names, and turns \star, \circ or \lambda into a symbol; * and @ serve too.
An open bracket continues on the next line. Ctrl-C stops a computation and keeps every binding."""
_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_NUMERAL = re.compile(r"[\d./]+")
_SHORT = 1000  # a budget: characters of an open entry that are read again for mistakes after each line
_PLOT_FILE = re.compile(rf"""(?:^|\s)("[^"]*"|'[^']*'|\S+(?:{"|".join(map(re.escape, FORMATS))}))$""", re.I)


class Shell:
    """`script` holds the statements so far, in a form that `chanalg eval -f` runs."""

    def __init__(self, session: Session, script: list[str]) -> None:
        self.session, self.script = session, script
        self.finished = False
        self._saved: set[Path] = set()

    def feed(self, lines: Iterable[str]) -> int:
        """Carry out every entry, whatever fails. Gives the exit status of the first that did not answer."""
        status = 0
        for entry in _entries(lines):
            try:
                answered = self._command(entry) if entry.startswith(":") else self._run(entry)
                outcome = 0 if answered else ComputeError.exit_status
            except BrokenPipeError:
                raise
            except (ChanalgError, OSError) as error:
                complain(error)
                outcome = getattr(error, "exit_status", InputError.exit_status)
            finally:
                progress.report("")
            status = status or outcome
            if self.finished:
                break
        return status

    def _run(self, source: str) -> bool:
        """Every binding is made before anything is computed, so an interruption loses none."""
        statements = self.session.copy().compile(source)
        results, answered, pending = self.session.run(source), True, statements[::-1]
        try:
            while pending:
                click.secho(f"  {pending[-1].echo}", dim=True, color=False if os.getenv("NO_COLOR") else None)
                if pending[-1].node:
                    progress.report("evaluating")
                    _, result = next(results)
                    print(result, flush=True)
                    answered &= check(result, self.session.settings.tol)
                self.script.append(pending.pop().text)
        finally:
            self.script += [statement.text for statement in reversed(pending) if statement.name]
        return answered

    def _command(self, entry: str) -> bool:
        name, argument = [*entry[1:].split(maxsplit=1), "", ""][:2]
        match name:
            case "help" | "h" | "?":
                print(self._help(argument))
            case "set":
                self._set(argument)
            case "list":
                listed = (f"{name} = {value}" for name, value in self.session.bindings.items())
                print("\n".join(listed) or "nothing is bound")
            case "explain":
                session, statement = self._peek(argument)
                print(explain(statement, session.evaluator))
            case "plot":
                self._plot(argument)
            case "load":
                with _path(argument, name).open("rb") as file:
                    return self._run(read_script(file))
            case "save" | "save!":
                self._save(_path(argument, name), overwrite=name == "save!")
            case "quit" | "q" | "exit":
                self.finished = True
            case _:
                raise InputError(f"there is no command :{name}", hint=f"choose from :{', :'.join(COMMANDS)}")
        return True

    def _help(self, name: str) -> str:
        commands = {key: [f":{key} {usage}", text] for key, (usage, text) in COMMANDS.items()}
        if not name:
            return typeset([_GUIDE, [Grid((), list(commands.values()))]])
        if name == "names":
            return catalogue()
        if name.lstrip(":") in commands and (name[0] == ":" or name not in self.session.bindings):
            return "  ".join(commands[name.lstrip(":")])
        if (bound := self.session.bindings.get(plain_name(name))) is not None:
            return f"{name} = {bound}"
        return describe(name)

    def _set(self, argument: str) -> None:
        name, _, text = re.sub(r"\s*=\s*|\s+", " ", argument).partition(" ")
        if argument and not (name in SETTINGS and text):
            hint = f"write :set NAME VALUE, where NAME is one of {', '.join(SETTINGS)}"
            raise InputError(f"cannot read :set {argument}", hint=hint)
        if name in ("q", "prior"):
            return self._state(name, text)
        if name:
            self._change(name, text)
        prior = self.session.prior and spell(self.session.prior)
        values = {"q": self.session.q, **asdict(self.session.settings), "prior": prior}
        print("\n".join(f"  {key} = {_spell(values[key])}" for key in ([name] if name else values)))

    def _state(self, name: str, text: str) -> None:
        """q and the prior are set by statements, so that a saved script sets them too."""
        if name == "prior" and _NUMERAL.fullmatch(text):  # as a statement, it would only bind a name
            raise InputError("a prior is a list of two or more numbers", hint="write :set prior 0.1,0.9")
        if text != "default":
            self._run(f"{name} = {bracketed(text)}")
        elif name == "q":
            raise InputError("a stated q cannot be taken back", hint="state another, as in q = 3")
        elif self.session.prior:
            self._run(f"prior = {spell(uniform(len(self.session.prior)))}")

    def _change(self, name: str, text: str) -> None:
        try:
            value = getattr(Settings(), name) if text == "default" else SETTINGS[name](text)
        except click.BadParameter as error:
            raise InputError(f"cannot set {name}: {error.message}") from None
        self.session.settings = Evaluator(evolve(self.session.settings, **{name: value})).settings

    def _peek(self, source: str) -> tuple[Session, Statement]:
        """The last statement that a text prints, or else the last value. No name changes."""
        session = self.session.copy()
        return session, printing(session.compile(source or "_"))[-1]

    def _plot(self, argument: str) -> None:
        if named := _PLOT_FILE.search(argument):
            argument, path = argument[: named.start()], _path(named[1], "plot")
        else:
            path = next(path for n in itertools.count(1) if not (path := Path(f"plot-{n}.png")).exists())
        session, statement = self._peek(argument)
        assert statement.node
        check_kind(statement.node.kind)
        progress.report("drawing")
        statement.result(session.evaluator).plot(str(path))
        print(f"wrote {path}")

    def _save(self, path: Path, overwrite: bool) -> None:
        if path.exists() and not (overwrite or path.resolve() in self._saved):
            raise InputError(f"{path} exists", hint=f"overwrite it with :save! {path}")
        defaults = asdict(Settings())
        changed = {
            name: value for name, value in asdict(self.session.settings).items() if value != defaults[name]
        }
        flags = "".join(
            f" --{name}" + ("" if value is True else f" {value}") for name, value in changed.items()
        )
        with replacing(path) as file:
            file.write("\n".join([f"# chanalg eval -f {path.name}{flags}", *self.script, ""]).encode())
        self._saved.add(path.resolve())
        print(f"wrote {path}" + (f"; run it with{flags}" if flags else ""))


def continues(text: str) -> bool:
    return not text.lstrip().startswith(":") and is_incomplete(text)


def _entries(lines: Iterable[str]) -> Iterator[str]:
    """Lines, joined while a bracket is open."""
    entry, depth = "", 0
    for line in lines:
        entry += line
        depth += sum(_BRACKETS.get(token.text, 0) for token in tokenize(line))
        if (depth <= 0 or len(entry) < _SHORT) and not continues(entry):
            yield entry.strip()
            entry, depth = "", 0
    if entry:
        yield entry.strip()


def _path(text: str, command: str) -> Path:
    if not text:
        raise InputError(f":{command} needs the name of a file")
    return Path(os.path.expanduser(text.strip("\"'")))


def _spell(value: object) -> str:
    return "default" if value is None else ("off", "on")[value] if isinstance(value, bool) else str(value)
