import itertools

import numba
import numpy as np
import pytest
from chanalg_plugins import sbm
from chanalg_plugins.sbm import kernels, schedule
from chanalg_plugins.sbm.graph import as_graph


@pytest.mark.parametrize(("q", "planted"), [(3, False), (5, False), (5, True)])
@pytest.mark.parametrize("scale", [1, 1e-5], ids=["products", "logarithms"])
def test_the_kernel_is_exact_on_a_tree(q, planted, scale):
    rng = np.random.default_rng(q)
    edges = np.array([[0, 1], [1, 2], [1, 3], [1, 4], [4, 5], [1, 6]])
    graph, width = as_graph(edges), 32 if planted else kernels.padded_width(q)  # wide rows take shortcuts
    coupling = np.ones((width, width), np.float32)
    coupling[:q, :q] = scale * (lambda half: half + half.T)(rng.uniform(0.02, 0.5, (q, q)))
    if planted:
        coupling[:q, :q] = np.where(np.eye(q), coupling[:q, :q], scale / 3)
    likelihoods, odds = np.zeros((7, width), np.float32), np.zeros((2, width), np.float32)
    likelihoods[:, :q], odds[:, :q] = rng.random((7, q)), rng.normal(size=(2, q)) / 2
    likelihoods[2, 0] = 0

    states = np.array(list(itertools.product(range(q), repeat=7)))
    own = likelihoods * np.exp(odds[0] + graph.degrees[:, None] * odds[1])
    pairs = states[:, edges[:, 0]], states[:, edges[:, 1]]
    weights = own[np.arange(7), states].prod(axis=1) * coupling.astype(float)[pairs].prod(axis=1)
    ends = np.zeros((q, q))
    np.add.at(ends, pairs, weights[:, None] / weights.sum())

    beliefs, messages = np.zeros((7, width), np.float32), np.zeros((6, width), np.float32)
    messages[:, :q] = 1 / q
    state = (
        graph.offsets,
        graph.slots,
        np.empty(0, np.float32),
        messages,
        beliefs,
        likelihoods,
        coupling,
        odds,
    )
    for _ in range(6):
        tallies, moved, log_z = kernels.update(
            0, 7, *state, 0.0, np.zeros(q), True, kernels.lanes_of(beliefs)
        )
    marginals = [np.bincount(column, weights) / weights.sum() for column in states.T]
    assert beliefs[:, :q] == pytest.approx(np.array(marginals), abs=5e-5)
    assert tallies[:q, :q] * coupling[:q, :q] == pytest.approx(ends + ends.T, abs=5e-4)
    assert log_z == pytest.approx(np.log(weights.sum()), abs=5e-4)
    assert moved < 1e-5


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(schedule, "CHUNK_ENDS", 2000)


def test_chunks_that_run_together_share_no_edge(small_chunks):
    graph = as_graph(sbm.generate(20_000, 3, 8, 0.5))
    order, offsets, slots, _, stages = schedule.plan_sweep(graph)
    assert sorted(order) == list(range(len(graph.linked)))
    assert [node for stage in stages for chunk in stage for node in range(*chunk)] == sorted(order)
    assert max(map(len, stages)) > 2
    for stage in stages:
        assert np.bincount(slots[offsets[stage[0][0]] : offsets[stage[-1][1]]]).max() == 1


@pytest.mark.parametrize("lam", [0.5, -0.45])
def test_threads_change_nothing(lam, monkeypatch, request):
    sample = sbm.generate(14_000, 3, 8, lam)
    serial = sbm.detect(sample, 3)
    request.getfixturevalue("small_chunks")
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        results.append(sbm.detect(sample, 3))
    assert np.array_equal(results[0].posteriors, results[1].posteriors)
    assert results[0].evidence == results[1].evidence
    assert results[0].accuracy(serial.labels) > 0.99
