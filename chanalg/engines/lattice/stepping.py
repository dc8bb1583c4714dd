"""What limits and long iterates share: channels as vectors, and one step of a map with its error."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from chanalg.common.errors import NotConverged, Unsupported
from chanalg.engines.faintness import faintness, forgets
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.algebra import Operations
from chanalg.engines.lattice.basins import Correction, WeakGrowth, fading, weakest_growth_error
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.engines.program import StepEach
from chanalg.engines.protocol import Iteration, Solution
from chanalg.engines.weak import kesten_stigum_excess
from chanalg.extension.definitions import Measure, Solver
from chanalg.graph import build
from chanalg.graph.node import Node, Recursion
from chanalg.mathematics.distributions import Array, length

Step = Callable[[Value], Value]

_LONGEST_VECTOR = 1.2  # Id has length 1, and no channel is longer
_LARGE_ADDITIVE = 1e40  # a value beside which a step's offset is lost, so that its slope stands alone


class Head(NamedTuple):
    """A head start for a finer run of one `fix`: its limit, and the rate of contraction there."""

    value: Spectrum
    rate: float


class Stepping(Operations):
    """Every passage through the nodes is strengthened by `bias` times its possible error.

    After a run, `slack` bounds what the solver left undone, and `gain` is how a limit magnifies errors.
    `repeats` is how often the rounding of one step may have added up, for each law under ★.
    `ends` holds the outcome of each long recursion. It is `doubtful` if an orbit was so slow that this
    resolution may have sent it the wrong way, and `astray` if one certainly did not end where it should.
    """

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...],
        solver: Solver,
        budget: int,
        bias: int,
    ) -> None:
        super().__init__(resolution, symmetric, carried)
        self.solver, self.budget, self.bias = solver, budget, bias
        self.level = resolution.level
        self.accuracy = math.exp(-self.level)
        if resolution.deep:
            self.accuracy = max(self.accuracy, tuning.DEEP_ROUNDING)
        self.heads: dict[Node, Head] = {}
        self.ends: dict[Node, Solution] = {}
        self.slack, self.gain, self.steps_taken = 0.0, 1.0, 0
        self.doubtful = self.astray = False
        self.scale = 1.0  # the most that a map's channels were magnified for a solver
        self.repeats: dict[str | None, float] = {None: 1, "additive": 1}
        self.forgetful = True  # whether a last step restores the digits of a tiny limit
        self.active: Stepper | None = None
        self._last_operand: tuple[Value, float, Cloud] | None = None

    def function_each(self, f: Node, bound: Mapping[Node, Value] | None = None) -> StepEach[Value]:
        self._looping = True
        return super().function_each(f, bound)

    def vector(self, value: Value) -> Array:
        """Real, linear in mixtures, 0 at Trivial and of length 1 at Id."""
        spectrum = self.spectrum(value)
        return spectrum.shifted[: spectrum.grid.count].view(float) * spectrum.grid.importance

    def value(self, vector: Array, q: int) -> Spectrum:
        grid = self.grid(q)
        shifted = (vector / grid.importance).view(complex)
        return Spectrum(
            grid, shifted=np.append(shifted, [np.nan] * len(self.carried)) if self.carried else shifted
        )

    def trivial(self, q: int) -> Spectrum:
        limit = Spectrum(self.grid(q), np.zeros(self.grid(q).count + len(self.carried), complex))
        limit.at_rest = limit.is_erasure = True
        return limit

    def operand(self, value: Value, floor: float) -> Cloud:
        if value.is_erasure or isinstance(value, Cloud):
            return super().operand(value, floor)
        error = weakest_growth_error(self.level, value.q, not floor) * fading(strength := value.strength)
        error = self.active.note_passage(error, strength) if self.active else error
        last = self._last_operand  # an operator often takes one channel twice
        if last is None or last[0] is not value or last[1] != floor:
            cloud = super().operand(value.scaled(1 + self.bias * error), floor)
            last = self._last_operand = value, floor, cloud
        return last[2]


class Stepper:
    """One recursion's map.

    After a step, `error` is the relative error that it may have made, and `strongest` is the greatest
    strength that passed through the nodes. That says how far from linear the map is, however it is written.
    """

    def __init__(self, algebra: Stepping, node: Recursion, step: Step) -> None:
        self.algebra, self.node, self.step, self.q = algebra, node, step, node.q
        self.top = algebra.grid(self.q).identity
        self.from_id = node.start == build.identity(self.q)
        self.error = self.strongest = self._last_strongest = 0.0
        self.of_erasures = False  # whether the whole orbit lies among the erasure channels
        self._correction: Correction | None = None
        self._may_correct = algebra.symmetric  # otherwise the lattice splits the modes that should grow alike

    @functools.cached_property
    def forgets(self) -> bool:
        return forgets(self.node.map)

    @functools.cached_property
    def excess(self) -> float | None:
        """The exact growth at Trivial, less 1. None if it is not known, or if there is a survey."""
        excess = kesten_stigum_excess(self.node.map)
        return None if excess is None else float(excess)

    @functools.cached_property
    def additive(self) -> Array:
        """Which of the carried measures add under ★."""
        return np.array([measure.under_star == "additive" for measure in self.algebra.carried], bool)

    def note_passage(self, error: float, strength: float) -> float:
        """The part of a passage's error that no correction mends."""
        self.strongest = max(self.strongest, strength)
        if self._correction:
            error = self._correction.remaining(error, max(self.strongest, self._last_strongest))
        self.error += error
        return error

    def image(self, value: Value) -> Value:
        """One step, with the exact derivative at Trivial where this lattice's own might mislead."""
        following = self._noted_step(value)
        if self._may_correct and self.error and self.strongest < tuning.CORRECTED_BELOW:
            self._may_correct = False
            self._correction = self._measure_correction()
            following = self._noted_step(value)
        if self._correction:
            return self.algebra.spectrum(following).scaled(self._correction.factor(self.strongest))
        return following

    def advance(self, vector: Array) -> Array:
        value = self.value(vector)
        return self.algebra.vector(self.image(value if self.forgets else value.reflected()))

    def value(self, vector: Array) -> Spectrum:
        value = self.algebra.value(vector, self.q)
        value.is_erasure = self.of_erasures
        return value

    def _noted_step(self, value: Value) -> Value:
        """An inner recursion's passages count for it alone."""
        algebra, outer = self.algebra, self.algebra.active
        self._last_strongest, self.strongest, self.error = self.strongest, 0, 0
        algebra.active, algebra.steps_taken = self, algebra.steps_taken + 1
        try:
            return self.step(value)
        finally:
            algebra.active = outer

    def _measure_correction(self) -> Correction | None:
        algebra, excess = self.algebra, self.excess
        error_at_trivial = self.error * (1 + self.strongest / tuning.GROWTH_ERROR_FADES)
        if excess is None or abs(excess) > min(tuning.SLOW_PACE**2 * error_at_trivial, 1 / 2):
            return None
        grid, bias = algebra.grid(self.q), algebra.bias
        gaussian = (np.square(grid.exponents()).sum(axis=1) - 1) * tuning.INFINITESIMAL
        weak = algebra.vector(Spectrum(grid, shifted=gaussian))
        algebra.bias = 0
        correction = Correction.measure(self.advance, weak, 1 + excess, algebra.accuracy)
        algebra.bias = bias
        return correction

    def weak_growth(self, point: Array, following: Array) -> WeakGrowth | None:
        """What this step shows of all weak channels. It must be a multiple of its point: one mode alone."""
        if self.strongest > tuning.CORRECTED_BELOW:
            return None
        square = float(point @ point)
        if not 0 < square < tuning.CORRECTED_BELOW**2 or self.excess is None:
            return None
        gain, size = float(following @ point) / square - 1, math.sqrt(square)
        if length(following - (1 + gain) * point) > tuning.PURE_STEP * abs(gain) * size:
            return None
        error = tuning.SLOW_PACE * self.error + tuning.LEAST_BIAS[0]
        return WeakGrowth(self.excess, self.strongest or size, gain, error)

    def solve(self, advance: Callable[[Array], Array], start: Array, rate: float | None = None) -> Solution:
        algebra = self.algebra
        tolerance = algebra.accuracy * (tuning.BIASED_LOOSENESS if algebra.bias else 1)
        iteration = Iteration(advance, start, tolerance, algebra.budget, rate, self.top)
        found = algebra.solver.function(iteration)
        if length(found.point) > _LONGEST_VECTOR:
            raise Unsupported("its iteration settled on a vector that is no channel")
        return found

    @functools.cached_property
    def faintness(self) -> float:
        return faintness(self.node.map) * faintness(self.node.start)

    def may_hide_motion(self, point: Array) -> bool:
        """Whether a faint part of the map, or of its start, could lead away from here unseen."""
        exposed = not self.node.symmetric or length(point) < tuning.VANISHED or not self.forgets
        return exposed and self.faintness < tuning.FAINT

    def displacement(self, point: Array, rate: float = 0, error: float = 0) -> float:
        """How far from a point of rest its nudged copies end, in units of the nudge."""
        size = length(point)
        if size < tuning.VANISHED and self.excess is not None:
            return 0 if self.excess < 0 else math.inf
        # Beside a fold, the unstable point lies at about (1 − rate)·size.
        share = min(max((1 - rate) / tuning.GROWTH_CURVATURE, tuning.NUDGE**2), tuning.NUDGE)
        # The nudge must stand far above what a solver leaves undone, or staying would pass for returning.
        accuracy = self.algebra.accuracy
        undone = (
            accuracy if size < accuracy else size * min(accuracy / max(1 - rate, accuracy), tuning.NUDGE / 10)
        )
        nudge = max(share * size, tuning.NUDGE_OVER_ERROR * max(undone, error), tuning.LEAST_NUDGE)
        farthest = 0.0 if nudge < 1 / 2 else math.inf
        for way in (self.top - point, -point):
            if length(way) > nudge:
                found = self.solve(self.advance, point + nudge / length(way) * way)
                farthest = max(farthest, length(found.point - point) / nudge)
                if farthest < tuning.RETURNED:
                    self.note_rate(found.rate)
        return farthest

    def note_rate(self, rate: float) -> None:
        self.algebra.gain = max(self.algebra.gain, 1 / max(1 - rate, tuning.LEAST_BIAS[0]))

    def additive_step(self, point: Spectrum) -> tuple[Array, Array]:
        """A step sends each carried additive measure a to slope·a + offset, once Φ is at rest."""
        count, images = point.grid.count, []
        for additive in (0, _LARGE_ADDITIVE):
            shifted = point.shifted.copy()
            shifted[count:] = -tuning.ADDITIVE_SCALE * additive
            image = self.algebra.spectrum(self.step(Spectrum(point.grid, shifted=shifted).made_of(point)))
            images.append(-image.logs[count:].real / tuning.ADDITIVE_SCALE)
        return (images[1] - images[0]) / _LARGE_ADDITIVE, images[0]


def too_faint() -> NotConverged:
    return NotConverged(
        "this recursion moves too slowly, or from too faint a start, for its limit to be found",
        hint="a step must change the channel by about 1e-6 of itself, and 1 − Z must be over 1e-100",
    )
