"""The look that every figure shares."""

import io
import math
import os
import textwrap
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from chanalg.results import Labelled
from chanalg.views.names import symbol

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
COLOUR_MAP = "viridis"
MISSING = "#DDDDDD"
_PLAIN_TEXT: Any = {"text.usetex": False, "text.parse_math": True}  # TeX refuses our ★, λ and _
_TRUE_TYPE: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # journals refuse Type 3 fonts
_NOTEBOOK_DPI = 110
SETTINGS = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "figure.titlesize": "medium",
    "font.size": 10,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "savefig.dpi": 200,
    **_PLAIN_TEXT,
}


class Picture(Figure):
    """A figure that keeps its fonts wherever it is drawn, and that a notebook shows without pyplot."""

    def draw(self, renderer: Any) -> None:
        with matplotlib.rc_context(_PLAIN_TEXT):  # ticks are made only now
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        if isinstance(fname, str | os.PathLike):
            fname = os.path.expanduser(fname)
        fonts = {} if isinstance(fname, PdfPages) else _TRUE_TYPE  # a book embeds all its pages' fonts alike
        with matplotlib.rc_context(_PLAIN_TEXT | fonts):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=_NOTEBOOK_DPI)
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
    """A name stays text, whatever it holds. Only a label that was given for it may be LaTeX."""
    suffix = f" ({unit})" if unit else ""
    if isinstance(name, Labelled):
        return name.label + suffix
    return textwrap.fill(symbol(name) + suffix, width, max_lines=3, placeholder=" …").replace("$", r"\$")
