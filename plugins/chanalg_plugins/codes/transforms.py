"""A binary channel in the two transforms that turn ★ and ⊞ into products.

With L the log-likelihood ratio of an output and d = tanh(L/2),

    its *spectrum* is E[exp(iωL)/cosh(L/2)], which multiplies under ★, and
    its *moments* are E[dᵏ], which multiply under ⊞.

Both are linear in the channel, so a fixed matrix turns one into the other. A moment is analytic for
|Im L| < π/2, so frequency ω has a share of exp(−πω/2) in it. The matrix from the moments magnifies rounding
by the inverse of that share, and the matrix back to them undoes this.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg, special

from chanalg.api import Array, Atoms, Continuous, Kernel, Unsupported
from chanalg.api.engines import cached

DIGITS = 11, 14, 17  # of the stages; with more, rounding is larger than what is gained
_FADE, _FADE_REACH = 0.8, 3.5  # the width in ω over which frequencies fade out, and how many widths are kept
_HALF_PERIOD = 44  # in L: 10 beyond the largest ratio that the finest moments tell from ∞
_OVERSAMPLING = 1.15  # of the logarithms of the orders k, beyond what the highest frequency needs
_STEP = 0.1  # of the grid in L on which the matrices are fitted: a third of the shortest half-wave
_BATCH = 2**13  # atoms that are transformed at once


def _wave_heights(ratios: Array) -> Array:
    return 1 / np.cosh(np.clip(ratios, -1400, 1400) / 2)


class Transforms:
    """Both transforms, to about exp(−digits). A symmetric channel has a real spectrum and no odd moments."""

    def __init__(self, digits: int, symmetric: bool) -> None:
        self.symmetric = symmetric
        band, reach = 2 * digits / math.pi, 2 * digits
        highest = band + _FADE * _FADE_REACH
        self.frequencies = np.arange(0, highest, math.pi / _HALF_PERIOD)
        logs = np.arange(0, reach, math.pi / (_OVERSAMPLING * highest))
        orders = 2 * np.unique(np.round(np.exp(logs)))

        count = round(_HALF_PERIOD / _STEP)
        self._ratios = (np.arange(count) + 0.5) * _HALF_PERIOD / count
        waves = np.exp(1j * np.outer(self._ratios, self.frequencies))
        heights = _wave_heights(self._ratios)[:, None]
        self._fading = special.erfc((self.frequencies - band) / _FADE) / 2
        # The trapezoid rule of the inverse Fourier transform: the weight of each ratio in each frequency.
        self._inverse = (waves / heights * self._fading * np.where(self.frequencies, 2, 1) / count).T

        # What a moment lacks of Id's vanishes at L = ∞, as the spectrum does. An odd one has E[d] = 0 added.
        lacks = -np.expm1(np.outer(-2 * np.arctanh(np.exp(-self._ratios)), orders))
        parts = [(np.real, lacks)] + [(np.imag, lacks * np.tanh(self._ratios / 2)[:, None])] * (not symmetric)
        self.identity = np.concatenate([np.ones(len(orders))] + [np.zeros(len(orders))] * (not symmetric))
        self.importance = np.tile(np.sqrt(2 / orders), len(parts))  # Z has weights like these
        self._to_moments = linalg.block_diag(*(part(self._inverse) @ lack for part, lack in parts))
        self._to_spectrum = linalg.block_diag(
            *(
                linalg.lstsq(lack, part(waves) * heights, 1e-15, lapack_driver="gelsy")[0]
                for part, lack in parts
            )
        )
        if not symmetric:  # a complex array holds its real and imaginary parts in turn
            turns = np.arange(2 * len(self.frequencies)).reshape(2, -1).T.ravel()
            self._to_moments, self._to_spectrum = self._to_moments[turns], self._to_spectrum[:, turns]

    def moments(self, spectrum: Array) -> Array:
        return self.identity - spectrum.view(float) @ self._to_moments

    def spectrum(self, moments: Array) -> Array:
        return ((self.identity - moments) @ self._to_spectrum).view(float if self.symmetric else complex)

    def carried(self, moments: Array, finer: Transforms) -> Array:
        """The moments of nearly the same channel, to more digits."""
        spectrum = self._fading * self.spectrum(moments)
        return finer.moments(np.pad(spectrum, (0, len(finer.frequencies) - len(spectrum))))

    def spectrum_of(self, source: Atoms | Kernel | Continuous) -> Array:
        exponents = 0.5 + 1j * np.outer(self.frequencies, [1, -1])
        if isinstance(source, Continuous) and (logs := source.log_transform(exponents)) is not None:
            spectrum = np.exp(logs)
        else:
            atoms = source.atoms().floats()
            seen = atoms.posteriors.all(axis=1)
            ratios = np.log(atoms.posteriors[seen]) @ [1, -1]
            weights = atoms.weights[seen] * _wave_heights(ratios)
            spectrum = np.zeros(len(self.frequencies), complex)
            for first in range(0, len(ratios), _BATCH):
                batch = slice(first, first + _BATCH)
                spectrum += weights[batch] @ np.exp(1j * np.outer(ratios[batch], self.frequencies))
        return spectrum.real.astype(float if self.symmetric else complex) if source.symmetric else spectrum

    def average(self, function: Callable[[Array], Array], spectrum: Array) -> float:
        """Of a smooth function of the posterior, which treats the two inputs alike."""
        values = function(special.expit(np.outer(np.append(self._ratios, np.inf), [1, -1])))
        return float(values[-1] + spectrum.real @ (self._inverse.real @ (values[:-1] - values[-1])))


class Erasures(Transforms):
    """For erasure channels, at any q: the spectrum is the chance of an erasure, and the moment that of none.

    They need their own case, since on an unstable branch a rounding error of any other shape would grow.
    """

    def __init__(self, q: int) -> None:
        self.q = q
        self.identity = self.importance = np.ones(1)

    def moments(self, spectrum: Array) -> Array:
        return 1 - spectrum

    def spectrum(self, moments: Array) -> Array:
        return 1 - moments

    def carried(self, moments: Array, finer: Transforms) -> Array:
        return moments

    def spectrum_of(self, source: Atoms | Kernel | Continuous) -> Array:
        if not isinstance(source, Continuous):
            atoms = source.atoms()
            erased = atoms.posteriors.min(axis=1) == atoms.posteriors.max(axis=1)
            if (erased | (np.count_nonzero(atoms.posteriors, axis=1) == 1)).all():
                return np.array([atoms.weights[erased].sum()], float)
        raise Unsupported("it is not an erasure channel throughout the range")

    def average(self, function: Callable[[Array], Array], spectrum: Array) -> float:
        erased, revealed = function(np.array([np.full(self.q, 1 / self.q), np.eye(self.q)[0]]))
        return float(revealed + spectrum[0] * (erased - revealed))


binary = cached(8)(Transforms)
