"""Whether the fitted model describes the graph, and agrees with the labels that were given as known."""

import numpy as np
from scipy.special import softmax

from chanalg_plugins.sbm import regrouping
from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.learning import CONVINCING, Learning
from chanalg_plugins.sbm.model import Model, penalty
from chanalg_plugins.sbm.propagation import Fit
from chanalg_plugins.sbm.search import Search

_WEDGES = 200_000  # a budget: pairs of edges with a common end that are looked at
_DEVIATIONS = 4  # a budget: chance exceeds this many standard deviations once in 30,000 graphs
_NOTABLE = 0.1  # a budget: a smaller relative misfit is not worth a warning, however sure
_FINER = 0.01  # a budget: the share of the evidence that another group must add
_SWEEPS = 8  # a budget, as for a split
_FEW_EDGES = 1_000_000  # a budget: up to here, a fit with one more group takes about a second


def misfit(graph: Graph, fit: Fit, rng: np.random.Generator) -> str | None:
    """How the graph plainly differs from one that the model would draw, if it does."""
    closed, expected = _triangles(graph, fit, rng)
    if closed > (1 + _NOTABLE) * expected + _DEVIATIONS * (np.sqrt(expected) + 1):
        return f"it has too many triangles: {closed} in a sample where the model gives {expected:.0f}"
    if not fit.converged:
        return "BP did not converge"
    if graph.edge_count <= _FEW_EDGES and _hides_a_group(graph, fit, rng):
        return "one of its groups has groups inside it"
    return None


def _triangles(graph: Graph, fit: Fit, rng: np.random.Generator) -> tuple[int, float]:
    """Among random pairs of nodes with a common neighbour, how many are joined, and how many should be."""
    degrees, size = graph.degrees.astype(np.int64), len(graph.linked)
    wedges = np.cumsum(degrees * (degrees - 1))
    if not wedges[-1]:
        return 0, 0.0
    centres = np.searchsorted(wedges, rng.integers(wedges[-1], size=min(_WEDGES, wedges[-1])), side="right")
    first = rng.integers(degrees[centres])
    second = (first + 1 + rng.integers(degrees[centres] - 1)) % degrees[centres]
    ends = np.sort(graph.neighbours[graph.offsets[centres] + [first, second]].astype(np.int64), axis=0)
    u, v = np.divmod(np.unique(ends[0] * size + ends[1]), size)
    adjacency = graph.adjacency()
    closed = int(adjacency[graph.linked[u], graph.linked[v]].sum())
    # Each end has already spent one of its edges on the common neighbour.
    affinities = np.einsum("ar,ar->a", fit.beliefs[u] @ fit.model.affinity, fit.beliefs[v])
    rates = (degrees[u] - 1) * (degrees[v] - 1) * affinities / len(graph.slots)
    return closed, float(np.minimum(rates, 1).sum())


def _hides_a_group(graph: Graph, fit: Fit, rng: np.random.Generator) -> bool:
    learning = Learning(graph)
    same = learning.run(fit.beliefs, regrouping.count(graph, fit.beliefs), ("general",), _SWEEPS)
    finer = Search(learning, rng).split(same, 1, "general", greedy=True)
    price = penalty("general", fit.q + 1, graph.edge_count) - penalty("general", fit.q, graph.edge_count)
    return bool(finer.evidence - same.evidence > price + CONVINCING + _FINER * abs(fit.evidence))


def contradiction(graph: Graph, model: Model, beliefs: np.ndarray, side: np.ndarray) -> str | None:
    """How the known labels disagree with the model, if they do. Rows are for the linked nodes."""
    known = np.flatnonzero(np.count_nonzero(side, axis=1) == 1)
    labels = np.full(len(side), -1)
    labels[known] = side[known].argmax(axis=1)
    owners = np.repeat(np.arange(len(side)), graph.degrees)
    owners, others = (ends[labels[owners] >= 0] for ends in (owners, graph.neighbours))
    both = labels[others] >= 0
    if forbidden := int(model.forbids[labels[owners[both]], labels[others[both]]].sum()) // 2:
        return f"the model never joins the known labels at the ends of {forbidden} of the edges"
    # A known node sends its label, so dividing that out leaves what each neighbour says without it.
    messages = beliefs[others] / model.affinity[labels[owners]]
    logs = np.log(messages / messages.sum(axis=1, keepdims=True) @ model.affinity)
    field = model.log_odds[1] - model.affinity @ (graph.degrees @ beliefs) / len(graph.slots)
    votes = np.add.reduceat(logs, np.searchsorted(owners, known)) if len(known) else logs
    guesses = softmax(votes + model.log_odds[0] + np.outer(graph.degrees[known], field), axis=1)
    chances = guesses.max(axis=1)
    wrong, expected = int((guesses.argmax(axis=1) != labels[known]).sum()), float((1 - chances).sum())
    if wrong > expected + _DEVIATIONS * np.sqrt(chances @ (1 - chances)) + max(
        _NOTABLE * len(known) / 2, 0.5
    ):
        return f"the edges put {wrong} of {len(known)} in another group, where {expected:.0f} would be usual"
    return None
