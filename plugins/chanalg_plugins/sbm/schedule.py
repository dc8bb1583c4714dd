"""The order of a sweep, and which parts of it may run at once. It depends on the graph alone."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numba
import numpy as np

from chanalg.api.engines import compiled
from chanalg_plugins.sbm.graph import Graph

T = TypeVar("T")
Chunk = tuple[int, int]
CHUNK_ENDS = 1 << 17  # ends of edges in one task: about a millisecond, well above a thread's overhead


class Schedule(NamedTuple):
    """Nodes in their order of update, with their edges. The chunks of one stage share no edge."""

    order: np.ndarray
    offsets: np.ndarray
    slots: np.ndarray
    crowding: np.ndarray
    stages: list[list[Chunk]]


def split(offsets: np.ndarray, first: int, last: int) -> list[Chunk]:
    """These nodes as ranges with about CHUNK_ENDS ends each."""
    count = max(1, round((offsets[last] - offsets[first]) / CHUNK_ENDS))
    cuts = np.searchsorted(offsets, np.linspace(offsets[first], offsets[last], count + 1, dtype=np.int64))
    return list(itertools.pairwise(np.unique(cuts).tolist()))


def in_threads(work: Callable[[int, int], T], chunks: Sequence[Chunk]) -> list[T]:
    """The result for each chunk, in order, on NUMBA_NUM_THREADS threads."""
    threads = min(len(chunks), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads == 1:
        return [work(*chunk) for chunk in chunks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, *zip(*chunks, strict=True)))


def is_large(graph: Graph) -> bool:
    """Whether threads repay the cost of starting them."""
    return len(graph.slots) > 16 * CHUNK_ENDS


def plan_sweep(graph: Graph) -> Schedule:
    size, crowding = len(graph.linked), _crowding(graph)
    if not is_large(graph):
        return Schedule(np.arange(size), graph.offsets, graph.slots, crowding, [[(0, size)]])
    colours = _colour(graph.offsets, graph.neighbours)
    order = np.argsort(colours, kind="stable")
    degrees = graph.degrees[order]
    offsets = np.concatenate([[0], np.cumsum(degrees)])
    # Chunks do not see each other's effect on the field. With Σ degree² ≤ Σ degree over the whole
    # graph, a stage cannot overshoot in its answer to that field.
    load = np.cumsum(degrees**2) // offsets[-1]
    cuts = np.flatnonzero((np.diff(colours[order]) != 0) | (np.diff(load) != 0)) + 1
    stages = [split(offsets, *ends) for ends in itertools.pairwise([0, *cuts, size])]
    crowding = _reorder(graph.offsets, crowding, order) if len(crowding) else crowding
    return Schedule(order, offsets, _reorder(graph.offsets, graph.slots, order), crowding, stages)


def _crowding(graph: Graph) -> np.ndarray:
    """For each end of an edge, the odds of that edge given the two degrees. Empty if all are negligible."""
    share = (graph.degrees / len(graph.slots) ** 0.5).astype(np.float32)
    if share.max() < 0.1:
        return np.empty(0, np.float32)
    chance = np.minimum(np.repeat(share, graph.degrees) * share[graph.neighbours], 0.9)
    return chance / (1 - chance)


@compiled()
def _colour(offsets: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """A greedy proper colouring. It needs at most √(2m) + 1 colours."""
    colours = np.zeros(len(offsets) - 1, np.uint16)
    barred_for = np.full(1 << 16, -1)
    for node in range(len(colours)):
        for edge in range(offsets[node], offsets[node + 1]):
            barred_for[colours[neighbours[edge]]] = node
        colour = 1
        while barred_for[colour] == node:
            colour += 1
        colours[node] = colour
    return colours


@compiled()
def _reorder(offsets: np.ndarray, values: np.ndarray, order: np.ndarray) -> np.ndarray:
    moved, place = np.empty_like(values), 0
    for node in order:
        for edge in range(offsets[node], offsets[node + 1]):
            moved[place] = values[edge]
            place += 1
    return moved
