"""The numbers in a CSV file, as spreadsheets and scripts save them: with titles, labels or decimal commas."""

from __future__ import annotations

import csv
import re
from fractions import Fraction
from pathlib import Path

from chanalg.api import ArgumentError, Real

_NUMBER = re.compile(
    r"[+-]?(\d{1,400}/[1-9]\d{0,399}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})([eE][+-]?\d{1,3})?)"
)
_SKIPPED = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|$)")  # a comment, but not a cell such as #DIV/0!
_MISSING = frozenset({"nan", "na", "n/a", "#n/a", "null", "none", "-", "inf"})


def read_rows(path: str) -> dict[int, list[Real]]:
    """The rows of the matrix, by their line in the file."""
    rows = _cells(path)
    first = next((line for line, cells in rows.items() if _is_data(cells)), None)
    if first is None:
        raise ArgumentError(f"{path} has no rows of probabilities")
    last = max(line for line, cells in rows.items() if sum(map(bool, cells)) > 1 or _is_data(cells))
    rows = {line: cells for line, cells in rows.items() if first <= line <= last}
    others = [cell for line, cells in rows.items() if line > first for cell in cells if cell]
    if rows[first] == ["0", "1"] and len(rows) > 2 and not any(cell.isdigit() for cell in others):
        hint = "delete the line if it is a header, or write it as 0.0 and 1.0"
        raise ArgumentError(f"line {first} of {path} could be a header or a row", hint=hint)
    width = max(map(len, rows.values()))
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    columns = [(place, column) for place, column in enumerate(zip(*padded, strict=True), 1) if any(column)]
    # Columns of words are labels or remarks. If one was meant as numbers, the row sums will tell.
    columns = [entry for entry in columns if any(_number(cell) is not None for cell in entry[1])] or columns
    numbers = [[_number(cell) for cell in column] for _, column in columns]
    if len(columns) > 1 and _are_labels(columns[0][1], numbers):
        columns, numbers = columns[1:], numbers[1:]
    found: dict[int, list[Real]] = {line: [] for line in rows}
    for (place, column), values in zip(columns, numbers, strict=True):
        for line, cell, value in zip(rows, column, values, strict=True):
            if value is None:
                cause = f"holds {cell[:40]!r}, which is not a number" if cell else "is empty"
                raise ArgumentError(f"in {path}, line {line}, column {place} {cause}")
            found[line].append(value)
    return found


def _cells(path: str) -> dict[int, list[str]]:
    """The cells of each line that is neither empty nor a comment."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig", "replace")
    except (OSError, ValueError) as error:
        raise ArgumentError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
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
        if any(cells := [cell.strip() for cell in cells]):
            rows[number] = cells
    return rows


def _number(cell: str) -> Real | None:
    # No probability has a thousands separator, so a comma in a cell is a decimal comma.
    text = cell.removesuffix("%").strip().replace(",", ".").replace("−", "-")
    if not _NUMBER.fullmatch(text):
        return None
    printed_float = "/" not in text and re.search(r"[1-9][\d.]{15}", text)
    return (float(text) if printed_float else Fraction(text)) / (100 if cell.endswith("%") else 1)


def _counts_up(cells: list[str] | tuple[str, ...]) -> bool:
    return any(list(cells) == [str(start + n) for n in range(len(cells))] for start in (0, 1))


def _is_data(cells: list[str]) -> bool:
    """Anything that might be a row is one, so that a mistake in the first row is reported, not skipped."""
    if any(cell.lower() in _MISSING for cell in cells[1:]):
        return True
    filled = [cell for cell in cells if cell]
    labelled = not cells[0] or _number(cells[0]) is None
    outputs = filled[1:] if cells[0] and labelled else filled
    if _counts_up(outputs) and (outputs != ["0", "1"] or not cells[0]) and len(outputs) > 1:
        return False
    numbers = [number for number in map(_number, filled) if number is not None]
    return len(numbers) == len(filled) or (
        any(number <= 1 for number in numbers) and len(numbers) >= len(filled) / 2
    )


def _are_labels(cells: tuple[str, ...], columns: list[list[Real | None]]) -> bool:
    """Whether the first column numbers the inputs: 0, 1, … or 1, 2, …, before rows that sum to 1."""
    totals = (sum(filter(None, row)) for row in zip(*columns[1:], strict=True))
    return _counts_up(cells) and (len(cells) > 2 or all(abs(total - 1) < 0.1 for total in totals))
