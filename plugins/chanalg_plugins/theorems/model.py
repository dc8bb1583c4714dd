"""Read λ, the offspring law and the survey from a belief-propagation map, however it was written."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, NamedTuple

from chanalg.api import ArgumentError, Count, Law, Node, Number, Real, build, least_certain


class Model(NamedTuple):
    """The map (M ∘ Potts(strength))^★offspring ★ survey."""

    q: int
    strength: Real
    offspring: Law
    survey: Node

    @classmethod
    def find(cls, f: Node) -> Model | None:
        parameter, body = f.args
        moving: list[Node] = []
        fixed, pending = [build.trivial(f.q)], [body]
        while pending:
            node = pending.pop()
            if node.op == "star":
                pending += node.children
            else:
                (moving if parameter in node.free else fixed).append(node)
        survey = build.star(*fixed)
        if not moving:  # λ = 0 or d = 0; or else the survey is Id, and the graph keeps no trace of the tree
            return None if survey == build.identity(f.q) else cls(f.q, Fraction(0), Count(0), survey)
        if len(set(moving)) > 1:
            return None
        edge, law = moving[0].args if moving[0].op == "power" else (moving[0], Count(1))
        if len(moving) > 1:
            if not isinstance(law, Count):
                return None
            law = Count(len(moving) * law.count)
        if edge == parameter:
            return cls(f.q, Fraction(1), law, survey)
        if edge.op == "compose" and edge.args[0] == parameter and edge.args[1].symmetric:
            return cls(f.q, edge.args[1].strength, law, survey)
        return None

    @classmethod
    def of(cls, f: Node) -> Model:
        if model := cls.find(f):
            return model
        if f.args[1] == build.identity(f.q):
            raise ArgumentError("this map always gives Id, so it has no λ or offspring law to read")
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
        return "Poisson" if repr(law).startswith("Pois(") else None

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


def known(value: Real, q: int, **details: Any) -> Number:
    """A number from a closed formula: a Fraction, or a float good to about thirteen digits."""
    if isinstance(value, Fraction):
        return Number(value, 0, "exact", q, exact=value, details=details)
    return Number(value, 1000 * math.ulp(value), "exact", q, details=details)


def weighted_sum(terms: list[tuple[float, Number]]) -> Number:
    """Σ factor·number, for values of one measure."""
    method = least_certain(number.method for _, number in terms)
    value = sum(factor * number.value for factor, number in terms)
    error = sum(abs(factor) * (number.error + 1e-15 * abs(number.value)) for factor, number in terms)
    return Number(value, error, method, terms[0][1].q, terms[0][1].unit)
