"""A graph's shape, and what it costs at a resolution."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.faintness import forgets
from chanalg.engines.lattice import costs, tuning
from chanalg.engines.lattice.nodes import axis, kernel_floor
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.sources import greatest_deviation, point_count
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Iterate,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
    Variable,
    walk,
)
from chanalg.mathematics.distributions import Continuous, Kernel

if TYPE_CHECKING:
    from chanalg.engines.lattice.join_costs import Plan

_MOST_LOOKS = 1e32  # the root of this times the rounding is more than any measure


class Passage(NamedTuple):
    """From frequencies at q = `before` to nodes, through an operation, and to frequencies at q = `after`."""

    before: int
    after: int
    floor: float = 0
    repels: bool = False  # a kernel with λ < 0, which makes only one ratio small
    is_transfer: bool = False  # it takes a limit from one resolution to the next, once


class Workload:
    """Cost is in units of about 1e7 to the second.

    `looks` is how many times the error of one transform can count in the result, and `magnification` how
    many times the outcome of a recursion can. `rounding_gain` is how a posterior's rounding is magnified,
    which is most for weak looks. `transfers` says if limits pass between resolutions.
    """

    def __init__(self, root: Node, settings: Settings, transfers: bool = True) -> None:
        self.symmetric, self.q, self.memory = root.symmetric, 2, settings.memory_bytes
        self.passages: Counter[Passage] = Counter()
        self.operates = compounds = False
        sources: Counter[tuple[int, int, bool]] = Counter()  # by q, atoms and symmetry
        looks: dict[Node, float] = {}
        copies: dict[Node, float] = {}
        kernels: dict[Node, Passage] = {}
        joined: list[tuple[Operate | Contract, int]] = []
        for node in walk(root):
            self.q, runs = max(self.q, node.q), tuning.USUAL_STEPS if node.free else 1
            looks[node], copies[node] = _looks(node, looks), _copies(node, copies)
            match node:
                case Star() | Power() | Mix() if any(isinstance(c, Variable) for c in node.children):
                    self.passages[Passage(node.q, node.q, is_transfer=True)] += transfers
                case Iterate() if looks[node.map] > 1:
                    compounds = compounds or not forgets(node.map)
                case Primitive():
                    sources[node.q, point_count(node.data), node.symmetric] += 1
                case Compose():
                    if node.right not in kernels:
                        kernels[node.right] = _through(node.kernel)
                    self.passages[kernels[node.right]] += runs
                case Operate() | Contract():
                    joined.append((node, runs))
                    self.operates |= isinstance(node, Operate)
        self.looks, self.magnification = max(looks.values()), max(copies[root], 1)
        self.rounding_gain = max(math.sqrt(self.looks), _weak_rounding(root) if compounds else 1)
        if self.q > tuning.MAX_Q_OF_TENSORS and (joined or not self.symmetric):
            limit = tuning.MAX_Q_OF_TENSORS
            raise Unsupported(f"it takes asymmetric channels, operators and factors up to q = {limit}")
        plans = self._add_joins(root, joined) if joined else Counter()
        self._shape = tuple(sources.items()), tuple((+self.passages).items()), tuple((+plans).items())

    def _add_joins(self, root: Node, joined: list[tuple[Operate | Contract, int]]) -> Counter[Plan]:
        """The work of operators and factors. Their operands pass through the nodes, but for erasures."""
        from chanalg.engines.lattice.contraction import floor_of
        from chanalg.engines.lattice.join_plans import keeps_erasures, plan_of

        plans: Counter[Plan] = Counter()
        of_erasures = all(keeps_erasures(node, self.symmetric) for node in walk(root))
        for node, runs in joined:
            work, times = plan_of(node, self.symmetric, of_erasures)
            plans[work] += times * runs
            floor = floor_of(node.factor) if isinstance(node, Contract) else 0
            for channel in () if of_erasures else set(node.channels):
                self.passages[Passage(channel.q, channel.q, floor)] += runs
        return plans

    @property
    def least_floor(self) -> float:
        """The least ratio that a kernel without zeros tells from zero."""
        return min((passage.floor for passage in self.passages if passage.floor), default=1)

    @property
    def repels_hard(self) -> bool:
        """Whether every passage ends in a hard constraint like colouring's."""
        passages = +self.passages
        return bool(passages) and all(p.repels and p.floor < tuning.HARD_FLOOR for p in passages)

    def resolution(self, period: float, deep: bool = False) -> Resolution:
        """A hard constraint on four or more inputs magnifies ringing so much that it needs a softer edge."""
        resolution = Resolution.smooth(period, self.q)
        if any(passage.before > 3 and passage.floor < tuning.HARD_FLOOR for passage in self.passages):
            resolution = resolution.softened(tuning.SOFT_EDGE)
        return resolution.deepened(tuning.DEEP_PERIODS[self.q]) if deep else resolution

    def cost(self, resolution: Resolution, steps: float = tuning.USUAL_STEPS) -> float:
        """With this many steps of each recursion. It is infinite if the work would pass the memory cap."""
        once, repeated, memory = _cost(resolution, self.q, self.symmetric, *self._shape)
        if memory > self.memory:
            return math.inf
        return (once + repeated * steps / tuning.USUAL_STEPS) / tuning.PRICE_UNIT

    def steps(self, resolution: Resolution) -> int:
        """How many steps a solver may take."""
        return int(
            min(tuning.MOST_STEPS, max(tuning.FEWEST_STEPS, tuning.STEPS_EFFORT / self.cost(resolution)))
        )


def _looks(node: Node, known: Mapping[Node, float]) -> float:
    """The most looks that are ★-multiplied since the last ∘."""
    looks = max([known[child] for child in node.children], default=1.0)
    if isinstance(node, Power):
        return min(looks * max(1.0, float(node.law.mean)), _MOST_LOOKS)
    if isinstance(node, Arrivals):
        return min(looks * max(1.0, float(max(node.rates))), _MOST_LOOKS)
    if isinstance(node, Operate | Contract) and len(node.channels) > 1:  # the error of each operand counts
        return min(
            sum(known[c] if isinstance(c, Operate | Contract) else 1 for c in node.channels), _MOST_LOOKS
        )
    return 1 if isinstance(node, Compose) else looks


def _weak_rounding(root: Node) -> float:
    """Looks that compound from step to step magnify the weakest channel's relative rounding in full."""
    weakest = 1.0
    for node in walk(root):
        if isinstance(node, Compose):
            weakest = min(weakest, greatest_deviation(node.kernel.atoms()))
        elif isinstance(node, Primitive) and not isinstance(node.data, Continuous):
            weakest = min(weakest, greatest_deviation(node.data.atoms()) or 1)
    return 1 / max(weakest, tuning.ROUNDING)


def _copies(node: Node, known: Mapping[Node, float]) -> float:
    """The most looks at the outcome of a recursion; 0 if there is none below."""
    if isinstance(node, Recursion):
        return 1
    copies = max([known[child] for child in node.children], default=0.0)
    match node:
        case Power():
            copies *= float(node.law.mean)
        case Arrivals():
            copies *= float(max(node.rates))
        case Operate() | Contract():
            copies = sum(known[channel] for channel in node.channels)
    return min(copies, _MOST_LOOKS)


@functools.lru_cache(maxsize=256)
def _cost(
    resolution: Resolution,
    q: int,
    symmetric: bool,
    sources: tuple[tuple[tuple[int, int, bool], int], ...],
    passages: tuple[tuple[Passage, int], ...],
    plans: tuple[tuple[Plan, int], ...],
) -> tuple[float, float, float]:
    """The work that is done once, that of the usual steps, and the memory."""
    once, repeated = Counter[costs.Cost](), Counter[costs.Cost]()
    for (size, atoms, folded), count in sources:
        points = atoms * (math.factorial(size) if folded and not symmetric else 1)
        spans = tuning.WIDE_SPAN, tuning.WIDE_SPAN / 2
        once[costs.transform(resolution, size, symmetric, points, spans, atoms * size)] += count
    for (before, after, floor, repels, is_transfer), count in passages:
        along, span = axis(resolution, floor), -math.log(floor) if floor else tuning.WIDE_SPAN
        points = along.node_count(before, symmetric)
        spans = span, min(span, tuning.REPELLED_SPAN) if repels else span
        there = costs.transform(resolution, after, symmetric, points, spans, math.inf)
        back = costs.inversion(resolution, before, symmetric, along.size)
        (once if is_transfer else repeated)[costs.total([back, there])] += count
    for work, count in plans:
        repeated[work.cost(resolution, symmetric)] += count
    share = min(1, tuning.MOST_OPERATIONS / max(once.total() + repeated.total(), 1))
    first, steps = (
        share * sum(count * cost.work for cost, count in runs.items()) for runs in (once, repeated)
    )
    reading = costs.reading(resolution, q, symmetric)
    return first + reading.work, steps, 2 * max(cost.memory for cost in (reading, *once, *repeated))


def _through(kernel: Kernel) -> Passage:
    return Passage(kernel.outputs, kernel.q, kernel_floor(kernel), repels=(kernel.strength or 0) < 0)
