"""The clustering and condensation thresholds of colouring, for q = 6 to 10. It takes three minutes."""

from collections.abc import Iterator

from harness import Target, report
from transitions import colouring


def targets() -> Iterator[Target]:
    for q in range(6, 11):
        yield from colouring(q)


if __name__ == "__main__":
    report(targets())
