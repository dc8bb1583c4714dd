"""The accuracy that the tree predicts: 1 − Pe of the fixed point of BP on a Poisson tree."""

import attrs
import numpy as np
from scipy.cluster.vq import kmeans2

import chanalg
from chanalg.api import Number

_TOLERANCE = 1e-3
_ATOMS = 24  # a survey with more distinct posteriors than this has them merged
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
    atoms, counts = np.unique(np.rint(rows * _GRAIN), axis=0, return_counts=True)
    if len(atoms) > _ATOMS:
        # Merging loses information to second order in the Hellinger distance, so cluster in that metric.
        cells = kmeans2(np.sqrt(rows), np.sqrt(atoms[:: -(-len(atoms) // _ATOMS)] / _GRAIN), iter=30)[1]
        cells, counts = np.unique(cells, return_inverse=True, return_counts=True)[1:]
        atoms = np.rint(np.array([np.bincount(cells, column) / counts for column in rows.T]).T * _GRAIN)
    if (atoms[:, 0] == atoms[:, -1]).all():
        return "Trivial"
    terms = (
        f"{count}/{len(rows)} * FSC({', '.join(f'{part}/{sum(atom)}' for part in atom)})"
        for count, atom in zip(counts, atoms.astype(int).tolist(), strict=True)
    )
    return " + ".join(terms)
