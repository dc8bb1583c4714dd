"""The parts of the error that no spread of replicas can show: rare outputs, a shared bias, and rounding."""

from __future__ import annotations

import math

import numpy as np

from chanalg.engines.population import tuning
from chanalg.engines.population.algebra import log_tie_weight
from chanalg.engines.population.planning import most_looks
from chanalg.engines.population.replica import Replica
from chanalg.engines.population.rounds import Round
from chanalg.engines.population.sample import Population, average
from chanalg.extension.definitions import Measure
from chanalg.mathematics.distributions import Array


class Allowances:
    """What the pilot's samples tell of each measure's tails. Every array has an entry for each measure."""

    def __init__(self, pilot: Replica) -> None:
        self.pilot, columns = pilot, list(pilot.columns())
        results, measures = [result for result, _ in columns], [measure for _, measure in columns]
        self.q = max((result.q for result in results), default=pilot.channel.q)
        self.kinked = np.array([not measure.smooth for measure in measures], bool)
        self.rising = np.array([measure.direction >= 0 for measure in measures], bool)
        extremes = [measure.extremes(result.q) for result, measure in columns]
        self.extremes = np.array(extremes, float).reshape(-1, 2)

        with np.errstate(all="ignore"):  # a measure need not be finite at a zero
            at_tie = np.array([measure.function(_tie(result.q))[0] for result, measure in columns], float)
            self.tie_effect = _finite(abs(at_tie - self.extremes[:, 1]))
            self.whole_range = _finite(abs(self.extremes[:, 0] - self.extremes[:, 1]))
            self.blind_effect = np.array([_blind_effect(result, measure) for result, measure in columns])
            size = pilot.sampler.size
            self.row_effect = np.array(
                [_largest_effect(result, measure, size) for result, measure in columns]
            )
        self.tilted = np.array([result.log_z < tuning.TILT_BELOW for result in results], bool)
        self.log_ties = np.array([_log_ties(result) for result in results])

        states = (follower.strongest for follower in pilot.followers.values())
        self.strong_chances = np.array([_chance_of_strong(value.listed()) for value in {*results, *states}])

    def _distance(self, values: Array) -> Array:
        """From Trivial or from Id, whichever is less. Samples are drawn in proportion to it."""
        return np.fmin.reduce(abs(self.extremes - values[:, None]), axis=1)

    def unseen(self, values: Array, latest: Round, relaxation: float) -> Array:
        """What an output can do that is too rare to have been drawn: its chance, times its largest effect."""
        if not _has_sampled(latest):
            return np.zeros(len(values))
        omissions = [replica.algebra.omissions for replica in latest.replicas]
        log_ties = self.log_ties + max(omitted.log_rarity for omitted in omissions)
        ties = self.tilted * self.tie_effect * np.exp(np.minimum(log_ties, 0))
        effect = np.max([self._distance(values), ties, self.row_effect, self.blind_effect], axis=0)
        effect *= np.where(self.kinked, 1, tuning.SMOOTH_RESIDUAL)
        if any(omitted.untilted_source for omitted in omissions):
            effect = effect + self.whole_range
        return tuning.RARE_EVENTS * effect / latest.samples

    def shared_bias(self, values: Array, latest: Round, relaxation: float) -> Array:
        """A bias that two sizes may share, so that their difference hides it.

        Both miss outputs that are rarer than 1/size, and the moments stand in for them badly at a kink. And
        where strong looks are so rare, two seldom meet.
        """
        if not _has_sampled(latest):
            return np.zeros(len(values))
        strong = latest.size * self.strong_chances
        collisions = (self.strong_chances * np.exp(-strong / tuning.COLLISION_SIZE) / (1 + strong)).max()
        of_a_step = tuning.MISSED_SMOOTH / latest.size + tuning.COLLISION_BIAS * collisions
        at_a_kink = self.kinked * tuning.MISSED_KINK * self.row_effect / latest.size
        return np.maximum((1 + relaxation) * of_a_step * self._distance(values), at_a_kink)

    def floor(self, values: Array, latest: Round, relaxation: float) -> Array:
        """What no amount of sampling would remove."""
        floor = abs(values) * tuning.RELATIVE_ROUNDING * (1 + relaxation) + tuning.LEAST_ERROR
        # Near Trivial, π − 1/q has few digits, and a measure that rises from 0 is its square.
        rounding = tuning.DEVIATION_ROUNDING
        if not self.pilot.channel.symmetric:
            rounding = max(rounding, math.sqrt(tuning.ASYMMETRIC_NOISE * most_looks(self.pilot.channel)))
        floor += self.rising * rounding * (np.sqrt(abs(values)) + rounding)

        drift = max(replica.algebra.omissions.drift for replica in (self.pilot, *latest.replicas))
        floor += drift * self._distance(values)
        if any(replica.algebra.omissions.diluted for replica in latest.replicas):
            floor += tuning.DILUTED_DEVIATION * np.where(self.kinked, 1, self._distance(values))
        if any(follower.absorbed for follower in self.pilot.followers.values()):
            floor += tuning.ABSORBED_ERROR * self.q
        return floor


def _has_sampled(latest: Round) -> bool:
    return any(replica.sampler.has_sampled for replica in latest.replicas)


def _tie(q: int) -> Array:
    return np.eye(2, q).mean(axis=0, keepdims=True)


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def _log_ties(value: Population) -> float:
    return value.log_unrevealed + log_tie_weight(value.q, min(value.log_z, value.drawn_log_z))


def _largest_effect(value: Population, measure: Measure, size: int) -> float:
    """Size × the most by which one drawn row moves the average."""
    found = np.asarray(measure.function(value.rows), float)
    shares = np.minimum(size * value.weights, tuning.MOST_WEIGHT)  # a heavier row is an atom, and not a draw
    effects = _finite(shares * abs(found - average(value.weights, _finite(found))))
    return math.exp(value.log_unrevealed) * float(effects.max())


def _blind_effect(value: Population, measure: Measure) -> float:
    """Samples are drawn for the measures of a report. Another, such as χ² under a rare prior, may be tiny on
    them all and large on one that was missed. All that holds then is that outputs are drawn by their 1 − Z.
    """
    if measure.tuned or measure.under_star:
        return 0
    corners = np.asarray(measure.function(np.eye(1 if measure.symmetric else value.q, value.q)), float)
    reach = float(_finite(abs(corners - measure.extremes(value.q)[0])).max())
    return -reach * math.expm1(value.log_z + value.log_unrevealed)


def _chance_of_strong(state: Population) -> float:
    """The weight of the posteriors that are far stronger than the average, each counted by (1 − Z)²."""
    is_strong = state.deficits > tuning.STRONG_LOOK * average(state.weights, state.deficits)
    return float(average(state.weights, state.deficits**2 * is_strong))
