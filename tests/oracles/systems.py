"""Systems by plain iteration, with no extrapolation: of erasure channels, and of binary ones on a grid."""

import functools
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from oracles import binary
from oracles.estimates import Estimate, Unsettled, covering

TRIVIAL = np.ones((2, 1))
AT_REST = 1e-14  # the change of a step that is rounding
MOST_ERASURE_STEPS, MOST_GRID_STEPS = 20_000, 1500  # budgets
KINK_STEPS = 30  # a budget: with |λ| ≤ 0.75 they leave 2e-4 of the fine structure


class Parities(NamedTuple):
    """A member sees Pois(degree) parity checks, each of one look through every source."""

    member: int
    degree: Fraction
    sources: tuple


def erasure_step(terms, surveys):
    """The map on the chances that each member reveals its input. `surveys` has those of their own looks."""
    size, width = len(surveys), max(len(term.sources) for term in terms)
    sources = np.array([[*term.sources, *[size] * (width - len(term.sources))] for term in terms])
    members, degrees = [term.member for term in terms], np.array([term.degree for term in terms], float)
    hidden = np.log1p(-np.array(surveys, float))

    def step(known):
        rates = np.bincount(members, degrees * np.append(known, 1)[sources].prod(axis=1), size)
        return -np.expm1(hidden - rates)

    return step


def erasure_limit(step, known, most=MOST_ERASURE_STEPS):
    """The limit and its error. Each chance must come to rest in proportion to itself, or vanish."""
    for done in range(most):
        before, known = known, step(known)
        if ((abs(known - before) <= AT_REST * known) | ((known < before) & (known < 1e-60))).all():
            return known, AT_REST * (done + 1)
    raise Unsettled("the chances reached no limit")


class Edge(NamedTuple):
    """A member sees (source ∘ kernel)^★law."""

    member: int
    source: int
    kernel: np.ndarray
    law: object


def _grid_step(grid, edges, surveys, coarse=None):
    looks = [grid.step(binary.Recursion(edge.kernel, edge.law, TRIVIAL), coarse) for edge in edges]
    own = np.fft.rfft([grid.hold(survey) for survey in surveys])

    def step(held):
        spectra = own.copy()
        for edge, look in zip(edges, looks, strict=True):
            spectra[edge.member] *= np.fft.rfft(look(held[edge.source]))
        return np.fft.irfft(spectra, grid.size)

    return step


def _grid_limit(grid, step, held):
    for done in range(MOST_GRID_STEPS):
        before, held = held, step(held)
        if max(map(grid.distance, before, held)) < 10 * AT_REST:
            return held, 10 * AT_REST * (done + 10)
    raise Unsettled("density evolution reached no limit")


def _repeat(step, count, held):
    return functools.reduce(lambda held, _: step(held), range(count), held)


def binary_measure(name, member, edges, surveys, starts, steps=None):
    """C, chi2 or Z of a member after some steps, or those or Pe in the limit. Channels are matrices."""
    found = []
    for grid in (binary.Grid(*shape) for shape in binary.SMOOTH_GRIDS):
        step, held = _grid_step(grid, edges, surveys), np.array([grid.hold(start) for start in starts])
        held, error = (
            (_repeat(step, steps, held), AT_REST * steps) if steps else _grid_limit(grid, step, held)
        )
        if name == "Pe":
            return _error_probability(member, edges, surveys, grid, held)
        found.append(Estimate(float(grid.measures(held[member])[name]), error))
    return covering(*found)


def _error_probability(member, edges, surveys, coarse, limit):
    values = []
    for grid in (binary.Grid(*shape) for shape in binary.KINK_GRIDS):
        first = _grid_step(grid, edges, surveys, coarse)(limit)
        last = _repeat(_grid_step(grid, edges, surveys), KINK_STEPS, first)
        values.append(float(grid.measures(last[member])["Pe"]))
    return Estimate(values[0], 3 * float(np.ptp(values)) + binary.KINK_FLOOR)
