"""Iterates that come round to where they were: at rest if the period is 1, and otherwise with no limit."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from chanalg.common.errors import NotConverged, Unsupported
from chanalg.engines.atoms import tuning
from chanalg.engines.atoms.columns import Columns


class History:
    """The iterates so far, in Fractions. Floats that repeat may hide a drift."""

    def __init__(self) -> None:
        self._values: list[Columns] = []
        self._steps: dict[Hashable, int] = {}
        self._cycle_start = 0

    def returns_to(self, value: Columns) -> bool:
        """Record the next iterate, and say whether it has been seen."""
        key = value.symmetric, frozenset(map(tuple, value.rows))
        if key in self._steps:
            self._cycle_start = self._steps[key]
            return True
        self._steps[key] = len(self._values)
        self._values.append(value)
        return False

    @property
    def period(self) -> int:
        return len(self._values) - self._cycle_start

    def after(self, count: int) -> Columns:
        return self._values[self._cycle_start + (count - self._cycle_start) % self.period]

    def limit(self) -> Columns:
        if self.period > 1:
            raise NotConverged(f"there is no limit: the iterates go round a cycle of period {self.period}")
        return self._values[-1]


def at_rest(value: Columns, image: Columns) -> Columns:
    """The limit of a cycle of relabellings in floats, which exists only if one more changes nothing."""
    if value.symmetric and image.symmetric:
        return image
    change = np.abs(_moments(value) - _moments(image)).max()
    doubt = 2 * (image.rounding * (1 + math.sqrt(image.q)) + image.tail)
    if change > doubt + tuning.MOVED:
        raise NotConverged("there is no limit: the iterates go round a cycle")
    if change > doubt:
        raise Unsupported("rounding hides whether its iterates go round a cycle")
    return image


def _moments(value: Columns) -> np.ndarray:
    """E exp(i·√q·⟨c, π⟩) for a few c with no symmetry, which tell laws of π apart."""
    weights, posteriors = value.split()
    directions = np.random.default_rng(0).uniform(-1, 1, (value.q, tuning.DIRECTIONS))
    return weights @ np.exp(1j * math.sqrt(value.q) * posteriors @ directions)
