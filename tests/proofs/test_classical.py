"""The classical results that docs/proofs.md quotes, and some of its own counts and inequalities."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import mpmath
import numpy as np
import pytest
from chanalg_plugins.proofs.checker import balls
from chanalg_plugins.proofs.checker.grid import STRIP, Grid
from numpy.polynomial import chebyshev
from scipy.optimize import linprog
from scipy.special import gamma

mp = mpmath.MPContext()
mp.dps = 50


def test_a_complex_product_errs_by_under_three_roundings():
    left, right = np.random.default_rng(0).normal(size=(2, 2000, 2)).view(complex)[..., 0]
    for a, b, found in zip(left.tolist(), right.tolist(), (left * right).tolist(), strict=True):
        assert abs(found / (mp.mpc(a) * b) - 1) < 3 * balls.UNIT


def test_stieltjess_remainder():
    numbers = [mp.convert(Fraction(number)) for number in balls._BERNOULLI.split()]
    assert all(mp.almosteq(number, mp.bernoulli(2 * n)) for n, number in enumerate(numbers, 1))
    for real, imaginary in product((0.01, 1, 9, 9.75), (0, 0.5, 3, 9, 30, 200)):
        z = mp.mpc(real, imaginary)
        rest = mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2
        for n, number in enumerate(numbers, 1):
            term = number / (2 * n * (2 * n - 1) * z ** (2 * n - 1))
            assert abs(rest) <= 2**n * abs(term)
            rest -= term


@pytest.mark.parametrize("m", [2, 3, 4])
def test_the_bounds_on_gamma(m):
    for k in [*np.arange(0, 6, 0.05), *np.geomspace(6, 1e6, 40)]:
        s = mp.mpc(mp.mpf(1) / m, k)
        z, decay = 1 - s, mp.exp(-mp.pi * k / 2)
        quoted = mp.sqrt(2 * mp.pi) * abs(z) ** (z.real - 0.5) * mp.exp(1 / (6 * abs(z))) * decay
        assert abs(mp.gamma(z)) <= quoted <= 4 * m * abs(s) * decay


def alternating(z):
    """Λ_S, for S all of z."""
    sums = ((len(z) - size, sum(part)) for size in range(1, len(z) + 1) for part in combinations(z, size))
    return sum((-1) ** left_out * total * mp.log(total) for left_out, total in sums)


def balanced(m, most):
    """The whole vectors of sum 0 whose least entry is −most or more."""
    shifted = product(range(m * most + 1), repeat=m - 1)
    return [[n - most for n in (*rest, m * most - sum(rest))] for rest in shifted if sum(rest) <= m * most]


@pytest.mark.parametrize("z", [(0.3, 1.7), (0.2, 0.9, 1.9), (0.1, 0.6, 1.2, 2.1)])
def test_the_lattice_of_exponents_sums_the_aliases(z):
    m, period = len(z), 7
    points = np.array([(0, *rest) for rest in product(range(-17, 18), repeat=m - 1)])
    s = 1 / m + 2j * np.pi / period * (points - points.mean(axis=1, keepdims=True))
    found = (gamma(-s) * np.array(z) ** s).prod(axis=1).sum() / (m * period ** (m - 1))
    aliases = sum(
        alternating([x * mp.exp(period * n) for x, n in zip(z, shift, strict=True)])
        for shift in balanced(m, 3)
    )
    assert abs(found - aliases) < 1e-7 < abs(found - alternating(z)) / 100


@pytest.mark.parametrize(
    ("m", "count"), [(2, lambda j: 2), (3, lambda j: 9 * j), (4, lambda j: 32 * j * j + 2)]
)
def test_the_counts_of_aliases_and_of_exponents(m, count):
    found = Counter(-min(shift) for shift in balanced(m, 5))
    assert all(found[j] == count(j) <= (math.comb(2 * m - 1, m) - 1) * 4 ** (j - 1) for j in range(1, 6))
    spans = Counter(max(point) for point in product(range(9), repeat=m) if min(point) == 0)
    assert all(spans[r] <= m * (m - 1) * (r + 1) ** (m - 2) for r in range(9))


@pytest.mark.parametrize("m", [2, 3, 4])
def test_the_bound_on_one_alias(m):
    for a, b, *rest in np.exp(np.random.default_rng(m).normal(0, 5, (200, m))).tolist():
        assert abs(alternating(list(map(mp.mpf, (a, b, *rest))))) <= a * (2 + max(math.log(b / a), 0))


@pytest.mark.parametrize("ellipse", [1.05, 1.5, 4])
def test_bernsteins_bound(ellipse):
    """On a function with a pole just outside the ellipse, and on the polynomials that are largest on it."""
    around = ellipse * np.exp(2j * np.pi * np.arange(4096) / 4096)
    edge, line = (around + 1 / around) / 2, np.linspace(-1, 1, 501)
    for wave in (lambda x: 1 / (x - 1.02 * edge[0].real)), *map(chebyshev.Chebyshev.basis, (1, 6, 13)):
        series = chebyshev.chebinterpolate(wave, 400)
        for n in range(14):
            error = np.abs(wave(line) - chebyshev.chebval(line, series[: n + 1])).max()
            assert error <= 2 * np.abs(wave(edge)).max() * ellipse**-n / (ellipse - 1)


@pytest.mark.parametrize("size", [1, 2, 3, 8, 21, 110, 400])
def test_lebesgues_constant(size):
    nodes, line = chebyshev.chebpts1(size), np.cos(np.linspace(0, np.pi, 8 * size + 1))
    cardinals = np.linalg.solve(
        chebyshev.chebvander(nodes, size - 1).T, chebyshev.chebvander(line, size - 1).T
    )
    assert np.abs(cardinals).sum(axis=0).max() <= 1 + 2 / np.pi * math.log(size)


@pytest.mark.parametrize(("degree", "size"), [(1, 2), (2, 3), (3, 8), (4, 8), (7, 8), (9, 21)])
def test_the_inequality_of_ehlich_and_zeller(degree, size):
    """A linear program gives the most that a polynomial can be at a point, if it is within 1 at the nodes."""
    at_nodes = chebyshev.chebvander(chebyshev.chebpts1(size), degree)
    for point in chebyshev.chebvander(np.cos(np.linspace(0, np.pi / 2, size + 1)), degree):
        most = -linprog(-point, np.vstack([at_nodes, -at_nodes]), np.ones(2 * size), bounds=(None, None)).fun
        assert most <= (1 + 1e-9) / math.cos(degree * math.pi / (2 * size))


@pytest.mark.parametrize("q", [2, 3, 4])
def test_the_bounds_on_the_strip(q):
    generator, angle = np.random.default_rng(q), float(STRIP)
    for probe in generator.dirichlet(np.ones(q), 10):
        grid, floor = (
            Grid(q, *map(Fraction, (min(probe), max(probe))), 3),
            min(0.5, 0.75 * min(probe) / max(probe)),
        )
        x = np.ones((5000, q), complex)
        x[:, 1:] = generator.random((5000, q - 1)).round()
        x[:, 1] = floor * (np.exp(generator.uniform(-12, 12, 5000) + 1j * angle) - 1)
        forms = generator.permuted(np.tile(probe, (5000, 1)), axis=1)
        forms = (forms * x).sum(axis=1) / x.mean(axis=1)
        assert grid.least <= np.abs(forms).min() and np.abs(forms).max() <= grid.most
        assert np.abs(np.angle(forms)).max() <= angle and np.abs(np.log(forms)).max() <= grid.logarithm
