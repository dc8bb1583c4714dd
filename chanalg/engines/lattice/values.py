"""The two forms of a channel in the lattice engine, and the cache of the matrices that connect them."""

from __future__ import annotations

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.inversion import inversion
from chanalg.engines.lattice.nodes import Axis

LOG_ZERO = -1500.0  # stands for log 0, and keeps arithmetic finite
_SHARED_BYTES = 2**27


class Points:
    """Posteriors. If they recur from step to step, `key` names them and work on them is kept."""

    def __init__(self, posteriors: Array, key: Hashable = None) -> None:
        self.posteriors, self.key = posteriors, key
        self.q: int = posteriors.shape[1]


class Cloud:
    """Signed weights on posteriors. It averages smooth functions correctly, but is no probability law."""

    def __init__(self, weights: Array, points: Points) -> None:
        self.weights, self.points, self.q = weights, points, points.q
        self.spectrum: Spectrum | None = None


class Spectrum(NamedTuple):
    """log Φ at each frequency, then one entry for each measure that is carried through ★."""

    grid: Frequencies
    logs: Array

    @property
    def q(self) -> int:
        return self.grid.q

    @property
    def log_peak(self) -> float:
        """The log of the largest |Φ|: the Bhattacharyya coefficient of the two closest inputs."""
        return min(0.0, max(self.logs.item(peak).real for peak in self.grid.peaks))

    def weights(self, along: Axis) -> Array:
        """Weights on the nodes. An atom at Trivial is set aside, so errors scale with the distance from it."""
        log_peak = self.log_peak
        logs, peak = self.logs[: self.grid.count], math.exp(log_peak)
        rest = peak * np.expm1(logs - log_peak) if peak > 0.5 else np.exp(logs) - peak
        weights = inversion(self.grid, along).weights(self.grid.taper * rest, -math.expm1(log_peak))
        weights[-1] += peak
        return weights


def logs_from_shifted(shifted: Array) -> Array:
    """log Φ from Φ − 1."""
    with np.errstate(all="ignore"):
        halves = np.arctanh(shifted / (2 + shifted))  # log1p(z)/2, with the digits of a small complex z
    return bounded(halves + halves)


def bounded(logs: Array) -> Array:
    """The same array, kept finite. A signed quadrature may pass |Φ| = 1 a little; to cut it there is unstable."""
    real = logs.real
    np.minimum(np.maximum(real, LOG_ZERO, out=real), 0.5, out=real)
    return logs


class _Shared:
    """Matrices that later evaluations may use again, least recently used first, within a size limit."""

    def __init__(self) -> None:
        self._matrices: OrderedDict[Hashable, Array] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def recall(self, key: Hashable, compute: Callable[[], Array]) -> Array:
        with self._lock:
            if key in self._matrices:
                self._matrices.move_to_end(key)
                return self._matrices[key]
        matrix = compute()
        with self._lock:
            if key not in self._matrices and matrix.nbytes <= _SHARED_BYTES:
                self._matrices[key] = matrix
                self._bytes += matrix.nbytes
            while self._bytes > _SHARED_BYTES or len(self._matrices) > 64:
                self._bytes -= self._matrices.popitem(last=False)[1].nbytes
        return matrix


shared_matrices = _Shared()
