"""The population engine: its speed against population dynamics in C, and how often its error holds the truth.

python benchmarks/population.py               the table of targets
python benchmarks/population.py FIRST LAST    the calibration cases with these seeds, one a line
"""

import random
import statistics
import sys
from collections.abc import Iterator

from harness import Target, baseline, report, timed

import chanalg
from chanalg.errors import ComputeError

MODELS = [(6, 0.4, 7, 1), (8, 0.4, 7, 1), (8, 0.3, 4, 0.5), (16, 0.4, 6, 1), (32, 0.3, 10, 1)]
CASES = 300


def speed() -> Iterator[Target]:
    for q, lam, degree, erasure in MODELS:
        text = f"C(fix((M ∘ Potts(lam))^★Pois({degree}) ★ EC({erasure})))"
        reference = baseline(q, lam, degree, erasure)
        tolerance = 3 * reference.standard_error
        chanalg.evaluate(text, q=q, tol=tolerance, lam=lam + 0.01)
        found, seconds = timed(lambda: chanalg.evaluate(text, q=q, tol=tolerance, lam=lam))  # noqa: B023
        # The baseline has a bias of its own, of order 1/size, which its error leaves out.
        agrees = abs(found.value - reference.capacity) <= found.error + tolerance
        yield Target(
            f"fixed point, q={q}, λ={lam}, Pois({degree}), EC({erasure})",
            "B/50",
            seconds,
            reference.seconds / 50,
            note=f"{found.value:.5f} ± {found.error:.1e}; in C, {reference.capacity:.5f} ± {tolerance:.1e}",
            accurate=found.error <= tolerance and agrees,
        )


def random_case(seed: int) -> tuple[str, int]:
    """An expression that a deterministic engine can also evaluate, and its q."""
    draw = random.Random(seed)
    q = draw.choice([2, 3, 3, 3, 4])
    lam = round(draw.uniform(0.15, 0.8) if draw.random() < 0.7 else -draw.uniform(0.5, 1) / (q - 1), 3)
    lam = draw.choice([lam] * 5 + [0.01, 1e-4, 0.97, -1 / max(q - 1, 2)])
    edge = f"Potts({lam})" if lam != -1 / (q - 1) else "Coloring"
    signal = draw.choice(
        [draw.uniform(0.3, 1), draw.uniform(0.97, 1.1), draw.uniform(1, 3), draw.uniform(3, 12)]
    )
    mean = round(signal / lam**2, 3)
    count = max(2, round(mean))
    law = draw.choice([f"Pois({mean})"] * 3 + [count, f"Geom(1/{1 + mean:.3f})", f"Binom({2 * count}, 0.5)"])
    survey = draw.choice(["Trivial"] * 2 + ["EC(0.5)", "EC(0.98)", "EC(0.9999)", "Potts(0.2)", "Gaussian(2)"])
    f = f"(M ∘ {edge})^★{law} ★ {survey}"
    rows = [[draw.randint(1, 9) for _ in range(3)] for _ in range(q)]
    matrix = "Matrix([" + ", ".join("[" + ", ".join(f"{x}/{sum(r)}" for x in r) + "]" for r in rows) + "])"
    measure = draw.choice(["C", "C", "chi2", "Pe", "Z", "SKL"])
    channel = draw.choice(
        [f"fix({f})"] * 5
        + [
            f"fix({f}, start=Potts(0.01))",
            f"iterate({f}, {draw.randint(2, 12)})",
            f"(fix({f}) ∘ Potts(0.5))^★3",
            f"fix(0.7*({f}) + 0.3*(M ∘ Potts(0.5))^★2)",
            f"fix({f})^R",
            f"{edge}^★{law} ★ {survey}",
            f"(({matrix} ★ Potts(0.2))^★2 ∘ Potts(0.8))^★{draw.randint(1, 3)}",
        ]
    )
    if "Matrix" in channel:
        return f"{measure.replace('Z', 'Pe')}({channel})", q
    return f"{measure}({channel})", q


def calibration_ratios(seeds: range, verbose: bool = False) -> Iterator[float]:
    """The true error over the reported one, for each case that both engines answer."""
    for seed in seeds:
        text, q = random_case(seed)
        try:
            truth = chanalg.evaluate(text, q=q)
            if truth.method == "population" or truth.value == float("inf"):
                continue
            found = chanalg.evaluate(text, q=q, engine="population", seed=seed, tol=1e-3)
        except ComputeError as refusal:
            if verbose:
                print(f"{seed} q={q} {text}: {refusal.message}", flush=True)
            continue
        ratio = abs(found.value - truth.value) / (found.error + truth.error)
        if verbose:
            print(
                f"{seed} {ratio:.2f} q={q} {text} {found.value:.9g} ± {found.error:.1e}, {truth}", flush=True
            )
        yield ratio


def calibration() -> Iterator[Target]:
    ratios = list(calibration_ratios(range(CASES * 6 // 5)))
    work, note = "population error against another engine", f"{len(ratios)} cases"
    yield Target(work, "outside in 1%", 100 * sum(r > 1 for r in ratios) / len(ratios), 1, "%", note)
    yield Target(work, "never 3 times outside", max(ratios), 3, "×", note)
    yield Target(work, "median overstatement under 100", 1 / statistics.median(ratios), 100, "×", note)


def targets() -> Iterator[Target]:
    yield from speed()
    yield from calibration()


if __name__ == "__main__":
    if sys.argv[1:]:
        list(calibration_ratios(range(*map(int, sys.argv[1:])), verbose=True))
    else:
        report(targets())
