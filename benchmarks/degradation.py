"""P ≤ Q at q = 3 beside qif's refined_by, from the same full matrices. Run `pip install qif` for the peer."""

import importlib.util
import itertools
import sys
from collections.abc import Iterator

import numpy as np
from harness import Target, report, timed

import chanalg

OUTPUTS = 300
GOALS = {
    OUTPUTS: (1 / 30, "qif / 30"),
    1200: (1, "qif at 300 outputs"),
    12_000: (30, "30 × qif at 300 outputs"),
}


def symmetric_matrix(weights: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """The six outputs of each atom."""
    likelihoods = weights[:, None] * posteriors / 2
    return np.vstack([likelihoods[:, order] for order in itertools.permutations(range(3))]).T


def cases(outputs: int, seed: int) -> dict[str, tuple[np.ndarray, np.ndarray, bool]]:
    """Pairs of fully symmetric channels, and whether the first is a degradation of the second."""
    generator, size = np.random.default_rng(seed), outputs // 6
    weights, posteriors = generator.dirichlet(np.full(size, 3), 2), generator.dirichlet(np.ones(3), (2, size))
    source = symmetric_matrix(weights[0], posteriors[0])
    noisy = symmetric_matrix(weights[0], 0.9 * posteriors[0] + 0.1 / 3)
    unrelated = symmetric_matrix(weights[1], 0.6 * posteriors[1] + 0.4 / 3)
    return {
        "noisier copy": (noisy, source, True),
        "unrelated": (unrelated, source, True),
        "false": (source, noisy, False),
    }


def ours(target: np.ndarray, source: np.ndarray) -> tuple[bool | None, float]:
    verdict, seconds = timed(lambda: chanalg.evaluate(chanalg.Matrix(target) <= chanalg.Matrix(source)))
    return verdict.value, seconds


def peer(target: np.ndarray, source: np.ndarray) -> float:
    import qif

    return timed(lambda: qif.refinement.refined_by(source, target, method="project_qp"))[1]


def targets() -> Iterator[Target]:
    if not importlib.util.find_spec("qif"):
        print(
            "The degradation targets are skipped: they are relative to qif, which is not installed.",
            file=sys.stderr,
        )
        return
    for outputs in (60, 600):  # load each solver
        ours(*cases(outputs, 0)["noisier copy"][:2])
    peers = {name: peer(target, source) for name, (target, source, _) in cases(OUTPUTS, 1).items()}
    for outputs, (factor, goal) in GOALS.items():
        for name, (target, source, truth) in cases(outputs, 1).items():
            value, seconds = ours(target, source)
            work, note = f"P ≤ Q, {outputs:,} outputs, {name}", f"qif took {peers[name]:.2f} s"
            yield Target(work, goal, seconds, factor * peers[name], note=note, accurate=value is truth)
    source = np.random.default_rng(1).dirichlet(np.ones(OUTPUTS), 3)
    target = 0.9 * source + 0.1 * source.mean(axis=0)
    value, seconds = ours(target, source)
    work = f"P ≤ Q, {OUTPUTS} outputs, no symmetry"
    yield Target(work, "qif", seconds, peer(target, source), accurate=value is True)


if __name__ == "__main__":
    report(targets())
