"""The checker's enclosures, as `--bounds` asks for them."""

from __future__ import annotations

import functools
import math
from fractions import Fraction

from chanalg.api import Continuous, Measure, Node, Unsupported
from chanalg.api.engines import Backend, Fix, Iterate, Primitive, Request, Star
from chanalg_plugins import measures
from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import NotProved, guarded
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.theorems import MOST_Q, Hopeless, Orbit, Theorems
from chanalg_plugins.proofs.checker.trees import Tree
from chanalg_plugins.theorems.model import Model

_NARROW = ("C", "chi2", "SKL", "Z")  # degradation bounds Pe much better
_LEVELS = {2: 3, 3: 3, 4: 2}  # a budget, by q: the last level at q = 4 takes a minute and 2 GiB
_GIBIBYTES = {2: 0, 3: 0.5, 4: 1.5}  # measured: about the most that those levels take
_LEAST_CONTRAST = 0.15  # by trial: below this, the first level at q = 4 mostly fails, after some seconds


class Enclosures(Backend):
    def is_rigorous(self, channel: Node, measure: Measure) -> bool:
        return True

    def bound(self, request: Request) -> list[tuple[float, float]]:
        orbit = _orbit(request.channel)
        wanted = [measure for measure in request.measures if _is_enclosed(measure)]
        q, strength = orbit.tree.q, float(orbit.tree.strength)
        if request.settings.memory < _GIBIBYTES[q]:
            raise Unsupported("it would pass the memory cap")
        if q == 4 and not request.settings.tol and guesses.contrast(q, strength) < _LEAST_CONTRAST:
            raise Unsupported("with so little noise it needs --tol")
        found: dict[Measure, tuple[float, float]] = {}
        for level in range(_LEVELS[q] if request.settings.tol else 1):
            theorems = Theorems(level)
            try:
                for measure in wanted:
                    with guarded():
                        low, high = _outwards(theorems.measure(measure.name, orbit))
                    lower, upper = found.get(measure, (low, high))
                    found[measure] = max(low, lower), min(high, upper)
            except Hopeless as failure:
                raise Unsupported(failure.message) from None
            except NotProved:
                continue
            if not any(high - low > request.tolerance for low, high in found.values()):
                break
        if not found:
            raise Unsupported(f"it found no enclosure, and gives them only for {', '.join(_NARROW)}")
        return [found.get(measure, (-math.inf, math.inf)) for measure in request.measures]


def _is_enclosed(measure: Measure) -> bool:
    """The checker knows measures by name, but a plugin's, or one under a prior, may have the same name."""
    built_in = (known for known in vars(measures).values() if isinstance(known, Measure))
    return measure.name in _NARROW and any(measure is known for known in built_in)


def _orbit(channel: Node) -> Orbit:
    model = Model.find(channel.map) if isinstance(channel, Fix | Iterate) else None
    if not (model and model.tree and model.strength and model.q <= MOST_Q):
        raise Unsupported(f"it takes limits and iterates of BP on regular and Poisson trees, at q ≤ {MOST_Q}")
    assert isinstance(channel, Fix | Iterate)
    strength, mean = _exact(model.strength), _exact(model.offspring.mean)
    tree = Tree(model.q, strength, model.tree == "Poisson", mean, mean, _finite(model.survey))
    return Orbit(tree, _finite(channel.start), channel.count if isinstance(channel, Iterate) else math.inf)


def _finite(channel: Node) -> Finite:
    try:
        if isinstance(channel, Star):
            return functools.reduce(Finite.star, map(_finite, channel.channels))
        if isinstance(channel, Primitive) and channel.symmetric and not isinstance(channel.data, Continuous):
            atoms = channel.data.atoms()
            return Finite.of(list(map(_exact, row)) for row in atoms.weights[:, None] * atoms.posteriors)
    except NotProved as failure:
        raise Unsupported(failure.message) from None
    raise Unsupported("its survey and its start must be symmetric channels, given in fractions")


def _exact(number: object) -> Fraction:
    if not isinstance(number, Fraction | int):
        raise Unsupported("its parameters must be fractions")
    return Fraction(number)


def _outwards(interval: Interval) -> tuple[float, float]:
    """No measure here is negative."""
    low, high = float(interval.low), float(interval.high)
    low = low if low <= interval.low else math.nextafter(low, -math.inf)
    return max(low, 0.0), high if high >= interval.high else math.nextafter(high, math.inf)
