"""Turning points, Bethe values and their crossings, each from its own definition."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar
from scipy.special import expit, xlogy

from oracles.binary import ROUNDING, SMOOTH_GRIDS, Grid, _settle
from oracles.estimates import Estimate, Unsettled, covering

PARITY_ERROR = 1e-10  # relative, of the quadrature and the searches in floats
_SHARES = expit(np.linspace(-16, 16, 1601))


class Parities(NamedTuple):
    """Erasures under parity checks. A share p of variables is known, and a check knows `solved(p)` of them.

    `arities` gives the chance of each arity, seen from a variable. `unknown(x, y)` is the chance that a
    variable stays unknown if each of its checks solves it with the chance y. It must be monotone in x.
    """

    arities: dict
    unknown: object

    def solved(self, p):
        return sum(float(chance) * p ** (arity - 1) for arity, chance in self.arities.items())

    def gain(self, x, p):
        return 1 - self.unknown(x, self.solved(p)) - p

    def turning_points(self, parameter):
        """The extremes of x = parameter(p, solved(p)), the curve of fixed points."""

        def curve(p):
            return parameter(p, self.solved(p))

        with np.errstate(all="ignore"):
            xs, found = curve(_SHARES), []
        for side, place in itertools.product((1, -1), range(1, len(xs) - 1)):
            if side * xs[place] < min(side * xs[place - 1], side * xs[place + 1]) - 1e-9 * abs(xs[place]):
                bracket = _SHARES[place - 1 : place + 2]
                found.append(side * minimize_scalar(lambda p, s=side: s * curve(p), tuple(bracket)).fun)
        return sorted(found)

    def area(self, x):
        """Maxwell's area between the weakest and the strongest fixed point: it is 0 where they tie."""
        gains = self.gain(x, _SHARES)
        changes = np.flatnonzero((gains[:-1] > 0) & (gains[1:] <= 0))
        stable = [brentq(lambda p: self.gain(x, p), *_SHARES[at : at + 2], xtol=1e-15) for at in changes]
        stable = [0] * bool(gains[0] < 0) + stable + [1] * bool(gains[-1] > 0)
        if len(stable) != 2:
            raise Unsettled("there are not just two stable fixed points")

        def density(p):
            slope = sum(float(w) * (k - 1) * p ** (k - 2) for k, w in self.arities.items())
            return self.gain(x, p) * slope

        return quad(density, *stable, epsabs=1e-14)[0]

    def crossing(self, first, last):
        if self.area(first) * self.area(last) > 0:
            raise Unsettled("the areas do not tie in this range")
        return brentq(self.area, first, last, xtol=1e-14)


def two_groups(sizes, affinities, start):
    """The Bethe value of the block model's limit from the matrix `start`, up to a constant, and its C.

    With posteriors π and π′ drawn independently, z = π·c·π′ and the mean degrees d, it is
    E Σ p·((c·π)·log(c·π)) − C − ½·E z·log z.
    """
    sizes, affinities = np.array(sizes, float), np.array(affinities, float)
    children, values, informations = affinities * sizes, [], []
    degrees = children.sum(axis=1)
    for grid in (Grid(*shape) for shape in SMOOTH_GRIDS):
        moved, revealed = grid.spread(children @ grid.likelihoods), grid.spread(children).toarray()
        no_child = np.fft.rfft(grid.hold(np.exp(degrees.mean() - degrees)[:, None]))

        def step(g, grid=grid, moved=moved, revealed=revealed, no_child=no_child):
            look = moved @ g + revealed @ (1 - grid.likelihoods @ g)
            return np.fft.irfft(np.exp(np.fft.rfft(look) - degrees.mean()) * no_child, grid.size)

        g, error = _settle(grid, step, grid.hold(start), ROUNDING * (1 + degrees.max()))
        joint = np.hstack([grid.likelihoods * g, np.diag(1 - grid.likelihoods @ g)]).T * sizes
        posteriors = np.hstack([grid.likelihoods, np.eye(2)]).T * sizes
        chances, posteriors = joint.sum(axis=1), posteriors / posteriors.sum(axis=1, keepdims=True)
        fields, information = posteriors @ affinities, float(grid.measures(g, sizes)["C"])
        edges = fields @ posteriors.T
        value = (
            chances @ xlogy(fields, fields) @ sizes
            - information
            - chances @ xlogy(edges, edges) @ chances / 2
        )
        values.append(Estimate(float(value), error * (1 + degrees.max())))
        informations.append(Estimate(information, error))
    return covering(*values), covering(*informations)


def bethe(table, degrees, channel, survey):
    """By enumeration: E log of a vertex's normaliser, less (mean degree)·(k − 1)/k times that of a factor.

    `table` is the symmetric joint law of a factor's k variables, and `degrees` gives each degree's chance.
    The channel and the survey are matrices. The expectations are under the planted law.
    """
    table, channel, survey = (np.array(array, float) for array in (table, channel, survey))
    arity = table.ndim
    prior = table.reshape(len(table), -1).sum(axis=1)
    chances = prior @ channel
    looks = table / prior.reshape(-1, *[1] * (arity - 1))
    for _ in range(arity - 1):  # each child's output, against its own marginal law
        looks = np.tensordot(looks, channel / chances, (1, 0))
    looks = looks.reshape(len(table), -1).T
    weights = np.array([math.prod(each) for each in itertools.product(chances, repeat=arity - 1)])

    def mean_of_z_log_z(*independent):
        total = 0.0
        for parts in itertools.product(*(zip(*each, strict=True) for each in independent)):
            z = prior @ math.prod(likelihood for _, likelihood in parts)
            total += math.prod(chance for chance, _ in parts) * xlogy(z, z)
        return total

    def relative(matrix):
        return prior @ matrix, (matrix / (prior @ matrix)).T

    vertex = sum(
        float(chance) * mean_of_z_log_z(relative(survey), *[(weights, looks)] * degree)
        for degree, chance in degrees.items()
    )
    factor = mean_of_z_log_z(relative(channel), (weights, looks))
    told = (prior * relative(survey)[0][:, None] * xlogy(relative(survey)[1], relative(survey)[1])).sum()
    mean_degree = float(sum(degree * chance for degree, chance in degrees.items()))
    return vertex - told - mean_degree * (arity - 1) / arity * factor
