"""Recursions, for a monotone map f. Write L for a degraded step and U for an upgraded one.

A bound on a `fix` is one on all its late iterates, so it does not assume that they converge.
Lᵏ(Trivial) ≤ fⁿ(start) ≤ Uᵏ(Id) whenever k ≤ n. A nearer lower bound needs an M ≤ fʲ(start) that is under
both Lᵏ(M) and Lᵏ⁺¹(M). Every large n is j plus a sum of these two lengths, so M and all its iterates are
under every late iterate. A nearer upper bound needs the mirror image. Systems are ordered member by member.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from chanalg.common import progress
from chanalg.engines.bounds import certificates, outputs, tuning
from chanalg.engines.bounds.algebra import OneSided
from chanalg.engines.bounds.convolution import convolve
from chanalg.engines.bounds.outputs import Outputs
from chanalg.engines.bounds.window import Factor, Lattice
from chanalg.engines.program import StepEach
from chanalg.extension.definitions import Measure
from chanalg.graph.node import Iterate, Node, Recursion
from chanalg.graph.recursions import starts_at_an_end
from chanalg.mathematics.distributions import Kernel


class System(tuple[Outputs, ...]):
    """The members of a recursion. Most have one."""

    @property
    def size(self) -> int:
        return sum(member.size for member in self)

    def information(self) -> float:
        return sum(member.information() for member in self) / len(self)

    def is_extreme(self, top: bool) -> bool:
        """Whether every member is Id, or else whether every member is Trivial."""
        if top:
            return all(outputs.uncertain(member)[0].size == 0 for member in self)
        return all((member.rows == member.rows[:, :1]).all() for member in self)


Step = Callable[[System], System]


class Proving(OneSided):
    """Bounds on limits. Each loop may spend `allowance`, and stops once it is within `patience` of the way.

    `proved` holds the bounds on closed limits so far, from which a finer run goes on. If that has `stalled`,
    the coarser lattice may have missed a fixed point altogether, so the search is also made afresh. A search
    that found nothing is repeated as well while the bounds are `wide`.
    """

    def __init__(self, upgrade: bool, additive: Sequence[Measure] = ()) -> None:
        super().__init__(upgrade, tuning.COARSEST, additive)
        self.allowance, self.patience, self.stalled, self.wide = 0.0, 0.0, False, True
        self.cut_short = False  # a loop ran out of allowance
        self.proved: dict[Node, System] = {}
        self._unfound: set[Node] = set()
        self._steps_left: dict[Node, int | None] = {}  # of an `iterate` that is bounded as a limit

    def recursion_each(self, node: Recursion, step: StepEach[Outputs], starts: Sequence[Outputs]) -> System:
        def advance(value: System) -> System:
            return System(step(value))

        if not isinstance(node, Iterate):
            return self._fix(advance, System(starts), node)
        return self._iterate(advance, System(starts), node)

    def _fix(self, step: Step, start: System, node: Node) -> System:
        bounds, known, unfound = [], self.proved.get(node), node in self._unfound
        doubtful = (unfound and self.wide) or (self.stalled and not start.is_extreme(self.upgrade))
        with self._inside(1 / 2 if doubtful and not unfound else 1):
            if known:
                bounds.append(self._settle(step, known, self.patience)[0])
            if (doubtful or not known) and (found := self._limit(step, start)):
                bounds.append(found)
                self._unfound.discard(node)
        if not bounds:
            bounds.append(self._from_extreme(step, start))
            self._unfound.add(node)
        best = (min if self.upgrade else max)(bounds, key=System.information)
        if node.free:  # it is searched afresh each time, so it must reach the lattice's accuracy now
            squared_period = self.points ** (2 / (max(member.q for member in best) - 1))
            patience = min(tuning.MOST_INNER_PATIENCE, tuning.INNER_PATIENCE / squared_period)
            return self._settle(step, best, patience)[0]
        self.proved[node] = best
        return best

    def _iterate(self, step: Step, start: System, node: Iterate) -> System:
        """An `iterate` from an extreme lies between its limit and its earlier steps, which may be close."""
        count = node.count
        if node.free or not starts_at_an_end(node):  # a rounded start may only look like an end
            return self._every_step(step, start, node)
        if node not in self._steps_left:
            self._steps_left[node] = count if self._settles_early(step, start, count) else None
        if self.stalled:
            self._steps_left[node] = None
        if self._steps_left[node] is None:
            return self._every_step(step, start, node)

        def at_most_count_times(value: System) -> System:
            left = self._steps_left[node] or 0
            self._steps_left[node] = max(left - 1, 0)
            return step(value) if left else value

        return self._fix(at_most_count_times if start.is_extreme(self.upgrade) else step, start, node)

    def _settles_early(self, step: Step, start: System, count: int) -> bool:
        if count < tuning.LONG:
            return False
        history, work = [start.information()], self.work
        with self._inside(tuning.INNER_SHARE, min(self.points, tuning.COARSEST)):
            while len(history) < min(count / tuning.EARLY, tuning.LONG) and not _settled(
                history, tuning.THOROUGH
            ):
                start = step(start)
                history.append(start.information())
        self.work = work  # it is done once, so it says nothing of what the next lattice will cost
        return _settled(history, tuning.THOROUGH)

    def _every_step(self, step: Step, start: System, node: Iterate) -> System:
        value, before, count = start, self.work, node.count
        for done in range(count):
            progress.report("bounding", done / count)
            # Early steps are taken more coarsely, as later ones mostly forget them.
            share = ((done + 1) / count) ** tuning.COARSENING
            points = max(int(self.points * share), min(self.points, tuning.COARSEST))
            with self._inside(1 / count, points):
                value = step(value)
            self.work += tuning.STEP_COST
            if done == 0 < count - 2 and (self.work - before) * count > tuning.OVERRUN * self.allowance:
                return self._shortcut(step, start, node)
        return value

    def _shortcut(self, step: Step, start: System, node: Iterate) -> System:
        """For more steps than can be taken. From an extreme they are monotone, so the limit is a bound."""
        toward_this_side = starts_at_an_end(node) and not start.is_extreme(self.upgrade)
        limit = self._limit(step, start) if toward_this_side else None
        return limit or self._from_extreme(step, start, node.count)

    def _extreme(self, like: System) -> System:
        """Id in every member, or Trivial."""
        return System(self.source(Kernel(member.q, Fraction(self.upgrade))) for member in like)

    def _from_extreme(self, step: Step, like: System, most: float = math.inf) -> System:
        with self._inside(1 / 2):
            return self._settle(step, self._extreme(like), most=most)[0]

    def _limit(self, step: Step, start: System) -> System | None:
        """A bound near the limit from `start`, if a certificate for one is found."""
        if start.is_extreme(self.upgrade):  # its rows are, but its `sums` are those of the true start
            return self._settle(step, self._extreme(start))[0]
        propose = certificates.above if self.upgrade else certificates.below
        with self._inside(1 / 2):
            follower = self._settle(step, start)[0]  # on this side of an iterate, but not yet of the limit
            for cells, gap in tuning.CERTIFICATE_ATTEMPTS:
                if follower.information() < tuning.UNINFORMATIVE or self.allowance < self.points:
                    break
                candidates, tests = zip(*(propose(member, cells, gap) for member in follower), strict=True)
                if not all(map(operator.call, tests, follower)):
                    continue
                follower, proved = self._settle(step, System(candidates), tests=tests)
                if proved:
                    return follower
        return None

    def _settle(
        self,
        step: Step,
        value: System,
        patience: float = tuning.THOROUGH,
        tests: Sequence[Callable[[Outputs], bool]] = (),
        most: float = math.inf,
    ) -> tuple[System, bool]:
        """The iterate at which little would change any more, and whether two in a row passed every test."""
        history, passes, before = [value.information()], 0, self.work
        while len(history) <= most and (passes == 1 or not _settled(history, patience)):
            if self.work - before >= self.allowance:
                self.cut_short = True
                break
            progress.report("bounding")
            with self._inside(tuning.INNER_SHARE):
                value = step(value)
            self.work += value.size + tuning.STEP_COST
            history.append(value.information())
            if tests and passes < 2:
                passes = passes + 1 if all(map(operator.call, tests, value)) else 0
        return value, passes == 2

    @contextlib.contextmanager
    def _inside(self, share: float, points: int | None = None) -> Iterator[None]:
        saved = self.allowance, self.points
        self.allowance, self.points = share * self.allowance, points or self.points
        yield
        self.allowance, self.points = saved


class Balanced(Proving):
    """No bound, but a true channel near the truth: each product mixes a degradation with an upgrade."""

    def __init__(self) -> None:
        super().__init__(upgrade=False)

    def on_lattice(self, factors: Sequence[Factor], lattice: Lattice) -> Outputs:
        lower, upper = super().on_lattice(factors, lattice), convolve(factors, lattice, True)
        self.work += lattice.period ** (lower.q - 1) + tuning.OVERHEAD
        revealed = 1 if upper.symmetric else upper.q  # the tails, which would put zeros in π
        upper = Outputs(upper.rows[:-revealed], upper.symmetric).filled(False)
        return outputs.mix([1 - tuning.UPGRADED_SHARE, tuning.UPGRADED_SHARE], [lower, upper])

    def _limit(self, step: Step, start: System) -> System:
        return self._settle(step, start)[0]

    def _shortcut(self, step: Step, start: System, node: Iterate) -> System:
        return self._settle(step, start, most=node.count)[0]


def _settled(history: Sequence[float], patience: float) -> bool:
    """Whether what is left to go, by geometric extrapolation, is a small part of the way gone."""
    steps = len(history) - 1
    if steps < 3:
        return False
    stride = (steps + 2) // 4  # three strides cover all but the first quarter
    first, earlier, later = np.diff(history[-1 - 3 * stride :: stride])
    if abs(later) <= tuning.RELATIVE_REST * history[-1] + tuning.ABSOLUTE_REST:
        return True
    if earlier * later <= 0 or first * earlier <= 0:  # after two turns, rounding outweighs the drift
        return earlier * later <= 0 and first * earlier <= 0
    left = later**2 / (abs(earlier) - abs(later)) if abs(later) < abs(earlier) else math.inf
    return left <= patience * min(abs(history[-1] - history[0]), history[-1])
