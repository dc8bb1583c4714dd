"""Columns of numbers and names, written as a text table."""

import gzip
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from chanalg.api import replacing
from chanalg_plugins.tables.text import is_gzipped, suffix

FORMULA = tuple("=+-@\t\r")  # a spreadsheet runs text that starts so, unless a quote comes first
_CELLS = 1 << 16  # formatted in one call


def write(path: Path, columns: Mapping[str, np.ndarray], separator: str = "") -> None:
    """By default the name decides: .csv and .tsv have the header, any other is a bare list with spaces."""
    separator = separator or {".csv": ",", ".tsv": "\t"}.get(suffix(path), " ")
    arrays = list(columns.values())
    step = _CELLS // len(arrays)
    with (
        replacing(path) as file,
        # Digits hardly compress better at a higher level, which takes many times as long.
        gzip.GzipFile(path.name, "wb", 1, file) if is_gzipped(path) else nullcontext(file) as stream,
    ):
        if separator != " ":
            stream.write((separator.join(_cell(name, separator) for name in columns) + "\n").encode())
        for first in range(0, len(arrays[0]), step):
            parts = [array[first : first + step] for array in arrays]
            counts = all(part.dtype.kind == "i" and part.min() >= 0 for part in parts)
            stream.write((_digits if counts else _formatted)(parts, separator))


def _formatted(columns: list[np.ndarray], separator: str) -> bytes:
    row = separator.join("%.6g" if column.dtype == np.float32 else "%s" for column in columns) + "\n"
    cells: list[Any] = [None] * sum(map(len, columns))
    for place, column in enumerate(columns):
        values = [_cell(value, separator) for value in column] if column.dtype == object else column.tolist()
        cells[place :: len(columns)] = values
    return (row * len(columns[0]) % tuple(cells)).encode()


def _digits(columns: list[np.ndarray], separator: str) -> bytes:
    """The same for whole numbers, in a third of the time: a decimal place of all of them at once."""
    rest = np.column_stack(columns).ravel()
    width = len(str(rest.max()))
    text = np.full((width + 1, len(rest)), ord(separator), np.uint8)
    text[-1, len(columns) - 1 :: len(columns)] = ord("\n")
    for place in reversed(range(width)):
        tens = rest // 10
        text[place], rest = (rest - 10 * tens + ord("0")) * ((rest > 0) | (place == width - 1)), tens
    return text.T.tobytes().replace(b"\0", b"")


def _cell(value: Any, separator: str) -> Any:
    if not isinstance(value, str):
        return value
    text = f"'{value}" if value.startswith(FORMULA) else value
    if separator in text or '"' in text or "\n" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
