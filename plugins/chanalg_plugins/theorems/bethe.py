"""The Bethe free energy Φ of a fixed point M with no survey, relative to Trivial.

With N = M ∘ Potts(λ), it is
(d/2)·(C(N) + C(M ★ N)) − (1 + d/2)·C(M)                on a Poisson tree,
(k/2)·(C(N) − C(M)) + (k/2 − 1)·C(M ★ N),  k = d + 1    on a regular one.

Condensation is where Φ of the limit from Id passes 0.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from chanalg.api import (
    ArgumentError,
    Evaluator,
    Family,
    InputError,
    Measure,
    Node,
    Number,
    Real,
    Unsupported,
    build,
    registry,
)
from chanalg.api.engines import Estimate, Probe
from chanalg.api.toolkit import undamped
from chanalg_plugins.theorems.model import Model, weighted_sum
from chanalg_plugins.thresholds.condensation import FreeEnergy, condensations
from chanalg_plugins.thresholds.flips import only_one, takes_whole_numbers_only


class _Terms(NamedTuple):
    """Φ = gain·C(mixture(M)) − loss·C(M). The mixture of N and M ★ N lets one solve serve both."""

    gain: float
    mixture: Node
    loss: float


def _terms(model: Model) -> _Terms:
    half = float(model.offspring.mean + (model.tree == "regular")) / 2
    joint, alone = (max(half - 1, 0), half) if model.tree == "regular" else (half, 1 + half)
    share = Fraction(half) / Fraction(half + joint) if half else Fraction(1)

    def mixture(limit: Node) -> Node:
        message = build.compose(limit, build.potts(model.q, model.strength))
        return build.mix([share, 1 - share], [message, build.star(limit, message)])

    return _Terms(half + joint, build.map_of(model.q, mixture), alone)


def free_energy(evaluator: Evaluator, model: Model, limit: Node, tolerance: float) -> Number:
    gain, mixture, loss = _terms(model)
    terms = ((gain, build.apply(mixture, limit)), (-loss, limit))
    return weighted_sum([(factor, evaluator.measure("C", node, tolerance)) for factor, node in terms])


def _model(f: Node) -> Model:
    if f.kind != "map":
        raise ArgumentError(f"condensation needs a function that gives a map, not a {f.kind}")
    model = Model.of(undamped(build.as_map(f)))
    if model.surveyed or not model.tree:
        raise ArgumentError("condensation is for regular and Poisson trees with no survey")
    return model


def _of_fixed_points() -> FreeEnergy:
    capacity = registry().get("C", Measure)
    terms = functools.cache(lambda f: _terms(_model(f)))

    def value(f: Node, averages: Sequence[Estimate]) -> Estimate:
        (gain, _, loss), (gained, lost) = terms(f), averages
        return Estimate(gain * gained.value - loss * lost.value, gain * gained.error + loss * lost.error)

    return FreeEnergy((Probe(capacity, lambda f: terms(f).mixture), Probe(capacity)), value)


def condensation(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound a condensation point")
    if not low < high:
        raise ArgumentError("the low end must be below the high end", 1)
    ratios = [float(_model(family(end)).snr) for end in (low, high)]
    if takes_whole_numbers_only(family, low, high):
        raise InputError(
            "condensation needs a parameter that can vary continuously", hint="vary λ, or use Pois(d)"
        )
    if family(low) == family(high) == family((2 * low + high) / 3):
        raise ArgumentError("the map is the same at both ends of the range")
    found, findings = condensations(evaluator, family, low, high, _of_fixed_points())
    if not found:
        raise InputError(
            f"there is no condensation between {build.spell(low)} and {build.spell(high)}: "
            f"at {build.spell(low)}, {findings[0]}, and at {build.spell(high)}, {findings[1]}; "
            f"dλ² runs from {ratios[0]:.6g} to {ratios[1]:.6g}"
        )
    return only_one(found, getattr(family, "parameter", "x"), "condensation points")
