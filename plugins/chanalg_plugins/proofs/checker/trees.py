"""The maps that claims may speak of, and one step of them on moments (Lemma 8)."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np
from attrs import evolve, frozen

from chanalg_plugins.proofs.checker.balls import Ball, modulus, up
from chanalg_plugins.proofs.checker.finite import Finite
from chanalg_plugins.proofs.checker.zonotopes import Zonotope


@frozen
class Tree:
    """M ↦ (M ∘ Potts(strength))^★offspring ★ survey, with a mean offspring anywhere from `low` to `high`.

    A regular tree has one whole number for both.
    """

    q: int
    strength: Fraction
    poisson: bool
    low: Fraction
    high: Fraction
    survey: Finite

    def at(self, mean: Fraction) -> Tree:
        return evolve(self, low=mean, high=mean)

    @property
    def thinning(self) -> Fraction:
        return self.low / self.high if self.high else Fraction(1)

    @property
    def ratio(self) -> Fraction:
        """The least dλ²."""
        return self.low * self.strength**2

    @property
    def bottom(self) -> Finite:
        """Lemma 12: a channel that lies under the late iterates of every orbit that is not always Trivial."""
        return Finite.potts(self.q, (1 - 1 / self.ratio) * Fraction(999, 1000) if self.ratio > 1 else 0)

    @property
    def trap(self) -> Fraction:
        """Lemma 11: the iterates of a channel whose chi2 is under this tend to Trivial."""
        ratio = self.high * self.strength**2
        if ratio >= 1 or not self.survey.is_trivial:
            return Fraction(0)
        return 2 * (1 - ratio) / (ratio * (self.q + 2)) if ratio else Fraction(self.q)

    def looks(self, moments: Zonotope, order: int = 0) -> Zonotope:
        """The generating function of the offspring, or with `order` 1 its derivative, at each moment."""
        if self.low < self.high:
            moments = self._thinned(moments)
        centre, distance = Ball(moments.centre.mid), moments.hull.radius
        edge = centre.mid.real if self.poisson else modulus(centre.mid)
        farthest = Ball(np.minimum(Ball(edge, distance).upper, np.maximum(edge, 1)))
        value, slope = self._derivatives(centre, order, order + 1)
        largest, curvature = (bound.size for bound in self._derivatives(farthest, order, order + 2))
        error = up(slope.size * moments.centre.radius + curvature * distance**2 / 2)
        lost = error > largest  # there the bound on the modulus says more
        value = Ball(np.where(lost, 0, value.mid), np.where(lost, largest, up(value.radius + error)))
        return moments.scaled(slope * np.where(lost, 0.0, 1.0), value)

    def _derivatives(self, z: Ball, *orders: int) -> list[Ball]:
        if self.poisson:
            value = ((z - 1) * self.high).exp()
            return [value * self.high**order for order in orders]
        count = int(self.high)
        return [z ** max(count - order, 0) * math.perm(count, order) for order in orders]

    def _thinned(self, moments: Zonotope) -> Zonotope:
        """Pois(d) looks are Pois(high) looks, each kept with the chance d/high: Φ − 1 is scaled by that."""
        play = (1 - self.thinning) / 2
        strength = moments.centre - 1
        swing, scaled = strength * play, moments.scaled(Ball.of(1 - play), strength * (1 - play) + 1)
        centre = scaled.centre.widened(swing.radius + Ball.of(play).upper * moments.spread)
        return Zonotope(
            centre, np.vstack([scaled.generators, swing.mid]), up(scaled.spread + modulus(swing.mid))
        )
