"""Recognising a symmetric channel in a matrix. One that is only nearly symmetric is left as it is."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import Any

import numpy as np

from chanalg.distributions import Kernel, LabelledAtoms

_ROUNDING = 2e-15


def recognise(kernel: Kernel) -> Kernel | LabelledAtoms:
    """The kernel as symmetric atoms, if every permutation of each posterior is as likely as the posterior."""
    matrix = kernel.matrix.astype(float)
    totals = matrix.sum(axis=0)
    squares = (matrix**2 / np.where(totals > 0, totals, 1)).sum(axis=1)
    if np.ptp(squares) > 1e-9:  # most matrices stop here
        return kernel
    atoms = kernel.atoms()

    def same(first: Any, second: Any) -> bool:
        return bool(np.all(np.abs(first - second) <= (0 if atoms.exact else _ROUNDING * first)))

    keys = atoms.posteriors if atoms.exact else (atoms.posteriors.copy().view(np.uint64) + 2**15) >> 16
    orbits: dict[tuple[Any, ...], dict[tuple[Any, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for output, key in enumerate(keys.tolist()):
        orbits[tuple(sorted(key))][tuple(key)].append(output)
    ordered, weights, posteriors = np.sort(atoms.posteriors), [], []
    for entries, orders in orbits.items():
        repeats = math.prod(math.factorial(len(list(run))) for _, run in itertools.groupby(entries))
        shares = np.array([atoms.weights[outputs].sum() for outputs in orders.values()])
        rows = ordered[list(itertools.chain(*orders.values()))]
        if len(orders) * repeats != math.factorial(kernel.q) or not (
            same(shares[0], shares) and same(rows[0], rows)
        ):
            return kernel
        weights.append(shares.sum())
        posteriors.append(rows[0])
    return LabelledAtoms(np.array(weights), np.array(posteriors), kernel)
