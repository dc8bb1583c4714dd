"""When a solver may stop: on a measured rate of contraction, never on a small step alone."""

from __future__ import annotations

import math

from chanalg.api import Array, Iteration, NotConverged, Solution
from chanalg.api.toolkit import length
from chanalg_plugins.solvers import tuning


def rounding_after(steps: int) -> float:
    """The rounding of one step, relative to the point."""
    return tuning.ROUNDING * min(max(1, steps / tuning.STEPS_PER_ROUNDING), tuning.MOST_ROUNDINGS)


def allowed_error(iteration: Iteration, size: float, rate: float) -> float:
    """A limit magnifies the error of each step by 1/(1 − rate), so there is no use in going closer."""
    return size * min(iteration.tolerance / (1 - rate), tuning.LOOSEST_ERROR)


def settled(
    iteration: Iteration, before: Array, after: Array, rate: float | None, rounding: float
) -> Solution | None:
    """The solution, if this step and this rate put the limit within the tolerance."""
    change, size = length(after - before), length(after)
    if not math.isfinite(change):
        raise NotConverged("the iteration broke down: its values are no longer finite")
    if change == 0 or size < tuning.VANISHED:
        return Solution(after, size if change else 0, rate or 0)
    if rate is None or rate >= 1:
        return None
    error = 2 * change / (1 - rate)  # twice the sum of the steps to come
    if error <= allowed_error(iteration, size, rate) or change <= rounding * size:
        return Solution(after, error, rate)
    return None


def give_up(iteration: Iteration, before: Array, after: Array) -> Solution:
    """At a critical point the fall to Trivial is slower than any rate. Anything else has no limit."""
    size = length(after)
    if size < min(tuning.CRITICAL_SIZE, length(before) * (1 + tuning.LOOSEST_ERROR)):
        return Solution(after, size, 1)
    raise NotConverged(
        f"the iteration reached no limit in {iteration.budget} steps",
        hint="it may cycle, or lie at a threshold; iterate(f, n) shows where it is after n steps",
    )
