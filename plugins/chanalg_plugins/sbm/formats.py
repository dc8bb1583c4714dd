"""Which format a graph's file is in."""

import re
from pathlib import Path

from chanalg.api import InputError
from chanalg_plugins.tables.text import suffix

FORMATS = ("edges", "matrix", "adjlist", "gml", "graphml", "gexf", "pajek", "mtx")
SUFFIXES = {f".{name}": name for name in ("adjlist", "gml", "graphml", "gexf", "pajek", "mtx")}
_OPENING = 4096  # bytes in which a format shows itself: a budget
# How a file starts, whatever its name. None is a format that is not read.
_OPENINGS = {
    rb"%%MatrixMarket": "mtx",
    rb"<(\?xml|graphml|gexf|!--|!DOCTYPE)": "graphml",
    rb"(?i)(%.*\s+)*\*(vertices|network)\b": "pajek",
    rb"((#|Creator|Version).*\s+)*graph\s*\[": "gml",
    rb"#.*\n# GMT ": "adjlist",
    rb"(# \S+\n([^#\s]+( \S+)?\n){1,99}){5}": None,  # LGL, in which a line like a comment names a node
    rb"(?i)(/[*/].*\s+)*(strict )?(di)?graph\b[^\n,]*\{|\{\s*\"|\[\s*[\[{]|LEDA\.GRAPH|dl\s+n\s*=": None,
}
_UNREAD = (
    ".json .dot .gv .lgl .g6 .s6 .xlsx .xls .ods .zip .bz2 .xz .npy .npz .mat .rds .rdata .parquet .feather"
)
_UNREAD += " .pickle .pkl .gpickle .graphmlz .metis"
_SAVE_AS = "save it as a CSV edge list, GML or GraphML"


def format_of(path: Path, content: bytes) -> str:
    """By its opening, else by its name. A "table" is an edge list or an adjacency matrix."""
    opening = content[:_OPENING].removeprefix("\ufeff".encode()).lstrip()
    for pattern, format in _OPENINGS.items():
        if re.match(pattern, opening):
            if format is None:
                raise InputError(
                    f"{path} is JSON, DOT, LGL or another format that is not read", hint=_SAVE_AS
                )
            return format
    if suffix(path) in _UNREAD.split():
        hint = f"{_SAVE_AS}; if it is one, give --format"
        raise InputError(f"{path}: {suffix(path)} files are not read", hint=hint)
    return SUFFIXES.get(suffix(path), "table")
