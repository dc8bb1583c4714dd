"""Limits and iterates, against scalar erasure recursions, density evolution and closed forms."""

import math
from fractions import Fraction

import numpy as np
from oracles import binary, erasure, looks, matrices
from oracles.estimates import Estimate, Unsettled, mp, precise, rounded, spell
from oracles.laws import Count, Poisson

from cases import finite
from cases.draws import BOUNDED_MEASURES, TOO_SLOW, biased_kernel, short
from cases.judging import Case, Finding, Question, Status, compare, near, no_answer, worst

SLOWEST = 1e-6  # see TOO_SLOW


def _erasure_alphabet(draw):
    return draw.weighted({2: 8, 3: 6, 4: 1, 5: 0.3, 8: 0.5, 100: 0.2})


def _erasure_case(draw, q, channel, erased, beyond=None):
    name = draw.choice(BOUNDED_MEASURES)
    truth = erasure.measures(q, erased)[name]
    return Case(Question(f"{name}({channel})", q, draw.options(q, sampled=0)), near(truth), beyond)


def _erasure_start(draw):
    erased = draw.choice([Fraction(0), Fraction(0), Fraction(1), draw.probability()])
    return {0: "Id", 1: "Trivial"}.get(erased, f"EC({spell(erased)})"), erased


def erasure_limits(draw):
    """Percolation beside its threshold, with surveys and starts that may be very weak."""
    q, kept = _erasure_alphabet(draw), draw.choice([Fraction(1), draw.between(0.1, 0.9, 2)])
    ratio = draw.ratio(nearest=1e-8 if q <= 3 else 1e-3)
    law = draw.law(ratio / kept)
    revealed = draw.weighted({Fraction(0): 2, draw.probability(): 2, draw.scale(1e-40, 1e-6, 1): 1})
    look = "M" if kept == 1 else f"({spell(kept)}·M + {spell(1 - kept)}·Trivial)"
    survey = f" ★ EC(1 - {spell(revealed)})" if revealed else ""
    start, first = _erasure_start(draw)

    def step(erased):
        return precise(1 - revealed) * law.generating(1 - precise(kept) * (1 - erased))

    beyond = TOO_SLOW if abs(ratio - 1) < SLOWEST else None
    if not revealed and first == 1:
        raise Unsettled("Trivial is fixed, so there is nothing to find")
    channel = f"fix({look}^★{law}{survey}, start={start})"
    return _erasure_case(draw, q, channel, erasure.limit(step, first), beyond)


def tiny_limits(draw):
    """A limit so near Id that only a relative error means anything."""
    q, law = draw.weighted({2: 4, 3: 3, 4: 0.5}), draw.law(draw.scale(15, 600) * draw.choice([1, 1, 10**6]))
    name = draw.choice(["Pe", "Z"])
    truth = erasure.measures(q, erasure.limit(law.generating, 0))[name]
    if truth.value < finite.SMALLEST:
        raise Unsettled("too small for a float")
    return Case(Question(f"{name}(fix(BP(1, {law})))", q), near(truth, finite.TINY_WIDEST * truth.value))


def slow_recursions(draw):
    """Maps that move by a small share at each step, to their limit or for a number of steps."""
    q, share = draw.weighted({2: 5, 3: 4, 4: 0.5}), draw.scale(1e-18, 1e-2, 1)
    target, rate = draw.between(0.1, 0.9, 2), precise(share)
    law = Poisson(draw.scale(1.2, 4))
    f, step = draw.choice(
        [
            (f"M ★ EC(1 - {spell(share)})", lambda erased: erased * (1 - rate)),
            (
                f"(1 - {spell(share)})·M + {spell(share)}·EC({spell(target)})",
                lambda erased: erased + rate * (precise(target) - erased),
            ),
            (
                f"(1 - {spell(share)})·M + {spell(share)}·(M^★{law} ★ EC({spell(target)}))",
                lambda erased: erased + rate * (precise(target) * law.generating(erased) - erased),
            ),
        ]
    )
    start, first = _erasure_start(draw)
    if draw.chance(0.4):
        count = int(draw.scale(20, 2000))
        channel = f"iterate({f}, {count}, start={start})"
        return _erasure_case(draw, q, channel, erasure.iterate(step, count, first))
    beyond = TOO_SLOW if share < SLOWEST else None
    return _erasure_case(draw, q, f"fix({f}, start={start})", erasure.limit(step, first), beyond)


def unbounded_iterations(draw):
    """Looks that pile up for ever: SKL adds and Z multiplies, and a Potts noise's λ multiplies."""
    q, count = draw.weighted({2: 5, 3: 4, 4: 0.7, 7: 0.3}), int(draw.scale(10, 2e5))
    if draw.chance(0.25):
        strength = 1 - draw.scale(0.01, 5) / count / 6
        strength = 1 - short(1 - strength)
        truth = rounded((q - 1) * precise(strength) ** (2 * count))
        return Case(Question(f"chi2(iterate(M ∘ Potts({spell(strength)}), {count}))", q), near(truth))
    if draw.chance(0.3):
        sigma = draw.scale(0.3, 30)
        look, truths = f"Gaussian({spell(sigma)})", looks.gaussian(q, sigma)
    else:
        channel = finite.leaf(draw, q)
        look, truths = channel.text, matrices.measures(channel.matrix)
    name = draw.choice(["SKL", "SKL", "Z"])
    value, error = truths[name]
    if name == "SKL":
        truth = Estimate(count * value, count * error)
    else:
        truth = Estimate(value**count, value**count * count * 2**-51)
    return Case(Question(f"{name}(iterate(M ★ {look}, {count}, start=Trivial))", q), near(truth))


def cycles(draw):
    """A kernel that rotates the inputs: there is no limit, and a deep iterate depends on its phase."""
    q, count = draw.choice([2, 3, 3, 4, 5, 7, 11]), draw.randint(50, 10**5)
    rotation = finite.listed(np.roll(np.eye(q, dtype=int), 1, axis=1).tolist())
    shares = [Fraction(share, 2 * q + 1) for share in draw.sample(range(1, 2 * q + 1), q)]
    start = finite.listed([[share, 1 - share] for share in shares])
    is_own_mirror_image = q == 2 and sum(shares) == 1  # then the rotation changes nothing
    if draw.chance(0.3) and not is_own_mirror_image:
        text = f"C(fix(M ∘ {rotation.text}, start={start.text}) ★ {start.text})"
        return Case(Question(text, q), no_answer)
    turned = start._replace(matrix=np.linalg.matrix_power(rotation.matrix, count % q) @ start.matrix)
    truth = matrices.measures(finite.star(turned, start).matrix)["C"]
    text = f"C(iterate(M ∘ {rotation.text}, {count}, start={start.text}) ★ {start.text})"
    return Case(Question(text, q), near(truth))


def parity_of(bits):
    """The text of a parity check on `bits` copies of M."""
    return "M" if bits == 1 else f"check(M, {parity_of(bits - 1)})"


def erasure_folds(draw):
    """Cores and LDPC codes on either side of a fold, and starts on either side of an unstable point."""
    offset = draw.sign() * draw.scale(1e-6, 0.2)
    if draw.chance(0.5):
        variables, checks = draw.choice([(3, 6), (3, 4), (4, 8), (3, 5), (5, 10)])
        noise = short(erasure.ldpc_threshold(variables, checks) * precise(1 + offset), 9)
        f, first = f"LDPC({variables}, {checks}, EC({spell(noise)}))", Fraction(1)

        def step(erased):
            return precise(noise) * (1 - (1 - erased) ** (checks - 1)) ** (variables - 1)

    else:
        bits = draw.randint(2, 4)
        degree, first = short(erasure.core_threshold(bits) * precise(1 + offset), 9), Fraction(0)
        if draw.chance(0.5):
            unstable = draw.between(0.5, 0.9, 2)
            degree = short(-mp.log(precise(unstable)) / precise(1 - unstable) ** bits, 12)
            first = unstable * (1 + offset / 4)
        f = f"{parity_of(bits)}^★Pois({spell(degree)})"

        def step(erased):
            return Poisson(degree).generating(1 - (1 - erased) ** bits)

    beyond = TOO_SLOW if abs(offset) < 10 * SLOWEST else None  # past a fold, a step is about offset/10
    return _erasure_case(draw, 2, f"fix({f}, start=EC({spell(first)}))", erasure.limit(step, first), beyond)


def erasure_branches(draw):
    """Every row of a branch lies in its range and on the curve d = −log ε/(1 − ε)^bits, or at Trivial."""
    bits = draw.choice([1, 1, 2, 3])
    q = 2 if bits > 1 else draw.choice([2, 3])
    critical = erasure.core_threshold(bits) if bits > 1 else 1
    low, high = (short(critical * float(factor)) for factor in (draw.scale(0.1, 0.95), draw.scale(1.1, 3)))

    def degree_at(known):
        return -math.log1p(-known) / known**bits

    def expect(question, table):
        findings, stabilities = [], set()
        for degree, chi2, stable in zip(table["d"], table["chi2"], table["stable"], strict=True):
            if not low - 1e-6 <= float(degree) <= high + 1e-6:
                return Finding(Status.WRONG, f"a row at d = {float(degree)} is outside the range")
            known, doubt = chi2.value / (q - 1), chi2.error / (q - 1)
            stabilities.add("trivial" if known <= doubt else stable)
            if known > doubt:
                shift = max(abs(degree_at(known + side * doubt) - degree_at(known)) for side in (-1, 1))
                findings.append(compare(degree, Estimate(degree_at(known), shift + 1e-14)))
        if missing := {"trivial", True, bits == 1} - stabilities:
            return Finding(Status.WRONG, f"no row is {missing} in the column `stable`")
        return worst(findings)

    text = f"branch(d ↦ {parity_of(bits)}^★Pois(d), {spell(low)}, {spell(high)})"
    return Case(Question(text, q), expect)


def _binary_case(draw, kernel, strength, asymmetric, options):
    mean = draw.ratio(nearest=3e-3) / strength**2
    law = Count(round(mean)) if 2 <= mean < 1e4 and draw.chance(0.2) else draw.law(mean)
    if abs(law.mean * strength**2 - 1) < 2e-3:
        raise Unsettled("too near the threshold for plain steps")
    trivial, perfect = finite.Finite("Trivial", np.ones((2, 1))), finite.Finite("Id", np.eye(2))
    survey = finite.leaf(draw, 2, asymmetric) if draw.chance(0.5) else trivial
    weak = finite.potts(2, draw.scale(1e-3, 0.3)) if survey is trivial else trivial
    start = draw.choice([perfect, perfect, weak, finite.leaf(draw, 2, asymmetric)])
    steps = int(draw.scale(2, 300)) if draw.chance(0.25) else None
    name = draw.weighted({"C": 3, "chi2": 2, "Z": 3, "Pe": 1.5})
    truth = binary.measure(name, binary.Recursion(kernel.matrix, law, survey.matrix), start.matrix, steps)
    f = f"(M ∘ {kernel.text})^★{law}" + ("" if survey is trivial else f" ★ {survey.text}")
    channel = f"iterate({f}, {steps}, start={start.text})" if steps else f"fix({f}, start={start.text})"
    return Case(Question(f"{name}({channel})", 2, options), near(truth))


def binary_limits(draw):
    strength = draw.strength(2)
    options = draw.options(2) or ({"solver": "plain"} if draw.chance(0.1) else {})
    return _binary_case(draw, finite.potts(2, strength), strength, False, options)


def asymmetric_limits(draw):
    """A biased kernel, whose transition is discontinuous once the rarer input has a share under about 0.2."""
    strength = draw.between(0.05, 0.9, 2) if draw.chance(0.8) else draw.scale(1e-3, 0.05)
    kernel = finite.listed(biased_kernel(draw.scale(0.02, 0.5), strength))
    return _binary_case(draw, kernel, strength, True, draw.options(2, sampled=0.03))


def bounded_limits(draw):
    strength = draw.strength(2)
    options = {"bounds": True, "tol": 1e-2}
    return _binary_case(draw, finite.potts(2, strength), strength, False, options)
