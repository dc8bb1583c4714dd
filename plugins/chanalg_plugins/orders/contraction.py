"""The most that a channel W keeps of a divergence from the prior p: the largest D(rW‖pW) / D(r‖p).

Write r = p + δ. A divergence is Σ p·t²·h(t), with t = δ/p and the convex h(t) = ((1 + t)·log(1 + t) − t)/t².
On a cell of laws r, h is replaced by its chord in the numerator and by its tangent in the denominator. That
leaves two cubics. The largest ratio of their Bernstein coefficients bounds theirs, even where both are 0.
"""

from __future__ import annotations

import math

import numpy as np
from attrs import evolve
from numpy.polynomial.polynomial import polyder, polyval

from chanalg.api import Array, Evaluator, Node, Number, build, progress
from chanalg_plugins.orders import cells, checker, weaker
from chanalg_plugins.orders.distances import enclosed

_SERIES = np.array([(-1) ** k / ((k + 1) * (k + 2)) for k in range(11)])  # of h
_SERIES_REACH = 0.03  # derived: within it the series is exact to rounding, and beyond it h loses under 1e-14
_RATIONAL_ROUNDING = 1e-12  # derived: a hundred times that, for the cancellation in a coefficient
# Budgets.
_OPERATIONS, _INSISTENT_OPERATIONS = 1e8, 3e9  # about a second, and half a minute
_CELL_OVERHEAD = 30  # in outputs
_ASCENT_STEPS, _MOST_STARTS = 40, 16
_SPLIT_SHARE = 0.1  # a cell is cut once its excess over the best ratio is this share of the largest
_LEAST_BATCH = 48
_HALVINGS = 20
_BINARY_AIM = 1e-10  # costs next to nothing on a line
_MOST_LISTED = 10_000
_BINARY_SIZE, _SIZE = 10_000, 1000  # the atoms of the bounds on a channel that has too many to list


def _h(t: Array) -> Array:
    t = np.maximum(t, -1)
    small = abs(t) < _SERIES_REACH
    safe = np.where(small, 1, t)
    values = ((1 + safe) * np.log1p(np.where(safe > -1, safe, 0)) - safe) / safe**2
    values[small] = polyval(t[small], _SERIES)
    return values


def _tangent_of_h(t: Array, at: Array) -> Array:
    values, small = _h(at), abs(at) < _SERIES_REACH
    slopes = (np.log1p(at) - 2 * at * values) / np.where(small, 1, at) ** 2
    slopes[small] = polyval(at[small], polyder(_SERIES))
    return values + slopes * (t - at)


def _cubic(weights: Array, t: Array) -> Array:
    """The Bernstein coefficients of Σ weight·t², both being linear on each cell, up to a common factor."""
    terms = (weights[:, :, None] * t[:, None]) @ t.transpose(0, 2, 1)[:, None]
    return (terms + terms.transpose(0, 2, 1, 3) + terms.transpose(0, 3, 2, 1)).reshape(len(t), -1)


class _Ratio:
    """The ratio for a channel or a part of one. `best` is its largest value yet, at `change`."""

    def __init__(self, matrix: Array, prior: Array) -> None:
        self.prior, self.outputs = prior, prior @ matrix
        self.gains = matrix / self.outputs - 1  # takes δ to the outputs' t
        roots = np.sqrt(prior)
        directions, sizes, _ = np.linalg.svd(roots[:, None] * self.gains * np.sqrt(self.outputs), False)
        self.best, self.change = float(sizes[0] ** 2), 0 * prior  # its limit at p
        lean = directions[:, 0] / roots
        lean = prior * (lean - lean @ prior) / (2 * abs(lean).max())
        strongest = np.argsort(-self.note(np.eye(len(prior)) - prior))[:_MOST_STARTS]
        self._ascend(np.vstack([np.eye(len(prior))[strongest] - prior, lean / 2, -lean / 2]), matrix)

    def note(self, changes: Array) -> Array:
        before, after = changes / self.prior, changes @ self.gains
        ratios = (after**2 * _h(after)) @ self.outputs / ((before**2 * _h(before)) @ self.prior + 1e-300)
        if ratios.max() > self.best:
            self.best, self.change = float(ratios.max()), changes[ratios.argmax()]
        return ratios

    def _ascend(self, changes: Array, matrix: Array) -> None:
        """Where the ratio is stationary, r is proportional to p·exp(W·log(rW/pW) / ratio)."""
        for _ in range(_ASCENT_STEPS if len(self.prior) > 2 else 0):
            pulls = np.log(np.maximum(1 + changes @ self.gains, 1e-300)) @ matrix.T
            ratios = np.maximum(self.note(changes), 1e-300)
            laws = self.prior * np.exp((pulls - pulls.max(axis=1, keepdims=True)) / ratios[:, None])
            changes = laws / laws.sum(axis=1, keepdims=True) - self.prior
            changes -= changes.sum(axis=1, keepdims=True) * self.prior

    def bounds(self, batch: Array) -> Array:
        self.note(batch.reshape(-1, len(self.prior)))
        before, after = batch / self.prior, batch @ self.gains
        above = _cubic(self.outputs * _h(after), after)
        below = _cubic(self.prior * _tangent_of_h(before, before.mean(axis=1, keepdims=True)), before)
        unbounded = np.where((above == 0) & (below == 0), 0, np.inf)
        return np.divide(above, below, out=unbounded, where=below > 0).max(axis=1)

    def lengths(self, batch: Array) -> Array:
        """In polar coordinates about p, with √D as the radius, so that the cells there grow narrow too."""
        t = batch / self.prior
        points = t * np.sqrt(self.prior * _h(t))
        radii = np.linalg.norm(points, axis=2, keepdims=True)
        angles = cells.squared_lengths(points / np.where(radii > 0, radii, 1))
        return angles * (radii * radii.transpose(0, 2, 1) > 0) + cells.squared_lengths(radii)


def _at_any_prior(matrix: Array) -> float:
    """A bound on the ratio at every prior, which two inputs with rows a and b always reach.

    For them it is Σ a less the least of Σ ab/(βa + (1 − β)b), which is convex in β, and above its tangents.
    """
    least = math.inf
    halvings = int(np.clip(_OPERATIONS / (len(matrix) * matrix.size), 1, _HALVINGS))
    for place, row in enumerate(matrix[1:], 1):
        others, share = matrix[:place], np.full(place, 0.5)
        for step in range(halvings):
            mixed = others + share[:, None] * (row - others) + np.finfo(float).tiny
            terms = row * others / mixed
            slopes = (terms * (others - row) / mixed).sum(axis=1)
            tangents = terms.sum(axis=1) + np.minimum(-share * slopes, (1 - share) * slopes)
            share = share - np.sign(slopes) / 2 ** (step + 2)
        least = min(least, float(tangents.min()))
    return float(matrix[0].sum()) - max(least, 0) + _RATIONAL_ROUNDING


def largest_ratio(
    matrix: Array, prior: Array, symmetric: bool, aim: float, operations: float
) -> tuple[float, float, Array]:
    """Bounds on the ratio, and a law r that comes to the lower one."""
    q, reveals = len(prior), (matrix > 0).sum(axis=0) == 1
    # What reveals every input alike keeps that share of every divergence, and would make the ratio flat.
    revealed = matrix[:, reveals].sum(axis=1)
    common = float(revealed.min())
    matrix = np.hstack([matrix[:, ~reveals], np.diag(revealed - common)])
    matrix = matrix[:, matrix.any(axis=0)]
    if not matrix.size:
        return common, common, np.eye(q)[0]
    ratio = _Ratio(matrix, prior)
    ceiling = float(matrix[0].sum())
    cost = q**3 * (matrix.shape[1] + _CELL_OVERHEAD) / 8
    waiting, bounds, settled = np.empty((0, q, q)), np.empty(0), 0.0
    fresh = _around(prior, symmetric) if q * cost < operations else None
    while fresh is not None and (operations := operations - len(fresh) * cost) > 0:
        progress.report("covering the laws of the input")
        waiting, bounds = np.concatenate([waiting, fresh]), np.r_[bounds, ratio.bounds(fresh)]
        ceiling = min(ceiling, max(settled, float(bounds.max())))
        if ceiling - ratio.best <= 2 * aim:
            break
        done = bounds <= ratio.best + 2 * aim
        cut = ~done & (bounds - ratio.best >= _SPLIT_SHARE * (ceiling - ratio.best))
        settled = max(settled, float(bounds[done].max(initial=0)))
        fresh = cells.refined(waiting[cut], ratio.lengths, _LEAST_BATCH)
        waiting, bounds = waiting[~done & ~cut], bounds[~done & ~cut]
    if ceiling - ratio.best > 2 * aim:
        ceiling = min(ceiling, _at_any_prior(matrix))
    return common + ratio.best, common + max(ceiling, ratio.best), prior + ratio.change


def _around(prior: Array, symmetric: bool) -> Array:
    """Cells of changes δ that fill the simplex, each with a corner at 0."""
    q = len(prior)
    if symmetric:
        return cells.whole(q, True) - prior
    return (np.eye(q) - prior) * (1 - np.eye(q))[:, :, None]


def _of_potts(evaluator: Evaluator, kernel: Node) -> Number:
    """The worst law is (x, y, …, y), so only the first input need be told from the rest.

    η·r·log r − (rW)·log(rW) is convex and then concave in one entry r. At the least sum of such terms,
    at most one entry is in the concave part, and those in the convex part are equal.
    """
    q, (on, off) = kernel.q, build.kernel_of(kernel).entries
    matrix = np.array([[on, (q - 1) * off], [off, on + (q - 2) * off]], float)
    aim = min(evaluator.settings.tolerance(q), _BINARY_AIM)
    low, high, (first, rest) = largest_ratio(matrix, np.array([1, q - 1]) / q, False, aim, _OPERATIONS)
    return _number(
        evaluator, q, low, high, np.r_[first, np.full(q - 1, rest / (q - 1))], True, _RATIONAL_ROUNDING
    )


def _number(
    evaluator: Evaluator, q: int, low: float, high: float, law: Array, listed: bool, rounding: float
) -> Number:
    doubt = rounding * math.sqrt(high) + math.ulp(1) ** 2
    number = enclosed(evaluator, q, max(low - doubt, 0), min(high + doubt, 1), listed)
    return evolve(number, details={"worst_law": tuple(law.clip(0).tolist())})


def of_divergence(evaluator: Evaluator, channel: Node) -> Number:
    q, settings = channel.q, evaluator.settings
    if build.is_kernel(channel) and build.kernel_of(channel).symmetric and not settings.prior:
        return _of_potts(evaluator, channel)
    prior = np.array(settings.prior or [1 / q] * q, float)
    operations = _INSISTENT_OPERATIONS if settings.tol else _OPERATIONS
    aim = min(settings.tolerance(q), _BINARY_AIM) if q == 2 else settings.tolerance(q)
    lower, upper, symmetric = weaker.sides(
        evaluator, channel, _BINARY_SIZE if q == 2 else _SIZE, _MOST_LISTED
    )
    symmetric = symmetric and not settings.prior
    listed = lower is upper
    if not listed:  # the cells need be no sharper than the bounds on the channel
        rough = [_Ratio(side.astype(float), prior).best for side in (lower, upper)]
        aim = max(aim, (rough[1] - rough[0]) / 10)
    low, high, law = largest_ratio(lower.astype(float), prior, symmetric, aim, operations)
    if not listed:
        high = largest_ratio(upper.astype(float), prior, symmetric, aim, operations)[1]
    rounding = _RATIONAL_ROUNDING if lower.dtype == object else 4 * checker.ROUNDING
    return _number(evaluator, q, low, high, law, listed, rounding)
