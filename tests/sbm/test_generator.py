import numpy as np
import pytest
from chanalg_plugins import sbm

from chanalg.common.errors import InputError, LimitError


@pytest.mark.parametrize(("a", "b"), [(8.8, 1.6), (0, 6), (12, 0), (2, 5)])
def test_edge_counts_are_binomial_in_every_block(a, b):
    n = 30_000
    edges, labels, _ = sbm.generate(n, 3, a=a, b=b, seed=3)
    assert (edges[:, 0] < edges[:, 1]).all()
    assert len(np.unique(edges, axis=0)) == len(edges)
    counts = np.zeros((3, 3))
    np.add.at(counts, tuple(np.sort(labels[edges]).T), 1)
    sizes = np.bincount(labels)
    expected = np.triu(np.outer(sizes, sizes) * b / n, 1) + np.diag(sizes * (sizes - 1) / 2 * a / n)
    assert (np.abs(counts - expected) <= 4 * np.sqrt(expected)).all()


def test_probability_one_gives_every_pair():
    assert sbm.generate(7, 2, a=7, b=7).edges.tolist() == [[u, v] for u in range(7) for v in range(u + 1, 7)]


def test_the_two_parametrisations_and_the_seed():
    first = sbm.generate(500, 3, 4, 0.5, seed=1)
    assert np.array_equal(first.edges, sbm.generate(500, 3, a=8, b=2, seed=1).edges)
    assert not np.array_equal(first.labels, sbm.generate(500, 3, 4, 0.5, seed=2).labels)


@pytest.mark.parametrize(
    ("survey", "mean_posterior"),  # of the true label, given each label
    [
        ("EC(0.7)", [0.3 + 0.7 / 3] * 3),
        ("FSC(1/2, 1/3, 1/6)", [14 / 36] * 3),
        ("Potts(-1/2)", [0.5] * 3),
        ("Matrix([[1, 0], [0, 1], [0, 1]])", [1, 0.5, 0.5]),
    ],
)
def test_side_information_is_a_calibrated_posterior(survey, mean_posterior):
    sample = sbm.generate(60_000, 3, 1, 0, survey=survey)
    means = np.array([sample.side[sample.labels == label].mean(axis=0) for label in range(3)])
    assert np.diag(means) == pytest.approx(mean_posterior, abs=0.01)
    assert means == pytest.approx(sample.side.T @ sample.side / 20_000, abs=0.015)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"lam": -0.6}, InputError, "between -1/2 and 1"),
        ({"lam": float("nan")}, InputError, "finite"),
        ({"lam": None}, InputError, "either d and λ"),
        ({"a": 1, "b": 2}, InputError, "either d and λ"),
        ({"d": 90}, InputError, "probability"),
        ({"q": 1}, InputError, "2 or more"),
        ({"seed": -1}, InputError, "seed"),
        ({"survey": "0.5"}, InputError, "must be a channel"),
        ({"q": 2000}, LimitError, "1024"),
        ({"n": 10**12}, LimitError, "limit"),
        ({"n": 10**8}, LimitError, "memory cap"),
    ],
)
def test_bad_models_are_refused(arguments, error, cause):
    with pytest.raises(error, match=cause):
        sbm.generate(**{"n": 100, "q": 3, "d": 4, "lam": 0.5} | arguments)
