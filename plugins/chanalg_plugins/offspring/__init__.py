"""The named offspring laws."""

import math
from fractions import Fraction

import numpy as np

from chanalg.api import ArgumentError, Array, Law, OffspringFamily, Real, build


class Poisson(Law):
    def __init__(self, mean: Real) -> None:
        self.mean = mean

    def __repr__(self) -> str:
        return f"Pois({build.spell(self.mean)})"

    def cumulant(self, t: Array) -> Array:
        return float(self.mean) * np.expm1(t)

    def probability(self, count: int) -> Real:
        if self.mean == 0:
            return Fraction(count == 0)
        return math.exp(count * math.log(self.mean) - self.mean - math.lgamma(count + 1))

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        return generator.poisson(float(self.mean), count)

    def excess(self) -> Law:
        return self


@OffspringFamily.define("Pois(d: number)")
def poisson(mean: Real) -> Law:
    """The Poisson law with mean d."""
    if mean < 0:
        raise ArgumentError(f"the mean of Pois must be 0 or more, not {build.spell(mean)}")
    return Poisson(mean)
