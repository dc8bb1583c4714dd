"""The moments Φ(s) = E b_s of a channel, and the averages that follow from them (Lemmas 2 to 4)."""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import combinations_with_replacement, permutations

import numpy as np

from chanalg_plugins.proofs.checker.balls import PI, UNIT, Array, Ball, modulus, require, total, up
from chanalg_plugins.proofs.checker.finite import Finite

_BLOCK = 8192  # a budget: entries of a table that are formed at once, to stay in the processor's cache
_LISTED_DECAY = 16  # a budget: the weights are listed until they have fallen by a further e^−16


class Face:
    """The exponents s = 1/m + ik on m inputs, one for each orbit under permutation and conjugation.

    Those with ‖k‖ ≤ `reach` are kept, in order of ‖k‖ = Σ|k_i|/2. `tail` bounds the sum of |weight| over the
    others, and `curved_tail` that of |weight|·max|s_i|².
    """

    def __init__(self, q: int, m: int, period: int, reach: float) -> None:
        self.q, self.m = q, m
        span = math.ceil(period * (math.pi * reach + _LISTED_DECAY) / math.pi**2)
        points = np.array([(0, *rest) for rest in combinations_with_replacement(range(span), m - 1)])
        mirrors = points[:, -1:] - points[:, ::-1]
        order = np.sign((points - mirrors) @ span ** np.arange(m))
        points, copies = points[order >= 0], 1 + order[order >= 0]
        repeats = np.prod(
            [(points[:, : i + 1] == points[:, i : i + 1]).sum(axis=1) for i in range(m)], axis=0
        )
        copies = copies * math.factorial(m) // repeats
        steps = m * points - points.sum(axis=1, keepdims=True)  # k, in units of 2π/(m·period)
        self._unit = 2 * PI / (m * period)
        norms = (self._unit * np.abs(steps).sum(axis=1) * 0.5).upper

        every = self._exponents(np.arange(-m * span, m * span + 1))
        gammas, cell = (-every).gamma(), Fraction(math.comb(q, m), m * period ** (m - 1))
        weights = math.prod((gammas[column + m * span] for column in steps.T), start=Ball.of(copies) * cell)
        squares = up(every.size[steps + m * span].max(axis=1) ** 2)

        far = norms > reach
        unlisted = (_unlisted(m, period, span) * cell).upper
        self.tail = up(total(weights.size[far]) + unlisted)
        self.curved_tail = up(total(up(weights.size * squares)[far]) + unlisted)
        kept = np.argsort(norms, kind="stable")[: np.count_nonzero(~far)]
        self.steps, self.norms = steps[kept], norms[kept]
        self.weights, self.squares = weights[kept], squares[kept]
        self.exponents = self._exponents(self.steps)

    def _exponents(self, steps: Array) -> Ball:
        return self._unit * steps * 1j + Fraction(1, self.m)

    def moments(self, logs: Ball, support: Array, count: int, curved: bool) -> Ball:
        """The first `count` of b_s(x), or of x₁x₂∂₁∂₂b_s(x). Each row of `logs` is log x, with ⟨x⟩ = 1."""
        most = np.abs(self.steps[:count]).max()
        columns = self.steps[:count].T + most
        table = (logs[:, :, None] * self._exponents(np.arange(-most, most + 1))).exp()
        relative = up((table.radius / modulus(table.mid)).max(axis=(0, 1)), 64)
        powers, exponents = table.mid * support[:, :, None], self.exponents[:count]
        placings = list(permutations(range(self.q), self.m))
        sums = np.zeros((len(powers), count), complex)
        rows = max(_BLOCK // count, 1)
        for first in range(0, len(powers), rows):
            factors = [powers[first : first + rows].take(column, axis=2) for column in columns]
            for inputs in placings:
                if curved and not {0, 1} <= set(inputs):
                    continue
                term = factors[0][:, inputs[0]] * factors[1][:, inputs[1]]
                for factor, place in zip(factors[2:], inputs[2:], strict=True):
                    term *= factor[:, place]
                if curved:
                    term *= exponents.mid[:, inputs.index(0)] * exponents.mid[:, inputs.index(1)]
                sums[first : first + rows] += term
        # The moduli of the terms have a mean of at most ⟨x⟩ = 1, so their relative error bounds the mean's.
        error = total(relative[columns]) + (3 * self.m + len(placings)) * UNIT
        if curved:
            error = (error + 6 * UNIT + 2 * self.m * exponents.radius.max(axis=1)) * self.squares[:count]
        require(error < 1e-4)
        return Ball(sums * (1 / len(placings)), 1.01 * error)


def _unlisted(m: int, period: int, span: int) -> Ball:
    """Lemma 4: a bound on Σ Π|Γ(−s_i)|·max(1, |s_i|²) over the points whose entries span `span` or more."""
    decay = (-PI * PI / period).exp()
    ratio = decay * Fraction(span + 2, span + 1) ** m
    require(ratio.upper < 1)
    first = decay**span * (m * (m - 1) * (span + 1) ** m * (4 * m) ** m)
    return first / (-ratio + 1)


class Transform:
    """The exponents of every face. Those with ‖k‖ ≤ `band` are followed; of the rest we use only |Φ| ≤ 1."""

    def __init__(self, q: int, period: int, band: float, reach: float) -> None:
        require(period >= 7 and 0 < band <= reach, "the period or the band is too small")
        self.q, self.faces = q, [Face(q, m, period, reach) for m in range(2, q + 1)]
        self.weights = Ball.join([face.weights for face in self.faces])
        self.squares = np.concatenate([face.squares for face in self.faces])
        norms = np.concatenate([face.norms for face in self.faces])
        self.followed, self.norms = norms <= band, norms[norms <= band]
        self._counts = [int(np.count_nonzero(face.norms <= band)) for face in self.faces]
        self.tail = total(np.array([face.tail for face in self.faces]))
        self.curved_tail = total(np.array([face.curved_tail for face in self.faces]))

        # Lemma 3: the aliasing of a function whose partial derivatives are at most 1, and that of Λ(a·x).
        decay = Ball.of(-period).exp()
        series = decay / (-8 * decay + 1)
        nearest = {m: math.comb(q, m) * (math.comb(2 * m - 1, m) - 1) for m in range(2, q + 1)}
        self.aliasing = (series * sum(count * 2 ** (m - 1) for m, count in nearest.items())).upper
        self.kernel_aliasing = (series * Fraction(sum(nearest.values()) * (3 + 2 * period), q)).upper

    def moments(self, points: Ball, *, every: bool = False, curved: bool = False) -> Ball:
        """b_s at each row of `points`, which is positive with a mean of 1, for each s that is followed."""
        return self._moments(points.log(), np.ones(points.mid.shape), every, curved)

    def of_channel(self, channel: Finite) -> Ball:
        posteriors, weights = zip(*channel.atoms, strict=True)
        points = self.q * np.array(posteriors, object)
        support = points > 0
        moments = self._moments(Ball.of(np.where(support, points, 1)).log(), support, False, False)
        return Ball.of(weights) @ moments

    def _moments(self, logs: Ball, support: Array, every: bool, curved: bool) -> Ball:
        counts = [len(face.norms) for face in self.faces] if every else self._counts
        parts = zip(self.faces, counts, strict=True)
        return Ball.join([face.moments(logs, support, count, curved) for face, count in parts], axis=1)

    def truncated(self, coefficients: Ball) -> tuple[Ball, Array]:
        """The rows of the exponents that are followed, and a bound on what the other rows add."""
        return coefficients[self.followed], total(coefficients.size[~self.followed])
