"""Seeds, threads, limits, interruption and plugins."""

import itertools
import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fractions import Fraction

import numba
import numpy as np
import pytest

import chanalg
from chanalg.api import Count, Evaluator, Measure, Operator, Settings, Unsupported, build
from chanalg.api.engines import Request
from chanalg.common import progress
from chanalg.engines.population import labelled, moments
from chanalg.engines.population.backend import PopulationBackend
from chanalg.engines.population.sample import Population


def capacity(seed=0):
    channel = build.power(build.potts(64, Fraction(1, 5)), Count(20))
    request = Evaluator(Settings(seed=seed, tol=0.01)).request(channel, ["C"])
    return PopulationBackend().measure(request)[0].value


def test_a_seed_gives_one_result_on_any_number_of_threads(monkeypatch):
    values = set()
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        values.add(capacity())
    with ThreadPoolExecutor(2) as pool:
        values.update(pool.map(capacity, [0, 0]))
    assert len(values) == 1 and capacity(1) not in values


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_works_after_a_fork():
    expected = capacity()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert (
            pool.submit(chanalg.evaluate, "C(Potts(0.2)^★20)", q=64, engine="population", tol=0.01)
            .result()
            .value
            == expected
        )


def test_work_over_the_memory_cap_is_refused():
    with pytest.raises(Unsupported, match="over the cap"):
        chanalg.evaluate("C(fix(BP(0.3, Pois(6))))", q=1024, engine="population", memory=0.01)


def test_an_interruption_while_sampling_stops_the_threads():
    def interrupt(task, fraction):
        if task == "sampling":
            raise KeyboardInterrupt

    token = progress.listener.set(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            chanalg.evaluate("C(fix(BP(0.4, Pois(9))))", q=8, engine="population", tol=1e-5)
    finally:
        progress.listener.reset(token)
    assert not [thread for thread in threading.enumerate() if "population" in thread.name]


def test_a_binary_operator_and_a_measure_from_plugins():
    def convolve(first, second):
        products = first * second
        totals = products.sum(axis=1, keepdims=True)
        return first.shape[1] * totals, (products / totals)[:, None]

    cube = Measure("cube(A: channel)", lambda posteriors: (posteriors**3).sum(axis=1))
    left, right = build.potts(6, Fraction(1, 2)), build.potts(6, Fraction(-1, 10))
    channel = build.operate(Operator("convolve(A: channel, B: channel)", convolve), left, right)
    (number,) = PopulationBackend().measure(Request(channel, (cube,), 3e-3, Settings()))
    exact = Evaluator().exact_atoms(build.star(left, right)).floats()
    assert abs(number.value - exact.weights @ cube.function(exact.posteriors)) <= number.error <= 3e-3


@pytest.mark.parametrize("q", [2, 3, 5])
def test_the_control_moments_are_hellinger_transforms(q):
    generator = np.random.default_rng(0)
    rows, weights = generator.dirichlet(np.full(q, 0.2), 70) + 1e-200, generator.dirichlet(np.ones(70))
    population = Population(rows, weights, True)
    by_labels = labelled.averaged(q, population.log_z, labelled.logs(rows, weights))
    for alpha, log, other in zip(moments.exponents(q), population.logs_for(10**6), by_labels, strict=True):
        assert alpha.sum() == pytest.approx(1)
        terms = [q * (rows[:, order] ** alpha).prod(axis=1) for order in itertools.permutations(range(q))]
        assert np.exp(log) == pytest.approx(weights @ np.mean(terms, axis=0), abs=1e-11)
        assert np.isnan(other) or np.exp(other) == pytest.approx(np.exp(log), abs=1e-11)


def test_the_moments_of_a_weak_posterior_keep_their_digits():
    """To second order, 1 − H(α) = (1 − Σ α²)·χ²·q/(2q − 2)."""
    rows = 0.2 + 1e-10 * np.array([[1.0, -1, 2, -2, 0]])
    expected = (1 - (moments.exponents(5) ** 2).sum(axis=1)) * 5e-19 / 2 * 5 / 4 * 1e19
    assert -1e19 * Population(rows, np.ones(1), True).logs_for(10**6) == pytest.approx(expected, rel=1e-5)
