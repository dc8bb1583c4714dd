"""Results as figures. matplotlib is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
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


def check_labels(labels: Iterable[str | None]) -> None:
    """Refuse LaTeX that matplotlib cannot set."""
    for label in filter(None, labels):
        if "$" in label:
            from matplotlib.mathtext import MathTextParser

            try:
                MathTextParser("path").parse(label.replace("\n", " "))
            except ValueError as error:
                raise InputError(f"cannot set the label {label}", hint=str(error).strip()) from None


def plot(
    result: Result,
    path: str | Path | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    title: str | None = None,
) -> Figure:
    """A channel's π-distribution, those of a map's two limits, or a table's columns. With a path, save it."""
    check_kind(type(result).__name__.lower())
    if path is not None:
        check_format(path)
    check_labels(
        [xlabel, ylabel, title, *(getattr(name, "label", "") for name in getattr(result, "columns", ()))]
    )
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
        releases = result.notes if isinstance(result, Table) and result.parameters else ()
        _relabel(figure, {"xlabel": xlabel, "ylabel": ylabel}, title, releases)
        if path is not None:
            with replacing(path) as file:
                figure.savefig(file, format=Path(path).suffix[1:].lower())
    return figure


def _relabel(figure: Figure, axes: Mapping[str, str | None], title: str | None, notes: Iterable[str]) -> None:
    """None keeps what the figure has. The notes go under the title."""
    given = {name: text for name, text in axes.items() if text is not None}
    for panel in figure.axes:
        if panel.get_label() != "<colorbar>":
            panel.set(**given)
    heading = "\n".join(filter(None, [figure.get_suptitle() if title is None else title, *notes]))
    figure.suptitle(heading).set_visible(bool(heading))
