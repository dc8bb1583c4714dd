"""Belief propagation with the non-edge field, and EM on its parameters."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from chanalg.api import progress
from chanalg_plugins.sbm import kernels
from chanalg_plugins.sbm.graph import Graph
from chanalg_plugins.sbm.model import Counts, Model
from chanalg_plugins.sbm.schedule import in_threads, plan_sweep

TOLERANCE = 1e-3  # on the mean distance from a belief to its limit
MAX_SWEEPS = 500
_PATIENCE = 40  # sweeps with neither a smaller step nor more evidence, after which BP is given up
_SETTLING = 10  # sweeps before the evidence means anything
_LEAST_COST, _OVERHEAD = 16, 3e6  # of an entry of a message and of a sweep; from timings of small graphs
_ROUNDING = 1e-6  # a step that float32 cannot tell from none


class Fit(NamedTuple):
    """Where BP ended. `evidence` is Bethe's log-likelihood ratio against the same degrees, no groups.

    The `counts` of ends are taken only while the model is learned.
    """

    model: Model
    beliefs: np.ndarray
    converged: bool
    sweeps: int
    evidence: float
    counts: Counts

    @property
    def q(self) -> int:
        return self.beliefs.shape[1]


class Propagation:
    """BP on one graph, with one row of side likelihoods for each linked node or none."""

    def __init__(self, graph: Graph, side: np.ndarray | None) -> None:
        self.schedule, self.side = plan_sweep(graph), side
        self.degrees = np.diff(self.schedule.offsets)
        self.histogram = np.unique(self.degrees, return_counts=True)
        self.q = self.width = 0
        self.work = 0.0  # in products of entries, of which a second does about 1e10

    def _prepare(self, q: int) -> None:
        if kernels.padded_width(q) != self.width:
            self.width = kernels.padded_width(q)
            self.messages = np.empty((len(self.schedule.slots) // 2, self.width), np.float32)
            self.lanes = kernels.lanes_of(self.messages)
        if q != self.q:
            self.q = q
            self.likelihoods = self._pad(
                np.ones((1, q)) if self.side is None else self.side[self.schedule.order]
            )

    def run(
        self,
        start: np.ndarray,
        model: Model,
        learn: Callable[[Counts, float], Model] | None,
        most_sweeps: int = MAX_SWEEPS,
    ) -> Fit:
        """Sweep from these beliefs. `learn` gives the next model from the counts and the evidence."""
        self._prepare(start.shape[1])
        order, offsets, slots, *_ = self.schedule
        beliefs = self._pad(start.take(order, axis=0))
        kernels.broadcast(offsets, slots, beliefs, self.messages, self.lanes)
        volume = np.einsum("v,vr->r", self.degrees, beliefs, dtype=float)[: self.q]
        before, least_moved, most_evidence, deadline = 0.0, np.inf, -np.inf, min(_PATIENCE, most_sweeps)
        for sweeps in itertools.count(1):
            progress.report(f"belief propagation, sweep {sweeps}")
            counts, moved, log_z = self._sweep(beliefs, volume, model, learn is not None)
            evidence = self._evidence(log_z, volume, model)
            # Near a threshold a small step is not a small distance: sum the geometric series of steps.
            converged = moved < _ROUNDING or moved < TOLERANCE * min(1, before / moved - 1)
            if moved < 0.7 * least_moved or evidence > most_evidence + 1:
                least_moved, most_evidence = min(moved, least_moved), max(evidence, most_evidence)
                deadline = min(sweeps + _PATIENCE, most_sweeps)
            following = learn(counts, evidence if sweeps > _SETTLING else np.inf) if learn else model
            converged &= abs(following.lam - model.lam) < TOLERANCE
            if converged or sweeps == deadline:
                break
            model, before = following, moved
        place = np.empty_like(order)
        place[order] = np.arange(len(order))
        beliefs = beliefs.take(place, axis=0)[:, : self.q]
        self.work += sweeps * (self.messages.size * max(self.q, _LEAST_COST) + _OVERHEAD)
        return Fit(model, beliefs, bool(converged), sweeps, evidence, counts)

    def _pad(self, rows: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(rows), self.width), np.float32)
        padded[:, : self.q] = rows
        return padded

    def _sweep(
        self, beliefs: np.ndarray, volume: np.ndarray, model: Model, learn: bool
    ) -> tuple[Counts, float, float]:
        """Update every belief, and `volume` (Σ degree · belief) with them."""
        q, (_, offsets, slots, crowding, stages) = self.q, self.schedule
        coupling = np.ones((self.width, self.width), np.float32)
        coupling[:q, :q] = model.affinity / model.affinity.max()
        state = offsets, slots, crowding, self.messages, beliefs, self.likelihoods
        odds = self._pad(model.log_odds)
        odds[0, q:] = -1e30
        rate = model.affinity.max() / len(slots)
        arguments = *state, coupling, odds, rate, volume, learn, self.lanes
        tallies, moved, log_z = np.zeros((self.width + 4, self.width)), 0.0, 0.0
        for stage in stages:
            for part in in_threads(lambda first, last: kernels.update(first, last, *arguments), stage):
                volume += part[0][-1, :q]
                tallies, moved, log_z = tallies + part[0], moved + part[1], log_z + part[2]
        return Counts(tallies[:q, :q] * coupling[:q, :q], tallies[-4:-1, :q]), moved / len(beliefs), log_z

    def _evidence(self, log_z: float, volume: np.ndarray, model: Model) -> float:
        ends = len(self.schedule.slots)
        share = volume / ends
        # The coupling was scaled to at most 1, and each non-edge was counted from both of its ends.
        edges = ends / 2 * (np.log(model.affinity.max()) + share @ model.affinity @ share + 1)
        degrees, frequency = self.histogram
        loops = degrees**2 / ends / 2  # without groups, too, a node is no non-neighbour of itself
        nodes = frequency @ (model.log_normaliser(degrees) + loops)
        if len(self.likelihoods) > 1:
            nodes += np.log(self.likelihoods[:, : self.q] @ model.prior).sum()
        return float(log_z + edges - nodes)
