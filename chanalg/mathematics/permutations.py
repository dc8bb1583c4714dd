"""Writing out the permutations that a symmetric channel's rows stand for."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from chanalg.common.memo import cached
from chanalg.mathematics.distributions import Array, Atoms


@cached(256)
def shuffles(runs: tuple[int, ...]) -> Array:
    """Each distinct ordering of runs[0] zeros, runs[1] ones and so on, as rows in lexicographic order."""
    rows, left = np.zeros((1, 0), int), np.array([runs])
    for _ in range(sum(runs)):
        parents, symbols = np.nonzero(left)
        rows, left = np.column_stack([rows[parents], symbols]), left[parents]
        left[np.arange(len(left)), symbols] -= 1
    return rows


def permutations(q: int) -> Array:
    return shuffles((1,) * q)


def orders(blocks: tuple[int, ...]) -> Array:
    """The permutations of the inputs, but for those that differ only inside runs of these sizes."""
    return np.argsort(shuffles(blocks), kind="stable")


def mean_over_orders(function: Callable[[Array], Array], rows: Array) -> Array:
    """The mean of a function of rows, over the q! orders of their entries."""
    first, *others = permutations(rows.shape[1])
    return sum((function(rows[:, order]) for order in others), function(rows[:, first])) / (1 + len(others))


def by_runs(rows: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
    """The indices of sorted rows, grouped by the lengths of their runs of equal entries."""
    steps = rows[:, 1:] != rows[:, :-1]
    order = np.lexsort(np.packbits(steps, axis=1).T)
    changes = np.flatnonzero((steps[order[1:]] != steps[order[:-1]]).any(axis=1))
    for members in np.split(order, changes + 1):
        ends = [0, *(np.flatnonzero(steps[members[0]]) + 1).tolist(), rows.shape[1]]
        yield tuple(b - a for a, b in itertools.pairwise(ends)), members


def unfolded(atoms: Atoms) -> Atoms:
    """The same channel with each distinct ordering of its posteriors as an atom of its own."""
    if not atoms.symmetric:
        return atoms
    owners, orbits = [], []
    for runs, members in by_runs(atoms.posteriors):
        positions = np.cumsum([0, *runs[:-1]])[shuffles(runs)]
        owners.append(np.repeat(members, len(positions)))
        orbits.append(atoms.posteriors[members][:, positions].reshape(-1, atoms.q))
    owner = np.concatenate(owners)
    sizes = np.bincount(owner)
    weights = np.repeat(atoms.weights / sizes.astype(atoms.weights.dtype), sizes)
    return Atoms(weights, np.concatenate(orbits)[np.argsort(owner, kind="stable")], symmetric=False)
