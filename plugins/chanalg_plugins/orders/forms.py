"""Bring two lists of atoms to one form, and enclose floats between rational channels."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Unsupported
from chanalg.api.engines import unfolded
from chanalg_plugins.orders.checker import ROUNDING

_MAX_PAIRS = 25_000_000  # a budget of 200 MB a table: the linear programs price every pair at once
_MAX_UNFOLDED = 200_000  # a budget, in entries
_LEAST_WEIGHT = 1e-200  # derived: far below every error, yet a price divided by it does not overflow
_TWIN_ERROR = 1e-13  # derived: some hundreds of roundings
# An enclosure is true for any values of these three. They are about the least that HiGHS resolves.
_REVEALED_WEIGHT, _REVEALED_ENTRY, _ERASED_WEIGHT = 1e-10, 1e-6, 1e-12
_BLUR_MARGIN = 8  # derived: P's and Q's errors, in weight and in posterior, each with a factor of 2 to spare
_MAX_BLUR = 0.25  # a budget: a channel that needs more is too near singular to enclose
exactly: Callable[..., Array] = np.frompyfunc(Fraction, 1, 1)


def _orderings(posterior: Array) -> int:
    return math.factorial(len(posterior)) // math.prod(map(math.factorial, Counter(posterior).values()))


def written_out(atoms: Atoms) -> Atoms:
    if atoms.symmetric and sum(map(_orderings, atoms.posteriors)) * atoms.q > _MAX_UNFOLDED:
        raise Unsupported("the symmetric channel has too many outputs to set beside an asymmetric one")
    return unfolded(atoms)


def folded(atoms: Atoms) -> Atoms:
    """The symmetric form of a channel that is fully symmetric without saying so, such as a typed matrix."""
    if atoms.symmetric:
        return atoms
    orbits: dict[tuple, Counter] = defaultdict(Counter)
    for weight, posterior in zip(atoms.weights, atoms.posteriors.tolist(), strict=True):
        orbits[tuple(sorted(posterior))][tuple(posterior)] += weight
    if any(
        len(set(orbit.values())) > 1 or len(orbit) != _orderings(np.array(key))
        for key, orbit in orbits.items()
    ):
        return atoms
    return Atoms([orbit.total() for orbit in orbits.values()], list(orbits))


def aligned(first: Atoms, second: Atoms) -> tuple[Atoms, Atoms]:
    """Both symmetric, or else both unfolded."""
    left, right = folded(first), folded(second)
    if not (left.symmetric and right.symmetric):
        left, right = written_out(first), written_out(second)
    if left.q > 2 and len(left) * len(right) > _MAX_PAIRS:
        raise Unsupported(f"{len(left):,} by {len(right):,} atoms is over the limit of {_MAX_PAIRS:,} pairs")
    return left, right


def rounded(atoms: Atoms) -> Atoms:
    """The same atoms in floats, with none lost to underflow."""
    return Atoms(atoms.weights.astype(float).clip(_LEAST_WEIGHT), atoms.posteriors, atoms.symmetric)


def twins(first: Atoms, second: Atoms) -> Array | None:
    """For each atom of the first, the atom of the second that equals it to within rounding, if all do."""
    if len(first) != len(second):
        return None
    tables = [np.column_stack([atoms.weights, atoms.posteriors]).astype(float) for atoms in (first, second)]
    left, right = (np.argsort(table @ np.sqrt(np.arange(2, first.q + 3))) for table in tables)
    alike = np.allclose(tables[0][left], tables[1][right], rtol=_TWIN_ERROR, atol=0)
    return right[np.argsort(left)] if alike else None


def enclosure(target: Atoms, source: Atoms, tail: bool, zeros: bool) -> tuple[Atoms, Atoms] | None:
    """Rational channels P⁺ and Q⁻ such that P⁺ ≤ Q⁻ implies P ≤ Q, whatever rounding did to P and Q.

    `tail` says that P may lack outputs of total weight ROUNDING; `zeros`, that no zero of Q is an underflow.
    """
    if target.exact and source.exact:
        return target, source
    if not target.symmetric:
        return None if tail else _blurred(target, source)
    below = source if source.exact else _degraded(source, zeros)
    above = target if target.exact else _upgraded(target, tail, (below.posteriors[:, 1] == 0).any())
    return None if above is None else (above, below)


def _normalized(posteriors: Array) -> Array:
    exact = exactly(posteriors)
    exact[:, 0] = 1 - exact[:, 1:].sum(axis=1)
    return exact


def _upgraded(atoms: Atoms, tail: bool, snap: bool) -> Atoms | None:
    """Round weights up and small entries down; the atom with most uniform mass gives up the excess weight."""
    q, small = atoms.q, atoms.posteriors * (1 - 2 * ROUNDING)
    weights = atoms.weights * (1 + 2 * ROUNDING)
    # If Q can reveal its input, what is too light or too sharp for the solver is best rounded up to that.
    revealed = ((weights < _REVEALED_WEIGHT) | (small[:, 1] < _REVEALED_ENTRY)) & snap
    extra = weights[revealed].sum() * (1 + ROUNDING) + tail * ROUNDING
    atoms = Atoms(np.r_[weights[~revealed], extra], np.vstack([small[~revealed], np.eye(1, q)]))
    hub = int(np.argmax(atoms.weights * atoms.posteriors[:, -1]))
    weights, posteriors = exactly(atoms.weights), _normalized(atoms.posteriors)
    excess = weights.sum() - 1
    likelihood = weights[hub] * posteriors[hub] - excess / q
    if excess < 0 or likelihood[-1] <= 0:
        return None
    weights[hub] -= excess
    posteriors[hub] = likelihood / weights[hub]
    return Atoms(weights, posteriors)


def _degraded(atoms: Atoms, zeros: bool) -> Atoms:
    """Round weights down, erasing the rest, and flatten each posterior until every partial sum has fallen."""
    atoms = Atoms(np.where(atoms.weights > _ERASED_WEIGHT, atoms.weights, 0), atoms.posteriors)
    support = (atoms.posteriors > 0) | (not zeros)
    sizes = support.sum(axis=1, keepdims=True)
    lead = np.cumsum(atoms.posteriors - support / sizes, axis=1)
    lead = np.where(np.arange(1, atoms.q + 1) < sizes, lead, 1).min(axis=1, keepdims=True)
    blur = 2 * ROUNDING / lead.clip(2 * ROUNDING)
    # The sums fall by twice what is needed, which covers the rounding here. A flat row is made exact.
    posteriors, flat = _normalized((1 - blur) * atoms.posteriors + blur * support / sizes), blur[:, 0] == 1
    posteriors[flat] = exactly(support[flat].astype(int).astype(object)) / sizes[flat].astype(object)
    weights = exactly(atoms.weights * (1 - 2 * ROUNDING))
    return Atoms([*weights, 1 - weights.sum()], [*posteriors, [Fraction(1, atoms.q)] * atoms.q])


def _balanced(atoms: Atoms) -> Atoms:
    """The nearest rational channel: the largest entry of each input's row makes its sum exactly 1."""
    if atoms.exact:
        return atoms
    likelihoods = exactly(atoms.weights[:, None] * atoms.posteriors)
    likelihoods[likelihoods.argmax(axis=0), range(atoms.q)] += Fraction(1, atoms.q) - likelihoods.sum(axis=0)
    weights = likelihoods.sum(axis=1)
    return Atoms(weights, likelihoods / weights[:, None], symmetric=False)


def _blurred(target: Atoms, source: Atoms) -> tuple[Atoms, Atoms] | None:
    """Replace Q's output by an independent one with probability σ, so that every γ_ab ≥ σ·p_a·r_b.

    With G = E ρρᵀ, adding r_b·⟨ρ_b, G⁻¹e⟩ to γ_ab then cancels any small error e in atom a.
    """
    both = np.vstack([target.posteriors, source.posteriors]).astype(float)
    distinct = np.unique(both, axis=1)[len(target) :]  # inputs that neither channel tells apart count once
    least = np.linalg.eigvalsh(distinct.T * source.weights.astype(float) @ distinct)[0]
    error = _BLUR_MARGIN * ROUNDING * source.q
    if error > _MAX_BLUR * least:
        return None
    blur = Fraction(1, 2 ** int(math.log2(least / error)))  # σ: the power of 2 just above error / least
    source = _balanced(source)
    return _balanced(target), Atoms(source.weights, (1 - blur) * source.posteriors + blur / source.q, False)
