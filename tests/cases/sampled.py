"""The population engine on factors, unequal degrees, systems and limits: against brute force, scalar
recursions and the lattice, which shares none of its arithmetic."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
from oracles import erasure, matrices
from oracles.estimates import Estimate, Unsettled, precise, spell

from cases import finite
from cases.draws import BOUNDED_MEASURES, short, spell_matrix
from cases.judging import Case, Question, near
from chanalg.common.errors import ComputeError

MOST_OUTPUTS = 20_000  # of a channel that is written out
MOST_STEPS = 400  # that a scalar recursion may take to settle, which keeps a case away from its thresholds


def _sampled(draw, text, q, **options):
    return Question(text, q, {"engine": "population", "seed": draw.randrange(100), **options})


def _measure(draw, symmetric):
    """Z of an asymmetric channel is not that of its first two inputs."""
    return draw.choice(BOUNDED_MEASURES if symmetric else ["C", "chi2", "Pe"])


def _factor(draw, q, arity):
    """Its text, and its matrix from the first variable to the others."""
    tuples = np.array(list(itertools.product(range(q), repeat=arity - 1)))
    inputs, kind = np.arange(q)[:, None], draw.choice(["HyperPotts", "HyperPotts", "NAE", "XOR", "Factor"])
    copies = np.array([(tuples == x).all(axis=1) for x in range(q)])
    if kind == "HyperPotts":
        strength = draw.probability()
        text, table = f"HyperPotts({arity}, {spell(strength)})", float(strength) * copies
        table = table + float(1 - strength) / len(tuples)
    elif kind == "Factor" and q * len(tuples) < 300:
        table = np.reshape(draw.choices([0, 1, 1, 2, 5, 1000], k=q * len(tuples)), (q, -1))
        table[:, 0] += 1
        text = f"Factor({table.reshape([q] * arity).tolist()})"
    elif kind == "XOR":
        text, table = f"XOR({arity})", (inputs + tuples.sum(axis=1)) % q == 0
    else:
        text, table = f"NAE({arity})", ~copies
    table = table.astype(np.longdouble)
    return text, table / table.sum(axis=1, keepdims=True)


def sampled_contractions(draw):
    q, arity = draw.choice([(2, 3), (2, 6), (3, 3), (3, 5), (4, 4), (6, 3), (6, 4), (9, 3), (9, 4)])
    asymmetric = draw.chance(0.3)
    looks = [finite.leaf(draw, q, asymmetric) for _ in range(arity - 1)]
    if math.prod(look.matrix.shape[1] for look in looks) > MOST_OUTPUTS:
        raise Unsettled("too many outputs to write out")
    factor, table = _factor(draw, q, arity)
    text = f"(({' ⊗ '.join(f'({look.text})' for look in looks)}) ∘ {factor})"
    channel = table @ functools.reduce(np.kron, [look.matrix for look in looks])
    if channel.shape[1] ** 2 < MOST_OUTPUTS and draw.chance(0.5):
        text, channel = f"{text}^★2", matrices.power(channel, 2)
    name = _measure(draw, not asymmetric and factor[0] in "HN")
    return Case(_sampled(draw, f"{name}({text})", q), near(matrices.measures(channel)[name]))


def sampled_arrivals(draw):
    """One step of a block model with unequal degrees, from a channel with two outputs.

    The counts of those outputs are independent Poisson variables, and they are all that is seen.
    """
    q, scale = draw.choice([2, 3, 6, 9, 14]), draw.scale(1e-3, 8)
    affinities = np.zeros((q, q), object)
    for i, j in itertools.combinations_with_replacement(range(q), 2):
        affinities[i, j] = affinities[j, i] = scale * draw.choice([0, 1, 1, 2, 5] if i != j else [1, 3, 6])
    rows = [[share, 1 - share] for share in (draw.probability() for _ in range(q))]
    means = (affinities @ np.array(rows) / q).astype(np.longdouble)
    counts = np.arange(int(3 * means.max()) + 30)
    log_factorials = np.append(0, np.cumsum(np.log(counts[1:].astype(np.longdouble))))
    first, second = (np.exp(np.outer(np.log(m), counts) - m[:, None] - log_factorials) for m in means.T)
    channel = (first[:, :, None] * second[:, None, :]).reshape(q, -1)
    name, model = _measure(draw, False), spell_matrix(affinities).replace("Matrix", "SBM")
    value, error = matrices.measures(channel)[name]
    text = f"{name}(iterate({model}, 1, start={spell_matrix(rows)}))"
    return Case(_sampled(draw, text, q), near(Estimate(value, error + 1e-14)))


def _erasure_look(draw, names):
    """A look that erasure channels stay erasure channels under, and its chance of erasing."""
    members = draw.choices(range(len(names)), k=draw.choice([1, 1, 2, 3]))
    chosen = [names[member] for member in members]
    if len(members) == 1:
        return chosen[0], lambda erased: erased[members[0]]
    if draw.chance(0.3):
        text = f"({' ⊗ '.join(chosen)}) ∘ HyperPotts({len(members) + 1}, 1)"
        return text, lambda erased: math.prod(erased[member] for member in members)
    text = " ⊞ ".join(chosen) if draw.chance(0.3) else f"({' ⊗ '.join(chosen)}) ∘ XOR({len(members) + 1})"
    return text, lambda erased: 1 - math.prod(1 - erased[member] for member in members)


def sampled_erasure_systems(draw):
    """Systems that may be periodic or reducible, and in which some members may die or be decoded."""
    q, names = draw.choice([2, 3, 3, 6, 8]), "ABDE"[: draw.randint(2, 4)]
    bodies, parts = [], []
    for _ in names:
        (look, erases), law = _erasure_look(draw, names), draw.law(draw.scale(0.5, 6))
        survey = draw.choice([Fraction(1), Fraction(1), draw.between(0.3, 0.95, 2)])
        bodies.append(f"({look})^★{law} ★ EC({spell(survey)})")
        parts.append((erases, law, survey))

    start, count = (
        draw.choice([Fraction(0), Fraction(0), draw.between(0.1, 0.9, 2)]),
        draw.choice([0, 0, 5, 300]),
    )
    erased = [precise(start)] * len(names)
    for _ in range(count or MOST_STEPS):
        last, erased = (
            erased,
            [precise(survey) * law.generating(erases(erased)) for erases, law, survey in parts],
        )
    if max(abs(before - after) for before, after in zip(last, erased, strict=True)) > 1e-16 and count != 5:
        raise Unsettled("too near a threshold")
    f, member = f"({', '.join(names)}) ↦ ({', '.join(bodies)})", draw.randrange(len(names))
    limit = f"iterate({f}, {count}" if count else f"fix({f}"
    name = draw.choice(["C", "chi2", "Pe"])
    value, error = erasure.measures(q, erased[member])[name]
    text = f"{name}({limit}, start=EC({spell(start)}))[{member}])"
    return Case(_sampled(draw, text, q), near(Estimate(value, error + 1e-13)))


def sampled_limits(draw):
    """Potts models, factors and two kinds of vertex, at tolerances that call for every moment."""
    q, ratio = (
        draw.weighted({2: 2, 3: 4, 4: 2, 5: 1, 6: 1}),
        draw.choice([draw.scale(0.2, 0.6), draw.scale(1.3, 5)]),
    )
    strength = draw.choice([draw.between(0.15, 0.95, 2), short(-draw.uniform(0.4, 0.95) / (q - 1), 2)])
    law = draw.law(ratio / strength**2)
    survey = finite.leaf(draw, q).text if ratio < 1 or draw.chance(0.3) else "Trivial"
    f, kind = f"BP({spell(strength)}, {law}, {survey})", draw.choice(["Potts", "Potts", "system", "factor"])
    channel = f"fix({f})"
    if kind == "system" and q <= 4:
        channel = f"fix((A, B) ↦ ({f}(B), {f}(A) ★ (B ∘ Potts({spell(draw.between(0.1, 0.6, 2))}))))[0]"
    elif kind == "factor" and q <= 3:
        arity, copied = draw.randint(3, 6 - q), draw.between(0.1, 0.7, 2)
        channel = f"fix(BP(HyperPotts({arity}, {spell(copied)}), {draw.law(ratio / copied**2)}, {survey}))"
    name = draw.weighted({"C": 3, "chi2": 1, "Z": 1, "Pe": 1})
    tolerance = draw.choice([1e-3, 2e-4]) * (q if name in ("chi2", "Pe") else 1)
    try:
        truth = Question(f"{name}({channel})", q, {"engine": "lattice", "tol": tolerance / 30}).ask()
    except ComputeError as refusal:
        raise Unsettled("the lattice declines") from refusal
    return Case(
        _sampled(draw, f"{name}({channel})", q, tol=tolerance), near(Estimate(truth.value, truth.error))
    )
