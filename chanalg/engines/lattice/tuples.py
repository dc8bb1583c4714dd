"""A table of bits without zeros, summed over every tuple of its variables' points.

Each half of the variables is multiplied out, so the likelihoods are two matrix products. Their log-ratios are
gathered on one panel as they come, and no tuple is kept.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chanalg.common import progress
from chanalg.engines.lattice import costs
from chanalg.engines.lattice.multisets import multiset_count, multisets
from chanalg.engines.lattice.panels import Panel
from chanalg.engines.lattice.values import Cloud
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.factors import Factor

_BLOCK = 2**13  # fitted by timing: tuples whose Chebyshev terms stay in the processor's cache
_ROUNDING = 1e-14  # derived: of a log-ratio of two sums of a few dozen products
# Fitted by timing: for a step; for a tuple; for a degree of the result, or a pair of values, at a tuple.
_STEP_PRICE, _TUPLE_PRICE, _DEGREE_PRICE, _VALUE_PRICE = 5e6, 60, 5, 2


class Rule(NamedTuple):
    """Weights on the posteriors of one variable."""

    weights: Array
    posteriors: Array


def cost(panel: Panel, result: Panel, variables: int, alike: bool) -> costs.Cost:
    """Of a step, with every variable on the panel."""
    count, halves = panel.size(symmetric=False), (variables // 2, variables - variables // 2)
    left, right = (multiset_count(count, half) if alike else count**half for half in halves)
    each = _TUPLE_PRICE + _DEGREE_PRICE * result.degree + _VALUE_PRICE * 2 ** halves[1]
    return costs.Cost(_STEP_PRICE + each * left * right, 8 * right * (2 ** (halves[1] + 1) + result.degree))


class Table:
    """A factor's likelihoods, whose log-ratios the panel `result` spans."""

    def __init__(self, factor: Factor, result: Panel, symmetric: bool) -> None:
        self.likelihoods = factor.outputs * factor.matrix.astype(float).reshape(2, *factor.sizes)
        self.result, self.symmetric, self.nbytes = result, symmetric, self.likelihoods.nbytes

    def contracted(self, rules: Sequence[Rule], alike: bool) -> Cloud:
        """If they are `alike`, the rules are equal and their order does not matter."""
        middle, half = len(rules) // 2, self.result.degree // 2
        left, right = _tuples(rules[:middle], alike), _tuples(rules[middle:], alike)
        rests = left.posteriors @ self.likelihoods.reshape(2, 2**middle, -1)
        columns, rows = np.ascontiguousarray(right.posteriors.T), _BLOCK // len(right.weights) + 1
        sums, terms = np.zeros((2, half + 1)), np.ones((half + 1, rows * len(right.weights)))
        for start in range(0, len(left.weights), rows):
            progress.report("summing over tuples", start / len(left.weights))
            first, second = (rests[:, start : start + rows] @ columns).reshape(2, -1)
            weights = np.outer(left.weights[start : start + rows] / 2, right.weights).ravel()
            weights *= first + second
            logs = np.log(second / first)
            # Trivial is given the rest of the mass, or its rounding would drown a weak channel.
            weights[np.abs(logs) < _ROUNDING] = 0
            sums += _chebyshev_sums(weights, logs / (2 * math.atanh(self.result.tilt)), terms[:, : len(logs)])
        low, products = sums
        gathered = _synthesis(2 * half) @ np.append(low, (2 * products - low[::-1])[1:])
        gathered[half] += 1 - gathered.sum()
        return self.result.cloud(gathered, self.symmetric, self.result.tilt)


def _tuples(rules: Sequence[Rule], alike: bool) -> Rule:
    """The weight of each choice of points, and its posterior on the tuples of values."""
    counts = [len(rule.weights) for rule in rules]
    if alike:
        chosen = multisets(counts[0], len(rules))
        picks, weights = chosen.rows.T, math.factorial(len(rules)) / chosen.repeats
    else:
        picks, weights = np.indices(counts).reshape(len(counts), -1), np.ones(math.prod(counts))
    posteriors = np.ones((len(weights), 1))
    for rule, pick in zip(rules, picks, strict=True):
        weights = weights * rule.weights[pick]
        posteriors = (posteriors[:, :, None] * rule.posteriors[pick, None]).reshape(len(pick), -1)
    return Rule(weights, posteriors)


def _chebyshev_sums(weights: Array, places: Array, terms: Array) -> tuple[Array, Array]:
    """Of T_j and of T_h·T_j, for j ≤ h. They give the rest, since T_(h + j) = 2·T_h·T_j − T_(h − j).

    `terms` is room for the T_j, of which the first is already 1.
    """
    terms[1], doubled = places, 2 * places
    for degree in range(2, len(terms)):
        np.multiply(doubled, terms[degree - 1], out=terms[degree])
        terms[degree] -= terms[degree - 2]
    return terms @ weights, terms @ (weights * terms[-1])


@functools.lru_cache(maxsize=32)
def _synthesis(degree: int) -> Array:
    """From Chebyshev moments to weights on Chebyshev points, the lowest first."""
    steps, ends = np.arange(degree + 1), np.r_[1 / 2, np.ones(degree - 1), 1 / 2]
    return np.cos(np.outer(steps[::-1], steps) * (math.pi / degree)) * np.outer(ends, ends) * (2 / degree)
