"""Fixed points through factors, and with unequal degrees, beside population dynamics in C."""

import random
import statistics
from collections.abc import Callable, Iterator

import numpy as np
from harness import Target, baseline, report, timed

import chanalg

STAND_IN = 0.42, 7  # the λ and the degree at which the baseline is timed, since it has no factors
GOALS = {2: (1e-8, 100), 3: (1e-6, 5)}  # by q: the error in C, and how many times faster than B

Model = Callable[[float], str]  # from a factor near 1 on some parameter, so that no call repeats another


def table(q: int, arity: int, agreeing: float, by_count: bool = False) -> str:
    """`agreeing` where all the variables agree. Other entries are random, or follow the count of ones."""
    values = np.indices((q,) * arity)
    ones, drawn = values.sum(axis=0), np.random.default_rng(0).integers(8, 13, (q,) * arity)
    entries = 8 + np.minimum(ones, arity - ones) if by_count else drawn
    return f"Factor({np.where(np.ptp(values, axis=0), entries, round(agreeing, 4)).tolist()})"


MODELS: list[tuple[str, int, Model]] = [
    ("HyperPotts(3, 0.2), Pois(16)", 2, lambda x: f"BP(HyperPotts(3, {0.2 * x}), Pois(16))"),
    ("HyperPotts(4, −0.1), Pois(45)", 2, lambda x: f"BP(HyperPotts(4, {-0.1 * x}), Pois(45))"),
    ("HyperPotts(6, 0.2), Pois(8)", 2, lambda x: f"BP(HyperPotts(6, {0.2 * x}), Pois(8))"),
    ("NAE(5), Pois(55)", 2, lambda x: f"BP(NAE(5), Pois({55 * x}))"),
    ("NAE(6), Pois(130)", 2, lambda x: f"BP(NAE(6), Pois({130 * x}))"),
    ("XOR(3), Pois(2), BSC(0.2)", 2, lambda x: f"BP(XOR(3), Pois({2 * x}), BSC(0.2))"),
    ("a random table of 4 variables", 2, lambda x: f"BP({table(2, 4, 25 * x)}, Pois(40), BSC(0.4))"),
    ("HyperPotts(3, 0.3), Pois(8)", 3, lambda x: f"BP(HyperPotts(3, {0.3 * x}), Pois(8))"),
    ("NAE(3), Pois(28)", 3, lambda x: f"BP(NAE(3), Pois({28 * x}))"),
    ("a random table of 3 variables", 3, lambda x: f"BP({table(3, 3, 35 * x)}, Pois(15))"),
    ("a table of 6 variables, by count", 2, lambda x: f"BP({table(2, 6, 40 * x, True)}, Pois(50))"),
    ("a random table of 5 variables", 2, lambda x: f"BP({table(2, 5, 25 * x)}, Pois(90), BSC(0.4))"),
    ("a random table of 6 variables", 2, lambda x: f"BP({table(2, 6, 25 * x)}, Pois(250), BSC(0.4))"),
    ("XOR(3), Pois(2), Potts(0.6)", 3, lambda x: f"BP(XOR(3), Pois({2 * x}), Potts(0.6))"),
]


def fixed_point(name: str, q: int, model: Model, calls: int, prior: list[float] | None = None) -> Target:
    (tol, factor), rng = GOALS[q], random.Random(0)

    def capacity() -> chanalg.Number:
        return chanalg.evaluate(f"C(fix({model(round(rng.uniform(1, 1.01), 6))}))", q=q, tol=tol, prior=prior)

    capacity()
    runs = [timed(capacity) for _ in range(calls)]
    return Target(
        f"{name}, q={q}, C to {tol:g}",
        f"B/{factor}",
        statistics.median(seconds for _, seconds in runs),
        baseline(q, *STAND_IN).seconds / factor,
        note=f"± {max(number.error for number, _ in runs):.0e}",
        accurate=all(number.error <= tol for number, _ in runs),
    )


def targets() -> Iterator[Target]:
    yield fixed_point("unequal degrees", 2, lambda x: f"SBM([[{12 * x}, 2], [2, 5]])", 11, [0.3, 0.7])
    yield from (fixed_point(name, q, model, 11 if q == 2 else 3) for name, q, model in MODELS)


if __name__ == "__main__":
    report(targets())
