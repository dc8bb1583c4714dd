"""The operations on channels, at one resolution."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.arrivals import carried_terms, slope_and_offset
from chanalg.engines.lattice.frequencies import Frequencies, frequencies
from chanalg.engines.lattice.inversion import Inversion, inversion
from chanalg.engines.lattice.joins import Join
from chanalg.engines.lattice.losses import Losses, LowRatios, bhattacharyya, is_bhattacharyya
from chanalg.engines.lattice.nodes import axis, kernel_floor
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.sources import erasure_cloud, erasure_spectrum, source_value
from chanalg.engines.lattice.transform import Transform
from chanalg.engines.lattice.values import (
    Cloud,
    Points,
    Spectrum,
    Value,
    bounded,
    carried_less_one,
    logs_from_shifted,
    shared_work,
)
from chanalg.engines.program import Algebra
from chanalg.extension.definitions import Measure, Operator
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Array, Kernel, Real, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Law

_FAR_FROM_ID = 0.1  # derived: a larger Φ loses at most one digit in Φ − 1, and needs no logarithm


@functools.lru_cache(maxsize=32)
def _described(kernel: Kernel) -> tuple[float, str]:
    return kernel_floor(kernel), kernel.fingerprint()


class _Moved(NamedTuple):
    """Where a kernel sends some points, and the factor on the weight of each."""

    factors: Array
    points: Points

    @classmethod
    def by(cls, kernel: Kernel, points: Points, key: Hashable) -> _Moved:
        likelihoods = kernel.pull_back(points.posteriors)
        totals = likelihoods.sum(axis=1, keepdims=True)
        posteriors = np.where(totals, likelihoods / np.where(totals, totals, 1), 1 / kernel.q)
        return cls(totals.ravel() * (kernel.outputs / kernel.q), Points(posteriors, key))

    @property
    def nbytes(self) -> int:
        return self.factors.nbytes + self.points.posteriors.nbytes


class Operations(Algebra[Value]):
    """Everything but recursion. Additive and multiplicative measures in `carried` pass through ★ exactly.

    The length of a Gauss rule jumps as a channel moves, and its error is known only for a report's measures.
    """

    def __init__(
        self,
        resolution: Resolution,
        symmetric: bool,
        carried: tuple[Measure, ...] = (),
        *,
        takes_gauss_rules: bool = False,
    ) -> None:
        self.resolution, self.symmetric, self.carried = resolution, symmetric, carried
        self.takes_gauss_rules = takes_gauss_rules
        self._grids: dict[int, Frequencies] = {}
        self._inversions: dict[tuple[Frequencies, float], tuple[Inversion, Points]] = {}
        self._looping = False  # until a map is run, nothing will recur
        self._kept: dict[Hashable, Any] = {}
        self.losses = Losses()

    def grid(self, q: int) -> Frequencies:
        if q not in self._grids:
            self._grids[q] = frequencies(q, self.symmetric, self.resolution)
        return self._grids[q]

    def function(self, f: Node, bound: Mapping[Node, Value] | None = None) -> Callable[[Value], Value]:
        self._looping = True
        return super().function(f, bound)

    def source(self, data: Source) -> Value:
        return source_value(data, self.grid(data.q), self.carried)

    def compose(self, value: Value, kernel: Kernel) -> Value:
        floor, name = _described(kernel)
        cloud = self.operand(value, floor)
        self.losses.note_passage(cloud.low_ratios)
        key = cloud.points.key and (cloud.points.key, name)
        factors, points = self.keep(key, lambda: _Moved.by(kernel, cloud.points, key))
        return Cloud(cloud.weights * factors, points)

    def unfolded(self, value: Value, q: int) -> Value:
        return super().unfolded(value, q) if self.symmetric else value

    def operate(self, operator: Operator, values: Sequence[Value], arguments: Sequence[Any]) -> Value:
        join = Join.of_operator(operator, arguments, values[0].q, len(values), self.symmetric)
        as_cloud = self.compact if len(values) > 1 or values[0].is_erasure else self.operand
        return self.joined(join, [as_cloud(value, 0) for value in values])

    def contract(self, values: Sequence[Value], factor: Factor) -> Value:
        from chanalg.engines.lattice.contraction import contracted

        return contracted(self, values, factor)

    def arrivals(self, value: Value, rates: Sequence[Real]) -> Value:
        look, name = self.spectrum(value), ("arrivals", tuple(rates))
        grid = look.grid
        slope, offset = self.keep(
            (name, self.resolution, self.symmetric), lambda: slope_and_offset(rates, grid.exponents())
        )
        carried = np.full(len(self.carried), np.nan)
        if self.carried and isinstance(value, Cloud):
            key = value.points.key and (value.points.key, name, self.carried)
            carried = self.keep(key, lambda: carried_terms(self.carried, rates, value.points)) @ value.weights
        return Spectrum(grid, bounded(np.append(slope * look.shifted[: grid.count] + offset, carried)))

    def star(self, values: Sequence[Value]) -> Value:
        spectra = [self.spectrum(value) for value in values]
        return Spectrum(
            spectra[0].grid, functools.reduce(np.add, [spectrum.logs for spectrum in spectra])
        ).made_of(*values)

    def power(self, value: Value, law: Law) -> Value:
        return self.spectrum(value).raised(law)

    def mix(self, weights: Sequence[Real], values: Sequence[Value]) -> Value:
        spectra, shares = [self.spectrum(value) for value in values], np.array(weights, float)
        grid, shifted = spectra[0].grid, shares @ np.array([spectrum.shifted for spectrum in spectra])
        if shifted.real[[*grid.peaks, *range(grid.count, len(shifted))]].min() > _FAR_FROM_ID - 1:
            return Spectrum(grid, shifted=shifted).made_of(*values)
        logs = np.array([spectrum.logs for spectrum in spectra])
        largest = logs.real.max(axis=0)
        shifted = shares @ np.expm1(logs - largest)
        with np.errstate(divide="ignore"):
            small = np.log(shares @ np.exp(logs - largest))
        mixed = largest + np.where(shifted.real < -0.5, small, logs_from_shifted(shifted))
        return Spectrum(grid, bounded(mixed)).made_of(*values)

    def cloud(self, value: Value, floor: float) -> Cloud:
        """The channel as posteriors, good for functions that are analytic down to ratios of −floor."""
        if isinstance(value, Cloud):
            return value
        if value.is_erasure:
            return erasure_cloud(value, self.symmetric)
        key = value.grid, floor
        if key not in self._inversions:
            # Deep nodes would magnify the aliasing of a head start that has a shorter period.
            too_deep = self.resolution.deep and not (value.grid.resolution.deep or self.resolution.sharpness)
            inverse = inversion(
                value.grid, axis(value.grid.resolution if too_deep else self.resolution, floor)
            )
            self._inversions[key] = inverse, Points(inverse.nodes.posteriors, inverse.nodes.key)
        inverse, points = self._inversions[key]
        return Cloud(inverse.smooth_weights(value.shifted), points)

    def spectrum(self, value: Value) -> Spectrum:
        if isinstance(value, Spectrum):
            if value.grid.resolution == self.resolution:
                return value
            return self._transformed(self._transferred(value))
        if value.spectrum is None:
            value.spectrum = self._transformed(value)
            if not value.is_erasure:
                self.losses.note_peak(1 - value.spectrum.strength)
        return value.spectrum

    def _transferred(self, value: Spectrum) -> Cloud:
        """A channel from another resolution, on nodes that both can use."""
        if value.is_erasure:
            return erasure_cloud(value, self.symmetric)
        period = min(value.grid.resolution.level, self.resolution.level)
        inverse = inversion(value.grid, axis(Resolution.smooth(period, value.q), 0))
        return Cloud(inverse.smooth_weights(value.shifted), Points(inverse.nodes.posteriors))

    def _transformed(self, cloud: Cloud) -> Spectrum:
        grid, points = self.grid(cloud.q), cloud.points
        if cloud.is_erasure:
            return erasure_spectrum(cloud, grid, self.carried)
        key = points.key and (points.key, self.resolution, self.carried)
        transform = self.keep(key, lambda: self._transform(grid, points))
        return Spectrum(grid, shifted=transform(cloud.weights))

    def average(self, measure: Measure, value: Value) -> float:
        """A smooth measure. It is NaN if this form of the channel cannot give it."""
        if isinstance(value, Cloud):
            return self._from_posteriors(measure, value)
        if measure in self.carried and math.isfinite(carried := self._carried(measure, value)):
            return carried
        if measure.infinite_at_zeros and value.peak < 1:
            return math.nan  # it is singular at the nodes
        if value.is_erasure:
            return self._from_posteriors(measure, erasure_cloud(value, self.symmetric))
        average, errors = self.read(measure.function, value)
        self.losses.reading = max(self.losses.reading, errors.smooth)
        if measure in self.carried:
            self.losses.note_passage(errors)
            self.losses.note_peak(1 - value.strength)
        return average

    def read(self, function: Callable[[Array], Array], spectrum: Spectrum) -> tuple[float, LowRatios]:
        """A function's average on the lowest nodes, and what their defect says of the ratios below them."""
        along, peak = axis(self.resolution, 0), 1 - spectrum.strength
        average, affinity = inversion(spectrum.grid, along).averages(
            (function, bhattacharyya), spectrum.shifted
        )
        return average, LowRatios.of(affinity, peak, 0, along.floor, self.resolution.period)

    def _from_posteriors(self, measure: Measure, cloud: Cloud) -> float:
        average = self._quadrature(measure, measure.function, cloud)
        if measure.under_star == "multiplicative" and cloud.spectrum is None and not cloud.is_erasure:
            self.losses.note_peak(average)
        return average

    def _carried(self, measure: Measure, value: Spectrum) -> float:
        log = value.logs[value.grid.count + self.carried.index(measure)].real
        if measure.under_star == "additive":
            total = -log / tuning.ADDITIVE_SCALE
            return total if abs(total) < tuning.LARGEST_ADDITIVE else math.nan
        if math.isnan(log) and is_bhattacharyya(measure, value.q) and len(value.grid.peaks) == 1:
            return value.peak
        return math.exp(log)

    def _quadrature(self, name: Hashable, function: Callable[[Array], Array], cloud: Cloud) -> float:
        points, present = cloud.points, cloud.weights != 0
        values = self.keep(points.key and (points.key, name), lambda: function(points.posteriors))
        return float(cloud.weights[present] @ values[present])

    def operand(self, value: Value, floor: float) -> Cloud:
        """`cloud`, for a kernel or an operator to act on. This passage is where the lattice errs."""
        cloud = self.cloud(value, floor)
        if floor >= tuning.HARD_FLOOR or value.is_erasure or isinstance(value, Cloud):
            return cloud
        lowest, peak = axis(self.resolution, floor).floor, 1 - value.strength
        affinity = self._quadrature("affinity", bhattacharyya, cloud) if floor < lowest else peak
        cloud.low_ratios = LowRatios.of(affinity, peak, floor, lowest, self.resolution.period)
        return cloud

    def keep(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Work on points that have a key is shared. A map holds on to it, however large it is."""
        if not key:
            return compute()
        kept = self._kept.get(key)
        if kept is None:
            kept = shared_work.recall(key, compute)
            if self._looping:
                self._kept[key] = kept
        return kept

    def joined(self, join: Join, clouds: Sequence[Cloud]) -> Cloud:
        for cloud in clouds:
            self.losses.note_passage(cloud.low_ratios)
        keys = tuple(cloud.points.key for cloud in clouds)
        unordered = join.commutes and clouds[0] is clouds[1]
        key = (keys, join.name, unordered) if all(keys) else None
        image = self.keep(key, lambda: join.image([cloud.points for cloud in clouds], bool(key), unordered))
        weights = functools.reduce(np.multiply.outer, [cloud.weights for cloud in clouds])
        return image.cloud(weights, of_erasures=all(cloud.is_erasure for cloud in clouds))

    def compact(self, value: Value, floor: float) -> Cloud:
        """`operand`, on no more points than there are nodes."""
        if isinstance(value, Cloud):
            if len(value.weights) > axis(self.resolution, floor).node_count(value.q, self.symmetric):
                value = self.spectrum(value)
            else:  # each doubling would double the rounding in its mass
                value = Cloud(value.weights / value.weights.sum(), value.points, value.is_erasure)
        if value.is_erasure:  # with all of its atoms, even if one has no weight
            return erasure_cloud(value, self.symmetric)
        return self.operand(value, floor)

    @functools.cached_property
    def of_states(self) -> Operations:
        """For the channels inside a factor, which have no symmetry and no measures."""
        inner = Operations(self.resolution, False)
        inner.losses, inner._looping = self.losses, True
        return inner

    def _transform(self, grid: Frequencies, points: Points) -> Transform:
        carried = carried_less_one(self.carried, points.posteriors)
        return Transform(grid, points.posteriors, carried, kept=bool(points.key))
