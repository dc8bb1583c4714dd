"""From the moments of M, through a few real averages, to the moments of M ∘ Potts(λ) (Lemma 6)."""

from __future__ import annotations

from fractions import Fraction
from itertools import permutations

import numpy as np

from chanalg_plugins.proofs import guesses
from chanalg_plugins.proofs.checker.balls import Ball, modulus, require, total, up
from chanalg_plugins.proofs.checker.grid import STRIP, Grid
from chanalg_plugins.proofs.checker.transform import Transform
from chanalg_plugins.proofs.checker.zonotopes import Affine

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

        self.coefficients = (transform.moments(self.probes * q, every=True) - 1).T * (transform.weights / q)[
            :, None
        ]
        matrix, dropped = transform.truncated(self.coefficients @ basis)
        steepest = grid.supremum(Ball.join(slopes) @ basis, up(sizes * grid.logarithm))
        error = dropped + transform.tail * sizes + transform.aliasing * steepest
        constant = ((self.probes * self.probes.log()).sum() + Ball.of(q).log()) @ basis
        self.state = Affine(constant.widened(error), matrix, real_part=True)

        functions = Ball.join([Ball(np.ones((len(values.mid), 1))), values @ basis], axis=1)
        on_strip = np.concatenate([[1.0], up(sizes * grid.most * grid.logarithm)])

        def fitted(targets: Ball, bounds: Ball) -> Affine:
            fit = guesses.fit(functions.mid, targets.mid)
            bound = (bounds + Ball(on_strip) @ modulus(fit)).upper
            blocks = [slice(first, first + _COLUMNS) for first in range(0, len(bound), _COLUMNS)]
            misfits = [
                grid.supremum(functions @ fit[:, part] - targets[:, part], bound[part]) for part in blocks
            ]
            return Affine(Ball(fit[0], np.concatenate(misfits)), Ball(fit[1:]), real_part=False)

        self.noised = fitted(moments, (Ball(transform.norms) * STRIP).exp() * grid.most)
        divergence = ((noised - 1) * noised.log()).sum() / q
        self.divergence = fitted(divergence[:, None], (Ball([grid.most]) + 1) * grid.logarithm)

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
