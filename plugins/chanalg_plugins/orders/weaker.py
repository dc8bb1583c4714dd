"""The orders that are weaker than degradation, on channel graphs. Degraded ⇒ less noisy ⇒ more capable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np
from attrs import evolve

from chanalg.api import Array, Evaluator, Node, Unsupported, Verdict, build
from chanalg_plugins.channels.rank import matrix_of
from chanalg_plugins.orders import capability, checker, degradation, forms, noisiness
from chanalg_plugins.orders.cells import Pair

# Budgets.
_EFFORTS = (3e6, 5e8)  # in operations: some milliseconds, and about a second
_BINARY_SIZES, _SIZES = (15, 100, 1000), (10, 60)  # the atoms of ever finer bounds
_MOST_LISTED = 300
_LEAST_ENTRY = 1e-300  # stands for one that underflowed


class Sides(NamedTuple):
    """The matrices of a degradation and an upgrade of a channel: one matrix, if it is the channel's own."""

    lower: Array
    upper: Array
    symmetric: bool


def sides(evaluator: Evaluator, channel: Node, size: int, most_listed: int = _MOST_LISTED) -> Sides:
    own = evaluator.exact_atoms(channel)
    is_listed = own is not None and len(own) <= max(size, most_listed)
    bounds = [own] if own and is_listed else evaluator.bracket(channel, size)
    matrices = [matrix_of(forms.written_out(atoms)) for atoms in bounds]
    lower, upper = matrices[0], matrices[-1]
    if own and is_listed and not own.exact:
        if degradation.may_underflow(channel):
            lower = lower.clip(_LEAST_ENTRY)
        if degradation.endless(channel):  # the outputs that are left out may reveal the input
            upper = np.hstack([upper, checker.ROUNDING * np.eye(channel.q)])
    return Sides(lower, upper, channel.symmetric and bounds[0].symmetric)


def _attempts(
    evaluator: Evaluator, better: Node, worse: Node, orders: Sequence[ModuleType]
) -> Iterator[Verdict | None]:
    """The first of `orders` is asked for. The others, and degradation, can only prove it."""
    if better == worse or not all(map(evaluator.exact_atoms, (better, worse))):
        yield _implied(degradation.by_structure(evaluator, worse, better), "a degradation of")
    for step, size in enumerate(_BINARY_SIZES if better.q == 2 else _SIZES):
        first, second = sides(evaluator, better, size), sides(evaluator, worse, size)
        symmetric = first.symmetric and second.symmetric
        hopeful, cautious = (
            Pair(first.upper, second.lower, symmetric),
            Pair(first.lower, second.upper, symmetric),
        )
        listed = first.lower is first.upper and second.lower is second.upper
        yield _of_bounds(orders[0].refute(hopeful), listed)
        effort = _EFFORTS[min(step, 1)]
        for order in orders:
            verdict = order.settle(cautious, effort)
            if verdict is not None and verdict.value:
                verdict = verdict if order is orders[0] else _implied(verdict, "noisier than")
                yield _of_bounds(verdict, listed)
            elif verdict is not None and order is orders[0]:
                found = verdict if listed else order.settle(hopeful, effort)
                yield _of_bounds(found, listed) if found is not None and found.value is False else None
        if not step:
            yield _implied(degradation.degraded(evaluator, worse, better), "a degradation of")
        elif listed:
            return


def _implied(verdict: Verdict | None, relation: str) -> Verdict | None:
    if verdict is None or not verdict.value:
        return None
    return evolve(verdict, reason=f"B is even {relation} A: {verdict.reason}", margin=None)


def _of_bounds(verdict: Verdict | None, listed: bool) -> Verdict | None:
    if verdict is None or listed:
        return verdict
    first, second = ("a degradation", "an upgrade") if verdict.value else ("an upgrade", "a degradation")
    return evolve(
        verdict,
        reason=f"{verdict.reason}. Here A is {first} of the first channel, and B {second} of the second",
    )


def _decide(evaluator: Evaluator, better: Node, worse: Node, *orders: ModuleType) -> Verdict:
    q = build.common_q([better, worse])
    reason = "no prior refutes it, but the case is too tight or too large for the cells of priors to prove it"
    try:
        for verdict in _attempts(evaluator, better, worse, orders):
            if verdict is not None:
                return evolve(verdict, q=q)
    except Unsupported as refusal:
        reason = " ".join(refusal.message.split())
    implied = _implied(degradation.by_structure(evaluator, worse, better), "a degradation of")
    return Verdict(None, reason, q) if implied is None else implied


def less_noisy(evaluator: Evaluator, better: Node, worse: Node) -> Verdict:
    return _decide(evaluator, better, worse, noisiness)


def more_capable(evaluator: Evaluator, better: Node, worse: Node) -> Verdict:
    return _decide(evaluator, better, worse, capability, noisiness)
