"""★-products by the Fourier transform, rounded to one side.

Each look is given a label: its log-likelihoods in steps of the lattice, up to a common shift. Labels add under
★. The chart of an input x is the law, given x, of the other entries of the label less its own. The last
index of each axis stands for a likelihood of 0; in the transform it holds the marginal, which multiplies too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from chanalg.distributions import Array
from chanalg.engines.bounds.kernels import deposit, gather
from chanalg.engines.bounds.outputs import Outputs, permutations, row_sums
from chanalg.engines.bounds.window import Factor, Lattice, log_moments

EPSILON = float(np.finfo(float).eps)
_TILTS = np.geomspace(2, 2000, 40)


def convolve(factors: Sequence[Factor], lattice: Lattice, upgrade: bool) -> Outputs:
    """An upgrade or a degradation of the ★-product of the factors, which are all symmetric or all not."""
    q, symmetric = factors[0][0].q, factors[0][0].symmetric
    deposits = [deposit(value.rows, lattice.levels(lattice.cap), symmetric, upgrade) for value, _ in factors]
    charts, wrapped = [], 0.0
    for known in range(1 if symmetric else q):
        spectrum, growth = None, 0.0
        for (labels, rows), (_, looks) in zip(deposits, factors, strict=True):
            chart = _chart(labels, rows, lattice.cap, None if symmetric else known)
            if upgrade:
                growth = growth + looks.growth(_axis_moments(chart, lattice))
            power = looks.generate(_transform(chart, lattice))
            spectrum = power if spectrum is None else np.multiply(spectrum, power, out=spectrum)
        assert spectrum is not None
        charts.append(_invert(spectrum, lattice, upgrade).ravel())
        if upgrade:
            wrapped += _wrapped(np.asarray(growth), lattice) + sum(looks.omitted for _, looks in factors)
    del spectrum, power

    # The transforms' error in one entry is a few roundings of the chart's norm, for each look.
    noise = EPSILON * (4 + sum(looks.mean for _, looks in factors)) * max(map(np.linalg.norm, charts))
    stacked = charts[0][None] if symmetric else np.stack(charts)
    rows = gather(stacked, q, lattice.levels(lattice.reach), lattice.period, symmetric, upgrade, noise)
    margin = 16 * EPSILON * (4 + sum(looks.mean for _, looks in factors))
    if upgrade:
        rows *= (1 - margin) * _unwrapped_share(rows, q * wrapped if symmetric else wrapped, symmetric)
        return Outputs(rows, symmetric).revealing_the_rest()
    rows *= 1 - margin - 2 * noise * len(rows) * (math.factorial(q) if symmetric else 1)
    return Outputs(rows, symmetric).merging_the_rest()


def _chart(labels: Array, rows: Array, cap: int, known: int | None) -> Array:
    """One look's chart, on −cap … cap. With no `known` input, the rows stand for all their permutations."""
    q, side = labels.shape[1], 2 * cap + 2
    orders = permutations(q) if known is None else np.array([[known, *np.delete(range(q), known)]])
    finite = labels <= cap
    cells: Array = np.zeros((len(labels), len(orders)), np.int64)
    centre = cap - np.minimum(labels[:, orders[:, 0]], cap)  # a likelihood of 0 has no mass to place
    for axis in orders.T[1:]:
        cells = cells * side + np.where(finite[:, axis], labels[:, axis] + centre, side - 1)
    masses = rows[:, orders[:, 0]] / len(orders)
    return np.bincount(cells.ravel(), masses.ravel(), side ** (q - 1)).reshape((side,) * (q - 1))


def _transform(chart: Array, lattice: Lattice) -> Array:
    """One axis at a time, so that the zeros around the chart are transformed as seldom as possible."""
    period, cap = lattice.period, lattice.cap
    for axis in reversed(range(chart.ndim)):
        real, before = axis == chart.ndim - 1, (slice(None),) * axis
        padded = np.zeros((*chart.shape[:axis], period + (not real), *chart.shape[axis + 1 :]), chart.dtype)
        finite = padded[(*before, slice(period))]
        finite[(*before, slice(cap + 1))] = chart[(*before, slice(cap, -1))]
        finite[(*before, slice(-cap, None))] += chart[(*before, slice(cap))]
        if real:
            padded = np.concatenate([fft.rfft(finite), chart[..., -1:]], axis=-1)
        else:
            finite[...] = fft.fft(finite, axis=axis, overwrite_x=True)
        padded[(*before, -1)] = chart[(*before, -1)] + padded[(*before, 0)]
        chart = padded
    return chart


def _invert(spectrum: Array, lattice: Lattice, upgrade: bool) -> Array:
    """The chart of the product. An upgrade reads only 0 … reach and the last index, so the rest is skipped."""
    period, dimension = lattice.period, spectrum.ndim
    chart = np.zeros((period + 1,) * dimension)
    wanted = (slice(lattice.reach + 1), slice(-1, None)) if upgrade else (slice(None),)
    blocks = [(spectrum, chart)]
    for axis in range(dimension):
        before = (slice(None),) * axis
        for block, target in blocks:
            block[(*before, -1)] -= block[(*before, 0)]
            finite = block[(*before, slice(-1))]
            if axis < dimension - 1:
                finite[...] = fft.ifft(finite, axis=axis, overwrite_x=True)
            else:
                target[..., :-1], target[..., -1] = fft.irfft(finite, period), block[..., -1].real
        blocks = [(b[(*before, part)], t[(*before, part)]) for b, t in blocks for part in wanted]
    return chart


def _axis_moments(chart: Array, lattice: Lattice) -> Array:
    """[axis, tilt]: the log-moments of one look's finite log-ratio, for tilts of both signs."""
    axes = range(chart.ndim)
    laws = np.array([chart.sum(axis=tuple(a for a in axes if a != axis))[:-1] for axis in axes])
    used = np.flatnonzero(laws.any(axis=0))
    tilts = _TILTS / lattice.period
    width = len(used) // 512 + 1  # a long axis is grouped, each group at its most harmful end
    starts = np.arange(0, len(used), width)
    masses = np.add.reduceat(laws[:, used], starts, axis=1)
    highest, lowest = used[np.minimum(starts + width, len(used)) - 1], used[starts]
    rising = log_moments(masses, highest - lattice.cap, tilts)
    return np.hstack([rising, log_moments(masses, lowest - lattice.cap, -tilts)])


def _wrapped(growth: Array, lattice: Lattice) -> float:
    """Chernoff's bound on the probability that a label from outside the window is read as one inside it."""
    ends = np.array([lattice.period, lattice.period - lattice.reach])
    exponents = growth.reshape(len(growth), 2, -1) - ends[:, None] * _TILTS / lattice.period
    return float(np.exp(np.minimum(exponents.min(axis=2), 0)).sum())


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
    return np.maximum(1 - wrapped / np.maximum(erased, 1e-300), 0)[supports, None]
