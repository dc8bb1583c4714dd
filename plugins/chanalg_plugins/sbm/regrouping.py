"""Splitting and merging groups. These reach partitions that BP, moving one node at a time, cannot."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from chanalg_plugins.sbm import kernels, spectral
from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.model import Counts, Family

_SMOOTHINGS = 40  # a budget: fewer than an eigenvector needs, so that each try gives other halves


def count(graph: Graph, beliefs: np.ndarray) -> Counts:
    """The expected counts, if the nodes' labels are independent with these chances."""
    size, q = beliefs.shape
    rows = np.zeros((size, kernels.padded_width(q)), np.float32)
    rows[:, :q] = beliefs
    around = np.zeros_like(rows)
    spectral.adjacency_product(graph, np.ones(size, np.float32), rows, around)
    members = beliefs.T.astype(float)
    moments = np.array([members @ graph.degrees**power for power in (0.0, 1.0, 2.0)])
    return Counts(members @ around[:, :q], moments)


def halves(graph: Graph, labels: np.ndarray, sign: float, rng: np.random.Generator) -> np.ndarray:
    """A side, 0 or 1, for each node: that of a smooth vector on the edges inside its group.

    It is noise under a few steps of the regularised walk, kept orthogonal to the group's constant. With a
    `sign` of −1 the steps favour neighbours on opposite sides.
    """
    same = np.repeat(labels, graph.degrees) == labels[graph.neighbours]
    offsets = np.append(0, np.cumsum(same, dtype=np.int32))[graph.offsets]
    inside = csr_array(
        (np.ones(offsets[-1], np.float32), graph.neighbours[same], offsets), (len(labels),) * 2
    )
    degrees = np.diff(inside.indptr)
    weights = degrees + degrees.mean() + 1e-9
    totals = np.bincount(labels, weights) + 1e-9
    vector = rng.standard_normal(len(labels)).astype(np.float32)
    for _ in range(_SMOOTHINGS):
        vector = (sign * (inside @ vector) / weights + 0.25 * vector).astype(np.float32)
        vector -= (np.bincount(labels, weights * vector) / totals)[labels]
        vector /= np.sqrt(np.bincount(labels, vector**2) + 1e-30)[labels]
    return (vector > 0).astype(np.intp)


def split_gains(graph: Graph, labels: np.ndarray, sides: np.ndarray, q: int, family: Family) -> np.ndarray:
    """For each group, what the log-likelihood gains if it is split into these sides."""
    finer = labels + q * sides
    pairs = np.repeat(finer, graph.degrees) * 2 * q + finer[graph.neighbours]
    ends = np.bincount(pairs, minlength=4 * q * q).reshape(2 * q, 2 * q).astype(float)
    sizes = np.bincount(finer, minlength=2 * q).astype(float)
    return _merging_losses(ends, sizes, np.arange(q), np.arange(q, 2 * q), family)


def split(beliefs: np.ndarray, sides: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The beliefs with a new column for the second side of each of these groups."""
    moved = beliefs[:, groups] * sides[:, None].astype(np.float32)
    rest = beliefs.copy()
    rest[:, groups] -= moved
    return np.hstack([rest, moved])


def merge(beliefs: np.ndarray, counts: Counts, q: int, family: Family) -> tuple[np.ndarray, Counts]:
    """The same in q groups, after joining the two that lose the least, again and again."""
    ends, sizes = (counts.ends + counts.ends.T) / 2, counts.moments[0]
    joining = np.eye(len(ends))
    while joining.shape[1] > q:
        firsts, seconds = np.triu_indices(joining.shape[1], 1)
        least = _merging_losses(joining.T @ ends @ joining, sizes @ joining, firsts, seconds, family).argmin()
        joining[:, firsts[least]] += joining[:, seconds[least]]
        joining = np.delete(joining, seconds[least], axis=1)
    return beliefs @ joining.astype(np.float32), Counts(joining.T @ ends @ joining, counts.moments @ joining)


def _merging_losses(
    ends: np.ndarray, sizes: np.ndarray, r: np.ndarray, s: np.ndarray, family: Family
) -> np.ndarray:
    """What the log-likelihood of the edges and the labels loses when group r[i] joins s[i]."""

    def lost(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return xlogy(first, first) + xlogy(second, second) - xlogy(first + second, first + second)

    volumes, inside, across = ends.sum(axis=1), np.diag(ends), ends[r, s]
    joined = inside[r] + inside[s] + 2 * across
    if family == "general":
        others = lost(ends[r], ends[s]).sum(axis=1) - lost(inside[r], across) - lost(across, inside[s])
        block = xlogy(inside, inside)[r] + xlogy(inside, inside)[s] + 2 * xlogy(across, across)
        edges = others + (block - xlogy(joined, joined)) / 2 - lost(volumes[r], volumes[s])
        return edges + lost(sizes[r], sizes[s])

    def excess(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
        found = np.maximum(found, 0)
        return xlogy(found, found / np.maximum(expected, 1e-9)) / 2

    total = volumes.sum()
    expected, pooled = volumes**2 / total, (volumes[r] + volumes[s]) ** 2 / total
    between, chance = total - inside.sum(), total - expected.sum()
    before = excess(inside, expected)[r] + excess(inside, expected)[s] + excess(between, chance)
    after = excess(joined, pooled) + excess(
        between - 2 * across, chance - 2 * volumes[r] * volumes[s] / total
    )
    return before - after + lost(sizes[r], sizes[s])
