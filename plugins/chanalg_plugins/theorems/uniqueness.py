"""What is true numerically: boundary irrelevance, stability and robust reconstruction."""

from __future__ import annotations

from fractions import Fraction

from attrs import evolve

from chanalg.api import ArgumentError, Evaluator, Node, Verdict, build
from chanalg_plugins.channels import erasure
from chanalg_plugins.orders.distances import wasserstein_from_spreads
from chanalg_plugins.theorems.model import Model, weighted_sum

_ERASURES = (Fraction(9999, 10000), Fraction(99, 100), Fraction(9, 10), Fraction(1, 2))


def with_erasure_survey(f: Node, erased: Fraction) -> Node:
    survey = build.call(erasure, f.q, erased)
    return build.map_of(f.q, lambda channel: build.star(build.apply(f, channel), survey))


def _gap(evaluator: Evaluator, upper: Node, lower: Node, subject: str, **tried: str) -> Verdict:
    """Whether a channel and a degradation of it agree. For such a pair the gap in χ² controls W₂."""
    tolerance = evaluator.settings.tolerance(upper.q)
    names = ("C", "chi2", "Z") if upper.symmetric and lower.symmetric else ("C", "chi2")
    above, below = evaluator.measures(upper, names), evaluator.measures(lower, names)
    gaps = {name: weighted_sum([(1, above[name]), (-1, below[name])]) for name in names}
    name, gap = max(gaps.items(), key=lambda item: abs(item[1].value) - item[1].error)
    apart = abs(gap.value) > tolerance + gap.error
    value = False if apart else True if min(g.error for g in gaps.values()) <= 4 * tolerance else None
    outcome = {True: "agree", False: "differ", None: "are not known well enough to compare"}[value]
    reason = f"{subject} {outcome}: the gap in {name} is {gap.text.lstrip('-')}"
    distance = wasserstein_from_spreads(evaluator, above["chi2"], below["chi2"], ordered=True)
    witness = {**tried, "tolerance": tolerance, "gaps": gaps, "W2": distance}
    margin = tolerance + gap.error - abs(gap.value)
    return Verdict(value, f"{reason}, and the tolerance is {tolerance:g}", upper.q, margin, witness)


def _two_starts(evaluator: Evaluator, f: Node, start: Node, survey: str | None = None) -> Verdict:
    subject = f"{f'with the survey {survey}, ' if survey else ''}the limits from Id and from {start.args[0]}"
    tried = {"start": start.args[0]} | ({"survey": survey} if survey else {})
    return _gap(evaluator, build.fix(f, build.identity(f.q)), build.fix(f, start), subject, **tried)


def stable(evaluator: Evaluator, f: Node) -> Verdict:
    return _two_starts(evaluator, f, evaluator.weak_start(f))


def irrelevant(evaluator: Evaluator, f: Node) -> Verdict:
    trivial, model = build.trivial(f.q), Model.find(f)
    if not build.keeps_trivial(f):
        named = model and model.survey.op == "source"
        return _two_starts(evaluator, f, trivial, model.survey.args[0] if model and named else "of the map")
    verdicts = {}
    for erased in _ERASURES:
        name = f"EC({build.spell(erased)})"
        verdicts[name] = verdict = _two_starts(evaluator, with_erasure_survey(f, erased), trivial, name)
        if verdict.value is False:
            return verdict
    if model and model.tree and model.snr < 1:
        limit = _gap(evaluator, build.fix(f, build.identity(f.q)), trivial, "the limit from Id and Trivial")
        if limit.value is False:
            reason = (
                f"Theorem 2: it fails for surveys weaker than those tried, since dλ² < 1 and {limit.reason}"
            )
            return evolve(limit, reason=reason, witness={"surveys": list(verdicts), **limit.witness})
    worst = min(verdicts.values(), key=lambda verdict: (verdict.value is not None, verdict.margin))
    reason = f"of the surveys {', '.join(verdicts)}, the worst: {worst.reason}"
    return evolve(worst, reason=reason, witness={"surveys": list(verdicts), **worst.witness})


def robust(evaluator: Evaluator, f: Node) -> Verdict:
    if not build.keeps_trivial(f):
        raise ArgumentError(
            "robust reconstruction is a question about a map with no survey",
            hint="irrelevant(f) asks about this one",
        )
    start, model = evaluator.weak_start(f), Model.find(f)
    subject = f"the limit from {start.args[0]} and Trivial"
    same = _gap(evaluator, build.fix(f, start), build.trivial(f.q), subject, start=start.args[0])
    value = None if same.value is None else not same.value
    if not (model and model.tree):
        return evolve(same, value=value, margin=same.margin and -same.margin)
    margin, reason = float(model.snr - 1), same.reason
    if margin > 0 and not value:
        value, reason = True, f"dλ² > 1, so the limit is not trivial (Proposition 30), though {reason}"
    elif margin < 0 and value is not False:
        value, reason = False, f"dλ² < 1, so a weaker start dies out (Lemmas 19 and 20), though {reason}"
    return evolve(same, value=value, reason=reason, margin=margin)
