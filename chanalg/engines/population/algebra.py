"""The operations on channels, for populations."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from chanalg.definitions import Measure, Operator
from chanalg.distributions import Array, Continuous, Kernel, Real, Source
from chanalg.engines.population import kernels, moments, products, settling
from chanalg.engines.population.operators import operate
from chanalg.engines.population.sample import LEAST_LOG, Population, Sampler, average, keep_ties
from chanalg.engines.program import Algebra
from chanalg.graph.node import Node
from chanalg.laws import Law

_MOST_ROWS = 4  # a population is thinned when it has grown to this many times its size
_BLOCK = 1 << 13  # entries handed to a plugin at a time


class PopulationAlgebra(Algebra[Population]):
    """One replica. `states` holds the present iterate of each loop that is being followed from outside.

    `unresolved` says that a continuous source was so strong that its samples may miss its errors altogether.
    """

    def __init__(self, sampler: Sampler, measures: Sequence[Measure] = ()) -> None:
        self.sampler, self.measures = sampler, measures
        self.states: dict[Node, Population] = {}
        self.unresolved = False
        self._additive = [measure for measure in measures if measure.under_star == "additive"]
        self._sources: dict[Source, Population] = {}
        self._schedules: dict[Node, list[tuple[Node, list[Node]]]] = {}

    def rerun(self, root: Node, bound: Mapping[Node, Population]) -> Population:
        """`run` with fresh samples, for a graph that is run at every sweep with the same nodes known."""
        known = {**self.states, **bound}
        if root not in self._schedules:
            self._schedules[root] = self._schedule(root, known)
        return self._evaluate(self._schedules[root], known)

    def average(self, value: Population) -> Array:
        """The measures of a population."""
        if value.additive is None:
            return self._average(value, self.measures)
        known = dict(zip(self._additive, value.additive, strict=True))
        rest = [measure for measure in self.measures if measure not in known]
        known.update(zip(rest, self._average(value, rest), strict=True))
        return np.array([known[measure] for measure in self.measures])

    def _average(self, value: Population, measures: Sequence[Measure]) -> Array:
        totals = np.zeros(len(measures))
        if not measures:
            return totals
        value, height = value.listed(), _BLOCK // value.q
        self.sampler.spend(len(measures) * len(value) * (40 + 8 * value.q))
        for start in range(0, len(value), height):
            weights, rows = value.weights[start : start + height], value.rows[start : start + height]
            for position, measure in enumerate(measures):
                found = np.asarray(measure.function(rows), float)
                if not math.isfinite(part := average(weights, found)):
                    # The measure is known to be finite, so zeros of negligible weight are on their way out.
                    part = average(weights, np.where((weights < 1e-14) & ~np.isfinite(found), 0, found))
                totals[position] += part
        return totals

    def _sum(self, multiples: Sequence[Real], values: Sequence[Population]) -> Array | None:
        """A linear combination of the additive measures."""
        if not self._additive:
            return None
        parts = [self._average(v, self._additive) if v.additive is None else v.additive for v in values]
        return np.sum(
            [float(multiple) * part for multiple, part in zip(multiples, parts, strict=True)], axis=0
        )

    def _alike(self, values: Sequence[Population]) -> Sequence[Population]:
        return values if all(v.symmetric for v in values) else [v.unfolded(self.sampler) for v in values]

    def source(self, data: Source) -> Population:
        if isinstance(data, Continuous):
            size = self.sampler.size
            self.sampler.spend(50 * size * data.q)
            rows = np.asarray(data.sample(self.sampler.generator, size), float)
            sampled = Population(rows, np.full(size, 1 / size), data.symmetric).balanced()
            self.unresolved |= sampled.log_z < math.log(0.05)
            logs = data.log_transform(moments.exponents(data.q)) if data.symmetric else None
            return sampled if logs is None else sampled.calibrated(logs)
        if data not in self._sources:
            atoms = data.atoms()
            revealing = ((atoms.posteriors != 0).sum(axis=1) == 1) & atoms.symmetric
            shown, kept = float(atoms.weights[revealing].sum()), float(atoms.weights[~revealing].sum())
            rows, weights = (
                atoms.posteriors[~revealing].astype(float),
                atoms.weights[~revealing].astype(float),
            )
            if kept:
                hidden = math.log1p(-shown) if shown < 0.5 else math.log(kept)
                self._sources[data] = Population(rows, weights / kept, atoms.symmetric, hidden)
            else:
                self._sources[data] = Population.erasure(data.q, 2 * LEAST_LOG)
        return self._sources[data]

    def compose(self, value: Population, kernel: Kernel) -> Population:
        value = value.listed() if kernel.symmetric else value.unfolded(self.sampler).listed()
        self.sampler.spend(len(value) * (20 + value.q * (19 if kernel.symmetric else 20 + kernel.q // 4)))
        if kernel.symmetric:
            rows = np.empty_like(value.rows)
            kernels.potts(value.rows, *map(float, kernel.entries), rows)
            return Population(rows, value.weights, value.symmetric)
        likelihoods = keep_ties(kernel.pull_back(value.rows))
        totals = likelihoods.sum(axis=1)
        possible = totals > 0
        weights = (value.weights * totals)[possible]
        return Population(
            likelihoods[possible] / totals[possible, None], weights / weights.sum(), False
        ).balanced()

    def star(self, values: Sequence[Population]) -> Population:
        factors = [value for value in values if not value.is_erasure] or [values[0]]
        product = products.star(self.sampler, self._alike(factors)) if len(factors) > 1 else factors[0]
        self.sampler.spend(0)
        hidden = max(sum(value.hidden for value in values), 2 * LEAST_LOG)
        return product.with_hidden(hidden, self._sum([1] * len(values), values))

    def power(self, value: Population, law: Law) -> Population:
        # No look reveals the input with chance E exp(b·hidden), and that tilts the law of b.
        hidden = min(float(law.cumulant(np.array([value.hidden]))[0].real), 0) if value.hidden else 0.0
        self.sampler.spend(0)
        if value.is_erasure or hidden < LEAST_LOG:
            product = Population.erasure(value.q)
        else:
            product = products.power(self.sampler, value, law, value.hidden)
        return product.with_hidden(max(hidden, 2 * LEAST_LOG), self._sum([law.mean], [value]))

    def mix(self, weights: Sequence[Real], values: Sequence[Population]) -> Population:
        additive, chances = self._sum(weights, values), np.array(weights, float)
        logs = np.array([value.hidden for value in values])
        shown, shares = -average(chances, np.expm1(logs)), chances * np.exp(logs - logs.max())
        hidden = math.log1p(-shown) if shown < 0.5 else logs.max() + math.log(shares.sum())
        self.sampler.spend(sum(3 * value.rows.size for value in values))
        if all(value.is_erasure for value in values):
            return values[0].with_hidden(hidden, additive)
        values = self._alike(values)
        mixed = Population(
            np.concatenate([value.rows for value in values]),
            np.concatenate(
                [share * v.weights for share, v in zip(shares / shares.sum(), values, strict=True)]
            ),
            values[0].symmetric,
        )
        return self._within_size(mixed).with_hidden(hidden, additive)

    def _within_size(self, value: Population) -> Population:
        return (
            value.thinned(self.sampler, self.sampler.size)
            if len(value) > _MOST_ROWS * self.sampler.size
            else value
        )

    def operate(
        self, operator: Operator, values: Sequence[Population], arguments: Sequence[Any]
    ) -> Population:
        return operate(self.sampler, lambda *rows: operator.function(*rows, *arguments), values)

    def fix(self, step: Callable[[Population], Population], start: Population, node: Node) -> Population:
        return settling.limit(self, step, start)

    def iterate(self, step: Callable[[Population], Population], start: Population, count: int) -> Population:
        return settling.iterate(step, start, count)
