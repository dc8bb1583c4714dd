"""A Poisson number of looks whose mean d_x depends on the input, so that the count is evidence too:

log Φ_new(s) = Φ(s)·Π d_x^s_x − Σ s_x·d_x.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from chanalg.engines.lattice.values import Points, carried_less_one
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array, Real
from chanalg.mathematics.laws import LOG_ZERO

_NUDGE, _FLAT = 1e-5, 1e-3  # derived: over such a step, a flat measure's odd part is 1e-5 of its even part


def slope_and_offset(rates: Sequence[Real], exponents: Array) -> Array:
    """log Φ_new = slope·(Φ − 1) + offset, at each row of exponents.

    Rates are taken relative to the largest on the face, so that nearly equal ones keep their difference.
    """
    means, faces = np.array(rates, float), exponents != 0
    largest = np.where(faces, means, -1).argmax(axis=1)
    ratios = np.array([[float(rate / top) if top else 0 for rate in rates] for top in rates])
    excesses = np.array([[float((rate - top) / top) if top else 0 for rate in rates] for top in rates])
    with np.errstate(divide="ignore"):
        logs = np.where(ratios > 1 / 2, np.log1p(excesses), np.log(ratios))
    exponent = (exponents * np.maximum(logs, len(rates) * LOG_ZERO)[largest]).sum(axis=1)
    linear = (exponents * excesses[largest]).sum(axis=1)
    return means[largest] * np.array([np.exp(exponent), np.expm1(exponent) - linear])


def carried_terms(carried: Sequence[Measure], rates: Sequence[Real], points: Points) -> Array:
    """What each point of the look adds to the carried entries of log Φ, for a unit of its weight.

    In a short time one look arrives or none. None tells so little that a measure which is flat at the
    uniform posterior, as a symmetric one is, does not see it. Any other measure is not carried.
    """
    means = np.array(rates, float)
    likelihoods = points.posteriors * means
    totals = likelihoods.sum(axis=1, keepdims=True)
    posteriors = np.divide(likelihoods, totals, out=np.full_like(likelihoods, 1 / points.q), where=totals > 0)
    terms = carried_less_one(carried, posteriors) * totals.T
    tilt = _NUDGE * (means - means.mean()) / (np.ptp(means) or 1)
    up, down = carried_less_one(carried, (1 + np.array([tilt, -tilt])) / points.q).T
    terms[np.abs(up - down) > _FLAT * np.abs(up + down)] = np.nan
    return terms
