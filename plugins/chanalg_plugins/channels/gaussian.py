"""The input as a one-hot vector in white Gaussian noise."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from chanalg.api import (
    ArgumentError,
    Array,
    Atoms,
    ChannelFamily,
    Continuous,
    Count,
    Node,
    Real,
    Unsupported,
    build,
)

_MAX_ENTRIES = 2e7  # a budget for one quadrature
_FAINTEST_NOISE = 0.1  # log-likelihoods reach about 4/σ² within the quadrature, and floats end at 708
_LEAST_NOISE, _MOST_NOISE = Fraction(1, 10**5), 10**100  # (0.1/σ)² looks stay under the limit of 1e9


class OneHotGaussian(Continuous):
    """y = e_x + σ·N(0, I), so log π = y/σ² up to a constant."""

    def __init__(self, q: int, sigma: Real) -> None:
        self.q, self.sigma, self._given = q, float(sigma), sigma
        self.call = "Gaussian", (sigma,)

    @property
    def precision(self) -> Real:
        return 1 / self._given**2

    def fingerprint(self) -> str:
        return f"Gaussian {self.q} {self._given!r}"

    def log_transform(self, exponents: Array) -> Array:
        return ((exponents**2).sum(axis=-1) - 1) / (2 * self.sigma**2)

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        logs = generator.standard_normal((count, self.q)) / self.sigma
        logs[np.arange(count), generator.integers(self.q, size=count)] += self.sigma**-2
        return _softmax(logs)

    def sample_ties(self, generator: np.random.Generator, count: int) -> Array:
        logs = generator.standard_normal((count, self.q)) / self.sigma
        logs[:, :2] += self.sigma**-2 / 2  # the mean of y lies midway between two inputs
        return _softmax(logs)

    def one_sided(self, size: int, upgrade: bool) -> Atoms:
        from chanalg_plugins.channels.quantising import quantised

        return quantised(self.q, self.sigma, size, upgrade)

    def atoms(self, accuracy: float = 0) -> Atoms:
        """The trapezoid rule on the gaps between sorted log-likelihoods, which converges geometrically."""
        q, sigma, depth = self.q, self.sigma, 3 - math.log(max(accuracy, 1e-17))
        # Aliasing starts where a smooth function's spectrum, e^(−πk), meets the density's, e^(−k²/σ²).
        step = 2 * math.pi / (depth / math.pi + sigma * math.sqrt(depth))
        step /= 40 if q == 2 else 1  # points are cheap on a line, and serve a kink too
        reach = 2 * math.sqrt(depth) / sigma
        lead = range(int(max(sigma**-2 - 1.5 * reach, 0) / step), int((sigma**-2 + reach) / step) + 1)
        width = int(reach / step) + 1
        if math.log(q * len(lead)) + (q - 2) * math.log(width) > math.log(_MAX_ENTRIES):
            raise Unsupported(f"a quadrature of Gaussian({sigma:g}) at q = {q} has too many points")
        gaps = np.indices((len(lead), *[width] * (q - 2))).reshape(q - 1, -1).T
        gaps[:, 0] += lead.start
        logs = -step * np.cumsum(np.insert(gaps, 0, 0, axis=1), axis=1)
        offsets = sigma * logs - np.eye(1, q) / sigma
        exponents = np.log(np.exp(logs).sum(axis=1)) - q * offsets.var(axis=1) / 2
        run = np.ones(len(gaps))
        for gap in gaps.T:  # a point with ties has fewer distinct permutations
            run = np.where(gap == 0, run + 1, 1)
            exponents -= np.log(run)
        kept = exponents > exponents.max() - depth - q
        weights = np.exp(exponents[kept] - exponents.max())
        return Atoms(weights / weights.sum(), _softmax(logs[kept]))


def _softmax(logs: Array) -> Array:
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    return likelihoods / likelihoods.sum(axis=1, keepdims=True)


@ChannelFamily.define("Gaussian(σ: number)")
def gaussian(q: int, sigma: Real) -> Continuous | Node:
    """The input as a one-hot vector, plus N(0, σ²) in each entry. At q = 2 it is binary AWGN of √2·σ."""
    if sigma == 0:
        return build.identity(q)
    if sigma < _LEAST_NOISE or sigma > _MOST_NOISE:
        raise ArgumentError(f"σ must be 0 or lie between 1e-5 and 1e100, not {build.spell(sigma)}")
    if sigma < _FAINTEST_NOISE:
        # Its posteriors would underflow. Precisions add under ★, so take several noisier looks.
        scale = 2 ** math.ceil(math.log2(_FAINTEST_NOISE / sigma) + 1e-9)
        return build.power(build.call(gaussian, q, sigma * scale), Count(scale**2))
    return OneHotGaussian(q, sigma)
