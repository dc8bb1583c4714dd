"""Results as figures. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from chanalg.common.errors import InputError
from chanalg.results import Channel, Limits, Result, Table
from chanalg.storage.writing import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")


def check_format(path: str | Path) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell how to draw {path}", hint=f"end its name in {', '.join(FORMATS)}")


def check_kind(kind: str) -> None:
    if kind in ("number", "verdict"):
        raise InputError(
            f"a single {kind} cannot be plotted",
            hint="plot a channel, a map or a table, or sweep a parameter",
        )


def plot(result: Result, path: str | Path | None = None) -> Figure:
    """A channel's π-distribution, those of a map's two limits, or a table's columns. With a path, save it."""
    check_kind(type(result).__name__.lower())
    if path is not None:
        check_format(path)
    import matplotlib

    from chanalg.plots import posteriors, style, tables

    with matplotlib.rc_context(style.SETTINGS):
        if isinstance(result, Table):
            figure = tables.draw(result)
        elif isinstance(result, Limits):
            limits = {"from Id": result.from_id, f"from {result.weak_start}": result.from_weak}
            figure = posteriors.draw(limits)
        else:
            assert isinstance(result, Channel)
            figure = posteriors.draw({"": result})
        if path is not None:
            with replacing(path) as file:
                figure.savefig(file, format=Path(path).suffix[1:].lower())
    return figure
