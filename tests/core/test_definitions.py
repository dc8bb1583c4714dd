"""Definitions are told apart by identity, may hide built-in ones, and may be given again."""

import math
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg.api import (
    ArgumentError,
    Atoms,
    ChannelFamily,
    Continuous,
    Count,
    Evaluator,
    Macro,
    Measure,
    OffspringFamily,
    Operator,
    PluginError,
    Solution,
    Solver,
    build,
    register,
    registry,
    unregister,
)


@pytest.fixture(autouse=True)
def clean():
    before = registry().unpackaged()
    yield
    unregister(*(definition for definition in registry().unpackaged() if definition not in before))


def run(session, text):
    return [result for _, result in session.run(text)][-1]


def noise(strength):
    def function(rows):
        return np.ones_like(rows[:, :1]), (strength * rows + (1 - strength) / rows.shape[1])[:, None]

    return Operator("mine(A: channel)", function)


def moment(power):
    return Measure("mine(A: channel)", lambda rows: (rows**power).sum(axis=1))


def looks(count):
    class Looks(Count):
        def __repr__(self):
            return "mine(1)"

        __str__ = __repr__

    return OffspringFamily("mine(n: integer)", lambda n: Looks(count))


def flips(chance):
    class Flip(Continuous):
        q = 2

        def atoms(self, accuracy=0):
            return Atoms([1.0], [[1 - chance, chance]])

        def sample(self, generator, count):
            return generator.permuted(np.tile([1 - chance, chance], (count, 1)), axis=1)

        def fingerprint(self):
            return "mine"

    return ChannelFamily("mine", lambda q: Flip())


@pytest.mark.parametrize(
    ("make", "cases", "text"),
    [
        (noise, {0.5: 1 / 4, 0.25: 1 / 16}, "chi2(mine(Id))"),
        (noise, {0.5: 1 / 4, 0.25: 1 / 2}, "threshold(x ↦ chi2(mine(Potts(x))) < 1/64, 0.1, 1)"),
        (moment, {2: 5 / 8, 3: 7 / 16}, "mine(Potts(1/2))"),
        (moment, {2: 1 / 2, 3: 1 / 2**0.5}, "threshold(x ↦ mine(Potts(x)) < 5/8, 0, 1)"),
        (looks, {2: 3 / 4, 3: 7 / 8}, "chi2(EC(1/2)^★mine(1))"),
        (flips, {0.25: 1 / 4, 0.125: 9 / 16}, "chi2(mine)"),
    ],
)
def test_a_definition_that_is_given_again_replaces_the_old(make, cases, text):
    session = chanalg.Session(q=2)
    for setting, truth in cases.items():
        register(make(setting))
        assert run(session, text).value == pytest.approx(truth, abs=1e-6)


def test_two_definitions_of_one_name_meet_in_one_graph():
    half, quarter = noise(Fraction(1, 2)), noise(Fraction(1, 4))
    mixed = build.mix([Fraction(1, 2)] * 2, [build.operate(op, build.identity(2)) for op in (half, quarter)])
    evaluator = Evaluator()
    assert evaluator.measure("chi2", mixed).exact == Fraction(5, 32)
    found = [evaluator.evaluate(build.measure(moment(k), build.trivial(2))).value for k in (2, 3)]
    assert found == [1 / 2, 1 / 4]


def test_a_solver_that_is_given_again_is_used():
    session, text = chanalg.Session(chanalg.Settings(solver="mine"), q=2), "C(fix(BP(0.6, Pois(5))))"
    register(Solver("mine", registry().get("plain", Solver).function))
    assert run(session, text).value > 0.1
    register(Solver("mine", lambda iteration: Solution(1 / 0, 0, 0)))
    with pytest.raises(ZeroDivisionError):
        run(session, text)


def test_hiding_a_name_leaves_the_built_ins_whole():
    questions = [
        "C(fix(BP(0.6, Pois(5))))",
        "threshold(d ↦ BP(0.6, Pois(d)), 1, 9)",
        "C(Potts(1/2)^R)",
        "Potts(1/4) ≤ Potts(1/2)",
        "Potts(1/2)^★2",
    ]
    before = [str(chanalg.evaluate(text, q=2)) for text in questions]
    erasure = registry().get("EC", ChannelFamily)
    register(
        Measure("chi2(A: channel)", lambda rows: rows.max(axis=1)),
        *(Measure(f"{name}(A: channel)", np.sum) for name in ("restrict", "degraded", "lattice", "anderson")),
        *(
            Macro(f"{name} -> channel", lambda q: build.call(erasure, q, 0.5))
            for name in ("Id", "Trivial", "Z")
        ),
    )
    assert [str(chanalg.evaluate(text, q=2)) for text in questions] == before
    assert chanalg.evaluate(chanalg.chi2(chanalg.Z), q=2).value == 3 / 4
    unregister("chi2")
    assert chanalg.evaluate("chi2(Z)", q=2).value == 1 / 2


@pytest.fixture
def power():
    @Measure.define(
        "power(A: channel, α: number = 2)", rational=True, direction=lambda α: 1 if α >= 1 else -1
    )
    def power(rows, exponent):
        if exponent <= 0:
            raise ArgumentError("α must be positive", 1)
        return (rows**exponent).sum(axis=1)

    register(power)


@pytest.mark.parametrize("options", [{}, {"engine": "lattice"}, {"engine": "population"}, {"bounds": True}])
def test_a_measure_takes_arguments_on_every_engine(power, options):
    def truth(exponent):
        """Of n looks through BSC(1/4), k agree with the input."""
        total = 0
        for n in range(60):
            for k in range(n + 1):
                right = 1 / (1 + 3.0 ** (n - 2 * k))
                chance = math.exp(-3) * 3**n / math.factorial(n) * math.comb(n, k) * 3**k / 4**n
                total += chance * (right**exponent + (1 / (1 + 3.0 ** (2 * k - n))) ** exponent)
        return total

    session = chanalg.Session(chanalg.Settings(**options), q=2)
    for exponent in (1 / 2, 3):
        found = run(session, f"power(BSC(1/4)^★Pois(3), {exponent})")
        assert abs(found.value - truth(exponent)) <= found.error + 1e-14 < 1e-2
        assert found.lower is None or found.lower <= truth(exponent) <= found.upper


def test_a_measure_with_arguments_is_exact_and_can_be_searched(power):
    assert chanalg.evaluate("power(BSC(1/4), 3) - power(BSC(1/4))").exact == Fraction(-3, 16)
    found = chanalg.evaluate("threshold(α ↦ power(BSC(1/2), α) < 1/3, 1, 4)")
    assert found.value == pytest.approx(1 + math.log2(3), abs=1e-7)
    with pytest.raises(ArgumentError, match="positive") as refusal:
        chanalg.evaluate("power(BSC(1/4), -1)")
    assert refusal.value.span.text == "-1"


def test_a_measure_takes_its_channel_anywhere_and_any_other_type():
    register(Measure("ranked(gains: numbers, A: channel)", lambda rows, gains: np.exp(np.sort(rows) @ gains)))
    assert chanalg.evaluate("ranked([1, 2], BSC(1/4))").value == pytest.approx(math.exp(7 / 4))


@pytest.mark.parametrize(
    ("category", "signature", "traits"),
    [
        (Measure, "F(A: channel, B: channel)", {}),
        (Measure, "F(x: number)", {}),
        (Measure, "F(A: channel, x: number)", {"reported": True}),
        (Operator, "F(x: number, A: channel)", {}),
    ],
)
def test_a_signature_that_could_never_run_is_refused(category, signature, traits):
    with pytest.raises(PluginError):
        category(signature, max, **traits)


def test_a_measure_that_joins_the_report_is_checked_as_any_other():
    register(
        Measure("off(A: channel)", lambda rows: abs(rows.max(axis=1) - 0.8), smooth=False, reported=True)
    )
    truth = sum(
        math.exp(-3) * 3**n / math.factorial(n) * math.comb(n, k) * 3**k / 4**n * abs(likelier - 0.8)
        for n in range(60)
        for k in range(n + 1)
        for likelier in [1 / (1 + 3.0 ** -abs(n - 2 * k))]
    )
    found = chanalg.evaluate("off(BSC(1/4)^★Pois(3))", engine="lattice")
    assert abs(found.value - truth) <= found.error < 1e-2


def test_so_is_one_that_is_steep_at_the_zeros():
    register(Measure("steep(A: channel)", lambda rows: (rows**0.1).sum(axis=1), reported=True))
    truth = 0
    for n in range(120):
        for k in range(n + 1):
            chance = math.exp(-30) * 30**n / math.factorial(n) * math.comb(n, k) * 0.99**k * 0.01 ** (n - k)
            truth += chance * ((1 + 99.0 ** (n - 2 * k)) ** -0.1 + (1 + 99.0 ** (2 * k - n)) ** -0.1)
    found = chanalg.evaluate("steep(BSC(0.01)^★Pois(30))", engine="lattice")
    assert abs(found.value - truth) <= found.error
