"""The algebra on full channel matrices, with inputs as rows. It shares no code with the engines.

Matrices hold floats, or Fractions in an object array.
"""

import functools
import itertools
import math

import numpy as np


def potts(q, strength):
    return np.array([[(1 - strength) / q + strength * (x == y) for y in range(q)] for x in range(q)])


def erasure(q, erased):
    return np.array([[(1 - erased) * (x == y) for y in range(q)] + [erased] for x in range(q)])


def fsc(*posterior):
    return np.array(list(itertools.permutations(posterior))).T / math.factorial(len(posterior) - 1)


def random_matrix(generator, q, outputs, zeros=0.0):
    """Each entry is zero with about the chance `zeros`."""
    matrix = generator.random((q, outputs)) * (generator.random((q, outputs)) >= zeros)
    matrix[np.arange(q), generator.integers(outputs, size=q)] += 0.1
    return matrix / matrix.sum(axis=1, keepdims=True)


def from_atoms(weights, posteriors, symmetric=True):
    if symmetric:
        return mix(weights, [fsc(*posterior) for posterior in posteriors])
    return posteriors.shape[1] * weights * posteriors.T


def compose(channel, kernel):
    """channel ∘ kernel: the kernel acts first."""
    return kernel @ channel


def star(*channels):
    def pair(first, second):
        return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)

    return functools.reduce(pair, channels)


def power(channel, count):
    return star(np.ones_like(channel[:, :1]), *[channel] * count)


def mix(weights, channels):
    return np.hstack([weight * channel for weight, channel in zip(weights, channels, strict=True)])


def random_power(channel, probabilities):
    """The ★-power by the offspring law with P(0), P(1), … as listed."""
    return mix(probabilities, [power(channel, count) for count in range(len(probabilities))])


def merge(channel):
    """An equivalent matrix, with proportional columns added up."""
    columns = {}
    for column in channel.T[channel.any(axis=0)]:
        posterior = column / column.sum()
        key = tuple(posterior if channel.dtype == object else (f"{entry:.11e}" for entry in posterior))
        columns[key] = columns.get(key, 0) + column
    return np.array(list(columns.values())).T


def measures(channel):
    """Pe and chi2 in the matrix's own numbers; C, SKL and, between the first two inputs, Z as floats."""
    channel = channel[:, channel.any(axis=0)]
    q, rows = len(channel), channel.astype(float)
    logs = np.log(np.where(rows > 0, rows, 1))
    divergences = [rows[x] @ (logs[x] - logs[other]) for x in range(q) for other in range(q)]
    return {
        "Pe": 1 - channel.max(axis=0).sum() / q,
        "C": (rows * (logs - np.log(rows.mean(axis=0)))).sum() / q,
        "chi2": ((channel**2).sum(axis=0) / channel.sum(axis=0)).sum() - 1,
        "SKL": sum(divergences) / q**2 if rows.all() else math.inf,
        "Z": np.sqrt(rows[0] * rows[1]).sum(),
    }
