"""The last steps of a recursion, repeated on a wide band from where a narrow one left it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.common import progress
from chanalg.engines.lattice.kinks import tuning
from chanalg.engines.lattice.kinks.last_layer import LastLayer, Recipe, arrived_logs, mixed_logs
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.tuning import LAST_STEPS, SLACK_SAFETY
from chanalg.engines.lattice.values import Cloud, Points, Spectrum, Value
from chanalg.engines.program import StepEach
from chanalg.graph.node import Iterate, Recursion
from chanalg.mathematics.distributions import Array, Real
from chanalg.mathematics.laws import Law


class WideAlgebra(LatticeAlgebra):
    """`refined` has the outcome of each recursion that was at rest on a narrower band.

    If `is_fed`, those narrower bands hold all that one step on this one can see.
    """

    def __init__(
        self, resolution: Resolution, smooth: LatticeAlgebra, forgets_quickly: bool, is_fed: bool
    ) -> None:
        super().__init__(resolution, smooth.symmetric, (), smooth.solver, smooth.budget)
        self.fine = smooth.resolution.band / 2  # the radius at which fine structure starts
        self.forgets_quickly = forgets_quickly  # only soft kernels stand between the steps
        self.is_fed = is_fed
        self.refined: dict[Value, Value] = {}
        self.layer = LastLayer()

    def cloud(self, value: Value, floor: float) -> Cloud:
        """A single step meets each set of nodes once, so no work on them is kept."""
        cloud = super().cloud(value, floor)
        if self.is_fed and cloud is not value and not cloud.is_erasure:
            return Cloud(cloud.weights, Points(cloud.points.posteriors))
        return cloud

    def star(self, values: Sequence[Value]) -> Value:
        return self._noted(super().star(values), values, lambda *logs: np.sum(logs, axis=0))

    def power(self, value: Value, law: Law) -> Value:
        return self._noted(super().power(value, law), [value], law.cumulant)

    def mix(self, weights: Sequence[Real], values: Sequence[Value]) -> Value:
        return self._noted(super().mix(weights, values), values, functools.partial(mixed_logs, weights))

    def arrivals(self, value: Value, rates: Sequence[Real]) -> Value:
        whole = super().arrivals(value, rates)
        self.layer[whole] = Recipe([value], functools.partial(arrived_logs, rates), tilted=True)
        return whole

    def _noted(self, whole: Value, parts: Sequence[Value], combine: Callable[..., Array]) -> Value:
        self.layer[whole] = Recipe(parts, combine)
        return whole

    def recursion_each(
        self, node: Recursion, step: StepEach[Value], starts: Sequence[Value]
    ) -> Sequence[Value]:
        if isinstance(node, Iterate) and node.count <= LAST_STEPS:
            if self.is_fed and all(map(self._is_narrow_limit, starts)):
                return self._one_step(step, starts)
            return self._last_steps(step, starts, node.count)
        return super().recursion_each(node, step, starts)

    def _is_narrow(self, value: Value) -> bool:
        return isinstance(value, Spectrum) and value.grid.resolution != self.resolution

    def _is_narrow_limit(self, value: Value) -> bool:
        return isinstance(value, Spectrum) and value.at_rest and self._is_narrow(value)

    def _one_step(self, step: StepEach[Value], starts: Sequence[Value]) -> Sequence[Value]:
        values = step(starts)
        self._note_refined(starts, values)
        return values

    def _note_refined(self, starts: Sequence[Value], values: Sequence[Value]) -> None:
        for start, spectrum in zip(starts, map(self.spectrum, values), strict=True):
            self.refined[start], spectrum.at_rest = spectrum, True

    def _last_steps(self, step: StepEach[Value], starts: Sequence[Value], count: int) -> Sequence[Value]:
        """Stops once the remaining steps could not be seen through this band's own error."""
        at_rest = all(map(self._is_narrow_limit, starts))
        values, before, fine_change = starts, [np.zeros(1)] * len(starts), 0.0
        for remaining in reversed(range(count)):
            progress.report("resolving fine structure", 1 - remaining / count)
            values, self.steps_taken = step(values), self.steps_taken + 1
            spectra = [self.spectrum(value) for value in values]
            after, are_fine = zip(*map(self._kink_terms, spectra), strict=True)
            changes = [np.abs(new - old) for new, old in zip(after, before, strict=True)]
            unseen = self.accuracy * np.array([np.abs(terms).sum() for terms in after])
            fine_changes = (change[is_fine].sum() for change, is_fine in zip(changes, are_fine, strict=True))
            last_change, fine_change = fine_change, max(fine_changes)
            # Each step fills a wider band from the last, and once all is filled the changes collapse.
            collapsed = fine_change < last_change / tuning.COLLAPSE
            unsettled = fine_change / SLACK_SAFETY if collapsed else fine_change
            if self.forgets_quickly:  # then the last change bounds the effect of those to come
                unsettled = min(unsettled, tuning.CHANGE_SAFETY * fine_change / SLACK_SAFETY)
            # In a limit nothing else is left to do: coarse structure only drifts with this lattice's error.
            settled = at_rest and unsettled <= min(unseen.max() / 2, tuning.STILL_FALLING * last_change)
            if settled or (np.array([change.sum() for change in changes]) * remaining <= unseen).all():
                break
            before = list(after)
        if any(map(self._is_narrow, starts)):
            # A map that passes fine structure on forgets it slowly, and the rest of that series is to come.
            rate = min(fine_change / last_change, tuning.SLOWEST_FORGETTING) if last_change else 0
            self.slack += unsettled * max(1, rate / (1 - rate))
        if at_rest:
            self._note_refined(starts, values)
        return values

    def _kink_terms(self, spectrum: Spectrum) -> tuple[Array, Array]:
        """The terms of Parseval's sum for min(u, 1), whose transform is 1/(¼ + k²), and which are fine."""
        radii = spectrum.grid.radii[: spectrum.grid.pair_count]
        weights = self.resolution.unit(2) / (1 / 4 + radii**2)
        return np.exp(spectrum.logs[: len(radii)]) * weights, radii > self.fine
