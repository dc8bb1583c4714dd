"""The heaviest atoms of a channel, as a channel simple enough to evaluate exactly.

Atoms on or near a kink are what a band resolves worst. So their measure is found exactly, and only the
difference is read through the band. That is right for any choice of them, and quick for a good one.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.engines.atoms.algebra import AtomsAlgebra
from chanalg.engines.atoms.averages import average
from chanalg.engines.lattice.kinks import tuning
from chanalg.engines.lattice.tuning import TINIEST
from chanalg.engines.lattice.values import tell_all_or_nothing
from chanalg.engines.program import Algebra, StepEach
from chanalg.extension.definitions import Measure, Operator
from chanalg.graph import build
from chanalg.graph.node import Iterate, Node, Recursion
from chanalg.mathematics.distributions import Array, Continuous, Kernel, Real, Source
from chanalg.mathematics.laws import Law
from chanalg.results import Number

_CHANCE_STEPS = 2**24  # chances are rounded down to such steps, so that a recursion comes to rest
_SAME_CHANCES = 1e-6


class _Heavy(NamedTuple):
    """The heavy atoms, as a channel that shows Id for all that it leaves out.

    `erased` and `revealed` are the true channel's chances of a Trivial output and of an Id one, or less.
    """

    node: Node
    erased: float = 0
    revealed: float = 0

    def rounded_chances(self) -> list[Fraction]:
        return [Fraction(int(max(chance, 0) * _CHANCE_STEPS), _CHANCE_STEPS) for chance in self[1:]]


class _HeavyAlgebra(Algebra[_Heavy]):
    """It keeps all that follows the last noise, and before that only erased and revealed outputs."""

    def source(self, data: Source) -> _Heavy:
        if isinstance(data, Continuous) or len(atoms := data.atoms().floats()) > tuning.HEAVY_ATOMS:
            return _Heavy(build.identity(data.q))
        least, most = atoms.posteriors.min(axis=1), atoms.posteriors.max(axis=1)
        return _Heavy(build.source(data), atoms.weights @ (least == most), atoms.weights @ (most == 1))

    def compose(self, value: _Heavy, kernel: Kernel) -> _Heavy:
        erased, revealed = value.rounded_chances()
        parts = build.trivial(kernel.q), self.source(kernel).node, build.identity(kernel.q)
        return _Heavy(build.mix([erased, revealed, 1 - erased - revealed], parts), value.erased)

    def contract(self, values: Sequence[_Heavy], factor: Kernel) -> _Heavy:
        """The outputs in which every variable is erased or revealed."""
        chances, identity = [value.rounded_chances() for value in values], build.identity(factor.q)
        if not (share := Fraction(math.prod(map(sum, chances)))):
            return _Heavy(identity)
        erasures = [
            build.mix([part / sum(both) for part in both], [build.trivial(node.q), build.identity(node.q)])
            for both, (node, *_) in zip(chances, values, strict=True)
        ]
        parts = build.contract(erasures, build.source(factor)), identity
        return _Heavy(build.mix([share, 1 - share], parts), math.prod(value.erased for value in values))

    def arrivals(self, value: _Heavy, rates: Sequence[Real]) -> _Heavy:
        return _Heavy(build.arrivals(value.node, rates))

    def star(self, values: Sequence[_Heavy]) -> _Heavy:
        nodes, erased, revealed = zip(*values, strict=True)
        return _Heavy(build.star(*nodes), math.prod(erased), 1 - math.prod(1 - chance for chance in revealed))

    def power(self, value: _Heavy, law: Law) -> _Heavy:
        logs = np.log([min(max(chance, TINIEST), 1) for chance in (value.erased, 1 - value.revealed)])
        erased, hidden = np.exp(law.cumulant(logs)).tolist()
        return _Heavy(build.power(value.node, law), erased, 1 - hidden)

    def mix(self, weights: Sequence[Real], values: Sequence[_Heavy]) -> _Heavy:
        chances = np.array(weights, float) @ [value[1:] for value in values]
        return _Heavy(build.mix(weights, [value.node for value in values]), *chances.tolist())

    def operate(self, operator: Operator, values: Sequence[_Heavy], arguments: Sequence[Any]) -> _Heavy:
        return _Heavy(build.identity(build.operate(operator, *(v.node for v in values), *arguments).q))

    def recursion_each(
        self, node: Recursion, step: StepEach[_Heavy], starts: Sequence[_Heavy]
    ) -> Sequence[_Heavy]:
        """In a limit only the trees that end count, so the start does not matter."""
        if isinstance(node, Iterate):
            values, count = starts, min(node.count, tuning.HEAVY_STEPS)
        else:
            values, count = [_Heavy(build.identity(start.q)) for start in node.starts], tuning.HEAVY_STEPS
        for _ in range(count):
            values, previous = step(values), values
            pairs = zip(values, previous, strict=True)
            if all(math.dist(a[1:], b[1:]) < _SAME_CHANCES and a.node == b.node for a, b in pairs):
                break
        return values


class HeavyPart(NamedTuple):
    """If it is an erasure channel, its Φ is the chance `erased` at every frequency."""

    node: Node
    erased: float | None
    measures: list[Number]


def _erased(weights: Array, posteriors: Array) -> float | None:
    return float(weights @ posteriors.all(axis=1)) if tell_all_or_nothing(posteriors) else None


def heavy_parts(channels: Sequence[Node], measures: tuple[Measure, ...], error: float) -> list[HeavyPart]:
    """For channels that may each be built on those before it. Id serves where there would be many atoms."""

    @functools.cache
    def measured(node: Node) -> HeavyPart:
        with contextlib.suppress(Unsupported):
            columns = AtomsAlgebra(
                False, tuning.HEAVY_EFFORT, tuning.HEAVY_MEMORY, error / 10, thorough=False
            ).run(node)
            numbers = [average(measure, columns, tuning.HEAVY_EFFORT) for measure in measures]
            if node == build.identity(node.q) or all(number.error <= error for number in numbers):
                return HeavyPart(node, _erased(*columns.split()), numbers)
        return measured(build.identity(node.q))

    parts = _HeavyAlgebra().run_each(channels, {})
    return [measured(parts[channel].node) for channel in channels]
