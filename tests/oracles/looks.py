"""Gaussian(σ) and Potts(λ)^★Pois(d) at any q, by quadrature in one dimension.

In both, the q inputs have independent likelihoods: X for the true input and Y for each other one. With S
their sum, φ(t) = E exp(−tY) and u = log t,

    E log(S/X)  = ∫ E[exp(−tX)]·(1 − φ(t)^(q−1)) du,
    1 − E X/S   = ∫ E[tX·exp(−tX)]·(1 − φ(t)^(q−1)) du.

The integrands are analytic within π/2 of the real line, so the trapezoid rule errs by exp(−π²/step).
"""

import math

import numpy as np
from scipy.special import log_ndtr

from oracles.estimates import Estimate, mp, precise, rounded

STEP = 0.25  # exp(−π²/STEP) is 7e-18
TAIL = 40  # terms under exp(−TAIL) are dropped
ROUNDING = 2e-14  # a budget for sums of some thousand floats


def _smooth_measures(q, true, other):
    """C and chi2 from the laws of log X and log Y, each as values and weights."""
    (true_logs, true_weights), (other_logs, other_weights) = true, other
    first = -max(true_logs.max(), other_logs.max()) - math.log(q) - TAIL
    places = first + STEP * np.arange((math.log(TAIL) - true_logs.min() - first) // STEP + 2)[:, None]
    true_scaled = np.exp(np.minimum(places + true_logs, TAIL))
    other_scaled = np.exp(np.minimum(places + other_logs, TAIL))
    one_rival = np.minimum(-np.expm1(-other_scaled) @ other_weights, 1 - 2**-53)
    any_rival = -np.expm1((q - 1) * np.log1p(-one_rival))
    entropy = STEP * any_rival @ np.exp(-true_scaled) @ true_weights
    doubt = STEP * any_rival @ (true_scaled * np.exp(-true_scaled)) @ true_weights
    return {
        "C": Estimate(float(math.log(q) - entropy), ROUNDING * math.log(q)),
        "chi2": Estimate(float(q - 1 - q * doubt), ROUNDING * q),
    }


def gaussian(q, sigma):
    """The five measures of Gaussian(σ), for σ ≥ 0.02 or so: the work grows as 1/σ³."""
    snr, reach = float(sigma) ** -2, math.sqrt(2 * TAIL)
    spacing = min(STEP, STEP / math.sqrt(snr))  # in standard deviations, and at most STEP in the logarithm
    noise = spacing * np.arange(-(reach // spacing), reach // spacing + 1)
    weights = np.exp(-(noise**2) / 2) * spacing / math.sqrt(2 * math.pi)
    logs = math.sqrt(snr) * noise
    return _smooth_measures(q, (logs + snr, weights), (logs, weights)) | {
        "Pe": gaussian_error_probability(q, sigma),
        "SKL": rounded(precise(sigma) ** -2 * (q - 1) / q),
        "Z": rounded(mp.exp(-(precise(sigma) ** -2) / 4)),
    }


def gaussian_error_probability(q, sigma):
    """The chance that one of q − 1 standard normals passes another that has a lead of 1/σ."""
    lead, spacing = 1 / float(sigma), STEP / 5
    noise = spacing * np.arange(-(lead + TAIL) // spacing, TAIL // spacing)
    passed = -np.expm1((q - 1) * log_ndtr(noise + lead))
    value = float(passed @ np.exp(-(noise**2) / 2)) * spacing / math.sqrt(2 * math.pi)
    return Estimate(value, 1e-12 * value)


def _poisson_chances(mean, counts):
    chance = mp.exp(-mean) * mean ** counts[0] / mp.factorial(counts[0])
    for count in counts:
        yield chance
        chance *= mean / (count + 1)


def poisson(q, strength, degree):
    """The five measures of Potts(λ)^★Pois(d), for λ < 1. The work grows as √(d/q) + λ·d."""
    miss = precise((1 - strength) / q)
    hit, degree = precise(strength + (1 - strength) / q), precise(degree)
    least, most = sorted([float(degree * hit), float(degree * miss)])
    reach = math.sqrt(2 * TAIL * most) + TAIL
    counts = range(max(int(least - reach), 0), int(most + reach))
    true, other = (list(_poisson_chances(degree * chance, counts)) for chance in (hit, miss))
    log_ratio = float(mp.log(hit / miss)) if hit else -math.inf
    origin = round(least)
    logs = np.array([(count - origin) * log_ratio if count != origin else 0.0 for count in counts])
    laws = []
    for chances in (true, other):
        weights = np.array(chances, dtype=float)
        kept = weights > math.exp(-TAIL) / q
        laws.append((logs[kept], weights[kept]))
    order = slice(None, None, 1 if strength > 0 else -1)
    divergence = degree * (hit - miss) * mp.log(hit / miss) * (q - 1) / q
    return _smooth_measures(q, *laws) | {
        "Pe": _plurality_error(q, true[order], other[order]),
        "SKL": rounded(divergence),
        "Z": rounded(mp.exp(-degree * (mp.sqrt(hit) - mp.sqrt(miss)) ** 2)),
    }


def _plurality_error(q, true, other):
    """Pe from the chances of each count, from the least convincing count up. Ties are broken at random."""
    below, wrong = mp.mpf(0), mp.mpf(0)
    rivals = mp.fsum(other)
    for true_chance, other_chance in zip(true, other, strict=True):
        tied = other_chance / rivals
        wins = ((below + tied) ** q - below**q) / (q * tied) if tied > 1e-50 else below ** (q - 1)
        wrong += true_chance * (1 - wins)
        below += tied
    value, error = rounded(wrong)
    dropped = abs(1 - mp.fsum(true)) + q * abs(1 - rivals)
    return Estimate(value, error + float(dropped) + 1e-45)
