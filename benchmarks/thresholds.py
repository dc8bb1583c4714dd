"""Reconstruction thresholds to a relative 1e-5."""

from collections.abc import Iterator

from harness import Target, baseline, report, timed

import chanalg

# q, the expression, its rough value, the baseline's model there, and how many B it may take
CASES = [
    (4, "threshold(d ↦ BP(-0.3, Pois(d)), 9, 12)", 10.9, (-0.3, 10.9, 1, True), 1),
    (4, "threshold(λ ↦ BP(λ, Pois(12)), -0.33, -0.2)", 0.29, (-0.29, 12, 1, True), 1),
    (5, "threshold(λ ↦ BP(λ, 3), 0.5, 0.6)", 0.58, (0.58, 3, 1, False), 5),
]


def targets() -> Iterator[Target]:
    for q, text, size, model, factor in CASES:
        found, seconds = timed(lambda: chanalg.evaluate(text, q=q, tol=1e-5 * size))  # noqa: B023
        allowed, note = factor * baseline(q, *model).seconds, f"{found.value:.7f} ± {found.error:.0e}"
        target = f"{factor} B" if factor > 1 else "B"
        yield Target(f"`{text}`, q={q}", target, seconds, allowed, "s", note, found.error <= 1e-5 * size)


if __name__ == "__main__":
    report(targets())
