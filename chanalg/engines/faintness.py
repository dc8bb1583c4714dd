"""Whether a map may move so slowly that an engine's rounding or noise could hide all of its motion.

M ★ EC(1 − 1e-17) changes no float, and yet its limit is Id. No run can show that, but the graph can.
"""

from __future__ import annotations

import math
from collections.abc import Container

import numpy as np

from chanalg.common.memo import cached
from chanalg.graph.node import Compose, Map, Mix, Node, Operate, Power, Primitive, Recursion, walk
from chanalg.mathematics.distributions import Continuous, Kernel, Source

_NOISY_OVERLAP = 1e-3  # a budget: behind a kernel with less, detail would last for thousands of steps


@cached(16)
def forgets(f: Map) -> bool:
    """Whether every path from M to f(M) meets real noise. Such a map is slow only beside a transition."""
    intact: set[Node] = {f.variable}
    for node in walk(f.body, lambda node: bool(node.free)):
        if _passes_on(node, intact):
            intact.add(node)
    return f.body not in intact


def _passes_on(node: Node, intact: Container[Node]) -> bool:
    if isinstance(node, Compose):
        return node.channel in intact and _least_overlap(node.kernel) < _NOISY_OVERLAP
    if isinstance(node, Recursion):
        return node.map in intact or (node.start in intact and not forgets(node.map))
    return any(child in intact for child in node.children)


def _least_overlap(kernel: Kernel) -> float:
    """The least mass that two rows share: one minus Dobrushin's coefficient."""
    if kernel.strength is not None:
        return float(min(1 - kernel.strength, 1 + kernel.strength))
    rows = kernel.matrix.astype(float)
    return min(float(np.minimum(row, rows).sum(axis=1).min()) for row in rows)


def faintness(f: Node) -> float:
    """About the least motion that f's parameters allow in a step: the product of their small parts.

    It errs on the side of 0, which is what a constant that is itself the outcome of a recursion counts as.
    """
    return math.prod(_small_part(node) for node in walk(f))


def _small_part(node: Node) -> float:
    match node:
        case Primitive():
            return _source_part(node.data)
        case Compose():
            return _source_part(node.kernel)
        case Mix():
            return float(min(node.weights))
        case Power():
            return float(min(node.law.mean, 1 - node.law.probability(1), 1))
        case Recursion() | Operate() if not node.free:
            return 0
    return 1


def _source_part(data: Source) -> float:
    """Its least chance, or the square of the least gap in a posterior, whichever is nearer to nothing."""
    if isinstance(data, Continuous):
        logs = data.log_transform(np.array([[0.5, 0.5] + [0] * (data.q - 2)], complex))
        depth = 0.0 if logs is None else -float(logs[0].real)
        return min(depth, math.exp(-depth))
    atoms = data.atoms()
    gaps = np.diff(np.sort(atoms.posteriors))
    parts = atoms.weights, atoms.posteriors[atoms.posteriors != 0], gaps[gaps != 0] ** 2
    return float(min(part.min(initial=1) for part in parts))
