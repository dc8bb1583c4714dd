"""Each lemma of docs/proofs.md against mpmath or direct evaluation, also where its bound is nearly tight."""

import contextlib
import math
from fractions import Fraction
from itertools import permutations

import mpmath
import numpy as np
import pytest
from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import PI, Ball, NotProved
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.grid import Grid
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.measures import measure
from chanalg_plugins.proofs.checker.passage import Passage
from chanalg_plugins.proofs.checker.potential import Curvatures
from chanalg_plugins.proofs.checker.transform import Transform
from chanalg_plugins.proofs.checker.trees import Tree
from chanalg_plugins.proofs.checker.zonotopes import Frame, Zonotope

mp = mpmath.MPContext()
mp.dps = 50


def holds(ball, truths):
    return all(
        abs(mp.mpc(complex(b.mid)) - truth) <= float(b.radius) for b, truth in zip(ball, truths, strict=True)
    )


def channels(q, count, seed=0):
    """Single posteriors, from the centre of the simplex out to its faces."""
    generator = np.random.default_rng(seed)
    for _ in range(count):
        ratios = np.exp(generator.normal(size=q) * 10 ** generator.uniform(-1.5, 1))
        ratios[1:] *= generator.random(q - 1) > 0.15
        yield Finite.of([[Fraction(r) / sum(map(Fraction, ratios)) for r in ratios]])


@pytest.mark.parametrize(
    ("name", "ours", "exact"),
    [
        ("exp", lambda z: (z * 3 - 40).exp(), lambda z: mp.exp(3 * z - 40)),
        ("log", Ball.log, mp.log),
        ("gamma", lambda z: (z - 0.9).gamma(), lambda z: mp.gamma(z - mp.mpf(0.9))),
        ("quotient", lambda z: (z**7 + PI) / z, lambda z: (z**7 + mp.pi) / z),
    ],
)
@pytest.mark.parametrize("radius", [0, 1e-6])
def test_balls_hold_the_exact_values(name, ours, exact, radius):
    generator = np.random.default_rng(1)
    mids = 10 ** generator.uniform(-3, 1.3, 150) + 1j * generator.normal(size=150) * 10 ** generator.uniform(
        -3, 1.5, 150
    )
    edges = [
        mp.mpc(z) + radius * mp.expjpi(turn)
        for z, turn in zip(mids, generator.uniform(0, 2, 150), strict=True)
    ]
    found = ours(Ball(mids, radius))
    assert holds([found[i] for i in range(150)], map(exact, edges))
    assert radius or (found.radius < 1e-10 * (1 + np.abs(found.mid))).all()


def test_a_product_of_matrices_allows_for_cancellation():
    left, right = np.array([[1e16, 1, -1e16, 1 / 3]]), np.array([1, 1, 1, 0.1])
    assert holds([(Ball(left) @ right)[0]], [1 + mp.mpf(1 / 3) * mp.mpf(0.1)])


@pytest.mark.parametrize(
    "broken", [Ball(np.nan).exp, Ball(0.0, 1e-9).log, lambda: Ball(1.0) / Ball(1.0, 0.9)]
)
def test_what_has_no_ball_is_not_proved(broken):
    with pytest.raises(NotProved):
        broken()


@pytest.mark.parametrize("q", [2, 3, 4])
@pytest.mark.parametrize(("period", "band"), [(7, 5), (10, 5), (16, 1), (16, 2.5)])
def test_measures_from_moments_when_aliasing_or_truncation_dominates(q, period, band):
    transform = Transform(q, period, band, band + 0.5)
    for channel in [Finite.potts(q, 0), Finite.potts(q, 1), *channels(q, 12)]:
        moments = Zonotope.of(transform.of_channel(channel))
        for name in "C", "chi2", "Z", "Pe":
            found, truth = measure(name, transform, moments), channel.measure(name)
            assert found.low <= truth.high and truth.low <= found.high


def test_mixed_derivatives_of_the_moments():
    transform, step = Transform(3, 12, 2, 2), 1e-4
    y = np.array([0.5, 1.7, 0.8])

    def moments(first, second):
        point = y * [1 + first * step, 1 + second * step, 1]
        return point.mean() * transform.moments(Ball(point[None] / point.mean())).mid

    differences = (moments(1, 1) - moments(1, -1) - moments(-1, 1) + moments(-1, -1)) / (4 * step**2)
    assert np.abs(transform.moments(Ball(y[None]), curved=True).mid - differences).max() < 1e-5


def test_a_supremum_covers_what_the_nodes_miss():
    grid = Grid(2, Fraction(1, 5), Fraction(4, 5), 5)
    x = np.linspace(0, 2, 2001)
    for k in np.arange(1, 30):

        def wave(x, k=k):
            return np.sin(k * np.log((0.4 + 0.6 * x) / (1.6 - 0.6 * x))) ** 2

        assert grid.supremum(Ball(wave(grid.points.mid[:, :1])), math.exp(5.5 * k)) >= wave(x).max()
    assert grid.supremum(Ball(grid.points.mid[:, :1] * 0 + 1), 0.0) < 1.01


def test_a_weighted_supremum_holds_between_the_nodes():
    size, grid = 12, Grid(2, Fraction(1, 5), Fraction(4, 5), 12)
    nodes, between = np.cos(np.pi * (np.arange(size) + 0.5) / size), np.linspace(-1, 1, 4001)
    weight = np.polynomial.Polynomial([1.3, 1])
    for coefficients in np.random.default_rng(2).normal(size=(30, size)):
        wave = np.polynomial.Chebyshev(coefficients)
        truth = np.abs(wave(between) / weight(between)).max()
        assert truth <= grid.ratios(wave(nodes)[:, None] + 0j, weight(nodes)) < 4 * truth


@pytest.mark.parametrize(
    ("q", "strength", "level"), [(2, "0.9", 2), (2, "-0.2", 0), (3, "-0.45", 2), (3, "0.7", 0)]
)
def test_the_passage_holds_the_moments_of_single_posteriors(q, strength, level):
    passage = Passage(q, Fraction(strength), level)
    for channel in [Finite.potts(q, 0), Finite.potts(q, 1), *channels(q, 25)]:
        states = passage.state(Zonotope.of(passage.transform.of_channel(channel)))
        noised = channel.noised(Fraction(strength))
        truth = passage.transform.of_channel(noised)
        for moments in passage.noised(states):
            assert (np.abs(moments.hull.mid - truth.mid) <= moments.hull.radius + truth.radius).all()
        found, exact = Interval.of(passage.divergence(states).hull), noised.measure("SKL")
        assert found.low <= exact.high and exact.low <= found.high


# The period, the band, the reach and the nodes: in each but the last, one kind of error outweighs the rest.
COARSE = [(7, 5, 7, 26), (16, 1.5, 4, 26), (16, 2.5, 2.5, 26), (14, 4, 6, 6), (16, 4, 7, 26)]


def coarse_passage(q, strength, sizes, monkeypatch):
    resolution = guesses.Resolution(*sizes, 4, sizes[-1], ((0.3, 1, 1.0),) * (q == 2))
    monkeypatch.setattr(guesses, "resolution", lambda *_: resolution)
    return Passage(q, strength, 0)


def kernels(probes, x):
    """Each h_a at x, and its derivative in x₁ and x₂."""
    orders = probes[:, list(permutations(range(len(x))))]
    forms, mean = orders @ x, x.mean()
    values = (forms * np.log(forms)).mean(axis=1) - mean * np.log(mean)
    return values, (orders[..., 0] * orders[..., 1] / forms).mean(axis=1) - 1 / (len(x) ** 2 * mean)


@pytest.mark.parametrize("sizes", COARSE)
@pytest.mark.parametrize(("q", "strength"), [(2, Fraction(3, 5)), (3, Fraction(-1, 4))])
def test_a_coarse_passage_still_holds_the_truth(q, strength, sizes, monkeypatch):
    bases, honest = [], guesses.basis
    monkeypatch.setattr(guesses, "basis", lambda *given: bases.append(honest(*given)[:, :5]) or bases[0])
    passage = coarse_passage(q, strength, sizes, monkeypatch)
    for channel in [Finite.potts(q, 0), Finite.potts(q, 1), *channels(q, 12)]:
        state = kernels(passage.probes.mid, q * np.array(channel.atoms[0][0], float))[0] @ bases[0]
        found = passage.state(Zonotope.of(passage.transform.of_channel(channel))).hull
        assert (np.abs(found.mid - state) <= found.radius).all()
        truth = passage.transform.of_channel(channel.noised(strength))
        for moments in passage.noised(Zonotope.of(Ball(state, 1e-12))):
            assert (np.abs(moments.hull.mid - truth.mid) <= moments.hull.radius + truth.radius).all()


@pytest.mark.parametrize("sizes", COARSE)
@pytest.mark.parametrize(("q", "strength"), [(2, Fraction(3, 5)), (3, Fraction(-1, 4))])
def test_the_bound_on_a_potentials_curvature(q, strength, sizes, monkeypatch):
    passage, tilt = coarse_passage(q, strength, sizes, monkeypatch), float(strength)
    curvatures, probes = Curvatures(passage), passage.probes.mid
    tree = Tree(q, strength, True, Fraction(3), Fraction(3), Finite.potts(q, 0))
    fitted, honest = [], guesses.potential
    monkeypatch.setattr(guesses, "potential", lambda rows: fitted.append(honest(rows)) or fitted[-1])
    for others in channels(q, 3, 7):
        derivatives = Zonotope.of(passage.transform.of_channel(others) * 3)
        with contextlib.suppress(NotProved):  # only its fit is wanted, which leaves little but the errors
            curvatures.check(tree, derivatives)
        potential = fitted[-1]
        bound = curvatures.departure(potential, tree, derivatives)
        looks, largest = q * np.array(list(permutations(others.atoms[0][0])), float), 0
        for point in [Finite.potts(q, 1), *channels(q, 30)]:
            for y in tilt * q * np.array(list(permutations(point.atoms[0][0])), float) + 1 - tilt:
                own = kernels((probes - (1 - tilt) / q) / tilt, y)[1]
                passed = 3 * np.mean([x[0] * x[1] * kernels(probes, x * y)[1] for x in looks], axis=0)
                largest = max(largest, abs(1 + (own - passed) @ potential))
        assert largest <= bound


@pytest.mark.parametrize(
    ("poisson", "low", "high"), [(True, 3, 3), (True, 4, 5), (False, 4, 4), (False, 1, 1)]
)
@pytest.mark.parametrize("order", [0, 1])
def test_a_step_holds_the_generating_function(poisson, low, high, order):
    generator = np.random.default_rng(3)
    tree = Tree(2, Fraction(1, 2), poisson, Fraction(low), Fraction(high), Finite.potts(2, 0))
    truth = np.sqrt(generator.random(500)) * np.exp(1j * generator.normal(size=500))
    side, slip = 10 ** generator.uniform(-4, 0, (2, 500)) * np.exp(2j * np.pi * generator.random((2, 500)))
    found = tree.looks(Zonotope.of(Ball(truth - side - slip, np.abs(slip) + 1e-15), side[None]), order)
    for mean, end in (low, -1), (high, 1):
        exact = high**order * (np.exp(mean * (truth - 1)) if poisson else truth ** (mean - order))
        guess = found.centre.mid + np.array([1, end])[: len(found.generators)] @ found.generators
        assert (np.abs(guess - exact) <= found.centre.radius + 1e-14).all()


def test_any_frame_gives_a_region_that_holds_the_set():
    generator = np.random.default_rng(4)
    vectors = Zonotope.of(Ball(generator.normal(size=5), 0.1), generator.normal(size=(7, 5)))
    for axes in generator.normal(size=(3, 5)), guesses.axes(vectors.generators):
        frame = Frame(generator.normal(size=5), axes)
        region = frame.region(frame.radii(vectors))
        for way in generator.normal(size=(200, 5)):
            ours, theirs = (
                z.centre.mid @ way + z.centre.radius @ np.abs(way) + np.abs(z.generators @ way).sum()
                for z in (region, vectors)
            )
            assert ours >= theirs


@pytest.mark.parametrize("q", [2, 3, 4])
def test_the_inequalities_for_chi2(q):
    def chi2(channel):
        return channel.measure("chi2").low

    for a, b in zip(channels(q, 25, 5), channels(q, 25, 6), strict=True):
        assert 1 + (q + 2) * chi2(a.star(b)) <= (1 + (q + 2) * chi2(a)) * (1 + (q + 2) * chi2(b))
        share = chi2(a) / (q - 1)
        assert chi2(a.star(a)) / (q - 1) >= 2 * share / (1 + 2 * share)


def test_finite_channels_against_known_values():
    half = Finite.potts(3, Fraction(1, 2))
    assert half.star(half).noised(Fraction(1, 2)).measure("chi2") == Interval.of(Fraction(29, 144))
    uneven = Finite.of([p / 6 for p in order] for order in permutations([Fraction(n, 6) for n in (1, 2, 3)]))
    for name, truth in {"C": 0.0872080239608, "SKL": 0.183102048111, "Z": 0.932625685454, "Pe": 0.5}.items():
        assert float(uneven.measure(name).low) == pytest.approx(truth, abs=1e-12)
