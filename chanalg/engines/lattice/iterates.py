"""A long `iterate` at one resolution: plain steps, cut short once the rest of them are known."""

from __future__ import annotations

import math

import numpy as np

from chanalg.common import progress
from chanalg.common.errors import NotConverged
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.stepping import Stepper, too_faint
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.engines.protocol import Solution
from chanalg.mathematics.distributions import Array, length


class LongIterate(Stepper):
    """The rest is known if Φ has come to rest, is dying out, or goes round a cycle."""

    def run(self, start: Value, count: int) -> Value:
        algebra, done, errors = self.algebra, 0, 0.0
        value = lap_start = start
        while done < count:
            previous, value, done = value, self.image(value), done + 1
            errors += self.error
            if (done % tuning.REST_CHECK and done != 2) or done == count:
                continue
            progress.report("iterating", done / count)
            value = algebra.spectrum(value)
            if last := self._foreseen(previous, value, done, count - done):
                value = last
                break
            if done % tuning.CYCLE_CHECK == 0:
                count -= self._whole_laps(lap_start, value, done, count - done) * tuning.CYCLE_CHECK
                lap_start = value
            if done > tuning.ITERATE_PATIENCE * algebra.budget:
                raise NotConverged(f"the iteration was still moving after {done} of its {count} steps")
        algebra.doubtful |= errors > tuning.LONG_ITERATE
        if not self.forgets:
            algebra.repeats[None] = max(algebra.repeats[None], done)
        if not self.node.free:
            algebra.ends[self.node] = Solution(algebra.vector(value), algebra.slack + algebra.accuracy, 0)
        return value

    def _foreseen(self, previous: Value, value: Spectrum, done: int, remaining: int) -> Spectrum | None:
        """The last iterate, if this step shows what it is."""
        algebra = self.algebra
        before, after = algebra.vector(previous), algebra.vector(value)
        if self.forgets and (growth := self.weak_growth(before, after)) and growth.dies_out:
            slowest_fall = -max(growth.excess, growth.gain) / 2
            if length(after) * math.exp(-slowest_fall * remaining) < tuning.NUDGE_FROM_TRIVIAL:
                algebra.slack += tuning.NUDGE_FROM_TRIVIAL
                return algebra.trivial(self.q)
        change = self._rounding_apart(previous, value, done, remaining)
        if change is None:
            return None
        if remaining < algebra.budget and length(after) > tuning.VANISHED and self.may_hide_motion(after):
            return None  # taking the steps is quicker than showing that they do nothing
        algebra.slack += self._unseen_motion(after, change, done, remaining)
        if self.forgets:  # the errors on the way, too
            algebra.losses.low_ratios = self.earlier_low_ratios
            self.image(value)
        value = self._with_additive_steps(value, remaining) if self.additive.any() else value
        value.at_rest = True
        return value

    def _whole_laps(self, lap_start: Value, value: Spectrum, done: int, remaining: int) -> int:
        change = None if self.additive.any() else self._rounding_apart(lap_start, value, done, remaining)
        if change is None:
            return 0
        laps = remaining // tuning.CYCLE_CHECK
        self.algebra.slack += (change + tuning.ROUNDING) * laps
        return laps

    def _rounding_apart(self, earlier: Value, value: Spectrum, done: int, remaining: int) -> float | None:
        """The distance between two values, if it is mere rounding, also in the digits of a tiny Φ."""
        algebra = self.algebra
        before, after = algebra.vector(earlier), algebra.vector(value)
        change, size = length(after - before), length(after)
        if change > tuning.REST * size and size >= min(tuning.VANISHED, length(before)):
            return None
        same_peak = math.isclose(value.peak, algebra.spectrum(earlier).peak, rel_tol=tuning.LEAST_BIAS[0])
        digits_lost = algebra.losses.least_peak < tuning.ROUNDING / tuning.NEAR_ID
        if same_peak or digits_lost or value.peak < tuning.TINIEST:
            return change
        if done > algebra.budget and remaining > tuning.ITERATE_PATIENCE * algebra.budget / 2:
            algebra.losses.note_peak(0)  # give up its relative digits
        return None

    def _unseen_motion(self, point: Array, change: float, done: int, remaining: int) -> float:
        """An orbit that took so many steps to come to rest has at most as many of this size to go."""
        at_trivial = length(point) < tuning.VANISHED
        if not (self.algebra.bias or (at_trivial and self.from_id)) and self.may_hide_motion(point):
            displacement = self.displacement(point)
            # Near Trivial any growth at all is magnified, since the nudge is far above the channel.
            if displacement > (tuning.RETURNED if at_trivial else tuning.STAYED):
                raise too_faint()
            if displacement > tuning.RETURNED:
                return (change + tuning.ROUNDING) * remaining
        return change * min(remaining, max(done, tuning.CYCLE_CHECK))

    def _with_additive_steps(self, value: Spectrum, count: int) -> Spectrum:
        """An additive measure may go on for ever: a ↦ sⁿ·a + (sⁿ − 1)/(s − 1)·offset."""
        slope, offset = self.additive_step(value)
        slope, first = np.maximum(slope, tuning.TINIEST), value.grid.count
        exponent = count * np.log(slope)
        series = np.divide(np.expm1(exponent), slope - 1, out=np.full_like(slope, count), where=slope != 1)
        carried = np.exp(exponent) * value.logs[first:].real - tuning.ADDITIVE_SCALE * series * offset
        terms = np.fmin(series, count)[self.additive].max()
        self.algebra.repeats["additive"] = max(self.algebra.repeats["additive"], terms)
        carried = np.where(self.additive, carried, value.logs[first:])
        return Spectrum(value.grid, np.append(value.logs[:first], carried)).made_of(value)
