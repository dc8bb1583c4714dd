"""Offspring laws: how many looks a ★-power takes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from fractions import Fraction

import numpy as np

from chanalg.distributions import Array, Real


def log1p(z: Array) -> Array:
    """log(1 + z), keeping the digits of a small complex z, which NumPy's loses. Finite at z = −1."""
    x, y = z.real, z.imag
    squared = np.maximum((1 + x) ** 2 + y * y, 1e-300)
    modulus = np.where(squared > 0.5, np.log1p(np.maximum(x * (2 + x) + y * y, -0.5)), np.log(squared)) / 2
    return modulus + 1j * np.arctan2(y, 1 + x) if np.iscomplexobj(z) else modulus


class Law(ABC):
    """A law of a count b = 0, 1, 2, … Its repr is its spelling in the language, and identifies it."""

    mean: Real
    maximum: int | None = None  # the largest possible count, if there is one

    @abstractmethod
    def __repr__(self) -> str: ...

    @abstractmethod
    def cumulant(self, t: Array) -> Array:
        """log E[exp(b·t)] for complex t with Re t ≤ 0.

        This is the generating function on logarithms, which keeps digits both near φ = 1 and near φ = 0.
        """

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
