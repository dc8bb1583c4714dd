"""Two errors that finer runs may share, so that their differences cannot show them. A run notes their size.

Φ is found as Φ − 1, which loses the relative digits of a channel near Id. And the nodes stop at a lowest
ratio, below which every function is taken to be linear, as √u and log u are not.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from chanalg.definitions import Measure
from chanalg.distributions import Array
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.values import Spectrum


def bhattacharyya(posteriors: Array) -> Array:
    """The function whose average is Φ(½, ½), averaged over the pairs of inputs."""
    q = posteriors.shape[1]
    first, second = np.sqrt(posteriors).T[np.array(np.triu_indices(q, 1))]
    return q * (first * second).mean(axis=0)


@functools.lru_cache(maxsize=32)
def is_bhattacharyya(measure: Measure, q: int) -> bool:
    """Whether the measure is that entry of Φ, as far as a few posteriors can tell."""
    shapes = np.arange(1.0, q + 1) ** np.array([[0.5], [2], [-7]])
    posteriors = shapes / shapes.sum(axis=1, keepdims=True)
    return bool(np.allclose(measure.function(posteriors), bhattacharyya(posteriors), 1e-12, 0))


class Losses:
    """`least_peak` is the least Φ that a transform gave. The others are the errors that one passage leaves
    in a smooth function, in one that grows as √u from a zero, and in one that grows as log u.
    """

    def __init__(self) -> None:
        self.least_peak = 1.0
        self.unresolved = 0.0, 0.0, 0.0

    def note_transform(self, spectrum: Spectrum) -> None:
        self.least_peak = min(self.least_peak, max(1 - spectrum.strength, 0))

    def note_unresolved(self, defect: float, lowest: float, floor: float) -> None:
        """`defect` is the error in √u from ratios u below `lowest`, which the kernel resolves down to `floor`.

        A mass m at u adds m·√u to it. The error of that mass is at most m·u for a smooth function, and at
        most m·log(lowest/floor) for a logarithm. With no floor a logarithm is infinite at the nodes.
        """
        logarithm = defect / math.sqrt(floor) * (1 + math.log(lowest / floor)) if floor else 0
        errors = defect * math.sqrt(lowest), defect, logarithm
        self.unresolved = tuple(map(max, self.unresolved, errors))  # type: ignore[assignment]

    def of_unresolved(self, under_star: str | None, value: float, looks: float) -> float:
        """The error that low ratios leave in a measure, when one passage may count `looks` times."""
        smooth, root, logarithm = (tuning.UNRESOLVED_SAFETY * error for error in self.unresolved)
        if under_star == "multiplicative":
            return self._in_product(value, root, looks * root, looks)
        return looks * (smooth + logarithm if under_star == "additive" else smooth)

    def of_rounding(self, value: float, looks: float) -> float:
        """The error that Φ − 1 leaves in a tiny multiplicative measure."""
        if self.least_peak >= tuning.NEAR_ID:
            return 0
        return self._in_product(value, tuning.ROUNDING, tuning.ROUNDING * math.sqrt(looks), looks)

    def _in_product(self, value: float, each: float, absolute: float, looks: float) -> float:
        """Relative errors add under ★, and that is the better bound while the factors have digits left."""
        if looks * each >= self.least_peak:
            return absolute
        return min(absolute, abs(value) * math.expm1(looks * each / self.least_peak))
