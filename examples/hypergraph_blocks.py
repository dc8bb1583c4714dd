"""Two communities in a k-uniform hypergraph of large degree.

Kesten–Stigum is tight up to arity 6 and not from 7 (Gu and Pandey). The curve of fixed points always leaves
Trivial forwards, but from 7 it bends back past its start.
"""

import sys

from matplotlib.figure import Figure

import chanalg

MODEL = "r ↦ BP(HyperPotts(k, λ), Pois(r/((k - 1)*λ^2)))"  # r is the Kesten–Stigum ratio

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
for k in [7] if "--quick" in sys.argv else range(3, 9):
    given = {"q": 2, "k": k, "λ": 0.01 / 2**k, "tol": 1e-3}
    found = chanalg.evaluate(f"threshold({MODEL}, 0.5, 1.1)", **given)
    print(f"k = {k}: reconstruction from r = {found.value:.4f}, {found.details['transition']}")
    table = chanalg.evaluate(f"branch({MODEL}, 0.5, 1.6)", **given)
    curve = sorted((chi2.value, r.value) for r, _, chi2, *_, piece in table.rows if piece > 1)
    axes.plot([r for _, r in curve], [chi2 for chi2, _ in curve], label=f"k = {k}")

axes.axvline(1, color="k", linestyle="--", linewidth=0.9)
axes.set(xlabel="the Kesten–Stigum ratio, (k − 1)·d·λ²", ylabel="χ² of a fixed point", ylim=(0, 1))
axes.legend(frameon=False)
figure.savefig("hypergraph-blocks.png", dpi=150)
