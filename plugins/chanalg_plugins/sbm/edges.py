"""An edge list: a table with a row for each edge."""

import re
import warnings
from pathlib import Path

import attrs
import numpy as np

from chanalg_plugins.sbm import ends, ids
from chanalg_plugins.sbm.edge_rows import edges_in
from chanalg_plugins.sbm.graph import Graph, Origin, factorise, from_pairs, id_array
from chanalg_plugins.tables import words
from chanalg_plugins.tables.columns import Body
from chanalg_plugins.tables.layout import Table, find_layout
from chanalg_plugins.tables.splitting import read_body
from chanalg_plugins.tables.text import Text

_DICTIONARY = rb"\{.*\} *$"  # networkx writes one after each edge
_ZERO_WEIGHT = re.compile(rb"'weight': (np\.\w+\()?0(\.0)?[,})]")
_OTHER_WEIGHT = re.compile(rb"'weight': (?!(np\.\w+\()?[01](\.0)?[,})])")
_KONECT = re.compile(rb"%\s*(bip|asym|sym)\b")
_TWO_KINDS = "(user|customer|actor|author|person)(id)?", "(item|movie|film|product|book|paper|event)(id)?"


def edge_table(path: Path, content: bytes, header: bool | None) -> Table:
    """networkx's dictionaries are taken off, or become a column of 0 and 1 if some weight is 0."""
    if b"{" in content and (first := re.search(rb"([ \t,;|])" + _DICTIONARY, content, re.MULTILINE)):
        separator = first[1]
        dictionaries = re.compile(re.escape(separator) + _DICTIONARY, re.MULTILINE)
        if _has_zero_weight(content):
            content = dictionaries.sub(
                lambda end: separator + (b"0" if _ZERO_WEIGHT.search(end[0]) else b"1"), content
            )
        else:
            content = dictionaries.sub(b"", content)
    return find_layout(Text.of(path, content), ends.is_header, lambda cells: False, header)


def read_edges(table: Table, content: bytes, columns: str | None, header: bool | None) -> Graph:
    """`content` is the file before `edge_table` changed it."""
    return from_pairs(*_read_pairs(table, content, columns, header))  # the cells' memory is free by then


def _read_pairs(
    table: Table, content: bytes, columns: str | None, header: bool | None
) -> tuple[np.ndarray, np.ndarray, Origin]:
    dictionaries = b"{" in content
    if dictionaries and columns is None and table.width == 3 and _has_zero_weight(content):
        columns = "1,2,3"
    if header is None:
        table = _below_sizes(table)
    if columns is None:
        ends.check_not_lists(table)
    body = read_body(attrs.evolve(table, width=max(table.width, 2)))
    roles = ends.find_roles(body, columns) if body.size else ends.Roles(0, 1, None)
    edges = edges_in(body, roles, judge_header=header is None, strict=columns is None)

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
    return nodes, pairs, Origin("edges", weighted, directed, zeros)


def _has_zero_weight(content: bytes) -> bool:
    return (b": 0" in content or b"(0" in content) and bool(_ZERO_WEIGHT.search(content))


def _is_zero(body: Body, place: int) -> np.ndarray:
    column = body.columns[place]
    zero = column.numbers == 0
    if any(map(words.is_word, body.table.sample(place))):
        zero |= column.holds("False") | column.holds("FALSE") | column.holds("false")
    return zero


def _below_sizes(table: Table) -> Table:
    """Matrix Market without its banner starts with `rows columns entries`, above rows of two cells."""
    if table.header or not table.head or table.width != 2 or len(table.head[0].cells) != 3:
        return table
    first = table.head[0]
    if not all(map(str.isdecimal, first.cells)) or first.cells[0] != first.cells[1]:
        return table
    return attrs.evolve(table, head=table.head[1:], skipped=[*table.skipped, first])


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
