"""A channel held as weighted samples of its posterior, and the source of randomness that makes them."""

from __future__ import annotations

import math
import threading

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population import kernels, labelled, moments, reweighting
from chanalg.errors import NotConverged

LEAST_LOG = -690.0  # the log of the smallest chance that is held; anything rarer counts as impossible
_CALL_WORK = 25_000
_NO_MORE = np.empty((0, 0)), np.empty(0)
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
        chosen = np.empty(count, np.int64)
        kernels.choose(mass, chosen, self.generator.random())
        return chosen

    def spend(self, work: float) -> None:
        self.work += work + _CALL_WORK
        if self.stop.is_set():
            raise KeyboardInterrupt
        if self.work > self.limit:
            raise NotConverged("the population engine reached its limit of work before the iteration ended")


def average(weights: Array, values: Array) -> Array:
    """Over the last axis, and not by BLAS, whose rounding depends on its number of threads."""
    return np.einsum("...a,a->...", values, weights)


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
        self._pair_logs: Array | None = None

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
        """Those of `moments`: first 1 − Z of each posterior, and last its Z."""
        if self._features is None:
            self._features = np.empty((moments.FEATURES, len(self)))
            moments.features(self.rows, self._features)
        return self._features

    @property
    def logs(self) -> Array:
        """The logs of its moments, Id apart. They are averaged over the labels, so multiply if symmetric."""
        if self._logs is None:
            self._logs = np.empty(moments.MOMENTS, complex)
            reweighting.moment_logs(self.weights, self.features, self._logs)
        return self._logs

    @property
    def log_z(self) -> float:
        return float(self.logs[0].real) if self.symmetric else mean_log_z(self.pair_logs)

    @property
    def pair_logs(self) -> Array:
        """The log of Z for each pair of inputs of an asymmetric channel, Id apart."""
        if self._pair_logs is None:
            products, squares = np.empty((2, self.q, self.q))
            kernels.pair_sums(np.sqrt(self.q * self.weights * self.rows.T, order="C"), products, squares)
            near = np.log1p(-np.minimum(squares, 1) / 2)
            self._pair_logs = np.where(squares < 1, near, np.log(np.maximum(products, 1e-305)))
        return self._pair_logs

    def with_hidden(self, hidden: float, additive: Array | None) -> Population:
        copy = Population(self.rows, self.weights, self.symmetric, hidden, additive, self._features)
        copy._logs, copy._pair_logs = self._logs, self._pair_logs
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

    def calibrated(self, logs: Array, pair_logs: Array | None = None) -> Population:
        """These rows, reweighted so that they have these `logs`, and come near these `pair_logs`."""
        more, means = _NO_MORE
        if pair_logs is not None and self.q <= labelled.MOST_Q:
            more, means = labelled.by_input(self.rows, pair_logs)
        weights, scratch = self.weights.copy(), np.empty((moments.FEATURES + len(means) + 2, len(self)))
        for _ in range(_CALIBRATIONS):
            if reweighting.calibrate(weights, self.features, logs, more, means, scratch):
                break
        return Population(self.rows, weights, self.symmetric, self.hidden, None, self.features).balanced()

    def resampled(self, sampler: Sampler, count: int) -> Population:
        """`count` draws, in order. Rare rows that carry much of Z or of 1 − Z are favoured."""
        sampler.spend(20 * (len(self) + count) * self.q)
        ends = self.features[[0, -1]].clip(0)
        favour = 1 + (ends / np.maximum(average(self.weights, ends), 1e-305)[:, None]).sum(axis=0)
        mass = self.weights * favour
        chosen = sampler.choose(mass, count)
        # Not normalised: weight × favour is constant, and `calibrated` needs the true constant.
        return Population(
            self.rows[chosen], mass.sum() / (count * favour[chosen]), self.symmetric, self.hidden
        )

    def thinned(self, sampler: Sampler, count: int) -> Population:
        return self.resampled(sampler, count).calibrated(
            self.logs, None if self.symmetric else self.pair_logs
        )

    def shuffled(self, sampler: Sampler, inputs: Array) -> Population:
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
        shuffled = drawn.shuffled(sampler, np.arange(sampler.size) % self.q)
        return shuffled.calibrated(self.logs, self.log_z * (1 - np.eye(self.q)))


def mean_log_z(pair_logs: Array) -> float:
    """The log of Z averaged over the pairs of inputs, from whichever of Z and 1 − Z has more digits."""
    pairs = pair_logs[~np.eye(len(pair_logs), dtype=bool)]
    deficit = max(-np.expm1(pairs).mean(), 0)
    return math.log1p(-deficit) if deficit < 0.5 else math.log(max(np.exp(pairs).mean(), 1e-305))


def keep_ties(rows: Array) -> Array:
    """Make equal the columns that differ by rounding alone: an iteration may magnify any difference."""
    keys = average(np.linspace(1, 2, len(rows)), rows.T)
    order = np.argsort(keys)
    for position in np.flatnonzero(np.diff(keys[order]) <= 1e-12 * keys[order[1:]]):
        left, right = order[position : position + 2]
        if np.allclose(rows[:, left], rows[:, right], rtol=2e-15 * math.sqrt(rows.shape[1]), atol=0):
            rows[:, right] = rows[:, left]
    return rows
