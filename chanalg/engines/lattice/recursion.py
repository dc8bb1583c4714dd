"""Recursion at one resolution: channels as vectors for the solvers, and what a finer run can start from."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chanalg import progress
from chanalg.definitions import Measure, Solver
from chanalg.distributions import Array, length
from chanalg.engines.faintness import faintness, forgets
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.algebra import Operations
from chanalg.engines.lattice.basins import Correction, Orbit, growth_error
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.engines.protocol import Iteration, Solution
from chanalg.engines.weak import kesten_stigum_excess
from chanalg.errors import NotConverged, Unsupported, located
from chanalg.graph import build
from chanalg.graph.node import Iterate, Node, Recursion

Step = Callable[[Value], Value]

_LONGEST_VECTOR = 1.2  # Id has length 1, and no channel is longer
_LARGE_ADDITIVE = 1e40  # a value beside which a step's offset is lost, so that its slope stands alone


class Head(NamedTuple):
    """A head start for a finer run of one `fix`: its limit, and the rate of contraction there."""

    value: Spectrum
    rate: float


class LatticeAlgebra(Operations):
    """Every passage through the nodes is strengthened by `bias` times its possible error.

    After a run, `slack` bounds what the solver left undone, and `gain` is how a limit magnifies errors.
    `repeats` is how often the rounding of one step may have added up, for each law under ★.
    `doubtful` says that some orbit was so slow that this resolution may have sent it the wrong way.
    `ends` holds the outcome of each long recursion.
    """

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...],
        solver: Solver,
        budget: int,
        heads: dict[Node, Head] | None = None,
        bias: int = 0,
    ) -> None:
        super().__init__(resolution, symmetric, carried)
        self.solver, self.budget, self.bias = solver, budget, bias
        self.accuracy = math.exp(-resolution.level)
        self.heads: dict[Node, Head] = dict(heads or {})
        self.limits: dict[Node, Value] = {}
        self.ends: dict[Node, Solution] = {}
        self.slack, self.gain, self.doubtful, self.steps_taken = 0.0, 1.0, False, 0
        self.repeats: dict[str | None, float] = {None: 1, "additive": 1}
        self.forgetful = True  # whether a last step restores the digits of a tiny limit
        self.active: _Recursion | None = None

    def vector(self, value: Value) -> Array:
        spectrum = self.spectrum(value)
        return spectrum.shifted[: spectrum.grid.count].view(float) * spectrum.grid.importance

    def value(self, vector: Array, q: int) -> Spectrum:
        grid = self.grid(q)
        shifted = (vector / grid.importance).view(complex)
        return Spectrum(
            grid, shifted=np.append(shifted, [np.nan] * len(self.carried)) if self.carried else shifted
        )

    def operand(self, value: Value, floor: float) -> Cloud:
        if isinstance(value, Spectrum) and (self.active or self.bias):
            error = growth_error(self.accuracy, strength := value.strength)
            error = self.active.note_passage(error, strength) if self.active else error
            if self.bias:
                value = Spectrum(value.grid, shifted=value.shifted * (1 + self.bias * error))
        return super().operand(value, floor)

    def recursion(self, node: Recursion, step: Step, start: Value) -> Value:
        if isinstance(node, Iterate) and node.count <= tuning.REST_CHECK:
            return self.iterate(step, start, node.count)
        if node in self.limits:
            return self.limits[node]
        with located(node.span):
            if isinstance(node, Iterate):
                return _LongIterate(self, node, step).run(start, node.count)
            return self.fix(step, start, node)

    def fix(self, step: Step, start: Value, node: Node) -> Value:
        assert isinstance(node, Recursion)
        limit = _Limit(self, node, step).run(start)
        if not node.free:
            self.limits[node] = limit
        return limit


class _Recursion:
    """One recursion's map, on vectors. After a step, `error` is the relative error that it may have made."""

    def __init__(self, algebra: LatticeAlgebra, node: Recursion, step: Step) -> None:
        self.algebra, self.node, self.step, self.q = algebra, node, step, node.q
        self.top = algebra.grid(self.q).identity
        self.error = self.strongest = self.last_strongest = 0.0
        self.correction: Correction | None = None

    @functools.cached_property
    def forgets(self) -> bool:
        return forgets(self.node.map)

    @functools.cached_property
    def excess(self) -> float | None:
        """The exact growth at Trivial, less 1. None if it is not known, or if there is a survey."""
        excess = kesten_stigum_excess(self.node.map)
        return None if excess is None else float(excess)

    def note_passage(self, error: float, strength: float) -> float:
        """The part of a passage's error that no correction mends."""
        self.strongest = max(self.strongest, strength)
        if self.correction:
            error = self.correction.remaining(error, max(self.strongest, self.last_strongest))
        self.error += error
        return error

    def watched(self, value: Value) -> Value:
        """One step. An inner recursion's passages count for it alone."""
        algebra, outer = self.algebra, self.algebra.active
        self.last_strongest, self.strongest, self.error = self.strongest, 0, 0
        algebra.active, algebra.steps_taken = self, algebra.steps_taken + 1
        try:
            return self.step(value)
        finally:
            algebra.active = outer

    def advance(self, vector: Array) -> Array:
        following = self.algebra.vector(self.watched(self.algebra.value(vector, self.q)))
        return following * self.correction.factor(self.strongest) if self.correction else following

    def solve(self, advance: Callable[[Array], Array], start: Array, rate: float | None = None) -> Solution:
        algebra = self.algebra
        iteration = Iteration(advance, start, algebra.accuracy, algebra.budget, rate, self.top)
        found = algebra.solver.function(iteration)
        if length(found.point) > _LONGEST_VECTOR:
            raise Unsupported("its iteration settled on a vector that is no channel")
        return found

    def may_hide_motion(self, point: Array) -> bool:
        """Whether a faint part of the map, or of its start, could lead away from here unseen."""
        exposed = not self.forgets or not self.node.symmetric or length(point) < tuning.VANISHED
        return exposed and faintness(self.node) < tuning.FAINT

    def displacement(self, point: Array) -> float:
        """How far from a point of rest its nudged copies end, in units of the nudge."""
        size = length(point)
        nudge = tuning.NUDGE * size if size >= tuning.VANISHED else tuning.NUDGE_FROM_TRIVIAL
        farthest = 0.0
        for way in (self.top - point, -point):
            if length(way) > nudge:
                found = self.solve(self.advance, point + nudge / length(way) * way)
                self.algebra.gain = max(self.algebra.gain, _gain(found.rate) if found.rate < 1 else 1)
                farthest = max(farthest, length(found.point - point) / nudge)
        return farthest

    def too_faint(self) -> NotConverged:
        return NotConverged(
            "this recursion moves too slowly, or from too faint a start, for its limit to be found",
            hint="a step must change the channel by about 1e-6 of itself, and 1 − Z must be over 1e-100",
        )

    def additive_step(self, point: Spectrum) -> tuple[Array, Array]:
        """A step sends each carried additive measure a to slope·a + offset, once Φ is at rest."""
        count, images = point.grid.count, []
        for additive in (0, _LARGE_ADDITIVE):
            shifted = point.shifted.copy()
            shifted[count:] = -tuning.ADDITIVE_SCALE * additive
            image = self.algebra.spectrum(self.step(Spectrum(point.grid, shifted=shifted)))
            images.append(-image.logs[count:].real / tuning.ADDITIVE_SCALE)
        return (images[1] - images[0]) / _LARGE_ADDITIVE, images[0]

    def additive(self) -> Array:
        return np.array([measure.under_star == "additive" for measure in self.algebra.carried], bool)


def _gain(rate: float) -> float:
    return 1 / max(1 - rate, tuning.LEAST_BIAS[0])


class _Limit(_Recursion):
    """A `fix`."""

    def run(self, start: Value) -> Value:
        algebra, node = self.algebra, self.node
        self.from_id = node.start == build.identity(self.q)
        self.low_ratios, self.corrected = algebra.losses.low_ratios, not node.symmetric
        head = algebra.heads.get(node)
        if head and not head.value.shifted[: head.value.grid.count].any():
            return self._trivial(exactly=True)
        self.orbit = Orbit(monotone=self.from_id or node.start == build.trivial(self.q))
        found = self._follow(head.value if head else start, head.rate if head else None)
        algebra.doubtful |= not (clear := self.orbit.is_clear(found))
        if length(found.point) <= found.error and not self.advance(0 * found.point).any():
            return self._fallen(found, start, clear)
        if not (head or algebra.bias) and self.may_hide_motion(found.point):
            self._check_attraction(found)
        algebra.slack += found.error
        algebra.gain = max(algebra.gain, _gain(found.rate))
        near = algebra.value(found.point, self.q)
        if not node.free:
            algebra.heads[node], algebra.ends[node] = Head(near, found.rate), found
        limit = self._last_step(near)
        if isinstance(limit, Spectrum):
            limit.at_rest = True
        return limit

    def _follow(self, start: Value, rate: float | None) -> Solution:
        """The solvers expect sizes near 1, so a map whose channels are all weak is magnified for them."""
        first = self.algebra.vector(self.watched(start))
        weak = length(first) < tuning.USUAL_SIZE
        at_top = self.from_id and rate is None
        highest = length(self.advance(self.top) if weak and not at_top else first)
        scale = tuning.USUAL_SIZE / highest if tuning.VANISHED < highest < tuning.USUAL_SIZE else 1
        self.scale = scale
        if scale == 1:
            return self.solve(self._observed, first, rate)
        found = self.solve(lambda vector: scale * self._observed(vector / scale), scale * first, rate)
        return Solution(found.point / scale, found.error / scale, found.rate)

    def _observed(self, vector: Array) -> Array:
        progress.report("finding a fixed point")
        self.algebra.losses.low_ratios = self.low_ratios  # a limit forgets the errors on the way to it
        following = self.advance(vector)
        if not self.corrected and self.error and self.strongest < tuning.CORRECTED_BELOW:
            self.corrected = True
            self.correction = self._correction()
            following = self.advance(vector)
        self.orbit.see(vector, following, self.error)
        return following

    def _correction(self) -> Correction | None:
        """The exact derivative at Trivial, where this resolution's own might lie on the wrong side of 1."""
        algebra, excess = self.algebra, self.excess
        doubt = tuning.SLOW_PACE**2 * self.error * (1 + self.strongest / tuning.GROWTH_ERROR_FADES)
        if excess is None or abs(excess) > min(doubt, 1 / 2):
            return None
        grid, bias = algebra.grid(self.q), algebra.bias
        gaussian = (np.square(grid.exponents()).sum(axis=1) - 1) * tuning.NUDGE_FROM_TRIVIAL
        algebra.bias = 0
        weak = algebra.vector(Spectrum(grid, shifted=gaussian))
        correction = Correction.measure(self.advance, weak, 1 + excess, algebra.accuracy)
        algebra.bias = bias
        return correction

    def _fallen(self, found: Solution, start: Value, clear: bool) -> Spectrum:
        """The run has fallen to Trivial, or has never left it. The derivative there says if that is so."""
        algebra, excess = self.algebra, self.excess
        if excess is None:
            attracts = clear and found.rate < 1 and (self.from_id or not self.may_hide_motion(found.point))
        else:
            attracts = tuning.GROWTH_ERROR_FADES**2 * -excess > self.scale * found.error
        began_there = isinstance(start, Spectrum) and start.at_rest and not algebra.vector(start).any()
        if not (attracts or self.from_id or began_there or (excess or 0) < 0):
            # A start too weak to be seen to grow may yet rise as high as the limit from Id.
            highest = self._follow(algebra.value(self.top, self.q), None)
            if self.scale * length(highest.point) > tuning.UNDECIDED:
                self._check_attraction(found._replace(point=0 * found.point))
            else:
                found = found._replace(error=max(found.error, length(highest.point) + highest.error))
        if not attracts:
            algebra.slack += found.error
        if not self.node.free:
            algebra.ends[self.node] = Solution(0 * found.point, 0 if attracts else found.error, found.rate)
        return self._trivial(exactly=attracts)

    def _trivial(self, exactly: bool) -> Spectrum:
        grid = self.algebra.grid(self.q)
        limit = Spectrum(grid, np.zeros(grid.count + len(self.algebra.carried), complex))
        limit.at_rest = True
        if exactly and not self.node.free:
            self.algebra.heads[self.node] = Head(limit, 0)
        return limit

    def _check_attraction(self, found: Solution) -> None:
        at_id = length(found.point - self.top) <= found.error + tuning.ROUNDING
        if at_id and self.node.start == build.trivial(self.q):
            return  # a rising orbit can go no higher
        if (self.excess or 0) > 0 and length(found.point) < tuning.VANISHED:
            raise self.too_faint()
        if self.displacement(found.point) > tuning.RETURNED:
            raise self.too_faint()

    def _last_step(self, near: Spectrum) -> Value:
        """One more step, where it is needed: it fills in the carried measures, and the digits of a tiny Φ."""
        algebra, near_id = self.algebra, near.strength > 1 - 10 * tuning.NEAR_ID
        if near_id:
            algebra.forgetful &= self.forgets
        elif not algebra.carried:
            return near
        limit, count = self.step(near), near.grid.count
        if isinstance(limit, Cloud) or not np.isnan(limit.logs[count:]).any() or not self.additive().any():
            return limit
        # The map passes them on with no ∘ between, so an additive one is the fixed point of its own step.
        slope, offset = self.additive_step(near)
        solved = self.additive() & (slope < 1 - tuning.LEAST_BIAS[1])
        fixed = -tuning.ADDITIVE_SCALE * offset / np.where(solved, 1 - slope, 1)
        return Spectrum(near.grid, np.append(limit.logs[:count], np.where(solved, fixed, limit.logs[count:])))


class _LongIterate(_Recursion):
    """Plain steps, cut short once the rest of them are known: Φ has come to rest, or goes round a cycle."""

    def run(self, start: Value, count: int) -> Value:
        algebra, done, errors = self.algebra, 0, 0.0
        value = lap_start = start
        while done < count:
            previous, value, done = value, self.watched(value), done + 1
            errors += self.error
            if (done % tuning.REST_CHECK and done != 2) or done == count:
                continue
            progress.report("iterating", done / count)
            value = algebra.spectrum(value)
            if (change := self._rest(previous, value, done)) is not None:
                value = self._after_rest(value, change, done, count - done)
                break
            if done % tuning.CYCLE_CHECK == 0:
                if not self.additive().any() and (change := self._rest(lap_start, value, done)) is not None:
                    laps = (count - done) // tuning.CYCLE_CHECK
                    algebra.slack += (change + tuning.ROUNDING) * laps
                    count -= laps * tuning.CYCLE_CHECK
                lap_start = value
            if done > tuning.ITERATE_PATIENCE * algebra.budget:
                raise NotConverged(f"the iteration was still moving after {done} of its {count} steps")
        algebra.doubtful |= errors > tuning.LONG_ITERATE
        if not self.forgets:
            algebra.repeats[None] = max(algebra.repeats[None], done)
        if not self.node.free:
            algebra.ends[self.node] = Solution(algebra.vector(value), algebra.slack + algebra.accuracy, 0)
        return value

    def _rest(self, previous: Value, value: Spectrum, done: int) -> float | None:
        """The change between two values, if it is no more than rounding, also in the digits of a tiny Φ."""
        algebra = self.algebra
        before, after = algebra.vector(previous), algebra.vector(value)
        change, size = length(after - before), length(after)
        if change > tuning.ROUNDING * size and size >= min(tuning.VANISHED, length(before)):
            return None
        peak, earlier = value.peak, algebra.spectrum(previous).peak
        digits_lost = algebra.losses.least_peak < tuning.ROUNDING / tuning.NEAR_ID
        if peak < tuning.TINIEST or digits_lost or math.isclose(peak, earlier, rel_tol=tuning.LEAST_BIAS[0]):
            return change
        if done > tuning.ITERATE_PATIENCE * algebra.budget / 2:
            algebra.losses.least_peak = 0  # give up its relative digits
        return None

    def _after_rest(self, value: Spectrum, change: float, done: int, remaining: int) -> Spectrum:
        algebra, point = self.algebra, self.algebra.vector(value)
        unseen_steps = min(remaining, max(done, tuning.CYCLE_CHECK))
        if not algebra.bias and self._may_leave(point):
            displacement = self.displacement(point)
            # Near Trivial any growth at all is magnified, since the nudge is far above the channel.
            if displacement > (tuning.RETURNED if length(point) < tuning.VANISHED else tuning.STAYED):
                raise self.too_faint()
            if displacement > tuning.RETURNED:
                change, unseen_steps = change + tuning.ROUNDING, remaining
        algebra.slack += change * unseen_steps
        if self.additive().any():
            value = self._with_additive_steps(value, remaining)
        value.at_rest = True
        return value

    def _may_leave(self, point: Array) -> bool:
        falls_from_id = self.node.start == build.identity(self.q) and length(point) < tuning.VANISHED
        return not falls_from_id and self.may_hide_motion(point)

    def _with_additive_steps(self, value: Spectrum, count: int) -> Spectrum:
        """An additive measure may go on for ever: a ↦ sⁿ·a + (sⁿ − 1)/(s − 1)·offset."""
        slope, offset = self.additive_step(value)
        slope, first = np.maximum(slope, tuning.TINIEST), value.grid.count
        exponent = count * np.log(slope)
        series = np.divide(np.expm1(exponent), slope - 1, out=np.full_like(slope, count), where=slope != 1)
        carried = np.exp(exponent) * value.logs[first:].real - tuning.ADDITIVE_SCALE * series * offset
        terms = np.fmin(series, count)[self.additive()].max()
        self.algebra.repeats["additive"] = max(self.algebra.repeats["additive"], terms)
        carried = np.where(self.additive(), carried, value.logs[first:])
        return Spectrum(value.grid, np.append(value.logs[:first], carried))
