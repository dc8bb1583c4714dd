"""Brute force on full matrices of long doubles, with inputs as rows.

Entries are found to 100 digits and rounded once. Every later step adds or multiplies positive numbers, so
each entry keeps its relative error, and so does a tiny Pe or Z.
"""

import itertools
import math

import brute_force
import numpy as np

from oracles.estimates import Estimate, mp, precise

ROUNDING = 1000 * float(np.finfo(np.longdouble).eps)  # a budget: a thousand roundings on the way to an entry
GAUSSIAN_REACH = 9  # standard deviations, beyond which lies 1e-18 of the mass


def matrix(rows):
    return np.array([[np.longdouble(mp.nstr(precise(entry), 25)) for entry in row] for row in rows])


def potts(q, strength):
    return matrix(brute_force.potts(q, strength))


def erasure(q, erased):
    return matrix(brute_force.erasure(q, erased))


def fsc(*posterior):
    return matrix(brute_force.fsc(*posterior))


def gaussian(q, sigma, step):
    """The one-hot Gaussian channel by the trapezoid rule, with a step in standard deviations.

    Only the q − 1 directions across the simplex tell inputs apart. Smooth measures converge geometrically in
    the step; Pe does not.
    """
    directions = np.linalg.svd(np.eye(q) - 1 / q)[0][:, : q - 1]
    centres = directions / sigma
    half = math.ceil((1 / sigma + GAUSSIAN_REACH) / step)
    outputs = step * (np.indices([2 * half + 1] * (q - 1)).reshape(q - 1, -1).T - half)
    densities = np.exp(-((outputs - centres[:, None]) ** 2).sum(axis=2) / 2).astype(np.longdouble)
    return densities / densities.sum(axis=1, keepdims=True)


def mix(weights, channels):
    return brute_force.mix(matrix([weights])[0], channels)


def power(channel, count):
    """`count` looks, with one output for each multiset of single outputs."""
    multisets = list(itertools.combinations_with_replacement(range(channel.shape[1]), count))
    orderings = [
        math.factorial(count) // math.prod(math.factorial(looks.count(output)) for output in set(looks))
        for looks in multisets
    ]
    indices = np.array(multisets, dtype=int).reshape(len(multisets), count)
    return channel[:, indices].prod(axis=2) * np.array(orderings, dtype=np.longdouble)


def random_power(channel, chances):
    counts = [count for count, chance in enumerate(chances) if chance]
    return mix([chances[count] for count in counts], [power(channel, count) for count in counts])


def parity(first, second):
    """The channel from x ⊕ x′ to an output on x and an output on x′."""
    even, odd = brute_force.star(first, second), brute_force.star(first, second[::-1])
    return np.array([even.sum(axis=0), odd.sum(axis=0)]) / 2


def measures(channel):
    """All five, with Z between the first two inputs."""
    channel = channel[:, channel.any(axis=0)]
    q, weights = len(channel), channel.mean(axis=0)
    ratios = channel / weights
    logs = np.log(np.where(ratios > 0, ratios, 1))
    averaged = {"C": ratios * logs, "chi2": (ratios - 1) ** 2, "SKL": (ratios - 1) * logs}
    found = {}
    for name, terms in averaged.items():
        value = float((weights * terms.mean(axis=0)).sum())
        found[name] = Estimate(value, ROUNDING * (1 + value))
    wrong_guesses = float(np.sort(channel, axis=0)[:-1].sum() / q)
    overlap = float(np.sqrt(channel[0] * channel[1]).sum())
    found["Pe"] = Estimate(wrong_guesses, ROUNDING * wrong_guesses)
    found["Z"] = Estimate(overlap, ROUNDING * overlap)
    return found if channel.all() else found | {"SKL": Estimate(math.inf)}


def under(prior, channel):
    """The outputs' chances and their posteriors, as rows, under a prior."""
    joint = matrix([prior]).T * channel[:, channel.any(axis=0)]
    return joint.sum(axis=0), (joint / joint.sum(axis=0)).T


def measures_under(prior, channel):
    """All five from their definitions. Z is for two inputs."""
    (weights, posteriors), chances = under(prior, channel), matrix([prior])[0]
    logs = np.log(np.where(posteriors > 0, posteriors / chances, 1))
    terms = {
        "C": (posteriors * logs).sum(axis=1),
        "chi2": ((posteriors - chances) ** 2 / chances).sum(axis=1),
        "SKL": ((posteriors - chances) * logs).sum(axis=1) if posteriors.all() else math.inf + weights,
        "Pe": np.sort(posteriors)[:, :-1].sum(axis=1),
        "Z": 2 * np.sqrt(posteriors[:, 0] * posteriors[:, 1]),
    }
    values = {name: float(weights @ term) for name, term in terms.items()}
    return {
        name: Estimate(value, ROUNDING * (1 + value) if value < math.inf else 0)
        for name, value in values.items()
    }
