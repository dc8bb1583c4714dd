"""Systems, against plain iteration of erasure chances, density evolution, and their eliminated forms."""

import contextlib
from fractions import Fraction

import numpy as np
from oracles import erasure, systems
from oracles.estimates import Estimate, Unsettled, mp, spell
from oracles.laws import Poisson
from oracles.systems import Edge, Parities

from cases import finite
from cases.draws import BOUNDED_MEASURES, biased_kernel, short
from cases.judging import Case, Question, near, same_as

BISECTIONS, BISECTION_STEPS = 14, 1500  # budgets: for the place of a jump
JUMP = 0.05  # the least change in a member that counts as one


def system(looks):
    """The text of a map whose member i is the ★-product of looks[i], in the variables X0, X1, …"""
    variables = ", ".join(f"X{member}" for member in range(len(looks)))
    return f"({variables}) ↦ ({', '.join(' ★ '.join(own) or 'Trivial' for own in looks)})"


def _member(f, starts, member, steps=None):
    start = f"start=({', '.join(starts)})"
    return f"iterate({f}, {steps}, {start})[{member}]" if steps else f"fix({f}, {start})[{member}]"


def _sources(draw, size):
    """Pairs (member, source): a ring, two sides, a chain that runs one way, or anything."""
    pairs = [(member, source) for member in range(size) for source in range(size)]
    ring = [(member, (member + 1) % size) for member in range(size)]
    sides = [pair for pair in pairs if sum(pair) % 2]
    one_way = [(member, source) for member, source in pairs if 0 <= member - source <= 1]
    return draw.choice([ring, sides, one_way, draw.sample(pairs, min(2 * size, len(pairs)))])


def _beside_a_jump(draw, terms, surveys, known):
    """The terms, with all degrees scaled to lie on either side of the largest jump of the limit, if any."""

    def scaled(factor):
        return [term._replace(degree=short(term.degree * factor, 8)) for term in terms]

    def limit(factor):
        return systems.erasure_limit(systems.erasure_step(scaled(factor), surveys), known, BISECTION_STEPS)[0]

    ends = [(factor, limit(factor)) for factor in (0.3, 3)]
    with contextlib.suppress(Unsettled):
        for _ in range(BISECTIONS):
            factor = (ends[0][0] + ends[1][0]) / 2
            middle = limit(factor)
            below, above = (abs(middle - end).max() for _, end in ends)
            if max(below, above) < JUMP:
                break
            ends[int(below > above)] = factor, middle
    return scaled((ends[0][0] + ends[1][0]) / 2 * (1 + draw.sign() * draw.scale(1e-4, 0.1)))


def erasure_text(terms, surveys):
    looks = [[f"EC(1 - {spell(own)})"] * (own > 0) for own in surveys]
    for term in terms:
        parity = " ⊞ ".join(f"X{source}" for source in term.sources)
        looks[term.member].append(f"({parity})^★Pois({spell(term.degree)})")
    return system(looks)


def _erasure_case(draw, terms, surveys, known, member):
    q = draw.choice([2, 2, 3])
    starts = [{0: "Trivial", 1: "Id"}.get(own, f"EC(1 - {spell(own)})") for own in known]
    known = np.array(known, float)
    terms = _beside_a_jump(draw, terms, surveys, known)
    step, steps = systems.erasure_step(terms, surveys), draw.chance(0.15) and int(draw.scale(3, 3000))
    for _ in range(steps):
        known = step(known)
    known, error = (known, systems.AT_REST * steps) if steps else systems.erasure_limit(step, known)
    name = draw.choice(BOUNDED_MEASURES)
    value, rounding = erasure.measures(q, 1 - mp.mpf(known[member]))[name]
    question = Question(f"{name}({_member(erasure_text(terms, surveys), starts, member, steps)})", q)
    return Case(question, near(Estimate(value, rounding + q * error)))


def erasure_systems(draw):
    """Cores of a few types, beside a jump, some of them coupled very weakly."""
    size = draw.randint(2, 6)
    terms = []
    for member, source in _sources(draw, size):
        bits = draw.weighted({1: 2, 2: 3, 3: 1})
        degree = draw.scale(1e-9, 0.1) if draw.chance(0.15) else draw.scale(0.4, 1.5) * bits
        terms.append(Parities(member, degree, (source,) * bits))
    surveys = [
        draw.weighted({0: 3, draw.scale(1e-12, 1e-3): 1, draw.scale(0.01, 0.2): 2}) for _ in range(size)
    ]
    mixed = [draw.choice([0, 1, draw.between(0.05, 0.95, 2)]) for _ in range(size)]
    known = draw.choice([[1] * size, [0 if any(surveys) else 1] * size, mixed])
    return _erasure_case(draw, terms, surveys, known, draw.randrange(size))


def erasure_waves(draw):
    """A chain along which a wave runs from one end, unless an uneven place stops it."""
    size, roughness = draw.randint(6, 20), draw.choice([0, 0.01, 0.1])
    terms = []
    for member in range(size):
        degree = 1 + roughness * draw.uniform(-1, 1)
        near_by = [source for source in (member - 1, member, member + 1) if 0 <= source < size]
        terms += [
            Parities(member, degree, (one, other)) for one, other in zip(near_by, near_by[::-1], strict=True)
        ]
    if draw.chance(0.5):  # from Id the ends give way
        return _erasure_case(draw, terms, [0] * size, [1] * size, size // 2)
    surveys = [Fraction(9, 10)] * 2 + [draw.scale(0.005, 0.05)] * (size - 2)
    return _erasure_case(draw, terms, surveys, [0] * size, draw.randrange(size // 2, size))


def binary_system(draw, size, ratio):
    """The map's text, its edges and its surveys. The mean matrix of dλ² has the spectral radius `ratio`."""
    biased, pairs = draw.chance(0.25), _sources(draw, size)
    strengths = [draw.between(0.3, 0.75, 2) * (1 if biased else draw.sign()) for _ in pairs]
    gains, matrix = [draw.scale(0.01 if draw.chance(0.2) else 0.5, 2) for _ in pairs], np.zeros((size, size))
    for pair, gain in zip(pairs, gains, strict=True):
        matrix[pair] = gain
    scale = ratio / max(abs(np.linalg.eigvals(matrix)).max(), 0.1)
    surveys = [finite.erasure(2, Fraction(1))] * size
    if draw.chance(0.5):
        surveys[draw.randrange(size)] = draw.choice(
            [finite.potts(2, draw.scale(0.01, 0.7)), finite.erasure(2, draw.between(0.5, 0.95, 2))]
        )
    edges, looks = [], [[survey.text] for survey in surveys]
    for (member, source), strength, gain in zip(pairs, strengths, gains, strict=True):
        rows = biased_kernel(draw.between(0.2, 0.5, 1), strength)
        kernel = finite.listed(rows) if biased else finite.potts(2, strength)
        edges.append(Edge(member, source, kernel.matrix, draw.law(gain * scale / strength**2)))
        looks[member].append(f"(X{source} ∘ {kernel.text})^★{edges[-1].law}")
    return system(looks), edges, [survey.matrix for survey in surveys]


def binary_systems(draw):
    """Trees with several types of vertex, from any start."""
    size = draw.randint(2, 5)
    f, edges, surveys = binary_system(draw, size, float(draw.ratio(nearest=0.03)))
    starts = [finite.potts(2, draw.choice([Fraction(1), draw.scale(0.01, 0.9)])) for _ in range(size)]
    starts = draw.choice([starts, [finite.potts(2, Fraction(1))] * size])
    steps = draw.chance(0.2) and int(draw.scale(2, 300))
    name, member = draw.weighted({"C": 3, "chi2": 1, "Z": 2, "Pe": 0 if steps else 1}), draw.randrange(size)
    truth = systems.binary_measure(name, member, edges, surveys, [start.matrix for start in starts], steps)
    channel = _member(f, [start.text for start in starts], member, steps)
    return Case(Question(f"{name}({channel})", 2, draw.options(2)), near(truth))


def eliminated_systems(draw):
    """A map of one channel, written as a system in several ways, has its limit."""
    q = draw.weighted({2: 8, 3: 8, 4: 1, 5: 0.2, 7: 0.2})
    strength = draw.strength(q)
    degree = min(short(draw.ratio(1e-4 if q <= 3 else 0.03) / strength**2, 9), 10**9)
    survey = finite.leaf(draw, q).text if draw.chance(0.5) else "Trivial"
    start = draw.choice(["Id", "Id", "Potts(1e-4)" if survey == "Trivial" else "Trivial"])
    noise, law = f"Potts({spell(strength)})", Poisson(degree)

    def step(*shares):
        return [*(f"(X{i} ∘ {noise})^★{Poisson(degree * share)}" for i, share in shares), survey]

    link = draw.choice([Fraction(1, 2), draw.scale(1e-6, 0.1, 1)])
    size = draw.randint(2, 8)
    forms = [
        [[f"X1^★{law}", survey], [f"X0 ∘ {noise}"]],
        [step((0, 1 - link), (1, link)), step((1, 1 - link), (0, link))],
        [step((0, link), (1, 1 - link)), step((1, link), (0, 1 - link))],
        [step(((member + 1) % size, 1)) for member in range(size)],
        [step((0, link), (1, 1 - link)), step((1, 1))],
    ]
    names = {"C": 3, "chi2": 2, "Z": 3, "Pe": 1, "SKL": 1}
    name, looks = draw.weighted(names), draw.choice(forms)
    question = Question(f"{name}({_member(system(looks), [start] * len(looks), 0)})", q)
    return Case(question, same_as(f"{name}(fix(BP({spell(strength)}, {law}, {survey}), start={start}))"))
