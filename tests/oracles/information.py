"""Information quantities of a matrix with inputs as rows, from their definitions."""

from fractions import Fraction

import numpy as np
from scipy.optimize import minimize
from scipy.special import rel_entr, softmax

from oracles.estimates import Estimate, Unsettled, mp, precise, rounded


def _rows(matrix):
    """To 100 digits, each summing to 1."""
    rows = [[precise(Fraction(*entry.as_integer_ratio())) for entry in row] for row in matrix]
    return np.array([[entry / sum(row) for entry in row] for row in rows])


def entropy(matrix, prior):
    """H(X | Y)."""
    joint = [[precise(p) * w for p, w in zip(prior, column, strict=True)] for column in _rows(matrix).T]
    return rounded(-sum(part * mp.log(part / sum(parts)) for parts in joint for part in parts if part))


def sibson(matrix, prior, order):
    alpha = precise(order)
    sums = [
        sum(precise(p) * w**alpha for p, w in zip(prior, column, strict=True)) for column in _rows(matrix).T
    ]
    return rounded(alpha / (alpha - 1) * mp.log(sum(total ** (1 / alpha) for total in sums)))


def capacity(matrix, steps=3000):
    """By Blahut and Arimoto's iteration, between its two bounds."""
    matrix = matrix.astype(float)
    logs = np.zeros(len(matrix))
    for _ in range(steps):
        prior = softmax(logs)
        divergences = rel_entr(matrix, prior @ matrix).sum(axis=1)
        low, high = prior @ divergences, divergences.max()
        if high - low < 1e-11:
            break
        logs = np.maximum(logs + divergences - high, -300)
    return Estimate((low + high) / 2, (high - low) / 2 + 1e-14)


def maximal_correlation(matrix, prior):
    """Squared: the second singular value of the joint law over the roots of its marginals."""
    matrix, prior = matrix.astype(float), np.array(prior, float)
    matrix = matrix[:, matrix.any(axis=0)]
    sizes = np.linalg.svd(np.sqrt(prior)[:, None] * matrix / np.sqrt(prior @ matrix), compute_uv=False)
    return Estimate(sizes[1] ** 2 if len(sizes) > 1 else 0.0, 1e-14)


def contraction(matrix, prior, samples=3000):
    """The largest ratio of divergences, by Nelder and Mead's method from the best of many laws."""
    least = maximal_correlation(matrix, prior).value
    matrix, prior = matrix.astype(float), np.array(prior, float)
    generator = np.random.default_rng(0)

    def ratios(laws):
        before = rel_entr(laws, prior).sum(axis=-1)
        return rel_entr(laws @ matrix, prior @ matrix).sum(axis=-1) / np.maximum(before, 1e-6)

    laws = np.vstack([generator.dirichlet(np.full(len(prior), spread), samples) for spread in (0.1, 1)])
    options = {"xatol": 1e-7, "fatol": 1e-13}
    starts = np.log(laws[np.argsort(-ratios(laws))[:3]] + 1e-12)
    runs = [
        minimize(lambda x: -ratios(softmax(x)), start, method="Nelder-Mead", options=options)
        for start in starts
    ]
    best = max(-run.fun for run in runs)
    if abs(best - least) < 1e-5:
        raise Unsettled("the worst law is too near the prior for a ratio in floats")
    return Estimate(max(best, least), 1e-8)


def worst_contraction(matrix):
    """Over all priors. Two inputs reach it, and for them it is concave in the prior."""
    rows, best = _rows(matrix), mp.mpf(0)
    for place, first in enumerate(rows):
        for second in rows[:place]:
            pairs = [(a, b) for a, b in zip(first, second, strict=True) if a and b]
            low, high = mp.mpf(0), mp.mpf(1)
            for _ in range(60):
                share = (low + high) / 2
                slope = sum(a * b * (a - b) / (share * a + (1 - share) * b) ** 2 for a, b in pairs)
                low, high = (share, high) if slope > 0 else (low, share)
            best = max(best, 1 - sum(a * b / (share * a + (1 - share) * b) for a, b in pairs))
    return float(best)
