"""The lattice engine, as the planner sees it."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Sequence

import numpy as np

from chanalg.common.errors import NotConverged, Unsupported
from chanalg.common.memo import cached
from chanalg.common.settings import Settings
from chanalg.engines.continuation import Continuation, Probe
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.estimates import Answer
from chanalg.engines.lattice.refinement import Refinement, check_many_inputs
from chanalg.engines.lattice.rewrites import pushed_in, split_up
from chanalg.engines.lattice.workload import Workload
from chanalg.engines.protocol import Backend, Request
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Compose, Iterate, Node, Recursion, walk
from chanalg.graph.priors import hands_down_certainty
from chanalg.mathematics.distributions import Kernel
from chanalg.results import Number

_SYSTEMS_KEPT = 8  # a budget: the answers alone are kept


def _workload(root: Node, settings: Settings) -> Workload:
    work = Workload(root, settings) if root.q <= tuning.MAX_Q else None
    if work is None or work.q > tuning.MAX_Q:
        raise Unsupported(f"it works up to q = {tuning.MAX_Q}")
    return work


def _refinement(request: Request, channels: Sequence[Node]) -> Refinement:
    whole = split_up(build.together(channels))
    work = _workload(whole, request.settings)
    if work.q > tuning.MAX_Q_OF_TENSORS:
        check_many_inputs(request, work.q)
    if work.operates or not work.symmetric:
        whole = pushed_in(whole, any(measure.under_star for measure in request.measures))
        work = _workload(whole, request.settings)
    smooth = any(measure.smooth for measure in request.measures)
    # A kinked measure alone cannot use more digits than its own band gives.
    tolerance = (
        request.tolerance if smooth else max(request.tolerance / 20, tuning.SMOOTH_AIM_FOR_KINK[work.q])
    )
    return Refinement(request, build.members(whole), work, tolerance)


def _refined(refinement: Refinement, measures: Sequence[Measure], with_sizes: bool) -> list[list[Answer]]:
    """Where certainty is handed down, so is what errs below the lowest node, and it may grow.

    Then the runs either agree closely or say nothing, and an orbit that does not rest may be their own.
    """
    recursions = (node for node in walk(build.together(refinement.channels)) if isinstance(node, Recursion))
    if refinement.work.symmetric or not any(map(hands_down_certainty, {node.map for node in recursions})):
        return refinement.refine(measures, with_sizes)
    refinement.tolerance = min(refinement.tolerance, tuning.CLOSE_AGREEMENT / 10)
    with contextlib.suppress(NotConverged):
        rows = refinement.refine(measures, with_sizes)
        if all(any(not error > tuning.CLOSE_AGREEMENT for _, error in row) for row in rows):
            return rows
    raise Unsupported("its kernel hands down nearly certain looks, which did not settle on the nodes")


def _measure_each(request: Request, channels: Sequence[Node]) -> list[list[Number]]:
    refinement = _refinement(request, channels)
    smooth = [measure for measure in request.measures if measure.smooth]
    kinked = [measure for measure in request.measures if not measure.smooth]
    with np.errstate(over="ignore", invalid="ignore"):
        rows = _refined(refinement, smooth, with_sizes=bool(kinked))
        if kinked:
            from chanalg.engines.lattice.kinks.widening import measure_kinked

            more = measure_kinked(refinement, kinked, [row[len(smooth) :] for row in rows])
            rows = [row[: len(smooth)] + answers for row, answers in zip(rows, more, strict=True)]
    found = (dict(zip(smooth + kinked, row, strict=True)) for row in rows)
    return [[_number(m, request.channel.q, *answers[m]) for m in request.measures] for answers in found]


@cached(_SYSTEMS_KEPT)
def _measure_members(request: Request) -> dict[Node, list[Number]]:
    """One solution of a system serves every member with the alphabet of the request's."""
    first = request.channel
    assert isinstance(first, Recursion)
    channels: list[Node] = [first.sibling(i) for i, start in enumerate(first.starts) if start.q == first.q]
    return dict(zip(channels, _measure_each(request, channels), strict=True))


def _measure(request: Request) -> list[Number]:
    channel = request.channel
    if not isinstance(channel, Recursion) or len(channel.starts) == 1:
        return _measure_each(request, [channel])[0]
    first = channel.sibling([start.q for start in channel.starts].index(channel.q))
    return _measure_members(request._replace(channel=first))[channel]


class LatticeBackend(Backend):
    def plan(self, request: Request) -> str:
        refinement = _refinement(request, [request.channel])
        finest = refinement.work.resolution(refinement.periods[-1])
        count = finest.frequency_count(refinement.work.q, refinement.work.symmetric)
        return (
            f"lattice: periods {', '.join(map(str, refinement.periods))} and more if needed; "
            f"about {count:.0f} frequencies up to {finest.band:.1f}; limits by {request.settings.solver}"
        )

    def measure(self, request: Request) -> list[Number]:
        channel = request.channel
        conical = tuple(measure for measure in request.measures if measure.conical)
        if not (conical and isinstance(channel, Compose) and (channel.kernel.strength or 0) > 0):
            return _measure(request)
        # The last noise crowds the posteriors round a kink, or hides a tiny value, so it is taken exactly.
        before = self.measure(request._replace(channel=channel.channel, measures=conical))
        numbers = {
            m: _behind_noise(m, number, channel.kernel) for m, number in zip(conical, before, strict=True)
        }
        if others := tuple(measure for measure in request.measures if not measure.conical):
            numbers |= zip(others, self.measure(request._replace(measures=others)), strict=True)
        return [numbers[measure] for measure in request.measures]

    def measure_iterates(self, request: Request, depths: Sequence[int]) -> list[list[Number]]:
        assert isinstance(request.channel, Iterate)
        f, members, channels = request.channel.map, request.channel.starts, []
        for earlier, depth in itertools.pairwise([0, *depths]):
            members = build.iterate_each(f, members, depth - earlier)
            channels.append(members[request.channel.member])
        return _measure_each(request, channels)

    def continuation(self, f: Node, probes: Sequence[Probe], settings: Settings) -> Continuation:
        from chanalg.engines.lattice.continuation import LatticeContinuation

        return LatticeContinuation(f, probes, settings)


def _behind_noise(measure: Measure, number: Number, noise: Kernel) -> Number:
    """Potts(λ) moves every posterior the share 1 − λ of its way to uniform."""
    assert noise.strength is not None
    kept, lost = float(noise.strength), float(1 - noise.strength)
    value = kept * number.value + lost * measure.extremes(noise.q)[0]
    return _number(measure, noise.q, value, kept * number.error + tuning.ROUNDING * abs(value))


def _number(measure: Measure, q: int, value: float, error: float) -> Number:
    """A monotone measure lies between its values at Trivial and at Id."""
    if not math.isfinite(value + error):
        return Number(0, math.inf, "lattice", q, measure.unit)  # the planner asks another engine
    if measure.direction:
        least, most = sorted(measure.extremes(q))
        low = max(least, tuning.TINIEST) if measure.direction < 0 and least == 0 else least
        if not least - error <= value <= most + error:
            raise Unsupported(f"its runs gave an impossible {measure.name}")
        value, error = min(max(low, value), most), max(error, tuning.TINIEST)
    return Number(value, error, "lattice", q, measure.unit)
