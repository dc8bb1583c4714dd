"""What a map's kernels keep along the tree: a prior, which every vertex then has, or certainty."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from chanalg.common.memo import cached
from chanalg.graph import build
from chanalg.graph.node import Arrivals, Compose, Contract, Map, Mix, Node, Power, Star
from chanalg.mathematics.distributions import Array, Kernel
from chanalg.mathematics.markov import stationary
from chanalg.mathematics.priors import Prior

_MOST_EDGES = 32  # a budget: the kinds of edge that are looked at below each node
_KEPT = 1e-9  # a budget: a prior that moves by less was rounded

_UNLIKELY = 1e-3  # fitted: the least ratio of likelihoods that the coarsest lattice tells from 0


class _Edge(NamedTuple):
    """From a vertex to a child. A vertex with input x has `rates[x]` times the usual number of them."""

    rates: Array
    matrix: Array

    def after(self, kernel: Kernel) -> _Edge:
        return _Edge(np.ones(kernel.q), kernel.matrix.astype(float) @ self.matrix)

    def keeps(self, prior: Array) -> bool:
        """An edge picks both of its ends in proportion to their rates."""
        ends = prior * self.rates
        return bool(np.allclose(ends @ self.matrix, ends, rtol=_KEPT, atol=0))


def keeps_prior(f: Map, prior: Prior) -> bool:
    """True also where that cannot be told, as under an operator."""
    if prior is None and f.symmetric:
        return True
    return all(edge.keeps(np.array(prior or np.full(f.q, 1 / f.q), float)) for edge in _edges(f))


def kept_prior(f: Map) -> Array | None:
    """The one prior that f keeps, if there is one in which every input occurs."""
    edges = _edges(f)
    if not edges:
        return None
    with np.errstate(all="ignore"):
        found = stationary(np.mean([edge.matrix for edge in edges], axis=0)) / edges[0].rates
        found /= found.sum()
    return found if (found > 0).all() and all(edge.keeps(found) for edge in edges) else None


@cached(64)
def hands_down_certainty(f: Map) -> bool:
    """Whether a look that all but rules some inputs out can do so for ever, through a kernel that loses it.

    A Z-channel is such a kernel. Rare looks of that kind may multiply where weak ones die out, so the
    Kesten–Stigum ratio does not tell the fate of a weak channel. Every set of inputs is tried.
    """
    if f.symmetric:
        return False
    matrices = [edge.matrix for edge in _edges(f)]
    sets = set(itertools.product((False, True), repeat=f.q)) - {(False,) * f.q, (True,) * f.q}
    while True:
        moves = [(inputs, matrix @ inputs) for inputs in sets for matrix in matrices]
        moves = [move for move in moves if tuple(move[1] > _UNLIKELY * move[1].max()) in sets]
        if (lasting := {inputs for inputs, _ in moves}) == sets:
            return any((np.minimum(chances, 1 - chances) > _UNLIKELY).any() for _, chances in moves)
        sets = lasting


def _edges(f: Map) -> list[_Edge]:
    """The ways from a body down to a variable."""
    if any(variable.q != f.q for variable in f.variables):
        return []
    below: dict[Node, list[_Edge]] = defaultdict(list)
    below.update({variable: [_Edge(np.ones(f.q), np.eye(f.q))] for variable in f.variables})
    for node in build.moving_parts(f):
        below[node] += itertools.islice(_edges_from(node, below), _MOST_EDGES)
    return [edge for body in f.bodies for edge in below[body]]


def _edges_from(node: Node, below: Mapping[Node, list[_Edge]]) -> Iterator[_Edge]:
    for position, child in enumerate(node.children):
        for edge in below[child]:
            match node:
                case Compose():
                    yield edge.after(node.kernel)
                case Contract():
                    yield edge.after(node.factor.marginal(position))
                case Arrivals():
                    yield edge._replace(rates=np.array(node.rates, float))
                case Star() | Power() | Mix():
                    yield edge
