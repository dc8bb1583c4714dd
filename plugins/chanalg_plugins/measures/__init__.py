"""The five information measures of the paper (Definition 11 and equation 51)."""

import numpy as np

from chanalg.api import Array, Measure


@Measure.define("Pe(A: channel)", direction=-1, smooth=False, conical=True, rational=True, reported=True)
def error_probability(posteriors: Array) -> Array:
    """The probability that the best guess of a uniform input is wrong: the average of 1 − max π."""
    return np.sort(posteriors)[:, :-1].sum(axis=1)  # not 1 − max, which would lose a tiny value


@Measure.define("C(A: channel)", direction=1, unit="nats", reported=True)
def capacity(posteriors: Array) -> Array:
    """The mutual information with a uniform input: the average of log q + Σ π log π."""
    ratios = posteriors.shape[1] * posteriors
    terms = ratios * np.log(np.maximum(ratios, 1e-300)) - (ratios - 1)
    return np.einsum("ai->a", terms) / posteriors.shape[1]  # far quicker than a mean over a short axis


@Measure.define("chi2(A: channel)", direction=1, rational=True, reported=True)
def chi_squared(posteriors: Array) -> Array:
    """The χ²-capacity: the average of q·Σ π² − 1. It runs from 0 to q − 1."""
    q = posteriors.shape[1]
    return ((q * posteriors - 1) ** 2).sum(axis=1) / q


@Measure.define(
    "SKL(A: channel)", direction=1, under_star="additive", unit="nats", infinite_at_zeros=True, reported=True
)
def symmetric_kl(posteriors: Array) -> Array:
    """The symmetrised KL capacity: the average of Σ (π − 1/q)·log π. It adds under ★."""
    ratios = posteriors.shape[1] * posteriors
    with np.errstate(divide="ignore"):
        return ((ratios - 1) * np.log(ratios)).mean(axis=1)


def _hellinger(posteriors: Array) -> Array:
    q = posteriors.shape[1]
    return np.sqrt(posteriors).var(axis=1) * q * q / (q - 1)


@Measure.define(
    "Z(A: channel)",
    direction=-1,
    under_star="multiplicative",
    complement=_hellinger,
    symmetric_only=True,
    reported=True,
)
def bhattacharyya(posteriors: Array) -> Array:
    """The Bhattacharyya coefficient: the average of ((Σ √π)² − 1)/(q − 1). It multiplies under ★."""
    roots = np.sqrt(posteriors)
    pairs = (roots[:, 1:] * np.cumsum(roots, axis=1)[:, :-1]).sum(axis=1)  # over i < j, with no cancellation
    return 2 * pairs / (posteriors.shape[1] - 1)
