"""The phase diagram of two communities of sizes p and 1 − p, with equal and large degrees.

Below p·(1 − p) = 1/6 the transition is discontinuous. Between condensation and Kesten–Stigum the communities
can then be found, but not by belief propagation from a weak start: that is the hard phase.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import chanalg

AFFINITIES = "[[d*(1 + λ*(1 - p)/p), d*(1 - λ)], [d*(1 - λ), d*(1 + λ*p/(1 - p))]]"
TRANSITIONS = f"prior = [p, 1 - p]; model = d ↦ SBM({AFFINITIES}); transitions(r ↦ model(r/λ^2), 0.1, 1.1)"
sizes = [0.05, 0.3] if "--quick" in sys.argv else [0.01, 0.02, 0.035, 0.05, *np.arange(7, 22, 2) / 100, 0.3]

turns, crossings = [], []
for p in sizes:
    table = chanalg.evaluate(TRANSITIONS, p=float(p), λ=0.0001, tol=1e-4)
    found = dict(zip(table["transition"], map(float, table["r"]), strict=True))
    turns.append(found.get("turning point", 1))
    crossings.append(found.get("condensation", 1))
    print(f"p = {p:.3f}: reconstruction from dλ² = {turns[-1]:.4f}, condensation at {crossings[-1]:.4f}")

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
axes.fill_between(sizes, 1, 1.1, color="#C6E0F0", label="easy")
axes.fill_between(sizes, crossings, 1, color="#F6C9A3", label="hard")
axes.plot(sizes, np.ones(len(sizes)), "k--", label="Kesten–Stigum")
axes.plot(sizes, crossings, color="#D55E00", label="condensation; below it, impossible")
axes.plot(sizes, turns, color="#0072B2", label="reconstruction on the tree")
axes.plot((1 - 3**-0.5) / 2, 1, "ko", label="p·(1 − p) = 1/6")
axes.set(xlabel="p, the share of the small community", ylabel="dλ²", xlim=(sizes[0], 0.3), ylim=(0.15, 1.1))
axes.legend(frameon=False, loc="lower right")
figure.savefig("unequal-communities.png", dpi=150)
