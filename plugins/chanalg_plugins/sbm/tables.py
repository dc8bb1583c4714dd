"""Text tables as people save them: any usual separator, with comments, titles, a header or empty rows."""

import collections
import io
import itertools
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.cells import EMPTY, Cells, Vocabulary, check_utf8, split_rows

_HEAD = 100  # rows from which the layout is judged
_CHUNK = 1 << 18  # bytes split at a time, and the most that a quotation may span
_COMMENT = re.compile(rb"\n[ \t]*[#%](?![\w\x80-\xff]).*")  # in a CSV file of names, #word is a name
_ANY_COMMENT = re.compile(rb"\n[ \t]*[#%].*")
_ATTRIBUTES = re.compile(rb" \{.*\} *$", re.MULTILINE)  # networkx writes a dictionary after each edge
NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
_UNCLOSED = "a quotation mark is not closed"


class Rows(NamedTuple):
    """Row i is on line lines[i], and has widths[i] cells from firsts[i] on. The last of `cells` is empty."""

    cells: Cells
    firsts: np.ndarray
    widths: np.ndarray
    lines: np.ndarray

    def where(self, kept: np.ndarray) -> "Rows":
        return (
            self if kept.all() else Rows(self.cells, self.firsts[kept], self.widths[kept], self.lines[kept])
        )

    def columns(self, places: Sequence[int]) -> Cells:
        """Those of the first row, then those of the next."""
        chosen = [np.where(place < self.widths, self.firsts + place, -1) for place in places]
        return self.cells.take(np.column_stack(chosen))

    def row(self, index: int) -> list[str]:
        row = self.cells.take(self.firsts[index] + np.arange(self.widths[index])).texts()
        while row and not row[-1]:
            row.pop()
        return row


class Table:
    """The rows of a file below its header. `roles` are patterns for the names of the wanted columns.

    `columns` gives the place of each role that the header names, else None. `width` is the usual number of
    cells, `margin` the number of empty columns on the left, and `skipped` that of lines above the data.
    """

    def __init__(self, path: Path, content: bytes, roles: Sequence[str]) -> None:
        check_utf8(path, content)
        self.path, self.content, self.vocabulary = path, content, Vocabulary()
        self.margin, self.skipped, self.numeric = 0, 0, False
        self.header: list[str] = []
        self.columns: list[int | None] = [None] * len(roles)
        self.separator = _find_separator(content)
        rows = [row for _, row in self.head()]
        starts = [next(place for place, cell in enumerate(row) if cell) for row in rows]
        self.margin, last = min(starts, default=0), rows[-9:]
        self.numeric = 2 * sum(bool(NUMBER.fullmatch(row[self.margin])) for row in last) > len(last)
        head = self.head()
        widths = collections.Counter(len(row) for _, row in reversed(head) if len(row) > 1)
        self.width = max(widths, key=widths.__getitem__, default=2)
        # A cell that recurs is data, even if it is called node1.
        uses = collections.Counter(cell for row in {tuple(row) for _, row in head} for cell in row)
        for line, row in head:
            names = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
            first, second = (_find(role, names) for role in roles[:2])
            if first is not None and (second is not None or len(row) >= self.width > 2):
                found = [_find(role, names) for role in roles]
                if all(uses[row[place]] == 1 for place in found if place is not None):
                    self.header, self.columns, self.skipped = row, found, line
                    self.width = max(self.width, len(row))
                    return
        for line, row in head:
            familiar = not self.numeric or any(uses[cell] > 1 for cell in row[:2])
            if (len(row) == self.width and familiar) or (len(row) > 1 and NUMBER.fullmatch(row[0])):
                break
            self.skip(line, row)

    def skip(self, line: int, row: list[str]) -> None:
        self.skipped = line
        warnings.warn(self.error(line, f"{row} is taken as a title or a header").message, stacklevel=2)

    def head(self) -> list[tuple[int, list[str]]]:
        """The first rows, with their line numbers."""
        rows = ((int(line), block.row(i)) for block in self._blocks() for i, line in enumerate(block.lines))
        return list(
            itertools.islice(((line, row) for line, row in rows if row not in ([], self.header)), _HEAD)
        )

    def read(self, columns: Sequence[int], needed: int, want: str) -> Iterator[tuple[Rows, np.ndarray]]:
        """Blocks of rows, with the codes of these columns. `want` says why the first `needed` are filled."""
        heading = self.vocabulary.code[self.header[columns[0]] if columns[0] < len(self.header) else ""]
        for block in self._blocks():
            codes = self.vocabulary.encode(block.columns(columns)).reshape(-1, len(columns))
            odd = (block.widths > self.width) | (codes[:, 0] == heading)
            for column in codes.T[:needed]:
                odd |= column == EMPTY
            for index in np.flatnonzero(odd).tolist():
                line, row = block.lines[index], block.row(index)
                odd[index] = row in ([], self.header)
                if not odd[index] and EMPTY in codes[index, :needed]:
                    raise self.error(line, f"{want}, but the row is {row}")
                if len(row) > self.width:
                    hint = f"quote any name that contains {self.separator!r}"
                    raise self.error(line, f"{len(row)} cells, where other rows have {self.width}", hint)
            yield block.where(~odd), codes.compress(~odd, axis=0)

    def _blocks(self) -> Iterator[Rows]:
        """Every chunk starts with the newline that ends line number `line`."""
        spaced, place, line, rest = self.separator == " ", 0, 0, b"\n"
        while place < len(self.content):
            end = self.content.find(b"\n", place + _CHUNK) + 1 or len(self.content)
            chunk, place = rest + self.content[place:end], end
            if b"#" in chunk or b"%" in chunk:
                chunk = (_ANY_COMMENT if spaced or self.numeric else _COMMENT).sub(b"\n", chunk)
            if spaced:
                chunk = chunk.replace(b"\t", b" ")
                chunk = _ATTRIBUTES.sub(b"", chunk) if b"{" in chunk else chunk
            raw = np.frombuffer(chunk, np.uint8)
            text, spans, firsts, lines, used = split_rows(raw, ord(self.separator))
            widths = np.diff(firsts) - self.margin
            block = Rows(Cells(text, spans), firsts[:-1] + self.margin, widths, lines + line)
            if b'"' in chunk and "\n" in (names := block.columns([0, 1]).joined()):
                broken = next(index for index, name in enumerate(names.split("\0")) if "\n" in name)
                raise self.error(block.lines[broken // 2], _UNCLOSED)
            yield block.where(block.lines > self.skipped)
            line, rest = line + int(np.count_nonzero(raw[: used - 1] == ord("\n"))), chunk[used - 1 :]
            if len(rest) > (_CHUNK if place < len(self.content) else 1):
                raise self.error(line + 1, _UNCLOSED)

    def check_spelling(self, values: np.ndarray) -> None:
        """Names are taken as written, but two that differ only in case or a full stop may be a slip."""
        names = [name for name in values.tolist() if isinstance(name, str)] if values.dtype == object else []
        folded = [unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names]
        seen: dict[str, str] = {}
        for key, name in zip(folded, names, strict=True) if folded != names else ():
            if (other := seen.setdefault(key, name)) != name:
                warnings.warn(f"{self.path}: {other!r} and {name!r} are taken as different", stacklevel=2)
                return

    def error(self, line: int, cause: str, hint: str | None = None) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}", hint=hint)


def _find(role: str, names: list[str]) -> int | None:
    """The column whose name fits the role best: earlier alternatives of the pattern come first."""
    for pattern in map(re.compile, role.split()):
        if match := next(filter(pattern.fullmatch, names), None):
            return names.index(match)
    return None


def _find_separator(content: bytes) -> str:
    """The first that splits most lines. The semicolon precedes the comma, which may be a decimal one."""
    lines = (line for line in io.BytesIO(content) if line.strip() and not _COMMENT.match(b"\n" + line))
    bare = [re.sub(rb'"[^"]*"|\s\{.*\}\s*$', b"x", line) for line in itertools.islice(lines, _HEAD)]
    return next((chr(mark) for mark in b"\t;,|" if 2 * sum(mark in line for line in bare) > len(bare)), " ")
