"""Fine structure that a band cannot see.

Many looks whose log-ratios are multiples of one gap g give a law that is smooth inside a band and yet sits on
a lattice. Its transform then returns, at 2π/g or at half that, and a kinked measure feels these harmonics.
With several gaps it returns wherever they all resonate, so for many looks the whole line is searched.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from chanalg.engines.lattice.kinks import tuning
from chanalg.engines.lattice.kinks.last_layer import LastLayer, Line
from chanalg.engines.lattice.tuning import TINIEST
from chanalg.engines.lattice.values import Spectrum, Value
from chanalg.graph.node import Arrivals, Compose, Contract, Fix, Node, Primitive, postorder
from chanalg.mathematics.distributions import Array, Atoms, Continuous, Kernel, Source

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
    steps = (np.diff(np.log(np.sort(likelihoods) + TINIEST)) for likelihoods in group)
    smallest = {float(step[step > _TIE].min(initial=math.inf)) for step in steps}
    return sorted(gap for gap in smallest if gap < tuning.WIDEST_GAP)[: tuning.MOST_GAPS]


def _lasting(root: Node) -> tuple[list[Source], list[Kernel]]:
    """The sources, with the kernels, factors and counts, and the kernels. A limit forgets its start."""
    nodes = list(postorder(root, lambda node: node.children[: 1 if isinstance(node, Fix) else None]))
    kernels = {node.right: node.kernel for node in nodes if isinstance(node, Compose)}
    sources = [node.data for node in (*kernels, *nodes) if isinstance(node, Primitive)]
    factors = [node.factor for node in nodes if isinstance(node, Contract)]
    marginals = [factor.marginal(0) for factor in factors]
    counts = [Atoms([1], [node.rates], symmetric=False) for node in nodes if isinstance(node, Arrivals)]
    return [*sources, *factors, *marginals, *counts], [*kernels.values(), *marginals]


class Beyond(NamedTuple):
    """What lies beyond the band of a channel's spectrum, but for its `heavy` atoms."""

    layer: LastLayer
    value: Value
    heavy: Value | float
    spectrum: Spectrum

    def error(self, difference: Array, harmonics: list[Harmonic], looks: float, otherwise: float) -> float:
        """A harmonic is a copy of the band's transform, times the kink's 1/k².

        `difference` is Φ less the heavy atoms'. One that is small beside the error `otherwise` is not sought.
        """
        grid = self.spectrum.grid
        faces = 1 if grid.symmetric else math.comb(grid.q, 2)
        area = np.abs(difference[: grid.pair_count]).sum() * grid.resolution.unit(2) / (math.pi * faces)
        safety, seen = tuning.HARMONIC_SAFETY * (grid.q - 1), tuning.SEEN_HARMONIC * grid.resolution.band
        is_narrow = looks > tuning.NARROW_HARMONIC
        error, scanned = 0.0, seen
        if is_narrow:
            farthest = math.sqrt(safety * area / (tuning.UNSOUGHT_SHARE * otherwise + TINIEST))
            error, scanned = self._resonances(seen, farthest)
        if unseen := [h for h in harmonics if h.frequency > (scanned if h.probed else seen)]:
            frequencies, probed = np.transpose(unseen)
            heights = self._moduli(frequencies, np.zeros(1)) / max(self.spectrum.peak, TINIEST)
            if is_narrow:  # other looks may be out of phase at the probe, and in phase beside it
                heights = np.sqrt(heights)
            error += area * float(np.sum(np.where(probed, heights, 1) / np.square(frequencies)))
        return safety * error

    def _moduli(self, coarse: Array, fine: Array) -> Array:
        """Over the pairs of inputs. Signed nodes may pass the peak where they do not resolve a frequency."""
        grid = self.spectrum.grid
        pairs = [None] if grid.symmetric else list(itertools.combinations(range(grid.q), 2))
        moduli = [self.layer.moduli(self.value, self.heavy, Line(pair, coarse, fine)) for pair in pairs]
        return np.fmin(moduli, self.spectrum.peak).mean(axis=0).ravel()

    def _resonances(self, start: float, end: float) -> tuple[float, float]:
        """The effect of all the harmonics from one frequency towards another, and how far they were sought.

        Each has the width 1/σ, where Z ≈ exp(−σ²/8). Their phases are unrelated, so they add in squares.
        """
        step = 1 / max(math.sqrt(-8 * math.log(max(self.spectrum.peak, TINIEST))), 1)
        side = math.ceil(math.sqrt(min(max(end - start, step) / step, tuning.LONGEST_SCAN)))
        fine = step * np.arange(side)
        frequencies = start + step * np.arange(side**2)
        terms = self._moduli(start + side * fine, fine) * step / (2 * math.pi * frequencies**2)
        areas = np.add.reduceat(terms, np.arange(0, len(terms), tuning.HARMONIC_POINTS))
        return float(np.hypot.reduce(areas)), frequencies[-1]
