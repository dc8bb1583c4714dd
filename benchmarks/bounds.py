"""Two-sided bounds beside the C baseline and dp-accounting. Run `pip install dp-accounting` for the peer."""

import importlib.util
import sys
from collections.abc import Iterator

import numpy as np
from harness import Target, baseline, peak_gibibytes, report, timed

import chanalg

ATOMS, LOOKS, INTERVAL = 1000, 1000, 1e-4  # the last is dp-accounting's default step


def fixed_point() -> Target:
    found, seconds = timed(lambda: chanalg.evaluate("C(fix(BP(0.5, Pois(5))))", q=3, bounds=True, tol=2e-4))
    width = found.upper - found.lower
    accurate = width <= 2e-4 and found.lower <= 0.28484737003 <= found.upper
    allowed = baseline(3, 0.5, 5).seconds
    return Target(
        "both bounds on C, q=3, width 2e-4", "B", seconds, allowed, "s", f"width {width:.2e}", accurate
    )


def hundred_steps() -> Target:
    """Shmalo (2026) bounds this by 0.19186 in exact arithmetic, in about two hours. The truth is 0.12306."""
    found, seconds = timed(lambda: chanalg.evaluate("chi2(iterate(BP(0.707107, 2), 100))", q=4, bounds=True))
    accurate = found.lower <= 0.12306192 <= found.upper <= 0.14
    allowed = 2 * baseline(4, 0.707107, 2, poisson=False).seconds
    note = f"{found.lower:.5f} to {found.upper:.5f}"
    return Target("χ² after 100 steps, q=4, under 0.14", "2 B", seconds, allowed, "s", note, accurate)


def binary_channel(seed: int) -> np.ndarray:
    """A mixture of ATOMS binary symmetric channels, of which LOOKS looks err about once in a thousand."""
    generator = np.random.default_rng(seed)
    weights, strengths = generator.dirichlet(np.full(ATOMS, 3)), generator.uniform(0, 0.17, ATOMS)
    row = np.append(weights * (1 + strengths), weights * (1 - strengths)) / 2
    return np.array([row, np.roll(row, ATOMS)])


def peer_bounds(channel: np.ndarray) -> list[float]:
    """Pe = (1 − δ(0))/2, from the pessimistic and the optimistic privacy loss distribution."""
    from dp_accounting.pld.privacy_loss_distribution import from_two_probability_mass_functions as build

    rows = [dict(enumerate(np.log(row))) for row in channel]
    sides = [build(*rows, pessimistic, INTERVAL).self_compose(LOOKS) for pessimistic in (True, False)]
    return [(1 - side.get_delta_for_epsilon(0)) / 2 for side in sides]


def connect_the_dots(channel: np.ndarray) -> float:
    """The peer's tighter lower bound on Pe. It has no matching upper bound."""
    from dp_accounting.pld.pld_pmf import create_pmf_pessimistic_connect_dots_fixed_gap as build

    last = int(np.log(channel[0] / channel[1]).max() / INTERVAL) + 1
    ratios = np.exp(INTERVAL * np.arange(-last, last + 1))
    deltas = np.maximum(channel[0] - ratios[:, None] * channel[1], 0).sum(axis=1)
    return (1 - build(INTERVAL, -last, last, deltas).self_compose(LOOKS, 1e-15).get_delta_for_epsilon(0)) / 2


def composition() -> Target:
    peer_bounds(binary_channel(0))  # load the peer
    channel = binary_channel(1)
    (low, high), allowed = timed(lambda: peer_bounds(channel))
    dots, dots_seconds = timed(lambda: connect_the_dots(channel))
    goal = (high - low) / 100
    expression = chanalg.Pe(chanalg.Matrix(channel) ** LOOKS)
    found, seconds = timed(lambda: chanalg.evaluate(expression, bounds=True, tol=goal))
    width = found.upper - found.lower
    note = (
        f"gap {width:.1e} against {high - low:.1e}; connect-the-dots gives one side, "
        f"{abs(found.value - dots):.1e} from the estimate, in {dots_seconds:.2f} s"
    )
    work = f"Pe of {LOOKS:,} looks at {ATOMS:,} atoms, q=2, a gap 100 times narrower"
    accurate = width <= goal and low <= found.lower <= found.upper <= high
    return Target(work, "dp-accounting", seconds, allowed, "s", note, accurate)


def targets() -> Iterator[Target]:
    for q in (2, 3):  # load the engines
        chanalg.evaluate("Pe(fix(BP(0.7, Pois(4))))", q=q, bounds=True, tol=1e-2)
    yield fixed_point()
    yield hundred_steps()
    if importlib.util.find_spec("dp_accounting"):
        yield composition()
    else:
        print("The composition target is skipped: dp-accounting is not installed.", file=sys.stderr)
    yield Target("peak memory of the process, bounds included", "2 GiB", peak_gibibytes(), 2, "GiB")


if __name__ == "__main__":
    report(targets())
