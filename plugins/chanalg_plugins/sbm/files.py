"""Graphs and tables of nodes, from files."""

import gzip
import io
import warnings
import zlib
from pathlib import Path

import numpy as np

from chanalg.api import InputError, Settings
from chanalg_plugins.sbm.cells import Cells, parse_id
from chanalg_plugins.sbm.gml import read_gml
from chanalg_plugins.sbm.graph import Graph, from_pairs, id_array, matrix_pairs
from chanalg_plugins.sbm.labels import ById
from chanalg_plugins.sbm.output import is_gzipped, suffix
from chanalg_plugins.sbm.parameters import check_memory, check_size
from chanalg_plugins.sbm.tables import NUMBER, Rows, Table

_ENDS = (
    "(source|src|from)(node|vertex)?(id|name)? (node|vertex|id)(1|a|from)",
    "(target|tgt|dst|dest|destination|to)(node|vertex)?(id|name)? (node|vertex|id)(2|b|to)",
)
_NODE_AND_LABEL = (
    "(node|vertex)(id)? id (node)?name",
    "(true|modularity)?(community|group|class|cluster|block)(id)? (true)?label truth value",
)
_UNKNOWN = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


def read_graph(path: str | Path, *, memory: float = Settings().memory) -> Graph:
    """An edge list, CSV, GML (.gml) or Matrix Market file, gzipped if its name ends in .gz.

    `memory` is a cap in GiB on the nodes that a Matrix Market file declares, however short it is.
    """
    path = Path(path)
    if suffix(path) in (".graphml", ".gexf", ".net", ".json", ".dot", ".xlsx", ".zip"):
        raise InputError(f"{path}: {suffix(path)} files are not read", hint="save it as CSV or GML")
    content = _read_text(path)
    if suffix(path) == ".gml":
        return read_gml(path, content)
    if suffix(path) == ".mtx" or content.startswith(b"%%MatrixMarket"):
        return from_pairs(*_read_matrix(path, content, Settings(memory=memory)))
    return from_pairs(*_read_edges(Table(path, content, _ENDS)))


def _read_text(path: Path) -> bytes:
    """With no byte-order mark, and so that every line ends in a newline."""
    try:
        with (gzip.open if is_gzipped(path) else open)(path, "rb") as stream:
            content = stream.read().removeprefix("\ufeff".encode())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content if content.endswith(b"\n") else content + b"\n"


def _read_matrix(path: Path, content: bytes, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    from scipy import io as matrix_io
    from scipy import sparse

    content = content.rstrip() + b"\n"
    try:
        rows, _, entries, _, _, symmetry = matrix_io.mminfo(io.BytesIO(content))
        check_size(rows, entries)
        check_memory(32 * rows, settings)
        if entries > len(content):
            raise ValueError(f"it is too short to hold {entries} entries")
        matrix = sparse.coo_array(matrix_io.mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Matrix Market: {error}") from error
    nodes, pairs = matrix_pairs(matrix if symmetry == "general" else sparse.tril(matrix))
    return nodes + 1, pairs


def _read_edges(table: Table) -> tuple[np.ndarray, np.ndarray]:
    path, (source, target) = table.path, table.columns
    if source is None or target is None:
        source, target = 0, 1
        if table.width > 5 or (table.width > 2 and all(set(row) <= {"0", "1"} for _, row in table.head())):
            cause = f"{path} has {table.width} columns, and no header says which hold the ends of an edge"
            raise InputError(cause, hint="name them source and target; save a matrix as Matrix Market")
    if table.width > 2:
        warnings.warn(f"{path}: only columns {source + 1} and {target + 1} are read", stacklevel=3)
    codes = np.concatenate([ends for _, ends in table.read((source, target), 2, "an edge needs two nodes")])
    nodes, pairs = table.vocabulary.decode(codes)
    # Among names that mostly recur, a first row whose two never do is a header in the user's own words.
    unjudged = not table.skipped and not table.numeric and len(pairs) >= len(nodes) - 1 > 2
    if unjudged and all(np.count_nonzero(pairs == end) == 1 for end in pairs[0]):
        table.skip(*table.head()[0])
        nodes, pairs = table.vocabulary.decode(codes[1:])
    table.check_spelling(nodes)
    return nodes, pairs


def read_nodes(path: Path, graph: Graph, q: int | None = None) -> ById:
    """A `node label` table. If q is given, a row may hold q likelihoods in place of a label."""
    table = Table(path, _read_text(path), [*_NODE_AND_LABEL, *(f"p{group}" for group in range(q or 0))])
    node, label = table.columns[0] or 0, table.columns[1]
    others = [column for column in range(table.width) if column != node]
    numbered = table.columns[2:]
    if numbered and None not in numbered:
        others = [column for column in numbered if column is not None]
    if label is None and len(others) == 1:
        label = others[0]
    if label is None and len(others) != q:
        wanted = "a node and its label" + (f", or a node and {q} likelihoods" if q else "")
        raise InputError(f"{path} has {table.width} columns, but a row must hold {wanted}")
    if not (head := table.head()):
        raise InputError(f"{path} has no rows")
    line, row = head[0]
    name = parse_id(row[node]) if node < len(row) else ""
    # It may be a header in words of the user's own.
    doubtful = isinstance(name, str) and name != "" and graph.places(id_array([name]))[0] < 0
    if label is None and doubtful and not any(map(NUMBER.fullmatch, row)):
        table.skipped = line
    blocks = [
        (rows.lines, codes[:, 0], _likelihoods(table, rows, others) if label is None else codes[:, 1])
        for rows, codes in table.read([node] if label is None else [node, label], 1, "a row must name a node")
    ]
    lines, codes, values = map(np.concatenate, zip(*blocks, strict=True))
    if label is not None:
        first = int(doubtful and not table.skipped and np.count_nonzero(values == values[0]) == 1)
        lines, codes = lines[first:], codes[first:]
        labels, places = table.vocabulary.decode(values[first:], _parse_label)
        table.check_spelling(labels)
        values = labels[places]
    return _once_each(table, lines, codes, values)


def _parse_label(text: str) -> int | str | None:
    return None if text.lower() in _UNKNOWN else parse_id(text)


def _floats(cells: Cells) -> np.ndarray | None:
    try:
        return np.fromiter(map(float, cells.joined().replace(",", ".").split("\0")[:-1]), float)
    except ValueError:
        return None


def _likelihoods(table: Table, rows: Rows, columns: list[int]) -> np.ndarray:
    cells, q = rows.columns(columns), len(columns)
    if (values := _floats(cells)) is None:
        places = np.arange(len(cells.spans)).reshape(-1, q)
        index = next(index for index, row in enumerate(places) if _floats(cells.take(row)) is None)
        raise table.error(rows.lines[index], f"{q} likelihoods are needed, but the row is {rows.row(index)}")
    return values.reshape(-1, q)


def _once_each(table: Table, lines: np.ndarray, codes: np.ndarray, values: np.ndarray) -> ById:
    """A node may be listed again, but only with the same value."""
    ids, places = table.vocabulary.decode(codes)
    if len(ids) == len(places):
        return ById(ids[places], values)
    firsts = np.unique(places, return_index=True)[1]
    earlier = values[firsts[places]]
    for row in np.nonzero(earlier != values)[0][:1]:
        raise table.error(
            lines[row], f"node {ids[places[row]]} is given both {earlier[row]} and {values[row]}"
        )
    return ById(ids, values[firsts])
