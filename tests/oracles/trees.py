"""Any channel of finite depth, by drawing whole trees from the root down.

A *look* takes a `Forest` and an array of inputs, draws an output for each, and gives its likelihoods as a
row. No two trees share a draw, so a mean has no bias, and Bernstein's inequality gives its error.
"""

import functools
import math

import numpy as np

from oracles.estimates import Estimate, Unsettled

MOST_VERTICES, VERTICES_PER_CALL = 600_000, 300  # budgets: about a tenth of a second
PILOT, MOST_TREES = 50, 100_000  # budgets
FEWEST_TREES = 1000  # fewer would judge nothing
LOG_RISK = math.log(2e6)  # an error fails once in a million cases


class Forest:
    """The random stream, and the vertices that may still be drawn."""

    def __init__(self, seed, room):
        self.random, self.room = np.random.default_rng(seed), room

    def see(self, look, inputs, q):
        """Likelihoods, scaled to sum to 1."""
        if not len(inputs):
            return np.empty((0, q))
        self.room -= len(inputs) + VERTICES_PER_CALL
        if self.room < 0:
            raise Unsettled("the trees are too large")
        rows = look(self, inputs)
        return rows / rows.sum(axis=1, keepdims=True)

    def through(self, matrix, inputs):
        """An output of the matrix for each input."""
        ends = np.cumsum(matrix, axis=1)
        return (ends[inputs] <= self.random.random((len(inputs), 1)) * ends[inputs, -1:]).sum(axis=1)


def endless(forest, inputs):
    raise Unsettled("a limit has no last generation")


def source(matrix):
    matrix = np.array(matrix, float)
    return lambda forest, inputs: matrix.T[forest.through(matrix, inputs)]


def gaussian(q, sigma):
    def look(forest, inputs):
        seen = np.eye(q)[inputs] + sigma * forest.random.standard_normal((len(inputs), q))
        return np.exp((seen - seen.max(axis=1, keepdims=True)) / sigma**2)

    return look


def contract(looks, table):
    """A look at each of a factor's other variables. A kernel is a factor with one."""
    sizes, kernel = np.shape(table)[1:], np.array(table, float).reshape(len(table), -1)
    kernel /= kernel.sum(axis=1, keepdims=True)

    def look(forest, inputs):
        others = np.unravel_index(forest.through(kernel, inputs), sizes)
        seen = map(forest.see, looks, others, sizes)
        joint = functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), seen)
        return joint @ kernel.T

    return look


def star(q, one, other):
    return lambda forest, inputs: forest.see(one, inputs, q) * forest.see(other, inputs, q)


def mix(q, weight, one, other):
    def look(forest, inputs):
        rows, first = np.empty((len(inputs), q)), forest.random.random(len(inputs)) < weight
        rows[first], rows[~first] = forest.see(one, inputs[first], q), forest.see(other, inputs[~first], q)
        return rows

    return look


def _product(forest, child, inputs, counts, logs):
    """The likelihoods whose logarithms are given, times those of so many looks each."""
    with np.errstate(divide="ignore"):
        seen = np.log(forest.see(child, np.repeat(inputs, counts), logs.shape[1]))
    logs[counts > 0] += np.add.reduceat(seen, (np.cumsum(counts) - counts)[counts > 0])
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def power(q, child, law):
    def look(forest, inputs):
        counts = law.sample(forest.random, len(inputs))
        return _product(forest, child, inputs, counts, np.zeros((len(inputs), q)))

    return look


def arrivals(child, rates):
    """Pois(rates[x]) looks when the input is x."""
    rates = np.array(rates, float)

    def look(forest, inputs):
        counts = forest.random.poisson(rates[inputs])
        return _product(forest, child, inputs, counts, np.outer(counts, np.log(rates)) - rates)

    return look


def _posteriors(look, prior, count, room):
    forest = Forest(count, room)
    joint = prior * forest.see(look, forest.random.choice(len(prior), count, p=prior), len(prior))
    return joint / joint.sum(axis=1, keepdims=True), room - forest.room


def average(look, prior, function):
    """The mean of a function of the posterior.

    Its range is read at the draws, at the certain inputs, and at the centre, which a rare prior never shows.
    """
    prior = np.array(prior, float)
    _, vertices = _posteriors(look, prior, PILOT, MOST_VERTICES * PILOT // FEWEST_TREES)
    count = min(MOST_VERTICES * PILOT // vertices, MOST_TREES)
    posteriors, _ = _posteriors(look, prior, count, 10 * MOST_VERTICES)
    with np.errstate(all="ignore"):
        centre = np.full(len(prior), 1 / len(prior))
        values = function(np.vstack([posteriors, prior, np.eye(len(prior)), centre]))
    if not np.isfinite(values).all():
        raise Unsettled("the function is unbounded")
    drawn = values[:count]
    error = drawn.std() * math.sqrt(2 * LOG_RISK / count) + 7 / 3 * np.ptp(values) * LOG_RISK / count
    return Estimate(float(drawn.mean()), float(error) + 1e-12)
