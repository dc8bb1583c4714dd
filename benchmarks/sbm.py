"""Block models: accuracy against the tree, speed against a Bethe Hessian, real networks, files, size.

python benchmarks/sbm.py [GRAPHS] [--largest N]
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from chanalg_plugins import sbm
from chanalg_plugins.sbm import labels, output
from chanalg_plugins.sbm.graph import Graph, as_graph
from chanalg_plugins.sbm.nodes import read_nodes
from harness import Target, report, timed
from scipy import io, sparse
from scipy.cluster.vq import kmeans2
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigsh
from scipy.stats import entropy
from scipy.stats.contingency import crosstab

T = TypeVar("T")
Q, D, LAM, TREE_ACCURACY = 4, 10, 0.45, 0.864
# n, d, λ and the tree's accuracy at q = 3 with 5% of the labels known
SURVEYED = [
    (5000, 40, 0.22, 0.870),
    (5000, 40, -0.22, 0.915),
    (10_000, 10, 0.5, 0.922),
    (10_000, 10, -0.4, 0.913),
    (50_000, 4, 0.6, 0.759),
]
# The file, its true labels (a GML attribute or a table), q, and the NMI that BP reaches without the search.
NETWORKS = [
    ("polblogs.gml", "value", 2, 0.725),
    ("football.gml", "value", 12, 0.924),
    ("karate.gml", "club", 2, 0.837),
    ("email-Eu-core.txt", "email-Eu-core-department-labels.txt", 42, 0.712),
    ("polbooks.gml", "value", 3, 0.542),
    ("caltech36.edges.csv", "caltech36.labels.csv", 8, 0.679),
    ("news_5cl1.edges.csv", "news_5cl1.labels.csv", 5, 0.572),
    ("eurosis.edges.csv", "eurosis.labels.csv", 13, 0.847),
    ("citeseer.edges.csv", "citeseer.labels.csv", 6, 0.216),
    ("cora_edgelist.txt", "cora_labels.txt", 7, 0.413),
]
# The better accuracy of a Bethe Hessian and of regularised spectral clustering, and the nodes by which a
# small graph may fall short of it.
SPECTRAL = {
    "polblogs.gml": (0.948, 0),
    "football.gml": (106 / 115, 1),
    "karate.gml": (33 / 34, 1),
    "email-Eu-core.txt": (0.557, 0),
}
SEARCHED = ("caltech36.edges.csv", "news_5cl1.edges.csv", "eurosis.edges.csv")  # where one start falls short


def bethe_hessian(edges: np.ndarray, n: int, q: int) -> np.ndarray:
    """The peer: Saade, Krzakala and Zdeborová's method, on eigsh and k-means."""
    upper = sparse.csr_array((np.ones(len(edges)), edges.T), shape=(n, n))
    adjacency = upper + upper.T
    degrees = adjacency.sum(axis=1)
    r = np.sqrt(degrees.mean())
    hessian = sparse.diags_array(r * r - 1 + degrees) - r * adjacency
    start = np.random.default_rng(0).standard_normal(n)
    vectors = eigsh(hessian, q, which="SA", tol=1e-4, v0=start)[1]
    return kmeans2(vectors[:, 1:], q, minit="++", seed=0)[1]


def fastest(work: Callable[[], T]) -> tuple[T, float]:
    return min((timed(work) for _ in range(3)), key=lambda run: run[1])


def against_spectral() -> Iterator[Target]:
    n = 100_000
    sample = sbm.generate(n, Q, D, LAM, seed=1)
    peer, peer_seconds = fastest(partial(bethe_hessian, sample.edges, n, Q))
    peer_accuracy = labels.agreement(peer, sample.labels, [None] * Q)
    for name, model in {"d and λ given": (D, LAM), "parameters learned": ()}.items():
        found, seconds = fastest(partial(sbm.detect, sample.edges, Q, *model, n=n))
        accuracy = found.accuracy(sample.labels)
        note = f"accuracy {accuracy:.4f}; the tree {TREE_ACCURACY}, the Bethe Hessian {peer_accuracy:.4f}"
        work, accurate = f"block model, n=1e5, q=4, {name}", abs(accuracy - TREE_ACCURACY) <= 0.005
        yield Target(work, "half a Bethe Hessian", seconds, peer_seconds / 2, "s", note, accurate)


def with_side_information() -> Iterator[Target]:
    for n, d, lam, tree in SURVEYED:
        samples = [sbm.generate(n, 3, d, lam, survey="EC(0.95)", seed=seed) for seed in range(8)]
        found = [sbm.detect(sample, 3, d, lam, side=sample.side) for sample in samples]
        accuracy = np.mean([one.accuracy(sample.labels) for one, sample in zip(found, samples, strict=True)])
        predicted = sbm.detect(samples[0], 3, d, lam, side=samples[0].side).predicted_accuracy
        note = f"accuracy {accuracy:.4f} over 8 graphs; predicted for the first {predicted.value:.3f}"
        work = f"Algorithm 1, q=3, EC(0.95), n={n}, d={d}, λ={lam}"
        yield Target(work, f"within 0.01 of {tree}", abs(accuracy - tree), 0.01, "", note)


def normalised_information(first: np.ndarray, second: np.ndarray) -> float:
    """Mutual information over the mean of the two entropies."""
    joint = crosstab(first, second).count
    rows, columns = entropy(joint.sum(axis=1)), entropy(joint.sum(axis=0))
    return 2 * (rows + columns - entropy(joint.ravel())) / (rows + columns)


def largest_component(folder: Path, name: str, source: str) -> tuple[sparse.csr_array, np.ndarray]:
    """Its adjacency matrix, and a number for each node's true label, or −1."""
    graph = sbm.read_graph(folder / name)
    truth = read_nodes(source if source in graph.attributes else folder / source, graph)
    places, known = graph.places(truth.ids), np.full(len(graph.nodes), -1)
    known[places[places >= 0]] = np.unique(truth.values, return_inverse=True)[1][places >= 0]
    component = connected_components(graph.adjacency())[1]
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    return graph.adjacency()[kept][:, kept], known[kept]


def real_networks(folder: Path) -> Iterator[Target]:
    scores = {}
    for name, source, q, _ in NETWORKS:
        graph, truth = largest_component(folder, name, source)
        sbm.detect(graph, 2 * q, lam=0)  # any compiling is done before the clock starts
        found, seconds = timed(partial(sbm.detect, graph, q))
        scores[name] = normalised_information(found.labels[truth >= 0], truth[truth >= 0])
        if name in SPECTRAL:
            (spectral, slack), accuracy = SPECTRAL[name], found.accuracy(truth)
            wrong, allowed = (
                round((1 - accuracy) * len(truth)),
                int((1 - spectral) * len(truth) + 1e-9) + slack,
            )
            note = f"accuracy {accuracy:.3f} on the largest component, in {seconds:.2g} s"
            yield Target(
                f"{name}, only q={q} given", f"spectral, {spectral:.3f}", wrong, allowed, "wrong", note
            )
        if name in SEARCHED:
            goal = sbm.detect(graph, q, start=truth).evidence
            least = min(sbm.detect(graph, q, seed=seed).evidence for seed in range(4))
            note = f"{least:.0f} against {goal:.0f}, in {seconds:.2g} s"
            work = f"{name}, the least evidence over four seeds"
            yield Target(work, "within 0.3% of a start from the truth", 0.997 * goal, least, "nats", note)
    mean, before = np.mean(list(scores.values())), np.mean([row[-1] for row in NETWORKS])
    note = f"NMI {mean:.3f} against {before:.3f}: " + ", ".join(
        f"{n.split('.')[0]} {s:.2f}" for n, s in scores.items()
    )
    yield Target("mean NMI on ten real networks", "0.03 above one start", before + 0.03, mean, "", note)


def numbers_of_groups(graphs: int = 44) -> Iterator[Target]:
    """Each q from 2 to 12, with both signs of λ, at dλ² = 1.5 and 3."""
    rng, wrong, ratios = np.random.default_rng(7), 0, []
    for index in range(graphs):
        q, ratio = 2 + index % 11, 1.5 * (1 + index // 22)
        lam = -rng.uniform(0.7, 1) / (q - 1) if index % 2 else rng.uniform(0.25, 0.6)
        sample = sbm.generate(4000, q, ratio / lam**2, lam, seed=index)
        given, (found, free) = timed(partial(sbm.detect, sample, q))[1], timed(partial(sbm.detect, sample))
        wrong, ratios = wrong + (found.q != q), [*ratios, (free, given)]
    free, given = np.array(ratios).T
    yield Target(
        f"the number of groups in {graphs} block models, n=4000", "95% right", wrong, 0.05 * graphs, "wrong"
    )
    note = f"the median is {np.median(free / given):.1f} times, and the worst {max(free / given):.1f}"
    yield Target("the same, time in all", "10 × with q given", free.sum(), 10 * given.sum(), "s", note)
    sample = sbm.generate(100_000, Q, D, LAM, seed=1)
    given, (found, free) = fastest(partial(sbm.detect, sample, Q))[1], fastest(partial(sbm.detect, sample))
    yield Target(
        "block model, n=1e5, q=4, q not given", "10 × with q given", free, 10 * given, "s", "", found.q == Q
    )


def scaling(largest: int) -> Iterator[Target]:
    small, large = (sbm.generate(n, Q, D, LAM, seed=1) for n in (100_000, largest))
    base = fastest(partial(sbm.detect, small, Q, D, LAM))[1] / len(small.edges)
    tracemalloc.start()  # it sees NumPy's and numba's arrays
    found, seconds = timed(partial(sbm.detect, large, Q, D, LAM))
    peak = tracemalloc.get_traced_memory()[1] + large.edges.nbytes
    tracemalloc.stop()
    edges, accuracy = len(large.edges), found.accuracy(large.labels)
    work, accurate = f"block model, n={largest:.0e}", abs(accuracy - TREE_ACCURACY) <= 0.005
    note = f"accuracy {accuracy:.4f}, {seconds:.3g} s in all"
    yield Target(
        f"{work}, time an edge", "3 times n=1e5", 1e9 * seconds / edges, 3e9 * base, "ns", note, accurate
    )
    yield Target(
        f"{work}, peak memory an edge", "150 bytes", peak / edges, 150, "bytes", "the input included"
    )


def reading(folder: Path, n: int) -> Iterator[Target]:
    """Each format against a library that reads as much, and does the same numbering of names."""
    sample = sbm.generate(n, Q, D, LAM, survey="Potts(0.3)", seed=1)
    graph, (source, target), nodes = as_graph(sample), sample.edges.T, np.arange(n)
    names = np.array([f"user_{node}" for node in range(n)], object)
    output.write(folder / "integers.txt", {"source": source, "target": target})
    output.write(folder / "names.csv", {"source": names[source], "target": names[target]})
    output.write(folder / "side.csv", {"node": nodes} | {f"p_{r}": p for r, p in enumerate(sample.side.T)})
    output.write(folder / "labels.txt", {"node": nodes, "label": sample.labels})
    io.mmwrite(folder / "graph.mtx", sparse.coo_array((np.ones(len(source)), (source, target)), (n, n)))
    lists = [f"node [ id {node} ]" for node in nodes] + [
        f"edge [ source {u} target {v} ]" for u, v in sample.edges
    ]
    (folder / "graph.gml").write_text("\n".join(["graph [", *lists, "]"]))

    def gml_by_columns(path: Path) -> Graph:
        return as_graph(np.loadtxt(path, int, skiprows=n + 1, usecols=(3, 5), max_rows=len(source)))

    read_side, csv = (
        partial(read_nodes, graph=graph, q=Q),
        partial(np.loadtxt, delimiter=",", skiprows=1),
    )
    for name, ours, peer, theirs in [
        ("integers.txt", sbm.read_graph, "loadtxt", lambda path: as_graph(np.loadtxt(path, int))),
        ("names.csv", sbm.read_graph, "loadtxt and unique", lambda path: as_graph(csv(path, "S12"))),
        ("graph.gml", sbm.read_graph, "loadtxt of its edges", gml_by_columns),
        ("graph.mtx", sbm.read_graph, "mmread", lambda path: as_graph(io.mmread(path, spmatrix=False))),
        ("labels.txt", read_side, "loadtxt", partial(np.loadtxt, dtype=int)),
        ("side.csv", read_side, "loadtxt", csv),
    ]:
        seconds, fair = (fastest(partial(read, folder / name))[1] for read in (ours, theirs))
        yield Target(f"reading {name}, n={n:.0e}, d={D}", f"3 × {peer}", seconds, 3 * fair)


def commands(folder: Path, n: int) -> Iterator[Target]:
    """Whole processes, from start-up to the last row written, against the same work in memory."""

    def run(line: str) -> float:
        command = [sys.executable, "-m", "chanalg", "sbm", *line.split()]
        return timed(partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))[1]

    sample, drawing = timed(partial(sbm.generate, n, Q, D, LAM))
    detecting = timed(partial(sbm.detect, sample, Q))[1]
    for name, options, in_memory in [
        ("generate", f"-n {n} -q {Q} -d {D} --lambda {LAM} -o edges.txt --labels truth.txt", drawing),
        ("detect", f"edges.txt -q {Q} --truth truth.txt -o found.csv", detecting),
    ]:
        work = f"`chanalg sbm {name}`, {len(sample.edges):.0e} edges and their labels in files"
        yield Target(work, "3 × the call in memory", run(f"{name} {options}"), 3 * in_memory)


def targets(graphs: Path | None = None, largest: int = 10_000_000) -> Iterator[Target]:
    yield from against_spectral()
    yield from with_side_information()
    yield from numbers_of_groups()
    if graphs:
        yield from real_networks(graphs)
    with tempfile.TemporaryDirectory() as folder:
        yield from reading(Path(folder), largest // 50)
        yield from commands(Path(folder), largest // 5)
    yield from scaling(largest)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="?", type=Path, help="the folder of the real networks")
    parser.add_argument(
        "--largest", type=int, default=10_000_000, help="n for the scaling rows; files are smaller"
    )
    report(targets(**vars(parser.parse_args())))
