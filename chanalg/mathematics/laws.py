"""Offspring laws: how many looks a ★-power takes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.mathematics.distributions import Array, Real

LOG_ZERO = -1500.0  # stands for log 0: its exponential is 0, and arithmetic on it stays finite


def log1p(z: Array) -> Array:
    """log(1 + z), keeping the digits of a small complex z, which NumPy's loses. Finite at z = −1."""
    x, y = z.real, z.imag
    squared = (1 + x) ** 2 + y * y
    near_one = np.log1p(np.maximum(x * (2 + x) + y * y, -0.5))
    logarithms = np.where(squared > 0.5, near_one, 2 * LOG_ZERO)
    modulus = np.log(squared, out=logarithms, where=(squared <= 0.5) & (squared > 0)) / 2
    return modulus + 1j * np.arctan2(y, 1 + x) if np.iscomplexobj(z) else modulus


class Law(ABC):
    """A law of a count b = 0, 1, 2, … Its repr is its spelling in the language, and identifies it.

    `call` is the name and the arguments that make it, which are saved in place of the repr if they are given.
    """

    mean: Real
    maximum: int | None = None  # the largest possible count, if there is one
    poisson = False  # whether it is the Poisson law of that mean
    binomial = False  # whether it is the binomial law of that mean in `maximum` tries, as a fixed count is
    negative_binomial = 0  # if positive, it counts the failures before so many successes, with that mean
    call: tuple[str, tuple[Any, ...]] | None = None

    @abstractmethod
    def __repr__(self) -> str: ...

    @abstractmethod
    def cumulant(self, t: Array) -> Array:
        """log E[exp(b·t)] for complex t with Re t ≤ 0.

        This is the generating function on logarithms, which keeps digits both near φ = 1 and near φ = 0.
        """

    def log_generating(self, shifted: Array) -> Array:
        """log E[φ^b], given φ − 1. A law may have a quicker way."""
        return self.cumulant(log1p(shifted))

    @abstractmethod
    def probability(self, count: int) -> Real:
        """P(b = count): a Fraction where that is exact and cheap."""

    @abstractmethod
    def sample(self, generator: np.random.Generator, count: int) -> Array:
        """`count` independent draws."""

    @abstractmethod
    def excess(self) -> Law:
        """The law of b − 1 under the size-biased law: the offspring of a graph with these degrees."""


class Count(Law):
    """Always the same number of looks."""

    binomial = True

    def __init__(self, count: int) -> None:
        self.count = self.maximum = count
        self.mean = Fraction(count)

    def __repr__(self) -> str:
        return str(self.count)

    def cumulant(self, t: Array) -> Array:
        return self.count * t

    def probability(self, count: int) -> Real:
        return Fraction(count == self.count)

    def sample(self, generator: np.random.Generator, count: int) -> Array:
        return np.full(count, self.count)

    def excess(self) -> Law:
        return Count(self.count - 1)
