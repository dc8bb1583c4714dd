"""Cells of the simplex of priors, for claims that must hold at every prior.

A cell is the q × q array of its corners, and cells come in batches.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chanalg.api import Array, Verdict, progress
from chanalg_plugins.orders import checker

_RATIONAL_ROUNDING = 1e-14  # derived: some tens of roundings
# Budgets.
_LEAST_BATCH = 16  # fewer cells cost no less than this many
_MOST_ROUNDS = 150
_NEARNESSES = 10.0 ** -np.arange(1, 13)  # to a corner or an edge, of the priors that are tried first
_INSIDE = 1e-9
_MOST_PROBED_Q = 8  # for edges too


class Pair(NamedTuple):
    """Two channels as matrices with inputs as rows, in Fractions if they are rational."""

    better: Array
    worse: Array
    symmetric: bool

    @property
    def exact(self) -> bool:
        return self.better.dtype == self.worse.dtype == object

    @property
    def rounding(self) -> float:
        """The relative error of an entry, once it is a float."""
        return _RATIONAL_ROUNDING if self.exact else checker.ROUNDING

    def floats(self) -> tuple[Array, Array]:
        return self.better.astype(float), self.worse.astype(float)

    def witness(self, covering: Array) -> dict[str, Array]:
        return {"A": self.better, "B": self.worse, "corners": covering.reshape(-1, len(self.better))}

    def distinct(self) -> Pair:
        """Inputs that neither channel tells apart count once. A symmetric pair keeps them all."""
        if self.symmetric:
            return self
        rows = {tuple(row): x for x, row in enumerate(np.hstack([self.better, self.worse]).tolist())}
        kept = sorted(rows.values())
        return Pair(self.better[kept], self.worse[kept], self.symmetric)


def whole(q: int, symmetric: bool) -> Array:
    """One cell for all priors or, up to symmetry, for the decreasing ones."""
    return (np.tri(q) / np.arange(1, q + 1)[:, None] if symmetric else np.eye(q))[None]


def probes(q: int) -> Array:
    """Priors at which an order is likeliest to fail: the uniform one, and those near corners and edges."""
    corners = np.eye(q)
    if 2 < q <= _MOST_PROBED_Q:
        first, second = np.triu_indices(q, 1)
        corners = np.vstack([corners, (corners[first] + corners[second]) / 2])
    shares = _NEARNESSES[:, None, None]
    return np.vstack([np.full(q, 1 / q), ((1 - shares) * corners + shares / q).reshape(-1, q)])


def squared_lengths(cells: Array) -> Array:
    return ((cells[:, :, None] - cells[:, None]) ** 2).sum(axis=3)


def refined(
    cells: Array, lengths: Callable[[Array], Array] = squared_lengths, least: int = _LEAST_BATCH
) -> Array:
    """Each cell cut across its longest edge, and again while they are few."""
    while len(cells):
        each = np.arange(len(cells))
        first, second = np.divmod(lengths(cells).reshape(len(cells), -1).argmax(axis=1), cells.shape[1])
        left, right = cells.copy(), cells.copy()
        left[each, first] = right[each, second] = (cells[each, first] + cells[each, second]) / 2
        cells = np.concatenate([left, right])
        if len(cells) >= least:
            break
    return cells


def _samples(cells: Array) -> Array:
    """The centres, and the corners moved just inside, since an order may fail only on a face."""
    centres = cells.mean(axis=1, keepdims=True)
    return np.vstack([centres[:, 0], *(cells + _INSIDE * (centres - cells)).transpose(1, 0, 2)])


def cover(
    pair: Pair,
    holds: Callable[[Array], Array],
    refute: Callable[[Pair, Array], Verdict | None],
    proof: Callable[[Array], Verdict],
    most: float,
) -> Verdict | None:
    """The `proof` from cells on which a claim `holds`, or its refutation; None after `most` cells."""
    cells, passed = whole(len(pair.better), pair.symmetric), []
    for _ in range(_MOST_ROUNDS):
        if (most := most - len(cells)) < 0:
            break
        progress.report("covering the priors")
        good = holds(cells)
        passed.append(cells[good])
        if good.all():
            return proof(np.concatenate(passed))
        if (verdict := refute(pair, _samples(cells[~good]))) is not None:
            return verdict
        cells = refined(cells[~good])
    return None
