"""Each law's generating function, probabilities, sampler and excess describe one distribution."""

import cmath
import math
from fractions import Fraction

import numpy as np
import pytest
from chanalg_plugins.offspring import binomial, geometric, offspring, poisson
from scipy import stats

import chanalg
from chanalg.api import InputError

COUNTS = np.arange(400)
LAWS = [
    (poisson.function(Fraction(7, 2)), stats.poisson.pmf(COUNTS, 3.5)),
    (binomial.function(12, Fraction(1, 3)), stats.binom.pmf(COUNTS, 12, 1 / 3)),
    (binomial.function(10**9, Fraction(2, 10**9)), stats.binom.pmf(COUNTS, 10**9, 2e-9)),
    (geometric.function(Fraction(1, 4)), stats.geom.pmf(COUNTS + 1, 0.25)),
    (
        offspring.function((0, 0, Fraction(1, 4), 0, Fraction(3, 4))),
        0.25 * (COUNTS == 2) + 0.75 * (COUNTS == 4),
    ),
]
EXCESSES = [(law.excess(), np.roll(COUNTS * chances, -1) / (COUNTS @ chances)) for law, chances in LAWS]


@pytest.mark.parametrize(
    ("law", "chances"), LAWS + EXCESSES, ids=lambda v: "" if hasattr(v, "shape") else str(v)
)
def test_law(law, chances):
    assert [float(law.probability(count)) for count in range(40)] == pytest.approx(chances[:40], rel=1e-11)
    assert float(law.mean) == pytest.approx(COUNTS @ chances)
    points = np.array([-0.3, -0.1 + 2j, -2 - 1j, 3j])
    assert np.exp(law.cumulant(points)) == pytest.approx(np.exp(np.outer(points, COUNTS)) @ chances)
    tiny = np.array([-1e-20 + 1e-15j])
    found = law.cumulant(tiny)[0] / float(law.mean)
    assert (found.real, found.imag) == pytest.approx((-1e-20, 1e-15), rel=1e-8, abs=0)
    sample = law.sample(np.random.default_rng(0), 20_000)
    assert abs(sample.mean() - COUNTS @ chances) < 4 * sample.std() / math.sqrt(len(sample))


def test_very_negative_arguments_keep_their_digits():
    t = np.array([-1000 + 0.5j])
    assert LAWS[-1][0].cumulant(t)[0] == pytest.approx(2 * t[0] + math.log(0.25), rel=1e-15)
    nearly_sure = binomial.function(5, 1 - Fraction(1, 10**30))
    assert nearly_sure.cumulant(t + 950)[0] == pytest.approx(5 * cmath.log(1e-30 + cmath.exp(t[0] + 950)))


@pytest.mark.parametrize(
    ("law", "cause"),
    [
        ("Excess(Pois(0))", "no edges"),
        ("Excess(0)", "no edges"),
        ("Geom(0)", "above 0"),
        ("Binom(3, 1.5)", "between 0 and 1"),
        ("Offspring([0.5, 0.4])", "sum to 0.9"),
        ("Geom(1e-12)", "limit"),
    ],
)
def test_bad_laws(law, cause):
    with pytest.raises(InputError, match=cause):
        chanalg.evaluate(f"Potts(0.5)^★{law}")
