"""The Bethe free energy of a fixed point, and the condensation point, where it passes that of Trivial."""

from __future__ import annotations

import contextlib
import math
from fractions import Fraction

from attrs import evolve

from chanalg.api import (
    ArgumentError,
    ComputeError,
    Evaluator,
    Family,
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
from chanalg_plugins.theorems.model import Model, weighted_sum

_PROBE = Fraction(995, 1000)  # the dλ² at which to look for a jump: iteration is slow nearer 1
_MAX_STEPS = 20


def free_energy(evaluator: Evaluator, model: Model, limit: Node, tolerance: float) -> Number:
    """Φ of a fixed point M with no survey, relative to Trivial. With N = M ∘ Potts(λ), it is

    (d/2)·(C(N) + C(M ★ N)) − (1 + d/2)·C(M)                on a Poisson tree,
    (k/2)·(C(N) − C(M)) + (k/2 − 1)·C(M ★ N),  k = d + 1    on a regular one.
    """
    message = build.compose(limit, build.potts(model.q, model.strength))
    half = float(model.offspring.mean + (model.tree == "regular")) / 2
    joint, alone = (max(half - 1, 0), half) if model.tree == "regular" else (half, 1 + half)
    share = Fraction(half) / Fraction(half + joint)
    gained = build.mix([share, 1 - share], [message, build.star(limit, message)])  # one solve serves both
    terms = ((half + joint, gained), (-alone, limit))
    return weighted_sum([(factor, evaluator.measure("C", node, tolerance)) for factor, node in terms])


class _Search:
    """The crossing lies between `below` and `above`. At the `unsure` points, Φ is 0 within its error."""

    def __init__(self, evaluator: Evaluator, family: Family, q: int, below: float, above: float) -> None:
        self.evaluator, self.family, self.q, self.below, self.above = evaluator, family, q, below, above
        # An error in C is some hundred times larger in the parameter, because Φ is a small difference.
        tol = evaluator.settings.tol
        self.measuring = evaluator.using(tol=tol and max(tol / 100, 1e-10))
        self.tolerance = self.measuring.settings.tolerance(q) / (10 if q == 5 and not tol else 1)
        self.branch: dict[float, Number] = {}  # Φ, where the limit from Id is not trivial
        self.unsure: list[float] = []
        self.method = "lattice"

    def sign(self, x: float) -> int:
        """+1 if x is condensed, −1 if it is not, and 0 if that is not known."""
        progress.report(f"free energy at {x:.6g}")
        f = self.family(Fraction(x))
        limit = build.fix(f, build.identity(self.q))
        size = self.measuring.measure("C", limit, self.tolerance)
        self.method = size.method
        if size.value <= size.error:
            return -1
        self.branch[x] = energy = free_energy(self.measuring, Model.of(f), limit, self.tolerance)
        return (energy.value > energy.error) - (energy.value < -energy.error)

    def visit(self, x: float) -> int:
        sign = self.sign(x)
        self.below, self.above = x if sign < 0 else self.below, x if sign > 0 else self.above
        self.unsure = [y for y in self.unsure + [x] * (not sign) if self.inside(y)]
        return sign

    def inside(self, x: float) -> bool:
        return min(self.below, self.above) < x < max(self.below, self.above)

    def secant(self) -> tuple[float, float]:
        """Where the chord through the two smallest distinct Φ is 0, with an error if that is the answer."""
        ranked = sorted(self.branch.items(), key=lambda point: abs(point[1].value))
        for y, far in ranked[1:]:
            x, near = ranked[0]
            if abs(far.value - near.value) > 4 * (far.error + near.error):
                slope = (far.value - near.value) / (y - x)
                # Over a short chord the slope changes by less than the factor 2 that is allowed here.
                settled = abs(near.value) <= near.error and abs(y - x) < 0.02 * abs(x)
                return x - near.value / slope, (2 * near.error + abs(near.value)) / abs(
                    slope
                ) if settled else 0
        return math.nan, 0

    def crossing(self) -> Number:
        """Φ is convex along the branch from Id, so secant steps from the condensed side stay on it."""
        for _ in range(_MAX_STEPS):
            guess, error = self.secant()
            if error:
                return Number(guess, error, self.method, self.q)
            if self.unsure:
                ends = sorted([self.below, self.above, *self.unsure])
                left, right = max(ends[:2], ends[-2:], key=lambda gap: gap[1] - gap[0])
                if right - left <= max(ends[-2] - ends[1], 2e-3 * abs(right)):
                    break
                guess = (left + right) / 2
            elif not self.inside(guess):
                guess = (
                    (self.below + 3 * self.above) / 4
                    if len(self.branch) < 2
                    else (self.below + self.above) / 2
                )
            self.visit(guess)
        guess = self.secant()[0]
        value = guess if self.inside(guess) else (self.below + self.above) / 2
        return Number(value, max(abs(value - self.below), abs(value - self.above)), self.method, self.q)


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


def condensation(evaluator: Evaluator, given: Family, low: Real, high: Real) -> Number:
    def family(x: Real) -> Node:
        return given(min(max(x, low), high))  # rounding an end can leave the range that the map allows

    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound a condensation point")
    if not low < high:
        raise ArgumentError("the low end must be below the high end", 1)
    if family(low) == family(high):
        raise ArgumentError("the map is the same at both ends of the range")
    weak, strong = sorted((low, high), key=lambda x: _model(family(x)).snr)
    q, least, most = family(low).q, _model(family(weak)).snr, _model(family(strong)).snr

    def absent(end: Real, finding: str) -> InputError:
        return InputError(
            f"there is no condensation between {build.spell(low)} and {build.spell(high)}: "
            f"at {build.spell(end)}, {finding}; dλ² runs from {float(least):.6g} to {float(most):.6g}"
        )

    if least > 1:
        raise absent(weak, "the model is already above Kesten–Stigum")
    kesten_stigum = _where_snr(family, weak, strong, 1) if most >= 1 else None
    search = _Search(
        evaluator, family, q, float(weak), float(strong) if kesten_stigum is None else kesten_stigum
    )
    probe = float(strong) if kesten_stigum is None else _where_snr(family, weak, strong, _PROBE)
    sign = search.visit(probe)
    if kesten_stigum is None and sign <= 0:
        finding = "the limit from Id has no more free energy than Trivial"
        raise absent(strong, finding if search.branch else "the limit from Id is trivial")
    if kesten_stigum is not None and not search.branch:
        found, kind = _near_kesten_stigum(search, strong, kesten_stigum)
    else:
        if search.below == float(weak) and search.sign(search.below) > 0:
            raise absent(weak, "the limit from Id already has the larger free energy")
        found, kind = search.crossing(), "discontinuous"
    details = {"transition": kind, "basis": "the Bethe free energy, which is the physicists' prediction"}
    return evolve(
        found, details=details | ({} if kesten_stigum is None else {"Kesten–Stigum": kesten_stigum})
    )


def _near_kesten_stigum(search: _Search, strong: Real, kesten_stigum: float) -> tuple[Number, str]:
    """Condensation lies between the reconstruction threshold and the Kesten–Stigum point."""
    ends = sorted((Fraction(search.below), strong))
    with contextlib.suppress(ComputeError, InputError):
        onset = registry().get("threshold", Query).function(search.evaluator, search.q, search.family, *ends)
        if abs(onset.value - kesten_stigum) <= onset.error + 1e-12 * abs(kesten_stigum):
            return evolve(onset, error=onset.error + abs(onset.value - kesten_stigum)), "continuous"
        search.below = onset.value + math.copysign(onset.error, onset.value - kesten_stigum)
    middle, error = (search.below + kesten_stigum) / 2, abs(kesten_stigum - search.below) / 2
    return Number(middle, error, search.method, search.q), "too near Kesten–Stigum to place more closely"
