"""GML cut into tokens by compiled loops, and tokens as integers. networkx is too slow for large files."""

import collections
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from chanalg.api.engines import compiled
from chanalg_plugins.sbm.graph import factorise, id_array

EMPTY, OPENING, CLOSING = -1, -2, -3  # the codes of an absent value, and of the brackets
_SPACE, _NEWLINE, _QUOTE, _HASH, _OPEN, _CLOSE, _ZERO, _NINE = b' \n"#[]09'


class Tokens(NamedTuple):
    """Token i is the UTF-8 text[spans[i, 0]:spans[i, 1]], in which no byte is zero."""

    text: np.ndarray
    spans: np.ndarray

    def take(self, places: np.ndarray) -> "Tokens":
        return Tokens(self.text, self.spans.take(places.ravel(), axis=0))

    def joined(self) -> str:
        """Each token, followed by a zero."""
        return _join(*self).tobytes().decode()

    def texts(self) -> list[str]:
        return list(map(str.strip, self.joined().split("\0")[:-1]))


class Vocabulary:
    """Gives each token a code: a plain whole number is its own, and other texts get −1, −2, … in turn."""

    def __init__(self) -> None:
        known = {"": EMPTY, "[": OPENING, "]": CLOSING}
        self.code = collections.defaultdict(itertools.count(CLOSING - 1, -1).__next__, known)
        # In front of that dictionary, which needs an object for every token, stands a table of bytes seen.
        self._table, self._seen = np.zeros((1, 2), np.int64), np.zeros(1, np.uint8)
        self._entries, self._bytes = 0, 1

    def encode(self, tokens: Tokens) -> np.ndarray:
        codes = _plain_codes(*tokens)
        others = np.flatnonzero(codes == EMPTY)
        words = tokens.take(others)
        self._make_room(len(others), int((words.spans[:, 1] - words.spans[:, 0]).sum()) + len(others))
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

    def decode(self, codes: np.ndarray, parse: Callable[[str], Any]) -> tuple[np.ndarray, np.ndarray]:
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
def _plain_codes(text: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """A token's value if it is up to 18 digits with no leading zero; a bracket's code; or else EMPTY."""
    values = np.empty(len(spans), np.int64)
    for token in range(len(spans)):
        start, end = spans[token, 0], spans[token, 1]
        value = 0 if 0 < end - start <= 18 and (text[start] != _ZERO or end - start == 1) else -1
        while value >= 0 and start < end:
            value = 10 * value + (text[start] - _ZERO) if _ZERO <= text[start] <= _NINE else -1
            start += 1
        first = text[spans[token, 0]]
        values[token] = OPENING if first == _OPEN else CLOSING if first == _CLOSE else value
    return values


@compiled()
def _look_up(
    text: np.ndarray, spans: np.ndarray, table: np.ndarray, seen: np.ndarray, used: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """Each token's slot in a hash table, the tokens that were new to it, and the bytes of `seen` now used.

    A slot's first entry is 0 if it is free, and else where its text starts in `seen`.
    """
    slots, fresh = np.empty(len(spans), np.int64), np.empty(len(spans), np.int64)
    count, mask = 0, len(table) - 1
    for token in range(len(spans)):
        digest = np.uint64(0)
        for place in range(spans[token, 0], spans[token, 1]):
            digest = (digest ^ np.uint64(text[place])) * np.uint64(0x9E3779B97F4A7C15)
        slots[token] = np.int64(digest >> np.uint64(32)) & mask
    likely = table[:, 0][slots]  # in passes of their own, the cache misses overlap
    leading = seen[likely]
    for token in range(len(spans)):
        start, size, slot = spans[token, 0], spans[token, 1] - spans[token, 0], slots[token]
        if size and leading[token] and leading[token] != text[start]:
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
            table[slot, 0], fresh[count] = used, token
            used, count = used + size + 1, count + 1
        slots[token] = slot
    return slots, fresh[:count], used


@compiled()
def _join(text: np.ndarray, spans: np.ndarray) -> np.ndarray:
    size = 0
    for token in range(len(spans)):
        size += spans[token, 1] - spans[token, 0] + 1
    joined, end = np.empty(size, np.uint8), 0
    for token in range(len(spans)):
        for place in range(spans[token, 0], spans[token, 1]):
            joined[end] = text[place]
            end += 1
        joined[end] = 0
        end += 1
    return joined
