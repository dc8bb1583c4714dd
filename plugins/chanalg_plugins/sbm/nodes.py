"""What a file says of each node: a label, or q likelihoods."""

import itertools
import re
from pathlib import Path

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm import ids, matching
from chanalg_plugins.sbm.graph import Graph, factorise, id_array
from chanalg_plugins.sbm.labels import ById
from chanalg_plugins.tables import words
from chanalg_plugins.tables.columns import Body, Column
from chanalg_plugins.tables.layout import Table, find_layout
from chanalg_plugins.tables.splitting import read_body
from chanalg_plugins.tables.text import HEAD, MARKS, Text, as_utf8, expand, read_bytes

# Patterns for plain names of columns, the best first.
_NODE = "(node|vertex)(id)? id (node)?name"
_LABEL = "(true|modularity)?(community|group|class|cluster|block)(id)? (true)?label truth membership value"
_LIKELIHOOD = re.compile(r"[pP]_(.+)|[pP](\d+)")
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]")
ANY_Q = 0
_SUM_SLACK = 0.02  # probabilities rounded to two places sum to 1 within this


def read_nodes(
    path: str | Path,
    graph: Graph,
    q: int | None = None,
    *,
    columns: str | None = None,
    match: str | None = None,
    option: str = "--truth",
) -> ById:
    """A `node label` table, one column in the order of the nodes, or an attribute of the graph's own file.

    If q is given, a row may hold q likelihoods in place of a label; with ANY_Q, as many as its header names.
    `option` is named in messages.
    """
    name, path = str(path), expand(path)
    if not path.exists() and graph.attributes:
        return _attribute(graph, name)
    table = _layout(Text.of(path, as_utf8(path, read_bytes(path))), graph)
    if not table.head:
        raise InputError(f"{path} has no rows")
    body = read_body(table)
    if q == ANY_Q:
        named = (
            len(columns.split(",")) - 1
            if columns
            else sum(map(bool, map(_LIKELIHOOD.fullmatch, table.header)))
        )
        q = named if named > 1 else None
    places = table.choose(columns, f"{option}-columns") if columns else _find_columns(body, graph, q, option)
    if len(places) == 1:
        return _in_node_order(body, places[0], graph)
    if len(places) != 2 and len(places) - 1 != q:
        raise InputError(f"{option}-columns takes {_wanted(q)}")

    node, *others = places
    body = _without_headings(body, node, others, graph)
    if not body.size:
        raise InputError(f"{path} has no rows")
    if (nameless := body.columns[node].holds("")).any():
        raise body.error(int(nameless.argmax()), "a row must name a node, but the row is {row}")
    if len(others) == 1:
        known = _once_each(body, node, _labels(path, body.columns[others[0]]))
    else:
        known = attrs.evolve(
            _once_each(body, node, _likelihoods(body, others)), groups=_groups(table, others)
        )
    if table.header[:2] == ["node", "label"] and table.header[-1] == "name":  # `detect` wrote it
        match = match or "id"
    return matching.under_ids(path, known, graph, match)


def _attribute(graph: Graph, name: str) -> ById:
    if name not in graph.attributes:
        hint = f"its nodes have {', '.join(graph.attributes)}"
        raise InputError(f"{name} is neither a file nor an attribute of the graph's nodes", hint=hint)
    texts, codes = factorise(np.array(graph.attributes[name], object))
    return ById(graph.nodes, _labels(Path(name), Column(texts.tolist(), codes)))


def _layout(text: Text, graph: Graph) -> Table:
    def is_header(cells: list[str]) -> bool:
        node, label = words.find_column(_NODE, cells), words.find_column(_LABEL, cells)
        if cells[0] == "index" and not is_data(cells):  # from pandas' reset_index
            return True
        if node is None:
            return label is not None and not is_data(cells) and not any(map(words.is_number, cells))
        return label is not None or not is_data(cells)

    def is_data(cells: list[str]) -> bool:
        return matching.names_a_node(graph, cells[0])

    if text.separator == " " and _is_one_column(text, graph):
        text = attrs.evolve(text, separator="\t")
    return find_layout(text, is_header, is_data)


def _is_one_column(text: Text, graph: Graph) -> bool:
    """Labels such as Mr. Hi, one on each line, are not a node and its label."""
    rows = list(itertools.islice(text.rows(), 1, HEAD))  # the first may be a header
    firsts = {row.cells[0] for row in rows}
    repeated = 0 < 2 * len(firsts) <= len(rows)
    return repeated and not any(
        words.is_number(cell) or matching.names_a_node(graph, cell) for cell in firsts
    )


def _wanted(q: int | None) -> str:
    return "a node and its label" + (f", or a node and {q} likelihoods" if q else "")


def _find_columns(body: Body, graph: Graph, q: int | None, option: str) -> list[int]:
    """The node's column, then the label's or those of the likelihoods."""
    table, header = body.table, body.table.header
    node, label = words.find_column(_NODE, header), words.find_column(_LABEL, header)
    if table.width == 1:
        if node is not None:
            raise InputError(f"{table.text.path} has a column of nodes, but none of labels")
        return [0]
    index = min(table.row_names, table.width - 1)
    if node is None:
        # The rows' names are the nodes, unless a column of nodes follows them.
        follows = index and table.width - index > 1 and _holds_nodes(table.sample(index), graph)
        node = index if follows or not index else index - 1
        node = 1 if node == label == 0 and table.width == 2 else node
    others = [place for place in range(index, table.width) if place != node]
    numbered = [place for place in others if header and _LIKELIHOOD.fullmatch(header[place])]
    if label is not None and label != node:
        return [node, label]
    if len(numbered) == q:
        return [node, *sorted(numbered, key=lambda place: (len(header[place]), header[place]))]
    if len(others) == 1:
        return [node, *others]
    example = f"{option}-columns {node + 1},{(others or [node])[0] + 1}"
    if len(others) != q:
        cause = f"{table.text.path} has {table.width} columns, but a row must hold {_wanted(q)}"
        raise InputError(cause, hint=f"choose them by number or name, as in {example}")
    if _may_be_label_and_score(body, others):
        every = ",".join(str(place + 1) for place in [node, *others])
        cause = f"{table.text.path} could hold {q} likelihoods, or a label and its score"
        raise InputError(
            cause, hint=f"give {option}-columns {every} for likelihoods, or {example} for labels"
        )
    return [node, *others]


def _holds_nodes(cells: list[str], graph: Graph) -> bool:
    known = sum(matching.names_a_node(graph, cell) for cell in cells)
    return len(set(cells)) == len(cells) and 2 * known > len(cells)


def _may_be_label_and_score(body: Body, places: list[int]) -> bool:
    """Whether just some of the columns take a few whole values, in rows that are not probabilities."""
    samples = [body.table.sample(place) for place in places]
    if any(any(map(words.is_word, cells)) for cells in samples):
        return True
    values = np.array([list(map(words.as_float, cells)) for cells in samples])
    if (abs(values.sum(axis=0) - 1) < _SUM_SLACK).all():
        return False
    like_labels = [(row == row.round()).all() and row.max() <= len(places) for row in values]
    indicators = all(like_labels) and values.max() <= 1 and np.ptp(values, axis=1).all()
    return any(like_labels) and not indicators


def _without_headings(body: Body, node: int, others: list[int], graph: Graph) -> Body:
    """Without a header in the user's own words, a last row of totals, or comments like #word."""
    table, dropped = body.table, np.zeros(body.size, bool)
    table.warn_of_skipped(header=False)
    if body.columns[node].integers is not None and table.header:
        return body
    first = table.head[0]
    if not table.header and body.size > 1:
        numbered = (
            words.counts_up(first.cells, [0]) and table.text.separator != " "
        )  # as pandas heads columns
        stranger = not matching.names_a_node(graph, first.cell(node))
        lone = np.count_nonzero(body.columns[others[0]].holds(first.cell(others[0]))) == 1
        again = numbered and np.count_nonzero(body.columns[node].holds(first.cell(node))) > 1
        if again or (stranger and (numbered or (lone and words.is_word(first.cell(node))))):
            table.text.warn(first.line, f"{first.cells} is taken as a title or a header")
            dropped[0] = True
    if node == 0 and body.columns[node].integers is None and body.size:
        texts, codes = body.columns[node].coded()
        last = texts[codes[-1]]
        if words.is_total(last) and not matching.names_a_node(graph, last):
            table.text.warn(body.row(body.size - 1).line, f"{last!r} is taken as a total, not a node")
            dropped[-1] = True
        comments = [text.startswith(MARKS) and not matching.names_a_node(graph, text) for text in texts]
        if any(comments) and not all(comments):
            marked = np.array(comments)[codes]
            row = body.row(int(marked.argmax()))
            table.text.warn(row.line, f"{row.cells} is taken as a comment ({marked.sum()} in all)")
            dropped |= marked
    return body.without(dropped)


def _labels(path: Path, column: Column) -> np.ndarray:
    """With None for an unknown label."""
    labels, places = ids.distinct_values(column, ids.parse_label)
    names = labels.tolist()
    for name in filter(_SPREADSHEET_ERROR.fullmatch, ids.texts_among(labels)):
        raise InputError(f"{path} has the label {name}", hint="leave an unknown label empty")
    if set(names) - {None} in ({-1, 1}, {-1, "+1"}):
        hint = "write spins as 0 and 1, or leave an unknown label empty"
        raise InputError(f"{path} has the labels -1 and 1, so -1 could be a group or be unknown", hint=hint)
    if -1 in names:
        labels = id_array([None if name == -1 else name for name in names])
    ids.warn_of_near_spellings(path, labels)
    return labels[places]


def _likelihoods(body: Body, places: list[int]) -> np.ndarray:
    values = np.column_stack([body.columns[place].numbers for place in places])
    if np.isnan(values).any():
        row = int(np.isnan(values).any(axis=1).argmax())
        raise body.error(row, f"{len(places)} likelihoods are needed, but the row is {{row}}")
    return values


def _groups(table: Table, places: list[int]) -> np.ndarray | None:
    """The groups that a header of p_left, p_right, … names."""
    found = [_LIKELIHOOD.fullmatch(table.header[place]) for place in places] if table.header else []
    names = [ids.parse_id(match[1] or match[2]) for match in found if match]
    return id_array(names) if len(set(names)) == len(places) else None


def _once_each(body: Body, node: int, values: np.ndarray) -> ById:
    """A node may be listed again, but only with the same value."""
    nodes, places = ids.distinct_values(body.columns[node])
    if len(nodes) == len(places):
        return ById(nodes[places], values)
    if len(nodes) <= body.table.width < len(places) / len(nodes):
        cause = (
            f"column {node + 1} of {body.table.text.path} has only {len(nodes)} values, so it names no nodes"
        )
        raise InputError(cause, hint="add a column that names the nodes")
    firsts = np.unique(places, return_index=True)[1]
    earlier = values[firsts[places]]
    for row in np.nonzero(earlier != values)[0][:1]:
        raise body.error(row, f"node {nodes[places[row]]} is given both {earlier[row]} and {values[row]}")
    return ById(nodes, values[firsts])


def _in_node_order(body: Body, place: int, graph: Graph) -> ById:
    table = body.table
    first = table.head[0].cell(place)
    if not table.header and body.size > 1:
        lone = words.is_word(first) and np.count_nonzero(body.columns[place].holds(first)) == 1
        spare = body.size == len(graph.nodes) + 1 and matching.has_every_node(graph)
        if spare and (lone or first == "0"):  # pandas heads a nameless column with 0
            table.text.warn(table.head[0].line, f"{first!r} is taken as a header")
            body = body.without(np.arange(body.size) == 0)
    nodes = matching.in_order(table.text.path, graph, body.size)
    return ById(nodes, _labels(table.text.path, body.columns[place]))
