"""Errors that finer runs may share, so that their differences cannot show them. A run notes their size.

Φ is found as Φ − 1, which loses the relative digits of a channel near Id. And the nodes stop at a lowest
ratio, below which every function is taken to be linear, as √u and log u are not. And two runs may choose
Gauss rules of one length.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice import tuning
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array


def bhattacharyya(posteriors: Array) -> Array:
    """The function whose average is Φ(½, ½), averaged over the pairs of inputs."""
    q = posteriors.shape[1]
    first, second = np.sqrt(posteriors).T[np.array(np.triu_indices(q, 1))]
    return q * (first * second).mean(axis=0)


@cached(32)
def is_bhattacharyya(measure: Measure, q: int) -> bool:
    """Whether the measure is that entry of Φ, as far as a few posteriors can tell."""
    shapes = np.arange(1.0, q + 1) ** np.array([[0.5], [2], [-7]])
    posteriors = shapes / shapes.sum(axis=1, keepdims=True)
    return bool(np.allclose(measure.function(posteriors), bhattacharyya(posteriors), 1e-12, 0))


class LowRatios(NamedTuple):
    """The errors that low ratios leave in one passage, by how the function behaves at u = 0.

    `wrapped` is a part of the error in a root that does not add up over the looks.
    """

    smooth: float = 0
    root: float = 0
    wrapped: float = 0
    logarithm: float = 0

    @classmethod
    def of(cls, affinity: float, peak: float, floor: float, lowest: float, period: float) -> LowRatios:
        """For a kernel that tells ratios apart down to `floor`, on nodes that stop at `lowest`.

        Z is known to be `peak`, and the nodes make it `affinity`. A mass m at a low ratio u adds m·√u to that
        defect. It errs by m·u in a smooth function, and by m·log(lowest/floor) in a logarithm.
        Mass near e^−2T wraps round to where a root is flat, and no defect shows it, so it is counted at its
        worst.
        """
        deepest, aliasing = max(floor, lowest), math.exp(-period)
        defect = tuning.UNRESOLVED_SAFETY * abs(peak - affinity)
        logarithm = 0.0  # with no floor it is infinite at the nodes, and is not read from them
        if floor:
            unresolved = defect / math.sqrt(floor) * (1 + math.log(deepest / floor))
            logarithm = unresolved + aliasing / deepest + tuning.ROUNDING / math.sqrt(deepest)
        smooth = defect * math.sqrt(tuning.LOWEST_PANEL_REACH * lowest)
        return cls(smooth, defect, 2 * min(aliasing / math.sqrt(deepest), abs(peak)), logarithm)


class Losses:
    """`least_peak` is the least Φ that came from posteriors. `low_ratios` is the worst of the passages, and
    `reading` the error that low ratios leave when a smooth measure is read from the nodes. `of_rules` is the
    most that Gauss rules have changed a channel, as a share of its strength.
    """

    def __init__(self) -> None:
        self.least_peak, self.low_ratios, self.reading = 1.0, LowRatios(), 0.0
        self.of_rules = 0.0

    def note_rule(self, error: float) -> None:
        self.of_rules = max(self.of_rules, error)

    def note_peak(self, peak: float) -> None:
        self.least_peak = min(self.least_peak, max(peak, 0))

    def note_passage(self, errors: LowRatios | None, share: float = 1) -> None:
        """`share` is the chance that the rest of an operation lets a low ratio matter."""
        if errors:
            self.low_ratios = LowRatios(*map(max, self.low_ratios, [share * error for error in errors]))

    def of_low_ratios(self, under_star: str | None, value: float, looks: float) -> float:
        """The error that they leave in a measure, when one passage may count `looks` times."""
        smooth, root, wrapped, logarithm = self.low_ratios
        if under_star == "multiplicative":
            return self._in_product(value, root + wrapped, looks * root + wrapped, looks)
        return looks * (smooth + logarithm) if under_star == "additive" else looks * smooth + self.reading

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
