"""Shannon's capacity. At any prior p it lies between Σ p_x·D(W_x‖pW) and the largest D(W_x‖pW).

So the search for the prior, by a primal–dual interior-point method, need not be trusted.
"""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from attrs import evolve

from chanalg.api import Array, Evaluator, Node, Number
from chanalg_plugins.measures.derivatives import Averages, Information

# Budgets.
_MOST_STEPS = 100
_CENTRING = 0.1  # the share of the gap that a step aims to leave, at most
_GOOD_STEP = 0.25  # the share of the gap that a step with an old curvature may leave
_TO_BOUNDARY = 0.99  # the share of the way to a zero that a step may go
_SLOPE_SHARE = 0.4  # of the tolerance, for each slope
_ROUGH, _LEAST_SHARE = (
    1e-3,
    0.01,
)  # an engine's curvature: its tolerance, and the least q·p_x that it is taken at
_NEGLIGIBLE = 1e-12  # a chance that is shown as 0


def capacity(evaluator: Evaluator, channel: Node) -> Number:
    q = channel.q
    if channel.symmetric:
        return evolve(evaluator.measure("C", channel), details={"prior": (Fraction(1, q),) * q})
    tolerance = _SLOPE_SHARE * evaluator.settings.tolerance(q)
    prior, slopes = _best_prior(Information(evaluator.using(bounds=False), channel), tolerance)
    low, high = _enclosure(prior, slopes.values - slopes.errors, slopes.values + slopes.errors)
    details = {"prior": tuple(np.where(prior < _NEGLIGIBLE, 0, prior).tolist())}
    number = Number(
        (low + high) / 2, (high - low) / 2 + math.ulp(high), slopes.method, q, "nats", details=details
    )
    if not evaluator.settings.bounds:
        return number
    proved = Information(evaluator, channel).slopes(prior, tolerance)
    if proved.lower is not None and proved.upper is not None:
        low, high = _enclosure(prior, proved.lower, proved.upper)
    return evolve(number, lower=low, upper=high)


def _enclosure(prior: Array, lower: Array, upper: Array) -> tuple[float, float]:
    return max(float(prior @ lower), 0), min(
        float(upper.max()), math.nextafter(math.log(len(prior)), math.inf)
    )


def _gap(prior: Array, slopes: Averages) -> float:
    return float(slopes.values.max() - prior @ slopes.values)


def _best_prior(information: Information, tolerance: float) -> tuple[Array, Averages]:
    """Newton's method on slope + slack = constant and p·slack = μ, as μ falls to 0."""
    q = information.channel.q
    prior, slack, tried = np.full(q, 1 / q), None, []
    for _ in range(_MOST_STEPS):
        slopes = information.slopes(prior, tolerance)
        tried.append((prior, slopes))
        if (gap := _gap(prior, slopes)) <= slopes.errors.max():
            break
        slack = np.full(q, gap) if slack is None else slack
        # An engine's curvature costs more than its slopes, so it is kept for as long as it serves.
        if information.atoms or len(tried) == 1 or gap > _GOOD_STEP * _gap(*tried[-2]):
            gentle = prior if information.atoms else np.maximum(prior, _LEAST_SHARE / q)
            curvature = information.curvature(gentle / gentle.sum(), _ROUGH).values
        barrier = max(_CENTRING * min(prior @ slack, gap), _CENTRING * slopes.errors.min()) / q
        # In units of √p the system is well scaled, however small a chance is.
        roots = np.sqrt(prior)
        system = np.block([[np.outer(roots, roots) * curvature + np.diag(slack), roots[:, None]], [roots, 0]])
        pull = roots * (slopes.values - prior @ slopes.values + barrier / prior)
        move = roots * np.linalg.solve(system, np.r_[pull, 0])[:q]
        slack = _towards(slack, barrier / prior - slack - slack * move / prior)
        prior = _towards(prior, move)
        prior /= prior.sum()
    return min(tried, key=lambda attempt: _gap(*attempt))


def _towards(positive: Array, move: Array) -> Array:
    return positive + move * _TO_BOUNDARY / max(float((-move / positive).max()), _TO_BOUNDARY)
