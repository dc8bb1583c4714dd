"""Whether two limits, of which one is a degradation of the other, are the same channel."""

from __future__ import annotations

from contextlib import suppress

from chanalg.api import Evaluator, Node, NotConverged, Number, Verdict, build
from chanalg.api.engines import Primitive
from chanalg.api.toolkit import fixes_trivial, linear_range
from chanalg_plugins.orders.distances import wasserstein_from_spreads
from chanalg_plugins.thresholds.bethe import weighted_sum

_FAINT = 0.1  # budget: the share of Id's χ² below which a map's images get a tighter tolerance
_LOOSEST = 4  # budget: a gap counts as closed only if its error is at most this many tolerances


def _tolerance(evaluator: Evaluator, f: Node) -> float:
    """It shrinks with f(Id): every limit of M^★d ∘ Potts(λ) is within λ² of Trivial, however it differs."""
    usual = evaluator.settings.tolerance(f.q)
    if linear_range(f, 1) * f.q > _FAINT**2:  # a faint image matters only if the next step magnifies it
        return usual
    images = build.apply_each(f, [build.identity(f.q)])
    strongest = max(evaluator.measure("chi2", image).value / (image.q - 1) for image in images)
    return usual * min(1, strongest / _FAINT) or usual


def _measures(evaluator: Evaluator, limit: Node, tolerance: float) -> dict[str, Number]:
    """C and χ² are enough. Z is added where it has a meaning, and an engine can give it."""
    if limit.symmetric:
        with suppress(NotConverged):
            return evaluator.measures(limit, ("C", "chi2", "Z"), tolerance)
    return evaluator.measures(limit, ("C", "chi2"), tolerance)


def _gaps(evaluator: Evaluator, f: Node, upper: Node, lower: Node, subject: str, **tried: str) -> Verdict:
    """Of the limits from two starts. For a system, the member with the least margin speaks for all."""
    evaluator = evaluator.using(prior=None)  # whether two channels are equal does not depend on it
    # Trivial may be fixed where the graph does not show it, as under ⊞.
    is_fixed = lower == build.trivial(f.q) and fixes_trivial(f)
    below = build.arguments_of(f, [lower]) if is_fixed else build.fix_each(f, [lower])
    pairs, tolerance = zip(build.fix_each(f, [upper]), below, strict=True), _tolerance(evaluator, f)
    verdicts = [_gap(evaluator, *pair, tolerance, subject, tried) for pair in pairs]
    return min(verdicts, key=lambda verdict: ((False, None, True).index(verdict.value), verdict.margin))


def _gap(
    evaluator: Evaluator, upper: Node, lower: Node, tolerance: float, subject: str, tried: dict[str, str]
) -> Verdict:
    """For such a pair the gap in χ² controls W₂."""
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
    return _gaps(evaluator, f, build.identity(f.q), start, subject, **tried)


def dies_out(evaluator: Evaluator, f: Node, start: Node) -> Verdict:
    """Whether the limit from `start` is Trivial."""
    return _gaps(evaluator, f, start, build.trivial(f.q), f"the limit from {_label(start)} and Trivial")
