"""An edge list: a table with a row for each edge. Every row is an edge, or is named in a message."""

import collections
import re
import warnings
from pathlib import Path

import attrs
import numpy as np

from chanalg_plugins.sbm import ends, ids
from chanalg_plugins.sbm.graph import Graph, Origin, factorise, from_pairs, id_array
from chanalg_plugins.tables import words
from chanalg_plugins.tables.columns import Body, read_body
from chanalg_plugins.tables.layout import Table, find_layout
from chanalg_plugins.tables.text import MARKS, Text

_ATTRIBUTES = re.compile(rb"([ \t,;|])\{.*\} *$", re.MULTILINE)  # networkx's dictionary after each edge
_ZERO_WEIGHT = re.compile(rb"'weight': (np\.\w+\()?0(\.0)?[,})]")
_OTHER_WEIGHT = re.compile(rb"'weight': (?!(np\.\w+\()?[01](\.0)?[,})])")
_KONECT = re.compile(rb"%\s*(bip|asym|sym)\b")
_TWO_KINDS = "(user|customer|actor|author|person)(id)?", "(item|movie|film|product|book|paper|event)(id)?"
_PUNCTUATION = ";,:()[]{}'\" "
_USUAL_HEADING = re.compile(r"(v|x|var|col|column|node|name|user|person|gene|protein)[12ab]")
_UNLIKELY = 0.05  # the usual level at which chance stops being an explanation
_MANY_NUMBERS = 8  # among this many numbered nodes, one that has a word for its name is a slip


@attrs.frozen
class _Edges:
    """Row i of the body joins nodes[pairs[i, 0]] and nodes[pairs[i, 1]]."""

    body: Body
    roles: ends.Roles
    nodes: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, body: Body, roles: ends.Roles) -> "_Edges":
        both = body.columns[roles.source].followed_by(body.columns[roles.target])
        nodes, places = ids.distinct_values(both)
        pairs = np.empty((body.size, 2), np.int32)
        pairs[:, 0], pairs[:, 1] = places.reshape(2, -1)
        return cls(body, roles, nodes, pairs)

    def without(self, dropped: np.ndarray) -> "_Edges":
        if not dropped.any():
            return self
        used, pairs = factorise(self.pairs[~dropped])
        return _Edges(self.body.without(dropped), self.roles, id_array(self.nodes[used].tolist()), pairs)

    def without_first(self, kind: str) -> "_Edges":
        row = self.body.row(0)
        self.body.table.text.warn(row.line, f"{row.cells} is taken as {kind}")
        return self.without(np.arange(len(self.pairs)) == 0)

    def uses(self) -> np.ndarray:
        return np.bincount(self.pairs.ravel(), minlength=len(self.nodes))

    def first_row_with(self, name: str) -> int:
        return int((self.pairs == self.nodes.tolist().index(name)).any(axis=1).argmax())


def edge_table(path: Path, content: bytes, header: bool | None) -> Table:
    """networkx's dictionaries are taken off, or become a column of 0 and 1 if some weight is 0."""
    if b"{" in content:
        if _ZERO_WEIGHT.search(content):
            content = _ATTRIBUTES.sub(lambda end: end[1] + b"%d" % (not _ZERO_WEIGHT.search(end[0])), content)
        else:
            content = content.replace(b" {}\n", b"\n")
            content = _ATTRIBUTES.sub(b"", content) if b"{" in content else content
    return find_layout(Text.of(path, content), ends.is_header, lambda cells: False, header)


def read_edges(table: Table, content: bytes, columns: str | None, header: bool | None) -> Graph:
    """`content` is the file before `edge_table` changed it."""
    dictionaries = b"{" in content
    if dictionaries and columns is None and _ZERO_WEIGHT.search(content):
        columns = "1,2,3"
    if header is None:
        table = _below_sizes(table)
    body = read_body(attrs.evolve(table, width=max(table.width, 2)))
    roles = ends.find_roles(body, columns) if body.size else ends.Roles(0, 1, None)
    edges = _without_comments(_Edges.of(body, roles))
    _check_both_ends(edges)
    if header is None:
        _check_skipped(edges)
    if header is None and not table.header and len(edges.pairs):
        edges = _without_counts(_without_header(edges))
    _check_names(edges, strict=columns is None)

    table.warn_of_skipped()
    if columns is None and table.width - table.row_names > 2 and not ends.is_header(table.header):
        read = f"{roles.source + 1} and {roles.target + 1}"
        warnings.warn(f"{table.text.path}: only columns {read} are read", stacklevel=3)
    ids.warn_of_near_spellings(table.text.path, edges.nodes)

    konect = _KONECT.match(content)
    nodes, pairs = _in_order_of_appearance(edges.nodes, edges.pairs)
    if (konect and konect[1] == b"bip") or _names_two_kinds(table, roles):
        nodes, pairs = _two_mode(table, nodes, pairs)
    zeros = 0
    if roles.weight is not None:
        absent = _is_zero(edges.body, roles.weight)
        zeros, pairs = int(absent.sum()), pairs[~absent] if absent.any() else pairs
    weighted = ends.has_weights(edges.body, roles) or (dictionaries and bool(_OTHER_WEIGHT.search(content)))
    directed = bool(konect and konect[1] == b"asym")
    return from_pairs(nodes, pairs, Origin("edges", weighted, directed, zeros))


def _is_zero(body: Body, place: int) -> np.ndarray:
    column = body.columns[place]
    zero = column.numbers() == 0
    for text in {cell for cell in body.table.sample(place) if cell.lower() in ("true", "false")}:
        zero |= column.holds({"true": "false", "True": "False", "TRUE": "FALSE"}.get(text, text))
    return zero


def _below_sizes(table: Table) -> Table:
    """Matrix Market without its banner starts with `rows columns entries`, above rows of two cells."""
    if table.header or not table.head or table.width != 2 or len(table.head[0].cells) != 3:
        return table
    first = table.head[0]
    if not all(map(str.isdecimal, first.cells)) or first.cells[0] != first.cells[1]:
        return table
    return attrs.evolve(table, head=table.head[1:], skipped=[*table.skipped, first])


def _check_skipped(edges: _Edges) -> None:
    """A title that names nodes may be an edge with a space or a comma too many."""
    table = edges.body.table
    names = set(ids.texts_among(edges.nodes)) if table.skipped else set()
    for row in table.skipped:
        if names.intersection(filter(words.is_word, (*row.cells[:2], row.cells[-1]))):
            hint = f"give --header or --no-header, and quote any name that contains {table.text.separator!r}"
            raise table.text.error(row.line, f"{row.cells} could be a title or an edge", hint)


def _without_comments(edges: _Edges) -> _Edges:
    """A line that starts like #word is an edge if names do so elsewhere, and else may be a comment."""
    text = edges.body.table.text
    if not any(mark.encode() in text.content for mark in MARKS) or edges.nodes.dtype != object:
        return edges
    names = edges.nodes.tolist()
    marked = np.array([isinstance(name, str) and name.startswith(MARKS) for name in names])
    column = 0 if edges.roles.source == 0 else 1
    suspect = marked[edges.pairs[:, column]]
    if 0 not in edges.roles[:2] or suspect.all() or not suspect.any():
        return edges
    hashtags = marked[edges.pairs[:, 1 - column]].any()
    uses, known = edges.uses(), set(edges.nodes[np.unique(edges.pairs[~suspect])].tolist())
    rows = np.flatnonzero(suspect)
    if hashtags:  # only a first row that touches nothing else is in doubt
        rows = [row for row in rows[:1] if row == 0 and (uses[edges.pairs[0]] == 1).all()]
    comments = np.zeros(len(suspect), bool)
    for row in rows:
        name, other = (names[place] for place in edges.pairs[row, [column, 1 - column]])
        if f'"{name}"'.encode() in text.content:
            continue
        if ids.parse_id(name[1:]) in known or (other not in known and uses[edges.pairs[row]].max() == 1):
            comments[row] = True
        elif text.separator == " " and uses[edges.pairs[row, column]] == 1:
            hint = "put a space after the mark of a comment, or quote the name"
            raise edges.body.error(row, "{row} could be a comment or an edge", hint)
    if comments.any():
        first, count = edges.body.row(int(comments.argmax())), int(comments.sum())
        text.warn(first.line, f"{first.cells} is taken as a comment ({count} in all)")
    return edges.without(comments)


def _check_both_ends(edges: _Edges) -> None:
    """NA may be a country, but not among numbers, where it is R's word for a missing value."""
    texts = ids.texts_among(edges.nodes)
    numbered = 2 * len(texts) < len(edges.nodes)
    short = (name for name in texts if len(name) <= len("null"))
    for name in filter(words.is_missing, short):
        if numbered or not name:
            raise edges.body.error(
                edges.first_row_with(name), "an edge needs two nodes, but the row is {row}"
            )
        if name != "Nan":
            warnings.warn(f"{edges.body.table.text.path}: {name!r} is taken as a node", stacklevel=2)


def _without_header(edges: _Edges) -> _Edges:
    """A first row that no type of cell tells from the others may still be a header."""
    table, first = edges.body.table, edges.nodes[edges.pairs[0]].tolist()
    cells, hint = table.head[0].cells, "give --header or --no-header"
    if first == [0, 1] and table.text.separator != " " and words.counts_up(cells, [0]):
        # pandas heads nameless columns so. Then 0 is not a node, or 2 is no weight, or the nodes are words.
        if 2 * len(ids.texts_among(edges.nodes)) > len(edges.nodes):
            return edges.without_first("a header")
        lone = edges.uses()[edges.pairs[0, 0]] == 1 and len(edges.pairs) > len(edges.nodes)
        if lone or (len(cells) > 2 and np.count_nonzero(edges.body.columns[2].holds("2")) == 1):
            raise edges.body.error(0, "{row} could be the header that pandas writes, or an edge", hint)
    if not all(isinstance(name, str) for name in first) or first[0] == first[1]:
        return edges
    apart = (edges.uses() == 1)[edges.pairs].all(axis=1)  # the edges that touch no other
    shapes = collections.Counter(re.sub(r"\d+", "0", cell) for row in table.head[1:] for cell in row.cells)
    if not apart[0] or all(re.search(r"\d", name) and shapes[re.sub(r"\d+", "0", name)] for name in first):
        return edges
    if all(_USUAL_HEADING.fullmatch(words.plain(name)) for name in first):
        return edges.without_first("a title or a header")
    if len(edges.pairs) < 4 or apart.all():  # too little to judge by
        return edges
    if apart[1:].mean() < _UNLIKELY:
        return edges.without_first("a title or a header")
    raise edges.body.error(0, "{row} could be a header or an edge", hint)


def _without_counts(edges: _Edges) -> _Edges:
    """Programming contests and METIS start with the numbers of nodes and of edges."""
    first, rows = edges.body.table.head[0].cells, len(edges.pairs) - 1
    if not all(map(str.isdecimal, first)) or len(first) > 3 or len(max(first, key=len)) > 18:
        return edges
    numbers = list(map(int, first))
    if len(numbers) == 3 and numbers[0] != numbers[1]:
        return edges
    count = next((number for number in reversed(numbers) if rows in (number, 2 * number)), None)
    if count is None or rows < 3:
        return edges
    size = numbers[0] if numbers[-1] == count else numbers[-1]
    rest = edges.without(np.arange(rows + 1) == 0).nodes.tolist()
    if size < len(rest):
        return edges
    if count not in rest or len(numbers) == 3 or len(first) < edges.body.table.width:
        return edges.without_first("the numbers of nodes and edges")
    if size - len(rest) <= 1 and size == count + 1:  # a path or a cycle, with that edge first
        return edges
    hint = "give --header or --no-header"
    raise edges.body.error(0, "{row} could be the numbers of nodes and edges, or an edge", hint)


def _check_names(edges: _Edges, strict: bool) -> None:
    """A slip would become a node of its own. With --columns, a word among numbers is the user's choice."""
    texts, separator = ids.texts_among(edges.nodes), edges.body.table.text.separator
    if not texts:
        return
    joined = "".join(texts)
    if "\n" in joined:
        for name in (name for name in texts if "\n" in name and separator in name and separator != " "):
            raise edges.body.error(edges.first_row_with(name), "a quotation mark is not closed")
    if any(mark in joined for mark in _PUNCTUATION.strip()):
        bare = {name: name for name in edges.nodes.tolist()}
        for name in texts:
            core = ids.parse_id(re.sub(r"(?<=\d),(?=\d{3}\b)", "", name.strip(_PUNCTUATION)))
            if core != "" and (other := bare.setdefault(core, name)) != name and core != name:
                cause = f"{name!r} and {other!r} differ only in punctuation"
                raise edges.body.error(edges.first_row_with(name), cause, "spell each node in one way")

    last = edges.nodes[edges.pairs[-1, 0]]
    if words.is_total(str(last)) and np.count_nonzero(edges.pairs == edges.pairs[-1, 0]) == 1 and strict:
        hint = "delete it; if it is an edge, give --columns"
        raise edges.body.error(len(edges.pairs) - 1, "{row} looks like a total", hint)
    if len(edges.nodes) - len(texts) >= max(_MANY_NUMBERS, 4 * len(texts)):
        uses = dict(zip(edges.nodes.tolist(), edges.uses().tolist(), strict=True))
        name = min(texts, key=uses.__getitem__)
        cause = f"{name!r} is a node, though the others are numbers"
        if strict and uses[name] == 1 and (words.is_word(name) or not name.isascii()):
            hint = "correct or delete the row; give --header if it is one, or --columns to keep it"
            raise edges.body.error(edges.first_row_with(name), cause, hint)
        warnings.warn(f"{edges.body.table.text.path}: {cause}", stacklevel=2)


def _in_order_of_appearance(nodes: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Names as the rows bring them. Numbers stay in ascending order."""
    if nodes.dtype != object:
        return nodes, pairs
    first = np.full(len(nodes), pairs.size, np.int32)
    np.minimum.at(first, pairs.ravel(), np.arange(pairs.size, dtype=np.int32))
    order = np.argsort(first)
    rank = np.empty(len(nodes), np.int32)
    rank[order] = np.arange(len(nodes))
    return nodes[order], rank.take(pairs)


def _names_two_kinds(table: Table, roles: ends.Roles) -> bool:
    return tuple(words.find_column(kind, table.header) for kind in _TWO_KINDS) == roles[:2]


def _two_mode(table: Table, nodes: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each side numbers its own nodes, so a number on the right is not the same node as on the left."""
    (left, sources), (right, targets) = factorise(pairs[:, 0]), factorise(pairs[:, 1])
    if not np.isin(left, right).any():
        return nodes, pairs
    renamed = [f"right:{name}" for name in nodes[right].tolist()]
    remark = f"the columns are two kinds of node, and those of the second are named like {renamed[0]!r}"
    warnings.warn(f"{table.text.path}: {remark}", stacklevel=2)
    return id_array(nodes[left].tolist() + renamed), np.column_stack([sources, targets + len(left)])
