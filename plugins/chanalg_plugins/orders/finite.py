"""Decide P ≤ Q for two lists of atoms. A verdict is true or false only once the checker has accepted it."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Verdict
from chanalg_plugins.orders import binary, checker, forms, simplex
from chanalg_plugins.orders.program import Plan, Simulation, rounded
from chanalg_plugins.orders.repair import Majorizing, Martingale

_FEW_PAIRS = 100  # up to here the exact optimum is cheap, and its fractions are short
_SOME_PAIRS = 1000  # up to here the margin is the best one; above, the first one proved
_EXACT_OPERATIONS = 2e6
_NOISE = 1e-11


def decide(
    target: Atoms, source: Atoms, tail: bool = False, zeros: bool = True, refute_only: bool = False
) -> Verdict:
    """Whether target ≤ source. `tail` and `zeros` describe float atoms, as in `forms.enclosure`."""
    target, source = forms.aligned(target, source)
    method = _by_sweep if target.q == 2 else _by_program
    rational = (
        None
        if refute_only and not (target.exact and source.exact)
        else forms.enclosure(target, source, tail, zeros)
    )
    verdict = method(*rational, (target, source)) if rational else None
    if verdict is None and not (target.exact and source.exact):
        verdict = method(target, source, (target, source))
    if verdict is not None:
        return verdict
    if target.exact and source.exact:
        return Verdict(
            None, "the case is tight, or nearly so, and too large to settle in rationals", target.q
        )
    return Verdict(None, "the case is tight to within rounding, and the channels are not rational", target.q)


def _proof(target: Atoms, source: Atoms, coupling: checker.Coupling, margin: float) -> Verdict | None:
    if not checker.couples(target, source, coupling):
        return None
    kind = "majorizes" if target.symmetric else "equals"
    reason = f"under this coupling the mean posterior of Q {kind} each posterior of P; checked in rationals"
    return Verdict(True, reason, target.q, max(0.0, margin), {"coupling": coupling, "P": target, "Q": source})


def _disproof(target: Atoms, source: Atoms, payoffs: Array, margin: float | None = None) -> Verdict | None:
    means = checker.separates(target, source, payoffs)
    if not means:
        return None
    argument = "sorted π" if target.symmetric else "π"
    checked = "checked in rationals" if target.exact and source.exact else "the gap exceeds rounding"
    reason = (
        f"a convex function has a larger mean under P than under Q, which degrading cannot give; {checked}"
    )
    witness = {
        "function": f"the largest ⟨c, {argument}⟩ over the rows c of the payoffs",
        "payoffs": payoffs.tolist(),
        "mean under P": means[0],
        "mean under Q": means[1],
    }
    return Verdict(False, reason, target.q, float(means[1] - means[0]) if margin is None else margin, witness)


def _by_sweep(target: Atoms, source: Atoms, given: tuple[Atoms, Atoms]) -> Verdict | None:
    exact = target.exact and source.exact
    advantage, payoffs = binary.tightest(rounded(target), rounded(source))
    if exact and (abs(advantage) < 1e-9 or len(target) + len(source) < _FEW_PAIRS):
        advantage, payoffs = binary.tightest(target, source)
    if advantage < 0:
        return _disproof(*given, payoffs, float(advantage))
    return _proof(target, source, binary.curtain(target, source), float(advantage)) if exact else None


def _by_program(target: Atoms, source: Atoms, given: tuple[Atoms, Atoms]) -> Verdict | None:
    """Look for a witness against the `given` channels, or a coupling of the two that enclose them."""
    pairs, exact = len(target) * len(source), target.exact and source.exact
    floats = rounded(target), rounded(source)
    program = Simulation(*floats)
    plan = verdict = None
    for plan in program.rounds():
        if plan.cost < _NOISE:
            break
        if pairs > _SOME_PAIRS and (verdict := _witnessed(given, floats, program.payoffs(plan))) is not None:
            return verdict
    if (
        plan
        and plan.cost >= _NOISE
        and (verdict := _witnessed(given, floats, program.payoffs(plan))) is not None
    ):
        return verdict
    if not exact:
        return None
    room = 0.0
    if plan and plan.cost < _NOISE:
        repair = (Majorizing if target.symmetric else Martingale)(*floats)
        widest = None
        for widest in program.widen(repair.extra, repair.reserve):
            if pairs > _SOME_PAIRS and widest.room > 1e-4 and widest.cost < 0:
                break
        room = widest.room if widest else 0.0
        if widest and room > _NOISE:
            verdict = _proof(target, source, repair.coupling(target, source, widest), room)
    if verdict is None or pairs <= _FEW_PAIRS:
        exactly = _by_simplex(target, source, given, plan, room if room > _NOISE else 0.0)
        verdict = verdict if exactly is None else exactly
    return verdict


def _witnessed(given: tuple[Atoms, Atoms], floats: tuple[Atoms, Atoms], payoffs: Array) -> Verdict | None:
    """Keep the rows that P uses, and try short fractions for them before long ones."""
    payoffs = payoffs[np.unique((floats[0].posteriors @ payoffs.T).argmax(axis=1))]
    gap = checker.expectation(floats[0], payoffs) - checker.expectation(floats[1], payoffs)
    if gap < _NOISE:
        return None
    short = np.frompyfunc(lambda x: Fraction(x).limit_denominator(1000), 1, 1)
    grid = 2 ** min(50, 24 - int(np.log2(gap)))
    candidates = [
        np.unique(np.rint(payoffs * grid), axis=0).astype(np.int64).astype(object) * Fraction(1, grid)
    ]
    if len(payoffs) <= 10 and abs(short(payoffs) - payoffs).max() < 1e-6 * gap:
        candidates.insert(0, short(np.unique(short(payoffs).astype(float), axis=0)))
    verdicts = (_disproof(*given, candidate) for candidate in candidates)
    return next((verdict for verdict in verdicts if verdict is not None), None)


def _by_simplex(
    target: Atoms, source: Atoms, given: tuple[Atoms, Atoms], plan: Plan | None, room: float
) -> Verdict | None:
    optimum = simplex.solve(
        target, source, plan, _EXACT_OPERATIONS / (1 if target is given[0] and source is given[1] else 10)
    )
    if optimum is None:
        return None
    if not optimum.shortfall:
        return _proof(target, source, optimum.coupling, room)
    payoffs = checker.payoffs(optimum.prices, target.symmetric)
    return _disproof(*given, np.array(sorted(set(map(tuple, payoffs))), object))
