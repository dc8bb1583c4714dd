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
from chanalg_plugins.thresholds.parts import damping


def with_survey(f: Node, survey: Callable[[Node], Node]) -> Node:
    """f ★ survey(its variable), in each member of a system."""
    f = build.as_map(f)
    bodies = [
        build.star(body, survey(variable)) for variable, body in zip(f.variables, f.bodies, strict=True)
    ]
    return build.bind(build.together(f.variables), build.together(bodies))


class Surveys(NamedTuple):
    """`argument(share)` gives the member whose χ² is that share of the strongest member's."""

    name: str
    channel: Callable[[int, Fraction], Node]
    argument: Callable[[Fraction], Real]

    def joined_to(self, f: Node, share: float) -> Node:
        """A map with the fixed points of f ★ W, for the member W of this share.

        M = (w·M + (1 − w)·g(M)) ★ W unrolls to M = g(M) ★ W ★ W^★Geom(1 − w), which is quicker to follow.
        """
        f, argument = build.as_map(f), Fraction(self.argument(Fraction(share)))
        dampings = dict[Node, Real](zip(f.variables, damping(f), strict=True))

        def repeated(variable: Node) -> Node:
            survey = self.channel(variable.q, argument)
            return build.star(survey, build.power(survey, geometric.function(1 - dampings[variable])))

        return with_survey(undamped(f), repeated)

    def between(self, weakest: float, strongest: float) -> str:
        """The member between two shares whose argument is the shortest decimal, as it is written."""
        low, high = sorted(Fraction(self.argument(Fraction(share))) for share in (weakest, strongest))
        roundings = (round((low + high) / 2, digits) for digits in itertools.count())
        argument = next(rounded for rounded in roundings if low <= rounded <= high)
        return f"{self.name}({build.spell(argument)})"


ERASURE = Surveys("EC", lambda q, erased: build.call(erasure, q, erased), lambda share: 1 - share)
POTTS = Surveys("Potts", build.potts, math.sqrt)


def families(f: Node) -> list[Surveys]:
    """With two inputs, Potts(−μ) is Potts(μ) with its outputs swapped."""
    q = max(variable.q for variable in build.as_map(f).variables)
    negative = POTTS._replace(argument=lambda share: -Fraction(math.sqrt(share)) / (q - 1))
    return [ERASURE, POTTS] if q == 2 else [ERASURE, POTTS, negative]
