"""Channels from the sum of several inputs, which is the check node of a code."""

import functools
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Law, LimitError, Macro, Node, Operator, Real, build
from chanalg.api.toolkit import convolved

_MOST_TERMS = 2000  # a budget: each different count of a law costs one ⊞
_LOST_IN_ROUNDING = 2**-64  # a tail this light is far under the rounding of the weights that are kept
_WEIGHT_ROUNDING = 1e-11  # exp(n·log d − d − log n!) loses five digits at the largest count


@Operator.define("check(A: channel, B: channel)", symbol="⊞", monotone=True, adopted_from="chanalg_ldpc")
def check(first: Array, second: Array) -> tuple[Array, Array]:
    """The channel from the sum of two uniform inputs, modulo q, to A's output on one and B's on the other."""
    posteriors = convolved(first, second)[:, None]
    return np.ones_like(posteriors[..., 0]), posteriors


@Macro.define("check_power(A: channel, count: law) -> channel", symbol="^⊞")
def check_power(q: int, channel: Node, law: Law) -> Node:
    """A ⊞ A ⊞ …, with a number of terms that is drawn from the law and seen. No terms give Id."""

    @functools.cache
    def summed(count: int) -> Node:
        """Equal halves are computed once, and a run of counts costs one ⊞ each."""
        if count < 2:
            return channel if count else build.identity(channel.q)
        part = 1 if count % 2 or count - 1 in chances else count // 2
        return build.operate(check, summed(count - part), summed(part))

    chances = chances_of(law)
    return build.mix(list(chances.values()), [summed(count) for count in chances])


def chances_of(law: Law) -> dict[int, Real]:
    """The probability of each count, in rising order. An unbounded law ends where its tail is lost."""
    if law.maximum is not None and law.mean == law.maximum:
        return {law.maximum: Fraction(1)}
    last = _MOST_TERMS if law.maximum is None else min(law.maximum, _MOST_TERMS)
    chances = [law.probability(count) for count in range(last + 1)]
    if last != law.maximum:
        tails = np.cumsum(np.array(chances[::-1], float))[::-1]
        kept = int((tails > _LOST_IN_ROUNDING).sum())
        if kept > last or abs(tails[0] - 1) > _WEIGHT_ROUNDING:
            raise LimitError(f"a sum of {law} inputs may have more terms than the limit of {_MOST_TERMS:,}")
        chances = list(map(float, chances[:kept]))  # a float is not taken to be exact
    total = sum(chances)
    return {count: chance / total for count, chance in enumerate(chances) if chance}
