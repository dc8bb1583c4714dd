"""A graph from a file, by the reader of its format."""

from pathlib import Path

from chanalg.api import InputError, Settings
from chanalg_plugins.sbm import adjacency, edges, ends
from chanalg_plugins.sbm.formats import FORMATS, format_of
from chanalg_plugins.sbm.gml import read_gml
from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.pajek import read_pajek
from chanalg_plugins.tables.text import as_utf8, expand, read_bytes


def read_graph(
    path: str | Path,
    *,
    columns: str | None = None,
    header: bool | None = None,
    format: str | None = None,
    memory: float = Settings().memory,
) -> Graph:
    """An edge list, adjacency table or list, GML, GraphML, GEXF, Pajek or Matrix Market file, or its .gz.

    columns: those of an edge list that hold the ends and perhaps the weight, such as "2,3" or "from,to,w".
    header: whether a table's first row is a header, where that cannot be told.
    format: edges, matrix, adjlist, gml, graphml, gexf, pajek or mtx, where the file does not show it.
    memory: a cap in GiB on the nodes that a file declares, however short it is.
    """
    path = expand(path)
    if format is not None and format not in FORMATS:
        raise InputError(f"there is no format {format!r}", hint=f"choose from {', '.join(FORMATS)}")
    content = read_bytes(path)
    format = format or format_of(path, content)
    if format not in ("table", "edges") and columns is not None:
        raise InputError(
            f"--columns is for edge lists, but {path} is read as {format}", hint="give --format edges"
        )
    if format in ("graphml", "gexf"):
        from chanalg_plugins.sbm.markup import read_markup  # networkx is slow to load

        return read_markup(path, content)
    content = as_utf8(path, content)
    if format == "gml":
        return read_gml(path, content)
    if format == "mtx":
        return adjacency.read_matrix_market(path, content, Settings(memory=memory))
    if format == "pajek":
        return read_pajek(path, content, Settings(memory=memory))
    if format == "adjlist":
        return adjacency.read_adjacency_list(path, content)
    table = edges.edge_table(path, content, header)
    surely_edges = format == "edges" or columns is not None or ends.is_header(table.header)
    if format == "matrix" or not surely_edges:
        graph = adjacency.read_square(table, certain=format == "matrix")
        if graph is not None:
            return graph
    return edges.read_edges(table, content, columns, header)
