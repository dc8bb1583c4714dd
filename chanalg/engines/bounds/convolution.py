"""★-products by the Fourier transform, rounded to one side.

Each look is given a label: its log-likelihoods in steps of the lattice, up to a common shift. Labels add
under ★. The chart of an input x is the law, given x, of the other entries of the label less its own. The last
index of each axis stands for a likelihood of 0; in the transform it holds the marginal, which multiplies too.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.kernels import deposit, gather, scatter
from chanalg.engines.bounds.outputs import Outputs, row_sums
from chanalg.engines.bounds.window import Factor, Lattice, log_moments
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.permutations import permutations

EPSILON = float(np.finfo(float).eps)
_TILTS = np.geomspace(*tuning.WRAP_TILTS)  # over the period


def convolve(factors: Sequence[Factor], lattice: Lattice, upgrade: bool) -> Outputs:
    """An upgrade or a degradation of the ★-product of the factors, which are all symmetric or all not."""
    q, symmetric = factors[0][0].q, factors[0][0].symmetric
    deposits = [deposit(value.rows, lattice.levels(lattice.cap), symmetric, upgrade) for value, _ in factors]
    deposits = [(labels, Outputs(rows, symmetric).normalised().rows) for labels, rows in deposits]
    assert not lattice.tilt or all(labels.max() <= lattice.cap for labels, _ in deposits)
    charts = np.zeros((1 if symmetric else q, *[lattice.period + 1] * (q - 1)))
    wrapped, norm = 0.0, tuning.LEAST_NORM
    for known, chart in enumerate(charts):
        orders = permutations(q) if symmetric else np.array([[known, *np.delete(range(q), known)]])
        spectra, growth = [], np.zeros(1)
        for (labels, rows), (_, looks) in zip(deposits, factors, strict=True):
            look = np.zeros(chart.shape)
            marginals = scatter(labels, rows, orders, lattice.cap, lattice.period, lattice.tilt, look.ravel())
            spectra.append(_transform(look, lattice))
            del look
            for block in np.array_split(spectra[-1].ravel(), spectra[-1].size // tuning.FREQUENCY_BLOCK + 1):
                block[...] = looks.generate(block)
            if upgrade:
                growth = growth + looks.growth(_log_moments(marginals, lattice))
        spectrum = functools.reduce(np.ndarray.__imul__, spectra)
        norm = max(norm, _norm(spectrum.view(float)) / math.sqrt(spectrum.size))
        _invert(spectrum, chart, lattice, upgrade)
        del spectra, spectrum
        if upgrade:
            wrapped += _wrapped(growth, lattice) + sum(looks.omitted for _, looks in factors)

    # The transforms' error in one entry is a few roundings of the chart's norm, for each look.
    rounding = EPSILON * (tuning.TRANSFORM_ROUNDINGS + sum(looks.mean for _, looks in factors))
    noise, charts = rounding * norm, charts.reshape(len(charts), -1)
    rows = gather(
        charts, q, lattice.levels(lattice.reach), lattice.period, lattice.tilt, symmetric, upgrade, noise
    )
    kept = 1 - tuning.ROW_ROUNDINGS * rounding
    if upgrade:
        rows *= kept * _unwrapped_share(rows, q * wrapped if symmetric else wrapped, symmetric)
        return Outputs(rows, symmetric).revealing_the_rest()
    copies = math.factorial(q) if symmetric else 1
    rows *= kept - 2 * noise * len(rows) * copies
    return Outputs(rows, symmetric).merging_the_rest()


def _norm(values: Array) -> float:
    return math.sqrt(np.einsum("i,i", values.ravel(), values.ravel()))  # BLAS would vary with its threads


def _transform(chart: Array, lattice: Lattice) -> Array:
    """One axis at a time from the last, skipping the lines that hold only zeros."""
    period, cap = lattice.period, lattice.cap
    spectrum = np.zeros((*chart.shape[:-1], period // 2 + 2), complex)
    held = (slice(cap + 1), slice(period - cap, None)) if 2 * cap < period else (slice(None),)
    for axis in reversed(range(chart.ndim)):
        for lines in itertools.product(held, repeat=axis):
            source, target = chart[lines], np.moveaxis(spectrum[lines], axis, -1)
            if axis == chart.ndim - 1:
                np.fft.rfft(source[..., :-1], out=target[..., :-1])
                target[..., -1] = source[..., -1]
            else:
                target[..., :-1] = scipy.fft.fft(target[..., :-1], overwrite_x=True)
            target[..., -1] += target[..., 0]
    return spectrum


def _invert(spectrum: Array, chart: Array, lattice: Lattice, upgrade: bool) -> None:
    """Fill the chart. An upgrade reads only 0 … reach and the last index, so other lines are skipped."""
    wanted = (slice(lattice.reach + 1), slice(-1, None)) if upgrade else (slice(None),)
    for axis in range(chart.ndim):
        for lines in itertools.product(wanted, repeat=axis):
            source, target = np.moveaxis(spectrum[lines], axis, -1), chart[lines]
            source[..., -1] -= source[..., 0]
            if axis == chart.ndim - 1:
                np.fft.irfft(source[..., :-1], lattice.period, out=target[..., :-1])
                target[..., -1] = source[..., -1].real
            else:
                source[..., :-1] = scipy.fft.ifft(source[..., :-1], overwrite_x=True)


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
    """How much of each row to keep, so that revealing the rest outweighs a stray weight of `wrapped`.

    Among posteriors with one support S, let ψ be concave and 0 at the vertices, and u uniform on S. Then
    |S|·min π·ψ(u) ≤ ψ(π) ≤ |S|·ψ(u), where the last |S| is not needed if ψ is symmetric.
    """
    q, present = rows.shape[1], rows > 0
    sizes = row_sums(present.view(np.int8))
    supports = sizes if symmetric else present @ (1 << np.arange(q))
    least = functools.reduce(np.minimum, np.where(present, rows, np.inf).T)
    erased = np.bincount(supports, least * sizes if symmetric else least) / q
    return np.maximum(1 - wrapped / np.maximum(erased, tuning.TINY), 0)[supports, None]
