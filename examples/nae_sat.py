"""The transitions of random not-all-equal k-SAT, for k = 3 to 7. A variable is in d = k·α clauses."""

import sys

from matplotlib.figure import Figure

import chanalg

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots()
styles = {"turning point": ("o", "#0072B2"), "condensation": ("s", "#D55E00"), "Kesten–Stigum": ("_", "k")}
points = {name: [] for name in styles}
for k in [5] if "--quick" in sys.argv else range(3, 8):
    critical = (2 ** (k - 1) - 1) ** 2 / (k - 1)
    text = "transitions(d ↦ BP(NAE(k), Pois(d)), low, high)"
    table = chanalg.evaluate(text, q=2, k=k, low=critical / 4, high=2 * critical, tol=1e-5 * critical)
    print(f"k = {k}: {table}")
    for degree, name, *_ in table.rows:
        points[name].append((k, degree.value / critical))

for name, (marker, colour) in styles.items():
    axes.scatter(*zip(*points[name], strict=True), marker=marker, color=colour, s=50, label=name)
axes.set(xlabel="k", ylabel="d, as a share of the Kesten–Stigum point", xticks=range(3, 8))
axes.legend(frameon=False)
figure.savefig("nae-sat.png", dpi=150)
