"""What an operator or a factor costs, from the nodes of its operands to the frequencies of its result."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from chanalg.engines.lattice import costs, tuning, tuples
from chanalg.engines.lattice.agreement import Shape
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.panels import Panel, Tilts
from chanalg.engines.lattice.resolution import Resolution

_MOST_PASSED_STATES = 3  # a budget: with more, a passage costs more than any tuples that can be listed
# Fitted by timing, for each choice of points: a step's share of finding and merging its image, and the bytes.
_CHOICE_PRICE, _CHOICE_BYTES = 300, 300


class Operand(NamedTuple):
    """One more channel, with this alphabet and at most so many atoms, in so many `relabellings`.

    Together with those before it, it gives a channel from so many `states`, on which the rest has this floor.
    """

    q: int
    atoms: float
    relabellings: int = 1
    states: int = 0
    floor: float = 0


class Joining(NamedTuple):
    """Operands on nodes with this floor, or on a panel with these tilts.

    If they are `alike`, the order of a choice does not matter.
    """

    operands: tuple[Operand, ...]
    floor: float = 0
    alike: bool = False
    tilts: Tilts = Tilts()

    @classmethod
    def at_once(cls, q: int, atoms: Sequence[float], relabellings: int, result_q: int) -> Joining:
        *earlier, last = atoms
        return cls((*(Operand(q, count) for count in earlier), Operand(q, last, relabellings, result_q)))

    def cost(self, resolution: Resolution, symmetric: bool) -> costs.Cost:
        return min(cheapest(self, resolution, symmetric)[0], self.cost_of_tuples(resolution))

    def cost_of_tuples(self, resolution: Resolution) -> costs.Cost:
        """If no links are made, and each step sums over all the tuples."""
        panel, result = (Panel.of(tilt, resolution) for tilt in self.tilts)
        if not (panel and result):
            return costs.Cost(math.inf, math.inf)
        return tuples.cost(panel, result, len(self.operands), self.alike)


@functools.lru_cache(maxsize=256)
def cheapest(joining: Joining, resolution: Resolution, symmetric: bool) -> tuple[costs.Cost, frozenset[int]]:
    """The cost link by link, and the operands after which the result so far should pass through the nodes."""
    return min(_in_turn(joining, resolution, symmetric, may_pass) for may_pass in (False, True))


def _in_turn(
    joining: Joining, resolution: Resolution, symmetric: bool, may_pass: bool
) -> tuple[costs.Cost, frozenset[int]]:
    along, last = axis(resolution, joining.floor), len(joining.operands) - 1
    parts, passes, points = [], set[int](), 1.0
    panel = Panel.of(joining.tilts.variable, resolution)
    for index, (q, atoms, relabellings, states, floor) in enumerate(joining.operands):
        own = int(min(atoms, along.node_count(q, symmetric), panel.size(symmetric) if panel else math.inf))
        points *= own * relabellings
        if points > tuning.MOST_PAIRS:
            return costs.Cost(math.inf, math.inf), frozenset()
        parts.append(costs.Cost(_CHOICE_PRICE * points, _CHOICE_BYTES * points))
        if joining.alike and not passes:
            unfolded = own * (math.factorial(q) if symmetric else 1)
            points = min(points, math.comb(unfolded + index, index + 1))
        if may_pass and index < last and 1 < states <= _MOST_PASSED_STATES:
            nodes = axis(resolution, floor)
            if points > nodes.node_count(states, False):
                parts.append(_transform(resolution, states, False, points, floor))
                parts.append(costs.inversion(resolution, states, False, nodes.size))
                points = nodes.node_count(states, False)
                passes.add(index)
    parts.append(_transform(resolution, states, symmetric, points, joining.floor))
    return costs.total(parts), frozenset(passes)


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
