"""The look that every figure shares."""

import io
import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLOUR_MAP = "viridis"
MISSING = "#DDDDDD"
SETTINGS = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "font.size": 10,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
}
_SYMBOLS = {
    "chi2": "χ²",
    "lam": "λ",
    "lambda": "λ",
    "eps": "ε",
    "epsilon": "ε",
    "mu": "μ",
    "delta": "δ",
    "sigma": "σ",
}


class Picture(Figure):
    """A figure that a notebook shows, though pyplot never saw it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def panels(count: int, title: str, size: tuple[float, float] = (4.6, 3.4)) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels, at most three to a row, each of about this size in inches."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    width, height = (length * (1 if count < 3 else 0.75) for length in size)
    figure = Picture(figsize=(columns * width, rows * height + 0.3), layout="constrained")
    figure.suptitle(label(title, width=int(11 * columns * width)))
    return figure, [figure.add_subplot(rows, columns, position + 1) for position in range(count)]


def label(name: str, unit: str | None = None, width: int = 36) -> str:
    text = _SYMBOLS.get(name, name) + (f" ({unit})" if unit else "")
    return textwrap.fill(text, width, max_lines=3, placeholder=" …").replace("$", r"\$")
