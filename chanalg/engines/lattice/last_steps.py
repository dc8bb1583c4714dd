"""The last steps of a recursion, repeated on a wide band from where a narrow one left it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.common import progress
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.last_layer import LastLayer, Recipe, mixed_logs
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.stepping import Step
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.graph.node import Iterate, Recursion
from chanalg.mathematics.distributions import Array, Real
from chanalg.mathematics.laws import Law


class WideAlgebra(LatticeAlgebra):
    """`refined` has the outcome of each recursion that was at rest on a narrower band."""

    def __init__(self, resolution: Resolution, smooth: LatticeAlgebra) -> None:
        super().__init__(resolution, smooth.symmetric, (), smooth.solver, smooth.budget)
        self.fine = smooth.resolution.band / 2  # the radius at which fine structure starts
        self.refined: dict[Value, Value] = {}
        self.layer = LastLayer()

    def star(self, values: Sequence[Value]) -> Value:
        return self._noted(super().star(values), values, lambda *logs: np.sum(logs, axis=0))

    def power(self, value: Value, law: Law) -> Value:
        return self._noted(super().power(value, law), [value], law.cumulant)

    def mix(self, weights: Sequence[Real], values: Sequence[Value]) -> Value:
        return self._noted(super().mix(weights, values), values, functools.partial(mixed_logs, weights))

    def _noted(self, whole: Value, parts: Sequence[Value], combine: Callable[..., Array]) -> Value:
        self.layer[whole] = Recipe(parts, combine)
        return whole

    def recursion(self, node: Recursion, step: Step, start: Value) -> Value:
        if isinstance(node, Iterate) and node.count <= tuning.LAST_STEPS:
            return self.iterate(step, start, node.count)
        return super().recursion(node, step, start)

    def iterate(self, step: Step, start: Value, count: int) -> Value:
        """Stops once the remaining steps could not be seen through this band's own error."""
        inherited = isinstance(start, Spectrum) and start.grid.resolution != self.resolution
        at_rest = inherited and isinstance(start, Spectrum) and start.at_rest
        value, before, fine_change = start, None, 0.0
        for remaining in reversed(range(count)):
            progress.report("resolving fine structure", 1 - remaining / count)
            value, self.steps_taken = step(value), self.steps_taken + 1
            spectrum = self.spectrum(value)
            after, is_fine = self._kink_terms(spectrum)
            changes = np.abs(after if before is None else after - before)
            unseen = self.accuracy * np.abs(after).sum()
            last_change, fine_change = fine_change, changes[is_fine].sum()
            # Each step fills a wider band from the last, and once all is filled the changes collapse.
            collapsed = fine_change < last_change / tuning.COLLAPSE
            unsettled = fine_change / tuning.SLACK_SAFETY if collapsed else fine_change
            # In a limit nothing else is left to do: coarse structure only drifts with this lattice's error.
            settled = at_rest and unsettled <= min(unseen / 2, tuning.STILL_FALLING * last_change)
            if settled or changes.sum() * remaining <= unseen:
                break
            before = after
        if inherited:
            # A map that passes fine structure on forgets it slowly, and the rest of that series is to come.
            rate = min(fine_change / last_change, tuning.SLOWEST_FORGETTING) if last_change else 0
            self.slack += unsettled * max(1, rate / (1 - rate))
        if at_rest:
            self.refined[start], spectrum.at_rest = spectrum, True
        return value

    def _kink_terms(self, spectrum: Spectrum) -> tuple[Array, Array]:
        """The terms of Parseval's sum for min(u, 1), whose transform is 1/(¼ + k²), and which are fine."""
        radii = spectrum.grid.radii[: spectrum.grid.pair_count]
        weights = self.resolution.unit(2) / (1 / 4 + radii**2)
        return np.exp(spectrum.logs[: len(radii)]) * weights, radii > self.fine
