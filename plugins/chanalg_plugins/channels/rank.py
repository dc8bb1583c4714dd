"""Full rank (Definition 37) and the largest Potts channel below a square one (Lemma 39)."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Evaluator, InputError, Node, Number, Unsupported, Verdict, build
from chanalg.api.engines import Compose
from chanalg.api.toolkit import reduced

_MAX_EXACT_WORK = 3e5  # steps of elimination in Fractions; more is done in floats
_EPSILON = 2.0**-52
_ATOMS_AN_INPUT = 50  # in the degradation whose rank is tried: a budget
_RANK_MARGIN = 1e4  # times q·ε, the order of an SVD's rounding: a safety factor
_ZERO_MARGIN, _INVERSE_MARGIN = 100, 16  # times q²·ε, that of an inverse's: safety factors


def full_rank(evaluator: Evaluator, channel: Node) -> Verdict:
    q = channel.q
    if channel.symmetric:
        # The rows' differences span an irreducible representation of the permutations: all of it, or nothing.
        signal = evaluator.using(prior=None).measure("chi2", channel)
        value = True if signal.value > signal.error else False if signal.exact == 0 else None
        state = {True: "not Trivial", False: "Trivial", None: "Trivial within the error"}[value]
        return Verdict(
            value, f"a symmetric channel has full rank unless it is Trivial, and this is {state}", q
        )
    if isinstance(channel, Compose) and _of_matrix(build.kernel_of(channel.right).matrix).value is False:
        return Verdict(False, f"it sees its input through a kernel of rank under {q}", q)
    if (matrix := _listed(evaluator, channel)) is not None:
        return _of_matrix(matrix)
    try:
        found = _of_matrix(matrix_of(evaluator.bracket(channel, _ATOMS_AN_INPUT * q)[0]))
    except Unsupported:
        return Verdict(None, "its outputs are too many to list, and no engine degrades it", q)
    if found.value:
        return Verdict(True, f"a degradation of it already has rank {q}", q, found.margin)
    return Verdict(None, "its outputs are too many to list, and a degradation of it has a lower rank", q)


def largest_potts(evaluator: Evaluator, channel: Node) -> Number:
    """R = U⁻¹·Potts(λ) = λ·U⁻¹ + (1 − λ)/q is stochastic up to λ = 1/(1 − q·min U⁻¹)."""
    q = channel.q
    matrix = _listed(evaluator, channel)
    if matrix is None or matrix.shape[1] > q:
        hint = "for any other channel A, use threshold(λ ↦ Potts(λ) ≤ A, 0, 1)"
        raise InputError(f"Lemma 39 is about a matrix with at most {q} outputs", hint=hint)
    rank = _of_matrix(matrix)
    if rank.value is False:
        return Number(0, 0, "exact", q, exact=Fraction(0), details={"reason": rank.reason})
    if rank.value is None:
        return Number(0, _ZERO_MARGIN * q * q * _EPSILON, "exact", q, details={"reason": rank.reason})
    exact = matrix.dtype == object and q**3 <= _MAX_EXACT_WORK
    if exact:
        inverse = reduced(np.hstack([matrix, np.eye(q, dtype=int)]))[0][:, q:]
    else:
        inverse = np.linalg.inv(matrix.astype(float))
    strength = 1 / (1 - q * inverse.min())
    details = {"R": np.maximum(strength * inverse + (1 - strength) / q, 0)}
    if exact:
        return Number(strength, 0, "exact", q, exact=strength, details=details)
    # An entry of the inverse is uncertain by about ε·‖U⁻¹‖², and dλ = q·λ² times that.
    error = _INVERSE_MARGIN * q * q * _EPSILON * (strength * np.abs(inverse).sum(axis=1).max()) ** 2
    return Number(strength, error, "exact", q, details=details)


def _listed(evaluator: Evaluator, channel: Node) -> Array | None:
    """The matrix of a kernel, or of an asymmetric channel with few outputs."""
    if build.is_kernel(channel):
        matrix = build.kernel_of(channel).matrix
        return matrix[:, matrix.any(axis=0)]
    atoms = evaluator.exact_atoms(channel)
    return None if atoms is None or atoms.symmetric else matrix_of(atoms)


def matrix_of(atoms: Atoms) -> Array:
    """With inputs as rows, from atoms that are written out."""
    return atoms.q * atoms.weights * atoms.posteriors.T


def _of_matrix(matrix: Array) -> Verdict:
    q, outputs = matrix.shape
    if outputs < q:
        return Verdict(False, f"it has {outputs} outputs, fewer than its {q} inputs", q)
    if len(set(map(tuple, matrix.tolist()))) < q:
        return Verdict(False, "two of its rows are equal", q)
    least = float(np.linalg.svd(matrix.astype(float), compute_uv=False)[-1])
    if least > _RANK_MARGIN * q * _EPSILON:
        return Verdict(True, f"its rank is {q}, and its least singular value is {least:.3g}", q, least)
    if matrix.dtype != object or q * matrix.size > _MAX_EXACT_WORK:
        return Verdict(None, f"its least singular value, {least:.1g}, is within rounding of 0", q, least)
    rank = reduced(matrix)[1]
    return Verdict(rank == q, f"its rank is {rank}, in exact arithmetic", q)
