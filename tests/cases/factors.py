"""Factors and unequal degrees, against brute force, scalar recursions and density evolution."""

import math
from fractions import Fraction

import numpy as np
from oracles import binary, erasure, factors, matrices
from oracles.estimates import Estimate, Unsettled, precise, spell
from oracles.laws import Count

from cases.draws import BOUNDED_MEASURES, FORCED, MEASURES, short, spell_matrix
from cases.judging import Case, Question, near

MOST_OUTPUTS = 200_000  # a budget, for brute force
USELESS = 1e-6  # an oracle with a larger error judges nothing


def _strength(draw, q, arity):
    least = Fraction(-1, q ** (arity - 1) - 1)
    return draw.weighted(
        {
            draw.between(0.05, 0.9, 2): 5,
            least * draw.between(0.2, 0.95, 2): 2,
            least: 3,
            1 - draw.scale(1e-4, 0.05, 1): 1,
            draw.scale(1e-4, 0.05): 1,
        }
    )


def _spell_agreement(q, arity, strength):
    is_least = strength * (1 - q ** (arity - 1)) == 1
    return f"NAE({arity})" if is_least else f"HyperPotts({arity}, {spell(strength)})"


def _table(draw, sizes, entries):
    """Often one that depends only on how many variables have each value."""
    by_count, table = draw.chance(0.4), np.empty(sizes, int)
    drawn = {}
    for values in np.ndindex(*sizes):
        table[values] = drawn.setdefault(tuple(sorted(values)) if by_count else values, draw.choice(entries))
    if not table.reshape(sizes[0], -1).any(axis=1).all():
        raise Unsettled("an input has no tuple")
    return f"Factor({table.tolist()})", table


def _factor(draw, q, arity):
    kind = draw.weighted({"agreement": 4, "sum": 2, "table": 4})
    if kind == "agreement":
        strength = _strength(draw, q, arity)
        return _spell_agreement(q, arity, strength), factors.hyper_potts(q, arity, strength)
    if kind == "sum":
        return f"XOR({arity})", factors.xor(q, arity)
    sizes = [q, *(draw.choice([q, q, q, 2, 3]) for _ in range(arity - 1))]
    return _table(draw, sizes, draw.choice([[0, 1, 1, 2], [1, 2, 3], [0, 1, 5, 100]]))


def _look(draw, q):
    """A channel that fixes its own alphabet. Under ★ it reaches a factor through the nodes."""
    kind = draw.weighted({"matrix": 3, "potts": 3, "erasure": 1})
    if kind == "matrix":
        rows = [draw.distribution(3 if q == 2 else 2) for _ in range(q)]
        text, matrix = spell_matrix(rows), matrices.matrix(rows)
    elif kind == "potts":
        strength = draw.strength(q)
        rows = [[(1 - strength) / q + strength * (x == y) for y in range(q)] for x in range(q)]
        text, matrix = spell_matrix(rows), matrices.potts(q, strength)
    else:
        erased = draw.probability()
        rows = [[*((1 - erased) * (x == y) for y in range(q)), erased] for x in range(q)]
        text, matrix = spell_matrix(rows), matrices.erasure(q, erased)
    return (f"{text}^★2", matrices.power(matrix, 2)) if draw.chance(0.6) else (text, matrix)


def _finite_case(draw, q, text, matrix):
    name = draw.choice([name for name in MEASURES if q == 2 or name != "Z"])
    forced = name != "SKL" and draw.chance(0.7)
    question = Question(f"{name}({text})", q, {"engine": "lattice"} if forced else {})
    return Case(question, near(matrices.measures(matrix)[name]), FORCED if forced else None)


def contractions(draw):
    """Any channels, side by side, on any factor."""
    q = draw.weighted({2: 7, 3: 2})
    spelling, table = _factor(draw, q, draw.randint(3, 5) if q == 2 else 3)
    texts, channels = zip(*(_look(draw, size) for size in table.shape[1:]), strict=True)
    text, matrix = (
        f"({' ⊗ '.join(f'({text})' for text in texts)}) ∘ {spelling}",
        factors.contract(channels, table),
    )
    if matrix.shape[1] ** 2 < MOST_OUTPUTS and draw.chance(0.5):
        text, matrix = f"({text})^★2", matrices.power(matrix, 2)
    return _finite_case(draw, q, text, matrix)


def many_variables(draw):
    """Up to thirty equal channels on HyperPotts or NAE."""
    q = draw.weighted({2: 7, 3: 1})
    count = draw.choice([4, 5, 6, 8, 11, 16, 29] if q == 2 else [3, 4, 6])
    (text, matrix), strength = _look(draw, q), _strength(draw, q, count + 1)
    if math.comb(count + matrix.shape[1] - 1, count) * count > MOST_OUTPUTS:
        raise Unsettled("too many outputs")
    channel = f"({text})^⊗{count} ∘ {_spell_agreement(q, count + 1, strength)}"
    case = _finite_case(draw, q, channel, factors.copies(matrix, count, strength))
    if case.question.text.startswith("SKL") and strength < 0:
        raise Unsettled("the oracle's subtraction loses the zeros")
    return case


def _survey(draw, needed=False):
    if not needed and draw.chance(0.5):
        return "Trivial", np.ones((2, 1))
    if draw.chance(0.3):
        erased = draw.between(0.5, 0.98, 2)
        return f"EC({spell(erased)})", matrices.erasure(2, erased)
    flip = draw.between(0.1, 0.48, 2)
    return f"BSC({spell(flip)})", matrices.potts(2, 1 - 2 * flip)


def _recursion(draw, f, has_survey):
    """A limit or an iterate of f, its start, and its steps."""
    start, matrix = ("Trivial", np.ones((2, 1))) if has_survey and draw.chance(0.3) else ("Id", np.eye(2))
    steps = draw.choice([2, 3, 7, 40]) if draw.chance(0.25) else None
    return f"iterate({f}, {steps}, start={start})" if steps else f"fix({f}, start={start})", matrix, steps


def factor_limits(draw):
    """Binary recursions through a factor: hard ones of three variables, and soft ones of up to five."""
    kind, arity = draw.weighted({"agreement": 4, "table": 3, "hard": 3}), draw.choice([3, 3, 4, 4, 5])
    if kind == "agreement":
        contrast = draw.between({3: 0.03, 4: 0.1, 5: 0.3}[arity], 0.7, 2) ** draw.sign()
        strength = short((contrast - 1) / (contrast - 1 + 2 ** (arity - 1)))
        spelling, table = _spell_agreement(2, arity, strength), factors.hyper_potts(2, arity, strength)
    elif kind == "table":
        spelling, table = _table(draw, [2] * min(arity, 4), [1, 2, 3, 6])
    else:
        named = ("NAE(3)", factors.hyper_potts(2, 3, Fraction(-1, 3))), ("XOR(3)", factors.xor(2, 3))
        spelling, table = draw.choice([*named, _table(draw, [2] * 3, [0, 1, 1, 2])])
    revealed = matrices.measures(factors.kernel(table))["chi2"].value
    if not revealed > 1e-3:
        raise Unsettled("the factor says nothing")
    law = draw.law(draw.scale(0.7, 4) / short(revealed))
    survey, survey_matrix = _survey(draw, needed=spelling.startswith("XOR"))
    text, start, steps = _recursion(draw, f"BP({spelling}, {law}, {survey})", survey != "Trivial")
    name = draw.choice(BOUNDED_MEASURES)
    truth = factors.measure(name, table, law, survey_matrix, start, steps)
    if truth.error > (1e3 if name == "Pe" else 1) * USELESS:
        raise Unsettled("the oracle's grids disagree")
    return Case(Question(f"{name}({text})", 2, draw.options(2, sampled=0)), near(truth))


def parity_erasures(draw):
    """Erasures through parity checks, which follow a recursion on one number."""
    q, arity = draw.weighted({2: 6, 3: 2, 4: 1, 5: 0.5}), draw.choice([3, 3, 4, 5, 7, 12, 30])
    law = Count(draw.randint(2, 5)) if draw.chance(0.3) else draw.law(draw.scale(1.5, 7))
    erased = Fraction(1) if draw.chance(0.4) else draw.between(0.05, 0.95, 2)
    look = draw.choice([f"M^⊗{arity - 1} ∘ XOR({arity})", f"M^⊞{arity - 1}"])
    start, first = draw.choice([("Id", 0), ("Trivial", 1)]) if erased < 1 else ("Id", 0)
    limit = erasure.limit(lambda x: precise(erased) * law.generating(1 - (1 - x) ** (arity - 1)), first)
    name = draw.choice(BOUNDED_MEASURES if q <= 3 else ["C", "chi2", "Pe"])
    text = f"{name}(fix(({look})^★{law} ★ EC({spell(erased)}), start={start}))"
    return Case(Question(text, q), near(erasure.measures(q, limit)[name]))


def _block_model(draw, q, degree):
    """The prior, the affinities, and the mean numbers of children."""
    prior, affinities = draw.distribution(q, zeros=False), np.empty((q, q), object)
    for i, j in zip(*np.triu_indices(q), strict=True):
        entries = [1, 2, 3, 5, 8, 13] if i == j else [0, 1, 1, 2, 3, 8]
        affinities[i, j] = affinities[j, i] = draw.choice(entries)
    affinities *= short(degree / max(affinities @ prior), 2)
    rows = ", ".join(f"[{', '.join(map(spell, row))}]" for row in affinities)
    return prior, f"prior = [{', '.join(map(spell, prior))}]; f = SBM([{rows}]", affinities * prior


def unequal_degrees(draw):
    """Two groups of any sizes and affinities."""
    prior, model, children = _block_model(draw, 2, draw.scale(1, 30))
    if not children.all():
        raise Unsettled("the oracle needs a kernel with no zeros")
    survey, survey_matrix = _survey(draw)
    text, start, steps = _recursion(draw, "f", has_survey=True)
    name = draw.choice(BOUNDED_MEASURES)
    truth = binary.measure(name, factors.block_model(children, survey_matrix), start, steps, prior)
    return Case(Question(f"{model}, {survey}); {name}({text})", 2, draw.options(2, sampled=0)), near(truth))


def counted_children(draw):
    """One step of a block model with unequal degrees, at q = 2 or 3, from a channel with few outputs."""
    q = draw.choice([2, 3])
    prior, model, children = _block_model(draw, q, draw.scale(0.2, 8))
    rows, degrees = [draw.distribution(2) for _ in range(q)], children.sum(axis=1)
    look = matrices.matrix(children / degrees[:, None]) @ matrices.matrix(rows)
    name = draw.choice([name for name in MEASURES if q == 2 or name != "Z"])
    value, error = matrices.measures_under(prior, factors.arrivals(look, degrees))[name]
    forced = name != "SKL" and draw.chance(0.6)
    question = Question(
        f"{model}); {name}(f({spell_matrix(rows)}))", q, {"engine": "lattice"} if forced else {}
    )
    return Case(question, near(Estimate(value, error + 1e-14)), FORCED if forced else None)
