"""The population engine, as the planner sees it."""

import functools
from collections.abc import Sequence

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.settings import Settings
from chanalg.engines.continuation import Continuation, Probe
from chanalg.engines.population.estimation import Study, study_of
from chanalg.engines.population.planning import plan
from chanalg.engines.population.replica import Orbit
from chanalg.engines.population.steering import PopulationContinuation
from chanalg.engines.population.tuning import LEAST_VALUE, LONGEST_ORBIT, REPLICAS
from chanalg.engines.protocol import Backend, Request
from chanalg.graph.node import Node
from chanalg.mathematics.distributions import Atoms
from chanalg.results import Distribution, Number


def _numbers(study: Study, request: Request) -> list[Number]:
    q, measures = request.channel.q, request.measures
    return [
        Number(value or LEAST_VALUE * (measure.direction < 0), error, "population", q, measure.unit)
        for measure, value, error in zip(measures, *study.refine(request.tolerance), strict=True)
    ]


class PopulationBackend(Backend):
    def plan(self, request: Request) -> str:
        size, largest, *_ = plan(request.channel, request.settings)
        return f"population: {REPLICAS} replicas of {size} weighted samples, growing to at most {largest}"

    def measure(self, request: Request) -> list[Number]:
        return _numbers(study_of(request.channel, request.measures, request.settings), request)

    def measure_iterates(self, request: Request, depths: Sequence[int]) -> list[list[Number]]:
        if depths[-1] > LONGEST_ORBIT:
            raise Unsupported("each depth alone is quicker, where the iteration settles")
        orbit = functools.partial(Orbit, request.channel, request.measures, depths)
        study = Study(request.channel, request.settings, orbit)
        numbers = iter(_numbers(study, request._replace(measures=request.measures * len(depths))))
        return [[next(numbers) for _ in request.measures] for _ in depths]

    def distribution(self, channel: Node, settings: Settings) -> Distribution:
        study = study_of(channel, (), settings)
        samples = [replica.sample().listed() for replica in study.latest.replicas]
        if not channel.symmetric:
            samples = [sample.unfolded(study.pilot.sampler) for sample in samples]
        rows, places = np.unique(np.concatenate([s.rows for s in samples]), axis=0, return_inverse=True)
        weights = np.bincount(places.ravel(), np.concatenate([s.weights for s in samples])) / REPLICAS
        return Distribution(Atoms(weights, rows, channel.symmetric), "population", False)

    def continuation(self, f: Node, probes: Sequence[Probe], settings: Settings) -> Continuation:
        return PopulationContinuation(f, probes, settings)
