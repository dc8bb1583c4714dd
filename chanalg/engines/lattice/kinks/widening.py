"""Measures with a kink, such as Pe, which see the fine structure that smooth ones do not.

Fine structure is forgotten within a few steps of a recursion. So limits are found on the smooth lattice, and
only the last steps are repeated on a much wider band.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.engines.lattice.estimates import Answer
from chanalg.engines.lattice.kinks import filters, harmonics, tuning
from chanalg.engines.lattice.kinks.bands import Band, BandChooser, rounded
from chanalg.engines.lattice.kinks.heavy_atoms import heavy_parts
from chanalg.engines.lattice.kinks.last_steps import WideAlgebra
from chanalg.engines.lattice.kinks.slopes import steepest_slope
from chanalg.engines.lattice.refinement import Refinement
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.rewrites import unrolled
from chanalg.engines.lattice.singularities import steepness, unresolved_error
from chanalg.engines.lattice.tuning import (
    HARD_FLOOR,
    MAX_Q_OF_TENSORS,
    ROUNDING,
    SLACK_SAFETY,
    TINIEST,
    USUAL_STEPS,
)
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array

_SIZES_OF_TRIVIAL = 1, 0
_LEAST_SCALE = 1e10 * TINIEST  # so that a tolerance times it does not underflow


def measure_kinked(
    refinement: Refinement, measures: Sequence[Measure], sizes: Sequence[list[Answer]]
) -> list[list[Answer]]:
    """For each of the refinement's channels, given the `sizes` of its spectrum from the smooth runs."""
    known = refinement.finest.values
    answers, others = {}, {}
    for channel, row in zip(refinement.channels, sizes, strict=True):
        # With no symmetry, a peak of 1 only says that two inputs look alike.
        if known[channel].is_erasure or (row[0][0] >= 1 and refinement.work.symmetric):
            answers[channel] = [_of_erasure(measure, refinement, *row[0]) for measure in measures]
        elif refinement.work.q > MAX_Q_OF_TENSORS:
            answers[channel] = [(0, math.inf)] * len(measures)
        else:
            others[channel] = row
    if others:
        answers |= _Widening(refinement, measures, others).answers()
    return [answers[channel] for channel in refinement.channels]


def _of_erasure(measure: Measure, refinement: Refinement, erased: float, error: float) -> Answer:
    """It has no fine structure. But near Trivial, an error in its peak could hide the root of as much."""
    smooth, at_trivial, at_id = refinement.finest.algebra, *measure.extremes(refinement.request.channel.q)
    exactly_trivial = smooth.limits and erased == 1 and not (smooth.slack or refinement.separation)
    if not exactly_trivial:
        error /= math.sqrt(min(1 - erased + error, 1))
    rounding = ROUNDING * (erased * abs(at_trivial) + abs(at_id))
    return erased * at_trivial + (1 - erased) * at_id, error * max(abs(at_trivial - at_id), 1) + rounding


class _Reading(NamedTuple):
    """Arrays (channel, measure): the errors that a wider band would lower, a longer period, and neither."""

    values: Array
    band_errors: Array
    period_errors: Array
    unresolved: Array


class _HeadStart(NamedTuple):
    """The limits as a run left them, and what it left unsettled."""

    limits: Mapping[Node, Value]
    band: Band
    slack: float = 0


class _Widening:
    """The runs on ever wider bands. Arrays have the axes (channel, measure)."""

    def __init__(
        self, refinement: Refinement, measures: Sequence[Measure], sizes: Mapping[Node, list[Answer]]
    ) -> None:
        self.request, self.work, self.measures = refinement.request, refinement.work, measures
        self.channels = list(sizes)
        self.smooth, known, _ = refinement.finest
        whole = build.together(self.channels)
        graphs, starts = unrolled(whole)
        self.graphs, found = build.members(graphs), self.smooth.run_each(starts, known)
        self.starts = {node: found[node] for node in starts}
        self.sizes, self.size_errors = np.array(list(sizes.values())).transpose(2, 0, 1)
        self.peaks = self.sizes[:, :1]
        self.steps = USUAL_STEPS  # as many as the last run took
        self.forgets_quickly = all(p.floor >= HARD_FLOOR for p in self.work.passages)
        self.spectra: list[Spectrum] = []  # from the last run
        self.head_start = _HeadStart(self.starts, Band(0, 0))
        at_rest = all(isinstance(start, Spectrum) and start.at_rest for start in self.starts.values())
        self.slope = steepest_slope(self.starts) if at_rest else math.inf
        # A kernel on finitely many atoms makes gaps of its own. In a long recursion none of them returns.
        probed = bool(self.starts) or (self.work.symmetric and not self.work.passages)
        self.harmonics = harmonics.possible(whole, probed)
        # A kinked measure is at most about its peak, and is wanted relative to a small one.
        self.is_tiny = self.peaks < tuning.TINY_PEAK
        self.scales = np.clip(np.where(self.is_tiny, 1, 10) * self.peaks, _LEAST_SCALE, 1)
        aim = self.request.settings.tol or tuning.KINK_AIM[self.work.q]
        self.heavy_parts = heavy_parts(self.channels, tuple(measures), aim * self.scales.min() / 100)

    def answers(self) -> dict[Node, list[Answer]]:
        inherited = self._inherited(self.size_errors) * self._steepness(self.smooth.resolution)
        goals = np.maximum(self.request.tolerance * self.scales - inherited, inherited)
        chooser = BandChooser(self.request, self.work, self._cost)
        best: Array = np.zeros(1)
        least: Array = np.full(1, np.inf)
        band: Band | None = chooser.first()
        while band:
            values, band_errors, period_errors, unresolved = self._run(band)
            own_errors = band_errors + period_errors
            errors = own_errors + inherited + unresolved
            # A narrower band's answer stands only as far as this one, which sees more, bears it out.
            least = np.maximum(least, tuning.CHANGE_SAFETY * np.abs(values - best))
            best, least = np.where(errors > least, best, values), np.minimum(errors, least)
            if (own_errors <= np.maximum(goals, unresolved)).all():
                break
            relative = band_errors / self.scales
            worst = np.where(self.is_tiny, relative, own_errors).max()
            band = chooser.following(band, np.fmin(relative, 1).max() + TINIEST, worst)
        rows = zip(self.channels, best.tolist(), least.tolist(), strict=True)
        return {channel: list(zip(values, errors, strict=True)) for channel, values, errors in rows}

    def _resolution(self, band: Band) -> Resolution:
        """Aliasing is e^−period in absolute terms, so a tiny value needs a longer period."""
        depth = math.ceil(-math.log(max(self.peaks.min(), TINIEST)))
        whole = Resolution(
            depth=band.period - tuning.KINK_DEPTH_LAG,
            period=band.period,
            pair_period=band.period + depth,
            band=band.radius,
            sharpness=tuning.SHARPNESS * band.radius,
            deep=self.work.q == 2 and self.work.least_floor < HARD_FLOOR,
        )
        if self.work.q == 2 or not self.spectra:
            return whole
        inners = {max(tuning.LEAST_INNER_BAND, share * band.radius) for share in tuning.INNER_SHARES}
        splits = [
            self._split(whole, inner) for inner in sorted(inners) if tuning.LEAST_SPLIT * inner <= band.radius
        ]
        return min([whole, *splits], key=lambda some: some.frequency_count(self.work.q, self.work.symmetric))

    def _split(self, whole: Resolution, inner_band: float) -> Resolution:
        """Fine structure is a small part of the measure, so a shorter period serves for it."""
        share = filters.fine_share(self.spectra, inner_band)
        needed = math.ceil(whole.period + math.log(share / tuning.OUTER_ERROR + TINIEST))
        return whole._replace(inner_band=inner_band, outer_period=max(needed, tuning.SHORTEST_OUTER_PERIOD))

    def _cost(self, band: Band) -> float:
        if feeding := self._feeding(band):
            steps = 1 / (1 - (feeding.radius / band.radius) ** self.work.q)  # the ladder is a geometric sum
            return tuning.FED_SHARE[self.work.q] * self.work.cost(self._resolution(band), steps)
        return self.work.cost(self._resolution(band), self.steps)

    def _feeding(self, band: Band) -> Band | None:
        """The band from which one step fills this one, unless it is too little narrower to pay."""
        smooth = Resolution.smooth(band.period, self.work.q).band
        needed = max(self.slope * band.radius, smooth) + tuning.FEEDING_MARGIN
        if band.radius < tuning.LEAST_FED[self.work.q] or needed * tuning.LEAST_WIDENING > band.radius:
            return None
        return band._replace(radius=rounded(needed))

    def _inherited(self, errors: Array) -> Array:
        """What errors in the sizes do to a kinked measure, which near Trivial moves as the root of either."""
        distances = np.abs(self.sizes - _SIZES_OF_TRIVIAL)
        return (errors / np.sqrt(distances + errors + TINIEST)).min(axis=1, keepdims=True)

    def _run(self, band: Band) -> _Reading:
        algebra, found = self._values(band)
        spectra, resolution = self.spectra, algebra.resolution
        values, band_errors, aliasing = self._read(algebra, found)
        # Over many steps this lattice's own errors can pile up. The smooth runs' sizes show if they have.
        drift = self._inherited(np.abs(self.sizes - [spectrum.sizes for spectrum in spectra]))
        aliasing = np.maximum(aliasing, tuning.DRIFT_SAFETY * drift)
        rounding = [[algebra.losses.of_rounding(spectrum.peak, self.work.looks)] for spectrum in spectra]
        unsettled = SLACK_SAFETY * algebra.slack + algebra.losses.low_ratios.smooth
        unresolved = [[unresolved_error(algebra, m, value) for m in self.measures] for value in spectra]
        period_errors = (aliasing + unsettled + rounding) * self._steepness(resolution)
        return _Reading(values, band_errors, period_errors, np.array(unresolved))

    def _steepness(self, resolution: Resolution) -> Array:
        return np.array([steepness(measure, self.channels[0].q, resolution) for measure in self.measures])

    def _values(self, band: Band) -> tuple[WideAlgebra, list[Value]]:
        feeding, last = self._feeding(band), self.head_start.band
        if feeding and (last.radius < feeding.radius or last.period < feeding.period):
            self._values(feeding)
        limits, last, slack = self.head_start
        if last.period + tuning.HEAD_START_LAG < band.period:
            limits = self.starts
        algebra = WideAlgebra(self._resolution(band), self.smooth, self.forgets_quickly, bool(feeding))
        found = algebra.run_each(self.graphs, limits)
        values = [found[graph] for graph in self.graphs]
        self.spectra = [algebra.spectrum(value) for value in values]
        algebra.slack += slack if feeding else 0
        refined = {node: algebra.refined.get(limit, limit) for node, limit in limits.items()}
        self.head_start = _HeadStart(refined, band, algebra.slack)
        if algebra.steps_taken:
            self.steps = min(algebra.steps_taken + 1, USUAL_STEPS)
        return algebra, values

    def _read(self, algebra: WideAlgebra, found: list[Value]) -> Array:
        """The heavy atoms' exact measures, plus the rest through the band: values, and two kinds of error."""
        heavy = algebra.run_each([part.node for part in self.heavy_parts if part.erased is None], {})
        readings = []
        for value, (node, erased, numbers) in zip(found, self.heavy_parts, strict=True):
            spectrum = algebra.spectrum(value)
            exact = heavy[node] if erased is None else erased
            known = exact if isinstance(exact, float) else np.exp(algebra.spectrum(exact).logs)
            difference = np.exp(spectrum.logs) - known
            rests = [filters.filtered(spectrum.grid, difference, measure) for measure in self.measures]
            beyond = harmonics.Beyond(algebra.layer, value, exact, spectrum).error(
                difference, self.harmonics, self.work.looks, min(error for _, error in rests)
            )
            aliasing = filters.aliasing(spectrum.grid, difference)
            if inner := algebra.resolution.inner_band:
                share = filters.fine_share([spectrum], inner) * min(1, tuning.FAR_STRUCTURE * spectrum.peak)
                aliasing += share * math.exp(-algebra.resolution.outer_period)
            parts = zip(numbers, rests, strict=True)
            readings.append(
                [(n.value + rest, n.error + error + beyond, aliasing) for n, (rest, error) in parts]
            )
        return np.array(readings).transpose(2, 0, 1)
