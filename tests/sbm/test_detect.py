import networkx as nx
import numpy as np
import pytest
from chanalg_plugins import sbm
from scipy import sparse

from chanalg.common.errors import InputError, LimitError

TRIANGLES = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (4, 5), (3, 5)]


def reveal(labels, fraction):
    return np.where(np.random.default_rng(1).random(len(labels)) < fraction, labels, -1)


def block_model(n, shares, rates, tail=None):
    """Any sizes and rates; with `tail`, degrees have a power law."""
    rng = np.random.default_rng(0)
    labels = rng.choice(len(shares), n, p=shares)
    weights = np.ones(n) if tail is None else 1 + rng.pareto(tail, n)
    top = np.max(rates)
    pairs = rng.choice(n, (int(n * top / 2), 2), p=weights / weights.sum())
    return pairs[rng.random(len(pairs)) * top < np.array(rates)[tuple(labels[pairs].T)]], labels


# The tree's accuracies in this file are from population dynamics, in a separate program.
@pytest.mark.parametrize(
    ("n", "d", "lam", "tree"),
    [
        (5000, 40, 0.22, 0.870),
        (5000, 40, -0.22, 0.915),
        (10_000, 10, 0.5, 0.922),
        (10_000, 10, -0.4, 0.913),
        (50_000, 4, 0.6, 0.759),
    ],
)
def test_algorithm_1_reaches_the_tree(n, d, lam, tree):
    sample = sbm.generate(n, 3, d, lam)
    found = sbm.detect(sample.edges, 3, d, lam, side=reveal(sample.labels, 0.05))
    assert found.converged
    assert (found.labels == sample.labels).mean() == pytest.approx(tree, abs=1.2 / n**0.5)
    assert found.accuracy(sample.labels) == (found.labels == sample.labels).mean()


@pytest.mark.parametrize("given", [(10, 0.45), ()])
def test_algorithm_2_reaches_the_tree(given):
    sample = sbm.generate(100_000, 4, 10, 0.45)
    found = sbm.detect(sample, 4, *given)
    assert found.converged and found.detectable
    assert found.accuracy(sample.labels) == pytest.approx(0.864, abs=0.005)
    assert found.expected_accuracy == pytest.approx(0.864, abs=0.005)
    assert (found.d, found.lam) == pytest.approx((10, 0.45), rel=0.01)


@pytest.mark.parametrize(
    ("q", "d", "lam"), [(3, 10, -0.4), (3, 10, -0.5), (2, 3, 0.7), (2, 6, -1), (6, 16, 0.4)]
)
def test_learning_costs_no_accuracy(q, d, lam):
    sample = sbm.generate(8000, q, d, lam)
    oracle = sbm.detect(sample, q, d, lam, start=sample.labels).accuracy(sample.labels)
    found = sbm.detect(sample, q)
    assert found.model.family == "symmetric"
    assert found.lam == pytest.approx(lam, abs=0.02)
    assert found.accuracy(sample.labels) == pytest.approx(oracle, abs=0.005)


@pytest.mark.parametrize("n", [3000, 20_000])
@pytest.mark.parametrize(
    ("shares", "rates", "tail", "floor"),
    [
        ([0.8, 0.2], [[10, 2], [2, 10]], None, 0.94),  # only the degrees make it detectable
        ([0.25] * 4, [[25, 4, 4, 4], [4, 25, 4, 4], [4, 4, 2, 25], [4, 4, 25, 2]], None, 0.94),
        ([0.7, 0.3], [[10, 3], [3, 20]], 1.8, 0.92),
    ],
)
def test_unequal_groups_mixed_signs_and_hubs(n, shares, rates, tail, floor):
    edges, labels = block_model(n, shares, rates, tail)
    found = sbm.detect(edges, len(shares), n=n)
    assert found.accuracy(labels) > floor
    assert found.expected_accuracy == pytest.approx(found.accuracy(labels), abs=0.015)
    assert sorted(found.model.prior) == pytest.approx(sorted(shares), abs=0.03)


def test_cliques_do_not_capture_the_result():
    sample = sbm.generate(15_000, 3, 8, 0.55)
    cliques = [(u, v) for u in range(160) for v in range(u) if u // 20 == v // 20]
    assert sbm.detect(np.vstack([sample.edges, cliques]), 3, n=15_000).accuracy(sample.labels) > 0.88


@pytest.mark.parametrize(("d", "lam"), [(300, 0.1), (300, -0.1)])
def test_a_dense_graph_does_as_well_as_its_eigenvector(d, lam):
    sample = sbm.generate(900, 2, d, lam)
    found = sbm.detect(sample, 2)
    adjacency = found.graph.adjacency().toarray()
    vector = np.linalg.eigh(lam * (adjacency - adjacency.mean()))[1][:, -1]
    assert found.converged and found.detectable
    assert found.accuracy(sample.labels) >= abs(((vector > 0) == sample.labels).mean() - 0.5) + 0.495
    assert "not sparse" in found.prediction_caveat


@pytest.mark.parametrize("known", [0, 0.05])
@pytest.mark.parametrize(
    ("shares", "rates"), [([0.8, 0.2], [[10, 2], [2, 10]]), ([0.3, 0.7], [[12, 2], [2, 5]])]
)
def test_the_accuracy_is_predicted_from_the_general_model(shares, rates, known):
    edges, labels = block_model(30_000, shares, rates)
    found = sbm.detect(edges, 2, n=30_000, side=reveal(labels, known) if known else None)
    assert found.prediction_caveat is None and found.misfit is None
    assert found.predicted_accuracy.value == pytest.approx(found.accuracy(labels), abs=0.007)


def test_lopsided_side_information_is_in_the_prediction():
    sample = sbm.generate(100_000, 2, 3, 0.5, seed=1)
    seen = (sample.labels == 0) & (np.random.default_rng(0).random(100_000) < 0.3)
    found = sbm.detect(sample, 2, 3, 0.5, side=np.where(seen[:, None], [1, 0], [0.7, 1]))
    assert found.predicted_accuracy.value == pytest.approx(found.accuracy(sample.labels), abs=0.007)


def test_two_stars_of_degree_1e5_are_learned_without_nan():
    leaves = np.arange(2, 200_002)
    found = sbm.detect(np.column_stack([leaves % 2, leaves]), 2)
    assert found.posteriors.sum(axis=1).min() == pytest.approx(1, abs=1e-5)
    assert np.isfinite([found.evidence, found.d, found.lam]).all()


def test_karate_club():
    club = nx.karate_club_graph()
    found = sbm.detect(club, 2)
    assert found.detectable
    assert found.accuracy(dict(club.nodes(data="club"))) >= 33 / 34


@pytest.mark.parametrize("given", [(), (8, 0.25)])
@pytest.mark.parametrize(("n", "lam"), [(1000, 0), (15_000, 0.25)])
def test_no_structure_is_reported_as_none(n, lam, given):
    found = sbm.detect(sbm.generate(n, 3, 8, lam), 3, *given)
    assert not found.detectable
    assert np.allclose(found.posteriors, 1 / 3)
    assert found.predicted_accuracy.value == 1 / 3


def test_every_kind_of_input_gives_the_same_result():
    sample = sbm.generate(400, 2, 10, 0.7)
    expected = sbm.detect(sample, 2).posteriors
    matrix = sparse.coo_array((np.ones(len(sample.edges)), sample.edges.T), shape=(400, 400))
    huge = sample.edges.astype(np.uint64) + 2**63
    for source in (matrix, sparse.csr_matrix(matrix + matrix.T), nx.Graph(matrix), huge, 1.0 * sample.edges):
        assert np.array_equal(sbm.detect(source, 2).posteriors, expected)
    for name in ("n{}".format, lambda node: 10**30 + node):
        found = sbm.detect([(name(u), name(v)) for u, v in sample.edges.tolist()], 2)
        assert found.accuracy({name(node): label for node, label in enumerate(sample.labels)}) > 0.95


def test_a_start_may_be_partial_named_or_a_function():
    sample = sbm.generate(3000, 3, 10, 0.5)
    names = np.array(["red", "green", "blue"])[sample.labels]
    found = sbm.detect(sample, 3, start=dict(enumerate(names[:600].tolist())))
    assert (found.labels == names).mean() > 0.9

    def start(adjacency, q):
        assert adjacency.shape == (3000, 3000) and adjacency.sum() == 2 * len(sample.edges)
        return reveal((sample.labels + 1) % q, 0.2)

    assert (sbm.detect(sample, 3, 10, 0.5, start=start).labels == (sample.labels + 1) % 3).mean() > 0.9


def test_a_good_start_holds_groups_that_cannot_be_found_without_it():
    sample = sbm.generate(6000, 5, 14, -0.25)  # dλ² < 1, but reconstruction on the tree is possible
    assert not sbm.detect(sample, 5, 14, -0.25).detectable
    found = sbm.detect(sample, 5, 14, -0.25, start=sample.labels)
    assert found.detectable and found.accuracy(sample.labels) > 0.7


@pytest.mark.parametrize("given", [(), (10, 0.5)])
def test_one_known_label_a_group_names_the_groups(given):
    sample = sbm.generate(3000, 3, 10, 0.5)
    clear = sbm.detect(sample, 3).posteriors.max(axis=1) > 0.999
    side = {int(np.flatnonzero(clear & (sample.labels == label))[0]): label for label in range(3)}
    assert (sbm.detect(sample, 3, *given, side=side).labels == sample.labels).mean() > 0.9


def test_side_information_pins_the_labels_that_it_names():
    with pytest.warns(UserWarning, match="added as isolated nodes: 9"):
        found = sbm.detect(TRIANGLES, 2, 2, 0.9, side={0: "x", 1: "x", 4: "y", 5: "y", 9: "y"})
    assert dict(zip(found.nodes, found.labels, strict=True)) == dict(
        zip([*range(6), 9], "xxxyyyy", strict=True)
    )
    assert found.accuracy(list("yyyxxxx")) == 0
    assert found.accuracy(list("aaabbbb")) == 1
    assert found.accuracy({0: "x", 1: "x", 2: "x", 77: "y"}, strangers=True) == 0.75


@pytest.mark.parametrize("lam", [1, -0.5, 0.5])
def test_hubs_components_and_contradictions_give_no_nan(lam):
    leaves = np.arange(1, 100_001)
    pairs = np.arange(100_001, 100_201).reshape(-1, 2)
    edges = np.vstack([np.column_stack([0 * leaves, leaves]), pairs, [(1, 2), (2, 3), (1, 3)]])
    side = np.full(100_300, -1)
    side[:3000] = np.arange(3000) % 3
    found = sbm.detect(edges, 3, lam=lam, side=side)
    assert np.abs(found.posteriors.sum(axis=1) - 1).max() < 1e-5
    assert np.isfinite(found.evidence)
    assert (found.labels[:3000] == side[:3000]).all()
    assert found.posteriors[-1] == pytest.approx(found.model.prior)


def test_tiny_graphs_give_sound_posteriors():
    for graph in nx.graph_atlas_g()[3:53:6]:
        for q, lam in [(2, None), (min(len(graph), 4), None), (2, 1), (2, -1)]:
            if graph.edges:
                found = sbm.detect(graph, q, lam=lam)
                assert found.posteriors.sum(axis=1) == pytest.approx(1, abs=1e-5)
                assert (found.posteriors[range(len(graph)), found.labels] == found.posteriors.max(1)).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"graph": []}, "no edges"),
        ({"graph": [(1, 1)]}, "no edges but loops"),
        ({"graph": np.ones((3, 3))}, "shape"),
        ({"graph": np.array([[0.5, 1]])}, "whole numbers"),
        ({"graph": sparse.eye_array(2, 3)}, "square"),
        ({"q": 7}, "only 6 nodes"),
        ({"n": 4}, "from 0 to 3"),
        ({"side": {0: "a", 1: "b", 2: "c"}}, "3 labels"),
        ({"side": {"0": 1}}, "names no node"),
        ({"side": [0, 1]}, "6 nodes"),
        ({"side": {0: (0, 0)}}, "not all 0"),
        ({"side": {0: (1, np.nan)}}, "finite"),
        ({"side": {0: (1, 2, 3)}}, "2 likelihoods"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        sbm.detect(**{"graph": TRIANGLES, "q": 2} | arguments)


def test_the_memory_cap():
    with pytest.raises(LimitError, match="memory cap"):
        sbm.detect(TRIANGLES, 2, memory=1e-9)
