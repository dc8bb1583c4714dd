"""A binary channel between two with few outputs, from which polarisation starts.

Only the size of each log-likelihood ratio is kept. That loses nothing for an asymmetric channel, since the
first step adds a uniform bit to the input of one look of the two.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from chanalg.api import Array, Continuous, Evaluator, Node, build, walk
from chanalg.api.engines import Operate, Power, Primitive
from chanalg_plugins.channels.gaussian import OneHotGaussian
from chanalg_plugins.channels.precision import precision_of
from chanalg_plugins.codes.polar.kernels import ROUNDINGS, coarsen

# Roundings in a mass that came in floats. The worst is a Gaussian's cell: the difference of two tails
# that are as near as a thousandth of a deviation, each with a few roundings.
_FLOAT_ROUNDINGS = 2**14
_LARGEST_MEAN_RATIO = 450  # of AWGN: eight deviations above it, a likelihood ratio still fits a float
_ATOMS_PER_OUTPUT = 16  # a budget: they then lose far less than coarsening does


class Source(NamedTuple):
    outputs: Array
    roundings: float


def source(evaluator: Evaluator, channel: Node, size: int, upgrade: bool) -> Source:
    """An upgrade of the channel, or else a degradation, with about `size` outputs."""
    discrete = _discrete(channel, _ATOMS_PER_OUTPUT * size, upgrade)
    atoms = evaluator.exact_atoms(discrete) or evaluator.bracket(discrete, _ATOMS_PER_OUTPUT * size)[upgrade]
    floats = atoms.floats()
    posteriors = np.sort(floats.posteriors)
    ratios = posteriors[:, 0] / posteriors[:, 1]
    cells = np.column_stack([floats.weights[:, None] * posteriors, ratios, ratios])[np.argsort(ratios)]
    outputs = np.empty((2 * len(cells), 2))
    roundings = 3 * len(atoms) + (ROUNDINGS if atoms.exact else _FLOAT_ROUNDINGS)
    return Source(outputs[: coarsen(cells, size, upgrade, outputs)], roundings)


def _discrete(channel: Node, size: int, upgrade: bool) -> Node:
    """The channel with each continuous one in it upgraded or degraded."""
    rebuilt: dict[Node, Node] = {}
    for node in walk(channel):
        data = node.data if isinstance(node, Primitive) else None
        if isinstance(node, Power) and node.q == 2 and 0 < (mean := precision_of(node)) < _LARGEST_MEAN_RATIO:
            data = OneHotGaussian(2, float(mean) ** -0.5)  # as one look, it keeps its rare errors
        if isinstance(data, Continuous):
            atoms = data.one_sided(size, upgrade)
            rebuilt[node] = build.source(atoms) if atoms else node
        elif rebuilt.keys() & node.children and (not isinstance(node, Operate) or node.operator.monotone):
            rebuilt[node] = build.with_children(node, [rebuilt.get(child, child) for child in node.children])
    return rebuilt.get(channel, channel)
