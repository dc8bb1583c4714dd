"""What a convolution needs of an offspring law: its generating function, its tails, and how it divides."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cached_property

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import polynomial
from chanalg.mathematics.distributions import Array, Real
from chanalg.mathematics.laws import Law


class Looks(ABC):
    """A random number b of looks at one input. Rare counts may be left out, which is safe on both sides."""

    mean: float
    most = math.inf
    cost = 1  # of a lattice point, beside that under a Poisson law
    omitted = 0.0  # the probability of the counts that `generate` has and `growth` leaves out
    roundings = 2.0  # of a value of `generate`, apart from what counts as 8 roundings of its argument
    rigorous = True  # Lemma 5 covers it

    @abstractmethod
    def generate(self, spectrum: Array) -> None:
        """Replace each entry z of a flat array by g(z) = E[z^b]."""

    @abstractmethod
    def envelope(self, radii: Array) -> tuple[Array, Array]:
        """g and g′ at each positive radius, which bound |g| and |g′| within it."""

    @abstractmethod
    def growth(self, t: Array) -> Array:
        """At least log E[exp(b·t)], for real t of either sign."""

    def divide(self, pieces: int) -> tuple[Looks, Looks] | None:
        """(part, rest) such that b is the sum of `pieces` independent parts and one rest, if any."""
        return None


class Poisson(Looks):
    def __init__(self, mean: Real) -> None:
        self._given, self.mean = mean, float(mean)
        self.roundings = 7 * self.mean + 2 * tuning.LIBRARY_ROUNDINGS + 2

    def generate(self, spectrum: Array) -> None:
        spectrum -= 1
        spectrum *= self.mean
        np.exp(spectrum, out=spectrum)

    def envelope(self, radii: Array) -> tuple[Array, Array]:
        values = np.exp(self.mean * (radii - 1))
        return values, self.mean * values

    def growth(self, t: Array) -> Array:
        most = tuning.LARGEST_EXPONENT
        return np.where(t < most, self.mean * np.expm1(np.minimum(t, most)), math.inf)

    def divide(self, pieces: int) -> tuple[Looks, Looks]:
        return Poisson(self._given / pieces), Poisson(Fraction(0))


class Failures(Looks):
    """The negative binomial law, for which g(z) = (1 + odds·(1 − z))^−successes."""

    def __init__(self, mean: Real, successes: int) -> None:
        self.mean, self.successes, self.odds = float(mean), successes, float(mean / successes)
        self.roundings = 16 * successes

    def generate(self, spectrum: Array) -> None:
        base = 1 + self.odds * (1 - spectrum)
        spectrum[:] = base.conj() * (1 / (base.real**2 + base.imag**2))
        polynomial(spectrum, np.array([self.successes]), np.ones(1))

    def envelope(self, radii: Array) -> tuple[Array, Array]:
        logs = self.growth(np.log(radii))
        return np.exp(logs), self.mean * np.exp(logs * (1 + 1 / self.successes))

    def growth(self, t: Array) -> Array:
        share = self.odds * np.expm1(np.minimum(t, tuning.LARGEST_EXPONENT))
        finite = (share < 1) & (t < tuning.LARGEST_EXPONENT)
        return np.where(finite, -self.successes * np.log1p(-np.where(finite, share, 0)), math.inf)


class _Listed(Looks):
    """A law whose `terms` are its counts, which rise, and their probabilities."""

    terms: tuple[Array, Array]

    @cached_property
    def groups(self) -> tuple[Array, Array, int]:
        """A few runs of counts: the least of each, its probability, and how far it goes on."""
        counts, chances = self.terms
        step = int(counts[-1] - counts[0]) // tuning.COUNT_GROUPS + 1
        grouped = np.bincount((counts - counts[0]) // step, chances)
        return counts[0] + step * np.flatnonzero(grouped), grouped[grouped > 0], step - 1

    def generate(self, spectrum: Array) -> None:
        polynomial(spectrum, *self.terms)

    def envelope(self, radii: Array) -> tuple[Array, Array]:
        fewest, chances, spread = self.groups
        terms = chances * radii[:, None] ** fewest * np.maximum(radii[:, None], 1) ** spread
        return terms.sum(axis=1), np.sum(terms * (fewest + spread), axis=1) / radii

    def growth(self, t: Array) -> Array:
        fewest, chances, spread = self.groups
        return np.logaddexp.reduce(np.log(chances) + t[..., None] * fewest, axis=-1) + spread * np.maximum(
            t, 0
        )


class Trials(_Listed):
    """The binomial law, which at chance 1 is a fixed count."""

    def __init__(self, trials: int, chance: Real = Fraction(1)) -> None:
        self.most, self.chance, self.mean = trials, chance, trials * float(chance)
        self.trials, self.cost = trials, 1 if chance == 1 else 2

    def generate(self, spectrum: Array) -> None:
        if self.chance == 1 and self.trials == 2:  # a binary tree's, which NumPy does several times faster
            spectrum *= spectrum
        else:
            super().generate(spectrum)

    @cached_property
    def terms(self) -> tuple[Array, Array]:  # type: ignore[override]
        if self.chance == 1:
            return np.array([self.trials]), np.ones(1)
        with localcontext(Context(tuning.BINOMIAL_DIGITS)):
            success, failure = (
                Decimal(top) / bottom
                for top, bottom in (self.chance.as_integer_ratio(), (1 - self.chance).as_integer_ratio())
            )
            chances = [failure**self.trials]
            while (count := len(chances)) <= self.mean + 1 or chances[-1] > tuning.LEAST_BINOMIAL_TERM:
                chances.append(chances[-1] * (self.trials + 1 - count) * success / (count * failure))
        return np.arange(len(chances)), np.array(chances, float)

    def growth(self, t: Array) -> Array:
        if self.chance == 1:
            return self.trials * t
        most, chance = tuning.LARGEST_EXPONENT, float(self.chance)
        if chance < 1 / 2:  # there may be very many trials, so the logarithm must keep its small digits
            return np.where(
                t < most, self.trials * np.log1p(chance * np.expm1(np.minimum(t, most))), math.inf
            )
        return self.trials * np.logaddexp(math.log(max(1 - self.chance, tuning.TINY)), math.log(chance) + t)

    def divide(self, pieces: int) -> tuple[Looks, Looks]:
        part, rest = divmod(self.trials, pieces)
        return Trials(part, self.chance), Trials(rest, self.chance)


class Table(_Listed):
    """Any other law. If its probabilities are not fractions, g comes from its cumulant, on trust."""

    cost = 2

    def __init__(self, law: Law) -> None:
        self.law, self.mean = law, float(law.mean)
        given: list[Real] = []
        left = 1.0
        while left > tuning.COUNT_TAIL and len(given) - 1 != law.maximum:
            if max(len(given), self.mean) > tuning.MOST_COUNTS:
                raise Unsupported(f"{law} spreads over more than {tuning.MOST_COUNTS} counts")
            given.append(law.probability(len(given)))
            left -= float(given[-1])
        self.rigorous = all(isinstance(chance, Fraction) for chance in given)
        self.omitted = 0 if self.rigorous else 2 * tuning.COUNT_TAIL
        chances = np.array(given, float)
        self.terms = np.flatnonzero(chances), chances[chances > 0]

    def generate(self, spectrum: Array) -> None:
        if self.rigorous:
            return super().generate(spectrum)
        spectrum[spectrum == 0] = tuning.TINY
        np.exp(self.law.cumulant(np.log(spectrum, out=spectrum)), out=spectrum)


@cached(tuning.KEPT_LAWS)
def looks_of(law: Law) -> Looks:
    if law.poisson:
        return Poisson(law.mean)
    if law.maximum is not None and (law.binomial or law.maximum == law.mean):
        return Trials(law.maximum, law.mean / law.maximum)
    if law.negative_binomial and law.mean <= tuning.MOST_COUNTS:
        return Failures(law.mean, law.negative_binomial)
    return Table(law)
