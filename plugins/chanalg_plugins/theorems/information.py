"""The mutual information of the block model: Theorem 3's integral over erasure surveys."""

from __future__ import annotations

from fractions import Fraction

from attrs import evolve

from chanalg.api import (
    ArgumentError,
    Evaluator,
    Node,
    NotConverged,
    Number,
    Real,
    Unsupported,
    build,
    least_certain,
    progress,
)
from chanalg.api.engines import Estimate
from chanalg_plugins.calculus.quadrature import Span, integrate
from chanalg_plugins.channels import potts
from chanalg_plugins.offspring import poisson
from chanalg_plugins.theorems import coexistence, coverage
from chanalg_plugins.theorems.model import Model
from chanalg_plugins.theorems.surveys import ERASURE, with_survey
from chanalg_plugins.thresholds import bethe

_BUDGETS = {2: 200, 3: 150, 4: 45}  # fixed points for one integral, by q
_BRACKET_TOLERANCE = 3e-4  # more digits would be lost in the width of the bracket
_CRITICAL_STEP, _CRITICAL_SHARE = 1e-6, 0.02  # a budget: so far past a critical point, iteration settles
_SMALL_BUDGET, _INSISTENT_BUDGET = 20, 400


def from_rates(q: int, inside: Real, across: Real) -> tuple[Real, Real]:
    """λ and d for the edge probabilities a/n and b/n."""
    for position, rate in enumerate((inside, across)):
        if rate < 0:
            raise ArgumentError(f"{'ab'[position]} must be 0 or more, not {build.spell(rate)}", position)
    total = inside + (q - 1) * across
    return (inside - across) / total if total else Fraction(0), total / q


class _Branch:
    """h(s) = C(f(M_s)), where M_s is the limit of f ★ EC(1 − s) from one start. The root has no survey."""

    def __init__(self, evaluator: Evaluator, f: Node, start: Node, tolerance: float) -> None:
        self.evaluator, self.f, self.start, self.tolerance = evaluator, f, start, tolerance
        self.values: dict[float, Number] = {}

    def __call__(self, revealed: float, weight: float = 1) -> Estimate:
        start = self.start
        if not revealed and start == build.trivial(self.f.q):  # Trivial is stuck, so h(0+) is a weak start's
            if Model.of(self.f).snr <= 1:
                return Estimate(0, 0)
            start = self.evaluator.weak_start(self.f)
        progress.report(f"the integrand at ε = {1 - revealed:.6g}")
        surveyed = with_survey(self.f, lambda variable: ERASURE.channel(variable.q, 1 - Fraction(revealed)))
        root = build.apply(self.f, build.fix(surveyed, start))
        try:
            self.values[revealed] = number = self.evaluator.measure("C", root, self.tolerance)
        except NotConverged:  # at a critical point; h is monotone, so its neighbours enclose it
            least = max((n.value - n.error for s, n in self.values.items() if s < revealed), default=0)
            most = sum(self(min(revealed * (1 + _CRITICAL_SHARE) + _CRITICAL_STEP, 1)))
            return Estimate((least + most) / 2, (most - least) / 2)
        return Estimate(number.value, number.error)

    def integral(self) -> Number:
        """On the Kesten–Stigum line, h leaves s = 0 as a square root."""
        q, settings = self.f.q, self.evaluator.settings
        budget = _INSISTENT_BUDGET if settings.tol else _BUDGETS.get(q, _SMALL_BUDGET)
        value, error = integrate(self, [Span(0, 1, fold=0)], lambda size: 2 * self.tolerance, budget)
        method = least_certain(number.method for number in self.values.values())
        return Number(value, error, method, q, "nats")


def _hypothesis(evaluator: Evaluator, model: Model) -> tuple[bool, str]:
    conditions = [
        condition for condition in coverage.listing(evaluator, model) if condition.number in (33, 34)
    ]
    best = max(conditions, key=lambda condition: condition.numerical)
    if best.status == coverage.UNCOVERED:
        return False, f"{coverage.UNCOVERED}: neither (33) nor (34) holds"
    return True, f"{best.name}, {best.status}"


def sbm_information(evaluator: Evaluator, q: int, strength: Real, degree: Real) -> Number:
    if strength > 1:
        raise ArgumentError(
            f"λ must be at most 1, not {build.spell(strength)}",
            hint="for the rates a and b, use sbm_information_ab(a, b)",
        )
    if degree < 0:
        raise ArgumentError(f"the mean degree must be 0 or more, not {build.spell(degree)}", 1)
    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound sbm_information")
    evaluator = evaluator.using(prior=None)  # its communities are equal
    edge = build.call(potts, q, strength)
    model = Model(q, strength, poisson.function(degree), build.trivial(q))
    f = build.map_of(q, lambda channel: build.power(build.compose(channel, edge), model.offspring))
    covered, hypothesis = _hypothesis(evaluator, model)
    details: dict[str, object] = {"λ": strength, "d": degree, "Theorem 3's hypothesis": hypothesis}
    if not model.snr:
        return Number(0, 0, "exact", q, "nats", Fraction(0), details=details)
    tolerance = evaluator.settings.tolerance(q) / 2
    weak = _Branch(evaluator, f, build.trivial(q), tolerance)
    if covered:
        return evolve(weak.integral(), details=details)

    witness, doubt, _ = coexistence.find(evaluator, f, [ERASURE])
    if not witness and not doubt:
        agreement = "they agree under every erasure survey, so the formula holds numerically"
        return evolve(weak.integral(), details=details | {"the two starts": agreement})
    rougher = max(tolerance, _BRACKET_TOLERANCE) if witness and not evaluator.settings.tol else tolerance
    lower = _Branch(evaluator, f, build.trivial(q), rougher).integral()
    upper = _Branch(evaluator, f, build.identity(q), rougher).integral()
    finding = f"they differ under {witness}" if witness else "they may differ"
    details |= {
        "the two starts": f"{finding}, so the two integrals only bracket the answer",
        "integral from Trivial": lower,
        "integral from Id": upper,
        "Bethe value (the physicists' prediction)": _prediction(evaluator, f, model, tolerance),
    }
    least, most = lower.value - lower.error, upper.value + upper.error
    return Number((least + most) / 2, abs(most - least) / 2, upper.method, q, "nats", details=details)


def _prediction(evaluator: Evaluator, f: Node, model: Model, tolerance: float) -> Number:
    """(d/2)·C(Potts(λ)) − max Φ over the fixed points."""
    limits = (build.fix(f, start) for start in (build.identity(f.q), evaluator.weak_start(f)))
    energy = max((bethe.value(evaluator, f, limit, tolerance) for limit in limits), key=float)
    edge = evaluator.measure("C", build.potts(f.q, model.strength))
    return bethe.weighted_sum([(float(model.offspring.mean) / 2, edge), (-1, energy)])
