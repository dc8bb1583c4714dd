"""What the rows and columns of a table mean as a matrix: inputs and outputs, or labels and totals."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, Array, InputError, Kernel, Real
from chanalg_plugins.channels.matrices import MAX_EXACT_ENTRIES, MAX_SLACK, kernel_from
from chanalg_plugins.tables import words
from chanalg_plugins.tables.layout import Table, find_layout
from chanalg_plugins.tables.text import MARKS, Row, Text

_EXACT = re.compile(r"[+-]?(\d{1,400}/[1-9]\d{0,399}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Plain names of the column that holds the inputs, and of the last column of a table with a row for each cell.
_INPUTS = "(true|actual|real)(label|class)? y?true truth inputs? from sent row0 label class"
_FREQUENCIES = "freq frequency count n"
_NO_NUMBERS = frozenset({"none", "-", "inf"})


def kernel_in(path: str, counts: bool) -> Kernel:
    rows = _read_rows(path, counts)
    names = [f"row {index} (line {line})" for index, line in enumerate(rows, 1)]
    return kernel_from(list(rows.values()), counts, names, f"in {path}, ")


def _read_rows(path: str, counts: bool) -> dict[int, Any]:
    """The rows of the matrix, by their line in the file: as typed, or as floats if there are many entries."""
    text = Text.of_numbers(path)
    table = find_layout(text, _numbers_the_outputs, _is_data)
    header, rows = _below_numbered_header(table, _data_rows(table), counts)
    if not any(words.is_number(cell) for row in rows for cell in row.cells):
        raise ArgumentError(f"{path} has no rows of {'counts' if counts else 'probabilities'}")
    if counts and _is_spoilt_row(header) and header[1:] != [row.cells[0] for row in rows]:
        line = next((row.line for row in text.rows() if header[0] in row.cells), rows[0].line)
        hint = "correct it; if the line is a header, write `input` there"
        raise text.error(line, f"its first cell holds {header[0][:40]!r}, which is not a number", hint)

    width = max(len(header), *(len(row.cells) for row in rows))
    header = header and header + [""] * (width - len(header))
    values = np.array([[_float(row.cell(place)) for place in range(width)] for row in rows])
    columns = _output_columns(table, header, rows, values, counts)
    rows, columns = without_totals(text, header, rows, columns, values, counts)
    values = values[: len(rows), columns]
    _check_cells(text, rows, columns, values, counts)
    if values.size > MAX_EXACT_ENTRIES:
        return dict(zip((row.line for row in rows), np.nan_to_num(values).tolist(), strict=True))
    return {row.line: [_exact(row.cell(place) or "0") for place in columns] for row in rows}


def _numbers_the_outputs(cells: list[str]) -> bool:
    """A header such as `true,0,1`, which pandas writes for a cross-tabulation."""
    named_corner = words.find_column(_INPUTS, cells[:1]) is not None or "\\" in cells[0]
    numbered = words.counts_up(cells[1:]) and len(cells) > 2
    return named_corner and (numbered or not any(map(words.is_number, cells)))


def _is_data(cells: list[str]) -> bool:
    """Anything that might be a row is one, so that a mistake in the first row is reported, not skipped."""
    if any(cell and (words.is_missing(cell) or cell.lower() in _NO_NUMBERS) for cell in cells[1:]):
        return True
    numbers = [_float(cell) for cell in cells if words.is_number(cell)]
    return any(0 < number < 1 for number in numbers) and 2 * len(numbers) >= sum(map(bool, cells))


def _data_rows(table: Table) -> list[Row]:
    """Without the notes below. A lone label next to the data is no note: it is an input left blank."""
    text, rows = table.text, [row for row in table.rows() if row.cells != table.header]
    if not all(row.cells[0].startswith(MARKS) for row in rows):
        for row in rows:
            if row.is_commented_out:
                text.warn(row.line, f"{row.cells} is taken as a comment")
        rows = [row for row in rows if not row.is_commented_out]
    if not rows:
        return rows
    labelled = bool(table.row_names) or words.is_word(rows[0].cells[0])
    lone = [row for row in table.skipped[-1:] if labelled and row.line == rows[0].line - 1]
    while len(rows) > 1 and _is_note(rows[-1]):
        note = rows.pop()
        lone += [note] * (labelled and note.line == rows[-1].line + 1)
    for row in lone:
        if len(row.cells) == 1 < row.length and not re.search(r"[ :]\D", row.cells[0]):
            hint = "fill it in; if it is a title or a note, set it off with an empty line"
            raise text.error(row.line, f"the input {row.cells[0]!r} has no numbers", hint)
    return rows


def _is_note(row: Row) -> bool:
    return len(row.cells) == 1 and words.is_word(row.cells[0])


def _below_numbered_header(table: Table, rows: list[Row], counts: bool) -> tuple[list[str], list[Row]]:
    """The header and the rows, where the first row may be a header of whole numbers."""
    if table.header or len(rows) < 3:
        return table.header, rows
    first, others = rows[0], rows[1:]
    labelled = not words.is_number(first.cells[0])
    outputs = [cell for cell in first.cells[labelled:] if not words.is_total(cell)]
    inputs = [row.cells[0] for row in others if not words.is_total(row.cells[0])]
    whole = all(cell.isdecimal() for cell in outputs)
    if labelled and (outputs == inputs or (first.cells[0] and whole and all(map(str.isdecimal, inputs)))):
        return first.cells, others
    if len(outputs) < 2 or not first.cells[0] or not words.counts_up(outputs):
        return [], rows
    if counts:
        if len(rows) == len(outputs) < 3:  # with it, the table is square
            return [], rows
        hint = "delete the line if it is a header, or add a header in words above it"
    elif outputs != ["0", "1"]:
        return first.cells, others
    elif any(cell.isdigit() for row in others for cell in row.cells[labelled:]):
        return [], rows
    else:
        hint = "delete the line if it is a header, or write it as 0.0 and 1.0"
    raise table.text.error(first.line, "it could be a header or a row", hint)


def _is_spoilt_row(header: list[str]) -> bool:
    """Counts after NaN, #DIV/0! or ~120. A name may hold a digit too, but then its labels are sorted."""
    if len(header) < 2 or not header[0] or not all(map(words.is_number, header[1:])):
        return False
    corner, others = header[0].lower(), header[1:]
    if words.is_missing(corner) or corner in _NO_NUMBERS or re.fullmatch(r"#.+[!?]", corner):
        return True
    return bool(re.search(r"\d", corner)) and others != sorted(set(others), key=_float)


def _output_columns(
    table: Table, header: list[str], rows: list[Row], values: Array, counts: bool
) -> list[int]:
    """Columns of words are labels or remarks. The first column may also label the inputs with numbers."""
    columns = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    columns = [place for place in columns if place >= min(table.row_names, columns[-1])]
    if len(columns) > 1 and _labels_the_inputs(table.text, header, rows, columns, values, counts):
        columns = columns[1:]
    by_cell = len(header) == 3 and words.find_column(_FREQUENCIES, header[2:]) is not None
    if counts and (len(columns) < 2 or by_cell or words.find_column("freq", header) is not None):
        hint = "write a row for each input, with a column for each output"
        raise InputError(f"{table.text.path} has one column of counts", hint=hint)
    return columns


def _labels_the_inputs(
    text: Text, header: list[str], rows: list[Row], columns: list[int], values: Array, counts: bool
) -> bool:
    first, outputs = columns[0], columns[1:]
    labels = [row.cell(first) for row in rows]
    if words.is_total(labels[-1]):
        labels.pop()
    if len(set(labels)) < len(labels):
        return False
    if header and set(labels) <= set(header[1:]) and not words.is_number(header[first]):
        return True
    if any(map(words.is_fractional, labels)) or not all(map(words.is_number, labels)):
        return False
    if header and words.find_column(_INPUTS, [header[first]]) is not None:
        return True
    if not counts:
        outputs = [place for place in outputs if not (header and words.is_total(header[place]))]
        sums = np.nansum(values[:, outputs], axis=1)
        return bool((abs(sums - 1) < MAX_SLACK).all()) or (len(labels) > 2 and words.counts_up(labels))
    numbered = [name.isdecimal() or words.is_total(name) for name in header]
    if first == 0 and len(header) > 2 and not numbered[0] and all(numbered[1:]):
        return True
    if first > 0 or not words.counts_up(labels) or len(columns) == len(rows) == 2:
        return False
    hint = "name it `input` in a header, or put a column of labels in words before it"
    raise InputError(f"the first column of {text.path} could number the rows or hold counts", hint=hint)


def without_totals(
    text: Text, header: list[str], rows: list[Row], columns: list[int], values: Array, counts: bool
) -> tuple[list[Row], list[int]]:
    """A last row or column is a margin if it is called one, and agrees with the others."""
    if len(rows) < 3 and not header:
        return rows, columns
    entries = np.nan_to_num(values[:, columns])
    sums_rows = len(columns) > 2 and np.allclose(entries[:, -1], entries[:, :-1].sum(axis=1), 0, MAX_SLACK)
    sums_columns = len(rows) > 2 and np.allclose(entries[-1], entries[:-1].sum(axis=0), 0, MAX_SLACK)
    name = rows[-1].cells[0]
    row_is_named = len(rows) > 2 and words.is_total(name)
    column_is_named = bool(header and columns) and words.is_total(header[columns[-1]])
    if counts and sums_rows and sums_columns:
        if not (header and name == header[columns[-1]]) and not (row_is_named or column_is_named):
            hint = "call them Total; if they are counts, give the rows in another order"
            raise text.error(rows[-1].line, "this row and the last column could be totals", hint)
        row_is_named = column_is_named = True
    if column_is_named and sums_rows:
        columns = columns[:-1]
    elif column_is_named and counts:
        raise InputError(
            f"the last column of {text.path} is called a total, but is not the sum of the others"
        )
    if row_is_named:
        # Of probabilities, pandas gives the outputs' law: a mean of the rows, with weights that we lack.
        above, last = entries[:-1], entries[-1]
        between = (above.min(axis=0) - MAX_SLACK <= last) & (last <= above.max(axis=0) + MAX_SLACK)
        if not (sums_columns or between.all()):
            hint = "delete the row, or rename it if it is an input"
            raise text.error(rows[-1].line, f"{name!r} is neither the sum nor a mean of the rows above", hint)
        text.warn(rows[-1].line, f"{name!r} is taken as a total, not an input")
        rows = rows[:-1]
    return rows, columns


def _check_cells(text: Text, rows: list[Row], columns: list[int], values: Array, counts: bool) -> None:
    """An empty cell is 0, if a separator shows that it is there. Probabilities must still sum to 1."""
    for index, place in np.argwhere(np.isnan(values)).tolist():
        row, column = rows[index], columns[place]
        if cell := row.cell(column):
            cause = f"holds {cell[:40]!r}, which is not a number"
        elif column >= row.length or np.isnan(values[index]).all():
            cause = "is empty"
        else:
            continue
        raise ArgumentError(f"in {text.path}, line {row.line}, column {column + 1} {cause}")
    if counts:
        _check_counts(text, rows, columns, values)


def _check_counts(text: Text, rows: list[Row], columns: list[int], values: Array) -> None:
    """Counts have no sum to check them by. A pivot table leaves all its zeros empty, not just some."""
    for index, place in np.argwhere(np.isnan(values))[:1].tolist():
        if (values == 0).any():
            raise text.error(
                rows[index].line, f"column {columns[place] + 1} is empty", "write 0 for no counts"
            )
        text.warn(rows[index].line, "empty cells are taken as 0")
    cells = [(row, row.cell(place)) for row in rows for place in columns if row.cell(place)]
    pointed = [(row, cell) for row, cell in cells if not cell.isdecimal()]
    if pointed and all(_THOUSANDS.fullmatch(cell) for _, cell in pointed) and len(pointed) < len(cells):
        row, cell = pointed[0]  # were all the cells like it, either reading would give the same channel
        raise text.error(row.line, f"{cell} could be a decimal or thousands", "write it with no separator")


def _exact(cell: str) -> Real | None:
    # No probability has a thousands separator, so a comma in a cell is a decimal comma.
    text = cell.removesuffix("%").strip().replace(",", ".").replace("−", "-")
    if not _EXACT.fullmatch(text):
        return None
    printed_float = "/" not in text and re.search(r"[1-9][\d.]{15}", text)
    return (float(text) if printed_float else Fraction(text)) / (100 if cell.endswith("%") else 1)


def _float(cell: str) -> float:
    """NaN for a cell that is not a finite number. Only those that Python cannot read are read exactly."""
    value: Real | None = words.as_float(cell)
    if value != value:
        value = _exact(cell)
    return float(value) if value is not None and -1e308 < value < 1e308 else math.nan
