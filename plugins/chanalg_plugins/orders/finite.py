"""Decide P ≤ Q for two lists of atoms. A verdict is true or false only once the checker has accepted it."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from chanalg.api import Array, Atoms, Verdict
from chanalg_plugins.orders import binary, checker, forms, simplex
from chanalg_plugins.orders.forms import rounded
from chanalg_plugins.orders.program import Plan, Simulation
from chanalg_plugins.orders.repair import Majorizing, Martingale

# Every verdict is checked, so these constants decide only the effort, and how near a tie stays undecided.
_FEW_PAIRS = 100  # a budget: up to here the exact optimum is cheap, and its fractions are short
_SOME_PAIRS = 1000  # a budget: up to here the margin is the best one; above, the first one proved
_EXACT_OPERATIONS = 2e6  # a budget for the simplex method in rationals: some seconds
_FLOAT_TIE_OPERATIONS = 1e5  # a budget: a tie between floats stays a tie, so it earns less effort
_LARGEST_EXACT_INVERSE = 64  # a budget of about a second, which grows as q⁵
_MANY_ATOMS = 80  # a budget, on each side: from here the interior-point method goes first
_ROOMS = (1e-3, 1e-6)  # the room that it asks for: ample first, then the least that it can resolve
_SMALL_SHARE = 1e-4  # a shortfall of this share of the room is left to the repair
_AMPLE_ROOM = 1e-4  # a plan with this much room is repaired at once, before the best is found
_NOISE = 1e-11  # derived: a tenth of the solver's tolerance. A smaller cost, gap or weight counts as 0
_NEAR_TIE = 1e-9  # derived: well above the rounding of a sweep in floats, which is then repeated exactly
_SAME_MEAN = 1e-14  # derived: some tens of roundings
_SHORT_ROWS, _SHORT_DENOMINATOR = 10, 1000  # a witness this small is given in fractions that one can read
_SHORT_ERROR = 1e-6  # the share of the gap by which those may move a payoff
_GAP_BITS, _FLOAT_BITS = 24, 50  # any other is rounded this far below its gap, within a float's digits
_TOO_TIGHT = "the case is tight, or nearly so, and too large to settle in rationals"
_TIGHT_IN_FLOATS = (
    "the channels are not rational, and the case is tight to within rounding or rests on their rarest outputs"
)

_short = np.frompyfunc(lambda x: Fraction(x).limit_denominator(_SHORT_DENOMINATOR), 1, 1)


def decide(
    target: Atoms, source: Atoms, tail: bool = False, zeros: bool = True, refute_only: bool = False
) -> Verdict:
    """Whether target ≤ source. `tail` and `zeros` describe float atoms, as in `forms.enclosure`."""
    target, source = forms.aligned(target, source)
    exact, large = target.exact and source.exact, len(target) * len(source) > _SOME_PAIRS
    tight = Verdict(None, _TOO_TIGHT if exact else _TIGHT_IN_FLOATS, target.q)
    if large and (places := forms.twins(target, source)) is not None:  # the worst case for a linear program
        if not exact:
            return tight
        coupling = list(zip(range(len(target)), places.tolist(), target.weights, strict=True))
        if (verdict := _proof(target, source, coupling, 0.0)) is not None:
            return verdict
    if large and target.q > 2 and (verdict := _by_guessing(target, source)) is not None:
        return verdict
    if large and _is_basis(source) and not tail:
        verdict = _Search(target, source, (target, source)).by_inversion()
        return tight if verdict is None else verdict
    method = _by_sweep if target.q == 2 else _by_program
    rational = None if refute_only and not exact else forms.enclosure(target, source, tail, zeros)
    verdict = method(*rational, (target, source)) if rational else None
    if verdict is None and not exact:
        verdict = method(target, source, (target, source))
    return tight if verdict is None else verdict


def _is_basis(atoms: Atoms) -> bool:
    if atoms.symmetric or len(atoms) != atoms.q or atoms.q == 2:
        return False
    return bool(np.linalg.matrix_rank(atoms.posteriors.astype(float)) == atoms.q)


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


def _by_guessing(target: Atoms, source: Atoms) -> Verdict | None:
    """The simplest witnesses, which need no program: guess the input, or name k inputs that include it."""
    q, floats = target.q, (rounded(target), rounded(source))
    games = np.tri(q, dtype=int)[:-1, None] if target.symmetric else np.eye(q, dtype=int)[None]
    gaps = [checker.expectation(floats[0], game) - checker.expectation(floats[1], game) for game in games]
    best = max(range(len(gaps)), key=gaps.__getitem__)
    return (
        _disproof(target, source, games[best].astype(object) * Fraction(1)) if gaps[best] > _NOISE else None
    )


def _by_sweep(target: Atoms, source: Atoms, given: tuple[Atoms, Atoms]) -> Verdict | None:
    exact = target.exact and source.exact
    advantage, payoffs = binary.tightest(rounded(target), rounded(source))
    if exact and (abs(float(advantage)) < _NEAR_TIE or len(target) + len(source) < _FEW_PAIRS):
        advantage, payoffs = binary.tightest(target, source)
    if advantage < 0:
        return _disproof(*given, payoffs, float(advantage))
    return _proof(target, source, binary.curtain(target, source), float(advantage)) if exact else None


class _Search:
    """Looks for a witness against the `given` channels, or for a coupling of the two that enclose them."""

    def __init__(self, target: Atoms, source: Atoms, given: tuple[Atoms, Atoms]) -> None:
        self.target, self.source, self.given = target, source, given
        self.exact, self.pairs = target.exact and source.exact, len(target) * len(source)
        self.floats = rounded(target), rounded(source)
        # With equal mean posteriors no majorization can be strict, so the sorted ones must form a martingale.
        majorizing = target.symmetric and not _same_mean(*self.floats)
        self.repair = (Majorizing if majorizing else Martingale)(*self.floats)

    def verdict(self) -> Verdict | None:
        large = min(len(self.target), len(self.source)) >= _MANY_ATOMS
        even = min(atoms.weights.min() for atoms in self.floats) > _NOISE  # it overlooks lighter atoms
        verdict = self.by_interior_point() if large and even else None
        return self.by_simplex() if verdict is None else verdict

    def repaired(self, plan: Plan) -> Verdict | None:
        return _proof(
            self.target, self.source, self.repair.coupling(self.target, self.source, plan), plan.room
        )

    def by_inversion(self) -> Verdict | None:
        """If Q's posteriors are a basis, each of P's has one set of coordinates, and they are its shares."""
        target, source = self.floats
        inverse = np.linalg.inv(source.posteriors)
        shares, no_pairs = target.posteriors @ inverse, np.empty(0, int)
        room = float((shares / (source.weights - shares).clip(_NOISE)).min())
        # Minus a coordinate, where that is positive, is a convex function with a mean of 0 under Q.
        payoffs = np.vstack([np.zeros(source.q), -inverse.T])
        payoffs = (payoffs - payoffs.min(axis=0)) / np.ptp(payoffs, axis=0).max()
        plan = Plan(no_pairs, no_pairs, np.empty(0), payoffs, 0, room)
        if room < 0 and (verdict := self.witnessed(plan)) is not None:
            return verdict
        is_clear = checker.spans(target, source, inverse)
        if self.exact and (source.q <= _LARGEST_EXACT_INVERSE or not is_clear):
            verdict = self.repaired(plan)
            return self.by_simplex() if verdict is None else verdict
        if not is_clear:
            return None
        reason = "each posterior of P is a mixture of those of Q, with these shares; they exceed rounding"
        return Verdict(True, reason, source.q, room, {"shares": shares, "P": target, "Q": source})

    def by_interior_point(self) -> Verdict | None:
        from chanalg_plugins.orders import interior

        for room in _ROOMS if self.exact else (0,):
            for plan in interior.plans(*self.floats, self.repair.extra, self.repair.reserve, room):
                verdict = self.witnessed(plan)
                if verdict is None and room and plan.cost < _SMALL_SHARE * room:
                    verdict = self.repaired(plan)
                if verdict is not None:
                    return verdict
                if plan.cost < max(_SMALL_SHARE * room, _NOISE):
                    break
        return None

    def by_simplex(self) -> Verdict | None:
        program, best = Simulation(*self.floats), self.pairs <= _SOME_PAIRS
        plan = verdict = None
        for plan in program.rounds():
            if plan.cost < _NOISE:
                break
            if not best and (verdict := self.witnessed(plan)) is not None:
                return verdict
        feasible, room = plan is not None and plan.cost < _NOISE, 0.0
        verdict = self.witnessed(plan) if plan and not feasible else None
        if verdict is not None or not self.exact:
            return verdict
        if feasible:
            widest = None
            for widest in program.widen(self.repair.extra, self.repair.reserve):
                roomy = not best and widest.room > _AMPLE_ROOM and widest.cost < 0
                if roomy and (verdict := self.repaired(widest)) is not None:
                    return verdict
            if widest and widest.room > _NOISE:
                room, verdict = widest.room, self.repaired(widest)
        exactly = self.in_rationals(plan, room) if verdict is None or self.pairs <= _FEW_PAIRS else None
        return verdict if exactly is None else exactly

    def witnessed(self, plan: Plan) -> Verdict | None:
        """Keep the rows that P uses, and try short fractions for them before long ones."""
        (target, source), payoffs = self.floats, plan.payoffs(self.target.symmetric)
        payoffs = payoffs[np.unique((target.posteriors @ payoffs.T).argmax(axis=1))]
        gap = checker.expectation(target, payoffs) - checker.expectation(source, payoffs)
        if not gap > _NOISE:
            return None
        if len(payoffs) <= _SHORT_ROWS and abs(_short(payoffs) - payoffs).max() < _SHORT_ERROR * gap:
            return _disproof(*self.given, _distinct(_short(payoffs)))
        grid = 2 ** min(_FLOAT_BITS, _GAP_BITS - int(np.log2(float(gap))))
        counts = np.unique(np.rint(payoffs * grid).astype(np.int64), axis=0)
        return _disproof(*self.given, counts.astype(object) * Fraction(1, grid))

    def in_rationals(self, plan: Plan | None, room: float) -> Verdict | None:
        budget = _EXACT_OPERATIONS if self.given == (self.target, self.source) else _FLOAT_TIE_OPERATIONS
        optimum = simplex.solve(self.target, self.source, plan, budget)
        if optimum is None:
            return None
        if not optimum.shortfall:
            return _proof(self.target, self.source, optimum.coupling, room)
        return _disproof(*self.given, _distinct(checker.payoffs(optimum.prices, self.target.symmetric)))


def _by_program(target: Atoms, source: Atoms, given: tuple[Atoms, Atoms]) -> Verdict | None:
    return _Search(target, source, given).verdict()


def _same_mean(target: Atoms, source: Atoms) -> bool:
    left, right = (atoms.weights @ atoms.posteriors for atoms in (target, source))
    return bool(abs(left - right).max() < _SAME_MEAN)


def _distinct(rows: Array) -> Array:
    return np.array(sorted(set(map(tuple, rows))), object)
