"""Measures under a prior, as measures under the uniform one, which is all that an engine knows.

Under the prior p, an output whose uniform posterior is π has q·⟨p, π⟩ times its weight, and the posterior
p·π/⟨p, π⟩. That makes a measure another function of π.

It also moves a kink away from the ties, and spoils a product under ★. Such a measure F is instead read after
one more look P, which gives one output with chance p_x/max p and otherwise reveals x. If F is c at Id,

    F(W, under p) − c = q·max p·(F(W ★ P) − c).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial

import numpy as np
from attrs import evolve

from chanalg.common.memo import cached
from chanalg.engines.protocol import Request
from chanalg.evaluation import planner
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Map, Node, Recursion, walk
from chanalg.graph.priors import keeps_prior, kept_prior
from chanalg.mathematics.distributions import Array, Kernel, Real, real_array
from chanalg.mathematics.permutations import mean_over_orders
from chanalg.mathematics.priors import Prior, reweighted
from chanalg.results import Number
from chanalg.results.arithmetic import calculate, combine, constant

_MOST_AVERAGED_Q = 5  # a budget: up to here, q! values of a measure cost less than an asymmetric channel
_RARE = 1e-3  # a budget: under a smaller chance a measure bends where a coarse lattice has no nodes
_SHORT_FRACTION = 10_000  # a budget: the largest denominator that is shown


def measures(request: Request, compute: Callable[[Request], list[Number]]) -> list[Number]:
    """The request's measures under the prior in its settings. `compute` knows only the uniform one."""
    prior, channel, wanted = request.settings.prior, request.channel, request.measures
    if prior is None and all(measure.symmetric for measure in request.measures):
        return compute(request)
    build.check_prior(prior, channel.q)
    request = request._replace(settings=evolve(request.settings, prior=None))
    numbers: dict[Measure, Number] = {}
    if prior and (looked := tuple(measure for measure in wanted if _needs_a_look(measure, request, prior))):
        found = _after_a_look(request._replace(measures=looked), prior, compute)
        numbers.update(zip(looked, found, strict=True))
    if rest := [measure for measure in wanted if measure not in numbers]:
        numbers.update(zip(rest, compute(_reweighted(request, rest, prior)), strict=True))
    return [numbers[measure] for measure in wanted]


def _reweighted(request: Request, measures: Sequence[Measure], prior: Prior) -> Request:
    channel, variants = request.channel, tuple(under_prior(measure, prior) for measure in measures)
    if channel.symmetric and channel.q <= _MOST_AVERAGED_Q:
        return request._replace(measures=tuple(map(_symmetrised, variants)))
    return request._replace(channel=build.unfolded(channel), measures=variants)


def _needs_a_look(measure: Measure, request: Request, prior: Prior) -> bool:
    q = request.channel.q
    if not measure.symmetric or measure.uses_prior or not math.isfinite(measure.extremes(q)[1]):
        return False
    if measure.under_star == "multiplicative":
        return True
    if measure.smooth:
        return False
    # Atoms do not mind where a kink lies, and the look would make q + 1 times as many.
    return q <= _MOST_AVERAGED_Q or not planner.is_listed(_reweighted(request, [measure], prior))


def _after_a_look(
    request: Request, prior: tuple[Real, ...], compute: Callable[[Request], list[Number]]
) -> Iterator[Number]:
    q, largest = len(prior), max(prior)
    kept = [calculate("/", chance, largest) for chance in prior]
    rows = [
        [chance, *(calculate("-", Fraction(1), chance) * (x == y) for y in range(q))]
        for x, chance in enumerate(kept)
    ]
    look = build.source(Kernel.from_matrix(rows), "prior")
    scale = calculate("*", Fraction(q), largest)
    asked = request._replace(
        channel=build.star(request.channel, look), tolerance=request.tolerance / float(scale)
    )
    for measure, number in zip(request.measures, compute(asked), strict=True):
        scaled = combine("*", [constant(scale), number])
        vertex = real_array(np.eye(1, q, dtype=int).tolist())
        if at_id := measure.function(vertex if measure.rational else vertex.astype(float))[0]:
            offset = combine("*", [constant(at_id), constant(calculate("-", Fraction(1), scale))])
            scaled = combine("+", [scaled, offset])
        yield scaled


@cached(64)
def under_prior(measure: Measure, prior: Prior) -> Measure:
    """The function of uniform posteriors whose average is the measure under this prior."""
    if prior is None:
        return measure
    chances = real_array(prior)

    def function(rows: Array) -> Array:
        # An engine may carry it through another alphabet, where it is not read.
        if rows.shape[1] != len(prior):
            return np.full(len(rows), np.nan)
        factors, posteriors = reweighted(rows, prior)
        given = {"prior": chances.astype(rows.dtype)} if measure.uses_prior else {}
        return factors * measure.function(posteriors, **given)

    return measure.variant(
        function=function,
        symmetric=False,
        conical=False,
        rigorous=False,
        tuned=measure.tuned and min(prior) > _RARE,
        complement=None,
        rational=measure.rational and chances.dtype == object,
        under_star="additive" if measure.under_star == "additive" and measure.uses_prior else None,
    )


@cached(64)
def _symmetrised(measure: Measure) -> Measure:
    """Its mean over the orders of π, which has the same average on a symmetric channel."""
    if measure.symmetric:
        return measure
    return measure.variant(function=partial(mean_over_orders, measure.function), symmetric=True)


def notes(node: Node, prior: Prior) -> tuple[str, ...]:
    """What a report must say of the maps in a graph whose kernels do not keep the prior."""
    if prior is None and node.symmetric:
        return ()
    maps = [node] if isinstance(node, Map) else [n.map for n in walk(node) if isinstance(n, Recursion)]
    found = (_note(f, prior) for f in dict.fromkeys(maps) if f.q == node.q and not keeps_prior(f, prior))
    return tuple(dict.fromkeys(found))


def _note(f: Map, prior: Prior) -> str:
    kept = kept_prior(f)
    start = f"The map does not keep {'this' if prior else 'the uniform'} prior"
    if kept is None:
        return f"{start}, nor one other in which every input occurs."
    return f"{start}. It keeps prior = [{', '.join(map(_chance, kept))}]."


def _chance(value: float) -> str:
    short = Fraction(value).limit_denominator(_SHORT_FRACTION)
    return build.spell(short) if math.isclose(short, value, rel_tol=1e-13) else f"{value:.15g}"
