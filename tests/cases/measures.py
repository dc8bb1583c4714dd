"""Further measures, the weaker orders and calculus, against their definitions and closed forms."""

import math
from fractions import Fraction

from oracles import erasure, information
from oracles.estimates import Estimate, Unsettled, mp, precise, rounded, spell

from cases.draws import FORCED, short
from cases.finite import listed, potts, star
from cases.judging import Case, Question, near, no_answer, verdict

WIDEST_CONTRACTION = {2: 1e-8, 3: 1e-6, 4: 1e-3}


def _matrix(draw, q):
    outputs = draw.randint(2, q + 1)
    return listed([draw.distribution(outputs) for _ in range(q)])


def _prior(draw, q):
    """The prior, and the statement that sets it."""
    if draw.chance(0.5):
        return [Fraction(1, q)] * q, ""
    prior = draw.distribution(q, zeros=False)
    return prior, f"prior = [{', '.join(map(spell, prior))}]; "


def informations(draw):
    """H, capacity and renyi of a product, from its atoms or else on another engine."""
    q = draw.randint(2, 4)
    channel = star(
        _matrix(draw, q) if draw.chance(0.6) else potts(q, draw.strength(q)), potts(q, draw.strength(q))
    )
    prior, setting = _prior(draw, q)
    order = draw.choice(
        [draw.scale(0.02, 50), draw.between(0.5, 3, 2), 1 + draw.sign() * draw.scale(1e-12, 0.1, 1)]
    )
    if order == 1:
        raise Unsettled("that is C")
    call, truth = draw.choice(
        [
            (f"H({channel.text})", lambda: information.entropy(channel.matrix, prior)),
            (f"capacity({channel.text})", lambda: information.capacity(channel.matrix)),
            (
                f"renyi({channel.text}, {spell(order)})",
                lambda: information.sibson(channel.matrix, prior, order),
            ),
            (
                f"contraction({channel.text}, chi2)",
                lambda: information.maximal_correlation(channel.matrix, prior),
            ),
        ]
    )
    options = {"engine": "lattice"} if q < 4 and draw.chance(0.5) else {}
    return Case(Question(setting + call, q, options), near(truth()), FORCED if options else None)


def contraction_coefficients(draw):
    q = draw.choice([2, 3, 3, 4])
    channel = _matrix(draw, q) if draw.chance(0.7) else potts(q, draw.strength(q))
    prior, setting = _prior(draw, q)
    truth = information.contraction(channel.matrix, prior)
    return Case(Question(f"{setting}contraction({channel.text})", q), near(truth, WIDEST_CONTRACTION[q]))


def weaker_orders(draw):
    """Beside the edge: EC(ε) is less noisy than W just when 1 − ε is at least W's worst contraction."""
    q, nudge = draw.choice([2, 2, 3, 3, 4]), draw.sign() * draw.scale(1e-6, 1e-2, 1)
    flip, sigma = draw.between(0.01, 0.45, 2), draw.between(0.5, 3, 2)
    kind = draw.weighted({"less noisy": 4, "more capable": 1, "gaussian": 0.3})
    if kind == "less noisy":
        channel = _matrix(draw, q)
        erased = short(1 - information.worst_contraction(channel.matrix), 12) - nudge
        text = f"less_noisy(EC({spell(erased)}), {channel.text})"
    elif kind == "more capable":  # Nair: just when ε is at most the entropy of the flip, in bits
        erased, q = short(-(flip * math.log2(flip) + (1 - flip) * math.log2(1 - flip)), 12) - nudge, 2
        text = f"more_capable(EC({spell(erased)}), BSC({spell(flip)}))"
    else:  # a hard decision errs with the chance Pe, and no degradation errs less
        erased, q = short(math.erfc(1 / (2 * sigma)) / 2, 12) + nudge, 2
        text = f"BSC({spell(erased)}) ≤ Gaussian({spell(sigma)})"
    if not 0 < erased < 1:
        raise Unsettled("the edge is at an end of the range")
    return Case(Question(text, q), verdict(nudge > 0))


def _tree(bits):
    """Pois(d) looks at the parity of so many bits, and the chance that the limit from Id knows its bit."""
    look = "M" if bits == 1 else f"M^⊞{bits}"

    def known(degree):
        return 1 - erasure.limit(lambda erased: mp.exp(-precise(degree) * (1 - erased) ** bits), 0)

    return f"chi2(fix(({look})^★Pois(d)))", known


def calculus_of_limits(draw):
    """An erasure recursion, which has a kink at d = 1 with one bit, and a jump with two.

    On its branch d = −log(1 − k)/k^bits, for the share k that is known, which gives each answer.
    """
    bits = draw.randint(1, 2)
    text, known = _tree(bits)

    def degree(share):
        return -mp.log(1 - share) / share**bits

    least = mp.findroot(lambda k: k / (1 - k) + 2 * mp.log(1 - k), 0.7) if bits == 2 else mp.mpf(10) ** -30
    onset, low, high = degree(least), draw.between(0.2, 0.9, 2), draw.between(3, 6, 2)
    ends, share = f"{spell(low)}, {spell(high)}", draw.between(0.05, 0.9, 2)
    kind = draw.choice(["derivative", "solve", "maximize", "integral"])
    if kind == "derivative":
        at = short(onset, 6) + draw.sign() * draw.scale(3e-3, 0.8)
        truth = rounded(1 / mp.diff(degree, known(at))) if precise(at) > onset else Estimate(0.0)
        return Case(
            Question(f"derivative(d ↦ {text}, {spell(at)})", 2), near(truth, 1e-5 * max(1, truth.value))
        )
    if kind == "solve":
        question = Question(f"solve(d ↦ {text} - {spell(share)}, {ends})", 2)
        return Case(question, near(rounded(degree(precise(share)))) if precise(share) > least else no_answer)
    if kind == "maximize":  # k/d peaks where (bits + 1)·(1 − k)·log(1 − k) + k = 0
        peak = mp.findroot(lambda k: (bits + 1) * (1 - k) * mp.log(1 - k) + k, (0.5, 0.99), solver="anderson")
        return Case(Question(f"maximize(d ↦ {text}/d, {ends})", 2), near(rounded(peak / degree(peak))))
    with mp.workdps(20):
        area = (
            precise(high) * known(high)
            - onset * least
            - mp.quad(lambda k: -mp.log1p(-k) / k**bits, [least, known(high)])
        )
    return Case(Question(f"integral(d ↦ {text}, {ends})", 2), near(Estimate(float(area), 1e-14)))


def calculus_at_cusps(draw):
    """height·|x − c|^p beside a smooth part, with p from a cusp to nearly smooth."""
    centre, height, tilt = draw.between(0.01, 0.99, 5), draw.scale(1e-4, 100), draw.between(-2, 2, 2)
    power = draw.choice([Fraction(1, 2), 1, 1, Fraction(3, 2), 3])
    cusp = f"{spell(height)}·abs(x - {spell(centre)})^{spell(power)}"
    c, h, p, t = map(precise, (centre, height, Fraction(power), tilt))
    offset = draw.sign() * draw.scale(1e-6, 0.5)
    slope = mp.sign(offset) * h * p * abs(precise(offset)) ** (p - 1) + t * mp.exp(t * (c + precise(offset)))
    area = h * (c ** (p + 1) + (1 - c) ** (p + 1)) / (p + 1) + (mp.expm1(t) / t if t else 1)
    smooth = f"exp({spell(tilt)}·x)"
    text, truth, widest = draw.choice(
        [
            (
                f"derivative(x ↦ {cusp} + {smooth}, {spell(centre + offset)})",
                slope,
                1e-5 * max(1, abs(slope)),
            ),
            (f"integral(x ↦ {cusp} + {smooth}, 0, 1)", area, None),
            (f"maximize(x ↦ 2 - {cusp} - (x - {spell(centre)})^2, 0, 1)", 2, 1e-6 * max(1, h)),
            (f"solve(x ↦ (x - {spell(centre)})·({cusp} + {smooth}), 0, 1)", c, None),
        ]
    )
    return Case(Question(text, 2), near(rounded(truth), widest and float(widest)))
