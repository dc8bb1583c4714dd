"""Thresholds, basins and verdicts, against Kesten–Stigum, erasure folds and the large-degree limit."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from oracles import binary, erasure, large_degree, matrices
from oracles.estimates import Estimate, Unsettled, mp, precise, rounded, spell
from oracles.laws import Poisson

from cases.draws import FLAT, MAX_MEAN, biased_kernel, short, spell_matrix
from cases.judging import Case, Finding, Question, Status, near, verdict
from cases.recursions import parity_of

THRESHOLD_WIDEST = 1e-4  # relative
SAMPLED_THRESHOLD_WIDEST = 5e-3
SAMPLED_MARGIN = 5e-3  # the nearest that a case at q > 5 comes to a fold, relative to dλ²

# (q, λ, d), with d between the reconstruction threshold on a Poisson tree and Kesten–Stigum. For colouring
# the thresholds are published: 8.35 to 8.367 and 12.837. At λ = −0.3 a separate program gave 10.8804.
BISTABLE = ((4, Fraction(-1, 3), 8.4), (5, Fraction(-1, 4), 12.9), (4, Fraction(-3, 10), 10.9))


def threshold_widest(q, value):
    return abs(value) * (THRESHOLD_WIDEST if q <= 5 else SAMPLED_THRESHOLD_WIDEST)


def equivalent_map(draw, kernel, law):
    """BP or a map with the same thresholds: its square, its conjugate, or a damped form of it."""
    f = f"(M ∘ {kernel})^★{law}"
    return draw.choice([f, f"({f})({f})", f"M^★{law} ∘ {kernel}", f"0.5·M + 0.5·{f}"])


def wide_range(draw, critical):
    """The ends of a range about a positive number, from a hair's breadth to all that is allowed."""
    low = draw.weighted(
        {0: 1, critical * draw.between(0.1, 0.9): 3, critical * (1 - draw.scale(1e-4, 0.1)): 1}
    )
    high = draw.weighted({critical * draw.scale(1.1, 1e6): 1, critical * (1 + draw.scale(1e-4, 3)): 3})
    return short(low, 7), min(short(high, 7), MAX_MEAN)


def rewritten(draw, low, high):
    """A degree between two ends as a function of x: its text, the range of x, and x as a function of it."""
    shift, factor = short(high * 2), draw.scale(1e-7, 1e7, 1)
    low = max(low, high / 10**9)
    text, inverse = draw.choice(
        [
            ("x^2", mp.sqrt),
            ("exp(x)", mp.log),
            ("1/x", lambda degree: 1 / degree),
            ("sqrt(x)", lambda degree: degree**2),
            (f"{spell(shift)} - x", lambda degree: precise(shift) - degree),
            (f"x·{spell(factor)}", lambda degree: degree / precise(factor)),
        ]
    )
    ends = sorted(short(inverse(precise(end)), 14) for end in (low, high * Fraction(999999, 10**6)))
    return text, ends, inverse


def degree_searches(draw):
    """Kesten–Stigum is tight at q ≤ 3, in any range, for any form of the map and of its parameter."""
    q = draw.weighted({2: 4, 3: 1})
    strength = draw.strength(q)
    kernel, critical = f"Potts({spell(strength)})", 1 / strength**2
    if q == 2 and 0 < strength < 0.3 and draw.chance(0.5):  # it is tight for a slight bias too
        kernel = spell_matrix(biased_kernel(draw.between(0.35, 0.49, 2), strength))
    ends, degree, truth, beyond = wide_range(draw, critical), "x", precise(critical), None
    widest = threshold_widest(q, critical)
    if draw.chance(0.35):
        degree, ends, inverse = rewritten(draw, *ends)
        truth, widest = inverse(truth), abs(inverse(truth + precise(widest)) - inverse(truth))
    elif draw.chance(0.08):
        degree, ends = f"{spell(critical)}·(1 + (x - 1)^{draw.choice([3, 5])}/2)", (0, draw.between(1.5, 3))
        truth, widest, beyond = mp.mpf(1), THRESHOLD_WIDEST, FLAT
    f = equivalent_map(draw, kernel, f"Pois({degree})")
    text = f"threshold(x ↦ {f}, {spell(ends[0])}, {spell(ends[1])})"
    return Case(Question(text, q), near(rounded(truth), float(widest)), beyond)


def strength_searches(draw):
    """A range of λ that passes through 0, so that the map weakens before it strengthens."""
    q = draw.weighted({2: 3, 3: 1})
    law = draw.law(draw.scale(1.5 if q == 2 else 5, 1e4))
    critical, side = precise(law.mean) ** -0.5, draw.sign()
    farthest = Fraction(1) if side > 0 else Fraction(1, q - 1)
    outer = draw.choice(
        [farthest, short(critical + (precise(farthest) - critical) * draw.uniform(0.02, 1), 6)]
    )
    inner = short(critical * draw.uniform(-0.999, 0.9), 6)
    low, high = sorted([side * inner, side * outer])
    text = f"threshold(λ ↦ BP(λ, {law}), {spell(low)}, {spell(high)})"
    return Case(Question(text, q), near(rounded(side * critical), threshold_widest(q, float(critical))))


def erasure_thresholds(draw):
    """Discontinuous transitions of the example plugin's parity check."""
    if draw.chance(0.3):
        variables, checks = draw.choice([(3, 6), (3, 4), (4, 8), (3, 5), (5, 10)])
        truth = rounded(erasure.ldpc_threshold(variables, checks))
        low, high = (
            short(truth.value * factor) for factor in (draw.uniform(0.1, 0.99), draw.uniform(1.01, 1.5))
        )
        f = f"C(fix(LDPC({variables}, {checks}, EC(x)), start=Trivial)) > 0.69"
        options = {"tol": 5e-5}  # a bisection goes no nearer to the fold than this
    else:
        bits = draw.randint(2, 4)
        truth = rounded(erasure.core_threshold(bits))
        low, high = wide_range(draw, truth.value)
        f, options = f"{parity_of(bits)}^★Pois(x)", {}
    question = Question(f"threshold(x ↦ {f}, {spell(low)}, {spell(high)})", 2, options)
    return Case(question, near(truth, 3 * threshold_widest(2, truth.value)))


def biased_thresholds(draw):
    """A fold at q = 2: density evolution from Id must die just below it and live just above."""
    strength, offset = draw.between(0.05, 0.7, 2), draw.scale(1e-4, 1e-2)
    rows = biased_kernel(draw.scale(0.01, 0.1), strength)
    low, high = (short(factor / strength**2) for factor in (draw.scale(0.01, 0.1), draw.scale(1.05, 30)))

    def expect(question, found):
        detail = f"gave {found.value!r} ± {found.error:.1e}"
        for side in (-1, 1):
            degree = short(found.value * (1 + side * offset) + side * found.error, 12)
            recursion = binary.Recursion(matrices.matrix(rows), Poisson(degree), np.ones((2, 1)))
            limit = binary.measure("chi2", recursion, np.eye(2))
            if (limit.value > 10 * limit.error) != (side > 0):
                return Finding(Status.WRONG, f"{detail}, but chi2 is {limit.value} at {float(degree)}")
        return Finding(
            Status.WIDE if found.error > threshold_widest(2, found.value) else Status.RIGHT, detail
        )

    f = equivalent_map(draw, spell_matrix(rows), "Pois(d)")
    return Case(Question(f"threshold(d ↦ {f}, {spell(low)}, {spell(high)})", 2), expect)


class WeakEdges(NamedTuple):
    """BP at a degree so large that the Gaussian limit describes it, to within `slack` in dλ²."""

    q: int
    strength: Fraction
    mirrored: bool = False

    @property
    def slack(self):
        return float(self.q * abs(self.strength)) ** (2 if self.mirrored else 1)

    @property
    def margin(self):
        """How near to a fold a case may come."""
        return max(4 * self.slack, 1e-5 if self.q <= 5 else SAMPLED_MARGIN)

    def degree(self, kappa):
        return short(kappa / self.strength**2, 12)

    def map(self, degree, erased=1):
        look = f"(M ∘ Potts({spell(self.strength)}))"
        if self.mirrored:
            look = f"(0.5·{look} + 0.5·(M ∘ Potts({spell(-self.strength)})))"
        return f"{look}^★Pois({degree})" + (f" ★ EC({spell(erased)})" if erased != 1 else "")


def _weak_edges(draw, alphabets, mirrored=0.5):
    q = draw.weighted(alphabets)
    if draw.chance(mirrored):
        return WeakEdges(q, draw.scale(1e-4, 1e-2 / q), mirrored=True)
    return WeakEdges(q, draw.sign() * draw.scale(7e-5, 2e-4))


def _large_degree_case(draw, edges, kappa, start, erased=Fraction(1), steps=None):
    """`start` is the m of a Potts or an erasure channel."""
    q, name = edges.q, draw.weighted({"C": 4, "chi2": 2, "Z": 2, "Pe": 1})
    if 0 < start < 1 and draw.chance(0.5):
        root = short(math.sqrt(start), 6)
        source, start = f"Potts({spell(root)})", root**2
    else:
        start = short(start, 6)
        source = {0: "Trivial", 1: "Id"}.get(start, f"EC(1 - {spell(start)})")
    model = large_degree.Model(q, float(kappa), float(erased))
    if steps is None:
        sizes = [nearby.limit(float(start)) for nearby in model.within(edges.margin / 2)]
        if max(sizes) > 1.5 * min(sizes):
            raise Unsettled("the limit jumps within the margin")
    truth = large_degree.measure(name, model, float(start), edges.slack, steps)
    f = edges.map(spell(edges.degree(kappa)), erased)
    channel = f"iterate({f}, {steps}, start={source})" if steps else f"fix({f}, start={source})"
    return Case(Question(f"{name}({channel})", q, draw.options(q, sampled=0)), near(truth))


def large_degrees(draw):
    edges = _weak_edges(draw, {2: 2, 3: 6, 4: 3, 5: 1, 6: 1, 10: 0.7, 30: 0.3}, mirrored=0.8)
    erased = draw.choice([Fraction(1), draw.probability()])
    start = draw.choice([1, 1, draw.scale(1e-6, 0.5), 1 if erased == 1 else 0])
    steps = int(draw.scale(2, 100)) if draw.chance(0.2) else None
    if steps and not start and 1 - erased < Fraction(1, 100):
        raise Unsettled("in its first steps so few looks are revealed that their sum is not Gaussian")
    return _large_degree_case(draw, edges, min(draw.ratio(), 4), start, erased, steps)


def folds(draw):
    """The limit from Id on either side of the reconstruction threshold."""
    edges = _weak_edges(draw, {5: 4, 6: 1, 8: 1, 16: 0.5})
    offset = draw.sign() * draw.scale(edges.margin, max(0.01, 4 * edges.margin))
    return _large_degree_case(draw, edges, large_degree.fold(edges.q).kappa * float(1 + offset), 1)


def basins(draw):
    """Starts on either side of the unstable fixed point, and surveys under which there are two limits."""
    edges = _weak_edges(draw, {5: 4, 6: 1, 8: 1, 16: 0.5})
    fold = large_degree.fold(edges.q)
    if draw.chance(0.3):
        kappa = fold.kappa * draw.uniform(0.995 if edges.q == 5 else 0.97, 1.005)
        erasures = large_degree.bistable_erasures(edges.q, kappa)
        if not erasures:
            raise Unsettled("no survey gives two limits")
        erased = 1 - short((1 - draw.uniform(*erasures)) * draw.choice([1, 1, 0.8, 1.25]), 4)
        return _large_degree_case(draw, edges, kappa, draw.choice([0, 1]), erased)
    unstable = fold.size * float(draw.scale(0.02, 0.7))
    start = unstable * float(1 + draw.scale(0.03, 3)) ** draw.sign()
    return _large_degree_case(draw, edges, large_degree.degree_at(edges.q, unstable), min(start, 1))


def weak_starts(draw):
    """Just below Kesten–Stigum a weak enough start dies out, even where a strong one would not."""
    q, strength = draw.choice([*(known[:2] for known in BISTABLE), (5, draw.between(0.03, 0.3, 2))])
    gap = draw.scale(1e-4, 0.02)
    size = gap * draw.scale(1e-6, 1e-3)  # the unstable point has a size of about the gap
    start = draw.choice([f"Potts({spell(short(math.sqrt(size), 1))})", f"EC(1 - {spell(short(size, 1))})"])
    text = f"C(fix(BP({spell(strength)}, {draw.law((1 - gap) / strength**2)}), start={start}))"
    return Case(Question(text, q), near(Estimate(0.0)))


def fold_thresholds(draw):
    edges = _weak_edges(draw, {5: 1, 6: 1, 10: 1, 20: 0.5}, mirrored=0.3)
    critical = large_degree.fold(edges.q).kappa / float(edges.strength) ** 2
    low, high = (short(critical * factor) for factor in (draw.uniform(0.3, 0.95), draw.uniform(1.05, 3)))
    f = (
        edges.map("d")
        if edges.mirrored
        else equivalent_map(draw, f"Potts({spell(edges.strength)})", "Pois(d)")
    )
    truth = Estimate(critical, critical * (edges.slack + large_degree.TABLE_ERROR))
    question = Question(f"threshold(d ↦ {f}, {spell(low)}, {spell(high)})", edges.q)
    return Case(question, near(truth, threshold_widest(edges.q, critical)))


def unique_limits(draw):
    """At q = 2 every limit is unique (Yu and Polyanskiy), and at any q `robust` is dλ² > 1."""
    name = draw.choice(["robust", "robust", "stable", "irrelevant"])
    q = draw.weighted({2: 5, 3: 3, 4: 0.5}) if name == "robust" else 2
    strength, ratio = draw.strength(q), draw.ratio(nearest=1e-6 if name == "robust" else 1e-3)
    f = equivalent_map(draw, f"Potts({spell(strength)})", draw.law(ratio / strength**2))
    return Case(Question(f"{name}({f})", q), verdict(ratio > 1 if name == "robust" else True))


def split_limits(draw):
    """Between reconstruction and Kesten–Stigum, weak starts die and weak surveys matter (Theorem 2)."""
    q, strength, reconstructs = draw.choice(BISTABLE)
    critical = 1 / strength**2
    degree = critical - (critical - short(reconstructs)) * draw.scale(1e-3, 1)
    f = equivalent_map(draw, f"Potts({spell(strength)})", f"Pois({spell(short(degree, 8))})")
    return Case(Question(f"{draw.choice(['stable', 'irrelevant', 'robust'])}({f})", q), verdict(False))


def large_degree_verdicts(draw):
    """Irrelevance fails from a cusp, below the reconstruction threshold, up to Kesten–Stigum."""
    edges = _weak_edges(draw, {5: 3, 6: 1, 8: 1}, mirrored=0)
    q, name = edges.q, draw.choice(["stable", "irrelevant"])
    fold = large_degree.fold(q).kappa
    kappa = draw.choice(
        [draw.uniform(fold - (1 - fold) / 4, 1)] * 3 + [draw.uniform(0.2, 0.6), draw.uniform(1, 2)]
    )
    nearby = [model.kappa for model in large_degree.Model(q, kappa).within(edges.margin)]
    if name == "stable":
        truths = {not fold < other < 1 for other in nearby}
    else:
        truths = {large_degree.bistable_erasures(q, other) is None for other in nearby}
    # Just below the erasure surveys' cusp, some other survey might still give two limits.
    if len(truths) > 1 or (name == "irrelevant" and True in truths and 0.6 < kappa < 1):
        raise Unsettled("the verdict changes within the margin")
    f = equivalent_map(draw, f"Potts({spell(edges.strength)})", f"Pois({spell(edges.degree(kappa))})")
    return Case(Question(f"{name}({f})", q), verdict(truths.pop()))
