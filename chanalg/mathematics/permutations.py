"""Writing out the permutations that a symmetric channel's rows stand for."""

from __future__ import annotations

import itertools
from collections.abc import Callable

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


def unfolded(atoms: Atoms) -> Atoms:
    """The same channel with each distinct ordering of its posteriors as an atom of its own."""
    if not atoms.symmetric:
        return atoms
    orbits = []
    for posterior in atoms.posteriors:
        levels, runs = zip(
            *((level, len(list(run))) for level, run in itertools.groupby(posterior)), strict=True
        )
        orbits.append(np.array(levels, posterior.dtype)[shuffles(runs)])
    sizes = [len(orbit) for orbit in orbits]
    return Atoms(np.repeat(atoms.weights / sizes, sizes), np.concatenate(orbits), symmetric=False)
