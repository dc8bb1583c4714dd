"""Factors: kernels from one input to a tuple, held so that the tuples are never written out."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from chanalg.common.errors import LimitError
from chanalg.mathematics.distributions import Array, Atoms, Kernel, Real, others, real_array

MAX_ENTRIES = 2**22  # a budget, for a factor's matrix and for each of its steps


class Factor(Kernel):
    """A kernel whose output is a tuple with these `sizes`, the first entry running slowest.

    It is read one variable at a time, by `steps` without negative entries, so that no sum cancels:

        F(y₁ … yₙ | x) = (steps[0][:, y₁, :] @ … @ steps[n − 1][:, yₙ, :])[0, x].

    A state between two steps stands for the beginnings of a tuple that the rest cannot tell apart.
    `keeps_permutations` says that each relabelling of the input is undone by relabelling the variables, so
    that symmetric channels give a symmetric one. `keeps_shifts` says the same of x ↦ x + c.
    """

    keeps_permutations = keeps_shifts = False
    is_exchangeable = True  # the order of its variables does not matter

    def __init__(self, q: int, sizes: Sequence[int]) -> None:
        super().__init__(q, None, math.prod(sizes))
        self.sizes = tuple(sizes)

    @staticmethod
    def from_kernel(kernel: Kernel, sizes: Sequence[int]) -> Factor:
        """The same kernel, with its outputs read as tuples of these sizes."""
        if isinstance(kernel, Factor) and kernel.sizes == tuple(sizes):
            return kernel
        q, count, matrix = kernel.q, len(sizes), kernel.matrix
        factor: Factor = Tabulated(matrix, sizes)
        if set(sizes) == {q}:
            agreement = Agreement(q, count, matrix[0, 0], matrix[0, 1])
            known = (agreement, Parity(q, count, -1), Parity(q, count, 1))
            factor = next((other for other in known if (other.matrix == matrix).all()), factor)
        factor.origin, factor.rounding = kernel.origin, kernel.rounding
        return factor

    def description(self) -> tuple[Any, ...]:
        """A name, and then numbers and nested lists of them, from which it can be made again."""
        raise NotImplementedError

    @property
    def steps(self) -> tuple[Array, ...]:
        """For each variable, an array (state before, value, state after). Fractions if `exact`."""
        raise NotImplementedError

    @property
    def contrast(self) -> float:
        """Its least entry over its largest: 0 for a hard constraint."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        return f"factor {self.description()!r}{self.origin}"

    @cached_property
    def matrix(self) -> Array:
        _check_size(self.q * self.outputs)
        tuples = np.ones((1, 1), int)
        for step in self.steps:
            tuples = (tuples @ step.reshape(len(step), -1)).reshape(-1, step.shape[2])
        return tuples.T

    def links(self, exact: bool = False) -> list[Array]:
        """The factor as a chain of factors of two variables, in Fractions or in floats.

        Each is an array (left, right, input) of probabilities given its input. The first joins the first two
        variables, and each later one joins the input of the one before to the next variable.
        """
        first, *steps = (step if exact else step.astype(float) for step in self.steps)
        links: list[Array] = []
        beginnings = first[0]
        for step in steps:
            link = np.tensordot(beginnings, step, 1) if not links else beginnings[:, None, None] * step
            beginnings = link.sum(axis=(0, 1))
            links.append(link / real_array(beginnings))
        return links

    def likelihoods(self, posteriors: Sequence[Array]) -> Array:
        """Σ_y F(y|x)·Π_j posteriors[j][:, y_j], from an array (n, size) for each variable, as (n, q)."""
        rows = self._alike(posteriors)
        states = np.ones((len(rows[0]), 1), int)
        for step, row in zip(self.steps, rows, strict=True):
            states = advanced(states, row, step)
        return states

    def marginal(self, position: int) -> Kernel:
        """The kernel from the input to one variable."""
        size = self.sizes[position]
        rows = [real_array([[1] * other]).repeat(size, axis=0) for other in self.sizes]
        rows[position] = real_array(np.eye(size, dtype=int).tolist())
        return Kernel.from_matrix(self.likelihoods(rows).T)

    def sample(self, generator: np.random.Generator, inputs: Array) -> Array:
        """A tuple for each input, as an array (n, variables)."""
        sums = np.cumsum(self.matrix.astype(float), axis=1)
        draws, outputs = generator.random(len(inputs)), np.empty(len(inputs), int)
        for x, row in enumerate(sums):
            outputs[inputs == x] = np.searchsorted(row / row[-1], draws[inputs == x], side="right")
        return np.column_stack(np.unravel_index(outputs, self.sizes))

    def _alike(self, posteriors: Sequence[Array]) -> list[Array]:
        """Fractions if they and the factor all are, and otherwise floats."""
        exact = self.exact and all(rows.dtype == object for rows in posteriors)
        return [np.asarray(rows, object if exact else float) for rows in posteriors]


class Tabulated(Factor):
    """A factor that is given by its matrix."""

    def __init__(self, matrix: Any, sizes: Sequence[int]) -> None:
        super().__init__(len(matrix), [int(size) for size in sizes])
        self.matrix = real_array(matrix)
        self.keeps_shifts = self._undoes(np.roll(np.arange(self.q), 1))
        self.keeps_permutations = self.keeps_shifts and self._undoes(np.r_[1, 0, 2 : self.q])
        table = self.matrix.reshape(self.q, *self.sizes)
        self.is_exchangeable = all(
            np.array_equal(table, table.swapaxes(1, axis)) for axis in range(2, table.ndim)
        )

    def description(self) -> tuple[Any, ...]:
        return "table", self.matrix.tolist(), list(self.sizes)

    @cached_property
    def contrast(self) -> float:
        return float(self.matrix.min() / self.matrix.max())

    @cached_property
    def steps(self) -> tuple[Array, ...]:
        """Beginnings share a state if the tables that they leave are proportional."""
        steps, tables = [], self.matrix.T.reshape(1, -1)
        for size in self.sizes[:-1]:
            states: dict[tuple[Real, ...], int] = {}
            moves = [
                (place, states.setdefault(tuple(table / largest), len(states)), largest)
                for place, table in enumerate(tables.reshape(len(tables) * size, -1))
                if (largest := table.max())
            ]
            step = np.zeros((len(tables) * size, len(states)), tables.dtype)
            for place, state, largest in moves:
                step[place, state] = largest
            steps.append(step.reshape(len(tables), size, -1))
            tables = np.array(list(states), tables.dtype)
        return *steps, tables.reshape(len(tables), self.sizes[-1], self.q)

    def marginal(self, position: int) -> Kernel:
        table = np.moveaxis(self.matrix.reshape(self.q, *self.sizes), 1 + position, 1)
        return Kernel.from_matrix(table.reshape(self.q, self.sizes[position], -1).sum(axis=2))

    def _undoes(self, order: Array) -> bool:
        """Whether relabelling the input with all the variables, or with one, leaves the table as it is."""
        table = self.matrix.reshape(self.q, *self.sizes)
        axes = [axis for axis, size in enumerate(self.sizes, 1) if size == self.q]
        return any(
            (
                functools.reduce(lambda moved, axis: moved.take(order, axis), chosen, table[order]) == table
            ).all()
            for chosen in (axes, *([axis] for axis in axes))
        )


class Agreement(Factor):
    """The tuple that copies the input `count` times has the probability `on`, and each other one `off`."""

    keeps_permutations = keeps_shifts = True

    def __init__(self, q: int, count: int, on: Real, off: Real) -> None:
        super().__init__(int(q), [int(q)] * int(count))
        self.on, self.off = on, off

    def description(self) -> tuple[Any, ...]:
        return "agreement", self.q, len(self.sizes), self.on, self.off

    @property
    def exact(self) -> bool:
        return not (isinstance(self.on, float) or isinstance(self.off, float))

    @property
    def contrast(self) -> float:
        return float(min(self.on, self.off) / max(self.on, self.off))

    @property
    def gap(self) -> Real:
        return max(self.on - self.off, self.off - self.on)

    @property
    def overlap(self) -> float:
        return float(1 - self.gap)

    def atoms(self, accuracy: float = 0) -> Atoms:
        """The tuples whose entries differ tell nothing."""
        copies = self.on + (self.q - 1) * self.off
        copied = [self.on / copies] + [self.off / copies] * (self.q - 1)
        return Atoms([copies, (self.outputs - self.q) * self.off], [copied, [Fraction(1, self.q)] * self.q])

    @cached_property
    def steps(self) -> tuple[Array, ...]:
        """The states are each value that all so far have, and last that they differ."""
        q, values = self.q, np.arange(self.q)
        _check_size(q**3)
        first, later = np.eye(q, q + 1, dtype=int)[None], np.zeros((q + 1, q, q + 1), int)
        later[..., q] = 1
        later[values, values] = first[0]
        ends = real_array([self.off, self.on])[np.eye(q + 1, q, dtype=int)]
        *steps, last = first, *[later] * (len(self.sizes) - 1)
        return *(step.astype(ends.dtype) for step in steps), ends[last.argmax(axis=2)]

    def likelihoods(self, posteriors: Sequence[Array]) -> Array:
        first, *rest = self._alike(posteriors)
        copied, other = first, others(first)
        for rows in rest:
            copied, other = copied * rows, other * rows.sum(axis=1, keepdims=True) + copied * others(rows)
        on, off = np.asarray(real_array([self.on, self.off]), first.dtype)
        return on * copied + off * other

    def marginal(self, position: int) -> Kernel:
        return Kernel(self.q, self.on - self.off)

    def sample(self, generator: np.random.Generator, inputs: Array) -> Array:
        tuples = np.repeat(inputs[:, None], len(self.sizes), axis=1)
        pending = np.flatnonzero(generator.random(len(inputs)) >= float(self.on))
        while len(pending):
            tuples[pending] = generator.integers(self.q, size=(len(pending), len(self.sizes)))
            pending = pending[(tuples[pending] == inputs[pending, None]).all(axis=1)]
        return tuples


class Parity(Factor):
    """`count` uniform variables whose sum is `sign` times the input, modulo q."""

    keeps_shifts = True

    def __init__(self, q: int, count: int, sign: int) -> None:
        super().__init__(int(q), [int(q)] * int(count))
        self.sign = 1 if q == 2 else int(sign)
        self.keeps_permutations = q <= 3  # where every permutation is x ↦ ±x + c

    def description(self) -> tuple[Any, ...]:
        return "parity", self.q, len(self.sizes), self.sign

    @property
    def exact(self) -> bool:
        return True

    @property
    def contrast(self) -> float:
        return 0

    @property
    def overlap(self) -> float:
        return 0

    def atoms(self, accuracy: float = 0) -> Atoms:
        return Kernel(self.q, Fraction(1)).atoms()

    @cached_property
    def steps(self) -> tuple[Array, ...]:
        """The state is the input that the variables so far would give."""
        q, values = self.q, np.arange(self.q)
        _check_size(q**3)
        later = np.eye(q, dtype=int)[(values[:, None] + self.sign * values) % q].astype(object)
        return later[:1] * Fraction(1), *[later * Fraction(1, q)] * (len(self.sizes) - 1)

    def likelihoods(self, posteriors: Sequence[Array]) -> Array:
        sums = functools.reduce(lambda a, b: convolved(a, b) / self.q, self._alike(posteriors))
        return sums[:, self.sign * np.arange(self.q) % self.q]

    def marginal(self, position: int) -> Kernel:
        return Kernel(self.q, Fraction(0)) if len(self.sizes) > 1 else super().marginal(position)

    def sample(self, generator: np.random.Generator, inputs: Array) -> Array:
        free = generator.integers(self.q, size=(len(inputs), len(self.sizes) - 1))
        return np.column_stack([free, (self.sign * inputs - free.sum(axis=1)) % self.q])


def advanced(states: Array, likelihoods: Array, step: Array) -> Array:
    """Rows of weights on a factor's states, after one more variable with these rows of likelihoods."""
    if likelihoods.dtype != object:
        pairs = states[:, :, None] * likelihoods[:, None, :]
        return pairs.reshape(len(pairs), -1) @ step.reshape(-1, step.shape[2]).astype(float)
    after = np.zeros((len(states), step.shape[2]), object)
    for state, value, target in np.argwhere(step):  # Fractions are slow, and most entries are 0
        after[:, target] += states[:, state] * likelihoods[:, value] * step[state, value, target]
    return after


def convolved(first: Array, second: Array) -> Array:
    """Row by row, the law of the sum modulo q. No term is subtracted, so tiny entries keep their digits."""
    q = first.shape[1]
    values = np.arange(q)
    return functools.reduce(np.add, (first[:, x, None] * second[:, values - x] for x in range(q)))


def _check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise LimitError(
            f"this factor is too large to write out: the limit is {MAX_ENTRIES:,} entries",
            hint="put it on the right of channels side by side, as in A^⊗3 ∘ NAE(4)",
        )
