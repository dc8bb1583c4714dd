"""Continuation on the lattice. The strength is the χ² of two inputs, and the stages are rising periods."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Sequence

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
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.tuning import MAX_Q
from chanalg.engines.lattice.values import Spectrum
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Iteration
from chanalg.extension.definitions import Solver
from chanalg.extension.registry import registry
from chanalg.graph import build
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
_KRYLOV_STEPS = 10
_WEAK_DEPTH = 6.0  # in levels below f(Id): where an asymmetric map is tried before it is accepted

# Errors in units of e^−period, from comparisons with finer periods on Potts models.
_GROWTH_ERROR, _AVERAGE_ERROR, _EIGENVALUE_ERROR = 10, 30, 300
_GROWTH_BIAS = 3000  # the worst case, which is that of the weakest channels
_SOLVER_SHARE = 1 / 300  # of the growth's error, which the solver may leave undone

_MOST_SCALING = 0.3  # in levels; the iteration was seen to oscillate from 0.6
_LEAST_SHARE = 1e-3  # of the strength: an image weaker than this has no shape beyond the lattice's error
_MOST_SQUARINGS = 16  # enough to go from that share to within 1e-15 of Id
_FAR_STEPS, _FAR_SHARE = 3, 0.02  # a growth far below 0 is settled once so many steps move it by this share
_RATES = 0.5, 0.9  # between which a held iteration is taken to contract, until the solver has measured it
_NEAR = 0.3  # levels so close have nearly the same shape
_NUDGE = 1e-7  # about the root of the rounding, for a derivative by differences
_DERIVATIVE_ERROR = 1e-5  # what that nudge and a short Krylov basis leave, against closed forms


class _FarBelow(Exception):
    """A growth is so far below 0 that more digits are of no use."""


class _Map:
    """One map at one period, on vectors that are linear in mixtures and have Trivial at the origin."""

    def __init__(self, f: Node, period: int, settings: Settings, most_cost: float) -> None:
        work = Workload(f, settings, transfers=False)
        resolution = work.resolution(period)
        if work.cost(resolution) >= most_cost:
            raise Unsupported("its lattice would be too large for the time and memory allowed")
        self.f, self.solver = f, registry().get(settings.solver, Solver)
        self.algebra = LatticeAlgebra(resolution, f.symmetric, (), self.solver, work.steps(resolution))
        self.function = self.algebra.function(f)
        self.identity = self.algebra.vector(self.algebra.run(build.identity(f.q)))
        users = [node for node in walk(f) if any(isinstance(child, Variable) for child in node.children)]
        self.begins_with_kernels = not any(isinstance(node, Star | Power | Mix) for node in users)
        grid = self.algebra.grid(f.q)
        self._chi2_weights = grid.pair_chi2 / grid.importance[: 2 * grid.pair_count : 2]

    def value(self, vector: Array) -> Spectrum:
        return self.algebra.value(vector, self.f.q)

    def step(self, vector: Array) -> Array:
        return self.algebra.vector(self.function(self.value(vector)))

    def strength(self, vector: Array) -> float:
        real_parts = vector[: 2 * len(self._chi2_weights) : 2]
        return float(real_parts @ self._chi2_weights)

    def brought_to(self, vector: Array, level: float) -> Array:
        """By scaling, which is smooth through a growth of 0. Scaling down erases.

        Scaling up puts negative mass on Trivial, which makes the iteration unstable unless it is little. So a
        channel that is far too weak is first mixed with its ★-square.
        """
        target, least = strength_at(level), strength_at(level - _MOST_SCALING)
        if not self.strength(vector) > _LEAST_SHARE * target:
            return target * self.identity
        for _ in range(_MOST_SQUARINGS):
            if (present := self.strength(vector)) >= least:
                break
            value = self.value(vector)
            gain = self.algebra.vector(self.algebra.star([value, value])) - vector
            if (rise := self.strength(gain)) > least - present:
                vector = vector + (least - present) / rise * gain
                break
            vector = vector + gain
        return vector * (target / self.strength(vector))

    def sums(self, probes: Sequence[Probe], vector: Array, error: float) -> list[Estimate]:
        """The value of each probe, where each of its averages is good to this error."""
        f, algebra = build.as_map(self.f), self.algebra
        sums = [probe(f) for probe in probes]
        channels = [term.channel for terms in sums for term in terms]
        values = algebra.run_each(channels, {f.variable: self.value(vector)})
        return [
            Estimate(
                sum(weight * algebra.average(measure, values[channel]) for weight, measure, channel in terms),
                error * sum(abs(term.weight) for term in terms),
            )
            for terms in sums
        ]

    def spectral_radius(self, point: Array) -> float:
        """Of the derivative at a point, by Arnoldi's method."""
        size, centre = length(point), self.step(point)
        nudge = _NUDGE * size
        basis, images = [point / size], []
        for _ in range(_KRYLOV_STEPS):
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
        self._shapes: dict[float, Spectrum] = {}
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
            self._shapes[level] = held.value(point)

        def averages() -> list[Estimate]:
            return self.map(f).sums(self.probes, point, _AVERAGE_ERROR * self.accuracy * strength_at(level))

        def eigenvalue() -> Estimate:
            radius = self.map(f).spectral_radius(point)
            return Estimate(radius, _EIGENVALUE_ERROR * self.accuracy + _DERIVATIVE_ERROR)

        return Held(growth, functools.cache(averages), eigenvalue)

    def _shape(self, held: _Map, level: float, tolerance: float) -> tuple[Array, float]:
        """The channel at this level that a step only rescales, and how much its growth has left to settle."""
        latest = held.brought_to(self._start(held, level), level)
        growths: list[float] = []

        def step(vector: Array) -> Array:
            nonlocal latest
            image = held.step(vector)
            growths.append(level_of(held.strength(image)) - level)
            latest = held.brought_to(image, level)
            recent = growths[-_FAR_STEPS:]
            if len(recent) == _FAR_STEPS and np.ptp(recent) < _FAR_SHARE * (-growths[-1] - _MOST_SCALING):
                raise _FarBelow
            return latest

        try:
            with contextlib.suppress(NotConverged):
                iteration = Iteration(step, latest, tolerance, _MOST_STEPS, self._rate, held.identity)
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

    def _nearest_shape(self, level: float, symmetric: bool) -> Spectrum | None:
        """The nearest in level, from the finest period that has a near one."""
        found, stage = [], self
        while stage is not None:
            usable = [item for item in stage._shapes.items() if item[1].grid.symmetric == symmetric]
            found += sorted(usable, key=lambda item: abs(item[0] - level))[:1]
            stage = stage.coarser  # type: ignore[assignment]
        return min(found, key=lambda item: max(abs(item[0] - level), _NEAR))[1] if found else None

    def _start(self, held: _Map, level: float) -> Array:
        shape = self._nearest_shape(level, held.f.symmetric)
        if shape is None:
            return held.identity
        if shape.grid.resolution == held.algebra.resolution:
            return held.algebra.vector(shape)
        # A kernel takes a channel from any lattice. To move one between lattices costs more than it saves.
        return held.algebra.vector(held.function(shape)) if held.begins_with_kernels else held.identity


class LatticeContinuation(Continuation):
    method = "lattice"
    rough: _Period

    def __init__(self, f: Node, probes: Sequence[Probe], settings: Settings) -> None:
        q = Workload(f, settings).q if f.q <= MAX_Q else f.q
        if q > MAX_Q:
            raise Unsupported(f"it works up to q = {MAX_Q}")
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
