"""A large table, split by Arrow. What is not well formed is left to the csv module, which names the line.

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

_SPACE, _NEWLINE, _QUOTE = b' \n"'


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

    @cached_property
    def numbers(self) -> np.ndarray:
        if not compute.min(compute.binary_length(self.cells)).as_py():  # a cast is slow to fail
            return self._parse_numbers()
        try:
            return _to_numpy(self.cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            return self._parse_numbers()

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
    """None if a row is too long, or a quotation mark is out of place."""
    text, separator = table.text, table.text.separator
    data = text.content[text.offset(table.head[0].line) :]
    quoted = b'"' in data
    if separator == " " and not quoted:
        data = _single_spaced(data)
    if quoted and not _is_well_quoted(data, separator):
        return None
    if b"#" in data or b"%" in data:
        data = _without_lines(data, MARKED if text.marked_length is None else COMMENT + r"(?![\x80-\xff])")
    if separator == " " and quoted and any(len(_unquoted(data, gap)) for gap in (b"\t", b"  ", b"\n ")):
        return None

    length = table.margin + max(table.width, table.head[0].length)
    cells = _rectangle(data, separator, length)
    if cells is None and not re.search(rf"\n{MARKED}".encode(), data):  # a short #word line is a comment
        cells = _rectangle(_filled(data, separator, length), separator, length)
    if cells is None:
        return None
    padded = quoted or any(blank.encode() in data for blank in " \t" if blank != separator)
    columns: list[Column] = [
        ArrowColumn(compute.utf8_trim_whitespace(column) if padded else column) for column in cells.columns
    ]
    inside = columns[table.margin : table.margin + table.width]
    if not all(c.holds("").all() for c in columns if c not in inside):
        return None
    body = Body(table, inside, cells.num_rows)
    body = body.without(body.matching([]))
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


def _places(data: bytes, byte: int) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == byte)


def _is_well_quoted(data: bytes, separator: str) -> bool:
    """As in RFC 4180: quotation marks pair up, and each pair encloses a cell or adjoins another pair."""
    text, quotes = np.frombuffer(data, np.uint8), _places(data, _QUOTE)
    outer = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])  # the last byte is a newline
    return len(quotes) % 2 == 0 and bool(np.isin(outer, (ord(separator), _NEWLINE, _QUOTE)).all())


def _unquoted(data: bytes, wanted: bytes) -> np.ndarray:
    """The places of these one or two bytes that have an even number of quotation marks before them."""
    places = _places(data, wanted[0])
    if len(wanted) > 1:
        places = places[np.frombuffer(data, np.uint8).take(places + 1, mode="clip") == wanted[1]]
    return places[np.searchsorted(_places(data, _QUOTE), places) % 2 == 0] if b'"' in data else places


def _without_lines(data: bytes, start: str) -> bytes:
    """Without the lines that start so, unless they lie inside a quoted cell."""
    quotes = _places(data, _QUOTE)

    def kept(line: re.Match[bytes]) -> bytes:
        return line[0] if np.searchsorted(quotes, line.start()) % 2 else b""

    return re.sub(rf"\n{start}.*".encode(), kept, data)


def _filled(data: bytes, separator: str, length: int) -> bytes:
    """With empty cells added to the rows that are short."""
    ends = _unquoted(data, b"\n")
    separators = np.diff(np.searchsorted(_unquoted(data, separator.encode()), ends), prepend=0)
    lacking = np.maximum(length - 1 - separators, 0)
    return np.insert(np.frombuffer(data, np.uint8), np.repeat(ends, lacking), ord(separator)).tobytes()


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
