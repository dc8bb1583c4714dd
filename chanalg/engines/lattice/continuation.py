"""Continuation on the lattice. The strength is the χ² of two inputs, and the stages are rising periods."""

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
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.stepper import STEPS_PER_MEMBER
from chanalg.engines.lattice.stepping import Vectors
from chanalg.engines.lattice.values import Spectrum
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Iteration
from chanalg.extension.definitions import Solver
from chanalg.extension.registry import registry
from chanalg.graph import build
from chanalg.graph.components import components
from chanalg.graph.node import Mix, Node, Power, Star, Variable, walk
from chanalg.mathematics.distributions import Array, length
from chanalg.results.arithmetic import settled

# Budgets.
_PERIODS = {2: range(15, 37, 3), 3: range(15, 37, 3), 4: range(12, 37, 3), 5: range(13, 37, 2)}
_BREADTHS = {2: 9, 3: 9, 4: 7, 5: 4}
_USUAL_COST, _INSISTENT_COST = 3e7, 2e8  # of one stage, in Workload's units
_FINEST_SHARE = 0.01  # of the default tolerance: the closest that a growth is sought
_GUIDING_STAGES = 5  # the most for a number that only guides a search
_MOST_STEPS, _PLAIN_STEPS = 200, 100
_KRYLOV_STEPS, _KRYLOV_STEPS_PER_MEMBER = 10, 3
_WEAK_DEPTH = 6.0  # in levels below f(Id): where an asymmetric map is tried before it is accepted

# Errors in units of e^−period, from comparisons with finer periods on Potts models.
_GROWTH_ERROR, _AVERAGE_ERROR, _EIGENVALUE_ERROR = 10, 30, 300
_GROWTH_BIAS = 3000  # the worst case, which is that of the weakest channels
_SOLVER_SHARE = 1 / 300  # of the growth's error, which the solver may leave undone

_MOST_WEIGHT = 10  # a budget: larger weights go with terms that nearly cancel, and so do their errors
_ROUNDING = 1e-14  # a budget: of one term of a probe, which does not cancel

_MOST_SCALING = 0.3  # in levels; the iteration was seen to oscillate from 0.6
_MOST_SHIFT = 0.5  # of a member's level: beyond the most scaling, and short of the 1 that could erase it
_DAMPING = 1 / 3  # derived: it makes the largest rate least, for rates from −1 to 0
_LEAST_SHARE = 1e-3  # of the strength: an image weaker than this has no shape beyond the lattice's error
_MOST_SQUARINGS = 16  # enough to go from that share to within 1e-15 of Id
_FAR_STEPS, _FAR_SHARE = 3, 0.02  # a growth far below 0 is settled once so many steps move it by this share
_RATES = 0.5, 0.9  # between which a held iteration is taken to contract, until the solver has measured it
_NEAR = 0.3  # levels so close have nearly the same shape
_NUDGE = 1e-7  # about the root of the rounding, for a derivative by differences
_DERIVATIVE_ERROR = 1e-5  # what that nudge and a short Krylov basis leave, against closed forms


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


def _chi2_weights(grid: Frequencies) -> Array:
    """On a channel's vector. Only the real parts on the faces of two inputs count."""
    weights = np.zeros(2 * grid.count)
    weights[: 2 * grid.pair_count : 2] = grid.pair_chi2
    return weights / grid.importance


class _Map:
    """One map at one period, on vectors that are linear in mixtures and have Trivial at the origin."""

    def __init__(self, f: Node, period: int, settings: Settings, most_cost: float) -> None:
        work = Workload(f, settings, transfers=False)
        resolution = work.resolution(period)
        if work.cost(resolution) >= most_cost:
            raise Unsupported("its lattice would be too large for the time and memory allowed")
        self.f, self.solver = build.as_map(f), registry().get(settings.solver, Solver)
        self.algebra = LatticeAlgebra(resolution, f.symmetric, (), self.solver, work.steps(resolution))
        self.function, self.vectors = self.algebra.function_each(f), Vectors(self.algebra, self.f.variables)
        self.identity, self.size = self.vectors.top, len(self.f.variables)
        users = [node for node in walk(f) if any(isinstance(child, Variable) for child in node.children)]
        self.begins_with_kernels = not any(isinstance(node, Star | Power | Mix) for node in users)
        self._chi2_weights = np.concatenate([_chi2_weights(self.algebra.grid(v.q)) for v in self.f.variables])

    def step(self, vector: Array) -> Array:
        return self.vectors.of(self.function(self.vectors.spectra(vector)))

    def strength(self, vector: Array) -> float:
        return float(vector @ self._chi2_weights) / self.size

    def held_step(self, vector: Array, image: Array, level: float) -> Array:
        """A system is damped, or else a periodic one would pass its strength round for ever."""
        image = self.brought_to(image, level)
        return image if self.size == 1 else image + _DAMPING * (vector - image)

    def brought_to(self, vector: Array, level: float) -> Array:
        """By scaling, which is smooth through a growth of 0. Scaling down erases.

        Scaling up puts negative mass on Trivial, which makes the iteration unstable unless it is little. So a
        channel that is far too weak is first mixed with its ★-square.
        """
        target = strength_at(level)
        if not self.strength(vector) > _LEAST_SHARE * target:
            return target * self.identity
        least = strength_at(level - _MOST_SCALING * self._mobility(vector))
        for _ in range(_MOST_SQUARINGS):
            if (present := self.strength(vector)) >= least:
                break
            squares = [self.algebra.star([value, value]) for value in self.vectors.spectra(vector)]
            gain = self.vectors.of(squares) - vector
            if (rise := self.strength(gain)) > least - present:
                vector = vector + (least - present) / rise * gain
                break
            vector = vector + gain
        vector = self._shifted(vector, target) if self.size > 1 else vector
        return vector * (target / self.strength(vector))

    def _strengths(self, vector: Array) -> Array:
        return self.vectors.sums(vector * self._chi2_weights).clip(tuning.TINIEST, 1 - tuning.REST)

    def _mobility(self, vector: Array) -> float:
        """How far the level moves when each member's moves by 1. It is small where most are near an end."""
        if self.size == 1:
            return 1
        strengths = self._strengths(vector)
        return float((strengths * (1 - strengths)).mean() / (strengths.mean() * (1 - strengths.mean())))

    def _shifted(self, vector: Array, target: float) -> Array:
        """Each member's level is moved alike, to first order. One factor for all would push some past Id."""
        strengths = self._strengths(vector)
        shift = (target - self.strength(vector)) / (strengths * (1 - strengths)).mean()
        return vector * self.vectors.spread(1 + np.clip(shift, -_MOST_SHIFT, _MOST_SHIFT) * (1 - strengths))

    def probed(self, probe: Probe, vector: Array, error: float) -> Estimate:
        """The value of a probe, where each of its averages is good to this error."""
        f, algebra = self.f, self.algebra
        terms = probe(f)
        channels = [term.channel for term in terms]
        values = algebra.run_each(channels, dict(zip(f.variables, self.vectors.spectra(vector), strict=True)))
        parts = [weight * algebra.average(measure, values[channel]) for weight, measure, channel in terms]
        weight = min(sum(abs(term.weight) for term in terms), _MOST_WEIGHT)
        return Estimate(sum(parts), error * weight + _ROUNDING * sum(map(abs, parts)))

    def spectral_radius(self, point: Array) -> float:
        """Of the derivative at a point, by Arnoldi's method."""
        size, centre = length(point), self.step(point)
        nudge = _NUDGE * size
        basis, images = [point / size], []
        for _ in range(_KRYLOV_STEPS + _KRYLOV_STEPS_PER_MEMBER * (self.size - 1)):
            fresh = (self.step(point + nudge * basis[-1]) - centre) / nudge
            images.append(fresh)
            for _ in range(2):  # Gram–Schmidt keeps orthogonality only if it is done twice
                fresh = fresh - (np.array(basis) @ fresh) @ np.array(basis)
            if length(fresh) < _DERIVATIVE_ERROR:
                break
            basis.append(fresh / length(fresh))
        projected = np.array(basis[: len(images)]) @ np.array(images).T
        return float(np.abs(np.linalg.eigvals(projected)).max())


class _Period(Stage):
    """Each hold starts from the nearest one before it, at this period or a coarser one."""

    scatter = _SOLVER_SHARE

    def __init__(
        self, period: int, probes: Sequence[Probe], settings: Settings, coarser: _Period | None
    ) -> None:
        self.probes, self.coarser, self.accuracy = probes, coarser, math.exp(-period)
        most_cost = math.inf if coarser is None else _INSISTENT_COST if settings.tol else _USUAL_COST
        # Only the latest map is kept, since its tables may be large.
        self.map = functools.lru_cache(maxsize=1)(lambda f: _Map(f, period, settings, most_cost))
        self._held: dict[tuple[Node, float], Held] = {}
        self._shapes: dict[float, list[Spectrum]] = {}
        self._rate: float | None = None

    def hold(self, f: Node, level: float) -> Held:
        if (f, level) not in self._held:
            progress.report("following the fixed points")
            self._held[f, level] = self._solve(f, level)
        return self._held[f, level]

    def _solve(self, f: Node, level: float) -> Held:
        held, error = self.map(f), _GROWTH_ERROR * self.accuracy
        point, unsettled = self._shape(held, level, error * _SOLVER_SHARE)
        growth = Estimate(level_of(held.strength(held.step(point))) - level, error + unsettled)
        if growth.value > -_MOST_SCALING and unsettled < error:
            self._shapes[level] = held.vectors.spectra(point)

        @functools.cache
        def average(index: int) -> Estimate:
            unit = _AVERAGE_ERROR * self.accuracy * strength_at(level)
            return self.map(f).probed(self.probes[index], point, unit)

        def eigenvalue() -> Estimate:
            radius = self.map(f).spectral_radius(point)
            return Estimate(radius, _EIGENVALUE_ERROR * self.accuracy + _DERIVATIVE_ERROR)

        return Held(growth, lambda: _Lazy(average, len(self.probes)), eigenvalue)

    def _shape(self, held: _Map, level: float, tolerance: float) -> tuple[Array, float]:
        """The channel at this level that a step only rescales, and how much its growth has left to settle."""
        latest = held.brought_to(self._start(held, level), level)
        growths: list[float] = []

        def step(vector: Array) -> Array:
            nonlocal latest
            image = held.step(vector)
            growths.append(level_of(held.strength(image)) - level)
            latest = held.held_step(vector, image, level)
            recent = growths[-_FAR_STEPS:]
            if len(recent) == _FAR_STEPS and np.ptp(recent) < _FAR_SHARE * (-growths[-1] - _MOST_SCALING):
                raise _FarBelow
            return latest

        try:
            with contextlib.suppress(NotConverged):
                budget, members = _MOST_STEPS + STEPS_PER_MEMBER * (held.size - 1), held.vectors.members
                iteration = Iteration(step, latest, tolerance, budget, self._rate, held.identity, members)
                found = held.solver.function(iteration)
                self._rate = float(np.clip(found.rate, *_RATES))
                return found.point, 0.0
            # Rounding is above the tolerance, or many modes are neutral, as for erasures.
            latest = strength_at(level) * held.identity
            for _ in range(_PLAIN_STEPS):
                latest = (latest + step(latest)) / 2  # damping stills a mode that rings
        except _FarBelow:
            return latest, _FAR_SHARE * abs(growths[-1])
        if not math.isfinite(unsettled := 2 * float(np.ptp(growths[-_PLAIN_STEPS // 2 :]))):
            raise NotConverged("the iteration broke down: its values are no longer finite")
        return latest, unsettled

    def _nearest_shape(self, level: float, symmetric: bool) -> list[Spectrum] | None:
        """The nearest in level, from the finest period that has a near one."""
        found, stage = [], self
        while stage is not None:
            usable = [item for item in stage._shapes.items() if item[1][0].grid.symmetric == symmetric]
            found += sorted(usable, key=lambda item: abs(item[0] - level))[:1]
            stage = stage.coarser  # type: ignore[assignment]
        return min(found, key=lambda item: max(abs(item[0] - level), _NEAR))[1] if found else None

    def _start(self, held: _Map, level: float) -> Array:
        shape = self._nearest_shape(level, held.f.symmetric)
        if shape is None:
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
        q = Workload(f, settings).q if f.q <= tuning.MAX_Q else f.q
        if q > tuning.MAX_Q:
            raise Unsupported(f"it works up to q = {tuning.MAX_Q}")
        self._stages: list[_Period] = []
        for period in _PERIODS[q]:
            self._stages.append(_Period(period, probes, settings, self._stages[-1] if self._stages else None))
        self.rough, self.breadth = self._stages[0], _BREADTHS[q]
        self.bias, self.finest = _GROWTH_BIAS * self.rough.accuracy, _FINEST_SHARE * settings.tolerance(q)
        # An error takes two periods at least, so the map is declined now if the second is out of reach.
        second = self._stages[1].map(f)
        second.step(second.identity)
        # A kernel with transient states drives weak channels' log-ratios around the period, so they ring.
        if not f.symmetric:
            bottom, top = self.window(f)
            weak = max(bottom, min(top, 0) - _WEAK_DEPTH)
            growth = self.rough.hold(f, weak).growth
            if growth.error > self.bias + 2 * _FAR_SHARE * abs(growth.value):
                raise Unsupported("weak channels do not settle on its lattice")

    def window(self, f: Node) -> tuple[float, float]:
        held = self.rough.map(f)
        bottom, top = (level_of(held.strength(held.step(share * held.identity))) for share in (0, 1))
        return bottom, top

    def refine(self, quantity: Quantity, tolerance: float, final: bool = True) -> list[Estimate]:
        runs: list[Sequence[Estimate]] = []
        for stage in self._stages[: None if final else _GUIDING_STAGES]:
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
