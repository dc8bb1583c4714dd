"""What users know of nodes (side information, initial labels, the truth), as arrays in the graph's order."""

import itertools
import math
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import attrs
import numpy as np

from chanalg.api import InputError
from chanalg_plugins.sbm.graph import Graph, factorise, id_array

_SHOWN = 12  # names in a message
_SPARSEST = (
    0.2  # the least share of its nodes that an edge list is taken to show: Poisson degrees of mean 0.22
)
_SMALL = 100  # nodes, whose degrees are too few to say how often one is 0
_UNLIKELY = 1e-6  # the chance of a run of isolated nodes that is too long to believe


@attrs.frozen(eq=False)
class ById:
    """Node ids[i] has values[i]: a label, None if that is unknown, or a row of likelihoods of `groups`."""

    ids: np.ndarray
    values: np.ndarray
    groups: np.ndarray | None = None  # 0 … q−1, unless they have names


def listed(names: Any) -> str:
    return ", ".join(map(str, names[:_SHOWN])) + (f", … ({len(names)} in all)" if len(names) > _SHOWN else "")


def could_be_isolated(graph: Graph, ids: np.ndarray) -> np.ndarray:
    """Which of these ids fall in the gaps of an edge list's numbering, or as far past it as chance allows."""
    nodes = graph.nodes
    if graph.origin.nodes_from != "edges" or nodes.dtype.kind != "i" or nodes.min() < 0:
        return np.zeros(len(ids), bool)
    first = min(int(nodes.min()), 1)
    shown = len(nodes) / (int(nodes.max()) + 1 - first)
    if shown < _SPARSEST:
        return np.zeros(len(ids), bool)
    # A node is isolated about as often as the gaps show, or as a Poisson degree is 0.
    chance = max(1 - shown, math.exp(-graph.degrees.mean()) if len(nodes) > _SMALL else 0)
    run = math.log(_UNLIKELY) / math.log(chance) if chance else 0
    numbers = ids if ids.dtype.kind == "i" else np.array([n if type(n) is int else -1 for n in ids], object)
    return np.asarray((numbers >= (0 if run else first)) & (numbers <= nodes.max() + run), bool)


def _check_most_match(known: ById, places: np.ndarray, graph: Graph, what: str) -> None:
    """Labels of a part of the graph, or of more than it, are fine. Those of other nodes are a mistake."""
    matched = np.count_nonzero(places >= 0)
    if 2 * matched >= len(places) or 2 * matched > len(graph.nodes):
        return
    strangers = known.ids[places < 0]
    like = f"whose ids are like {graph.nodes[:1].tolist()[0]!r}, not {strangers[:1].tolist()[0]!r}"
    if not matched:
        raise InputError(f"{what} names no node of the graph, {like}")
    sparse = graph.edge_count < len(graph.nodes)
    if not (sparse and could_be_isolated(graph, strangers).all()):
        raise InputError(
            f"only {matched} of the {len(places)} nodes that {what} names are in the graph, {like}"
        )


def warn_of_strangers(known: Any, graph: Graph, what: str, fate: str) -> None:
    if isinstance(known, ById):
        locate(known, graph, what)
        if len(strangers := known.ids[graph.places(known.ids) < 0]):
            warnings.warn(
                f"{what} names nodes that the graph lacks, which {fate}: {listed(strangers)}", stacklevel=3
            )


def by_id(known: Any) -> Any:
    """A mapping as arrays. Anything else is left as it is."""
    return (
        ById(id_array(list(known)), id_array(list(known.values()))) if isinstance(known, Mapping) else known
    )


def locate(known: Any, graph: Graph, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Positions in the graph (−1 for a stranger) and values, from a mapping by id or an entry for each node.

    In an array of labels, a negative number or None stands for an unknown label, and is left out.
    """
    if isinstance(known := by_id(known), ById):
        places, values = graph.places(known.ids), known.values
        if not len(places):
            raise InputError(f"{what} names no node of the graph")
        _check_most_match(known, places, graph, what)
    else:
        values = np.asarray(known)
        if values.shape[:1] != graph.nodes.shape:
            raise InputError(f"{what} has shape {values.shape}, but the graph has {len(graph.nodes)} nodes")
        places = np.arange(len(values))
        if values.ndim == 1 and values.dtype.kind in "if":
            return places[values >= 0], values[values >= 0]
    if values.ndim > 1 or values.dtype != object:
        return places, values
    given = np.array([value is not None for value in values.tolist()], bool)
    return places[given], values[given]


def encode(values: np.ndarray, q: int, what: str) -> tuple[np.ndarray, np.ndarray]:
    """The names of the q groups, and these labels as positions among them. Spare groups get numbers."""
    if values.ndim != 1 or (len(values) and np.ndim(values[0])):
        raise InputError(f"{what} must give one label for each node")
    distinct, codes = factorise(values)
    names = [int(name) if isinstance(name, Integral | float) and name % 1 == 0 else name for name in distinct]
    if len(names) > q:
        raise InputError(f"{what} has {len(names)} labels ({listed(names)}), but q is {q}")
    spare = (number for number in itertools.count() if number not in names)
    groups = sorted(
        [*names, *itertools.islice(spare, q - len(names))], key=lambda name: (len(str(name)), str(name))
    )
    places = np.array([groups.index(name) for name in names], np.intp)
    return id_array(groups), places[codes]


def side_likelihoods(side: Any, graph: Graph, q: int) -> tuple[np.ndarray, np.ndarray]:
    """The names of the groups, and for each node a row of likelihoods whose largest is 1."""
    what = "the side information"
    places, values = locate(side, graph, what)
    likelihoods = np.ones((len(graph.nodes), q), np.float32)
    if not len(values) or np.ndim(values[0]) == 0:
        groups, codes = encode(values, q, what)
        likelihoods[places] = np.eye(q, dtype=np.float32)[codes]
        return groups, likelihoods
    try:
        rows = np.asarray(values.tolist() if values.dtype == object else values, float).reshape(
            len(places), q
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"{what} must give each node a label, or {q} likelihoods") from error
    largest = rows.max(axis=1, keepdims=True)
    sound = (rows >= 0).all(axis=1) & np.isfinite(largest[:, 0]) & (largest[:, 0] > 0)
    if not sound.all():
        node, row = graph.nodes[places[sound.argmin()]], rows[sound.argmin()].tolist()
        raise InputError(
            f"node {node} has the likelihoods {row}: they must be finite, 0 or more, and not all 0"
        )
    likelihoods[places] = rows / largest
    named = side.groups if isinstance(side, ById) else None
    return np.arange(q) if named is None else named, likelihoods


def groups_named(graph: Graph, side: Any, start: Any) -> int | None:
    """How many groups the side information or the initial labels speak of, if that is two or more."""
    counts = []
    for known, what in ((side, "the side information"), (start, "the initial labelling")):
        if known is not None and not callable(known) and len(values := locate(known, graph, what)[1]):
            counts.append(len(values[0]) if np.ndim(values[0]) else len(factorise(values)[0]))
    return next((count for count in counts if count > 1), None)


def is_symmetric(likelihoods: np.ndarray) -> bool:
    """Whether the posterior has the same two moments for every group, nearly or within chance."""
    leaning = likelihoods / likelihoods.sum(axis=1, keepdims=True, dtype=float) - 1 / likelihoods.shape[1]
    squares = leaning**2
    for excess in (leaning, squares - squares.mean(axis=1, keepdims=True)):
        allowed = np.maximum(4 * np.linalg.norm(excess, axis=0), 0.1 * squares.mean(axis=1).sum() + 1e-6)
        if (np.abs(excess.sum(axis=0)) > allowed).any():
            return False
    return True


def initial_labels(start: Any, graph: Graph, q: int) -> tuple[np.ndarray, np.ndarray]:
    """The names of the groups, and each node's position among them or −1."""
    what = "the initial labelling"
    places, values = locate(start(graph.adjacency(), q) if callable(start) else start, graph, what)
    groups, codes = encode(values, q, what)
    labels = np.full(len(graph.nodes), -1)
    labels[places[places >= 0]] = codes[places >= 0]
    return groups, labels


def agreement(found: np.ndarray, truth: np.ndarray, pinned: list[Any]) -> float:
    """The fraction of labels that are right, under the best matching of groups to true labels.

    Group r keeps the name pinned[r] if the truth uses it: side information leaves no freedom to permute.
    """
    names, codes = factorise(truth)
    table = np.bincount(found * len(names) + codes, minlength=len(pinned) * len(names)).reshape(
        len(pinned), -1
    )
    forced = np.array([[name == label for name in names.tolist()] for label in pinned])
    return float(table[best_matching(table + forced * (len(truth) + 1))].sum() / len(truth))


def best_matching(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import linear_sum_assignment  # slow to load, and most runs need none

    return linear_sum_assignment(gains, maximize=True)
