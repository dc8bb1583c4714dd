"""Transitions of models with priors, factors and systems, against Maxwell's rule and density evolution."""

from fractions import Fraction

import numpy as np
from oracles import phases
from oracles.estimates import Estimate, Unsettled, spell
from oracles.laws import Binomial, Count, Listed

from cases.draws import short
from cases.judging import Case, Finding, Question, Status, compare, near, worst

WIDEST = 1e-5  # relative
APART = 3e-3  # the least relative distance between two transitions of a case


def _parity_look(draw, arities):
    def parity(arity, variable):
        return draw.choice([f"({variable}^⊗{arity - 1} ∘ XOR({arity}))", f"{variable}^⊞{arity - 1}"])

    def look(variable):
        return " + ".join(f"{spell(chance)}·{parity(arity, variable)}" for arity, chance in arities.items())

    return look


def _as_map_or_system(draw, body):
    """The map M ↦ body(M), or the same model with its vertices sorted at random into two kinds."""
    mixed = body("(0.3·A + 0.7·B)")
    return body("M") if draw.chance(0.75) else f"((A, B) ↦ ({mixed}, {mixed}))"


def _question(draw, q, f, low, high, expected):
    """`expected` gives the places of the turning points, Kesten–Stigum points and crossings, by name."""
    places = sorted([low, high, *(x for name in expected for x in expected[name])])
    if min(np.diff(places) / places[1:]) < APART:
        raise Unsettled("two transitions nearly meet")
    arguments = f"(x ↦ {f}, {spell(low)}, {spell(high)})"

    def truth(x):
        return Estimate(float(x), phases.PARITY_ERROR * float(x))

    def expect(question, table):
        rows = sorted((x, name) for name in expected for x in expected[name] if low < x < high)
        if [name for _, name in rows] != list(table["transition"]):
            return Finding(Status.WRONG, f"gave {table.rows} for {rows}")
        found = zip(rows, table["x"], strict=True)
        return worst(compare(number, truth(x), WIDEST * x) for (x, _), number in found)

    if draw.chance(0.5):
        return Case(Question("transitions" + arguments, q), expect)
    [x] = expected["condensation"]
    return Case(Question("condensation" + arguments, q), near(truth(x), WIDEST * x))


def _arities(draw):
    first, second = draw.sample(range(2, 8), 2)
    share = draw.between(0.1, 0.9, 1)
    return {first: share, second: 1 - share} if draw.chance(0.5) else {max(first, 3): Fraction(1)}


def parity_degrees(draw):
    """Random parity constraints of mixed arities, with or without a survey, as their mean number grows."""
    q, arities = draw.weighted({2: 5, 3: 1}), _arities(draw)
    erased = draw.choice([Fraction(1), 1 - draw.scale(1e-3, 0.2)])
    model = phases.Parities(arities, lambda x, solved: float(erased) * np.exp(-x * solved))
    turns = model.turning_points(lambda p, solved: np.log(float(erased) / (1 - p)) / solved)
    critical = [float(1 / arities[2])] if erased == 1 and 2 in arities else []
    if not turns:
        raise Unsettled("the transition is continuous, or there is none")
    last = turns[1] if len(turns) > 1 else min([*critical, 3 * turns[0]])
    crossing = model.crossing(turns[0] * (1 + APART), last * (1 - APART))
    if critical and crossing > critical[0]:
        raise Unsettled("Trivial is not one of the two phases")
    look = _parity_look(draw, arities)
    f = _as_map_or_system(draw, lambda variable: f"({look(variable)})^★Pois(x) ★ EC({spell(erased)})")
    low, high = short(turns[0] * draw.uniform(0.1, 0.95)), short(crossing * draw.uniform(1.02, 1.6))
    expected = {"turning point": turns, "Kesten–Stigum": critical, "condensation": [crossing]}
    return _question(draw, q, f, low, high, expected)


def parity_surveys(draw):
    """Codes with regular, binomial or listed degrees, as more of their symbols are erased."""
    arities, share = _arities(draw), draw.between(0.1, 0.9, 1)
    law = draw.choice(
        [
            Count(draw.randint(2, 4)),
            Binomial(draw.randint(3, 6), draw.between(0.5, 0.9, 1)),
            Listed((0, 0, share, 0, 0, 1 - share)),
        ]
    )

    def unsolved(solved):
        return law.generating(np.asarray(1 - solved, float))

    model = phases.Parities(arities, lambda x, solved: x * unsolved(solved))
    turns = [x for x in model.turning_points(lambda p, solved: (1 - p) / unsolved(solved)) if x < 0.97]
    if not turns:
        raise Unsettled("no limit jumps")
    crossing = model.crossing(turns[0] * (1 + APART), min([*turns[1:], 0.97]) * (1 - APART))
    look = _parity_look(draw, arities)
    f = _as_map_or_system(draw, lambda variable: f"({look(variable)})^★{law} ★ EC(x)")
    low, high = (
        short(turns[0] * draw.uniform(0.3, 0.95)),
        short(min(crossing * draw.uniform(1.02, 1.4), 0.99)),
    )
    return _question(draw, 2, f, low, high, {"turning point": turns, "condensation": [crossing]})


def unequal_groups(draw):
    """Two groups, of which one is small, with equal or nearly equal degrees. Their Bethe values must tie."""
    small, strength = draw.scale(0.01, 0.1), draw.between(0.03, 0.3, 2)
    sizes, surplus = [small, 1 - small], draw.choice([0, draw.scale(1e-4, 3e-3, 1)]) * strength
    inside = [1 + strength * (1 - size) / size for size in sizes]
    shape = [[inside[0] + surplus / small, 1 - strength], [1 - strength, inside[1]]]

    def gap(degree):
        (top, strong), (bottom, weak) = (
            phases.two_groups(sizes, float(degree) * np.array(shape, float), start)
            for start in (np.eye(2), np.array([[1 + 1e-4, 1 - 1e-4], [1 - 1e-4, 1 + 1e-4]]) / 2)
        )
        if strong.value - weak.value < 1e-3:
            return None
        return Estimate(top.value - bottom.value, top.error + bottom.error)

    def expect(question, found):
        nudge = 1e-4 * found.value
        before, here, after = (gap(found.value + side * nudge) for side in (-1, 0, 1))
        if None in (before, here, after):
            return Finding(Status.WRONG, f"gave {found.value!r}, where there is only one limit")
        slope = (after.value - before.value) / (2 * nudge)
        truth = Estimate(found.value - here.value / slope, 2 * here.error / slope)
        return compare(found, truth, WIDEST * found.value)

    rows = ", ".join(f"[{', '.join(f'x·{spell(entry)}' for entry in row)}]" for row in shape)
    low, high = (short(factor / strength**2) for factor in (draw.scale(0.01, 0.1), draw.uniform(1.02, 3)))
    text = f"condensation(x ↦ SBM([{rows}]), {spell(low)}, {spell(high)})"
    return Case(Question(f"prior = [{spell(small)}, {spell(1 - small)}]; {text}", 2), expect)
