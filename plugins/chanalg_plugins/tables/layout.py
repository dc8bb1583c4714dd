"""Which rows of a table are titles, header and data, and which columns only name the rows.

All is judged from the first rows. A row is set aside only on evidence: the caller knows its words, it has
words where the rows below have numbers, or it has the shape of the header that pandas or R writes.
"""

import collections
import itertools
import re
from collections.abc import Callable, Iterator

import attrs

from chanalg.api import InputError
from chanalg_plugins.tables.text import HEAD, MARKS, Row, Text
from chanalg_plugins.tables.words import counts_up, is_fractional, is_number, is_word

RowTest = Callable[[list[str]], bool]
_STRAY = 0.1  # the share of words that a column of numbers may hold: set by hand
_MAX_TITLES = 20  # rows above a header: a budget
# What pandas, readr and R call a column of row names, on saving a table that they have read.
_ROW_NAMES = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|row\.?names?|index")


@attrs.frozen
class Table:
    """`head` has the first rows of data, and `header` a name for each of the `width` columns, or is empty.

    `skipped` are the rows above the data, but for a header that is surely one. `margin` counts the empty
    columns on the left, which every row here omits.
    """

    text: Text
    head: list[Row]
    header: list[str]
    skipped: list[Row]
    margin: int
    width: int

    @property
    def row_names(self) -> int:
        """How many columns on the left only name or number the rows."""
        return len(list(itertools.takewhile(_ROW_NAMES.fullmatch, self.header)))

    def rows(self) -> Iterator[Row]:
        """Every row from the first of the data on."""
        for row in self.text.rows(self.head[0].line) if self.head else ():
            if any(row.cells[: self.margin]):
                raise self.text.error(row.line, "it starts further left than the rows above")
            yield _without_margin(row, self.margin) if self.margin else row

    def sample(self, place: int) -> list[str]:
        """The first cells of a column."""
        return [row.cell(place) for row in self.head]

    def choose(self, columns: str, option: str) -> list[int]:
        """The places of columns such as "2,3" or "from,to". They are counted from 1."""
        names = [name.casefold() for name in self.header]
        places = []
        for column in map(str.strip, columns.split(",")):
            if column.isdecimal() and 1 <= int(column) <= self.width:
                places.append(int(column) - 1)
            elif names.count(column.casefold()) == 1:
                places.append(names.index(column.casefold()))
            else:
                known = f"1 to {self.width}" + (f", or {', '.join(self.header)[:200]}" if self.header else "")
                cause = f"{option}: {self.text.path} has no single column {column!r}"
                raise InputError(cause, hint=f"its columns are {known}")
        if len(set(places)) < len(places):
            raise InputError(f"{option} names a column twice")
        return places

    def warn_of_skipped(self, header: bool = True) -> None:
        """Of the `header` too, unless the caller has confirmed it."""
        for row in self.skipped:
            if header or row.cells != self.header[-len(row.cells) :]:
                self.text.warn(row.line, f"{row.cells} is taken as a title or a header")


def find_layout(text: Text, is_header: RowTest, is_data: RowTest, header: bool | None = None) -> Table:
    """The two tests say what the caller knows of a row. `header` is the user's word on the first row."""
    text = _allowing_marked_names(text)
    rows = list(itertools.islice(text.rows(), HEAD))
    margin = min((_indent(row) for row in rows), default=0)
    rows = [_without_margin(row, margin) for row in rows]
    head = _Head(rows, is_header, is_data)

    named = head.named_header() if header is not False else None
    start = 0 if named is None else named + 1
    if named is None and header is not None:
        start = next((index for index, row in enumerate(rows) if len(row.cells) > 1), 0) + header
    else:
        below_header = named is not None
        while start < len(rows) and head.is_heading(start, below_header):
            below_header |= not rows[start].cells[0] and len(rows[start].cells) == head.width
            start += 1
    above, data = rows[:start], rows[start:]

    width = _width(data)
    chosen = rows[named] if named is not None else _likeliest_header(above, width)
    names = _aligned(text, chosen, data, width) if chosen else _commented_header(text, data, width, is_header)
    sure = named is not None or header or (names and not names[0])
    skipped = [row for row in above if not (sure and row is chosen)]
    width = max(width, len(names))
    return Table(text, data, names and names + [""] * (width - len(names)), skipped, margin, width)


class _Head:
    """The evidence that the first rows give about each other."""

    def __init__(self, rows: list[Row], is_header: RowTest, is_data: RowTest) -> None:
        self.rows, self.is_header, self.is_data = rows, is_header, is_data
        later = rows[len(rows) // 2 :]
        self.width = _width(later)
        self.numeric = [_is_numeric([row.cell(place) for row in later]) for place in range(self.width)]
        distinct = {tuple(row.cells) for row in rows}
        self.uses = collections.Counter(cell for cells in distinct for cell in set(cells) if cell)

    def named_header(self) -> int | None:
        """The place of a row that the caller knows for a header, if no data lies above it."""
        for index, row in enumerate(self.rows[:_MAX_TITLES]):
            # A cell that recurs is data, even if it is called node1.
            recurring = [cell for cell in row.cells if self.uses[cell] > 1 and re.search(r"\D\d", cell)]
            if self.is_header(row.cells) and not recurring:
                return index
            if self.is_data(row.cells) or (len(row.cells) > 1 and all(map(is_number, row.cells))):
                break
            if len(row.cells) == self.width and self.uses[row.cells[0]] > 1:
                break
        return None

    def is_heading(self, index: int, below_header: bool) -> bool:
        """Whether a row with no data above it is a title, a header or a row of units."""
        row, below = self.rows[index], self.rows[index + 1 :]
        if not below:
            return False
        if not below_header and self._heads_row_names(row, below):
            return True
        if self.is_data(row.cells):
            return False
        over_numbers = [cell for cell, numeric in zip(row.cells, self.numeric, strict=False) if numeric]
        named = 0 if any(map(is_number, over_numbers)) else sum(map(is_word, over_numbers))
        if named > 1 and self.width > 2:  # the columns of a matrix may bear the names of its rows
            return True
        if any(self.uses[cell] > 1 for cell in row.cells[:2] if is_word(cell)):
            return False
        if named:
            return True
        if below_header:
            return False
        if len(row.cells) == 1:
            return self.width > 1
        if not is_word(row.cells[0]):
            return False
        if self.numeric[0]:
            return len(row.cells) != self.width or self.uses[row.cells[1]] <= 1
        return row.length != _usual_length(below)

    def _heads_row_names(self, row: Row, below: list[Row]) -> bool:
        """pandas and write.csv leave the corner empty; write.table leaves it out."""
        names = [other.cells[0] for other in below]
        if not all(names) or any(map(is_fractional, names + row.cells)):
            return False
        if not row.cells[0]:
            return len(set(row.cells[1:])) == len(row.cells) - 1
        return row.length == self.width - 1 and len(set(names)) == len(names) and _lacks_corner(row, below)


def _lacks_corner(header: Row, below: list[Row]) -> bool:
    """Whether it is quoted as R quotes, counts the columns as pandas does, or repeats the rows' names."""
    repeats = len(header.cells) > 1 and all(
        a == b.cells[0] for a, b in zip(header.cells, below, strict=False)
    )
    return (header.starts_quoted and below[0].starts_quoted) or counts_up(header.cells, [0]) or repeats


def _allowing_marked_names(text: Text) -> Text:
    """Above numbers, #word is a comment. Among names it may be one, and is left for the caller to judge."""
    rows = list(itertools.islice(text.rows(every_marked=True), HEAD))
    unmarked = [row for row in rows if not row.cells[0].startswith(MARKS)]
    marked_elsewhere = any(cell.startswith(MARKS) for row in unmarked for cell in row.cells[1:2])
    if _is_numeric([row.cells[0] for row in unmarked]) and not marked_elsewhere:
        return text
    return attrs.evolve(text, marked_length=_usual_length(unmarked if len(unmarked) > 1 else rows))


def _is_numeric(cells: list[str]) -> bool:
    """Whether they are numbers, but for a stray word such as a footer's."""
    numbers, others = sum(map(is_number, cells)), sum(map(is_word, cells))
    return others < numbers and others <= max(1, _STRAY * numbers)


def _indent(row: Row) -> int:
    return next(place for place, cell in enumerate(row.cells) if cell)


def _without_margin(row: Row, margin: int) -> Row:
    return row._replace(cells=row.cells[margin:], length=row.length - margin)


def _usual_length(rows: list[Row]) -> int:
    """Of two that are as common the longer, since a row may lack its last cells."""
    counts = collections.Counter(row.length for row in rows)
    return max(counts, key=lambda length: (counts[length], length), default=0)


def _width(rows: list[Row]) -> int:
    full = [row for row in rows if row.length > 1] or rows
    usual = _usual_length(full)
    return max((len(row.cells) for row in full if row.length == usual), default=0)


def _likeliest_header(above: list[Row], width: int) -> Row | None:
    fitting = [row for row in above if len(row.cells) == width or row.length == width - 1]
    cornered = [row for row in above if not row.cells[0]]
    return (cornered or fitting)[-1] if cornered or fitting else None


def _aligned(text: Text, header: Row, data: list[Row], width: int) -> list[str]:
    """A header that is one cell short lacks the name of its first column, as in R, or that of its last."""
    names = [row.cells[0] for row in data]
    if header.length != width - 1 or len(set(names)) < len(names) or any(map(is_fractional, names)):
        return header.cells
    if _lacks_corner(header, data) or counts_up(names) or all(map(is_word, names)):
        return ["", *header.cells]
    cause = "the header is one cell short, so the first column may hold data or the names of the rows"
    raise text.error(header.line, cause, hint="give every column a name")


def _commented_header(text: Text, data: list[Row], width: int, is_header: RowTest) -> list[str]:
    """numpy.savetxt and SNAP write the header as the last comment."""
    comment = text.line(data[0].line - 1) if data else ""
    names = comment.lstrip("#% \t").split(None if text.separator in " \t" else text.separator)
    names = [name.strip() for name in names]
    return names if comment.startswith(MARKS) and len(names) == width and is_header(names) else []
