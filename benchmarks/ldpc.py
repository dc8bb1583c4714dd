"""Richardson and Urbanke's LDPC thresholds for regular codes.

Each is checked by a separate density evolution on a grid of log-likelihood ratios, which shares no code with
chanalg: it must decode 2e-4 below the threshold that was found, and stall 2e-4 above it.
"""

import functools
from collections.abc import Iterator

import numpy as np
from harness import Target, baseline, report, timed
from scipy import signal, sparse, special

import chanalg

MARGIN = 2e-4
STEP, HALF = 0.02, 900  # the grid runs from −18 to 18
GRID = STEP * np.arange(-HALF, HALF + 1)
CHANNELS = {"BSC": "BSC(x)", "erasure": "EC(x)", "AWGN": "AWGN(x)"}
CASES = [  # channel, degrees, the range searched, the published threshold
    ("BSC", 3, 6, 0.05, 0.12, 0.0841),
    ("BSC", 4, 8, 0.05, 0.12, 0.0768),
    ("BSC", 3, 4, 0.1, 0.2, 0.1670),
    ("erasure", 3, 6, 0.3, 0.5, 0.42944),
    ("AWGN", 3, 6, 0.7, 1.0, 0.8808),
]


def deposit(ratios: np.ndarray) -> sparse.csr_array:
    """The matrix that splits each log-ratio between its two neighbours on the grid."""
    place = np.clip(ratios / STEP + HALF, 0, 2 * HALF - 1e-9)
    below, columns = place.astype(int), np.tile(np.arange(len(place)), 2)
    shares = np.concatenate([below + 1 - place, place - below])
    return sparse.csr_array((shares, (np.concatenate([below, below + 1]), columns)), (len(GRID), len(place)))


@functools.cache
def check_table() -> sparse.csr_array:
    """The tanh rule on the magnitudes of two log-ratios."""
    halves = np.tanh(GRID[HALF:] / 2)
    return deposit(2 * np.arctanh(np.outer(halves, halves).ravel()))[HALF:]


def check(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Signs multiply, so the even and the odd parts of the densities combine separately."""
    parts = []
    for sign in (1, -1):
        left, right = (d[HALF:] + sign * d[HALF::-1] * (GRID[HALF:] > 0) for d in (first, second))
        parts.append(check_table() @ np.outer(left, right).ravel())
    even, odd = parts
    return np.concatenate([(even - odd)[:0:-1] / 2, even[:1], (even + odd)[1:] / 2])


def decodes(channel: str, variable_degree: int, check_degree: int, noise: float) -> bool:
    if channel == "erasure":
        x = np.linspace(1e-3, 1, 10**5)
        return bool((noise * (1 - (1 - x) ** (check_degree - 1)) ** (variable_degree - 1) < x).all())
    if channel == "BSC":
        prior = deposit(np.log(1 / noise - 1) * np.array([1, -1])) @ np.array([1 - noise, noise])
    else:
        edges = np.concatenate([[-np.inf], GRID[1:] - STEP / 2, [np.inf]])
        prior = np.diff(special.ndtr((edges - 2 / noise**2) * noise / 2))
    message, doubt = prior, 1.0
    while True:
        squares = [message]
        while 2 ** len(squares) < check_degree:
            squares.append(check(squares[-1], squares[-1]))
        incoming = functools.reduce(check, [s for n, s in enumerate(squares) if (check_degree - 1) >> n & 1])
        total = functools.reduce(signal.fftconvolve, [incoming] * (variable_degree - 1), prior)
        message = deposit(STEP * (np.arange(len(total)) - len(total) // 2)) @ total / total.sum()
        previous, doubt = doubt, message @ special.expit(-GRID)
        if doubt < 1e-3 or previous - doubt < 1e-7:
            return doubt < 1e-3


def targets() -> Iterator[Target]:
    allowed = baseline(2, 0.3, 4, 0.5).seconds / 2
    chanalg.evaluate("decoding_threshold(x ↦ LDPC(3, 5, BSC(x)), 0, 0.5)")
    for channel, *degrees, low, high, published in CASES:
        f = f"LDPC({degrees[0]}, {degrees[1]}, {CHANNELS[channel]})"
        text = f"decoding_threshold(x ↦ {f}, {low}, {high})"
        found, seconds = timed(functools.partial(chanalg.evaluate, text, q=2, tol=5e-5))
        below, above = (decodes(channel, *degrees, found.value + shift) for shift in (-MARGIN, MARGIN))
        note = f"{found.value:.6f} ± {found.error:.0e}; published {published}"
        work = f"LDPC threshold, ({degrees[0]}, {degrees[1]}), {channel}"
        yield Target(work, "B/2", seconds, allowed, note=note, accurate=below and not above)


if __name__ == "__main__":
    report(targets())
