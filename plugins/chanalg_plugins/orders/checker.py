"""Verify a certificate of P ≤ Q, or of its failure. This file trusts no solver and uses none.

Both channels are Atoms of one kind: symmetric, with sorted posteriors, or not.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Real

ROUNDING = 1e-10  # the relative error allowed in each weight and posterior that is held as a float
_CLEAR_LOSS = 1e-12  # derived: above the rounding of ⟨c, π⟩ for any q up to 1024, relative to the largest c

Coupling = list[tuple[int, int, Fraction]]  # (atom of P, atom of Q, mass)
Term = tuple[Fraction, tuple[list[int], int]]  # a mass times a vector of numerators over a denominator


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
    supply = [_whole_features(posterior, source.symmetric) for posterior in source.posteriors.tolist()]
    sent: list[list[Term]] = [[] for _ in range(len(source))]
    received: list[list[Term]] = [[] for _ in range(len(target))]
    for a, b, mass in coupling:
        if not (isinstance(mass, Fraction) and mass.numerator >= 0):
            return False
        sent[b].append((mass, ([1], 1)))
        received[a].append((mass, supply[b]))
    if any(
        _surplus(terms, (weight, ([1], 1))) != [0] for terms, weight in zip(sent, source.weights, strict=True)
    ):
        return False
    for terms, weight, posterior in zip(received, target.weights, target.posteriors.tolist(), strict=True):
        surplus = _surplus(terms, (weight, _whole_features(posterior, target.symmetric)))
        if min(surplus) < 0 or (surplus[-1] if target.symmetric else any(surplus)):
            return False
    return True


def _whole_features(posterior: list[Fraction], symmetric: bool) -> tuple[list[int], int]:
    """A posterior's features, as numerators and their denominator: integers add far faster than Fractions."""
    denominator = math.lcm(*[entry.denominator for entry in posterior])
    numerators = [entry.numerator * (denominator // entry.denominator) for entry in posterior]
    return list(itertools.accumulate(numerators)) if symmetric else numerators, denominator


def _surplus(terms: list[Term], demand: Term) -> list[int]:
    """A positive multiple of the sum of the terms, less the demand."""
    weight, (numerators, denominator) = demand
    common = weight.denominator * denominator
    total = [-weight.numerator * numerator for numerator in numerators]
    for mass, (numerators, denominator) in terms:
        denominator *= mass.denominator
        shared = math.gcd(common, denominator)
        old, new = denominator // shared, mass.numerator * (common // shared)
        total = [old * held + new * added for held, added in zip(total, numerators, strict=True)]
        common *= old
    return total


def spans(target: Atoms, source: Atoms, inverse: Array) -> bool:
    """Whether each posterior of P is a mixture of Q's q posteriors, whatever rounding did to them.

    `inverse` is nearly that of their matrix ρ. Both channels have a uniform mean, so the weights then fit.
    """
    if target.symmetric or source.symmetric:
        return False
    wanted, basis = target.posteriors.astype(float), source.posteriors.astype(float)
    shares = wanted @ inverse
    defect = abs(np.eye(source.q) - basis @ inverse) + 2 * ROUNDING * basis @ abs(inverse)
    residual = abs(wanted - shares @ basis) + 2 * ROUNDING * (wanted + abs(shares) @ basis)
    # The true shares differ by residual·ρ⁻¹, and with so small a defect ρ⁻¹ is at most twice this inverse.
    doubt = 2 * abs(inverse).max() * residual.sum(axis=1, keepdims=True)
    return bool(defect.sum(axis=0).max() <= 1 / 2 and (shares >= doubt).all())


def expectation(atoms: Atoms, payoffs: Array) -> Real:
    """The mean of the convex function φ(π) = max over rows c of ⟨c, π⟩; exact for exact atoms."""
    rows = payoffs.astype(float)
    values = atoms.posteriors.astype(float) @ rows.T
    best = values.max(axis=1)
    if not atoms.exact:
        return float(atoms.weights @ best)
    contenders = values >= best[:, None] - _CLEAR_LOSS * np.abs(rows).max()  # floats only rule out losers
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
