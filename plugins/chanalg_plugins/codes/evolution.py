"""The fixed points of a binary decoder, followed on the transforms of its messages.

It does for these maps what an engine's continuation does for any, and keeps its digits near Id. The strength
is the mean χ² of the members that are Id when decoding succeeds.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.api import (
    Array,
    Evaluator,
    Iteration,
    Node,
    NotConverged,
    Solver,
    Unsupported,
    build,
    progress,
    registry,
)
from chanalg.api.engines import Continuation, Estimate, Held, Map, Probe, Stage, Term, strength_at
from chanalg.api.toolkit import length
from chanalg_plugins.codes.circuit import MOMENTS, SPECTRUM, Circuit
from chanalg_plugins.codes.transforms import DIGITS, Transforms

# Budgets.
SPACING = 0.125  # of a scan: the share by which a member may move. An optimised ensemble's dips span 1
_NEAR = 0.3  # levels so close have nearly the same shape
_WHOLE_STEPS, _SOLVER_STEPS, _MOST_STEPS = 200, 500, 2000
_ERROR = 1e-3  # of a stage's accuracy: the rest of the error is seen by comparing stages
_LEAST_SHARE, _MOST_SHARE = 1e-3, 0.1  # of a growth: an error that leaves enough digits of it
# So far below 0, a held channel is mostly Id and erasures, on which rounding grows. Only the sign is sought.
FAR_BELOW, _FAR_STEPS = -0.25, 20
_RESIDUAL_GAIN = 4  # the error of a growth, over the relative residual; near a fold it is under 2
_MOST_SCALING = 1.1  # which puts negative mass on Id; the rest of the way, a channel is erased
_LEAST = 1e-15  # of a strength, and of what it lacks of 1


class _Settled(Exception):
    """The growth is known well enough. The shape may take far longer, since a wave can rest anywhere."""


class _Reading(NamedTuple):
    error: float
    growth: float
    state: Array


def _level(lack: float) -> float:
    return math.log(max(1 - lack, _LEAST) / max(lack, _LEAST))


def _no_eigenvalue() -> Estimate:
    raise Unsupported("the transforms of a decoder give no eigenvalue")


class _Stage(Stage):
    """A state has a row for each member: what its moments lack of Id's. The first of those is 1 − χ²."""

    scatter = 1.0

    def __init__(self, evolution: Evolution, digits: int, coarser: _Stage | None) -> None:
        self._evolution, self._digits, self._coarser = evolution, digits, coarser
        self._least_error = _ERROR * math.exp(-digits)
        self._held: dict[tuple[Node, float], Held] = {}
        self.states: dict[float, Array] = {}  # by level, the latest last
        self._round = functools.lru_cache(4)(lambda f: self._circuit(f, f.bodies, MOMENTS))

    @functools.cached_property
    def _transforms(self) -> Transforms:
        return self._evolution.transforms(self._digits)

    def _circuit(self, f: Map, roots: Sequence[Node], domain: bool) -> Circuit:
        return Circuit(self._transforms, f.variables, roots, domain, self._evolution.evaluator.exact_atoms)

    def step(self, f: Map, state: Array) -> Array:
        return self._transforms.identity - self._round(f)(self._transforms.identity - state)

    def erased(self, share: float = 1) -> Array:
        return np.tile(share * self._transforms.identity, (len(self._evolution.perfect), 1))

    def lack(self, state: Array) -> float:
        return float(self._evolution.weights @ state[:, 0])

    def _brought_to(self, state: Array, target: float) -> Array:
        """By a mixture with Id, which is smooth through a growth of 0."""
        lack, perfect = self.lack(state), self._evolution.perfect[:, None]
        if target <= _MOST_SCALING * lack:
            return state * np.where(perfect, target / lack, 1)
        erasure = (target - _MOST_SCALING * lack) / (1 - _MOST_SCALING * lack)
        return np.where(
            perfect, (1 - erasure) * _MOST_SCALING * state + erasure * self._transforms.identity, state
        )

    def _start(self, level: float) -> Array:
        if not self.states:
            if not self._coarser:
                return self.erased()
            coarse, rough = self._coarser._transforms, self._coarser._start(level)
            rows = [coarse.carried(coarse.identity - row, self._transforms) for row in rough]
            return self._transforms.identity - rows
        latest = next(reversed(self.states))
        nearest = latest if abs(latest - level) < _NEAR else min(self.states, key=lambda at: abs(at - level))
        return self.states[nearest]

    def hold(self, f: Node, level: float) -> Held:
        if (f, level) not in self._held:
            progress.report("following the fixed points")
            self._held[f, level] = self._solve(build.as_map(f), level)
        return self._held[f, level]

    def _settled(self, f: Map, level: float, start: Array, roughly: bool) -> _Reading:
        """By the solver, or by plain steps where many modes are neutral, as for noise that mostly erases."""
        target, importance = strength_at(-level), self._transforms.importance
        start = self._brought_to(start, target)
        best, steps = _Reading(math.inf, 0.0, start), 0

        def step(vector: Array) -> Array:
            nonlocal best, steps
            image = self.step(f, vector.reshape(start.shape) / importance)
            growth, state = _level(self.lack(image)) - level, self._brought_to(image, target)
            following, steps = (state * importance).ravel(), steps + 1
            error = _RESIDUAL_GAIN * length(following - vector) / (length(following) * (1 - target))
            if not abs(image[:, 0] - 0.5).max() < 1:
                raise NotConverged("the iteration has left the channels")
            if error < best.error:
                best = _Reading(error, growth, state)
            share = min(max(abs(growth), _LEAST_SHARE), _MOST_SHARE) if roughly else _LEAST_SHARE
            is_hopeless = roughly and best.growth + best.error < FAR_BELOW and steps > _FAR_STEPS
            if error < max(self._least_error, share * abs(growth)) or is_hopeless:
                raise _Settled
            # Punctured bits make the members take turns, and whole steps would then cycle for ever.
            return (vector + following) / 2 if steps > _WHOLE_STEPS else following

        solver = registry().get(self._evolution.evaluator.settings.solver, Solver)
        vector = (start * importance).ravel()
        with contextlib.suppress(_Settled, NotConverged), np.errstate(all="ignore"):
            with contextlib.suppress(NotConverged):
                solver.function(Iteration(step, vector, _LEAST, _SOLVER_STEPS))
            for _ in range(_MOST_STEPS):
                vector = step(vector)
        return best

    def _solve(self, f: Map, level: float) -> Held:
        error, growth, state = self._settled(f, level, self._start(level), roughly=True)
        if error == math.inf:  # the start was another map's, or too far away
            error, growth, state = self._settled(f, level, self.erased(), roughly=True)
        if growth > FAR_BELOW and error < _MOST_SHARE * (abs(growth) + _MOST_SHARE):
            self.states.pop(level, None)
            self.states[level] = state

        def averages() -> list[Estimate]:
            finer = self._settled(f, level, state, roughly=False)
            return [self._average(f, probe(f), finer.state, finer.error) for probe in self._evolution.probes]

        return Held(Estimate(growth, error + self._least_error), functools.cache(averages), _no_eigenvalue)

    def _average(self, f: Map, terms: Sequence[Term], state: Array, error: float) -> Estimate:
        circuit = self._circuit(f, [term.channel for term in terms], SPECTRUM)
        spectra = circuit(self._transforms.identity - state).reshape(len(terms), -1)
        values = [
            term.weight * self._transforms.average(term.measure.function, spectrum)
            for term, spectrum in zip(terms, spectra, strict=True)
        ]
        return Estimate(sum(values), (error + self._least_error) * sum(map(abs, values)))

    def at_success(self, f: Map) -> Callable[[Node], float]:
        """Z of any channel on the map's variables, when those that can be Id are."""
        state = self.erased() * ~self._evolution.perfect[:, None]
        for _ in range(_MOST_STEPS if state.any() else 0):
            before, state = state, self.step(f, state) * ~self._evolution.perfect[:, None]
            if np.abs((state - before) * self._transforms.importance).max() < _ERROR * self._least_error:
                break
        moments = self._transforms.identity - state
        return lambda channel: float(self._circuit(f, [channel], SPECTRUM)(moments)[0, 0].real)


class Evolution(Continuation):
    """For maps like f, whose `perfect` members are Id when decoding succeeds. May raise Unsupported."""

    method, bias, breadth, finest = "transforms", math.exp(-DIGITS[0]), 0, 0.0
    rough: _Stage

    def __init__(
        self,
        evaluator: Evaluator,
        f: Map,
        perfect: frozenset[Node],
        probes: Sequence[Probe],
        transforms: Callable[[int], Transforms],
    ) -> None:
        self.evaluator, self.probes, self.transforms = evaluator, probes, transforms
        self.perfect = np.array([member in perfect for member in f.variables])
        self.weights = self.perfect / self.perfect.sum()
        self.stages: list[_Stage] = []
        for digits in DIGITS:
            self.stages.append(_Stage(self, digits, self.stages[-1] if self.stages else None))
        self.rough = self.stages[0]
        self.window(f)

    def window(self, f: Node) -> tuple[float, float]:
        images = (self.rough.step(build.as_map(f), self.rough.erased(share)) for share in (1, 0))
        bottom, top = (_level(self.rough.lack(image)) for image in images)
        return bottom, top

    def spacing(self, earlier: float, later: float) -> float:
        """Of a scan, after these two levels. Along a chain only a few members move at once, so it is less."""
        if not self.rough.states.keys() >= {earlier, later}:
            return SPACING
        before, after = (self.rough.states[level][self.perfect, 0] for level in (earlier, later))
        speed = np.abs(after - before).max() / before.max() / (later - earlier)
        return SPACING / min(max(speed, 1), len(before))

    def refine(
        self, quantity: Callable[[Stage], Sequence[Estimate]], tolerance: float, final: bool = True
    ) -> list[Estimate]:
        coarse = quantity(self.rough)
        for stage in self.stages[1:]:
            fine = quantity(stage)
            found = [
                Estimate(later.value, later.error + abs(later.value - earlier.value))
                for earlier, later in zip(coarse, fine, strict=True)
            ]
            if found[0].error <= tolerance:
                break
            coarse = fine
        return found
