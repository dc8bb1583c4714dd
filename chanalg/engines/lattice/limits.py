"""A `fix` at one resolution: a solver finds a point of rest, and then it must be shown to be the limit."""

from __future__ import annotations

import numpy as np

from chanalg.common import progress
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.basins import Orbit
from chanalg.engines.lattice.stepping import Head, Step, Stepper, Stepping, too_faint
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.engines.protocol import Solution
from chanalg.graph import build
from chanalg.graph.node import Recursion
from chanalg.mathematics.distributions import Array, length


class _FellToTrivial(Exception):
    """Ends a solver's work, since the limit is known."""


class _Rose(Exception):
    """Ends a solver's work, since the orbit is known to pass `point`."""

    def __init__(self, point: Array) -> None:
        self.point = point


class Limit(Stepper):
    """The solver sees vectors times `scale`: it expects sizes near 1, and a map's may all be weak."""

    def __init__(self, algebra: Stepping, node: Recursion, step: Step) -> None:
        super().__init__(algebra, node, step)
        self.from_trivial = node.start == build.trivial(self.q)
        self.orbit, self.scale = Orbit(monotone=self.from_id or self.from_trivial), 1.0

    def run(self, start: Value) -> Value:
        losses = self.algebra.losses
        unnoted, outer, losses.on_the_way = losses.unnoted, losses.on_the_way, True
        try:
            limit = self._limit(start)
        finally:
            losses.on_the_way = outer
        if losses.unnoted > unnoted and not (outer or self.algebra.bias):
            self.step(self.value(self.algebra.vector(limit)))  # for what its own low ratios cost
        return limit

    def _limit(self, start: Value) -> Value:
        algebra, head = self.algebra, self.algebra.heads.get(self.node)
        if head and not head.value.shifted[: head.value.grid.count].any():
            return self._trivial(0)
        if self.from_id and self.forgets:  # through the nodes, whose tables the later steps need anyway
            start = algebra.value(self.top, self.q)
        image = self.image(head.value if head else start)
        first, self.of_erasures = algebra.vector(image), start.is_erasure and image.is_erasure
        self._choose_scale(first, is_highest=self.from_id and not head)
        try:
            found = self._follow(first, head.rate if head else None)
        except _FellToTrivial:
            algebra.doubtful |= self.orbit.first_slow is not None
            return self._trivial(0)
        algebra.doubtful |= not self.orbit.is_clear(found)
        if self._is_at_trivial(found):
            return self._trivial(self._doubt_at_trivial(found, start))
        if head:
            moved = abs(self.value(found.point).strength - head.value.strength)
            algebra.astray |= moved > tuning.SMALL_RESPONSE * head.value.strength + tuning.REST
        elif not algebra.bias:
            self._check_attraction(found, first)
        self.note_rate(found.rate)
        near = self.value(found.point)
        if not self.node.free:
            algebra.heads[self.node], algebra.ends[self.node] = Head(near, found.rate), found
        limit = self._last_steps(near, found)
        if isinstance(limit, Spectrum):
            limit.at_rest = True
        return limit

    def _choose_scale(self, first: Array, is_highest: bool) -> None:
        """After a step every channel lies below the image of Id."""
        if length(first) < tuning.USUAL_SIZE:
            highest = length(first if is_highest else self.advance(self.top))
            if tuning.VANISHED < highest < tuning.USUAL_SIZE:
                self.scale = tuning.USUAL_SIZE / highest
                self.algebra.scale = max(self.algebra.scale, self.scale)

    def _follow(self, first: Array, rate: float | None) -> Solution:
        found = self._solve_scaled(first, rate)
        size = self.scale * length(found.point)
        if found.error * self.scale < size < tuning.CORRECTED_BELOW and self.excess is not None:
            # So near Trivial one mode is slow. If the solver saw only fast ones, it looks again without them.
            gap = abs(self.excess) + size
            if 1 - found.rate > tuning.GROWTH_CURVATURE * gap:
                return self._solve_scaled(found.point, 1 - gap)
        return found

    def _solve_scaled(self, first: Array, rate: float | None) -> Solution:
        scale = self.scale
        step = self._watched if scale == 1 else lambda vector: scale * self._watched(vector / scale)
        while True:
            try:
                found = self.solve(step, scale * first, rate)
                return Solution(found.point / scale, found.error / scale, found.rate)
            except _Rose as risen:
                first = risen.point

    def _watched(self, vector: Array) -> Array:
        progress.report("finding a fixed point")
        following = self.advance(vector)
        self.orbit.see(vector, following, self.error)
        if growth := self.weak_growth(vector, following):
            if growth.dies_out:
                raise _FellToTrivial
            if growth.sure_rise > tuning.LEAST_RISE:
                looks = min(
                    growth.sure_rise, tuning.MOST_RISE
                )  # a Poisson number of them, which is a channel
                weak = self.value(following)
                raise _Rose(self.algebra.vector(Spectrum(weak.grid, looks * weak.shifted)))
        return following

    def _is_at_trivial(self, found: Solution) -> bool:
        """And Trivial is fixed. Without symmetry, or with an operator, a step from it may round."""
        if length(found.point) > found.error + tuning.REST / self.scale:
            return False
        return self.excess is not None or not self.advance(0 * found.point).any()

    def _doubt_at_trivial(self, found: Solution, start: Value) -> float:
        """How far from Trivial the limit may be, when the solver ended there or never left."""
        if self.from_trivial and (self.excess is not None or self.faintness > tuning.VANISHED):
            return 0
        if self.excess is None:
            contracts = self.orbit.first_slow is None and 0 < found.rate < 1
            if contracts and (self.from_id or not self.may_hide_motion(found.point)):
                return 0
        elif tuning.GROWTH_CURVATURE * self.scale * found.error < -self.excess:
            return 0
        began_there = isinstance(start, Spectrum) and start.at_rest and not self.algebra.vector(start).any()
        if self.from_id or began_there or (self.excess or 0) < 0:
            return found.error
        # A start too weak to be seen to grow may yet rise as high as the limit from Id.
        try:
            highest = self._follow(self.advance(self.top), None)
        except _FellToTrivial:
            return 0
        if self.scale * length(highest.point) < tuning.UNDECIDED:
            return max(found.error, length(highest.point) + highest.error)
        if length(self.algebra.vector(start)) > tuning.VANISHED and self.excess is not None:
            self.algebra.astray = True  # Trivial repels, though not at this resolution
        elif self.displacement(0 * found.point) > tuning.RETURNED:
            raise too_faint()
        return found.error

    def _trivial(self, error: float) -> Spectrum:
        algebra, limit = self.algebra, self.algebra.trivial(self.q)
        algebra.slack += error
        if not self.node.free:
            algebra.ends[self.node] = Solution(0 * self.top, error, 0)
            if not error:
                algebra.heads[self.node] = Head(limit, 0)
        return limit

    def _check_attraction(self, found: Solution, first: Array) -> None:
        """A solver also rests where the motion is too faint to see, and on a saddle that an orbit passes."""
        if self.from_trivial and length(found.point - self.top) <= found.error + tuning.ROUNDING:
            return  # a rising orbit can go no higher than Id
        if self.from_id and length(found.point) <= found.error + tuning.REST:
            return  # nor a falling one lower than Trivial
        if self.of_erasures and length(found.point - first) > tuning.SMALL_RESPONSE:
            return  # it has one mode, and that was seen to move
        is_faint = self.may_hide_motion(found.point)
        if is_faint and (not self.forgets or length(found.point) < tuning.VANISHED):
            if self.displacement(found.point, found.rate, found.error) > tuning.RETURNED:
                raise too_faint()
        elif (is_faint or not self.orbit.monotone) and not (self.algebra.doubtful or self.node.free):
            self.algebra.astray |= self.displacement(found.point, found.rate, found.error) > tuning.STAYED

    def _last_steps(self, near: Spectrum, found: Solution) -> Value:
        """More steps, where they are needed: for the digits of a tiny Φ, and for the carried measures."""
        algebra, near_id = self.algebra, near.strength > 1 - 10 * tuning.NEAR_ID
        if near_id and not self.forgets and (settled := self._with_relative_digits(near)):
            return self._with_additive(settled, settled)
        algebra.slack += found.error
        algebra.forgetful &= self.forgets or not near_id
        return self._with_additive(near, self.step(near)) if near_id or algebra.carried else near

    def _with_relative_digits(self, near: Spectrum) -> Spectrum | None:
        """Noise gives a tiny Φ its digits in one step. Without it they come at the rate of contraction."""
        for _ in range(tuning.POWER_STEPS):
            before, near = near, self.algebra.spectrum(self.step(near))
            change = np.abs(np.exp(near.logs) - np.exp(before.logs))[: near.grid.count].max()
            if change < tuning.ROUNDING * near.peak:
                return near
        return None

    def _with_additive(self, near: Spectrum, limit: Value) -> Value:
        count = near.grid.count
        if isinstance(limit, Cloud) or not np.isnan(limit.logs[count:][self.additive]).any():
            return limit
        # The map passes them on with no ∘ between, so an additive one is the fixed point of its own step.
        slope, offset = self.additive_step(near)
        solved = self.additive & (slope < 1 - tuning.LEAST_BIAS[1])
        fixed = -tuning.ADDITIVE_SCALE * offset / np.where(solved, 1 - slope, 1)
        return Spectrum(
            near.grid, np.append(limit.logs[:count], np.where(solved, fixed, limit.logs[count:]))
        ).made_of(limit)
