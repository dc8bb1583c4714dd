"""Questions that take many measures, on random models: calculus, growth, trajectories, sweeps and codes."""

import contextlib
from fractions import Fraction

from oracles import erasure
from oracles.estimates import Estimate, Unsettled, mp, precise, rounded, spell

import chanalg
from cases import codes, models
from cases.draws import short
from cases.judging import Case, Finding, Question, Status, against, compare, near, worst
from cases.models import Channel, Models

BESIDE_A_FOLD = "a limit has no slope at a fold, and a steep one beside it"


def slopes_at_folds(draw):
    """Erasures under parity checks, where a share k is known at the degree log(ε/(1 − k))/k^bits."""
    drawn = Models(draw, {2: 4, 3: 1})
    bits, erased = draw.randint(2, 4), draw.choice([1, 1 - draw.scale(1e-4, 0.03)])

    def degree(share):
        return mp.log(precise(erased) / (1 - share)) / share**bits

    least = mp.findroot(lambda share: mp.diff(degree, share), (0.5, 0.99), solver="anderson")
    at = short(degree(least) * (1 + draw.sign() * precise(draw.scale(1e-5, 1e-1))), 10)
    known = 1 - erasure.limit(lambda e: precise(erased) * mp.exp(-precise(at) * (1 - e) ** bits), 0)
    entropy = -sum(precise(chance) * mp.log(precise(chance)) for chance in drawn.prior)
    slope = entropy / mp.diff(degree, known, h=known * 1e-20) if known > 1e-30 else 0
    look = draw.choice([f"(X^⊞{bits})", f"(X^⊗{bits} ∘ XOR({bits + 1}))"])
    body = f"{look}^★Pois(d) ★ EC({spell(erased)})"
    limit = draw.choice([f"fix(X ↦ {body})", f"fix((X, Y) ↦ (Y, {body}))[0]"])
    question = Question(f"{drawn.setting}derivative(d ↦ C({limit}), {spell(at)})", drawn.q)
    is_beside = abs(precise(at) / degree(least) - 1) < 1e-4
    return Case(
        question, near(rounded(slope), 1e-4 * max(1, float(slope))), BESIDE_A_FOLD if is_beside else None
    )


def slopes_in_surveys(draw):
    """A measure is linear in a mixture, and a further look that is seldom taken adds its gain."""
    drawn = Models(draw, {2: 1})
    channel, look = drawn.channel().text, drawn.survey(2).text
    name, rate = draw.choice(["C", "chi2", "H", "Z"]), draw.choice([0, draw.scale(1e-3, 3)])
    setting = f"{drawn.setting}W = {channel}; V = {look}; "
    gain = f"{name}(W ★ V^★Pois({spell(rate)}) ★ V) - {name}(W ★ V^★Pois({spell(rate)}))"

    def expect(question, number):
        return against(number, question.about(setting + gain).ask())

    return Case(Question(f"{setting}derivative(t ↦ {name}(W ★ V^★Pois(t)), {spell(rate)})", 2), expect)


def growth_rates(draw):
    """KS is the factor by which a step multiplies the χ² of a weak channel, once that has its shape."""
    drawn = Models(draw, {2: 1}, priors=0.3)
    edge, law, noise = drawn.edge(2), drawn.law(), draw.chance(0.3) and drawn.kernel(2)

    def f(child):
        seen = models.power(edge(child), law)
        return models.through(noise, seen) if noise else seen

    step = f(Channel("M", 2)).text

    def expect(question, number):
        once, twice = (
            question.about(f"chi2(iterate({step}, {steps}, Potts(1e-4)))·1e8").ask() for steps in (1, 2)
        )
        if once.value < 1e-4:
            return compare(number, Estimate(0, 1e-2))
        error = (twice.error + number.value * once.error) / (once.value - once.error)
        return compare(number, Estimate(twice.value / once.value, error + 2e-3 * (1 + number.value) ** 2))

    return Case(Question(f"{drawn.setting}KS({step})", 2), expect)


def trajectories(draw):
    """A row of the one pass is the iterate of its depth."""
    drawn = Models(draw, {2: 1}, priors=0.2, extremes=0)  # a budget: a tiny Pe takes seconds at each depth
    f, start = drawn.step(2) if draw.chance(0.75) else drawn.block_model(), drawn.start(2)
    depth, name = draw.randint(1, 4), draw.choice(["C", "chi2", "Z", "Pe"])
    alone = f"{drawn.setting}{name}({models.recursion([f], [start], depth).text})"
    text = f"trajectory({f(Channel('M', 2)).text}, {depth + draw.randint(0, 3)}, start={start.text})"

    def expect(question, table):
        return against(table[name][depth], Question(alone, 2).ask())

    return Case(Question(drawn.setting + text, 2, {"tol": 1e-3}), expect)


def swept_proofs(draw):
    """Every row of a sweep over a proof's range lies in the enclosure that was proved for the range."""
    q, name = draw.weighted({2: 6, 3: 1}), draw.choice(["C", "chi2", "Z"])
    strength, survey = draw.between(0.3, 0.7, 2), draw.choice(["Trivial", "EC(0.8)", "Potts(0.3)"])
    low = short(draw.between(1.5, 3) / strength**2)
    high = short(low * (1 + draw.scale(1e-8, 1e-2)), 12)
    measured = f"{name}(fix(BP({spell(strength)}, Pois(d), {survey})))"

    def expect(question, number):
        proof = chanalg.prove(f"{measured} > 0", q=q, over={"d": (low, high)})
        ((least, most),) = ((float(ends.low), float(ends.high)) for ends in proof.enclosures.values())
        table = chanalg.sweep(measured, {"d": [float(low), float(high)]}, q=q, jobs=1)
        enclosure = Estimate((least + most) / 2, (most - least) / 2)
        return worst([against(table["value"][0], number), *(compare(n, enclosure) for n in table["value"])])

    return Case(Question(f"d = {spell(low)}; {measured}", q), expect)


def polar_channels(draw):
    """A bit channel of any W is a chain of ⊞ and ★, if the first step's sum is known to be 0."""
    drawn, steps = Models(draw, {2: 1}, priors=0), draw.randint(1, 3)
    base = drawn.survey(2) if draw.chance(0.5) else drawn.dressed(drawn.survey(2))
    index, name = draw.randrange(2**steps), draw.choice(["C", "Z", "Pe"])
    lines = [f"W = {base.text}"]
    for bit in f"{index:0{steps}b}":
        lines.append("W = 0.5·(W ★ W) + 0.5·(W ★ (W ∘ BSC(1)))" if bit == "1" else "W = W ⊞ W")

    def expect(question, table):
        return against(table[name][index], question.about("; ".join([*lines, f"{name}(W)"])).ask())

    return Case(Question(f"polar({base.text}, {2**steps})", 2), expect)


def noisy_codes(draw):
    """The lattice, which shares no numerics with the threshold, decodes below it and stalls above."""
    drawn = Models(draw, {2: 1}, priors=0)
    bits, checks = codes.degrees(draw, 3, 6, draw.randint(1, 2)), codes.degrees(draw, 7, 12, 1)
    flips = [spell(draw.between(0, 1, 1)) for _ in range(2)]
    noise = draw.choice(
        [
            f"Matrix([[1 - {flips[0]}·x, {flips[0]}·x], [x, 1 - x]])",
            f"x·{drawn.matrix(2, 3).text} + (1 - x)·Id",
            f"(x·Trivial + (1 - x)·Id) ∘ Matrix([[0.999, 0.001], [{flips[1]}/100, 1 - {flips[1]}/100]])",
            f"x·Potts({spell(draw.scale(0.01, 0.5))}) + (1 - x)·Id",
            "AWGN(2·x + 0.1) ∘ Matrix([[1, 0], [0.01, 0.99]])",
        ]
    )
    code, margin = codes.ldpc(bits, checks, noise), draw.scale(5e-4, 2e-2)
    high = Fraction(1, 2) if noise.startswith("Matrix") else Fraction(9, 10)

    def stalls(x):
        """None where the lattice declines."""
        text = f"x = {spell(short(x, 8))}; H(fix({code}, start=Trivial))"
        with contextlib.suppress(chanalg.ComputeError):
            return Question(text, 2, {"tol": 1e-4, "engine": "lattice"}).ask().value > 1e-3

    def expect(question, found):
        sides = [stalls(found.value * (1 + side * margin) + side * found.error) for side in (-1, 1)]
        status = Status.WRONG if sides[0] is True or sides[1] is False else Status.RIGHT
        return Finding(status, f"gave {found.text}; {spell(margin)} of it either side, it stalls: {sides}")

    if not stalls(high):
        raise Unsettled("it always decodes")
    return Case(Question(f"decoding_threshold(x ↦ {code}, 0.001, {spell(high)})", 2), expect)
