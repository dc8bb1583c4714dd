"""Numbers of looks: systematic samples of an offspring law, tilted or biased by size."""

import functools
import math

import numpy as np

from chanalg.distributions import Array
from chanalg.engines.population.sample import Sampler
from chanalg.errors import Unsupported
from chanalg.laws import Law

_TABLE = 1 << 13  # a law that is wider than this is not tabulated count by count
_LARGEST_TABLE = 1 << 22
_FREQUENCIES = 2.0 ** np.arange(-40, 1)


def tilted_mean(law: Law, tilt: float) -> float:
    """The mean under P(b)·exp(tilt·b), normalised: the cumulant's derivative, by a complex step."""
    if not tilt:
        return float(law.mean)
    return float(law.cumulant(np.array([tilt + 1e-18j]))[0].imag) * 1e18


def draw_counts(law: Law, tilt: float, sampler: Sampler, count: int, by_size: bool = False) -> Array:
    """Draws in proportion to P(b)·exp(tilt·b), and to b as well if `by_size`."""
    if law.maximum == law.mean:
        return np.full(count, law.maximum)
    # The tilt changes a little at every sweep, so the table of a rounded one is kept, and corrected.
    mantissa, exponent = math.frexp(tilt)
    rounded = math.ldexp(round(256 * mantissa) / 256, exponent)
    table = _table(law, rounded)
    if table is None:
        return (law.excess() if by_size else law).sample(sampler.generator, count).astype(np.int64) + by_size
    counts, chances = table
    sampler.spend(10 * len(counts))
    if tilt:
        chances = chances * np.exp((tilt - rounded) * (counts - counts[0]))
    return counts[sampler.choose(chances * counts if by_size else chances, count)]


@functools.lru_cache(maxsize=32)
def _table(law: Law, tilt: float) -> tuple[Array, Array] | None:
    """Counts and their chances, by Fourier inversion. None for a wide law whose own sampler will do."""
    mean = tilted_mean(law, tilt)
    decay = law.cumulant(tilt + 1j * np.append(_FREQUENCIES, 0)).real
    deviation = 1 / _FREQUENCIES[np.argmax(np.append(decay[1:-1] < decay[-1] - 0.5, True))]
    width = int(32 * deviation)
    while width <= _TABLE or tilt:
        counts, chances, exact = _invert(law, tilt, mean, width, min(width, _TABLE))
        if not exact and width > _LARGEST_TABLE:
            break
        if not exact:
            counts, chances, _ = _invert(law, tilt, mean, width, width)
        # Mass outside the window wraps into it, and moves the mean.
        allowed = 1e-9 * mean + 1e-300 if len(counts) and width <= _TABLE else 1e-5 * width
        if abs((counts * chances).sum() - mean) <= allowed or width > 1e3 * (mean + _TABLE):
            return counts, chances
        width *= 2
    if tilt:
        raise Unsupported(f"the law {law} is too wide and uneven to tabulate")
    return None


def _invert(law: Law, tilt: float, mean: float, width: int, points: int) -> tuple[Array, Array, bool]:
    """The law on `points` counts across a window, and whether it is smooth enough for so few."""
    stride = width // points
    start = math.floor(mean - width / 4)
    start = start if stride > 1 else max(start, 0)
    angles = 2 * np.pi * np.arange(points // 2 + 1) / width
    logs = law.cumulant(tilt + 1j * angles)
    logs = logs - logs[0] - 1j * angles * start
    smooth = stride == 1 or logs[points // 4 :].real.max() < -3
    if stride > 1:
        logs -= (1.5 * stride * angles) ** 2 / 2  # a blur, against ringing
    # The transform less 1 keeps the digits of a law that is nearly always 0.
    chances = np.fft.irfft(np.expm1(logs).conj(), points)
    noise = 1e-14 * abs(chances[0])
    chances[0] += 1
    kept = np.flatnonzero(chances > noise)
    return np.maximum(start + stride * kept, 0), chances[kept], bool(smooth)
