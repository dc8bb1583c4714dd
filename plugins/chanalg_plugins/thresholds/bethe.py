"""The Bethe functional of a map. It is stationary at the fixed points, and the one where it is largest rules.

Take a vertex with d looks L on average, and let F be all that it sees. With C under the map's own prior,

    Φ(M) = d·(C(M ★ L) + C(L̄) − C(M ★ L̄)) − C(F),     where L̄ = ∫₀¹ L(t·M + (1 − t)·Trivial) dt.

It is the information that the messages around a vertex share, plus that around a factor, less that between
the two messages of an edge. L̄ gives the factor's part, since it adds the factor's variables one by one in a
random order. For an edge L̄ is half of L, so Φ = (d/2)·(C(M ★ L) + C(L) − C(M)) − C(F).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chanalg.api import Evaluator, Measure, Node, Number, Settings, build, least_certain, registry
from chanalg.api.engines import Map, Term, cached
from chanalg.api.toolkit import undamped, under_prior
from chanalg_plugins.thresholds.ensembles import Look, Prior, at_vertices, vertices_of

_SUM_ROUNDING = 1e-14  # a budget: of a weight or a prior, which come from short sums and products


class Information(NamedTuple):
    """C of a graph on the map's variables, under a prior."""

    channel: Node
    prior: Prior


@cached(16)
def _functional(f: Map, preferred: tuple[float, ...] | None) -> dict[Information, float]:
    f, meanings = at_vertices(f)
    weights: dict[Information, float] = defaultdict(float)

    def add(weight: float, channel: Node, prior: Prior) -> None:
        weights[Information(build.substitute_each(channel, meanings), prior)] += weight

    for kind in vertices_of(f, None if f.symmetric else preferred):
        for seen, chance in kind.posteriors.items():
            add(-kind.share * chance, seen, kind.prior)
        for look in kind.looks:
            ends = look.rates * (kind.prior or 1 / look.answer.q)  # an edge favours the inputs that have many
            prior = tuple((ends / ends.sum()).tolist()) if np.ptp(look.rates) else kind.prior
            for weight, channel in _around_a_look(f, look):
                add(kind.share * float(ends.sum()) * weight, channel, prior)
    return weights


def _around_a_look(f: Map, look: Look) -> Iterator[tuple[float, Node]]:
    variable = look.answer
    readings, joined = {len(branch.members) for branch in look.branches}, build.star(variable, look.channel)
    if readings == {1}:
        yield from ((1 / 2, joined), (1 / 2, look.channel), (-1 / 2, variable))
        return
    # The integrand is a polynomial whose degree is the most readings, so Gauss's rule is exact.
    nodes, weights = np.polynomial.legendre.leggauss(max(readings) // 2 + 1)
    thinned = [
        {v: build.mix([kept, 1 - kept], [v, build.trivial(v.q)]) for v in f.variables}
        for kept in map(Fraction, ((1 + nodes) / 2).tolist())
    ]
    mean = build.mix((weights / 2).tolist(), [build.substitute_each(look.channel, each) for each in thinned])
    yield from ((1, joined), (1, mean), (-1, build.star(variable, mean)))


def functional(f: Node, settings: Settings) -> dict[Information, float]:
    """Φ, as weights on informations. Raises ArgumentError if f has none."""
    return _functional(undamped(build.as_map(f)), settings.prior and tuple(map(float, settings.prior)))


def terms(f: Node, settings: Settings) -> list[Term]:
    """Φ, for an engine to read from a held map."""
    capacity = registry().get("C", Measure)
    found = functional(f, settings).items()
    return [Term(weight, under_prior(capacity, prior), channel) for (channel, prior), weight in found]


def value(evaluator: Evaluator, f: Node, channel: Node, tolerance: float | None = None) -> Number:
    """Φ at a channel, or at a tuple of them."""
    weights, variables = functional(f, evaluator.settings), undamped(build.as_map(f)).variables
    given = dict(zip(variables, build.arguments_of(f, build.members(channel)), strict=True))
    each = (tolerance or evaluator.settings.tolerance(f.q)) / max(sum(map(abs, weights.values())), 1)
    parts = [(weight, build.substitute_each(part, given), prior) for (part, prior), weight in weights.items()]
    numbers = [
        (weight, evaluator.using(prior=prior).measure("C", part, each))
        for weight, part, prior in parts
        if part != build.trivial(part.q)
    ]
    return weighted_sum(numbers) if numbers else Number(0, 0, "exact", f.q, "nats", Fraction(0))


def weighted_sum(parts: list[tuple[float, Number]]) -> Number:
    """Σ factor·number, for values of one measure."""
    method = least_certain(number.method for _, number in parts)
    total = sum(factor * number.value for factor, number in parts)
    error = sum(abs(factor) * (number.error + _SUM_ROUNDING * abs(number.value)) for factor, number in parts)
    return Number(total, error, method, parts[0][1].q, parts[0][1].unit)
