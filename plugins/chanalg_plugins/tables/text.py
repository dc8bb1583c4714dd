"""A file's bytes, its separator and comments, and its rows as the csv module splits them."""

import collections
import csv
import gzip
import io
import itertools
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import attrs

from chanalg.api import InputError
from chanalg_plugins.tables.words import is_number

HEAD = 100  # rows from which the separator and the layout are judged: a budget
MARKS = ("#", "%")  # they start comments, and some names
COMMENT = r"[ \t]*[#%](?!\w)"
MARKED = r"[ \t]*[#%](?!N/A|[A-Z/0]+[!?])"  # also #word, but not a spreadsheet's #DIV/0!
_SEPARATORS = "\t;,|"  # the semicolon precedes the comma, which may be a decimal one
_PROBE = 4096  # bytes that tell a binary file, which may be endless, before the rest is read
_REMARK = re.compile(rb"(?<=\S)[ \t]+#[ \t].*")


def expand(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rb") as stream:
            start = stream.read(_PROBE)
            return start if b"\0" in start else start + stream.read()
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {str(path)[:300]}: {cause}") from error


def as_utf8(path: Path, content: bytes, errors: str = "strict") -> bytes:
    """With no byte-order mark, and so that every line ends in a newline."""
    try:
        if b"\0" in content:
            raise UnicodeError
        if not content.isascii():
            content = content.decode("utf-8-sig", errors).replace("\N{NO-BREAK SPACE}", " ").encode()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text", hint="save it as UTF-8") from None
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content if content.endswith(b"\n") else content + b"\n"


class Row(NamedTuple):
    """`cells` omits the empty cells that end the row, and `length` counts them too."""

    line: int
    cells: list[str]
    length: int
    starts_quoted: bool

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""

    @property
    def is_commented_out(self) -> bool:
        return bool(re.match(MARKED, self.cells[0])) and not self.starts_quoted


@attrs.frozen
class Text:
    """Rows of cells. A line that starts like #word is a row if it has `marked_length` cells."""

    path: Path
    content: bytes
    separator: str
    marked_length: int | None = None

    @classmethod
    def of_numbers(cls, path: str) -> "Text":
        """From a file whose words are only labels, so that their encoding does not matter."""
        file = expand(path)
        return cls.of(file, as_utf8(file, read_bytes(file), errors="replace"))

    @classmethod
    def of(cls, path: Path, content: bytes) -> "Text":
        if declared := re.match(rb'"?sep=([\t;,|])"?\n', content):  # Excel's own hint
            return cls(path, b"\n" + content[declared.end() :], declared[1].decode())
        lines = _first_lines(content)
        separator = _find_separator(lines)
        for ending in {";", ","} - {separator}:
            if 2 * sum(line.endswith(ending) for line in lines) > len(lines):
                content = re.sub(ending.encode() + rb"[ \t]*\n", b"\n", content)
        if separator == " " and b"#" in content and b'"' not in content:
            content = _REMARK.sub(b"", content)
        return cls(path, content, separator)

    def rows(self, first_line: int = 1, every_marked: bool = False) -> Iterator[Row]:
        """All but comments and empty rows."""
        is_comment, is_marked = re.compile(COMMENT).match, re.compile(MARKED).match
        numbered = enumerate(io.TextIOWrapper(io.BytesIO(self.content), "utf-8", newline="\n"), 1)
        record: list[str] = []  # the lines of the row being split
        start = 0

        def lines() -> Iterator[str]:
            nonlocal start
            for number, line in itertools.islice(numbered, first_line - 1, None):
                if not record:  # inside a quoted cell, nothing is a comment
                    if is_comment(line):
                        continue
                    start = number
                record.append(line.replace("\t", " ") if self.separator == " " else line)
                yield record[-1]
            if record:
                raise self.error(start, "a quotation mark is not closed")

        try:
            for cells in csv.reader(lines(), delimiter=self.separator, skipinitialspace=True):
                if len(record) > 1:  # two stray quotation marks would swallow the rows between them
                    next(csv.reader(record, delimiter=self.separator, skipinitialspace=True, strict=True))
                opening = record[0]
                record.clear()
                length, cells = len(cells), list(map(str.strip, cells))
                while cells and not cells[-1]:
                    cells.pop()
                if self.separator == " ":
                    length = len(cells)
                if cells and (every_marked or length == self.marked_length or not is_marked(opening)):
                    yield Row(start, cells, length, opening.lstrip().startswith('"'))
        except csv.Error as error:
            raise self.error(start, f"a quotation mark is not closed, or {error}") from None

    def line(self, number: int) -> str:
        return self.content[self.offset(number) : self.offset(number + 1)].decode().strip()

    def offset(self, line: int) -> int:
        """Where this line starts in the content."""
        return sum(map(len, itertools.islice(io.BytesIO(self.content), max(line - 1, 0))))

    def error(self, line: int, cause: str, hint: str | None = None) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}", hint=hint)

    def warn(self, line: int, remark: str) -> None:
        warnings.warn(self.error(line, remark).message, stacklevel=2)


def _first_lines(content: bytes) -> list[str]:
    """Those that are not comments, with each quoted cell as one letter."""
    lines = (line.decode().strip(" \n") for line in io.BytesIO(content))
    head = list(itertools.islice((line for line in lines if line and not re.match(COMMENT, line)), HEAD))
    unmarked = [line for line in head if not re.match(MARKED, line)]
    return re.sub(r'"[^"]*"', "x", "\n".join(unmarked or head)).split("\n")


def _find_separator(lines: list[str]) -> str:
    """The first that splits most lines, unless only a later one also splits the header."""
    candidates = [mark for mark in _SEPARATORS if _splits_most(mark, lines)]
    if not candidates:
        return " "
    for mark in candidates:
        counts = collections.Counter(line.count(mark) for line in lines)
        decimal = mark == "," and all(_has_only_decimal_commas(line, candidates[0]) for line in lines[1:])
        if mark in lines[0] and (mark == candidates[0] or (len(counts) == 1 and not decimal)):
            return mark
    return candidates[0]


def _splits_most(mark: str, lines: list[str]) -> bool:
    """A mark that only ends the lines, or lies inside numbers that spaces separate, splits nothing."""
    lines = [line for line in lines if line.strip(mark + " ")]
    holding = [line for line in lines if mark in line]
    if 2 * len(holding) < len(lines) + (len(lines) != 2):
        return False
    if all(line.endswith(mark) and line.count(mark) == 1 for line in holding):
        return False
    return 2 * sum(_is_spaced(line, mark) for line in holding) <= len(holding)


def _is_spaced(line: str, mark: str) -> bool:
    """Whether spaces separate cells that this mark would leave together, as in `1 2 0,5`."""
    if mark not in "\t," or " " not in line or re.search(rf"{mark} | {mark}|{mark}$", line):
        return False
    words = line.split()
    if mark == "," and not (_has_only_decimal_commas(line, " ") and "," in line):
        return False
    return all(map(is_number, words)) or (mark == "," and len(words) > 2)


def _has_only_decimal_commas(line: str, separator: str) -> bool:
    cells = [cell.strip() for cell in line.split(separator) if "," in cell]
    return all(cell.count(",") == 1 and is_number(cell) for cell in cells)
