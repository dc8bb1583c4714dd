"""Whether a map may move so slowly that an engine's rounding or noise could hide all of its motion.

M ★ EC(1 − 1e-17) changes no float, and yet its limit is Id. No run can show that, but the graph can.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np

from chanalg.common.memo import cached
from chanalg.graph import build
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
    walk,
)
from chanalg.mathematics.distributions import Continuous, Source

_NOISY_OVERLAP = 1e-3  # a budget: behind a kernel with less, detail would last for thousands of steps
UNSEEN = 1e-100  # derived: the faintest channel that every engine tells from Trivial or Id


def forgets(f: Map) -> bool:
    """Whether every path from M back to M meets real noise. Such a map is slow only beside a transition."""
    return memory(f) < math.inf


@cached(16)
def memory(f: Map) -> float:
    """The steps after which every path from the variables has met real noise. It is infinite if none do."""
    intact: dict[Node, frozenset[Node]] = {}  # the variables that reach each node past no noise
    variables = frozenset(f.variables)
    for node in walk(f, lambda node: node is f or bool(node.free)):
        passed = [intact[child] for child in _passed_on(node)] if node.free else []
        intact[node] = frozenset([node] if node in variables else []).union(*passed)
    sources: dict[Node, frozenset[Node]] = dict(
        zip(f.variables, map(intact.__getitem__, f.bodies), strict=True)
    )
    if not any(sources.values()):
        return 1
    steps: dict[Node, int] = {}
    try:
        for variable in TopologicalSorter(sources).static_order():
            steps[variable] = 1 + max((steps[source] for source in sources[variable]), default=0)
    except CycleError:
        return math.inf
    return max(steps.values())


def _passed_on(node: Node) -> Sequence[Node]:
    """The children that reach this node past no noise."""
    if isinstance(node, Compose) and node.kernel.overlap >= _NOISY_OVERLAP:
        return ()
    if isinstance(node, Contract) and node.factor.overlap >= _NOISY_OVERLAP:
        return ()
    if isinstance(node, Recursion):
        outlasts = node.count >= memory(node.map) if isinstance(node, Iterate) else forgets(node.map)
        return [node.map] if outlasts else node.children
    return node.children


def faintness(f: Node) -> float:
    """About the least motion that f's parameters allow in a step: the product of their small parts.

    It errs on the side of 0, which is what a constant that is itself the outcome of a recursion counts as.
    A system is as faint as its faintest member.
    """
    parts = f.bodies if isinstance(f, Map) else [f]
    small_part = functools.cache(_small_part)
    return min(min(math.prod(map(small_part, walk(part))), _least_overlap(part)) for part in parts)


def _least_overlap(root: Node) -> float:
    """How near to Id the constant products come, though none of their looks does: a lower bound on Z."""
    overlaps: dict[Node, float] = {}
    for node in walk(root):
        if node.kind == "channel" and not node.free:
            overlaps[node] = _overlap(node, [overlaps.get(child, 1) for child in node.children])
    return min((z for node, z in overlaps.items() if isinstance(node, Star | Power)), default=1)


def _overlap(node: Node, below: list[float]) -> float:
    match node:
        case Primitive() if isinstance(node.data, Continuous):
            return math.exp(-_depth(node.data))
        case Primitive():
            atoms = node.data.atoms().floats()
            pairs = np.sqrt(atoms.posteriors).sum(axis=1) ** 2 - 1
            return max(float(atoms.weights @ pairs) / (node.q - 1), 0)
        case Star():
            return math.prod(below)
        case Power():
            return math.exp(node.law.cumulant(np.log([max(below[0], UNSEEN)]))[0])
        case Mix():
            return float(np.array(node.weights, float) @ below)
    return max(below, default=1)


def may_hide_survey(f: Map) -> bool:
    """Whether a survey may have rounded to Trivial, or be a variable that only nears it."""
    return not build.keeps_trivial(f) and (bool(f.free) or faintness(f) <= UNSEEN)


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
        case Arrivals():
            gaps = np.diff(sorted({0, *node.rates})).astype(float)
            return min(gaps[:1].min(initial=1), (gaps[1:] ** 2).min(initial=1))
        case Recursion() | Operate() | Contract() if not node.free:
            return 0
        case Contract():
            return float(min(node.factor.contrast or 1, (1 - node.factor.overlap) ** 2))
    return 1


def _source_part(data: Source) -> float:
    """Its least chance, or the square of the least gap in a posterior, whichever is nearer to nothing."""
    if isinstance(data, Continuous):
        return min(depth := _depth(data), math.exp(-depth))
    atoms = data.atoms()
    gaps = np.diff(np.sort(atoms.posteriors))
    if not (atoms.exact or gaps.any()):
        return 0  # it may only have rounded to Trivial
    parts = atoms.weights, atoms.posteriors[atoms.posteriors != 0], gaps[gaps != 0] ** 2
    return float(min(part.min(initial=1) for part in parts))


def _depth(data: Continuous) -> float:
    """−log Z, or 0 if it is unknown."""
    logs = data.log_transform(np.array([[0.5, 0.5] + [0] * (data.q - 2)], complex))
    return 0.0 if logs is None else -float(logs[0].real)
