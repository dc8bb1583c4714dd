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

    last_change, rates = math.inf, (math.nan, math.nan)  # at the last checks

    def run(self, start: Value, count: int) -> Value:
        algebra, done, errors = self.algebra, 0, 0.0
        value = lap_start = start
        self.earlier_low_ratios = algebra.losses.low_ratios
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
            if length(after) * math.exp(-slowest_fall * remaining) < tuning.INFINITESIMAL:
                algebra.slack += tuning.INFINITESIMAL
                return algebra.trivial(self.q)
        change = self._change(previous, value, done, remaining)
        steps_to_go = self._steps_to_go(change, length(after), done)
        if steps_to_go is None:
            return None
        if self._may_leave(after):
            if remaining < algebra.budget and length(after) > tuning.VANISHED:
                return None  # taking the steps is quicker than showing that they do nothing
            if not self._attracts(after):
                change, steps_to_go = change + tuning.ROUNDING, remaining
                if change * remaining > tuning.UNDECIDED:
                    raise too_faint()
        algebra.slack += change * min(steps_to_go, remaining)
        if self.forgets:  # the errors on the way, too
            algebra.losses.low_ratios = self.earlier_low_ratios
            self.image(value)
        value = self._with_additive_steps(value, remaining) if self.additive.any() else value
        value.at_rest = True
        return value

    def _change(self, earlier: Value, value: Spectrum, done: int, remaining: int) -> float:
        """The distance between two values. It is infinite while the digits of a tiny Φ are still changing."""
        algebra = self.algebra
        peak, tolerance = (
            algebra.spectrum(earlier).peak,
            max(tuning.CONVERGED * algebra.accuracy, tuning.REST),
        )
        digits_lost = algebra.losses.least_peak < tuning.ROUNDING / tuning.NEAR_ID
        is_tiny = tuning.TINIEST < value.peak < tuning.NEAR_ID and not digits_lost
        if is_tiny and abs(value.peak - peak) > -math.log(value.peak) * tolerance * peak:
            if done > algebra.budget and remaining > tuning.ITERATE_PATIENCE * algebra.budget / 2:
                algebra.losses.note_peak(0)  # give them up
            return math.inf
        before, after = algebra.vector(earlier), algebra.vector(value)
        return 0 if length(after) < min(tuning.VANISHED, length(before)) else length(after - before)

    def _steps_to_go(self, change: float, size: float, done: int) -> float | None:
        """The motion that is left, in steps like this one, if it is negligible."""
        rates = self.rates = self.rates[-1], (change / self.last_change) ** (1 / tuning.REST_CHECK)
        self.last_change = change + tuning.TINIEST
        if change <= tuning.REST * size:  # it took so many steps to come to rest, and has no more to go
            return max(done, tuning.CYCLE_CHECK)
        # Near Trivial a slow mode may lie hidden under the fast ones.
        if not (
            all(0 < rate < 1 for rate in rates) and (size > tuning.CORRECTED_BELOW or self.excess is None)
        ):
            return None
        steps = 2 / (1 - max(rates))
        return steps if change * steps < tuning.CONVERGED * self.algebra.accuracy * size else None

    def _may_leave(self, point: Array) -> bool:
        has_fallen = self.from_id and length(point) < tuning.VANISHED
        return not (self.algebra.bias or has_fallen) and self.may_hide_motion(point)

    def _attracts(self, point: Array) -> bool:
        """False if the map is neutral there, so that each step may hide as much as its rounding."""
        displacement = self.displacement(point)
        # Near Trivial any growth at all is magnified, since the nudge is far above the channel.
        if displacement > (tuning.RETURNED if length(point) < tuning.VANISHED else tuning.STAYED):
            raise too_faint()
        return displacement <= tuning.RETURNED

    def _whole_laps(self, lap_start: Value, value: Spectrum, done: int, remaining: int) -> int:
        """Laps that may be left out. Where a single step is as still as a lap, there is no cycle."""
        if self.additive.any() or not tuning.LEAST_NUDGE < self.last_change < math.inf:
            return 0
        change = self._change(lap_start, value, done, remaining)
        if change > tuning.REST * length(self.algebra.vector(value)):
            return 0
        laps = remaining // tuning.CYCLE_CHECK
        self.algebra.slack += (change + tuning.ROUNDING) * laps
        return laps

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
