"""The linear programs over couplings of two channels, solved in floating point by generating columns.

Nothing here is trusted: what it finds goes to the checker.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import highspy
import numpy as np

from chanalg.api import Array, Atoms, progress
from chanalg_plugins.orders.checker import features, payoffs

_MAX_ROUNDS = 200
_MAX_WORK = 3e9  # pivots times rows: about three minutes
_TOLERANCE = 1e-10
_PENALTY = 1e4


class Plan(NamedTuple):
    """Atom rows[i] of P receives masses[i] of atom columns[i] of Q. `prices` is the dual solution."""

    rows: Array
    columns: Array
    masses: Array
    prices: Array
    cost: float
    room: float

    def payoffs(self, symmetric: bool) -> Array:
        """The dual as a decision problem: a row of payoffs between 0 and 1 for each atom of P."""
        rows = payoffs(self.prices, symmetric)
        return rows / rows.max(axis=1, keepdims=True).clip(1)


class Transport:
    """Send the weights r of Q to the atoms of P, whose weights are p, on a growing set of pairs:

        Σ_b γ_ab·supply_bk ≥ p_a·demand_ak,      Σ_a γ_ab ≤ r_b,      γ ≥ 0.

    Each row is divided by its atom's weight, and γ_ab by min(p_a, r_b), so light atoms keep their digits.
    """

    def __init__(self, p: Array, demand: Array, r: Array, supply: Array, gain: Array | None = None) -> None:
        self.p, self.demand, self.r, self.supply, self.gain = p, demand, r, supply, gain
        self.scale = float(max(len(p), len(r)))
        self.held = np.zeros((len(p), len(r)), bool)
        self.pairs = np.empty((3, 0), int)  # atom of P, atom of Q, column of the program
        self.pivots_left = int(min(_MAX_WORK / (demand.size + len(r)), 500 * (demand.size + len(r))))
        self.highs = highspy.Highs()
        self.highs.silent()
        options: dict[str, float | str] = {
            "threads": 1,
            "presolve": "off",
            "simplex_strategy": 4,  # primal, since new columns leave the basis feasible
            "simplex_scale_strategy": 0,
            "primal_feasibility_tolerance": _TOLERANCE,
            "dual_feasibility_tolerance": _TOLERANCE,
            "small_matrix_value": 1e-12,
        }
        for option, value in options.items():
            self.highs.setOptionValue(option, value)
        self.add_rows(demand.ravel(), np.full(demand.size, np.inf))
        self.add_rows(np.full(len(r), -np.inf), np.ones(len(r)))

    def add_rows(self, lower: Array, upper: Array) -> Array:
        first = self.highs.getNumRow()
        self.highs.addRows(len(lower), lower, upper, 0, np.zeros(len(lower), int), [], [])
        return first + np.arange(len(lower))

    def add_columns(self, costs: Array, rows: Array, entries: Array, upper: float = np.inf) -> Array:
        first, (count, height) = self.highs.getNumCol(), rows.shape
        bounds = np.zeros(count), np.full(count, upper)
        starts = height * np.arange(count)
        self.highs.addCols(count, costs, *bounds, rows.size, starts, rows.ravel(), entries.ravel())
        return first + np.arange(count)

    def add_pairs(self, a: Array, b: Array) -> int:
        a, b = np.divmod(np.unique(a * len(self.r) + b), len(self.r))
        new = ~self.held[a, b]
        a, b, width = a[new], b[new], self.demand.shape[1]
        self.held[a, b] = True
        unit = np.minimum(self.p[a], self.r[b])
        rows = np.column_stack([width * a[:, None] + np.arange(width), self.demand.size + b])
        entries = np.column_stack([(unit / self.p[a])[:, None] * self.supply[b], unit / self.r[b]])
        costs = np.zeros(len(a)) if self.gain is None else -self.scale * unit * self.gain[a, b]
        self.pairs = np.hstack([self.pairs, [a, b, self.add_columns(costs, rows, entries)]])
        return len(a)

    def rounds(self) -> Iterator[Plan]:
        """Better and better plans, up to the best one. A failure of the solver ends them early."""
        for _ in range(_MAX_ROUNDS):
            progress.report("coupling the channels")
            self.highs.setOptionValue("simplex_iteration_limit", max(self.pivots_left, 0))
            self.highs.run()
            self.pivots_left -= self.highs.getInfo().simplex_iteration_count
            solution = self.highs.getSolution()
            if self.highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
                return
            values, duals = np.array(solution.col_value), np.array(solution.row_dual) / self.scale
            prices = duals[: self.demand.size].reshape(self.demand.shape) / self.p[:, None]
            a, b, column = self.pairs[:, values[self.pairs[2]] > 0]
            masses = values[column] * np.minimum(self.p[a], self.r[b])
            yield Plan(a, b, masses, prices.clip(0), self.highs.getObjectiveValue() / self.scale, values[0])
            scores = prices @ self.supply.T
            scores += duals[self.demand.size :][: len(self.r)] / self.r
            if self.gain is not None:
                scores += self.gain
            scores[self.held] = 0
            if not self.add_pairs(*best_pairs(scores, 2, _TOLERANCE)):
                return


def monotone_pairs(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The coupling of two lists of weights that keeps their order: rows, columns and masses."""
    left, right = np.cumsum(first), np.cumsum(second)
    cuts = np.unique(np.concatenate([left, right]))
    rows, columns = np.searchsorted(left, cuts), np.searchsorted(right, cuts)
    return rows.clip(max=len(left) - 1), columns.clip(max=len(right) - 1), np.diff(cuts, prepend=0)


def _standardized(atoms: Atoms) -> Array:
    centred = atoms.posteriors - atoms.weights @ atoms.posteriors
    return centred / max(np.sqrt(atoms.weights @ (centred**2).sum(axis=1)), 1e-300)


def best_pairs(scores: Array, count: int, floor: float = -np.inf) -> tuple[Array, Array]:
    """The `count` best pairs of each atom on either side, among those that score above `floor`."""
    found = []
    for side in (scores, scores.T):
        kept = min(count, side.shape[1])
        best = np.argpartition(side, -kept, axis=1)[:, -kept:]
        own, rank = np.nonzero(np.take_along_axis(side, best, axis=1) > floor)
        found.append((own, best[own, rank]))
    return np.r_[found[0][0], found[1][1]], np.r_[found[0][1], found[1][0]]


def neighbours(first: Atoms, second: Atoms, count: int) -> tuple[Array, Array]:
    """Pairs to start from: near ones, once both clouds have one centre and spread, and one full coupling."""
    x, y = _standardized(first), _standardized(second)
    a, b = best_pairs(2 * x @ y.T - (x**2).sum(axis=1)[:, None] - (y**2).sum(axis=1), count)
    left, right = np.argsort(x[:, 0]), np.argsort(y[:, 0])
    rows, columns, _ = monotone_pairs(first.weights[left], second.weights[right])
    return np.r_[a, left[rows]], np.r_[b, right[columns]]


class Simulation(Transport):
    """Simulate P from Q. Supply and demand are the features of the posteriors, and a shortfall is paid for.

    The least total shortfall is the least total-variation error, on average or at the worst input.
    If it is 0, `widen` finds the most room t: demands rise by t·extra, and capacities fall by t·reserve.
    """

    def __init__(self, target: Atoms, source: Atoms, worst_input: bool = False) -> None:
        super().__init__(target.weights, features(target), source.weights, features(source))
        self.add_columns(np.zeros(1), np.zeros((1, 0), int), np.zeros((1, 0)), upper=1)  # t
        q, cells = target.q, np.arange(self.demand.size)
        rows = cells.reshape(-1, q if target.symmetric else 1)  # the rows that share one shortfall
        self.balanced = rows[:, -1]
        costs = self.scale * self.p[rows[:, 0] // q]
        if worst_input and not target.symmetric:
            inputs = self.add_rows(np.full(q, -np.inf), np.zeros(q))
            self.add_columns(np.ones(1), inputs[None], np.full((1, q), -1 / q))
            self.add_columns(0 * costs, np.c_[cells, inputs[cells % q]], np.c_[np.ones(len(cells)), costs])
        else:
            self.shortfalls = self.add_columns(costs, rows, np.ones(rows.shape))
        self.add_pairs(*neighbours(target, source, 4))

    def widen(self, extra: Array, reserve: Array) -> Iterator[Plan]:
        count = len(self.shortfalls)
        self.highs.changeColsCost(count, self.shortfalls, np.full(count, _PENALTY))
        self.highs.changeColCost(0, -self.scale)
        for row, entry in enumerate(np.r_[-extra.ravel(), reserve].tolist()):
            self.highs.changeCoeff(row, 0, entry)
        # The totals imply these equalities, but only to a tolerance that a light atom would slip through.
        for row in self.balanced.tolist():
            self.highs.changeRowBounds(row, self.demand.flat[row], self.demand.flat[row])
        return self.rounds()


def squared_distance(first: Atoms, second: Atoms) -> tuple[float, float]:
    """Bounds on the least mean of ‖π − ρ‖² over couplings, from the dual and the primal solution."""
    x, y = first.posteriors, second.posteriors
    if first.q == 2:
        left, right = np.argsort(x[:, 0]), np.argsort(y[:, 0])
        rows, columns, masses = monotone_pairs(first.weights[left], second.weights[right])
        least = float(masses @ ((x[left[rows]] - y[right[columns]]) ** 2).sum(axis=1))
        return least, least
    costs = np.zeros((len(x), len(y)))
    for i in range(first.q):
        costs += np.subtract.outer(x[:, i], y[:, i]) ** 2
    ones = [-np.ones((len(atoms), 1)) for atoms in (first, second)]
    program = Transport(first.weights, ones[0], second.weights, ones[1], 3 - costs)  # every gain is positive
    program.add_pairs(*neighbours(first, second, 4))
    low, high = 0.0, 2.0
    for plan in program.rounds():
        high = plan.masses @ costs[plan.rows, plan.columns] + 2 * abs(1 - plan.masses.sum())
        low = second.weights @ (costs + plan.prices).min(axis=0) - first.weights @ plan.prices[:, 0]
    return min(low, high), high
