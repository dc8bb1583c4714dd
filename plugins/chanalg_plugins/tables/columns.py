"""A table's data as columns, on which no row costs a step of Python."""

import collections
import itertools
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.tables.layout import Table
from chanalg_plugins.tables.text import Row
from chanalg_plugins.tables.words import as_float

LARGE = 1 << 20  # bytes: the csv module splits this many in about the time that Arrow takes to load
MAX_DIGITS = 18  # they fit in 64 bits
_PLAIN_INTEGER = re.compile(rf"0|[1-9][0-9]{{0,{MAX_DIGITS - 1}}}")
_BATCH = 256  # rows held as lists at a time: fewer than wake the garbage collector


class Column:
    """Cell i is texts[codes[i]]."""

    def __init__(self, texts: list[str], codes: np.ndarray) -> None:
        self._coded = texts, codes

    def coded(self) -> tuple[list[str], np.ndarray]:
        """The distinct texts, and each cell's place among them."""
        return self._coded

    @cached_property
    def integers(self) -> np.ndarray | None:
        """The cells' values, if all are plain digits with no leading zero."""
        texts, codes = self.coded()
        if not all(map(_PLAIN_INTEGER.fullmatch, texts)):
            return None
        return np.array(list(map(int, texts)), np.int64)[codes]

    def numbers(self) -> np.ndarray:
        """NaN where a cell is no number."""
        texts, codes = self.coded()
        return np.array(list(map(as_float, texts)), float)[codes]

    def holds(self, text: str) -> np.ndarray:
        texts, codes = self.coded()
        return np.array([other == text for other in texts], bool)[codes]

    def take(self, rows: np.ndarray) -> "Column":
        texts, codes = self.coded()
        used, places = np.unique(codes[rows], return_inverse=True)
        return Column([texts[index] for index in used.tolist()], places)

    def followed_by(self, other: Self) -> "Column":
        (texts, codes), (more, more_codes) = self.coded(), other.coded()
        merged = {text: place for place, text in enumerate(dict.fromkeys(texts + more))}
        places = np.array([merged[text] for text in more], np.intp)
        return Column(list(merged), np.concatenate([codes, places[more_codes]]))


@attrs.frozen
class Body:
    """The columns of a table. `places` gives each row's position among `table.rows()`, once some are gone."""

    table: Table
    columns: list[Column]
    size: int
    places: np.ndarray | None = None

    def without(self, dropped: np.ndarray) -> "Body":
        if not dropped.any():
            return self
        kept = np.flatnonzero(~dropped)
        places = kept if self.places is None else self.places[kept]
        return Body(self.table, [column.take(kept) for column in self.columns], len(kept), places)

    def row(self, index: int) -> Row:
        """It is split again, as only messages need a row's line."""
        place = int(index if self.places is None else self.places[index])
        return next(itertools.islice(self.table.rows(), place, None))

    def error(self, index: int, cause: str, hint: str | None = None) -> InputError:
        """`cause` may mention the {row}."""
        row = self.row(index)
        return self.table.text.error(row.line, cause.replace("{row}", str(row.cells)[:200]), hint)

    def matching(self, cells: Sequence[str]) -> np.ndarray:
        """Which rows hold just these cells."""
        found = np.ones(self.size, bool)
        for column, cell in itertools.zip_longest(self.columns, cells, fillvalue=""):
            if isinstance(column, Column) and found.any():
                found &= column.holds(cell)
        return found


def read_body(table: Table) -> Body:
    """Every row of data. The header may recur, as it does in files that were joined."""
    body = None
    if len(table.text.content) > LARGE and table.head:
        from chanalg_plugins.tables import arrow  # slow to load

        body = arrow.split(table)
    body = body or _split(table)
    if any(name and not name.isdigit() for name in table.header) or table.row_names:
        body = body.without(body.matching(table.header))
    return body


def _split(table: Table) -> Body:
    """With the csv module, which takes rows of any length and cells of several lines."""
    vocabularies: list[dict[str, int]] = [
        collections.defaultdict(itertools.count().__next__) for _ in range(table.width)
    ]
    codes: list[list[int]] = [[] for _ in range(table.width)]
    rows, size = table.rows(), 0
    while batch := [_padded(table, row) for row in itertools.islice(rows, _BATCH)]:
        size += len(batch)
        for vocabulary, column, cells in zip(vocabularies, codes, zip(*batch, strict=True), strict=True):
            column.extend(map(vocabulary.__getitem__, cells))
    columns = zip(vocabularies, codes, strict=True)
    return Body(table, [Column(list(texts), np.array(column, np.intp)) for texts, column in columns], size)


def _padded(table: Table, row: Row) -> list[str]:
    if len(row.cells) > table.width:
        hint = f"quote any name that contains {table.text.separator!r}, and start a comment with '# '"
        raise table.text.error(row.line, f"{len(row.cells)} cells, where other rows have {table.width}", hint)
    return row.cells + [""] * (table.width - len(row.cells))
