"""A whole graph as one Markov chain, and the threads that run several."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from fractions import Fraction
from typing import TypeVar

import numba
import numpy as np

from chanalg import progress
from chanalg.definitions import Measure
from chanalg.distributions import Array, Continuous, Kernel
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.planning import closed_loops
from chanalg.engines.population.sample import Population, Sampler
from chanalg.engines.population.settling import SATURATED, Follower, levels
from chanalg.errors import NotConverged, Unsupported
from chanalg.graph import build
from chanalg.graph.node import Node, walk

T = TypeVar("T")
_WEAK = Fraction(1, 10**9)  # the strength of a Potts channel that floats still hold well
_FAINT = math.log(1e-22)  # the level of one that they do not


class Replica:
    """A sweep takes one step of every closed `fix` and `deep` iterate, and samples all else afresh."""

    def __init__(
        self, channel: Node, measures: Sequence[Measure], sampler: Sampler, deep: Collection[Node] = ()
    ) -> None:
        self.channel, self.sampler, self.deep = channel, sampler, deep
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
        """Run each loop from its start until it pauses. It begins only once those that it uses have."""
        for node in closed_loops(self.channel):
            start = self._start(node)
            if node.op == "iterate" and node not in self.deep:
                continue
            follower = self.followers[node] = Follower(start)
            while not follower.has_paused():
                progress.report("seeking the fixed point")
                self.sweep()
                self.check_room(follower.depth)
            follower.adapting = False

    def _start(self, loop: Node) -> Population:
        """A loop's start. It is refused if it rounds to Trivial, and the loop would magnify what is lost."""
        f, start = loop.args[:2]
        weak = build.potts(loop.q, _WEAK)
        strength = float(start.data.strength or 0) if isinstance(start.data, Kernel) else 0
        if loop.op == "fix" and 0 < abs(strength) < _WEAK:
            start = weak  # which has the same limit
        state = self.algebra.rerun(start, {})
        if levels(state)[0] > _FAINT or levels(self._step(f, state))[0] > _FAINT:
            return state
        vanished = {node for node, follower in self.followers.items() if follower.snapped}
        sources = (node.data for node in walk(loop, lambda node: node not in vanished) if node.op == "source")
        faint = any(isinstance(s, Continuous) or np.ptp(s.atoms().posteriors, axis=1).any() for s in sources)
        probe = self.algebra.rerun(weak, {})
        if faint and levels(self._step(f, probe))[0] > levels(probe)[0] + 1e-6:
            raise Unsupported("the iteration magnifies a channel that floats cannot tell from Trivial")
        return state

    def check_room(self, steps: float) -> None:
        """Each `iterate` must go on for so many more steps, and not be near Id, where they all count."""
        for node, follower in self.followers.items():
            if node in self.deep and (
                follower.depth + steps > node.args[2] or follower.trace[-1][0] > SATURATED
            ):
                raise NotConverged("the iteration ends before it has settled")

    def sample(self) -> Population:
        return self.algebra.rerun(self.channel, {})

    def samples(self) -> Iterable[Population]:
        """All that is measured, in turn."""
        return [self.sample()]

    def observe(self) -> Array:
        return np.concatenate([self.algebra.average(sample) for sample in self.samples()])

    def record(self, skipped: int, kept: int) -> tuple[Array, Array]:
        """The measures at each kept sweep, and the levels of every loop at all sweeps."""
        measures, traces = [], []
        for sweep in range(skipped + kept):
            self.sweep()
            traces.append([level for follower in self.followers.values() for level in follower.trace[-1]])
            if sweep >= skipped:
                measures.append(self.observe())
        return np.array(measures), np.array(traces)


class Orbit(Replica):
    """A replica of an `iterate` node, which is measured at several depths on its way."""

    def __init__(
        self, channel: Node, measures: Sequence[Measure], depths: Sequence[int], sampler: Sampler
    ) -> None:
        super().__init__(channel, measures, sampler)
        self.depths = depths

    def samples(self) -> Iterator[Population]:
        f, start, _ = self.channel.args
        state = self.algebra.rerun(start, {})
        for earlier, depth in itertools.pairwise([0, *self.depths]):
            state = self.algebra.iterate(functools.partial(self._step, f), state, depth - earlier)
            yield state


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
