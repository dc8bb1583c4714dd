"""A recursion as one operation, which gives one sample of its result.

This serves every `iterate` that takes its steps, and a `fix` inside another map, which has no replicas to be
judged by. An outermost `fix` is followed by `replica` instead.
"""

from __future__ import annotations

import numpy as np

from chanalg.common.errors import NotConverged
from chanalg.engines.faintness import faintness
from chanalg.engines.population import additives, tuning
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.levels import is_due, is_stationary, levels
from chanalg.engines.population.planning import most_looks
from chanalg.engines.population.sample import State, Step
from chanalg.engines.population.settling import Follower, comes_to_rest
from chanalg.graph.node import Compose, Iterate, Map, Mix, Recursion, Variable, walk
from chanalg.graph.recursions import is_monotone
from chanalg.mathematics.distributions import Array


class RecursiveAlgebra(PopulationAlgebra):
    def recursion_each(self, node: Recursion, step: Step, starts: State) -> State:
        if isinstance(node, Iterate):
            return self.steps(node.map, step, starts, node.count)
        follower = Follower(starts, looks=most_looks(node.map))
        while True:
            follower.advance(self, step)
            if is_due(len(follower.trace), tuning.BLOCK) and is_stationary(np.array(follower.trace)):
                break
        self.require_rest(node.map, step, follower)
        if _may_cycle(node.map, follower.state):
            twins = [_run(step, follower.state, len(follower.trace) // 2)[1] for _ in range(2)]
            if (twins[0].var(axis=0) > tuning.OSCILLATING * _mean_square_gap(*twins)).any():
                raise NotConverged("an inner iteration has no limit: it oscillates")
        return follower.state

    def require_rest(self, f: Map, step: Step, follower: Follower) -> None:
        if not self._is_at_rest(f, step, follower.state, np.array(follower.trace)):
            raise NotConverged("the iteration moves too slowly for floats to show where it ends")

    def _is_at_rest(self, f: Map, step: Step, state: State, trace: Array) -> bool:
        return _shows_all_motion(f) or comes_to_rest(self, step, state, trace)

    def steps(self, f: Map, step: Step, state: State, count: int) -> State:
        """`count` steps. Once the iteration repeats itself, whole periods of it are skipped."""
        done, trace = 0, np.empty((0, len(levels(state))))
        while count > 2 * (goal := max(2 * done, tuning.FIRST_SKIP // 2)):
            midway = state
            state, latest = _run(step, state, goal - done)
            done, trace = goal, np.concatenate([trace, latest])
            if done < tuning.FIRST_SKIP or not is_stationary(trace):
                continue
            period = _period(latest, _run(step, midway, len(latest))[1]) if _may_cycle(f, state) else 1
            if period and self._is_at_rest(f, step, state, trace):
                skipped = count - done - (count - done) % period
                state, done = additives.after(self, step, state, skipped), done + skipped
                break
        for _ in range(count - done):
            state = step(state)
        return state


def _may_cycle(f: Map, state: State) -> bool:
    return not (len(state) == 1 and state[0].symmetric and is_monotone(f))


def _shows_all_motion(f: Map) -> bool:
    """Whether f is linear and has no tiny part. It may have a continuum of limits, but it cannot creep."""
    nonlinear = (node for node in walk(f) if not isinstance(node, Compose | Mix | Variable | Map))
    return not any(node.free for node in nonlinear) and faintness(f) > tuning.VISIBLE_MOTION


def _run(step: Step, state: State, count: int) -> tuple[State, Array]:
    """The state after so many steps, and their trace."""
    trace = []
    for _ in range(count):
        state = step(state)
        trace.append(levels(state))
    return state, np.array(trace)


def _mean_square_gap(first: Array, second: Array) -> Array:
    return ((first - second) ** 2).mean(axis=0) + tuning.LEVEL_ROUNDING**2


def _period(trace: Array, twin: Array) -> int | None:
    """A lag at which the trace is as near to itself as to a twin run, which has the same phase.

    Only long lags are tried, since a slow rotation is near to itself at short ones. Every short period has a
    multiple among them.
    """
    noise = _mean_square_gap(trace, twin)
    lags = range(len(trace) // 4, len(trace) // 2 + 1)
    misfit, lag = min(((_mean_square_gap(trace[lag:], trace[:-lag]) / noise).max(), lag) for lag in lags)
    return lag if misfit <= tuning.RECURRENT else None
