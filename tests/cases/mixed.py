"""Where features meet. An answer must agree with another engine, and with whole trees if they are small."""

import contextlib
import math
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
from oracles import binary, matrices, systems, trees
from oracles.estimates import Estimate, Unsettled, spell
from oracles.laws import Poisson
from oracles.systems import Parities
from scipy.special import entr, rel_entr

import chanalg
from cases import models
from cases.draws import FORCED, short
from cases.judging import WIDEST_AT_LARGE_Q, Case, Finding, Question, Status, against, compare, worst
from cases.models import Models, SmallModels, spell_prior
from cases.priors import KINKED, SINGULAR, SMOOTH

SAMPLED = 4e-3  # a budget: the tolerance of the second opinion
ROUGH = 1e-3  # a budget: that of a question which only has to tell two cases apart
LISTED_GIB = 0.05  # a budget: the memory for a list of atoms
SEARCHES = "threshold", "threshold", "transitions"
ORDERS = "0.2", "0.45", "0.6", "1.5", "3", "6", "30"

# Each measure's function of the posteriors and the prior.
AVERAGES = {
    "C": lambda p, prior: rel_entr(p, prior).sum(axis=1),
    "H": lambda p, prior: entr(p).sum(axis=1),
    "chi2": lambda p, prior: (p**2 / prior).sum(axis=1) - 1,
    "Pe": lambda p, prior: 1 - p.max(axis=1),
    "Z": lambda p, prior: 2 * np.sqrt(p[:, 0] * p[:, 1]),
}


def _sibson(look, prior, order):
    def norm(posteriors):
        return (prior * (posteriors / prior) ** order).sum(axis=1) ** (1 / order)

    mean, error = trees.average(look, prior, norm)
    if error > mean / 2:
        raise Unsettled("the logarithm is too steep")
    scale = order / (order - 1)
    return Estimate(scale * math.log(mean), -abs(scale) * math.log1p(-error / mean))


def _unknown():
    raise Unsettled("this is no mean of a bounded function")


def _measured(drawn, channel, kinds=None):
    """The text of a measure of the channel, and a function that finds it from trees."""
    draw, prior = drawn.draw, np.array(drawn.prior, float)
    usual = {"C": 1, "H": 0.5, "chi2": 1, "Pe": 1.5, "Z": channel.q == 2, "SKL": 1.5, "renyi": 2, "mean": 2}
    kind = draw.weighted(kinds or usual | {"capacity": 0.7 * (channel.q < 4), "contraction": 0.7})
    rest, oracle = ", chi2" * (kind == "contraction"), _unknown
    if kind == "renyi":
        order = draw.choice(ORDERS)
        rest, oracle = f", {order}", lambda: _sibson(channel.look, prior, float(order))
    elif kind == "mean":
        typed, function = draw.choice([*SMOOTH.items(), *KINKED.items(), *SINGULAR.items()])
        rest, oracle = f", π ↦ {typed}", lambda: trees.average(channel.look, prior, function)
    elif kind in AVERAGES:
        oracle = lambda: trees.average(channel.look, prior, lambda p: AVERAGES[kind](p, prior))  # noqa: E731
    return f"{drawn.setting}{kind}({channel.text}{rest})", oracle


def _second_opinion(drawn, channel):
    text, oracle = _measured(drawn, channel)
    seed = drawn.draw.randrange(100)

    def expect(question, number):
        scale = max(1, abs(number.value))
        findings = [compare(number, Estimate(number.value), WIDEST_AT_LARGE_Q * scale)]
        with contextlib.suppress(Unsettled):
            findings.append(compare(number, oracle()))
        engine = "population" if number.method == "lattice" else "lattice"
        options = {"engine": engine, "seed": seed}
        if number.method != "exact" and math.isfinite(scale):
            options["tol"] = SAMPLED * scale
        with contextlib.suppress(chanalg.ComputeError):  # an engine that is forced may decline
            findings.append(against(number, replace(question, options=options).ask()))
        return worst(findings)

    return Case(Question(text, channel.q, {"seed": seed}), expect, drawn.limit_of(text))


def mixed_expressions(draw):
    drawn = Models(draw, {2: 4, 3: 5, 4: 0.5}, priors=0.7)
    return _second_opinion(drawn, drawn.expression())


def mixed_recursions(draw):
    drawn = Models(draw, {2: 8, 3: 2, 4: 0.1})
    return _second_opinion(drawn, drawn.recursive())


def mixed_alphabets(draw):
    drawn = Models(draw, {2: 3, 3: 1}, priors=0.7)
    return _second_opinion(drawn, drawn.through_another_alphabet())


def small_models(draw):
    """The other engines against a list of all the atoms, which tells their last digit too."""
    drawn = SmallModels(draw, {2: 10, 3: 3, 4: 0.5, 6: 0.5}, blocks=False)
    channel = drawn.channel()
    text, _ = _measured(drawn, channel)
    try:
        listed = Question(text, channel.q, {"engine": "atoms", "memory": LISTED_GIB}).ask()
    except chanalg.ComputeError:
        raise Unsettled("it has too many atoms") from None
    is_sampled = channel.q > 3 or draw.chance(0.15)  # a budget: an asymmetric lattice is slow from q = 4
    options = {"engine": "population", "tol": 2 * SAMPLED} if is_sampled else {"engine": "lattice"}
    return Case(Question(text, channel.q, options), lambda _, number: against(number, listed), FORCED)


def mixed_bounds(draw):
    """Bounds must meet the estimate, which they are not made from."""
    drawn = Models(draw, {2: 8, 3: 1})
    channel = drawn.channel()
    text, _ = _measured(drawn, channel, {"C": 1, "H": 1, "chi2": 1, "Pe": 1, "renyi": 1})

    def expect(question, number):
        estimate = replace(question, options={"tol": ROUGH}).ask()
        slack = estimate.error + 1e-15 * abs(estimate.value)
        holds = number.lower - slack <= estimate.value <= number.upper + slack
        return Finding(
            Status.RIGHT if holds else Status.WRONG, f"gave {number}, and the estimate is {estimate}"
        )

    question = Question(text, channel.q, {"bounds": True, "tol": 3e-2})
    return Case(question, expect, "not every channel has bounds")


def mixed_orders(draw):
    """The better channel in any order has more information under every prior."""
    drawn = Models(draw, {2: 8, 3: 1}, priors=0, blocks=False)
    better, worse = draw.sample([drawn.channel().text, drawn.survey(drawn.q).text], 2)
    order = draw.choice(["upgraded", "less_noisy", "more_capable"])
    priors = [spell_prior(drawn.chances(drawn.q, zeros=False)) for _ in range(2)]

    def expect(question, found):
        if found.value is None:
            return Finding(Status.REFUSED, found.reason)
        if not found.value:  # then no stronger order holds
            stronger = order != "upgraded" and question.about(f"upgraded({better}, {worse})").ask().value
            return Finding(Status.WRONG if stronger else Status.RIGHT, found.reason)
        for prior in priors:
            gap = Question(f"C({better}, prior={prior}) - C({worse}, prior={prior})", drawn.q).ask()
            if gap.value < -gap.error:
                return Finding(Status.WRONG, f"gave true, but C differs by {gap} under {prior}")
        return Finding(Status.RIGHT, found.reason)

    return Case(Question(f"{order}({better}, {worse})", drawn.q), expect, "a tie may be undecided")


def mixed_distances(draw):
    """A channel that is simulated to within a deficiency errs at most so much more often, under any prior."""
    drawn = Models(draw, {2: 8, 3: 1}, priors=0, blocks=False)
    wanted, given = draw.sample([drawn.expression().text, drawn.survey(drawn.q).text], 2)
    prior = spell_prior(drawn.chances(drawn.q, zeros=False))

    def expect(question, number):
        gap = Question(f"Pe({given}, prior={prior}) - Pe({wanted}, prior={prior})", drawn.q).ask()
        is_within = gap.value - gap.error <= number.value + number.error
        detail = f"gave {number.text}, and Pe differs by {gap.text} under {prior}"
        return Finding(Status.RIGHT if is_within else Status.WRONG, detail)

    return Case(Question(f"deficiency({wanted}, {given})", drawn.q), expect, "not every channel has bounds")


def saved_channels(draw):
    """A channel that was saved from a rough run is the same channel."""
    drawn = Models(draw, {2: 1})
    system = models.recursion(drawn.system(), [drawn.start(drawn.q)] * 2, drawn.steps(), draw.randrange(2))
    channel = system if draw.chance(0.3) else drawn.channel()

    def expect(question, report):
        with tempfile.TemporaryDirectory() as folder:
            report.save(path := Path(folder, "saved.json"))
            loaded = Question(f'{drawn.setting}C(load("{path.as_posix()}"))', drawn.q).ask()
        return against(
            loaded, Question(f"{drawn.setting}C({channel.text})", drawn.q).ask(), WIDEST_AT_LARGE_Q
        )

    return Case(Question(drawn.setting + channel.text, drawn.q, {"tol": 3e-2}), expect)


def _onset(is_informed, margin):
    """Expect a threshold, or a table whose first row is one, with a relative margin either side."""

    def expect(question, found):
        x = found["d"][0] if "transitions(" in question.text else found
        informed = [is_informed(short(x.value * (1 + side * margin) + side * x.error, 8)) for side in (-1, 1)]
        status = Status.RIGHT if informed == [False, True] else Status.WRONG
        return Finding(status, f"gave {x.text}, and either side the limit is informed: {informed}")

    return expect


def mixed_thresholds(draw):
    """With no survey, the limit from Id is Trivial just below the threshold, and not just above it."""
    drawn = Models(draw, {2: 1}, priors=0.3)
    q, edges = drawn.q, [drawn.edge(drawn.q) for _ in range(draw.weighted({1: 3, 2: 1}))]
    law = draw.choice(["Pois(d)", "Pois(d)", "Geom(1/(1 + d))", "Binom(40, d/40)"])
    maps = [lambda *members, i=i: models.power(edges[i](members[i - 1]), law) for i in range(len(edges))]
    f, ends = models.spell_map(maps, [q] * len(maps)), (Fraction(3, 10), 39)

    def is_informed(degree):
        text = f"d = {spell(degree)}; chi2(fix({f}){'[0]' * (len(maps) > 1)})"
        limit = Question(text, q, {"tol": ROUGH**2}).ask()
        return limit.value > limit.error

    with contextlib.suppress(chanalg.ComputeError):
        if list(map(is_informed, ends)) == [False, True]:
            text = f"{drawn.setting}{draw.choice(SEARCHES)}(d ↦ {f}, {', '.join(map(spell, ends))})"
            return Case(Question(text, q), _onset(is_informed, 0.02))
    raise Unsettled("the range has no threshold")


def system_thresholds(draw):
    """A ring of erasures under parity checks, against plain iteration either side of its threshold."""
    size = draw.randint(2, 4)
    terms = [Parities(i, draw.scale(0.3, 3), ((i + 1) % size,) * draw.randint(1, 3)) for i in range(size)]
    for _ in range(draw.randint(0, 2)):
        sources = tuple(draw.choices(range(size), k=draw.randint(1, 3)))
        terms.append(Parities(draw.randrange(size), draw.scale(1e-3, 2), sources))
    members = [f"X{member}" for member in range(size)]
    bodies = [
        " ★ ".join(
            f"({' ⊞ '.join(members[source] for source in term.sources)})^★Pois({spell(term.degree)}·d)"
            for term in terms
            if term.member == member
        )
        for member in range(size)
    ]

    def is_informed(factor):
        step = systems.erasure_step([t._replace(degree=t.degree * factor) for t in terms], [0] * size)
        known = np.ones(size)
        for _ in range(systems.MOST_ERASURE_STEPS):
            known = step(known)
        return bool(known.max() > 1e-9)

    text = f"{draw.choice(SEARCHES)}(d ↦ (({', '.join(members)}) ↦ ({', '.join(bodies)})), 0.05, 30)"
    return Case(Question(text, draw.weighted({2: 6, 3: 1})), _onset(is_informed, 2e-3))


def proved_ranges(draw):
    """C rises with the degree, so a bound on it holds over a range just when it holds at the worse end."""
    strength, erased = draw.between(0.3, 0.8, 2) * draw.sign(), draw.choice([1, draw.between(0.5, 0.95, 2)])
    low = short(draw.between(1.2, 3) / strength**2)
    high, side, holds = short(low * draw.between(1.01, 1.2)), draw.sign(), draw.chance(0.5)
    worse = low if side > 0 else high
    model = binary.Recursion(matrices.potts(2, strength), Poisson(worse), matrices.erasure(2, erased))
    truth = binary.measure("C", model, np.eye(2))
    bound = short(truth.value - side * (1e-2 if holds else -draw.scale(1e-9, 1e-3)), 13)
    measured = f"C(fix(BP({spell(strength)}, Pois(d), EC({spell(erased)}))))"
    claim = f"{measured} {'>' if side > 0 else '<'} {spell(bound)}"

    def expect(question, number):
        try:
            chanalg.prove(claim, q=2, over={"d": (low, high)})
        except chanalg.ComputeError as failure:
            return Finding(Status.REFUSED, f"{claim}: {failure.message}") if holds else compare(number, truth)
        return compare(number, truth) if holds else Finding(Status.WRONG, f"proved {claim} on {low}:{high}")

    return Case(Question(f"d = {spell(worse)}; {measured}", 2), expect)
