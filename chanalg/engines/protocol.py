"""What the planner asks of an engine, and what an engine asks of a solver."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.continuation import Continuation, Probe
from chanalg.extension.definitions import Definition, Measure
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array, Atoms
from chanalg.results import Distribution, Number


class Request(NamedTuple):
    """Average these measures over a closed channel graph, in nats, to an absolute error of `tolerance`.

    If `settings.tol` is set the user insists, and the engine may work for minutes; otherwise for about a
    second. Either way effort is counted in operations, never by the clock, and an engine that falls short
    returns its best result with its real error: an infinite one for a measure that it cannot give.
    """

    channel: Node
    measures: tuple[Measure, ...]
    tolerance: float
    settings: Settings


class Engine(Definition):
    """Decorates a function with no arguments that returns a Backend, so heavy imports wait until needed.

    The planner tries engines in order of `rank`, lowest first.
    """

    category, in_language = "engine", False
    rank: int = 100


class Backend:
    """An engine's work. Each method may raise Unsupported, quickly and before it takes memory."""

    def plan(self, request: Request) -> str:
        """One line on how `measure` would go about it."""
        raise Unsupported("it gives no estimates")

    def measure(self, request: Request) -> list[Number]:
        raise Unsupported("it gives no estimates")

    def measure_iterates(self, request: Request, depths: Sequence[int]) -> list[list[Number]]:
        """`measure` at each of these rising depths of the request's `iterate` node, in one pass."""
        raise Unsupported("it takes one depth at a time")

    def bound(self, request: Request) -> list[tuple[float, float]]:
        """Lower and upper bounds on each monotone measure. Those that it cannot give are infinite."""
        raise Unsupported("it gives no bounds")

    def is_rigorous(self, channel: Node, measure: Measure) -> bool:
        """Whether the bounds that it has just given on this measure allow for every rounding, by proof."""
        return False

    def distribution(self, channel: Node, settings: Settings) -> Distribution:
        raise Unsupported("it gives no true π-distribution")

    def bracket(self, channel: Node, size: int, settings: Settings) -> tuple[Atoms, Atoms]:
        """A true degradation and a true upgrade of the channel, each of at most about `size` atoms."""
        raise Unsupported("it gives no degradations and upgrades")

    def continuation(self, f: Node, probes: Sequence[Probe], settings: Settings) -> Continuation:
        """The means to follow the fixed points, stable or not, of f and of maps like it."""
        raise Unsupported("it does not follow fixed points")


class Iteration(NamedTuple):
    """x ↦ step(x) from `start`, on vectors with Trivial at the origin and Id at a distance of about 1.

    The limit is wanted to within `tolerance`, in at most `budget` steps. `rate` is the factor by which steps
    shrank near the limit at a coarser resolution, if that is known. `top` is Id. A system's vector is those
    of its `members`, end to end, and each of them has that scale.
    """

    step: Callable[[Array], Array]
    start: Array
    tolerance: float
    budget: int
    rate: float | None = None
    top: Array | None = None
    members: Sequence[slice] = (slice(None),)


class Solution(NamedTuple):
    """The limit lies within `error` of `point`. Near it, steps shrink by the factor `rate`."""

    point: Array
    error: float
    rate: float
