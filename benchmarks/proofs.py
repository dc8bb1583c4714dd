"""Proved enclosures, and a proof of uniqueness, beside the C baseline."""

from collections.abc import Iterator

from harness import Target, baseline, report, timed

import chanalg

# q, λ, d, the width, and the time allowed in units of B
ENCLOSURES = ((2, 0.6, 5, 1e-9, 1 / 2), (3, 0.5, 5, 1e-5, 5), (4, 0.45, 6, 1e-3, 20))


def enclosure(q: int, strength: float, degree: int, width: float, share: float) -> Target:
    text = f"C(fix(BP({strength}, Pois({degree}))))"
    found, seconds = timed(lambda: chanalg.evaluate(text, q=q, bounds=True, tol=width))
    accurate = found.proved and found.upper - found.lower <= width
    allowed, note = share * baseline(q, strength, degree).seconds, f"width {found.upper - found.lower:.1e}"
    return Target(
        f"a proved enclosure of C, q={q}, to {width:g}", f"{share:g} B", seconds, allowed, "s", note, accurate
    )


def targets() -> Iterator[Target]:
    chanalg.prove("stable(BP(0.7, Pois(4)))", 2)  # load the checker
    for row in ENCLOSURES:
        yield enclosure(*row)
    allowed = 20 * baseline(3, 0.5, 5).seconds
    proof, seconds = timed(lambda: chanalg.prove("stable(BP(1/2, Pois(5)))", 3))
    yield Target("a proof of uniqueness at one point, q=3", "20 B", seconds, allowed)
    yield Target("verifying it", "20 B", timed(lambda: chanalg.verify(proof))[1], allowed)


if __name__ == "__main__":
    report(targets())
