"""The base matrix of a protograph: typed, read from a file, or that of a coupled chain."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, InputError, LimitError, Real, build
from chanalg_plugins.codes.ensembles import Base

_MOST_ENTRIES, _MOST_EDGES = 2000, 1000  # budgets: nonzero entries, and the parallel edges of one
_EXAMPLE = "write a row for each check: Protograph([[2, 1, 1], [1, 1, 1]], EC(0.4))"
_NAMES_OF_ROWS = "checks? cn rows? id"


def base_matrix(data: Any) -> Base:
    rows = (
        _rows_in(data) if isinstance(data, str) else data.tolist() if isinstance(data, np.ndarray) else data
    )
    if (
        not isinstance(rows, Sequence)
        or not rows
        or not all(isinstance(row, Sequence) and row for row in rows)
    ):
        raise ArgumentError("a base matrix is a list of rows", hint=_EXAMPLE)
    for index, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise ArgumentError(f"row {index} has {len(row)} entries, but row 0 has {len(rows[0])}")
        for column, entry in enumerate(row):
            if not isinstance(entry, int | Real) or not 0 <= entry <= _MOST_EDGES or entry % 1:
                shifts = "for a table of shifts, write 0 for each −1, and 1 for every other entry"
                raise ArgumentError(
                    f"row {index}, column {column} is {build.spell(entry)}, "
                    f"but it must count edges, from 0 to {_MOST_EDGES}",
                    hint=shifts if entry == -1 else "rows and columns are counted from 0",
                )
    matrix = np.array(rows, int)
    for name, edges in ("column", matrix.sum(axis=0)), ("row", matrix.sum(axis=1)):
        if not edges.all():
            raise ArgumentError(f"{name} {edges.argmin()} has no edges", hint=f"{name}s are counted from 0")
    _check_size(int(np.count_nonzero(matrix)))
    return tuple(map(tuple, matrix.tolist()))


def _check_size(entries: int) -> None:
    if entries > _MOST_ENTRIES:
        raise LimitError(f"this base matrix has more nonzero entries than the limit of {_MOST_ENTRIES:,}")


def _rows_in(path: str) -> list[list[float]]:
    from chanalg_plugins.channels.sheets import without_totals
    from chanalg_plugins.tables import words
    from chanalg_plugins.tables.layout import find_layout
    from chanalg_plugins.tables.text import Text

    text = Text.of_numbers(path)
    table = find_layout(text, lambda cells: False, lambda cells: all(map(words.is_number, cells)))
    table.warn_of_skipped(header=False)
    rows = [row for row in table.rows() if not row.is_commented_out]
    if not rows:
        raise InputError(f"{path} has no rows of numbers")
    for row in itertools.takewhile(lambda row: row.line < rows[0].line, text.rows()):
        numbers = list(filter(words.is_number, row.cells))
        is_data = 2 * len(numbers) > len(row.cells) and not words.counts_up(numbers)
        if is_data and not row.is_commented_out:
            raise text.error(row.line, "it has a cell that is empty or no number", "write 0 for no edge")
    if not table.header and len(rows[0].cells) > 3 and words.counts_up(rows[0].cells):
        hint = "delete the line if it is a header, or add a header in words above it"
        raise text.error(rows[0].line, "it could be a header or a row", hint)
    named = words.find_column(_NAMES_OF_ROWS, table.header[:1]) is not None
    labels = max(table.row_names, named or all(words.is_word(row.cells[0]) for row in rows))
    width = max(len(table.header), *(len(row.cells) for row in rows))
    for row in rows:
        for place in range(labels, width):
            if math.isnan(words.as_float(cell := row.cell(place))):
                cause = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
                raise text.error(row.line, f"column {place + 1} {cause}", "write 0 for no edge")
    header = table.header and table.header + [""] * (width - len(table.header))
    values = np.array([[words.as_float(row.cell(place)) for place in range(width)] for row in rows])
    rows, columns = without_totals(text, header, rows, list(range(labels, width)), values, bool(header))
    return values[: len(rows), columns].tolist()


def columns_of(base: Base, punctured: Sequence[Real]) -> frozenset[int]:
    width = len(base[0])
    for column in punctured:
        if column % 1 or not 0 <= column < width:
            raise ArgumentError(
                f"the columns are 0 to {width - 1}, so there is none {build.spell(column)}", 2
            )
    if len(set(punctured)) == width:
        raise ArgumentError("every column is punctured, so nothing is sent", 2)
    return frozenset(map(int, punctured))


def chain(variable_degree: int, check_degree: int, positions: int) -> Base:
    """Each position has a block of ones on the checks of g positions, for g the degrees' common divisor."""
    for place, count in enumerate((variable_degree, check_degree, positions)):
        if count < 1:
            raise ArgumentError(f"this must be 1 or more, not {count}", place)
    spread = math.gcd(variable_degree, check_degree)
    if spread == 1:
        hint = "give Protograph the base matrix of the spreading that you mean"
        raise ArgumentError("degrees with no common divisor have no standard way to be coupled", 1, hint)
    _check_size(positions * variable_degree * check_degree // spread)
    offsets = np.subtract.outer(range(positions + spread - 1), range(positions))
    block = np.ones((variable_degree // spread, check_degree // spread), int)
    return tuple(map(tuple, np.kron((offsets >= 0) & (offsets < spread), block).tolist()))
