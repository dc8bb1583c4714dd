"""Text cut into cells by compiled loops, and cells as integers, so that no row costs a step of Python."""

import collections
import itertools
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from chanalg.api import InputError, compiled
from chanalg_plugins.sbm.graph import factorise, id_array
from chanalg_plugins.sbm.output import FORMULA

EMPTY = -1  # the code of an empty cell
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,999}")
_FLOAT = re.compile(r"(0|[1-9][0-9]{0,17})\.(?!000$)0+|[0-9](\.[0-9]+)?[eE]\+[0-9]{2}")  # 6.000 may be 6000
_SPACE, _TAB, _NEWLINE, _QUOTE, _HASH, _OPEN, _CLOSE, _ZERO, _NINE = b' \t\n"#[]09'


def parse_id(text: str) -> int | str:
    """An integer where nothing is lost by that (007 stays text), so that files agree on 7 and 7.0."""
    if text < ":":  # as it is if it starts with a digit, a sign or a quote
        if _INTEGER.fullmatch(text):
            return int(text)
        if _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number):
            return int(number)
        if text[:1] == "'" and text[1:].startswith(FORMULA):
            text = text[1:]
    return unicodedata.normalize("NFC", text)


def check_utf8(path: Path, content: bytes) -> None:
    if b"\0" in content or not (content.isascii() or content.decode(errors="ignore").encode() == content):
        raise InputError(f"{path} is not UTF-8 text", hint="save it as UTF-8")


class Cells(NamedTuple):
    """Cell i is the UTF-8 text[spans[i, 0]:spans[i, 1]], in which no byte is zero."""

    text: np.ndarray
    spans: np.ndarray

    def take(self, places: np.ndarray) -> "Cells":
        return Cells(self.text, self.spans.take(places.ravel(), axis=0))

    def joined(self) -> str:
        """Each cell, followed by a zero."""
        return _join(*self).tobytes().decode()

    def texts(self) -> list[str]:
        return list(map(str.strip, self.joined().split("\0")[:-1]))


class Vocabulary:
    """Gives each cell a code: a plain whole number is its own, and other texts get −1, −2, … as they come."""

    def __init__(self) -> None:
        self.code = collections.defaultdict(itertools.count(EMPTY - 1, -1).__next__, {"": EMPTY})
        # In front of that dictionary, which needs an object for every cell, stands a table of the bytes seen.
        self._table, self._seen = np.zeros((1, 2), np.int64), np.zeros(1, np.uint8)
        self._entries, self._bytes = 0, 1

    def encode(self, cells: Cells) -> np.ndarray:
        codes = _whole_numbers(*cells)
        others = np.flatnonzero(codes < 0)
        words = cells.take(others)
        self._make_room(len(others), int(np.diff(words.spans).sum()) + len(others))
        slots, fresh, self._bytes = _look_up(*words, self._table, self._seen, self._bytes)
        self._table[slots[fresh], 1] = list(map(self.code.__getitem__, words.take(fresh).texts()))
        self._entries += len(fresh)
        codes[others] = self._table[slots, 1]
        return codes

    def _make_room(self, entries: int, size: int) -> None:
        if self._bytes + size > len(self._seen):
            self._seen = np.pad(self._seen, (0, self._bytes + size))
        if 2 * (self._entries + entries) > len(self._table):
            old = self._table[self._table[:, 0] > 0]
            starts, codes = old[old[:, 0].argsort()].T
            spans = np.column_stack([starts, np.append(starts, self._bytes)[1:] - 1])
            self._table = np.zeros((2 << (self._entries + entries).bit_length(), 2), np.int64)
            self._table[_look_up(self._seen, spans, self._table, self._seen, 1)[0], 1] = codes

    def decode(
        self, codes: np.ndarray, parse: Callable[[str], Any] = parse_id
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distinct values that these codes stand for, and the codes as positions among them."""
        if codes.min(initial=0) >= 0:
            return factorise(codes)
        words = list(self.code)
        used, places = factorise(np.add(codes, len(words), out=~codes, where=codes >= 0))
        texts = [words[index] for index in used[used < len(words)].tolist()]
        parsed = list(map(parse, texts))
        values = id_array(parsed + (used[len(texts) :] - len(words)).tolist())
        if parsed == texts:
            return values, places
        distinct, merged = factorise(values)  # two spellings may have one value
        return distinct, merged.astype(np.int32).take(places)


@compiled()
def split_rows(
    chunk: np.ndarray, separator: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """CSV that ends in a newline, less empty rows, the empty cells that end a row, and outer blanks.

    Returns the text and spans of the cells, and of one more that is empty; each row's first cell, and an end;
    the newlines before each row; and the bytes used, which stop before a row whose quotation is still open.
    """
    text, spans = np.empty(len(chunk), np.uint8), np.empty((len(chunk) + 1, 2), np.int64)
    firsts, lines = np.empty(len(chunk) + 1, np.int64), np.empty(len(chunk), np.int64)
    place = used = line = rows = cells = filled = 0
    firsts[0], lines[0] = 0, 0
    while place < len(chunk):
        while chunk[place] == _SPACE:
            place += 1
        start = end = place
        quoted = chunk[place] == _QUOTE
        place += quoted
        while place < len(chunk) and (quoted or (chunk[place] != separator and chunk[place] != _NEWLINE)):
            if quoted and chunk[place] == _QUOTE:
                place += 1
                quoted = chunk[place] == _QUOTE  # two stand for one
                if not quoted:
                    continue
            line += chunk[place] == _NEWLINE
            text[end] = chunk[place]
            place, end = place + 1, end + 1
        if quoted:
            break
        while start < end and text[start] in (_SPACE, _TAB):
            start += 1
        while start < end and text[end - 1] in (_SPACE, _TAB):
            end -= 1
        spans[cells, 0], spans[cells, 1] = start, end
        cells, place = cells + 1, place + 1
        filled = cells if start < end else filled
        if chunk[place - 1] == _NEWLINE:
            rows += filled > firsts[rows]
            cells, used, line = filled, place, line + 1
            firsts[rows] = cells
            if place < len(chunk):
                lines[rows] = line
    cells = firsts[rows]
    spans[cells, 0], spans[cells, 1] = 0, 0
    return text, spans[: cells + 1], firsts[: rows + 1], lines[:rows], used


@compiled()
def split_gml(text: np.ndarray, place: int, most: int) -> tuple[np.ndarray, int]:
    """The spans of the next brackets, words and quoted strings, and the place reached."""
    spans, count = np.empty((most, 2), np.int64), 0
    while place < len(text) and count < most:
        start, first = place, text[place]
        place += 1
        if first in (_QUOTE, _HASH):
            while place < len(text) and text[place] != (_QUOTE if first == _QUOTE else _NEWLINE):
                place += 1
            place = min(place + 1, len(text))
        elif first > _SPACE and first != _OPEN and first != _CLOSE:
            while place < len(text) and text[place] > _SPACE:
                if text[place] in (_OPEN, _CLOSE, _QUOTE, _HASH):
                    break
                place += 1
        if first > _SPACE and first != _HASH:
            spans[count, 0], spans[count, 1] = start, place
            count += 1
    return spans[:count], place


@compiled()
def _whole_numbers(text: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Each cell's value if it is up to 18 digits with no leading zero, else −1."""
    values = np.empty(len(spans), np.int64)
    for cell in range(len(spans)):
        start, end = spans[cell, 0], spans[cell, 1]
        value = 0 if 0 < end - start <= 18 and (text[start] != _ZERO or end - start == 1) else -1
        while value >= 0 and start < end:
            value = 10 * value + (text[start] - _ZERO) if _ZERO <= text[start] <= _NINE else -1
            start += 1
        values[cell] = value
    return values


@compiled()
def _look_up(
    text: np.ndarray, spans: np.ndarray, table: np.ndarray, seen: np.ndarray, used: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each cell's slot in a hash table, the cells that were new to it, and the bytes of `seen` now used.

    A slot's first entry is 0 if it is free, and else where its text starts in `seen`.
    """
    slots, fresh, count, mask = (
        np.empty(len(spans), np.int64),
        np.empty(len(spans), np.int64),
        0,
        len(table) - 1,
    )
    for cell in range(len(spans)):
        digest = np.uint64(0)
        for place in range(spans[cell, 0], spans[cell, 1]):
            digest = (digest ^ np.uint64(text[place])) * np.uint64(0x9E3779B97F4A7C15)
        slots[cell] = np.int64(digest >> np.uint64(32)) & mask
    likely = table[:, 0][slots]  # in passes of their own, the cache misses overlap
    leading = seen[likely]
    for cell in range(len(spans)):
        start, size, slot = spans[cell, 0], spans[cell, 1] - spans[cell, 0], slots[cell]
        if size and leading[cell] and leading[cell] != text[start]:
            slot = (slot + 1) & mask
        while table[slot, 0]:
            same = 0
            while same < size and seen[table[slot, 0] + same] == text[start + same]:
                same += 1
            if same == size and not seen[table[slot, 0] + size]:
                break
            slot = (slot + 1) & mask
        if not table[slot, 0]:
            for place in range(size):
                seen[used + place] = text[start + place]
            table[slot, 0], fresh[count] = used, cell
            used, count = used + size + 1, count + 1
        slots[cell] = slot
    return slots, fresh[:count], used


@compiled()
def _join(text: np.ndarray, spans: np.ndarray) -> np.ndarray:
    size = 0
    for cell in range(len(spans)):
        size += spans[cell, 1] - spans[cell, 0] + 1
    joined, end = np.empty(size, np.uint8), 0
    for cell in range(len(spans)):
        for place in range(spans[cell, 0], spans[cell, 1]):
            joined[end] = text[place]
            end += 1
        joined[end] = 0
        end += 1
    return joined
