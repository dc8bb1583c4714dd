"""The operations on channels, for populations. Recursions are added in `recursions`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from attrs import define

from chanalg.engines.population import costs, kernels, moments, products, tuning
from chanalg.engines.population.dilution import deviations_of, diluted
from chanalg.engines.population.factors import contract
from chanalg.engines.population.operators import operate
from chanalg.engines.population.sample import Population, Sampler, State, Step, average, keep_ties
from chanalg.engines.population.tuning import LEAST_LOG
from chanalg.engines.program import Algebra
from chanalg.extension.definitions import Measure, Operator
from chanalg.mathematics.distributions import Array, Atoms, Continuous, Kernel, Real, Source
from chanalg.mathematics.factors import Factor
from chanalg.mathematics.laws import Law


@define
class Omissions:
    """What a replica's samples cannot show, and its error must allow for."""

    untilted_source: bool = False  # a strong continuous source could not be sampled for its ties
    diluted: bool = False  # a channel's third moment was changed, as in `dilution`
    log_rarity: float = 0.0  # how much rarer a result's ties are than those that its operands were drawn for
    drift: float = 0.0  # the relative change that an iteration could still make, unseen


def log_tie_weight(q: int, log_z: float) -> float:
    """The log of size × the weight of a sample that ties two inputs. Its own Z is 1/(q − 1)."""
    return min(math.log(2 * (q - 1)) + log_z, 0)


class PopulationAlgebra(Algebra[Population]):
    """One replica's operations.

    The measures that add under ★ are carried beside the samples, so they outlive an underflow. One that
    cannot be found is NaN; one that is infinite has grown without bound in a recursion.
    """

    def __init__(self, sampler: Sampler, measures: Sequence[Measure] = ()) -> None:
        self.sampler, self.measures = sampler, measures
        self.additive = [measure for measure in measures if measure.under_star == "additive"]
        self.omissions = Omissions()
        self._sources: dict[Source, Population] = {}
        self._strongest: Population | None = None

    def average(self, value: Population) -> Array:
        """The measures of a population."""
        if value.additive is None:
            return self.average_rows(value, self.measures)
        known = dict(zip(self.additive, value.additive, strict=True))
        rest = [measure for measure in self.measures if measure not in known]
        known.update(zip(rest, self.average_rows(value, rest), strict=True))
        return np.array([known[measure] for measure in self.measures])

    def as_measured(self, value: Population) -> Population:
        """Unfolded, if a measure tells the inputs apart."""
        return value if all(measure.symmetric for measure in self.measures) else value.unfolded(self.sampler)

    def average_rows(self, value: Population, measures: Sequence[Measure]) -> Array:
        totals = np.zeros(len(measures))
        if not measures:
            return totals
        value, height = self.as_measured(value).listed(), tuning.MEASURED_ENTRIES // value.q
        self.sampler.spend(len(measures) * costs.measuring(len(value), value.q))
        for start in range(0, len(value), height):
            weights, rows = value.weights[start : start + height], value.rows[start : start + height]
            for position, measure in enumerate(measures):
                found = np.asarray(measure.function(rows), float)
                if not math.isfinite(part := average(weights, found)):
                    # The measure is known to be finite, so zeros of negligible weight are on their way out.
                    negligible = (weights < tuning.NEGLIGIBLE_WEIGHT) & ~np.isfinite(found)
                    part = average(weights, np.where(negligible, 0, found))
                totals[position] += part if math.isfinite(part) else math.nan
        return totals

    def additive_of(self, value: Population) -> Array:
        return self.average_rows(value, self.additive) if value.additive is None else value.additive

    def _sum(self, multiples: Sequence[Real], values: Sequence[Population]) -> Array | None:
        """A linear combination of the additive measures."""
        if not self.additive:
            return None
        terms = zip(multiples, values, strict=True)
        with np.errstate(over="ignore"):
            parts = [(float(multiple), self.additive_of(value)) for multiple, value in terms]
            total = np.sum([multiple * part for multiple, part in parts], axis=0)
        overflowed = np.isinf(total) & np.isfinite([part for _, part in parts]).all(axis=0)
        return np.where(overflowed, math.nan, total)

    def watching(self, step: Step, state: State) -> tuple[State, Population]:
        """step(state), and the strongest channel on the way, by which the step is or is not nearly linear."""
        outer, self._strongest = self._strongest, state[0]
        image = step(state)
        for value in (*state, *image):
            self._noted(value)
        strongest, self._strongest = self._strongest, outer
        return image, self._noted(strongest)

    def unwatched(self, work: Callable[[], State]) -> State:
        """For a part of a step that does not depend on the state."""
        outer, self._strongest = self._strongest, None
        result = work()
        self._strongest = outer
        return result

    def _noted(self, value: Population) -> Population:
        if (other := self._strongest) is not None:
            is_stronger = value.log_z + value.log_unrevealed < other.log_z + other.log_unrevealed
            self._strongest = value if is_stronger else other
        return value

    def _alike(self, values: Sequence[Population]) -> Sequence[Population]:
        return values if all(v.symmetric for v in values) else [v.unfolded(self.sampler) for v in values]

    def source(self, data: Source) -> Population:
        if isinstance(data, Continuous):
            return self._continuous(data)
        if data not in self._sources:
            if isinstance(data, Kernel) and data.strength and float(data.strength) ** 2 < tuning.DILUTE_BELOW:
                self._sources[data] = self._weak_potts(data.q, float(data.strength))
            else:
                self._sources[data] = self._finite(data.atoms())
        return self._sources[data]

    def _finite(self, atoms: Atoms) -> Population:
        revealing = ((atoms.posteriors != 0).sum(axis=1) == 1) & atoms.symmetric
        posteriors, weights = atoms.posteriors[~revealing], atoms.weights[~revealing]
        shown, kept = float(atoms.weights[revealing].sum()), float(weights.sum())
        if not kept:
            return Population.identity(atoms.q)
        value = Population(posteriors.astype(float), weights.astype(float) / kept, atoms.symmetric)
        self.sampler.note_branches(value.weights * len(value))  # beside an even share
        if atoms.symmetric and value.log_z > -tuning.DILUTE_BELOW:
            deviations = (atoms.q * posteriors - 1).astype(float) if atoms.exact else deviations_of(value)
            value = self._diluted(deviations, value.weights)
        return value.revised(math.log1p(-shown) if shown < 1 / 2 else math.log(kept), None)

    def _continuous(self, data: Continuous) -> Population:
        size, generator = self.sampler.size, self.sampler.generator
        self.sampler.spend(costs.drawing_source(size, data.q))
        logs = data.log_transform(moments.exponents(data.q)) if data.symmetric else None
        log_z = math.nan if logs is None else float(logs[0].real)
        if log_z > -tuning.DILUTE_BELOW:
            return self._weak_potts(data.q, math.sqrt(-4 * log_z / data.q))  # whose 1 − Z is q·λ²/4
        ties = data.sample_ties(generator, size // 2) if LEAST_LOG < log_z < tuning.TILT_BELOW else None
        if ties is not None:
            sampled = products.half_tilted(np.concatenate([data.sample(generator, len(ties)), ties]), log_z)
        else:
            rows = np.asarray(data.sample(generator, size), float)
            sampled = Population(rows, np.full(size, 1 / size), data.symmetric).balanced()
            self.omissions.untilted_source |= (sampled.log_z if logs is None else log_z) < tuning.TILT_BELOW
        return sampled if logs is None else sampled.calibrated(logs)

    def _weak_potts(self, q: int, strength: float) -> Population:
        return self._diluted(strength * (q * np.eye(1, q) - 1), np.ones(1))

    def _diluted(self, deviations: Array, weights: Array) -> Population:
        self.omissions.diluted |= bool(deviations.any())
        return diluted(deviations, weights)

    def _listed(self, value: Population, unfold: bool) -> Population:
        """Its share of Id becomes a row, which may be a light one."""
        if value.log_unrevealed:
            self.sampler.note_branches(-np.expm1([value.log_unrevealed]))
        return (value.unfolded(self.sampler) if unfold else value).listed()

    def compose(self, value: Population, kernel: Kernel) -> Population:
        value = self._listed(value, unfold=not kernel.symmetric)
        self.sampler.spend(costs.composing(len(value), value.q, kernel.q, kernel.symmetric))
        if kernel.strength is not None:
            image = self._through_potts(value, kernel, float(kernel.strength))
        else:
            image = self._through_matrix(value, kernel)
        image.drawn_log_z = min(value.log_z, value.drawn_log_z)
        return image

    def _through_matrix(self, value: Population, kernel: Kernel) -> Population:
        likelihoods = keep_ties(kernel.pull_back(value.rows))
        totals = likelihoods.sum(axis=1)
        possible = totals > 0
        weights = (value.weights * totals)[possible]
        posteriors = likelihoods[possible] / totals[possible, None]
        image = Population(posteriors, weights / weights.sum(), False).balanced()
        self._note_rarity(value.q, value.log_z, image, by_pairs=True)
        return image

    def _through_potts(self, value: Population, kernel: Kernel, strength: float) -> Population:
        """It scales δ = q·π − 1 by λ, and so a weak channel's 1 − Z by λ²."""
        rows = np.empty_like(value.rows)
        kernels.potts(value.rows, *map(float, kernel.entries), rows)
        image = Population(rows, value.weights, value.symmetric)
        if value.symmetric and image.log_z > -tuning.DILUTE_BELOW:
            return self._diluted(strength * deviations_of(value), value.weights)
        return image

    def _note_rarity(self, q: int, log_z: float, result: Population, by_pairs: bool) -> None:
        """The result may rest on ties that are rare among those of its operands, which had this q and Z."""
        rarity = log_tie_weight(q, log_z) - log_tie_weight(result.q, result.log_z)
        if by_pairs and q <= tuning.MOST_UNEVEN_Q:  # a pair that is rarer than this had its own samples
            rarity = min(rarity, tuning.UNEVEN_PAIRS + math.log(q))
        self.omissions.log_rarity = max(self.omissions.log_rarity, rarity)

    def star(self, values: Sequence[Population]) -> Population:
        factors = [value for value in values if not value.is_erasure] or [values[0]]
        product = products.star(self.sampler, self._alike(factors)) if len(factors) > 1 else factors[0]
        self.sampler.spend(0)
        if not product.symmetric:
            self._note_rarity(product.q, sum(factor.log_z for factor in factors), product, by_pairs=True)
        log_unrevealed = max(sum(value.log_unrevealed for value in values), 2 * LEAST_LOG)
        return self._noted(product.revised(log_unrevealed, self._sum([1] * len(values), values)))

    def power(self, value: Population, law: Law) -> Population:
        # No look reveals the input with chance E exp(b·tilt), and that tilts the law of b.
        tilt = value.log_unrevealed
        log_unrevealed = min(float(law.cumulant(np.array([tilt]))[0].real), 0) if tilt else 0.0
        self.sampler.spend(0)
        if value.is_erasure or log_unrevealed < LEAST_LOG:
            product = Population.erasure(value.q)
        else:
            product = products.power(self.sampler, value, law, tilt)
        return self._noted(
            product.revised(max(log_unrevealed, 2 * LEAST_LOG), self._sum([law.mean], [value]))
        )

    def arrivals(self, value: Population, rates: Sequence[Real]) -> Population:
        look = self._listed(value, unfold=True)
        return self._noted(products.arrivals(self.sampler, look, np.array(rates, float)))

    def mix(self, weights: Sequence[Real], values: Sequence[Population]) -> Population:
        additive, chances = self._sum(weights, values), np.array(weights, float)
        logs = np.array([value.log_unrevealed for value in values])
        shown, shares = -average(chances, np.expm1(logs)), chances * np.exp(logs - logs.max())
        log_unrevealed = math.log1p(-shown) if shown < 1 / 2 else logs.max() + math.log(shares.sum())
        self.sampler.spend(costs.joining(sum(value.rows.size for value in values)))
        if all(value.is_erasure for value in values):
            return values[0].revised(log_unrevealed, additive)

        values = self._alike(values)
        rows = np.concatenate([value.rows for value in values])
        masses = [share * value.weights for share, value in zip(shares / shares.sum(), values, strict=True)]
        mixed = Population(rows, np.concatenate(masses), values[0].symmetric)
        if len(mixed) > tuning.MOST_ROWS * self.sampler.size:
            mixed = mixed.thinned(self.sampler, self.sampler.size)
        return mixed.revised(log_unrevealed, additive)

    def operate(
        self, operator: Operator, values: Sequence[Population], arguments: Sequence[Any]
    ) -> Population:
        image = operate(self.sampler, lambda *rows: operator.function(*rows, *arguments), values)
        return self._combined(values, image)

    def contract(self, values: Sequence[Population], factor: Kernel) -> Population:
        assert isinstance(factor, Factor)
        return self._combined(values, contract(self.sampler, factor, values))

    def _combined(self, values: Sequence[Population], image: Population) -> Population:
        """The image of independent draws from these values."""
        weakest = max(value.log_z + value.log_unrevealed for value in values)
        self._note_rarity(values[0].q, weakest, image, by_pairs=not any(v.symmetric for v in values))
        if image.symmetric and image.log_z > -tuning.DILUTE_BELOW:
            return self._diluted(deviations_of(image), image.weights)
        return image

    def rescaled(self, state: State, change: float) -> State:
        """Each channel with its 1 − Z changed by the share `change`·Z, between −1 and 1, and its shape kept.

        A share of its outputs is erased, or is given a second look.
        """
        return [self._rescaled(value, change) for value in state]

    def _rescaled(self, value: Population, change: float) -> Population:
        share = abs(change) * (1 if change > 0 else math.exp(value.log_z + value.log_unrevealed))
        if not share:
            return value
        other = self.star([value, value]) if change > 0 else Population.erasure(value.q)
        return self.mix([1 - share, share], [value, other])
