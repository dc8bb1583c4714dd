"""Read λ, the offspring law and the survey from a belief-propagation map, however it was written."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from chanalg.api import (
    ArgumentError,
    ComputeError,
    Count,
    Evaluator,
    Law,
    Node,
    Number,
    Real,
    build,
    walk,
)
from chanalg.api.engines import Arrivals, Compose, Operate, Power
from chanalg.api.toolkit import fixes_trivial
from chanalg_plugins.thresholds.parts import split_survey
from chanalg_plugins.thresholds.ratios import ratio_of

_FORMULA_ULPS = 1000  # budget: the rounding of a closed formula


class Model(NamedTuple):
    """The map (M ∘ Potts(strength))^★offspring ★ survey."""

    q: int
    strength: Real
    offspring: Law
    survey: Node

    @classmethod
    def find(cls, f: Node) -> Model | None:
        variable, *others = build.as_map(f).variables
        if others:
            return None
        moving, survey = split_survey(build.as_map(f).body)
        if not moving:  # λ = 0 or d = 0; or else the survey is Id, and the graph keeps no trace of the tree
            return None if survey == build.identity(f.q) else cls(f.q, Fraction(0), Count(0), survey)
        if len(set(moving)) > 1:
            return None
        looks = moving[0]
        edge, law = (looks.channel, looks.law) if isinstance(looks, Power) else (looks, Count(1))
        if len(moving) > 1:
            if not isinstance(law, Count):
                return None
            law = Count(len(moving) * law.count)
        if edge == variable:
            return cls(f.q, Fraction(1), law, survey)
        if isinstance(edge, Compose) and edge.channel == variable and edge.kernel.strength is not None:
            return cls(f.q, edge.kernel.strength, law, survey)
        return None

    @classmethod
    def of(cls, f: Node) -> Model:
        if model := cls.find(f):
            return model
        _refuse_identity(f)
        raise ArgumentError(
            "this is not a belief-propagation map of the Potts model",
            hint="write (M ∘ Potts(λ))^★offspring ★ survey, or BP(λ, offspring, survey)",
        )

    @property
    def snr(self) -> Real:
        return self.offspring.mean * self.strength**2

    @property
    def surveyed(self) -> bool:
        return self.survey != build.trivial(self.q)

    @property
    def tree(self) -> str | None:
        """Which of the paper's two trees this is, if either."""
        law = self.offspring
        if law.maximum is not None and law.maximum == law.mean:
            return "regular"
        return "Poisson" if law.poisson else None

    def majority_constant(self) -> Real:
        """c^H, equation (32)."""
        if self.snr <= 1:
            raise ArgumentError(f"c^H has a meaning only for dλ² > 1, and here dλ² = {float(self.snr):.6g}")
        return self.q / (2 + (self.q - 2) * (self.snr - 1) / (self.offspring.mean * self.strength - 1))

    def majority_bound(self) -> Real:
        """Proposition 30."""
        if not self.tree:
            raise ArgumentError(f"Proposition 30 is for regular and Poisson trees, not {self.offspring}")
        return self.majority_constant() * (self.snr - 1) / (self.offspring.mean - (self.tree == "regular"))


def _refuse_identity(f: Node) -> None:
    if build.as_map(f).bodies == (build.identity(f.q),):
        raise ArgumentError("this map always gives Id, so it has no λ or offspring law to read")


def operators(f: Node) -> list[Operate]:
    """The uses of an operator that act on a map's variable."""
    return [node for node in walk(f) if isinstance(node, Operate) and node.free]


def signal_to_noise(evaluator: Evaluator, f: Node) -> Number:
    """The Kesten–Stigum ratio of f, without its survey if it has one."""
    _refuse_identity(f)
    f = build.as_map(f)
    bodies = [build.star(build.trivial(body.q), *split_survey(body)[0]) for body in f.bodies]
    bare = build.bind(build.together(f.variables), build.together(bodies))
    if ratio := ratio_of(evaluator, bare):
        return ratio
    if fixes_trivial(bare):
        raise ComputeError("the derivative of this map at Trivial does not exist, or is too large to find")
    if any(isinstance(node, Arrivals) for node in build.moving_parts(bare)):
        raise ArgumentError(
            "the mean degrees differ, so Trivial is not fixed and there is no Kesten–Stigum ratio",
            hint="transitions finds any jump",
        )
    raise ArgumentError(
        "Trivial is not a fixed point of this map, even without the factors that do not depend on M",
        hint="leave out the survey",
    )


def known(value: Real, q: int, **details: Any) -> Number:
    """A number from a closed formula: a Fraction, or a float good to about thirteen digits."""
    if isinstance(value, Fraction):
        return Number(value, 0, "exact", q, exact=value, details=details)
    return Number(value, _FORMULA_ULPS * math.ulp(value), "exact", q, details=details)
