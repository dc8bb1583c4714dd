"""Are the reported errors true? Seeded random expressions, each against another engine or a much finer run.

python benchmarks/calibration.py [COUNT [FIRST_SEED]]
"""

import math
import random
import statistics
import sys
from collections.abc import Iterator
from typing import NamedTuple

from harness import Target, report

import chanalg

MEASURES = ("C", "chi2", "Pe", "SKL")


class Case(NamedTuple):
    text: str
    q: int
    engine: str | None


class Outcome(NamedTuple):
    """`miss` is the distance from the reference; `beyond` is the part past the reference's own error."""

    case: Case
    error: float
    miss: float
    beyond: float


def strength(rng: random.Random, q: int) -> str:
    regime = rng.choices(["plain", "negative", "hard", "near one", "tiny"], [5, 3, 1, 1, 1])[0]
    if regime == "hard":
        return f"-1/{q - 1}" if q > 2 else "0.9"
    low, high = {
        "plain": (0.15, 0.85),
        "negative": (-0.95 / (q - 1), -0.3 / (q - 1)),
        "near one": (0.95, 0.999),
    }.get(regime, (1e-4, 0.02))
    return f"{rng.uniform(low, high):.4g}"


def offspring(rng: random.Random, mean: float) -> str:
    trials = math.ceil(2 * mean)
    laws = [f"Pois({mean:.7g})"] * 3 + [
        f"Binom({trials}, {mean / trials:.7g})",
        f"Geom({1 / (1 + mean):.7g})",
    ]
    return rng.choice([*laws, str(max(2, round(mean)))])


def distribution(rng: random.Random, size: int) -> str:
    counts = [rng.choice([0, 1, 2, 3, 5, 8]) for _ in range(size - 1)] + [rng.randint(1, 9)]
    return ", ".join(f"{count}/{sum(counts)}" for count in counts)


def leaf(rng: random.Random, q: int) -> str:
    if q <= 3 and rng.random() < 0.2:
        rows = [f"[{distribution(rng, 3)}]" for _ in range(q)]
        return rng.choice([f"Gaussian({rng.uniform(0.5, 3):.2f})", *[f"Matrix([{', '.join(rows)}])"] * 2])
    fsc = f"FSC({distribution(rng, q)})"
    return rng.choice([f"EC({rng.uniform(0.3, 0.999):.3f})", f"Potts({strength(rng, q)})", fsc])


def finite(rng: random.Random, q: int, depth: int) -> str:
    if depth == 0:
        return leaf(rng, q)
    one, other, weight = finite(rng, q, depth - 1), leaf(rng, q), rng.randint(1, 9) / 10
    return rng.choice(
        [
            f"({one} ★ {other})",
            f"({one} ∘ Potts({strength(rng, q)}))",
            f"({one})^★{rng.choice(['2', '3', 'Binom(3, 0.4)'])}",
            f"({weight}·{one} + {1 - weight:.1f}·{other})",
        ]
    )


def recursion(rng: random.Random, q: int) -> str:
    lam = strength(rng, q)
    numerator, _, denominator = lam.partition("/")
    squared = (float(numerator) / float(denominator or 1)) ** 2
    near_threshold = 1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-3, -1.3)
    ratio = near_threshold if rng.random() < 0.15 and q < 4 else math.exp(rng.uniform(-1, 2.5))
    edge = f"(M ∘ Potts({lam}))"
    if rng.random() < 0.15:
        edge = f"(0.7·{edge} + 0.3·((M ★ M) ∘ Potts({lam} * 0.5)))"
    survey = f" ★ {leaf(rng, q)}" if rng.random() < 0.5 else ""
    f = f"{edge}^★{offspring(rng, min(ratio / squared, 9e8))}{survey}"
    start = rng.choice(["Id", "Id", "Trivial" if survey else "Potts(0.05)"])
    return (
        f"iterate({f}, {rng.choice([2, 5, 40])}, start={start})"
        if rng.random() < 0.2
        else f"fix({f}, start={start})"
    )


def case(seed: int) -> Case:
    rng = random.Random(seed)
    q = rng.choices([2, 3, 4, 5, 6, 9], [6, 8, 4, 1, 0.6, 0.4])[0]
    recursive = rng.random() < 0.75
    channel = recursion(rng, q) if recursive else finite(rng, q, rng.randint(1, 3))
    engine = "population" if q > 5 or rng.random() < 0.25 else None if recursive else "lattice"
    symmetric = "Matrix" not in channel
    restriction = "^R" * (symmetric and q > 2 and rng.random() < 0.08)
    return Case(f"{rng.choice(MEASURES + ('Z',) * symmetric)}(({channel}){restriction})", q, engine)


def outcome(trial: Case) -> Outcome:
    """The reference is the best engine asked for a far smaller error, and with another seed."""
    found = chanalg.evaluate(trial.text, q=trial.q, engine=trial.engine)
    if math.isinf(found.value):
        return Outcome(trial, 0, 0, 0)
    sampled, kinked = found.method == "population", trial.text.startswith("Pe")
    finer = 3 if sampled and trial.q > 5 else 10 if sampled or kinked or trial.q > 3 else 300
    truth = chanalg.evaluate(trial.text, q=trial.q, tol=max(found.error / finer, 1e-13), seed=1, memory=1)
    miss = abs(found.value - truth.value)
    return Outcome(trial, found.error, miss, max(miss - truth.error, 0))


def outcomes(count: int, first: int = 0) -> Iterator[Outcome]:
    for seed in range(first, first + count):
        try:
            result = outcome(case(seed))
        except chanalg.ChanalgError as error:
            print(f"seed {seed}: no answer at q={case(seed).q}: {error}", file=sys.stderr, flush=True)
            continue
        if result.beyond > result.error:
            print(f"seed {seed}: {result}", file=sys.stderr, flush=True)
        yield result


def targets(count: int = 300, first: int = 0) -> Iterator[Target]:
    results = list(outcomes(count, first))
    inexact = [result for result in results if result.error and result.miss]
    note = f"{len(results)} of {count} expressions answered"
    outside = 100 * sum(result.beyond > result.error for result in results) / len(results)
    yield Target("calibration: truth outside the error", "1% of cases", outside, 1, "%", note)
    worst = max(result.beyond / result.error for result in inexact)
    yield Target("calibration: worst miss", "3 times the error", worst, 3, "×")
    median = statistics.median(result.error / result.miss for result in inexact)
    yield Target("calibration: median overstatement", "100 times", median, 100, "×")


if __name__ == "__main__":
    report(targets(*map(int, sys.argv[1:])))
