"""Every feature through Python, the REPL and the command line, ranked by its distance from a yardstick.

A case's yardstick is the target for the nearest kind of work at its q, times the limits that it must find.
A large case's is ten times a case of a tenth the size. Three times the yardstick is allowed.
"""

import contextlib
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fixed_points import PROGRAM, process_seconds
from harness import Target, baseline, report, timed

import chanalg

ALLOWANCE = 3
# The model whose B is used at each q, and how many times faster a fixed point must be.
BASELINES = {2: (0.6, 5, 1000), 3: (0.5, 5, 300), 4: (0.45, 6, 20), 5: (0.4, 7, 1), 8: (0.4, 7, 50)}
PE_TARGETS = {3: 1 / 20, 4: 1 / 5}  # in units of B
# A child's peak memory starts from its parent's, so this small process stands between.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Case(NamedTuple):
    """Each run appends fresh digits wherever `text` has a ?, so no call repeats another's parameters."""

    name: str
    text: str
    q: int = 3
    limits: int = 1
    baselines: float = 0  # the yardstick in units of B, where the work is no fixed point
    settings: tuple[tuple[str, str], ...] = ()


def asymmetric(q: int) -> str:
    """A kernel near Potts(0.55), with no symmetry."""
    rows = (
        np.full((q, q), 45) + 55 * q * np.eye(q, dtype=int) + np.random.default_rng(q).integers(0, 30, (q, q))
    )
    return f"Matrix({[[f'{entry}/{sum(row)}' for entry in row] for row in rows.tolist()]})".replace("'", "")


USUAL, SURVEYED = "BP(0.52?, Pois(5))", "BP(0.33?, Pois(5), EC(0.6))"
CLAUSES = (5, 55), (10, 3600)  # the arity, and a mean degree that reconstructs
# Each with the limits that it must find, which for calculus are its first samples.
MEASURES = [
    ("H", "H({})", 1),
    ("renyi", "renyi({}, 2)", 1),
    ("capacity", "capacity({})", 1),
    ("mean", "mean({}, π ↦ π[0]^2·π[1])", 1),
]
INFORMATION = "C(fix(BP(0.52?, Pois(d))))"
CALCULUS = [
    ("derivative", INFORMATION, "5", 17),
    ("solve", f"{INFORMATION} - 0.5", "3, 9", 17),
    ("maximize", f"{INFORMATION} - d/10", "3, 9", 17),
    ("integral", INFORMATION, "5, 9", 17),
]
CASES = [
    Case("a regular tree", "C(fix(BP(0.52?, 5)))"),
    Case("`Binom`", "C(fix(BP(0.52?, Binom(10, 0.5))))"),
    Case("`Geom`", "C(fix(BP(0.52?, Geom(1/6))))"),
    Case("`Offspring`", f"C(fix(BP(0.52?, Offspring([{', '.join(['1/12'] * 12)}]))))"),
    Case("`Excess`", "C(fix(BP(0.52?, Excess(Geom(1/4)))))"),
    Case("d = 5e8", "C(fix(BP(0.000052?, Pois(5e8))))"),
    Case("below the threshold", "C(fix(BP(0.33?, Pois(5))))"),
    Case("λ near 1", "C(fix(BP(0.991?, Pois(2))))"),
    *(
        Case("negative λ", f"C(fix(BP({lam}?, Pois({d}))))", q)
        for q, lam, d in [(3, -0.43, 8), (5, -0.21, 26)]
    ),
    *(Case("colouring", f"C(fix(BP(-1/{q - 1}, Pois({d}.0?))))", q) for q, d in [(3, 6), (4, 10), (5, 15)]),
    *(Case(f"`{name}`", f"{name}(fix({USUAL}))") for name in ("chi2", "SKL", "Z")),
    *(Case("`Pe`", f"Pe(fix({USUAL}))", q, baselines=PE_TARGETS.get(q, 0)) for q in (2, 3, 4, 5, 8)),
    *(Case("`Pe`, with a survey", f"Pe(fix({SURVEYED}))", q, baselines=PE_TARGETS[q]) for q in (3, 4)),
    *(Case("a map's report", USUAL, q, limits=4) for q in (2, 3, 4, 5, 8)),
    Case("a colouring map's report", "BP(-1/2, Pois(6.0?))", limits=4),
    Case("a Gaussian survey", "C(fix(BP(0.33?, Pois(5), Gaussian(1.1?))))"),
    Case("a mixture of maps", "C(fix(0.7·BP(0.58?, Pois(5)) + 0.3·BP(-0.41?, 7)))"),
    Case("a map of a map", "C(fix(BP(0.62?, Pois(3))(BP(0.51?, 5))))"),
    Case("a limit as a survey", "C(fix(BP(0.32?, Pois(3), fix(BP(0.51?, 5)))))", limits=2),
    Case("a limit in each step", "C(fix(S ↦ fix(BP(0.32?, Pois(3), (S ∘ Potts(0.61?))^★2))))", limits=20),
    Case("`restrict`", f"C(restrict(fix({USUAL}), 3))", 4),
    *(Case("an asymmetric kernel", f"C(fix((M ∘ {asymmetric(q)})^★Pois(6.0?)))", q) for q in (2, 3, 4)),
    Case("a weak start", f"C(fix({USUAL}, start=Potts(0.001)))"),
    Case("`--solver plain`", f"C(fix({USUAL}))", settings=(("solver", "plain"),)),
    Case("`iterate`", f"C(iterate({USUAL}, 20))"),
    *(Case("`trajectory`", f"trajectory({USUAL}, 30)", q, limits=4) for q in (3, 8)),
    Case("a measured parameter", f"chi2(Potts(C(fix({USUAL}))))"),
    Case("`stable`", f"stable({USUAL})", limits=2),
    Case("`irrelevant`", f"irrelevant({USUAL})", limits=8),
    Case("`conditions`", "conditions(BP(0.52?, Pois(50)))"),
    Case("exact, in fractions", "Potts(0.3?)^★6"),
    Case("exact, in floats", "Potts(0.3?)^★Pois(10) ★ EC(0.5)"),
    Case("exact, a large alphabet", "Potts(0.3?)^★20", 8),
    Case("`≤` and `deficiency`", "Potts(0.3?)^★3 ≤ Potts(0.5)^★2; deficiency(Potts(0.5)^★2, Potts(0.3?)^★3)"),
    Case("sampled", f"C(fix({USUAL}))", 8),
    Case("`--bounds`", f"C(fix({USUAL}))", baselines=1, settings=(("bounds", "on"),)),
    Case("`threshold`", "threshold(d ↦ BP(0.51?, Pois(d)), 3, 6)", baselines=1),
    Case("`threshold` of a verdict", "threshold(λ ↦ C(fix(BP(λ, Pois(5)))) ≤ 0.3?, 0.4, 0.7)", baselines=1),
    Case("`branch`", "branch(d ↦ BP(-0.3?, Pois(d)), 9, 12)", 4, baselines=1),
    Case("`condensation`", "condensation(d ↦ BP(-1/3, Pois(d)), 8, 10.0?)", 4, baselines=1),
    Case("`sbm_information`", "sbm_information(0.51?, 8)", baselines=1 / 5),
    Case("a prior", "prior = [0.3, 0.7]; C(fix(SBM([[12.0?, 2], [2, 5]])))", 2, baselines=1 / 100),
    Case("a prior's report", "prior = [0.3, 0.7]; SBM([[12.0?, 2], [2, 5]])", 2, baselines=4 / 100),
    *(Case(f"`NAE({k})`", f"C(fix(BP(NAE({k}), Pois({d}.0?))))", 2, baselines=1 / 100) for k, d in CLAUSES),
    Case("`HyperPotts`", "C(fix(BP(HyperPotts(3, 0.3?), Pois(8))))", baselines=1 / 5),
    Case("a system of two", f"C(fix((A, B) ↦ ({USUAL}(B), {SURVEYED}(A)))[0])", 2, baselines=2 / 300),
    Case("`transitions`", "transitions(d ↦ BP(NAE(5), Pois(d)), 40, 70.0?)", 2, baselines=1 / 2),
    Case("`bethe`", f"f = {USUAL}; bethe(f, fix(f))", limits=2),
    *(Case(f"`{name}`", text.format(f"fix({USUAL})"), limits=limits) for name, text, limits in MEASURES),
    *(Case(f"`{name}`", f"{name}(d ↦ {text}, {where})", limits=n) for name, text, where, n in CALCULUS),
    Case(
        "`decoding_threshold`", "decoding_threshold(σ ↦ LDPC(3, 6, AWGN(σ)), 0.5, 1.2?)", 2, baselines=1 / 8
    ),
    Case("`MAP_threshold`", "MAP_threshold(p ↦ LDPC(3, 6, BSC(p)), 0, 0.4?)", 2, baselines=1 / 8),
    Case("`EXIT`", "EXIT(LDPC(3, 6, AWGN(0.87?)))", 2, baselines=1 / 8),
    *(
        Case(f"`polar`, n = {n}", f"union_bound(polar(BSC(0.11?), {n}), 100)", 2, baselines=n / 25_600)
        for n in (256, 4096)
    ),
]


def script(line: str, lines: int) -> str:
    return "\n".join(["A = Potts(0.9?)", *(line.format(0.55 + i % 997 / 1e4) for i in range(lines)), "C(A)"])


def large_cases(folder: str) -> dict[str, Callable[[int], str]]:
    """Each gives the text for a size, which is 1,000 and then 10,000."""

    def matrix(outputs: int) -> str:
        path = Path(folder, f"{outputs}.csv")
        np.savetxt(path, np.random.default_rng(outputs).dirichlet(np.ones(outputs), 3), delimiter=",")
        return f'Matrix("{path}")'

    return {
        "atoms, measured": lambda size: f"{matrix(size)} ★ EC(0.9?)",
        "atoms under ★, all measures": lambda size: f"{matrix(size)}^★Pois(3.0?)",
        "atoms as a survey": lambda size: f"C(fix(BP(0.3?, Pois(3), {matrix(size)})))",
        "looks": lambda size: f"Potts(0.01?)^★{size}",
        "steps at the threshold": lambda size: f"C(iterate(BP(0.5, Pois(4)), {size}, start=Potts(0.9?)))",
        "as 1/(dλ² − 1)": lambda size: f"C(fix(BP(0.5, Pois(4 + 40.0?/{size}))))",
        "lines of BP, each with its λ": lambda size: script("A = (A ∘ Potts({:.4f}))^★Pois(4)", size),
        "lines of mixtures": lambda size: script("A = 0.99·A + 0.01·EC({:.4f})", size),
    }


def fresh(text: str) -> str:
    return text.replace("?", f"0{random.randrange(1000, 10_000)}")


def warm_seconds(run: Callable[[str], object], text: str) -> float:
    """The median after a first call. Slow cases are run less often."""
    first = timed(lambda: run(fresh(text)))[1]
    if first > 5:
        return first
    return statistics.median(timed(lambda: run(fresh(text)))[1] for _ in range(5 if first < 1 else 1))


def options(case: Case) -> list[str]:
    flags = ([f"--{name}"] + [value] * (value != "on") for name, value in case.settings)
    return ["-q", str(case.q), *itertools.chain(*flags)]


@contextlib.contextmanager
def repl(case: Case) -> Iterator[Callable[[str], object]]:
    """A function that types a text into a running REPL and waits for the answer."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        subprocess.Popen([PROGRAM, "repl", *options(case)], **pipes) as process,
        tempfile.TemporaryDirectory() as folder,
    ):

        def run(text: str) -> None:
            if "\n" in text:
                Path(folder, "script.chan").write_text(text, encoding="utf-8")
                text = f":load {folder}/script.chan"
            print(text, "424242", sep="\n", file=process.stdin, flush=True)
            next(line for line in process.stdout if line.startswith("424242"))

        yield run


def command_line(case: Case) -> tuple[float, float]:
    """The seconds and the peak MiB of a whole process."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(fresh(case.text), file=file, flush=True)
        command = [PROGRAM, "eval", *options(case), "-f", file.name]
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
        seconds, peak = map(
            float, subprocess.check_output([sys.executable, "-c", METER, *command], env=environment).split()
        )
    return seconds, peak / 2 ** (20 if sys.platform == "darwin" else 10)


class Timing(NamedTuple):
    python: float
    repl: float
    command: float
    mebibytes: float

    def __str__(self) -> str:
        return f"REPL {self.repl:.2g} s; command {self.command:.2g} s, {self.mebibytes:.0f} MiB"


def timing(case: Case) -> Timing:
    settings = {name: value == "on" or value for name, value in case.settings}
    python = warm_seconds(lambda text: chanalg.evaluate(text, q=case.q, **settings), case.text)
    with repl(case) as run:
        return Timing(python, warm_seconds(run, case.text), *command_line(case))


def usual_row(case: Case, measured: Timing) -> Target:
    lam, degree, factor = BASELINES[case.q]
    share = case.baselines or case.limits / factor
    yardstick = f"{share:g} B" if case.baselines else f"{f'{case.limits} ' * (case.limits > 1)}B/{factor}"
    allowed = ALLOWANCE * share * baseline(case.q, lam, degree).seconds
    return Target(
        f"{case.name}, q={case.q}", f"{ALLOWANCE} × {yardstick}", measured.python, allowed, note=str(measured)
    )


def targets() -> Iterator[Target]:
    random.seed(0)
    timings = {f"{case.name}, q={case.q}": timing(case) for case in CASES}
    rows = [usual_row(*pair) for pair in zip(CASES, timings.values(), strict=True)]
    growths = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, text in large_cases(folder).items():
            small, large = (timing(Case(name, text(size))) for size in (1000, 10_000))
            timings[name := f"10,000 {name}"], growths[name] = large, large.mebibytes / small.mebibytes
            rows.append(
                Target(
                    name,
                    f"{ALLOWANCE} × 10 × 1,000",
                    large.python,
                    ALLOWANCE * 10 * small.python,
                    note=str(large),
                )
            )
    yield from sorted(rows, key=lambda row: -row.measured / row.allowed)

    start_up = 9 * process_seconds(sys.executable, "-c", "import numpy")
    for work, target, ratios in [
        ("REPL", "Python's time", {name: t.repl / t.python for name, t in timings.items()}),
        (
            "command",
            "(Python's time + 9 × `import numpy`)",
            {name: t.command / (t.python + start_up) for name, t in timings.items()},
        ),
    ]:
        worst = max(ratios, key=ratios.__getitem__)
        yield Target(
            f"the worst {work} of those", f"{ALLOWANCE} × {target}", ratios[worst], ALLOWANCE, "×", worst
        )
    worst = max(growths, key=growths.__getitem__)
    yield Target("the worst growth of peak memory, from 1,000", "10 times", growths[worst], 10, "×", worst)


if __name__ == "__main__":
    report(targets())
