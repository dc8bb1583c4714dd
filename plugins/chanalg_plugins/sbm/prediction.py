"""The accuracy that the tree predicts: 1 − Pe of the fixed point of BP on a Poisson tree."""

import attrs
import numpy as np
from scipy.cluster.vq import kmeans2, vq

import chanalg
from chanalg.api import Number

_TOLERANCE = 1e-3
_ATOMS = 24  # a survey with more distinct posteriors than this has them merged
_SAMPLE = 20_000  # rows on which the centres of the merged atoms are found
_GRAIN = 10**6  # the language takes exact fractions


def tree_accuracy(q: int, d: float, lam: float, side: np.ndarray | None, informed: bool) -> Number:
    """BP's limit from Id if it had an informative start (Theorem 5), else from Trivial (Theorem 4)."""
    if side is not None and (np.count_nonzero(side, axis=1) == 1).all():
        return Number(1, 0, "exact", q)
    survey = "Trivial" if side is None else _survey(side)
    if survey == "Trivial" and not informed:
        return Number(1 / q, 0, "exact", q)
    text = f"1 - Pe(fix(BP(lam, Pois(d), survey={survey}), start={'Id' if informed else 'Trivial'}))"
    result = chanalg.evaluate(text, q=q, tol=_TOLERANCE, lam=lam, d=d)
    assert isinstance(result, Number)
    return attrs.evolve(result, details={})


def _survey(likelihoods: np.ndarray) -> str:
    """The symmetric channel whose posteriors have the law of these rows, as an expression."""
    rows = np.sort(likelihoods / likelihoods.sum(axis=1, keepdims=True, dtype=float))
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
    if (atoms[:, 0] == atoms[:, -1]).all():
        return "Trivial"
    terms = (
        f"{count}/{len(rows)} * FSC({', '.join(f'{part}/{sum(atom)}' for part in atom)})"
        for count, atom in zip(counts, atoms.astype(int).tolist(), strict=True)
    )
    return " + ".join(terms)
