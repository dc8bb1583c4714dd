"""Additive measures, which may go on changing when Φ is at rest. A step then sends a to slope·a + offset."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.algebra import Operations
from chanalg.engines.lattice.stepping import Step
from chanalg.engines.lattice.values import Spectrum
from chanalg.mathematics.distributions import Array

ENDLESS = 2**40  # derived: steps after which a slope under 1 − 1e-9 has left nothing of the start
_LARGE = 1e40  # derived: a value beside which a step's offset is lost, so that its slope stands alone


class Additive:
    """The carried measures that add under ★. Arrays have the axes (member, measure), and NaN is unknown."""

    def __init__(self, algebra: Operations) -> None:
        self.algebra, carried = algebra, algebra.carried
        # Their places in a spectrum, counted from its end.
        self.places = [i - len(carried) for i, m in enumerate(carried) if m.under_star == "additive"]

    def of(self, spectra: Sequence[Spectrum]) -> Array:
        return -np.array([spectrum.logs[self.places].real for spectrum in spectra]) / tuning.ADDITIVE_SCALE

    def put(self, spectra: Sequence[Spectrum], measures: Array) -> list[Spectrum]:
        changed = []
        for spectrum, row in zip(spectra, measures, strict=True):
            logs = spectrum.logs.copy()
            logs[self.places] = -tuning.ADDITIVE_SCALE * row
            changed.append(Spectrum(spectrum.grid, logs).made_of(spectrum))
        return changed

    def after(self, step: Step, spectra: Sequence[Spectrum], count: int) -> tuple[Array, float]:
        """The measures after `count` more steps, by repeated squaring, and how many offsets they add up."""
        slope, offset = self._affine(step, spectra)
        # One more column has the offset 1, and so counts the terms.
        measures = np.column_stack([self.of(spectra), np.zeros(len(spectra))])
        offset = np.column_stack([offset, np.ones(len(spectra))])
        left = count
        while left and slope.any():
            if left % 2:
                measures = _product(slope, measures) + offset
            slope, offset, left = _product(slope, slope), _product(slope, offset) + offset, left // 2
        measures = offset if left else measures
        return measures[:, :-1], float(np.fmin(measures[:, -1], count).max())

    def _affine(self, step: Step, spectra: Sequence[Spectrum]) -> tuple[Array, Array]:
        def image(column: Array) -> Array:
            return self.of([self.algebra.spectrum(value) for value in step(self.put(spectra, column))])

        offset = image(np.zeros(len(spectra)))
        # The slope is the same for every measure that is finite.
        columns = [np.fmax.reduce(image(_LARGE * unit) - offset, 1) for unit in np.eye(len(spectra))]
        return np.fmax(np.transpose(columns) / _LARGE, 0), offset


def _product(left: Array, right: Array) -> Array:
    """The matrix product, in which 0 times an unknown is 0."""
    known_left, known_right = np.isfinite(left), np.isfinite(right)
    unknown = (~known_left * 1.0) @ (right != 0) + (left != 0) @ (~known_right * 1.0)
    return np.where(unknown, np.nan, np.where(known_left, left, 0) @ np.where(known_right, right, 0))
