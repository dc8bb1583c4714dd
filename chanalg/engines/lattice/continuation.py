"""Continuation on the lattice. The stages are rising periods."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chanalg.common import progress
from chanalg.common.errors import NotConverged, Unsupported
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
from chanalg.engines.lattice.values import Spectrum
from chanalg.engines.protocol import Iteration
from chanalg.graph import build
from chanalg.graph.components import components
from chanalg.graph.node import Node, walk
from chanalg.graph.priors import hands_down_certainty
from chanalg.mathematics.distributions import Array
from chanalg.results.arithmetic import settled

_FINE_SOLVER_SHARE = 1 / 20  # a budget: from the third stage on, a search seldom takes differences


class _FarBelow(Exception):
    """A growth is so far below 0 that more digits are of no use."""


class _Lazy(Sequence[Estimate]):
    """The probes, each found when it is indexed, since a search may need only a cheap one."""

    def __init__(self, item: Callable[[int], Estimate], count: int) -> None:
        self._item, self._indices = item, range(count)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._indices[index]
        return self._item(chosen) if isinstance(chosen, int) else [*map(self._item, chosen)]


class _Hold:
    """The steps of one map at one level: the growth in each, and the `latest` channel."""

    def __init__(self, held: HeldMap, level: float, start: Array) -> None:
        self.held, self.level, self.latest = held, level, held.brought_to(start, level)
        self.growths: list[float] = []

    def step(self, vector: Array) -> Array:
        self.latest = self.held.held_step(vector, self._image(vector), self.level)
        recent, depth = self.growths[-tuning.FAR_STEPS :], -self.growths[-1] - tuning.MOST_SCALING
        if len(recent) == tuning.FAR_STEPS and max(recent) - min(recent) < tuning.FAR_SHARE * depth:
            raise _FarBelow
        # So weak an image has no shape, and the hold begins again. A second fall would repeat for ever.
        if sum(growth < math.log(tuning.LEAST_SHAPED) for growth in self.growths) > 1:
            raise _FarBelow
        return self.latest

    def _image(self, vector: Array) -> Array:
        image = self.held.step(vector)
        self.growths.append(level_of(self.held.strength(image)) - self.level)
        return image

    def at(self, point: Array, unsettled: float) -> tuple[Array, Estimate]:
        """If the last step came to rest here, its growth serves."""
        if not (self.growths and point is self.latest):
            self._image(point)
        return point, Estimate(self.growths[-1], unsettled)

    def damped(self) -> tuple[Array, Estimate]:
        """Plain steps from an erasure channel. Damping stills a mode that rings."""
        point = strength_at(self.level) * self.held.identity
        for _ in range(tuning.DAMPED_STEPS):
            point = (point + self.step(point)) / 2
        if not math.isfinite(unsettled := 2 * float(np.ptp(self.growths[-tuning.DAMPED_STEPS // 2 :]))):
            raise NotConverged("the iteration broke down: its values are no longer finite")
        return self.at(point, unsettled)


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
        point, (value, unsettled) = self._shape(held, level, error * self.scatter)
        growth = Estimate(value, error + unsettled)
        if growth.value > -tuning.MOST_SCALING and unsettled < error:
            self._shapes[level] = held.values(point)

        @functools.cache
        def average(index: int) -> Estimate:
            unit = tuning.HELD_AVERAGE_ERROR * self.accuracy * strength_at(level)
            return self.map(f).probed(self.probes[index], point, unit)

        def eigenvalue() -> Estimate:
            radius = self.map(f).spectral_radius(point)
            return Estimate(radius, tuning.EIGENVALUE_ERROR * self.accuracy + tuning.DERIVATIVE_ERROR)

        return Held(growth, lambda: _Lazy(average, len(self.probes)), eigenvalue)

    def _shape(self, held: HeldMap, level: float, tolerance: float) -> tuple[Array, Estimate]:
        """The channel at this level that a step only rescales, and its growth with what is left to settle."""
        hold = _Hold(held, level, self._start(held, level))
        if held.keeps_erasures and held.size == 1:
            return hold.at(hold.latest, 0)
        budget = tuning.HELD_STEPS + tuning.STEPS_PER_MEMBER * (held.size - 1)
        iteration = Iteration(
            hold.step, hold.latest, tolerance, budget, self._rate, held.identity, held.vectors.members
        )
        try:
            with contextlib.suppress(NotConverged):
                found = held.solver.function(iteration)
                self._rate = float(np.clip(found.rate, *tuning.HELD_RATES))
                return hold.at(found.point, 0)
            return hold.damped()  # rounding is above the tolerance, or many modes are neutral
        except _FarBelow:
            return hold.at(hold.latest, tuning.FAR_SHARE * abs(hold.growths[-1]))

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
