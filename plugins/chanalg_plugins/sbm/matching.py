"""Which nodes a file of labels means, where its names could be read in more than one way."""

import collections
import warnings
from pathlib import Path

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.graph import Graph, id_array
from chanalg_plugins.sbm.ids import fold, parse_id, texts_among
from chanalg_plugins.sbm.labels import ById, could_be_isolated, listed


def names_a_node(graph: Graph, cell: str) -> bool:
    name = parse_id(cell)
    if graph.nodes.dtype != object and not graph.names:
        return isinstance(name, int) and bool((graph.nodes == name).any())
    return name in graph.position or (cell != "" and cell in graph.position_by_name)


def under_ids(path: Path, known: ById, graph: Graph, match: str | None) -> ById:
    """With the graph's own ids, where the file names nodes by their labels or counts rows from 0."""
    if match == "label" and not graph.names:
        raise InputError("--match label needs a graph whose nodes have labels, as in GML")
    places = graph.places(known.ids)
    if graph.names and match != "id":
        named = _places_by_name(graph, known.ids)
        if match == "label" or _means_names(path, places, named):
            return _renamed(path, known, graph, named)
    if (places < 0).any():
        known = _counted_alike(path, known, graph, places) if match is None else known
        _check_spelling(path, known, graph)
    return known


def _places_by_name(graph: Graph, names: np.ndarray) -> np.ndarray:
    position = {parse_id(name): place for name, place in graph.position_by_name.items() if name}
    return np.array([position.get(name, -1) for name in names.tolist()], np.intp)


def _means_names(path: Path, by_id: np.ndarray, by_name: np.ndarray) -> bool:
    """One reading must match every row, or agree with the other wherever both match."""
    id_hits, name_hits = by_id >= 0, by_name >= 0
    if id_hits.all() != name_hits.all():
        return bool(name_hits.all())
    if (id_hits & name_hits & (by_id != by_name)).any():
        cause = f"the nodes of {path} match both the graph's ids and its labels, in different ways"
        raise InputError(
            cause, hint="give --match id or --match label; networkx keeps its nodes in the labels"
        )
    return bool(name_hits.sum() > id_hits.sum())


def _renamed(path: Path, known: ById, graph: Graph, places: np.ndarray) -> ById:
    names = graph.names or []
    uses = collections.Counter(names)
    for place in places[places >= 0].tolist():
        if uses[names[place]] > 1:
            raise InputError(
                f"{path} names {names[place]!r}, the label of several nodes", hint="use their ids"
            )
    # A stranger is kept as text, so that it cannot be taken for an id.
    strangers = [f"{name} " if name in graph.position else name for name in known.ids.tolist()]
    nodes = graph.nodes.tolist()
    found = [nodes[place] if place >= 0 else name for place, name in zip(places, strangers, strict=True)]
    renamed = attrs.evolve(known, ids=id_array(found))
    if (places < 0).any():
        _check_spelling(path, renamed, graph)
    return renamed


def _counted_alike(path: Path, known: ById, graph: Graph, places: np.ndarray) -> ById:
    """One file may count from 0 and the other from 1, so that nearly every node matches, wrongly."""
    if known.ids.dtype.kind != "i" or graph.nodes.dtype.kind != "i":
        return known
    if graph.origin.nodes_from == "rows" and known.ids.min() == 0 and known.ids.max() < len(graph.nodes):
        warnings.warn(f"{path} counts from 0, so its node 0 is the matrix's first row", stacklevel=2)
        return attrs.evolve(known, ids=known.ids + 1)
    ours, theirs = graph.nodes.min(), known.ids.min()
    if {ours, theirs} == {0, 1} and np.count_nonzero(places >= 0) < len(graph.nodes):
        shifted = graph.places(known.ids + (ours - theirs))
        if np.count_nonzero(shifted >= 0) == len(graph.nodes):
            cause = f"{path} seems to count the nodes from {theirs}, and the graph from {ours}"
            raise InputError(
                cause, hint="renumber one of them, or give --match id to take the ids as they are"
            )
    return known


def _check_spelling(path: Path, known: ById, graph: Graph) -> None:
    """A stranger that is nearly the name of a node with no row is a slip."""
    places = graph.places(known.ids)
    strangers = {_bare(name): name for name in texts_among(known.ids[places < 0])}
    if not strangers:
        return
    missed = np.setdiff1d(np.arange(len(graph.nodes)), places).tolist()
    for name in [*graph.nodes[missed].tolist(), *(graph.names[place] for place in missed if graph.names)]:
        if (stranger := strangers.get(_bare(str(name)))) is not None and stranger.strip() != str(name):
            raise InputError(
                f"{path} names {stranger!r}, where the graph has {name!r}", hint="spell them alike"
            )


def _bare(name: str) -> str:
    return fold(name).replace("_", " ").strip(";,:' ").lstrip("0")


def has_every_node(graph: Graph) -> bool:
    """An edge list cannot show an isolated node, but one that is numbered without gaps likely has none."""
    if graph.origin.nodes_from != "edges":
        return True
    return graph.nodes.dtype.kind == "i" and np.ptp(graph.nodes) == len(graph.nodes) - 1


def in_order(path: Path, graph: Graph, count: int) -> np.ndarray:
    """The nodes that a column of so many labels follows: as the file lists them, or by ascending number."""
    nodes, hint = graph.nodes, "add a column that names the nodes"
    if graph.origin.nodes_from != "edges":
        if count == len(nodes):
            numbers = id_array(list(map(parse_id, graph.names))) if graph.names else nodes
            if numbers.dtype.kind == "i" and (np.diff(numbers) < 0).any():
                remark = f"{path} is taken in the order of the graph's file, which is not that of its numbers"
                warnings.warn(remark, stacklevel=2)
            return nodes
    elif nodes.dtype.kind != "i":
        raise InputError(f"{path} has one column, but the names in an edge list have no order", hint=hint)
    elif count == len(nodes):
        return nodes
    elif nodes[0] == 0 and count > nodes[-1] and could_be_isolated(graph, np.array([count - 1]))[0]:
        return np.arange(count)
    elif nodes[0] == 1 and count == nodes[-1]:
        return np.arange(1, count + 1)
    raise InputError(
        f"{path} has {count} labels in one column, but the graph has {len(nodes)} nodes", hint=hint
    )


def without_strays(path: str | Path, side: ById, graph: Graph) -> ById:
    """Side information adds to the graph only the isolated nodes that an edge list has lost."""
    stray = (graph.places(side.ids) < 0) & ~could_be_isolated(graph, side.ids)
    if not stray.any():
        return side
    warnings.warn(f"{path}: left out, as the graph has no such node: {listed(side.ids[stray])}", stacklevel=2)
    return attrs.evolve(side, ids=id_array(side.ids[~stray].tolist()), values=side.values[~stray])
