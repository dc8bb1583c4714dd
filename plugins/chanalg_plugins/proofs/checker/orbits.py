"""Sets that hold the iterates of a map, and a set that they never leave (Lemma 10)."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import NotProved, require
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.intervals import INFINITE, Interval
from chanalg_plugins.proofs.checker.measures import measure
from chanalg_plugins.proofs.checker.passage import Passage
from chanalg_plugins.proofs.checker.trees import Tree
from chanalg_plugins.proofs.checker.zonotopes import Frame, Zonotope

MOST_STEPS = 4000  # a budget
_ATTEMPTS = 30  # a budget: how often a region is enlarged before it is given up


class Dynamics:
    """A tree's map f, acting on sets of states. A channel's state is its averages of the passage's f_j."""

    def __init__(self, tree: Tree, passage: Passage) -> None:
        self.tree, self.passage = tree, passage
        self._survey = passage.transform.of_channel(tree.survey)

    def moments(self, states: Zonotope, order: int = 0) -> Zonotope:
        """Φ of f(M), for each M whose state is in the set. With `order` 1, it is `tree.high` times Φ_N."""
        looks = Zonotope.narrowest(
            [self.tree.looks(moments, order) for moments in self.passage.noised(states)]
        )
        return looks if self.tree.survey.is_trivial else looks.times(self._survey)

    def step(self, states: Zonotope) -> Zonotope:
        return self.passage.state(self.moments(states))

    def measure(self, name: str, states: Zonotope) -> Interval:
        """A measure of f(M), for each M whose state is in the set."""
        if name != "SKL":
            return measure(name, self.passage.transform, self.moments(states))
        if (survey := self.tree.survey.measure(name)) == INFINITE:
            return survey
        one_look = Interval.of(self.passage.divergence(states).hull)
        return Interval(self.tree.low, self.tree.high) * one_look + survey

    def follow(
        self, start: Finite, steps: int, stop: Callable[[Zonotope, Zonotope], bool]
    ) -> tuple[Zonotope, int]:
        """The state of an iterate, and its depth: `steps`, unless two in a row satisfy `stop` sooner."""
        states = self.passage.state(Zonotope.of(self.passage.transform.of_channel(start)))
        for depth in range(1, steps + 1):
            frame = Frame(states.centre.mid, guesses.axes(states.generators))
            previous, states = states, self.step(frame.region(frame.radii(states)))
            require(states.hull.radius[0] < guesses.USELESS_RADIUS, f"the enclosure blew up at step {depth}")
            if stop(previous, states):
                return states, depth
        return states, steps

    def invariant(self, seeds: Sequence[Zonotope]) -> Zonotope:
        """A convex set that holds the state of every iterate of every channel whose state is in a seed."""
        origin = np.mean([seed.centre.mid for seed in seeds], axis=0)
        box = Frame(origin, np.zeros((0, len(origin))))
        radii = box.radii(seeds[0])
        frame = Frame(origin, guesses.slow_axes(self.step(box.region(radii)).generators, radii))
        least = radii = np.max([frame.radii(seed) for seed in seeds], axis=0)
        for _ in range(_ATTEMPTS):
            region = frame.region(radii)
            image = self.step(region)
            needed = np.maximum(frame.radii(image), least)
            if np.all(needed <= radii):
                return region
            radii = guesses.enlarged(radii, needed, image.generators, frame.axes)
            if not radii[0] < guesses.USELESS_RADIUS:
                break
        raise NotProved("no set around the limit was found that maps into itself")
