"""Graphs and tables of nodes, from files."""

import array
import io
import re
import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.graph import Graph, factorise, from_pairs, matrix_pairs, networkx_pairs
from chanalg_plugins.sbm.parameters import check_size
from chanalg_plugins.sbm.tables import Table, parse_id, read_bytes, suffix

_ENDS = (
    "(source|src|from)(node|vertex)?(id|name)? (node|vertex|id)(1|a|from)",
    "(target|tgt|dst|dest|destination|to)(node|vertex)?(id|name)? (node|vertex|id)(2|b|to)",
)
_NODE_AND_LABEL = (
    "(node|vertex)(id)? id (node)?name",
    "(true|modularity)?(community|group|class|cluster|block)(id)? (true)?label truth value",
)
_UNKNOWN = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


def read_graph(path: str | Path) -> Graph:
    """An edge list, CSV, GML (.gml) or Matrix Market file, gzipped if its name ends in .gz."""
    path = Path(path)
    content = read_bytes(path)
    if suffix(path) == ".gml":
        return _read_gml(path, content)
    if suffix(path) == ".mtx" or content.startswith(b"%%MatrixMarket"):
        return from_pairs(*_read_matrix(path, content))
    if suffix(path) in (".graphml", ".gexf", ".net", ".json", ".dot", ".xlsx", ".zip"):
        raise InputError(f"{path}: {suffix(path)} files are not read", hint="save it as CSV or GML")
    table = Table(path, content, _ENDS)
    source, target = table.columns
    if source is None or target is None:
        source, target = 0, 1
        if table.width > 5 or (table.width > 2 and all(set(row) <= {"0", "1"} for _, row in table)):
            cause = f"{path} has {table.width} columns, and no header says which hold the ends of an edge"
            raise InputError(cause, hint="name them source and target; save a matrix as Matrix Market")
    if table.width > 2:
        warnings.warn(f"{path}: only columns {source + 1} and {target + 1} are read", stacklevel=2)
    plain = _plain_integers(table, (source, target))
    return from_pairs(*(_read_edges(table, source, target) if plain is None else factorise(plain)))


def parse_gml(path: Path, content: bytes) -> Any:
    import networkx

    try:
        # networkx takes repeated edges only in a multigraph.
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", content.decode("utf-8-sig"), count=1)
        return networkx.parse_gml(text, label="id")
    except (
        networkx.NetworkXError,
        ValueError,
        TypeError,
        AttributeError,
        IndexError,
        RecursionError,
    ) as error:
        raise InputError(f"{path} cannot be read as GML: {error}") from error


def _read_gml(path: Path, content: bytes) -> Graph:
    parsed = parse_gml(path, content)
    names = [str(name) for _, name in parsed.nodes(data="label", default="")]
    informative = any(name not in ("", str(node)) for node, name in zip(parsed, names, strict=True))
    return attrs.evolve(from_pairs(*networkx_pairs(parsed)), names=names if informative else None)


def _read_matrix(path: Path, content: bytes) -> tuple[np.ndarray, np.ndarray]:
    from scipy import io as matrix_io
    from scipy import sparse

    content = content.removeprefix("\ufeff".encode()).rstrip() + b"\n"
    try:
        rows, _, entries, _, _, symmetry = matrix_io.mminfo(io.BytesIO(content))
        check_size(rows, entries)
        if entries > len(content):
            raise ValueError(f"it is too short to hold {entries} entries")
        matrix = sparse.coo_array(matrix_io.mmread(io.BytesIO(content)))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Matrix Market: {error}") from error
    nodes, pairs = matrix_pairs(matrix if symmetry == "general" else sparse.tril(matrix))
    return nodes + 1, pairs


def _plain_integers(table: Table, columns: tuple[int, int]) -> np.ndarray | None:
    """The edges, if the rows are nothing but integers as Python writes them: NumPy reads those faster."""
    if not table.numeric or table.margin or b"+" in table.content:
        return None
    first = next(iter(table), None)
    if first is None or re.search(rb"0(?<![0-9]0)[0-9]", table.content):
        return None
    separator = None if table.separator == " " else table.separator
    try:
        rows = np.loadtxt(table.text(), np.int64, None, separator, skiprows=first[0] - 1, ndmin=2)
        return rows[:, columns]
    except (ValueError, IndexError):
        return None


def _read_edges(table: Table, source: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    position: dict[str, int] = {}
    ends = array.array("i")
    for line, row in table:
        if len(row) <= max(source, target) or not (row[source] and row[target]):
            raise table.error(line, f"an edge needs two nodes, but the row is {row}")
        table.check_width(line, row)
        ends.extend([position.setdefault(row[column], len(position)) for column in (source, target)])
    pairs, names = np.array(ends, np.int32).reshape(-1, 2), [parse_id(name) for name in position]
    # Among names that mostly recur, a first row whose two never do is a header in the user's own words.
    unjudged = not table.skipped and not table.numeric and len(pairs) >= len(names) - 1 > 2
    if unjudged and pairs[0, 1] == 1 and pairs[1:].min() > 1:
        table.skip(*next(iter(table)))
        names, pairs = names[2:], pairs[1:] - 2
    table.check_spelling(names)
    small = all(isinstance(name, int) and abs(name) < 2**63 for name in names)
    nodes, places = factorise(np.array(names, np.int64 if small else object))
    return nodes, places[pairs]


def read_nodes(path: Path, graph: Graph, q: int | None = None) -> dict[Any, Any]:
    """A `node label` table as a mapping. If q is given, a row may hold q likelihoods in place of a label."""
    table = Table(path, read_bytes(path), [*_NODE_AND_LABEL, *(f"p{group}" for group in range(q or 0))])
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
    known: dict[Any, Any] = {}
    for index, (line, row) in enumerate(table):
        table.check_width(line, row)
        row += [""] * (table.width - len(row))
        if not row[node]:
            raise table.error(line, "the row names no node")
        name = parse_id(row[node])
        value: Any
        if label is not None:
            value = None if row[label].lower() in _UNKNOWN else parse_id(row[label])
        else:
            try:
                value = tuple(float(row[column].replace(",", ".")) for column in others)
            except ValueError as error:
                if index == 0 and name not in graph.position:
                    continue
                raise table.error(line, f"{q} likelihoods are needed, but the row is {row}") from error
        if known.setdefault(name, value) != value:
            raise table.error(line, f"node {name} is given both {known[name]} and {value}")
    table.check_spelling(known.values())
    if not known:
        raise InputError(f"{path} has no rows")
    name, value = next(iter(known.items()))
    if not table.skipped and name not in graph.position and list(known.values()).count(value) == 1:
        del known[name]  # a header in words of the user's own
    return known
