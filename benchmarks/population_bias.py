"""The bias of one sampled step, against exact atoms: the source of the fitted constants in the population
engine's tuning.py. It prints size × bias, in the units of each constant, with two standard errors."""

import math
from fractions import Fraction

import numpy as np

import chanalg
from chanalg.api import Count, Evaluator, build
from chanalg.engines.population.algebra import PopulationAlgebra
from chanalg.engines.population.levels import level_of
from chanalg.engines.population.workers import Workers

STEPS = [
    (2, "0.99", 2),
    (3, "0.9", 3),
    (3, "0.9999", 2),
    (4, "0.5", 3),
    (4, "-1/3", 5),
    (6, "0.6", 2),
]  # q, λ, looks
SIZES = (640, 2560, 10240)
SAMPLES = 400_000


def biases(q: int, strength: str, looks: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Of C over its distance from Trivial or Id, and of the next step's level; and their standard errors."""
    kernel, f = build.potts(q, Fraction(strength)), f"BP({strength}, {looks})"
    channel = build.power(build.compose(build.power(kernel, Count(looks)), kernel), Count(looks))
    capacity = chanalg.evaluate(f"C(iterate({f}, 2))", q=q, engine="atoms").value
    level = math.log(
        -math.log(chanalg.evaluate(f"Z(iterate({f}, 2) ∘ Potts({strength}))", q=q, engine="atoms").value)
    )

    algebra = PopulationAlgebra(
        Workers(0, 1).sampler(size, math.inf), Evaluator().request(channel, ["C"]).measures
    )
    samples = (algebra.run(channel) for _ in range(SAMPLES // size))
    found = [
        (algebra.average(value)[0], level_of(algebra.compose(value, kernel.kernel))) for value in samples
    ]
    scaled = size * (np.array(found) - (capacity, level)) / (min(capacity, math.log(q) - capacity), 1)
    return scaled.mean(axis=0), scaled.std(axis=0) / math.sqrt(len(found))


if __name__ == "__main__":
    print("| q | λ | looks | size | MISSED_SMOOTH | STEP_BIAS |\n|---|---|---|---|---|---|")
    for step in STEPS:
        for size in SIZES:
            cells = (
                f"{mean:.3f} ± {2 * error:.3f}" for mean, error in zip(*biases(*step, size), strict=True)
            )
            print("|", " | ".join(map(str, (*step, size, *cells))), "|", flush=True)
