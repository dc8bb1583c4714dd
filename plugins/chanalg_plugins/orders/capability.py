"""Whether A is more capable than B: whether I(p; A) ≥ I(p; B) at every prior p.

Information is concave in p, so on a cell A's lies above its chord, and B's below a tangent.

At a certain input x both are 0. There B's tangent is taken at x itself, but for outputs that x never gives.
At the share t of the way from x to a prior v, those add t·(their part at v) + t·log(1/t)·(their chance at v).
So it is enough that the chord lies above the tangent at the cell's other corners, and that no input is
likelier to rule x out through B than through A.
"""

from __future__ import annotations

import numpy as np

from chanalg.api import Array, Verdict
from chanalg_plugins.orders import cells
from chanalg_plugins.orders.cells import Pair

_CELL_OVERHEAD = 100  # a budget, in operations, for each corner
_COST_OF_ENTRY = 10  # likewise, for a logarithm
_STARTS, _DESCENT_STEPS, _LONGEST = 32, 40, 4  # budgets of the search for a prior that refutes
_LEAST_INFORMATION = 1e-12  # derived: less is mostly rounding
_TINY = np.finfo(float).tiny


def _tangents(matrix: Array, priors: Array, outputs: Array) -> Array:
    """Σ p_x·W_xy·log(W_xy/τ_y) + Σ (τ − pW) for the weights τ of the outputs: I(p) if τ = pW, else more."""
    own = (matrix * np.log(np.maximum(matrix, _TINY))).sum(axis=1)
    chances = priors @ matrix
    return priors @ own + (outputs - chances - chances * np.log(np.maximum(outputs, _TINY))).sum(axis=-1)


def _information(matrix: Array, priors: Array) -> Array:
    return _tangents(matrix, priors, priors @ matrix)


def _doubt(pair: Pair) -> float:
    """Each sum above is of about the size of an output's entropy."""
    return pair.rounding * (2 + np.log(pair.better.size * pair.worse.size))


def _ruling_out(pair: Pair) -> tuple[Array, Array]:
    """For each channel, the chance that the input x′ rules x out, at [x, x′]."""
    better, worse = (
        (m == 0).astype(int) @ m.T if (m == 0).any() else np.zeros((len(m), len(m)), int) for m in pair[:2]
    )
    return better, worse


def _descended(better: Array, worse: Array, priors: Array) -> Array:
    """The priors on the way down I(p; A)/I(p; B) from these, by steps in log p that adapt their length."""

    def ratios_and_slopes(priors: Array) -> tuple[Array, Array]:
        kept, rival = (_tangents(m, np.eye(len(m)), (priors @ m)[:, None]) for m in (better, worse))
        ratios = (priors * kept).sum(axis=1) / np.maximum((priors * rival).sum(axis=1), _LEAST_INFORMATION)
        slopes = kept - ratios[:, None] * rival
        return ratios, slopes - slopes.min(axis=1, keepdims=True)

    visited, lengths = [priors], np.ones((len(priors), 1))
    ratios, slopes = ratios_and_slopes(priors)
    for _ in range(_DESCENT_STEPS):
        moved = priors * np.exp(-lengths * slopes / (slopes.max(axis=1, keepdims=True) + _TINY))
        moved /= moved.sum(axis=1, keepdims=True)
        new_ratios, new_slopes = ratios_and_slopes(moved)
        fell = (new_ratios < ratios)[:, None]
        priors, slopes = np.where(fell, moved, priors), np.where(fell, new_slopes, slopes)
        ratios, lengths = (
            np.minimum(ratios, new_ratios),
            np.where(fell, np.minimum(2 * lengths, _LONGEST), lengths / 3),
        )
        visited.append(priors)
    return np.vstack(visited)


def refute(pair: Pair, priors: Array | None = None) -> Verdict | None:
    q = len(pair.better)
    tried = cells.probes(q) if priors is None else priors
    kept, rival = (_information(matrix, tried) for matrix in pair.floats())
    if priors is None and (rival - kept).max() <= _doubt(pair):
        tried = _descended(*pair.floats(), tried[:_STARTS])
        kept, rival = (_information(matrix, tried) for matrix in pair.floats())
    worst = int(np.argmax(rival - kept))
    if rival[worst] - kept[worst] > _doubt(pair):
        witness = {"prior": tried[worst], "nats through A": kept[worst], "nats through B": rival[worst]}
        return Verdict(
            False, "at this prior B carries more information; the gap exceeds rounding", q, None, witness
        )
    if priors is not None:
        return None
    better, worse = _ruling_out(pair)
    for x, other in np.argwhere(worse - better > (0 if pair.exact else 2 * pair.rounding))[:1].tolist():
        reason = (
            f"B is likelier than A to rule out the input {x} when it is {other}, "
            f"so it carries more information at priors near enough to {x} along that edge"
        )
        return Verdict(
            False, reason, q, None, {"chance in A": better[x, other], "chance in B": worse[x, other]}
        )
    return None


def settle(pair: Pair, operations: float) -> Verdict | None:
    q, pair = len(pair.better), pair.distinct()
    better, worse = pair.floats()
    surer, rival = _ruling_out(pair)
    corner_is_safe = (surer >= (rival if pair.exact else rival * (1 + 2 * pair.rounding))).all(axis=1)

    def holds(batch: Array) -> Array:
        certain = (batch > 0).sum(axis=2) == 1
        inputs = (batch * certain[:, :, None]).sum(axis=1)  # the certain input of a cell, as a prior
        at_corner, elsewhere = inputs @ worse, batch.mean(axis=1) @ worse
        gaps = _information(better, batch) - _tangents(
            worse, batch, np.where(at_corner > 0, at_corner, elsewhere)[:, None]
        )
        alone = (certain.sum(axis=1) <= 1) & ~((inputs > 0) @ ~corner_is_safe)
        return alone & ((gaps > _doubt(pair)) | certain).all(axis=1)

    def proof(covering: Array) -> Verdict:
        reason = (
            f"on each cell of priors ({len(covering)} in all), a plane lies below A's information and "
            "above B's; the margin exceeds rounding"
        )
        return Verdict(True, reason, q, None, pair.witness(covering))

    cost = len(better) * (_COST_OF_ENTRY * (better.size + worse.size) + _CELL_OVERHEAD)
    return cells.cover(pair, holds, refute, proof, operations / cost)
