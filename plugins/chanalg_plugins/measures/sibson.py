"""Sibson's information of order α. With n = (Σ p·(π/p)^α)^(1/α), it is log(E n)/ρ, for ρ = 1 − 1/α."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from attrs import evolve

from chanalg.api import Array, Atoms, ComputeError, Evaluator, Measure, Node, Number, Real
from chanalg.api.toolkit import atoms_under

_LEAST_OFFSET_ORDER = 0.5  # derived: from here up E n ≥ min p, so that E (n − 1) loses few digits of it
_NEAR_ONE = 0.5  # derived: within this of 1, no power α − 1 of a float overflows
_SMOOTH_ORDERS = (
    0.5,
    4,
)  # fitted, against exact atoms: below, π^α is steeper than Z at 0; above, n is nearly a max
_ROUNDINGS = 8  # derived: for each term of the two sums
_SAFETY = 0.5  # a budget: the share of the tolerance at which a second try aims


def _log_mean_exp(exponents: Array, chances: Array) -> Array:
    """With all its digits, whether the mean is near 1 or, as under a tiny prior, near 0."""
    excess = (chances * np.expm1(exponents)).sum(axis=1)
    logs, is_small = np.log1p(np.maximum(excess, -0.5)), excess < -0.5
    logs[is_small] = np.log((chances * np.exp(exponents))[is_small].sum(axis=1))
    return logs


def _log_norm(posteriors: Array, order: float, prior: Array | None) -> Array:
    prior = np.full(posteriors.shape[1], 1 / posteriors.shape[1]) if prior is None else prior
    ratios = posteriors / prior
    if abs(order - 1) <= _NEAR_ONE:  # Σ p·r^α = Σ π·r^(α − 1), which keeps the digits of α − 1
        return _log_mean_exp((order - 1) * np.log(np.where(ratios > 0, ratios, 1)), posteriors) / order
    largest = ratios.max(axis=1)
    with np.errstate(divide="ignore"):
        return np.log(largest) + _log_mean_exp(order * np.log(ratios / largest[:, None]), prior) / order


def _is_smooth(order: Real) -> bool:
    return _SMOOTH_ORDERS[0] <= order <= _SMOOTH_ORDERS[1]


@Measure.define("renyi(A: channel, α: number)", direction=-1, smooth=_is_smooth, uses_prior=True)
def _norm(posteriors: Array, order: Real, prior: Array | None = None) -> Array:
    return np.exp(_log_norm(posteriors, float(order), prior))


@Measure.define("renyi(A: channel, α: number)", direction=1, smooth=_is_smooth, uses_prior=True)
def _offset_norm(posteriors: Array, order: Real, prior: Array | None = None) -> Array:
    """(n − 1)/ρ, which tends to C's function as α tends to 1."""
    alpha = float(order)
    return np.expm1(_log_norm(posteriors, alpha, prior)) * alpha / (alpha - 1)


def _of_atoms(atoms: Atoms, order: float, prior: Sequence[Real] | None) -> Number:
    """In logarithms, since at a small α the mean of n may be far below what an engine resolves."""
    logs = np.log(atoms.weights) + _log_norm(
        atoms.posteriors, order, np.array(prior, float) if prior else None
    )
    value = max(float(np.logaddexp.reduce(logs)) * order / (order - 1), 0)
    return Number(
        value, _ROUNDINGS * (len(atoms) + atoms.q) * math.ulp(value + order), "exact", atoms.q, "nats"
    )


def information(evaluator: Evaluator, channel: Node, order: Real) -> Number:
    is_offset, rho = order >= _LEAST_OFFSET_ORDER, (float(order) - 1) / float(order)
    measure = (_offset_norm if is_offset else _norm).given(order)

    atoms = (
        None
        if is_offset or evaluator.settings.bounds or evaluator.settings.engine
        else evaluator.exact_atoms(channel)
    )
    if atoms and atoms.exact:
        return _of_atoms(
            atoms_under(atoms, evaluator.settings.prior).floats(), float(order), evaluator.settings.prior
        )

    def of_mean(mean: float) -> float:
        if (1 + rho * mean if is_offset else mean) <= 0:
            return math.inf
        return max((math.log1p(rho * mean) if is_offset else math.log(mean)) / rho, 0)

    def attempt(tolerance: float) -> Number:
        mean = evaluator.measure(measure, channel, tolerance)
        value, *ends = (of_mean(mean.value + side * mean.error) for side in (0, -1, 1))
        if math.inf in ends:
            raise ComputeError(
                "at so small an α the average is lost in its error", hint="raise α, or lower --tol"
            )
        error = max(abs(end - value) for end in ends) + 4 * math.ulp(value)
        number = Number(value, error, mean.method, channel.q, "nats")
        if mean.lower is None or mean.upper is None:
            return number
        lower, upper = sorted([of_mean(mean.lower), of_mean(mean.upper)])
        return evolve(number, lower=max(lower - 4 * math.ulp(lower), 0), upper=upper + 4 * math.ulp(upper))

    wanted = evaluator.settings.tolerance(channel.q)
    number = attempt(wanted)
    if evaluator.settings.tol and number.error > wanted and number.method != "exact":
        return min(number, attempt(_SAFETY * wanted**2 / number.error), key=lambda found: found.error)
    return number
