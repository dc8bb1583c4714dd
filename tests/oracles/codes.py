"""Codes by their textbook recursions. Degrees are given as {degree: fraction of edges}."""

import functools
import itertools
import math

import numpy as np

from oracles import scalar
from oracles.estimates import Estimate, mp, precise

_SHARES = np.exp(np.linspace(-14, 0, 3000))


def _polynomial(fractions, x):
    return sum(float(share) * x ** (degree - 1) for degree, share in fractions.items())


def _erased_replies(checks, x):
    with np.errstate(divide="ignore"):
        return sum(float(share) * -np.expm1((degree - 1) * np.log1p(-x)) for degree, share in checks.items())


def _least(function):
    """Over (0, 1], for a function with any number of minima."""
    values = function(_SHARES)
    dips = np.flatnonzero((values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:]))
    places = [scalar.lowest(function, _SHARES[dip], _SHARES[dip + 2]) for dip in dips]
    return min([values.min(), *map(function, places)])


def _stability_limit(bits, checks):
    gain = bits.get(2, 0) * sum(share * (degree - 1) for degree, share in checks.items())
    return float(1 / gain) if gain else math.inf


def erasure_threshold(bits, checks):
    """The least ε at which x = ε·λ(1 − ρ(1 − x)) has a root."""
    fold = _least(lambda x: x / _polynomial(bits, _erased_replies(checks, x)))
    return Estimate(float(min(fold, _stability_limit(bits, checks))), 1e-12)


def erasure_map_threshold(bits, checks):
    """The least ε at which the potential of Yedla, Jian, Nguyen and Pfister is 0 at some x."""

    def balancing(x):
        x = np.maximum(x, 1e-4)  # the terms cancel to second order, and the limit at 0 is that of stability
        replies = _erased_replies(checks, x)
        with np.errstate(divide="ignore"):
            parities = sum(
                float(s) / degree * -np.expm1(degree * np.log1p(-x)) for degree, s in checks.items()
            )
        return (parities - x * (1 - replies)) / sum(
            float(s) / degree * replies**degree for degree, s in bits.items()
        )

    return Estimate(float(min(_least(balancing), _stability_limit(bits, checks))), 1e-9)


def protograph_decodes(base, punctured, erased, small=1e-9, most_steps=10**4):
    """By plain iteration on every edge. None if it has neither stalled nor finished."""
    rows, columns = np.nonzero(base)
    counts = np.array(base)[rows, columns]
    rows, columns = np.repeat(rows, counts), np.repeat(columns, counts)
    others = ~np.eye(len(rows), dtype=bool)
    in_check, in_bit = (rows == rows[:, None]) & others, (columns == columns[:, None]) & others
    noise, messages = np.where(np.isin(columns, punctured), 1, erased), np.ones(len(rows))
    for _ in range(most_steps):
        replies = -np.expm1(in_check @ np.log1p(-np.minimum(messages, 1 - 1e-16)))
        before, messages = messages, noise * np.where(in_bit, replies, 1).prod(axis=1)
        doubt = (messages * replies).max()
        if doubt < small or (before - messages).max() < 1e-9 * doubt:
            return bool(doubt < small)
    return None


class Quantised:
    """Density evolution on mixtures of BSCs, as (weights, flips), that always degrades, or upgrades."""

    def __init__(self, upgrade, cells=100):
        self.upgrade = upgrade
        self.edges = np.append(0, 1 / (1 + np.exp(np.sinh(np.linspace(math.asinh(7), 0, cells)) * 3)))

    def rounded(self, weights, flips):
        weights, flips, count = np.ravel(weights), np.ravel(flips), len(self.edges) - 1
        cell = np.minimum(np.searchsorted(self.edges, flips, "right") - 1, count - 1)
        mass, wrong = (np.bincount(cell, part, count) / weights.sum() for part in (weights, weights * flips))
        if not self.upgrade:
            return mass[mass > 0], wrong[mass > 0] / mass[mass > 0]
        moved = ((wrong - self.edges[:-1] * mass) / np.diff(self.edges)).clip(0, mass)
        return np.append(mass - moved, 0) + np.append(0, moved), self.edges

    def check(self, first, second):
        p, r = first[1][:, None], second[1]
        return self.rounded(np.outer(first[0], second[0]), p + r - 2 * p * r)

    def star(self, first, second):
        p, r = first[1][:, None], second[1]
        wrong = np.array([p * r, np.minimum(p * (1 - r), r * (1 - p))])
        chances = np.array([p * r + (1 - p) * (1 - r), p + r - 2 * p * r])
        return self.rounded(np.outer(first[0], second[0]) * chances, wrong / np.maximum(chances, 1e-300))

    def polynomial(self, join, fractions, channel):
        @functools.cache
        def power(count):
            return join(power(count // 2), power(count - count // 2)) if count > 1 else channel

        weights = [float(share) * power(degree - 1)[0] for degree, share in fractions.items()]
        return self.rounded(np.concatenate(weights), np.concatenate([power(d - 1)[1] for d in fractions]))

    def decodes(self, bits, checks, noise):
        """For bits of degree 3 or more, after which so small an error falls doubly exponentially."""
        noise = message = self.rounded(*noise)
        doubt = 1
        while True:
            replies = self.polynomial(self.check, checks, message)
            message = self.star(noise, self.polynomial(self.star, bits, replies))
            before, doubt = doubt, message[0] @ np.sqrt(message[1])
            if doubt < 1e-3 or before - doubt < 1e-6 * doubt:
                return doubt < 1e-3


def gaussian_flips(sigma):
    """AWGN as a mixture of BSCs, by the midpoint rule."""
    outputs = (np.arange(20_000) + 0.5) / 20_000 * (1 + 9 * sigma)
    weights = sum(np.exp(-((outputs - sign) ** 2) / (2 * sigma**2)) for sign in (1, -1))
    return weights, 1 / (1 + np.exp(2 * outputs / sigma**2))


def polar_erasure(erased, index, steps):
    """The chance that a bit channel of EC(erased) erases, to 100 digits."""
    erased = precise(erased)
    for bit in f"{index:0{steps}b}"[:steps]:
        erased = erased**2 if bit == "1" else erased * (2 - erased)
    return erased


def polar_by_definition(rows, steps):
    """Z, Pe and C of each bit channel, from the joint law of all the inputs and outputs."""
    length, rows = 2**steps, np.array(rows, float)
    generator = functools.reduce(np.kron, [np.array([[1, 0], [1, 1]])] * steps, np.eye(1, dtype=int))
    words = np.array(list(itertools.product((0, 1), repeat=length))) @ generator % 2
    joint = np.array([functools.reduce(np.kron, rows[word]) for word in words]) / 2**length
    found = []
    for index in range(length):
        zero, one = joint.reshape(2**index, 2, -1, joint.shape[1]).sum(axis=2).transpose(1, 0, 2)
        entropy = -sum((p[p > 0] * np.log(p[p > 0] / (zero + one)[p > 0])).sum() for p in (zero, one))
        found.append((2 * np.sqrt(zero * one).sum(), np.minimum(zero, one).sum(), math.log(2) - entropy))
    return found


def polar_flips(flip, index, steps):
    """Z, Pe and C of a bit channel of BSC(flip), from its exact mixture of BSCs."""
    mixture = {flip: 1}
    for bit in f"{index:0{steps}b}"[:steps]:
        parts, mixture = itertools.product(mixture.items(), repeat=2), {}
        for (p, weight), (r, other) in parts:
            unequal = p + r - 2 * p * r
            outputs = (
                [(1 - unequal, p * r), (unequal, min(p - p * r, r - p * r))] if bit == "1" else [(1, unequal)]
            )
            for chance, wrong in outputs:
                mixture[wrong / chance] = mixture.get(wrong / chance, 0) + weight * other * chance
    terms = [(precise(weight), precise(p)) for p, weight in mixture.items()]
    return (
        sum(2 * weight * mp.sqrt(p * (1 - p)) for weight, p in terms),
        sum(weight * p for weight, p in terms),
        mp.log(2) + sum(weight * (p * mp.log(p) + (1 - p) * mp.log(1 - p)) for weight, p in terms),
    )
