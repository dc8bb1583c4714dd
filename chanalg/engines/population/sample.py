"""A channel held as weighted samples of its posterior, and the source of randomness that makes them."""

from __future__ import annotations

import math
import threading

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population import kernels
from chanalg.errors import NotConverged

LEAST_LOG = -690.0  # the log of the smallest chance that is held; anything rarer counts as impossible
_CALL_WORK = 25_000
_CALIBRATIONS = 6  # each may cut an outlier's weight only so far


class Sampler:
    """One replica's random stream and population size, and its work so far, in rough nanoseconds."""

    def __init__(self, seed: tuple[int, ...], size: int, limit: float, stop: threading.Event) -> None:
        self._generator = np.random.default_rng(seed)
        self.size, self.limit, self.stop = size, limit, stop
        self.work, self.has_sampled = 0.0, False

    @property
    def generator(self) -> np.random.Generator:
        self.has_sampled = True
        return self._generator

    def state(self) -> int:
        return int(self.generator.bit_generator.random_raw())

    def choose(self, mass: Array, count: int) -> Array:
        """A systematic sample of indices in proportion to `mass`, in increasing order."""
        cumulative = mass.cumsum()
        points = (np.arange(count) + self.generator.random()) * (cumulative[-1] / count)
        return cumulative[:-1].searchsorted(points, side="right")

    def spend(self, work: float) -> None:
        self.work += work + _CALL_WORK
        if self.stop.is_set():
            raise KeyboardInterrupt
        if self.work > self.limit:
            raise NotConverged("the population engine reached its limit of work before the iteration ended")


def average(weights: Array, values: Array) -> Array:
    """Over the last axis, and not by BLAS, whose rounding depends on its number of threads."""
    return np.einsum("...a,a->...", values, weights)


def log_of(value: float, deficit: float) -> float:
    """The log of a number in [0, 1], from whichever of it and 1 − it has more digits."""
    return math.log1p(-max(deficit, 0)) if deficit < 0.5 else math.log(max(value, 1e-305))


class Population:
    """With chance exp(`hidden`) the posterior is rows[a], with chance weights[a]; else the channel is Id.

    If `symmetric`, a row stands for all its permutations. `additive` holds the measures that add under ★,
    where they follow from those of the operands.
    """

    def __init__(
        self,
        rows: Array,
        weights: Array,
        symmetric: bool,
        hidden: float = 0.0,
        additive: Array | None = None,
        features: Array | None = None,
    ) -> None:
        self.rows, self.weights, self.symmetric = np.ascontiguousarray(rows), weights, symmetric
        self.hidden, self.additive, self._features = hidden, additive, features
        self.q: int = rows.shape[1]
        self._logs: Array | None = None

    @classmethod
    def erasure(cls, q: int, hidden: float = 0.0) -> Population:
        return cls(np.full((1, q), 1 / q), np.ones(1), True, hidden)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_erasure(self) -> bool:
        return len(self) == 1 and bool((self.rows == self.rows[0, 0]).all())

    @property
    def features(self) -> Array:
        """The rows of `kernels.hellinger`: first 1 − Z of each posterior, and last its Z."""
        if self._features is None:
            self._features = np.empty((5, len(self)))
            kernels.hellinger(self.rows, np.empty((1 + 1024 // self.q, self.q)), self._features)
        return self._features

    @property
    def logs(self) -> Array:
        """Logs of what multiplies under ★, Id apart: four H(α) if symmetric, else each pair's Z."""
        if self._logs is None and self.symmetric:
            *deficits, z = average(self.weights, self.features).tolist()
            values = [z, *(1 - deficit for deficit in deficits[1:])]
            self._logs = np.array(list(map(log_of, values, deficits)))
        elif self._logs is None:
            products, squares = np.empty((2, self.q, self.q))
            kernels.pair_sums(np.sqrt(self.q * self.weights * self.rows.T, order="C"), products, squares)
            self._logs = np.where(
                squares < 1, np.log1p(-squares.clip(0, 1) / 2), np.log(products.clip(1e-305))
            )
        return self._logs

    def with_hidden(self, hidden: float, additive: Array | None) -> Population:
        copy = Population(self.rows, self.weights, self.symmetric, hidden, additive, self._features)
        copy._logs = self._logs
        return copy

    def listed(self) -> Population:
        """The same channel with Id among its rows."""
        if not self.hidden:
            return self
        revealing = np.eye(1 if self.symmetric else self.q, self.q)
        shares = np.full(len(revealing), -math.expm1(self.hidden) / len(revealing))
        weights = np.concatenate([shares, math.exp(self.hidden) * self.weights])
        return Population(np.concatenate([revealing, self.rows]), weights, self.symmetric)

    def balanced(self) -> Population:
        """The same laws given each input, under a uniform prior, which sampling leaves slightly uneven."""
        if self.symmetric:
            return self
        marginal = (self.weights[:, None] * self.rows).sum(axis=0)  # equal columns stay equal, to the bit
        likelihoods = self.rows / np.maximum(marginal, 1e-300)
        totals = likelihoods.sum(axis=1)
        return Population(likelihoods / totals[:, None], self.weights * totals / self.q, False, self.hidden)

    def calibrated(self, logs: Array) -> Population:
        """These rows, reweighted so that their moments are `logs`."""
        log_z = mean_log_z(logs)
        weak = log_z > -0.7
        targets = np.zeros(4)
        targets[0] = -math.expm1(log_z) if weak else math.exp(log_z)
        # Some moments need more labels, and a small one rests on posteriors that are not sampled.
        for k, labels in ((1, 3), (2, 2), (3, 4)) if self.symmetric else ():
            targets[k] = -math.expm1(logs[k]) if self.q >= labels and logs[k] > -7 else 0
        features = self.features[:4] if weak else self.features[[4, 1, 2, 3]]
        weights = self.weights.copy()
        for _ in range(_CALIBRATIONS):
            if kernels.calibrate(weights, features, targets, np.empty((6, len(self)))):
                break
        return Population(self.rows, weights, self.symmetric, self.hidden, None, self.features).balanced()

    def resampled(self, sampler: Sampler, count: int) -> Population:
        """`count` draws, in order. Rare rows that carry much of Z or of 1 − Z are favoured."""
        sampler.spend(20 * (len(self) + count) * self.q)
        ends = self.features[[0, 4]].clip(0)
        favour = 1 + (ends / np.maximum(average(self.weights, ends), 1e-305)[:, None]).sum(axis=0)
        mass = self.weights * favour
        chosen = sampler.choose(mass, count)
        # Not normalised: weight × favour is constant, and `calibrated` needs the true constant.
        return Population(
            self.rows[chosen], mass.sum() / (count * favour[chosen]), self.symmetric, self.hidden
        )

    def thinned(self, sampler: Sampler, count: int) -> Population:
        return self if len(self) <= count else self.resampled(sampler, count).calibrated(self.logs)

    def labelled(self, sampler: Sampler, inputs: Array) -> Population:
        """A symmetric channel's rows with shuffled labels, given that row a's input is inputs[a]."""
        sampler.spend(40 * self.rows.size)
        index = np.arange(len(self))
        below = np.cumsum(self.rows, axis=1)[:, :-1] <= sampler.generator.random((len(self), 1))
        keys = sampler.generator.random(self.rows.shape)
        keys[index, below.sum(axis=1)] = -1
        rows = np.take_along_axis(self.rows, np.argsort(keys, axis=1), axis=1)
        rows[index, 0], rows[index, inputs] = rows[index, inputs], rows[index, 0]
        return Population(rows, self.weights, False, self.hidden)

    def unfolded(self, sampler: Sampler) -> Population:
        """The same channel with its permutations written out, so that it can meet an asymmetric one."""
        if not self.symmetric:
            return self
        if self.is_erasure:
            return Population(self.rows, self.weights, False, self.hidden)
        drawn = self.resampled(sampler, sampler.size)
        labelled = drawn.labelled(sampler, np.arange(sampler.size) % self.q)
        return labelled.calibrated(self.logs[0] * (1 - np.eye(self.q)))


def mean_log_z(logs: Array) -> float:
    """The log of Z averaged over the pairs of inputs, from a population's `logs`."""
    if logs.ndim == 1:
        return float(logs[0])
    pairs = logs[~np.eye(len(logs), dtype=bool)]
    return log_of(np.exp(pairs).mean(), -np.expm1(pairs).mean())


def keep_ties(rows: Array) -> Array:
    """Make equal the columns that differ by rounding alone: an iteration may magnify any difference."""
    keys = average(np.linspace(1, 2, len(rows)), rows.T)
    order = np.argsort(keys)
    for position in np.flatnonzero(np.diff(keys[order]) <= 1e-12 * keys[order[1:]]):
        left, right = order[position : position + 2]
        if np.allclose(rows[:, left], rows[:, right], rtol=2e-15 * math.sqrt(rows.shape[1]), atol=0):
            rows[:, right] = rows[:, left]
    return rows
