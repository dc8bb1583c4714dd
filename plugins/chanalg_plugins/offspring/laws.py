"""Poisson, binomial, geometric and tabulated laws, and the excess of each."""

import functools
import itertools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, Array, Count, Law, LimitError, OffspringFamily, Real, build
from chanalg.api.toolkit import log1p, real_array
from chanalg_plugins.channels.elementary import check_probability, check_total

_MAX_EXACT_COUNT = 200  # beyond this, exact probabilities are long and slow
_LARGEST_DEGREE = 10_000  # of EdgeDegrees, whose table lists every lower one
_LONG = 10**30  # `build.spell` rounds a fraction with longer terms


def _log(value: Real) -> float:
    """The logarithm of a positive number, to full relative accuracy near 1 and for any tiny Fraction."""
    if 0.5 < value < 2:
        return math.log1p(value - 1)
    if value > 1e-300 or isinstance(value, float):
        return math.log(max(float(value), math.ulp(0)))  # a Ball may be too small for a float
    top, bottom = value.as_integer_ratio()
    return math.log(top) - math.log(bottom)


def _log_failure(chance: Real) -> float:
    return math.log1p(-chance) if chance < 0.5 else _log(1 - chance)


def _in_full(argument: Any) -> str:
    """Text that differs for different arguments, which the 17 digits of a long number need not."""
    if isinstance(argument, tuple):
        return f"[{', '.join(map(_in_full, argument))}]"
    if isinstance(argument, Fraction) and max(argument.as_integer_ratio()) > _LONG:
        return f"{argument.numerator:#x}/{argument.denominator:#x}"
    return build.spell(argument) if isinstance(argument, Fraction) else repr(argument)


class _Named(Law):
    """A law that is known by its call."""

    call: tuple[str, tuple[Any, ...]]

    def __repr__(self) -> str:
        name, arguments = self.call
        return f"{name}({', '.join(map(_in_full, arguments))})"

    def __str__(self) -> str:
        name, arguments = self.call
        return f"{name}({', '.join(map(build.spell, arguments))})"


class Poisson(_Named):
    poisson = True

    def __init__(self, mean: Real) -> None:
        self.mean, self.call = mean, ("Pois", (mean,))

    def cumulant(self, t: Array) -> Array:
        return self.log_generating(np.expm1(t))

    def log_generating(self, shifted: Array) -> Array:
        return float(self.mean) * shifted

    def probability(self, count: int) -> Real:
        if self.mean == 0:
            return Fraction(count == 0)
        return math.exp(count * _log(self.mean) - float(self.mean) - math.lgamma(count + 1))

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        return generator.poisson(float(self.mean), count)

    def excess(self) -> Law:
        return self


class Binomial(_Named):
    """Successes in `trials` tries, for 0 < chance < 1."""

    binomial = True

    def __init__(self, trials: int, chance: Real) -> None:
        self.trials = self.maximum = trials
        self.chance, self.mean = chance, trials * chance
        self.call = "Binom", (trials, chance)

    def cumulant(self, t: Array) -> Array:
        change = float(self.chance) * np.expm1(t)
        direct = float(1 - self.chance) + float(self.chance) * np.exp(t)
        return self.trials * _log_near_one(change, direct)

    def probability(self, count: int) -> Real:
        n, p = self.trials, self.chance
        if count > n:
            return Fraction(0)
        if n <= _MAX_EXACT_COUNT and isinstance(p, Fraction):
            return math.comb(n, count) * p**count * (1 - p) ** (n - count)
        return math.exp(math.log(math.comb(n, count)) + count * _log(p) + (n - count) * _log_failure(p))

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        return generator.binomial(self.trials, float(self.chance), count)

    def excess(self) -> Law:
        return Binomial(self.trials - 1, self.chance) if self.trials > 1 else Count(0)


class NegativeBinomial(_Named):
    """Failures before the given number of successes. One success is Geom; each excess adds another."""

    def __init__(self, successes: int, chance: Real) -> None:
        self.successes = self.negative_binomial = successes
        self.chance = chance
        self.odds = (1 - chance) / chance
        self.mean = successes * self.odds
        self.call = (
            ("Excess", (NegativeBinomial(successes - 1, chance),)) if successes > 1 else ("Geom", (chance,))
        )

    def cumulant(self, t: Array) -> Array:
        return -self.successes * log1p(-float(self.odds) * np.expm1(t))

    def probability(self, count: int) -> Real:
        ways, p = math.comb(count + self.successes - 1, count), self.chance
        return math.exp(math.log(ways) + self.successes * _log(p) + count * _log_failure(p))

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        return generator.negative_binomial(self.successes, float(self.chance), count)

    def excess(self) -> Law:
        return NegativeBinomial(self.successes + 1, self.chance)


class Tabulated(_Named):
    """P(b) = chances[b]."""

    def __init__(self, chances: tuple[Real, ...]) -> None:
        self.counts = [count for count, chance in enumerate(chances) if chance]
        self.maximum = self.counts[-1]
        self.chances = chances[: self.maximum + 1]
        self.mean = sum(count * chances[count] for count in self.counts)
        self._terms = [(count, float(chances[count])) for count in reversed(self.counts)]
        self.call = "Offspring", (self.chances,)

    def cumulant(self, t: Array) -> Array:
        """By Horner's rule. The least count comes out as a factor, so what is left cannot underflow."""
        power = functools.lru_cache(8)(lambda gap: (np.exp(gap * t), np.expm1(gap * t)))
        change, direct = np.zeros_like(t), np.full_like(t, self._terms[0][1])
        for (higher, _), (count, chance) in itertools.pairwise(self._terms):
            whole, less_one = power(higher - count)
            change += less_one * direct
            direct *= whole
            direct += chance
        return _log_near_one(change, direct) + self.counts[0] * t

    def probability(self, count: int) -> Real:
        return self.chances[count] if count < len(self.chances) else Fraction(0)

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        return generator.choice(len(self.chances), count, p=np.array(self.chances, float))

    def excess(self) -> Law:
        return _tabulate(tuple(count * chance / self.mean for count, chance in enumerate(self.chances))[1:])


def _log_near_one(change: Array, direct: Array) -> Array:
    """log z, given z − 1 and z, each of which keeps its digits where the other loses them."""
    return np.where(np.abs(change) < 0.5, log1p(change), np.log(np.where(direct == 0, 1e-300, direct)))


def _tabulate(chances: tuple[Real, ...]) -> Law:
    law = Tabulated(chances)
    return law if len(law.counts) > 1 else Count(law.counts[0])


@OffspringFamily.define("Pois(d: number)")
def poisson(mean: Real) -> Law:
    """The Poisson law with mean d."""
    if mean < 0:
        raise ArgumentError(f"the mean of Pois must be 0 or more, not {build.spell(mean)}")
    return Poisson(mean)


@OffspringFamily.define("Binom(n: integer, p: number)")
def binomial(trials: int, chance: Real) -> Law:
    """The number of successes in n tries that each succeed with probability p."""
    if not 0 <= trials < 2**63:
        raise ArgumentError(f"n must be 0 or more, and under 2^63, not {build.spell(Fraction(trials))}")
    check_probability("p", chance, 1)
    return Binomial(trials, chance) if trials and 0 < chance < 1 else Count(trials if chance else 0)


@OffspringFamily.define("Geom(p: number)")
def geometric(chance: Real) -> Law:
    """The geometric law on 0, 1, 2, …: P(b) = p·(1 − p)^b, with mean (1 − p)/p."""
    if not 0 < chance <= 1:
        raise ArgumentError(f"p must be above 0 and at most 1, not {build.spell(chance)}")
    return NegativeBinomial(1, chance) if chance < 1 else Count(0)


@OffspringFamily.define("Offspring(probabilities: numbers)")
def offspring(chances: tuple[Real, ...]) -> Law:
    """The law with P(0), P(1), … as listed: Offspring([0.2, 0.3, 0.5])."""
    for chance in chances:
        check_probability("each probability", chance)
    check_total("the probabilities of Offspring", chances)
    return _tabulate(tuple(chances))


@OffspringFamily.define("EdgeDegrees(fractions: data)")
def edge_degrees(fractions: Any) -> Law:
    """The law of a node's degree, from the fraction of edges at each: EdgeDegrees([[2, 0.38], [3, 0.62]]).

    The fractions may miss a sum of 1 by the rounding of their last digits.
    """
    from chanalg_plugins.channels.matrices import sums_to_one

    pairs = np.array(fractions, object)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not all(isinstance(x, int | Real) for x in pairs.flat):
        hint = "λ(x) = 0.38·x + 0.62·x² is EdgeDegrees([[2, 0.38], [3, 0.62]])"
        raise ArgumentError(
            "EdgeDegrees takes a list of pairs: a degree, and its fraction of edges", hint=hint
        )
    for degree, share in pairs:
        if not degree >= 1 or degree % 1:
            raise ArgumentError(f"a degree must be a whole number, 1 or more, not {build.spell(degree)}")
        check_probability("each fraction", share)
    degrees, shares = list(map(int, pairs[:, 0])), real_array(pairs[:, 1])
    if max(degrees) > _LARGEST_DEGREE:
        raise LimitError(f"a degree is over the limit of {_LARGEST_DEGREE:,}")
    if len(set(degrees)) < len(degrees):
        raise ArgumentError(f"the degree {max(degrees, key=degrees.count)} is listed twice")
    if not sums_to_one(shares):
        raise ArgumentError(
            f"the fractions of edges must sum to 1, but these sum to {float(shares.sum()):.12g}"
        )
    nodes = np.zeros(max(degrees) + 1, shares.dtype)
    nodes[degrees] = shares / degrees
    return _tabulate(tuple((nodes / nodes.sum()).tolist()))


@OffspringFamily.define("Excess(degrees: law)")
def excess(degrees: Law) -> Law:
    """The offspring of a graph with this degree law: the other edges at the end of a uniform edge."""
    if degrees.mean == 0:
        raise ArgumentError(f"a graph whose degrees are {degrees} has no edges, so it has no excess law")
    return degrees.excess()
