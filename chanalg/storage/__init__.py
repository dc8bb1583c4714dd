"""Saved channels and exports.

graphs.py    a graph as plain data, and back      saved.py   the file that `load` opens
exports.py   a result as .npz, .csv or .tex       latex.py   a report as LaTeX
writing.py   any file, all at once or not at all
"""

from chanalg.graph.node import Node


def load_graph(path: str) -> Node:
    """The graph of a saved channel."""
    from chanalg.storage.saved import read

    return read(path)
