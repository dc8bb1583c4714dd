"""Boundary irrelevance, stability and robust reconstruction.

Each is a claim about every weak start or every survey. Weak ones are settled by the derivative at Trivial,
and the others by following the fixed points along whole families of surveys.
"""

from __future__ import annotations

from typing import NamedTuple

from attrs import evolve

from chanalg.api import ArgumentError, Evaluator, Node, Verdict, build, walk
from chanalg.api.engines import Contract, Primitive
from chanalg.api.toolkit import fixes_trivial, linear_range
from chanalg_plugins.theorems import coexistence, coverage, surveys
from chanalg_plugins.theorems.gaps import dies_out, same_limit
from chanalg_plugins.theorems.model import Model, operators
from chanalg_plugins.thresholds.crests import WeakEnd, outlook
from chanalg_plugins.thresholds.growth import Growth
from chanalg_plugins.thresholds.parts import split_survey
from chanalg_plugins.thresholds.ratios import excess_of, ratio_of

_RATIO = "the Kesten–Stigum ratio"


def _unless_unordered(f: Node, verdict: Verdict) -> Verdict:
    """Two starts speak for those between them only if the map preserves degradation."""
    for node in operators(f):
        if verdict.value and not node.operator.monotone:
            doubt = f"{node.operator.name} is not declared monotone, so other starts may have other limits"
            return evolve(verdict, value=None, reason=f"{verdict.reason}; but {doubt}")
    return verdict


def _with_ratio(evaluator: Evaluator, f: Node, verdict: Verdict) -> Verdict:
    ratio = ratio_of(evaluator, f)
    return evolve(verdict, witness={"Kesten–Stigum ratio": ratio, **verdict.witness}) if ratio else verdict


class Fate(NamedTuple):
    """Whether weak starts grow, or None if that is not known; and why."""

    grows: bool | None
    reason: str


def _fate(evaluator: Evaluator, f: Node) -> Fate:
    """The derivative at Trivial tells it, or at a ratio of exactly 1 the next order."""
    excess, outcomes = (
        excess_of(evaluator, f),
        {True: "every weak start grows", False: "a weak start dies out"},
    )
    if excess:
        return Fate(
            excess > 0, f"{_RATIO} is {'above' if excess > 0 else 'below'} 1, so {outcomes[excess > 0]}"
        )
    if excess == 0 and (bend := WeakEnd(Growth.of(evaluator, f), 0).trend):
        return Fate(bend > 0, f"{_RATIO} is 1, and at the next order {outcomes[bend > 0]}")
    ratio = ratio_of(evaluator, f)
    cause = f"{_RATIO} is {ratio.text}" if ratio else "the map has no known derivative at Trivial"
    return Fate(None, f"{cause}, so a weak start may grow or die out")


def _identity_dies_out(evaluator: Evaluator, f: Node, fate: Fate) -> Verdict:
    """A limit's error is absolute, and may be too wide for a faint map. A growth is relative."""
    dies = dies_out(evaluator, f, build.identity(f.q))
    if dies.value is not None or fate.grows is not False:
        return dies
    if not (sign := outlook(Growth.of(evaluator, f), 0).sign):
        return dies
    shrinks = sign < 0
    found = "weakens a channel of any strength" if shrinks else "strengthens some channel"
    return Verdict(
        shrinks, f"a step {found}, so the limit from Id is {'' if shrinks else 'not '}Trivial", f.q
    )


def robust(evaluator: Evaluator, f: Node) -> Verdict:
    if not fixes_trivial(f):
        raise ArgumentError(
            "robust reconstruction is a question about a map with no survey, and with equal mean degrees",
            hint="irrelevant(f) asks about this one",
        )
    fate, excess = _fate(evaluator, f), excess_of(evaluator, f)
    verdict = Verdict(*fate, f.q, None if excess is None else float(excess))
    # Just above a ratio of 1 the limit may be too small to see, so one that may lie there stays undecided.
    if fate.grows is None and (excess == 0 or ratio_of(evaluator, f) is None):
        dies = dies_out(evaluator, f, evaluator.weak_start(f) if excess is None else build.identity(f.q))
        if dies.value:
            verdict = evolve(dies, value=False, margin=None)
    return _with_ratio(evaluator, f, verdict)


def stable(evaluator: Evaluator, f: Node) -> Verdict:
    if not fixes_trivial(f):
        return _unless_unordered(f, same_limit(evaluator, f, build.trivial(f.q)))
    fate = _fate(evaluator, f)
    if fate.grows:
        verdict = same_limit(evaluator, f, evaluator.weak_start(f))
    else:
        verdict = _identity_dies_out(evaluator, f, fate)
        if fate.grows is None and not verdict.value:  # a start that stays apart from Id still settles it
            verdict = same_limit(evaluator, f, evaluator.weak_start(f))
            verdict = evolve(verdict, value=None) if verdict.value else verdict
    return _with_ratio(
        evaluator, f, _unless_unordered(f, evolve(verdict, reason=f"{fate.reason}; {verdict.reason}"))
    )


def irrelevant(evaluator: Evaluator, f: Node) -> Verdict:
    if not fixes_trivial(f):
        survey, *others = {split_survey(body)[1] for body in build.as_map(f).bodies}
        is_one = not others and survey != build.trivial(survey.q)
        name = survey.label if is_one and isinstance(survey, Primitive) else "of the map"
        return same_limit(evaluator, f, build.trivial(f.q), name)
    return _with_ratio(evaluator, f, _under_every_survey(evaluator, f))


def _under_every_survey(evaluator: Evaluator, f: Node) -> Verdict:
    if theorem := _covering_theorem(evaluator, f):
        return Verdict(True, f"for every survey, by {theorem}", f.q)
    fate, excess = _fate(evaluator, f), excess_of(evaluator, f)
    if fate.grows:
        return coexistence.under_every_survey(evaluator, f)
    dies = _identity_dies_out(evaluator, f, fate)
    if excess and dies.value is False:
        return _theorem_2(f, float(excess), dies)
    followed = coexistence.under_every_survey(evaluator, f)
    if followed.value and not dies.value:  # the weakest surveys are in doubt
        return evolve(dies, value=None, reason=f"{fate.reason}; {dies.reason}")
    return followed


def _covering_theorem(evaluator: Evaluator, f: Node) -> str | None:
    model = Model.find(f)
    if model is None or coverage.obstacle(model):
        return None
    if model.q == 2:
        return "the theorem of Yu and Polyanskiy for two inputs"
    met = [condition for condition in coverage.listing(evaluator, model) if condition.met(numerical=True)]
    best = max(met, key=lambda condition: condition.status == coverage.PROVED, default=None)
    return best and f"{best.name}, {best.status}"


def _theorem_2(f: Node, excess: float, dies: Verdict) -> Verdict:
    """A survey of size t leads from Trivial to a size of t/(1 − ratio), if that is in the linear range.

    The limit from Id only gains by it. Only under Potts kernels must rare reveals fade as weak looks do.
    """
    is_plain = not operators(f) and not any(isinstance(node, Contract) for node in walk(f))
    family = surveys.ERASURE if f.symmetric and is_plain else surveys.POTTS
    size = linear_range(f) * -excess
    survey = family.between(size / 2, 3 * size / 2)
    reason = (
        f"as in Theorem 2, it fails with the survey {survey} and every weaker one, since {_RATIO} is below 1 "
        f"and with no survey {dies.reason}"
    )
    return evolve(dies, reason=reason, witness={"survey": survey, **dies.witness})
