"""One map at one period, and the way to bring its channels to a level. Strength is the χ² of two inputs."""

from __future__ import annotations

import functools

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.continuation import (
    Estimate,
    Probe,
    strength_at,
)
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.stepping import Vectors
from chanalg.engines.lattice.values import Spectrum
from chanalg.engines.lattice.workload import Workload
from chanalg.extension.definitions import Solver
from chanalg.extension.registry import registry
from chanalg.graph import build
from chanalg.graph.node import Mix, Node, Power, Star, Variable, walk
from chanalg.mathematics.distributions import Array, length

_MOST_WEIGHT = 2  # fitted: larger weights go with terms that nearly cancel, and so do their errors
_TERM_ROUNDING = 10 * tuning.ROUNDING  # a budget: of one term of a probe, which does not cancel


def _chi2_weights(grid: Frequencies) -> Array:
    """On a channel's vector. Only the real parts on the faces of two inputs count."""
    weights = np.zeros(2 * grid.count)
    weights[: 2 * grid.pair_count : 2] = grid.pair_chi2
    return weights / grid.importance


class HeldMap:
    """It acts on vectors, which are linear in mixtures. A tuple's strength is the mean of its members'."""

    def __init__(self, f: Node, period: int, settings: Settings, most_cost: float) -> None:
        work = Workload(f, settings, transfers=False)
        resolution = work.resolution(period)
        if work.q == tuning.MAX_Q_OF_TENSORS and work.repels_hard:
            resolution = resolution._replace(depth=resolution.depth - tuning.REPELLED_DEPTH)
        if work.cost(resolution) >= most_cost:
            raise Unsupported("its lattice would be too large for the time and memory allowed")
        self.f, self.solver = build.as_map(f), registry().get(settings.solver, Solver)
        self.algebra = LatticeAlgebra(resolution, f.symmetric, (), self.solver, work.steps(resolution))
        self.function, self.vectors = self.algebra.function_each(f), Vectors(self.algebra, self.f.variables)
        self.identity, self.size = self.vectors.top, len(self.f.variables)
        users = [node for node in walk(f) if any(isinstance(child, Variable) for child in node.children)]
        self.begins_with_kernels = not any(isinstance(node, Star | Power | Mix) for node in users)
        self._chi2_weights = np.concatenate([_chi2_weights(self.algebra.grid(v.q)) for v in self.f.variables])

    @functools.cached_property
    def keeps_erasures(self) -> bool:
        """Then a held channel is an erasure channel, and every step is exact."""
        erasures = self.vectors.spectra(self.identity / 2, of_erasures=True)
        return all(image.is_erasure for image in self.function(erasures))

    def values(self, vector: Array) -> list[Spectrum]:
        return self.vectors.spectra(vector, self.keeps_erasures)

    def step(self, vector: Array) -> Array:
        return self.vectors.of(self.function(self.values(vector)))

    def strength(self, vector: Array) -> float:
        return float(vector @ self._chi2_weights) / self.size

    def held_step(self, vector: Array, image: Array, level: float) -> Array:
        """A system is damped, or else a periodic one would pass its strength round for ever."""
        image = self.brought_to(image, level)
        return image if self.size == 1 else image + tuning.DAMPING * (vector - image)

    def brought_to(self, vector: Array, level: float) -> Array:
        """By scaling, which is smooth through a growth of 0. Scaling down erases.

        Scaling up puts negative mass on Trivial, which makes the iteration unstable unless it is little. So a
        channel that is far too weak is first mixed with its ★-square.
        """
        target = strength_at(level)
        if not self.strength(vector) > tuning.LEAST_SHAPED * target:
            return target * self.identity
        least = strength_at(level - tuning.MOST_SCALING * self._mobility(vector))
        for _ in range(tuning.MOST_SQUARINGS):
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
        return vector * self.vectors.spread(
            1 + np.clip(shift, -tuning.MOST_SHIFT, tuning.MOST_SHIFT) * (1 - strengths)
        )

    def probed(self, probe: Probe, vector: Array, error: float) -> Estimate:
        """The value of a probe, where each of its averages is good to this error."""
        f, algebra = self.f, self.algebra
        terms = probe(f)
        channels = [term.channel for term in terms]
        values = algebra.run_each(channels, dict(zip(f.variables, self.values(vector), strict=True)))
        parts = [weight * algebra.average(measure, values[channel]) for weight, measure, channel in terms]
        weight = min(sum(abs(term.weight) for term in terms), _MOST_WEIGHT)
        return Estimate(sum(parts), error * weight + _TERM_ROUNDING * sum(map(abs, parts)))

    def spectral_radius(self, point: Array) -> float:
        """Of the derivative at a point, by Arnoldi's method."""
        size, centre = length(point), self.step(point)
        nudge = tuning.DIFFERENCE * size
        basis, images = [point / size], []
        for _ in range(tuning.KRYLOV_STEPS + tuning.KRYLOV_STEPS_PER_MEMBER * (self.size - 1)):
            fresh = (self.step(point + nudge * basis[-1]) - centre) / nudge
            images.append(fresh)
            for _ in range(2):  # Gram–Schmidt keeps orthogonality only if it is done twice
                fresh = fresh - (np.array(basis) @ fresh) @ np.array(basis)
            if length(fresh) < tuning.DERIVATIVE_ERROR:
                break
            basis.append(fresh / length(fresh))
        projected = np.array(basis[: len(images)]) @ np.array(images).T
        return float(np.abs(np.linalg.eigvals(projected)).max())
