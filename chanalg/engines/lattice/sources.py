"""A channel that is given by its atoms or by a formula, as a value of the lattice engine."""

from __future__ import annotations

import cmath
import contextlib
import functools
import math

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import Memo
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.faces import tie_counts
from chanalg.engines.lattice.frequencies import Frequencies
from chanalg.engines.lattice.values import (
    Cloud,
    Points,
    Spectrum,
    Value,
    bounded,
    carried_less_one,
    tell_all_or_nothing,
)
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array, Atoms, Continuous, Kernel, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import LOG_ZERO, log1p
from chanalg.mathematics.permutations import mean_over_orders, unfolded

_QUADRATURE_MARGIN = 5  # a quadrature is this many e-folds more accurate than the lattice
_small_sources = Memo(32)


def point_count(data: Source) -> int:
    if isinstance(data, Factor):
        data = data.atoms()
    if isinstance(data, Kernel):
        return 1 if data.symmetric else data.outputs
    return len(data) if isinstance(data, Atoms) else 1


def source_value(data: Source, grid: Frequencies, carried: tuple[Measure, ...]) -> Value:
    if isinstance(data, Continuous) and (closed_form := _closed_form(data, grid, carried)):
        return closed_form
    if isinstance(data, Continuous) or point_count(data) > tuning.FEW_ATOMS:
        accuracy = max(math.exp(-math.pi * grid.resolution.band), tuning.ROUNDING / 10)
        return _listed(data.atoms(accuracy), grid, carried, shared=False)
    key = data.fingerprint(), grid.symmetric, grid.resolution, carried
    return _small_sources.recall(key, lambda: _listed(data.atoms(), grid, carried, shared=True))


def erasure_cloud(value: Value, symmetric: bool) -> Cloud:
    """An erasure channel as its own atoms.

    That is exact, where the nodes would be unstable: a parity check hands on a small change in a revealed
    output as it is, so their error in it compounds from step to step.
    """
    if isinstance(value, Cloud):
        erased, revealed = _erasure_chances(value)
    else:
        erased, revealed = cmath.exp(value.logs.item(0)).real, value.strength
    points = erasure_points(value.q, symmetric)
    ways = len(points.posteriors) - 1
    return Cloud(np.array([erased, *[revealed / ways] * ways]), points, True)


def _erasure_chances(cloud: Cloud) -> list[float]:
    """Of an erased output, and of a revealed one."""
    return np.bincount(cloud.points.has_zero, cloud.weights, 2).tolist()


@functools.cache
def erasure_points(q: int, symmetric: bool) -> Points:
    return Points(np.vstack([np.full(q, 1 / q), np.eye(1 if symmetric else q, q)]), ("erasure", q, symmetric))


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
            # A sorted atom stands for all its orders, which a measure under a prior tells apart.
            is_folded = atoms.symmetric and not all(measure.symmetric for measure in carried)
            terms = functools.partial(carried_less_one, carried)
            values = mean_over_orders(terms, atoms.posteriors) if is_folded else terms(atoms.posteriors)
            carried_logs = log1p(values @ atoms.weights)
            # A quadrature leaves out the rare outputs that make up a tiny product.
            carried_logs[carried_logs < math.log(tuning.NEAR_ID)] = np.nan
    return Spectrum(grid, bounded(np.append(logs, carried_logs)))


def _listed(atoms: Atoms, grid: Frequencies, carried: tuple[Measure, ...], shared: bool) -> Value:
    """Near Trivial and near Id the usual transform would lose digits, so Φ is summed term by term."""
    floats = atoms.floats()
    terms = (1 / tie_counts(np.sort(floats.posteriors))).sum() * math.factorial(atoms.q) * grid.count
    affordable = terms <= tuning.MOST_DIRECT_TERMS or (shared and atoms.q <= tuning.MAX_Q_OF_TENSORS)
    if affordable and 0 < greatest_deviation(atoms) < tuning.NEAR_TRIVIAL:
        return _near_trivial(unfolded(atoms), grid, carried)
    near_id = floats.weights @ np.sqrt(np.sort(floats.posteriors)[:, -2]) < tuning.NEAR_ID
    listed = floats if grid.symmetric else unfolded(floats)
    key = (atoms.q, grid.symmetric, listed.posteriors.tobytes()) if shared else None
    cloud = Cloud(listed.weights, Points(listed.posteriors, key), tell_all_or_nothing(floats.posteriors))
    if affordable and near_id and not cloud.is_erasure:
        cloud.spectrum = _near_id(unfolded(floats), grid, carried)
    return cloud


def greatest_deviation(atoms: Atoms) -> float:
    extremes = atoms.posteriors.max(), atoms.posteriors.min()
    return max(abs(float(atoms.q * entry - 1)) for entry in extremes)


def _near_trivial(atoms: Atoms, grid: Frequencies, carried: tuple[Measure, ...]) -> Spectrum:
    """Φ − 1 = E[exp(z) − 1 − s·δ] for δ = qπ − 1 and z = s·log(1 + δ), since E δ = 0. Both are series."""
    floats, exponents = atoms.floats(), grid.exponents()
    deviations = (atoms.q * atoms.posteriors - 1).astype(float)
    log_less_linear = -sum((-deviations) ** n / n for n in range(2, 5))
    z = exponents @ np.log1p(deviations).T
    exp_less_linear = sum(z**n / math.factorial(n) for n in range(2, 7))
    shifted = (exp_less_linear + exponents @ np.transpose(log_less_linear)) @ floats.weights
    carried_shifted = carried_less_one(carried, floats.posteriors) @ floats.weights
    return Spectrum(grid, shifted=np.append(shifted, carried_shifted))


def _near_id(atoms: Atoms, grid: Frequencies, carried: tuple[Measure, ...]) -> Spectrum:
    """Φ = q·E Π π_i^s_i, which keeps its relative digits however small it is."""
    weights, posteriors = atoms.weights, atoms.posteriors
    logs = np.log(posteriors, out=np.full_like(posteriors, atoms.q * LOG_ZERO), where=posteriors > 0)
    transform = atoms.q * np.exp(grid.exponents() @ logs.T) @ weights
    with np.errstate(divide="ignore"):
        logs = np.append(np.log(transform), _carried_logs(carried, weights, posteriors))
    return Spectrum(grid, bounded(logs))


def erasure_spectrum(cloud: Cloud, grid: Frequencies, carried: tuple[Measure, ...]) -> Spectrum:
    """Φ is the chance of an erasure, at every frequency. So Id stays Id, even where it is unstable."""
    erased, revealed = _erasure_chances(cloud)
    log = math.log1p(-revealed) if revealed < 1 / 2 else math.log(erased) if erased > 0 else LOG_ZERO
    logs = np.full(grid.count + len(carried), log, complex)
    if carried:
        present = cloud.weights != 0
        logs[grid.count :] = _carried_logs(carried, cloud.weights[present], cloud.points.posteriors[present])
    return Spectrum(grid, bounded(logs)).made_of(cloud)


def _carried_logs(carried: tuple[Measure, ...], weights: Array, posteriors: Array) -> Array:
    """Their entries of log Φ, with the digits of a tiny product."""
    logs = log1p(carried_less_one(carried, posteriors) @ weights)
    for index, measure in enumerate(carried):
        if measure.under_star == "multiplicative" and logs[index] < -1:
            product = weights @ measure.function(posteriors)
            logs[index] = math.log(product) if product > 0 else LOG_ZERO
    return logs
