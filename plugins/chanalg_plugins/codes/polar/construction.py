"""Proved bounds on Z, Pe and the entropy H of every bit channel.

All three are increasing and homogeneous in a channel's masses, and a step is quadratic in them. So a relative
error of the masses is the same relative error of the measures, and it doubles at each step.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from chanalg.api import Array, Evaluator, Node, progress
from chanalg_plugins.codes.polar.kernels import LEAST_MASS, polarise
from chanalg_plugins.codes.polar.sources import source

# Budgets, in outputs of a bit channel. The cost goes as their square, and the error as its inverse.
_USUAL_PAIRS = 2.5e6  # of outputs, for a short code: about 20 ms
_SIZE_OF_LONG_CODES, _THRIFT = 128, 1 / 12  # over n to that power: 72 at n = 2¹⁰, and 40 at 2²⁰
_LARGEST_SIZE = 1500
_MOST_PAIRS = 3e10  # when the user insists on a tolerance: a few minutes
_BATCH = 2**14  # outputs that are polarised in one call
_SAFETY = 1.2  # in the size that a tolerance seems to need

_EARLY_GAIN = 2 ** (1 / 4)  # a step has half the channels of the next, so this many more outputs pay best
_ROUNDING = sys.float_info.epsilon / 2
_DROPPED = 1e8 * LEAST_MASS  # more than one step can drop


class Interval(NamedTuple):
    lower: Array
    upper: Array


class BitChannels(NamedTuple):
    """Bounds by index. `log_z` is an upper bound on log Z, which outlasts the underflow of the others."""

    z: Interval
    pe: Interval
    capacity: Interval
    log_z: Array


class _Side(NamedTuple):
    """Upgrades of a run of bit channels, or else degradations, with the relative error of their masses.

    `log_z` bounds the true channels from that side, and is passed down since Z(W ★ W) = Z² exactly.
    """

    outputs: Array
    ends: Array
    slack: Array
    log_z: Array
    upgrade: bool

    def children(self, size: int) -> _Side:
        outputs, ends, roundings = polarise(self.outputs, self.ends, size, self.upgrade)
        slack = np.repeat(self.slack * (2 + self.slack), 2) + 2 * _ROUNDING * roundings
        z = np.exp(self.log_z)
        checked = self.log_z + (np.log(2 - z * z) / 2 if self.upgrade else np.log(2 - z))  # a BSC; an EC
        return _Side(outputs, ends, slack, np.column_stack([checked, 2 * self.log_z]).ravel(), self.upgrade)

    def halves(self) -> Iterator[_Side]:
        middle = len(self.slack) // 2
        for first, last in (0, middle), (middle, len(self.slack)):
            outputs, ends = self.outputs[self.ends[first] : self.ends[last]], self.ends[first : last + 1]
            yield _Side(outputs, ends - ends[0], self.slack[first:last], self.log_z[first:last], self.upgrade)

    def bound(self, terms: Array, dropped: float) -> Array:
        """From a measure's term for each output, and the most that dropped masses would add."""
        sums = np.add.reduceat(terms, self.ends[:-1])
        return sums * (1 - self.slack) if self.upgrade else sums * (1 + 2 * self.slack) + dropped

    def tightened(self, dropped: float) -> _Side:
        with np.errstate(divide="ignore"):
            own = np.log(self.bound(2 * np.sqrt(self.outputs).prod(axis=1), 3 * math.sqrt(dropped)))
        log_z = np.maximum(own, self.log_z) if self.upgrade else np.minimum(own, self.log_z)
        padding = 8 * _ROUNDING * (-1 if self.upgrade else 1)
        return self._replace(log_z=np.minimum(log_z * (1 - padding) + padding, 0))

    def measures(self, dropped: float) -> Array:
        """log Z, Pe and H."""
        wrong, right = self.outputs.T
        ratios = wrong / right
        entropies = (wrong + right) * np.log1p(ratios) - wrong * np.log(np.maximum(ratios, LEAST_MASS))
        return np.array([self.log_z, self.bound(wrong, dropped), self.bound(entropies, math.sqrt(dropped))])


def _descendants(side: _Side, sizes: list[int], dropped: float) -> Iterator[Array]:
    """The measures after a step for each size, in order of index, a batch at a time."""
    if sizes and len(side.outputs) > _BATCH and len(side.slack) > 1:
        for half in side.halves():
            yield from _descendants(half, sizes, dropped)
    elif sizes:
        yield from _descendants(side.children(sizes[0]).tightened(dropped), sizes[1:], dropped)
    else:
        yield side.measures(dropped)


def _one_side(evaluator: Evaluator, channel: Node, steps: int, size: float, upgrade: bool) -> Array:
    gains = [_EARLY_GAIN ** max(steps - 1 - step, 0) for step in range(steps + 1)]
    first, *sizes = (int(min(size * gain, _LARGEST_SIZE)) for gain in gains)
    outputs, roundings = source(evaluator, channel, first, upgrade)
    slack, log_z = np.array([2 * _ROUNDING * roundings]), np.array([-np.inf if upgrade else 0])
    dropped = 2 * 2**steps * _DROPPED
    root = _Side(outputs, np.array([0, len(outputs)]), slack, log_z, upgrade).tightened(dropped)
    found, done = np.empty((3, 2**steps)), 0
    for batch in _descendants(root, sizes, dropped):
        found[:, done : done + batch.shape[1]] = batch
        done += batch.shape[1]
        progress.report("polarising", (upgrade + done / 2**steps) / 2)
    return found


def _at_size(evaluator: Evaluator, channel: Node, steps: int, size: float) -> BitChannels:
    worse, better = (_one_side(evaluator, channel, steps, size, upgrade) for upgrade in (False, True))
    (log_z, most_pe, most_entropy), (least_log_z, least_pe, least_entropy) = worse, better
    least_z, most_z = np.exp(least_log_z), np.maximum(np.exp(log_z), sys.float_info.min)
    whole, padding = math.log(2), 4 * _ROUNDING
    return BitChannels(
        Interval(np.where(least_z > sys.float_info.min, least_z, 0), most_z),
        Interval(least_pe, np.minimum(most_pe, most_z / 2)),
        Interval(np.maximum(whole - most_entropy - padding, 0), whole - least_entropy + padding),
        log_z,
    )


def bit_channels(evaluator: Evaluator, channel: Node, steps: int) -> BitChannels:
    """With a tolerance, outputs are added until each error meets it, as far as that is affordable."""
    size = max(math.sqrt(_USUAL_PAIRS / 2**steps), _SIZE_OF_LONG_CODES * 2 ** (-_THRIFT * steps))
    largest = min(math.sqrt(_MOST_PAIRS / 2**steps) / 2, _LARGEST_SIZE)
    while True:
        found = _at_size(evaluator, channel, steps, size)
        error = max((upper - lower).max() / 2 for lower, upper in (found.z, found.pe, found.capacity))
        tolerance = (evaluator.settings.tol or math.inf) * (math.log(2) if evaluator.settings.bits else 1)
        if error <= tolerance or size * _SAFETY > largest:
            return found
        size = min(size * _SAFETY * math.sqrt(error / tolerance), largest)
