"""The simulation program by an interior-point method, for hundreds of atoms or more.

The simplex method stalls there, because nearly every constraint is tight. Here each atom of P gives one q × q
block of the normal equations; eliminating the blocks leaves one dense system with a row for each atom of Q.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
import scipy.sparse as sparse

from chanalg.api import Array, Atoms, progress
from chanalg_plugins.orders.checker import features
from chanalg_plugins.orders.program import Plan, best_pairs, neighbours

# Every plan is checked, so these constants decide only the speed, and when the simplex method takes over.
_MAX_ROUNDS, _MAX_STEPS = 8, 45  # budgets
_NEIGHBOURS, _STRANGERS, _NEW_PAIRS = 8, 6, 5  # budgets: near, random and generated pairs for each atom
_ZERO = 1e-12  # a cost or a score below this is rounding
_FEASIBLE = 1e-9  # the largest residual of a row in a plan
_CLEAR_GAP = 0.02  # a duality gap within this share of the cost shows that the cost is not 0
_START = 0.2  # each variable's first value: the share that each of a few pairs gives to an atom
_STEP = 0.995  # the customary share of the way to the boundary
_BLOCK_RIDGE, _SCHUR_RIDGE = 1e-14, 1e-13  # derived: just above rounding, to keep the systems definite


def plans(target: Atoms, source: Atoms, extra: Array, reserve: Array, room: float) -> Iterator[Plan]:
    """Better and better plans for Simulation's program, with its room t fixed."""
    p, r, supply = target.weights, source.weights, features(source)
    (n, q), m = target.posteriors.shape, len(source)
    right = np.r_[(features(target) + room * extra).ravel(), 1 - room * reserve]
    shortfalls = sparse.kron(sparse.eye(n), np.ones((q, 1)) if target.symmetric else np.eye(q))
    slacks = sparse.block_diag([sparse.hstack([shortfalls, -sparse.eye(n * q)]), sparse.eye(m)])
    costs = np.r_[n * np.repeat(p, shortfalls.shape[1] // n), np.zeros(n * q + m)]
    held = np.zeros((n, m), bool)
    held[neighbours(target, source, _NEIGHBOURS)] = True
    generator, count = np.random.default_rng(0), _STRANGERS * max(n, m)
    held[generator.permutation(count) % n, np.arange(count) % m] = True
    for _ in range(_MAX_ROUNDS):
        a, b = np.nonzero(held)
        unit = np.minimum(p[a], r[b])
        entries = np.c_[(unit / p[a])[:, None] * supply[b], unit / r[b]]
        rows = np.c_[q * a[:, None] + np.arange(q), n * q + b]
        pairs = sparse.csc_array(
            (entries.ravel(), rows.ravel(), (q + 1) * np.arange(len(a) + 1)), (n * q + m, len(a))
        )
        matrix = sparse.hstack([slacks, pairs], format="csr")
        x, y = _minimize(matrix, right, np.r_[costs, np.zeros(len(a))], n, q)
        prices = y[: n * q].reshape(n, q).clip(0) / (n * p[:, None])
        yield Plan(a, b, x[len(costs) :] * unit, prices, costs @ x[: len(costs)] / n, room)
        scores = prices @ supply.T + y[n * q :] / (n * r)
        scores[held] = 0
        new = best_pairs(scores, _NEW_PAIRS, _ZERO)
        if not len(new[0]):
            return
        held[new] = True


def _normal_solver(matrix: sparse.csr_array, scaling: Array, n: int, q: int) -> Callable[[Array], Array]:
    """v ↦ (A·D·Aᵀ)⁻¹·v, by the Schur complement of the blocks."""
    top, bottom = matrix[: n * q], matrix[n * q :]
    weighted = top * scaling
    blocks = sparse.bsr_array(weighted @ top.T, blocksize=(q, q))
    blocks.data = np.linalg.inv(blocks.data * (1 + _BLOCK_RIDGE * np.eye(q)))
    inverse, across = blocks.tocsr(), (weighted @ bottom.T).tocsr()
    schur = -(across.T @ (inverse @ across)).toarray()
    schur[np.diag_indices_from(schur)] += (bottom * bottom) @ scaling * (1 + _SCHUR_RIDGE)
    factor = scipy.linalg.cho_factor(schur.T, overwrite_a=True, check_finite=False)

    def solve(v: Array) -> Array:
        lower = scipy.linalg.cho_solve(
            factor, v[n * q :] - across.T @ (inverse @ v[: n * q]), check_finite=False
        )
        return np.r_[inverse @ (v[: n * q] - across @ lower), lower]

    return solve


def _reach(values: Array, change: Array) -> float:
    return 1 / max(1, (-change / values).max())


def _minimize(matrix: sparse.csr_array, right: Array, costs: Array, n: int, q: int) -> tuple[Array, Array]:
    """Mehrotra's method for min c·x with A·x = b, x ≥ 0. It stops once the minimum is clearly not 0."""
    matrix = sparse.csr_array(matrix)
    x, z, y = np.full(len(costs), _START), np.ones(len(costs)), np.zeros(len(right))
    for _ in range(_MAX_STEPS):
        progress.report("coupling the channels")
        primal, dual = right - matrix @ x, costs - matrix.T @ y - z
        cost, gap = costs @ x, x @ z
        if abs(primal).max() < _FEASIBLE and (cost < n * _ZERO or gap < _CLEAR_GAP * cost):
            break
        try:
            solve = _normal_solver(matrix, x / z, n, q)
        except np.linalg.LinAlgError:
            break
        aim = -x * z
        for _ in ("predictor", "corrector"):
            dy = solve(primal - matrix @ ((aim - x * dual) / z))
            dz = dual - matrix.T @ dy
            dx = (aim - x * dz) / z
            forward, backward = _reach(x, dx), _reach(z, dz)
            gap_after = (x + forward * dx) @ (z + backward * dz)
            centring = (gap_after / gap) ** 3  # Mehrotra's rule
            aim = centring * gap / len(x) - x * z - dx * dz
        x, y, z = x + _STEP * forward * dx, y + _STEP * backward * dy, z + _STEP * backward * dz
    return x, y
