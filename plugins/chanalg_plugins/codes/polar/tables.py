"""The table of bit channels, and the best positions in it."""

from __future__ import annotations

import math
import sys

import numpy as np
from attrs import field, frozen

from chanalg.api import ArgumentError, Array, Evaluator, LimitError, Node, Number, Numbers, Table
from chanalg_plugins.codes.polar.construction import BitChannels, Interval, bit_channels

_MOST_STEPS = 22  # a budget: a few minutes, and about a GiB
_METHOD = "Tal–Vardy"


@frozen(repr=False, eq=False)
class PolarTable(Table):
    bounds: BitChannels = field(kw_only=True)
    shows_bounds: bool = field(kw_only=True)

    def best(self, count: int) -> Table:
        """The positions with the least upper bounds on Pe, in rising order."""
        title = f"The best {count:,} of {len(self.rows):,} positions"
        note = f"union bound: {self.union_bound(count).text}"
        return Table.of(title, {"index": np.sort(self._ranking(count)).tolist()}, self.q, notes=(note,))

    def union_bound(self, count: int) -> Number:
        """Its error covers both the sum of Pe over `best` and the least sum over any such positions."""
        chosen, (lower, upper) = self._ranking(count), self.bounds.pe
        sums = Interval(np.array([math.fsum(np.sort(lower)[:count])]), np.array([math.fsum(upper[chosen])]))
        return _numbers(sums, self.shows_bounds)[0]

    def _ranking(self, count: int) -> Array:
        if not 0 <= count <= len(self.rows):
            raise ArgumentError(f"k must lie between 0 and n = {len(self.rows)}, not {count}", 1)
        return np.lexsort((self.bounds.log_z, self.bounds.pe.upper))[:count]


def _numbers(interval: Interval, shows_bounds: bool, unit: str | None = None) -> Numbers:
    scale, padding = 1 / math.log(2) if unit == "bits" else 1, 4 * sys.float_info.epsilon
    lower, upper = interval.lower * scale * (1 - padding), interval.upper * scale * (1 + padding)
    ends = (lower, upper) if shows_bounds else (None, None)
    return Numbers((lower + upper) / 2, (upper - lower) / 2 + padding * upper, _METHOD, 2, unit, *ends)


def table(evaluator: Evaluator, channel: Node, length: int) -> Table:
    if channel.q != 2:
        raise ArgumentError(
            f"a polar code needs a binary channel, but here q = {channel.q}", hint="set q = 2"
        )
    if length < 1 or length.bit_count() > 1:
        hint = "n is the length of the code, as in polar(W, 1024) or polar(W, 2^10)"
        raise ArgumentError(f"n must be a power of 2, not {length}", 1, hint)
    if length > 2**_MOST_STEPS:
        raise LimitError(f"the length of a polar code is over the limit of 2^{_MOST_STEPS}")
    found = bit_channels(evaluator.using(prior=None), channel, length.bit_length() - 1)
    shows_bounds = evaluator.settings.bounds
    columns = {
        "index": range(length),
        "Z": _numbers(found.z, shows_bounds),
        "Pe": _numbers(found.pe, shows_bounds),
        "C": _numbers(found.capacity, shows_bounds, "bits" if evaluator.settings.bits else "nats"),
    }
    return PolarTable.of("Bit channels", columns, 2, bounds=found, shows_bounds=shows_bounds)


def asked(evaluator: Evaluator, question: Node) -> PolarTable:
    found = evaluator.evaluate(question)
    if not isinstance(found, PolarTable):
        raise ArgumentError("this must be a table of bit channels", hint="write polar(W, n)")
    return found
