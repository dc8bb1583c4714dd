"""Systems of binary channels on the lattice: the cost of each member, as their number grows."""

import random
import statistics
from collections.abc import Callable, Iterator, Sequence

from harness import Target, baseline, report, timed

import chanalg

TOLERANCE, FACTOR = 1e-8, 300
Looks = Callable[[int, int, random.Random], Sequence[int]]  # the sources of one member


def sparse(member: int, size: int, rng: random.Random) -> list[int]:
    return [(member + 1) % size, rng.randrange(size), rng.randrange(size)]


def two_sides(member: int, size: int, rng: random.Random) -> list[int]:
    return [(member + 1) % size, (member + 2 * rng.randrange(size) + 1) % size]


def chain(member: int, size: int, rng: random.Random) -> list[int]:
    return [source for source in (member - 1, member, member + 1) if 0 <= source < size]


def capacities(looks: Looks, size: int, rng: random.Random) -> list[chanalg.Number]:
    """C of every member. Each has Pois(5) children in all, and a λ that no other call has."""

    def body(member: int) -> str:
        sources, strength = looks(member, size, rng), 0.6 + rng.uniform(-0.02, 0.02)
        return " ★ ".join(f"(X{j} ∘ Potts({strength:.6f}))^★Pois(5/{len(sources)})" for j in sources)

    variables, bodies = (", ".join(map(part, range(size))) for part in ("X{}".format, body))
    lines = [f"S = fix(({variables}) ↦ ({bodies}))", *(f"C(S[{member}])" for member in range(size))]
    session = chanalg.Session(chanalg.Settings(tol=TOLERANCE), q=2)
    return [number for _, number in session.run("\n".join(lines))]


def row(name: str, looks: Looks, size: int) -> Target:
    rng = random.Random(size)
    capacities(looks, 2, rng)
    runs = [timed(lambda: capacities(looks, size, rng)) for _ in range(9 if size < 100 else 1)]
    seconds = statistics.median(seconds for _, seconds in runs)
    return Target(
        f"a system of {size} binary channels, {name}, each C to {TOLERANCE:g}",
        f"n·B/{FACTOR}",
        seconds,
        size * baseline(2, 0.6, 5).seconds / FACTOR,
        note=f"{1000 * seconds / size:.1f} ms a member",
        accurate=all(number.error <= TOLERANCE for numbers, _ in runs for number in numbers),
    )


def targets() -> Iterator[Target]:
    yield row("two sides", two_sides, 2)
    yield row("two sides", two_sides, 30)
    yield row("a chain", chain, 100)
    yield row("three sources each", sparse, 10)
    yield row("three sources each", sparse, 300)


if __name__ == "__main__":
    report(targets())
