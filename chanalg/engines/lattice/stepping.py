"""Channels and tuples of them as vectors, and what a run notes of its recursions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.algebra import Operations
from chanalg.engines.lattice.basins import fading, weakest_growth_error
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Cloud, Spectrum, Value
from chanalg.engines.program import StepEach
from chanalg.engines.protocol import Solution
from chanalg.extension.definitions import Measure, Solver
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array

Step = StepEach[Value]


class Head(NamedTuple):
    """A head start for a finer run of one `fix`: its limit, and the rate of contraction there."""

    values: Sequence[Spectrum]
    rate: float


class Stepping(Operations):
    """Every passage through the nodes is strengthened by `bias` times its possible error.

    After a run, `slack` bounds what the solver left undone, and `gain` is how a limit magnifies errors.
    `repeats` is how often the rounding of one step may have added up, for each law under ★.
    `ends` holds each member of each long recursion. It is `doubtful` if an orbit was so slow that this
    resolution may have sent it the wrong way, `at_a_fold` if no enclosure could settle that, and `astray` if
    an orbit certainly did not end where it should.
    """

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...],
        solver: Solver,
        budget: int,
        bias: int,
        *,
        takes_gauss_rules: bool = False,
    ) -> None:
        super().__init__(resolution, symmetric, carried, takes_gauss_rules=takes_gauss_rules)
        self.solver, self.budget, self.bias = solver, budget, bias
        self.level = resolution.level
        self.accuracy = math.exp(-self.level)
        if resolution.deep:
            self.accuracy = max(self.accuracy, tuning.DEEP_ROUNDING)
        self.heads: dict[Node, Head] = {}
        self.ends: dict[Node, Solution] = {}
        self.slack, self.gain, self.steps_taken = 0.0, 1.0, 0
        self.doubtful = self.at_a_fold = self.astray = False
        self.scale = 1.0  # the most that a map's channels were magnified for a solver
        self.repeats: dict[str | None, float] = {None: 1, "additive": 1}
        self.forgetful = True  # whether a last step restores the digits of a tiny limit
        self.note_passage: Callable[[float, float], float] | None = None  # that of the recursion in hand
        self._last_operand: tuple[Value, float, Cloud] | None = None

    def function_each(self, f: Node, bound: Mapping[Node, Value] | None = None) -> Step:
        self._looping = True
        return super().function_each(f, bound)

    def vector(self, value: Value) -> Array:
        """Real, linear in mixtures, 0 at Trivial and of length 1 at Id."""
        spectrum = self.spectrum(value)
        return spectrum.shifted[: spectrum.grid.count].view(float) * spectrum.grid.importance

    def value(self, vector: Array, q: int) -> Spectrum:
        grid = self.grid(q)
        shifted = (vector / grid.importance).view(complex)
        return Spectrum(
            grid, shifted=np.append(shifted, [np.nan] * len(self.carried)) if self.carried else shifted
        )

    def trivial(self, q: int) -> Spectrum:
        limit = Spectrum(self.grid(q), np.zeros(self.grid(q).count + len(self.carried), complex))
        limit.at_rest = limit.is_erasure = True
        return limit

    def operand(self, value: Value, floor: float) -> Cloud:
        if value.is_erasure or isinstance(value, Cloud):
            return super().operand(value, floor)
        error = weakest_growth_error(self.level, value.q, not floor) * fading(strength := value.strength)
        error = self.note_passage(error, strength) if self.note_passage else error
        last = self._last_operand  # an operator often takes one channel twice
        if last is None or last[0] is not value or last[1] != floor:
            cloud = super().operand(value.scaled(1 + self.bias * error), floor)
            last = self._last_operand = value, floor, cloud
        return last[2]


class Vectors:
    """A tuple of channels as one vector: those of its members, end to end. `top` is Id in each."""

    def __init__(self, algebra: Stepping, channels: Sequence[Node]) -> None:
        self.algebra, self.alphabets = algebra, [channel.q for channel in channels]
        tops = [algebra.grid(q).identity for q in self.alphabets]
        ends = list(itertools.accumulate(map(len, tops), initial=0))
        self.top, self.members = np.concatenate(tops), [slice(*pair) for pair in itertools.pairwise(ends)]
        self._firsts, self._widths = np.array(ends[:-1]), [len(top) for top in tops]

    def of(self, values: Sequence[Value]) -> Array:
        vectors = [self.algebra.vector(value) for value in values]
        return np.concatenate(vectors) if len(vectors) > 1 else vectors[0]

    def spectra(self, vector: Array, of_erasures: bool = False) -> list[Spectrum]:
        parts = zip(self.members, self.alphabets, strict=True)
        spectra = [self.algebra.value(vector[member], q) for member, q in parts]
        for spectrum in spectra if of_erasures else ():
            spectrum.is_erasure = True
        return spectra

    def sums(self, vector: Array) -> Array:
        return np.add.reduceat(vector, self._firsts)

    def lengths(self, vector: Array) -> Array:
        return np.sqrt(self.sums(vector * vector))

    def spread(self, factors: Array) -> Array:
        """Each member's factor, at all of its entries."""
        return np.repeat(factors, self._widths)
