"""The population engine beside population dynamics in C, to the baseline's own error and far beyond it."""

import statistics
from collections.abc import Iterator
from functools import partial

from harness import Target, baseline, report, timed

import chanalg

# q, λ, the mean number of children, the chance of erasure in the survey, and whether the number is Poisson
MODELS = [
    (6, 0.4, 7, 1, True),
    (8, 0.4, 7, 1, True),
    (8, 0.3, 4, 0.5, True),
    (16, 0.4, 6, 1, True),
    (32, 0.3, 10, 1, True),
    (8, 0.5, 12, 1, True),
    (6, -0.2, 19, 1, False),
    (9, -0.1, 20, 0.7, False),
    (24, 0.5, 8, 1, True),
]
PRECISE = [(16, 0.42, 7), (16, 0.4, 6), (32, 0.3, 10)]  # q, λ and the mean number of children
PRECISE_TOLERANCE = 2e-5


def precise_targets() -> Iterator[Target]:
    for q, lam, degree in PRECISE:
        reference = baseline(q, lam, degree, 1, True)
        text = f"C(fix(BP({lam}, Pois({degree}))))"
        found, seconds = timed(partial(chanalg.evaluate, text, q=q, tol=PRECISE_TOLERANCE))
        agrees = abs(found.value - reference.capacity) <= found.error + 4 * reference.standard_error
        yield Target(
            f"fixed point, q={q}, λ={lam}, Pois({degree}), C to {PRECISE_TOLERANCE:g}",
            "B/2",
            seconds,
            reference.seconds / 2,
            note=f"{found.value:.6f} ± {found.error:.1e}; in C, {reference.capacity:.4f}",
            accurate=found.error <= PRECISE_TOLERANCE and agrees,
        )


def targets() -> Iterator[Target]:
    for q, lam, degree, erasure, poisson in MODELS:
        law = f"Pois({degree})" if poisson else f"{degree} children"
        text = f"C(fix((M ∘ Potts(lam))^★{law if poisson else degree} ★ EC({erasure})))"
        reference = baseline(q, lam, degree, erasure, poisson)
        tolerance = 3 * reference.standard_error
        chanalg.evaluate(text, q=q, tol=tolerance, lam=lam + 0.01)
        runs = [
            timed(partial(chanalg.evaluate, text, q=q, tol=tolerance, lam=lam, seed=s)) for s in range(21)
        ]
        # The seed decides how soon a run is judged steady, so times spread by a factor of two.
        found, times = runs[0][0], sorted(seconds for _, seconds in runs)
        # The baseline has a bias of its own, of order 1/size, which its error leaves out.
        agrees = abs(found.value - reference.capacity) <= found.error + tolerance
        yield Target(
            f"fixed point, q={q}, λ={lam}, {law}, EC({erasure})",
            "B/50",
            statistics.median(times),
            reference.seconds / 50,
            note=f"{found.value:.5f} ± {found.error:.1e}; in C, {reference.capacity:.5f} ± {tolerance:.1e}; "
            f"{times[0]:.2f} to {times[-1]:.2f} s over {len(times)} seeds",
            accurate=found.error <= tolerance and agrees,
        )
    yield from precise_targets()


if __name__ == "__main__":
    report(targets())
