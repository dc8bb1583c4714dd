"""From the moments of M, through a few real averages, to the moments of M ∘ Potts(λ) (Lemma 7)."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from itertools import permutations

import numpy as np
from attrs import evolve

from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import Array, Ball, modulus, require, total, up
from chanalg_plugins.proofs.checker.grid import STRIP, Grid
from chanalg_plugins.proofs.checker.transform import Transform
from chanalg_plugins.proofs.checker.zonotopes import Affine, Zonotope

_COLUMNS = 256  # a budget: the misfits that are held in memory at once


class Passage:
    """`state` maps Φ of M to the averages of f_j = Σ_a U_aj·h_a, and `noised` those to Φ of M ∘ Potts(λ).

    `probes` holds the a, and `coefficients` the transform of each h_a. `divergence` maps the state to the SKL
    of M ∘ Potts(λ).
    """

    def __init__(self, q: int, strength: Fraction, level: int) -> None:
        resolution = guesses.resolution(q, float(strength), level)
        self.q, self.strength, self.resolution = q, strength, resolution
        self.transform = transform = Transform(q, resolution.period, resolution.band, resolution.reach)
        counts = guesses.probes(q, float(strength), resolution.probes).tolist()
        exact = np.array([[Fraction(count, sum(row)) for count in row] for row in counts])
        entries = [*exact.ravel(), (1 - strength) / q, (1 - strength) / q + strength]
        self.probes, self.extremes = Ball.of(exact), (min(entries), max(entries))
        require(min(entries) > 0)
        grid = Grid(q, *self.extremes, resolution.nodes)
        values, slopes = self._at(grid.points)
        noised = grid.points * strength + (1 - strength)
        moments = transform.moments(noised)
        basis = guesses.basis(values.mid, moments.mid, transform.norms)
        sizes = total(np.abs(basis))

        # Lemmas 2 to 4: the state, from the moments.
        at_probes = transform.moments(self.probes * q, every=True)
        self.coefficients = (at_probes - 1).T * (transform.weights / q)[:, None]
        matrix, dropped = transform.truncated(self.coefficients @ basis)
        steepest = grid.supremum(Ball.join(slopes) @ basis, up(sizes * grid.logarithm))
        error = dropped + transform.tail * sizes + transform.aliasing * steepest
        constant = ((self.probes * self.probes.log()).sum() + Ball.of(q).log()) @ basis
        self.state = Affine(constant.widened(error), matrix, real_part=True)

        # Lemma 7: the noised moments, from the state. The functions that fit them are 1 and the f_j.
        self._grid = grid
        self._functions = Ball.join([Ball(np.ones((len(values.mid), 1))), values @ basis], axis=1)
        self._on_strip = Ball(np.concatenate([[1.0], up(sizes * grid.most * grid.logarithm)]))
        waves = (Ball(transform.norms) * STRIP).exp() * grid.most
        self._uniform = self._fitted(moments, waves)
        divergence = ((noised - 1) * noised.log()).sum() / q
        self.divergence = self._fitted(divergence[:, None], (Ball([grid.most]) + 1) * grid.logarithm)
        self._weighted = [self._weighted_fit(moments, waves, shape, error) for shape in resolution.weights]

    def noised(self, states: Zonotope) -> list[Zonotope]:
        """Sets that each hold Φ of M ∘ Potts(λ). The generators of each are the images of the state's."""
        found = [self._uniform(states)]
        for fit, weight, ratios in self._weighted:
            moments = fit(states)
            found.append(evolve(moments, centre=moments.centre.widened(ratios * weight(states).hull.size)))
        return found

    def _fitted(self, targets: Ball, on_strip: Ball) -> Affine:
        fit = guesses.fit(self._functions.mid, targets.mid)
        errors = [self._grid.supremum(*part) for part in self._misfits(fit, targets, on_strip)]
        return _affine(fit, np.concatenate(errors))

    def _weighted_fit(
        self, targets: Ball, on_strip: Ball, shape: tuple[float, int, float], state_error: Array
    ) -> tuple[Affine, Affine, Array]:
        """Misfits that are at most their ratios times a function W, which is small near Trivial."""
        grid, functions = self._grid, self._functions
        fit, weight = guesses.weighted_fit(shape, grid.points.mid, functions.mid, targets.mid, state_error)
        heights = functions @ weight
        doubt = grid.interpolation_error(heights, (self._on_strip @ np.abs(weight)).upper)
        parts = [
            (grid.interpolation_error(misfit, bound), grid.ratios(misfit.mid, heights.mid[:, 0]))
            for misfit, bound in self._misfits(fit, targets, on_strip)
        ]
        errors, ratios = map(np.concatenate, zip(*parts, strict=True))
        return _affine(fit, errors), _affine(weight, doubt), ratios

    def _misfits(self, fit: Array, targets: Ball, on_strip: Ball) -> Iterator[tuple[Ball, Array]]:
        """Their values at the nodes and their bounds on the strip, a few columns at a time."""
        bounds = (on_strip + self._on_strip @ modulus(fit)).upper
        for first in range(0, len(bounds), _COLUMNS):
            part = slice(first, first + _COLUMNS)
            yield self._functions @ fit[:, part] - targets[:, part], bounds[part]

    def _at(self, points: Ball) -> tuple[Ball, list[Ball]]:
        """Each h_a at each point x, and its derivative in each x_i."""
        q, orders = self.q, list(permutations(range(self.q)))
        values, slopes = Ball(0.0), [Ball(0.0)] * q
        for order in orders:
            probes = self.probes[:, order]
            forms = points @ probes.T
            logs = forms.log()
            values = values + forms * logs
            slopes = [slope + logs * probes[:, i] for i, slope in enumerate(slopes)]
        return values / len(orders), [slope / len(orders) for slope in slopes]


def _affine(fit: Array, error: Array) -> Affine:
    return Affine(Ball(fit[0], error), Ball(fit[1:]), real_part=False)
