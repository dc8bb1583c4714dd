"""The measures that add under ★, in a recursion.

A step takes them to a′ = G·a + b, where G counts the paths from each member that meet no ∘. They can go on
growing when the samples no longer change, so they are followed in closed form.
"""

import math

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.engines.population import tuning
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.levels import is_trivial
from chanalg.engines.population.sample import Population, State, Step
from chanalg.mathematics.distributions import Array

_MARKER = 2.0**300  # an additive measure that dwarfs any other, and that a float multiplies exactly


def _of(algebra: PopulationAlgebra, state: State) -> Array:
    return np.array([algebra.additive_of(value) for value in state])


def _given(state: State, additives: Array) -> State:
    return [value.revised(value.log_unrevealed, own) for value, own in zip(state, additives, strict=True)]


def cleared(algebra: PopulationAlgebra, state: State) -> State:
    """The state with a = 0, which a step takes to b."""
    return _given(state, np.zeros((len(state), len(algebra.additive))))


def gains(algebra: PopulationAlgebra, step: Step, state: State) -> Array:
    """G, or no columns if it is 0."""
    trivial = [Population.erasure(value.q) for value in state]

    def response(marked: Array) -> Array:
        image = step(_given(trivial, np.outer(marked, np.full(len(algebra.additive), _MARKER))))
        found = (
            np.nan_to_num([0 if value.additive is None else value.additive[0] for value in image]) / _MARKER
        )
        return np.where(abs(found - 1) < tuning.GAIN_ROUNDING, 1, found * (found > tuning.GAIN_ROUNDING))

    if not algebra.additive or not response(np.ones(len(state))).any():
        return np.empty((len(state), 0))
    return np.column_stack([response(marked) for marked in np.eye(len(state))])


def at_limit(algebra: PopulationAlgebra, gains: Array, image: State) -> State:
    """The image of a `cleared` state, with the solution of a = G·a + b."""
    alive = np.array([not is_trivial(value) for value in image])
    gains = gains * alive
    if abs(np.linalg.eigvals(gains)).max() < 1 - tuning.GAIN_ROUNDING:
        return _given(
            image, np.linalg.solve(np.eye(len(image)) - gains, _of(algebra, image) * alive[:, None])
        )
    if len(image) > 1:
        raise Unsupported(f"{algebra.additive[0].name} may grow without bound in this system")
    return _given(
        image, np.array([[math.copysign(math.inf, measure.direction) for measure in algebra.additive]])
    )


def after(algebra: PopulationAlgebra, step: Step, state: State, count: int) -> State:
    """A stationary state after so many more steps."""
    if not (found := gains(algebra, step, state)).any():
        return state
    same = np.eye(len(state))
    both = np.vstack([_of(algebra, state), _of(algebra, step(cleared(algebra, state)))])
    with np.errstate(over="ignore", invalid="ignore"):
        totals = (
            np.linalg.matrix_power(np.block([[found, same], [0 * same, same]]), count)[: len(state)] @ both
        )
    return _given(state, np.where(np.isfinite(totals), totals, math.nan))
