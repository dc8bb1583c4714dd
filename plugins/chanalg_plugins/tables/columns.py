"""A table's data as columns, on which no row costs a step of Python."""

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

MAX_DIGITS = 18  # they fit in 64 bits
_PLAIN_INTEGER = re.compile(rf"0|[1-9][0-9]{{0,{MAX_DIGITS - 1}}}")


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

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where a cell is no number."""
        return self._parse_numbers()

    def _parse_numbers(self) -> np.ndarray:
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
