"""The Kesten–Stigum ratio, also where a parity takes a channel with too many atoms to differentiate.

In M ⊞ W, a weak M keeps the share χ²(W)/(q − 1) of its covariance, if W is symmetric or binary. So an erasure
channel with that χ² may stand in for W, be it continuous, a limit, or a channel that moves with M.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from fractions import Fraction

from attrs import evolve

from chanalg.api import Evaluator, Node, Number, Real, build, least_certain
from chanalg.api.engines import Contract, Map, Operate
from chanalg.api.toolkit import Parity, fixes_trivial, is_silent, kesten_stigum_excess, kesten_stigum_ratio
from chanalg_plugins.factors.sums import check


def ratio_of(evaluator: Evaluator, f: Node) -> Number | None:
    """None if Trivial is not fixed, or if no derivative is known there."""
    if (ratio := kesten_stigum_ratio(f)) or not fixes_trivial(f):
        return ratio
    chi2 = functools.cache(lambda channel: evaluator.using(prior=None).measure("chi2", channel))
    used: list[Number] = []

    def with_erasures(side: int) -> Number | None:
        def erasure(channel: Node) -> Node:
            used.append(found := chi2(channel))
            kept = Fraction(min(max((found.value + side * found.error) / (channel.q - 1), 0), 1))
            return build.mix([kept, 1 - kept], [build.identity(channel.q), build.trivial(channel.q)])

        return kesten_stigum_ratio(_with_stand_ins(build.as_map(f), erasure))

    least, most = with_erasures(-1), with_erasures(1)  # the ratio rises with each χ²
    if least is None or most is None:
        return None
    error = (most.value - least.value) / 2 + least.error + most.error
    method = least_certain(number.method for number in used)
    return evolve(most, value=(least.value + most.value) / 2, error=error, method=method, exact=None)


def excess_of(evaluator: Evaluator, f: Node) -> Real | None:
    """The ratio less 1. None if there is no ratio, or if its error hides the sign."""
    if (excess := kesten_stigum_excess(f)) is not None:
        return excess
    ratio = ratio_of(evaluator, f)
    return ratio.value - 1 if ratio and abs(ratio.value - 1) > ratio.error else None


def _with_stand_ins(f: Map, stand_in: Callable[[Node], Node]) -> Map:
    """For the informative terms of each parity that a weak term silences."""
    at_trivial = {variable: build.trivial(variable.q) for variable in f.variables}
    new: dict[Node, Node] = {}
    for node in build.moving_parts(f):
        children = [new.get(child, child) for child in node.children]
        if _is_parity(node) and is_silent(build.substitute_each(node, at_trivial)):
            for place, child in enumerate(node.children):
                term = build.substitute_each(child, at_trivial)
                if (term.q == 2 or term.symmetric) and not is_silent(term):
                    children[place] = stand_in(term)
        new[node] = build.with_children(node, children)
    return Map(f.variables, tuple(new.get(body, body) for body in f.bodies))


def _is_parity(node: Node) -> bool:
    if isinstance(node, Contract):
        return isinstance(node.factor, Parity)
    return isinstance(node, Operate) and node.operator == check
