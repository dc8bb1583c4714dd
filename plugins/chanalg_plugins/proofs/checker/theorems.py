"""What the lemmas show about one tree (the Theorem)."""

from __future__ import annotations

import functools
import math
from fractions import Fraction

from attrs import frozen

from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import NotProved
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.intervals import Interval
from chanalg_plugins.proofs.checker.orbits import MOST_STEPS, Dynamics
from chanalg_plugins.proofs.checker.passage import Passage
from chanalg_plugins.proofs.checker.potential import Curvatures
from chanalg_plugins.proofs.checker.trees import Tree
from chanalg_plugins.proofs.checker.zonotopes import Zonotope

MOST_Q = 4
_WEAK = Fraction(1, 1000)  # a budget: the chi2 of a start that would take long to grow
_PLAIN_STEPS = 200  # a budget: an iterate of this depth is followed to its end


class Hopeless(NotProved):
    """No finer resolution would help."""


@frozen
class Orbit:
    """The iterate of depth `count`, which is at least 1, or the limit if that is ∞."""

    tree: Tree
    start: Finite
    count: float


class Theorems:
    """Each method returns only if its statement holds for every mean offspring of the tree."""

    def __init__(self, level: int) -> None:
        self._passage = functools.lru_cache(2)(lambda q, strength: Passage(q, strength, level))
        self._curvatures = functools.lru_cache(1)(Curvatures)
        self._before = functools.cache(self._states_before)

    def measure(self, name: str, orbit: Orbit) -> Interval:
        """An interval that holds the measure. It is monotone in the mean offspring, so the ends suffice."""
        tree = orbit.tree
        low, high = (
            self._measure(name, Orbit(tree.at(d), orbit.start, orbit.count)) for d in (tree.low, tree.high)
        )
        return low.hull(high)

    def dies(self, tree: Tree, start: Finite) -> None:
        """The iterates from `start` tend to Trivial."""
        limit = Orbit(tree.at(tree.high), start, math.inf)
        if not tree.survey.is_trivial or (limit.tree.ratio > 1 and not start.is_trivial):
            raise Hopeless("with a survey, or above the Kesten–Stigum threshold, the limit is not Trivial")
        if self._before(limit) is not None:
            if (chi2 := self.measure("chi2", limit)).low > 0:
                raise Hopeless(f"the limit is not Trivial at d = {float(tree.high):g}: its chi2 is in {chi2}")
            raise NotProved("the iterates were not shown to become weak enough")

    def unique(self, tree: Tree) -> None:
        """Every start has one limit; where there is no survey, every start but Trivial."""
        bottom, top = tree.bottom, Finite.potts(tree.q, 1)
        if bottom.is_trivial and tree.survey.is_trivial:
            if tree.at(tree.high).ratio >= 1:
                raise Hopeless("at the Kesten–Stigum threshold, dλ² = 1, nothing contracts")
            return self.dies(tree, top)
        stop = functools.partial(guesses.settled, thinning=float(tree.thinning))
        below, _ = self._dynamics(tree.at(tree.low)).follow(bottom, MOST_STEPS, stop)
        above, _ = self._dynamics(tree.at(tree.high)).follow(top, MOST_STEPS, stop)
        dynamics = self._dynamics(tree)
        derivatives = dynamics.moments(dynamics.invariant([below, above]), order=1)
        return self._curvatures(dynamics.passage).check(tree, derivatives)

    def _measure(self, name: str, orbit: Orbit) -> Interval:
        tree, start = orbit.tree, orbit.start
        grows = orbit.count == math.inf and not (start.is_trivial and tree.survey.is_trivial)
        if grows and start.measure("chi2").high < min(_WEAK, tree.bottom.measure("chi2").low):
            return self._between(name, tree, tree.bottom, math.inf)
        try:
            states = self._before(orbit)
        except NotProved as failure:
            if isinstance(failure, Hopeless) or orbit.count <= _PLAIN_STEPS:
                raise
            return self._between(name, tree, Finite.potts(tree.q, 0), _PLAIN_STEPS)
        if states is None:
            return Finite.potts(tree.q, 0).measure(name)
        return self._dynamics(tree).measure(name, states)

    def _between(self, name: str, tree: Tree, start: Finite, count: float) -> Interval:
        """For a channel that lies between this orbit and the one from Id."""
        below, above = (
            self._measure(name, Orbit(tree, end, count)) for end in (start, Finite.potts(tree.q, 1))
        )
        return below.hull(above)

    def _states_before(self, orbit: Orbit) -> Zonotope | None:
        """The state one step before the orbit's end, or at every late step. None if it ends at Trivial."""
        tree, endless = orbit.tree, orbit.count == math.inf
        trap = tree.trap if endless else 0
        if tree.survey.is_trivial and (orbit.start.is_trivial or orbit.start.measure("chi2").high < trap):
            return None
        dynamics = self._dynamics(tree)

        def trapped(states: Zonotope) -> bool:
            return trap > 0 and dynamics.measure("chi2", states).high < trap

        def stop(previous: Zonotope, states: Zonotope) -> bool:
            return orbit.count > _PLAIN_STEPS and (guesses.settled(previous, states) or trapped(states))

        states, depth = dynamics.follow(orbit.start, int(min(orbit.count - 1, MOST_STEPS)), stop)
        if trapped(states):
            return None
        return states if depth == orbit.count - 1 else dynamics.invariant([states])

    def _dynamics(self, tree: Tree) -> Dynamics:
        if not -1 < tree.strength * (tree.q - 1) < tree.q - 1:
            raise Hopeless("the noise must leave every input possible, so −1/(q − 1) < λ < 1 is needed")
        return Dynamics(tree, self._passage(tree.q, tree.strength))
