"""The numbers in a CSV file, as spreadsheets and scripts save them: with titles, labels or decimal commas."""

from __future__ import annotations

import csv
import math
import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, Array, Real
from chanalg_plugins.channels.matrices import MAX_EXACT_ENTRIES

_HEAD = 4096  # characters that tell a binary file, which may be huge, before the rest is read
_NUMBER = re.compile(
    r"[+-]?(\d{1,400}/[1-9]\d{0,399}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?)"
)
_SKIPPED = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|$)")  # a comment, but not a cell such as #DIV/0!
_MISSING = frozenset({"nan", "na", "n/a", "#n/a", "null", "none", "-", "inf"})


def read_rows(path: str) -> dict[int, Any]:
    """The rows of the matrix, by their line in the file: as typed, or as floats if there are many entries."""
    rows = _cells(path)
    first = next((line for line, cells in rows.items() if _is_data(cells)), None)
    if first is None:
        raise ArgumentError(f"{path} has no rows of probabilities")
    last = next(
        line for line, cells in reversed(rows.items()) if sum(map(bool, cells)) > 1 or _is_data(cells)
    )
    rows = {line: cells for line, cells in rows.items() if first <= line <= last}
    others = (cell for line, cells in rows.items() if line > first for cell in cells)
    if rows[first] == ["0", "1"] and len(rows) > 2 and not any(cell.isdigit() for cell in others):
        hint = "delete the line if it is a header, or write it as 0.0 and 1.0"
        raise ArgumentError(f"line {first} of {path} could be a header or a row", hint=hint)
    width = max(map(len, rows.values()))
    grid = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    values = np.array(list(map(_floats, grid)))
    # Columns of words are labels or remarks. If one was meant as numbers, the row sums will tell.
    columns = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    columns = columns or [place for place, column in enumerate(zip(*grid, strict=True)) if any(column)]
    if len(columns) > 1 and _are_labels([cells[columns[0]] for cells in grid], values[:, columns[1:]]):
        columns = columns[1:]
    values = values[:, columns]
    for column, row in np.argwhere(np.isnan(values.T))[:1]:
        cell = grid[row][columns[column]]
        cause = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
        raise ArgumentError(f"in {path}, line {list(rows)[row]}, column {columns[column] + 1} {cause}")
    if values.size > MAX_EXACT_ENTRIES:
        return dict(zip(rows, values.tolist(), strict=True))
    return {
        line: [_number(cells[place]) for place in columns] for line, cells in zip(rows, grid, strict=True)
    }


def _cells(path: str) -> dict[int, list[str]]:
    """The cells of each line that is neither empty nor a comment."""
    try:
        with Path(path).expanduser().open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_HEAD)
            text += "" if "\0" in text else file.read()
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot read {path[:300]}: {getattr(error, 'strerror', error)}") from None
    if "\0" in text:
        raise ArgumentError(f"{path} is not UTF-8 text", hint="save it as CSV UTF-8")
    lines = {n: line for n, line in enumerate(text.splitlines(), 1) if not _SKIPPED.match(line)}
    numeric = [line.strip() for line in lines.values() if re.search(r"\d", line)]
    separator = next((s for s in "\t;|," if 2 * sum(s in line for line in numeric) > len(numeric)), " ")
    rows = {}
    for number, line in lines.items():
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise ArgumentError(f"cannot read line {number} of {path}: {error}") from None
        if any(cells := list(map(str.strip, cells))):
            rows[number] = cells
    return rows


def _number(cell: str) -> Real | None:
    # No probability has a thousands separator, so a comma in a cell is a decimal comma.
    text = cell.removesuffix("%").strip().replace(",", ".").replace("−", "-")
    if not _NUMBER.fullmatch(text):
        return None
    printed_float = "/" not in text and re.search(r"[1-9][\d.]{15}", text)
    return (float(text) if printed_float else Fraction(text)) / (100 if cell.endswith("%") else 1)


def _floats(cells: list[str]) -> Array:
    """NaN for a cell that is not a finite number. Only those that Python cannot read are read exactly."""
    values = []
    for cell in cells:
        try:
            values.append(math.nan if "_" in cell else float(cell.replace(",", ".")))
        except ValueError:
            number = _number(cell)
            values.append(math.nan if number is None or not -1e308 < number < 1e308 else float(number))
    return np.nan_to_num(values, nan=np.nan, posinf=np.nan, neginf=np.nan)


def _counts_up(cells: list[str]) -> bool:
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in (0, 1))


def _is_data(cells: list[str]) -> bool:
    """Anything that might be a row is one, so that a mistake in the first row is reported, not skipped."""
    if not _MISSING.isdisjoint(map(str.lower, cells[1:])):
        return True
    filled = [cell for cell in cells if cell]
    labelled = not cells[0] or _number(cells[0]) is None
    outputs = filled[1:] if cells[0] and labelled else filled
    if _counts_up(outputs) and (outputs != ["0", "1"] or not cells[0]) and len(outputs) > 1:
        return False
    numbers = _floats(filled)
    count = int(np.isfinite(numbers).sum())
    return count == len(filled) or (bool((numbers <= 1).any()) and count >= len(filled) / 2)


def _are_labels(cells: list[str], others: Array) -> bool:
    """Whether the first column numbers the inputs: 0, 1, … or 1, 2, …, before rows that sum to 1."""
    return _counts_up(cells) and (len(cells) > 2 or bool((abs(np.nansum(others, axis=1) - 1) < 0.1).all()))
