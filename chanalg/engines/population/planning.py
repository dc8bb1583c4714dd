"""The sizes and the effort of a run, decided before any memory is taken."""

import math
from typing import NamedTuple

from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.population import costs, tuning
from chanalg.graph.node import Arrivals, Iterate, Node, Power, Recursion, walk
from chanalg.graph.recursions import is_monotone, may_jump

_GIB = 2**30


class Plan(NamedTuple):
    """The first and the largest size of a population, and how many replicas may be at work at once."""

    size: int
    largest: int
    threads: int
    effort: tuning.Effort


def closed_loops(channel: Node) -> list[Recursion]:
    """The first member of each `fix` and `iterate` that has no outer variable, after those that it uses."""
    loops = (node for node in walk(channel) if isinstance(node, Recursion) and not node.free)
    return list(dict.fromkeys(loop.sibling(0) for loop in loops))


def deep_iterates(channel: Node) -> set[Node]:
    """The long `iterate` nodes that are likely to settle, and whose result no other loop could magnify."""
    outermost = walk(channel, lambda node: not isinstance(node, Recursion))
    long = (node for node in outermost if isinstance(node, Iterate) and node.count >= tuning.DEEP_ITERATE)
    return {node.sibling(0) for node in long if node.symmetric and is_monotone(node.map)}


def _mean_looks(node: Node) -> float:
    if isinstance(node, Arrivals):
        return float(max(node.rates))
    return float(node.law.mean) if isinstance(node, Power) else 0.0


def most_looks(channel: Node) -> float:
    """The largest product of the means of nested ★-powers, by which they can magnify a rounding."""
    looks: dict[Node, float] = {}
    for node in walk(channel):
        below = max((looks[child] for child in node.children), default=1.0)
        looks[node] = below * max(_mean_looks(node), 1)
    return looks[channel]


def plan(channel: Node, settings: Settings) -> Plan:
    nodes = [node for node in walk(channel) if node.kind == "channel"]
    q, loops = max(node.q for node in nodes), closed_loops(channel)
    if not channel.symmetric and most_looks(channel) > tuning.MOST_ASYMMETRIC_LOOKS:
        limit = tuning.MOST_ASYMMETRIC_LOOKS
        raise Unsupported(f"more than {limit:g} looks would magnify the rounding of an asymmetric channel")
    if any(isinstance(node, Recursion) and len(node.starts) > 1 and may_jump(node) for node in nodes):
        raise Unsupported("an inner limit could magnify a member that its samples take for Trivial")
    size = _first_size(q, channel.symmetric)

    # In bytes for each sample: the iterates of two rounds, and what one replica has alive within a sweep.
    members = [len(loop.starts) for loop in loops]
    digits = math.log(1 + max(map(_mean_looks, nodes)), tuning.RADIX)
    kept = costs.kept_bytes(q, 2 * tuning.REPLICAS * sum(members))
    working = costs.working_bytes(q, channel.symmetric, max(len(node.children) for node in nodes), digits)
    threads = min(int((settings.memory_bytes / size - kept) / working), tuning.REPLICAS)
    if threads < 1:
        needed = size * (kept + working) / _GIB
        raise Unsupported(f"it needs {needed:.2g} GiB, over the cap of {settings.memory:g} GiB")

    affordable = int(settings.memory_bytes / (kept + threads * working))
    largest = max(size, min(affordable, tuning.MOST_ENTRIES // costs.row_entries(q)))
    if not loops and channel.symmetric:
        size = min(tuning.LOOPLESS_GROWTH * size, largest)
    effort = tuning.INSISTENT_EFFORT if settings.tol else tuning.DEFAULT_EFFORT
    widest = min(max(members, default=1), tuning.MOST_EFFORTS)
    return Plan(size, largest, threads, tuning.Effort(*(widest * work for work in effort)))


def _first_size(q: int, symmetric: bool) -> int:
    if symmetric:
        return tuning.FIRST_SIZE if q <= tuning.WIDE_ALPHABET else tuning.FIRST_WIDE_SIZE
    size = tuning.FIRST_ASYMMETRIC_SIZE * (1 if q <= tuning.MOST_LABELLED_Q else 2)
    return max(size, tuning.LEAST_SAMPLES_PER_INPUT * q)
