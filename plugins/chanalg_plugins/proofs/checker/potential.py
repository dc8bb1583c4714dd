"""A potential under which the gap between two ordered orbits closes (Lemma 13)."""

from __future__ import annotations

from fractions import Fraction
from itertools import combinations, permutations

import numpy as np

from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import Array, Ball, require, total, up
from chanalg_plugins.proofs.checker.grid import STRIP, Grid
from chanalg_plugins.proofs.checker.passage import Passage
from chanalg_plugins.proofs.checker.trees import Tree
from chanalg_plugins.proofs.checker.zonotopes import Affine, Zonotope


class Curvatures:
    """−∂₁∂₂ of each h_a, as a function of y, and ∂₁∂₂ of each b_s, with each pair of inputs as 1 and 2."""

    def __init__(self, passage: Passage) -> None:
        self._passage = passage
        q, strength = passage.q, passage.strength
        self._grid = Grid(q, *passage.extremes, passage.resolution.potential_nodes)
        points = self._grid.points * strength + (1 - strength)
        probes = (passage.probes - (1 - strength) / q) / strength  # the w with w·y = a·x
        self._largest_probe = probes.size.max()
        own, self._moments, orders = [], [], list(permutations(range(q)))
        for pair in combinations(range(q), 2):
            y = points[:, [*pair, *(i for i in range(q) if i not in pair)]]
            terms = [probes[:, order[0]] * probes[:, order[1]] / (y @ probes[:, order].T) for order in orders]
            own.append(-sum(terms, Ball(0.0)) / len(orders) + Fraction(1, q * q))
            moments = passage.transform.moments(y, curved=True) / (y[:, :1] * y[:, 1:2])
            self._moments.append(Affine(Ball(0.0), moments.T, real_part=True))
        self._own = Ball.join(own)

    def check(self, tree: Tree, derivatives: Zonotope) -> None:
        """Find ψ, and show that φ − χ is strictly convex. `derivatives` holds `tree.high` times each Φ_N."""
        rows = self._passage.coefficients.mid[self._passage.transform.followed].T * derivatives.centre.mid
        coupling = np.hstack([moments.product(rows) for moments in self._moments])
        potential = guesses.potential(self._own.mid + float((1 + tree.thinning) / 2) * coupling.T)
        departure = self.departure(potential, tree, derivatives)
        require(departure < 1, "no potential was found that contracts over the whole enclosure")

    def departure(self, potential: Array, tree: Tree, derivatives: Zonotope) -> Array:
        """A bound on |1 + ∂₁∂₂(φ − χ)| at every y, for any coefficients of the h_a in ψ."""
        passage, transform, grid = self._passage, self._passage.transform, self._grid
        size, coefficients = total(np.abs(potential)), passage.coefficients @ potential
        terms = derivatives.times(coefficients[transform.followed])
        thinning = Ball.of((1 + tree.thinning) / 2).widened(Ball.of((1 - tree.thinning) / 2).upper)
        coupling = Ball.join([moments(terms).hull for moments in self._moments]) * thinning  # ∂₁∂₂χ
        curvature = self._own @ potential + coupling

        # Lemmas 3 and 4 bound y₁y₂∂₁∂₂ of what is not followed, and Lemma 5 bounds the rest on the strip.
        bent, dropped = transform.truncated(Ball(coefficients.size) * transform.squares)
        unfollowed = Ball(up(dropped + 2 * size * (transform.curved_tail + transform.kernel_aliasing)))
        least_y = min(1 - tree.strength, 1 + (tree.q - 1) * tree.strength)
        misfit = unfollowed * tree.high / least_y**2
        waves = (bent * (Ball(transform.norms) * STRIP).exp()).sum() * tree.high * grid.most / grid.least
        on_strip = (Ball(size) * self._largest_probe * self._largest_probe + waves) / grid.least + size + 1
        return (misfit + grid.supremum(curvature[:, np.newaxis] - 1, float(on_strip.upper))).upper
