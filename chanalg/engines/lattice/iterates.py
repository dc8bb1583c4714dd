"""A long `iterate` at one resolution: plain steps, cut short once the rest of them are known."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chanalg.common import progress
from chanalg.common.errors import NotConverged
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.additive import Additive
from chanalg.engines.lattice.stepper import Rest, Stepper, too_faint
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.engines.protocol import Solution
from chanalg.mathematics.distributions import Array, length


class _State(NamedTuple):
    spectra: list[Spectrum]
    vector: Array


class LongIterate(Stepper):
    """The rest is known if Φ has come to rest, is dying out, or goes round a cycle."""

    last_change, rates = math.inf, (math.nan, math.nan)  # at the last checks

    def run(self, starts: Sequence[Value], count: int) -> Sequence[Value]:
        algebra, values, done, errors = self.algebra, starts, 0, 0.0
        self.additive = Additive(algebra)
        lap_start = None
        while done < count:
            previous, values, done = values, self.image(values), done + 1
            errors += self.error
            if (done % tuning.REST_CHECK and done != 2) or done == count:
                continue
            progress.report("iterating", done / count)
            state = self._state(values)
            values = state.spectra
            if last := self._foreseen(self._state(previous), state, done, count - done):
                values = last
                break
            if done % tuning.CYCLE_CHECK == 0:
                laps = self._whole_laps(lap_start or self._state(starts), state, done, count - done)
                count, lap_start = count - laps * tuning.CYCLE_CHECK, state
            if done > tuning.ITERATE_PATIENCE * algebra.budget:
                raise NotConverged(f"the iteration was still moving after {done} of its {count} steps")
        algebra.doubtful |= errors > tuning.LONG_ITERATE
        if not self.forgets:
            algebra.repeats[None] = max(algebra.repeats[None], done)
        self.note_end(Solution(self.vectors.of(values), algebra.slack + algebra.accuracy, 0))
        return values

    def _state(self, values: Sequence[Value]) -> _State:
        spectra = [self.algebra.spectrum(value) for value in values]
        return _State(spectra, self.vectors.of(spectra))

    def _foreseen(self, before: _State, after: _State, done: int, remaining: int) -> list[Spectrum] | None:
        """The last iterate, if this step shows what it is."""
        algebra, point, size = self.algebra, after.vector, length(after.vector)
        if self.forgets and (growth := self.weak_growth(before.vector, point)) and growth.dies_out:
            slowest_fall = -max(growth.excess, growth.gain) / 2
            # Another recursion may magnify what is left, so steps that are few are taken.
            negligible = tuning.INFINITESIMAL if remaining > algebra.budget else tuning.VANISHED
            if size * math.exp(-slowest_fall * remaining) < negligible:
                algebra.slack += tuning.INFINITESIMAL
                return [spectrum.scaled(tuning.TRACE / size) for spectrum in after.spectra]
        change = self._change(before, after, done, remaining)
        steps_to_go = self._steps_to_go(change, size, done)
        if steps_to_go is None:
            return None
        if not (algebra.bias or self.is_at_far_end(point)) and self.may_hide_motion(point):
            if remaining < algebra.budget and size > tuning.VANISHED:
                return None  # taking the steps is quicker than showing that they do nothing
            rest = self.rest_at(point)
            if rest is Rest.NEUTRAL:  # each step may hide as much as its rounding
                change, steps_to_go = change + tuning.ROUNDING, remaining
            if rest is Rest.REPELS or (rest is Rest.NEUTRAL and change * remaining > tuning.UNDECIDED):
                raise too_faint()
        algebra.slack += change * min(steps_to_go, remaining)
        shares = np.where(self.vectors.lengths(point) < tuning.VANISHED, tuning.TRACE / tuning.VANISHED, 1)
        return self._at_rest(list(map(Spectrum.scaled, after.spectra, shares.tolist())), remaining)

    def _at_rest(self, spectra: list[Spectrum], remaining: int) -> list[Spectrum]:
        """An additive measure may go on for ever, unless the map forgets."""
        if self.forgets and self.forget_the_way():
            self.step(spectra)
        if self.additive.places and not self.forgets:
            measures, terms = self.additive.after(self.step, spectra, remaining)
            spectra, repeats = self.additive.put(spectra, measures), self.algebra.repeats
            repeats["additive"] = max(repeats["additive"], terms)
        for spectrum in spectra:
            spectrum.at_rest = spectrum.strength > tuning.VANISHED  # or else it may have rounded to Trivial
        return spectra

    def _change(self, before: _State, after: _State, done: int, remaining: int) -> float:
        """The distance between two states. It is infinite while the digits of a tiny Φ are still changing."""
        algebra, lengths = self.algebra, self.vectors.lengths
        if any(map(self._is_gaining_digits, before.spectra, after.spectra)):
            if done > algebra.budget and remaining > tuning.ITERATE_PATIENCE * algebra.budget / 2:
                algebra.losses.note_peak(0)  # give them up
            return math.inf
        # A weak member may grow or be magnified, so each change counts in proportion to the member's size.
        sizes, earlier = lengths(after.vector), lengths(before.vector)
        is_gone = (sizes < tuning.VANISHED) & (sizes <= earlier)
        shares = lengths(after.vector - before.vector) / (sizes + tuning.VANISHED**1.5)
        return float(shares.max(where=~is_gone, initial=0)) * (length(after.vector) + tuning.VANISHED**1.5)

    def _is_gaining_digits(self, before: Spectrum, after: Spectrum) -> bool:
        digits_lost = self.algebra.losses.least_peak < tuning.ROUNDING / tuning.NEAR_ID
        if digits_lost or not tuning.TINIEST < after.peak < tuning.NEAR_ID:
            return False
        tolerance = max(tuning.CONVERGED * self.algebra.accuracy, tuning.REST)
        return abs(after.peak - before.peak) > -math.log(after.peak) * tolerance * before.peak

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

    def _whole_laps(self, lap_start: _State, state: _State, done: int, remaining: int) -> int:
        """Laps that may be left out. Where a single step is as still as a lap, there is no cycle."""
        if self.additive.places or not tuning.LEAST_NUDGE < self.last_change < math.inf:
            return 0
        change = self._change(lap_start, state, done, remaining)
        if change > tuning.REST * length(state.vector):
            return 0
        laps = remaining // tuning.CYCLE_CHECK
        self.algebra.slack += (change + tuning.ROUNDING) * laps
        return laps
