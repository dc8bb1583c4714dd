"""The most that a channel keeps of a χ² divergence from the prior: its maximal correlation, squared."""

from __future__ import annotations

import numpy as np
from attrs import evolve

from chanalg.api import Evaluator, Node, Number, Unsupported
from chanalg_plugins.measures.derivatives import Information


def maximal_correlation(evaluator: Evaluator, channel: Node) -> Number:
    """The largest eigenvalue of √p·G·√p, whose trace is chi2. An error moves it by its norm at most."""
    q, settings = channel.q, evaluator.settings
    if q == 2 or (channel.symmetric and not settings.prior):  # all q − 1 eigenvalues are equal
        return evaluator.measure("chi2", channel) / (q - 1)
    information = Information(evaluator, channel)
    if settings.bounds and not information.atoms:
        raise Unsupported(
            "no engine can bound the contraction of an asymmetric channel that has no list of atoms"
        )
    prior = np.array(settings.prior or [1 / q] * q, float)
    curvature, scales = information.curvature(prior, settings.tolerance(q)), np.sqrt(np.outer(prior, prior))
    value = np.linalg.eigvalsh(scales * curvature.values)[-1].clip(0, 1)
    number = Number(value, np.linalg.norm(scales * curvature.errors), curvature.method, q)
    return (
        evolve(number, lower=max(value - number.error, 0), upper=value + number.error)
        if settings.bounds
        else number
    )
