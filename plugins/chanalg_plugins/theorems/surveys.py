"""Families of surveys, each running from Trivial to its strongest member."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from chanalg.api import Node, Real, build
from chanalg.api.toolkit import undamped
from chanalg_plugins.channels import erasure
from chanalg_plugins.offspring.laws import geometric
from chanalg_plugins.thresholds.growth import damping


def with_survey(f: Node, survey: Node) -> Node:
    return build.map_of(f.q, lambda channel: build.star(build.apply(f, channel), survey))


class Surveys(NamedTuple):
    """`argument(q, share)` gives the member whose χ² is that share of the strongest member's."""

    name: str
    channel: Callable[[int, Fraction], Node]
    argument: Callable[[int, Fraction], Real]

    def member(self, q: int, share: float) -> Node:
        return self.channel(q, Fraction(self.argument(q, Fraction(share))))

    def between(self, q: int, weakest: float, strongest: float) -> tuple[Node, str]:
        """The member between two shares whose argument is the shortest decimal, and how it is written."""
        low, high = sorted(Fraction(self.argument(q, Fraction(share))) for share in (weakest, strongest))
        roundings = (round((low + high) / 2, digits) for digits in itertools.count())
        argument = next(rounded for rounded in roundings if low <= rounded <= high)
        return self.channel(q, argument), f"{self.name}({build.spell(argument)})"


ERASURE = Surveys("EC", lambda q, erased: build.call(erasure, q, erased), lambda q, share: 1 - share)
POTTS = Surveys("Potts", build.potts, lambda q, share: math.sqrt(share))
NEGATIVE_POTTS = Surveys("Potts", build.potts, lambda q, share: -Fraction(math.sqrt(share)) / (q - 1))


def undamped_with_survey(f: Node, surveys: Surveys, share: float) -> Node:
    """A map with the fixed points of f ★ W, for the member W of this share.

    M = (w·M + (1 − w)·g(M)) ★ W unrolls into M = g(M) ★ W ★ W^★Geom(1 − w), which is quicker to follow.
    """
    survey = surveys.member(f.q, share)
    repeats = build.power(survey, geometric.function(1 - damping(f)))
    return with_survey(undamped(build.as_map(f)), build.star(survey, repeats))


def families(q: int) -> list[Surveys]:
    """With two inputs, Potts(−μ) is Potts(μ) with its outputs swapped."""
    return [ERASURE, POTTS] if q == 2 else [ERASURE, POTTS, NEGATIVE_POTTS]
