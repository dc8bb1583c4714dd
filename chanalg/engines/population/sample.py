"""A channel held as weighted samples of its posterior, and the source of randomness that makes them."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.common.errors import NotConverged
from chanalg.engines.population import costs, kernels, labelled, moments, reweighting, tuning
from chanalg.engines.population.tuning import LEAST_LOG, TINY
from chanalg.mathematics.distributions import Array

_NO_MORE = np.empty((0, 0)), np.empty(0)
_GUARDS = tuple(tuning.REGRESSION)


class Sampler:
    """One replica's random stream and population size, and its work so far.

    It `favours_light` rows once the expression has shown a branch or an atom that plain draws would miss.
    """

    def __init__(self, seed: tuple[int, ...], size: int, limit: float, stop: threading.Event) -> None:
        self._generator = np.random.default_rng(seed)
        self.size, self.limit, self.stop = size, limit, stop
        self.work, self.has_sampled = 0.0, False
        self.favours_light = False

    def note_branches(self, chances: Array) -> None:
        is_light = (chances > tuning.LIGHTEST_BRANCH) & (chances < tuning.LIGHT_BRANCH)
        self.favours_light |= bool(is_light.any())

    @property
    def generator(self) -> np.random.Generator:
        self.has_sampled = True
        return self._generator

    def state(self) -> int:
        """A seed for a kernel's own generator."""
        return int(self.generator.bit_generator.random_raw())

    def choose(self, mass: Array, count: int) -> Array:
        """A systematic sample of indices in proportion to `mass`, in increasing order."""
        chosen = np.empty(count, np.int64)
        kernels.choose(mass, chosen, self.generator.random())
        return chosen

    def spend(self, work: float) -> None:
        self.work += work + costs.CALL
        if self.stop.is_set():
            raise KeyboardInterrupt
        if self.work > self.limit:
            raise NotConverged("the population engine reached its limit of work before the iteration ended")


def average(weights: Array, values: Array) -> Array:
    """Over the last axis, and not by BLAS, whose rounding depends on its number of threads."""
    return np.einsum("...a,a->...", values, weights)


def _matched_moments(size: int) -> int:
    return min(max(tuning.LEAST_MOMENTS, size // tuning.ROWS_PER_MOMENT), moments.MOMENTS)


def _matched(weights: Array, features: Array, logs: Array, more: Array, means: Array) -> Array:
    """The nearest weights that give the moments these `logs`, and `more` features these `means`."""
    weights, scratch = weights.copy(), np.empty((len(features) + len(means) + 3, len(weights)))
    for _ in range(tuning.REGRESSION_PASSES):
        if reweighting.calibrate(
            weights, features, moments.FIRST_FEATURES, logs, more, means, scratch, _GUARDS
        ):
            break
    return weights


def controlled(weights: Array, controls: Sequence[Array]) -> Array:
    """The nearest weights that sum to 1, and give each control the mean 1."""
    return _matched(
        weights, np.empty((0, 0)), np.empty(0, complex), np.array(controls, order="C"), np.ones(len(controls))
    )


def favour_of_light(chances: Array, light_below: float) -> Array | None:
    """A density, of mean LIGHT_FAVOUR, that draws evenly from the light entries. None if there are none."""
    is_light = (chances > tuning.NEGLIGIBLE_WEIGHT) & (chances < light_below)
    if not is_light.any():
        return None
    return tuning.LIGHT_FAVOUR / is_light.sum() * is_light / np.maximum(chances, TINY)


class Population:
    """With chance exp(`log_unrevealed`) the posterior is drawn from `rows` by `weights`; else it is Id's.

    If `symmetric`, a row stands for all its permutations. `additive` holds the measures that add under ★,
    where they follow from those of the operands. `drawn_log_z` is the log Z that the rows had when they were
    drawn, if ∘ has since moved them: that, and not their present Z, says how well their ties are known.
    """

    def __init__(
        self,
        rows: Array,
        weights: Array,
        symmetric: bool,
        log_unrevealed: float = 0.0,
        additive: Array | None = None,
        features: Array | None = None,
    ) -> None:
        self.rows, self.weights, self.symmetric = np.ascontiguousarray(rows), weights, symmetric
        self.log_unrevealed, self.additive, self._features = log_unrevealed, additive, features
        self.q: int = rows.shape[1]
        self.drawn_log_z = 0.0
        self._logs: Array | None = None
        self._pair_logs: Array | None = None

    @classmethod
    def erasure(cls, q: int, log_unrevealed: float = 0.0) -> Population:
        """An erasure channel: by default, Trivial."""
        return cls(np.full((1, q), 1 / q), np.ones(1), True, log_unrevealed)

    @classmethod
    def identity(cls, q: int) -> Population:
        return cls.erasure(q, 2 * LEAST_LOG)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def is_erasure(self) -> bool:
        return len(self) == 1 and bool((self.rows == self.rows[0, 0]).all())

    @property
    def features(self) -> Array:
        """Those of `moments`, with a column for each row."""
        if self._features is None:
            self._features = moments.features(self.rows, _matched_moments(len(self)))
        return self._features

    @property
    def deficits(self) -> Array:
        """1 − Z of each row, which has the digits of a weak posterior."""
        return self.features[moments.DEFICIT]

    @property
    def bhattacharyyas(self) -> Array:
        """Z of each row, which has the digits of a strong posterior."""
        return self.features[moments.BHATTACHARYYA]

    @property
    def logs(self) -> Array:
        """The logs of its moments, Id apart. They are averaged over the labels, so multiply if symmetric."""
        if self._logs is None:
            self._logs = np.empty(moments.FIRST_FEATURES.searchsorted(len(self.features) - 1), complex)
            reweighting.moment_logs(self.weights, self.features, moments.FIRST_FEATURES, self._logs)
        return self._logs

    def logs_for(self, size: int) -> Array:
        """The `logs` of as many moments as a sample of this size is matched on."""
        wanted = _matched_moments(size)
        if len(self.logs) < wanted:
            self._features, self._logs = moments.features(self.rows, wanted), None
        return self.logs[:wanted]

    @property
    def log_z(self) -> float:
        """Of the rows, Id apart."""
        return float(self.logs[0].real) if self.symmetric else mean_log_z(self.pair_logs)

    @property
    def pair_logs(self) -> Array:
        """The log of Z for each pair of inputs of an asymmetric channel, Id apart."""
        if self._pair_logs is None:
            products, squares = np.empty((2, self.q, self.q))
            root_likelihoods = np.sqrt(self.q * self.weights * self.rows.T, order="C")
            kernels.pair_sums(root_likelihoods, products, squares)
            near = np.log1p(-np.minimum(squares, 1) / 2)  # 1 − Z is half the squared Hellinger distance
            self._pair_logs = np.where(squares < 1, near, np.log(np.maximum(products, TINY)))
        return self._pair_logs

    def revised(self, log_unrevealed: float, additive: Array | None) -> Population:
        """The same rows, with another share of Id and other additive measures."""
        copy = Population(self.rows, self.weights, self.symmetric, log_unrevealed, additive, self._features)
        copy._logs, copy._pair_logs, copy.drawn_log_z = self._logs, self._pair_logs, self.drawn_log_z
        return copy

    def listed(self) -> Population:
        """The same channel with Id among its rows."""
        if not self.log_unrevealed:
            return self
        revealing = np.eye(1 if self.symmetric else self.q, self.q)
        shares = np.full(len(revealing), -math.expm1(self.log_unrevealed) / len(revealing))
        weights = np.concatenate([shares, math.exp(self.log_unrevealed) * self.weights])
        return Population(np.concatenate([revealing, self.rows]), weights, self.symmetric)

    def balanced(self) -> Population:
        """The same laws given each input, under a uniform prior, which sampling leaves slightly uneven."""
        if self.symmetric:
            return self
        marginal = (self.weights[:, None] * self.rows).sum(axis=0)  # equal columns stay equal, to the bit
        likelihoods = self.rows / np.maximum(marginal, TINY)
        totals = likelihoods.sum(axis=1)
        weights = self.weights * totals / self.q
        return Population(likelihoods / totals[:, None], weights, False, self.log_unrevealed)

    def evened(self) -> Population:
        """`balanced`, by its weights if they can. To move the rows would part their ties, and bias Pe."""
        if self.symmetric or self.q > tuning.MOST_BALANCED_Q:
            return self.balanced()
        weights = controlled(self.weights, list(self.q * self.rows.T))
        return Population(self.rows, weights, False, self.log_unrevealed).balanced()

    def calibrated(self, logs: Array, pair_logs: Array | None = None) -> Population:
        """These rows, reweighted so that they have these `logs`, and come near these `pair_logs`."""
        more, means = _NO_MORE
        if pair_logs is not None and self.q <= tuning.MOST_BALANCED_Q:
            more, means = labelled.by_input(self.rows, pair_logs)
        logs = logs[: _matched_moments(len(self))]
        # An entry may have underflowed, which a spread exponent is too small to hide.
        if (spread := moments.IS_SPREAD[: len(logs)]).any() and self.rows.min() < TINY:
            logs = np.where(spread, math.nan, logs)
        weights = _matched(self.weights, self.features, logs, more, means)
        return Population(
            self.rows, weights, self.symmetric, self.log_unrevealed, None, self.features
        ).balanced()

    def light_favour(self, sampler: Sampler) -> Array | None:
        """The `favour_of_light` of its rows, if the sampler has met a light branch."""
        if not sampler.favours_light:
            return None
        return favour_of_light(self.weights, tuning.LIGHT_ROW / min(len(self), sampler.size))

    def favours(self, sampler: Sampler) -> Array:
        """Densities that draw the rows which carry much of 1 − Z, much of Z, and any that are light."""
        ends = np.array([self.deficits, self.bhattacharyyas])
        densities = ends / np.maximum(average(self.weights, ends), TINY)[:, None]
        light = self.light_favour(sampler)
        return densities if light is None else np.vstack([densities, light])

    def resampled(self, sampler: Sampler, count: int) -> Population:
        """`count` draws, in order: some plain, and the rest by each of its `favours`."""
        sampler.spend(costs.resampling(len(self) + count, self.q))
        favour = 1 + self.favours(sampler).sum(axis=0)
        mass = self.weights * favour
        chosen = sampler.choose(mass, count)
        # Not normalised: weight × favour is constant, and `calibrated` needs the true constant.
        weights = mass.sum() / (count * favour[chosen])
        return Population(self.rows[chosen], weights, self.symmetric, self.log_unrevealed)

    def thinned(self, sampler: Sampler, count: int) -> Population:
        """`count` draws, with the moments of the whole."""
        pair_logs = None if self.symmetric else self.pair_logs
        return self.resampled(sampler, count).calibrated(self.logs_for(count), pair_logs)

    def shuffled(self, sampler: Sampler, inputs: Array) -> Population:
        """A symmetric channel's rows with shuffled labels, given that row a's input is inputs[a]."""
        sampler.spend(costs.shuffling(self.rows.size))
        index, rows = np.arange(len(self)), sampler.generator.permuted(self.rows, axis=1)
        true = (np.cumsum(rows, axis=1)[:, :-1] <= sampler.generator.random((len(self), 1))).sum(axis=1)
        rows[index, true], rows[index, inputs] = rows[index, inputs], rows[index, true]
        return Population(rows, self.weights, False, self.log_unrevealed)

    def unfolded(self, sampler: Sampler) -> Population:
        """The same channel with its permutations written out, so that it can meet an asymmetric one."""
        if not self.symmetric:
            return self
        if self.is_erasure:
            return Population(self.rows, self.weights, False, self.log_unrevealed)
        drawn = self.resampled(sampler, sampler.size)
        # Each input gets every q-th draw, in one block: a systematic sample would resonate with a period.
        inputs = np.arange(sampler.size) % self.q
        order = np.argsort(inputs, kind="stable")
        blocks = Population(drawn.rows[order], drawn.weights[order], True, self.log_unrevealed)
        shuffled = blocks.shuffled(sampler, inputs[order])
        return shuffled.calibrated(self.logs_for(sampler.size), self.log_z * (1 - np.eye(self.q)))


State = Sequence[Population]  # of a recursion: a population for each member
Step = Callable[[State], State]


def mean_log_z(pair_logs: Array) -> float:
    """The log of Z averaged over the pairs of inputs, from whichever of Z and 1 − Z has more digits."""
    pairs = pair_logs[~np.eye(len(pair_logs), dtype=bool)]
    deficit = max(-np.expm1(pairs).mean(), 0)
    return math.log1p(-deficit) if deficit < 1 / 2 else math.log(max(np.exp(pairs).mean(), TINY))


def keep_ties(rows: Array) -> Array:
    """Make equal the columns that differ by rounding alone: an iteration may magnify any difference."""
    keys = average(np.linspace(1, 2, len(rows)), rows.T)  # columns that are close have close keys
    order = np.argsort(keys)
    rounding = tuning.TIED_COLUMNS * math.sqrt(rows.shape[1])
    for position in np.flatnonzero(np.diff(keys[order]) <= tuning.LEVEL_ROUNDING * keys[order[1:]]):
        left, right = order[position : position + 2]
        if np.allclose(rows[:, left], rows[:, right], rtol=rounding, atol=0):
            rows[:, right] = rows[:, left]
    return rows
