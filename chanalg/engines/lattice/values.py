"""The two forms of a channel in the lattice engine, and the cache of the work that connects them."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable, Sequence

import numpy as np

from chanalg.common.memo import Memo
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.losses import LowRatios
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import LOG_ZERO, Law, log1p

_HIGHEST_LOG = 3  # far above the 0 of any channel, and low enough that no power overflows unseen


class Points:
    """Posteriors. If they recur from step to step, `key` names them and work on them is kept."""

    def __init__(self, posteriors: Array, key: Hashable = None) -> None:
        self.posteriors, self.key = posteriors, key
        self.q: int = posteriors.shape[1]

    @functools.cached_property
    def has_zero(self) -> Array:
        return self.posteriors.min(axis=1) == 0


class Cloud:
    """Signed weights on posteriors. It averages smooth functions correctly, but is no probability law."""

    low_ratios: LowRatios | None = None  # what they may cost, if these are the nodes of a passage

    def __init__(self, weights: Array, points: Points, is_erasure: bool = False) -> None:
        self.weights, self.points, self.q, self.is_erasure = weights, points, points.q, is_erasure
        self.spectrum: Spectrum | None = None


class Spectrum:
    """Φ at each frequency, then one entry for each measure that is carried through ★.

    It is made from log Φ or from Φ − 1, and finds the other when asked.
    """

    at_rest = False  # it ends a recursion that further steps would not change
    is_erasure = False  # it is made so that each output tells all or nothing

    def __init__(self, grid: Frequencies, logs: Array | None = None, shifted: Array | None = None) -> None:
        self.grid, self.q, self._logs, self._shifted = grid, grid.q, logs, shifted
        self._from_logs = logs is not None

    @property
    def logs(self) -> Array:
        if self._logs is None:
            self._logs = logs_from_shifted(self.shifted)
        return self._logs

    @property
    def shifted(self) -> Array:
        if self._shifted is None:
            self._shifted = np.expm1(self.logs)
        return self._shifted

    @property
    def peak(self) -> float:
        """The largest Φ: the Bhattacharyya coefficient of the two closest inputs."""
        return min(1.0, max(math.exp(self.logs.item(index).real) for index in self.grid.peaks))

    @property
    def strength(self) -> float:
        """1 − Z, averaged over the pairs of inputs: 0 at Trivial and 1 at Id."""
        peaks, shifted = self.grid.peaks, self.shifted
        return -shifted.item(0).real if len(peaks) == 1 else -float(shifted.real[peaks].mean())

    @property
    def sizes(self) -> list[float]:
        """The peak, which keeps its digits near Id, and two inputs' χ², which is smooth at the zeros."""
        return [self.peak, float(self.shifted[: self.grid.pair_count].real @ self.grid.pair_chi2)]

    def made_of(self, *parts: Value) -> Spectrum:
        """Itself, marked as an erasure channel if all of these are. ★ and mixtures keep that family."""
        self.is_erasure = parts[0].is_erasure and all(part.is_erasure for part in parts)
        return self

    def scaled(self, factor: float) -> Spectrum:
        """The channel, erased with the chance 1 − factor. Over 1, that puts negative mass on Trivial."""
        return self if factor == 1 else Spectrum(self.grid, shifted=factor * self.shifted).made_of(self)

    def reflected(self) -> Spectrum:
        """With each Φ outside the unit circle, where a solver's jump may land, reflected back into it.

        Unless noise follows, ★ treats each frequency alone and would drive such a one to infinity.
        """
        moduli = np.abs(1 + self.shifted)
        if not (outside := moduli > 1 + tuning.LEAST_BIAS[1]).any():
            return self
        inside = (1 + self.shifted) / np.where(outside, moduli**2, 1) - 1
        return Spectrum(self.grid, shifted=np.where(outside, inside, self.shifted)).made_of(self)

    def raised(self, law: Law) -> Spectrum:
        # Use the form it was made from: a tiny Φ is only in its log, and digits must not depend on history.
        logs = law.cumulant(self.logs) if self._from_logs else law.log_generating(self.shifted)
        return Spectrum(self.grid, bounded(logs)).made_of(self)


Value = Cloud | Spectrum


def tell_all_or_nothing(posteriors: Array) -> bool:
    return bool(((np.ptp(posteriors, axis=1) == 0) | (np.count_nonzero(posteriors, axis=1) == 1)).all())


def carried_less_one(carried: Sequence[Measure], posteriors: Array) -> Array:
    """The carried measures' entries of Φ − 1, as an array (measure, posterior); NaN where one is infinite."""
    rows = np.empty((len(carried), len(posteriors)))
    for row, measure in zip(rows, carried, strict=True):
        if measure.under_star == "additive":
            values = measure.function(posteriors)
            row[:] = np.where(np.isfinite(values), -tuning.ADDITIVE_SCALE * values, np.nan)
        else:
            row[:] = (
                -measure.complement(posteriors) if measure.complement else measure.function(posteriors) - 1
            )
    return rows


def logs_from_shifted(shifted: Array) -> Array:
    return bounded(log1p(shifted))


def bounded(logs: Array) -> Array:
    """The array, kept finite. A signed quadrature may pass |Φ| = 1 a little; to cut it there is unstable."""
    real = logs.real
    np.minimum(np.maximum(real, LOG_ZERO, out=real), _HIGHEST_LOG, out=real)
    return logs


# Images, transforms and measures' values that may be used again: at most 32 pieces, and 128 MiB.
shared_work = Memo(2**27, lambda piece: max(piece.nbytes, 2**22))
