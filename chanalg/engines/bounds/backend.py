"""What the planner may ask of this engine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.cells import coarsen
from chanalg.engines.bounds.limits import Balanced, Proving
from chanalg.engines.bounds.looks import looks_of
from chanalg.engines.bounds.outputs import Outputs
from chanalg.engines.bounds.refinement import Refinement
from chanalg.engines.protocol import Backend, Request
from chanalg.extension.definitions import Measure
from chanalg.graph.node import (
    Compose,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
    Variable,
    walk,
)
from chanalg.mathematics.distributions import Atoms, Continuous, Real
from chanalg.results import Distribution


class BoundsBackend(Backend):
    def bound(self, request: Request) -> list[tuple[float, float]]:
        for measure in request.measures:
            if not measure.direction:
                raise Unsupported(f"{measure.name} is not monotone under degradation")
        _check(request.channel)
        additive = [
            measure
            for measure in request.measures
            if measure.under_star == "additive" and measure.direction > 0
        ]
        sides = Proving(False, additive), Proving(True, additive)
        intervals = [(-math.inf, math.inf)] * len(request.measures)

        def widest(values: Sequence[Outputs]) -> float:
            for place, measure in enumerate(request.measures):
                (low, high), (lower, upper) = intervals[place], _interval(measure, sides, values)
                intervals[place] = max(low, lower), min(high, upper)
            return max((high - low for low, high in intervals if high < math.inf), default=0)

        refinement = Refinement(request.channel, sides, widest, request.settings)
        if request.settings.tol:
            refinement.pursue(request.tolerance, tuning.INSISTENT_SECONDS * tuning.SECOND)
        else:
            refinement.pursue(request.tolerance, tuning.SECOND)
            refinement.pursue(tuning.USEFUL_WIDTH, tuning.USEFUL_SECONDS * tuning.SECOND)
        return intervals

    def is_rigorous(self, channel: Node, measure: Measure) -> bool:
        return measure.rigorous and all(map(_is_covered, walk(channel)))

    def bracket(self, channel: Node, size: int, settings: Settings) -> tuple[Atoms, Atoms]:
        _check(channel)

        def coarsened(values: Sequence[Outputs]) -> list[Outputs]:
            return [coarsen(values[0], size, False), coarsen(values[1], size, True)]

        def lattice_share(values: Sequence[Outputs]) -> float:
            """A finer lattice is of no use once it loses much less than coarsening does."""
            fine, coarse = (
                pair[1].information() - pair[0].information() for pair in (values, coarsened(values))
            )
            return fine / max(coarse, tuning.LEAST_COARSENING_LOSS)

        refinement = Refinement(channel, (Proving(False), Proving(True)), lattice_share, settings)
        lower, upper = coarsened(refinement.pursue(tuning.LATTICE_SHARE, tuning.SECOND))
        return lower.normalised().atoms(), upper.normalised().atoms()

    def distribution(self, channel: Node, settings: Settings) -> Distribution:
        _check_alphabets(channel, tuning.MAX_Q_OF_DISTRIBUTION)
        refinement = Refinement(channel, [Balanced()], lambda values: 1 / values[0].size, settings)
        (value,) = refinement.pursue(1 / tuning.DISTRIBUTION_SIZE, tuning.SECOND)
        fewer = coarsen(value, tuning.DISTRIBUTION_SIZE, False)
        return Distribution(fewer.normalised().atoms(), "lattice", False)


def _check_alphabets(channel: Node, most: int) -> None:
    if (q := max(node.q for node in walk(channel))) > most:
        raise Unsupported(
            f"its lattice has q − 1 dimensions, so it stops at q = {most}, and this has q = {q}"
        )


def _check(channel: Node) -> None:
    _check_alphabets(channel, tuning.MAX_Q)
    for node in walk(channel):
        if isinstance(node, Operate) and not node.operator.monotone:
            raise Unsupported(f"{node.operator.name} does not preserve degradation")
        data = node.data if isinstance(node, Primitive) else None
        if isinstance(node, Primitive) and isinstance(data, Continuous) and not data.one_sided(1, True):
            raise Unsupported(f"{node.label} is continuous, and its quadrature is neither above nor below it")


def _is_covered(node: Node) -> bool:
    """Whether the lemmas of docs/bounds.md allow for every rounding of this node."""
    match node:
        case Primitive():
            return node.symmetric and not isinstance(node.data, Continuous) and node.data.exact
        case Compose():
            return node.kernel.symmetric and node.kernel.exact
        case Mix():
            return all(map(_is_plain, node.weights))
        case Power():
            return _is_plain(node.law.mean) and looks_of(node.law).rigorous
    return isinstance(node, Star | Variable | Map | Recursion)


def _is_plain(number: Real) -> bool:
    return isinstance(number, Fraction) and number > tuning.LEAST_PARAMETER


def _interval(measure: Measure, sides: Sequence[Proving], values: Sequence[Outputs]) -> tuple[float, float]:
    ends = [-math.inf, math.inf]
    for side, value in zip(sides, values, strict=True):
        end = side.upgrade == (measure.direction > 0)
        if measure in side.additive:
            ends[end] = float(side.sums(value)[side.additive.index(measure)])
        else:
            ends[end] = (value if measure.infinite_at_zeros else value.filled(side.upgrade)).average(measure)[
                end
            ]
    # A monotone measure is least at Trivial or at Id. If it is 0 there, no rounding need take it below.
    least = measure.extremes(values[0].q)[measure.direction < 0]
    return max(ends[0], 0.0) if least == 0 else ends[0], ends[1]
