"""All of a table's rows, split into columns: by the csv module, or by Arrow if the file is large."""

import collections
import itertools

import numpy as np

from chanalg_plugins.tables.columns import Body, Column
from chanalg_plugins.tables.layout import Table
from chanalg_plugins.tables.text import Row

LARGE = 1 << 18  # bytes: the csv module splits this many in about the time that Arrow takes to load
_BATCH = 256  # rows held as lists at a time: fewer than wake the garbage collector


def read_body(table: Table) -> Body:
    """Every row of data. The header may recur, as it does in files that were joined."""
    body = None
    if len(table.text.content) > LARGE and table.head:
        from chanalg_plugins.tables.arrow import split  # slow to load

        body = split(table)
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
