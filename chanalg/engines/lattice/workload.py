"""A graph's shape, and what it costs at a resolution."""

from __future__ import annotations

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
        self.sources: list[Node] = []
        self.operates = False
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
                self.sources.append(node)
            elif node.op == "compose":
                if node.data not in kernels:
                    kernels[node.data] = _through(node.args[1])
                self.passages[kernels[node.data]] += runs
                looks[node] = 1
            elif node.op == "operate":
                self.passages[Passage(node.args[0].q, node.q, 0, len(node.children))] += runs
                self.operates = True
        self.looks = max(looks.values())  # how many times the rounding of one transform can count
        self._costs: dict[Resolution, tuple[float, float]] = {}

    def resolution(self, period: float) -> Resolution:
        """A hard constraint on four or more inputs magnifies ringing so much that it needs a softer edge."""
        usual = Resolution.smooth(period, self.q)
        hard = any(passage.before > 3 and passage.floor < 0.05 for passage in self.passages)
        return usual._replace(band=usual.band + 0.2, edge=0.4) if hard else usual

    def cost(self, resolution: Resolution, steps: float = _USUAL_STEPS) -> float:
        """With this many steps of each recursion. It is infinite if the work would pass the memory cap."""
        if resolution not in self._costs:
            self._costs[resolution] = self._cost(resolution)
        once, repeated = self._costs[resolution]
        return (once + repeated * min(steps / _USUAL_STEPS, 1)) / 1000

    def _cost(self, resolution: Resolution) -> tuple[float, float]:
        symmetric, runs = self.symmetric, Counter[costs.Cost]()
        for node in self.sources:
            copies = math.factorial(node.q) if node.symmetric and not symmetric else 1
            count, spans = point_count(node.data), (_WIDE_SPAN, _WIDE_SPAN / 2)
            runs[costs.transform(resolution, node.q, symmetric, count * copies, spans, count * node.q)] += 1
        for (before, after, floor, arity, repels), count in self.passages.items():
            along, span = axis(resolution, floor), -math.log(floor) if floor else _WIDE_SPAN
            points = along.node_count(before, symmetric) ** arity
            points *= math.factorial(before) ** 2 if arity == 2 and symmetric else 1
            spans = span, min(span, 0.7) if repels else span
            there = costs.transform(resolution, after, symmetric, points, spans, math.inf)
            runs[costs.total([costs.inversion(resolution, before, symmetric, along.size), there])] += count
        share = min(1, _MOST_RUNS / max(runs.total(), 1))
        # The measures are read on the finest nodes, whose own transform takes a quadrature.
        finest = axis(resolution, 0).size
        last = costs.inversion(resolution, self.q, symmetric, 3 if resolution.sharpness else finest)
        quadrature = resolution.reach(2) * (finest + resolution.band) * (1 + resolution.band / 150)
        tables = 2500 * (quadrature + finest ** (self.q - 1))
        if (
            2 * max(last.memory, 100 * self.q * finest ** (self.q - 1), *(cost.memory for cost in runs))
            > self.memory
        ):
            return math.inf, 0
        return 4 * last.work + tables, share * sum(count * cost.work for cost, count in runs.items())

    def steps(self, resolution: Resolution) -> int:
        """How many steps a solver may take: some seconds' worth, and never few."""
        return int(min(6000, max(600, 1e9 / self.cost(resolution))))


def _through(kernel: Kernel) -> Passage:
    return Passage(kernel.outputs, kernel.q, kernel_floor(kernel), repels=(kernel.strength or 0) < 0)
