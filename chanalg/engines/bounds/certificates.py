"""Channels M for which M ≤ fᵏ(M), or fᵏ(M) ≤ M, can be checked with no linear program.

Each function takes a channel near a limit, and gives M just past it with a test of another channel against M.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.bounds.cells import adapted_levels
from chanalg.engines.bounds.kernels import deposit
from chanalg.engines.bounds.outputs import Outputs, row_sums

Candidate = tuple[Outputs, Callable[[Outputs], bool]]

_MARGIN = 1e-9  # by which each inequality must hold, relative to its terms


def below(limit: Outputs, cells: int, gap: float) -> Candidate:
    """M = (the limit merged into cells) ∘ Potts(1 − gap), and a test that M ≤ N.

    N is turned into M thus: with chance 1 − gap give N's own cell; otherwise guess the input, and give a cell
    drawn by a rule that depends on the guess. That rule solves a linear system, and must be a probability.
    """
    weights, posteriors = limit.posteriors()
    strengths = row_sums(posteriors**2)
    order = np.argsort(strengths)
    knots = np.unique(np.interp((np.arange(cells) + 0.5) / cells, np.cumsum(weights[order]), strengths[order]))

    def merged(value: Outputs) -> tuple[Array, Array]:
        """The channel's cells, which overlap so that they vary continuously, and its channel of guesses."""
        weights, posteriors = value.posteriors()
        rows = value.q * weights[:, None] * (np.sort(posteriors) if value.symmetric else posteriors)
        strengths = row_sums(posteriors**2)
        shares = np.array([np.interp(strengths, knots, hat) for hat in np.eye(len(knots))])
        if value.symmetric:
            right = rows[:, -1].sum() / value.q
            return shares @ rows, np.where(np.eye(value.q), right, (1 - right) / (value.q - 1))
        guesses = np.argmax(rows, axis=1)
        parts = np.array([shares[:, guesses == guess] @ rows[guesses == guess] for guess in range(value.q)])
        return parts.reshape(-1, value.q), parts.sum(axis=1)

    own = merged(limit)[0]
    target = (1 - gap) * own + gap * own.mean(axis=1, keepdims=True)

    def is_above(value: Outputs) -> bool:
        held, guesses = merged(value)
        if value.symmetric != limit.symmetric or np.linalg.cond(guesses) > 1e6:
            return False
        rule = np.linalg.solve(guesses.T, (target - (1 - gap) * held).T)
        return bool((rule >= _MARGIN * (target + held).max(axis=1)).all())

    return Outputs(target[target.any(axis=1)], limit.symmetric), is_above


def above(limit: Outputs, cells: int, gap: float) -> Candidate:
    """M = the limit split onto a grid, with a part revealed instead, and a test that N ≤ M.

    If N, split onto the same grid, has more than M at every point, then M's revealing part supplies the excess.
    """
    levels = adapted_levels(limit, 4 + cells)

    def split(value: Outputs) -> dict[bytes, Array]:
        labels, rows = deposit(value.rows, levels, value.symmetric, True)
        return {label.tobytes(): row for label, row in zip(labels, rows, strict=True)}

    share, own = gap * max(limit.information(), 1e-6), split(limit)
    kept = {label: (1 - share) * row for label, row in own.items() if row.max() > share / len(own)}

    def is_below(value: Outputs) -> bool:
        if value.symmetric != limit.symmetric:
            return False
        held = split(value)
        return all(label in held and held[label].max() > (1 + _MARGIN) * kept[label].max() for label in kept)

    return Outputs(np.array(list(kept.values())), limit.symmetric).revealing_the_rest(), is_below
