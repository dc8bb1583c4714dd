"""The search, the choice of q, and the checks of the model."""

import networkx as nx
import numpy as np
import pytest
from chanalg_plugins import sbm
from chanalg_plugins.sbm import regrouping
from chanalg_plugins.sbm.graph import as_graph
from chanalg_plugins.sbm.learning import Learning
from chanalg_plugins.sbm.search import Search
from scipy.special import xlogy

from chanalg.api import InputError


def with_triangles(sample, count):
    """Join `count` pairs of nodes that have a common neighbour."""
    graph, rng = nx.Graph(sample.edges.tolist()), np.random.default_rng(0)
    centres = rng.choice([node for node, degree in graph.degree if degree > 1], count)
    return np.vstack(
        [sample.edges, [rng.choice(list(graph[centre]), 2, replace=False) for centre in centres]]
    )


def test_moves_repair_a_partition_that_holds_bp():
    sample = sbm.generate(600, 4, 20, 0.7)
    graph = as_graph(sample)
    wrong = np.where(sample.labels == 0, 1, sample.labels)  # two groups are one, and another is cut in two
    wrong[(sample.labels == 2) & (np.arange(600) % 2 == 0)] = 0
    beliefs, learning = np.eye(4, dtype=np.float32)[wrong], Learning(graph)
    stuck = learning.run(beliefs, regrouping.count(graph, beliefs), ("planted",), 10)
    found = Search(learning, np.random.default_rng(0)).improve(stuck)
    assert stuck.evidence < 0.9 * found.evidence
    assert found.evidence == pytest.approx(sbm.detect(sample, 4, start=sample.labels).evidence, rel=0.003)


def test_the_loss_of_a_merge_is_the_change_in_the_likelihood():
    def likelihood(ends, sizes):
        volumes = ends.sum(axis=1)
        return (xlogy(ends, ends / np.outer(volumes, volumes)) / 2).sum() + xlogy(sizes, sizes).sum()

    rng = np.random.default_rng(0)
    ends, sizes = rng.integers(50, size=(4, 4)).astype(float), rng.integers(1, 30, 4).astype(float)
    ends += ends.T
    joining = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 0]])
    lost = likelihood(ends, sizes) - likelihood(joining.T @ ends @ joining, sizes @ joining)
    assert regrouping._merging_losses(ends, sizes, np.array([1]), np.array([3]), "general") == pytest.approx(
        [lost]
    )


@pytest.mark.parametrize(("q", "lam"), [(2, 0.5), (2, -0.6), (3, -0.4), (5, 0.4), (6, -0.19), (7, 0.5)])
def test_the_number_of_groups_is_found_near_the_threshold(q, lam):
    found = sbm.detect(sbm.generate(3000, q, 1.5 / lam**2, lam))
    assert found.q == q == max(found.scores, key=found.scores.get)
    assert {q - 1, q + 1} <= found.scores.keys()


@pytest.mark.parametrize("graph", [sbm.generate(2000, 2, 5, 0), nx.complete_graph(9), nx.path_graph(2)])
def test_a_graph_with_no_structure_is_one_group(graph):
    found = sbm.detect(graph)
    assert (found.q, found.detectable, set(found.labels)) == (1, False, {0})
    assert found.predicted_accuracy.value == found.expected_accuracy == 1


def test_known_labels_give_the_number_of_groups_and_a_strength_needs_it():
    club = nx.karate_club_graph()
    assert sbm.detect(club, side={0: "a", 33: "b", 16: "c"}).q == 3
    with pytest.raises(InputError, match="q is not given"):
        sbm.detect(club, lam=0.5)


def test_no_accuracy_is_expected_of_a_model_that_does_not_fit():
    sample = sbm.generate(3000, 4, 10, 0.6)
    assert sbm.detect(sample, 4).expected_accuracy > 0.9
    clustered, too_few = sbm.detect(with_triangles(sample, 1000), 4), sbm.detect(sample, 3)
    assert "triangles" in clustered.misfit and "groups inside" in too_few.misfit
    assert clustered.expected_accuracy is None and too_few.expected_accuracy is None


def test_known_labels_that_contradict_the_model_are_reported():
    sample, rng = sbm.generate(3000, 3, 10, 0.6), np.random.default_rng(0)
    known = rng.random(3000) < 0.05
    assert sbm.detect(sample, 3, side=np.where(known, sample.labels, -1)).contradiction is None
    shuffled = sbm.detect(sample, 3, 10, 0.6, side=np.where(known, rng.permutation(sample.labels), -1))
    assert "in another group" in shuffled.contradiction and shuffled.expected_accuracy is None
    impossible = sbm.detect([(0, 1), (1, 2), (2, 3)], 2, lam=1, side={0: "a", 1: "b"})
    assert "never joins" in impossible.contradiction
