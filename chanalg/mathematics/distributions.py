"""What a channel is made of: atoms, a stochastic kernel, or a continuous law of posteriors."""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from chanalg.mathematics.balls import Ball, digest

Real: TypeAlias = Fraction | float  # a Fraction is exact; a float, or a Ball, is known to rounding only
Array: TypeAlias = np.ndarray[Any, Any]


def real_array(values: Any) -> Array:
    """An array of Fractions if every value is rational, else of floats."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return values.astype(float, copy=False)
    array = np.array(values, dtype=object)
    if any(isinstance(value, float) for value in array.flat):
        return _floats(array)
    array.flat[:] = [value if isinstance(value, Fraction) else Fraction(value) for value in array.flat]
    return array


def _floats(array: Array) -> Array:
    """What is possible stays possible, even where it is too small for a float."""
    floats = array.astype(float)
    if array.dtype == object and not floats.all():
        vanished = floats == 0
        floats[vanished] = np.where(array[vanished] > 0, math.ulp(0), 0)
    return floats


def multiply(first: Real, second: Real) -> Real:
    """The product. A Fraction on the left of a Ball would round itself to a float first."""
    return second * first if isinstance(second, Ball) else first * second


def length(vector: Array) -> float:
    """The Euclidean norm, several times quicker than NumPy's on a short vector."""
    return math.sqrt(vector.dot(vector))


def others(rows: Array) -> Array:
    """For each entry, the sum of the rest of its row. The total less the entry would lose a small sum."""
    sums = np.zeros_like(rows)
    sums[:, 1:] += np.cumsum(rows[:, :-1], axis=1)
    sums[:, :-1] += np.cumsum(rows[:, :0:-1], axis=1)[:, ::-1]
    return sums


def _fingerprint(array: Array) -> str:
    return str(array.tolist()) if array.dtype == object else f"{array.shape}{array.tobytes().hex()}"


class _Identified:
    """`origin` tells apart channels whose parameters differ by less than their floats can show."""

    origin = ""

    def made_from(self, origin: str) -> Self:
        marked = copy.copy(self)
        marked.origin = digest(origin)
        return marked


class Atoms(_Identified):
    """A finite π-distribution under the uniform prior: `posteriors[a]` has probability `weights[a]`.

    If `symmetric`, a row stands for all its permutations, equally likely, and is kept in decreasing order.
    Both arrays hold Fractions (then `exact` is true), or both floats.
    """

    def __init__(self, weights: Any, posteriors: Any, symmetric: bool = True) -> None:
        weights, posteriors = real_array(weights), real_array(posteriors)
        self.exact = weights.dtype == object and posteriors.dtype == object
        if not self.exact:
            weights, posteriors = (a if a.dtype == float else _floats(a) for a in (weights, posteriors))
        present = weights != 0
        self.weights: Array = weights[present]
        self.posteriors: Array = np.sort(posteriors[present])[:, ::-1] if symmetric else posteriors[present]
        self.symmetric = symmetric
        self.q: int = posteriors.shape[1]

    def __len__(self) -> int:
        return len(self.weights)

    def __repr__(self) -> str:
        return f"Atoms({self.weights!r}, {self.posteriors!r}, symmetric={self.symmetric})"

    def atoms(self, accuracy: float = 0) -> Atoms:
        return self

    def floats(self) -> Atoms:
        return Atoms(_floats(self.weights), self.posteriors, self.symmetric) if self.exact else self

    def fingerprint(self) -> str:
        return f"{self.symmetric}{_fingerprint(self.weights)}{_fingerprint(self.posteriors)}{self.origin}"


class Kernel(_Identified):
    """A channel with labelled outputs: a stochastic matrix with inputs as rows.

    The kernels that commute with every permutation are exactly the Potts channels, so a symmetric kernel is
    held as its `strength` λ alone. Any other has `strength` None and is made by `from_matrix`.
    """

    rounding = 0.0  # the relative error of its entries that products in floats have added

    def __init__(self, q: int, strength: Real | None, outputs: int | None = None) -> None:
        self.q, self.strength, self.outputs = q, strength, outputs or q
        self.symmetric = strength is not None

    @classmethod
    def from_matrix(cls, rows: Any) -> Kernel:
        matrix = real_array(rows)
        q, outputs = matrix.shape
        if q == outputs > 1 and (matrix == np.where(np.eye(q, dtype=bool), matrix[0, 0], matrix[0, 1])).all():
            # In floats the difference would lose a small entry, and the row may miss 1 by rounding.
            on, off = Fraction(matrix[0, 0]), Fraction(matrix[0, 1])
            strength = (on - off) / (on + (q - 1) * off)
            return cls(q, strength if matrix.dtype == object else Ball.of(strength))
        kernel = cls(q, None, outputs)
        kernel.__dict__["matrix"] = matrix
        return kernel

    @property
    def exact(self) -> bool:
        return isinstance(self.strength, Fraction) if self.symmetric else self.matrix.dtype == object

    @cached_property
    def entries(self) -> tuple[Real, Real]:
        """A Potts kernel's entry on the diagonal, and off it."""
        assert self.strength is not None
        off = (1 - self.strength) / self.q
        on = (1 + (self.q - 1) * self.strength) / self.q
        return max(on, 0 * off), off

    @cached_property
    def matrix(self) -> Array:
        return real_array(self.entries)[1 - np.eye(self.q, dtype=int)]

    @property
    def overlap(self) -> float:
        """The least mass that two rows share: one minus Dobrushin's coefficient."""
        if self.strength is not None:
            return float(min(1 - self.strength, 1 + self.strength))
        rows = self.matrix.astype(float)
        return min(float(np.minimum(row, rows).sum(axis=1).min()) for row in rows)

    def pull_back(self, likelihoods: Array) -> Array:
        """Likelihoods of this kernel's inputs, from rows of likelihoods of its outputs: v ↦ K·v."""
        kind = object if self.exact and likelihoods.dtype == object else float
        likelihoods = np.asarray(likelihoods, kind)
        if not self.symmetric:
            return likelihoods @ np.asarray(self.matrix, kind).T
        on, off = np.array(self.entries, kind)
        if on >= off:
            return (on - off) * likelihoods + off * likelihoods.sum(axis=1, keepdims=True)
        return on * likelihoods + off * others(likelihoods)

    def after(self, first: Kernel) -> Kernel:
        """self ∘ first."""
        if self.strength is not None and first.strength is not None:
            return Kernel(self.q, multiply(self.strength, first.strength))
        matrix = first.pull_back(self.matrix.T).T
        if matrix.dtype == object:
            return Kernel.from_matrix(matrix)
        # Each squaring would double the rounding in a row's sum. Sorting makes permuted rows round alike.
        product = Kernel.from_matrix(matrix / np.sort(matrix).sum(axis=1, keepdims=True))
        product.rounding = self.rounding + first.rounding + (self.q + self.outputs + 16) * math.ulp(1)
        return product.made_from(self.fingerprint() + first.fingerprint())

    def atoms(self, accuracy: float = 0) -> Atoms:
        if self.symmetric:
            on, off = self.entries
            return Atoms([1], [[on] + [off] * (self.q - 1)])
        columns = self.matrix.T[self.matrix.sum(axis=0) != 0]
        totals = np.sort(columns).sum(axis=1)  # so that permutations of one column round alike
        return Atoms(totals / self.q, columns / totals[:, None], symmetric=False)

    def fingerprint(self) -> str:
        entries = repr(self.strength) if self.symmetric else _fingerprint(self.matrix)
        return f"kernel {self.q} {entries}{self.origin}"


class LabelledAtoms(Atoms):
    """A symmetric channel that was given as a matrix, so that it also serves on the right of ∘."""

    def __init__(self, weights: Any, posteriors: Any, kernel: Kernel) -> None:
        super().__init__(weights, posteriors)
        self.kernel = kernel

    def fingerprint(self) -> str:
        return self.kernel.fingerprint()

    def made_from(self, origin: str) -> Self:
        marked = copy.copy(self)
        marked.kernel = self.kernel.made_from(origin)
        return marked


class Continuous(ABC):
    """A channel with a continuum of outputs, given by a quadrature and a sampler. No posterior has a zero."""

    q: int
    symmetric: bool = True
    call: tuple[str, tuple[Any, ...]] | None = None  # its name and arguments, to save in place of its label

    @abstractmethod
    def atoms(self, accuracy: float = 0) -> Atoms:
        """A quadrature that averages smooth functions of π to this accuracy. May raise Unsupported."""

    @abstractmethod
    def sample(self, generator: np.random.Generator, count: int) -> Array:
        """Posteriors of `count` outputs, drawn with a uniform input."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Text that is equal only for equal channels."""

    def one_sided(self, size: int, upgrade: bool) -> Atoms | None:
        """A true upgrade or degradation with at most about `size` atoms, if it has them. Bounds need both."""
        return None

    def log_transform(self, exponents: Array) -> Array | None:
        """log ∫ Π_x W(y|x)^s_x dy for each row s of complex exponents with sum 1, if it has a closed form."""
        return None

    def sample_ties(self, generator: np.random.Generator, count: int) -> Array | None:
        """Posteriors of outputs y drawn in proportion to √(W(y|1)·W(y|2)), if that can be done.

        With `log_transform`, it lets a strong symmetric channel's rare errors be sampled.
        """
        return None


Source: TypeAlias = Atoms | Kernel | Continuous
