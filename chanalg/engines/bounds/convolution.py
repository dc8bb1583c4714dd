"""★-products by the Fourier transform, rounded to one side.

Each look is given a label: its log-likelihoods in steps of the lattice, up to a common shift. Labels add
under ★. The chart of an input x is the law, given x, of the other entries of the label less its own. The last
index of each axis stands for a likelihood of 0; in the transform it holds the marginal, which multiplies too.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np
import scipy.fft

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import deposit, gather, scatter
from chanalg.engines.bounds.noise import Doubt, noise
from chanalg.engines.bounds.outputs import Outputs, row_sums
from chanalg.engines.bounds.window import Factor, Lattice, log_moments
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.permutations import permutations

_TILTS = np.geomspace(*tuning.WRAP_TILTS)  # over the period


class Workspace:
    """Memory that one product leaves to the next. Fresh pages would cost a quarter of the time."""

    def __init__(self) -> None:
        self._held: dict[Hashable, Array] = {}

    def take(self, name: Hashable, shape: Sequence[int], kind: type = float) -> Array:
        """An array of anything, which is good until its name is asked for again."""
        size = math.prod(shape)
        if size > tuning.MOST_KEPT_POINTS:
            return np.empty(shape, kind)
        if name not in self._held:
            self._held[name] = np.empty(tuning.MOST_KEPT_POINTS, kind)
        return self._held[name][:size].reshape(shape)


def convolve(
    factors: Sequence[Factor], lattice: Lattice, upgrade: bool, space: Workspace | None = None
) -> Outputs:
    """An upgrade or a degradation of the ★-product of the factors, which are all symmetric or all not."""
    q, symmetric = factors[0][0].q, factors[0][0].symmetric
    deposits = [deposit(value.rows, lattice.levels(lattice.cap), symmetric, upgrade) for value, _ in factors]
    if not (upgrade or symmetric):
        deposits = [(labels, Outputs(rows, False).normalised().rows) for labels, rows in deposits]
    assert not lattice.tilt or all(labels.max() <= lattice.cap for labels, _ in deposits)
    assert upgrade or 2 * lattice.reach < lattice.period
    space, shape = space or Workspace(), [lattice.period + 1] * (q - 1)
    charts = space.take("charts", [1 if symmetric else q, *shape])
    wrapped, floors = 0.0, np.zeros(q)
    for known, chart in enumerate(charts):
        orders = permutations(q) if symmetric else np.array([[known, *np.delete(range(q), known)]])
        spectra: list[Array] = []
        doubts, growth = [], np.zeros(1)
        for (labels, rows), (_, looks) in zip(deposits, factors, strict=True):
            chart.fill(0)  # it holds each look in turn, and then their product
            marginals = scatter(
                labels, rows, orders, lattice.cap, lattice.period, lattice.tilt, chart.ravel()
            )
            spectra.append(space.take(len(spectra), [*shape[1:], lattice.period // 2 + 2], complex))
            _transform(chart, spectra[-1], lattice)
            doubts.append(Doubt.of(chart, spectra[-1], looks, lattice))
            for block in np.array_split(spectra[-1].ravel(), spectra[-1].size // tuning.FREQUENCY_BLOCK + 1):
                looks.generate(block)
            if upgrade:
                growth = growth + looks.growth(_log_moments(marginals, lattice) + tuning.LOOSE_SLACK)
        spectrum = functools.reduce(np.ndarray.__imul__, spectra)
        floors = np.maximum(floors, noise(doubts, spectrum, lattice))
        _invert(spectrum, chart, lattice, upgrade)
        del spectra, spectrum
        if upgrade:
            wrapped += _wrapped(growth, lattice) + sum(looks.omitted for _, looks in factors)

    if not (upgrade or symmetric):  # no lemma covers this side, and too much noise added would itself inform
        floors[:] = tuning.USUAL_NOISE_SHARE * floors[0]
    charts, levels = charts.reshape(len(charts), -1), lattice.levels(lattice.reach)
    product = Outputs(
        gather(charts, levels, lattice.period, lattice.tilt, symmetric, upgrade, floors), symmetric
    )
    rows = product.rows
    if upgrade:
        stray = tuning.LOOSE_FACTOR * (q * wrapped if symmetric else wrapped)
        rows *= _unwrapped_share(rows, stray, symmetric)
        product.rounded(True, lattice.roundings(lattice.reach, q - 1) + 2 * q + 4)
    elif not symmetric:
        rows *= (1 - 2 * floors[0] * len(rows)) / max(product.held().max(), 1)
    return product.filled(upgrade)


def _transform(chart: Array, spectrum: Array, lattice: Lattice) -> None:
    """Fill the spectrum, one axis at a time from the last, skipping the lines that hold only zeros."""
    period, cap = lattice.period, lattice.cap
    for axis in range(chart.ndim - 1):
        spectrum.swapaxes(0, axis)[cap + 1 : period - cap] = 0
    held = (slice(cap + 1), slice(period - cap, None)) if 2 * cap < period else (slice(None),)
    for axis in reversed(range(chart.ndim)):
        for lines in itertools.product(held, repeat=axis):
            source, target = chart[lines], spectrum[lines].swapaxes(axis, -1)
            if axis == chart.ndim - 1:
                np.fft.rfft(source[..., :-1], out=target[..., :-1])
                target[..., -1] = source[..., -1]
            else:
                _in_place(scipy.fft.fft, target[..., :-1])
            target[..., -1] += target[..., 0]


def _in_place(transform: Callable[..., Array], lines: Array) -> None:
    """SciPy may or may not overwrite its argument, and copying an array onto itself is not always free."""
    result = transform(lines, overwrite_x=True)
    if result.__array_interface__ != lines.__array_interface__:
        lines[...] = result


def _invert(spectrum: Array, chart: Array, lattice: Lattice, upgrade: bool) -> None:
    """Fill the chart. An upgrade reads only 0 … reach and the last index, so other lines are skipped."""
    wanted = (slice(lattice.reach + 1), slice(-1, None)) if upgrade else (slice(None),)
    for axis in range(chart.ndim):
        for lines in itertools.product(wanted, repeat=axis):
            source, target = spectrum[lines].swapaxes(axis, -1), chart[lines]
            source[..., -1] -= source[..., 0]
            if axis == chart.ndim - 1:
                np.fft.irfft(source[..., :-1], lattice.period, out=target[..., :-1])
                target[..., -1] = source[..., -1].real
            else:
                _in_place(scipy.fft.ifft, source[..., :-1])


def _log_moments(marginals: Array, lattice: Lattice) -> Array:
    """[axis, tilt]: at least the log-moments of one look's finite log-ratio, for tilts of both signs."""
    # Splitting mass between every width-th point only raises the moments.
    width = lattice.cap // tuning.MOMENT_POINTS + 1
    padding = -marginals.shape[1] % width + width
    blocks = np.pad(marginals, ((0, 0), (0, padding))).reshape(len(marginals), -1, width)
    onward = np.sum(blocks * (np.arange(width) / width), axis=2)
    masses = np.sum(blocks * (1 - np.arange(width) / width), axis=2) + np.roll(onward, 1, axis=1)
    positions = width * np.arange(masses.shape[1]) - lattice.cap
    return log_moments(masses, positions, np.append(_TILTS, -_TILTS) / lattice.period)


def _wrapped(growth: Array, lattice: Lattice) -> float:
    """Chernoff's bound on the probability that a label from outside the window is read as one inside it."""
    ends = np.array([lattice.period, lattice.period - lattice.reach])
    exponents = growth.reshape(len(growth), 2, -1) - ends[:, None] * _TILTS / lattice.period
    over, under = np.exp(np.minimum(exponents.min(axis=2), 0)).sum(axis=0)
    return float(under * math.exp(-lattice.tilt * lattice.period) if lattice.tilt else over + under)


def _unwrapped_share(rows: Array, wrapped: float, symmetric: bool) -> Array:
    """Lemma 7: how much of each row to keep, so that revealing the rest outweighs a stray weight."""
    q, present = rows.shape[1], rows > 0
    sizes = row_sums(present.view(np.int8))
    supports = sizes if symmetric else present @ (1 << np.arange(q))
    least = functools.reduce(np.minimum, np.where(present, rows, np.inf).T)
    erased = np.bincount(supports, least * sizes if symmetric else least) / q
    return np.maximum(1 - wrapped / np.maximum(erased, tuning.TINY), 0)[supports, None]
