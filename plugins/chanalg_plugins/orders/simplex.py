"""The simulation program again, in rationals, for the tight cases that floats cannot settle."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from chanalg.api import Array, Atoms
from chanalg_plugins.orders.checker import Coupling, features
from chanalg_plugins.orders.forms import rounded
from chanalg_plugins.orders.program import Plan

Sparse = dict[int, Fraction]
ONE = Fraction(1)

_ARTIFICIAL_COST = 2**200  # any will do: an optimum that still holds that column is discarded
_IN_USE = 1e-9  # derived: ten times the tolerance of a plan in floats. A smaller share counts as 0
_MAY_GAIN = -1e-12  # derived: a gain that floats put below this is negative, whatever their rounding
# A budget is counted in operations on short fractions. These rough rates put other work in that unit.
_SHORT_BITS = 500  # past this length the cost of a fraction grows as its square
_ROWS_AN_OPERATION, _PAIRS_AN_OPERATION = 8, 20  # rows that are skipped, and pairs priced in floats


class Column(NamedTuple):
    name: Hashable
    cost: Fraction | int
    entries: Sparse


class Optimum(NamedTuple):
    """The least mean error of simulation, with a coupling that attains it and the prices that prove it."""

    shortfall: Fraction
    coupling: Coupling
    prices: Array


class _OverBudget(Exception):
    pass


class _Basis:
    """The revised simplex method's state: the basic columns, their values, and the sparse rows of B⁻¹."""

    def __init__(self, slacks: list[Column], right: list[Fraction], budget: float) -> None:
        self.columns, self.budget = list(slacks), budget
        self.inverse = [dict(slack.entries) for slack in slacks]  # each slack is ±1 in its own row
        self.values = [
            value * slack.entries[i] for i, (value, slack) in enumerate(zip(right, slacks, strict=True))
        ]

    def spend(self, operations: float) -> None:
        self.budget -= operations
        if self.budget < 0:
            raise _OverBudget

    def direction(self, column: Column) -> Sparse:
        found: Sparse = {}
        for i, row in enumerate(self.inverse):
            if terms := [row[j] * entry for j, entry in column.entries.items() if j in row]:
                self.spend(len(terms))
                if total := sum(terms[1:], terms[0]):
                    found[i] = total
        self.spend(len(self.inverse) / _ROWS_AN_OPERATION)
        return found

    def pivot(self, column: Column, direction: Sparse, leaving: int) -> None:
        pivot = direction[leaving]
        row = {j: entry / pivot for j, entry in self.inverse[leaving].items()}
        each = 1 + (pivot.denominator.bit_length() / _SHORT_BITS) ** 2
        self.spend(len(direction) * len(row) * each)
        value = self.values[leaving] / pivot
        for i, factor in direction.items():
            if i != leaving:
                self.values[i] -= factor * value
                other = self.inverse[i]
                for j, entry in row.items():
                    other[j] = other.get(j, 0) - factor * entry
                    if not other[j]:
                        del other[j]
        self.columns[leaving], self.inverse[leaving], self.values[leaving] = column, row, value

    def crash(self, wanted: list[Column]) -> None:
        """Bring these columns in, then mend any negative value with one very costly artificial column."""
        names, present = {column.name for column in wanted}, {column.name for column in self.columns}
        for column in wanted:
            if column.name not in present:
                direction = self.direction(column)
                if free := [i for i in direction if self.columns[i].name not in names]:
                    self.pivot(column, direction, min(free, key=lambda i: len(self.inverse[i])))
        if negative := {i: -ONE for i, value in enumerate(self.values) if value < 0}:
            self.pivot(
                Column("artificial", _ARTIFICIAL_COST, {}),
                negative,
                min(negative, key=self.values.__getitem__),
            )

    def enter(self, column: Column) -> None:
        direction = self.direction(column)
        blocking = [i for i in direction if direction[i] > 0]
        leaving = min(blocking, key=lambda i: (self.values[i] / direction[i], -self.columns[i].cost, i))
        self.pivot(column, direction, leaving)

    def duals(self) -> Array:
        duals = np.full(len(self.columns), Fraction(0))
        for column, row in zip(self.columns, self.inverse, strict=True):
            if column.cost:
                for j, entry in row.items():
                    duals[j] += column.cost * entry
        return duals

    @property
    def cost(self) -> Fraction:
        return sum(
            (c.cost * v for c, v in zip(self.columns, self.values, strict=True) if c.cost), Fraction(0)
        )


def solve(target: Atoms, source: Atoms, plan: Plan | None, budget: float) -> Optimum | None:
    """The exact optimum, from the support of a plan. None if it takes more operations than `budget`."""
    q, supply, demand = target.q, features(source), target.weights[:, None] * features(target)
    cells = demand.size
    slacks = [Column(i, 0, {i: -ONE if i < cells else ONE}) for i in range(cells + len(source))]
    groups = np.arange(cells).reshape(-1, q if target.symmetric else 1).tolist()
    shortfalls = [Column(f"short {rows[0]}", 1, dict.fromkeys(rows, ONE)) for rows in groups]

    def pair(a: int, b: int) -> Column:
        return Column((a, b), 0, {q * a + k: x for k, x in enumerate(supply[b]) if x} | {cells + b: ONE})

    def improving(duals: Array) -> Iterator[Column]:
        for column in (*slacks, *shortfalls):
            if sum(duals[j] * entry for j, entry in column.entries.items() if duals[j]) > column.cost:
                yield column
        prices, rents = duals[:cells].reshape(-1, q), duals[cells:]
        size = max(abs(duals))
        gains = (prices / size).astype(float) @ supply.astype(float).T + (rents / size).astype(float)
        gains[~prices.any(axis=1).astype(bool)] = -1
        for index in np.argsort(-gains, axis=None)[: np.count_nonzero(gains > _MAY_GAIN)].tolist():
            a, b = divmod(index, len(source))
            basis.spend(q)
            if prices[a] @ supply[b] + rents[b] > 0:
                yield pair(a, b)

    def support(plan: Plan) -> list[Column]:
        """The pairs, shortfalls and slacks that the plan uses."""
        p, r = rounded(target).weights, rounded(source).weights
        used = plan.masses > _IN_USE * np.minimum(p[plan.rows], r[plan.columns])
        surplus = -demand.astype(float)
        np.add.at(surplus, plan.rows, plan.masses[:, None] * supply[plan.columns].astype(float))
        relative = (surplus / p[:, None]).reshape(len(groups), -1)
        missing = (-relative.min(axis=1)).clip(0)
        return [
            *map(pair, plan.rows[used].tolist(), plan.columns[used].tolist()),
            *(shortfalls[i] for i in np.flatnonzero(missing > _IN_USE)),
            *(slacks[i] for i in np.flatnonzero(relative + missing[:, None] > _IN_USE)),
        ]

    basis = _Basis(slacks, [*demand.flat, *source.weights], budget)
    prices: Array = np.zeros(demand.shape, object)
    try:
        basis.crash(support(plan) if plan else [])
        while basis.cost:
            duals = basis.duals()
            basis.spend(3 * cells + len(target) * len(source) / _PAIRS_AN_OPERATION)
            column = next(improving(duals), None)
            if column is None:
                prices = duals[:cells].reshape(-1, q)
                break
            basis.enter(column)
    except _OverBudget:
        return None
    named = [(column.name, value) for column, value in zip(basis.columns, basis.values, strict=True) if value]
    if any(name == "artificial" for name, _ in named):
        return None
    return Optimum(
        basis.cost,
        sorted((name[0], name[1], mass) for name, mass in named if isinstance(name, tuple)),
        prices,
    )
