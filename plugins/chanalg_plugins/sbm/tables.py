"""Text tables as people save them: any usual separator, with comments, titles, a header or empty rows."""

import collections
import csv
import gzip
import io
import itertools
import re
import unicodedata
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from chanalg.api import InputError

_HEAD = 100  # rows from which the layout is judged
_COMMENT = re.compile(r"\s*([#%](\W|$)|$)")
_ATTRIBUTES = re.compile(r"\s\{.*\}$")  # networkx writes a dictionary after each edge
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_FLOAT = re.compile(r"(0|[1-9][0-9]{0,17})\.(?!000$)0+|[0-9](\.[0-9]+)?[eE]\+[0-9]{2}")  # 6.000 may be 6000
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
_FORMULA = tuple("=+-@\t\r")


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            return stream.read()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def parse_id(text: str) -> int | str:
    """An integer where nothing is lost by that (007 stays text), so that files agree on 7 and 7.0."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number):
        return int(number)
    text = unicodedata.normalize("NFC", text)
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA) else text


def write(path: Path, header: Sequence[Any], rows: Iterable[Sequence[Any]], separator: str = "") -> None:
    """By default the name decides: .csv and .tsv have the header, any other is a bare list with spaces."""
    separator = separator or {".csv": ",", ".tsv": "\t"}.get(suffix(path), " ")
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        writer.writerows(rows if separator == " " else itertools.chain([header], rows))


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def as_text(value: Any) -> Any:
    """The quote stops a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA) else value


class Table:
    """The rows of a file below its header. `roles` are patterns for the names of the wanted columns.

    `columns` gives the place of each role that the header names, else None. `width` is the usual number of
    cells, `margin` the number of empty columns on the left, and `skipped` that of lines above the data.
    """

    def __init__(self, path: Path, content: bytes, roles: Sequence[str]) -> None:
        self.path, self.content = path, content
        self.margin, self.skipped, self.numeric = 0, 0, False
        self.header: list[str] = []
        self.columns: list[int | None] = [None] * len(roles)
        self.separator = _find_separator([line for _, line in itertools.islice(self._lines(), _HEAD)])
        rows = [row for _, row in itertools.islice(self, _HEAD)]
        starts = [next(place for place, cell in enumerate(row) if cell) for row in rows]
        self.margin, last = min(starts, default=0), rows[-9:]
        self.numeric = 2 * sum(bool(_NUMBER.fullmatch(row[self.margin])) for row in last) > len(last)
        head = list(itertools.islice(self, _HEAD))
        widths = collections.Counter(len(row) for _, row in reversed(head) if len(row) > 1)
        self.width = max(widths, key=widths.__getitem__, default=2)
        # A cell that recurs is data, even if it is called node1.
        uses = collections.Counter(cell for row in {tuple(row) for _, row in head} for cell in row)
        for line, row in head:
            found = [_find(role, row) for role in roles]
            named = [row[place] for place in found if place is not None]
            enough = None not in found[:2] or (found[0] is not None and len(row) >= self.width > 2)
            if enough and all(uses[cell] == 1 for cell in named):
                self.header, self.columns, self.skipped = row, found, line
                self.width = max(self.width, len(row))
                return
        for line, row in head:
            familiar = not self.numeric or any(uses[cell] > 1 for cell in row[:2])
            if (len(row) == self.width and familiar) or (len(row) > 1 and _NUMBER.fullmatch(row[0])):
                break
            self.skip(line, row)

    def skip(self, line: int, row: list[str]) -> None:
        self.skipped = line
        warnings.warn(self.error(line, f"{row} is taken as a title or a header").message, stacklevel=2)

    def text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8-sig")

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            yield from (
                (number, line) for number, line in enumerate(self.text(), 1) if not _COMMENT.match(line)
            )
        except UnicodeDecodeError as error:
            raise InputError(f"{self.path} is not UTF-8 text", hint="save it as CSV UTF-8") from error

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """Line numbers and cells, without empty rows or the empty cells that end a row."""
        number, spaced = 0, self.separator == " "

        def lines() -> Iterator[str]:
            nonlocal number
            for number, line in self._lines():
                if "\0" in line:
                    raise self.error(number, "this is not UTF-8 text", "save it as CSV UTF-8")
                # In a CSV file of names, #word is a name.
                if number > self.skipped and not ((spaced or self.numeric) and line.lstrip()[0] in "#%"):
                    yield _ATTRIBUTES.sub("", line.strip()).replace("\t", " ") if spaced else line

        try:
            for cells in csv.reader(lines(), delimiter=self.separator, skipinitialspace=True):
                row = [cell.strip() for cell in cells[self.margin :]]
                while row and not row[-1]:
                    row.pop()
                if any("\n" in cell for cell in row[:2]):
                    raise self.error(number, "a quotation mark is not closed")
                if row and row != self.header:
                    yield number, row
        except csv.Error as error:
            raise self.error(number, str(error)) from error

    def check_width(self, line: int, row: list[str]) -> None:
        if len(row) > self.width:
            hint = f"quote any name that contains {self.separator!r}"
            raise self.error(line, f"{len(row)} cells, where other rows have {self.width}", hint)

    def check_spelling(self, names: Iterable[Any]) -> None:
        """Names are taken as written, but two that differ only in case or a full stop may be a slip."""
        seen: dict[str, str] = {}
        for name in (name for name in names if isinstance(name, str)):
            other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
            if other != name:
                warnings.warn(f"{self.path}: {other!r} and {name!r} are taken as different", stacklevel=2)
                return

    def error(self, line: int, cause: str, hint: str | None = None) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}", hint=hint)


def _find(role: str, row: list[str]) -> int | None:
    """The column whose name fits the role best: earlier alternatives of the pattern come first."""
    names = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
    matches = (i for pattern in role.split() for i, name in enumerate(names) if re.fullmatch(pattern, name))
    return next(matches, None)


def _find_separator(lines: list[str]) -> str:
    """The first that splits most lines. The semicolon precedes the comma, which may be a decimal one."""
    bare = [re.sub(r'"[^"]*"', "x", _ATTRIBUTES.sub("", line.strip("\n "))) for line in lines]
    return next((mark for mark in "\t;,|" if 2 * sum(mark in line for line in bare) > len(bare)), " ")
