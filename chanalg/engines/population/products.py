"""★ of populations: sampled looks at one input, multiplied, and reweighted to the moments that are known.

Plain samples miss two kinds of rare output, so half of the samples are steered to whichever matters:

- In a weak channel, the information may lie in rare strong looks. One look of a *spine* sample is drawn in
  proportion to its 1 − Z.
- In a strong one, Pe and Z lie in rare ties. Every look of a *tilted* sample is drawn in proportion to
  √(π_i π_j) for a pair of inputs, which draws the product in proportion to its Z.

Each sample's weight is the plain density over the mixture of both (the balance heuristic), so it is bounded.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population import kernels, labelled
from chanalg.engines.population.counts import draw_counts, tilted_mean
from chanalg.engines.population.reweighting import TILT_BELOW
from chanalg.engines.population.sample import LEAST_LOG, Population, Sampler, mean_log_z
from chanalg.laws import Count, Law

_RADIX = 16  # a large count is taken digit by digit, from the powers 1, 16, 16², …
_MOST_LOOKS = 96  # in one product: more entries of 1/q could underflow
_SPINE_ABOVE = math.log(0.8)  # in log Z
_LABELLED_BELOW = -1e-6  # in log Z: a weaker asymmetric channel's other moments have too few digits
_ONCE, _ZERO = Count(1), np.zeros(1)


class Looks(NamedTuple):
    """A count b with chance ∝ P(b)·exp(tilt·b), and what it takes: `split(b)` lists (factor, its looks).

    A count of 1 gives the product of `units`.
    """

    law: Law
    tilt: float
    units: Sequence[Population]
    split: Callable[[Array], list[tuple[Population, Array]]]

    def logs(self, of: Callable[[Population], Array]) -> Array:
        """The product's logs of moments, from those `of` each unit."""
        unit = functools.reduce(np.add, map(of, self.units))
        cumulants = self.law.cumulant(self.tilt + np.concatenate([unit.ravel(), _ZERO]))
        return (cumulants[:-1] - cumulants[-1]).reshape(unit.shape)


def star(sampler: Sampler, factors: Sequence[Population]) -> Population:
    """The product of populations, their shares of Id apart. All are symmetric, or none."""
    return _product(sampler, Looks(_ONCE, 0, factors, lambda counts: [(f, counts) for f in factors]))


def power(sampler: Sampler, base: Population, law: Law, tilt: float = 0) -> Population:
    """The ★-power of a population, its share of Id apart, by the law ∝ P(b)·exp(tilt·b)."""
    enough = int(min(1 + LEAST_LOG / min(base.log_z, -1e-300), 1e18))  # more change nothing that is held
    ladder = [base]

    def split(counts: Array) -> list[tuple[Population, Array]]:
        counts = np.minimum(counts, enough)
        parts: list[tuple[Population, Array]] = []
        while counts.max() > _MOST_LOOKS or counts.sum() > 3 * _RADIX * len(counts):
            counts, digits = np.divmod(counts, _RADIX)
            parts.append((ladder[len(parts)], digits))
            if len(ladder) == len(parts):
                ladder.append(power(sampler, ladder[-1], Count(_RADIX)))
        return [*parts, (ladder[len(parts)], counts)]

    return _product(sampler, Looks(law, tilt, [base], split))


def weight_of_ties(value: Population) -> float:
    """In a strong product, size × the weight of one sample that ties two inputs. Otherwise 0."""
    strong = value.log_z < TILT_BELOW
    return strong * math.exp(value.hidden) * min(2 * (value.q - 1) * math.exp(value.log_z), 1)


def _known_logs(sampler: Sampler, looks: Looks) -> tuple[Array, Array | None]:
    """The `logs` of the product, and its `pair_logs` if it is asymmetric."""
    q = looks.units[0].q
    if looks.units[0].symmetric:
        return looks.logs(lambda unit: unit.logs), None
    pair_logs, others = np.minimum(looks.logs(lambda unit: unit.pair_logs).real, 0), None
    if q <= labelled.MOST_Q and sum(unit.log_z for unit in looks.units) < _LABELLED_BELOW:
        sampler.spend(5e5 + q**3 * 500 + sum(len(unit) * q * (100 + 8 * q + q * q) for unit in looks.units))
        others = looks.logs(lambda unit: labelled.logs(unit.rows, unit.weights))
    return labelled.averaged(q, mean_log_z(pair_logs), others), pair_logs


def _product(sampler: Sampler, looks: Looks) -> Population:
    logs, pair_logs = _known_logs(sampler, looks)
    q, symmetric, log_z = looks.units[0].q, pair_logs is None, logs[0].real
    if log_z < LEAST_LOG - 10:
        return Population(
            np.eye(1 if symmetric else q, q),
            np.full(1 if symmetric else q, 1.0 if symmetric else 1 / q),
            symmetric,
        )
    if log_z > -1e-290:
        return Population.erasure(q) if symmetric else Population.erasure(q).unfolded(sampler)
    inputs = [None] if symmetric else list(range(q))
    tilted = log_z < TILT_BELOW
    each = sampler.size // (2 * len(inputs)) * (1 if tilted else 2)
    plain = each * len(inputs)
    rows, density = np.full((plain * (1 + tilted), q), 1 / q), np.ones(plain * (1 + tilted))
    for position, given in enumerate(inputs):
        block = slice(position * each, (position + 1) * each)
        if log_z > _SPINE_ABOVE:
            density[block] = _spine(sampler, rows[block], looks, given)
        else:
            _plain(
                sampler, rows[block], looks.split(draw_counts(looks.law, looks.tilt, sampler, each)), given
            )
    if tilted:
        _tilt(sampler, rows[plain:], looks, pair_logs)
    sampler.spend(len(rows) * (90 + q * (17 if symmetric else 35 + q // 3)))
    product = Population(rows, density, symmetric)
    if tilted:
        density = (1 + product.features[-1] * math.exp(-log_z)) / 2
    product.weights = 1 / (len(rows) * density)
    return product.calibrated(logs, pair_logs)


def _absorb(
    sampler: Sampler, rows: Array, factor: Population, mass: Array, counts: Array, anchors: int, scores: Array
) -> None:
    """Multiply in counts[n] looks drawn by `mass`, and add their 1 − Z to `scores`."""
    total = int(counts.sum())
    if not total:
        return
    sampler.spend(total * (12 + 1.3 * factor.q + 25 * (anchors == 2)) + 2 * rows.size)
    picks = np.zeros(total + 1, np.int64)
    kernels.draw(factor.rows, mass, anchors, picks, np.empty((2, factor.q)), sampler.state())
    orders = np.empty((max(_MOST_LOOKS, min(len(rows) // 8, 1024)), 2 * factor.q), np.uint16)
    deficits = factor.features[0]
    kernels.multiply(rows, scores, counts, factor.rows, deficits, picks, anchors, orders, sampler.state())


def _given(factor: Population, given: int | None) -> Array:
    """The weights given the input. A symmetric channel's do not depend on it."""
    return factor.weights if given is None else factor.q * factor.weights * factor.rows[:, given]


def _plain(sampler: Sampler, rows: Array, parts: list[tuple[Population, Array]], given: int | None) -> Array:
    scores = np.zeros(len(rows))
    for factor, counts in parts:
        _absorb(sampler, rows, factor, _given(factor, given), counts, int(given is None), scores)
    return scores


def _spine(sampler: Sampler, rows: Array, looks: Looks, given: int | None) -> Array:
    """Fill half the rows plainly and half with a spine. Gives the mixture's density over the plain one."""
    half = len(rows) // 2
    counts = np.concatenate(
        [draw_counts(looks.law, looks.tilt, sampler, half, size) for size in (False, True)]
    )
    parts = looks.split(counts)
    masses = [_given(factor, given) * factor.features[0].clip(1e-200) for factor, _ in parts]
    expected = np.cumsum([mass.sum() * taken for mass, (_, taken) in zip(masses, parts, strict=True)], axis=0)
    carrier = np.zeros(len(rows), int)
    carrier[:half] = -1
    if len(parts) > 1:
        carrier[half:] = (expected[:-1, half:] <= sampler.generator.random(half) * expected[-1, half:]).sum(
            axis=0
        )
    spines = [((carrier == f) & (taken > 0)).astype(np.int64) for f, (_, taken) in enumerate(parts)]
    scores = _plain(
        sampler, rows, [(p, taken - s) for (p, taken), s in zip(parts, spines, strict=True)], given
    )
    for (factor, _), mass, spine in zip(parts, masses, spines, strict=True):
        _absorb(sampler, rows, factor, mass, spine, int(given is None), scores)
    return (1 + counts / tilted_mean(looks.law, looks.tilt) * scores / np.maximum(expected[-1], 1e-300)) / 2


def _tilt(sampler: Sampler, rows: Array, looks: Looks, pair_logs: Array | None) -> None:
    """Fill the rows in proportion to their Z. If asymmetric, in blocks: one for each pair of inputs."""
    q, scores = rows.shape[1], np.zeros(len(rows))
    if pair_logs is None:
        tilt = looks.tilt + sum(unit.log_z for unit in looks.units)
        counts = draw_counts(looks.law, tilt, sampler, len(rows))
        for factor, taken in looks.split(counts):
            _absorb(sampler, rows, factor, factor.weights * factor.features[-1], taken, 2, scores)
        return
    pairs = sampler.choose(np.triu(np.exp(pair_logs), 1).ravel(), len(rows) if q <= 8 else q)
    found, blocks = np.unique(pairs, return_counts=True)
    ends = np.cumsum(blocks) * (len(rows) // len(pairs))
    for pair, block in zip(found, np.split(rows, ends[:-1]), strict=True):
        i, j = divmod(int(pair), q)
        tilt = looks.tilt + sum(unit.pair_logs[i, j] for unit in looks.units)
        counts = draw_counts(looks.law, tilt, sampler, len(block))
        for factor, taken in looks.split(counts):
            mass = factor.weights * np.sqrt(factor.rows[:, i]) * np.sqrt(factor.rows[:, j])
            _absorb(sampler, block, factor, mass, taken, 0, scores)
