"""A `fix` at one resolution: a solver finds a point of rest, and then it must be shown to be the limit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from chanalg.common import progress
from chanalg.common.errors import NotConverged, Unsupported
from chanalg.engines.faintness import may_hide_survey
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.additive import ENDLESS, Additive
from chanalg.engines.lattice.orbits import Orbit
from chanalg.engines.lattice.stepper import Rest, Stepper, too_faint
from chanalg.engines.lattice.stepping import Head, Step, Stepping
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.engines.protocol import Solution
from chanalg.graph.components import components
from chanalg.graph.node import Recursion
from chanalg.mathematics.distributions import Array, length

_STEPS_AFTER_A_JUMP = 2  # a budget: what a bad jump does shows in these, and the solver takes it back


class _FellToTrivial(Exception):
    """Ends a solver's work, since the limit is known."""


class _Rose(Exception):
    """Ends a solver's work, since the orbit is known to pass `point`."""

    def __init__(self, point: Array) -> None:
        self.point = point


class Limit(Stepper):
    """The solver sees vectors times `scale`: it expects sizes near 1, and a map's may all be weak."""

    def __init__(self, algebra: Stepping, node: Recursion, step: Step) -> None:
        super().__init__(algebra, node, step, _stride(node))
        self.single_step, self.scale = step, 1.0
        self.orbit = Orbit(self.vectors, monotone=self.from_id or self.from_trivial)

    def run(self, starts: Sequence[Value]) -> Sequence[Value]:
        algebra, head = self.algebra, self.algebra.heads.get(self.node)
        if head and not any(value.shifted[: value.grid.count].any() for value in head.values):
            return self._trivial(0)
        if self.from_id and self.forgets:  # through the nodes, whose tables the later steps need anyway
            starts = self.values(self.top)
        images = self.image(head.values if head else starts)
        first = self.vectors.of(images)
        self.of_erasures = all(value.is_erasure for value in (*starts, *images))
        self._choose_scale(first, is_highest=self.from_id and not head)
        try:
            found = self._follow(first, head.rate if head else None)
        except _FellToTrivial:
            self._judge_pace(Solution(0 * first, 0, 0))
            return self._trivial(0)
        self._judge_pace(found)
        if self._is_at_trivial(found):
            return self._trivial(0 if self._trivial_holds(found) else self._doubt_at_trivial(found, starts))
        found = self._without_cycle(found) if self.stride > 1 else found
        near = self.values(found.point)
        if head:
            algebra.astray |= _has_strayed(head, near)
        elif not algebra.bias:
            self._check_attraction(found, first)
        self.note_rate(found.rate)
        self.note_end(found)
        if not self.node.free:
            algebra.heads[self.node] = Head(near, found.rate)
        limits = self._last_steps(near, found)
        for limit in limits:
            if isinstance(limit, Spectrum):
                limit.at_rest = True
        return limits

    def _judge_pace(self, found: Solution) -> None:
        self.algebra.doubtful |= not self.orbit.is_clear(found)
        self.algebra.at_a_fold |= not self.node.free and self.orbit.is_at_a_fold(found)

    def _without_cycle(self, found: Solution) -> Solution:
        """What a whole stride leaves at rest, a single step may still send round."""
        lengths, image = self.vectors.lengths, self.vectors.of(self.single_step(self.values(found.point)))
        moved = lengths(image - found.point)
        if (moved > tuning.UNDECIDED * lengths(image) + tuning.SLACK_SAFETY * found.error).any():
            raise NotConverged(
                f"the iteration has no limit: it goes round a cycle of {self.stride} steps",
                hint="iterate(f, n) shows where it is after n steps",
            )
        return found._replace(error=max(found.error, moved.max()))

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
        # A check hands on the nodes' error in a revealed output. It may grow, and throw the orbit anywhere.
        is_unforced = not self.forgets and self.orbit.plain_steps > _STEPS_AFTER_A_JUMP
        if is_unforced and not self.may_be_channels(following) and self.may_be_channels(vector):
            raise Unsupported("its iteration is unstable on the nodes")
        if growth := self.weak_growth(vector, following):
            if growth.dies_out:
                raise _FellToTrivial
            if growth.sure_rise > tuning.LEAST_RISE:
                # A Poisson number of looks, which is a channel.
                looks = min(growth.sure_rise, tuning.MOST_RISE)
                weak = self.values(following)
                raise _Rose(self.vectors.of([Spectrum(each.grid, looks * each.shifted) for each in weak]))
        return following

    def _is_at_trivial(self, found: Solution) -> bool:
        """And Trivial is fixed. Without symmetry, or with an operator, a step from it may round."""
        if length(found.point) > found.error + tuning.REST / self.scale:
            return False
        return self.excess is not None or not self.advance(0 * found.point).any()

    def _trivial_holds(self, found: Solution) -> bool:
        """Whether an orbit that never left Trivial, or that the solver followed there, surely ends there."""
        if self.from_trivial and not may_hide_survey(self.node.map):
            return True
        if self.excess is not None:
            return tuning.GROWTH_CURVATURE * self.scale * found.error < -self.excess
        contracts = not self.orbit.first_slow and 0 < found.rate < 1
        return contracts and (self.from_id or not self.may_hide_motion(found.point))

    def _doubt_at_trivial(self, found: Solution, starts: Sequence[Value]) -> float:
        """How far from Trivial the limit may be, if it does not surely hold."""
        start = self.vectors.of(starts)
        began_there = all(isinstance(s, Spectrum) and s.at_rest for s in starts) and not start.any()
        if self.from_id or (began_there and not may_hide_survey(self.node.map)) or (self.excess or 0) < 0:
            return found.error
        # A start too weak to be seen to grow may yet rise as high as the limit from Id.
        try:
            highest = self._follow(self.advance(self.top), None)
        except _FellToTrivial:
            return 0
        if self.scale * length(highest.point) < tuning.UNDECIDED:
            return max(found.error, length(highest.point) + highest.error)
        if length(start) > tuning.VANISHED and self.excess is not None:
            self.algebra.astray = True  # Trivial repels, though not at this resolution
        elif self.rest_at(0 * found.point) is not Rest.ATTRACTS:
            raise too_faint()
        return found.error

    def _trivial(self, error: float) -> list[Spectrum]:
        limits = self.trivial()
        self.algebra.slack += error
        self.forget_the_way()
        self.note_end(Solution(0 * self.top, error, 0))
        if not (self.node.free or error):
            self.algebra.heads[self.node] = Head(limits, 0)
        return limits

    def _check_attraction(self, found: Solution, first: Array) -> None:
        """A solver also rests where the motion is too faint to see, and on a saddle that an orbit passes."""
        algebra, (point, error, rate) = self.algebra, found
        if self.is_at_far_end(point, error):
            return
        if self.of_erasures and self.vectors.lengths(point - first).min() > tuning.SMALL_RESPONSE:
            return  # each member has one mode, and that was seen to move
        is_faint = self.may_hide_motion(point)
        if is_faint and (not self.forgets or self.vectors.lengths(point).min() < tuning.VANISHED):
            if self.rest_at(point, rate, error) is not Rest.ATTRACTS:
                raise too_faint()
        elif (is_faint or not self.orbit.monotone) and not (algebra.doubtful or self.node.free):
            algebra.astray |= self.rest_at(point, rate, error) is Rest.REPELS

    def _last_steps(self, near: list[Spectrum], found: Solution) -> Sequence[Value]:
        """More steps, where they are needed: for the digits of a tiny Φ, and for the carried measures."""
        algebra, has_losses = self.algebra, self.forget_the_way()
        near_id = any(value.strength > 1 - 10 * tuning.NEAR_ID for value in near)
        if near_id and not self.forgets and (settled := self._with_relative_digits(near)):
            return self._with_additive(settled)
        algebra.slack += found.error
        algebra.forgetful &= self.forgets or not near_id
        if near_id or algebra.carried:
            return self._with_additive(self.refreshed(near))
        if has_losses and not algebra.bias:
            self.step(near)
        return near

    def _with_relative_digits(self, near: list[Spectrum]) -> list[Spectrum] | None:
        """Noise gives a tiny Φ its digits in one step. Without it they come at the rate of contraction."""
        for _ in range(tuning.POWER_STEPS):
            before, near = near, [self.algebra.spectrum(value) for value in self.step(near)]
            if all(map(_has_its_digits, before, near)):
                return near
        return None

    def _with_additive(self, limits: Sequence[Value]) -> Sequence[Value]:
        """Where the map passes an additive measure on with no ∘ between, a step leaves it unknown."""
        additive = Additive(self.algebra)
        if self.forgets or not additive.places or all(isinstance(limit, Cloud) for limit in limits):
            return limits
        spectra = [self.algebra.spectrum(limit) for limit in limits]
        if not np.isnan(additive.of(spectra)).any():
            return limits
        return additive.put(spectra, additive.after(self.step, spectra, ENDLESS)[0])


def _stride(node: Recursion) -> int:
    """A periodic system interleaves several orbits, and a step of one period follows each by itself."""
    period = math.gcd(*(part.period for part in components(node.map))) if len(node.starts) > 1 else 1
    return period if 0 < period <= tuning.LONGEST_PERIOD_OF_SYSTEM else 1


def _has_strayed(head: Head, limits: Sequence[Spectrum]) -> bool:
    """Whether a member is far from where a coarser run left it. One far weaker than the rest may be."""
    before, after = ([value.strength for value in values] for values in (head.values, limits))
    unseen = tuning.UNDECIDED * max(before) + tuning.REST
    return any(abs(b - a) > tuning.SMALL_RESPONSE * b + unseen for b, a in zip(before, after, strict=True))


def _has_its_digits(before: Spectrum, after: Spectrum) -> bool:
    change = np.abs(np.exp(after.logs) - np.exp(before.logs))[: after.grid.count].max()
    return change <= tuning.ROUNDING * after.peak
