"""`detect`, and what it returns."""

from functools import cached_property
from typing import Any

import attrs
import numpy as np

from chanalg.api import InputError, Number, Settings, one_thread
from chanalg_plugins.sbm import adequacy
from chanalg_plugins.sbm.graph import POISSON_DISPERSION, Graph, as_graph
from chanalg_plugins.sbm.groups import choose
from chanalg_plugins.sbm.kernels import padded_width
from chanalg_plugins.sbm.labels import (
    ById,
    agreement,
    by_id,
    groups_named,
    initial_labels,
    locate,
    side_likelihoods,
    warn_of_strangers,
)
from chanalg_plugins.sbm.learning import Learning
from chanalg_plugins.sbm.model import Model, poisson_mean
from chanalg_plugins.sbm.parameters import MAX_Q, check_memory, degree_and_strength
from chanalg_plugins.sbm.propagation import Fit
from chanalg_plugins.sbm.recovery import Outcome, Recovery


@attrs.frozen(eq=False, slots=False, repr=False)
class Detection:
    """Node `nodes[i]` has the label `labels[i]`, and is in `groups[r]` with chance `posteriors[i, r]`.

    `detectable` is false when the edges show no more structure than chance gives. `evidence` is the log of
    their likelihood ratio against a graph with the same degrees and no groups. If q was chosen, `scores` has
    that evidence, less the price of the model, for each number of groups that was tried.
    """

    graph: Graph
    groups: np.ndarray
    posteriors: np.ndarray
    d: float
    detectable: bool
    scores: dict[int, float] | None
    _fit: Fit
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
    def model(self) -> Model:
        return self._fit.model

    @property
    def converged(self) -> bool:
        return self._fit.converged

    @property
    def sweeps(self) -> int:
        return self._fit.sweeps

    @property
    def evidence(self) -> float:
        return self._fit.evidence

    @property
    def lam(self) -> float:
        return float(self.model.lam)

    @cached_property
    def misfit(self) -> str | None:
        """How the graph plainly differs from one that the model would draw, if it does."""
        if not self.detectable:
            return None
        with one_thread():
            return adequacy.misfit(self.graph, self._fit, np.random.default_rng(0))

    @cached_property
    def contradiction(self) -> str | None:
        """How the labels that were given as known disagree with the model, if they do."""
        if self._side is None:
            return None
        return adequacy.contradiction(
            self.graph, self.model, self._fit.beliefs, self._side[self.graph.linked]
        )

    @property
    def expected_accuracy(self) -> float | None:
        """The mean posterior of the labels. None if the model does not fit: it would promise too much."""
        if self.misfit or self.contradiction:
            return None
        return float(self.posteriors.max(axis=1).mean(dtype=float))

    @cached_property
    def predicted_accuracy(self) -> Number:
        """1 − Pe of the fixed point on the tree of this block model, with this survey."""
        from chanalg_plugins.sbm.prediction import Tree, accuracy_on

        if self.model.family == "symmetric":
            return accuracy_on(Tree.symmetric(self.q, self.d, self.lam), self._side, self._has_start)
        return accuracy_on(Tree.counted(self._fit.counts), self._side, self._has_start or self.detectable)

    @property
    def prediction_caveat(self) -> str | None:
        """How this graph differs from the tree's block model, if it does."""
        sizes, volumes, squares = self._fit.counts.moments
        explained = (volumes**2 / np.maximum(sizes, 1e-9)).sum()  # by the groups' mean degrees
        if (squares.sum() - explained) / volumes.sum() > POISSON_DISPERSION:
            return "the degrees are wider than Poisson's"
        if self.graph.density > 0.05:
            return "the graph is not sparse"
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
    q: int | None = None,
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

    Without q, it is the number of groups that `side` or `start` names, or else the evidence chooses it.

    graph: an (m, 2) array of ids, a SciPy sparse matrix, a networkx graph, or what `generate` or
        `read_graph` returns. An edge array's nodes are the ids in it, or 0 … n−1 if `n` is given.
    side: known labels, or q likelihoods a node, as a mapping by id or an array with an entry for each node
        (−1 where the label is unknown). This is the paper's Algorithm 1.
    start: labels to refine in place of the spectral ones, in the same forms, or a function of the sparse
        adjacency matrix and q that returns them. This is Algorithm 2.
    memory: a cap in GiB.
    """
    if q is None and (lam, a, b) != (None, None, None):
        raise InputError("λ, a and b describe a model with q groups, but q is not given", hint="give q too")
    d, lam = degree_and_strength(2 if q is None else q, d, lam, a, b)
    settings = Settings(seed=seed, memory=memory)
    side, start = by_id(side), by_id(start)
    arrays = (known for known in (side, start) if isinstance(known, np.ndarray | list | tuple))
    graph = as_graph(graph, n, likely_n=next(map(len, arrays), None))
    warn_of_strangers(side, graph, "the side information", "are added as isolated nodes")
    if isinstance(side, ById):
        graph = graph.including(side.ids)
    warn_of_strangers(start, graph, "the initial labelling", "are left out")
    q, scores = q or groups_named(graph, side, start), None
    if q is None:
        with one_thread():
            outcome, scores = choose(graph, _most_groups(graph, settings), seed)
        if side is None and start is None:
            return _detection(graph, np.arange(outcome.fit.q), outcome, d, scores)
        q = max(outcome.fit.q, 2)
    if q > len(graph.nodes):
        raise InputError(f"q is {q}, but the graph has only {len(graph.nodes)} nodes")
    check_memory(_bytes(graph, q), settings)

    groups, initial = (np.arange(q), None) if start is None else initial_labels(start, graph, q)
    groups, likelihoods = (groups, None) if side is None else side_likelihoods(side, graph, q)
    with one_thread():
        learning = Learning(graph, None if likelihoods is None else likelihoods[graph.linked])
        room = _bytes(graph, 2 * q) <= settings.memory_bytes  # for splitting every group
        outcome = Recovery(learning, q, lam, seed).solve(
            None if initial is None else initial[graph.linked], room
        )
    return _detection(graph, groups, outcome, d, scores, likelihoods, start is not None)


def _bytes(graph: Graph, q: int) -> int:
    return 4 * padded_width(q) * (graph.edge_count + 8 * len(graph.nodes)) + 8 * graph.edge_count


def _most_groups(graph: Graph, settings: Settings) -> int:
    """So many that each of them can still be split, within the memory."""
    check_memory(_bytes(graph, 8), settings)
    fitting = (q for q in range(2, MAX_Q // 2 + 1) if _bytes(graph, 2 * q) <= settings.memory_bytes)
    return min(max(fitting), len(graph.linked))


def _detection(
    graph: Graph,
    groups: np.ndarray,
    outcome: Outcome,
    d: float | None,
    scores: dict[int, float] | None,
    likelihoods: np.ndarray | None = None,
    has_start: bool = False,
) -> Detection:
    """The outcome on the linked nodes, extended to all."""
    fit, posteriors, choices = outcome.fit, outcome.fit.beliefs, outcome.labels
    if len(graph.linked) < len(graph.nodes):
        posteriors = np.tile(fit.model.prior.astype(np.float32), (len(graph.nodes), 1))
        if likelihoods is not None:
            posteriors *= likelihoods
            posteriors /= posteriors.sum(axis=1, keepdims=True)
        choices = posteriors.argmax(axis=1)
        posteriors[graph.linked], choices[graph.linked] = fit.beliefs, outcome.labels
    d = d or float(poisson_mean(graph.degrees.mean()))
    return Detection(
        graph, groups, posteriors, d, outcome.detectable, scores, fit, choices, likelihoods, has_start
    )
