"""★-powers of columns: by the multinomial theorem, by repeated products, and by a series over a law."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Protocol

import numpy as np
from attrs import evolve

from chanalg.common import progress
from chanalg.common.errors import Unsupported
from chanalg.engines.atoms import tuning
from chanalg.engines.atoms.columns import Columns
from chanalg.engines.atoms.tables import TOO_MANY, WIDE, WIDE_EPSILON, factorials, log_factorials, tables
from chanalg.engines.atoms.tuning import EPSILON
from chanalg.mathematics.distributions import Array, Kernel, Real, Source
from chanalg.mathematics.laws import Count, Law


class Products(Protocol):
    """What a power needs of the algebra: its simpler operations, and its budget."""

    exact: bool
    thorough: bool
    budget: float
    cut: float
    overhead: int
    entries: int

    @property
    def room(self) -> float: ...

    def source(self, data: Source) -> Columns: ...

    def times(self, first: Columns, second: Columns) -> Columns: ...

    def mix(self, weights: Sequence[Real], values: Sequence[Columns]) -> Columns: ...

    def unfold(self, value: Columns) -> Columns: ...

    def finish(self, likelihoods: Array, symmetric: bool, rounding: float, tail: float) -> Columns: ...


def bits(fractions: Array) -> int:
    return max(entry.denominator.bit_length() for entry in fractions.flat)


def power(algebra: Products, value: Columns, law: Law) -> Columns:
    if isinstance(law, Count):
        return _by_outputs(algebra, value, law.count) or _by_products(algebra, value, law.count)
    return _of_erasure(algebra, value, law) or _series(algebra, value, *_chances(algebra, law))


def arrivals(algebra: Products, value: Columns, rates: Sequence[Real]) -> Columns:
    """The series of a Poisson law, in which each input has chances of its own."""
    means = np.array(rates, float).astype(WIDE)
    largest = float(means.max())
    # By Bernstein's inequality, a larger count is negligible.
    depth = -math.log(tuning.NEGLIGIBLE)
    last = math.ceil(largest + math.sqrt(2 * depth * largest) + depth)
    if algebra.exact or last > algebra.budget / algebra.overhead:
        raise Unsupported("the series for its count of looks is too long")
    counts = np.arange(last + 1)[:, None]
    terms = counts * np.log(np.where(means > 0, means, 1)), -means, -log_factorials(last)[counts]
    chances = np.where((means > 0) | (counts == 0), np.exp(terms[0] + terms[1] + terms[2]), 0).astype(float)
    beyond = np.append(np.cumsum(chances[:0:-1], axis=0)[::-1].max(axis=1), 0) + tuning.NEGLIGIBLE
    magnitude = float(sum(np.abs(term).max() for term in terms))
    rounding = (last + largest + 1) * EPSILON + tuning.CHANCE_ROUNDINGS * WIDE_EPSILON * magnitude
    return _series(algebra, value, list(chances), beyond.tolist(), rounding)


def _by_outputs(algebra: Products, value: Columns, count: int) -> Columns | None:
    """With few outputs, one column for each tally of how often each was seen."""
    if value.size > tuning.MOST_TALLIED_OUTPUTS or value.q > tuning.MOST_TALLIED_Q:
        return None
    if count < tuning.LEAST_TALLIED_LOOKS:
        return None
    base = algebra.unfold(value)
    terms = math.comb(count + base.size - 1, count) if base.size <= tuning.MOST_TALLIED_OUTPUTS else math.inf
    # Where posteriors coincide, products make about count^q entries, and tallies far more.
    if terms * (base.size + base.q) > algebra.room or terms > max(count**base.q, algebra.overhead):
        return None
    algebra.budget -= terms * base.size
    tallies = tables([count], [count] * base.size, terms)
    if algebra.exact:
        if count * math.log2(max(entry.denominator for entry in base.rows.flat)) > tuning.MOST_BITS:
            raise Unsupported("its numbers are not short fractions")
        ways = math.factorial(count) // factorials(count)[tallies].prod(axis=1)
        products = (base.rows ** tallies.astype(object)[:, :, None]).prod(axis=1)
        return algebra.finish(ways[:, None] * products, value.symmetric, 0, 0)
    possible = base.rows > 0
    logs, log_ways = np.log(np.where(possible, base.rows, 1).astype(WIDE)), log_factorials(count)
    exponents = tallies @ logs + (log_ways[count] - log_ways[tallies].sum(axis=1))[:, None]
    present = (exponents > tuning.LOG_UNDERFLOW) & (tallies @ ~possible == 0)
    likelihoods = np.zeros(exponents.shape)
    likelihoods[present] = np.exp(exponents[present])
    magnitude = float(log_ways[count] - count * logs.min())
    of_logarithms = (base.size + tuning.TALLY_ROUNDINGS) * magnitude * WIDE_EPSILON
    rounding = count * base.rounding + of_logarithms + EPSILON
    return algebra.finish(likelihoods, value.symmetric, rounding, count * value.tail)


def _by_products(algebra: Products, value: Columns, count: int) -> Columns:
    """Along the binary digits of the count, doubling by one square or by single looks, whichever is less."""
    if _is_plainly_too_long(algebra, value, count):
        raise Unsupported(TOO_MANY)
    result, done = value, 1
    for digit in f"{count:b}"[1:]:
        progress.report("multiplying atoms", done / count)
        before = result.size
        square_cost = result.size**2 * value.q
        look_cost = result.size * value.size * value.q + algebra.overhead
        if square_cost <= done * look_cost:
            result = algebra.times(result, result)
        else:
            for _ in range(done):
                result = algebra.times(result, value)
        result = algebra.times(result, value) if digit == "1" else result
        previous, done = done, 2 * done + int(digit)
        growth = math.log(result.size / before) / math.log(done / previous)
        if result.is_long:
            half_size = _projected(result.size, count / 2 / done, growth)
            last_doubling = half_size * min(half_size, count / 2 * value.size) * value.q
            if done < count and last_doubling > algebra.budget:
                raise Unsupported(TOO_MANY)
    return result


def _is_plainly_too_long(algebra: Products, value: Columns, count: int) -> bool:
    """Whether the last square, or even the third look, would pass the budget."""
    # k looks at n log-ratios have k·n sums or more, of which the central ones do not underflow.
    half_size = value.size * min(count, tuning.HELD_DEVIATIONS * math.sqrt(count)) / 2
    if value.is_long and half_size * half_size * value.q > algebra.budget:
        return True
    worth_sampling = count > 2 and value.size > tuning.SAMPLED_ABOVE
    return worth_sampling and _square_size(algebra, value) * value.size > algebra.budget


def _square_size(algebra: Products, value: Columns) -> float:
    """About how many atoms value ★ value has, from how their number grows over small samples."""
    sizes = tuning.SAMPLE_SIZE // 2, tuning.SAMPLE_SIZE
    samples = (evolve(value, rows=value.rows[:: value.size // size][:size]) for size in sizes)
    smaller, larger = (algebra.times(sample, sample).size for sample in samples)
    is_quadratic = larger > tuning.QUADRATIC_GROWTH * smaller
    return larger * (value.size / tuning.SAMPLE_SIZE) ** 2 if is_quadratic else larger


def _projected(size: float, ratio: float, growth: float) -> float:
    """The atoms after `ratio` times as many looks, if their number goes on growing as looks^growth."""
    return size * math.exp(min(max(growth, 0) * math.log(ratio), tuning.LARGEST_EXPONENT))


def _of_erasure(algebra: Products, value: Columns, law: Law) -> Columns | None:
    """EC(ε)^★law = EC(E ε^b), which needs no series."""
    if algebra.exact or not value.symmetric or value.size > 2 or value.tail:
        return None
    rows = value.rows
    erased, revealed = rows[:, 0] == rows[:, -1], rows[:, 1] == 0
    if not (erased | revealed).all() or not revealed.any():
        return None
    lost, kept = rows[erased, 0].sum(), rows[revealed, 0].sum() / value.q
    log_erased = math.log1p(-kept) if kept < 1 / 2 else math.log(lost or tuning.SUBNORMAL)
    exponent = float(law.cumulant(np.array([log_erased]))[0])
    likelihoods = np.zeros((2, value.q))
    likelihoods[0, 0], likelihoods[1] = -math.expm1(exponent) * value.q, math.exp(exponent)
    # A cumulant is convex and 0 at 0, so it does not magnify the relative error of its argument.
    relative = 2 * value.rounding + tuning.CUMULANT_ROUNDINGS * EPSILON
    return algebra.finish(likelihoods, True, relative * (1 + min(-exponent, -tuning.LOG_UNDERFLOW)), 0)


def _series(
    algebra: Products, value: Columns, chances: Sequence[Any], beyond: Sequence[float], rounding: float
) -> Columns:
    """Σ P(b)·value^★b, from what `_chances` gives. What is left out goes into the tail."""
    needed = next((count for count, rest in enumerate(beyond) if rest <= algebra.cut), len(chances) - 1)
    no_look = algebra.source(Kernel(value.q, Fraction(0)))
    terms = [no_look if value.symmetric else algebra.unfold(no_look), value]
    arrangements = min(value.q, tuning.MOST_ARRANGEMENTS) if value.symmetric else 1
    spare, cost = algebra.budget / 2, value.size**2 * value.q * arrangements
    while len(terms) < len(chances):
        done = len(terms) - 1
        progress.report("summing over the offspring", done / len(chances))
        if done < needed:
            if _cost_to_come(terms, needed, cost) > algebra.budget:
                raise Unsupported(TOO_MANY)
        elif algebra.budget - 2 * cost < spare or not algebra.thorough:
            break
        before = algebra.entries
        terms.append(algebra.times(terms[-1], value))
        cost = algebra.entries - before
    present = [count for count in range(min(len(terms), len(chances))) if np.any(chances[count])]
    total = algebra.mix([chances[count] for count in present], [terms[count] for count in present])
    return evolve(total, rounding=total.rounding + rounding, tail=total.tail + beyond[present[-1]])


def _cost_to_come(terms: Sequence[Columns], needed: int, last_cost: float) -> float:
    """Of the terms up to `needed` looks, if their atoms go on growing as a power of the looks."""
    done, growth = len(terms) - 1, 0.0
    if done > 1 and terms[done].is_long:
        halfway = done // 2
        growth = max(math.log(terms[done].size / terms[halfway].size, done / halfway), 0)
    final_cost = _projected(last_cost, needed / done, growth)
    mean_cost = max(final_cost / (growth + 1), last_cost)
    return (needed - done) * mean_cost


def _chances(algebra: Products, law: Law) -> tuple[list[Real], list[float], float]:
    """P(b) for as long as it matters, bounds on P(more than b), and the relative error of each P(b)."""
    longest = algebra.budget / algebra.overhead
    if law.mean > longest or (algebra.exact and (law.maximum or math.inf) > longest):
        raise Unsupported(f"the series for {law} is too long")
    chances: list[Real] = []
    beyond: list[float] = []
    rest, slack, rounding = Fraction(1), 0.0, 0.0
    while len(chances) <= longest:
        count, chance = len(chances), law.probability(len(chances))
        if isinstance(chance, float) and float(chance):  # it came from a sum of logarithms of about this size
            magnitude = 2 + count * math.log(count + 1) - math.log(chance)
            relative = tuning.CHANCE_ROUNDINGS * EPSILON * magnitude
            slack, rounding = slack + relative * chance, max(rounding, relative)
        rest -= Fraction(chance)
        chances.append(chance)
        beyond.append(0 if count == law.maximum else max(float(rest) + slack, 0))
        spent = not algebra.exact and rest <= slack + tuning.NEGLIGIBLE and chance < tuning.NEGLIGIBLE
        if count == law.maximum or (spent and (law.maximum or math.inf) > tuning.SHORT_SERIES):
            return chances, beyond, rounding
    if beyond[-1] > algebra.cut:
        raise Unsupported(f"the series for {law} is too long")
    return chances, beyond, rounding
