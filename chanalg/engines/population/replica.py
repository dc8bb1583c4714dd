"""A whole graph as one Markov chain."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from chanalg.common import progress
from chanalg.common.errors import NotConverged, Unsupported
from chanalg.engines.population import basins, costs, tuning
from chanalg.engines.population.algebra import Step
from chanalg.engines.population.levels import is_extreme, level_of
from chanalg.engines.population.planning import closed_loops
from chanalg.engines.population.recursions import RecursiveAlgebra
from chanalg.engines.population.sample import Population, Sampler
from chanalg.engines.population.settling import Follower
from chanalg.engines.weak import fixes_trivial, weak_growth
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Fix, Iterate, Map, Mix, Node, Operate, Primitive, Recursion, walk
from chanalg.graph.recursions import undamped
from chanalg.mathematics.distributions import Array, Continuous

Program = Callable[[Mapping[Node, Population]], Population]


class Replica:
    """A sweep takes one step of every closed `fix` and `deep` iterate, and samples all else afresh."""

    def __init__(
        self, channel: Node, measures: Sequence[Measure], sampler: Sampler, deep: Collection[Node] = ()
    ) -> None:
        self.channel, self.deep = channel, deep
        self.followers: dict[Node, Follower] = {}
        self._maps: dict[Node, Map] = {}
        self._starts: dict[Node, Population] = {}
        self._use(sampler, measures)

    def _use(self, sampler: Sampler, measures: Sequence[Measure]) -> None:
        self.sampler, self.algebra = sampler, RecursiveAlgebra(sampler, measures)
        self._programs: dict[Node, Program] = {}
        self._constants: dict[Node, list[Node]] = {}

    def clone(self, sampler: Sampler) -> Replica:
        twin = copy.copy(self)
        twin._use(sampler, self.algebra.measures)
        twin.followers = {node: follower.clone() for node, follower in self.followers.items()}
        return twin

    def _run(self, root: Node, bound: Mapping[Node, Population] | None = None) -> Population:
        """A fresh sample of a graph, in which each loop that is followed stands for its present state."""
        known = {loop: follower.state for loop, follower in self.followers.items()} | dict(bound or {})
        if root not in self._programs:
            self._programs[root] = self.algebra.program(root, known)
            for node in walk(root, lambda node: node not in known):
                if isinstance(node, Mix):
                    self.sampler.note_branches(np.array(node.weights, float))
        return self._programs[root](known)

    def _step(self, f: Node, state: Population) -> Population:
        assert isinstance(f, Map)
        if f not in self._constants:
            parts = walk(f.body, lambda node: bool(node.free))
            self._constants[f] = [node for node in parts if not node.free and node.kind == "channel"]
        constants = {c: self.algebra.unwatched(functools.partial(self._run, c)) for c in self._constants[f]}
        return self._run(f.body, constants | {f.variable: state})

    def _step_of(self, loop: Node) -> Step:
        return functools.partial(self._step, self._maps[loop])

    def sweep(self) -> None:
        for loop, follower in self.followers.items():
            self.sampler.spend(costs.SWEEP)
            follower.advance(self.algebra, self._step_of(loop))

    def settle(self) -> None:
        """Run each loop from its start until it pauses. It begins only once those that it uses have."""
        for loop in closed_loops(self.channel):
            start = self._run(loop.start)
            self._check_resolved(loop, start)
            if isinstance(loop, Fix) or loop in self.deep:
                self._follow(loop, start)

    def _follow(self, loop: Recursion, start: Population) -> None:
        f = _less_damped(loop.map, self.sampler.size) if isinstance(loop, Fix) else loop.map
        self._maps[loop], self._starts[loop] = f, start
        # Under an operator or an asymmetric kernel, some weak channels may grow at another rate.
        has_one_rate = loop.symmetric and not any(isinstance(node, Operate) for node in walk(f))
        follower = self.followers[loop] = Follower(start, weak_growth(f) if has_one_rate else None)
        # While another start forgets its shape, its level may turn round, which would pass for a pause.
        least = 0 if is_extreme(start) else tuning.SHAPE_STEPS
        while len(follower.trace) < least or not follower.has_paused():
            progress.report("seeking the fixed point")
            self.sweep()
            self.check_room(follower.depth)
        follower.adapting = False
        self.algebra.require_rest(f, self._step_of(loop), follower)
        basins.check_bottlenecks(follower, self.sampler.size)
        basins.check_start(self.algebra, self._step_of(loop), start, follower)

    def check_folds(self, relaxation: float) -> None:
        for loop, start in self._starts.items():
            basins.check_fold(self.algebra, self._step_of(loop), start, self.followers[loop], relaxation)

    def _check_resolved(self, loop: Recursion, start: Population) -> None:
        """Refuse a loop that seems to stay at Trivial only by rounding, if it would build on what is lost."""
        least = math.log(tuning.WEAKEST_SYMMETRIC if loop.symmetric else tuning.WEAKEST_ASYMMETRIC)
        if level_of(start) > least or level_of(self._step(loop.map, start)) > least:
            return
        if loop.start == build.trivial(loop.q) and fixes_trivial(loop.map):
            return
        absorbed = {node for node, follower in self.followers.items() if follower.absorbed}
        if not any(map(_is_informative, walk(loop, lambda node: node not in absorbed))):
            return
        probe = self._run(build.potts(loop.q, Fraction(tuning.PROBE_LAMBDA)))
        growth = level_of(self._step(loop.map, probe)) - level_of(probe)
        # With no growth at all, a survey still adds up without bound in a limit.
        if growth > (-tuning.NEUTRAL_GROWTH if isinstance(loop, Fix) else tuning.NEUTRAL_GROWTH):
            raise Unsupported("the iteration magnifies a channel that floats cannot tell from Trivial")

    def check_room(self, steps: float) -> None:
        """Each `iterate` must go on for so many more steps, and have nothing that counts them all.

        Near Id each step multiplies Z, and each may add to an additive measure.
        """
        for loop, follower in self.followers.items():
            if isinstance(loop, Iterate):
                counts_steps = level_of(follower.state) > tuning.SATURATED or follower.additive_gain
                if counts_steps or follower.depth + steps > loop.count:
                    raise NotConverged("the iteration ends before it has settled")

    def sample(self) -> Population:
        return self._run(self.channel)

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
        assert isinstance(self.channel, Iterate)
        f, state = self.channel.map, self._run(self.channel.start)
        for earlier, depth in itertools.pairwise([0, *self.depths]):
            state = self.algebra.steps(f, functools.partial(self._step, f), state, depth - earlier)
            yield state


def _less_damped(f: Map, size: int) -> Map:
    """w·M + (1 − w)·g with 1 − w raised to a share that shrinks as the population grows.

    The fixed points are the same. The border between their basins moves by less than `basins` tests for.
    """
    if not (isinstance(f.body, Mix) and f.variable in f.body.channels):
        return f
    share = Fraction(1, math.ceil(math.sqrt(size) / tuning.LEAST_STEP_SHARE))
    if 1 - f.body.weights[f.body.channels.index(f.variable)] >= share:
        return f
    body = build.mix([1 - share, share], [f.variable, build.apply(undamped(f), f.variable)])
    return build.as_map(build.bind(f.variable, body))


def _is_informative(node: Node) -> bool:
    """Whether it is a source other than Trivial."""
    if not isinstance(node, Primitive):
        return False
    return isinstance(node.data, Continuous) or bool(np.ptp(node.data.atoms().posteriors, axis=1).any())
