"""`detect`, and what it returns."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np
from scipy.special import lambertw

from chanalg.api import InputError, Number, Settings, one_thread
from chanalg_plugins.sbm.graph import Graph, as_graph
from chanalg_plugins.sbm.kernels import padded_width
from chanalg_plugins.sbm.labels import (
    ById,
    agreement,
    by_id,
    initial_labels,
    is_symmetric,
    locate,
    side_likelihoods,
    warn_of_strangers,
)
from chanalg_plugins.sbm.model import Model
from chanalg_plugins.sbm.parameters import check_memory, degree_and_strength
from chanalg_plugins.sbm.recovery import Recovery


@attrs.frozen(eq=False, slots=False, repr=False)
class Detection:
    """Node `nodes[i]` has the label `labels[i]`, and is in `groups[r]` with chance `posteriors[i, r]`.

    `detectable` is false when the edges show no more structure than chance gives. `evidence` is the log of
    their likelihood ratio against a graph with the same degrees and no groups.
    """

    graph: Graph
    groups: np.ndarray
    posteriors: np.ndarray
    d: float
    model: Model
    converged: bool
    sweeps: int
    evidence: float
    detectable: bool
    _choices: np.ndarray
    _side: np.ndarray | None
    _has_start: bool

    @property
    def nodes(self) -> np.ndarray:
        return self.graph.nodes

    @cached_property
    def labels(self) -> np.ndarray:
        return self.groups[self._choices]

    @property
    def q(self) -> int:
        return len(self.groups)

    @property
    def lam(self) -> float:
        return float(self.model.lam)

    @property
    def expected_accuracy(self) -> float:
        """The mean posterior of the labels given: what BP expects of itself."""
        return float(self.posteriors.max(axis=1).mean(dtype=float))

    @cached_property
    def predicted_accuracy(self) -> Number:
        """1 − Pe of the tree's fixed point, for the symmetric block model with this q, d, λ and survey."""
        from chanalg_plugins.sbm.prediction import tree_accuracy

        informed = self._has_start or self.d * self.lam**2 > 1
        return tree_accuracy(self.q, self.d, self.lam, self._side, informed)

    @property
    def prediction_caveat(self) -> str | None:
        """How this graph differs from the tree's block model, if it does."""
        if self.model.family != "symmetric":
            return "the groups are not alike"
        if self.graph.dispersion > 1.5:
            return "the degrees are wider than Poisson's"
        if self.graph.density > 0.05:
            return "the graph is not sparse"
        if self._side is not None and not is_symmetric(self._side):
            return "the side information says more of some groups than of others"
        return None

    def accuracy(self, truth: Any, *, strangers: bool = False) -> float:
        """The fraction of labels that are right, under the best permutation that side information allows.

        `truth` maps ids to labels, or has a label for each of `nodes`. Nodes that only it names are left
        out; with `strangers` they count as isolated nodes, which an edge list cannot show.
        """
        return self.accuracy_at(*locate(truth, self.graph, "the truth"), strangers)

    def accuracy_at(self, places: np.ndarray, values: np.ndarray, strangers: bool) -> float:
        """The same, for true labels at these positions among the nodes, with −1 for a stranger."""
        if values.ndim != 1 or not (places >= 0).any():
            raise InputError("the truth must give one label to some node of the graph")
        found = np.append(self._choices, self.model.prior.argmax())[places]
        counted = strangers | (places >= 0)
        pinned = [None] * self.q
        if self._side is not None:
            columns = [column.tobytes() for column in self._side.T]
            named = zip(self.groups.tolist(), columns, strict=True)
            pinned = [name if columns.count(column) == 1 else None for name, column in named]
        return agreement(found[counted], values[counted], pinned)

    def __repr__(self) -> str:
        state = ("" if self.converged else ", not converged") + ("" if self.detectable else ", no structure")
        return f"Detection({len(self.nodes)} nodes, q={self.q}, d={self.d:.4g}, lam={self.lam:.4g}{state})"


def detect(
    graph: Any,
    q: int,
    d: float | None = None,
    lam: float | None = None,
    *,
    a: float | None = None,
    b: float | None = None,
    side: Any = None,
    start: Any = None,
    n: int | None = None,
    seed: int = 0,
    memory: float = Settings().memory,
) -> Detection:
    """Find q communities by belief propagation. Without λ, or a and b, the model is learned.

    graph: an (m, 2) array of ids, a SciPy sparse matrix, a networkx graph, or what `generate` or
        `read_graph` returns. An edge array's nodes are the ids in it, or 0 … n−1 if `n` is given.
    side: known labels, or q likelihoods a node, as a mapping by id or an array with an entry for each node
        (−1 where the label is unknown). This is the paper's Algorithm 1.
    start: labels to refine in place of the spectral ones, in the same forms, or a function of the sparse
        adjacency matrix and q that returns them. This is Algorithm 2.
    memory: a cap in GiB.
    """
    d, lam = degree_and_strength(q, d, lam, a, b)
    settings = Settings(seed=seed, memory=memory)
    side, start = by_id(side), by_id(start)
    arrays = (known for known in (side, start) if isinstance(known, np.ndarray | list | tuple))
    graph = as_graph(graph, n, likely_n=next(map(len, arrays), None))
    warn_of_strangers(side, graph, "the side information", "are added as isolated nodes")
    if isinstance(side, ById):
        graph = graph.including(side.ids)
    warn_of_strangers(start, graph, "the initial labelling", "are left out")
    size, edges = len(graph.nodes), graph.edge_count
    if q > size:
        raise InputError(f"q is {q}, but the graph has only {size} nodes")
    check_memory(4 * padded_width(q) * (edges + 8 * size) + 8 * edges, settings)

    groups, initial = (np.arange(q), None) if start is None else initial_labels(start, graph, q)
    groups, likelihoods = (groups, None) if side is None else side_likelihoods(side, graph, q)
    with one_thread():
        recovery = Recovery(graph, q, lam, None if likelihoods is None else likelihoods[graph.linked], seed)
        outcome = recovery.solve(None if initial is None else initial[graph.linked])

    fit, posteriors, choices = outcome.fit, outcome.fit.beliefs, outcome.labels
    if len(graph.linked) < size:
        posteriors = np.tile(fit.model.prior.astype(np.float32), (size, 1))
        if likelihoods is not None:
            posteriors *= likelihoods
            posteriors /= posteriors.sum(axis=1, keepdims=True)
        choices = posteriors.argmax(axis=1)
        posteriors[graph.linked], choices[graph.linked] = fit.beliefs, outcome.labels
    return Detection(
        graph, groups, posteriors, d or _poisson_mean(graph), fit.model, fit.converged, fit.sweeps,
        fit.evidence, outcome.detectable, choices, likelihoods, start is not None,
    )  # fmt: skip


def _poisson_mean(graph: Graph) -> float:
    """The d for which d / (1 − e^(−d)) is the mean degree of the linked nodes: files omit the others."""
    mean = max(float(graph.degrees.mean()), 1.001)
    return float(mean + lambertw(-mean * np.exp(-mean)).real)
