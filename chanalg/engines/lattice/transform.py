"""From posteriors to the transform: Π (q·π_i)^{s_i} − 1 at every frequency, averaged over the symmetry.

The average over permutations is a permanent. It is built one input at a time over sub-multisets of the
exponents, which neighbouring frequencies share. For weak posteriors every factor and product is held
less one, which keeps their digits and takes half as long again.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from chanalg import progress
from chanalg.distributions import Array
from chanalg.engines.lattice.frequencies import Frequencies

_FEW = 8  # so few posteriors may be a weak one with all the weight, whatever the others are
_BLOCK = 2**14  # complex numbers in one temporary, so that a block's work stays in cache


@functools.lru_cache(maxsize=24)
def _stages(grid: Frequencies) -> list[tuple[Array, Array]]:
    """For each input after the first: which partial product each term extends, and by which exponent."""
    rows, stages = np.sort(grid.symbols) if grid.symmetric else grid.symbols, []
    for length in range(grid.q, 1, -1):
        removed = list(range(length)) if grid.symmetric else [length - 1]
        shorter = np.concatenate([np.delete(rows, position, axis=1) for position in removed])
        codes = shorter @ len(grid.exponents) ** np.arange(length - 1, dtype=np.int64)
        first, parents = np.unique(codes, return_index=True, return_inverse=True)[1:]
        stages.append(
            ((parents if length > 2 else codes).reshape(len(removed), -1), rows[:, removed].T.copy())
        )
        rows = shorter[first]
    return stages[::-1]


def _powers(grid: Frequencies, logs: Array, weak: bool) -> Array:
    """exp(s·log) with shape (input, exponent, point), from two short tables of angles for each face."""
    exp, one = (np.expm1, 0) if weak else (np.exp, 1)
    zeros = np.isinf(logs)[:, None, :]
    finite = np.where(zeros, 0, logs[:, None, :])
    table = np.empty((len(logs), len(grid.exponents), logs.shape[1]), complex)
    table[:, 0], start = one, 1
    for size in range(2, grid.q + 1):
        reach = grid.resolution.reach(size)
        upper = grid.exponents[start + reach : start + 2 * reach + 1, None]
        stride = math.isqrt(reach) + 1
        coarse = np.where(zeros, one - 1, exp(upper[::stride] * finite))[:, :, None]
        fine = exp(1j * upper[:stride].imag * finite)[:, None]
        product = (coarse + 1) * fine + coarse if weak else coarse * fine
        half = product.reshape(len(logs), -1, logs.shape[1])[:, : reach + 1]
        np.conjugate(half[:, ::-1], out=table[:, start : start + reach + 1])
        table[:, start + reach : start + 2 * reach + 1] = half
        start += 2 * reach + 1
    return table


def _extend(products: Array, powers: Array | None, parents: Array, symbols: Array, weak: bool) -> Array:
    """The mean over terms of product × power. No powers means that all are 1."""
    extended = np.empty((parents.shape[1], products.shape[1]), complex)
    rows = max(1, _BLOCK // products.shape[1])
    for start in range(0, len(extended), rows):
        block = slice(start, start + rows)
        total = extended[block]
        for index, (parent, symbol) in enumerate(zip(parents[:, block], symbols[:, block], strict=True)):
            term = products.take(parent, axis=0, mode="clip", out=None if index else total)
            if powers is not None:
                power = powers.take(symbol, axis=0, mode="clip")
                if weak:
                    term += power + term * power
                else:
                    term *= power
            if index:
                total += term
        total.view(float)[...] *= 1 / len(parents)
    return extended


def columns(grid: Frequencies, posteriors: Array) -> Iterator[tuple[slice, Array]]:
    """Runs of posteriors, each with its transforms less one, as an array (frequency, posterior)."""
    stages = _stages(grid)
    width = max(16, 2**19 // max(len(grid.exponents), *(parents.shape[1] for parents, _ in stages)))
    # Exponents sum to 1, so the largest entry factors out. Sorted last, its powers need no table.
    entries = np.sort(posteriors) if grid.symmetric else posteriors
    largest = entries.max(axis=1)
    with np.errstate(divide="ignore"):
        all_logs = np.log(entries.T / largest)
    spreads = -all_logs.min(axis=0)
    weak = len(spreads) <= _FEW or 2 * int((spreads < 0.2).sum()) > len(spreads)
    for start in range(0, len(posteriors), width):
        progress.report("transforming", start / len(posteriors))
        run = slice(start, start + width)
        logs = all_logs[:, run]
        products, *powers = _powers(grid, logs[:-1] if grid.symmetric else logs, weak)
        for power, (parents, symbols) in zip([*powers, None], stages, strict=False):
            products = _extend(products, power, parents, symbols, weak)
        # Subtract the face's own total, not 1, so that rounding in Σπ cancels.
        products.real -= grid.shares @ (np.expm1(logs) if weak else np.exp(logs))
        products *= np.where(spreads[run] > 0, grid.q * largest[run], 0)
        yield run, products
