"""The Bethe free energy of a fixed point, and the condensation point, where it passes that of Trivial."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from attrs import evolve

from chanalg.api import (
    ArgumentError,
    ComputeError,
    Evaluator,
    InputError,
    Node,
    Number,
    Query,
    Real,
    Unsupported,
    build,
    progress,
    registry,
)
from chanalg_plugins.theorems.model import Model

Family = Callable[[Real], Node]

_PROBE = Fraction(
    995, 1000
)  # the dλ² at which to look for a discontinuous transition: iteration is slow nearer 1
_MAX_STEPS = 30


def weighted_sum(terms: list[tuple[float, Number]]) -> Number:
    """Σ factor·number, for capacities of one alphabet."""
    methods = {number.method for _, number in terms}
    method = next((name for name in ("population", "lattice") if name in methods), terms[0][1].method)
    value = sum(factor * number.value for factor, number in terms)
    error = sum(abs(factor) * (number.error + 1e-15 * abs(number.value)) for factor, number in terms)
    return Number(value, error, method, terms[0][1].q, "nats")


def free_energy(evaluator: Evaluator, model: Model, limit: Node, tolerance: float) -> Number:
    """Φ of a fixed point M with no survey, relative to Trivial. With N = M ∘ Potts(λ), it is

    (d/2)·(C(N) + C(M ★ N)) − (1 + d/2)·C(M)                on a Poisson tree,
    (k/2)·(C(N) − C(M)) + (k/2 − 1)·C(M ★ N),  k = d + 1    on a regular one.
    """
    message = build.compose(limit, build.potts(model.q, model.strength))
    half = float(model.offspring.mean + (model.tree == "regular")) / 2
    factors = (half, half - 1, -half) if model.tree == "regular" else (half, half, -1 - half)
    channels = (message, build.star(limit, message), limit)
    return weighted_sum(
        [(k, evaluator.measure("C", c, tolerance)) for k, c in zip(factors, channels, strict=True)]
    )


class _Point(NamedTuple):
    x: float
    energy: Number | None  # None where the limit from Id is trivial

    @property
    def condensed(self) -> bool:
        return self.energy is not None and self.energy.value > 0


class _Search:
    def __init__(self, evaluator: Evaluator, family: Family, q: int) -> None:
        self.evaluator, self.family, self.q = evaluator, family, q
        self.points: list[_Point] = []
        self.tolerance = evaluator.settings.tol or (
            1e-8 if q <= 3 else 1e-6 if q == 4 else 1e-4 if q == 5 else 1e-3
        )

    def at(self, x: float) -> _Point:
        progress.report(f"free energy at {x:.6g}")
        f = self.family(Fraction(x))
        limit = build.fix(f, build.identity(self.q))
        size = self.evaluator.measure("C", limit, self.tolerance)
        trivial = size.value <= size.error
        energy = None if trivial else free_energy(self.evaluator, Model.of(f), limit, self.tolerance)
        self.points.append(_Point(x, energy))
        return self.points[-1]

    def crossing(self, below: _Point, above: _Point) -> Number:
        """Secant steps on the branch from Id. Φ is convex there, so they approach from the condensed side."""
        for _ in range(_MAX_STEPS):
            branch = [(point.x, point.energy) for point in self.points if point.energy is not None]
            (x, energy), *others = sorted(branch, key=lambda point: abs(point[1].value))
            clear = [(y, e) for y, e in others if abs(e.value - energy.value) > 4 * (e.error + energy.error)]
            guess = (below.x + 3 * above.x) / 4
            if clear:
                y, other = min(clear, key=lambda point: abs(point[0] - x))
                slope = (other.value - energy.value) / (y - x)
                root = x - energy.value / slope
                # Φ is flatter here than along the chord, by less than this factor if the chord is short.
                short = abs(y - x) < 0.05 * abs(x) or abs(other.value) < 50 * other.error
                if short and abs(energy.value) <= energy.error:
                    return Number(root, 2 * energy.error / abs(slope) + abs(root - x), energy.method, self.q)
                inside = min(below.x, above.x) < root < max(below.x, above.x)
                guess = root if inside else (below.x + above.x) / 2
                if abs(energy.value) <= energy.error:
                    guess = x + (y - x) / 4
            point = self.at(guess)
            if point.energy is None or abs(point.energy.value) > point.energy.error:
                below, above = (below, point) if point.condensed else (point, above)
        return Number((below.x + above.x) / 2, abs(above.x - below.x) / 2, energy.method, self.q)


def _model(f: Node) -> Model:
    if f.kind != "map":
        raise ArgumentError(f"condensation needs a function that gives a map, not a {f.kind}")
    model = Model.of(f)
    if model.surveyed or not model.tree:
        raise ArgumentError("condensation is for regular and Poisson trees with no survey")
    return model


def _where_snr(family: Family, weak: Real, strong: Real, snr: Real) -> float:
    """Where dλ² reaches `snr`, by bisection; the nearer end if it never does."""
    inside, outside = float(weak), float(strong)
    while (middle := (inside + outside) / 2) not in (inside, outside):
        inside, outside = (
            (middle, outside) if _model(family(Fraction(middle))).snr < snr else (inside, middle)
        )
    return middle


def condensation(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound a condensation point")
    if not low < high:
        raise ArgumentError("the low end must be below the high end", 1)
    if family(low) == family(high):
        raise ArgumentError("the map is the same at both ends of the range")
    weak, strong = sorted((low, high), key=lambda x: _model(family(x)).snr)
    q, least, most = family(low).q, _model(family(weak)).snr, _model(family(strong)).snr
    search = _Search(evaluator, family, q)

    def absent(end: Real, finding: str) -> InputError:
        return InputError(
            f"there is no condensation between {build.spell(low)} and {build.spell(high)}: at {build.spell(end)}, "
            f"{finding}; dλ² runs from {float(least):.6g} to {float(most):.6g}"
        )

    if least > 1:
        raise absent(weak, "the model is already above Kesten–Stigum")
    inner = (
        float(weak)
        if least > _PROBE
        else float(strong)
        if most < 1
        else _where_snr(family, weak, strong, _PROBE)
    )
    kesten_stigum = _where_snr(family, weak, strong, 1) if most >= 1 else None
    above = search.at(inner)
    if above.condensed:
        below = search.at(float(weak))
        if below.condensed:
            raise absent(weak, "the limit from Id already has the larger free energy")
        found, kind = search.crossing(below, above), "discontinuous"
    elif kesten_stigum is None:
        raise absent(
            strong,
            "Trivial still has the larger free energy" if above.energy else "the limit from Id is trivial",
        )
    else:
        found, kind = _near_kesten_stigum(evaluator, family, above, strong, kesten_stigum)
    details = {"transition": kind, "basis": "the Bethe free energy, which is the physicists' prediction"}
    return evolve(
        found, details=details | ({} if kesten_stigum is None else {"Kesten–Stigum": kesten_stigum})
    )


def _near_kesten_stigum(
    evaluator: Evaluator, family: Family, probe: _Point, strong: Real, kesten_stigum: float
) -> tuple[Number, str]:
    """Condensation lies between the reconstruction threshold and the Kesten–Stigum point."""
    q, start, method = family(strong).q, probe.x, probe.energy.method if probe.energy else "lattice"
    if probe.energy is None:
        ends = sorted((Fraction(probe.x), strong))
        try:
            onset = registry().get("threshold", Query).function(evaluator, q, family, *ends)
        except (ComputeError, InputError):
            pass
        else:
            method = onset.method
            if abs(onset.value - kesten_stigum) <= onset.error + 1e-12 * abs(kesten_stigum):
                return Number(
                    kesten_stigum, 2 * onset.error + 1e-15 * abs(kesten_stigum), method, q
                ), "continuous"
            start = onset.value + math.copysign(onset.error, onset.value - kesten_stigum)
    middle, error = (start + kesten_stigum) / 2, abs(kesten_stigum - start) / 2
    return Number(middle, error, method, q), "too near Kesten–Stigum to place more closely"
