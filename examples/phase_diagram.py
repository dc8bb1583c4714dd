"""The (λ, d) plane of the Potts model on a Poisson tree, for q = 3, 4 and 5.

The top row shows where Gu and Polyanskiy's conditions give uniqueness. The bottom row magnifies the strip
below Kesten–Stigum where boundary irrelevance fails: for every weak survey down to the reconstruction
threshold, by Theorem 2, and for some stronger surveys further down.
"""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.interpolate import PchipInterpolator

import chanalg

# Every boundary is found as a value of r = dλ², which varies little with λ.
MAP = "BP(λ, Pois(r/λ^2))"
RECONSTRUCTION = f"threshold(r ↦ {MAP}, 0.7, 1.1)"
IRRELEVANT = f"irrelevant({MAP})"
ACCURACY = 3e-3  # of that verdict's boundary, in dλ²: about a pixel
COVERAGE = {
    "holds": ("unique, with the numerical constants", "#C6E0F0"),
    "proved": ("unique, with the paper's bounds", "#7FB8D8"),
}
FAILURES = (
    ("irrelevance fails for weak surveys", "#F6C9A3"),
    ("irrelevance fails without reconstruction", "#DDB0CB"),
)
ORANGE, PURPLE = "#D55E00", "#A04A80"
LEAST, MOST = 0.3, 1000  # the range of d that is drawn


def strengths(q, negative, positive):
    """Values of λ on both sides of 0, where the thresholds in d are infinite."""
    return np.concatenate([-np.asarray(negative) / (q - 1), positive])


def reconstruction(q, quick, folder):
    negative = [1, 0.5] if quick else [1, 0.93, 0.85, 0.75, 0.6, 0.4, 0.2]
    points = strengths(q, negative, [0.3] if quick else [0.1, 0.25, 0.45, 0.7])
    output = folder and folder / f"reconstruction-{q}.csv"
    table = chanalg.sweep(RECONSTRUCTION, {"λ": points}, q=q, tol=1e-3, output=output)
    values, errors = np.array([(number.value, number.error) for number in table["value"]]).T
    return points, values, errors


def irrelevance(q, strength, reconstruction):
    """The value of dλ² above which some erasure or Potts survey makes the boundary matter, and its error."""
    # It lies under twice as far from Kesten–Stigum as the threshold does: 4/3 as far, where both are near.
    low, high = 2 * reconstruction - 1, reconstruction
    while high - low > 2 * ACCURACY:
        middle = (low + high) / 2
        verdict = chanalg.evaluate(IRRELEVANT, q=q, λ=strength, r=middle)
        if verdict.value is None:
            break
        low, high = (middle, high) if verdict.value else (low, middle)
    return (low + high) / 2, (high - low) / 2


def coverage(q, test, points):
    """The values of dλ² below which (33) is met, and above which (96), the Poisson tree's (34), is."""
    sources = (
        f"threshold(r ↦ {test}({MAP}, 33), 0.01, 1)",
        f"threshold(r ↦ {test}({MAP}, 96), 1.001, 30)",
    )
    return np.array([[chanalg.evaluate(s, q=q, tol=1e-3, λ=x).value for x in points] for s in sources])


def draw(plane, strip, q, quick, folder):
    count = 3 if quick else 40
    grid = strengths(q, np.linspace(1, 0.005 * (q - 1), count), np.geomspace(0.005, 0.995, count))
    for test, (name, colour) in COVERAGE.items():
        low, high = coverage(q, test, grid) / grid**2
        plane.fill_between(grid, LEAST, low, color=colour, linewidth=0, label=name)
        plane.fill_between(grid, high, np.maximum(high, MOST), color=colour, linewidth=0)

    points, values, errors = reconstruction(q, quick, folder)
    least, doubts = np.array([irrelevance(q, *point) for point in zip(points, values, strict=True)]).T
    fine = strengths(q, np.linspace(1, 0.01, 100), np.linspace(0.003, 1, 300))
    # At λ = 1 reconstruction is percolation, which starts at d = 1.
    upper, lower = (PchipInterpolator([*points, 1], np.minimum([*r, 1], 1))(fine) for r in (values, least))
    for panel, scale in ((plane, fine**-2), (strip, np.ones_like(fine))):
        for (name, colour), (bottom, top) in zip(FAILURES, ((upper, 1), (lower, upper)), strict=True):
            panel.fill_between(fine, bottom * scale, top * scale, color=colour, linewidth=0, label=name)
        panel.plot(fine, upper * scale, color=ORANGE, linewidth=1.3, label="reconstruction threshold")
        panel.plot(fine, scale, "k--", linewidth=0.9, label="Kesten–Stigum, dλ² = 1")
    strip.errorbar(points, values, errors, fmt="o", color=ORANGE, markersize=2.5, clip_on=False)
    if (apart := least + doubts < values - errors).any():
        marks = points[apart], least[apart], doubts[apart]
        strip.errorbar(*marks, fmt="s", color=PURPLE, markersize=1.5, clip_on=False)
    plane.set(title=f"q = {q}", yscale="log", xlim=(points[0], 1), ylim=(LEAST, MOST))
    strip.set(xlabel="λ", xticks=[points[0], 0, 0.5, 1], xticklabels=[f"−1/{q - 1}", "0", "1/2", "1"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", default="phase-diagram.png", help="a PNG, SVG or PDF file")
    parser.add_argument("-q", type=int, nargs="+", choices=(3, 4, 5), help="the panels; all by default")
    parser.add_argument(
        "--data", type=Path, help="a folder that keeps the reconstruction thresholds for the next run"
    )
    parser.add_argument("--quick", action="store_true", help="a few values of λ, at q = 4")
    options = parser.parse_args()
    alphabets = options.q or ([4] if options.quick else [3, 4, 5])
    if options.data:
        options.data.mkdir(parents=True, exist_ok=True)

    matplotlib.rc("axes.spines", right=False, top=False)
    matplotlib.rc("axes", titlesize="medium")
    matplotlib.rc("legend", fontsize="small", frameon=False)
    matplotlib.rc("pdf", fonttype=42)
    figure = Figure(figsize=(2 + 2.5 * len(alphabets), 6), layout="constrained")
    planes, strips = figure.subplots(2, len(alphabets), sharex="col", sharey="row", squeeze=False)
    for plane, strip, q in zip(planes, strips, alphabets, strict=True):
        draw(plane, strip, q, options.quick, options.data)
    planes[0].set_ylabel("mean offspring d")
    strips[0].set(ylabel="dλ²", ylim=(0.73, 1.01))
    keys = planes[0].get_legend_handles_labels()[0]
    keys.insert(2, Patch(facecolor="white", edgecolor="grey", linewidth=0.5, label="not covered"))
    figure.legend(handles=keys, loc="outside lower center", ncols=len(alphabets))
    figure.savefig(options.output, dpi=150)
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
