"""Where a family of maps changes its behaviour, and the fixed points on the way."""

from __future__ import annotations

from collections.abc import Callable

from chanalg.api import Evaluator, Family, Node, Number, Query, Real, Table, Unsupported


@Query.define("threshold(family: function, low: number, high: number) -> number")
def threshold(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """For x ↦ map, where the limit from Id stops being trivial, or jumps. For x ↦ verdict, where it flips.

    If x must be a whole number, it is the first one on the high side.
    """
    from chanalg_plugins.thresholds import flips, ranges, reconstruction

    if ranges.checked_kind(evaluator, family, low, high, ("map", "verdict")) == "verdict":
        return flips.flip_of_verdict(evaluator, family, low, high)
    return reconstruction.threshold(evaluator, family, low, high)


@Query.define("branch(family: function, low: number, high: number) -> table")
def branch(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Table:
    """The fixed points of x ↦ map through their turning points, stable or not, with leading eigenvalues."""
    from chanalg_plugins.thresholds import branches, ranges

    ranges.checked_kind(evaluator, family, low, high)
    return branches.follow(evaluator, family, low, high)


@Query.define("transitions(family: function, low: number, high: number) -> table")
def transitions(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Table:
    """Each turning point, Kesten–Stigum point and crossing of the Bethe values of x ↦ map, with its order."""
    from chanalg_plugins.thresholds import ranges, table

    ranges.checked_kind(evaluator, family, low, high)
    return table.transitions(evaluator, family, low, high)


@Query.define("bethe(f: map, A: channel) -> number")
def bethe_value(evaluator: Evaluator, q: int, f: Node, channel: Node) -> Number:
    """The Bethe functional of f at a channel, under the prior that f keeps. It is 0 at a fixed Trivial."""
    from chanalg_plugins.thresholds import bethe

    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound the Bethe functional")
    return bethe.value(evaluator, f, channel)
