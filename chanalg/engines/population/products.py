"""★ of populations: sampled looks at one input, multiplied, and reweighted to the moments that are known.

Plain samples miss two kinds of rare output, so half of the samples are drawn for whichever matters:

- In a weak channel, the information may lie in rare strong looks. One look of a *size-biased* sample is drawn
  in proportion to its size, which is its 1 − Z. The rows of a very light branch count as large too.
- In a strong one, Pe and Z lie in rare ties. Every look of a *tilted* sample is drawn in proportion to
  √(π_i π_j) for a pair of inputs, which draws the product in proportion to its Z.

Each sample's weight is the plain density over the mixture of both (the balance heuristic), so it is bounded.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.engines.population import costs, kernels, labelled, tuning
from chanalg.engines.population.looks import ArrivingLooks, Looks, Parts
from chanalg.engines.population.sample import Population, Sampler, average, mean_log_z
from chanalg.engines.population.tuning import LEAST_LOG, TINY
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import Count, Law

_MOST_COUNT = 2**62  # that an array of counts holds


def star(sampler: Sampler, factors: Sequence[Population]) -> Population:
    """The product of populations, their shares of Id apart. All are symmetric, or none."""
    return _product(sampler, Looks(factors, lambda counts: [(f, counts) for f in factors], Count(1)))


def power(sampler: Sampler, base: Population, law: Law, tilt: float = 0) -> Population:
    """The ★-power of a population, its share of Id apart, by the law ∝ P(b)·exp(tilt·b)."""
    return _product(sampler, Looks([base], _by_digits(sampler, base), law, tilt))


def arrivals(sampler: Sampler, base: Population, rates: Array) -> Population:
    """Pois(rates[x]) looks through an asymmetric population, if the input is x."""
    return _product(sampler, ArrivingLooks(base, _by_digits(sampler, base), rates))


def _by_digits(sampler: Sampler, base: Population) -> Callable[[Array], Parts]:
    """A large count is split among the powers of the base to the exponents 1, RADIX, RADIX², …"""
    closest = (
        base.log_z if base.symmetric else base.pair_logs.max(where=base.pair_logs < 0, initial=LEAST_LOG)
    )
    # More looks would change nothing that is held.
    enough = int(min(1 + LEAST_LOG / min(float(closest), -TINY), _MOST_COUNT))
    powers = [base]

    def split(counts: Array) -> Parts:
        counts = np.minimum(counts, enough)
        parts: Parts = []
        while counts.max() > tuning.MOST_LOOKS or counts.sum() > tuning.MOST_MEAN_LOOKS * len(counts):
            counts, digits = np.divmod(counts, tuning.RADIX)
            parts.append((powers[len(parts)], digits))
            if len(powers) == len(parts):
                powers.append(power(sampler, powers[-1], Count(tuning.RADIX)))
        return [*parts, (powers[len(parts)], counts)]

    return split


def half_tilted(rows: Array, log_z: float) -> Population:
    """A symmetric channel, from as many plain rows as rows drawn in proportion to their Z."""
    sample = Population(rows, np.empty(len(rows)), True)
    sample.weights = 2 / len(rows) / (1 + sample.bhattacharyyas * math.exp(-log_z))
    return sample


def _known_logs(sampler: Sampler, looks: Looks) -> tuple[Array, Array | None]:
    """The `logs` of the product, and its `pair_logs` if it is asymmetric."""
    q = looks.units[0].q
    if looks.units[0].symmetric:
        return looks.logs(sampler.size), None
    pair_logs, others = looks.pair_logs(), None
    if q <= tuning.MOST_LABELLED_Q and sum(unit.log_z for unit in looks.units) < tuning.RESOLVED_LABELLED:
        sampler.spend(costs.labelled_moments(sum(map(len, looks.units)), q))
        others = looks.labelled_logs()
    return labelled.averaged(q, mean_log_z(pair_logs), others), pair_logs


def _product(sampler: Sampler, looks: Looks) -> Population:
    sampler.favours_light |= looks.has_light_counts
    logs, pair_logs = _known_logs(sampler, looks)
    q, symmetric, log_z = looks.units[0].q, pair_logs is None, logs[0].real
    if log_z < math.log(tuning.LEAST_VALUE):
        revealing = np.eye(1 if symmetric else q, q)
        return Population(revealing, np.full(len(revealing), 1 / len(revealing)), symmetric)
    if log_z > -tuning.WEAKEST_PRODUCT:
        return Population.erasure(q) if symmetric else Population.erasure(q).unfolded(sampler)

    uneven = pair_logs is not None and _is_uneven(pair_logs, log_z)
    if log_z >= tuning.TILT_BELOW and not uneven:
        size_biased = log_z > tuning.SIZE_BIAS_ABOVE or _has_rare_looks(sampler, looks)
        rows, densities = _untilted(sampler, looks, sampler.size // 2, 2, size_biased)
        product = Population(rows, 1 / (len(rows) * densities), symmetric)
    else:
        plain, _ = _untilted(sampler, looks, sampler.size // 2, 1, False)
        if pair_logs is None:
            product = half_tilted(np.concatenate([plain, _tilted(sampler, looks, len(plain))]), log_z)
        else:
            product = _half_tilted_by_pairs(sampler, looks, plain, pair_logs, uneven)
    sampler.spend(costs.reweighting(len(product), q, symmetric))
    return product.calibrated(logs, pair_logs)


def _multiply(
    sampler: Sampler,
    rows: Array,
    factor: Population,
    mass: Array,
    counts: Array,
    planted: int,
    sizes: Array | None = None,
) -> Array:
    """Multiply rows[n] by counts[n] looks drawn by `mass`. Gives the sum of their `sizes` for each row."""
    totals, looks = np.zeros(len(rows)), int(counts.sum())
    if not looks:
        return totals
    sampler.spend(costs.multiplying(looks, len(rows), factor.q, tied=planted == 2))
    picks = np.zeros(looks + 1, np.int64)
    kernels.draw(factor.rows, mass, planted, picks, np.empty((2, factor.q)), sampler.state())
    shuffles = max(tuning.MOST_LOOKS, min(len(rows) // tuning.ROWS_PER_SHUFFLE, tuning.MOST_SHUFFLES))
    orders = np.empty((shuffles, 2 * factor.q), np.uint16)
    sizes = mass if sizes is None else sizes
    kernels.multiply(rows, totals, counts, factor.rows, sizes, picks, planted, orders, sampler.state())
    return totals


def _untilted(
    sampler: Sampler, looks: Looks, half: int, halves: int, size_biased: bool
) -> tuple[Array, Array]:
    """About `halves` × `half` products, and their density over the plain one. Each input has a block."""
    q = looks.units[0].q
    inputs = [None] if looks.units[0].symmetric else list(range(q))
    each = half // len(inputs) * halves
    rows, densities = np.full((each * len(inputs), q), 1 / q), np.ones(each * len(inputs))
    for position, given in enumerate(inputs):
        block = slice(position * each, (position + 1) * each)
        if size_biased:
            densities[block] = _fill_size_biased(sampler, rows[block], looks, given)
        else:
            for factor, counts in looks.begin(sampler, rows[block], 0, given, given):
                _multiply(sampler, rows[block], factor, _given(factor, given), counts, int(given is None))
    return rows, densities


def _given(factor: Population, given: int | None) -> Array:
    """The weights given the input. A symmetric channel's do not depend on it."""
    return factor.weights if given is None else factor.q * factor.weights * factor.rows[:, given]


def _chi_squares(factor: Population) -> Array:
    deviations = factor.q * factor.rows - 1
    return np.einsum("ai,ai->a", deviations, deviations) / factor.q * (factor.deficits > 0)


def _has_heavy_tail(factor: Population) -> bool:
    """Whether rare rows could hold much of χ². It reaches q − 1, so at large q it sees what Z does not."""
    if factor.q <= tuning.HEAVY_TAIL:
        return False
    chi_squares = _chi_squares(factor)
    return bool(chi_squares.max() > tuning.HEAVY_TAIL * average(factor.weights, chi_squares))


def _has_rare_looks(sampler: Sampler, looks: Looks) -> bool:
    """Whether plain draws could miss a light count, a light row, or a row that holds much of χ²."""
    has_light_rows = any(unit.light_favour(sampler) is not None for unit in looks.units)
    return has_light_rows or looks.has_light_counts or any(map(_has_heavy_tail, looks.units))


def _sizes(factor: Population) -> Array:
    """What the size-biased look is drawn by. It is positive, so that every row can be drawn."""
    sizes = factor.deficits + TINY
    if factor.q > tuning.HEAVY_TAIL:
        sizes += tuning.CHI_SQUARED_SHARE * _chi_squares(factor)
    return sizes


def _favoured_sizes(sampler: Sampler, factor: Population, units: Sequence[Population]) -> Array:
    """Light rows are sized against the largest look of the product, so a weak factor's are drawn too."""
    if (light := factor.light_favour(sampler)) is None:
        return _sizes(factor)
    largest = max(average(unit.weights, _sizes(unit)) for unit in (factor, *units))
    return _sizes(factor) + largest * light


def _fill_size_biased(sampler: Sampler, rows: Array, looks: Looks, given: int | None) -> Array:
    """Fill half the rows plainly and half with a size-biased look. Gives the density over the plain one.

    The size-biased half has the density (that of its count b)·(the sum of the looks' sizes)/(its mean at b).
    """
    half, planted = len(rows) // 2, int(given is None)
    counts, count_densities = looks.begin_half_favoured(sampler, rows, given)
    factors, taken = zip(*looks.split(counts), strict=True)
    sizes = [_favoured_sizes(sampler, factor, looks.units) for factor in factors]
    weights = [_given(factor, given) for factor in factors]
    means = [average(weight, size) for weight, size in zip(weights, sizes, strict=True)]
    expected = np.cumsum(np.array(means)[:, None] * taken, axis=0)

    # The factor that supplies the size-biased look is drawn by its share of the expected size.
    supplier = np.repeat([-1, 0], half)
    if len(factors) > 1:
        points = sampler.generator.random(half) * expected[-1, half:]
        supplier[half:] = (expected[:-1, half:] <= points).sum(axis=0)

    totals = np.zeros(len(rows))
    for position, (factor, weight, size) in enumerate(zip(factors, weights, sizes, strict=True)):
        biased = ((supplier == position) & (taken[position] > 0)).astype(np.int64)
        totals += _multiply(sampler, rows, factor, weight, taken[position] - biased, planted, size)
        totals += _multiply(sampler, rows, factor, weight * size / means[position], biased, planted, size)
    look_densities = np.where(counts > 0, totals / np.maximum(expected[-1], TINY), 1)
    return (1 + count_densities * look_densities) / 2


def _tilted(sampler: Sampler, looks: Looks, count: int) -> Array:
    """Products of symmetric factors, in proportion to their Z."""
    q = looks.units[0].q
    rows = np.full((count, q), 1 / q)
    for factor, counts in looks.begin(sampler, rows, sum(unit.log_z for unit in looks.units)):
        _multiply(sampler, rows, factor, factor.weights * factor.bhattacharyyas, counts, planted=2)
    return rows


def _confusable(pair_logs: Array) -> Array:
    """Which pairs i < j have a Z that is held."""
    return np.triu(pair_logs > LEAST_LOG, 1)


def _is_uneven(pair_logs: Array, log_z: float) -> bool:
    """Whether some pair of inputs is told apart so much better than the rest that its ties are missed."""
    least = pair_logs.min(where=_confusable(pair_logs), initial=0)
    return len(pair_logs) <= tuning.MOST_UNEVEN_Q and bool(least < log_z - tuning.UNEVEN_PAIRS)


def _half_tilted_by_pairs(
    sampler: Sampler, looks: Looks, plain: Array, pair_logs: Array, uneven: bool
) -> Population:
    """The plain rows of an asymmetric product, and as many that tie a pair of inputs.

    Pairs are drawn by their Z; if `uneven`, half of them are drawn evenly, so each keeps a relative error.
    """
    q = plain.shape[1]
    pair_zs = np.maximum(np.exp(pair_logs), TINY)
    chances = np.triu(pair_zs, 1) / np.triu(pair_zs, 1).sum()
    if uneven:
        chances = (chances + _confusable(pair_logs) / _confusable(pair_logs).sum()) / 2

    tilted = np.full(plain.shape, 1 / q)
    pairs = sampler.choose(chances.ravel(), len(tilted) if uneven or q <= tuning.EVERY_PAIR_UP_TO else q)
    found, repeats = np.unique(pairs, return_counts=True)
    ends = np.cumsum(repeats) * (len(tilted) // len(pairs))
    for pair, block in zip(found, np.split(tilted, ends[:-1]), strict=True):
        i, j = divmod(int(pair), q)
        tilt = sum(unit.pair_logs[i, j] for unit in looks.units)
        for factor, counts in looks.begin(sampler, block, tilt, i, j):
            mass = factor.weights * np.sqrt(factor.rows[:, i]) * np.sqrt(factor.rows[:, j])
            _multiply(sampler, block, factor, mass, counts, planted=0)

    rows = np.concatenate([plain, tilted])
    roots = np.sqrt(rows)
    densities = q * np.einsum("ai,ai->a", roots @ (chances / pair_zs), roots)
    return Population(rows, 2 / len(rows) / (1 + densities), False)
