"""What limits and long iterates share: one step of a map with its error, and the test of a point of rest."""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.common.errors import NotConverged, Unsupported
from chanalg.engines.faintness import faintness, forgets, memory
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.basins import Correction, WeakGrowth
from chanalg.engines.lattice.stepping import Step, Stepping, Vectors
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.engines.program import repeated
from chanalg.engines.protocol import Iteration, Solution
from chanalg.engines.weak import kesten_stigum_excess
from chanalg.graph import build
from chanalg.graph.node import Recursion
from chanalg.graph.priors import hands_down_certainty
from chanalg.mathematics.distributions import Array, length

Advance = Callable[[Array], Array]

_FARTHEST_PHI = 1.1  # fitted: well above the ringing of a passage, and well below where ★ runs away
_LONGEST_VECTOR = 1.2  # derived: Id has length 1, and no channel is longer


class Rest(enum.Enum):
    """What a point of rest does to the orbits beside it."""

    ATTRACTS = enum.auto()
    NEUTRAL = enum.auto()
    REPELS = enum.auto()


class Stepper:
    """One recursion's map, on the tuple of its members. A step applies it `stride` times.

    After a step, `error` is the relative error that it may have made, and `strongest` is the greatest
    strength that passed through the nodes. That says how far from linear the map is, however it is written.
    """

    def __init__(self, algebra: Stepping, node: Recursion, step: Step, stride: int = 1) -> None:
        self.algebra, self.node, self.stride = algebra, node, stride
        self.step = step if stride == 1 else lambda values: repeated(step, values, stride)
        self.vectors, self.is_system = Vectors(algebra, node.starts), len(node.starts) > 1
        self.top, self.forgets = self.vectors.top, forgets(node.map)
        self.budget = algebra.budget + tuning.STEPS_PER_MEMBER * (len(node.starts) - 1)
        self.from_id = all(start == build.identity(start.q) for start in node.starts)
        self.from_trivial = not self.from_id and all(s == build.trivial(s.q) for s in node.starts)
        self.error = self.strongest = self._last_strongest = 0.0
        self.of_erasures = False  # whether the whole orbit lies among the erasure channels
        self._correction: Correction | None = None
        # Otherwise the lattice splits the modes that should grow alike, and no one factor mends them all.
        self._may_correct = algebra.symmetric and not self.is_system
        self._earlier_low_ratios = algebra.losses.low_ratios

    @functools.cached_property
    def excess(self) -> float | None:
        """The exact growth at Trivial, less 1. None if it is unknown or misleading, or with a survey."""
        excess = kesten_stigum_excess(self.node.map)
        if excess is None or hands_down_certainty(self.node.map):
            return None
        return float(excess) * sum((1 + float(excess)) ** power for power in range(self.stride))

    @functools.cached_property
    def faintness(self) -> float:
        return faintness(self.node.map) * min(map(faintness, set(self.node.starts)))

    def image(self, values: Sequence[Value]) -> Sequence[Value]:
        """One step, with the exact derivative at Trivial where this lattice's own might mislead."""
        following = self._noted_step(values)
        if self._may_correct and self.error and self.strongest < tuning.CORRECTED_BELOW:
            self._may_correct = False
            self._correction = self._measure_correction()
            following = self._noted_step(values)
        if self._correction:
            factor = self._correction.factor(self.strongest)
            return [self.algebra.spectrum(value).scaled(factor) for value in following]
        return following

    def advance(self, vector: Array) -> Array:
        return self.vectors.of(self.image([self._steadied(value) for value in self.values(vector)]))

    def _steadied(self, value: Spectrum) -> Spectrum:
        """A jump may put Φ outside the unit circle. Noise brings it back, but only from near by."""
        is_safe = self.forgets and np.abs(1 + value.shifted[: value.grid.count]).max() < _FARTHEST_PHI
        return value if is_safe else value.reflected()

    def values(self, vector: Array) -> list[Spectrum]:
        return self.vectors.spectra(vector, self.of_erasures)

    def trivial(self) -> list[Spectrum]:
        return [self.algebra.trivial(q) for q in self.vectors.alphabets]

    def _noted_step(self, values: Sequence[Value]) -> Sequence[Value]:
        """An inner recursion's passages count for it alone."""
        algebra, outer = self.algebra, self.algebra.note_passage
        self._last_strongest, self.strongest, self.error = self.strongest, 0, 0
        algebra.note_passage, algebra.steps_taken = self._note_passage, algebra.steps_taken + self.stride
        try:
            return self.step(values)
        finally:
            algebra.note_passage = outer

    def _note_passage(self, error: float, strength: float) -> float:
        """The part of a passage's error that no correction mends."""
        self.strongest = max(self.strongest, strength)
        if self._correction:
            error = self._correction.remaining(error, max(self.strongest, self._last_strongest))
        self.error += error
        return error

    def _measure_correction(self) -> Correction | None:
        algebra, excess = self.algebra, self.excess
        error_at_trivial = self.error * (1 + self.strongest / tuning.GROWTH_ERROR_FADES)
        if excess is None or abs(excess) > min(tuning.SLOW_PACE**2 * error_at_trivial, 1 / 2):
            return None
        grid, bias = algebra.grid(self.node.q), algebra.bias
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

    def solve(self, advance: Advance, start: Array, rate: float | None = None) -> Solution:
        """A point at which every member is at rest.

        A solver does not see a member that is far weaker than the rest, though that may grow or be magnified.
        So it goes on with the weak ones enlarged, until it has seen them all at one scale.
        """
        found = self._solution(advance, start, rate, self.top)
        if not self.is_system or length(found.point) <= found.error:
            return found
        factors, earlier = np.ones(len(self.node.starts)), self.vectors.lengths(start)
        for _ in range(len(factors) + tuning.MOST_ENLARGEMENTS):
            sizes = self.vectors.lengths(found.point)
            is_gone = sizes <= np.where(sizes < earlier, tuning.INFINITESIMAL, tuning.VANISHED)
            shares = (factors * sizes)[~is_gone] / sizes.max()
            if ((shares > tuning.SEEN_SHARE) & (shares < 1 / tuning.SEEN_SHARE)).all():
                return found
            factors, earlier = sizes.max() / np.where(is_gone, sizes.max(), sizes), sizes + is_gone
            found = self._enlarged_solution(advance, found, self.vectors.spread(factors))
        raise too_faint()

    def _enlarged_solution(self, advance: Advance, near: Solution, factors: Array) -> Solution:
        found = self._solution(
            lambda vector: factors * advance(vector / factors), factors * near.point, None, factors * self.top
        )
        return Solution(found.point / factors, found.error, max(found.rate, near.rate))

    def _solution(self, advance: Advance, start: Array, rate: float | None, top: Array) -> Solution:
        algebra, vectors = self.algebra, self.vectors
        tolerance = algebra.accuracy * (tuning.BIASED_LOOSENESS if algebra.bias else 1)
        tolerance /= math.sqrt(len(vectors.members))  # since it is relative to the length of them all
        found = algebra.solver.function(
            Iteration(advance, start, tolerance, self.budget, rate, top, vectors.members)
        )
        if not self.may_be_channels(found.point, top):
            raise Unsupported("its iteration settled on a vector that is no channel")
        return found

    def may_be_channels(self, vector: Array, top: Array | None = None) -> bool:
        """`top` is the vector of Id, if that has been enlarged."""
        longest = _LONGEST_VECTOR * self.vectors.lengths(self.top if top is None else top)
        return not (self.vectors.lengths(vector) > longest).any()

    def is_at_far_end(self, point: Array, error: float = 0) -> bool:
        """An orbit that rises can go no higher than Id, nor one that falls lower than Trivial."""
        if self.from_trivial:
            return length(point - self.top) <= error + tuning.ROUNDING
        return self.from_id and length(point) <= error + (tuning.REST if error else tuning.VANISHED)

    def may_hide_motion(self, point: Array) -> bool:
        """Whether a faint part of the map, or of its start, could lead away from here unseen."""
        sizes = self.vectors.lengths(point)
        vanished = sizes < tuning.VANISHED
        if not self.from_id and sizes[vanished].any() and not vanished.all():
            return True  # a long path has made one member so faint
        exposed = not self.node.symmetric or vanished.any() or not self.forgets
        return exposed and self.faintness < tuning.FAINT

    def rest_at(self, point: Array, rate: float = 0, error: float = 0) -> Rest:
        """The point is nudged up and down, and it attracts if both copies come back."""
        size, lengths = length(point), self.vectors.lengths
        if size < tuning.VANISHED and self.excess is not None:
            return Rest.ATTRACTS if self.excess < 0 else Rest.REPELS
        nudges = self._nudges(point, rate, error)
        if nudges.max() >= 1 / 2:
            return Rest.REPELS  # for all that this resolution can show
        farthest = 0.0
        for way in (self.top - point, -point):
            if (has_room := lengths(way) > nudges).any():
                shares = has_room * nudges / np.maximum(lengths(way), nudges)
                found = self.solve(self.advance, point + self.vectors.spread(shares) * way)
                farthest = max(farthest, lengths(found.point - point).max() / nudges.max())
                if farthest < tuning.RETURNED:
                    self.note_rate(found.rate)
        if farthest <= tuning.RETURNED:
            return Rest.ATTRACTS
        # Near Trivial any growth at all is magnified, since the nudge is far above the channel.
        return Rest.NEUTRAL if farthest <= tuning.STAYED and size >= tuning.VANISHED else Rest.REPELS

    def _nudges(self, point: Array, rate: float, error: float) -> Array:
        # Beside a fold, the unstable point lies at about (1 − rate)·size.
        share = min(max((1 - rate) / tuning.GROWTH_CURVATURE, tuning.NUDGE**2), tuning.NUDGE)
        # The nudge must stand far above what a solver leaves undone, or staying would pass for returning.
        sizes, accuracy = self.vectors.lengths(point), self.algebra.accuracy
        relative = min(accuracy / max(1 - rate, accuracy), tuning.NUDGE / 10)
        undone = accuracy if sizes.max() < accuracy else relative * sizes.max()
        least = max(tuning.NUDGE_OVER_ERROR * max(undone, error), tuning.LEAST_NUDGE)
        return np.maximum(share * sizes, least)

    def note_rate(self, rate: float) -> None:
        self.algebra.gain = max(self.algebra.gain, 1 / max(1 - rate, tuning.LEAST_BIAS[0]))

    def note_end(self, found: Solution) -> None:
        """For the enclosure, which compares each member with those of other runs."""
        if not self.node.free:
            for index, member in enumerate(self.vectors.members):
                self.algebra.ends[self.node.sibling(index)] = found._replace(point=found.point[member])

    def forget_the_way(self) -> bool:
        """A point of rest has only the low-ratio errors of a step from it. True if one must now be taken."""
        losses = self.algebra.losses
        noted, losses.low_ratios = losses.low_ratios, self._earlier_low_ratios
        return noted is not self._earlier_low_ratios

    def refreshed(self, values: Sequence[Value]) -> Sequence[Value]:
        """After enough steps for each member to have come through noise, or one step if some never do."""
        for _ in range(int(memory(self.node.map)) if self.forgets else 1):
            values = self.step(values)
        return values


def too_faint() -> NotConverged:
    return NotConverged(
        "this recursion moves too slowly, or from too faint a start, for its limit to be found",
        hint="a step must change the channel by about 1e-6 of itself, and 1 − Z must be over 1e-100",
    )
