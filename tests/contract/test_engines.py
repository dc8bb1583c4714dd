"""What every registered engine promises: it declines with a reason, or else what it says is true."""

from fractions import Fraction as F
from functools import cache

import brute_force
import numpy as np
import pytest
from cases import finite
from cases.identities import broken_inequalities
from cases.judging import WIDEST_SAMPLED, Status, compare
from oracles import binary, erasure, large_degree, looks, matrices, systems
from oracles.estimates import precise
from oracles.laws import Binomial, Count, Poisson

import chanalg
from chanalg.api import Measure
from chanalg.common.errors import Unsupported
from chanalg.engines.protocol import Engine, Request
from chanalg.extension.registry import registry

TOLERANCE = 1e-3
BOUNDS_WIDTH = 0.03
BRACKET_ATOMS = 300
SMOOTH = ("C", "chi2", "Z")
BIASED = finite.listed([[F(9, 10), F(1, 10)], [F(3, 10), F(7, 10)]])
NOISE = finite.potts(2, F(3, 5))


def brute(channel):
    names = channel.measure_names()
    return channel.q, channel.text, lambda: {name: matrices.measures(channel.matrix)[name] for name in names}


def evolved(kernel, law, survey, steps=None):
    def find():
        recursion = binary.Recursion(kernel.matrix, law, survey.matrix)
        return {name: binary.measure(name, recursion, np.eye(2), steps) for name in (*SMOOTH, "Pe")}

    f = f"(M ∘ {kernel.text})^★{law} ★ {survey.text}"
    return 2, f"iterate({f}, {steps})" if steps else f"fix({f})", find


def iterated(steps):
    return evolved(NOISE, Count(3), finite.erasure(2, F(9, 10)), steps)


def percolation():
    return erasure.measures(3, erasure.limit(lambda z: precise(F(9, 10)) * Poisson(F(2)).generating(z), 1))


def many_weak_edges():
    model = large_degree.Model(3, 2, 0.9)
    return {name: large_degree.measure(name, model, 1, slack=3e-4) for name in SMOOTH}


def of_system():
    """Two sides, each with the other's members as children, one of them through a biased kernel."""
    survey, blind = finite.erasure(2, F(4, 5)), finite.erasure(2, F(1))
    edges = [systems.Edge(0, 1, NOISE.matrix, Count(2)), systems.Edge(1, 0, BIASED.matrix, Count(3))]

    def find():
        arguments = edges, [survey.matrix, blind.matrix], [np.eye(2)] * 2
        return {name: systems.binary_measure(name, 1, *arguments) for name in SMOOTH}

    f = f"(A, B) ↦ ((B ∘ {NOISE.text})^★2 ★ {survey.text}, (A ∘ {BIASED.text})^★3)"
    return 2, f"fix({f})[1]", find


def of_two_alphabets():
    """B merges two of A's inputs, and A sees B through a kernel that hides which."""
    split = finite.listed([[F(1), F(0), F(0)], [F(0), F(1, 3), F(2, 3)]])
    merge = finite.listed([[F(1), F(0)], [F(0), F(1)], [F(1, 4), F(3, 4)]])
    look = finite.potts(3, F(1, 2))
    first, second = finite.potts(3, F(1)), finite.potts(2, F(1))
    for _ in range(3):
        first, second = finite.star(finite.compose(second, merge), look), finite.compose(first, split)
    f = f"(A, B) ↦ ((B ∘ {merge.text}) ★ {look.text}, A ∘ {split.text})"
    return brute(first._replace(text=f"iterate({f}, 3)[0]"))


# Each is q, a text, and a function that gives its true measures.
CHANNELS = {
    "looks": brute(finite.power(finite.potts(3, F(1, 2)), Count(3))),
    "zeros": brute(finite.star(finite.potts(3, F(-1, 2)), finite.erasure(3, F(3, 5)))),
    "a mixture": brute(finite.mix(F(1, 1000), finite.erasure(2, F(1, 5)), finite.potts(2, F(1, 100)))),
    "a noise": brute(
        finite.compose(finite.power(finite.potts(4, F(3, 5)), Count(2)), finite.potts(4, F(-1, 5)))
    ),
    "nearly Id": brute(finite.power(finite.potts(2, 1 - F("1e-6")), Binomial(3, F(999, 1000)))),
    "a bias": brute(finite.compose(finite.power(BIASED, Count(4)), BIASED)),
    "an operator": brute(finite.parity(finite.power(NOISE, Count(3)), NOISE)),
    "Poisson looks": (3, "Potts(0.3)^★Pois(4)", lambda: looks.poisson(3, F(3, 10), F(4))),
    "a large alphabet": (9, "Potts(0.3)^★Pois(2)", lambda: looks.poisson(9, F(3, 10), F(2))),
    "a Gaussian": (3, "Gaussian(0.8)", lambda: looks.gaussian(3, 0.8)),
    "an iterate": iterated(3),
    "a limit": evolved(NOISE, Poisson(F(5)), finite.erasure(2, F(1))),
    "a biased limit": evolved(BIASED, Poisson(F(4)), finite.potts(2, F(1, 5))),
    "an erasure limit": (3, "fix(BP(1, Pois(2), EC(0.9)), start=Trivial)", percolation),
    "a system's limit": of_system(),
    "a system on two alphabets": of_two_alphabets(),
    "a large degree": (3, "fix(BP(1e-4, Pois(2e8), EC(0.9)))", many_weak_edges),
}

every_engine = pytest.mark.parametrize("engine", registry().all(Engine), ids=lambda engine: engine.name)
every_channel = pytest.mark.parametrize("channel", CHANNELS)
some_channels = pytest.mark.parametrize("channel", ["zeros", "a bias", "a limit"])


@cache
def truths(channel):
    """The finite measures. Whether SKL is infinite is decided before any engine is asked."""
    return {name: truth for name, truth in CHANNELS[channel][2]().items() if np.isfinite(truth.value)}


def request(channel, tolerance=TOLERANCE):
    q, text, _ = CHANNELS[channel]
    node = chanalg.Session(q=q).compile(text)[0].node
    measures = tuple(registry().get(name, Measure) for name in truths(channel))
    return Request(node, measures, tolerance, chanalg.Settings())


def attempt(work, *arguments):
    """The answer, or None if the engine declines, which it must do with a reason."""
    try:
        return work(*arguments)
    except Unsupported as refusal:
        assert refusal.message
        return None


def capacity(atoms):
    """C of a law of posteriors, once it is seen to be a probability law."""
    atoms = atoms.floats()
    assert (atoms.weights >= 0).all()
    assert (atoms.posteriors >= 0).all()
    assert atoms.weights.sum() == pytest.approx(1)
    assert np.allclose(atoms.posteriors.sum(axis=1), 1)
    matrix = brute_force.from_atoms(atoms.weights, atoms.posteriors, atoms.symmetric)
    return matrices.measures(matrix)["C"].value


@every_engine
@every_channel
def test_an_estimate_reaches_the_truth(engine, channel):
    if numbers := attempt(engine.function().measure, request(channel)):
        pairs = zip(truths(channel), numbers, strict=True)
        found = {name: number for name, number in pairs if number.error < np.inf}  # the rest are declined
        for name, number in found.items():
            # An engine may fall far short on Pe's kink, and the planner then asks another.
            widest = np.inf if name == "Pe" else WIDEST_SAMPLED * max(1, number.value)
            finding = compare(number, truths(channel)[name], widest)
            assert finding.status == Status.RIGHT, (name, finding)
        if len(found) == 5:
            assert broken_inequalities(CHANNELS[channel][0], found) == []


@every_engine
@every_channel
def test_bounds_hold_the_truth(engine, channel):
    if bounds := attempt(engine.function().bound, request(channel, BOUNDS_WIDTH)):
        for (lower, upper), truth in zip(bounds, truths(channel).values(), strict=True):
            slack = truth.error + 4e-16 * truth.value
            assert lower - slack <= truth.value <= upper + slack


@every_engine
@some_channels
def test_a_distribution_is_a_law_with_the_right_information(engine, channel):
    if found := attempt(engine.function().distribution, request(channel).channel, chanalg.Settings()):
        tolerance = 1e-9 if found.exact else 0.01
        assert capacity(found.atoms) == pytest.approx(truths(channel)["C"].value, abs=tolerance)


@every_engine
@some_channels
def test_a_bracket_lies_on_both_sides(engine, channel):
    if found := attempt(
        engine.function().bracket, request(channel).channel, BRACKET_ATOMS, chanalg.Settings()
    ):
        degraded, upgraded = map(capacity, found)
        assert degraded - 1e-10 <= truths(channel)["C"].value <= upgraded + 1e-10


@every_engine
def test_iterates_in_one_pass_are_the_single_iterates(engine):
    depths = [1, 2, 3]
    if rows := attempt(engine.function().measure_iterates, request("an iterate"), depths):
        for depth, row in zip(depths, rows, strict=True):
            for number, truth in zip(row, iterated(depth)[2]().values(), strict=True):
                assert compare(number, truth).status == Status.RIGHT


@every_engine
def test_an_engine_answers_an_ordinary_question_and_always_alike(engine):
    def answers():
        backend, asked = engine.function(), request("Poisson looks", BOUNDS_WIDTH)
        numbers = attempt(backend.measure, asked) or []
        return (
            [(number.value, number.error) for number in numbers]
            or attempt(backend.bound, asked)
            or attempt(backend.bound, request("a limit", BOUNDS_WIDTH))
        )

    first = answers()
    attempt(engine.function().measure, request("a limit"))
    assert first
    assert answers() == first
