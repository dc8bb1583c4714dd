"""A simple undirected graph under the user's own ids, from edges, a sparse matrix or networkx."""

import collections
import itertools
from functools import cached_property
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg.api.engines import compiled
from chanalg_plugins.sbm.generator import Sample
from chanalg_plugins.sbm.parameters import check_size

_SMALL = 50_000  # a budget: edges up to which every start and family is tried
POISSON_DISPERSION = 1.5  # a budget: wider degrees than these are not taken for Poisson's


class Merged(NamedTuple):
    """How many of the input's edges were dropped, by cause."""

    loops: int
    repeats: int
    reversed: int


NodesFrom = Literal["edges", "list", "rows"]


@attrs.frozen
class Origin:
    """What the input had that a simple graph does not show. `zeros` counts the rows of weight 0.

    Its nodes were only the ends of its "edges", or it had a "list" of them, or they are a matrix's "rows".
    """

    nodes_from: NodesFrom = "edges"
    weighted: bool = False
    directed: bool = False
    zeros: int = 0

    @classmethod
    def of_weights(cls, nodes_from: NodesFrom, weights: np.ndarray, directed: bool) -> "Origin":
        zero = weights == 0
        return cls(nodes_from, bool((~zero & (weights != 1)).any()), directed, int(zero.sum()))


@attrs.frozen(eq=False, slots=False)
class Graph:
    """Every node's id, and the adjacency lists of the `linked` nodes (those with an edge) among themselves.

    Linked node i has neighbours[offsets[i]:offsets[i + 1]]; `slots` gives the number of each of those edges.
    """

    nodes: np.ndarray
    linked: np.ndarray
    offsets: np.ndarray
    neighbours: np.ndarray
    slots: np.ndarray
    merged: Merged
    origin: Origin
    names: list[str] | None = None  # where the file has a name beside each id
    attributes: dict[str, list[str]] = attrs.Factory(dict)  # the text of each node's, or ""

    @property
    def edge_count(self) -> int:
        return len(self.slots) // 2

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def density(self) -> float:
        """The chance that two linked nodes are joined."""
        return len(self.slots) / len(self.linked) ** 2

    @cached_property
    def dispersion(self) -> float:
        """The variance of the degrees over their mean: at most 1 in a symmetric block model."""
        return float(self.degrees.var() / self.degrees.mean())

    @property
    def is_small(self) -> bool:
        return self.edge_count <= _SMALL

    @property
    def has_poisson_degrees(self) -> bool:
        return self.dispersion <= POISSON_DISPERSION

    @cached_property
    def position(self) -> dict[Any, int]:
        return dict(zip(self.nodes.tolist(), itertools.count()))

    @cached_property
    def position_by_name(self) -> dict[str, int]:
        return dict(zip(self.names or [], itertools.count()))

    @property
    def ignored(self) -> list[str]:
        """A list that has some pairs in both orders, but not all, is of a directed graph."""
        one_way = 0 < self.merged.reversed < self.edge_count
        return ["weights"] * self.origin.weighted + ["directions"] * (self.origin.directed or one_way)

    def with_attributes(self, attributes: dict[str, list[str]]) -> "Graph":
        """A node's name is its `label`, or its `name` as in igraph's files, unless that repeats its id."""
        for key in filter(attributes.__contains__, ("label", "name", "Label", "Name")):
            pairs = zip(self.nodes.tolist(), attributes[key], strict=True)
            if any(name and name != str(node) for node, name in pairs):
                return attrs.evolve(self, names=attributes[key], attributes=attributes)
        return attrs.evolve(self, attributes=attributes)

    def places(self, ids: np.ndarray) -> np.ndarray:
        """The position of each of these among the nodes, or −1."""
        if ids.dtype.kind == self.nodes.dtype.kind == "i":
            order = np.argsort(self.nodes, kind="stable")
            found = order.take(np.searchsorted(self.nodes[order], ids), mode="clip")
            return np.where(self.nodes[found] == ids, found, -1)
        return np.fromiter(map(self.position.get, ids.tolist(), itertools.repeat(-1)), np.intp)

    def adjacency(self) -> Any:
        """A SciPy sparse matrix over all the nodes."""
        from scipy.sparse import csr_array

        ends = np.repeat(self.linked, self.degrees), self.linked[self.neighbours]
        return csr_array((np.ones(len(self.slots)), ends), shape=(len(self.nodes),) * 2)

    def including(self, ids: np.ndarray) -> "Graph":
        """With those of these nodes that it lacks, as isolated ones."""
        if not (extra := ids[self.places(ids) < 0].tolist()):
            return self
        names = self.names and self.names + [""] * len(extra)
        return attrs.evolve(self, nodes=id_array(self.nodes.tolist() + extra), names=names)


def as_graph(source: Any, n: int | None = None, likely_n: int | None = None) -> Graph:
    """From an (m, 2) array of ids, a SciPy sparse matrix or a networkx graph.

    An array's nodes are 0 … n−1 if n is given, or if `likely_n` fits; else they are the ids in it.
    """
    if isinstance(source, Graph):
        return source
    if hasattr(source, "tocoo"):
        return from_matrix(source)
    if hasattr(source, "adj"):
        return from_networkx(source)
    if isinstance(source, Sample):
        source, n = source.edges, len(source.labels)
    try:
        edges = np.asarray(source)
    except ValueError as error:
        raise InputError("every edge must be a pair of node ids") from error
    if edges.size == 0:
        raise InputError("the graph has no edges")
    if edges.ndim != 2 or edges.shape[1] != 2:
        hint = "pass an adjacency matrix as scipy.sparse.csr_array(matrix)"
        raise InputError(f"an edge array has shape (m, 2), not {edges.shape}", hint=hint)
    if edges.dtype.kind == "f":
        if not isinstance(source, np.ndarray):  # NumPy rounds a list of huge integers to floats
            edges = np.array(source, object)
        elif (np.abs(edges) <= 2**53).all() and (edges == np.round(edges)).all():
            edges = edges.astype(np.int64)
        else:
            raise InputError("node ids must be whole numbers or text, but the edge array has other numbers")
    size = likely_n if n is None else n
    if size is not None and edges.dtype.kind in "iu" and edges.min() >= 0 and edges.max() < size:
        check_size(size, len(edges))
        return from_pairs(np.arange(size), edges)
    if n is not None:
        raise InputError(f"with {n} nodes, every id must be an integer from 0 to {n - 1}")
    return from_pairs(*factorise(edges))


def from_matrix(matrix: Any, halved: bool = False) -> Graph:
    """From a SciPy sparse matrix, which is `halved` if it is one triangle of a symmetric one."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"an adjacency matrix must be square, but this one has shape {matrix.shape}")
    check_size(matrix.shape[0], matrix.nnz)
    entries = matrix.tocoo()
    pairs = np.column_stack([entries.row, entries.col])[entries.data != 0]
    graph = from_pairs(np.arange(matrix.shape[0]), pairs)
    directed = not halved and graph.merged.reversed < graph.edge_count
    return attrs.evolve(graph, origin=Origin.of_weights("rows", entries.data, directed))


def from_networkx(graph: Any) -> Graph:
    position = {node: index for index, node in enumerate(graph)}
    ends = np.fromiter((position[end] for edge in graph.edges() for end in edge), np.int32).reshape(-1, 2)
    weights = np.fromiter((weight for *_, weight in graph.edges(data="weight", default=1)), object)
    origin = Origin.of_weights("list", weights, graph.is_directed())
    return from_pairs(np.fromiter(position, object), ends[weights != 0], origin)


def id_array(values: list[Any]) -> np.ndarray:
    """Of integers if all are such and fit in 64 bits, else of objects."""
    small = (
        set(map(type, values)) <= {int}
        and -(2**63) <= min(values, default=0) <= max(values, default=0) < 2**63
    )
    return np.fromiter(values, np.int64 if small else object, len(values))


def factorise(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and the array as positions among them."""
    if ids.dtype.kind == "O":
        position: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
        places = np.fromiter(map(position.__getitem__, ids.flat), np.int32, ids.size)
        return np.fromiter(position, object), places.reshape(ids.shape)
    if ids.dtype.kind in "iu" and ids.size and ids.min() >= 0 and ids.max() < 2 * ids.size:
        present = np.zeros(int(ids.max()) + 1, bool)
        present[ids.astype(np.intp, copy=False).ravel()] = True
        places = ids if present.all() else (np.cumsum(present, dtype=np.int32) - 1).take(ids)
        return np.flatnonzero(present), places
    distinct, inverse = np.unique(ids, return_inverse=True)
    return distinct, inverse.reshape(ids.shape)


def from_pairs(nodes: np.ndarray, pairs: np.ndarray, origin: Origin | None = None) -> Graph:
    """From ids, and edges given as positions among them."""
    check_size(len(nodes), len(pairs))
    keys = _keys(np.ascontiguousarray(pairs, np.int32))
    keys.sort()
    degrees = np.zeros(len(nodes), np.int32)
    count, repeats = _merge(keys, degrees)
    if count == 0:
        raise InputError("the graph has no edges" + (" but loops" if len(pairs) else ""))
    linked = np.flatnonzero(degrees)
    offsets = np.concatenate([[0], np.cumsum(degrees[linked])])
    # Free places and new numbers sit side by side: each edge costs one cache miss for both.
    cursors = np.empty((len(nodes), 2), np.int32)
    cursors[linked, 0], cursors[linked, 1] = offsets[:-1], np.arange(len(linked))
    neighbours, slots = np.empty(2 * count, np.int32), np.empty(2 * count, np.int32)
    _adjacency(keys[:count], cursors, neighbours, slots)
    merged = Merged(len(pairs) - len(keys), repeats, len(keys) - count - repeats)
    return Graph(nodes, linked, offsets, neighbours, slots, merged, origin or Origin())


@compiled()
def _keys(pairs: np.ndarray) -> np.ndarray:
    """Each edge but the loops as one integer: lower end, higher end, and a last bit for its direction."""
    keys, count = np.empty(len(pairs), np.int64), 0
    for edge in range(len(pairs)):
        u, v = np.int64(pairs[edge, 0]), np.int64(pairs[edge, 1])
        keys[count] = min(u, v) << 32 | max(u, v) << 1 | (u > v)
        count += u != v
    return keys[:count]


@compiled()
def _merge(keys: np.ndarray, degrees: np.ndarray) -> tuple[int, int]:
    """Move the distinct edges to the front; return their number and that of exact repeats."""
    count, repeats, previous = 0, 0, -1
    for key in keys:
        repeats += key == previous
        if key >> 1 != previous >> 1:
            keys[count] = key
            count += 1
            degrees[key >> 32] += 1
            degrees[key >> 1 & 0x7FFFFFFF] += 1
        previous = key
    return count, repeats


@compiled()
def _adjacency(keys: np.ndarray, cursors: np.ndarray, neighbours: np.ndarray, slots: np.ndarray) -> None:
    for edge, key in enumerate(keys):
        low, high = key >> 32, key >> 1 & 0x7FFFFFFF
        for u, v in ((low, high), (high, low)):
            place = cursors[u, 0]
            neighbours[place], slots[place] = cursors[v, 1], edge
            cursors[u, 0] += 1
