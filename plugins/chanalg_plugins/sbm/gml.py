"""The nodes and edges of a GML file: nested lists of keys and values."""

import html
import re
from pathlib import Path

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.cells import EMPTY, Cells, Vocabulary, check_utf8, parse_id, split_gml
from chanalg_plugins.sbm.graph import Graph, from_pairs

_KEY = re.compile(r"[^\W\d][\w.-]*")
_TOKENS = 1 << 16  # split at a time


def read_gml(path: Path, content: bytes) -> Graph:
    check_utf8(path, content)
    if not content.isascii():
        content = content.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    try:
        return _Document(content).graph()
    except InputError as error:
        raise InputError(f"{path} cannot be read as GML: {error.message}") from None


def _unquote(word: str) -> str:
    return html.unescape(word[1:-1]) if word.startswith('"') else word


class _Document:
    """Pairs of a key and a value, as codes, with the number of lists around each. A list's value is `[`."""

    def __init__(self, content: bytes) -> None:
        self.vocabulary = Vocabulary()
        self.code = code = self.vocabulary.code
        text, place, parts = np.frombuffer(content, np.uint8), 0, []
        while place < len(text):
            spans, place = split_gml(text, place, _TOKENS)
            parts.append(self.vocabulary.encode(Cells(text, spans)))
        tokens = np.concatenate(parts)
        parts.clear()
        closing = tokens == code["]"]
        depths = np.cumsum((tokens == code["["]).astype(np.int8) - closing, dtype=np.int32)
        if depths.min(initial=0) < 0 or depths[-1:].any():
            raise InputError("its brackets or quotation marks do not match")
        places = np.flatnonzero(~closing)
        self.keys, self.values, self.depths = tokens[places[::2]], tokens[places[1::2]], depths[places[::2]]
        for key in self.vocabulary.decode(self.keys, str)[0].tolist():
            if not _KEY.fullmatch(str(key)):
                raise InputError(f"{str(key)[:40]} stands where a key should: quote any text that has spaces")
        if len(places) % 2:
            raise InputError("a key has no value")
        # An outer pair owns those that follow it. Its kind is its key, if it lies in a graph.
        outer = self.depths < 2
        keys, top = self.keys[outer], self.depths[outer] == 0
        self._kinds = np.where((keys[top] == code["graph"])[np.cumsum(top) - 1], keys, EMPTY)
        self._owners = np.cumsum(outer, dtype=np.int32) - 1
        self._plain = (self.depths == 2) & (self.values != code["["])

    def graph(self) -> Graph:
        if (count := np.count_nonzero((self.depths == 0) & (self.keys == self.code["graph"]))) != 1:
            raise InputError(f"it holds {count} graphs")
        ids, labels = self._fields("node", "id", "label").T
        ends = self._fields("edge", "source", "target")
        if EMPTY in ids or EMPTY in ends:
            raise InputError("a node has no id" if EMPTY in ids else "an edge lacks its source or its target")
        distinct, places = self.vocabulary.decode(np.append(ids, ends), lambda word: parse_id(_unquote(word)))
        declared = places[: len(ids)]
        if (uses := np.bincount(declared, minlength=len(distinct))).max(initial=1) > 1:
            raise InputError(f"two nodes have the id {distinct[uses.argmax()]}")
        if not uses.all():
            raise InputError(f"an edge ends at {distinct[uses.argmin()]}, which is the id of no node")
        nodes = distinct[declared]
        graph = from_pairs(nodes, np.argsort(declared).take(places[len(ids) :]).reshape(-1, 2))
        texts, which = self.vocabulary.decode(labels, _unquote)
        names = np.array(list(map(str, texts.tolist())), object)[which].tolist()
        informative = any(
            name and name != str(node) for node, name in zip(nodes.tolist(), names, strict=True)
        )
        return attrs.evolve(graph, names=names if informative else None)

    def _fields(self, kind: str, *keys: str) -> np.ndarray:
        """A row for each of the graph's lists of this kind, with the values of these keys."""
        wanted = self._kinds == self.code[kind]
        fields, rows = np.full((np.count_nonzero(wanted), len(keys)), EMPTY), np.cumsum(wanted) - 1
        for column, key in zip(fields.T, keys, strict=True):
            found = np.flatnonzero((self.keys == self.code[key]) & self._plain)
            found = found[wanted[self._owners[found]]]
            places = rows[self._owners[found]]
            if key != "label" and not np.diff(places).all():
                raise InputError(f"one {kind} has the key {key} twice")
            column[places] = self.values[found]
        return fields
