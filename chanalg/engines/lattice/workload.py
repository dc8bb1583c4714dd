"""A graph's shape, and what it costs at a resolution."""

from __future__ import annotations

import functools
import math
from collections import Counter
from typing import NamedTuple

from chanalg.distributions import Kernel
from chanalg.engines.lattice import costs
from chanalg.engines.lattice.algebra import kernel_floor, point_count
from chanalg.engines.lattice.frequencies import Resolution
from chanalg.engines.lattice.nodes import axis
from chanalg.graph.node import Node, walk
from chanalg.settings import Settings

MAX_Q = 5
_USUAL_STEPS = 15  # about how often a recursion's operations run at one resolution
_MOST_RUNS = 60  # a longer graph takes longer, and is no coarser for it
_WIDE_SPAN = 12.0  # about how far the log-ratios of a source, or of nodes near zero, spread


class Passage(NamedTuple):
    """From frequencies at q = `before` to nodes, through an operation, and to frequencies at q = `after`."""

    before: int
    after: int
    floor: float = 0
    arity: int = 1
    repels: bool = False  # a kernel with λ < 0, which makes only one ratio small


class Workload:
    """Cost is in units of about 1e7 to the second."""

    def __init__(self, root: Node, settings: Settings) -> None:
        self.symmetric, self.q, self.memory = root.symmetric, 2, settings.memory_bytes
        self.passages: Counter[Passage] = Counter()
        self.operates = False
        sources: Counter[tuple[int, int, bool]] = Counter()  # by q, atoms and symmetry
        looks: dict[Node, float] = {}
        kernels: dict[Node, Passage] = {}
        for node in walk(root):
            self.q, runs = max(self.q, node.q), _USUAL_STEPS if node.free else 1
            looks[node] = max((looks[child] for child in node.children), default=1.0)
            if node.op in ("star", "power", "mix") and any(child.op == "variable" for child in node.children):
                self.passages[Passage(node.q, node.q)] += 1  # to pass from one resolution to the next
            if node.op == "power":
                looks[node] = min(looks[node] * max(1.0, float(node.args[1].mean)), 1e30)
            elif node.op == "source":
                sources[node.q, point_count(node.data), node.symmetric] += 1
            elif node.op == "compose":
                if node.data not in kernels:
                    kernels[node.data] = _through(node.args[1])
                self.passages[kernels[node.data]] += runs
                looks[node] = 1
            elif node.op == "operate":
                self.passages[Passage(node.args[0].q, node.q, 0, len(node.children))] += runs
                self.operates = True
        self.looks = max(looks.values())  # how many times the rounding of one transform can count
        self._shape = tuple(sources.items()), tuple(self.passages.items())

    def resolution(self, period: float) -> Resolution:
        """A hard constraint on four or more inputs magnifies ringing so much that it needs a softer edge."""
        usual = Resolution.smooth(period, self.q)
        hard = any(passage.before > 3 and passage.floor < 0.05 for passage in self.passages)
        return usual._replace(band=usual.band + 0.2, edge=0.4) if hard else usual

    def cost(self, resolution: Resolution, steps: float = _USUAL_STEPS) -> float:
        """With this many steps of each recursion. It is infinite if the work would pass the memory cap."""
        once, repeated, memory = _cost(resolution, self.q, self.symmetric, *self._shape)
        return (once + repeated * min(steps / _USUAL_STEPS, 1)) / 1000 if memory <= self.memory else math.inf

    def steps(self, resolution: Resolution) -> int:
        """How many steps a solver may take: some seconds' worth, and never few."""
        return int(min(6000, max(600, 1e9 / self.cost(resolution))))


@functools.lru_cache(maxsize=256)
def _cost(
    resolution: Resolution,
    q: int,
    symmetric: bool,
    sources: tuple[tuple[tuple[int, int, bool], int], ...],
    passages: tuple[tuple[Passage, int], ...],
) -> tuple[float, float, float]:
    """The work that is done once, that of the usual steps, and the memory."""
    once, repeated = Counter[costs.Cost](), Counter[costs.Cost]()
    for (size, atoms, folded), count in sources:
        points = atoms * (math.factorial(size) if folded and not symmetric else 1)
        spans = _WIDE_SPAN, _WIDE_SPAN / 2
        once[costs.transform(resolution, size, symmetric, points, spans, atoms * size)] += count
    for (before, after, floor, arity, repels), count in passages:
        along, span = axis(resolution, floor), -math.log(floor) if floor else _WIDE_SPAN
        points = along.node_count(before, symmetric) ** arity
        points *= math.factorial(before) ** 2 if arity == 2 and symmetric else 1
        there = costs.transform(
            resolution, after, symmetric, points, (span, min(span, 0.7) if repels else span), math.inf
        )
        repeated[costs.total([costs.inversion(resolution, before, symmetric, along.size), there])] += count
    share = min(1, _MOST_RUNS / max(once.total() + repeated.total(), 1))
    first, steps = (
        share * sum(count * cost.work for cost, count in runs.items()) for runs in (once, repeated)
    )
    # The measures are read on the finest nodes, whose own transform takes a quadrature.
    finest = axis(resolution, 0).size
    last = costs.inversion(resolution, q, symmetric, 3 if resolution.sharpness else finest)
    quadrature = resolution.reach(2) * (finest + resolution.band) * (1 + resolution.band / 150)
    memory = max(100 * q * finest ** (q - 1), *(cost.memory for cost in (last, *once, *repeated)))
    return first + 4 * last.work + 2500 * (quadrature + finest ** (q - 1)), steps, 2 * memory


def _through(kernel: Kernel) -> Passage:
    return Passage(kernel.outputs, kernel.q, kernel_floor(kernel), repels=(kernel.strength or 0) < 0)
