"""The REPL on a terminal: history, completion, highlighting, and kernels warmed while the user types."""

from __future__ import annotations

import re
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click
from prompt_toolkit import PromptSession
from prompt_toolkit.buffer import CompletionState
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer

from chanalg.cli.repl.shell import COMMANDS, SETTINGS, Shell, continues
from chanalg.common.errors import ChanalgError
from chanalg.extension.registry import registry
from chanalg.language import LATEX_SYMBOLS, tokenize
from chanalg.language.session import Session, evaluate

_COLOURS = {"number": "ansicyan", "operator": "ansimagenta", "text": "ansigreen", "comment": "italic"}
_WORD = re.compile(r"^:\w*$|\b[^\W\d]\w*$")
_LATEX_WORD = re.compile(r"\\[A-Za-z]*$")


class Names(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        line = document.current_line_before_cursor.lstrip()
        if path := re.fullmatch(r":(?:load|save!?)\s+(.*)", line):
            return PathCompleter(expanduser=True).get_completions(Document(path[1]), complete_event)
        if word := _LATEX_WORD.search(line):
            symbols = sorted(name for name in LATEX_SYMBOLS if name.startswith(word[0]))
            return [Completion(LATEX_SYMBOLS[name], -len(word[0]), display_meta=name) for name in symbols]
        if "#" in line or not (word := _WORD.search(line)):
            return []
        choices = self._choices(line)
        matches = sorted(name for name in choices if name.startswith(word[0]))
        return [Completion(name, -len(word[0]), *choices[name]) for name in matches]

    def _choices(self, line: str) -> dict[str, tuple[str, str]]:
        """The words that may end this line, each as the menu shows it and with its help."""
        if re.fullmatch(r":\w*", line):
            return {f":{name}": (f":{name} {usage}", text) for name, (usage, text) in COMMANDS.items()}
        if re.fullmatch(r":set\s+\w*", line):
            return {name: (name, "") for name in SETTINGS}
        defined = {d.name: (d.usage, d.summary) for d in registry().definitions.values() if d.in_language}
        return defined | {name: (name, "bound here") for name in self._session.bindings}


class Colours(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        return lambda number: list(self._fragments(document.lines[number]))

    def _fragments(self, line: str) -> Iterator[tuple[str, str]]:
        command = re.match(r":(?:explain\b|plot\b|.*)", line)
        done = start = command.end() if command else 0
        yield "bold", line[:start]
        with suppress(ChanalgError):
            for token in tokenize(line[start:]):
                known = token.kind == "name" and token.text in registry().definitions
                yield "", line[done : start + token.start]
                yield (
                    "ansiblue" if known else _COLOURS.get(token.kind, ""),
                    line[max(done, start + token.start) : start + token.end],
                )
                done = start + token.end
        yield "", line[done:]


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def _(event: KeyPressEvent) -> None:
        """An open bracket continues the entry, unless its last line is left empty."""
        buffer = event.current_buffer
        if continues(buffer.text) and buffer.document.lines[-1].strip():
            buffer.newline()
        else:
            buffer.validate_and_handle()

    @keys.add("tab")
    def _(event: KeyPressEvent) -> None:
        """The menu fills in the background, and a fast typist's Tab may come before it."""
        buffer = event.current_buffer
        if buffer.complete_state:
            buffer.complete_next()
        elif found := list(buffer.completer.get_completions(buffer.document, CompleteEvent())):
            buffer.complete_state = CompletionState(buffer.document, found)
            buffer.complete_next()

    return keys


def _history() -> History:
    path = Path(click.get_app_dir("chanalg"), "history")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def warm_up(*engines: str) -> None:
    for engine in engines:
        with suppress(ChanalgError):
            evaluate("C(iterate(BP(0.3, Pois(2), EC(0.5)), 3))", tol=0.1, engine=engine)


@contextmanager
def _warming(turn: threading.Lock) -> Iterator[None]:
    """Compile the kernels in another process, where that holds nothing up; then load the main engine."""
    quiet = subprocess.DEVNULL
    command = [
        sys.executable,
        "-P",
        "-c",
        f"from {__name__} import warm_up; warm_up('lattice', 'population')",
    ]
    compiler = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)

    def load() -> None:
        if compiler.wait() == 0:
            with turn:
                warm_up("lattice")

    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    try:
        yield
    finally:
        compiler.kill()
        loader.join()


def converse(shell: Shell) -> None:
    prompt: PromptSession[str] = PromptSession(
        "chanalg> ",
        multiline=True,
        prompt_continuation="     ... ",
        history=_history(),
        completer=Names(shell.session),
        lexer=Colours(),
        key_bindings=_keys(),
    )
    registry()
    print("An algebra of channels. Type :help for a guide, and Ctrl-D to leave.")
    turn = threading.Lock()
    with _warming(turn):
        while not shell.finished:
            entry = ""
            try:
                entry = prompt.prompt()
                with turn:
                    shell.feed(entry.splitlines(keepends=True))
            except KeyboardInterrupt:
                if entry:
                    click.echo("interrupted", err=True)
            except EOFError:
                return
            except Exception:  # a bug, perhaps a plugin's, must not cost the user's bindings
                traceback.print_exc()
