"""A whole graph as one Markov chain, and the threads that run several."""

from __future__ import annotations

import copy
import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from fractions import Fraction
from typing import TypeVar

import numba
import numpy as np

from chanalg import progress
from chanalg.definitions import Measure
from chanalg.distributions import Array
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.planning import closed_fixes
from chanalg.engines.population.sample import Population, Sampler
from chanalg.engines.population.settling import Follower
from chanalg.graph import build
from chanalg.graph.node import Node

T = TypeVar("T")
_WEAKEST_START = Fraction(1, 10**9)  # a weaker Potts channel would round to Trivial, and has the same limit


class Replica:
    """A sweep takes one step of every closed `fix`, and samples all else afresh."""

    def __init__(self, channel: Node, measures: Sequence[Measure], sampler: Sampler) -> None:
        self.channel, self.sampler = channel, sampler
        self.algebra = PopulationAlgebra(sampler, measures)
        self.followers: dict[Node, Follower] = {}

    def clone(self, sampler: Sampler) -> Replica:
        twin = copy.copy(self)
        twin.sampler, twin.algebra = sampler, PopulationAlgebra(sampler, self.algebra.measures)
        twin.followers = {node: follower.clone() for node, follower in self.followers.items()}
        return twin

    def sweep(self) -> None:
        for node, follower in self.followers.items():
            self.sampler.spend(1e5)
            follower.advance(self.algebra, functools.partial(self._step, node.args[0]))
            self.algebra.states[node] = follower.state

    def _step(self, f: Node, state: Population) -> Population:
        return self.algebra.rerun(f.args[1], {f.args[0]: state})

    def settle(self) -> None:
        """Run each `fix` from its start until it pauses. It begins only once those that it uses have."""
        for node in closed_fixes(self.channel):
            start = node.args[1]
            if build.is_kernel(start) and start.symmetric and 0 < abs(start.data.strength) < _WEAKEST_START:
                start = build.potts(start.q, _WEAKEST_START)
            follower = self.followers[node] = Follower(self.algebra.rerun(start, {}))
            while not follower.has_paused():
                progress.report("seeking the fixed point")
                self.sweep()
            follower.adapting = False

    def sample(self) -> Population:
        return self.algebra.rerun(self.channel, {})

    def observe(self) -> Array:
        return self.algebra.average(self.sample())

    def record(self, skipped: int, kept: int) -> tuple[Array, Array]:
        """The measures at each kept sweep, and the levels of every `fix` at all sweeps."""
        measures, levels = [], []
        for sweep in range(skipped + kept):
            self.sweep()
            levels.append([level for follower in self.followers.values() for level in follower.trace[-1]])
            if sweep >= skipped:
                measures.append(self.observe())
        return np.array(measures), np.array(levels)


class Workers:
    """Hands out random streams, and runs replicas side by side.

    Threads live for one call, so a process may fork between calls. No result depends on their number.
    """

    def __init__(self, seed: int, threads: int) -> None:
        self._threads = min(threads, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
        self._seed, self._samplers = seed, list[Sampler]()
        self._stop = threading.Event()

    @property
    def work(self) -> float:
        return sum(sampler.work for sampler in self._samplers)

    def sampler(self, size: int, limit: float) -> Sampler:
        self._samplers.append(Sampler((self._seed, len(self._samplers)), size, limit, self._stop))
        return self._samplers[-1]

    def run(self, tasks: Sequence[Callable[[], T]], entries: int, expected: float) -> list[T]:
        """`entries` is the size of a population, and `expected` the work of all the tasks."""
        # Short kernels would only fight over the GIL.
        threads = min(self._threads, max(1, entries // 8000))
        begun = self.work
        with ThreadPoolExecutor(threads, "chanalg-population") as pool:
            try:
                futures = [pool.submit(task) for task in tasks]
                while wait(futures, 0.1).not_done:
                    progress.report("sampling", min((self.work - begun) / expected, 1))
            except BaseException:
                self._stop.set()
                raise
        return [future.result() for future in futures]
