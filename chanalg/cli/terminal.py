"""Standard output and error: any encoding, plain diagnostics, and progress once work has proved slow."""

import codecs
import io
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from chanalg.cli.encoding import replace_unencodable
from chanalg.common import progress

_PATIENCE = 0.5  # a budget: seconds of silence before progress is shown
_REFRESH = 0.1  # a budget: seconds between drawings of it


def complain(problem: object, label: str = "error") -> None:
    if isinstance(problem, OSError) and problem.strerror:
        problem = f"{problem.filename}: {problem.strerror}" if problem.filename else problem.strerror
    print(f"{label}: {problem}", file=sys.stderr)


class _Display:
    """A progress bar. Any output takes it down, until the next report; so does a report with no task."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._lock = stream, threading.RLock()
        self._latest: tuple[str, float | None] = ("", None)
        self._hidden: threading.Event | None = None
        self._bar: Any = None

    def report(self, task: str, fraction: float | None) -> None:
        self._latest = task, fraction
        if not task:
            self.hide()
        elif self._hidden is None:
            self._hidden = threading.Event()
            threading.Thread(target=self._show, args=[self._hidden], daemon=True).start()

    def hide(self) -> None:
        with self._lock:
            if self._hidden:
                self._hidden.set()
            if self._bar:
                self._bar.stop()
            self._hidden = self._bar = None

    def _show(self, hidden: threading.Event) -> None:
        if hidden.wait(_PATIENCE):
            return
        from rich import progress as rich
        from rich.console import Console

        bar = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(),
            rich.TaskProgressColumn(),
            rich.TextColumn("{task.fields[left]}"),
            console=Console(file=self._stream),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        row, reached = bar.add_task("", total=None, left=""), None
        while not hidden.wait(_REFRESH):
            task, fraction = self._latest
            if (fraction is None) != (reached is None) or (fraction or 0) < (reached or 0):
                bar.remove_task(row)  # new work, which has a pace of its own
                row = bar.add_task(task, total=None if fraction is None else 1, left="")
            reached, seconds = fraction, bar.tasks[0].time_remaining
            left = "{:.0f}:{:02.0f} left".format(*divmod(seconds, 60)) if seconds else ""
            bar.update(row, description=task, completed=fraction, left=left)
            with self._lock:
                if not hidden.is_set():
                    self._bar = bar
                    bar.start()
                    bar.refresh()


class _Shared:
    """A stream that shares the screen with the progress bar."""

    def __init__(self, stream: TextIO, display: _Display) -> None:
        self._stream, self._display = stream, display

    def write(self, text: str) -> int:
        self._display.hide()
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def terminal() -> Iterator[None]:
    codecs.register_error("chanalg", replace_unencodable)
    # A stream that the shell closed is None.
    sys.stdin, sys.stdout, sys.stderr = (s or io.StringIO() for s in (sys.stdin, sys.stdout, sys.stderr))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="chanalg")
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_, **__: complain(message, "warning")
        if sys.stderr.isatty():
            display = _Display(sys.stderr)
            stack.enter_context(redirect_stdout(_Shared(sys.stdout, display)))
            stack.enter_context(redirect_stderr(_Shared(sys.stderr, display)))
            stack.callback(progress.listener.reset, progress.listener.set(display.report))
            stack.callback(display.hide)
        yield
