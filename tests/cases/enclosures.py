"""Proved enclosures, against the binary oracle, whole matrices and the estimates of the other engines."""

from fractions import Fraction

import brute_force
from oracles import binary, matrices
from oracles.estimates import Estimate, spell
from oracles.laws import Count, Poisson

from cases.draws import short
from cases.judging import Case, Finding, Question, Status, near

BOUNDED = {"bounds": True}


def _strength(draw, q):
    return draw.between(0.1, 0.85, 2) * draw.weighted({1: 2, Fraction(-1, q - 1): 1})


def _channel(draw, q, extreme):
    """The text and the matrix of a start or a survey."""
    strength, erased = _strength(draw, q), draw.between(0.3, 0.99, 2)
    choices = [(f"Potts({spell(strength)})", matrices.potts(q, strength))]
    choices += [(f"EC({spell(erased)})", matrices.erasure(q, erased))]
    return draw.choice([*choices, *[(("Trivial", "Id")[extreme], matrices.potts(q, extreme))] * 2])


def _law(draw, strength):
    mean = short(draw.ratio(0.03) / strength**2)
    return Poisson(mean) if draw.chance(0.6) else Count(max(round(mean), 1))


def binary_enclosures(draw):
    strength, name = _strength(draw, 2), draw.choice(["C", "chi2", "Z"])
    law, (survey, seen), (start, first) = _law(draw, strength), _channel(draw, 2, 0), _channel(draw, 2, 1)
    steps, f = draw.choice([None, None, 1, 5, 40]), f"BP({spell(strength)}, {law}, {survey})"
    truth = binary.measure(name, binary.Recursion(matrices.potts(2, strength), law, seen), first, steps)
    channel = f"iterate({f}, {steps}, {start})" if steps else f"fix({f}, {start})"
    return Case(Question(f"{name}({channel})", 2, BOUNDED), near(truth))


def shallow_enclosures(draw):
    """Two steps on a binary tree. The lattice is named, since an exact result would need no enclosure."""
    q, name = draw.weighted({3: 8, 4: 1}), draw.choice(["C", "chi2", "Z", "SKL"])
    strength, (survey, seen), (start, channel) = (
        _strength(draw, q),
        _channel(draw, q, 0),
        _channel(draw, q, 1),
    )
    for _ in range(2):
        channel = brute_force.star(matrices.power(matrices.potts(q, strength) @ channel, 2), seen)
    truth = matrices.measures(channel)[name]
    text = f"{name}(iterate(BP({spell(strength)}, 2, {survey}), 2, {start}))"
    return Case(Question(text, q, BOUNDED | {"engine": "lattice"}), near(truth))


def enclosed_limits(draw):
    """The estimate comes from another method, so it must meet the enclosure."""
    q, name = draw.weighted({3: 8, 4: 1}), draw.choice(["C", "chi2", "Z", "SKL"])
    strength = _strength(draw, q)
    f = f"BP({spell(strength)}, {_law(draw, strength)}, {_channel(draw, q, 0)[0]})"
    text = f"{name}(fix({f}, {_channel(draw, q, 1)[0]}))"

    def expect(question, number):
        estimate = Question(text, q).ask()
        truth = Estimate(estimate.value, estimate.error)
        if number.lower - truth.error <= truth.value <= number.upper + truth.error:
            return Finding(Status.RIGHT, str(number))
        return Finding(Status.WRONG, f"gave {number}, and the estimate is {estimate}")

    return Case(Question(text, q, BOUNDED), expect)
