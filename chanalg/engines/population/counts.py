"""Numbers of looks: systematic samples of an offspring law, tilted or biased by size.

A law is known only by its cumulant function, so its chances are tabulated by Fourier inversion.
"""

import math
from typing import NamedTuple

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.engines.population import costs, tuning
from chanalg.engines.population.sample import Sampler, favour_of_light
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import Law

_COMPLEX_STEP = 1e-18  # its square is below rounding at any mean that is allowed
_OCTAVES = 2.0 ** np.arange(-40, 1)  # frequencies, which reach any width that is allowed


class Table(NamedTuple):
    counts: Array
    chances: Array


def tilted_mean(law: Law, tilt: float) -> float:
    """The mean under P(b)·exp(tilt·b), normalised: the cumulant's derivative, by a complex step."""
    if not tilt:
        return float(law.mean)
    return float(law.cumulant(np.array([complex(tilt, _COMPLEX_STEP)]))[0].imag) / _COMPLEX_STEP


def draw_counts(law: Law, tilt: float, sampler: Sampler, count: int, by_size: bool = False) -> Array:
    """Draws in proportion to P(b)·exp(tilt·b), and to b as well if `by_size`."""
    if law.maximum == law.mean:
        return np.full(count, law.maximum)
    table = _tilted_table(law, tilt, sampler)
    if table is None:
        return (law.excess() if by_size else law).sample(sampler.generator, count).astype(np.int64) + by_size
    counts, chances = table
    return counts[sampler.choose(chances * counts if by_size else chances, count)]


def draw_half_favoured(law: Law, tilt: float, sampler: Sampler, half: int) -> tuple[Array, Array]:
    """`half` plain counts and as many favoured ones, with the favoured density over the plain one at each.

    Counts are favoured by their size. If the law has a light branch, its light counts are favoured too.
    """
    mean = tilted_mean(law, tilt)
    table = _tilted_table(law, tilt, sampler) if has_light_branch(law) else None
    if table is None:
        halves = [draw_counts(law, tilt, sampler, half, by_size) for by_size in (False, True)]
        counts = np.concatenate(halves)
        return counts, counts / mean
    chances = table.chances / table.chances.sum()
    densities = table.counts / mean
    if (light := favour_of_light(chances, tuning.LIGHT_BRANCH)) is not None:
        densities = (densities + light) / (1 + tuning.LIGHT_FAVOUR)
    chosen = np.concatenate([sampler.choose(mass, half) for mass in (chances, chances * densities)])
    return table.counts[chosen], densities[chosen]


@cached(tuning.KEPT_TABLES)
def has_light_branch(law: Law) -> bool:
    """Whether some count is so rare, and so much rarer than the next, that no drawn count stands for it."""
    if law.maximum == law.mean or (table := _table(law, 0.0)) is None:
        return False
    chances = np.sort(table.chances[table.chances > tuning.LIGHTEST_BRANCH])
    is_cliff = tuning.COUNT_CLIFF * chances[:-1] < chances[1:]
    return bool((chances[:-1][is_cliff] < tuning.LIGHT_BRANCH).any())


def _tilted_table(law: Law, tilt: float, sampler: Sampler) -> Table | None:
    """Chances in proportion to P(b)·exp(tilt·b). None if the law's sampler will do."""
    # The tilt changes a little at every sweep, so the table of a rounded one is kept, and corrected.
    # It is rounded towards 0, so the correction only shrinks the tail and cannot overflow.
    mantissa, exponent = math.frexp(tilt)
    rounded = math.ldexp(math.trunc(tuning.TILT_GRID * mantissa) / tuning.TILT_GRID, exponent)
    table = _table(law, rounded)
    if table is None:
        return None
    counts, chances = table
    sampler.spend(costs.drawing_counts(len(counts)))
    if tilt:
        chances = chances * np.exp((tilt - rounded) * (counts - counts[0]))
    return Table(counts, chances)


@cached(tuning.KEPT_TABLES)
def _table(law: Law, tilt: float) -> Table | None:
    """The tilted law, on a window that is widened until it holds it. None if the law's sampler will do."""
    mean, width = tilted_mean(law, tilt), int(tuning.WINDOW_DEVIATIONS * _deviation(law, tilt))
    while width <= tuning.TABULATED_COUNTS or tilt:
        table, smooth = _invert(law, tilt, mean, width, min(width, tuning.TABULATED_COUNTS))
        if not smooth and width > tuning.MOST_TABULATED_COUNTS:
            break
        if not smooth:
            table, _ = _invert(law, tilt, mean, width, width)
        if _holds_the_law(table, mean, width):
            return table
        width *= 2
    if tilt:
        raise Unsupported(f"the law {law} is too wide and uneven to tabulate")
    return None


def _deviation(law: Law, tilt: float) -> float:
    """To a factor of 2, and at least 1. A normal law's transform falls to e^(−½) at the frequency 1/σ."""
    logs = law.cumulant(tilt + 1j * np.append(_OCTAVES, 0)).real
    fallen = logs[1:-1] < logs[-1] - 1 / 2
    return float(1 / _OCTAVES[np.argmax(np.append(fallen, True))])


def _holds_the_law(table: Table, mean: float, width: int) -> bool:
    """Mass outside the window wraps into it, and moves the mean."""
    if len(table.counts) and width <= tuning.TABULATED_COUNTS:
        allowed = tuning.EXACT_TABLE_MEAN * mean + tuning.LEAST_VALUE
    else:
        allowed = tuning.COARSE_TABLE_MEAN * width
    widest = tuning.WIDEST_WINDOW * (mean + tuning.TABULATED_COUNTS)
    return bool(abs((table.counts * table.chances).sum() - mean) <= allowed or width > widest)


def _invert(law: Law, tilt: float, mean: float, width: int, points: int) -> tuple[Table, bool]:
    """The law on `points` counts across a window, and whether it is smooth enough for so few."""
    spacing = width // points
    start = math.floor(mean - width / 4)  # a law's longer tail is on the right
    start = start if spacing > 1 else max(start, 0)
    angles = 2 * np.pi * np.arange(points // 2 + 1) / width
    logs = law.cumulant(tilt + 1j * angles)
    logs = logs - logs[0] - 1j * angles * start
    smooth = spacing == 1 or logs[points // 4 :].real.max() < tuning.SMOOTH_TABLE
    if spacing > 1:
        logs -= (tuning.TABLE_BLUR * spacing * angles) ** 2 / 2
    # The transform less 1 keeps the digits of a law that is nearly always 0.
    chances = np.fft.irfft(np.expm1(logs).conj(), points)
    noise = tuning.FOURIER_NOISE * abs(chances[0])
    chances[0] += 1
    kept = np.flatnonzero(chances > noise)
    return Table(np.maximum(start + spacing * kept, 0), chances[kept]), bool(smooth)
