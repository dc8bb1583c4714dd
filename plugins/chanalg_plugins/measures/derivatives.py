"""The slope and the curvature of a channel's mutual information, as a function of the prior p.

The slope towards the input x is D(W_x‖pW), up to a constant. The curvature is minus the matrix
G = Σ_y (W_xy − pW_y)·(W_x′y − pW_y)/pW_y, which is also the quadratic form of χ² at the output.
Each entry is the average of a function of the uniform posterior, so any engine can give it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chanalg.api import Array, Evaluator, Measure, Node, least_certain
from chanalg.api.engines import unfolded

# Derived: some tens of roundings; and what the atoms engine allows a list in floats, its tail included.
_RATIONAL_ROUNDING, _FLOAT_ROUNDING = 1e-14, 1e-10


class Averages(NamedTuple):
    values: Array
    errors: Array
    method: str
    lower: Array | None = None
    upper: Array | None = None


def _slopes(posteriors: Array, prior: Array, inputs: Any = slice(None)) -> Array:
    chances, chosen = (posteriors @ prior)[:, None], posteriors[:, inputs]
    return len(prior) * (chosen * np.log(np.maximum(chosen, 1e-300) / chances) - chosen + chances)


def _deviations(posteriors: Array, prior: Array, inputs: Any = slice(None)) -> Array:
    chances = (posteriors @ prior)[:, None]
    return (posteriors[:, inputs] - chances) * np.sqrt(len(prior) / chances)


class Information:
    def __init__(self, evaluator: Evaluator, channel: Node) -> None:
        self.evaluator, self.channel = evaluator.using(prior=None), channel
        atoms = evaluator.exact_atoms(channel) if not evaluator.settings.engine else None
        self.atoms = atoms and unfolded(atoms).floats()
        self.rounding = _RATIONAL_ROUNDING if atoms and atoms.exact else _FLOAT_ROUNDING

    def slopes(self, prior: Array, tolerance: float) -> Averages:
        if not self.atoms:
            entries = [partial(_slopes, prior=prior, inputs=[x]) for x in range(len(prior))]
            return self._measured(entries, tolerance, direction=1)
        values = self.atoms.weights @ _slopes(self.atoms.posteriors, prior)
        return Averages(values, self.rounding * (1 + values), "exact")

    def curvature(self, prior: Array, tolerance: float) -> Averages:
        if self.atoms:
            rows = np.sqrt(self.atoms.weights)[:, None] * _deviations(self.atoms.posteriors, prior)
            values = rows.T @ rows
            sizes = np.sqrt(np.diag(values) + 1)
            return Averages(values, self.rounding * np.outer(sizes, sizes), "exact")

        def entry(posteriors: Array, pair: Sequence[int]) -> Array:
            return _deviations(posteriors, prior, pair).prod(axis=1)

        upper = np.triu_indices(len(prior))
        found = self._measured([partial(entry, pair=pair) for pair in np.transpose(upper)], tolerance)
        square = np.zeros((2, len(prior), len(prior)))
        square[:, *upper] = square[:, *upper[::-1]] = found.values, found.errors
        return Averages(square[0], square[1], found.method)

    def _measured(
        self, entries: Sequence[Callable[[Array], Array]], tolerance: float, direction: int = 0
    ) -> Averages:
        measures = [
            Measure(
                f"entry{i}(A: channel)",
                lambda rows, f=f: f(rows).ravel(),
                symmetric=False,
                direction=direction,
            )
            for i, f in enumerate(entries)
        ]
        numbers = self.evaluator.measures(self.channel, measures, tolerance).values()
        values, errors, lower, upper = np.array(
            [(n.value, n.error, n.lower, n.upper) for n in numbers], float
        ).T
        bounds = (lower, upper) if self.evaluator.settings.bounds else ()
        return Averages(values, errors, least_certain(n.method for n in numbers), *bounds)
