"""Give each piece of work to the first engine that accepts it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from chanalg.engines.protocol import Backend, Engine, Request
from chanalg.errors import Unsupported
from chanalg.registry import registry
from chanalg.results import Number

T = TypeVar("T")


def delegate(work: Callable[[Backend], T], what: str, only: str | None = None) -> T:
    """work(backend) on the engine named `only`, or else on the best engine that does not decline."""
    engines = [registry().get(only, Engine)] if only else registry().all(Engine)
    refusals = []
    for engine in sorted(engines, key=lambda engine: engine.rank):
        try:
            return work(engine.function())
        except Unsupported as refusal:
            refusals.append(f"\n  {engine.name}: {refusal.message}")
    subject = "the chosen engine cannot" if only else "no engine can"
    raise Unsupported(f"{subject} {what}:{''.join(refusals)}")


def plan(request: Request) -> str:
    return delegate(lambda backend: backend.plan(request), "evaluate this", request.settings.engine)


def measure(request: Request) -> list[Number]:
    """The request's measures. Whether one is infinite follows from the zeros of π, on no engine's word."""
    channel = request.channel
    infinite = [measure for measure in request.measures if measure.infinite_at_zeros]
    if infinite:
        from chanalg.engines.zeros import has_zeros

        infinite = infinite if has_zeros(channel) else []
    finite = request._replace(measures=tuple(m for m in request.measures if m not in infinite))
    numbers = {m: Number(math.inf, 0, "exact", channel.q, m.unit) for m in infinite}
    if finite.measures:
        found = delegate(lambda backend: backend.measure(finite), "evaluate this", request.settings.engine)
        numbers.update(zip(finite.measures, found, strict=True))
    return [numbers[measure] for measure in request.measures]
