"""Continuation in the strength of a fixed point.

Apply the map, then rescale the result to the strength a that it started with. This iteration has no slow
mode, so it settles fast even at a threshold. Its growth g(a, x) is 1 exactly where the map at x has a fixed
point of strength a, stable or not. Strengths are held as logits, which spreads both ends evenly.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np

from chanalg.api import (
    Array,
    Evaluator,
    Family,
    Iteration,
    NotConverged,
    Real,
    Solver,
    Unsupported,
    build,
    progress,
    registry,
)

_MOST_SCALING = 1.9  # of a step; where the growth is less than its inverse, no fixed point is near
_KRYLOV_STEPS = 10


def logistic(logit: float) -> float:
    return 1 / (1 + math.exp(-logit))


class Growth:
    """The growth of one family at one resolution, starting from what a coarser one found."""

    def __init__(
        self,
        evaluator: Evaluator,
        family: Family,
        sample: float,
        tolerance: float,
        coarser: Growth | None = None,
    ) -> None:
        self.family, self.coarser = family, coarser
        f = family(Fraction(sample))
        self.space = evaluator.discretize(f, tolerance)
        self.close = 3 * self.space.accuracy  # a growth so near 1 counts as 1
        self.solver = registry().get(evaluator.settings.solver, Solver)
        self.top = self.space.vector(build.identity(f.q))
        self.shapes: dict[float, Array] = {}  # the last channel found at each strength
        self._values: dict[tuple[float, float], float] = {}
        self.last_parameter, self._step = math.nan, self.space.step(f)
        self._rate: float | None = coarser._rate if coarser else None

    def step(self, x: float) -> Callable[[Array], Array]:
        if x != self.last_parameter:
            self.last_parameter, self._step = x, self.space.step(self.family(Fraction(x)))
        return self._step

    def excess(self, logit: float, x: float) -> float:
        """g − 1."""
        if (logit, x) not in self._values:
            progress.report("following the fixed points")
            strength, step = logistic(logit), self.step(x)
            guess = self._guess(logit, x)
            start = guess * (strength / self.space.strength(guess))
            iteration = Iteration(
                lambda vector: self._rescaled(step(vector), strength),
                start,
                self.space.accuracy / 300,
                600,
                self._rate,
                self.top,
            )
            solution = self.solver.function(iteration)
            self._values[logit, x] = self.space.strength(step(solution.point)) / strength - 1
            # A channel that shrank more than rescaling can undo is only known to be far off.
            if self._values[logit, x] > 1 / _MOST_SCALING - 1:
                self.shapes[logit], self._rate = solution.point, min(max(solution.rate, 0.5), 0.9)
        return self._values[logit, x]

    def scan(self, logits: Sequence[float], x: float) -> list[float]:
        """g − 1 at these rising logits, or a bound on it where that is far below 0.

        A weaker channel has a weaker image, so one image bounds the growth at the strengths below it.
        """
        image, excesses = math.inf, []
        for logit in reversed(logits):
            bound = image / logistic(logit) - 1
            excesses.append(bound if bound < -0.1 else self.excess(logit, x))
            image = (1 + excesses[-1]) * logistic(logit)
        return excesses[::-1]

    def eigenvalue(self, logit: float, x: float) -> float:
        """The leading eigenvalue of the map's derivative at the channel of this strength, by Arnoldi."""
        step, point = self.step(x), self.shapes[logit]
        size = np.linalg.norm(point)
        nudge = 1e-7 * size
        basis, images = [point / size], []
        centre = step(point)
        for _ in range(_KRYLOV_STEPS):
            images.append((step(point + nudge * basis[-1]) - centre) / nudge)
            fresh = images[-1]
            for _ in range(2):
                fresh = fresh - (np.array(basis) @ fresh) @ np.array(basis)
            if (length := np.linalg.norm(fresh)) < 1e-5:
                break
            basis.append(fresh / length)
        values = np.linalg.eigvals(np.array(basis[: len(images)]) @ np.array(images).T)
        return float(np.abs(values).max())

    def _guess(self, logit: float, x: float) -> Array:
        near = min(self.shapes, key=lambda other: abs(other - logit), default=None)
        if self.coarser and self.coarser.shapes and (near is None or abs(near - logit) > 0.3):
            there = min(self.coarser.shapes, key=lambda other: abs(other - logit))
            return self.space.adopt(self.coarser.shapes[there], self.coarser.space, self.family(Fraction(x)))
        return self.top if near is None else self.shapes[near]

    def _rescaled(self, vector: Array, strength: float) -> Array:
        """Scaling down erases. Scaling up puts negative mass on Trivial, which is borne up to a point."""
        present = self.space.strength(vector)
        return vector * min(strength / max(present, 1e-300), _MOST_SCALING)


def refinements(evaluator: Evaluator, family: Family, sample: float, tolerance: float) -> Iterator[Growth]:
    """Ever finer resolutions, from a few steps below this tolerance, while the engine affords them."""
    q = family(Fraction(sample)).q
    stride = math.exp(3 if q < 5 else 2)
    accuracy, growth = min(tolerance * stride**2, 6e-5 if q < 5 else 1.7e-4), None
    while accuracy > 1e-14:
        try:
            growth = Growth(evaluator, family, sample, accuracy, growth)
        except Unsupported:
            if growth is None or growth.coarser is None:
                raise
            return
        yield growth
        accuracy /= stride


def inside(low: Real, high: Real) -> tuple[float, float]:
    """The ends of a range as floats that are still in it."""
    first, last = float(low), float(high)
    return (
        first if first >= low else math.nextafter(first, last),
        last if last <= high else math.nextafter(last, first),
    )


def root_near(
    excess: Callable[[float], float], x: float, slope: float, ends: tuple[float, float], close: float
) -> tuple[float, float]:
    """A root and the slope there, by the secant method, since each new x costs a solve of its own.

    The root is extrapolated from a height under `close`, and so is one just outside the range.
    """
    x = min(max(x, ends[0]), ends[1])
    height, below, above = excess(x), None, None
    for _ in range(60):
        below, above = (x, above) if height < 0 else (below, x)
        target = x - height / slope
        following = min(max(target, ends[0]), ends[1])
        if abs(height) < close or following == x:
            return target, slope
        if below is not None and above is not None and not min(below, above) < following < max(below, above):
            following = (below + above) / 2
        previous, height = height, excess(following)
        x, slope = following, (height - previous) / (following - x) or slope
    raise NotConverged("the search along the branch did not settle")
