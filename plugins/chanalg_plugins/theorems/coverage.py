"""The paper's conditions for uniqueness: Theorem 1, (33) to (35), and the sharper (95) and (96)."""

from __future__ import annotations

import math
import sys
from typing import NamedTuple

from chanalg.api import ArgumentError, Evaluator, Node, Real, Table, Verdict
from chanalg_plugins.theorems.constants import HIGH, LOW, supremum
from chanalg_plugins.theorems.model import Model, known

PROVED = "proved with the paper's bounds"
NUMERICAL = "holds with the numerical constants"
UNCOVERED = "not covered"
_NUMBERS = (1, 33, 34, 35, 95, 96)
_ROUNDING = 1e-12  # budget: of a margin that is a float
_THEOREM_1_CONSTANT = 56  # from the theorem's proof


class Condition(NamedTuple):
    """It is met when its margin is positive: 1 minus its left side, or dλ² − 1 where it needs more signal."""

    number: int
    name: str
    statement: str
    proved: Real
    numerical: Real
    doubt: float = 0  # the relative error of the left side
    survey_only: bool = False  # it gives boundary irrelevance for this survey, and no stability

    def margin(self, numerical: bool) -> Real:
        return self.numerical if numerical else self.proved

    def met(self, numerical: bool) -> bool | None:
        margin = self.margin(numerical)
        doubt = self.doubt + _ROUNDING if isinstance(margin, float) else 0
        return None if doubt and abs(float(margin)) <= doubt else margin > 0

    @property
    def status(self) -> str:
        return PROVED if self.met(False) else NUMERICAL if self.met(True) else UNCOVERED


def _sharper_factor(model: Model) -> float:
    """What stands for exp(−c^H·(dλ² − 1)/2) in (95) and (96)."""
    d, bound = float(model.offspring.mean), min(float(model.majority_bound()), 1)
    if model.tree == "regular":
        return math.exp(math.log1p(-bound) * (d - 1) / 2) if bound < 1 else 0.0
    return math.exp(-d * bound / (1 + math.sqrt(1 - bound)))


def obstacle(model: Model) -> str | None:
    if not model.tree:
        return f"the paper treats regular and Poisson trees only, not {model.offspring}"
    return None if model.survey.symmetric else "the paper treats symmetric surveys only"


def listing(evaluator: Evaluator, model: Model) -> list[Condition]:
    q, snr, strength = model.q, model.snr, model.strength
    high_threshold = 1 + _THEOREM_1_CONSTANT * max(float(strength), 1 / q) * math.log(q)
    low, high = 1 - snr * q**2, snr / high_threshold - 1
    found = [
        Condition(1, "Theorem 1, low", "dλ²·q² < 1", low, low),
        Condition(1, "Theorem 1, high", "dλ² > 1 + 56·max(λ, 1/q)·log q", high, high),
        Condition(33, "(33)", "dλ²·C^L < 1", low, 1 - snr * supremum(LOW, q, strength)[0]),
    ]
    plain = math.exp(-model.majority_constant() * (snr - 1) / 2) if snr > 1 else 1.0
    sharp = _sharper_factor(model) if snr > 1 else 1.0
    sharper = 95 if model.tree == "regular" else 96

    def add(number: int, name: str, statement: str, factor: float, doubt: float = 0, **traits: bool) -> None:
        sides = (
            float(snr) * factor * constant for constant in (q**HIGH.power, supremum(HIGH, q, strength)[0])
        )
        proved, numerical = [min(snr - 1, 1 - side) if side < 1 or snr > 1 else snr - 1 for side in sides]
        found.append(Condition(number, name, f"dλ² > 1 and {statement}", proved, numerical, doubt, **traits))

    add(34, "(34)", "dλ²·exp(−c^H(dλ²−1)/2)·C^H < 1", plain)
    add(sharper, f"({sharper})", f"(34) with the {model.tree} tree's own factor", sharp)
    if model.surveyed:
        z = evaluator.using(prior=None).measure("Z", model.survey)
        doubt = z.error / max(z.value, sys.float_info.min)
        add(35, "(35)", "the left side of (34) times Z(W) < 1", plain * z.value, doubt, survey_only=True)
        statement = f"the left side of ({sharper}) times Z(W) < 1"
        add(sharper, f"({sharper}) with W", statement, sharp * z.value, doubt, survey_only=True)
    return found


def table(evaluator: Evaluator, f: Node) -> Table:
    model = Model.of(f)
    q, columns = model.q, ("condition", "statement", "status", "margin, paper's bounds", "margin, numerical")
    title = f"The paper's conditions at λ = {float(model.strength):.6g}, offspring {model.offspring}"
    notes = [f"dλ² = {float(model.snr):.6g}"]
    if reason := obstacle(model):
        return Table(title, columns, (("all", reason, UNCOVERED, None, None),), q, tuple(notes))
    found = listing(evaluator, model)
    rows = tuple(
        (c.name, c.statement, c.status, *(round(float(margin), 12) for margin in (c.proved, c.numerical)))
        for c in found
    )
    for name, constant in {"C^L": LOW, "C^H": HIGH}.items():
        value = float(supremum(constant, q, model.strength)[0])
        notes.append(
            f"{name} = {value:.8g} numerically, and at most {q**constant.power:.6g} by {constant.source}"
        )
    if model.snr > 1:
        notes.append(f"c^H = {float(model.majority_constant()):.8g}")
        notes.append(f"Proposition 30: chi2((fix(f) ∘ Potts(λ))^R) ≥ {float(model.majority_bound()):.8g}")
    notes.append(_conclusion(found))
    return Table(title, columns, rows, q, tuple(notes))


def _conclusion(found: list[Condition]) -> str:
    def best(conditions: list[Condition]) -> str:
        return min((condition.status for condition in conditions), key=(PROVED, NUMERICAL, UNCOVERED).index)

    general = best([condition for condition in found if not condition.survey_only])
    text = f"Boundary irrelevance for every survey, and stability: {general}."
    if best(found) != general:
        text += f" Boundary irrelevance for this survey: {best(found)}."
    return text + (" The conditions are sufficient, not necessary." if general == UNCOVERED else "")


def verdict(evaluator: Evaluator, f: Node, number: int, numerical: bool) -> Verdict:
    if number and number not in _NUMBERS:
        raise ArgumentError(f"the conditions are numbered {', '.join(map(str, _NUMBERS))}, not {number}", 1)
    model = Model.of(f)
    if reason := obstacle(model):
        return Verdict(False, f"{UNCOVERED}: {reason}", model.q)
    wanted = 34 if number == 35 and not model.surveyed else number  # Z(Trivial) = 1
    found = [condition for condition in listing(evaluator, model) if wanted in (0, condition.number)]
    if not found:
        return Verdict(False, f"{UNCOVERED}: ({number}) is not for a {model.tree} tree", model.q)
    best = max(found, key=lambda condition: (bool(condition.met(numerical)), condition.margin(numerical)))
    value = best.met(numerical)
    basis = "with the numerical constants" if numerical else "with the paper's bounds"
    outcome = {True: "is met", False: "is not met", None: "is too close to call"}[value]
    reason = f"{best.name}, {best.statement}, {outcome} {basis}"
    if value is False:
        reason = f"{UNCOVERED}: {reason}" if number else f"{UNCOVERED}: no condition is met {basis}"
    return Verdict(value, reason, model.q, float(best.margin(numerical)), {"dλ²": known(model.snr, model.q)})
