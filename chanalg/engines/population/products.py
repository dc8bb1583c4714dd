"""★ of populations: sampled looks at one input, multiplied, and reweighted to the moments that are known.

Plain samples miss two kinds of rare output, so half of the samples are steered to whichever matters:

- In a weak channel, the information may lie in rare strong looks. One look of a *spine* sample is drawn in
  proportion to its 1 − Z.
- In a strong one, Pe and Z lie in rare ties. Every look of a *tilted* sample is drawn in proportion to
  √(π_i π_j) for a pair of inputs, which draws the product in proportion to its Z.

Each sample's weight is the plain density over the mixture of both (the balance heuristic), so it is bounded.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population import kernels
from chanalg.engines.population.counts import draw_counts, tilted_mean
from chanalg.engines.population.sample import LEAST_LOG, Population, Sampler, mean_log_z
from chanalg.laws import Count, Law

_RADIX = 16  # a large count is taken digit by digit, from the powers 1, 16, 16², …
_MOST_LOOKS = 96  # in one product: more entries of 1/q could underflow
_SPINE_ABOVE, _TILT_BELOW = math.log(0.8), math.log(0.1)  # in log Z
_ONCE = Count(1)


class Looks(NamedTuple):
    """A count b with chance ∝ P(b)·exp(tilt·b), and what it takes: `split(b)[f]` looks from `factors(f)`."""

    law: Law
    tilt: float
    split: Callable[[Array], list[tuple[Population, Array]]]
    unit_logs: Array  # of what a count of 1 gives


def star(sampler: Sampler, factors: Sequence[Population]) -> Population:
    """The product of populations, their shares of Id apart. All are symmetric, or none."""
    logs = np.sum([factor.logs for factor in factors], axis=0)
    looks = Looks(_ONCE, 0, lambda counts: [(factor, counts) for factor in factors], logs)
    return _product(sampler, looks, factors[0].q, logs)


def power(sampler: Sampler, base: Population, law: Law, tilt: float = 0) -> Population:
    """The ★-power of a population, its share of Id apart, by the law ∝ P(b)·exp(tilt·b)."""
    cumulants = law.cumulant(tilt + np.concatenate([base.logs.ravel(), [0]])).real
    logs = np.minimum(cumulants[:-1] - cumulants[-1], 0).reshape(base.logs.shape)
    log_z = mean_log_z(base.logs)
    enough = int(min(1 + LEAST_LOG / min(log_z, -1e-300), 1e18))  # further looks change nothing that is held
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

    return _product(sampler, Looks(law, tilt, split, base.logs), base.q, logs)


def _product(sampler: Sampler, looks: Looks, q: int, logs: Array) -> Population:
    symmetric, log_z = logs.ndim == 1, mean_log_z(logs)
    if log_z < LEAST_LOG - 10:
        return Population(
            np.eye(1 if symmetric else q, q),
            np.full(1 if symmetric else q, 1 if symmetric else 1 / q),
            symmetric,
        )
    if log_z > -1e-290:
        return Population.erasure(q) if symmetric else Population.erasure(q).unfolded(sampler)
    inputs = [None] if symmetric else list(range(q))
    tilted = log_z < _TILT_BELOW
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
        _tilt(sampler, rows[plain:], looks, logs)
    sampler.spend(len(rows) * (70 + q * (8 if symmetric else 30 + q // 3)))
    product = Population(rows, density, symmetric)
    if tilted:
        density = (1 + product.features[4] * math.exp(-log_z)) / 2
    product.weights = 1 / (len(rows) * density)
    return product.calibrated(logs)


def _absorb(
    sampler: Sampler, rows: Array, factor: Population, mass: Array, counts: Array, anchors: int, scores: Array
) -> None:
    """Multiply in counts[n] looks drawn by `mass`, and add their 1 − Z to `scores`."""
    total = int(counts.sum())
    if not total:
        return
    sampler.spend(total * (15 + factor.q * (1 + 2 * (anchors == 2))) + 2 * rows.size)
    picks = np.empty(total, np.int64)
    kernels.draw(factor.rows, mass, anchors, picks, sampler.state())
    orders = np.empty((max(int(counts.max()), len(rows) // 8), factor.q), np.uint16)[:1024]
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


def _tilt(sampler: Sampler, rows: Array, looks: Looks, logs: Array) -> None:
    """Fill the rows in proportion to their Z. If asymmetric, in blocks: one for each pair of inputs."""
    q, scores = rows.shape[1], np.zeros(len(rows))
    if logs.ndim == 1:
        counts = draw_counts(looks.law, looks.tilt + looks.unit_logs[0], sampler, len(rows))
        for factor, taken in looks.split(counts):
            _absorb(sampler, rows, factor, factor.weights * factor.features[4], taken, 2, scores)
        return
    pairs = sampler.choose(np.triu(np.exp(logs), 1).ravel(), len(rows) if q <= 8 else q)
    found, blocks = np.unique(pairs, return_counts=True)
    ends = np.cumsum(blocks) * (len(rows) // len(pairs))
    for pair, block in zip(found, np.split(rows, ends[:-1]), strict=True):
        i, j = divmod(int(pair), q)
        counts = draw_counts(looks.law, looks.tilt + looks.unit_logs[i, j], sampler, len(block))
        for factor, taken in looks.split(counts):
            mass = factor.weights * np.sqrt(factor.rows[:, i]) * np.sqrt(factor.rows[:, j])
            _absorb(sampler, block, factor, mass, taken, 0, scores)
