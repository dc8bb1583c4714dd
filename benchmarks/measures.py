"""The weaker orders beside dit, W2 of two long lists, and calculus. Run `pip install dit` for the peer."""

import importlib.util
import statistics
from collections.abc import Iterator

import numpy as np
from harness import Target, baseline, report, timed

import chanalg

DIT_SECONDS = 0.2  # the least that dit 2.3 took on such matrices; it stands in where dit is not installed
SPEED_UP, REPEATS = 10, 9
LIMIT = "C(fix(BP(0.6, Pois(d))))"


def pairs(q: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Random channels, the second with enough noise that the order holds about half the time."""
    generator = np.random.default_rng(q)
    for _ in range(REPEATS + 1):
        better, worse = generator.dirichlet(np.full(q + 1, 0.5), (2, q))
        yield better, 0.4 * worse + 0.6 / (q + 1)


def orders(q: int) -> Iterator[Target]:
    """Each time is a median. The first pair only loads the code."""
    seconds = DIT_SECONDS
    if importlib.util.find_spec("dit"):
        from dit.channelorder import is_less_noisy

        seconds = statistics.median([timed(lambda p=pair: is_less_noisy(*p))[1] for pair in pairs(q)][1:])
    for name in ("less_noisy(A, B)", "more_capable(A, B)", "contraction(A)"):
        text = f"A = Matrix(a); B = Matrix(b); {name}"
        runs = [timed(lambda t=text, a=a, b=b: chanalg.evaluate(t, a=a, b=b)) for a, b in pairs(q)][1:]
        answered = all(found.value is not None and getattr(found, "error", 0) < 2e-8 for found, _ in runs)
        ours, note = statistics.median(time for _, time in runs), f"dit's less noisy: {seconds:.2f} s"
        yield Target(
            f"`{name}`, {q} × {q + 1}", "dit / 10", ours, seconds / SPEED_UP, note=note, accurate=answered
        )


def targets() -> Iterator[Target]:
    for q in (2, 3):
        yield from orders(q)
    found, seconds = timed(lambda: chanalg.evaluate("W2(Potts(0.5)^★Pois(5), Potts(0.4)^★Pois(8))", q=4))
    yield Target(
        "`W2` of two Poisson powers, q=4", "3 s", seconds, 3, note=found.text, accurate=found.error < 5e-5
    )
    allowed = baseline(2, 0.6, 5).seconds
    chanalg.evaluate(LIMIT, q=2, d=4.5)
    for name, text in {
        "derivative": f"{LIMIT}, 5",
        "solve": f"{LIMIT} - 0.5, 3, 9",
        "maximize": f"{LIMIT}/d, 1, 9",
        "integral": f"{LIMIT}, 1, 9",
    }.items():
        found, seconds = timed(lambda t=f"{name}(d ↦ {text})": chanalg.evaluate(t, q=2))
        yield Target(
            f"`{name}` of a limit, q=2", "B", seconds, allowed, note=found.text, accurate=found.error < 1e-7
        )


if __name__ == "__main__":
    report(targets())
