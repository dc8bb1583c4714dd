"""A large table, split by Arrow. It takes only a rectangle with one row on each line.

Arrays cross to and from NumPy as buffers, because Arrow's own conversions load pandas if it is installed.
"""

import re
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from chanalg_plugins.tables.columns import MAX_DIGITS, Body, Column
from chanalg_plugins.tables.layout import Table
from chanalg_plugins.tables.text import COMMENT, MARKED

_SPACE, _NEWLINE = b" \n"


class ArrowColumn(Column):
    def __init__(self, cells: pa.ChunkedArray) -> None:
        self.cells = cells

    @cached_property
    def _encoded(self) -> tuple[list[str], np.ndarray]:
        chunks = self.cells.dictionary_encode().chunks  # they share one dictionary
        texts = chunks[0].dictionary.to_pylist() if chunks else []
        return texts, _to_numpy(pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()))

    def coded(self) -> tuple[list[str], np.ndarray]:
        return self._encoded

    @cached_property
    def integers(self) -> np.ndarray | None:
        if not compute.all(compute.ascii_is_decimal(self.cells)).as_py():
            return None
        lengths = compute.binary_length(self.cells)
        if compute.max(lengths).as_py() > MAX_DIGITS:
            return None
        values = _to_numpy(self.cells.cast(pa.int64()))
        # With a leading zero, a cell is longer than its value's digits.
        powers = (10**exponent for exponent in range(1, len(str(values.max()))))
        digits = len(values) + sum(np.count_nonzero(values >= power) for power in powers)
        return values if digits == compute.sum(lengths).as_py() else None

    def numbers(self) -> np.ndarray:
        try:
            return _to_numpy(self.cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return super().numbers()

    def holds(self, text: str) -> np.ndarray:
        encoded = text.encode()
        buffers = [None, pa.py_buffer(np.array([0, len(encoded)], np.int32)), pa.py_buffer(encoded)]
        wanted = pa.Array.from_buffers(pa.string(), 1, buffers)[0]
        equal = compute.equal(self.cells, wanted)
        if not compute.any(equal).as_py():
            return np.zeros(len(equal), bool)
        return _to_numpy(equal.cast(pa.uint8())).view(bool)

    def take(self, rows: np.ndarray) -> Column:
        buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
        return ArrowColumn(self.cells.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer])))

    def followed_by(self, other: Self) -> Column:
        return ArrowColumn(pa.chunked_array(self.cells.chunks + other.cells.chunks, pa.string()))


def split(table: Table) -> Body | None:
    """None if the data is not such a rectangle."""
    text, separator = table.text, table.text.separator
    data = text.content[text.offset(table.head[0].line) :]
    quoted = b'"' in data
    if b"#" in data or b"%" in data:
        comment = MARKED if text.marked_length is None else COMMENT + r"(?![\x80-\xff])"
        uncommented = re.sub(rf"\n{comment}.*".encode(), b"", data)
        if quoted and len(uncommented) < len(data):  # the line may lie inside a cell
            return None
        data = uncommented
    if separator == " " and not quoted:
        data = _single_spaced(data)
    if quoted and (data.count(b'"') % 2 or (separator != " " and f'{separator} "'.encode() in data)):
        return None

    length = table.margin + table.head[0].length
    cells = _rectangle(data, separator, length)
    if cells is None or (quoted and cells.num_rows != data.rstrip().count(b"\n") + 1):
        return None
    padded = any(blank.encode() in data for blank in " \t" if blank != separator or quoted)
    columns: list[Column] = [
        ArrowColumn(compute.utf8_trim_whitespace(column) if padded else column) for column in cells.columns
    ]
    inside = columns[table.margin : table.margin + table.width]
    if len(inside) < table.width or not all(c.holds("").all() for c in columns if c not in inside):
        return None
    blank = Body(table, inside, cells.num_rows).matching([])
    body = Body(table, inside, cells.num_rows).without(blank)
    return Body(table, body.columns, body.size)  # table.rows() has no empty rows either


def _rectangle(data: bytes, separator: str, length: int) -> pa.Table | None:
    names = [str(place) for place in range(length)]
    try:
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None


def _single_spaced(data: bytes) -> bytes:
    """With one space between cells and none around a row, since Arrow takes each space as a separator."""
    data = data.replace(b"\t", b" ")
    text = np.frombuffer(data, np.uint8)
    blank = text <= _SPACE
    if text[0] != _SPACE and not (blank[1:] & blank[:-1]).any():
        return data
    spare = text == _SPACE
    spare[1:] &= (text[:-1] == _SPACE) | (text[:-1] == _NEWLINE)
    return text[~spare].tobytes().replace(b" \n", b"\n")


def _to_numpy(array: pa.ChunkedArray) -> np.ndarray:
    return np.concatenate([np.from_dlpack(chunk) for chunk in array.chunks] or [np.zeros(0, np.uint8)])
