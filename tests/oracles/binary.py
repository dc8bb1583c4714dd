"""Density evolution at q = 2, symmetric or not, on a uniform grid of log-likelihood ratios L.

A channel is the measure g = √(W(y|1)·W(y|2)) on L, which falls as e^(−|L|/2). So Id is 0, outputs that reveal
the input need no place, and wrapping round a window of ±36 costs e^−36. ★ is convolution. A kernel moves each
point off the grid, and Lagrange's weights spread it back. The error is the change between grids.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from oracles import matrices
from oracles.estimates import Estimate, Unsettled, covering
from oracles.laws import Law

UNIFORM = (0.5, 0.5)
STENCIL = np.arange(-5, 7)  # twelve points err by about 12!·(step/2π)^12, which is 1e-12 at a step of 1/8
SMOOTH_GRIDS = ((1024, 38), (640, 35))  # points and reach, the better first
KINK_GRIDS = ((20480, 30), (10240, 27), (6144, 24))  # Pe converges only as the square of the step
KINK_STEPS, MOST_KINK_STEPS = 8, 96  # the last steps, which are repeated on those
FORGOTTEN = 1e-3  # the share of finer structure that may outlast them
KINK_FLOOR = 1e-9  # a budget, for what the steps before those leave
BLOCK, MAX_BLOCKS = 25, 400  # budgets: plain steps between extrapolations, and how many such blocks
SLOW = 0.5  # blocks that shrink faster than this need no extrapolation
STEADY = 0.01  # the most that a steady rate falls between extrapolations
LONGEST_JUMP = 0.01  # a longer extrapolation might leave the basin
ROUNDING = 2e-15  # of one step, for each look
FAINT = 1e5  # roundings: from a stronger start, even a growth of 1e-4 a step is seen


class Recursion(NamedTuple):
    """M ↦ (M ∘ kernel)^★law ★ survey, for a 2 × 2 kernel with no zeros and a survey's matrix."""

    kernel: np.ndarray
    law: Law
    survey: np.ndarray


class Grid:
    def __init__(self, size, reach):
        self.size, self.spacing = size, 2 * reach / size
        self.ratios = np.fft.fftfreq(size) * 2 * reach
        self.likelihoods = np.exp(np.outer([0.5, -0.5], self.ratios))  # for a unit of g at each point

    def spread(self, channel):
        """A sparse matrix whose columns are the g of each output of a channel."""
        channel = np.asarray(channel, dtype=float)
        masses = np.sqrt(channel[0] * channel[1])
        finite = np.where(masses > 0, channel, 1)
        below, offsets = np.divmod(np.log(finite[0] / finite[1]) / self.spacing, 1)
        weights = np.tile(masses, (len(STENCIL), 1))
        for row, node in zip(weights, STENCIL, strict=True):
            for other in STENCIL[node != STENCIL]:
                row *= (offsets - other) / (node - other)
        rows = (below.astype(int) + STENCIL[:, None]) % self.size
        starts = len(STENCIL) * np.arange(len(masses) + 1)
        return sparse.csc_array((weights.T.ravel(), rows.T.ravel(), starts), (self.size, len(masses)))

    def hold(self, channel):
        return self.spread(channel).sum(axis=1)

    def step(self, recursion, source=None):
        """The recursion as a function from g on the grid `source`, by default this one, to g on this one."""
        likelihoods = (source or self).likelihoods
        kernel = np.asarray(recursion.kernel, dtype=float)
        moved, revealed = self.spread(kernel @ likelihoods), self.spread(kernel).toarray()
        survey = np.fft.rfft(self.hold(recursion.survey))

        def apply(g):
            look = moved @ g + revealed @ (1 - likelihoods @ g)
            return np.fft.irfft(recursion.law.generating(np.fft.rfft(look)) * survey, self.size)

        return apply

    def measures(self, g, prior=UNIFORM):
        prior = np.array(prior, float)
        joint = prior[:, None] * self.likelihoods
        entropies = (joint * np.log1p(joint[::-1] / joint)).sum(axis=0)
        return {
            "C": -prior @ np.log(prior) - g @ entropies,
            "chi2": 1 - g @ (1 / joint.sum(axis=0)),
            "Z": 2 * math.sqrt(prior.prod()) * g.sum(),
            "Pe": g @ joint.min(axis=0),
        }

    def distance(self, one, other):
        """How far Z and chi2 differ, which both move one way as a channel improves."""
        return abs((one - other).sum()) + abs((one - other) @ (1 / self.likelihoods.mean(axis=0)))


def _repeat(step, count, g):
    for _ in range(count):
        g = step(g)
    return g


def _settle(grid, step, g, rounding):
    """The limit and its error, by Aitken's extrapolation of blocks of plain steps wherever they shrink."""
    rate = 0.0
    for _ in range(MAX_BLOCKS):
        first = _repeat(step, BLOCK, g)
        second = _repeat(step, BLOCK, first)
        g = _repeat(step, BLOCK, second)
        earlier, later = grid.distance(first, second), grid.distance(second, g)
        if not np.isfinite(later):
            break
        previous = rate
        if later > 30 * BLOCK * rounding:  # a smaller change is too noisy to give a rate
            rate = later / earlier
        if later < BLOCK * rounding:
            # A rate of 1 or more dates from before a collapse that was too quick to measure.
            return g, 2 * BLOCK * rounding / (1 - rate if rate < 1 else 1)
        # While the rate is falling, an extrapolation would overshoot.
        if max(previous - STEADY, SLOW) < rate < 1 and later * rate / (1 - rate) < LONGEST_JUMP:
            g = g + (g - second) * rate / (1 - rate)
    raise Unsettled("density evolution reached no limit")


def measure(name, recursion, start, steps=None, prior=UNIFORM):
    """C, chi2, Z or Pe after some steps from the matrix `start`, or else in the limit."""
    rounding = ROUNDING * (1 + float(recursion.law.mean))
    strongest = max(matrices.measures(source)["chi2"].value for source in (start, recursion.survey))
    if strongest < FAINT * rounding:
        raise Unsettled("the start and the survey would be lost in rounding")
    last_steps = min(steps or MOST_KINK_STEPS, _kink_steps(recursion)) if name == "Pe" else 0
    found = []
    for grid in (Grid(*shape) for shape in SMOOTH_GRIDS):
        step, g = grid.step(recursion), grid.hold(start)
        if steps is None:
            g, error = _settle(grid, step, g, rounding)
        else:
            g, error = _repeat(step, steps - last_steps, g), rounding * (1 + steps)
        if name == "Pe":
            return _error_probability(
                recursion, start if steps == last_steps else None, grid, g, last_steps, prior
            )
        found.append(Estimate(float(grid.measures(g, prior)[name]), error))
    return covering(*found)


def _kink_steps(recursion):
    """Fine structure lasts along a lone line of descent, where each kernel narrows it by λ."""
    narrowing = abs(float(recursion.kernel[0][0] - recursion.kernel[1][0]))
    lasting = min(narrowing, 2 / max(float(recursion.law.mean), 2))
    needed = np.log(FORGOTTEN) / np.log(np.clip(lasting, FORGOTTEN, 1 - FORGOTTEN))
    return int(np.clip(needed, KINK_STEPS, MOST_KINK_STEPS))


def _error_probability(recursion, start, coarse, g, steps, prior):
    """Pe after further steps on fine grids, from the matrix `start` if there is one and otherwise from g."""
    values = []
    for grid in (Grid(*shape) for shape in KINK_GRIDS):
        step = grid.step(recursion)
        first = grid.step(recursion, coarse)(g) if start is None else step(grid.hold(start))
        values.append(float(grid.measures(_repeat(step, steps - 1, first), prior)["Pe"]))
    return Estimate(values[0], 3 * float(np.ptp(values)) + KINK_FLOOR)
