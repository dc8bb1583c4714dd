"""What an operator or a factor costs, from the nodes of its operands to the frequencies of its result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from chanalg.engines.lattice import costs, tuning
from chanalg.engines.lattice.agreement import Shape
from chanalg.engines.lattice.contraction import by_halves, chain_of, is_worth_passing, sum_of_two
from chanalg.engines.lattice.joins import Join
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.sources import erasure_points, point_count
from chanalg.graph.node import Contract, Node, Operate, Primitive
from chanalg.mathematics.distributions import Continuous
from chanalg.mathematics.factors import Agreement, Parity

# Fitted by timing, for each choice of points: a step's share of finding and merging its image, and the bytes.
_CHOICE_PRICE, _CHOICE_BYTES = 300, 300


class _Link(NamedTuple):
    """One more operand, with this alphabet and at most so many atoms, in so many `relabellings`.

    The result has the alphabet `states`, and what follows it has this `floor`.
    """

    q: int
    atoms: float
    relabellings: int = 1
    states: int = 0
    floor: float = 0


class Joining(NamedTuple):
    """Operands on nodes with this floor. If they are `alike`, the order of a choice does not matter."""

    links: tuple[_Link, ...]
    floor: float = 0
    alike: bool = False

    def cost(self, resolution: Resolution, symmetric: bool) -> costs.Cost:
        along, parts, points = axis(resolution, self.floor), [], 1.0
        for done, (q, atoms, relabellings, states, floor) in enumerate(self.links, 1):
            own = min(atoms, along.node_count(q, symmetric))
            points *= own * relabellings
            if points > tuning.MOST_PAIRS:
                return costs.Cost(math.inf, math.inf)
            parts.append(costs.Cost(_CHOICE_PRICE * points, _CHOICE_BYTES * points))
            if self.alike:
                points = min(
                    points, math.comb(int(own) * (math.factorial(q) if symmetric else 1) + done - 1, done)
                )
            if done < len(self.links) and is_worth_passing(resolution, states, points, floor):
                nodes = axis(resolution, floor)
                parts.append(_transform(resolution, states, False, points, floor))
                parts.append(costs.inversion(resolution, states, False, nodes.size))
                points = nodes.node_count(states, False)
        return costs.total([*parts, _transform(resolution, states, symmetric, points, self.floor)])


class Multiplying(NamedTuple):
    """So many products on the grid of an agreement."""

    shape: Shape
    products: int

    def cost(self, resolution: Resolution, symmetric: bool) -> costs.Cost:
        shape = self.shape
        work, memory = shape.cost(resolution, symmetric)
        last = _transform(resolution, shape.q, symmetric, shape.size(resolution, symmetric), shape.floor)
        return costs.total([costs.Cost(self.products * work, memory), last])


Plan = Joining | Multiplying


def _transform(resolution: Resolution, q: int, symmetric: bool, points: float, floor: float) -> costs.Cost:
    span = math.log1p(1 / floor) if floor else tuning.WIDE_SPAN
    return costs.transform(resolution, q, symmetric, math.ceil(points), (span, span), math.inf)


def plan(node: Operate | Contract, symmetric: bool, of_erasures: bool) -> tuple[Plan, int]:
    """The work, and how many times it is done. With `of_erasures`, every channel in the graph is one."""
    channels: Sequence[Node] = node.channels
    atoms = [node.q + 1 if of_erasures else _most_atoms(channel, symmetric) for channel in channels]
    if isinstance(node, Operate):
        return _of_pair(_join_of(node, symmetric), channels[0].q, atoms, node.q), 1
    factor = node.factor
    if isinstance(factor, Agreement):
        return Multiplying(Shape.of(factor), _halvings(channels)), bool(factor.off)
    if isinstance(factor, Parity):
        (join,) = chain_of(sum_of_two(node.q), symmetric).joins
        halves = atoms if of_erasures or len(atoms) == 2 else [math.inf] * 2
        return _of_pair(join, node.q, halves[:2], node.q), _halvings(channels)
    chain = chain_of(factor, symmetric)
    counts = (len(join.relabellings()) for join in chain.joins)
    links = map(_Link, factor.sizes[1:], atoms[1:], counts, chain.states, chain.state_floors)
    alike = len(set(channels)) == 1 and factor.is_exchangeable
    return Joining((_Link(factor.sizes[0], atoms[0]), *links), chain.floor, alike), 1


def keeps_erasures(node: Operate | Contract, symmetric: bool) -> bool:
    if isinstance(node, Contract):
        return isinstance(node.factor, Parity)
    points = [erasure_points(channel.q, symmetric) for channel in node.channels]
    return _join_of(node, symmetric).image(points, None).is_erasure


def _join_of(node: Operate, symmetric: bool) -> Join:
    return Join.of_operator(node.operator, node.arguments, node.channels[0].q, len(node.channels), symmetric)


def _of_pair(join: Join, q: int, atoms: Sequence[float], result_q: int) -> Joining:
    *earlier, last = atoms
    return Joining(
        (*(_Link(q, count) for count in earlier), _Link(q, last, len(join.relabellings()), result_q))
    )


def _most_atoms(channel: Node, symmetric: bool) -> float:
    if not isinstance(channel, Primitive) or isinstance(channel.data, Continuous):
        return math.inf
    return point_count(channel.data) * (
        math.factorial(channel.q) if channel.symmetric and not symmetric else 1
    )


def _halvings(channels: Sequence[Node]) -> int:
    combined: list[None] = []
    by_halves(channels, lambda _: None, lambda *_: combined.append(None))
    return len(combined)
