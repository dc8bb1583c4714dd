"""Identities that tie one feature to another, on random models. Both sides keep all their digits."""

from fractions import Fraction

import numpy as np
from oracles.estimates import Estimate, spell

from cases import models
from cases.draws import spell_matrix
from cases.judging import WIDEST_AT_LARGE_Q, Case, Question, against, compare
from cases.models import Channel, Models, spell_prior

ALPHABETS = {2: 8, 3: 1.5}


def _equal(drawn, text, twin):
    def expect(question, number):
        other = question.about(drawn.setting + twin).ask()
        widest = WIDEST_AT_LARGE_Q * max(1, abs(other.value))
        finding = against(number, other, widest)
        return finding._replace(detail=f"{finding.detail}, from {twin.split('; ')[-1]}")

    return Case(Question(drawn.setting + text, drawn.q), expect, drawn.limit_of(text))


def _of_a_channel(drawn, pairs):
    """One of these pairs of texts, in which W is a random channel."""
    binding = f"W = {drawn.channel().text}; "
    return _equal(drawn, *(binding + text for text in drawn.draw.choice(pairs)))


def chain_rules(draw):
    """I(U; Y) = I(X; Y) − I(X; Y | U), where a kernel takes U to X."""
    drawn = Models(draw, ALPHABETS, priors=0, blocks=False)
    size = draw.randint(2, 3)
    prior, rows = drawn.chances(size, zeros=False), [drawn.chances(drawn.q, zeros=False) for _ in range(size)]
    given = " - ".join(
        f"{spell(p)}·C(W, prior={spell_prior(row)})" for p, row in zip(prior, rows, strict=True)
    )
    joint = f"C(W, prior={spell_prior(np.array(prior) @ np.array(rows))})"
    text = f"C(W ∘ {spell_matrix(rows)}, prior={spell_prior(prior)})"
    return _of_a_channel(drawn, [(text, f"{joint} - {given}")])


def typed_measures(draw):
    """A named measure is the mean of its function, and the mean posterior is the prior."""
    drawn = Models(draw, ALPHABETS, priors=0.8)
    chances = list(map(spell, drawn.prior))
    pairs = [
        ("mean(W, π ↦ -sum(π·log(π)))", "H(W)"),
        ("C(W) + H(W)", "H(Trivial)"),
        ("mean(W, π ↦ 1 - max(π))", "Pe(W)"),
        (f"mean(W, π ↦ {' + '.join(f'π[{x}]^2/{p}' for x, p in enumerate(chances))} - 1)", "chi2(W)"),
        ("mean(W, π ↦ π[1])", f"mean(Trivial, π ↦ {chances[1]})"),
    ]
    for order in ("0.3", "0.7", "2", "8"):
        norm = " + ".join(f"{p}·(π[{x}]/{p})^{order}" for x, p in enumerate(chances))
        pairs.append((f"renyi(W, {order})", f"{order}/({order} - 1)·log(mean(W, π ↦ ({norm})^(1/{order})))"))
    if drawn.q == 2:
        pairs += [("mean(W, π ↦ 2·sqrt(π[0]·π[1]))", "Z(W)"), ("contraction(W, chi2)", "chi2(W)")] * 2
    return _of_a_channel(drawn, pairs)


def second_channels(draw):
    """What is known of W beside another channel V."""
    drawn = Models(draw, ALPHABETS, priors=0)
    q, other, share = drawn.q, drawn.survey(drawn.q).text, spell(draw.probability())
    reflections = [spell_matrix(np.eye(q, dtype=int)[(s - np.arange(q)) % q].tolist()) for s in range(q)]
    given_the_sum = " + ".join(f"C(W ★ ({other} ∘ {reflection}))" for reflection in reflections)
    prior = f"prior={spell_prior(drawn.chances(q, zeros=False))}"
    pairs = [
        (f"C(W ⊞ {other})", f"C(W) + C({other}) - ({given_the_sum})/{q}"),
        (f"SKL(W ★ {other}, {prior})", f"SKL(W, {prior}) + SKL({other}, {prior})"),
        (f"Pe(W ★ EC({share}), {prior})", f"{share}·Pe(W, {prior})"),
        (f"capacity({share}·W + (1 - {share})·Trivial)", f"{share}·capacity(W)"),
    ]
    if q == 2:
        pairs += [
            (f"C(W ⊗ {other})", f"C(W) + C({other})"),
            (f"chi2(W ⊗ {other})", f"(1 + chi2(W))·(1 + chi2({other})) - 1"),
            (f"Z(W ★ {other}, {prior})", f"Z(W, {prior})·Z({other})"),
        ]
    return _of_a_channel(drawn, pairs)


def split_inputs(draw):
    """An input that is split into two equal ones changes no information."""
    drawn = Models(draw, {2: 1}, priors=0, blocks=False)
    copies, (p, r, s) = draw.sample([0, 1, draw.randrange(2)], 3), drawn.chances(3, zeros=False)
    kernel = np.eye(2, dtype=int)[copies]
    priors = [p, r, s], np.array([p, r, s]) @ kernel.astype(object)
    name, rest = draw.choice(
        [("C", ""), ("chi2", ""), ("SKL", ""), ("renyi", ", 0.6"), ("renyi", ", 3"), ("capacity", "")]
    )
    channels = f"W ∘ {spell_matrix(kernel.tolist())}", "W"
    pair = [
        f"{name}({w}{rest}, prior={spell_prior(prior)})" for w, prior in zip(channels, priors, strict=True)
    ]
    return _of_a_channel(drawn, [pair])


def rewritten_maps(draw):
    """The same tree, with its generations grouped in other ways."""
    drawn = Models(draw, ALPHABETS)
    q, steps = drawn.q, draw.choice([None, None, None, 2, 4, 12])
    f = drawn.step(q) if draw.chance(0.75) else drawn.block_model()
    start = drawn.start(q) if steps else models.extreme(q, draw.choice(["Id", "Id", "Trivial"]))
    twins = [
        models.recursion([lambda x: f(f(x))], [start], steps and steps // 2),
        models.recursion([lambda _, y: f(y), lambda x, _: f(x)], [start] * 2, steps, draw.randrange(2)),
        models.recursion([lambda _, y: f(y), lambda x, _: x], [start] * 2, steps and 2 * steps),
        f(models.recursion([f], [start], steps and steps - 1)),
    ]
    if not steps:
        twins.append(models.recursion([lambda x: models.mix(Fraction(2, 5), x, f(x))], [start]))
    name = draw.choice(["C", "C", "chi2", "H", "SKL", "Pe", *["Z"] * (q == 2)])
    channels = draw.choice(twins), models.recursion([f], [start], steps)
    return _equal(drawn, *(f"{name}({channel.text})" for channel in channels))


def nested_limits(draw):
    """A limit that serves as a survey is a member of a system."""
    drawn = Models(draw, ALPHABETS)
    q, start = drawn.q, models.extreme(drawn.q, "Id")
    feeder, fed, link = drawn.step(q), drawn.step(q), drawn.edge(q)
    inner = Channel(models.recursion([feeder], [start]).text, q)
    nested = models.recursion([lambda x: models.star(fed(x), link(inner))], [start])
    maps = [lambda x, _: feeder(x), lambda x, y: models.star(fed(y), link(x))]
    name = draw.choice(["C", "chi2", "H"])
    return _equal(
        drawn, f"{name}({nested.text})", f"{name}({models.recursion(maps, [start] * 2, None, 1).text})"
    )


def capacities(draw):
    """Shannon's capacity is reached at the prior that it names, and not passed at another."""
    drawn = Models(draw, ALPHABETS, priors=0, blocks=False)
    channel, rival = drawn.channel().text, drawn.chances(drawn.q, zeros=False)

    def expect(question, number):
        best = [max(Fraction(float(chance)), Fraction(1, 10**13)) for chance in number.details["prior"]]
        reached, other = (
            question.about(f"C({channel}, prior={spell_prior(np.array(prior) / sum(prior))})").ask()
            for prior in (best, rival)
        )
        truth = max(reached, other, key=lambda found: found.value - found.error)
        return compare(number, Estimate(truth.value, truth.error + 1e-11), WIDEST_AT_LARGE_Q)

    return Case(Question(f"capacity({channel})", drawn.q), expect)
