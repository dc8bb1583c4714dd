"""Plain iteration."""

from __future__ import annotations

import itertools

from chanalg.api import Iteration, Solution, Solver
from chanalg.api.toolkit import length
from chanalg_plugins.solvers import stopping, tuning


@Solver.define("plain")
def plain(iteration: Iteration) -> Solution:
    """Plain iteration, until the measured rate of contraction puts the limit within the tolerance."""
    iteration = iteration._replace(budget=tuning.PLAIN_PATIENCE * iteration.budget)
    before = after = iteration.start
    changes: list[float] = []
    last_contraction = iteration.rate
    for steps in range(iteration.budget):
        before, after = after, iteration.step(after)
        changes = [*changes[-tuning.RUN :], length(after - before)]
        ratios = [later / earlier for earlier, later in itertools.pairwise(changes)]
        rate = max(*ratios, iteration.rate or 0) if len(ratios) == tuning.RUN else None
        rounding = stopping.rounding_after(steps)
        if rate and rate < 1:
            last_contraction = rate
        elif rate and changes[-1] <= rounding * length(after):
            rate = last_contraction  # steps that are mere rounding show no rate
        if solution := stopping.settled(iteration, before, after, rate, rounding):
            return solution
        if rate and rate < 1 and length(after) < min(iteration.tolerance, length(before)):
            return Solution(after, length(after), rate)  # the limit lies between here and Trivial
    return stopping.give_up(iteration, before, after)
