"""Questions that must have one answer, however they are put. They need no oracle, so they reach any model."""

import math
from fractions import Fraction
from typing import NamedTuple

from oracles import matrices
from oracles.estimates import Estimate, precise, spell
from oracles.laws import Law

from cases import finite
from cases.draws import BOUNDED_MEASURES, biased_kernel, short, spell_matrix
from cases.judging import Case, Finding, Question, Status, compare, near, same_as, worst
from cases.transitions import equivalent_map, rewritten, threshold_widest

ALPHABETS = {2: 8, 3: 8, 4: 1.5, 5: 0.3, 7: 0.3}
# BP(λ, Pois(d)) at these q and λ has a discontinuous transition, at a dλ² between 0.6 and 1.
DISCONTINUOUS = {
    (4, Fraction(-1, 3)): 2,
    (4, Fraction(-3, 10)): 1,
    (7, Fraction(3, 10)): 1,
    (6, Fraction(-1, 5)): 1,
}
SHORTEST_GAP = 0.05  # a budget: with |dλ² − 1| above this, 3,000 steps reach the limit


class Model(NamedTuple):
    """M ↦ (M ∘ kernel)^★law ★ survey, from a start whose iterates are monotone."""

    q: int
    kernel: str
    law: Law
    survey: str
    start: str

    @property
    def map(self):
        return f"((M ∘ {self.kernel})^★{self.law} ★ {self.survey})"

    @property
    def limit(self):
        return f"fix({self.map}, start={self.start})"


def _model(draw, nearest=1e-3, symmetric=False):
    q = draw.weighted(ALPHABETS)
    strength = draw.strength(q)
    kernel = f"Potts({spell(strength)})"
    if q == 2 and strength > 0 and not symmetric and draw.chance(0.3):
        kernel = spell_matrix(biased_kernel(draw.scale(0.02, 0.5), strength))
    law = draw.law(draw.ratio(nearest if q <= 3 else max(nearest, 0.03)) / strength**2)
    if draw.chance(0.5):
        return Model(q, kernel, law, "Trivial", "Id")
    return Model(q, kernel, law, finite.leaf(draw, q).text, draw.choice(["Id", "Trivial"]))


def _same_channel(draw, q, one, other):
    name = draw.weighted({"C": 3, "chi2": 2, "Z": 3, "Pe": 1})
    return Case(Question(f"{name}({one})", q, draw.options(q, sampled=0.02)), same_as(f"{name}({other})"))


def same_limits(draw):
    """f, f∘f, damped forms of f and its conjugate have one limit."""
    model = _model(draw)
    f, weight = model.map, draw.choice([Fraction(1, 2), draw.between(0.05, 0.95, 2)])
    if draw.chance(0.25):
        conjugate = f"(M^★{model.law} ★ {model.survey}) ∘ {model.kernel}"
        return _same_channel(
            draw, model.q, f"fix({conjugate}, start={model.start})", f"{model.limit} ∘ {model.kernel}"
        )
    forms = [
        f"{f}({f})",
        f"iterate({f}, {draw.randint(2, 3)}, start=M)",
        f"{spell(weight)}·M + {spell(1 - weight)}·{f}",
        f"{spell(weight)}·{f} + {spell(1 - weight)}·{f}({f})",
    ]
    return _same_channel(draw, model.q, f"fix({draw.choice(forms)}, start={model.start})", model.limit)


def tied_starts(draw):
    """Two inputs that a start cannot tell apart stay tied, however the steps are grouped."""
    strength = draw.between(0.4, 0.9, 2)
    f = f"BP({spell(strength)}, {draw.law(draw.between(1.1, 2.5) / strength**2)})"
    lean = draw.choice([0, draw.between(0.1, 0.6, 1)])
    rows = [[1, 0], [lean, 1 - lean], [lean, 1 - lean]]
    draw.shuffle(rows)
    start, twice = f"start={spell_matrix(rows)}", draw.choice([f"{f}({f})", f"iterate({f}, 2, start=M)"])
    grouped = draw.choice([f"fix({twice}, {start})", f"iterate({twice}, 2000, {start})"])
    name = draw.choice(["C", "chi2"])
    return Case(Question(f"{name}({grouped})", 3), same_as(f"{name}(fix({f}, {start}))"))


def damped_constants(draw):
    """M ↦ w·M + (1 − w)·X tends to X, which brute force gives."""
    q = draw.weighted({2: 5, 3: 4, 4: 0.5})
    target = finite.expression(draw, q, draw.randint(0, 3), asymmetric=q == 2 and draw.chance(0.3))
    name = draw.choice([*BOUNDED_MEASURES, "Z", "Z"])  # √π is slow to converge beside a zero
    weight = draw.choice([Fraction(1, 2), draw.between(0.05, 0.99, 2)])
    f = f"{spell(weight)}·M + {spell(1 - weight)}·{target.text}"
    question = Question(f"{name}(fix({f}, start={draw.choice(['Id', 'Trivial', 'Trivial'])}))", q)
    return Case(question, near(matrices.measures(target.matrix)[name]))


def long_iterates(draw):
    """`fix` is where a long `iterate` ends."""
    model = _model(draw, nearest=SHORTEST_GAP)
    iterate = f"iterate({model.map}, {int(draw.scale(3000, 1e6))}, start={model.start})"
    return _same_channel(draw, model.q, iterate, model.limit)


def fixed_point_equations(draw):
    """At a limit F, with N = F ∘ kernel, SKL(F) = d·SKL(N) + SKL(survey) and Z(F) = E Z(N)^b·Z(survey)."""
    model = _model(draw, symmetric=True)
    name = draw.choice(["SKL", "Z"])

    def expect(question, found):
        look, survey = (question.about(f"{name}({part})").ask() for part in parts)

        def combined(side):
            one, other = (max(number.value + side * number.error, 0) for number in (look, survey))
            if name == "SKL":
                return float(model.law.mean) * one + other
            return float(model.law.generating(precise(min(one, 1)))) * other

        low, high = combined(-1), combined(1)
        truth = Estimate(high) if low == high else Estimate((low + high) / 2, (high - low) / 2 + 1e-15 * high)
        return compare(found, truth, question.widest * max(1, low))

    parts = f"{model.limit} ∘ {model.kernel}", model.survey
    return Case(Question(f"{name}({model.limit})", model.q), expect)


def _transition(draw):
    """The q, kernel and Kesten–Stigum degree of a model whose threshold no closed form gives."""
    if draw.chance(0.12):
        q, strength = draw.weighted(DISCONTINUOUS)
        return q, f"Potts({spell(strength)})", 1 / strength**2
    strength = draw.scale(0.01, 0.8)
    return 2, spell_matrix(biased_kernel(draw.scale(0.01, 0.3), strength)), 1 / strength**2


def _range(draw, critical):
    return short(critical * draw.scale(1e-3, 0.1)), short(critical * draw.scale(1.02, 100, 3))


def _threshold(f, low, high):
    return f"threshold(x ↦ {f}, {spell(low)}, {spell(high)})"


def same_thresholds(draw):
    """A threshold depends neither on the form of the map nor on the range."""
    q, kernel, critical = _transition(draw)
    one = _threshold(equivalent_map(draw, kernel, "Pois(x)"), *_range(draw, critical))
    other = _threshold(f"(M ∘ {kernel})^★Pois(x)", *_range(draw, critical))
    return Case(Question(one, q), same_as(other, threshold_widest(q, critical)))


def rewritten_parameters(draw):
    """A threshold in x is the same point as the threshold in the degree that x sets."""
    q, kernel, critical = _transition(draw)
    ends = _range(draw, critical)
    degree, rewritten_ends, inverse = rewritten(draw, *ends)

    def expect(question, found):
        plain = question.about(_threshold(f"(M ∘ {kernel})^★Pois(x)", *ends)).ask()

        def moved(change):
            return float(abs(inverse(precise(plain.value - change)) - inverse(precise(plain.value))))

        truth = Estimate(float(inverse(precise(plain.value))), moved(plain.error))
        return compare(found, truth, moved(threshold_widest(q, plain.value)))

    return Case(Question(_threshold(f"(M ∘ {kernel})^★Pois({degree})", *rewritten_ends), q), expect)


def limits_beside_thresholds(draw):
    """The limit from Id is Trivial just below the threshold, and not just above it."""
    q, kernel, critical = _transition(draw)
    offset = float(draw.scale(1e-4 if q <= 5 else 5e-3, 2e-2))

    def expect(question, found):
        for side in (-1, 1):
            degree = spell(short(found.value * (1 + side * offset) + side * found.error, 10))
            text = f"chi2(fix((M ∘ {kernel})^★Pois({degree})))"
            limit = question.about(text).ask()
            if (limit.value > limit.error) != (side > 0):
                return Finding(
                    Status.WRONG, f"gave {found.value}, but {text} is {limit.value} ± {limit.error}"
                )
        return Finding(Status.RIGHT)

    return Case(Question(_threshold(f"(M ∘ {kernel})^★Pois(x)", *_range(draw, critical)), q), expect)


def broken_inequalities(q, measures):
    """The inequalities between one symmetric channel's measures that fail by more than the errors."""
    low = {name: max(number.value - number.error, 0) for name, number in measures.items()}
    high = {name: number.value + number.error for name, number in measures.items()}
    high.setdefault("SKL", math.inf)  # a report leaves it out where floats cannot hold it
    most_wrong = min(high["Pe"], 1 - 1 / q)
    entropy = -sum(p * math.log(p) for p in (most_wrong, 1 - most_wrong) if p > 0)
    each_wrong = most_wrong / (q - 1)
    smaller_and_larger = {
        "C ≤ log(1 + chi2)": (low["C"], math.log1p(high["chi2"])),
        "C ≤ SKL": (low["C"], high["SKL"]),
        "C ≤ log(q·(1 − Pe))": (low["C"], math.log(q * (1 - low["Pe"]))),
        "Fano's": (math.log(q) - entropy - most_wrong * math.log(q - 1), high["C"]),
        "(1 − Pe)² ≤ E Σπ²": ((1 - most_wrong) ** 2, (1 + high["chi2"]) / q),
        "E Σπ² ≤ 1 − Pe": ((1 + low["chi2"]) / q, 1 - low["Pe"]),
        "the union bound": (low["Pe"], (q - 1) * high["Z"] / 2),
        "Z ≤ that of Potts": (low["Z"], 2 * math.sqrt((1 - most_wrong) * each_wrong) + (q - 2) * each_wrong),
        "exp(−D/2) ≤ Z": (math.exp(-high["SKL"] * q / (q - 1) / 2), high["Z"]),
    }
    return [name for name, (smaller, larger) in smaller_and_larger.items() if smaller > larger + 1e-14]


def reports(draw):
    """The measures of one report fit one channel, and each is what it would be alone, in either unit."""
    model = _model(draw, symmetric=True)
    name, bits = draw.choice(["C", "chi2", "Z", "SKL"]), draw.chance(0.3)

    def expect(question, report):
        if name not in report.measures:
            return Finding(Status.REFUSED, f"the report has no {name}")
        alone = Question(f"{name}({model.limit})", model.q, {"bits": True} if bits else {}).ask()
        unit = math.log(2) if bits and name in ("C", "SKL") else 1
        findings = [compare(report[name], Estimate(alone.value * unit, alone.error * unit))]
        if broken := broken_inequalities(model.q, report.measures):
            findings.append(Finding(Status.WRONG, f"{broken} fail for {dict(report.measures)}"))
        return worst(findings)

    return Case(Question(model.limit, model.q), expect)
