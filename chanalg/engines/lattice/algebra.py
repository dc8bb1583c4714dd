"""The operations on channels, at one resolution."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from chanalg.definitions import Measure, Operator
from chanalg.distributions import Array, Atoms, Continuous, Kernel, Real, Source
from chanalg.engines.lattice.frequencies import Frequencies, Resolution, frequencies
from chanalg.engines.lattice.inversion import Inversion, inversion
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.transform import Transform
from chanalg.engines.lattice.values import (
    Cloud,
    Image,
    Points,
    Spectrum,
    bounded,
    logs_from_shifted,
    shared_work,
)
from chanalg.engines.program import Algebra
from chanalg.errors import Unsupported
from chanalg.graph.node import Node
from chanalg.laws import Law, log1p
from chanalg.memo import Memo

Value = Cloud | Spectrum

# An additive measure a is carried as the transform exp(−εa), which then multiplies like all the others.
EPSILON = 1e-100
_MAX_PAIRS = 4_000_000
_FEW_ATOMS = 8
_small_sources = Memo(32)


def kernel_floor(kernel: Kernel) -> float:
    """The smallest ratio of likelihoods that the kernel can tell from zero."""
    rows = [list(map(float, row)) for row in ([kernel.entries] if kernel.symmetric else kernel.matrix)]
    floor = min(min(row) / max(row) for row in rows)
    # Rounding lets kernels share tables. That pays where nodes are few, and a close fit where they are many.
    base = {2: 16, 3: 2}.get(kernel.outputs, 2**0.25)
    return base ** min(math.floor(math.log(floor, base)), -1) if floor else 0


@functools.lru_cache(maxsize=32)
def _described(kernel: Kernel) -> tuple[float, str]:
    return kernel_floor(kernel), kernel.fingerprint()


def point_count(data: Source) -> int:
    if isinstance(data, Kernel):
        return 1 if data.symmetric else data.outputs
    return len(data) if isinstance(data, Atoms) else 1


class Operations(Algebra[Value]):
    """Everything but recursion. Additive and multiplicative measures in `carried` pass through ★ exactly."""

    def __init__(self, resolution: Resolution, symmetric: bool, carried: tuple[Measure, ...] = ()) -> None:
        self.resolution, self.symmetric, self.carried = resolution, symmetric, carried
        self._grids: dict[int, Frequencies] = {}
        self._inversions: dict[tuple[Frequencies, float], tuple[Inversion, Points]] = {}
        self._looping = False  # until a map is run, nothing will recur
        self._kept: dict[Hashable, Any] = {}
        self.faint = 0.0  # the absolute rounding error, if a source is so near Id that Φ − 1 loses it

    def grid(self, q: int) -> Frequencies:
        if q not in self._grids:
            self._grids[q] = frequencies(q, self.symmetric, self.resolution)
        return self._grids[q]

    def function(self, f: Node, bound: Mapping[Node, Value] | None = None) -> Callable[[Value], Value]:
        self._looping = True
        return super().function(f, bound)

    def source(self, data: Source) -> Value:
        if isinstance(data, Continuous) and (closed_form := self._closed_form(data)):
            return closed_form
        if isinstance(data, Continuous) or point_count(data) > _FEW_ATOMS:
            accuracy = max(math.exp(-math.pi * self.resolution.band), 1e-16)
            cloud, faint = _listed(data.atoms(accuracy), self.symmetric, False)
        else:  # the cloud is kept, and with it its transform
            key = (data.fingerprint(), self.symmetric, self.resolution, self.carried)
            cloud, faint = _small_sources.recall(key, lambda: _listed(data.atoms(), self.symmetric, True))
        self.faint = max(self.faint, faint)
        return cloud

    def compose(self, value: Value, kernel: Kernel) -> Value:
        def move(posteriors: Array) -> tuple[Array, Array]:
            likelihoods = kernel.pull_back(posteriors)[:, None]
            totals = likelihoods.sum(axis=2)
            return totals * (kernel.outputs / kernel.q), likelihoods / np.where(totals, totals, 1)[..., None]

        floor, name = _described(kernel)
        cloud = self.cloud(value, floor)
        return self._moved(cloud.weights, cloud.points.key and (cloud.points.key, name), [cloud.points], move)

    def operate(self, operator: Operator, values: Sequence[Value], arguments: Sequence[Any]) -> Value:
        clouds = [self.cloud(value if len(values) == 1 else self._compact(value), 0) for value in values]
        q = clouds[0].q
        blocks = operator.blocks(q, *arguments) if operator.blocks else (1,) * q
        orders = _orders(blocks if self.symmetric else (q,))
        if math.prod(len(orders) * len(cloud.weights) for cloud in clouds) > _MAX_PAIRS:
            raise Unsupported(f"{operator.name} would meet too many pairs of posteriors")

        def move(*operands: Array) -> tuple[Array, Array]:
            counts = [len(operand) for operand in operands]
            picks = np.indices([*counts, *[len(orders)] * len(operands)]).reshape(2, len(operands), -1)
            rows = [
                operand[row[:, None], orders[order]]
                for operand, row, order in zip(operands, *picks, strict=True)
            ]
            factors, posteriors = operator.function(*rows, *arguments)
            return factors.reshape(math.prod(counts), -1) / len(orders) ** len(operands), posteriors

        weights = functools.reduce(np.outer, [cloud.weights for cloud in clouds]).ravel()
        keys = tuple(cloud.points.key for cloud in clouds)
        key = (keys, operator, repr(arguments)) if all(keys) else None
        return self._moved(weights, key, [cloud.points for cloud in clouds], move)

    def star(self, values: Sequence[Value]) -> Value:
        spectra = [self.spectrum(value) for value in values]
        return Spectrum(spectra[0].grid, functools.reduce(np.add, [spectrum.logs for spectrum in spectra]))

    def power(self, value: Value, law: Law) -> Value:
        return self.spectrum(value).raised(law)

    def mix(self, weights: Sequence[Real], values: Sequence[Value]) -> Value:
        logs, shares = np.array([self.spectrum(value).logs for value in values]), np.array(weights, float)
        largest = logs.real.max(axis=0)
        shifted = shares @ np.expm1(logs - largest)
        with np.errstate(divide="ignore"):
            small = np.log(shares @ np.exp(logs - largest))
        mixed = largest + np.where(shifted.real < -0.5, small, logs_from_shifted(shifted))
        return Spectrum(self.grid(values[0].q), bounded(mixed))

    def cloud(self, value: Value, floor: float) -> Cloud:
        """The channel as posteriors, good for functions that are analytic down to ratios of −floor."""
        if isinstance(value, Cloud):
            return value
        key = value.grid, floor
        if key not in self._inversions:
            inverse = inversion(value.grid, axis(self.resolution, floor))
            self._inversions[key] = inverse, Points(inverse.nodes.posteriors, inverse.nodes.key)
        inverse, points = self._inversions[key]
        return Cloud(inverse.smooth_weights(value.shifted), points)

    def spectrum(self, value: Value) -> Spectrum:
        if isinstance(value, Spectrum):
            if value.grid.resolution == self.resolution:
                return value
            period = min(value.grid.resolution.period, self.resolution.period)
            inverse = inversion(value.grid, axis(Resolution.smooth(period, value.q), 0))
            value = Cloud(inverse.smooth_weights(value.shifted), Points(inverse.nodes.posteriors))
        if value.spectrum is None:
            grid, points, weights = self.grid(value.q), value.points, value.weights
            key = points.key and (points.key, self.resolution, self.carried)
            transform = self._keep(key, lambda: self._transform(grid, points))
            value.spectrum = Spectrum(grid, shifted=transform(weights))
        return value.spectrum

    def average(self, measure: Measure, value: Value) -> float:
        """A smooth measure."""
        if measure in self.carried and isinstance(value, Spectrum):
            log = value.logs[value.grid.count + self.carried.index(measure)].real
            if math.isfinite(log):
                return -log / EPSILON if measure.under_star == "additive" else math.exp(log)
        if isinstance(value, Spectrum) and measure.infinite_at_zeros and value.peak < 1:
            return math.nan  # it is singular at the nodes
        cloud = self.cloud(value, 0)
        points, present = cloud.points, cloud.weights != 0
        values = self._keep(points.key and (points.key, measure), lambda: measure.function(points.posteriors))
        return float(cloud.weights[present] @ values[present])

    def _closed_form(self, data: Continuous) -> Spectrum | None:
        """A quadrature has fine structure of its own, which a kinked measure would see."""
        grid = self.grid(data.q)
        logs, carried = data.log_transform(grid.exponents()), np.full(len(self.carried), np.nan)
        if logs is None:
            if self.resolution.sharpness:
                raise Unsupported("a measure with a kink needs the transform of a continuous channel")
            return None
        if self.carried:
            with contextlib.suppress(Unsupported):
                atoms = data.atoms(math.exp(-self.resolution.period - 5))
                carried = log1p(
                    np.array([atoms.weights @ _shifted(m, atoms.posteriors) for m in self.carried])
                )
                self.faint = 1e-15 if carried.min() < -7 else self.faint
        return Spectrum(grid, bounded(np.append(logs, carried)))

    def _keep(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Work on points that have a key is shared. A map holds on to it, however large it is."""
        if not key:
            return compute()
        kept = self._kept.get(key)
        if kept is None:
            kept = shared_work.recall(key, compute)
            if self._looping:
                self._kept[key] = kept
        return kept

    def _moved(
        self,
        weights: Array,
        key: Hashable,
        inputs: Sequence[Points],
        move: Callable[..., tuple[Array, Array]],
    ) -> Cloud:
        """The image of a cloud when each point branches into weighted posteriors."""

        def image() -> Image:
            factors, posteriors = move(*(points.posteriors for points in inputs))
            flat = np.asarray(posteriors, float).reshape(-1, posteriors.shape[-1])
            factors = np.asarray(factors, float)
            flat = np.where(factors.reshape(-1, 1) != 0, flat, 1 / flat.shape[1])
            return Image(factors, Points(flat, key))

        factors, points = self._keep(key, image)
        return Cloud((weights[:, None] * factors).ravel(), points)

    def _compact(self, value: Value) -> Value:
        """The same channel in a form whose cloud is no larger than the nodes."""
        largest = axis(self.resolution, 0).node_count(value.q, self.symmetric)
        return self.spectrum(value) if isinstance(value, Cloud) and len(value.weights) > largest else value

    def _transform(self, grid: Frequencies, points: Points) -> Transform:
        carried = np.array([_shifted(measure, points.posteriors) for measure in self.carried])
        return Transform(grid, points.posteriors, carried, kept=bool(points.key))


def _listed(atoms: Atoms, symmetric: bool, shared: bool) -> tuple[Cloud, float]:
    """A source's cloud, and its rounding error if it is so near Id that Φ − 1 loses it."""
    atoms = atoms.floats()
    weights, posteriors = atoms.weights, atoms.posteriors
    faint = 1e-15 if 0 < weights @ np.sqrt(np.sort(posteriors)[:, -2]) < 1e-3 else 0
    if atoms.symmetric and not symmetric:
        posteriors = posteriors[:, _orders((1,) * atoms.q)].reshape(-1, atoms.q)
        weights = np.repeat(weights / math.factorial(atoms.q), math.factorial(atoms.q))
    key = (atoms.q, symmetric, posteriors.tobytes()) if shared else None
    return Cloud(weights, Points(posteriors, key)), faint


def _shifted(measure: Measure, posteriors: Array) -> Array:
    """A carried measure's entry of Φ − 1 at each posterior; NaN where it is infinite."""
    if measure.under_star == "multiplicative":
        return -measure.complement(posteriors) if measure.complement else measure.function(posteriors) - 1
    values = measure.function(posteriors)
    return np.where(np.isfinite(values), -EPSILON * values, np.nan)


def _orders(blocks: tuple[int, ...]) -> Array:
    """The permutations of the inputs, but for those that differ only inside runs of these sizes."""
    runs = np.repeat(range(len(blocks)), blocks).tolist()
    return np.argsort(sorted(set(itertools.permutations(runs))), kind="stable")
