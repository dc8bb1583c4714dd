"""Random parameters, as short exact decimals, with much of their weight at the extremes."""

import math
import random
from fractions import Fraction

from oracles.estimates import spell
from oracles.laws import Binomial, Geometric, Listed, Poisson

MEASURES = ("C", "chi2", "Z", "Pe", "SKL")
BOUNDED_MEASURES = MEASURES[:4]
MAX_MEAN = 10**9  # the stated limit on offspring

# The limits beyond which a case may be declined.
TOO_SLOW = "a recursion that moves by less than 1e-6 a step"
FORCED = "an engine that is forced may decline"
UNDERFLOW = "a finite SKL may rest on posteriors under 1e-300"
FLAT = "a parameter that barely moves the map"


def short(number, digits=3):
    return Fraction(f"{float(number):.{digits}g}")


def spell_matrix(rows):
    return "Matrix([" + ", ".join(f"[{', '.join(map(spell, row))}]" for row in rows) + "])"


def biased_kernel(share, strength):
    """The binary kernel whose eigenvalue is `strength` and whose stationary law is (share, 1 − share)."""
    leave, enter = (1 - share) * (1 - strength), share * (1 - strength)
    return [[1 - leave, leave], [enter, 1 - enter]]


class Draw(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def weighted(self, weights):
        """A key of the dictionary, in proportion to its value."""
        return self.choices(list(weights), list(weights.values()))[0]

    def between(self, low, high, digits=3):
        return short(self.uniform(low, high), digits)

    def scale(self, low, high, digits=2):
        """Uniform in the logarithm."""
        return short(math.exp(self.uniform(math.log(low), math.log(high))), digits)

    def sign(self):
        return self.choice([-1, 1])

    def probability(self):
        """Strictly between 0 and 1, and often very near either."""
        small = self.scale(1e-9, 1e-2, 1)
        return self.weighted({self.between(0.05, 0.95, 2): 4, small: 1, 1 - small: 1})

    def distribution(self, size, zeros=True):
        counts = [self.choice([0] * 2 * zeros + [1, 1, 2, 3, 5, 8, 1000]) for _ in range(size - 1)]
        counts.insert(self.randrange(size), self.randint(1, 9))
        return [Fraction(count, sum(counts)) for count in counts]

    def strength(self, q):
        """A Potts λ other than 0 and ±1."""
        colouring = Fraction(-1, q - 1)
        return self.weighted(
            {
                self.between(0.15, 0.9, 2): 6,
                colouring * self.between(0.3, 0.95, 2): 3,
                colouring: q > 2,
                colouring * (1 - self.scale(1e-6, 1e-2, 1)): 0.5,
                1 - self.scale(1e-9, 0.05, 1): 1,
                self.scale(2e-4, 0.05): 1,
            }
        )

    def ratio(self, nearest=1e-3):
        """A Kesten–Stigum ratio dλ², often near 1 but never nearer than `nearest`."""
        if self.chance(0.35):
            return 1 + self.sign() * self.scale(nearest, 0.1)
        return self.scale(0.4, 0.9) if self.chance(0.25) else self.scale(1.1, 8)

    def law(self, mean):
        """An offspring law with this mean, to twelve digits."""
        mean = min(short(mean, 12), MAX_MEAN)
        trials = math.ceil(mean * self.choice([Fraction(5, 4), 2, 100])) + 1
        laws = {
            Poisson(mean): 5,
            Geometric(short(1 / (1 + mean), 13)): mean < MAX_MEAN / 2,
            Binomial(trials, short(mean / trials, 13)): trials < MAX_MEAN,
        }
        if mean < 6:
            most = math.floor(mean) + self.randint(2, 4)
            laws[Listed((1 - mean / most, *[0] * (most - 1), mean / most))] = 0.5
        return self.weighted(laws)

    def options(self, q, sampled=0.06):
        """Mostly the defaults; otherwise a tolerance, the plain solver, or samples with some seed."""
        if q > 5:
            return {"seed": self.randrange(100)}
        if self.chance(sampled):
            return {"engine": "population", "seed": self.randrange(100)}
        if self.chance(0.12):
            return {"tol": self.choice([1e-2, 1e-4, 1e-6] if q <= 3 else [1e-2, 1e-3])}
        return {}
