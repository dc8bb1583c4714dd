"""Priors on the inputs. A channel does not depend on one, but its posteriors do."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from chanalg.common.errors import InputError, LimitError
from chanalg.mathematics.distributions import Array, Atoms, Real, real_array
from chanalg.mathematics.permutations import unfolded

Prior: TypeAlias = tuple[Real, ...] | None  # None is uniform
_ROUNDING = 1e-12  # a budget: what floats that were meant to sum to 1 may miss it by
_LEAST_ENTRY = Fraction(1, 10**300)  # derived: measures divide by an entry, in floats
_EXAMPLE = "write a chance for each input, such as [0.1, 0.9]"


def uniform(q: int) -> tuple[Real, ...]:
    """The entries of the prior None."""
    return (Fraction(1, q),) * q


def checked_prior(entries: Any) -> Prior:
    entries = tuple(entries.tolist() if isinstance(entries, np.ndarray) else entries)
    if len(entries) < 2 or any(isinstance(entry, tuple | list | np.ndarray) for entry in entries):
        raise InputError("a prior is a list of two or more numbers", hint=_EXAMPLE)
    if min(entries) <= 0:
        hint = "leave out an input that never occurs" if min(entries) == 0 else _EXAMPLE
        raise InputError(f"each entry of a prior must be above 0, not {float(min(entries)):.12g}", hint=hint)
    if min(entries) < _LEAST_ENTRY:
        raise LimitError("an entry of this prior is under the limit of 1e-300")
    total = sum(entries)
    if not math.isclose(total, 1, rel_tol=_ROUNDING):
        hint = "divide each by their sum; fractions such as 1/3 are exact"
        raise InputError(f"a prior must sum to 1, but this sums to {float(total):.12g}", hint=hint)
    return None if len(set(entries)) == 1 else entries


def reweighted(posteriors: Array, prior: tuple[Real, ...]) -> tuple[Array, Array]:
    """From uniform posteriors: the factor on each one's weight, and its posterior under this prior."""
    joint = posteriors * np.asarray(real_array(prior), posteriors.dtype)
    totals = joint.sum(axis=1)
    return len(prior) * totals, joint / totals[:, None]


def atoms_under(atoms: Atoms, prior: Prior) -> Atoms:
    """The outputs' chances and posteriors under a prior. They are for showing, not for the engines."""
    if prior is None:
        return atoms
    atoms = unfolded(atoms)
    factors, posteriors = reweighted(atoms.posteriors, prior)
    return Atoms(atoms.weights * factors, posteriors, symmetric=False)
