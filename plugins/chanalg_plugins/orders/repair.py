"""From a floating-point plan with room to spare, to a coupling that holds exactly.

Each class says what room it needs, as the `extra` demand and the `reserve` of Simulation.widen.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms
from chanalg.api.toolkit import reduced
from chanalg_plugins.orders.checker import Coupling, features
from chanalg_plugins.orders.program import Plan

_GRID = 2**48  # derived: shares are multiples of its inverse, which keeps all but five bits of a float
_DEPENDENT = 1e-20  # derived: the square of the solver's tolerance. A row left this short is spanned


def _shares(groups: Array, masses: Array) -> list[Fraction]:
    """Each mass as a fraction of its group's total. The fractions of a group sum to exactly 1."""
    counts = (masses / np.bincount(groups, masses)[groups] * _GRID).astype(np.int64)
    order = np.argsort(-counts)
    present, largest = np.unique(groups[order], return_index=True)
    counts[order[largest]] += _GRID - np.bincount(groups, counts).astype(np.int64)[present]
    return [Fraction(count, _GRID) for count in counts.tolist()]


def _in_order(needs: Sequence[Fraction], stocks: Sequence[Fraction]) -> Iterator[tuple[int, int, Fraction]]:
    """Fill each need from the stocks in turn. The two totals are equal."""
    b, stock = -1, Fraction(0)
    for a, need in enumerate(needs):
        while need > 0:
            while stock <= 0:
                b += 1
                stock = stocks[b]
            mass = min(need, stock)
            need, stock = need - mass, stock - mass
            yield a, b, mass


def _possible(target: Atoms, source: Atoms, plan: Plan) -> tuple[Array, Array, Array]:
    """The plan without specks of mass that would fill in a zero of a posterior."""
    kept = ~((target.posteriors[plan.rows] == 0) & (source.posteriors[plan.columns] > 0)).any(axis=1)
    return plan.rows[kept], plan.columns[kept], plan.masses[kept]


def _listed(masses: Counter[tuple[int, int]]) -> Coupling:
    return [(a, b, Fraction(mass)) for (a, b), mass in sorted(masses.items()) if mass]


class Majorizing:
    """Symmetric channels. Each posterior is sharpened by t, and gives up the fraction t of its uniform part.

    Any posterior majorizes the uniform one, so whatever rounding leaves over can fill that part.
    """

    def __init__(self, target: Atoms, source: Atoms) -> None:
        self.target, self.source = target, source
        self.uniform = target.q * target.posteriors[:, -1]
        self.extra = 1 - features(target) - np.outer(self.uniform, np.arange(1, target.q + 1) / target.q)
        self.reserve = np.full(len(source), target.weights @ self.uniform)

    def coupling(self, target: Atoms, source: Atoms, plan: Plan) -> Coupling:
        rows, columns, masses = _possible(self.target, self.source, plan)
        served = target.weights * [Fraction(int(x), _GRID) for x in _GRID * (1 - plan.room * self.uniform)]
        needs, stocks = target.weights.copy(), source.weights.copy()
        coupling: Counter[tuple[int, int]] = Counter()
        for a, b, share in zip(rows.tolist(), columns.tolist(), _shares(rows, masses), strict=True):
            coupling[a, b] = mass = share * served[a]
            stocks[b] -= mass
        needs[np.unique(rows)] -= served[np.unique(rows)]
        for a, b, mass in _in_order(needs.tolist(), stocks.tolist()):
            coupling[a, b] += mass  # type: ignore[assignment]
        return _listed(coupling)


class Martingale:
    """Where the means must be equal. A basis of Q's posteriors sends some mass to every atom of P.

    Changing those masses a little then cancels each atom's rounding error, whatever its direction.
    """

    def __init__(self, target: Atoms, source: Atoms) -> None:
        self.target, self.source = target, source
        likelihoods = source.weights[:, None] * source.posteriors
        self.anchors = _independent(likelihoods)
        self.inputs = _independent(likelihoods[self.anchors].T)
        sent = likelihoods[self.anchors].sum(axis=0)
        shares = (target.posteriors[:, sent > 0] / sent[sent > 0]).min(axis=1)
        total = target.weights @ shares
        shares = shares / total if total > 1 else shares
        self.extra = -np.outer(shares, np.cumsum(sent) if target.symmetric else sent)
        self.reserve = np.zeros(len(source))
        self.reserve[self.anchors] = target.weights @ shares

    def coupling(self, target: Atoms, source: Atoms, plan: Plan) -> Coupling:
        if len(self.anchors) != len(self.inputs):
            return []
        rows, columns, masses = _possible(self.target, self.source, plan)
        free = ~np.isin(columns, self.anchors)
        rows, columns, masses = rows[free], columns[free], masses[free]
        needs = target.weights[:, None] * target.posteriors
        coupling: Counter[tuple[int, int]] = Counter()
        for a, b, share in zip(rows.tolist(), columns.tolist(), _shares(columns, masses), strict=True):
            coupling[a, b] = mass = share * source.weights[b]
            needs[a] -= source.posteriors[b] * mass
        # Likelihoods share their denominators, as posteriors do not, so the integers stay short.
        square = (source.weights[self.anchors, None] * source.posteriors[self.anchors])[:, self.inputs]
        solved = reduced(np.vstack([square, needs[:, self.inputs]]).T)[0][:, len(square) :]
        for (anchor, a), share in np.ndenumerate(solved):
            coupling[a, self.anchors[anchor]] = share * source.weights[self.anchors[anchor]]
        return _listed(coupling)


def _independent(rows: Array) -> list[int]:
    """Long, linearly independent rows that span the rest: Gram–Schmidt with pivoting."""
    chosen, floor = [], _DEPENDENT * (rows**2).sum(axis=1).max()
    while (lengths := (rows**2).sum(axis=1)).max() > floor:
        chosen.append(best := int(lengths.argmax()))
        rows = rows - np.outer(rows @ rows[best] / lengths[best], rows[best])
    return chosen
