"""Fine structure that a band cannot see.

Many looks whose log-ratios are multiples of one gap g give a law that is smooth inside a band and yet sits on
a lattice. Its transform then returns, at 2π/g or at half that, and a kinked measure feels these harmonics.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from chanalg.common.memo import cached
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.values import Spectrum
from chanalg.extension.definitions import Measure
from chanalg.graph.node import Compose, Fix, Node, Primitive, postorder
from chanalg.mathematics.distributions import Array, Continuous, Kernel, Source

_TIE = 1e-12  # a smaller gap between log-likelihoods is rounding


class Harmonic(NamedTuple):
    """If `probed`, a run can measure its height. Otherwise it is taken at full height."""

    frequency: float
    probed: bool


def possible(root: Node, probed: bool) -> list[Harmonic]:
    """The first harmonics of the finest gaps: of each source and kernel, and of one seen through the other.

    A kernel narrows a gap, so the second kind comes from structure that a much narrower band holds.
    """
    sources, kernels = _lasting(root)
    listed = (data.atoms() for data in sources if not isinstance(data, Continuous))
    posteriors = [atoms.floats().posteriors for atoms in listed if len(atoms) < tuning.CROWD]
    pairs = itertools.product(kernels[: tuning.MOST_GAPS], posteriors[: tuning.CROWD])
    noisy = [k.pull_back(rows) for k, rows in pairs if k.outputs == rows.shape[1]]
    return [
        Harmonic(turn / gap, trusted)
        for group, trusted in ((posteriors, probed), (noisy, True))
        for gap in _gaps(group)
        for turn in (math.pi, 2 * math.pi)
    ]


def _gaps(group: list[Array]) -> list[float]:
    steps = (np.diff(np.log(np.sort(likelihoods) + tuning.TINIEST)) for likelihoods in group)
    smallest = {float(step[step > _TIE].min(initial=math.inf)) for step in steps}
    return sorted(gap for gap in smallest if gap < tuning.WIDEST_GAP)[: tuning.MOST_GAPS]


def _lasting(root: Node) -> tuple[list[Source], list[Kernel]]:
    """The graph's sources, kernels included, and its kernels. A limit forgets those in its start."""
    nodes = list(postorder(root, lambda node: node.children[: 1 if isinstance(node, Fix) else None]))
    kernels = {node.right: node.kernel for node in nodes if isinstance(node, Compose)}
    return [node.data for node in (*kernels, *nodes) if isinstance(node, Primitive)], list(kernels.values())


@cached(64)
def probe(frequency: float) -> Measure:
    """Φ on a face of two inputs at this one frequency, as a measure that is carried through ★."""

    def transform(posteriors: Array) -> Array:
        first, second = posteriors[:, np.array(np.triu_indices(posteriors.shape[1], 1))].transpose(1, 0, 2)
        phases = frequency * np.log((first + tuning.TINIEST) / (second + tuning.TINIEST))
        return posteriors.shape[1] * (np.sqrt(first * second) * np.cos(phases)).mean(axis=1)

    return Measure("harmonic(A: channel)", transform, under_star="multiplicative")


def error(spectrum: Spectrum, difference: Array, unseen: list[Harmonic], looks: float) -> float:
    """A harmonic is a copy of the band's transform, times the kink's 1/k².

    `difference` is Φ less the heavy atoms', and ends with the probes.
    """
    grid, peak = spectrum.grid, max(spectrum.peak, tuning.TINIEST)
    faces = 1 if grid.symmetric else math.comb(grid.q, 2)
    area = np.abs(difference[: grid.pair_count]).sum() * grid.resolution.unit(2) / (math.pi * faces)
    frequencies, probed = np.reshape(unseen, (-1, 2)).T
    heights = np.where(probed, np.fmin(np.abs(difference[grid.count :]) / peak, 1), 1)
    if looks > tuning.NARROW_HARMONIC:  # other looks may be out of phase at the probe, and in phase beside it
        heights = np.sqrt(heights)
    return tuning.HARMONIC_SAFETY * (grid.q - 1) * area * float(np.sum(heights / np.square(frequencies)))
