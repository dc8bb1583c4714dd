"""Compare two channel graphs: by their atoms, by their structure, or through their bounds."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from chanalg.api import (
    Atoms,
    ComputeError,
    Continuous,
    Evaluator,
    Law,
    Node,
    Unsupported,
    Verdict,
    build,
    walk,
)
from chanalg.api.engines import Compose, Fix, Iterate, Power, Primitive
from chanalg.api.toolkit import has_zeros
from chanalg_plugins.orders.finite import decide
from chanalg_plugins.orders.structure import Prover

_QUICK_PAIRS = 2500  # a budget: up to here a coupling comes before an argument from structure
_LOG_UNDERFLOW = 600  # derived: floats underflow near exp(−708), and a weight takes the rest
# Budgets: the atoms of ever finer bounds. At q = 2 a comparison is one sweep, and above it a linear program.
_BINARY_SIZES, _SIZES = (200, 3000, 20_000), (60, 400, 1500)


def brackets(evaluator: Evaluator, first: Node, second: Node) -> Iterator[list[tuple[Atoms, Atoms]]]:
    """A degradation and an upgrade of each channel, finer each time; the finest only if --tol insists."""
    sizes = _BINARY_SIZES if first.q == 2 else _SIZES
    listed = [(node, evaluator.exact_atoms(node)) for node in (first, second)]
    for size in sizes if evaluator.settings.tol else sizes[:2]:
        yield [
            (own, own) if own and len(own) <= size else evaluator.bracket(node, size) for node, own in listed
        ]


def endless(channel: Node) -> bool:
    """Whether the channel may have infinitely many outputs."""
    return any(
        isinstance(node, Fix)
        or (isinstance(node, Primitive) and isinstance(node.data, Continuous))
        or (isinstance(node, Power) and node.law.maximum is None)
        for node in walk(channel)
    )


def _log_spread(atoms: Atoms) -> float:
    """−log of the least entry of a posterior that is not 0."""
    least = float(atoms.posteriors[atoms.posteriors > 0].min())
    return -math.log(least) if least else math.inf


def _most_looks(law: Law) -> float:
    """Where the list of a law's counts ends, roughly: a Poisson tail from 5·mean + 20 on is below 1e-16."""
    return law.maximum or 5 * float(law.mean) + 20


def may_underflow(channel: Node) -> bool:
    """Whether an entry of a posterior could fall below the range of floats, and leave a false zero."""
    spreads: dict[Node, float] = {}
    for node in walk(channel):
        spread = sum(spreads[child] for child in node.children)
        match node:
            case Primitive(data=data) | Compose(kernel=data):
                spread += _log_spread(data.atoms())
            case Power(law=law):
                spread *= _most_looks(law)
            case Iterate():
                spread = math.inf
        spreads[node] = spread
    return spreads[channel] > _LOG_UNDERFLOW


def _by_atoms(low: Node, high: Node, target: Atoms, source: Atoms) -> Verdict:
    verdict = decide(target, source, endless(low), source.exact or not may_underflow(high))
    if verdict.value and "coupling" in verdict.witness and not (target.exact and source.exact):
        return evolve(verdict, reason=f"{verdict.reason}, on rational channels that enclose the rounding")
    return verdict


def by_structure(evaluator: Evaluator, low: Node, high: Node) -> Verdict | None:
    def compare(first: Node, second: Node) -> bool:
        if endless(first) or endless(second):
            return False
        target, source = evaluator.exact_atoms(first), evaluator.exact_atoms(second)
        with suppress(Unsupported):
            if target and source and len(target) * len(source) <= _QUICK_PAIRS:
                return bool(_by_atoms(first, second, target, source).value)
        return False

    steps = Prover(low.symmetric and high.symmetric, compare).prove(low, high)
    if steps is None:
        return None
    return Verdict(
        True,
        "it follows from the structure of the two expressions",
        low.q,
        None,
        {"rules": dict(enumerate(steps or ["A ≤ A"], 1))},
    )


def _by_zeros(low: Node, high: Node) -> Verdict | None:
    """An output that rules an input out, however rare, cannot come from a channel with none."""
    try:
        if not has_zeros(low) or has_zeros(high):
            return None
    except ComputeError:
        return None
    witness = {"function": "−Σ log π, which is infinite where π has a zero", "mean under P": math.inf}
    return Verdict(False, "P can rule an input out, and Q never can", low.q, None, witness)


def _by_bounds(evaluator: Evaluator, low: Node, high: Node) -> Iterator[Verdict]:
    """With P⁻ ≤ P ≤ P⁺ and Q⁻ ≤ Q ≤ Q⁺: P⁺ ≤ Q⁻ proves P ≤ Q, and a witness against P⁻ ≤ Q⁺ refutes it."""
    for (least, most), (worst, best) in brackets(evaluator, low, high):
        hopeful = decide(least, best, refute_only=True)
        if hopeful.value is False:
            reason = f"{hopeful.reason}. Here P is a true degradation of the left side, and Q a true upgrade"
            yield evolve(hopeful, reason=f"{reason} of the right", margin=None)
        listed = worst is best and not worst.exact
        cautious = decide(most, worst, most is least and endless(low), not (listed and may_underflow(high)))
        if cautious.value:
            reason = f"{cautious.reason}. Here P is a true upgrade of the left side, and Q a true degradation"
            yield evolve(cautious, reason=f"{reason} of the right", margin=None)
        if evaluator.agreement(low, high, smooth_only=True).value:
            return  # no bounds are fine enough to order channels this close


def _suspicion(evaluator: Evaluator, low: Node, high: Node) -> str:
    """What the estimates suggest, where nothing is proved."""
    evaluator = evaluator.using(prior=None)
    left, right = evaluator.measures(low), evaluator.measures(high)
    directions = {measure.name: measure.direction for measure in evaluator.request(low).measures}
    for name in filter(right.__contains__, left):
        excess = directions[name] * (left[name].value - right[name].value)
        if excess > left[name].error + right[name].error:
            return f"; {name} (about {left[name].value:.4g} and {right[name].value:.4g}) suggests false"
    return ""


def _attempts(evaluator: Evaluator, low: Node, high: Node) -> Iterator[Verdict | None]:
    target, source = evaluator.exact_atoms(low), evaluator.exact_atoms(high)
    quick = bool(target and source and len(target) * len(source) <= _QUICK_PAIRS)
    if not quick:
        yield by_structure(evaluator, low, high)
    listed, too_large = None, ""
    if target and source:
        try:
            yield (listed := _by_atoms(low, high, target, source))
        except Unsupported as refusal:
            too_large = refusal.message
    if quick:
        yield by_structure(evaluator, low, high)
    if listed is None:
        try:
            yield from _by_bounds(evaluator, low, high)
            reason = "neither the structure nor the bounds on the two channels settle it"
        except Unsupported as refusal:
            reason = f"the structure does not settle it, and {too_large or ' '.join(refusal.message.split())}"
    yield _by_zeros(low, high)
    if listed is None:
        yield Verdict(None, reason + _suspicion(evaluator, low, high), low.q)


def degraded(evaluator: Evaluator, low: Node, high: Node) -> Verdict:
    """Whether low ≤ high."""
    build.common_q([low, high])
    verdicts = []
    for verdict in _attempts(evaluator, low, high):
        if verdict is not None:
            verdicts.append(verdict)
            if verdict.value is not None:
                break
    return verdicts[-1]


def equivalent(evaluator: Evaluator, first: Node, second: Node) -> Verdict:
    """Whether each is a degradation of the other."""
    verdicts = {}
    for name, pair in {"left ≤ right": (first, second), "right ≤ left": (second, first)}.items():
        verdicts[name] = verdict = degraded(evaluator, *pair)
        if verdict.value is False:
            return Verdict(False, f"{name} is false", first.q, verdict.margin, {name: verdict})
    if open_ones := [name for name, verdict in verdicts.items() if verdict.value is None]:
        reason = f"{open_ones[0]} is neither proved nor refuted; ≈ asks whether they agree numerically"
        return Verdict(None, reason, first.q, None, verdicts)
    return Verdict(True, "each is a degradation of the other", first.q, None, verdicts)
