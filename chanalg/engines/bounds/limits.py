"""Recursions, for a monotone map f. Write L for a degraded step and U for an upgraded one.

Lᵏ(Trivial) ≤ fⁿ(start) ≤ Uᵏ(Id) whenever k ≤ n, and so also in the limit. A nearer lower bound needs a channel
M ≤ fʲ(start) with M ≤ Lᵏ(M): then M ≤ fʲ⁺ᵐᵏ(start) for every m, so M and all its iterates are under the
limit. A nearer upper bound needs the mirror image.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

from chanalg import progress
from chanalg.definitions import Measure
from chanalg.distributions import Kernel
from chanalg.engines.bounds import certificates, outputs
from chanalg.engines.bounds.algebra import OneSided, Step
from chanalg.engines.bounds.outputs import Outputs
from chanalg.graph.node import Node

_ATTEMPTS = ((4, 0.1), (16, 0.01))  # (cells, gap) of the certificates to try
_INNER_SHARE = 1 / 32  # of a loop's allowance, for a loop inside one of its steps
_COARSEST = 4096


class Proving(OneSided):
    """Bounds on limits. Each loop may spend `allowance`, and stops once it is within `patience` of the way.

    `proved` holds the bounds on closed limits found so far, from which a finer run goes on.
    """

    def __init__(self, upgrade: bool, additive: Sequence[Measure] = ()) -> None:
        super().__init__(upgrade, _COARSEST, additive)
        self.allowance, self.patience = 0.0, 1e-3
        self.proved: dict[Node, Outputs] = {}

    def fix(self, step: Step, start: Outputs, node: Node) -> Outputs:
        known = self.proved.get(node)
        bound = self._limit(step, start) if known is None else self._settle(step, known)[0]
        if not node.free:
            self.proved[node] = bound
        return bound

    def iterate(self, step: Step, start: Outputs, count: int) -> Outputs:
        """Early steps are taken more coarsely, as later ones mostly forget them."""
        value, finest, allowance, before = start, self.points, self.allowance, self.work
        for done in range(count):
            progress.report("bounding", done / count)
            with self._inside(1 / count, max(int(finest * ((done + 1) / count) ** 2), min(finest, _COARSEST))):
                value = step(value)
            self.work += 1000
            if done < min(count - 1, 2) and (self.work - before) * count > 100 * (done + 1) * allowance:
                # Too many steps to take. From the extreme on this side any fewer give a bound; from the other
                # extreme the iterates are monotone, so their limit does.
                if self._is_extreme(start, not self.upgrade):
                    return self._limit(step, start)
                return self._settle(step, self._extreme(start.q), most=count)[0]
        return value

    def _limit(self, step: Step, start: Outputs) -> Outputs:
        if self._is_extreme(start, self.upgrade):
            return self._settle(step, start)[0]
        propose = certificates.above if self.upgrade else certificates.below
        follower = self._settle(step, start)[0]  # on this side of some iterate from start, not yet of the limit
        for cells, gap in _ATTEMPTS:
            if follower.information() < 1e-12 or self.allowance < self.points:
                break
            follower, proved = self._settle(step, *propose(follower, cells, gap))
            if proved:
                return follower
        return self._settle(step, self._extreme(start.q))[0]

    def _settle(
        self, step: Step, value: Outputs, test: Callable[[Outputs], bool] | None = None, most: float = math.inf
    ) -> tuple[Outputs, bool]:
        """The iterate at which little would change any more, and whether one on the way passed the test."""
        history, passed, before = [value.information()], False, self.work
        while self.work - before < self.allowance and len(history) <= most:
            progress.report("bounding")
            with self._inside(_INNER_SHARE, self.points):
                value = step(value)
            self.work += value.size + 1000
            history.append(value.information())
            passed = passed or (test is not None and test(value))
            if _settled(history, self.patience if passed or test is None else 1e-3):
                break
        return value, passed

    @contextlib.contextmanager
    def _inside(self, share: float, points: int) -> Iterator[None]:
        saved = self.allowance, self.points
        self.allowance, self.points = share * self.allowance, points
        yield
        self.allowance, self.points = saved

    def _extreme(self, q: int) -> Outputs:
        return self.source(Kernel(q, float(self.upgrade)))

    @staticmethod
    def _is_extreme(value: Outputs, top: bool) -> bool:
        """Whether it is Id, or else whether it is Trivial."""
        return outputs.uncertain(value)[0].size == 0 if top else bool((value.rows == value.rows[:, :1]).all())


class Following(Proving):
    """Degraded iterates from the start, which approach the limit but are not proved to lie under it."""

    def _limit(self, step: Step, start: Outputs) -> Outputs:
        return self._settle(step, start)[0]


def _settled(history: Sequence[float], patience: float) -> bool:
    """Whether what is left to go, by geometric extrapolation, is a small part of the way gone."""
    steps = len(history) - 1
    if steps < 3:
        return False
    stride = (steps + 2) // 4
    earlier, later = history[-1 - stride] - history[-1 - 2 * stride], history[-1] - history[-1 - stride]
    if abs(later) <= 1e-14 * history[-1] + 1e-20:
        return True
    if earlier * later <= 0:  # rounding to the lattice now outweighs the drift
        return steps >= 6
    left = later**2 / (abs(earlier) - abs(later)) if abs(later) < abs(earlier) else math.inf
    return left <= patience * min(abs(history[-1] - history[0]), history[-1])
