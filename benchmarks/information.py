"""The block model's mutual information against the baseline B, and condensation against published values."""

from collections.abc import Iterator

from harness import Target, baseline, report, timed

import chanalg

INFORMATION = 0.81754484473  # at q = 3, λ = 0.5, d = 8, from a separate lattice computation
CONDENSATION = {4: (8.46, 8, 9), 5: (13.23, 12, 15)}  # colouring: the published degree, and a range around it


def targets() -> Iterator[Target]:
    chanalg.evaluate("sbm_information(0.45, 7)", q=3, tol=1e-4)
    number, seconds = timed(lambda: chanalg.evaluate("sbm_information(0.5, 8)", q=3, tol=1e-7))
    accurate = number.error <= 1e-7 and abs(number.value - INFORMATION) <= number.error + 1e-8
    allowed, note = baseline(3, 0.5, 8).seconds / 5, f"± {number.error:.1g}"
    yield Target("sbm_information, q=3, to 1e-7", "B/5", seconds, allowed, note=note, accurate=accurate)
    for q, (published, low, high) in CONDENSATION.items():
        text = f"condensation(d ↦ BP(-1/{q - 1}, Pois(d)), {low}, {high})"
        number, seconds = timed(lambda text=text, q=q: chanalg.evaluate(text, q=q))
        note = f"{number.value:.4f} ± {number.error:.1g} in {seconds:.1f} s"
        miss, allowed = abs(number.value - published), 0.005 + number.error
        yield Target(f"condensation of colouring, q={q}", f"d = {published}", miss, allowed, "in d", note)


if __name__ == "__main__":
    report(targets())
