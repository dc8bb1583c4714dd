"""The transitions of colouring at q = 9 and 10, which only the population engine reaches."""

from collections.abc import Iterator
from functools import partial

from harness import Target, baseline, report, timed

import chanalg

COLOURING = {9: (30, 45), 10: (36, 54)}  # q, and a range of degrees that holds both transitions
COLOURING_SHARE = 1e-4  # the relative error


def targets() -> Iterator[Target]:
    """These take minutes. B is that of the model halfway through the range."""
    for q, (low, high) in COLOURING.items():
        allowed = 10 * baseline(q, -1 / (q - 1), (low + high) / 2, 1, True).seconds
        for name in ("threshold", "condensation"):
            text = f"{name}(d ↦ BP(-1/{q - 1}, Pois(d)), {low}, {high})"
            found, seconds = timed(partial(chanalg.evaluate, text, q=q, tol=COLOURING_SHARE * low))
            note, accurate = (
                f"{found.value:.4f} ± {found.error:.1e}",
                found.error <= COLOURING_SHARE * found.value,
            )
            yield Target(
                f"`{name}` of colouring, q={q}", "10 B", seconds, allowed, note=note, accurate=accurate
            )


if __name__ == "__main__":
    report(targets())
