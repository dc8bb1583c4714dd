"""Pajek's .net files: sections of rows, each under a line such as `*Vertices 10` or `*Edges`.

networkx's reader is not used. It fails on the files of igraph, which list no vertices, merges vertices that
share a label, and reads `*Edgeslist` as if it were `*Edges`.
"""

from pathlib import Path

import numpy as np

from chanalg.api import InputError, Settings
from chanalg_plugins.sbm.graph import Graph, Origin, from_pairs
from chanalg_plugins.sbm.parameters import check_memory, check_size
from chanalg_plugins.tables.text import Row, Text
from chanalg_plugins.tables.words import as_float, is_number

_SECTIONS = ("*network", "*vertices", "*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix")
_BYTES_A_NODE = 40  # in the arrays of a Graph, and for a label


def read_pajek(path: Path, content: bytes, settings: Settings) -> Graph:
    text = Text(path, content, " ")
    labels: list[str] = []
    links: list[tuple[int, int, float]] = []
    section, matrix_rows, directed = "", 0, False

    def vertex(row: Row, place: int) -> int:
        cell = row.cell(place)
        if not (cell.isdecimal() and len(cell) < 12 and 1 <= int(cell) <= len(labels)):
            raise text.error(row.line, f"{cell!r} is not the number of one of the {len(labels)} vertices")
        return int(cell) - 1

    for row in text.rows():
        if row.cells[0].startswith("*"):
            section, matrix_rows = row.cells[0].lower(), 0
            if section not in _SECTIONS or (section == "*vertices" and labels):
                raise text.error(row.line, f"{row.cells[0]} is not read", "save one network on its own")
            if section == "*vertices":
                labels = [""] * _size(text, row, settings)
        elif section == "*vertices":
            labels[vertex(row, 0)] = row.cell(1)
        elif section in ("*edges", "*arcs"):
            weight = as_float(row.cell(2)) if is_number(row.cell(2)) else 1.0
            links.append((vertex(row, 0), vertex(row, 1), weight))
        elif section in ("*edgeslist", "*arcslist"):
            links += [(vertex(row, 0), vertex(row, place), 1.0) for place in range(1, len(row.cells))]
        elif section == "*matrix" and _is_matrix_row(row, len(labels)) and matrix_rows < len(labels):
            entries = enumerate(map(as_float, row.cells))
            links += [(matrix_rows, place, weight) for place, weight in entries if weight]
            matrix_rows += 1
        else:
            raise text.error(row.line, f"{row.cells[:9]} does not belong in a Pajek file here")
        directed |= section.startswith("*arcs") and not row.cells[0].startswith("*")

    table = np.array(links).reshape(-1, 3)
    origin = Origin.of_weights("list", table[:, 2], directed)
    graph = from_pairs(np.arange(1, len(labels) + 1), table[table[:, 2] != 0, :2], origin)
    return graph.with_attributes({"label": labels})


def _size(text: Text, row: Row, settings: Settings) -> int:
    if not row.cell(1).isdecimal() or len(row.cell(1)) > 18:
        raise InputError(f"{text.path}: *Vertices must be followed by their number")
    size = int(row.cell(1))
    check_size(size, 0)
    check_memory(_BYTES_A_NODE * size, settings)
    return size


def _is_matrix_row(row: Row, size: int) -> bool:
    return len(row.cells) == size and all(map(is_number, row.cells))
