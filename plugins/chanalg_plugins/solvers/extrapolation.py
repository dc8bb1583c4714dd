"""The sum of all later steps, from a linear model of the last few.

If each difference is A times the one before, a mode of A with rate μ has μ/(1 − μ) of its last difference
still to go. A is fitted on the span of the differences, as in dynamic mode decomposition.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from chanalg.api import Array
from chanalg.api.toolkit import length
from chanalg_plugins.solvers import tuning

_TINIEST = 1e-300


class Forecast(NamedTuple):
    """`rate` is that of the slowest mode that moves, and `misfit` what the model leaves out."""

    jump: Array
    rate: float
    misfit: float


def forecast(differences: Array, rounding: float) -> Forecast:
    basis, singular, left = np.linalg.svd(differences[:-1].T, full_matrices=False)
    least_singular = max(tuning.LEAST_SINGULAR * singular[0], 4 * rounding)
    rank = max(1, int((singular > least_singular).sum()))
    basis = basis[:, :rank]
    later = differences[1:] @ basis
    combinations = left[:rank].T / (singular[:rank] + _TINIEST)  # of the differences, which make the basis
    model = later.T @ combinations
    rates, modes = np.linalg.eig(model)
    nudge = tuning.ROUNDING * np.eye(rank)  # for a repeated rate
    amplitudes = np.linalg.solve(modes + nudge, later[-1])
    gains = np.array([_gain(rate) for rate in rates.tolist()])
    motion = np.abs(amplitudes) * np.maximum(np.abs(gains), 1)
    # Made of the differences themselves, a jump leaves a still entry still, and a tiny one its digits.
    return Forecast(
        jump=(combinations @ (modes @ (amplitudes * gains)).real) @ differences[:-1],
        rate=float(np.abs(rates)[motion >= tuning.LEAST_MOTION * motion.max()].max()),
        misfit=length(differences[-1] - basis @ later[-1]),
    )


def _gain(rate: complex) -> complex:
    """A growing mode is followed forwards, where Anderson's method would go back to the point it leaves."""
    if abs(rate) < 1 - tuning.UNIT_RATE:
        return rate / (1 - rate)
    growth = rate - 1
    if not (growth.imag == 0 and rate.real > 0) and abs(growth) > tuning.SLOW_TURN:
        return 0  # a cycle has no limit
    if abs(growth) < tuning.UNIT_RATE:
        return 1 / tuning.UNIT_RATE
    # The sum of the next ln 2/|growth| steps, in which a real mode doubles.
    return rate * (2 ** (growth / abs(growth)) - 1) / growth
