"""Bounds on whole expressions, against reference values, closed forms and the other engines."""

import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom

import chanalg
from chanalg.engines.bounds import backend, tuning
from chanalg.engines.bounds.limits import Proving
from chanalg.engines.protocol import Request
from chanalg.evaluation.evaluator import Evaluator, _enclosed
from chanalg.extension.definitions import Measure, Operator
from chanalg.graph import build

REFERENCE = json.loads((Path(__file__).parents[1] / "reference.json").read_text(encoding="utf-8"))
KERNEL = "Matrix([[.7, .2, .1], [.1, .8, .1], [.25, .15, .6]])"


@pytest.fixture(autouse=True)
def little_effort(monkeypatch):
    monkeypatch.setattr(tuning, "SECOND", 3e6)
    monkeypatch.setattr(tuning, "USEFUL_SECONDS", 1)


def node(text, q):
    return chanalg.Session(q=q).compile(text)[-1].node


def bounds(channel, names, tol=None):
    request = Evaluator(chanalg.Settings(tol=tol)).request(channel, names)
    return backend.BoundsBackend().bound(request)


def recursions():
    groups = {}
    for row in REFERENCE:
        if row["q"] <= 4 and row["expr"].startswith(("C(fix", "chi2(fix", "Pe(fix", "chi2(iterate")):
            measure, _, channel = row["expr"][:-1].partition("(")
            groups.setdefault((channel, row["q"]), {})[measure] = row
    return [pytest.param(*key, rows, id=f"{key[0]}, q={key[1]}") for key, rows in groups.items()]


@pytest.mark.parametrize(("channel", "q", "rows"), recursions())
def test_bounds_enclose_the_reference(channel, q, rows):
    for row, (lower, upper) in zip(rows.values(), bounds(node(channel, q), list(rows)), strict=True):
        assert lower - row["error"] <= row["value"] <= upper + row["error"]


@pytest.mark.parametrize(
    ("channel", "q", "periods"),
    [
        ("fix(BP(0.6, Pois(5)))", 2, (256, 1024)),
        ("fix(BP(0.5, Pois(6)))", 3, (64, 256)),
        ("iterate(BP(0.707107, 2), 4)", 4, (16, 64)),
    ],
)
def test_width_narrows_as_the_square_of_the_step(channel, q, periods):
    """The window widens a little as the step shrinks, so four times the period gives only about 16."""
    widths = []
    for period in periods:
        sides = Proving(False), Proving(True)
        for side in sides:
            side.points, side.allowance = period ** (q - 1), math.inf
            side.run(node(channel, q))
            side.patience = 0.01  # a second run goes on from the first
        lower, upper = (side.run(node(channel, q)).information() for side in sides)
        widths.append(upper - lower)
    assert 9 < widths[0] / widths[1] < 30


@pytest.mark.parametrize(
    ("text", "q", "tol"),
    [
        (f"C(fix((M ∘ {KERNEL})^★3))", 3, 1e-2),
        (f"C(fix((M ∘ {KERNEL})^★2 ★ EC(0.9), start=Trivial))", 3, 3e-3),
        ("C(fix(BP(0.5, 6)) ∘ Matrix([[.7, .2, .1], [.1, .8, .1]]))", 3, 3e-3),
        ("C(fix((M ∘ Matrix([[1, 0], [.3, .7]]))^★Pois(2)))", 2, 1e-2),
        ("chi2(fix(BP(0.8, 2), start=Matrix([[1, 0], [0, 1], [0, 1]])))", 3, 1e-4),
        ("C(fix(BP(-1/2, Pois(5))))", 3, 1e-2),
        ("C(fix(BP(0.7, Geom(0.2))))", 2, 1e-5),
        ("C(fix(BP(0.7, Offspring([.2, 0, .3, 0, .5]))))", 2, 1e-5),
        ("C(iterate(BP(0.01, Binom(100000, 0.2)), 5))", 2, 1e-4),
        ("C(fix(0.5*(M ∘ Potts(0.8))^★2 + 0.5*(M ∘ Potts(-0.4))^★Pois(9)))", 3, 1e-2),
        ("C(fix((M ∘ Potts(0.6))^★Pois(3) ★ (M ∘ Potts(0.4))^★4))", 2, 1e-5),
        ("C(fix(BP(0.6, Pois(6)), start=Potts(0.01)))", 2, 1e-5),
        ("C(iterate(BP(0.6, Pois(6)), 1000000))", 2, 1e-3),
        ("C(fix(BP(0.3, Pois(4))))", 3, 1e-4),
        ("Z(fix(BP(0.5, Pois(6)))^R)", 3, 1e-2),
        ("SKL(fix(BP(0.6, Pois(5))))", 2, 1e-5),
        ("g = A ↦ fix(BP(0.3, 2, (A ∘ Potts(0.9))^★2)); C(fix(g(M)))", 2, 1e-2),
        ("C(Potts(0.3)^★Pois(2))", 5, 2e-2),
        ("C(Gaussian(1)^★2)", 2, 1e-3),
        ("C(fix(BP(NAE(3), Pois(8))))", 2, 1e-3),
        ("C(iterate(BP(HyperPotts(3, 0.4), Pois(4), EC(0.8)), 2))", 3, 1e-2),
        ("Z(iterate((M^⊞5)^★2 ★ BSC(0.1), 3, Trivial))", 2, 1e-3),
        ("C(fix(SBM([[9, 2], [2, 4]], EC(0.9))))", 2, 1e-3),
        ("C(fix((A, B) ↦ (BP(0.6, Pois(5))(B), BP(0.7, Pois(3))(A)))[1])", 2, 1e-5),
        ("C(iterate((A, B) ↦ (BP(0.6, 2)(B), BP(0.7, Pois(3))(A ★ B)), 3, (Id, Trivial))[0])", 2, 1e-5),
    ],
)
def test_bounds_reach_the_tolerance_around_the_estimate(text, q, tol):
    measured, estimate = node(text, q), chanalg.evaluate(text, q=q, tol=tol / 100)
    ((lower, upper),) = bounds(measured.channel, [measured.measure.name], tol)
    assert lower - estimate.error <= estimate.value <= upper + estimate.error
    assert upper - lower <= tol


def test_two_limits_of_one_map_get_separate_bounds():
    """On erasure channels this map takes the chance x of revealing to 0.01 + 0.99·(3x² − 2x³)."""

    def two_of_three(*posteriors):
        a, b, c = ((2 * rows[:, 0] - 1) ** 2 for rows in posteriors)  # convex, so degrading lowers each mean
        known = a * b + a * c + b * c - 2 * a * b * c
        chances = np.stack([known / 2, known / 2, 1 - known], axis=1)
        return chances, np.tile([[1, 0], [0, 1], [0.5, 0.5]], (len(known), 1, 1))

    vote = Operator("vote(A: channel, B: channel, D: channel)", two_of_three, monotone=True)
    f = build.map_of(2, lambda m: build.star(build.operate(vote, m, m, m), node("EC(0.99)", 2)))
    for start, revealed in ("EC(0.8)", 0.2), ("EC(0.3)", 0.7):
        for _ in range(100):
            revealed = 0.01 + 0.99 * (3 * revealed**2 - 2 * revealed**3)
        ((lower, upper),) = bounds(build.fix(f, node(start, 2)), ["chi2"], 1e-3)
        assert lower <= revealed <= upper < lower + 1e-3


def test_a_slow_decay_is_not_taken_for_a_limit():
    """Just under the threshold, thousands of iterates from Id stay well above the trivial limit."""
    ((lower, upper),) = bounds(node("fix(BP(0.5, Pois(3.999)))", 2), ["C"])
    assert lower <= 0 < upper


def test_a_thousand_looks_against_the_binomial_sum():
    truth = binom.cdf(499, 1000, 0.55) + binom.pmf(500, 1000, 0.55) / 2
    ((lower, upper),) = bounds(node("Potts(0.1)^★1000", 2), ["Pe"], 1e-7)
    assert lower <= truth <= upper <= lower + 1e-7


def test_bounds_pass_through_arithmetic():
    found = chanalg.evaluate("1 - 2*C(fix(BP(0.6, Pois(5))))", q=2, bounds=True, tol=1e-5)
    assert found.lower <= 1 - 2 * 0.366001292331 <= found.upper < found.lower + 2e-5
    assert found.lower <= found.value <= found.upper


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [(1.5, 0.1, (1.5, 0.1)), (0.95, 0.1, (1, 0.1)), (1.2, 3, (1.5, 0.5)), (5, 0.1, (1.5, 0.5))],
)
def test_an_estimate_is_kept_within_its_bounds(value, error, expected):
    found = _enclosed(chanalg.Number(value, error, "population"), 1, 2)
    assert (found.value, found.error) == expected


def test_threads_change_nothing(monkeypatch):
    channel = node("iterate(BP(0.5, Pois(5)), 4)", 3)
    alone = bounds(channel, ["C"], 1e-3)
    monkeypatch.setattr(tuning, "THREADED_POINTS", 0)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: bounds(channel, ["C"], 1e-3), range(2))) == [alone, alone]


def test_a_bracket_encloses_with_few_atoms(monkeypatch):
    monkeypatch.undo()  # at its usual effort
    pair = backend.BoundsBackend().bracket(node("fix(BP(0.5, Pois(5)))", 3), 200, chanalg.Settings())
    lower, upper = (atoms.weights @ (3 * atoms.posteriors**2).sum(axis=1) - 1 for atoms in pair)
    assert max(map(len, pair)) <= 200
    assert lower < 0.567523970311 < upper < lower + 0.04


@pytest.mark.parametrize(
    ("text", "q", "chi2", "within"),
    [
        ("fix(BP(0.6, Pois(5)))", 2, 0.588397866151, 1e-6),
        ("fix(BP(0.5, Pois(5)))", 3, 0.567523970311, 1e-3),
        ("fix(BP(0.3, Pois(4), EC(0.5)))", 4, 1.78178751533, 1e-3),
    ],
)
def test_a_distribution_is_a_law_near_the_channel(text, q, chi2, within):
    atoms, method, exact = backend.BoundsBackend().distribution(node(text, q), chanalg.Settings())
    assert (method, exact) == ("lattice", False)
    assert atoms.weights.min() > 0 and atoms.posteriors.min() >= 0 and len(atoms) <= 30_000
    assert atoms.weights.sum() == pytest.approx(1, abs=1e-12)
    assert atoms.weights @ (q * atoms.posteriors**2).sum(axis=1) - 1 == pytest.approx(chi2, abs=within)


def test_refusals_give_their_reason():
    channel = node("fix(BP(0.5, 5))", 3)
    flip = Operator("flip(A: channel)", lambda rows: (np.ones((len(rows), 1)), rows[:, None]))
    wavy = Measure("wavy(A: channel)", lambda rows: np.sin(9 * rows[:, 0]))
    for refused, reason in [
        (node("fix(BP(0.5, 5))", 6), "stops at q = 5"),
        (node("Potts(0.001)^★Geom(1e-7)", 2), "spreads over"),
        (build.operate(flip, channel), "flip does not preserve degradation"),
    ]:
        with pytest.raises(chanalg.Unsupported, match=reason):
            bounds(refused, ["C"])
    with pytest.raises(chanalg.Unsupported, match="wavy is not monotone"):
        backend.BoundsBackend().bound(Request(channel, (wavy,), 1e-3, chanalg.Settings()))


@pytest.mark.parametrize(
    "text",
    [
        "iterate(BP(0.6, Pois(5)), 10000)",
        "iterate(BP(0.5, Pois(2), EC(0.9)), 100, start=Trivial)",
        "iterate(BP(0.5, Pois(3.8)), 100)",  # still falling, so its limit is a poor bound
    ],
)
def test_a_long_iterate_reaches_the_tolerance(text):
    ((low, high),) = bounds(node(text, 2), ["C"], 1e-5)
    assert low <= chanalg.evaluate(f"C({text})", q=2).value <= high <= low + 1e-5


@pytest.mark.parametrize(
    ("text", "value"), [("1 - Pe(BSC(0.1))", 0.9), ("Pe(BSC(0.1), prior=[0.3, 0.7])", 0.1)]
)
def test_exact_arithmetic_keeps_its_bounds(text, value):
    found = chanalg.evaluate(text, bounds=True)
    assert found.lower < value < found.upper < found.lower + 1e-15 and found.proved
