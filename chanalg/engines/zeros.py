"""Whether a channel has posteriors with a zero, which is what makes SKL infinite."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from chanalg.common.errors import Unresolved
from chanalg.engines.program import Algebra, StepEach
from chanalg.extension.definitions import Measure, Operator
from chanalg.graph.node import Iterate, Node, Recursion
from chanalg.mathematics.distributions import Continuous, Kernel, Real, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Law
from chanalg.results import Number

Answer = bool | None

_LEAST_FLOAT = 1e-305  # with room for a division by q; smaller floats lose their digits


def has_zeros(channel: Node, measuring: Callable[[Measure, Node], Number] | None = None) -> bool:
    """Whether an output of positive probability rules out an input. Raises ComputeError if it cannot tell.

    Soft evidence may harden in a limit. That can be told only with `measuring`, which averages a measure.
    """
    glance = _AtAGlance()
    answer = glance.run(channel)
    if answer is None:
        from chanalg.engines.atoms.supports import rules_out

        answer = rules_out(channel, measuring)
    if not answer and glance.underflows and _AtAGlance(_LEAST_FLOAT).run(channel) is not False:
        raise Unresolved("SKL depends on smaller posteriors than floats can hold")
    return answer


class _AtAGlance(Algebra[Answer]):
    """True or false where the shape of the graph decides, and None where the supports must be followed.

    An entry up to `zero` counts as 0. `underflows` says whether any was too small for a float.
    """

    def __init__(self, zero: float = 0) -> None:
        self.zero, self.underflows = zero, False

    def source(self, data: Source) -> Answer:
        if isinstance(data, Continuous):
            return False
        if isinstance(data, Kernel) and data.symmetric:
            least = min(data.entries)
        else:
            least = data.atoms().posteriors.min()
        self.underflows |= bool(0 < least <= _LEAST_FLOAT)
        return bool(least <= self.zero)

    def compose(self, value: Answer, kernel: Kernel) -> Answer:
        return None if value is not False and self.source(kernel) else False

    def star(self, values: Sequence[Answer]) -> Answer:
        return True if any(values) else None if None in values else False

    def power(self, value: Answer, law: Law) -> Answer:
        return value

    def arrivals(self, value: Answer, rates: Sequence[Real]) -> Answer:
        return value if min(rates) > 0 else True  # a look rules out an input that gives none

    def contract(self, values: Sequence[Answer], factor: Factor) -> Answer:
        self.underflows |= 0 < factor.contrast <= _LEAST_FLOAT
        return False if factor.contrast > self.zero or all(value is False for value in values) else None

    def mix(self, weights: Sequence[Real], values: Sequence[Answer]) -> Answer:
        return self.star(values)

    def operate(self, operator: Operator, values: Sequence[Answer], arguments: Sequence[Any]) -> Answer:
        return None

    def recursion_each(
        self, node: Recursion, step: StepEach[Answer], starts: Sequence[Answer]
    ) -> list[Answer]:
        unknown: list[Answer] = [None] * len(starts)
        if not isinstance(node, Iterate):  # zeros can appear or vanish in a limit, but it is its own image
            return _settled(step, unknown, len(starts))
        images = list(step(starts))
        if list(step(images)) == images:
            return images
        return _settled(step, unknown, min(node.count, len(starts)))


def _settled(step: StepEach[Answer], answers: list[Answer], most_steps: int) -> list[Answer]:
    """Each step may decide more members of a system."""
    for _ in range(most_steps):
        answers, before = list(step(answers)), answers
        if answers == before:
            break
    return answers
