"""What a convolution needs of an offspring law: its generating function, its tails, and how it divides."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.engines.bounds import tuning
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import Law, log1p


class Looks(ABC):
    """A random number b of looks at one input."""

    mean: float
    most = math.inf
    cost = 1  # of a lattice point, beside that under a Poisson law
    omitted = 0.0  # the probability of the counts that `growth` leaves out

    @abstractmethod
    def generate(self, spectrum: Array) -> Array:
        """E[spectrum^b]. It may overwrite its argument."""

    @abstractmethod
    def growth(self, t: Array) -> Array:
        """At least log E[exp(b·t)], for real t of either sign."""

    def divide(self, pieces: int) -> tuple[Looks, Looks] | None:
        """(part, rest) such that b is the sum of `pieces` independent parts and one rest, if any."""
        return None


class Poisson(Looks):
    def __init__(self, mean: float) -> None:
        self.mean = mean

    def generate(self, spectrum: Array) -> Array:
        spectrum -= 1
        spectrum *= self.mean
        return np.exp(spectrum, out=spectrum)

    def growth(self, t: Array) -> Array:
        return self.mean * np.expm1(np.minimum(t, tuning.MOST_POISSON_TILT))

    def divide(self, pieces: int) -> tuple[Looks, Looks]:
        return Poisson(self.mean / pieces), Poisson(0)


class Trials(Looks):
    """The binomial law, which at chance 1 is a fixed count."""

    def __init__(self, trials: int, chance: float = 1) -> None:
        self.trials, self.chance, self.mean = trials, chance, trials * chance
        self.most, self.cost = trials, 1 if chance == 1 else 2

    def generate(self, spectrum: Array) -> Array:
        if self.chance < 1:
            return np.exp(self.trials * log1p(self.chance * (spectrum - 1)))
        spectrum **= self.trials
        return spectrum

    def growth(self, t: Array) -> Array:
        if self.chance == 1:
            return self.trials * t
        return self.trials * np.logaddexp(np.log1p(-self.chance), np.log(self.chance) + t)

    def divide(self, pieces: int) -> tuple[Looks, Looks]:
        part, rest = divmod(self.trials, pieces)
        return Trials(part, self.chance), Trials(rest, self.chance)


class Table(Looks):
    """Any other law. Its cumulant is not defined for t > 0, so its tails come from its probabilities."""

    omitted, cost = 2 * tuning.COUNT_TAIL, 2

    def __init__(self, law: Law) -> None:
        self.law, self.mean = law, float(law.mean)
        chances: list[float] = []
        left = 1.0
        while left > tuning.COUNT_TAIL and len(chances) - 1 != law.maximum:
            if max(len(chances), self.mean) > tuning.MOST_COUNTS:
                raise Unsupported(f"{law} spreads over more than {tuning.MOST_COUNTS} counts")
            chances.append(float(law.probability(len(chances))))
            left -= chances[-1]
        step = len(chances) // tuning.COUNT_GROUPS + 1  # counts are rounded up to its multiples
        grouped = np.bincount(-(-np.arange(len(chances)) // step), chances)
        self.counts, self.logs = step * np.flatnonzero(grouped), np.log(grouped[grouped > 0])

    def generate(self, spectrum: Array) -> Array:
        spectrum[spectrum == 0] = tuning.TINY
        return np.exp(self.law.cumulant(np.log(spectrum, out=spectrum)))

    def growth(self, t: Array) -> Array:
        rising = np.logaddexp.reduce(self.logs + t[..., None] * self.counts, axis=-1)
        return np.where(t > 0, rising, self.law.cumulant(np.minimum(t, 0)))


@cached(tuning.KEPT_LAWS)
def looks_of(law: Law) -> Looks:
    mean = float(law.mean)
    if law.poisson:
        return Poisson(mean)
    if law.maximum is not None and (law.binomial or law.maximum == law.mean):
        return Trials(law.maximum, mean / law.maximum)
    return Table(law)
