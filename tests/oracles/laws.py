"""Offspring laws with rational parameters. `str` gives a law as it is written in the language."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from oracles.estimates import mp, precise, spell


class Law:
    """`generating(z)` is E z^count, for a precise number or for an array of floats.

    `sample(random, size)` draws counts with a generator of NumPy's.
    """

    def generating(self, z):
        if isinstance(z, np.ndarray):
            return self._generating(z, float, np.exp)
        return self._generating(z, precise, mp.exp)


@dataclass(frozen=True)
class Count(Law):
    mean: int

    def __str__(self):
        return str(self.mean)

    def _generating(self, z, real, exp):
        return z**self.mean

    def sample(self, random, size):
        return np.full(size, self.mean)


@dataclass(frozen=True)
class Poisson(Law):
    mean: Fraction

    def __str__(self):
        return f"Pois({spell(self.mean)})"

    def _generating(self, z, real, exp):
        return exp(real(self.mean) * (z - 1))

    def sample(self, random, size):
        return random.poisson(float(self.mean), size)


@dataclass(frozen=True)
class Binomial(Law):
    trials: int
    chance: Fraction

    def __str__(self):
        return f"Binom({self.trials}, {spell(self.chance)})"

    @property
    def mean(self):
        return self.trials * self.chance

    @property
    def chances(self):
        n, p = self.trials, self.chance
        return [math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n + 1)]

    def _generating(self, z, real, exp):
        return (real(1 - self.chance) + real(self.chance) * z) ** self.trials

    def sample(self, random, size):
        return random.binomial(self.trials, float(self.chance), size)


@dataclass(frozen=True)
class Geometric(Law):
    """The failures before the first success."""

    chance: Fraction

    def __str__(self):
        return f"Geom({spell(self.chance)})"

    @property
    def mean(self):
        return (1 - self.chance) / self.chance

    def _generating(self, z, real, exp):
        return 1 / (1 + real(self.mean) * (1 - z))

    def sample(self, random, size):
        return random.geometric(float(self.chance), size) - 1


@dataclass(frozen=True)
class Listed(Law):
    chances: tuple

    def __str__(self):
        return f"Offspring([{', '.join(map(spell, self.chances))}])"

    @property
    def mean(self):
        return sum(count * chance for count, chance in enumerate(self.chances))

    def _generating(self, z, real, exp):
        return sum(real(chance) * z**count for count, chance in enumerate(self.chances))

    def sample(self, random, size):
        return random.choice(len(self.chances), size, p=np.array(self.chances, float))
