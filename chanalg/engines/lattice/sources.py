"""A channel that is given by its atoms or by a formula, as a value of the lattice engine."""

from __future__ import annotations

import contextlib
import itertools
import math

import numpy as np

from chanalg.definitions import Measure
from chanalg.distributions import Array, Atoms, Continuous, Kernel, Source
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.values import Cloud, Points, Spectrum, Value, bounded, carried_less_one
from chanalg.errors import Unsupported
from chanalg.laws import LOG_ZERO, log1p
from chanalg.memo import Memo

_QUADRATURE_MARGIN = 5  # a quadrature is this many e-folds more accurate than the lattice
_small_sources = Memo(32)


def point_count(data: Source) -> int:
    if isinstance(data, Kernel):
        return 1 if data.symmetric else data.outputs
    return len(data) if isinstance(data, Atoms) else 1


def orders(blocks: tuple[int, ...]) -> Array:
    """The permutations of the inputs, but for those that differ only inside runs of these sizes."""
    runs = np.repeat(range(len(blocks)), blocks).tolist()
    return np.argsort(sorted(set(itertools.permutations(runs))), kind="stable")


def source_value(data: Source, grid: Frequencies, carried: tuple[Measure, ...]) -> Value:
    if isinstance(data, Continuous) and (closed_form := _closed_form(data, grid, carried)):
        return closed_form
    if isinstance(data, Continuous) or point_count(data) > tuning.FEW_ATOMS:
        accuracy = max(math.exp(-math.pi * grid.resolution.band), tuning.ROUNDING / 10)
        return _listed(data.atoms(accuracy), grid, carried, shared=False)
    key = data.fingerprint(), grid.symmetric, grid.resolution, carried
    return _small_sources.recall(key, lambda: _listed(data.atoms(), grid, carried, shared=True))


def _closed_form(data: Continuous, grid: Frequencies, carried: tuple[Measure, ...]) -> Spectrum | None:
    """A quadrature has fine structure of its own, which a kinked measure would see."""
    logs, carried_logs = data.log_transform(grid.exponents()), np.full(len(carried), np.nan)
    if logs is None:
        if grid.resolution.sharpness:
            raise Unsupported("a measure with a kink needs the transform of a continuous channel")
        return None
    if carried:
        with contextlib.suppress(Unsupported):
            atoms = data.atoms(math.exp(-grid.resolution.level - _QUADRATURE_MARGIN))
            carried_logs = log1p(carried_less_one(carried, atoms.posteriors) @ atoms.weights)
            # A quadrature leaves out the rare outputs that make up a tiny product.
            carried_logs[carried_logs < math.log(tuning.NEAR_ID)] = np.nan
    return Spectrum(grid, bounded(np.append(logs, carried_logs)))


def _listed(atoms: Atoms, grid: Frequencies, carried: tuple[Measure, ...], shared: bool) -> Value:
    """Near Trivial and near Id the usual transform would lose digits, so Φ is summed term by term."""
    floats = atoms.floats()
    weights, posteriors = floats.weights, floats.posteriors
    affordable = len(atoms) * math.factorial(atoms.q) * grid.count <= tuning.MOST_DIRECT_TERMS or shared
    if affordable and 0 < _greatest_deviation(atoms) < tuning.NEAR_TRIVIAL:
        return _near_trivial(atoms, grid, carried)
    near_id = weights @ np.sqrt(np.sort(posteriors)[:, -2]) < tuning.NEAR_ID
    if atoms.symmetric and not grid.symmetric:
        weights, posteriors = _unfolded(weights, posteriors, atoms.symmetric)
    key = (atoms.q, grid.symmetric, posteriors.tobytes()) if shared else None
    cloud = Cloud(weights, Points(posteriors, key))
    if affordable and near_id:
        cloud.spectrum = _near_id(floats, grid, carried)
    return cloud


def _unfolded(weights: Array, rows: Array, symmetric: bool) -> tuple[Array, Array]:
    """Each distinct permutation of each row, if a row stands for all of them."""
    if not symmetric:
        return weights, rows
    permutations = orders((1,) * rows.shape[1])
    distinct, places = np.unique(
        rows[:, permutations].reshape(-1, rows.shape[1]), axis=0, return_inverse=True
    )
    shares = np.repeat(weights / len(permutations), len(permutations))
    return np.bincount(places.ravel(), shares), distinct


def _greatest_deviation(atoms: Atoms) -> float:
    extremes = atoms.posteriors.max(), atoms.posteriors.min()
    return max(abs(float(atoms.q * entry - 1)) for entry in extremes)


def _near_trivial(atoms: Atoms, grid: Frequencies, carried: tuple[Measure, ...]) -> Spectrum:
    """Φ − 1 = E[exp(z) − 1 − s·δ] for δ = qπ − 1 and z = s·log(1 + δ), since E δ = 0. Both are series."""
    floats, exponents = atoms.floats(), grid.exponents()
    deviations = (atoms.q * atoms.posteriors - 1).astype(float)
    weights, deviations = _unfolded(floats.weights, deviations, atoms.symmetric)
    log_less_linear = -sum((-deviations) ** n / n for n in range(2, 5))
    z = exponents @ np.log1p(deviations).T
    exp_less_linear = sum(z**n / math.factorial(n) for n in range(2, 7))
    shifted = (exp_less_linear + exponents @ np.transpose(log_less_linear)) @ weights
    carried_shifted = carried_less_one(carried, floats.posteriors) @ floats.weights
    return Spectrum(grid, shifted=np.append(shifted, carried_shifted))


def _near_id(atoms: Atoms, grid: Frequencies, carried: tuple[Measure, ...]) -> Spectrum:
    """Φ = q·E Π π_i^s_i, which keeps its relative digits however small it is."""
    weights, posteriors = _unfolded(atoms.weights, atoms.posteriors, atoms.symmetric)
    logs = np.log(posteriors, out=np.full_like(posteriors, atoms.q * LOG_ZERO), where=posteriors > 0)
    transform = atoms.q * np.exp(grid.exponents() @ logs.T) @ weights
    carried_logs = log1p(carried_less_one(carried, atoms.posteriors) @ atoms.weights)
    with np.errstate(divide="ignore"):
        for index, measure in enumerate(carried):
            if measure.under_star == "multiplicative":
                carried_logs[index] = np.log(atoms.weights @ measure.function(atoms.posteriors))
        return Spectrum(grid, bounded(np.append(np.log(transform), carried_logs)))
