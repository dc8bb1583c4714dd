"""The operations of the language, each rounded to one side of the degradation order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve
from scipy.fft import prev_fast_len

from chanalg.engines.bounds import outputs
from chanalg.engines.bounds.cells import coarsen
from chanalg.engines.bounds.convolution import convolve
from chanalg.engines.bounds.looks import Looks, Trials, looks_of
from chanalg.engines.bounds.outputs import Outputs
from chanalg.engines.bounds.window import Factor, Lattice, choose
from chanalg.engines.likelihoods import operated
from chanalg.engines.program import Algebra
from chanalg.extension.definitions import Measure, Operator
from chanalg.mathematics.distributions import Array, Continuous, Kernel, Real, Source
from chanalg.mathematics.laws import Law

Step = Callable[[Outputs], Outputs]

# These affect the width of the bounds and their cost, never their truth.
OVERHEAD = 15_000  # the fixed cost of an operation, in lattice points
_MOST_LOOKS, _STAGES = 24, 8  # more looks are taken in stages, since each adds its own rounding error
_MOST_SATURATION = 4  # a window this much wider than is useful wastes its points, so the looks are halved


class OneSided(Algebra[Outputs]):
    """Every result is an upgrade of the truth, or every result a degradation, on lattices of `points` points.

    `work` counts the points and outputs handled. Values carry their `sums` of the `additive` measures.
    """

    def __init__(self, upgrade: bool, points: int, additive: Sequence[Measure] = ()) -> None:
        self.upgrade, self.points, self.additive = upgrade, points, additive
        self.work = 0

    def source(self, data: Source) -> Outputs:
        return Outputs.of(data.atoms(1e-6) if isinstance(data, Continuous) else data.atoms())

    def compose(self, value: Outputs, kernel: Kernel) -> Outputs:
        self.work += value.size
        return outputs.compose(value if kernel.symmetric else self._unfolded(value), kernel)

    def mix(self, weights: Sequence[Real], values: Sequence[Outputs]) -> Outputs:
        shares = [float(weight) for weight in weights]
        mixture = self._fewer(outputs.mix(shares, self._alike(values)), self.points // 2)
        return self._adding(mixture, shares, values)

    def star(self, values: Sequence[Outputs]) -> Outputs:
        *others, product = sorted(values, key=lambda value: value.size)
        for value in reversed(others):
            if outputs.pairs(product, value) <= max(self.points // 2, product.size):
                product = outputs.star(product, value)
                self.work += product.size + OVERHEAD // 4
            else:
                product = self._in_stages([(part, Trials(1)) for part in self._alike([product, value])])
        return self._adding(product, [1] * len(values), values)

    def power(self, value: Outputs, law: Law) -> Outputs:
        return self._adding(self._in_stages([(value, looks_of(law))]), [float(law.mean)], [value])

    def operate(self, operator: Operator, values: Sequence[Outputs], arguments: Sequence[Any]) -> Outputs:
        room = int((self.points / 2) ** (1 / len(values)))
        unfolded = [self._unfolded(value, room) for value in values]
        rows = operated(operator, unfolded, arguments, lambda part: np.asarray(part, float))
        self.work += 4 * len(rows) + OVERHEAD
        result = Outputs(rows, all(value.symmetric for value in values))
        return self._fewer(result, self.points // 2).normalised()

    def on_lattice(self, factors: Sequence[Factor], lattice: Lattice) -> Outputs:
        for value, looks in factors:
            charts = looks.cost * (1 if value.symmetric else value.q)
            self.work += charts * (lattice.period ** (value.q - 1) + OVERHEAD) + value.size * (
                1 + 2 * len(self.additive)
            )
        return convolve(factors, lattice, self.upgrade)

    def sums(self, value: Outputs) -> Array:
        return np.array([value.average(m) for m in self.additive]) if value.sums is None else value.sums

    def _adding(self, result: Outputs, counts: Sequence[float], parts: Sequence[Outputs]) -> Outputs:
        """An upgraded product reveals its tails, which makes SKL infinite; its parts still bound it."""
        if not self.additive:
            return result
        return evolve(result, sums=np.dot(counts, [self.sums(part) for part in parts]))

    def _fewer(self, value: Outputs, size: int) -> Outputs:
        self.work += 2 * value.size if value.size > size else 0
        return coarsen(value, size, self.upgrade)

    def _unfolded(self, value: Outputs, size: int | None = None) -> Outputs:
        copies = math.factorial(value.q) if value.symmetric else 1
        return self._fewer(value, max((size or self.points // 2) // copies, 8)).unfolded()

    def _alike(self, values: Sequence[Outputs]) -> Sequence[Outputs]:
        return values if all(value.symmetric for value in values) else [self._unfolded(v) for v in values]

    def _in_stages(self, factors: Sequence[Factor]) -> Outputs:
        (value, looks), *others = factors
        points = self.points if value.symmetric else self.points // value.q
        period = prev_fast_len(max(round(points ** (1 / (value.q - 1))), 12), real=True)
        if looks.mean > _MOST_LOOKS and (stages := self._stages(value, looks, _STAGES)):
            return self._in_stages([*stages, *others])
        lattice = choose(factors, period, self.upgrade)
        saturated = lattice.saturation > _MOST_SATURATION and looks.mean > 3
        if saturated and (stages := self._stages(value, looks, 2)):
            return self._in_stages([*stages, *others])
        return self.on_lattice(factors, lattice)

    def _stages(self, value: Outputs, looks: Looks, pieces: int) -> list[Factor]:
        """value^★looks as a few copies of a part, which has its own lattice, and a remainder."""
        if not (division := looks.divide(pieces)):
            return []
        part, rest = division
        return [(self._in_stages([(value, part)]), Trials(pieces)), *([(value, rest)] if rest.mean else [])]
