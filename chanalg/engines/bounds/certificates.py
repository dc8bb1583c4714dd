"""Channels M for which M ≤ fᵏ(M), or fᵏ(M) ≤ M, can be checked with no linear program.

Each function takes a channel near a limit, and gives M just past it with a test of another channel against M.
The first channel must pass it too, if M is to lie past it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from chanalg.engines.bounds import tuning
from chanalg.engines.bounds.cells import adapted_levels
from chanalg.engines.bounds.kernels import EPSILON, deposit
from chanalg.engines.bounds.outputs import Outputs, row_sums
from chanalg.mathematics.distributions import Array

Candidate = tuple[Outputs, Callable[[Outputs], bool]]


def below(limit: Outputs, cells: int, gap: float) -> Candidate:
    """M = (the limit merged into cells) ∘ Potts(1 − gap), and a test that M ≤ N, with N merged likewise."""
    own = _merged(limit, cells)
    blank = own.mean(axis=1, keepdims=True)
    target = (1 - gap) * own + gap * blank
    if limit.symmetric:
        room = tuning.CERTIFICATE_ROOM * max(_cell_error(limit), tuning.LEAST_CELL_ERROR)
        telling = gap * np.ptp(own, axis=1) > limit.q * room
        target[~telling] = blank[~telling]
        target = np.sort(target * np.maximum(1 - room / np.maximum(limit.q * blank, tuning.TINY), 0))

    def is_above(value: Outputs) -> bool:
        if value.symmetric != limit.symmetric:
            return False
        held = _merged(value, cells)
        if value.symmetric:  # each cell outweighs M's, and majorizes it (Lemma 9)
            excess, error = np.cumsum(target - held, axis=1), _cell_error(value)
            flat = target[:, 0] == target[:, -1]
            return bool((excess[:, -1] < -error).all() and (excess[~flat, :-1] > error).all())
        # With some chance give N's own cell. Otherwise guess the input, and draw a cell by a rule that
        # depends on the guess. That rule solves a linear system, and must not be negative.
        guesses = held.reshape(value.q, cells, value.q).sum(axis=1)
        if np.linalg.cond(guesses) > tuning.WORST_CONDITION:
            return False
        chances = np.linspace(0, 1 - gap, tuning.OWN_CELL_CHANCES)[:, None, None]
        rules = np.linalg.solve(guesses.T, target.T - chances * held.T)
        margins = tuning.CERTIFICATE_MARGIN * (target + held).max(axis=1)
        return bool((rules >= margins).all(axis=(1, 2)).any())

    return Outputs(target[target.any(axis=1)], limit.symmetric).filled(False), is_above


def _cell_error(value: Outputs) -> float:
    """Of a sum of entries of one cell. Each entry is the difference of two running sums, which end at q."""
    return 2 * value.q**2 * (value.size + 16) * EPSILON


def _merged(value: Outputs, cells: int) -> Array:
    """Cells of equal weight, in order of certainty: of all the sorted rows, or else for each best guess."""
    posteriors = value.rows / np.maximum(row_sums(value.rows), tuning.TINY)[:, None]
    rows = value.rows[np.argsort(row_sums(posteriors**2), kind="stable")]
    guesses = np.argmax(rows, axis=1)
    parts = []
    for group in [np.sort(rows)] if value.symmetric else [rows[guesses == x] for x in range(value.q)]:
        running = np.cumsum(np.vstack([np.zeros(value.q), group]), axis=0)
        totals = row_sums(running)
        ends = np.linspace(0, totals[-1], cells + 1)
        parts.append(np.diff([np.interp(ends, totals, column) for column in running.T]).T)
    return np.vstack(parts)


def above(limit: Outputs, cells: int, gap: float) -> Candidate:
    """M = the limit split onto a grid, with a part revealed instead, and a test that N ≤ M.

    If N, split onto the same grid, has more than M at every point, M's revealing part supplies the excess.
    """
    levels = adapted_levels(limit, tuning.EXTRA_LEVELS + cells)

    def split(value: Outputs) -> dict[bytes, Array]:
        labels, rows = deposit(value.rows, levels, value.symmetric, True)
        return {label.tobytes(): row for label, row in zip(labels, rows, strict=True)}

    share, own = gap * max(limit.information(), tuning.LEAST_REVEALED), split(limit)
    kept = {label: (1 - share) * row for label, row in own.items() if row.max() > share / len(own)}

    def is_below(value: Outputs) -> bool:
        if value.symmetric != limit.symmetric:
            return False
        held = split(value)
        return all(label in held and (held[label] >= kept[label]).all() for label in kept)

    return Outputs(np.array(list(kept.values())), limit.symmetric).filled(True), is_below
