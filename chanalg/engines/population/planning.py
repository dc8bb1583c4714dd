"""The sizes and the effort of a run, decided before any memory is taken."""

import math
from typing import NamedTuple

from chanalg.errors import Unsupported
from chanalg.graph.node import Node, walk
from chanalg.settings import Settings

REPLICAS = 4
_LOOPS = ("fix", "iterate")
_DEEP = 64  # steps
_MOST_ENTRIES = 1 << 23  # of a population: one kernel must not keep Ctrl-C waiting


class Effort(NamedTuple):
    """Work, in units of about a nanosecond: to reach the tolerance; if that is out of reach; to converge."""

    sampling: float
    hopeless: float
    settling: float


class Plan(NamedTuple):
    """The first and the largest size of a population, and how many replicas may be at work at once."""

    size: int
    largest: int
    threads: int
    effort: Effort


def closed_loops(channel: Node) -> list[Node]:
    """The `fix` and `iterate` nodes that depend on no outer variable, each after those that it uses."""
    return [node for node in walk(channel) if node.op in _LOOPS and not node.free]


def deep_iterates(channel: Node) -> set[Node]:
    """The long `iterate` nodes that cannot oscillate, and whose result no other loop could magnify."""
    if not all(node.data.monotone for node in walk(channel) if node.op == "operate"):
        return set()
    outermost = walk(channel, lambda node: node.op not in _LOOPS)
    return {node for node in outermost if node.op == "iterate" and node.args[2] >= _DEEP and node.symmetric}


def plan(channel: Node, settings: Settings) -> Plan:
    nodes = [node for node in walk(channel) if node.kind == "channel"]
    q = max(node.q for node in nodes)
    size = (640 if q <= 100 else 256) if channel.symmetric else max(1024 if q <= 12 else 2048, 16 * q)
    # In bytes for each sample: the iterates of two rounds, and what one replica has alive within a sweep.
    ladder = max((math.log(1 + node.args[1].mean, 16) for node in nodes if node.op == "power"), default=0)
    kept = 8 * (q + 12) * 2 * REPLICAS * len(closed_loops(channel))
    working = (
        8
        * (q + 24)
        * ((10 if channel.symmetric else 30) + 2 * max(len(node.children) for node in nodes) + ladder)
    )
    threads = min(int((settings.memory_bytes / size - kept) / working), REPLICAS)
    if threads < 1:
        needed = size * (kept + working) / 2**30
        raise Unsupported(f"it needs {needed:.2g} GiB, over the cap of {settings.memory:g} GiB")
    largest = min(int(settings.memory_bytes / (kept + threads * working)), _MOST_ENTRIES // (q + 16))
    effort = Effort(1.5e11, 8e9, 1e11) if settings.tol else Effort(2.5e9, 1.2e9, 2e10)
    return Plan(size, max(size, largest), threads, effort)
