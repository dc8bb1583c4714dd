"""Every exception that chanalg raises, and the one drawing of a place in the source."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

_CONTEXT = 60  # characters shown on each side of the cause in a long line


class Span(NamedTuple):
    """The characters source[start:end]."""

    source: str
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def draw(self) -> str:
        """The line of source, with carets under the span."""
        line_start = self.source.rfind("\n", 0, self.start) + 1
        line = self.source[line_start:].partition("\n")[0].rstrip("\r").replace("\t", " ")
        first = self.start - line_start
        last = min(self.end - line_start, first + 2 * _CONTEXT)
        before, cause, after = line[:first], line[first:last], line[last:]
        if len(before) > _CONTEXT:
            before = "…" + before[-_CONTEXT:]
        if len(after) > _CONTEXT:
            after = after[:_CONTEXT] + "…"
        number = self.source.count("\n", 0, self.start) + 1
        margin = f"  {number} | " if "\n" in self.source.strip() else "  "
        carets = " " * _width(margin + before) + "^" * max(1, _width(cause))
        shown = "".join("?" if unicodedata.category(c) in ("Cc", "Cs") else c for c in before + cause + after)
        return f"{margin}{shown}\n{carets}"


def _width(text: str) -> int:
    """Terminal columns: marks and zero-width characters take none, East Asian ones two."""
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


class ChanalgError(Exception):
    """The root of chanalg's exceptions: a cause, where it lies, and what to type instead."""

    exit_status = 2

    def __init__(self, message: str, span: Span | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message, self.span, self.hint = message, span, hint

    def __str__(self) -> str:
        parts = [self.message, self.span and self.span.draw(), self.hint and f"hint: {self.hint}"]
        return "\n".join(part for part in parts if part)


class InputError(ChanalgError, ValueError):
    """Bad syntax, a wrong type, a value out of range, or a file that cannot be used."""


class ArgumentError(InputError):
    """A plugin's objection to the argument at one position; the core puts the caret under it."""

    def __init__(self, message: str, position: int = 0, hint: str | None = None) -> None:
        super().__init__(message, hint=hint)
        self.position = position


class LimitError(InputError):
    """Input past a stated limit."""


class PluginError(ChanalgError):
    """A plugin that is malformed, or whose name another package has taken."""


class ComputeError(ChanalgError):
    """A well-formed question that could not be answered."""

    exit_status = 3


class NotConverged(ComputeError):
    """An iteration that reached no limit."""


class Unresolved(ComputeError):
    """A finite measure, such as SKL, that rests on posteriors too small to hold. A report omits it."""


class Unsupported(ComputeError):
    """An engine declines the work, and says why. The planner then tries the next one."""


@contextmanager
def located(span: Span | None) -> Iterator[None]:
    """Give this place to any error raised inside that has none."""
    try:
        yield
    except ChanalgError as error:
        error.span = error.span or span
        raise
