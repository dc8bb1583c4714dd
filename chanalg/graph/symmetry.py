"""Recognising a symmetric channel in a matrix. One that is only nearly symmetric is left as it is."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from typing import Any

import numpy as np

from chanalg.mathematics.distributions import Kernel, LabelledAtoms

_ROUNDING = 2e-15


def recognise(kernel: Kernel) -> Kernel | LabelledAtoms:
    """The kernel as symmetric atoms, if every permutation of each posterior is as likely as the posterior."""
    matrix = kernel.matrix.astype(float)
    totals = matrix.sum(axis=0)
    squares = (matrix**2 / np.where(totals > 0, totals, 1)).sum(axis=1)
    if np.ptp(squares) > 1e-9:  # most matrices stop here
        return kernel
    atoms = kernel.atoms()

    keys = atoms.posteriors if atoms.exact else (atoms.posteriors.copy().view(np.uint64) + 2**15) >> 16
    orbits: dict[tuple[Any, ...], dict[tuple[Any, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for output, key in enumerate(keys.tolist()):
        orbits[tuple(sorted(key))][tuple(key)].append(output)
    weights, leaders, masses = atoms.weights.tolist(), np.empty(len(atoms), int), []
    slack = 0 if atoms.exact else _ROUNDING
    for entries, orders in orbits.items():
        repeats = math.prod(math.factorial(len(list(run))) for _, run in itertools.groupby(entries))
        shares = [sum(weights[output] for output in outputs) for outputs in orders.values()]
        uneven = any(abs(share - shares[0]) > slack * shares[0] for share in shares)
        if uneven or len(orders) * repeats != math.factorial(kernel.q):
            return kernel
        members = list(itertools.chain(*orders.values()))
        leaders[members] = members[0]
        masses.append(sum(shares))
    ordered = np.sort(atoms.posteriors)
    if (np.abs(ordered - ordered[leaders]) > slack * ordered[leaders]).any():
        return kernel
    return LabelledAtoms(np.array(masses), ordered[np.unique(leaders)], kernel)
