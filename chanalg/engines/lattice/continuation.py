"""Continuation on the lattice. The stages are rising periods."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from chanalg.common import progress
from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.continuation import (
    Continuation,
    Estimate,
    Held,
    Probe,
    Quantity,
    Stage,
    level_of,
    strength_at,
)
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.basins import weakest_growth_error
from chanalg.engines.lattice.held import HeldMap
from chanalg.engines.lattice.holds import Hold, Precision
from chanalg.engines.lattice.settling import settled
from chanalg.engines.lattice.values import Spectrum
from chanalg.graph import build
from chanalg.graph.components import components
from chanalg.graph.node import Node, walk
from chanalg.graph.priors import hands_down_certainty
from chanalg.mathematics.distributions import Array

_FINE_SOLVER_SHARE = 1 / 20  # a budget: from the third stage on, a search seldom takes differences


class _Lazy(Sequence[Estimate]):
    """The probes, each found when it is indexed, since a search may need only a cheap one."""

    def __init__(self, item: Callable[[int], Estimate], count: int) -> None:
        self._item, self._indices = item, range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        return self._item(chosen) if isinstance(chosen, int) else [*map(self._item, chosen)]


class _Period(Stage):
    """Each hold starts from the nearest one before it, at this period or a coarser one."""

    def __init__(
        self, period: int, probes: Sequence[Probe], settings: Settings, coarser: _Period | None
    ) -> None:
        self.probes, self.coarser, self.accuracy = probes, coarser, math.exp(-period)
        self.scatter = _FINE_SOLVER_SHARE if coarser and coarser.coarser else tuning.SOLVER_SHARE
        allowed = tuning.INSISTENT_STAGE_COST if settings.tol else tuning.USUAL_STAGE_COST
        most_cost = allowed if coarser else math.inf
        # Only the latest map is kept, since its tables may be large.
        self.map = functools.lru_cache(maxsize=1)(lambda f: HeldMap(f, period, settings, most_cost))
        self._held: dict[tuple[Node, float], Held] = {}
        self._shapes: dict[float, list[Spectrum]] = {}
        self._rate: float | None = None

    def hold(self, f: Node, level: float) -> Held:
        if (f, level) not in self._held:
            progress.report("following the fixed points")
            self._held[f, level] = self._solve(f, level)
        return self._held[f, level]

    def _solve(self, f: Node, level: float) -> Held:
        held, error = self.map(f), tuning.HELD_GROWTH_ERROR * self.accuracy
        hold = Hold(held, level, self._start(held, level), self._rate)
        point, (value, unsettled), rests = hold.settle(Precision(error, self.scatter, not self.coarser))
        growth, self._rate = Estimate(value, error + unsettled), hold.rate
        if rests:
            self._shapes[level] = held.values(point)

        @functools.cache
        def average(index: int) -> Estimate:
            unit = tuning.HELD_AVERAGE_ERROR * self.accuracy * strength_at(level)
            return self.map(f).probed(self.probes[index], point, unit)

        def eigenvalue() -> Estimate:
            radius = self.map(f).spectral_radius(point)
            return Estimate(radius, tuning.EIGENVALUE_ERROR * self.accuracy + tuning.DERIVATIVE_ERROR)

        return Held(growth, lambda: _Lazy(average, len(self.probes)), eigenvalue)

    def _nearest_shape(self, level: float, symmetric: bool) -> list[Spectrum] | None:
        """The nearest in level, from the finest period that has a near one."""
        found, stage = [], self
        while stage is not None:
            usable = [item for item in stage._shapes.items() if item[1][0].grid.symmetric == symmetric]
            found += sorted(usable, key=lambda item: abs(item[0] - level))[:1]
            stage = stage.coarser  # type: ignore[assignment]
        return min(found, key=lambda item: max(abs(item[0] - level), tuning.NEAR_LEVEL))[1] if found else None

    def _start(self, held: HeldMap, level: float) -> Array:
        shape = self._nearest_shape(level, held.f.symmetric)
        if shape is None or (held.keeps_erasures and not shape[0].is_erasure):
            return held.identity
        if shape[0].grid.resolution == held.algebra.resolution:
            return held.vectors.of(shape)
        # A kernel takes a channel from any lattice. To move one between lattices costs more than it saves.
        return held.vectors.of(held.function(shape)) if held.begins_with_kernels else held.identity


class LatticeContinuation(Continuation):
    method = "lattice"
    rough: _Period

    def __init__(self, f: Node, probes: Sequence[Probe], settings: Settings) -> None:
        if sum(component.period > 0 for component in components(build.as_map(f))) > 1:
            raise Unsupported("the system has several parts that feed themselves, and no one level for all")
        most = max(tuning.STAGE_PERIODS)
        if (q := max(node.q for node in walk(f))) > most:
            raise Unsupported(f"it follows fixed points up to q = {most}")
        if hands_down_certainty(build.as_map(f)):
            raise Unsupported("its kernel hands down nearly certain looks, which its nodes do not resolve")
        self._stages: list[_Period] = []
        for period in tuning.STAGE_PERIODS[q]:
            self._stages.append(_Period(period, probes, settings, self._stages[-1] if self._stages else None))
        self.rough, self.breadth = self._stages[0], tuning.BREADTHS[q]
        self.bias = weakest_growth_error(tuning.STAGE_PERIODS[q][0], q, has_zeros=True)
        self.finest = tuning.FINEST_GROWTH * settings.tolerance(q)
        # An error takes two periods at least, so the map is declined now if the second is out of reach.
        second = self._stages[1].map(f)
        second.step(second.identity)
        # A kernel with transient states drives weak channels' log-ratios around the period, so they ring.
        if not f.symmetric:
            bottom, top = self.window(f)
            weak = max(bottom, min(top, 0) - tuning.WEAK_DEPTH)
            growth = self.rough.hold(f, weak).growth
            if growth.error > self.bias + 2 * tuning.FAR_SHARE * abs(growth.value):
                raise Unsupported("weak channels do not settle on its lattice")

    def window(self, f: Node) -> tuple[float, float]:
        held = self.rough.map(f)
        bottom, top = (level_of(held.strength(held.step(share * held.identity))) for share in (0, 1))
        return bottom, top

    def refine(self, quantity: Quantity, tolerance: float, final: bool = True) -> list[Estimate]:
        runs: list[Sequence[Estimate]] = []
        for stage in self._stages[: None if final else tuning.GUIDING_STAGES]:
            try:
                runs.append(quantity(stage))
            except Unsupported:
                if len(runs) < 2:
                    raise
                break
            if len(runs) >= (3 if final else 2) and self._compared(runs)[0].error <= tolerance:
                break
        return self._compared(runs)

    def _compared(self, runs: Sequence[Sequence[Estimate]]) -> list[Estimate]:
        """The last run, with what its differences from the others add to its errors."""
        accuracies = [stage.accuracy for stage in self._stages[: len(runs)]]
        return [
            Estimate(series[-1].value, series[-1].error + settled([run.value for run in series], accuracies))
            for series in zip(*runs, strict=True)
        ]
