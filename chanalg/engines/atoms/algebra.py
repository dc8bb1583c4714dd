"""The operations of the language on columns, in floats or in Fractions, within a budget of work."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import evolve

from chanalg.common.errors import LimitError, Unsupported
from chanalg.engines.atoms import cycles, powers, tuning
from chanalg.engines.atoms.columns import Columns, merged, shuffle_rounding, shuffled
from chanalg.engines.atoms.tables import TOO_MANY
from chanalg.engines.atoms.tuning import EPSILON
from chanalg.engines.likelihoods import linked, operated
from chanalg.engines.program import Algebra
from chanalg.extension.definitions import Operator
from chanalg.graph.node import Fix, Node
from chanalg.graph.relabelling import relabelling_of
from chanalg.mathematics.balls import Ball
from chanalg.mathematics.distributions import Array, Continuous, Kernel, Real, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Law


class AtomsAlgebra(Algebra[Columns]):
    """Work is counted in matrix entries. A series may leave out a probability of `cut`.

    If `thorough`, it leaves out less where the budget allows.
    """

    def __init__(
        self, exact: bool, budget: float, memory: int, cut: float = 0, thorough: bool = True
    ) -> None:
        self.exact, self.budget, self.cut, self.thorough = exact, budget, cut, thorough
        self.largest_array = memory / tuning.BYTES_PER_ENTRY
        self.overhead = tuning.FRACTION_OVERHEAD if exact else tuning.FLOAT_OVERHEAD
        self.entries = 0

    @property
    def room(self) -> float:
        """The entries that the next operation may make."""
        return min(self.budget, self.largest_array)

    def reserve(self, entries: int) -> None:
        if entries > self.room:
            raise Unsupported(TOO_MANY if entries > self.budget else "its atoms would pass the memory cap")

    def finish(self, likelihoods: Array, symmetric: bool, rounding: float, tail: float) -> Columns:
        """Pay for new columns, and merge them."""
        self.reserve(likelihoods.size)
        self.budget -= likelihoods.size + self.overhead
        self.entries += likelihoods.size
        if self.exact and (likelihoods.dtype != object or powers.bits(likelihoods) > tuning.MOST_BITS):
            raise Unsupported("its numbers are not short fractions")
        if rounding > tuning.MOST_ROUNDING and not self.exact:
            raise Unsupported("so many products would magnify rounding beyond all use")
        return merged(likelihoods, symmetric, rounding, tail)

    def numbers(self, values: Any) -> Array:
        """Fractions or floats, as this algebra holds them."""
        if self.exact and any(isinstance(value, float) for value in np.asarray(values, object).flat):
            raise Unsupported("its numbers are not fractions")
        return np.asarray(values, object if self.exact else float)

    def source(self, data: Source) -> Columns:
        if isinstance(data, Continuous):
            raise Unsupported("a continuous channel has no finite list of atoms")
        if isinstance(data, Factor):
            data = data.atoms()
        if isinstance(data, Kernel) and not data.symmetric:
            return self.finish(self.numbers(data.matrix).T, False, _kernel_rounding(data), 0)
        if isinstance(data, Kernel):
            on, off = self.numbers(data.entries) * data.q
            return self.finish(np.array([[on] + [off] * (data.q - 1)]), True, _kernel_rounding(data), 0)
        likelihoods = self.numbers(data.posteriors) * (data.q * self.numbers(data.weights))[:, None]
        roundings = tuning.EXACT_SOURCE_ROUNDINGS if data.exact else tuning.FLOAT_ROUNDINGS
        return self.finish(likelihoods, data.symmetric, roundings * EPSILON, 0)

    def compose(self, value: Columns, kernel: Kernel) -> Columns:
        if not kernel.symmetric:
            value = self.unfold(value)
        self.reserve(value.size * kernel.q)
        rounding = value.rounding + _kernel_rounding(kernel) + (value.q + tuning.COMPOSE_ROUNDINGS) * EPSILON
        return self.finish(kernel.pull_back(value.rows), value.symmetric, rounding, value.tail)

    def star(self, values: Sequence[Columns]) -> Columns:
        product, *others = sorted(values, key=lambda value: (not value.symmetric, value.size))
        for other in others:
            product = self.times(product, other)
        return product

    def times(self, first: Columns, second: Columns) -> Columns:
        """first ★ second: likelihoods multiply, for every way of laying one row against the other."""
        q, symmetric = first.q, first.symmetric and second.symmetric
        if not symmetric:
            first, second = self.unfold(first), self.unfold(second)
        self.reserve(first.size * second.size * q)
        pairs = self._aligned(first, second) if symmetric else [(first.rows, second.rows)]
        products = np.concatenate([(left[:, None] * right).reshape(-1, q) for left, right in pairs])
        rounding = first.rounding + second.rounding + EPSILON + shuffle_rounding(q)
        return self.finish(products, symmetric, rounding, first.tail + second.tail)

    def power(self, value: Columns, law: Law) -> Columns:
        return powers.power(self, value, law)

    def arrivals(self, value: Columns, rates: Sequence[Real]) -> Columns:
        return powers.arrivals(self, self.unfold(value), rates)

    def mix(self, weights: Sequence[Real], values: Sequence[Columns]) -> Columns:
        symmetric = all(value.symmetric for value in values)
        values = values if symmetric else [self.unfold(value) for value in values]
        self.reserve(sum(value.rows.size for value in values))
        terms = list(zip(self.numbers(weights), values, strict=True))
        likelihoods = np.concatenate([weight * value.rows for weight, value in terms])
        rounding = max(value.rounding for value in values) + tuning.MIX_ROUNDINGS * EPSILON
        return self.finish(likelihoods, symmetric, rounding, sum(float(np.max(w)) * v.tail for w, v in terms))

    def operate(self, operator: Operator, values: Sequence[Columns], arguments: Sequence[Any]) -> Columns:
        q, symmetric = values[0].q, all(value.symmetric for value in values)
        alike = operator.blocks if symmetric else None
        values = [self.unfold(value, alike and alike(q, *arguments)) for value in values]
        self.reserve(math.prod(value.size for value in values) * q * 2)
        try:
            likelihoods = operated(operator, values, arguments, self.numbers)
        except TypeError:
            if self.exact:  # NumPy's transcendental functions refuse Fractions
                raise Unsupported("its numbers are not fractions") from None
            raise
        size = likelihoods.shape[1]
        inherited = tuning.OPERATOR_GAIN * sum(value.rounding for value in values)
        rounding = inherited + (2 * q + tuning.OPERATOR_ROUNDINGS) * EPSILON
        return self.finish(likelihoods, symmetric, rounding, sum(value.tail for value in values) * q / size)

    def contract(self, values: Sequence[Columns], factor: Factor) -> Columns:
        """One variable at a time. After each, the looks so far are a channel from the factor's state."""
        if self.exact and not factor.exact:
            raise Unsupported("its numbers are not fractions")
        try:
            links = factor.links(self.exact)
        except LimitError as limit:
            raise Unsupported(limit.message) from None
        symmetric = factor.keeps_permutations and all(value.symmetric for value in values)
        unfolded = {value: self.unfold(value) for value in values}
        state, *looks = (unfolded[value] for value in values)
        own_rounding = factor.rounding + tuning.FLOAT_ROUNDINGS * EPSILON
        for link, look in zip(links, looks, strict=True):
            self.reserve(state.size * look.size * link.shape[2])
            rounding = state.rounding + look.rounding + own_rounding + (state.q + look.q) * EPSILON
            rows = linked(state.rows, look.rows, link)
            state = self.finish(rows, symmetric and link is links[-1], rounding, 0)
        return evolve(state, tail=sum(value.q * value.tail for value in values))

    def iterate(self, step: Callable[[Columns], Columns], start: Columns, count: int) -> Columns:
        """Atoms multiply at least as fast as they last did, so most of the budget is kept for later steps."""
        value, growth = start, 1.0
        history = cycles.History()
        for done in range(count):
            if self.exact and history.returns_to(value):
                return history.after(count)
            ahead = min(count - done - 1, tuning.FORESIGHT)
            share = self.budget / growth**ahead if growth > tuning.FAST_GROWTH else self.budget
            kept, self.budget, before = self.budget - share, share, value.size
            value = step(value)
            self.budget += kept
            growth = value.size / before if value.is_long else 1
        return value

    def fix(self, step: Callable[[Columns], Columns], start: Columns, node: Node) -> Columns:
        """Only a limit that is reached, or a cycle, can be told."""
        assert isinstance(node, Fix)
        if self.exact:
            history = cycles.History()
            while not history.returns_to(start):
                start = step(start)
            return history.limit()
        if relabelling_of(node.map) is None:
            raise Unsupported("a limit has no finite list of atoms")
        for _ in range(start.q):  # every input that a relabelling drops is gone by now
            start = step(start)
        return cycles.at_rest(start, step(start))

    def unfold(self, value: Columns, blocks: tuple[int, ...] | None = None) -> Columns:
        return value.unfolded(self.room, blocks)

    def _aligned(self, first: Columns, second: Columns) -> list[tuple[Array, Array]]:
        """Groups of the first's rows, each with the arrangements of the second's that it tells apart."""
        pairs, room, groups = [], self.room, list(second.by_runs())
        few = first.q <= tuning.FEW_PERMUTATIONS_Q and not self.exact
        for blocks, left in [((1,) * first.q, first.rows)] if few else first.by_runs():
            for runs, right in groups:
                pairs.append((left, shuffled(right, runs, blocks, room / len(left))))
                room -= len(left) * pairs[-1][1].size
                self.budget -= self.overhead / tuning.PAIRINGS_PER_OVERHEAD
        return pairs


def _kernel_rounding(kernel: Kernel) -> float:
    """A λ that is a plain float is known to a few ulps, which is a large part of an entry near zero."""
    if kernel.exact or isinstance(kernel.strength, Ball):
        return 2 * EPSILON + kernel.rounding
    if not kernel.symmetric:
        return tuning.FLOAT_ROUNDINGS * EPSILON + kernel.rounding
    least_entry = float(min(entry for entry in kernel.entries if entry))
    return tuning.STRENGTH_ROUNDINGS * EPSILON * (1 + 1 / (kernel.q * least_entry))
