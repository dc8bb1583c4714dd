"""The input's entropy, Shannon's capacity and Sibson's information. The work is imported when needed."""

import numpy as np

from chanalg.api import ArgumentError, Array, Evaluator, Measure, Node, Number, Query, Real, build


@Measure.define("H(A: channel)", direction=-1, unit="nats")
def entropy(posteriors: Array) -> Array:
    """The entropy of the input given the output: the average of −Σ π·log π."""
    small = np.sort(posteriors)[:, :-1]
    doubt = small.sum(axis=1)  # not 1 − max, which would lose a tiny value
    return -(small * np.log(np.maximum(small, 1e-300))).sum(axis=1) - (1 - doubt) * np.log1p(-doubt)


@Query.define("capacity(A: channel) -> number")
def shannon_capacity(evaluator: Evaluator, q: int, channel: Node) -> Number:
    """Shannon's capacity, the largest C over all priors, and the prior that reaches it."""
    from chanalg_plugins.measures import shannon

    return shannon.capacity(evaluator.using(prior=None), channel)


@Query.define("renyi(A: channel, α: number) -> number")
def renyi(evaluator: Evaluator, q: int, channel: Node, order: Real) -> Number:
    """Sibson's information of order α > 0: α/(α − 1)·log Σ_y (Σ_x p_x·W(y|x)^α)^(1/α). At α = 1 it is C."""
    if not order > 0:
        raise ArgumentError(f"α must be above 0, not {build.spell(order)}", 1)
    from chanalg_plugins.measures import sibson

    return (
        evaluator.measure("C", channel)
        if float(order) == 1
        else sibson.information(evaluator, channel, order)
    )
