"""The transitions of not-all-equal clauses and of colouring. Those past q = 5 are in colouring.py."""

from collections.abc import Iterator

from harness import Target, baseline, report, timed

import chanalg

# q: about where colouring clusters, and where it condenses
COLOURING = {
    5: (12.8, 13.2),
    6: (17.6, 18.4),
    7: (22.7, 24.0),
    8: (27.9, 29.9),
    9: (33.4, 36.0),
    10: (39.0, 42.5),
}


def colouring(q: int) -> Iterator[Target]:
    """The baseline cannot run a hard constraint, so B is that of λ = 0.42 and Pois(7)."""
    for name, degree, divisor in zip(("threshold", "condensation"), COLOURING[q], (4, 2), strict=True):
        text = f"{name}(d ↦ BP(-1/{q - 1}, Pois(d)), {round(0.85 * degree)}, {round(1.15 * degree)})"
        tolerance, target, share = (
            (1e-4, f"B/{divisor}", 1 / divisor) if q == 5 else (1e-4 * degree, "10 B", 10)
        )
        found, seconds = timed(lambda: chanalg.evaluate(text, q=q, tol=tolerance))  # noqa: B023
        allowed, note = (
            share * baseline(q, 0.42, 7).seconds,
            f"{found.value:.5f} ± {found.error:.0e}",
        )
        yield Target(
            f"`{name}` of colouring, q={q}", target, seconds, allowed, "s", note, found.error <= tolerance
        )


def targets() -> Iterator[Target]:
    chanalg.evaluate("transitions(d ↦ BP(NAE(4), Pois(d)), 15, 20)", q=2, tol=1e-2)
    text = "transitions(d ↦ BP(NAE(5), Pois(d)), 40, 70)"
    table, seconds = timed(lambda: chanalg.evaluate(text, q=2, tol=4e-4))
    accurate = len(table.rows) == 4 and all(x.error <= 1e-5 * x.value for x in table["d"])
    note = ", ".join(f"{x.value:.4f}" for x in table["d"])
    yield Target(f"`{text}`", "B/2", seconds, baseline(2, 0.42, 7).seconds / 2, "s", note, accurate)
    yield from colouring(5)


if __name__ == "__main__":
    report(targets())
