"""Run a graph on both sides, on finer and finer lattices, until the bounds are narrow or the effort is spent."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from chanalg.definitions import Measure
from chanalg.distributions import Atoms, Continuous
from chanalg.engines.bounds.cells import coarsen
from chanalg.engines.bounds.limits import Following, Proving
from chanalg.engines.bounds.outputs import Outputs
from chanalg.engines.protocol import Backend, Request
from chanalg.errors import Unsupported
from chanalg.graph.node import Node, walk
from chanalg.results import Distribution
from chanalg.settings import Settings

MAX_Q = 5
_MAX_Q_OF_DISTRIBUTION = 4
_DISTRIBUTION_SIZE = 30_000
_EFFORT, _INSISTENT_EFFORT = 2.5e7, 1.5e9  # in lattice points, of which about 2e7 take a second
_FIRST_POINTS = {2: 2**10, 3: 96**2, 4: 32**3, 5: 16**4}
_MOST_POINTS = 2**24
_BYTES_A_POINT = 64
_MOST_GROWTH = 16
_PADDING = 1e-13  # for rounding in the exact operations and in the final average


class BoundsBackend(Backend):
    def bound(self, request: Request) -> list[tuple[float, float]]:
        for measure in request.measures:
            if not measure.direction:
                raise Unsupported(f"{measure.name} is not monotone under degradation")
        _check(request.channel)
        additive = [measure for measure in request.measures if measure.under_star == "additive"]
        sides = Proving(False, additive), Proving(True, additive)
        intervals = [(-math.inf, math.inf)] * len(request.measures)

        def shortfall(values: Sequence[Outputs]) -> float:
            for place, measure in enumerate(request.measures):
                (low, high), (lower, upper) = intervals[place], _interval(measure, sides, values)
                intervals[place] = max(low, lower), min(high, upper)
            widths = [high - low for low, high in intervals if high < math.inf]
            return max(widths, default=0) / request.tolerance

        effort = _INSISTENT_EFFORT if request.settings.tol else _EFFORT
        _refine(request.channel, sides, shortfall, effort, request.settings)
        return intervals

    def bracket(self, channel: Node, size: int, settings: Settings) -> tuple[Atoms, Atoms]:
        _check(channel)
        sides = Proving(False), Proving(True)

        def shortfall(values: Sequence[Outputs]) -> float:
            """A finer lattice is of no use once it loses much less than coarsening does."""
            lower, upper = (value.information() for value in values)
            coarse = coarsen(values[1], size, True).information() - coarsen(values[0], size, False).information()
            return 4 * (upper - lower) / max(coarse, 1e-12)

        lower, upper = _refine(channel, sides, shortfall, _EFFORT, settings)
        return coarsen(lower, size, False).atoms(), coarsen(upper, size, True).atoms()

    def distribution(self, channel: Node, settings: Settings) -> Distribution:
        _check_alphabets(channel, _MAX_Q_OF_DISTRIBUTION)
        side = Following(False)

        def shortfall(values: Sequence[Outputs]) -> float:
            return 4 * _DISTRIBUTION_SIZE / side.points if channel.q == 2 else math.inf

        (value,) = _refine(channel, [side], shortfall, _EFFORT, settings)
        return Distribution(coarsen(value, _DISTRIBUTION_SIZE, False).atoms(), "lattice", False)


def _check_alphabets(channel: Node, most: int) -> None:
    if (q := max(node.q for node in walk(channel))) > most:
        raise Unsupported(f"its lattice has q − 1 dimensions, so it stops at q = {most}, and this has q = {q}")


def _check(channel: Node) -> None:
    _check_alphabets(channel, MAX_Q)
    for node in walk(channel):
        if node.op == "operate" and not node.data.monotone:
            raise Unsupported(f"{node.data.name} does not preserve degradation")
        if isinstance(node.data, Continuous):
            raise Unsupported(f"{node.args[0]} is continuous, and its quadrature is neither above nor below it")


def _interval(measure: Measure, sides: Sequence[Proving], values: Sequence[Outputs]) -> tuple[float, float]:
    ends = [
        side.sums(value)[side.additive.index(measure)] if measure in side.additive else value.average(measure)
        for side, value in zip(sides, values, strict=True)
    ]
    low, high = map(float, ends[:: measure.direction])
    padding = _PADDING * (1 + abs(low)) if low < math.inf else 0
    return low - padding, high + padding


def _refine(
    channel: Node,
    sides: Sequence[Proving],
    shortfall: Callable[[Sequence[Outputs]], float],
    effort: float,
    settings: Settings,
) -> list[Outputs]:
    """Each side's value on the last lattice. `shortfall` says how many times too wide they still are."""
    nodes = list(walk(channel))
    q = max(node.q for node in nodes)
    loops = max(1, sum(node.op in ("fix", "iterate") for node in nodes))
    order = 2 / (q - 1)  # the width goes as h², so as points^−order
    most = min(_MOST_POINTS, settings.memory_bytes // _BYTES_A_POINT)
    points, patience, expected = min(_FIRST_POINTS[q], most), 1e-3, math.inf
    while True:
        before = sum(side.work for side in sides)
        for side in sides:
            side.points, side.patience = points, patience
            side.allowance = (effort - before) / len(sides) / loops / (1 if before else 4)
        values = [side.run(channel) for side in sides]
        spent = sum(side.work for side in sides)
        excess = shortfall(values)
        if excess <= 1 or spent == before:
            return values
        affordable = min((effort - spent) / (spent - before), most / points)
        growth = min((1.15 * min(excess, 1e9)) ** (1 / order), affordable)
        if growth < 1.3 and growth == affordable:
            return values
        growth = max(growth, 1.3)
        growth **= 1 / math.ceil(math.log(growth, _MOST_GROWTH))
        points, patience = int(points * growth), 0.1 / (growth**order - 1)
