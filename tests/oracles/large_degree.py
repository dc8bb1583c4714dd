"""Potts BP at any q as λ → 0 with κ = dλ² fixed, where a channel matters only through m = chi2/(q − 1).

Many weak looks add up to Gaussian(σ), and matching SKL gives the signal-to-noise ratio s = 1/σ² = κ·q·m.
With a survey EC(ε), one step is m ↦ 1 − ε + ε·overlap(κ·q·m), where overlap(s) is the m of that Gaussian.
This map has folds for q ≥ 5, so it gives thresholds, basins and verdicts.

At a finite λ a look's log-likelihoods are of size qλ, so the sum is Gaussian only up to a relative qλ. Where
half the edges have λ and half have −λ, that term cancels and (qλ)² is left. This is the `slack`: an answer's
error covers the answers at κ·(1 ± slack).
"""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from oracles import looks, scalar
from oracles.estimates import Estimate, covering

WEAKEST, STRONGEST = 1e-5, 200  # the range of s that is tabulated; overlap is s/q below it and 1 above it
TABLE_ERROR = 1e-7  # relative, of the tabulated overlap where s > 1e-3; a test checks it
_GRID = [1e-300, 1e-30, *np.geomspace(1e-9, 1, 120).tolist()]


@functools.cache
def _log_overlap(q):
    ratios = np.concatenate([np.geomspace(WEAKEST, 0.9, 50), np.geomspace(1, STRONGEST, 70)])
    overlaps = [looks.gaussian(q, snr**-0.5)["chi2"].value / (q - 1) for snr in ratios]
    return make_interp_spline(np.log(ratios), np.log(overlaps), k=9)


def overlap(q, snr):
    if snr < WEAKEST:
        return snr / q
    return min(math.exp(_log_overlap(q)(math.log(snr))), 1) if snr < STRONGEST else 1


def degree_at(q, size):
    """The κ at which m = `size` is a fixed point with no survey."""
    return scalar.last_positive(lambda kappa: size - overlap(q, kappa * q * size), 1e-3, 1e3)


class Fold(NamedTuple):
    """The least κ with a fixed point other than Trivial, and the m of that point."""

    kappa: float
    size: float


@functools.cache
def fold(q):
    if q <= 4:
        return Fold(1.0, 0.0)
    snr = scalar.lowest(lambda snr: snr / overlap(q, snr), 0.01, 10 * math.log(q))
    return Fold(snr / (q * overlap(q, snr)), overlap(q, snr))


class Model(NamedTuple):
    """BP with dλ² = `kappa` and the survey EC(`erased`)."""

    q: int
    kappa: float
    erased: float = 1.0

    def step(self, size):
        return 1 - self.erased + self.erased * overlap(self.q, self.kappa * self.q * size)

    def limit(self, start):
        found = scalar.limit(self.step, start, _GRID)
        return 0.0 if found <= _GRID[0] else found

    def measure_after_step(self, name, size):
        """A measure other than SKL, one step after a channel whose m is `size`."""
        q = self.q
        at_id = {"C": math.log(q), "chi2": q - 1, "Pe": 0, "Z": 0}[name]
        value, error = {"C": 0, "chi2": 0, "Pe": 1 - 1 / q, "Z": 1}[name], 0
        if size:
            value, error = looks.gaussian(q, (self.kappa * q * size) ** -0.5)[name]
        return Estimate((1 - self.erased) * at_id + self.erased * value, error)

    def within(self, slack):
        """This model, and those that bracket it at a finite λ."""
        shift = slack + TABLE_ERROR
        return [self._replace(kappa=self.kappa * factor) for factor in (1, 1 - shift, 1 + shift)]


def measure(name, model, start, slack, steps=None):
    """A measure after some steps from a channel whose m is `start`, or else in the limit."""
    found = []
    for nearby in model.within(slack):
        size = nearby.limit(start) if steps is None else start
        for _ in range((steps or 1) - 1):
            size = nearby.step(size)
        found.append(nearby.measure_after_step(name, size))
    return covering(*found)


def bistable_erasures(q, kappa):
    """The range of ε in which the limits from Id and Trivial differ under EC(ε), or None."""
    sizes = np.geomspace(1e-4, 0.999, 400)
    erasures = np.array([(1 - size) / max(1 - overlap(q, kappa * q * size), 1e-300) for size in sizes])
    unstable = erasures[1:][np.diff(erasures) > 0]
    if not len(unstable) or unstable.min() >= 1:
        return None
    return float(unstable.min()), min(float(unstable.max()), 1.0)
