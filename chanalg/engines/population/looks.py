"""How many looks a product takes, and the moments that it therefore has."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from chanalg.engines.population import labelled, tuning
from chanalg.engines.population.counts import draw_counts, draw_half_favoured, has_light_branch
from chanalg.engines.population.sample import Population, Sampler
from chanalg.engines.population.tuning import TINY
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import Count, Law

Parts = list[tuple[Population, Array]]  # factors, each with its number of looks in every sample
Split = Callable[[Array], Parts]


class Looks:
    """A count b with chance ∝ P(b)·exp(tilt·b), and the `split` of such counts into parts.

    A count of 1 gives the product of `units`. The logs are the product's, as a population would hold them.
    """

    def __init__(self, units: Sequence[Population], split: Split, law: Law, tilt: float = 0) -> None:
        self.units, self.split, self.law, self.tilt = units, split, law, tilt
        self.has_light_counts = has_light_branch(law)

    def _logs(self, of: Callable[[Population], Array]) -> Array:
        unit = functools.reduce(np.add, map(of, self.units))
        cumulants = self.law.cumulant(self.tilt + np.append(unit, 0))
        return (cumulants[:-1] - cumulants[-1]).reshape(unit.shape)

    def logs(self, size: int) -> Array:
        return self._logs(lambda unit: unit.logs_for(size))

    def pair_logs(self) -> Array:
        return np.minimum(self._logs(lambda unit: unit.pair_logs).real, 0)

    def labelled_logs(self) -> Array:
        return self._logs(lambda unit: labelled.logs(unit.rows, unit.weights))

    def begin(
        self, sampler: Sampler, rows: Array, tilt: float, i: int | None = None, j: int | None = None
    ) -> Parts:
        """The looks of products that start from these uniform rows, with their count tilted further.

        They are drawn by √(W(·|i)·W(·|j)), which for i = j is the law given that input.
        """
        return self.split(draw_counts(self.law, self.tilt + tilt, sampler, len(rows)))

    def begin_half_favoured(self, sampler: Sampler, rows: Array, given: int | None) -> tuple[Array, Array]:
        """Counts of which the second half are biased by size, and the density of that half at each."""
        return draw_half_favoured(self.law, self.tilt, sampler, len(rows) // 2)


class ArrivingLooks(Looks):
    """Pois(rates[x]) looks if the input is x. The count is evidence, and each product starts from it.

    Its moments are log H(α) = H_look(α)·Π rates^α − Σ α·rates.
    """

    def __init__(self, look: Population, split: Split, rates: Array) -> None:
        super().__init__([look], split, Count(1))
        self.rates = np.maximum(rates, TINY)
        self.has_light_counts = bool(((rates > 0) & (rates < tuning.LIGHT_BRANCH)).any())

    def pair_logs(self) -> Array:
        roots = np.sqrt(self.rates)
        of_counts = -(np.subtract.outer(roots, roots) ** 2) / 2
        return of_counts + np.outer(roots, roots) * np.expm1(super().pair_logs())

    def labelled_logs(self) -> Array:
        arrived = np.exp(super().labelled_logs() + labelled.weighed(np.log(self.rates)))
        return arrived - labelled.weighed(self.rates)

    def begin(
        self, sampler: Sampler, rows: Array, tilt: float, i: int | None = None, j: int | None = None
    ) -> Parts:
        mean = np.sqrt(self.rates[i]) * np.sqrt(self.rates[j]) * np.exp(tilt)
        return self.split(self._seen(rows, sampler.generator.poisson(mean, len(rows))))

    def begin_half_favoured(self, sampler: Sampler, rows: Array, given: int | None) -> tuple[Array, Array]:
        mean = self.rates[given]
        counts = sampler.generator.poisson(mean, len(rows)) + np.repeat([0, mean > TINY], len(rows) // 2)
        return self._seen(rows, counts), counts / mean if mean > TINY else np.ones(len(rows))

    def _seen(self, rows: Array, counts: Array) -> Array:
        """Fill the rows with the posteriors that these counts give alone."""
        most = self.rates.max()
        logs = np.outer(counts, np.log(self.rates / most)) - (self.rates - most)
        rows[:] = np.exp(logs - logs.max(axis=1, keepdims=True))
        rows[np.ix_(counts > 0, self.rates == TINY)] = 0
        rows /= rows.sum(axis=1, keepdims=True)
        return counts
