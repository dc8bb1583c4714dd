"""The linear programs over couplings of two channels, solved in floating point by generating columns.

Nothing here is trusted: what it finds goes to the checker.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import highspy
import numpy as np

from chanalg.api import Array, Atoms, progress
from chanalg_plugins.orders.checker import features, payoffs

_MAX_ROUNDS = 200  # a budget: the largest programs allowed take some tens
_MAX_WORK = 3e9  # a budget, in pivots times rows: about three minutes
_MAX_PIVOTS_A_ROW = 500  # a budget, which only a program that cycles reaches
_TOLERANCE = 1e-10  # the least that HiGHS accepts
_SMALLEST_ENTRY = 1e-12  # likewise; HiGHS reads a smaller one as 0
_PENALTY = 1e4  # the cost of a shortfall when room is sought; it sets no verdict, since plans are checked
_NEIGHBOURS, _NEW_PAIRS = 4, 2  # budgets: pairs for each atom at the start, and in each round
DIAMETER_SQUARED = 2  # of the simplex of posteriors

_USUAL = {
    "threads": 1,
    "solver": "simplex",
    "presolve": "off",
    "simplex_strategy": 4,  # primal, since new columns leave the basis feasible
    "simplex_scale_strategy": 0,
    "primal_feasibility_tolerance": _TOLERANCE,
    "dual_feasibility_tolerance": _TOLERANCE,
    "small_matrix_value": _SMALLEST_ENTRY,
}
# Light atoms can leave a basis too near singular to go on from. Each of these then starts afresh.
_RESCUES = (
    {"simplex_strategy": 1},  # dual
    {"simplex_strategy": 1, "simplex_scale_strategy": 2},  # dual, with HiGHS's own scaling
    {"solver": "ipm"},
)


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


class Transport(ABC):
    """Send the weights r of Q to the atoms of P, whose weights are p, on a growing set of pairs:

        Σ_b γ_ab·supply_bk ≥ p_a·demand_ak,      Σ_a γ_ab ≤ r_b,      γ ≥ 0.

    Each row is divided by its atom's weight, and γ_ab by min(p_a, r_b), so light atoms keep their digits.
    """

    def __init__(self, p: Array, demand: Array, r: Array, supply: Array, gain: Array | None = None) -> None:
        self.p, self.demand, self.r, self.supply, self.gain = p, demand, r, supply, gain
        self.scale = float(max(len(p), len(r)))
        self.held = np.zeros((len(p), len(r)), bool)
        self.pairs = np.empty((3, 0), int)  # atom of P, atom of Q, column of the program
        height = demand.size + len(r)
        self.pivots_left = int(min(_MAX_WORK / height, _MAX_PIVOTS_A_ROW * height))
        self.highs = highspy.Highs()
        self.highs.silent()
        self.configure(_USUAL)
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

    def configure(self, options: Mapping[str, Any]) -> None:
        for option, value in options.items():
            self.highs.setOptionValue(option, value)

    def solve(self) -> bool:
        """Whether the optimum on the pairs held was found, by any method."""
        solved = self.run()
        for rescue in _RESCUES:
            if solved or self.pivots_left <= 0:
                break
            self.highs.clearSolver()
            self.configure(rescue)
            solved = self.run()
            self.configure(_USUAL)
        return solved

    def run(self) -> bool:
        """Whether one run of HiGHS reaches the optimum.

        HiGHS fixes its number of threads at a thread's first solve, and fails any later one that asks for
        another. On a thread of its own, our solve neither meets the caller's choice nor makes it for them.
        """
        self.highs.setOptionValue("simplex_iteration_limit", max(self.pivots_left, 0))
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self.highs.run).result()
        self.pivots_left -= self.highs.getInfo().simplex_iteration_count
        return self.highs.getModelStatus() == highspy.HighsModelStatus.kOptimal

    def rounds(self) -> Iterator[Plan]:
        """Better and better plans, up to the best one. A failure of the solver ends them early."""
        for _ in range(_MAX_ROUNDS):
            progress.report("coupling the channels")
            if not self.solve():
                return
            solution = self.highs.getSolution()
            values, duals = np.array(solution.col_value), np.array(solution.row_dual)
            a, b, column = self.pairs[:, values[self.pairs[2]] > 0]
            masses = values[column] * np.minimum(self.p[a], self.r[b])
            cost = self.highs.getObjectiveValue() / self.scale
            prices, rents = self.prices(duals), self.rents(duals)
            yield Plan(a, b, masses, self.mended(prices.clip(0), rents), cost, values[0])
            scores = self.offers(prices) - rents
            # HiGHS would leave out a pair whose reduced cost is within its tolerance, as light ones' are.
            reduced = scores * np.minimum.outer(self.scale * self.p, self.scale * self.r)
            scores[self.held | (reduced <= _TOLERANCE)] = 0
            if not self.add_pairs(*best_pairs(scores, _NEW_PAIRS, _TOLERANCE)):
                return

    def prices(self, duals: Array) -> Array:
        """What each atom of P pays for a unit of each feature."""
        return duals[: self.demand.size].reshape(self.demand.shape) / (self.scale * self.p[:, None])

    def rents(self, duals: Array) -> Array:
        """What a unit of each atom of Q earns. At the optimum it is the best offer for that atom."""
        return -duals[self.demand.size :][: len(self.r)] / (self.scale * self.r)

    def offers(self, prices: Array) -> Array:
        """What each atom of P would pay for a unit of each atom of Q."""
        offers = prices @ self.supply.T
        return offers if self.gain is None else offers + self.gain

    def mended(self, prices: Array, rents: Array) -> Array:
        """Prices whose offers exceed no rent, at a cost to the dual bound of about the solver's tolerance.

        The solver holds offer_ab ≤ rent_b only to its tolerance over min(p_a, r_b), so a light atom's price
        may be anything, and would then raise the rents of heavy atoms. Here the lighter of each pair gives
        way: an atom of Q raises its rent, and an atom of P lowers its prices.
        """
        heavier = self.p[:, None] >= self.r
        best_offers = self.offers(prices).max(axis=0, where=heavier, initial=0)
        return self.lowered(prices, np.maximum(rents, best_offers))

    @abstractmethod
    def lowered(self, prices: Array, rents: Array) -> Array:
        """The prices, each atom's changed just enough that none of its offers exceeds a rent."""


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
        self.inputs: Array | None = None  # a row for each input's error, if the worst one is paid for
        if worst_input and not target.symmetric:
            self.inputs = inputs = self.add_rows(np.full(q, -np.inf), np.zeros(q))
            self.add_columns(np.ones(1), inputs[None], np.full((1, q), -1 / q))
            self.add_columns(0 * costs, np.c_[cells, inputs[cells % q]], np.c_[np.ones(len(cells)), costs])
        else:
            self.shortfalls = self.add_columns(costs, rows, np.ones(rows.shape))
        self.add_pairs(*neighbours(target, source, _NEIGHBOURS))

    def prices(self, duals: Array) -> Array:
        prices = super().prices(duals)
        if self.inputs is None:
            return prices
        return np.minimum(prices, (-duals[self.inputs]).clip(0))  # no more than a shortfall at that input

    def lowered(self, prices: Array, rents: Array) -> Array:
        """Scale each row down, which keeps it a row of payoffs between 0 and 1."""
        offers = prices @ self.supply.T
        excessive = offers > rents + _TOLERANCE
        shares = np.divide(rents, offers, out=np.ones_like(offers), where=excessive)
        return prices * shares.min(axis=1, keepdims=True)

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


class Matching(Transport):
    """Move Q's weights onto P's at the least cost. Each pair gains by being matched, so all mass moves."""

    def __init__(self, first: Atoms, second: Atoms, costs: Array) -> None:
        demand, supply = (-np.ones((len(atoms), 1)) for atoms in (first, second))  # Σ_b γ_ab ≤ p_a
        super().__init__(first.weights, demand, second.weights, supply, DIAMETER_SQUARED + 1 - costs)
        self.add_pairs(*neighbours(first, second, _NEIGHBOURS))

    def lowered(self, prices: Array, rents: Array) -> Array:
        """Supply is −1, so a higher price is a lower offer."""
        return prices + (self.offers(prices) - rents).max(axis=1, keepdims=True)


def squared_distances(first: Atoms, second: Atoms) -> Iterator[tuple[float, float]]:
    """Bounds on the least mean of ‖π − ρ‖² over couplings, from each dual and primal solution."""
    x, y = first.posteriors, second.posteriors
    if first.q == 2:
        left, right = np.argsort(x[:, 0]), np.argsort(y[:, 0])
        rows, columns, masses = monotone_pairs(first.weights[left], second.weights[right])
        least = float(masses @ ((x[left[rows]] - y[right[columns]]) ** 2).sum(axis=1))
        yield least, least
        return
    costs = np.zeros((len(x), len(y)))
    for i in range(first.q):
        costs += np.subtract.outer(x[:, i], y[:, i]) ** 2
    for plan in Matching(first, second, costs).rounds():
        low = second.weights @ (costs + plan.prices).min(axis=0) - first.weights @ plan.prices[:, 0]
        misplaced = abs(first.weights - np.bincount(plan.rows, plan.masses, len(x))).sum()
        misplaced += abs(second.weights - np.bincount(plan.columns, plan.masses, len(y))).sum()
        yield low, plan.masses @ costs[plan.rows, plan.columns] + DIAMETER_SQUARED * misplaced
