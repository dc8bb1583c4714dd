"""The heaviest atoms of a channel, as a channel simple enough to evaluate exactly.

Atoms on or near a kink are what a band resolves worst. So the skeleton's measure is found exactly, and only
the difference is read through the band. That is right for any skeleton, and quick for a good one.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from chanalg.definitions import Measure, Operator
from chanalg.distributions import Continuous, Kernel, Real, Source
from chanalg.engines.atoms.algebra import AtomsAlgebra
from chanalg.engines.atoms.averages import average
from chanalg.engines.program import Algebra
from chanalg.errors import Unsupported
from chanalg.graph import build
from chanalg.graph.node import Node
from chanalg.laws import Law
from chanalg.results import Number

_BUDGET, _MEMORY = 1e6, 2**28
_MOST_STEPS, _MOST_ATOMS = 100, 30


class _Sketch(NamedTuple):
    """A skeleton, which shows Id for all that it leaves out.

    `erased` and `revealed` are the true channel's chances of a Trivial output and of an Id one, or less.
    """

    node: Node
    erased: float = 0
    revealed: float = 0


class _Sketcher(Algebra[_Sketch]):
    """It keeps all that follows the last noise, and before that only erased and revealed outputs."""

    def source(self, data: Source) -> _Sketch:
        if isinstance(data, Continuous) or len(atoms := data.atoms().floats()) > _MOST_ATOMS:
            return _Sketch(build.identity(data.q))
        least, most = atoms.posteriors.min(axis=1), atoms.posteriors.max(axis=1)
        return _Sketch(build.source(data), atoms.weights @ (least == most), atoms.weights @ (most == 1))

    def compose(self, value: _Sketch, kernel: Kernel) -> _Sketch:
        # Rounded down, so that a recursion's skeletons come to rest.
        erased, revealed = (Fraction(int(max(chance, 0) * 2**24), 2**24) for chance in value[1:])
        parts = build.trivial(kernel.q), self.source(kernel).node, build.identity(kernel.q)
        return _Sketch(build.mix([erased, revealed, 1 - erased - revealed], parts), value.erased)

    def star(self, values: Sequence[_Sketch]) -> _Sketch:
        nodes, erased, revealed = zip(*values, strict=True)
        return _Sketch(
            build.star(*nodes), math.prod(erased), 1 - math.prod(1 - chance for chance in revealed)
        )

    def power(self, value: _Sketch, law: Law) -> _Sketch:
        logs = np.log([min(max(chance, 1e-300), 1) for chance in (value.erased, 1 - value.revealed)])
        erased, hidden = np.exp(law.cumulant(logs)).tolist()
        return _Sketch(build.power(value.node, law), erased, 1 - hidden)

    def mix(self, weights: Sequence[Real], values: Sequence[_Sketch]) -> _Sketch:
        chances = np.array(weights, float) @ [value[1:] for value in values]
        return _Sketch(build.mix(weights, [value.node for value in values]), *chances.tolist())

    def operate(self, operator: Operator, values: Sequence[_Sketch], arguments: Sequence[Any]) -> _Sketch:
        return _Sketch(build.identity(build.operate(operator, *(v.node for v in values), *arguments).q))

    def fix(self, step: Callable[[_Sketch], _Sketch], start: _Sketch, node: Node) -> _Sketch:
        """Only the trees that end count, so the start does not matter."""
        return self.iterate(step, _Sketch(build.identity(node.q)), _MOST_STEPS)

    def iterate(self, step: Callable[[_Sketch], _Sketch], start: _Sketch, count: int) -> _Sketch:
        for _ in range(min(count, _MOST_STEPS)):
            start, previous = step(start), start
            if math.dist(start[1:], previous[1:]) < 1e-6 and start.node == previous.node:
                break
        return start


class Skeleton(NamedTuple):
    node: Node
    measures: list[Number]


def skeletons(channels: Sequence[Node], measures: tuple[Measure, ...], error: float) -> list[Skeleton]:
    """For channels that may each be built on those before it. Id serves where there would be many atoms."""

    @functools.cache
    def measured(node: Node) -> Skeleton:
        with contextlib.suppress(Unsupported):
            columns = AtomsAlgebra(False, _BUDGET, _MEMORY, error / 10, thorough=False).run(node)
            numbers = [average(measure, columns) for measure in measures]
            if node == build.identity(node.q) or all(number.error <= error for number in numbers):
                return Skeleton(node, numbers)
        return measured(build.identity(node.q))

    sketches = _Sketcher().run_each(channels, {})
    return [measured(sketches[channel].node) for channel in channels]
