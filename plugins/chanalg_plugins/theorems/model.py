"""Read λ, the offspring law and the survey from a belief-propagation map, however it was written."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from chanalg.api import (
    ArgumentError,
    ComputeError,
    Count,
    Law,
    Node,
    Number,
    Real,
    build,
    least_certain,
    walk,
)
from chanalg.api.engines import Compose, Operate, Power, Star
from chanalg.api.toolkit import fixes_trivial, kesten_stigum_ratio

_FORMULA_ULPS = 1000  # budget: the rounding of a closed formula
_SUM_ROUNDING = 1e-15  # derived: a few ulps, for a product and a short sum


class Model(NamedTuple):
    """The map (M ∘ Potts(strength))^★offspring ★ survey."""

    q: int
    strength: Real
    offspring: Law
    survey: Node

    @classmethod
    def find(cls, f: Node) -> Model | None:
        variable = build.as_map(f).variable
        moving, survey = split_survey(f)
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
    if build.as_map(f).body == build.identity(f.q):
        raise ArgumentError("this map always gives Id, so it has no λ or offspring law to read")


def operators(f: Node) -> list[Operate]:
    """The uses of an operator that act on a map's variable."""
    return [node for node in walk(f) if isinstance(node, Operate) and node.free]


def split_survey(f: Node) -> tuple[list[Node], Node]:
    """The factors of f's outermost ★ that depend on its variable, and the ★ of the others."""
    f = build.as_map(f)
    moving: list[Node] = []
    fixed: list[Node] = [build.trivial(f.q)]
    pending = [f.body]
    while pending:
        node = pending.pop()
        if isinstance(node, Star):
            pending += node.children
        else:
            (moving if f.variable in node.free else fixed).append(node)
    return moving, build.star(*fixed)


def signal_to_noise(f: Node) -> Number:
    """The Kesten–Stigum ratio of f, without its survey if it has one."""
    _refuse_identity(f)
    bare = build.bind(build.as_map(f).variable, build.star(build.trivial(f.q), *split_survey(f)[0]))
    if ratio := kesten_stigum_ratio(bare):
        return ratio
    if fixes_trivial(bare):
        raise ComputeError("the derivative of this map at Trivial does not exist, or is too large to find")
    raise ArgumentError(
        "Trivial is not a fixed point of this map, even without the factors that do not depend on M",
        hint="leave out the survey",
    )


def known(value: Real, q: int, **details: Any) -> Number:
    """A number from a closed formula: a Fraction, or a float good to about thirteen digits."""
    if isinstance(value, Fraction):
        return Number(value, 0, "exact", q, exact=value, details=details)
    return Number(value, _FORMULA_ULPS * math.ulp(value), "exact", q, details=details)


def weighted_sum(terms: list[tuple[float, Number]]) -> Number:
    """Σ factor·number, for values of one measure."""
    method = least_certain(number.method for _, number in terms)
    value = sum(factor * number.value for factor, number in terms)
    error = sum(abs(factor) * (number.error + _SUM_ROUNDING * abs(number.value)) for factor, number in terms)
    return Number(value, error, method, terms[0][1].q, terms[0][1].unit)
