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
from chanalg.engines.faintness import UNSEEN, faintness, forgets, may_hide_survey
from chanalg.engines.population import basins, costs, tuning
from chanalg.engines.population.levels import TOP, is_extreme, member_levels
from chanalg.engines.population.planning import closed_loops, most_looks
from chanalg.engines.population.recursions import RecursiveAlgebra
from chanalg.engines.population.sample import Population, Sampler, State, Step
from chanalg.engines.population.settling import Follower
from chanalg.engines.weak import fixes_trivial, weak_growth
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Fix, Iterate, Map, Mix, Node, Operate, Primitive, Recursion, walk
from chanalg.graph.recursions import undamped
from chanalg.mathematics.distributions import Array, Continuous

Program = Callable[[Mapping[Node, Population]], State]


class Replica:
    """A sweep takes one step of every closed `fix` and `deep` iterate, and samples all else afresh.

    A loop is known by the node of its first member.
    """

    def __init__(
        self, channel: Node, measures: Sequence[Measure], sampler: Sampler, deep: Collection[Node] = ()
    ) -> None:
        self.channel, self.deep = channel, deep
        self.followers: dict[Node, Follower] = {}
        self._maps: dict[Node, Map] = {}
        self._starts: dict[Node, State] = {}
        self._members: dict[Node, list[Node]] = {}
        self._use(sampler, measures)

    def _use(self, sampler: Sampler, measures: Sequence[Measure]) -> None:
        self.sampler, self.algebra = sampler, RecursiveAlgebra(sampler, measures)
        self._programs: dict[tuple[Node, ...], Program] = {}
        self._constants: dict[Node, tuple[Node, ...]] = {}

    def clone(self, sampler: Sampler) -> Replica:
        twin = copy.copy(self)
        twin._use(sampler, self.algebra.measures)
        twin.followers = {node: follower.clone() for node, follower in self.followers.items()}
        return twin

    def _states(self) -> dict[Node, Population]:
        """The present state of each member of the loops that are followed."""
        return {
            member: value
            for loop, members in self._members.items()
            for member, value in zip(members, self.followers[loop].state, strict=True)
        }

    def _run(self, roots: tuple[Node, ...], bound: Mapping[Node, Population] | None = None) -> State:
        """A fresh sample of graphs, in which each loop that is followed stands for its present state."""
        known = self._states() | dict(bound or {})
        if roots not in self._programs:
            self._programs[roots] = self.algebra.program_each(roots, known)
            for root in roots:
                for node in walk(root, lambda node: node not in known):
                    if isinstance(node, Mix):
                        self.sampler.note_branches(np.array(node.weights, float))
        return self._programs[roots](known)

    def _step(self, f: Map, state: State) -> State:
        if f not in self._constants:
            parts = walk(f, lambda node: node is f or bool(node.free))
            self._constants[f] = tuple(node for node in parts if not node.free and node.kind == "channel")
        values = self.algebra.unwatched(functools.partial(self._run, self._constants[f]))
        return self._run(
            f.bodies, dict(zip((*self._constants[f], *f.variables), (*values, *state), strict=True))
        )

    def _step_of(self, loop: Node) -> Step:
        return functools.partial(self._step, self._maps[loop])

    def sweep(self) -> None:
        for loop, follower in self.followers.items():
            self.sampler.spend(costs.SWEEP)
            follower.advance(self.algebra, self._step_of(loop))

    def settle(self) -> None:
        """Run each loop from its start until it pauses. It begins only once those that it uses have."""
        for loop in closed_loops(self.channel):
            start = self._run(loop.starts)
            self._check_resolved(loop, start)
            self._check_resolved_at_id(loop, start)
            if isinstance(loop, Fix) or loop in self.deep:
                self._follow(loop, start)

    def _follow(self, loop: Recursion, start: State) -> None:
        f = _less_damped(loop.map, self.sampler.size) if isinstance(loop, Fix) else loop.map
        self._maps[loop], self._starts[loop] = f, start
        # Under an operator or an asymmetric kernel, or in a system, weak channels may grow at several rates.
        has_one_rate = (
            len(start) == 1 and loop.symmetric and not any(isinstance(node, Operate) for node in walk(f))
        )
        follower = Follower(start, weak_growth(f) if has_one_rate else None, most_looks(f))
        self.followers[loop] = follower
        self._members[loop] = [loop.sibling(member) for member in range(len(start))]
        # While another start forgets its shape, its level may turn round, which would pass for a pause.
        least = 0 if is_extreme(*start) else tuning.SHAPE_STEPS
        while len(follower.trace) < least or not follower.has_paused():
            progress.report("seeking the fixed point")
            self.sweep()
            self.check_room(follower.depth)
        follower.adapting = False
        self.algebra.require_rest(f, self._step_of(loop), follower)
        basins.check_bottlenecks(follower, self.sampler.size)
        basins.check_start(self.algebra, self._step_of(loop), start, follower)

    def relaxation(self) -> float:
        """A first guess at the slowest relaxation time, in sweeps."""
        return max(map(Follower.relaxation, self.followers.values()), default=0.0)

    def check_folds(self, relaxation: float) -> None:
        for loop, start in self._starts.items():
            basins.check_fold(self.algebra, self._step_of(loop), start, self.followers[loop], relaxation)

    def _check_resolved(self, loop: Recursion, start: State) -> None:
        """Refuse a loop that seems to stay at Trivial only by rounding, if it would build on what is lost."""
        least = math.log(tuning.WEAKEST_SYMMETRIC if loop.symmetric else tuning.WEAKEST_ASYMMETRIC)
        if member_levels(start).max() > least or member_levels(self._step(loop.map, start)).max() > least:
            return
        from_trivial = all(node == build.trivial(node.q) for node in loop.starts)
        if from_trivial and fixes_trivial(loop.map) and not may_hide_survey(loop.map):
            return
        ended = (other for other, follower in self.followers.items() if follower.absorbed)
        absorbed = {
            node
            for other in ended
            if is_extreme(*self.followers[other].state)
            for node in self._members[other]
        }
        if not any(map(_is_informative, walk(loop, lambda node: node not in absorbed))):
            return
        probe = self._run(tuple(build.potts(value.q, Fraction(tuning.PROBE_LAMBDA)) for value in start))
        growth = (member_levels(self._step(loop.map, probe)) - member_levels(probe)).max()
        # With no growth at all, a survey still adds up without bound in a limit.
        if growth > (-tuning.NEUTRAL_GROWTH if isinstance(loop, Fix) else tuning.NEUTRAL_GROWTH):
            raise Unsupported("the iteration magnifies a channel that floats cannot tell from Trivial")

    def _check_resolved_at_id(self, loop: Recursion, start: State) -> None:
        """The mirror image: a parity check magnifies the doubt that is left in a channel next to Id."""
        if member_levels(start).min() < TOP or forgets(loop.map):
            return
        if not any(faintness(part) <= UNSEEN for part in (loop.map, *loop.starts)):
            return
        if member_levels(self._step(loop.map, start)).min() < TOP:
            return
        probe = [Population.erasure(value.q, math.log(tuning.PROBE_LAMBDA)) for value in start]
        fall = (member_levels(probe) - member_levels(self._step(loop.map, probe))).max()
        if fall > (-tuning.NEUTRAL_GROWTH if isinstance(loop, Fix) else tuning.NEUTRAL_GROWTH):
            raise Unsupported(
                "the iteration magnifies the noise of a channel that floats cannot tell from Id"
            )

    def check_room(self, steps: float) -> None:
        """Each `iterate` must go on for so many more steps, and have nothing that counts them all.

        Near Id each step multiplies Z, and each may add to an additive measure.
        """
        for loop, follower in self.followers.items():
            if isinstance(loop, Iterate):
                saturated = member_levels(follower.state).max() > tuning.SATURATED
                counts_steps = saturated or np.any(follower.additive_gains)
                if counts_steps or follower.depth + steps > loop.count:
                    raise NotConverged("the iteration ends before it has settled")

    def sample(self) -> Population:
        return self._run((self.channel,))[0]

    def samples(self) -> Iterable[Population]:
        """All that is measured, in turn."""
        return [self.sample()]

    def columns(self) -> Iterable[tuple[Population, Measure]]:
        """What each of the numbers that it observes is a measure of."""
        return itertools.product(map(self.algebra.as_measured, self.samples()), self.algebra.measures)

    def summed(self, columns: Array, absolute: bool = False) -> Array:
        """The readings that are wanted, as weighted sums along the last axis; or with `absolute` weights."""
        return columns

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
        f, state = self.channel.map, self._run(self.channel.starts)
        for earlier, depth in itertools.pairwise([0, *self.depths]):
            state = self.algebra.steps(f, functools.partial(self._step, f), state, depth - earlier)
            yield state[self.channel.member]


def _less_damped(f: Map, size: int) -> Map:
    """w·M + (1 − w)·g with 1 − w raised to a share that shrinks as the population grows.

    The fixed points are the same. The border between their basins moves by less than `basins` tests for.
    """
    if len(f.bodies) > 1 or not (isinstance(f.body, Mix) and f.variable in f.body.channels):
        return f
    share = Fraction(1, math.ceil(math.sqrt(size) / tuning.LEAST_STEP_SHARE))
    if 1 - f.body.weights[f.body.channels.index(f.variable)] >= share:
        return f
    body = build.mix([1 - share, share], [f.variable, build.apply(undamped(f), f.variable)])
    return build.as_map(build.bind(f.variable, body))


def _is_informative(node: Node) -> bool:
    """Whether it is a source other than Trivial, or may only have rounded to that."""
    if not isinstance(node, Primitive):
        return False
    if isinstance(node.data, Continuous) or not (atoms := node.data.atoms()).exact:
        return True
    return bool(np.ptp(atoms.posteriors, axis=1).any())
