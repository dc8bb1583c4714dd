"""Measures with a kink, such as Pe, which see the fine structure that smooth ones do not.

Fine structure is forgotten within a few steps of a recursion. So limits are found on the smooth lattice, and
only the last steps are repeated on a much wider band.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from chanalg import progress
from chanalg.definitions import Measure
from chanalg.distributions import Array
from chanalg.engines.lattice import echoes
from chanalg.engines.lattice.algebra import Value
from chanalg.engines.lattice.frequencies import Resolution
from chanalg.engines.lattice.inversion import inversion
from chanalg.engines.lattice.ladder import Ladder
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.rewrites import LAST_STEPS, unrolled
from chanalg.engines.lattice.values import Spectrum

_FIRST_BAND = {2: 32.0, 3: 14.0, 4: 8.0, 5: 5.0}
_WIDEST_BAND = 300.0
_NARROWINGS = (1.25, 1.55, 2.0)  # the narrower bands whose answers give the error
_SPARE, _QUICK, _PATIENT = 1.2e6, 1.2e7, 2e8  # cost allowed once the usual aim is met, before, and with --tol
_USUAL_AIM = 1e-4


@functools.cache
def _boost() -> float:
    radii = (np.arange(2000) + 0.5) / 2000
    fall = np.exp(-7 * radii**8)
    return float((np.mean((1 - fall) / radii**2) + 1) / np.mean(fall * radii**6))


def _window(radii: Array) -> Array:
    """Flat near 0, nil beyond 1, and with ∫(1 − w)/r² = 0, so that mass exactly on a kink adds no error."""
    eighth = np.minimum(radii, 2) ** 8
    return np.exp(-7 * eighth) * (1 + _boost() * eighth)


class _WideAlgebra(LatticeAlgebra):
    def iterate(self, step: Callable[[Value], Value], start: Value, count: int) -> Value:
        """Stops once the remaining steps could not be seen through this band's own error."""
        if count > LAST_STEPS:
            return super().iterate(step, start, count)
        value, before = start, None
        for remaining in reversed(range(count)):
            progress.report("resolving fine structure", 1 - remaining / count)
            value = step(value)
            spectrum = self.spectrum(value)
            grid, logs = spectrum.grid, spectrum.logs
            pairs = slice(0, grid.pair_count)
            after = np.exp(logs[pairs]) * (self.resolution.unit(2) / (0.25 + grid.radii[pairs] ** 2))
            changes = np.abs(after if before is None else after - before)
            if changes.sum() * remaining <= self.accuracy * np.abs(after).sum():
                break
            before = after
        if isinstance(start, Spectrum) and start.grid.resolution != self.resolution:
            # What still moves beyond the band of the start may be fine structure that has not settled.
            self.slack += changes[grid.radii[pairs] > start.grid.resolution.band / 2].sum()
        return value


def measure_kinked(
    ladder: Ladder, measures: Sequence[Measure], peak: tuple[float, float]
) -> list[tuple[float, float]]:
    """Values and errors, given the smooth runs and the channel's Bhattacharyya peak with its error."""
    request, work, smooth = ladder.request, ladder.work, ladder.algebra
    graph, starts = unrolled(request.channel)
    seeds = {node: smooth.run(node) for node in starts}
    size, size_error = peak
    # Near Trivial a kinked measure moves as the root of 1 − peak.
    inherited = size_error / math.sqrt(max(1 - size, 0) + size_error)
    if size == 1 and work.symmetric:  # with no symmetry, it only says that two inputs look alike
        uniform = np.full((1, request.channel.q), 1 / request.channel.q)
        settled = smooth.slack < 10 * smooth.accuracy  # it fell to Trivial at a clear rate
        return [(measure.function(uniform)[0], size_error if settled else inherited) for measure in measures]
    depth = -math.log(max(size, 1e-300))
    goal = request.tolerance * min(1, size * 10)
    gaps = echoes.gaps(work)
    finest_scale = min([math.sqrt(8 * max(1 - size, 0)) or math.inf, *gaps])
    # A kernel on finitely many atoms makes gaps of its own. In a long recursion they are too many to echo.
    trusted = bool(starts) or (work.symmetric and not work.passages)

    def resolve(band: float, period: float) -> Resolution:
        # Aliasing is e^−period in absolute terms, so a tiny value needs a longer period.
        return Resolution(period - 3, period, period + math.ceil(depth), band, 0.4 * band)

    band, period = _FIRST_BAND[work.q], 18.0 if work.q == 2 else 15.0 - 1.5 * (work.q - 2)
    while band > 4 and work.cost(resolve(band, period)) > 4 * _QUICK:
        band, period = band / 1.25, max(period - 0.5, 11)
    best: list[tuple[float, float]] = []
    while True:
        beyond = echoes.unseen(gaps, band)
        probes = tuple(map(echoes.probe, beyond))
        algebra = _WideAlgebra(resolve(band, period), work.symmetric, probes, smooth.solver, smooth.budget)
        spectrum = algebra.spectrum(algebra.run(graph, seeds))
        aliasing = _aliasing(spectrum) + 10 * algebra.slack + algebra.faint
        echo = echoes.error(spectrum, beyond, trusted)
        filtered = (_filtered(spectrum, measure, finest_scale) for measure in measures)
        found = [(value, error + echo) for value, error in filtered]
        answers = [(value, error + aliasing + inherited) for value, error in found]
        best = [
            min(pair, key=lambda answer: answer[1]) for pair in zip(answers, best or answers, strict=True)
        ]
        banding = max(error for _, error in found)
        if banding + aliasing <= max(goal - inherited, inherited):
            return best
        allowed = _PATIENT if request.settings.tol else _SPARE if banding + aliasing < _USUAL_AIM else _QUICK
        needed = resolve(band * min((banding / goal) ** 0.5, 1e3), period)
        if (
            needed.band > 3 * _WIDEST_BAND or work.cost(needed) > 30 * _PATIENT
        ):  # the tolerance is out of reach
            allowed = min(allowed, 2 * _QUICK)
        widening = min((2 * banding / goal) ** 0.5, 3 if allowed > _SPARE else 8, _WIDEST_BAND / band)
        for factor in (max(widening, 1) * 0.85**shrink for shrink in range(12)):
            expected = max(banding / max(factor, 1) ** 2, goal) / min(1, size * 10)
            longer = min(max(period, math.ceil(math.log(40 / expected))), 30)
            wider = float(round(band * max(factor, 1)))
            if work.cost(resolve(wider, longer)) <= allowed:
                break
        else:
            return best
        if wider < 1.2 * band and longer < period + 2:
            return best
        band, period = wider, longer


def _filtered(spectrum: Spectrum, measure: Measure, finest_scale: float) -> tuple[float, float]:
    """The measure through the whole band, and its error from what narrower bands give."""
    grid, band = spectrum.grid, spectrum.grid.resolution.band
    inverse = inversion(grid, axis(grid.resolution, 0))
    values, transform = measure.function(inverse.nodes.posteriors), np.exp(spectrum.logs[: grid.count])
    value, *narrower = (
        float(inverse.weights(transform * _window(grid.radii * narrowing / band), 1) @ values)
        for narrowing in (1, *_NARROWINGS)
    )
    changes = np.abs(np.array(narrower) - value)
    error = 3 * float((changes / np.array(_NARROWINGS) ** 1.5).max())
    if finest_scale * band < 3:
        # Mass w at a distance δ ≪ 1/band from a kink counts as w·δ, but shows as only w·δ²·band.
        outer = transform[: grid.pair_count][grid.radii[: grid.pair_count] > band / 2]
        error += 2 * math.sqrt(abs(outer.real.mean()) * changes.max() / band)
    return value, error


def _aliasing(spectrum: Spectrum) -> float:
    """On each face it is O(e^−period), and at most a few times the largest |Φ| there."""
    grid = spectrum.grid
    return sum(
        min(
            4 * math.exp(-grid.resolution.period_of(faces.size)),
            2**grid.q * math.exp(spectrum.logs.real[run].max()),
        )
        for faces, run in zip(grid.faces, grid.runs, strict=True)
    )
