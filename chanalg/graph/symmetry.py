"""Recognising a symmetric channel in a matrix. One that is only nearly symmetric is left as it is."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from chanalg.mathematics.distributions import Atoms, Kernel, LabelledAtoms

_ROUNDING = 2e-15  # a budget: nine roundings, by which floats that were meant to be equal may differ
_PLAINLY_UNEQUAL = 1e-9  # a budget: far more than the rounding of a sum over a row
_DROPPED_BITS = 16  # a budget: floats that differ by rounding nearly always share the rest

Posterior = tuple[Any, ...]


def recognise(kernel: Kernel) -> Kernel | LabelledAtoms:
    """The kernel as symmetric atoms, if every permutation of each posterior is as likely as the posterior."""
    matrix = kernel.matrix.astype(float)
    totals = matrix.sum(axis=0)
    squares = (matrix**2 / np.where(totals > 0, totals, 1)).sum(axis=1)
    if np.ptp(squares) > _PLAINLY_UNEQUAL:  # most matrices stop here
        return kernel
    atoms = kernel.atoms()
    weights, leaders, masses = atoms.weights.tolist(), np.empty(len(atoms), int), []
    slack = 0 if atoms.exact else _ROUNDING
    for entries, orders in _orbits(atoms).items():
        shares = [sum(weights[output] for output in outputs) for outputs in orders.values()]
        uneven = any(abs(share - shares[0]) > slack * shares[0] for share in shares)
        if uneven or len(orders) != _count_of_orders(entries):
            return kernel
        members = list(itertools.chain(*orders.values()))
        leaders[members] = members[0]
        masses.append(sum(shares))
    ordered = np.sort(atoms.posteriors)
    if (np.abs(ordered - ordered[leaders]) > slack * ordered[leaders]).any():
        return kernel
    return LabelledAtoms(np.array(masses), ordered[np.unique(leaders)], kernel)


def _orbits(atoms: Atoms) -> dict[Posterior, dict[Posterior, list[int]]]:
    """The outputs, by their sorted posterior and then by its order."""
    keys = atoms.posteriors
    if not atoms.exact:
        keys = (keys.copy().view(np.uint64) + 2 ** (_DROPPED_BITS - 1)) >> _DROPPED_BITS
    orbits: dict[Posterior, dict[Posterior, list[int]]] = defaultdict(lambda: defaultdict(list))
    for output, key in enumerate(keys.tolist()):
        orbits[tuple(sorted(key))][tuple(key)].append(output)
    return orbits


def _count_of_orders(entries: Posterior) -> int:
    return math.factorial(len(entries)) // math.prod(map(math.factorial, Counter(entries).values()))
