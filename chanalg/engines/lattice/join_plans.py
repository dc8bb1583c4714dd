"""The work that an operator or a factor in a graph will take."""

from __future__ import annotations

import math

from chanalg.engines.lattice.contraction import plan
from chanalg.engines.lattice.join_costs import Joining, Plan
from chanalg.engines.lattice.joins import Join
from chanalg.engines.lattice.sources import erasure_points, point_count
from chanalg.engines.lattice.values import tell_all_or_nothing
from chanalg.graph.node import Arrivals, Compose, Contract, Node, Operate, Primitive
from chanalg.mathematics.distributions import Continuous
from chanalg.mathematics.factors import Parity


def plan_of(node: Operate | Contract, symmetric: bool, of_erasures: bool) -> tuple[Plan, int]:
    """The work, and how many times it is done. With `of_erasures`, every channel in the graph is one."""
    atoms = [channel.q + 1 if of_erasures else _most_atoms(channel, symmetric) for channel in node.channels]
    if isinstance(node, Contract):
        return plan(node.factor, node.channels, atoms, symmetric, of_erasures)
    relabellings = len(_join_of(node, symmetric).relabellings())
    return Joining.at_once(node.channels[0].q, atoms, relabellings, node.q), 1


def _join_of(node: Operate, symmetric: bool) -> Join:
    return Join.of_operator(node.operator, node.arguments, node.channels[0].q, len(node.channels), symmetric)


def _most_atoms(channel: Node, symmetric: bool) -> float:
    if not isinstance(channel, Primitive) or isinstance(channel.data, Continuous):
        return math.inf
    orderings = math.factorial(channel.q) if channel.symmetric and not symmetric else 1
    return point_count(channel.data) * orderings


def keeps_erasures(node: Node, symmetric: bool) -> bool:
    if isinstance(node, Primitive):
        return not isinstance(node.data, Continuous) and tell_all_or_nothing(node.data.atoms().posteriors)
    if isinstance(node, Operate):
        points = [erasure_points(channel.q, symmetric) for channel in node.channels]
        return _join_of(node, symmetric).image(points, recurs=False).is_erasure
    if isinstance(node, Contract):
        return isinstance(node.factor, Parity)
    return not isinstance(node, Compose | Arrivals)
