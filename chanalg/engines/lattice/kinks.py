"""Measures with a kink, such as Pe, which see the fine structure that smooth ones do not.

Fine structure is forgotten within a few steps of a recursion. So limits are found on the smooth lattice, and
only the last steps are repeated on a much wider band.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from chanalg import progress
from chanalg.definitions import Measure
from chanalg.distributions import Array
from chanalg.engines.lattice import echoes, filters
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.refinement import Answer, Refinement
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.rewrites import LAST_STEPS, unrolled
from chanalg.engines.lattice.skeleton import skeletons
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.graph import build
from chanalg.graph.node import Iterate, Node, Recursion

_FIRST_BAND = {2: 32.0, 3: 19.0, 4: 8.0, 5: 5.0}
_WIDEST_BAND = 300.0
_TINY = 1e-4  # for a smaller peak, the usual aim is relative to it
_USUAL_AIM = {2: 1e-4, 3: 1e-4, 4: 1e-4, 5: 1e-3}
# The cost allowed until the usual aim is met (past it, sampling is quicker), after that, and with --tol.
_URGENT, _SPARE, _PATIENT = {2: 1e7, 3: 1e7, 4: 1e7, 5: 3e6}, 5e5, 2e8


class _WideAlgebra(LatticeAlgebra):
    """`refined` has the outcome of each recursion that was at rest on a narrower band."""

    def __init__(self, resolution: Resolution, probes: tuple[Measure, ...], smooth: LatticeAlgebra) -> None:
        super().__init__(resolution, smooth.symmetric, probes, smooth.solver, smooth.budget)
        self.fine = smooth.resolution.band / 2  # where fine structure starts
        self.refined: dict[Value, Value] = {}

    def recursion(self, node: Recursion, step: Callable[[Value], Value], start: Value) -> Value:
        if isinstance(node, Iterate) and node.count <= LAST_STEPS:
            return self.iterate(step, start, node.count)
        return super().recursion(node, step, start)

    def iterate(self, step: Callable[[Value], Value], start: Value, count: int) -> Value:
        """Stops once the remaining steps could not be seen through this band's own error."""
        seeded = isinstance(start, Spectrum) and start.grid.resolution != self.resolution
        at_rest = seeded and isinstance(start, Spectrum) and start.at_rest
        value, before, moving = start, None, 0.0
        for remaining in reversed(range(count)):
            progress.report("resolving fine structure", 1 - remaining / count)
            value, self.steps_taken = step(value), self.steps_taken + 1
            spectrum = self.spectrum(value)
            radii = spectrum.grid.radii[: spectrum.grid.pair_count]
            after = np.exp(spectrum.logs[: len(radii)]) * (self.resolution.unit(2) / (0.25 + radii**2))
            changes = np.abs(after if before is None else after - before)
            unseen = self.accuracy * np.abs(after).sum()
            last, moving = moving, changes[radii > self.fine].sum()
            # Each step fills a wider band from the last, and once all is filled the changes collapse.
            unsettled = moving / 10 if moving < last / 100 else moving
            # In a limit nothing else is left to do: coarse structure only drifts with this lattice's error.
            if changes.sum() * remaining <= unseen or (at_rest and unsettled <= min(unseen / 2, 0.8 * last)):
                break
            before = after
        # A map that passes fine structure on forgets it slowly, and the rest of that series is still to come.
        rate = min(moving / last, 0.99) if last else 0
        self.slack += unsettled * max(1, rate / (1 - rate)) if seeded else 0
        if at_rest:
            self.refined[start], spectrum.at_rest = spectrum, True
        return value


def measure_kinked(
    refinement: Refinement, measures: Sequence[Measure], sizes: Sequence[list[Answer]]
) -> list[list[Answer]]:
    """For each of the refinement's channels, given the `sizes` of its spectrum from the smooth runs."""
    smooth, q = refinement.finest.algebra, refinement.request.channel.q
    rows = list(zip(refinement.channels, sizes, strict=True))
    # With no symmetry, a peak of 1 only says that two inputs look alike.
    live = {channel: row for channel, row in rows if row[0][0] < 1 or not refinement.work.symmetric}
    found = dict(zip(live, _Bands(refinement, measures, live).widen(), strict=True)) if live else {}
    settled = smooth.slack < 10 * smooth.accuracy  # it fell to Trivial at a clear rate
    trivial = [measure.extremes(q)[0] for measure in measures]
    return [
        found.get(channel) or [(value, error if settled else math.sqrt(error)) for value in trivial]
        for channel, ((_, error), _) in rows
    ]


class _Bands:
    """The runs on ever wider bands. Arrays have the axes (channel, measure)."""

    def __init__(
        self, refinement: Refinement, measures: Sequence[Measure], sizes: Mapping[Node, list[Answer]]
    ) -> None:
        self.refinement, self.measures, self.work = refinement, measures, refinement.work
        self.graphs, starts = zip(*map(unrolled, sizes), strict=True)
        smooth, known, _ = refinement.finest
        self.seeds = {node: smooth.run(node, known) for nodes in starts for node in nodes}
        self.sizes, self.size_errors = np.array(list(sizes.values())).transpose(2, 0, 1)
        self.peaks = self.sizes[:, :1]
        self.steps = LAST_STEPS  # as many as the last run took
        self.history: list[tuple[float, float]] = []  # each band, and the error that it left
        self.head_start = 0.0, self.seeds  # the last run's period, and its limits
        # A kernel on finitely many atoms makes gaps of its own. In a long recursion none of them echoes.
        probed = bool(self.seeds) or (self.work.symmetric and not self.work.passages)
        self.echoes = echoes.possible(refinement.channels[-1], probed)
        self.scales = np.clip(np.where(self.peaks < _TINY, 1, 10) * self.peaks, 1e-290, 1)
        negligible = (refinement.request.settings.tol or _USUAL_AIM[2] / 10) * self.scales.min() / 100
        self.skeletons = skeletons(list(sizes), tuple(measures), negligible)

    def resolution(self, band: float, period: float) -> Resolution:
        """Aliasing is e^−period in absolute terms, so a tiny value needs a longer period."""
        depth = -math.log(max(self.peaks.min(), 1e-300))
        return Resolution(period - 3, period, period + math.ceil(depth), band, 0.4 * band)

    def cost(self, band: float, period: float) -> float:
        return self.work.cost(self.resolution(band, period), min(self.steps, 15))

    def widen(self) -> list[list[Answer]]:
        band, period = _FIRST_BAND[self.work.q], 18.0 if self.work.q == 2 else 15.0 - 1.5 * (self.work.q - 2)
        while band > 4 and self.cost(band, period) > _PATIENT / 4:
            band, period = band / 1.25, max(period - 0.5, 11)
        inherited = self._inherited(self.size_errors)
        goals = np.maximum(self.refinement.request.tolerance * self.scales - inherited, inherited)
        best: Array = np.zeros(1)
        least: Array = np.full(1, np.inf)
        following: tuple[float, float] | None = band, period
        while following:
            values, banding, aliasing = self._run(self.resolution(*following))
            errors = banding + aliasing + inherited
            best, least = np.where(errors > least, best, values), np.minimum(errors, least)
            if (banding + aliasing <= goals).all():
                break
            self.history.append((following[0], np.fmin(banding / self.scales, 1).max() + 1e-300))
            worst = np.where(self.peaks < _TINY, banding / self.scales, banding + aliasing).max()
            following = self._next(following[1], worst)
        return [list(zip(*row, strict=True)) for row in zip(best.tolist(), least.tolist(), strict=True)]

    def _order(self) -> float:
        """The power of the band by which the error has been falling, or is likely to."""
        (before, larger), (band, error) = self.history[-2:] if len(self.history) > 1 else self.history * 2
        if band > 1.2 * before:
            return min(max(math.log(larger / error, band / before), 1.5), 3.5)
        return 3 if all(passage.floor for passage in self.work.passages) else 1.6  # zeros make heavy atoms

    def _next(self, period: float, error: float) -> tuple[float, float] | None:
        """The band and period that should meet the aim, or the best that is worth its cost."""
        (band, banding), order, request = self.history[-1], self._order(), self.refinement.request
        urgent = not request.settings.tol and error > _USUAL_AIM[self.work.q]
        aim = 0.7 * (_USUAL_AIM[self.work.q] if urgent else request.tolerance)
        needed = band * max((banding / aim) ** (1 / order), 1.2)
        patience = 1 if self.work.symmetric else 5  # sampling does worse without symmetry
        allowed, worthwhile = (patience * _URGENT[self.work.q], 1.3) if urgent else (_SPARE, 1.8)
        if request.settings.tol:
            in_reach = (
                needed < 2 * _WIDEST_BAND and self.cost(min(needed, _WIDEST_BAND), period) < 3 * _PATIENT
            )
            allowed, worthwhile = _PATIENT if in_reach else _PATIENT / 8, 1.3
        widest = min(needed, _WIDEST_BAND)
        if urgent and order < 2 and self.cost(widest, period) > 4 * allowed:
            return None  # sampling will do better
        # A run at half the width costs little, tells better how far to go, and gives the next a head start.
        halfway = allowed != _SPARE and widest > 3 * band and self.cost(widest, period) > _SPARE
        widest = min(widest / 2, 3 * band) if halfway else widest
        for shrink in range(25):
            # Bands and periods are rounded, so that evaluations share tables.
            wider = max(min(2 ** ((math.ceil(8 * math.log2(widest)) - shrink) / 8), _WIDEST_BAND), band)
            expected = max(banding * (band / wider / (1 + halfway)) ** order, aim)
            longer = min(max(period, math.ceil(math.log(10 * self.work.q / expected))), 30)
            if self.cost(wider, longer) <= allowed:
                hopeless = urgent and shrink and expected > 2 * aim
                gain = wider >= min(needed, worthwhile * band) or longer >= period + 1.5
                return (wider, longer) if gain and not hopeless else None
        return None

    def _inherited(self, errors: Array) -> Array:
        """What errors in the sizes do to a kinked measure, which near Trivial moves as the root of either."""
        distances = np.abs(self.sizes - (1, 0))
        return (errors / np.sqrt(distances + errors + 1e-300)).min(axis=1, keepdims=True)

    def _run(self, resolution: Resolution) -> tuple[Array, Array, Array]:
        """The values, the errors that a wider band would lower, and those that a longer period would."""
        beyond = [echo for echo in self.echoes if echo.frequency > 0.7 * resolution.band]
        algebra = _WideAlgebra(
            resolution, tuple(echoes.probe(e.frequency) for e in beyond), self.refinement.finest.algebra
        )
        period, refined = self.head_start
        seeds = refined if period >= resolution.period else self.seeds
        found = algebra.run_each(self.graphs, seeds)
        self.head_start = resolution.period, {node: algebra.refined.get(s, s) for node, s in seeds.items()}
        self.steps = algebra.steps_taken + 1 if algebra.steps_taken else LAST_STEPS
        spectra = [algebra.spectrum(found[graph]) for graph in self.graphs]
        # Id's Φ is 0, and the rounding of its transform would drown a tiny one.
        simple = algebra.run_each([node for node, _ in self.skeletons if node != build.identity(node.q)], {})
        readings = []
        for spectrum, (node, numbers) in zip(spectra, self.skeletons, strict=True):
            difference = np.exp(spectrum.logs)
            if node in simple:
                difference -= np.exp(algebra.spectrum(simple[node]).logs)
            rests = [filters.filtered(spectrum.grid, difference, measure) for measure in self.measures]
            echo = echoes.error(spectrum, difference, beyond)
            readings.append(np.add(rests, [(number.value, number.error + echo) for number in numbers]))
        values, banding = np.array(readings).transpose(2, 0, 1)
        # Over many steps this lattice's own errors can pile up. The smooth runs' sizes show if they have.
        drift = self._inherited(np.abs(self.sizes - [spectrum.sizes for spectrum in spectra]))
        aliasing = np.maximum([[filters.aliasing(spectrum)] for spectrum in spectra], 2 * drift)
        lost = [[algebra.losses.of_rounding(spectrum.peak, self.work.looks)] for spectrum in spectra]
        return values, banding, aliasing + 10 * algebra.slack + lost
