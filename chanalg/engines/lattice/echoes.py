"""Fine structure that a band cannot see.

Many looks whose log-ratios are multiples of one gap g give a law that is smooth inside a band and yet sits on
a lattice. Its transform then returns, at 2π/g or at half that, and a kinked measure feels these echoes.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from chanalg.definitions import Measure
from chanalg.distributions import Array, Continuous, Source
from chanalg.engines.lattice.values import Spectrum
from chanalg.graph.node import Node, walk

_CROWD = 100  # the near-ties of so many atoms are light
_MOST_GAPS = 6


def gaps(root: Node) -> list[float]:
    """The smallest gap between the log-likelihoods of each source and kernel, for the few finest."""
    found = set()
    for data in _lasting(root):
        if not isinstance(data, Continuous) and len(atoms := data.atoms()) < _CROWD:
            steps = np.diff(np.log(np.sort(atoms.floats().posteriors) + 1e-300))
            found.add(float(steps[steps > 1e-12].min(initial=math.inf)))
    return sorted(gap for gap in found if gap < 10)[:_MOST_GAPS]


def _lasting(root: Node) -> list[Source]:
    """The graph's sources and kernels, but for those in the start of a limit, which it forgets."""
    roots = [root]
    found: set[Node] = set()
    while roots:
        for node in walk(roots.pop(), lambda node: node.op != "fix"):
            if node.op == "fix" and node not in found:
                roots.append(node.args[0])
            found.add(node.data if node.op == "compose" else node)
    return [node.data for node in found if node.op == "source"]


@functools.lru_cache(maxsize=64)
def probe(frequency: float) -> Measure:
    """Φ on a face of two inputs at this one frequency, as a measure that is carried through ★."""

    def transform(posteriors: Array) -> Array:
        first, second = posteriors[:, np.array(np.triu_indices(posteriors.shape[1], 1))].transpose(1, 0, 2)
        phases = frequency * np.log((first + 1e-300) / (second + 1e-300))
        return posteriors.shape[1] * (np.sqrt(first * second) * np.cos(phases)).mean(axis=1)

    return Measure("echo(A: channel)", transform, under_star="multiplicative")


def unseen(gaps: list[float], band: float) -> list[float]:
    """The frequencies of the first echoes that lie outside the band."""
    return [turn / gap for gap in gaps for turn in (math.pi, 2 * math.pi) if turn / gap > 0.7 * band]


def error(spectrum: Spectrum, frequencies: list[float], trusted: bool) -> float:
    """Each echo is a copy of the band's transform, weighed by the kink's 1/k².

    The spectrum carries a probe of each. Where those cannot be `trusted`, echoes are taken at full height.
    """
    grid, peak = spectrum.grid, max(spectrum.peak, 1e-300)
    moduli = np.exp(spectrum.logs.real)
    faces = 1 if grid.symmetric else math.comb(grid.q, 2)
    area = moduli[: grid.pair_count].sum() * grid.resolution.unit(2) / (math.pi * faces)
    heights = np.fmin(moduli[grid.count :] / peak, 1) if trusted else 1
    return 3 * (grid.q - 1) * area * float(np.sum(heights / np.square(frequencies)))
