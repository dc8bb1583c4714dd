"""Whether two channels agree numerically.

A measure is blind to the labels of the inputs, so it cannot tell an asymmetric channel from its mirror image.
One more look, through a *probe* that treats every input differently, makes the labels count.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction

import numpy as np
from attrs import evolve

from chanalg.graph import build
from chanalg.graph.node import Fix, Node
from chanalg.graph.recursions import is_monotone
from chanalg.mathematics.distributions import Kernel
from chanalg.results import Number, Verdict, arithmetic

Measuring = Callable[[Node, float], Mapping[str, Number]]  # a channel's measures, to a tolerance

_PROBES = 3  # a budget: one probe may miss a relabelling by chance
# Exchanging two of q inputs changes a measure by about 1/q², so above this q the tolerance shrinks with it.
_FEW_INPUTS = 8


def agreement(first: Node, second: Node, measures: Measuring, tolerance: float) -> Verdict:
    verdict = _of_measures(first, second, measures, tolerance)
    if verdict.value and _of_one_map(first, second):
        verdict = _apart_however_weak(verdict, measures(first, tolerance), measures(second, tolerance))
    if not verdict.value or (first.symmetric and second.symmetric) or _ordered(first, second):
        return verdict
    tolerance *= min(1, _FEW_INPUTS / first.q) ** 2
    for probe in _probes(first.q):
        probed = _of_measures(build.star(first, probe), build.star(second, probe), measures, tolerance)
        if not probed.value:
            reason = "the measures are blind to the labels of the inputs; with a look that tells these apart"
            return evolve(probed, reason=f"{reason}, {probed.reason}")
    return verdict


def _of_measures(first: Node, second: Node, measures: Measuring, tolerance: float) -> Verdict:
    left, right = measures(first, tolerance), measures(second, tolerance)
    names = [name for name in left if name in right and math.isfinite(left[name].value + right[name].value)]
    verdicts = {name: arithmetic.compare("≈", left[name], right[name], tolerance) for name in names}
    gaps = {name: arithmetic.combine("-", [left[name], right[name]]) for name in names}
    apart = [name for name in names if verdicts[name].value is False]
    close = [name for name in names if verdicts[name].value]
    widest = max(apart or close or names, key=lambda name: abs(gaps[name].value))
    value = False if apart else True if close else None
    if value:
        reason = f"{', '.join(close)} agree within the tolerance {tolerance:g} and their errors"
    else:
        reason = f"in {widest}, {verdicts[widest].reason}"
    return Verdict(value, reason, first.q, verdicts[widest].margin, {"tolerance": tolerance, "gaps": gaps})


def _of_one_map(first: Node, second: Node) -> bool:
    if not (isinstance(first, Fix) and isinstance(second, Fix)):
        return False
    return (first.map, first.member) == (second.map, second.member)


def _apart_however_weak(verdict: Verdict, left: Mapping[str, Number], right: Mapping[str, Number]) -> Verdict:
    """All the limits of M^★d ∘ Potts(λ) lie within λ² of Trivial, so a gap as large as they are counts."""
    for name, gap in verdict.witness["gaps"].items():
        if abs(gap.value) - gap.error > max(left[name].value, right[name].value) / 2:
            reason = (
                f"both are weak, but in {name} they differ by {gap.text.lstrip('-')}, which is most of it"
            )
            return evolve(verdict, value=False, reason=reason, margin=gap.error - abs(gap.value))
    return verdict


def _ordered(first: Node, second: Node) -> bool:
    """Whether one is plainly a degradation of the other. Then equal measures do make them equivalent."""
    if not _of_one_map(first, second):
        return first == second
    assert isinstance(first, Fix) and isinstance(second, Fix)
    from_id = (all(start == build.identity(start.q) for start in limit.starts) for limit in (first, second))
    return first == second or (is_monotone(first.map) and any(from_id))


def _probes(q: int) -> Iterator[Node]:
    """Channels with two outputs and q different rows, spaced unevenly so that no relabelling keeps them."""
    chances = [Fraction(1, 20) + Fraction(9, 10) * Fraction(x, q) ** 2 for x in range(1, q + 1)]
    generator = np.random.default_rng(q)
    for index in range(min(_PROBES, q - 1)):
        order = generator.permutation(q) if index else range(q)
        yield build.source(Kernel.from_matrix([[chances[x], 1 - chances[x]] for x in order]), "probe")
