"""Factors by brute force over their tuples, and density evolution through a binary factor."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np

from oracles import binary, matrices
from oracles.estimates import Estimate, Unsettled, covering
from oracles.laws import Law

# For each number of children: the grid, and the points in π if the table has no zeros. The better is first.
GRIDS = ((640, 32), (512, 29))
POINTS = {2: (56, 48), 3: (36, 30), 4: (20, 17)}
BAND = 11  # smooth measures see a frequency k as e^−πk
MOST_STEPS, AT_REST = 400, 1e-13


def hyper_potts(q, arity, strength):
    table = np.full((q,) * arity, (1 - Fraction(strength)) / q ** (arity - 1))
    for x in range(q):
        table[(x,) * arity] += strength
    return table


def xor(q, arity):
    return (np.indices((q,) * arity).sum(axis=0) % q == 0) * 1


def kernel(table):
    rows = np.array(table, object).reshape(len(table), -1)
    return matrices.matrix([[Fraction(entry) / sum(row) for entry in row] for row in rows])


def contract(channels, table):
    return kernel(table) @ functools.reduce(np.kron, channels)


def copies(channel, count, strength):
    """channel^⊗count ∘ HyperPotts, with one output for each multiset of single outputs."""
    copied, free = matrices.power(channel, count), matrices.power(channel.mean(axis=0, keepdims=True), count)
    share, rest = matrices.matrix([[strength, 1 - strength]])[0]
    return np.maximum(share * copied + rest * free, 0)


def arrivals(channel, rates):
    """Each output arrives a Poisson number of times, independently of the others."""
    counts = []
    for means in (matrices.matrix([rates]).T * channel).T:
        chances = [np.exp(-means)]
        while len(chances) < 2 * means.max() or chances[-1].max() > 1e-17:
            chances.append(chances[-1] * means / len(chances))
        counts.append(np.transpose(chances))
    return functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), counts)


class _Unnormalised(Law):
    """Σ z^b/b!"""

    def __init__(self, mean):
        self.mean = mean

    def _generating(self, z, real, exp):
        return exp(z)


def block_model(children, survey):
    """A vertex of group i has Pois(children[i][j]) of group j. The chances' e^−d go with the survey."""
    children = np.array(children, float)
    degrees = children.sum(axis=1)
    return binary.Recursion(children, _Unnormalised(degrees.max()), np.exp(-degrees)[:, None] * survey)


def _lagrange(count, places):
    """Chebyshev's points in [0, 1], and their cardinal polynomials at these places."""
    points = np.cos(np.pi * (np.arange(count) + 1 / 2) / count)
    vandermonde = functools.partial(np.polynomial.chebyshev.chebvander, deg=count - 1)
    return (1 + points) / 2, np.linalg.solve(vandermonde(points).T, vandermonde(2 * places - 1).T)


def _step(grid, table, law, survey, points):
    """Over all tuples: of the grid's own outputs, or of a few points in π where the table is soft."""
    children, outputs = np.ndim(table) - 1, np.hstack([grid.likelihoods, np.eye(2)])
    reduction = np.eye(outputs.shape[1])
    if points:
        totals = outputs.sum(axis=0)
        places, cardinals = _lagrange(points, outputs[0] / totals)
        outputs, reduction = np.array([places, 1 - places]), cardinals * totals
    moved = grid.spread(kernel(table).astype(float) @ functools.reduce(np.kron, [outputs] * children)).tocsr()
    survey = np.fft.rfft(grid.hold(survey)) * (_frequencies(grid) <= (BAND if points else math.inf))

    def apply(g):
        weights = reduction @ np.append(g, 1 - grid.likelihoods @ g)
        look = np.fft.rfft(moved @ functools.reduce(np.kron, [weights] * children))
        return np.fft.irfft(law.generating(np.where(survey, look, 0)) * survey, grid.size)

    return apply


def _frequencies(grid):
    return 2 * np.pi * np.fft.rfftfreq(grid.size, grid.spacing)


def _error_probability(grid, g):
    """By Parseval's identity. Beyond the band, the transform is taken to stay under twice its last height."""
    frequencies, transform = _frequencies(grid), np.fft.rfft(g)
    terms = np.where(frequencies <= BAND, transform.real / (1 / 4 + frequencies**2), 0)
    height = np.abs(transform[(frequencies > BAND / 2) & (frequencies <= BAND)]).max()
    return Estimate(
        (terms.sum() - terms[0] / 2) * frequencies[1] / (2 * np.pi), height / (np.pi * BAND) + 1e-11
    )


def measure(name, table, law, survey, start, steps=None):
    """C, chi2, Z or Pe of (M^⊗ ∘ table)^★law ★ survey, some steps after `start` or else in the limit."""
    children, found = np.ndim(table) - 1, []
    for shape, points in zip(GRIDS, POINTS[children] if np.all(table) else (None, None), strict=True):
        grid = binary.Grid(*shape)
        step, g, changes = _step(grid, table, law, survey, points), grid.hold(start), [1.0]
        rounding = binary.ROUNDING * (1 + children * float(law.mean))
        for done in itertools.count(1):
            g, before = step(g), g
            changes.append(grid.distance(g, before))
            if done == steps or (not steps and changes[-1] < max(AT_REST, 10 * rounding)):
                break
            if done > MOST_STEPS or not np.isfinite(changes[-1]):
                raise Unsettled("density evolution reached no limit")
        error = done * (rounding + (0 if steps else changes[-1]))
        value, own = _error_probability(grid, g) if name == "Pe" else (grid.measures(g)[name], 0)
        found.append(Estimate(float(value), error + own))
    return covering(*found)
