"""The nodes and edges of a GML file: nested lists of keys and values."""

import re
import sys
from html.entities import name2codepoint
from pathlib import Path

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.gml_tokens import CLOSING, EMPTY, OPENING, Tokens, Vocabulary, split_gml
from chanalg_plugins.sbm.graph import Graph, Origin, from_pairs
from chanalg_plugins.sbm.ids import parse_id
from chanalg_plugins.tables.words import as_float

_INTEGER = re.compile(r"[+-]?[0-9]{1,999}")
_ENTITY = re.compile(r"&(?:#([0-9]{1,7})|#[xX]([0-9a-fA-F]{1,6})|(\w+));")
_KEY = re.compile(r"[^\W\d][\w.-]*")
_UNIQUE = {("node", "id"), ("edge", "source"), ("edge", "target")}
_NARROW = 1 << 30  # smaller codes are kept in 32 bits, with room to add the number of words
_TOKENS = 1 << 16  # split at a time


def read_gml(path: Path, content: bytes) -> Graph:
    try:
        return _Document(content).graph()
    except InputError as error:
        raise InputError(f"{path} cannot be read as GML: {error.message}") from None


def _unquote(word: str) -> str:
    """Only whole entities are replaced: in a web address, &copy=1 is no copyright sign."""
    return _ENTITY.sub(_character, word[1:-1]).strip() if word.startswith('"') else word


def _character(entity: re.Match[str]) -> str:
    decimal, hexadecimal, name = entity.groups()
    point = name2codepoint.get(name, 0) if name else int(decimal) if decimal else int(hexadecimal, 16)
    surrogate = 0xD800 <= point <= 0xDFFF
    return chr(point) if 0 < point <= sys.maxunicode and not surrogate else entity[0]


def _parse_id(word: str) -> int | str:
    return int(word) if _INTEGER.fullmatch(word) else parse_id(_unquote(word))


class _Document:
    """Pairs of a key and a value, as codes, with the number of lists around each. A list's value is `[`."""

    def __init__(self, content: bytes) -> None:
        self.vocabulary = Vocabulary()
        self.code = code = self.vocabulary.code
        text, place, parts = np.frombuffer(content, np.uint8), 0, []
        while place < len(text):
            spans, place = split_gml(text, place, _TOKENS)
            codes = self.vocabulary.encode(Tokens(text, spans))
            parts.append(codes.astype(np.int32) if codes.max(initial=0) < _NARROW else codes)
        tokens = np.concatenate(parts)
        parts.clear()
        closing = tokens == CLOSING
        depths = np.cumsum((tokens == OPENING).view(np.int8) - closing, dtype=np.int32)
        if depths.min(initial=0) < 0 or depths[-1:].any():
            raise InputError("its brackets or quotation marks do not match")
        paired = ~closing
        tokens, depths = tokens[paired], depths[paired]
        self.keys, self.values, self.depths = tokens[::2].copy(), tokens[1::2].copy(), depths[::2].copy()
        for key in self.vocabulary.decode(self.keys, str)[0].tolist():
            if not _KEY.fullmatch(str(key)):
                raise InputError(f"{str(key)[:40]} stands where a key should: quote any text that has spaces")
        if len(tokens) % 2:
            raise InputError("a key has no value")
        # An outer pair owns those that follow it. Its kind is its key, if it lies in a graph.
        outer = self.depths < 2
        keys, top = self.keys[outer], self.depths[outer] == 0
        self._kinds = np.where((keys[top] == code["graph"])[np.cumsum(top) - 1], keys, EMPTY)
        self._owners = np.cumsum(outer, dtype=np.int32) - 1
        self._plain = (self.depths == 2) & (self.values != OPENING)

    def graph(self) -> Graph:
        if (count := np.count_nonzero((self.depths == 0) & (self.keys == self.code["graph"]))) != 1:
            raise InputError(f"it holds {count} graphs")
        ids = self._fields("node", "id")[:, 0]
        ends = self._fields("edge", "source", "target")
        if EMPTY in ids or EMPTY in ends:
            raise InputError("a node has no id" if EMPTY in ids else "an edge lacks its source or its target")
        distinct, places = self.vocabulary.decode(np.append(ids, ends), _parse_id)
        declared = places[: len(ids)]
        if (uses := np.bincount(declared, minlength=len(distinct))).max(initial=1) > 1:
            raise InputError(f"two nodes have the id {distinct[uses.argmax()]}")
        if not uses.all():
            raise InputError(f"an edge ends at {distinct[uses.argmin()]}, which is the id of no node")
        pairs = np.argsort(declared).take(places[len(ids) :]).reshape(-1, 2)
        weights = self._numbers("weight", len(pairs))
        valued = self._numbers("value", len(pairs))  # Newman's weights; but elsewhere a 0 may be a type
        directed = ((self.depths == 1) & (self.keys == self.code["directed"]) & (self.values == 1)).any()
        origin = Origin.of_weights("list", weights, bool(directed))
        origin = attrs.evolve(origin, weighted=origin.weighted or bool((valued != 1).any()))
        graph = from_pairs(distinct[declared], pairs[weights != 0] if origin.zeros else pairs, origin)
        return graph.with_attributes({key: self._texts("node", key) for key in self._node_keys()})

    def _numbers(self, key: str, count: int) -> np.ndarray:
        """Each edge's number under this key, or 1."""
        if key not in self.code:
            return np.ones(count, np.int8)
        texts, places = self.vocabulary.decode(self._fields("edge", key)[:, 0], _unquote)
        return np.nan_to_num([as_float(str(text)) for text in texts.tolist()], nan=1)[places]

    def _node_keys(self) -> list[str]:
        inside = self._plain & (self._kinds == self.code["node"]).take(self._owners)
        words = list(self.code)  # word i has the code ~i
        keys = (words[place] for place in np.flatnonzero(np.bincount(~self.keys[inside])).tolist())
        return [key for key in keys if key != "id"]

    def _texts(self, kind: str, key: str) -> list[str]:
        texts, places = self.vocabulary.decode(self._fields(kind, key)[:, 0], _unquote)
        return np.array(list(map(str, texts.tolist())), object)[places].tolist()

    def _fields(self, kind: str, *keys: str) -> np.ndarray:
        """A row for each of the graph's lists of this kind, with the values of these keys."""
        wanted = self._kinds == self.code[kind]
        fields, rows = np.full((np.count_nonzero(wanted), len(keys)), EMPTY), np.cumsum(wanted) - 1
        for column, key in zip(fields.T, keys, strict=True):
            found = np.flatnonzero((self.keys == self.code[key]) & self._plain)
            found = found[wanted[self._owners[found]]]
            places = rows[self._owners[found]]
            if (kind, key) in _UNIQUE and not np.diff(places).all():
                raise InputError(f"one {kind} has the key {key} twice")
            column[places] = self.values[found]
        return fields
