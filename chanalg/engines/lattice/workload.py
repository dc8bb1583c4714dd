"""What a graph costs at a resolution, known before anything is allocated."""

from __future__ import annotations

import math

from chanalg.engines.lattice.algebra import kernel_floor, point_count
from chanalg.engines.lattice.frequencies import Resolution
from chanalg.engines.lattice.nodes import axis
from chanalg.graph.node import Node, walk
from chanalg.settings import Settings

MAX_Q = 5
_BYTES_PER_UNIT = 40  # a unit is one entry of a matrix; this covers the coarser runs and temporaries too


class Workload:
    """A graph's shape. Cost is in entries of the transform's matrices, about 1e7 to the second."""

    def __init__(self, root: Node, settings: Settings) -> None:
        self.symmetric, self.q = root.symmetric, 2
        self.transforms: dict[object, tuple[int, int, float, int]] = {}  # q before and after, floor, arity
        self.sources: list[Node] = []
        self.inversions, self.operates = 1, False
        looks: dict[Node, float] = {}
        for node in walk(root):
            self.q = max(self.q, node.q)
            looks[node] = max((looks[child] for child in node.children), default=1.0)
            if node.op in ("star", "power", "mix") and any(child.op == "variable" for child in node.children):
                self.transforms[node.q] = (node.q, node.q, 0, 1)  # to pass from one resolution to the next
            if node.op == "power":
                looks[node] = min(looks[node] * max(1.0, float(node.args[1].mean)), 1e30)
            elif node.op == "source":
                self.sources.append(node)
            elif node.op == "compose":
                if node.data not in self.transforms:
                    self.transforms[node.data] = (node.args[0].q, node.q, kernel_floor(node.args[1]), 1)
                self.inversions += 1
                looks[node] = 1
            elif node.op == "operate":
                self.transforms[node.data, node.q] = (node.args[0].q, node.q, 0, len(node.children))
                self.operates = True
                self.inversions += 1
        self.looks = max(looks.values())  # how many times the rounding of one transform can count
        self._costs: dict[Resolution, float] = {}
        self.limit = settings.memory_bytes / _BYTES_PER_UNIT

    def resolution(self, period: float) -> Resolution:
        """A hard constraint on four or more inputs magnifies ringing so much that it needs a softer edge."""
        usual = Resolution.smooth(period, self.q)
        hard = any(q > 3 and floor < 0.05 for q, _, floor, _ in self.transforms.values())
        return usual._replace(band=usual.band + 0.2, edge=0.4) if hard else usual

    def cost(self, resolution: Resolution) -> float:
        if resolution not in self._costs:
            self._costs[resolution] = self._cost(resolution)
        return self._costs[resolution]

    def _cost(self, resolution: Resolution) -> float:
        entries = 0.0
        for node in self.sources:  # each is transformed once, and no matrix is kept
            copies = math.factorial(node.q) if node.symmetric and not self.symmetric else 1
            entries += (
                0.3 * copies * point_count(node.data) * resolution.frequency_count(node.q, self.symmetric)
            )
        for before, after, floor, arity in self.transforms.values():
            points = axis(resolution, floor).node_count(before, self.symmetric) ** arity
            copies = math.factorial(before) ** 2 if arity == 2 and self.symmetric else 1
            entries += points * copies * resolution.frequency_count(after, self.symmetric)
        # Each axis's own transform: exponents times quadrature points, for each block of cardinal functions.
        entries += 8 * resolution.reach(2) * resolution.band * (1 + resolution.sharpness / 20)
        anchors = 1 if self.symmetric else self.q
        return entries + anchors * resolution.tensor_size(self.q) * (2 + self.inversions)

    def steps(self, resolution: Resolution) -> int:
        """How many steps a solver may take: some seconds' worth, and never few."""
        return int(min(6000, max(600, 5e9 / self.cost(resolution))))
