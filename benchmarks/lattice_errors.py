"""The errors that the lattice's fitted constants must cover, each measured against an exact value."""

import itertools
import math
from fractions import Fraction

import numpy as np
from chanalg_plugins.solvers import anderson

import chanalg
from chanalg.api import Kernel, Measure, build, registry
from chanalg.common.settings import Settings
from chanalg.engines.lattice import tuning
from chanalg.engines.lattice.basins import weakest_growth_error
from chanalg.engines.lattice.frequencies import frequencies
from chanalg.engines.lattice.inversion import Inversion
from chanalg.engines.lattice.kinks import filters
from chanalg.engines.lattice.kinks.tuning import CHANGE_SAFETY, NEAR_TIE_SAFETY, SHARPNESS
from chanalg.engines.lattice.nodes import axis
from chanalg.engines.lattice.recursion import LatticeAlgebra
from chanalg.engines.lattice.resolution import Resolution
from chanalg.engines.lattice.values import Spectrum
from chanalg.engines.lattice.workload import Workload

POWER_STEPS = 5
FINEST = {2: 33, 3: 33, 4: 24, 5: 22, 6: 20, 7: 17, 8: 16}


def growth_error(q: int, strength: Fraction, period: int) -> float:
    """Of one passage on the weakest channels, which Potts(λ) multiplies by exactly λ², as a share of η."""
    passage = build.compose(build.variable(q), build.potts(q, strength))
    algebra = LatticeAlgebra(Workload(passage, Settings()).resolution(period), True, (), anderson, 0)
    grid = algebra.grid(q)
    shifted = 1e-12 * (np.square(grid.exponents()).sum(axis=1) - 1)
    for _ in range(POWER_STEPS):
        image = algebra.spectrum(algebra.compose(Spectrum(grid, shifted=shifted), Kernel(q, strength)))
        before, shifted = shifted, image.shifted / float(strength) ** 2
    assumed = weakest_growth_error(period, q, (q - 1) * strength == -1)
    return abs(shifted[0].real / before[0].real - 1) / assumed


def near_tie_factor(radius: float = 32) -> float:
    """The most that one binary atom's error in Pe exceeds the change, in units of the evidence of a tie."""
    grid = frequencies(2, True, Resolution(15, 18, 18, radius, SHARPNESS * radius))
    inverse = Inversion.of(grid, axis(grid.resolution, 0))
    error_probability = registry().get("Pe", Measure).function(inverse.nodes.posteriors)
    dual, windows = inverse.dual(error_probability[:, None])[0][:, 0], filters.windows(grid.radii / radius)
    worst = 0.0
    for log_ratio in np.geomspace(1e-3, 30, 2000) / radius:
        readings = windows @ (dual * np.cos(grid.radii * log_ratio) / math.cosh(log_ratio / 2)).real
        change, near_tie = filters.evidence(readings)
        error = abs(readings[0] - 1 / (1 + math.exp(log_ratio)))
        worst = max(worst, (error - CHANGE_SAFETY * change) / near_tie)
    return worst


def low_ratio_share() -> float:
    """The largest share of its error that a measure uses, behind a kernel with a tiny entry."""
    worst = 0.0
    for q, digits, looks, name in itertools.product((2, 3), (2, 4, 7, 12), (2, 5, 12), ("C", "Z")):
        for kernel in (f"Potts(1 - 1e-{digits})", f"Potts((1e-{digits} - 1)/{q - 1})"):
            text = f"{name}((Potts(0.99)^★{looks} ∘ {kernel})^★2)"
            found, exact = (chanalg.evaluate(text, q=q, engine=engine) for engine in ("lattice", "atoms"))
            worst = max(worst, (abs(found.value - exact.value) - exact.error) / found.error)
    return worst


if __name__ == "__main__":
    for q, finest in FINEST.items():
        strengths = Fraction(1, 10_000), Fraction(3, 10), Fraction(7, 10), Fraction(-9, 10 * max(q - 1, 2))
        hard = [Fraction(-1, q - 1)] * (2 < q < 7)
        periods = range(tuning.COARSEST + (q > 3), finest + 1)
        worst = max(
            growth_error(q, strength, period) for period in periods for strength in (*strengths, *hard)
        )
        print(f"growth at Trivial, q = {q}: {worst:.2f} of the error that is assumed", flush=True)
    print(f"an atom near a tie: {near_tie_factor():.1f}, against NEAR_TIE_SAFETY = {NEAR_TIE_SAFETY}")
    print(f"low ratios: {low_ratio_share():.2f} of the reported error")
