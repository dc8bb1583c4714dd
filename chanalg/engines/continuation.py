"""What an engine supplies so that fixed points can be followed, stable or not.

An engine chooses a *strength* of channels that is 0 at Trivial, 1 at Id, linear in mixtures and lowered by
degradation. Its logit is a channel's *level*. To *hold* a map at a level is to iterate it, and to bring the
channel back to that level after each step. This has no slow or unstable mode, so it settles quickly even at a
threshold. The *growth* is what a step then adds to the level: it is 0 exactly at a fixed point. The strength
of a tuple is the mean of its members' strengths.

An engine sees one map at a time. Parameters, searches and transitions are all built on top.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from chanalg.extension.definitions import Measure
from chanalg.graph.node import Map, Node

_LEAST_STRENGTH = 1e-300
_LEAST_WEAKNESS = 1e-15  # 1 − strength, below which a float cannot tell a channel from Id


def level_of(strength: float) -> float:
    return math.log(max(strength, _LEAST_STRENGTH) / max(1 - strength, _LEAST_WEAKNESS))


def strength_at(level: float) -> float:
    return 1 / (1 + math.exp(-level))


class Estimate(NamedTuple):
    value: float
    error: float

    @property
    def sign(self) -> int:
        """0 if the error hides it."""
        return int(self.value > self.error) - int(self.value < -self.error)


class Term(NamedTuple):
    """weight·measure(channel), for a smooth measure and a channel that is built on a held map's variables."""

    weight: float
    measure: Measure
    channel: Node


Probe = Callable[[Map], Sequence[Term]]  # a number that is read from a held map: the sum of these terms


class Held(NamedTuple):
    """A map held at a level. The errors are those that the stage can tell by itself.

    `averages` gives each probe, and `eigenvalue` the spectral radius of the map's derivative.
    """

    growth: Estimate
    averages: Callable[[], Sequence[Estimate]]
    eigenvalue: Callable[[], Estimate]


class Stage(ABC):
    """An engine at one precision. Asked the same twice, it answers the same.

    `scatter` is the share of an error that varies erratically from one map or level to its neighbours. The
    rest cancels in their differences.
    """

    scatter: float

    @abstractmethod
    def hold(self, f: Node, level: float) -> Held: ...


Quantity = Callable[[Stage], Sequence[Estimate]]


class Continuation(ABC):
    """A `rough` stage to search with, and finer ones to measure what was found.

    A rough growth may be off by `bias` beyond its error. The other attributes are budgets: a search tries
    `breadth` maps across a range, and unless the user insists, seeks no growth closer than `finest`.
    """

    method: str
    rough: Stage
    bias: float
    breadth: int
    finest: float

    @abstractmethod
    def window(self, f: Node) -> tuple[float, float]:
        """Roughly, the levels of f(Trivial) and f(Id). A monotone map has its fixed points between them."""

    @abstractmethod
    def refine(self, quantity: Quantity, tolerance: float, final: bool = True) -> list[Estimate]:
        """Numbers computed from a stage, with true errors: the first within the tolerance, if affordable.

        If they are not `final`, they only guide a search, and their errors need fewer checks.
        """
