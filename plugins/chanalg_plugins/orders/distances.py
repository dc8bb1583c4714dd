"""W₂, Le Cam's deficiency and numerical agreement. Each distance is enclosed from both sides."""

from __future__ import annotations

import contextlib
import math
from fractions import Fraction

import numpy as np
from attrs import evolve

from chanalg.api import Atoms, Evaluator, Node, Number, Real, Unsupported, Verdict
from chanalg_plugins.orders import binary, checker, forms, simplex
from chanalg_plugins.orders.degradation import brackets, by_structure
from chanalg_plugins.orders.forms import rounded
from chanalg_plugins.orders.program import Simulation, squared_distance

Interval = tuple[Real, Real]

_ROUNDING = 2e-12  # of a sum over atoms, a truncated tail included
_EXACT_OPERATIONS = 5e4
_FEW_PAIRS = 100_000
_ROUGH = 1e-3  # the error aimed at where a channel is known only through bounds


def _number(evaluator: Evaluator, q: int, low: Real, high: Real, method: str) -> Number:
    exact = low if low == high and isinstance(low, Fraction) else None
    number = Number((low + high) / 2, abs(float(high - low)) / 2, method, q, exact=exact)
    if evaluator.settings.bounds:
        return evolve(number, lower=max(math.nextafter(low, -1), 0), upper=math.nextafter(high, 2))
    return number


def _both_listed(evaluator: Evaluator, first: Node, second: Node) -> tuple[Atoms, Atoms] | None:
    left, right = evaluator.exact_atoms(first), evaluator.exact_atoms(second)
    with contextlib.suppress(Unsupported):
        return forms.aligned(left, right) if left and right else None
    return None


def simulation_error(target: Atoms, source: Atoms) -> Interval:
    """Bounds on the deficiency of two lists of atoms; the fraction itself where that is cheap."""
    target, source = forms.aligned(target, source)
    exact = target.exact and source.exact
    if target.q == 2:
        advantage = binary.tightest(*((target, source) if exact else (rounded(target), rounded(source))))[0]
        if exact:
            return (error := max(-advantage, Fraction(0))), error
        return max(-advantage - _ROUNDING, 0.0), max(-advantage, 0.0) + _ROUNDING
    first, second = rounded(target), rounded(source)
    program, plan = Simulation(first, second, worst_input=True), None
    for plan in program.rounds():
        if plan.cost < _ROUNDING:
            break
    if plan is None:
        return 0.0, 1.0
    if exact and target.symmetric and (optimum := simplex.solve(target, source, plan, _EXACT_OPERATIONS)):
        return optimum.shortfall, optimum.shortfall
    # Upper: the error of the plan, once no atom of Q is overdrawn. Lower: what the dual's payoffs lose.
    drawn = np.bincount(plan.columns, plan.masses, len(second)) / second.weights
    missing = first.weights[:, None] * program.demand
    masses = plan.masses / drawn.clip(1)[plan.columns]
    np.subtract.at(missing, plan.rows, masses[:, None] * program.supply[plan.columns])
    missing, prices = missing.clip(0), plan.prices
    if target.symmetric:
        high, payoffs = missing.max(axis=1).sum(), plan.payoffs(True)
    else:
        high, payoffs = target.q * missing.sum(axis=0).max(), prices / max(prices.max(axis=0).mean(), 1e-300)
    low = checker.expectation(first, payoffs) - checker.expectation(second, payoffs)
    return max(low - _ROUNDING, 0.0), high + _ROUNDING


def deficiency(evaluator: Evaluator, target: Node, source: Node) -> Number:
    if by_structure(evaluator, target, source) is not None:
        return _number(evaluator, target.q, Fraction(0), Fraction(0), "exact")
    if listed := _both_listed(evaluator, target, source):
        return _number(evaluator, target.q, *simulation_error(*listed), "exact")
    for (least, most), (worst, best) in brackets(evaluator, target, source):
        low, high = simulation_error(least, best)[0], simulation_error(most, worst)[1]
        if high - low <= 2 * (evaluator.settings.tol or evaluator.settings.tolerance(target.q)):
            break
    return _number(evaluator, target.q, low, high, "lattice")


def _range(number: Number) -> tuple[float, float]:
    if number.lower is not None and number.upper is not None:
        return number.lower, number.upper
    return number.value - number.error, number.value + number.error


def wasserstein_from_spreads(evaluator: Evaluator, first: Number, second: Number, ordered: bool) -> Number:
    """W₂ from the two χ² alone, which is q·E‖π − uniform‖².

    The triangle inequality gives both sides. For an ordered pair, W₂² ≤ Δχ²/q (Proposition 16).
    """
    q, numbers = first.q, (first, second)
    (a, b), (c, d) = ([max(end, 0) / q for end in _range(number)] for number in numbers)
    low = max(math.sqrt(a) - math.sqrt(d), math.sqrt(c) - math.sqrt(b), 0)
    high = math.sqrt(max(b - c, d - a)) if ordered else math.sqrt(b) + math.sqrt(d)
    methods = [number.method for number in numbers]
    return _number(evaluator, q, low, high, "population" if "population" in methods else "lattice")


def wasserstein(evaluator: Evaluator, first: Node, second: Node) -> Number:
    q = first.q
    if first == second:
        return _number(evaluator, q, Fraction(0), Fraction(0), "exact")
    if listed := _both_listed(evaluator, first, second):
        low, high = squared_distance(*map(rounded, listed))
        doubt = 1e-14 if listed[0].exact and listed[1].exact else _ROUNDING
        return _number(evaluator, q, math.sqrt(max(low - doubt, 0)), math.sqrt(high + doubt), "exact")
    ordered = any(by_structure(evaluator, *pair) is not None for pair in ((first, second), (second, first)))
    left, right = evaluator.measure("chi2", first), evaluator.measure("chi2", second)
    number = wasserstein_from_spreads(evaluator, left, right, ordered)
    wanted = evaluator.settings.tol or _ROUGH
    if number.error <= wanted:
        return number
    # W₂² = E‖π‖² + E‖ρ‖² − 2·max E⟨π, ρ⟩, and that maximum grows when either channel is upgraded.
    ranges = _range(left), _range(right)
    with contextlib.suppress(Unsupported):
        for pair in brackets(evaluator, first, second):
            worse, better = (forms.aligned(*side) for side in zip(*pair, strict=True))
            if worse[0].symmetric != better[0].symmetric:
                break
            least, most = (sum(ends) / q for ends in zip(*ranges, strict=True))
            low = squared_distance(*map(rounded, better))[0] + least - sum(map(_spread, better))
            high = squared_distance(*map(rounded, worse))[1] + most - sum(map(_spread, worse))
            low = max(math.sqrt(max(low - _ROUNDING, 0)), number.value - number.error)
            high = min(math.sqrt(max(high, 0) + _ROUNDING), number.value + number.error)
            number = _number(evaluator, q, low, high, number.method)
            if number.error <= wanted:
                break
    return number


def _spread(atoms: Atoms) -> float:
    atoms = rounded(atoms)
    return float(atoms.weights @ ((atoms.posteriors - 1 / atoms.q) ** 2).sum(axis=1))


def close(evaluator: Evaluator, first: Node, second: Node) -> Verdict:
    """Agreement in the measures, which different channels can share, and in simulation if that is cheap."""
    verdict = evaluator.agreement(first, second, smooth_only=True)
    listed = verdict.value and first != second and _both_listed(evaluator, first, second)
    if not listed or len(listed[0]) * len(listed[1]) > _FEW_PAIRS:
        return verdict
    tolerance = evaluator.settings.tolerance(first.q)
    distance = float(max(simulation_error(*listed)[0], simulation_error(*listed[::-1])[0]))
    if distance <= tolerance:
        return verdict
    reason = f"the measures agree, but simulating one from the other errs by {distance:.3g}"
    witness = {**verdict.witness, "deficiency": distance}
    return Verdict(
        False, f"{reason}, and the tolerance is {tolerance:g}", first.q, tolerance - distance, witness
    )
