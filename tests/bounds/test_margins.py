"""The lemmas of docs/bounds.md with no tolerance, on channels that a lattice or a list holds almost exactly.

Only the margins for rounding then keep a result on its side, which is checked in fractions.
"""

import math
from collections import Counter
from fractions import Fraction
from itertools import permutations

import mpmath
import numpy as np
import pytest
import scipy.fft
from chanalg_plugins import measures
from chanalg_plugins.offspring import offspring

import chanalg
from chanalg.engines.bounds import backend, convolution, tuning
from chanalg.engines.bounds.algebra import OneSided
from chanalg.engines.bounds.cells import coarsen
from chanalg.engines.bounds.looks import Failures, Poisson, Table, Trials
from chanalg.engines.bounds.outputs import Outputs
from chanalg.engines.bounds.window import Lattice
from chanalg.evaluation.evaluator import Evaluator
from chanalg.mathematics.distributions import Atoms, Kernel

mp = mpmath.MPContext()
mp.dps = 60
UNIT = 2.0**-53
TINY, HUGE = Fraction(1, 10**13), 10**13


def merged(rows):
    """A symmetric channel in fractions, as sorted rows with distinct posteriors."""
    weights = Counter()
    for row in filter(sum, rows):
        weights[tuple(sorted(entry / sum(row) for entry in row))] += sum(row)
    return [[weight * entry for entry in posterior] for posterior, weight in weights.items()]


def star(first, second):
    orders = [order for row in second for order in permutations(row)]
    copies = math.factorial(len(first[0]))
    return merged(
        [a * b / copies for a, b in zip(row, order, strict=True)] for row in first for order in orders
    )


def single(ratios):
    return [[len(ratios) * Fraction(ratio) / sum(ratios) for ratio in sorted(ratios)]]


def source(algebra, rows):
    q = len(rows[0])
    return algebra.source(
        Atoms([sum(row) / q for row in rows], [[x / sum(row) for x in row] for row in rows])
    )


def assert_on_its_side(value, truth, upgrade, within=1e-9):
    """Compare the means of convex functions whose kinks are at the truth's own posteriors."""
    q, rows = value.q, [sorted(map(Fraction, row)) for row in value.rows.tolist()]
    rest = q - sum(map(sum, rows))
    assert value.rows.min() >= 0 and 0 <= rest < 1e-9
    rows.append([0] * (q - 1) + [rest] if upgrade else [rest / q] * q)
    for k in range(1, q):
        ours, theirs = ([(sum(row[:k]), sum(row)) for row in side] for side in (rows, truth))
        for kink in {Fraction(k, q), *(low / total for low, total in theirs[:12])}:
            found, exact = (sum(max(kink * total - low, 0) for low, total in side) for side in (ours, theirs))
            assert 0 <= (found - exact) * (1 if upgrade else -1) < within


CHANNELS = [
    (1, 3),
    (1, 1 + TINY),
    (1, 1 + TINY**2),
    (1, HUGE**20),
    (1, 2, 7),
    (1, 3, 3),
    (0, 1, 1),
    (0, 1, 1 + TINY),
    (1, 1 + TINY, 1 + 3 * TINY),
    (1, 3, HUGE),
    (1, HUGE**15, HUGE**30),
    (0, 1, 3, 3),
]


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("ratios", CHANNELS, ids=range(len(CHANNELS)))
def test_operations_on_lists_stay_on_their_side(ratios, upgrade):
    algebra, truth, q = OneSided(upgrade, 10**6), single(ratios), len(ratios)
    value = source(algebra, truth)
    assert_on_its_side(value, truth, upgrade)
    for strength in Fraction(7, 10), Fraction(-1, q - 1), 1 - TINY**30, TINY:
        noised = merged([strength * x + (1 - strength) * sum(row) / q for x in row] for row in truth)
        composed = algebra.compose(value, Kernel(q, strength))
        assert_on_its_side(composed, noised, upgrade)
        weights = Fraction(1, 3), Fraction(2, 3)
        mixture = merged([w * x for x in rows[0]] for w, rows in zip(weights, (truth, noised), strict=True))
        mixed = algebra.mix(weights, [value, composed])
        assert_on_its_side(mixed, mixture, upgrade)
        assert_on_its_side(algebra.star([mixed, value]), star(mixture, truth), upgrade)


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("ratios", [(1, 3), (1, 1 + TINY), (1, 3, 3), (0, 1, 3)])
def test_a_long_sum_of_equal_rows_stays_on_its_side(ratios, upgrade):
    (row,), algebra = single(ratios), OneSided(upgrade, 10**6)
    copies = np.repeat(source(algebra, [row]).rows / 2**15, 2**15, axis=0)
    assert_on_its_side(coarsen(Outputs(copies, True), 50, upgrade), [row], upgrade, 1e-8)


LAWS = {
    "fixed": (Trials(3), [0, 0, 0, 1]),
    "binomial": (Trials(2, Fraction(1, 3)), [Fraction(n, 9) for n in (4, 4, 1)]),
    "listed": (Table(offspring.function(LISTED := (Fraction(1, 7), Fraction(0), Fraction(6, 7)))), LISTED),
}


@pytest.mark.parametrize("upgrade", [False, True])
@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("base", [Fraction(3), 1 + Fraction(1, 10**7), Fraction(10**5)], ids=str)
@pytest.mark.parametrize("labels", [(0, 1), (0, 1, 2), (0, 1, None), (0, 0, 1, None)], ids=str)
def test_a_product_on_its_own_lattice_stays_on_its_side(labels, base, law, upgrade):
    looks, chances = LAWS[law]
    look = single([0 if label is None else base**-label for label in labels])
    truth, power = [], single([1] * len(labels))
    for chance in chances:
        truth, power = truth + [[chance * x for x in row] for row in power], star(power, look)
    value = source(OneSided(upgrade, 10**6), look)
    for tilt in (0, 0.2) if upgrade and None not in labels else (0,):
        lattice = Lattice(math.log1p(base - 1), 20, 3, 9, tilt)
        assert_on_its_side(
            convolution.convolve([(value, looks)], lattice, upgrade), merged(truth), upgrade, 1e-8
        )


@pytest.mark.parametrize(
    ("looks", "exact"),
    [
        (Poisson(Fraction(239, 10)), lambda z: mp.exp(239 * (z - 1) / 10)),
        (Trials(23), lambda z: z**23),
        (Trials(10**15, Fraction(7, 10**15)), lambda z: (1 + 7 * (z - 1) / 10**15) ** 10**15),
        (Trials(20, 1 - TINY), lambda z: (z + (1 - z) / HUGE) ** 20),
        (Failures(Fraction(10**5, 3), 2), lambda z: (1 + 10**5 * (1 - z) / 6) ** -2),
    ],
)
def test_a_generating_function_is_as_accurate_as_it_says(looks, exact):
    generator = np.random.default_rng(0)
    points = np.exp(-(10 ** generator.uniform(-9, 1, 200)) + 1j * 10 ** generator.uniform(-9, 0.5, 200))
    values, slopes = looks.envelope(np.abs(points))
    looks.generate(found := points.copy())
    for z, ours, largest, slope in zip(map(mp.mpc, points), found, values, slopes, strict=True):
        left_out = 1e-17  # the rarest counts of a binomial law
        assert abs(ours - exact(z)) <= UNIT * (looks.roundings * abs(ours) + 8 * abs(z) * slope) + left_out
        assert abs(exact(z)) <= 1.001 * largest and abs(mp.diff(exact, z)) <= 1.001 * slope


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="it needs floats longer than doubles")
@pytest.mark.parametrize(("axes", "period"), [(1, 2**12), (1, 3**7), (1, 5**5), (2, 60), (3, 15)])
@pytest.mark.parametrize("sharpness", [1, 2000])
def test_the_noise_covers_the_error_of_a_poisson_power(axes, period, sharpness):
    chart = np.random.default_rng(0).random([period + 1] * axes) ** sharpness
    chart /= chart.sum()
    lattice, looks = Lattice(0.01, period, period // 2, period // 2), Poisson(Fraction(47, 10))
    spectrum = np.full([period + 1] * (axes - 1) + [period // 2 + 2], np.nan, complex)
    convolution._transform(chart, spectrum, lattice)
    doubt = convolution.Doubt.of(chart, spectrum, looks, lattice)
    looks.generate(spectrum.ravel())
    floors, found = convolution.noise([doubt], spectrum, lattice), np.zeros_like(chart)
    convolution._invert(spectrum, found, lattice, False)

    exact = chart.astype(np.clongdouble)
    for line in (np.moveaxis(exact, axis, 0) for axis in range(axes)):
        line[:-1], line[-1] = scipy.fft.fft(line[:-1], axis=0), line.sum(axis=0)
    exact = np.exp((exact - 1) * 47 / 10)
    for line in (np.moveaxis(exact, axis, 0) for axis in range(axes)):
        line[-1], line[:-1] = line[-1] - line[0], scipy.fft.ifft(line[:-1], axis=0)
    assert (np.abs(found - exact) < floors[(np.indices(chart.shape) == period).sum(axis=0)] / 20).all()


@pytest.mark.parametrize("length", [64, 81, 125, 90])
def test_the_libraries_transforms_are_as_accurate_as_assumed(length):
    x = np.random.default_rng(length).random(length) ** 8
    roots = [mp.expjpi(mp.mpf(-2 * k) / length) for k in range(length)]
    exact = [mp.fdot(x.tolist(), [roots[j * k % length] for j in range(length)]) for k in range(length)]
    spectrum, half = np.array(exact, complex), length // 2 + 1
    for found, truth in [
        (scipy.fft.fft(x + 0j), spectrum),
        (np.append(real := np.fft.rfft(x), real[length - half : 0 : -1].conj()), spectrum),
        (scipy.fft.ifft(spectrum), x),
        (np.fft.irfft(spectrum[:half], length), x),
    ]:
        allowed = tuning.TRANSFORM_ROUNDINGS * math.log2(length) * UNIT * np.linalg.norm(truth)
        assert np.linalg.norm(found - truth) < allowed / 10


def test_the_libraries_functions_are_as_accurate_as_assumed():
    x, y = np.random.default_rng(0).uniform(-48, 24, (2, 500))
    for ours, exact, points in (np.exp, mp.exp, x), (np.log, mp.log, np.exp(x)), (np.exp, mp.exp, x + 1j * y):
        for found, truth in zip(ours(points).tolist(), map(exact, points.tolist()), strict=True):
            assert abs(found / truth - 1) < tuning.LIBRARY_ROUNDINGS * UNIT / 2


def exact_measures(rows):
    q, sums = len(rows[0]), Counter()
    for row in rows:
        weight = mp.convert(sum(row) / q)
        x = [mp.convert(entry / sum(row)) * q for entry in row]
        sums["Pe"] += weight * sum(sorted(x)[:-1]) / q
        sums["C"] += weight * sum(r * mp.log(r) for r in x if r) / q
        sums["chi2"] += weight * sum((r - 1) ** 2 for r in x) / q
        sums["SKL"] += weight * sum((r - 1) * mp.log(r) for r in x) / q
        sums["Z"] += weight * sum(mp.sqrt(a * b) for a, b in permutations(x, 2)) / (q * (q - 1))
    return sums


@pytest.mark.parametrize("q", [2, 3, 4, 5])
def test_the_measures_are_as_accurate_as_their_trait_says(q):
    generator = np.random.default_rng(q)
    for row in np.exp(generator.normal(size=(40, q)) * 10 ** generator.uniform(-16, 1.7, (40, 1))):
        posterior = row[None] / row.sum() * (1 + 24 * UNIT * generator.choice([-1, 1], q))
        truths = exact_measures(single(list(map(Fraction, row))))
        for measure in vars(measures).values():
            if getattr(measure, "rigorous", False):
                truth = truths.pop(measure.name)
                assert abs(measure.function(posterior)[0] - truth) < 600 * UNIT * (1 + truth)
        assert not truths


@pytest.mark.parametrize("strength", ["1/2", "-3/10", "1e-9", "1 - 1e-9", "1 - 1e-40"])
@pytest.mark.parametrize("q", [2, 3])
def test_whole_bounds_hold_the_exact_measures(q, strength, monkeypatch):
    monkeypatch.setattr(tuning, "SECOND", 3e5)
    monkeypatch.setattr(tuning, "USEFUL_SECONDS", 1)
    exact = sum(map(Fraction, strength.replace("- ", "-").split()))
    truth = single([0] * (q - 1) + [1])
    for _ in range(2):
        look = merged([exact * x + (1 - exact) * sum(row) / q for x in row] for row in truth)
        truth = star(look, look)
    channel = chanalg.Session(q=q).compile(f"iterate(BP({strength}, 2), 2)")[-1].node
    request, truths, engine = Evaluator().request(channel), exact_measures(truth), backend.BoundsBackend()
    for measure, (lower, upper) in zip(request.measures, engine.bound(request), strict=True):
        assert lower <= truths[measure.name] <= upper < math.inf and engine.is_rigorous(channel, measure)


@pytest.mark.parametrize(
    ("text", "proved"),
    [
        ("Pe(fix(BP(0.7, Binom(5, 0.8), EC(0.9))))", True),
        ("C(iterate(0.5*BP(0.7, Offspring([.2, 0, .8]))(M) + 0.5*BP(0.6, Pois(3))(M), 9))", True),
        ("SKL(fix((A, B) ↦ (BP(0.6, Pois(5))(B), BP(0.7, 3)(A)))[1])", True),
        ("Pe(fix(BP(sqrt(1/2), Pois(4))))", False),
        ("Pe(fix(BP(0.7, Pois(pi))))", False),
        ("Pe(fix(BP(0.7, Geom(0.2))))", True),
        ("Pe(fix(BP(0.7, 3, Gaussian(2))))", False),
        ("Pe(fix(BP(Matrix([[.9, .1], [.2, .8]]), 3)))", False),
        ("Pe(iterate((M^⊞3)^★Pois(2) ★ BSC(0.1), 5, Trivial))", False),
        ("C(fix(BP(0.7, Binom(5, 0.8))), prior=[0.3, 0.7])", False),
    ],
)
def test_only_what_the_lemmas_cover_is_called_proved(text, proved):
    found = chanalg.evaluate(text, q=2, bounds=True, tol=1e-2)
    assert found.proved == proved and ("proved in" if proved else "bounded in") in str(found)


def test_a_start_that_rounds_to_trivial_is_not_taken_for_it(monkeypatch):
    monkeypatch.setattr(tuning, "SECOND", 1e6)
    monkeypatch.setattr(tuning, "USEFUL_SECONDS", 1)
    channel = chanalg.Session(q=2).compile("iterate(BP(0.6, Pois(5)), 1000000, Potts(1e-30))")[-1].node
    ((lower, upper),) = backend.BoundsBackend().bound(Evaluator().request(channel, ["C"], 0.5))
    assert lower <= 0.366001292331 <= upper


def skl_of_bsc(flip):
    return (1 - 2 * flip) * mp.log((1 - flip) / flip) / 2


@pytest.mark.parametrize(
    ("text", "looks"),
    [
        ("M ↦ M^★Pois(0.5) ★ BSC(0.1)^★1000, BSC(0.1)^★500", 2000),
        ("M ↦ M^★Pois(0.5) ★ BSC(0.1), 1e-60*EC(1 - 1e-60) + (1 - 1e-60)*Trivial", 2),
    ],
)
def test_a_start_that_rounds_to_an_end_does_not_lend_its_skl_to_the_limit(text, looks):
    channel = chanalg.Session(q=2).compile(f"fix({text})")[-1].node
    ((lower, upper),) = backend.BoundsBackend().bound(Evaluator().request(channel, ["SKL"], 0.5))
    assert 0 < lower <= looks * skl_of_bsc(mp.mpf(1) / 10) <= upper


def test_a_lower_bound_on_a_finite_skl_does_not_overflow():
    channel = chanalg.Session(q=2).compile("iterate(M^★1000000, 60, BSC(0.1))")[-1].node
    ((lower, upper),) = backend.BoundsBackend().bound(Evaluator().request(channel, ["SKL"], 0.5))
    assert 1e200 < lower <= 10**360 * skl_of_bsc(mp.mpf(1) / 10) <= upper


@pytest.mark.parametrize("member", [0, 1])
def test_bounds_on_a_cycle_hold_every_limit_point(member, monkeypatch):
    monkeypatch.setattr(tuning, "SECOND", 1e6)
    monkeypatch.setattr(tuning, "USEFUL_SECONDS", 1)
    text = f"f = BP(0.6, Pois(5)); fix((A, B) ↦ (f(B), f(A)), (Id, Trivial))[{member}]"
    channel = chanalg.Session(q=2).compile(text)[-1].node
    ((lower, upper),) = backend.BoundsBackend().bound(Evaluator().request(channel, ["C"], 0.5))
    assert lower == 0 and upper >= 0.366001292331


def test_a_measured_parameter_that_underflows_proves_nothing():
    assert not chanalg.evaluate("chi2(BSC(0.1) ∘ Potts(Pe(Id^★Pois(1e9))))", bounds=True).proved


def test_arithmetic_does_not_prove_a_whole_number_that_a_search_found():
    searched = chanalg.Number(13, 0, "population", exact=Fraction(13))
    assert not (searched + 0 + chanalg.evaluate("Pe(BSC(0.1))", bounds=True)).proved


def test_bounds_that_cross_are_refused(monkeypatch):
    monkeypatch.setattr(backend.BoundsBackend, "bound", lambda *_: [(0.2, 0.1)])
    with pytest.raises(chanalg.ComputeError, match="cross"):
        chanalg.evaluate("Pe(fix(BP(0.61, Geom(0.1))))", q=2, bounds=True)


def test_damping_is_kept_around_an_inner_limit():
    """A stays above Trivial for ever, so B is the limit from a weak start, and not that from Trivial."""
    damped, bare = (
        chanalg.Session(q=2).compile(f"fix((A, B) ↦ ({first}, fix(BP(0.6, 5), A)), Id)[1]")[-1].node
        for first in ("0.5*A + 0.5*Trivial", "Trivial")
    )
    assert damped != bare
