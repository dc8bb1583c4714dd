"""The accuracy that the tree predicts: 1 − Pe of the fixed point of BP on a Poisson tree."""

from typing import Any, NamedTuple

import attrs
import numpy as np
from scipy.cluster.vq import kmeans2, vq

import chanalg
from chanalg.api import Number
from chanalg_plugins.sbm.labels import is_symmetric
from chanalg_plugins.sbm.model import Counts, poisson_mean

_TOLERANCE = 1e-3
_ATOMS = 24  # a survey with more distinct posteriors than this has them merged
_SAMPLE = 20_000  # rows on which the centres of the merged atoms are found
_GRAIN = 10**6  # the language takes exact fractions


class Tree(NamedTuple):
    """A block model's tree: a map of the language that still needs its survey, and the names in it."""

    template: str
    names: dict[str, Any]
    prior: np.ndarray
    grows: bool  # whether it is known to be above Kesten–Stigum

    @classmethod
    def symmetric(cls, q: int, d: float, lam: float) -> "Tree":
        return cls("BP(lam, Pois(d), {})", {"lam": lam, "d": d}, np.full(q, 1 / q), d * lam**2 > 1)

    @classmethod
    def counted(cls, counts: Counts) -> "Tree":
        """The model that gives these counts. Each group has the isolated nodes that its degree implies."""
        linked, volumes = counts.moments[:2] + 0.5  # so that no group is empty
        sizes = volumes / poisson_mean(volumes / linked)
        affinities = (counts.ends + counts.ends.T) / 2 * sizes.sum() / np.outer(sizes, sizes)
        prior = sizes / sizes.sum()
        return cls("SBM(affinities, {})", {"affinities": affinities, "prior": prior}, prior, False)


def accuracy_on(tree: Tree, side: np.ndarray | None, informed: bool) -> Number:
    """BP's limit from Id if it had an informative start (Theorem 5), else from Trivial (Theorem 4)."""
    q, informed = len(tree.prior), informed or tree.grows
    if q == 1 or (side is not None and (np.count_nonzero(side, axis=1) == 1).all()):
        return Number(1, 0, "exact", q)
    survey = "Trivial" if side is None else _survey(side, tree.prior)
    if survey == "Trivial" and not informed and "prior" not in tree.names:
        return Number(1 / q, 0, "exact", q)
    text = f"1 - Pe(fix({tree.template.format(survey)}, start={'Id' if informed else 'Trivial'}))"
    result = chanalg.evaluate(text, q=q, tol=_TOLERANCE, **tree.names)
    assert isinstance(result, Number)
    return attrs.evolve(result, details={})


def _survey(likelihoods: np.ndarray, prior: np.ndarray) -> str:
    """The channel whose outputs, under the prior, have the law of these rows, as an expression."""
    rows = likelihoods / likelihoods.sum(axis=1, keepdims=True, dtype=float)
    symmetric = np.ptp(prior) == 0 and is_symmetric(likelihoods)
    atoms, counts = _merged(np.sort(rows) if symmetric else rows)
    if not np.ptp(atoms, axis=1).any():
        return "Trivial"
    if not symmetric:
        chances = atoms.T * counts / (atoms @ prior)
        never_seen = ~chances.any(axis=1)
        return f"Counts({np.column_stack([chances, never_seen]).tolist()})"
    terms = (
        f"{count}/{len(rows)} * FSC({', '.join(f'{part}/{sum(atom)}' for part in atom)})"
        for count, atom in zip(counts, atoms.astype(int).tolist(), strict=True)
    )
    return " + ".join(terms)


def _merged(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A few distinct rows, in whole grains, and how many each stands for."""
    rounded = np.rint(rows * _GRAIN)
    rounded = rounded[np.lexsort(rounded.T[::-1])]  # np.unique is many times slower on rows
    firsts = np.flatnonzero(np.diff(rounded, axis=0, prepend=-1).any(axis=1))
    atoms, counts = rounded[firsts], np.diff(firsts, append=len(rows))
    if len(atoms) > _ATOMS:
        # Merging loses information to second order in the Hellinger distance, so cluster in that metric.
        points, seeds = np.sqrt(rows), np.sqrt(atoms[:: -(-len(atoms) // _ATOMS)] / _GRAIN)
        sample = np.concatenate([seeds, points[:: -(-len(points) // _SAMPLE)]])
        cells = vq(points, kmeans2(sample, seeds, iter=30)[0])[0]
        cells, counts = np.unique(cells, return_inverse=True, return_counts=True)[1:]
        atoms = np.rint(np.array([np.bincount(cells, column) / counts for column in rows.T]).T * _GRAIN)
    return atoms, counts
