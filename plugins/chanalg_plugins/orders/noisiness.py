"""Whether A is less noisy than B: whether χ²(rA‖pA) ≥ χ²(rB‖pB) for all laws r and p on the inputs.

χ²(rA‖pA) is the most that (E_r g − E_p g)² / Var_p g can be, over functions g of A's output. So it is enough
that each function f of B's output has a g = Lf with the same mean at every input, and no larger a variance:

    A·L = B,        L·1 = 1,        Lᵀ·diag(pA)·L ⪯ diag(pB).

The last is linear in p, so it holds on a cell if it does at the corners. A degradation is an L ≥ 0. The best
L at a cell's centre is found by least squares, and loses only to second order away from it.
"""

from __future__ import annotations

from collections import Counter
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Real, Verdict
from chanalg.api.toolkit import reduced
from chanalg_plugins.orders import cells
from chanalg_plugins.orders.cells import Pair
from chanalg_plugins.orders.forms import exactly

# Budgets.
_CELL_OVERHEAD = 1000  # in operations, for each corner
_MOST_EXACT_WORK = 3e5  # steps of elimination in Fractions
_MOST_TERMS, _MOST_INTERVALS = 24, 200  # of the exact method at q = 2
_SHORT_DENOMINATOR = 1000  # of a witness that one can read


def refute(pair: Pair, priors: Array | None = None) -> Verdict | None:
    """False, if B keeps more of some small change of one of these priors than A does."""
    priors = cells.probes(len(pair.better)) if priors is None else priors
    better, worse = (_information(matrix, priors) for matrix in pair.floats())
    gaps, directions = np.linalg.eigh(better - worse)
    shares = gaps[:, 0] / (np.einsum("aii->a", better + worse) + np.finfo(float).tiny)
    worst = int(np.argmax(shares < shares.min() / 2))  # the first that is nearly the worst is the plainest
    if not shares[worst] < -pair.rounding:
        return None
    prior, change = priors[worst], directions[worst, :, 0] / np.sqrt(priors[worst])
    change -= change @ prior
    laws = np.array([prior, prior * (1 + change / abs(change).max() / 2)])
    short = np.array([[Fraction(x).limit_denominator(_SHORT_DENOMINATOR) for x in law] for law in laws])
    verdict = _disproof(pair, *short) if short.all() else None
    return _disproof(pair, *exactly(laws)) if verdict is None else verdict


def _information(matrix: Array, priors: Array) -> Array:
    """At each prior p, the quadratic form of χ² in the change of p over √p."""
    outputs = (priors @ matrix)[:, None]
    scaled = np.sqrt(priors)[:, :, None] * (matrix - outputs) / np.sqrt(outputs + np.finfo(float).tiny)
    return scaled @ scaled.transpose(0, 2, 1)


def _disproof(pair: Pair, prior: Array, other: Array) -> Verdict | None:
    prior, other = prior / prior.sum(), other / other.sum()

    def divergence(matrix: Array) -> tuple[Real, float]:
        """χ², and how far rounding may have moved it."""
        if pair.exact:
            return (((other - prior) @ matrix) ** 2 / (prior @ matrix)).sum(), 0
        matrix, change = matrix.astype(float), (other - prior).astype(float)
        moved, outputs = abs(change @ matrix), prior.astype(float) @ matrix
        doubt = 2 * pair.rounding * abs(change) @ matrix
        return (moved**2 / outputs).sum(), (doubt * (2 * moved + doubt) / outputs).sum()

    (kept, doubt), (rival, rival_doubt) = divergence(pair.better), divergence(pair.worse)
    if not rival - kept > doubt + rival_doubt:
        return None
    checked = "checked in rationals" if pair.exact else "the gap exceeds rounding"
    witness = {"p": prior.tolist(), "r": other.tolist(), "χ² after A": kept, "χ² after B": rival}
    reason = f"B keeps more of the χ² divergence of r from p than A does; {checked}"
    return Verdict(False, reason, len(prior), None, witness)


class _Simulator:
    """Finds and checks an L for each cell."""

    def __init__(self, pair: Pair) -> None:
        self.pair, (self.better, self.worse) = pair, pair.floats()
        self._systems: dict[bytes, tuple[Array, Array, Array]] = {}

    def _system(self, excluded: Array) -> tuple[Array, Array, Array]:
        """A's outputs that these inputs never give, independent rows of those, and B's columns in reach."""
        if (key := excluded.tobytes()) not in self._systems:
            usable = np.flatnonzero(~(self.pair.better[excluded] != 0).any(axis=0))
            inputs = np.flatnonzero(~excluded)
            spanned = np.ones(self.worse.shape[1], bool)
            if not self._has_full_rank(self.better[np.ix_(inputs, usable)]):
                inputs, spanned = self._dependent(inputs, usable)
            self._systems[key] = usable, inputs, spanned
        return self._systems[key]

    def _has_full_rank(self, matrix: Array) -> bool:
        q, outputs = matrix.shape
        return outputs >= q > 0 and np.linalg.svd(matrix, compute_uv=False)[-1] > q * self.pair.rounding

    def _dependent(self, inputs: Array, usable: Array) -> tuple[Array, Array]:
        """Only rationals can show that B's rows are related just as A's are."""
        better, worse = self.pair.better[np.ix_(inputs, usable)], self.pair.worse[inputs]
        if not (self.pair.exact and better.size) or len(inputs) * better.size > _MOST_EXACT_WORK:
            return inputs, np.zeros(worse.shape[1], bool)
        relations, rank = reduced(better.T)
        independent = (relations[:rank] != 0).argmax(axis=1)
        return inputs[independent], (relations[:rank].T @ worse[independent] == worse).all(axis=0)

    def simulations(self, batch: Array) -> tuple[Array, Array]:
        """Each cell's L, and a bound on its distance from an exact solution: infinite if there is none.

        An output of B that a corner never gives may be made only from outputs of A that it never gives.
        """
        present = batch > 0
        impossible = ~(present @ (self.pair.worse != 0))
        excluded = impossible.transpose(0, 2, 1) @ present  # for each cell and output of B, those inputs
        roots = np.sqrt(batch.mean(axis=1) @ self.better)
        found = np.zeros((len(batch), self.better.shape[1], self.worse.shape[1]))
        doubts = np.zeros_like(found)
        for pattern in (
            np.unique(excluded.reshape(-1, batch.shape[1]), axis=0) if excluded.any() else excluded[0, :1]
        ):
            usable, inputs, spanned = self._system(pattern)
            wanted = (excluded == pattern).all(axis=2)
            doubts.transpose(0, 2, 1)[wanted & ~spanned] = np.inf
            if not (chosen := np.flatnonzero((wanted := wanted & spanned).any(axis=1))).size:
                continue
            better, worse = self.better[np.ix_(inputs, usable)], self.worse[inputs]
            scales = roots[np.ix_(chosen, usable)]
            inverse = np.linalg.pinv(better / scales[:, None], rcond=0) / scales[:, :, None]
            solution = inverse @ worse
            misfit = abs(better @ solution - worse) + self.pair.rounding * (better @ abs(solution) + worse)
            place, mask = np.ix_(chosen, usable), wanted[chosen, None]
            found[place] += solution * mask
            doubts[place] += 2 * abs(inverse) @ misfit * mask
        # L·1 = 1 defines the likeliest output's column. A constant changes no variance, so it is not checked.
        each, likeliest = np.arange(len(batch)), self._likeliest(batch)
        found[each, :, likeliest] += 1 - found.sum(axis=2)
        doubts[each, :, likeliest] = 0
        return found, doubts

    def _likeliest(self, batch: Array) -> Array:
        return (batch.mean(axis=1) @ self.worse).argmax(axis=1)

    def holds(self, batch: Array) -> Array:
        """Whether the norm of diag(pA)^½·L·diag(pB)^−½ is under 1 at every corner, whatever the rounding."""
        found, doubts = self.simulations(batch)
        solved = np.isfinite(found + doubts).all(axis=(1, 2))
        found[np.arange(len(batch)), :, self._likeliest(batch)] = 0
        left, right = np.sqrt(batch[solved] @ self.better), np.sqrt(batch[solved] @ self.worse)
        scales = left[..., None] / np.where(right > 0, right, np.inf)[:, :, None]
        norms = np.linalg.norm(scales * found[solved, None], 2, axis=(2, 3))
        margins = np.linalg.norm(scales * doubts[solved, None], axis=(2, 3)) + 4 * self.pair.rounding
        solved[solved] = (norms + margins < 1).all(axis=1)
        return solved


def settle(pair: Pair, operations: float) -> Verdict | None:
    q, pair = len(pair.better), pair.distinct()
    (inputs, m), n = pair.better.shape, pair.worse.shape[1]
    simulator = _Simulator(pair)

    def proof(covering: Array) -> Verdict:
        reason = (
            f"on each cell of priors ({len(covering)} in all), a matrix L with A·L = B makes every function "
            "of B's output from A's with no more variance; the margin exceeds rounding"
        )
        matrices = simulator.simulations(covering)[0].reshape(-1, n)
        return Verdict(True, reason, q, None, pair.witness(covering) | {"L": matrices})

    cost = inputs * (m * n * min(m, n) + _CELL_OVERHEAD)
    verdict = cells.cover(pair, simulator.holds, refute, proof, operations / cost)
    return _binary(pair) if verdict is None and inputs == 2 and pair.exact else verdict


def _binary(pair: Pair) -> Verdict | None:
    """A tie at q = 2. The gap in χ², times its denominators, is a polynomial in the odds between two priors.

    An interval is cut at the mediant of its ends, which meets every rational point of contact exactly.
    """
    terms: Counter[tuple[Fraction, ...]] = Counter()
    for sign, matrix in ((1, pair.better), (-1, pair.worse)):
        for column in matrix.T:
            terms[tuple(column / column.sum())] += sign * (column[0] - column[1]) ** 2 / column.sum()
    if len(terms) > _MOST_TERMS:
        return None
    waiting, passed = [np.eye(2, dtype=int).astype(object)], []
    for step in range(_MOST_INTERVALS):
        ends = waiting.pop()
        gap, denominator = np.zeros(1, object), np.ones(1, object)
        for posterior, weight in terms.items():
            linear = ends @ np.array(posterior)
            gap, denominator = (
                np.convolve(gap, linear) + np.r_[weight * denominator, 0],
                np.convolve(denominator, linear),
            )
        signs = gap[gap != 0] > 0
        if signs.all():
            passed += [list(end * Fraction(1, end.sum())) for end in ends]
        else:  # a gap that is negative at an end is sought ever nearer to it
            middle = np.array([1 if signs[0] else 4**step, 1 if signs[-1] else 4**step], object) @ ends
            if (
                verdict := _disproof(pair, middle * Fraction(1), np.array([Fraction(1), Fraction(0)]))
            ) is not None:
                return verdict
            waiting += np.array([ends[0], middle]), np.array([middle, ends[1]])
        if not waiting:
            reason = (
                "between each two corners, the gap in χ² has no negative coefficient; checked in rationals"
            )
            return Verdict(True, reason, 2, None, {"A": pair.better, "B": pair.worse, "corners": passed})
    return None
