"""Draw a block model, in time linear in its edges, and side information through any channel."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

import chanalg
from chanalg.api import Channel, InputError, Settings
from chanalg_plugins.sbm.parameters import check_memory, check_size, degree_and_strength


class Sample(NamedTuple):
    """Edges (m, 2) among the nodes 0 … n−1, each node's group, and its side likelihoods (n, q) if drawn."""

    edges: np.ndarray
    labels: np.ndarray
    side: np.ndarray | None = None


def generate(
    n: int,
    q: int,
    d: float | None = None,
    lam: float | None = None,
    *,
    a: float | None = None,
    b: float | None = None,
    survey: Any = None,
    seed: int = 0,
    memory: float = Settings().memory,
) -> Sample:
    """Give n nodes uniform labels, and join each pair with chance a/n if they agree and b/n if not.

    Give (a, b), or the mean degree d and λ. `survey` is a channel expression, such as "EC(0.95)", through
    which each label is also seen; the graph does not depend on it. `memory` is a cap in GiB.
    """
    d, lam = degree_and_strength(q, d, lam, a, b)
    if d is None or lam is None:
        raise InputError("give either d and λ, or both a and b")
    if not isinstance(n, Integral) or n < 1:
        raise InputError(f"n, the number of nodes, must be a whole number, 1 or more, not {n}")
    check_size(n, 0)
    inside, across = d * (1 + (q - 1) * lam) / n, d * (1 - lam) / n
    if max(inside, across) > 1 + 1e-12:
        raise InputError(f"an edge would have probability {max(inside, across):.3g}: raise n, or lower d")
    check_size(n, n * d / 2)
    check_memory(n * (12 * d + 60 + (0 if survey is None else 32 * q)), Settings(seed=seed, memory=memory))
    rng = np.random.default_rng(seed)
    labels = rng.integers(q, size=n)
    side = None if survey is None else observe(labels, survey, q, seed)
    members = np.argsort(labels.astype(np.uint16), kind="stable").astype(np.int32)
    group_end = np.cumsum(np.bincount(labels, minlength=q))[labels[members]]
    blocks = _join(np.arange(1, n + 1), group_end, inside, rng) + _join(group_end, np.full(n, n), across, rng)
    # In the order drawn, the list itself would give the groups away.
    keys = np.concatenate([_pack(members[block]) for block in blocks])
    keys.sort()
    edges = np.empty((len(keys), 2), np.int32)
    np.divmod(keys, 1 << 32, out=(edges[:, 0], edges[:, 1]), casting="unsafe")
    return Sample(edges, labels, side)


def _pack(pairs: np.ndarray) -> np.ndarray:
    return np.minimum(*pairs.T).astype(np.int64) << 32 | np.maximum(*pairs.T)


def _join(first: np.ndarray, last: np.ndarray, chance: float, rng: np.random.Generator) -> list[np.ndarray]:
    """Join each u to each of first[u] … last[u] − 1 with this chance, by skipping geometric gaps."""
    ends = np.cumsum(last - first)
    blocks, place, pairs = [np.empty((0, 2), np.int32)], -1, int(ends[-1])
    while chance > 0 and place < pairs:
        count = int(min(chance * (pairs - place) + 2, 1 << 20))
        places = place + np.cumsum(np.minimum(rng.geometric(min(chance, 1), count), pairs + 1))
        place, places = places[-1], places[places < pairs]
        rows = np.searchsorted(ends, places, side="right")
        blocks.append(np.column_stack([rows, places - ends[rows] + last[rows]]).astype(np.int32))
    return blocks


def observe(labels: np.ndarray, survey: Any, q: int, seed: int = 0) -> np.ndarray:
    """Send each label through a channel expression, and return the posterior of each output as a row."""
    labels = np.asarray(labels)
    if labels.ndim != 1 or not np.isin(labels, np.arange(q)).all():
        raise InputError(f"the labels to observe must be a list of integers from 0 to {q - 1}")
    channel = chanalg.evaluate(survey, q=q)
    if not isinstance(channel, Channel) or channel.q != q:
        raise InputError(f"the survey must be a channel on {q} inputs, such as EC(0.95)")
    rng = np.random.default_rng([seed, 1])
    weights, posteriors = channel.weights, channel.posteriors
    if not channel.symmetric:
        atoms = np.empty(len(labels), np.intp)
        for label, joint in enumerate(posteriors.T * weights):
            atoms[labels == label] = rng.choice(len(joint), (labels == label).sum(), p=joint / joint.sum())
        return posteriors[atoms]
    # An atom stands for all its permutations. Draw one, draw the input from it, and move that to the label.
    rows = rng.permuted(posteriors[rng.choice(len(weights), len(labels), p=weights / weights.sum())], axis=1)
    drawn = (rows.cumsum(axis=1)[:, :-1] <= rng.random((len(rows), 1))).sum(axis=1)
    nodes = np.arange(len(rows))
    rows[nodes, labels], rows[nodes, drawn] = rows[nodes, drawn], rows[nodes, labels]
    return rows
