"""Whether two limits, of which one is a degradation of the other, are the same channel."""

from __future__ import annotations

from contextlib import suppress

from chanalg.api import Evaluator, Node, NotConverged, Number, Verdict, build
from chanalg.api.engines import Primitive
from chanalg.api.toolkit import linear_range
from chanalg_plugins.orders.distances import wasserstein_from_spreads
from chanalg_plugins.theorems.model import weighted_sum

_FAINT = 0.1  # budget: the share of Id's χ² below which a map's images get a tighter tolerance
_LOOSEST = 4  # budget: a gap counts as closed only if its error is at most this many tolerances


def _tolerance(evaluator: Evaluator, f: Node) -> float:
    """It shrinks with f(Id): every limit of M^★d ∘ Potts(λ) is within λ² of Trivial, however it differs."""
    usual = evaluator.settings.tolerance(f.q)
    if linear_range(f, 1) * f.q > _FAINT**2:  # a faint image matters only if the next step magnifies it
        return usual
    strongest = evaluator.measure("chi2", build.apply(f, build.identity(f.q))).value / (f.q - 1)
    return usual * min(1, strongest / _FAINT) or usual


def _measures(evaluator: Evaluator, limit: Node, tolerance: float) -> dict[str, Number]:
    """C and χ² are enough. Z is added where it has a meaning, and an engine can give it."""
    if limit.symmetric:
        with suppress(NotConverged):
            return evaluator.measures(limit, ("C", "chi2", "Z"), tolerance)
    return evaluator.measures(limit, ("C", "chi2"), tolerance)


def _gap(evaluator: Evaluator, f: Node, upper: Node, lower: Node, subject: str, **tried: str) -> Verdict:
    """For such a pair the gap in χ² controls W₂."""
    tolerance = _tolerance(evaluator, f)
    above, below = (_measures(evaluator, limit, tolerance) for limit in (upper, lower))
    gaps = {name: weighted_sum([(1, above[name]), (-1, below[name])]) for name in above if name in below}
    name, gap = max(gaps.items(), key=lambda item: abs(item[1].value) - item[1].error)
    apart = abs(gap.value) > tolerance + gap.error
    sharp = min(gap.error for gap in gaps.values()) <= _LOOSEST * tolerance
    value = False if apart else True if sharp else None
    outcome = {True: "agree", False: "differ", None: "are not known well enough to compare"}[value]
    reason = f"{subject} {outcome}: the gap in {name} is {gap.text.lstrip('-')}"
    distance = wasserstein_from_spreads(evaluator, above["chi2"], below["chi2"], ordered=True)
    witness = {**tried, "tolerance": tolerance, "gaps": gaps, "W2": distance}
    margin = tolerance + gap.error - abs(gap.value)
    return Verdict(value, f"{reason}, and the tolerance is {tolerance:g}", upper.q, margin, witness)


def _label(channel: Node) -> str:
    assert isinstance(channel, Primitive)
    return channel.label


def same_limit(evaluator: Evaluator, f: Node, start: Node, survey: str | None = None) -> Verdict:
    """Whether Id and `start` have one limit. `survey` names f's survey in the reason."""
    subject = f"{f'with the survey {survey}, ' if survey else ''}the limits from Id and from {_label(start)}"
    tried = {"start": _label(start)} | ({"survey": survey} if survey else {})
    return _gap(evaluator, f, build.fix(f, build.identity(f.q)), build.fix(f, start), subject, **tried)


def dies_out(evaluator: Evaluator, f: Node, start: Node) -> Verdict:
    """Whether the limit from `start` is Trivial."""
    return _gap(
        evaluator, f, build.fix(f, start), build.trivial(f.q), f"the limit from {_label(start)} and Trivial"
    )
