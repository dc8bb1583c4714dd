"""Verify a certificate of P ≤ Q, or of its failure. This file trusts no solver and uses none.

Both channels are Atoms of one kind: symmetric, with sorted posteriors, or not.
"""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Real

ROUNDING = 1e-10  # the relative error allowed in each weight and posterior that is held as a float

Coupling = list[tuple[int, int, Fraction]]  # (atom of P, atom of Q, mass)


def features(atoms: Atoms) -> Array:
    """What a coupling must deliver: sums of the k largest entries if symmetric, else the entries."""
    return np.cumsum(atoms.posteriors, axis=1) if atoms.symmetric else atoms.posteriors


def payoffs(prices: Array, symmetric: bool) -> Array:
    """Linear functions of the features, rewritten as linear functions of the posterior."""
    return np.cumsum(prices[:, ::-1], axis=1)[:, ::-1] if symmetric else prices


def couples(target: Atoms, source: Atoms, coupling: Iterable[tuple[int, int, Fraction]]) -> bool:
    """Whether this coupling shows that target ≤ source, in rational arithmetic.

    Its marginals must be the two lists of weights, and the mean of the posteriors sent to each atom must
    majorize that atom (Proposition 10). Without symmetry the mean must equal it: a martingale coupling.
    """
    if not (target.exact and source.exact and target.symmetric == source.symmetric):
        return False
    sent = np.zeros(len(source), object)
    received = np.zeros(target.posteriors.shape, object)
    supply = features(source)
    for a, b, mass in coupling:
        if not (isinstance(mass, Fraction) and mass >= 0):
            return False
        sent[b] += mass
        received[a] += supply[b] * mass
    surplus = received - target.weights[:, None] * features(target)
    balanced = surplus[:, -1] if target.symmetric else surplus
    return bool((sent == source.weights).all() and (surplus >= 0).all() and (balanced == 0).all())


def expectation(atoms: Atoms, payoffs: Array) -> Real:
    """The mean of the convex function φ(π) = max over rows c of ⟨c, π⟩; exact for exact atoms."""
    rows = payoffs.astype(float)
    values = atoms.posteriors.astype(float) @ rows.T
    best = values.max(axis=1)
    if not atoms.exact:
        return float(atoms.weights @ best)
    contenders = values >= best[:, None] - 1e-12 * np.abs(rows).max()  # floats only rule out clear losers
    return sum(
        weight * max(payoffs[near] @ posterior)
        for weight, posterior, near in zip(atoms.weights, atoms.posteriors, contenders, strict=True)
    )


def separates(target: Atoms, source: Atoms, payoffs: Array) -> tuple[Real, Real] | None:
    """The two means of φ, if they show that target ≤ source is false: degrading never raises a convex mean.

    `payoffs` holds Fractions. On sorted posteriors φ is convex only if every row decreases.
    """
    if target.symmetric != source.symmetric or (target.symmetric and (np.diff(payoffs, axis=1) > 0).any()):
        return None
    above, below = expectation(target, payoffs), expectation(source, payoffs)
    doubt = 0 if target.exact and source.exact else 4 * ROUNDING * float(np.abs(payoffs).max())
    return (above, below) if above - below > doubt else None
