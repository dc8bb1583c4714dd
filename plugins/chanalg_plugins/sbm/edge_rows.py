"""Which rows of an edge list are edges. Every other row is named in a warning or an error."""

import re
import warnings

import attrs
import numpy as np

from chanalg_plugins.sbm import ends, ids
from chanalg_plugins.sbm.graph import factorise, id_array
from chanalg_plugins.tables import words
from chanalg_plugins.tables.columns import MAX_DIGITS, Body
from chanalg_plugins.tables.text import MARKS

_HEADER_HINT = "give --header or --no-header"
_DIGITS = re.compile(r"\d+")
_PUNCTUATION = ";,:()[]{}'\" "
_USUAL_HEADING = re.compile(r"(v|x|var|col|column|node|name|user|person|gene|protein)[12ab]")
_UNLIKELY = 0.05  # the usual level at which chance stops being an explanation
_FEW_EDGES = 4  # fewer say nothing of how often names recur
_MANY_NUMBERS = 8  # among this many numbered nodes, one that has a word for its name is a slip


@attrs.frozen
class Edges:
    """Row i of the body joins nodes[pairs[i, 0]] and nodes[pairs[i, 1]]."""

    body: Body
    roles: ends.Roles
    nodes: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, body: Body, roles: ends.Roles) -> "Edges":
        both = body.columns[roles.source].followed_by(body.columns[roles.target])
        nodes, places = ids.distinct_values(both)
        pairs = np.empty((body.size, 2), np.int32)
        pairs[:, 0], pairs[:, 1] = places.reshape(2, -1)
        return cls(body, roles, nodes, pairs)

    def without(self, dropped: np.ndarray) -> "Edges":
        if not dropped.any():
            return self
        used, pairs = factorise(self.pairs[~dropped])
        return Edges(self.body.without(dropped), self.roles, id_array(self.nodes[used].tolist()), pairs)

    def without_first(self, kind: str, copies: bool = True) -> "Edges":
        row = self.body.row(0)
        self.body.table.text.warn(row.line, f"{row.cells} is taken as {kind}")
        return self.without(self.like_first() if copies else np.arange(len(self.pairs)) == 0)

    def like_first(self) -> np.ndarray:
        return (self.pairs[:, 0] == self.pairs[0, 0]) & (self.pairs[:, 1] == self.pairs[0, 1])

    def uses(self) -> np.ndarray:
        return np.bincount(self.pairs.ravel(), minlength=len(self.nodes))

    def first_row_with(self, name: int | str) -> int:
        return int((self.pairs == self.nodes.tolist().index(name)).any(axis=1).argmax())


def edges_in(body: Body, roles: ends.Roles, judge_header: bool, strict: bool) -> Edges:
    """The user may have settled the header; and, by choosing the columns, that odd names are meant."""
    edges = _without_comments(Edges.of(body, roles))
    _check_both_ends(edges)
    if judge_header:
        _check_skipped(edges)
        if not body.table.header and len(edges.pairs):
            edges = _without_header(_without_counts(_without_numbered_header(edges)))
        elif len(edges.pairs) >= _FEW_EDGES:
            _check_second_header(edges)
    _check_names(edges, strict)
    return edges


def _check_skipped(edges: Edges) -> None:
    """A title that names nodes may be an edge with a space or a comma too many."""
    table = edges.body.table
    names = set(ids.texts_among(edges.nodes)) if table.skipped else set()
    for row in table.skipped:
        if any(cell in names and words.is_word(cell) for cell in (*row.cells[:2], row.cells[-1])):
            hint = f"give --header or --no-header, and quote any name that contains {table.text.separator!r}"
            raise table.text.error(row.line, f"{row.cells} could be a title or an edge", hint)


def _without_comments(edges: Edges) -> Edges:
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
    rows = np.flatnonzero(suspect).tolist()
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


def _check_both_ends(edges: Edges) -> None:
    """NA may be a country, but not among numbers, where it is R's word for a missing value."""
    if edges.nodes.dtype != object and edges.nodes[edges.nodes < 0].tolist() == [-1]:
        edges.body.table.text.warn(edges.body.row(edges.first_row_with(-1)).line, "-1 is taken as a node")
    texts = ids.texts_among(edges.nodes)
    numbered = 2 * len(texts) < len(edges.nodes)
    for name in filter(words.is_missing, texts):
        if numbered or not name:
            raise edges.body.error(
                edges.first_row_with(name), "an edge needs two nodes, but the row is {row}"
            )
        if name != "Nan":  # a given name
            warnings.warn(f"{edges.body.table.text.path}: {name!r} is taken as a node", stacklevel=2)


def _without_numbered_header(edges: Edges) -> Edges:
    """pandas heads nameless columns 0,1,2. Then 0 is no node, or 2 is no weight, or the nodes are words."""
    table = edges.body.table
    cells = table.head[0].cells
    if len(cells) < 2 or not words.counts_up(cells) or table.text.separator == " ":
        return edges
    if 2 * len(ids.texts_among(edges.nodes)) > len(edges.nodes) and _apart(edges)[0]:
        return edges.without_first("a header")
    has_cycles = len(edges.pairs) > len(edges.nodes)  # in a tree, 0 may well be a leaf
    lone = cells[0] == "0" and edges.uses()[edges.pairs[0, 0]] == 1 and has_cycles
    if lone or (cells[:3] == ["0", "1", "2"] and np.count_nonzero(edges.body.columns[2].holds("2")) == 1):
        raise edges.body.error(0, "{row} could be the header that pandas writes, or an edge", _HEADER_HINT)
    return edges


def _without_header(edges: Edges) -> Edges:
    """Among names that recur, a first row whose two never do is a header in the user's own words."""
    if not _starts_with_strange_words(edges):
        return edges
    first, apart = edges.nodes[edges.pairs[0]].tolist(), _apart(edges)
    others = [row.cell(edges.roles.source) for row in edges.body.table.head[1:]]
    unnumbered = (
        not _DIGITS.search("".join(first)) and len(others) >= _FEW_EDGES and all(map(_DIGITS.search, others))
    )
    if not unnumbered and not all(_USUAL_HEADING.fullmatch(words.plain(name)) for name in first):
        if len(edges.pairs) < _FEW_EDGES or apart.all():  # too little to judge by
            return edges
        if apart[~edges.like_first()].mean() >= _UNLIKELY:
            raise edges.body.error(0, "{row} could be a header or an edge", _HEADER_HINT)
    return edges.without_first("a title or a header")


def _check_second_header(edges: Edges) -> None:
    """Above names, a row of units or types differs from an edge only in that it alone touches no other."""
    if _starts_with_strange_words(edges) and np.count_nonzero(_apart(edges)) == 1:
        hint = "delete it, or give --header if there is only one header"
        raise edges.body.error(0, "{row} could be a second header or an edge", hint)


def _starts_with_strange_words(edges: Edges) -> bool:
    """Whether the first row's names are in no other edge, nor numbered as other names are (user7, user8)."""
    first = edges.nodes[edges.pairs[0]].tolist()
    cells = edges.body.row(0).cells[edges.body.table.row_names :]
    if not all(isinstance(name, str) for name in first) or any(map(words.is_number, cells)):
        return False
    shapes = {_DIGITS.sub("0", cell) for row in edges.body.table.head[1:] for cell in row.cells}
    if all(_DIGITS.search(name) and _DIGITS.sub("0", name) in shapes for name in first):
        return False
    return bool(_apart(edges)[0])


def _apart(edges: Edges) -> np.ndarray:
    """Which rows touch no other, leaving aside copies of the first."""
    apart, copies = (edges.uses() == 1)[edges.pairs].all(axis=1), edges.like_first()
    apart[copies] = edges.uses()[np.unique(edges.pairs[0])].sum() == 2 * np.count_nonzero(copies)
    return apart


def _without_counts(edges: Edges) -> Edges:
    """Programming contests and METIS start with the numbers of nodes and of edges."""
    first, rows = edges.body.table.head[0].cells, len(edges.pairs) - 1
    if edges.body.places is not None and edges.body.places[0]:  # that row is gone
        return edges
    if not all(map(str.isdecimal, first)) or len(first) > 3 or len(max(first, key=len)) > MAX_DIGITS:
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
    beyond = all(isinstance(node, str) or node < count for node in rest) and count > size + 1
    if beyond or len(numbers) == 3 or len(first) < edges.body.table.width:
        return edges.without_first("the numbers of nodes and edges", copies=False)
    if size == count + 1 and (size in rest or count in rest):  # a path or a cycle, with that edge first
        return edges
    raise edges.body.error(0, "{row} could be the numbers of nodes and edges, or an edge", _HEADER_HINT)


def _check_names(edges: Edges, strict: bool) -> None:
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

    first, second = map(str, edges.nodes[edges.pairs[-1]])
    summary = words.is_total(first) or (first.isdecimal() and second in ("rows", "edges"))
    if summary and np.count_nonzero(edges.pairs == edges.pairs[-1, 0]) == 1 and strict:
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
