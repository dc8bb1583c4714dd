"""Graphs with a row for each node: adjacency tables, adjacency lists and Matrix Market files."""

import functools
import io
import itertools
import re
from pathlib import Path

import attrs
import numpy as np

from chanalg.api import InputError, Settings
from chanalg_plugins.sbm.graph import Graph, Origin, factorise, from_matrix, from_pairs, id_array
from chanalg_plugins.sbm.ids import parse_id
from chanalg_plugins.sbm.parameters import check_memory, check_size
from chanalg_plugins.tables import words
from chanalg_plugins.tables.layout import Table
from chanalg_plugins.tables.text import Row, Text

_MAX_EDGE_COLUMNS = 5  # a wider square of numbers is no edge list
_BYTES_A_NODE = 32  # in the arrays of a Graph
_TRUTHS = {"": 0.0, "false": 0.0, "true": 1.0}


def read_matrix_market(path: Path, content: bytes, settings: Settings) -> Graph:
    from scipy import io as matrix_io  # slow to load
    from scipy import sparse

    content = content.rstrip() + b"\n"
    try:
        rows, _, entries, _, _, symmetry = matrix_io.mminfo(io.BytesIO(content))
        check_size(rows, entries)
        check_memory(_BYTES_A_NODE * rows, settings)
        if entries > len(content):
            raise ValueError(f"it is too short to hold {entries} entries")
        matrix = sparse.coo_array(matrix_io.mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Matrix Market: {error}") from error
    graph = from_matrix(matrix) if symmetry == "general" else from_matrix(sparse.tril(matrix), halved=True)
    return attrs.evolve(graph, nodes=graph.nodes + 1)


def read_square(table: Table, certain: bool) -> Graph | None:
    """The graph of an adjacency table. Unless the user is `certain` that it is one, None if it is not."""
    most = table.width + 1
    rows = list(itertools.islice(table.rows(), most + 1))
    header = table.header
    if rows and not header and _heads_the_columns(rows[0], rows[1:]):
        header, rows = rows[0].cells, rows[1:]
    size = len(rows)
    labelled = max(table.width, len(header)) == size + 1
    square = size > 1 and (labelled or table.width == size or all(row.length == size for row in rows))
    square = square and all(len(row.cells) <= size + labelled for row in rows)
    if square:
        entry = functools.cache(_entry)  # few texts differ
        entries = np.array([[entry(row.cell(labelled + place)) for place in range(size)] for row in rows])
        row_names = [parse_id(row.cells[0]) for row in rows] if labelled else []
        column_names = [parse_id(name) for name in header[labelled:]]
        if certain or _is_adjacency(entries, row_names, column_names, bool(table.row_names)):
            return _from_square(table, rows, entries, row_names, column_names)
    cells = {cell for row in table.head for cell in row.cells[table.row_names :]}
    if certain or (table.width - table.row_names > 2 and cells <= {"0", "1"} and len(table.head) > 1):
        hint = "an adjacency matrix has a row and a column for each node; an edge list takes --columns"
        raise InputError(f"{table.text.path} is not a square matrix", hint=hint)
    return None


def _heads_the_columns(row: Row, below: list[Row]) -> bool:
    """A header of numbers: it repeats the rows' names, or counts the columns of a square below it."""
    distinct = len(set(row.cells)) == len(row.cells)
    return (
        len(below) > 2
        and distinct
        and (
            (words.is_word(row.cells[0]) and row.cells[1:] == [other.cells[0] for other in below])
            or (len(row.cells) == len(below) and words.counts_up(row.cells))
        )
    )


def _entry(cell: str) -> float:
    return _TRUTHS[cell.lower()] if cell.lower() in _TRUTHS else words.as_float(cell)


def _is_adjacency(entries: np.ndarray, row_names: list, column_names: list, has_row_names: bool) -> bool:
    """A short edge list with weights can be square too."""
    if len(set(row_names)) < len(row_names) or len(entries) < 3 or 2 * np.isnan(entries).sum() > entries.size:
        return False
    if row_names and set(row_names) == set(column_names):
        return True
    binary = np.isin(entries, (0, 1)).all()
    if row_names and not has_row_names and not all(isinstance(name, str) for name in row_names):
        return bool(not entries.diagonal().any() and (entries == entries.T).all())
    return bool(binary or not entries.diagonal().any() or len(entries) > _MAX_EDGE_COLUMNS)


def _from_square(table: Table, rows: list[Row], entries: np.ndarray, row_names: list, columns: list) -> Graph:
    from scipy import sparse  # slow to load

    text, size = table.text, len(rows)
    for index, place in np.argwhere(np.isnan(entries)).tolist():
        if index != place:  # the diagonal is often marked NA or -
            cell = rows[index].cell(bool(row_names) + place)
            raise text.error(rows[index].line, f"{cell!r} is not a number", "write 0 where there is no edge")
    automatic = words.counts_up([str(name).lstrip("VX") for name in columns])
    if row_names and set(row_names) == set(columns):
        place_of = {name: place for place, name in enumerate(columns)}
        entries = entries[:, [place_of[name] for name in row_names]]
    elif row_names and not automatic and list(map(_as_r_names, row_names)) != list(map(_as_r_names, columns)):
        if not words.counts_up(list(map(str, row_names))):
            hint = "give them the same names; write a two-mode network as an edge list"
            raise InputError(f"the rows and the columns of {text.path} name different nodes", hint=hint)
        row_names = []  # they only count the rows
    made_up = automatic and not all(isinstance(name, int) for name in columns)  # V1, V2, … name no nodes
    names = row_names or ([] if made_up else columns)
    if names and len(set(names)) != size:
        raise InputError(f"{text.path} must name each of its {size} nodes once")
    table.warn_of_skipped(header=False)
    graph = from_matrix(sparse.coo_array(np.nan_to_num(entries)))
    if not names:
        return attrs.evolve(graph, nodes=graph.nodes + 1)
    return attrs.evolve(graph, nodes=id_array(names), origin=attrs.evolve(graph.origin, nodes_from="list"))


def _as_r_names(name: int | str) -> str:
    """R puts X before a column's name that starts with a digit, and dots in place of other signs."""
    return words.plain(str(name).removeprefix("X"))


def read_adjacency_list(path: Path, content: bytes) -> Graph:
    """Each row is a node and its neighbours."""
    if re.search(rb"\{.*\} *$", content, re.MULTILINE):
        raise InputError(
            f"{path} has attributes among its nodes", hint="save it with networkx.write_edgelist"
        )
    text = Text.of(path, content)
    rows = list(text.rows(every_marked=True))
    neighbours = {cell for row in rows if row.cells[0][:1] not in "#%" for cell in row.cells[1:]}
    hashtags = any(cell.startswith(("#", "%")) for cell in neighbours)
    made_by_networkx = content.partition(b"\n")[2].startswith(b"# GMT")  # its first line is the command
    lists = []
    for row in rows:
        if not row.cells[0]:
            raise text.error(row.line, "a row must start with a node")
        marked = row.cells[0].startswith(("#", "%")) and not row.starts_quoted
        if not marked or (hashtags and not (made_by_networkx and row.line == 1)):
            first, *others = row.cells
            others = [cell for cell in others if cell not in ("", ":", "->")]
            lists.append([parse_id(cell) for cell in (first.removesuffix(":"), *others)])
    heads = [names[0] for names in lists]
    ends = [name for names in lists for name in names[1:]]
    if all(isinstance(name, int) for name in heads):
        for name in (name for name in ends if isinstance(name, str)):
            raise InputError(f"{path}: {name!r} is a neighbour, though the nodes are numbers")
    nodes, places = factorise(np.array(heads + ends, object))
    sources = np.repeat(places[: len(lists)], [len(names) - 1 for names in lists])
    pairs = np.column_stack([sources, places[len(lists) :]])
    return from_pairs(id_array(nodes.tolist()), pairs, Origin("list"))
