"""Irregular and coupled LDPC thresholds, and polar codes. Those of 2²⁰ positions take about a minute."""

import functools
from collections.abc import Iterator

from harness import Target, baseline, report, timed

import chanalg

DEGREE_11 = (
    "LDPC(EdgeDegrees([[2, 0.23882], [3, 0.29515], [4, 0.03261], [11, 0.43342]]), "
    "EdgeDegrees([[7, 0.43011], [8, 0.56989]]), AWGN({}))"
)


def stalls(code: str) -> bool:
    """By plain iteration on the lattice, which shares no numerics with `decoding_threshold`."""
    return chanalg.evaluate(f"H(fix({code}, start=Trivial))", engine="lattice", tol=1e-4).value > 1e-3


def thresholds(seconds_of_b: float) -> Iterator[Target]:
    chanalg.evaluate("decoding_threshold(σ ↦ LDPC(3, 5, AWGN(σ)), 0.5, 1.2)")
    text = f"decoding_threshold(σ ↦ {DEGREE_11.format('σ')}, 0.8, 1)"
    found, seconds = timed(functools.partial(chanalg.evaluate, text, tol=1e-5))
    below, above = (stalls(DEGREE_11.format(found.value + shift)) for shift in (-2e-5, 2e-5))
    accurate = found.error <= 1e-5 and above and not below
    work = "irregular LDPC threshold, degree 11, AWGN, to 1e-5"
    yield Target(work, "B/8", seconds, seconds_of_b / 8, note=found.text, accurate=accurate)

    text = "decoding_threshold(σ ↦ Coupled(3, 6, 16, AWGN(σ)), 0.8, 1.1)"
    found, seconds = timed(functools.partial(chanalg.evaluate, text, tol=1e-4))
    work = "coupled (3, 6) chain of 16, AWGN, to 1e-4"
    yield Target(work, "10 B", seconds, 10 * seconds_of_b, note=found.text, accurate=found.error <= 1e-4)


def polar_codes(seconds_of_b: float) -> Iterator[Target]:
    chanalg.evaluate("polar(BSC(0.1), 256)", bounds=True)
    table, seconds = timed(functools.partial(chanalg.evaluate, "polar(BSC(0.11), 256)", bounds=True))
    lower, upper = table["C"].lower.mean(), table["C"].upper.mean()
    accurate = lower <= chanalg.evaluate("C(BSC(0.11))").value <= upper <= lower + 1e-4
    work = "`polar`, BSC(0.11), n = 256, both bounds, mean C within 1e-4"
    yield Target(
        work, "B/100", seconds, seconds_of_b / 100, note=f"within {upper - lower:.0e}", accurate=accurate
    )

    text = "union_bound(polar(BSC(0.11), 2^20), 445340)"
    bound, seconds = timed(functools.partial(chanalg.evaluate, text, bounds=True))
    work, note = (
        "`polar`, n = 2²⁰, the least 445,340 `Pe` within 10%",
        f"{bound.lower:.3e} to {bound.upper:.3e}",
    )
    yield Target(
        work, "20 B", seconds, 20 * seconds_of_b, note=note, accurate=bound.upper <= 1.1 * bound.lower
    )


def targets() -> Iterator[Target]:
    seconds_of_b = baseline(2, 0.42, 7).seconds
    yield from thresholds(seconds_of_b)
    yield from polar_codes(seconds_of_b)


if __name__ == "__main__":
    report(targets())
