"""Randomised response, and the δ(ε) of differential privacy."""

import math

import numpy as np

from chanalg.api import ArgumentError, Array, ChannelFamily, Kernel, Measure, Real

_LARGEST_EPSILON = 30  # beyond it, a float cannot tell the response from the truth


@ChannelFamily.define("RandomisedResponse(ε: number)")
def randomised_response(q: int, epsilon: Real) -> Kernel:
    """Gives the true answer e^ε times as often as each false one."""
    if not 0 <= epsilon <= _LARGEST_EPSILON:
        raise ArgumentError(f"ε must lie between 0 and {_LARGEST_EPSILON}")
    return Kernel.from_matrix(np.where(np.eye(q), math.exp(epsilon), 1) / (math.exp(epsilon) + q - 1))


@Measure.define("delta(A: channel, ε: number)", direction=1, smooth=False)
def delta(posteriors: Array, epsilon: float) -> Array:
    """Σ_y max(A(y|x) − e^ε·A(y|x′), 0), averaged over the pairs x ≠ x′.

    For a symmetric channel the pairs are all alike, so it is the least δ for which A is (ε, δ)-private.
    """
    if not 0 <= epsilon <= _LARGEST_EPSILON:
        raise ArgumentError(f"ε must lie between 0 and {_LARGEST_EPSILON}", 1)
    excess = posteriors[:, :, None] - math.exp(epsilon) * posteriors[:, None, :]
    return np.maximum(excess, 0).sum(axis=(1, 2)) / (posteriors.shape[1] - 1)
