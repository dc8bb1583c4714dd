"""A channel coarsened to the supports of its posteriors: which inputs an output leaves possible.

The supports of a result, and their probabilities, depend only on those of its parts, so nothing is lost.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from chanalg.common.errors import ComputeError, NotConverged, Unsupported
from chanalg.common.memo import Memo, cached
from chanalg.engines.atoms import tuning
from chanalg.engines.atoms.algebra import AtomsAlgebra
from chanalg.engines.atoms.columns import Columns
from chanalg.engines.atoms.tables import log_factorials
from chanalg.engines.faintness import faintness, forgets
from chanalg.engines.program import StepEach
from chanalg.engines.weak import kesten_stigum_excess
from chanalg.extension.definitions import Measure
from chanalg.graph import build
from chanalg.graph.node import Fix, Iterate, Node, Recursion, walk
from chanalg.mathematics.distributions import Array, Continuous, Real, Source
from chanalg.mathematics.laws import Count, Law
from chanalg.results import Number

Step = Callable[[Columns], Columns]

Measuring = Callable[[Measure, Node], Number]


_TOO_SLOW = "its map moves too slowly for rounding to show whether zeros last"
_answers = Memo(tuning.KEPT_ANSWERS)


@Measure.define("strength(A: channel)", direction=1, rational=True)
def _strength(posteriors: Array) -> Array:
    """The χ²-capacity, which an upgrade raises unless it is equivalent."""
    q = posteriors.shape[1]
    return ((q * posteriors - 1) ** 2).sum(axis=1) / q


def rules_out(channel: Node, measuring: Measuring | None) -> bool:
    return _answers.recall(channel, lambda: _rules_out(channel, measuring))


def _rules_out(channel: Node, measuring: Measuring | None) -> bool:
    try:
        has_limits = any(isinstance(node, Fix) for node in walk(channel))
        supports = SupportAlgebra(has_limits, measuring).run(channel)
    except Unsupported as reason:
        message = (
            f"cannot tell whether this channel rules out inputs, which makes SKL infinite: {reason.message}"
        )
        raise ComputeError(message, hint="ask for one finite measure, such as C(…)") from None
    return not supports.rows.all()


def _floored(values: Array) -> Array:
    return np.where(values > 0, np.maximum(values, tuning.FLOOR), 0).astype(float)


class SupportAlgebra(AtomsAlgebra):
    """Columns merged by support, in a fixed order. Only limits depend on their probabilities."""

    def __init__(self, has_limits: bool, measuring: Measuring | None = None) -> None:
        super().__init__(False, math.inf, tuning.SUPPORT_BYTES)
        self.has_limits, self.measuring = has_limits, measuring
        self.chances: dict[Law, list[float]] = {}

    def numbers(self, values: Any) -> Array:
        return _floored(np.asarray(values))

    def finish(self, likelihoods: Array, symmetric: bool, rounding: float = 0, tail: float = 0) -> Columns:
        q = likelihoods.shape[1]
        if symmetric:
            totals = np.bincount((likelihoods > 0).sum(axis=1), likelihoods.sum(axis=1))
            sizes = np.flatnonzero(totals)[:, None]
            return Columns(
                _floored((np.arange(q) < sizes) * (totals[sizes] / sizes * q / totals.sum())), True
            )
        merged: dict[int, Array] = {}
        for mask, row in zip(_masks(likelihoods), likelihoods, strict=True):
            merged[mask] = merged.get(mask, 0) + row
        rows = np.array([merged[mask] for mask in sorted(merged) if mask])
        return Columns(_floored(rows / rows.sum(axis=0)), False)

    def source(self, data: Source) -> Columns:
        return Columns(np.ones((1, data.q)), True) if isinstance(data, Continuous) else super().source(data)

    def times(self, first: Columns, second: Columns) -> Columns:
        if first.symmetric and second.symmetric:
            return self._from_chain(_sizes(first) @ _size_transitions(second))
        return super().times(first, second)

    def power(self, value: Columns, law: Law) -> Columns:
        """Given the input, the support is a Markov chain in the number of looks, from the full one, last."""
        transitions = _size_transitions(value) if value.symmetric else _mask_transitions(value)
        history = np.zeros_like(transitions[:, :1])
        history[..., -1] = 1
        if isinstance(law, Count):
            for digit in reversed(f"{law.count:b}"):
                history = _floored(history @ transitions) if digit == "1" else history
                transitions = _floored(transitions @ transitions)
            return self._from_chain(history, value.symmetric)
        if value.symmetric and value.q <= tuning.FEW_INPUTS and law.mean > tuning.MANY_LOOKS:
            return self._from_chain(_by_inclusion_and_exclusion(transitions[0], law))
        known = self.chances.setdefault(law, [])
        while True:
            history = np.concatenate([history, _floored(history @ transitions)], axis=1)
            looks = history.shape[1]
            known.extend(
                max(float(p), tuning.FLOOR) if (p := law.probability(b)) else 0
                for b in range(len(known), looks)
            )
            chances = np.array(known[:looks])
            if law.maximum is not None and looks > law.maximum:
                break
            rest = max(1 - chances.sum(), tuning.FLOOR)
            last, halfway = history[:, -1], history[:, looks // 2 - 1]
            absorbed = np.allclose(last, halfway, tuning.ABSORBED_RELATIVE, tuning.ABSORBED_ABSOLUTE)
            spent = rest < tuning.SPENT_LAW and chances[-1] < tuning.NEGLIGIBLE
            if looks > value.q and (spent or absorbed or not self.has_limits):
                chances[-1] += tuning.FLOOR if spent else rest
                break
            if history.size > tuning.SUPPORT_ENTRIES or looks > tuning.SUPPORT_LOOKS:
                raise Unsupported(f"the series for {law} is too long")
            transitions = _floored(transitions @ transitions)
        return self._from_chain(chances @ history, value.symmetric)

    def arrivals(self, value: Columns, rates: Sequence[Real]) -> Columns:
        """The same chain in continuous time: a short series for a short time, which is then doubled."""
        means = self.numbers(rates)
        rows = self.unfold(value).rows * (means > 0)
        transitions = _mask_transitions(Columns(rows, False))
        doublings = max(math.ceil(math.log2(means.max())), 0)
        term = total = np.eye(transitions.shape[1])
        for count in range(1, tuning.UNIT_POISSON_TERMS):
            term = _floored(term @ transitions * (means / 2**doublings / count)[:, None, None])
            total = total + term
        for _ in range(doublings):
            total = _floored(total @ total)
            total /= total.sum(axis=2, keepdims=True)
        return self._from_chain(total[:, -1], False)

    def _from_chain(self, masses: Array, symmetric: bool = True) -> Columns:
        if not symmetric:
            return self.finish(masses.reshape(len(masses), -1).T, False)
        q = masses.size
        return self.finish(np.tri(q) * (masses.ravel() / np.arange(1, q + 1))[:, None], True)

    def iterate(self, step: Step, start: Columns, count: int) -> Columns:
        """The supports come round in the end. Their probabilities must too, if a limit depends on them."""
        values, steps = [start], {self._state(start): 0}
        while len(values) <= count:
            value = step(values[-1])
            if (first := steps.get(self._state(value))) is not None:
                return values[first + (count - first) % (len(values) - first)]
            if len(values) > tuning.SUPPORT_LOOKS:
                raise Unsupported("the supports of its iterates do not settle")
            steps[self._state(value)] = len(values)
            values.append(value)
        return values[-1]

    def _state(self, value: Columns) -> Hashable:
        chances = value.rows.round(tuning.DECIMALS).tobytes() if self.has_limits else None
        return value.symmetric, (value.rows > 0).tobytes(), chances

    def fix(self, step: Step, start: Columns, node: Node) -> Columns:
        """A limit has at least the zeros that last along the way, and at most those of the limit from Id."""
        assert isinstance(node, Fix)
        own = self._limit(step, start)
        identity = build.identity(node.q)
        top = own if node.start == identity else self._limit(step, self.source(identity.data))
        if not forgets(node.map) and (self._may_creep(node.map, step, own) or _barely_grows(node.map, top)):
            raise Unsupported(_TOO_SLOW)
        return self._between(node, own, top)

    def recursion_each(
        self, node: Recursion, step: StepEach[Columns], starts: Sequence[Columns]
    ) -> Sequence[Columns]:
        """A system is followed as one channel, whose inputs are those of its members, end to end."""
        if len(starts) == 1:
            return super().recursion_each(node, step, starts)
        ends = list(itertools.accumulate(start.q for start in starts))

        def whole(members: Sequence[Columns]) -> Columns:
            places = zip(map(self.unfold, members), ends, strict=True)
            rows = [np.pad(member.rows, [(0, 0), (end - member.q, ends[-1] - end)]) for member, end in places]
            return self.finish(np.vstack(rows), False)

        def parts(value: Columns) -> list[Columns]:
            return [Columns(rows[rows.any(axis=1)], False) for rows in np.hsplit(value.rows, ends[:-1])]

        def whole_step(value: Columns) -> Columns:
            return whole(step(parts(value)))

        if isinstance(node, Iterate):
            return parts(self.iterate(whole_step, whole(starts), node.count))
        if not forgets(node.map) and faintness(node.map) <= tuning.FAINT:
            raise Unsupported(_TOO_SLOW)

        def damped_step(value: Columns) -> Columns:
            """Members that take turns to move would each seem to be at rest. Damping keeps the limit."""
            return self.finish(np.vstack([value.rows, whole_step(value).rows]), False)

        identities = [self.source(build.identity(start.q).data) for start in starts]
        first = whole(starts)
        ends_of_order = [tuple(end(start.q) for start in starts) for end in (build.identity, build.trivial)]
        if node.starts not in ends_of_order:  # damping could take it to another basin
            first = self.iterate(whole_step, first, tuning.PLAIN_STEPS)
        own, top = (parts(self._limit(damped_step, value)) for value in (first, whole(identities)))
        return [
            self._between(node.sibling(member), *pair)
            for member, pair in enumerate(zip(own, top, strict=True))
        ]

    def _between(self, node: Recursion, own: Columns, top: Columns) -> Columns:
        """The supports of a limit, given those that last from its own start and from Id."""
        if set(_masks(self._like(top, own))) == set(_masks(self._like(own, top))):
            return own
        # Soft evidence may harden in the limit. The supports cannot see that, so compare the limits.
        if self.measuring and not node.free:
            found, (weights, posteriors) = self.measuring(_strength, node), top.split()
            if found.value + found.error + tuning.DISTINCT_STRENGTH < weights @ _strength.function(
                posteriors
            ):
                return own  # it is weaker than those zeros alone would make it
            from_id = build.fix_each(node.map, [build.identity(start.q) for start in node.starts])
            most = self.measuring(_strength, from_id[node.member])
            if abs(found.value - most.value) <= found.error + most.error + tuning.DISTINCT_STRENGTH:
                return top
        raise Unsupported("its limit from Id has zeros, and this limit may or may not")

    def _may_creep(self, f: Node, step: Step, limit: Columns) -> bool:
        """Whether zeros that seem to last may be dying too slowly to see: after a nudge, nothing moves."""
        if limit.rows.all() or faintness(f) > tuning.FAINT:
            return False
        erased = self.source(build.trivial(limit.q).data)
        nudged = self.mix([1 - tuning.NUDGE, tuning.NUDGE], [limit, erased])
        image = step(nudged)
        return _same_supports(nudged, image) and np.abs(image.rows - nudged.rows).max() < tuning.SLOWEST

    def _like(self, value: Columns, other: Columns) -> Array:
        return (value if other.symmetric else self.unfold(value)).rows

    def _limit(self, step: Step, value: Columns) -> Columns:
        """Plain iteration, with Aitken's jump where it slows, as it does near a threshold."""
        last_change, last_rate = None, math.inf
        passed: set[Hashable] = set()
        for _ in range(tuning.SUPPORT_STEPS):
            value, previous = step(value), value
            if not _same_supports(value, previous):
                if self._state(value) in passed:
                    raise NotConverged("there is no limit: the inputs that are ruled out go round a cycle")
                passed.add(self._state(value))
                last_change = None
                continue
            rows = value.rows
            change = (rows - previous.rows)[_partial(value)].ravel()
            if np.abs(change).max(initial=0) < tuning.AT_REST:
                return self._without_vanishing(step, value)
            rate = math.inf if last_change is None else change @ last_change / (last_change @ last_change)
            if tuning.SLOW_RATE < rate < 1 and abs(rate - last_rate) < tuning.STEADY_RATE * (1 - rate):
                jumped = rows + (rows - previous.rows) * rate / (1 - rate)
                jumped = np.maximum(jumped, tuning.LEAST_KEPT * rows)
                value, last_change = self.finish(jumped, value.symmetric), None
            else:
                last_change = change
            last_rate = rate
        raise Unsupported("the supports of its iterates do not settle")

    def _without_vanishing(self, step: Step, value: Columns) -> Columns:
        """A rare support stays if a common one gives rise to it, or if it would multiply when rarer still."""
        rows, image = value.rows, step(value)
        rare = rows.max(axis=1) < tuning.VANISHING
        if rare.any() and _same_supports(value, image) and _same_supports(value, after := step(image)):
            now, soon, later = (v.rows.sum(axis=1) for v in (value, image, after))
            # By Aitken's estimate, a mass has (now − soon)²/|now − 2·soon + later| left to lose.
            arrived = (now - soon) ** 2 <= tuning.ARRIVED * now * np.abs(now - 2 * soon + later)
            rare &= ~arrived | (later < tuning.ON_THE_FLOOR)
        if not rare.any():
            return value
        common = self.finish(rows[~rare], value.symmetric)
        common = SupportAlgebra(False).iterate(step, common, 2 * value.q)
        lasting = _masks(common.rows)

        def doubtful(rows: Array) -> Array:
            return np.array([[mask not in lasting] for mask in _masks(rows)])

        if not doubtful(rows).any():
            return value
        rarer = rows * np.where(doubtful(rows), tuning.RARER / (rows * doubtful(rows)).max(), 1)
        probe, masses = self.finish(rarer, value.symmetric), []
        for _ in range(tuning.PROBE_STEPS):
            probe = step(probe)
            masses.append((probe.rows * doubtful(probe.rows)).sum())
        multiplies = masses[-1] > max(masses[-3] * (1 + tuning.PROBE_GROWTH), tuning.ON_THE_FLOOR)
        return value if multiplies else common


def _barely_grows(f: Node, limit: Columns) -> bool:
    """Whether zeros that seem to die may last, because f is within rounding above its threshold."""
    return bool(limit.rows.all()) and 0 < (kesten_stigum_excess(f) or 0) < tuning.SLOWEST


def _masks(rows: Array) -> list[int]:
    return [int.from_bytes(bits.tobytes()) for bits in np.packbits(rows > 0, axis=1)]


def _partial(value: Columns) -> Array:
    return value.rows.min(axis=1) == 0


def _same_supports(first: Columns, second: Columns) -> bool:
    return first.symmetric == second.symmetric and np.array_equal(first.rows > 0, second.rows > 0)


def _sizes(value: Columns) -> Array:
    """The law of the number of wrong inputs that stay possible."""
    rows = value.rows
    return np.bincount((rows > 0).sum(axis=1) - 1, rows.mean(axis=1), value.q)


def _size_transitions(value: Columns) -> Array:
    masses = _sizes(value)
    terms = (masses[kept] * _overlaps(value.q - 1, kept) for kept in np.flatnonzero(masses))
    return _floored(functools.reduce(np.add, terms)[None])


@cached(tuning.KEPT_OVERLAPS)
def _overlaps(n: int, kept: int) -> Array:
    """From a wrong inputs to c, when a look keeps `kept` of all n: the hypergeometric law."""
    logs = log_factorials(n).astype(float)
    a, c = np.indices((n + 1, n + 1))
    cells = np.array([c, a - c, kept - c, n - a - kept + c])
    possible = (cells >= 0).all(axis=0)
    margins = (logs[a] + logs[n - a])[possible] + logs[kept] + logs[n - kept] - logs[n]
    chances = np.zeros(a.shape)
    chances[possible] = np.maximum(np.exp(margins - logs[cells[:, possible]].sum(axis=0)), tuning.FLOOR)
    return chances / chances.sum(axis=1, keepdims=True)


def _by_inclusion_and_exclusion(transitions: Array, law: Law) -> Array:
    """The chance that j given inputs all stay possible multiplies under ★. The signs cost 3^q ulps."""
    n = len(transitions) - 1
    losses = np.minimum(np.tril(transitions, -1).sum(axis=1), tuning.MOST_LOSS)
    shifted = np.expm1(law.cumulant(np.log1p(-losses)))  # less 1, which keeps the digits of a rare loss
    signs = [
        [(-1) ** (j + r) * math.comb(n, j) * math.comb(j, r) for j in range(n + 1)] for r in range(n + 1)
    ]
    masses = np.array(signs) @ shifted + np.eye(n + 1)[n]
    reachable = np.linalg.matrix_power((transitions > 0) | np.eye(n + 1, dtype=bool), n)[n]
    reachable[n] = transitions[n, n] > 0 or law.probability(0) > 0 or law.maximum is None
    return np.where(reachable, np.maximum(masses, tuning.FLOOR), 0)


def _mask_transitions(value: Columns) -> Array:
    """For each input, from each support that looks can leave to the next."""
    masks = _masks(value.rows)
    closure = set(_masks(np.ones((1, value.q))))
    for mask in masks:
        closure |= {mask & other for other in closure}
        if value.q * len(closure) ** 2 > tuning.SUPPORT_ENTRIES:
            raise Unsupported("it has too many supports")
    position = {mask: index for index, mask in enumerate(sorted(closure))}
    transitions = np.zeros((value.q, len(position), len(position)))
    for mask, row in zip(masks, value.rows, strict=True):
        targets = [position[mask & other] for other in position]
        transitions[:, np.arange(len(position)), targets] += row[:, None]
    return transitions
