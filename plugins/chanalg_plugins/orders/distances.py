"""W₂, Le Cam's deficiency and numerical agreement. Each distance is enclosed from both sides."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np
from attrs import evolve

from chanalg.api import (
    Atoms,
    ComputeError,
    Evaluator,
    Node,
    Number,
    Real,
    Unsupported,
    Verdict,
    least_certain,
)
from chanalg_plugins.orders import binary, checker, forms, simplex
from chanalg_plugins.orders.degradation import brackets, by_structure
from chanalg_plugins.orders.forms import rounded
from chanalg_plugins.orders.pooling import pooled
from chanalg_plugins.orders.program import DIAMETER_SQUARED, Plan, Simulation, squared_distances

Interval = tuple[Real, Real]

_ROUNDING = 2e-12  # derived: a sum over atoms, with a truncated tail of weight 1e-12 on each side
_RATIONAL_ROUNDING = 1e-14  # derived: some tens of roundings in a sum of at most 2, and no tail
_WIDEST_EXACT = 1e-9  # a budget: a tenth of the least default tolerance
_EXACT_OPERATIONS = 5e4  # a budget for the simplex method in rationals: about a tenth of a second
_FEW_PAIRS = 100_000  # a budget: ≈ solves no larger program
_SOME_PAIRS = 10_000  # a budget: up to here W₂ takes every atom at once
_LIGHT_WEIGHTS = (1e-7, 1e-10, 1e-13)  # budgets: what longer lists leave out, in turn
_POOLS, _FINE_POOLS = 300, 1000  # budgets: the atoms that stand for a sample, by default and under --tol
_SEEDS, _SCATTER = 4, 2  # derived: twice the range of four runs is about 8 standard errors of their mean
_ROUGH = 1e-3  # a budget: the error aimed at where a channel is known only through bounds
_FAR_TOO_ROUGH = 0.02  # a budget: samples can do better than this


def enclosed(evaluator: Evaluator, q: int, low: Real, high: Real, listed: bool = False) -> Number:
    """The middle of an enclosure. It is exact if it comes from `listed` atoms and has closed to rounding."""
    error = abs(float(high - low)) / 2
    method = "exact" if listed and error <= _WIDEST_EXACT else "enclosure"
    exact = low if low == high and isinstance(low, Fraction) else None
    number = Number((low + high) / 2, error, method, q, exact=exact)
    if evaluator.settings.bounds:
        return evolve(number, lower=max(math.nextafter(low, -1), 0), upper=math.nextafter(high, 2))
    return number


def _narrowest(enclosures: Iterable[tuple[float, float]], width: float) -> tuple[float, float]:
    """What the enclosures of a number ≥ 0 have in common. None is drawn once that is within `width`."""
    low, high = 0.0, math.inf
    for below, above in enclosures:
        low, high = max(low, below), min(high, above)
        if high - low <= width:
            break
    if high == math.inf:
        raise ComputeError("the solver failed on the linear program that couples the two channels")
    return min(low, high), high


def _squared_distance(first: Atoms, second: Atoms, aim: float) -> tuple[float, float]:
    """Bounds on W₂². Long lists are mostly light atoms, which go for as long as W₂ keeps the error `aim`."""
    low, high = 0.0, math.inf
    for weight in _LIGHT_WEIGHTS if first.q > 2 and len(first) * len(second) > _SOME_PAIRS else [0]:
        (left, left_out), (right, right_out) = (
            _without_lightest(rounded(a), weight) for a in (first, second)
        )
        moved = DIAMETER_SQUARED * (left_out + right_out)
        below, above = _narrowest(squared_distances(left, right), max(moved, _RATIONAL_ROUNDING))
        low, high = max(low, below - moved), min(high, above + moved)
        if math.sqrt(high) - math.sqrt(low) <= 2 * aim or not moved:
            break
    return min(low, high), high


def _without_lightest(atoms: Atoms, most: float) -> tuple[Atoms, float]:
    """The law without its lightest atoms, which weigh `most` at most together, and the weight that moves."""
    order = np.argsort(atoms.weights)
    kept = np.sort(order[np.cumsum(atoms.weights[order]) > most])
    lost = float(np.delete(atoms.weights, kept).sum())
    return Atoms(atoms.weights[kept] / (1 - lost), atoms.posteriors[kept], atoms.symmetric), lost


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
    latest = None

    def enclosures() -> Iterator[tuple[float, float]]:
        nonlocal latest
        for latest in Simulation(first, second, worst_input=True).rounds():
            yield _payoff_gap(first, second, latest), _plan_error(first, second, latest)

    low, high = _narrowest(enclosures(), _ROUNDING)
    if exact and target.symmetric and (optimum := simplex.solve(target, source, latest, _EXACT_OPERATIONS)):
        return optimum.shortfall, optimum.shortfall
    return max(low - _ROUNDING, 0.0), high + _ROUNDING


def _plan_error(target: Atoms, source: Atoms, plan: Plan) -> float:
    """An upper bound on the deficiency: the error of the plan, once no atom of Q is overdrawn."""
    drawn = np.bincount(plan.columns, plan.masses, len(source)) / source.weights
    masses = plan.masses / drawn.clip(1)[plan.columns]
    missing = target.weights[:, None] * checker.features(target)
    np.subtract.at(missing, plan.rows, masses[:, None] * checker.features(source)[plan.columns])
    missing = missing.clip(0)
    return missing.max(axis=1).sum() if target.symmetric else target.q * missing.sum(axis=0).max()


def _payoff_gap(target: Atoms, source: Atoms, plan: Plan) -> float:
    """A lower bound on the deficiency: what Q loses to P in the dual's decision problem (Le Cam)."""
    mean_range = plan.prices.max(axis=0).mean() or 1  # of the payoffs at one input, which Le Cam needs ≤ 1
    payoffs = plan.payoffs(True) if target.symmetric else plan.prices / mean_range
    return float(checker.expectation(target, payoffs) - checker.expectation(source, payoffs))


def deficiency(evaluator: Evaluator, target: Node, source: Node) -> Number:
    if by_structure(evaluator, target, source) is not None:
        return enclosed(evaluator, target.q, Fraction(0), Fraction(0), listed=True)
    if listed := _both_listed(evaluator, target, source):
        return enclosed(evaluator, target.q, *simulation_error(*listed), listed=True)
    enclosures = (
        (float(simulation_error(least, best)[0]), float(simulation_error(most, worst)[1]))
        for (least, most), (worst, best) in brackets(evaluator, target, source)
    )
    return enclosed(evaluator, target.q, *_narrowest(enclosures, 2 * evaluator.settings.tolerance(target.q)))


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
    number = enclosed(evaluator, q, low, high)
    estimated = least_certain([first.method, second.method])
    return number if estimated == "exact" else evolve(number, method=estimated)


def wasserstein(evaluator: Evaluator, first: Node, second: Node) -> Number:
    q = first.q
    if first == second:
        return enclosed(evaluator, q, Fraction(0), Fraction(0), listed=True)
    if listed := _both_listed(evaluator, first, second):
        is_short = len(listed[0]) * len(listed[1]) <= _FEW_PAIRS
        low, high = _squared_distance(*listed, 0 if is_short else evaluator.settings.tolerance(q))
        doubt = _RATIONAL_ROUNDING if listed[0].exact and listed[1].exact else _ROUNDING
        return enclosed(evaluator, q, math.sqrt(max(low - doubt, 0)), math.sqrt(high + doubt), listed=True)
    ordered = any(by_structure(evaluator, *pair) is not None for pair in ((first, second), (second, first)))
    left, right = evaluator.measure("chi2", first), evaluator.measure("chi2", second)
    number = wasserstein_from_spreads(evaluator, left, right, ordered)
    wanted = evaluator.settings.tol or _ROUGH
    if number.error <= wanted:
        return number
    with contextlib.suppress(ComputeError):  # the enclosure so far still holds
        for low, high in _through_bounds(evaluator, (first, second), (left, right), wanted):
            if (number := _within(evaluator, number, low, high, number.method)).error <= wanted:
                break
    if number.error > _FAR_TOO_ROUGH and not evaluator.settings.bounds:
        with contextlib.suppress(ComputeError):
            number = _within(evaluator, number, *_through_samples(evaluator, (first, second), (left, right)))
    return number


def _within(evaluator: Evaluator, distance: Number, low: float, high: float, method: str) -> Number:
    """The distance, once its square is also known to lie between low and high."""
    low = max(math.sqrt(max(low - _ROUNDING, 0)), distance.value - distance.error)
    high = min(math.sqrt(max(high, 0) + _ROUNDING), distance.value + distance.error)
    return evolve(enclosed(evaluator, distance.q, low, high), method=method)


def _through_bounds(
    evaluator: Evaluator, channels: tuple[Node, Node], spreads: tuple[Number, Number], aim: float
) -> Iterator[tuple[float, float]]:
    """W₂² = E‖π‖² + E‖ρ‖² − 2·max E⟨π, ρ⟩, and that maximum grows when either channel is upgraded."""
    least, most = (sum(ends) / channels[0].q for ends in zip(*map(_range, spreads), strict=True))
    for pair in brackets(evaluator, *channels):
        worse, better = (forms.aligned(*side) for side in zip(*pair, strict=True))
        if worse[0].symmetric != better[0].symmetric:
            return
        yield (
            _squared_distance(*better, aim)[0] + least - sum(map(_spread, better)),
            _squared_distance(*worse, aim)[1] + most - sum(map(_spread, worse)),
        )


def _through_samples(
    evaluator: Evaluator, channels: tuple[Node, Node], spreads: tuple[Number, Number]
) -> tuple[float, float, str]:
    """Bounds on W₂² from samples with several seeds. Their scatter counts, and so does their miss in χ²."""
    settings, q, runs = evaluator.settings, channels[0].q, []
    for seed in range(_SEEDS * settings.seed, _SEEDS * (settings.seed + 1)):
        samples = [evaluator.using(seed=seed, tol=None).distribution(channel) for channel in channels]
        first, second = (sample.atoms for sample in samples)
        bounds = _through_pools(first, second, _FINE_POOLS if settings.tol else _POOLS)
        runs.append([*bounds, _spread(first), _spread(second)])
    low, high, *sampled = np.mean(runs, axis=0)
    misses = (abs(own - chi2.value / q) + chi2.error / q for own, chi2 in zip(sampled, spreads, strict=True))
    doubt = _SCATTER * np.ptp(runs, axis=0)[:2].max() + sum(misses)
    methods = [sample.method for sample in samples] + [chi2.method for chi2 in spreads]
    return low - doubt, high + doubt, least_certain(methods)


def _through_pools(first: Atoms, second: Atoms, count: int) -> tuple[float, float]:
    """Bounds on W₂² for long lists. What pooling takes from one law has a variance v, and no mean in a pool.

    So it adds v if the coupling ignores it, and by Cauchy–Schwarz saves at most 2·√(v·the other's variance).
    """
    (left, left_loss), (right, right_loss) = pooled(first, count), pooled(second, count)
    left, right = forms.aligned(left, right)
    low, high = _squared_distance(left, right, _ROUGH)
    losses = left_loss + right_loss
    saved = math.sqrt(left_loss * (_variance(right) + right_loss)) + math.sqrt(right_loss * _variance(left))
    return low + losses - 2 * saved, high + losses


def _variance(atoms: Atoms) -> float:
    return float(atoms.weights @ ((atoms.posteriors - atoms.weights @ atoms.posteriors) ** 2).sum(axis=1))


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
