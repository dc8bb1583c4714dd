"""The π-distribution of a channel: a density at q = 2, the triangle at q = 3, marginals above."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from chanalg.mathematics.distributions import Array, Atoms
from chanalg.mathematics.permutations import unfolded
from chanalg.plots.style import COLOUR_MAP, COLOURS, panels
from chanalg.results import Channel

_FEW = 60  # a choice of look, like the next: up to this many atoms are drawn one by one
_BINS = 60
_COLOUR_RANGE = 1e4  # from the heaviest cell to the lightest that has a colour of its own
_CORNERS = np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])


def draw(channels: Mapping[str, Channel]) -> Figure:
    q = next(iter(channels.values())).q
    methods = " and ".join(dict.fromkeys(channel.distribution.method for channel in channels.values()))
    figure, axes = panels(len(channels), f"Law of the posterior π (q = {q}, {methods})")
    for panel, (name, channel) in zip(axes, channels.items(), strict=True):
        atoms = channel.law
        (_triangle if q == 3 else _marginals)(panel, unfolded(atoms) if q <= 3 else atoms)
        panel.set_title(name)
    return figure


def _merge(points: Array, weights: Array) -> tuple[Array, Array]:
    distinct, owner = np.unique(points.round(12), axis=0, return_inverse=True)
    return distinct, np.bincount(owner.ravel(), weights)


def _marginals(panel: Axes, atoms: Atoms) -> None:
    names = [f"$π_{{{i + 1}}}$" for i in range(atoms.q)]
    if atoms.symmetric:
        names = ["largest", "second", "third", "fourth"]
    names = names[: 1 if atoms.q == 2 else len(COLOURS)]
    few = len(atoms) <= _FEW
    for column, name, colour, marker in zip(atoms.posteriors.T, names, COLOURS, "osD^v<>", strict=False):
        if few:
            points, weights = _merge(column, atoms.weights)
            panel.vlines(points, 0, weights, colour, linewidth=1)
            panel.plot(points, weights, marker, color=colour, markersize=5, label=name, clip_on=False)
        else:
            density, edges = np.histogram(
                column.clip(0, 1), _BINS, (0, 1), weights=atoms.weights, density=True
            )
            panel.stairs(density, edges, color=colour, fill=True, alpha=0.2)
            panel.stairs(density, edges, color=colour, linewidth=1.3, label=name)
    panel.set(xlim=(-0.02, 1.02), ylim=(0, None), ylabel="probability" if few else "density")
    panel.set_xlabel(f"posterior probability {names[0]}" if atoms.q == 2 else "posterior probability")
    if atoms.q > 2:
        panel.legend(title="entry of π", loc="upper left", bbox_to_anchor=(1, 1))


def _triangle(panel: Axes, atoms: Atoms) -> None:
    points = atoms.posteriors @ _CORNERS
    marks: Collection
    if len(atoms) <= 6 * _FEW:
        points, weights = _merge(points, atoms.weights)
        sizes = 5 + 70 * weights / weights.max()
        marks = panel.scatter(
            points[:, 0], points[:, 1], sizes, weights, cmap=COLOUR_MAP, vmin=0, zorder=3, clip_on=False
        )
        marks.set(edgecolor="black", linewidth=0.4 if len(points) <= _FEW else 0)
        meaning = "probability"
    else:
        marks = panel.hexbin(
            points[:, 0],
            points[:, 1],
            C=atoms.weights,
            reduce_C_function=np.sum,
            gridsize=(_BINS // 2, _BINS // 4),
            extent=(0, 1, 0, _CORNERS[0, 1]),
            cmap=COLOUR_MAP,
            linewidths=0.2,
        )
        heaviest = np.max(marks.get_array())  # type: ignore[arg-type]
        marks.set_norm(LogNorm(heaviest / _COLOUR_RANGE, heaviest))
        meaning = "probability of a cell"
    panel.figure.colorbar(marks, ax=panel, label=meaning, shrink=0.8)
    panel.fill(*_CORNERS.T, fill=False, edgecolor="black", linewidth=0.8)
    for index, (corner, shift) in enumerate(zip(_CORNERS, (13, -16, -16), strict=True)):
        name = f"$π_{index + 1} = 1$"
        panel.annotate(name, corner, (0, shift), textcoords="offset points", ha="center", va="center")
    panel.set(xlim=(-0.1, 1.1), ylim=(-0.12, 1), aspect="equal")
    panel.set_axis_off()
