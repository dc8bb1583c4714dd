"""Tables as curves with error bands, or as maps over two parameters."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from chanalg.common.errors import InputError
from chanalg.mathematics.distributions import Array
from chanalg.plots.style import COLOUR_MAP, COLOURS, MISSING, label, panels
from chanalg.results import Labelled, Number, Numbers, Table, Verdict, specimens
from chanalg.views.layout import cell, methods, shared_unit

_MAX_PANELS = 12  # a budget: more maps than this cannot be read on a page
_MAX_MARKERS = 40  # a curve with more points shows none of them
_DOT = 16  # a choice of look: the size of a lone dot, where rows are only numbered, as bit channels are
_STARTS = {"id": "from Id", "weak": "from a weak start"}
_DASHES = ("-", "--", "-.", ":")
_FEW_CURVES = 5  # a parameter with no more values than this gives a curve for each, not a map


def draw(table: Table) -> Figure:
    parameters = list(table.columns[: len(getattr(table, "parameters", [None]))])
    rest = [name for name in table.columns if name not in parameters]
    shown = [name for name in rest if np.isfinite(_floats(table[name])).any()]
    stable = _floats(table["stable"]) != 0 if "stable" in shown[1:] else None
    if stable is not None:
        shown = [name for name in shown if name not in ("stable", "piece")]
    if not shown or not all(np.isfinite(_floats(table[name])).any() for name in parameters):
        raise InputError("this table has no numbers to plot against its first column")
    counts = {name: len(np.unique(_floats(table[name]))) for name in parameters}
    varied = [name for name in parameters if counts[name] > 1] or parameters[:1]
    long = [name for name in varied if counts[name] > _FEW_CURVES]
    verdicts = any(_is_verdict(table[name]) for name in shown)
    axes = (long + [name for name in varied if name not in long])[: 2 if len(long) > 1 or verdicts else 1]
    groups = _groups(table, [name for name in varied if name not in axes])
    facts = [f"{name} = {cell(table[name][0])}" for name in parameters if name not in varied]
    facts += [f"q = {table.q}"] * (table.q > 0 and "q" not in parameters)
    context = ", ".join(filter(None, [*facts, methods([table])]))
    title = f"{table.title} ({context})" if context else table.title
    if len(axes) == 2:
        return _maps(table, title, axes, shown, groups)
    if not hasattr(table, "parameters"):
        pieces = _groups(table, ["piece"] if stable is not None and "piece" in rest else [])
        return _curves(table, title, axes[0], [shown] if table.axis else [[n] for n in shown], pieces, stable)
    together: dict[str, list[str]] = {}  # a map's two limits share a panel, as do expressions of one unit
    for name in shown:
        kind = name if _is_verdict(table[name]) or len(groups) > 1 else shared_unit(table[name]) or ""
        measure = name.partition("_from_")[0]
        together.setdefault(kind if name in table.title.split("; ") else measure, []).append(name)
    return _curves(table, title, axes[0], list(together.values()), groups, None)


def _float(value: Any) -> float:
    value = value.value if isinstance(value, Number | Verdict) else value
    return float(value) if isinstance(value, Real | np.bool_) and math.isfinite(value) else math.nan


def _floats(cells: Sequence[Any]) -> Array:
    """Cells as floats: 1 and 0 for true and false, NaN where there is nothing finite."""
    if isinstance(cells, Numbers | range):
        return np.nan_to_num(np.asarray(cells, float), nan=np.nan, posinf=np.nan, neginf=np.nan)
    return np.array([_float(value) for value in cells])


def _errors(cells: Sequence[Any]) -> Array:
    return cells.error if isinstance(cells, Numbers) else _floats([getattr(c, "error", 0) for c in cells])


def _is_verdict(cells: Sequence[Any]) -> bool:
    return any(isinstance(value, Verdict | bool | np.bool_) for value in specimens(cells))


def _groups(table: Table, names: Sequence[str]) -> dict[str, list[int]]:
    """The rows at each setting of these parameters."""
    groups: dict[str, list[int]] = {}
    if not names:
        return {"": list(range(len(table.rows)))}
    for index, row in enumerate(zip(*(table[name] for name in names), strict=True)):
        setting = ", ".join(f"{label(name)} = {cell(value)}" for name, value in zip(names, row, strict=True))
        groups.setdefault(setting, []).append(index)
    return groups


def _caption(table: Table, name: str) -> str:
    is_unnamed = name == "value" and not isinstance(name, Labelled)
    return label(
        getattr(table, "quantity", name) if is_unnamed else name, shared_unit(specimens(table[name]))
    )


def _curves(
    table: Table,
    title: str,
    parameter: str,
    columns: Sequence[Sequence[str]],
    groups: dict[str, list[int]],
    stable: Array | None,
) -> Figure:
    figure, axes = panels(len(columns), title)
    x, explained = _floats(table[parameter]), None
    if hasattr(table, "parameters"):  # a branch must keep its order; a sweep's list may have had none
        groups = {setting: sorted(rows, key=x.__getitem__) for setting, rows in groups.items()}
    for panel, names in zip(axes, columns, strict=True):
        series = [(name, setting, rows) for name in names for setting, rows in groups.items()]
        for index, (name, setting, rows) in enumerate(series):
            cells = table[name]
            if table.axis:  # each curve has its own points
                rows = [row for row in rows if cells[row] is not None]
            y, errors = _floats(cells)[rows], _errors(cells)[rows]
            look: dict[str, Any] = {
                "color": COLOURS[index % len(COLOURS)],
                "label": _legend(name, setting, names),
            }
            if isinstance(table[parameter], range):
                panel.plot(
                    x[rows],
                    y,
                    ".",
                    markersize=max(1, _DOT / len(rows) ** 0.25),
                    markeredgewidth=0,
                    rasterized=True,
                    **look,
                )
                continue
            band = look["color"] if stable is None else COLOURS[0]
            panel.fill_between(x[rows], y - errors, y + errors, color=band, alpha=0.25, linewidth=0)
            if _is_verdict(cells):
                panel.plot(x[rows], y, "o", markersize=4, **look)
                panel.set(yticks=[0, 1], yticklabels=["false", "true"], ylim=(-0.2, 1.2))
            elif stable is not None:
                _branch(panel, x[rows], y, stable[rows])
            else:
                marker = "o" if len(rows) <= _MAX_MARKERS else ""
                panel.plot(x[rows], y, marker + _DASHES[index % len(_DASHES)], markersize=2.5, **look)
        stems = {name.partition("_from_")[0] for name in names}
        caption = label(
            table.axis or (stems.pop() if len(stems) == 1 else ""), shared_unit(specimens(table[names[0]]))
        )
        panel.set_xlabel(_caption(table, parameter))
        panel.set_ylabel(_caption(table, names[0]) if len(names) == 1 and not table.axis else caption.strip())
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=bool((x % 1 == 0).all())))
        entries = {line.get_label(): line for line in panel.lines}
        if (len(entries) > 1 or stable is not None) and list(entries) != explained:
            explained = list(entries)
            if len(axes) == 1 and len(entries) > 2:  # so many curves may leave no room among them
                across = 4 if max(len(str(entry)) for entry in entries) < 10 else 2
                figure.legend(handles=entries.values(), loc="outside lower center", ncols=across)
            else:
                panel.legend(handles=entries.values())
    return figure


def _legend(name: str, setting: str, names: Sequence[str]) -> str:
    start = _STARTS.get(name.partition("_from_")[2])
    return ", ".join(filter(None, [(start or label(name)) if len(names) > 1 else "", setting]))


def _branch(panel: Axes, x: Array, y: Array, stable: Array) -> None:
    """The dashed part reaches to its stable neighbours, so the curve has no gap at a fold."""
    unstable = np.convolve(~stable, [1, 1, 1])[1:-1] > 0
    if stable.any():
        panel.plot(x, np.where(stable, y, np.nan), color=COLOURS[0], label="stable")
    if unstable.any():
        panel.plot(x, np.where(unstable, y, np.nan), "--", color=COLOURS[1], label="unstable")


def _maps(
    table: Table, title: str, parameters: Sequence[str], names: Sequence[str], groups: dict[str, list[int]]
) -> Figure:
    if len(groups) > _MAX_PANELS:
        raise InputError(f"this plot would need {len(groups)} maps, and the limit is {_MAX_PANELS}")
    figure, axes = panels(len(names) * len(groups), title)
    (xs, across), (ys, up) = (np.unique(_floats(table[name]), return_inverse=True) for name in parameters)
    for panel, (name, setting) in zip(axes, [(name, s) for name in names for s in groups], strict=True):
        rows, values, verdict = groups[setting], _floats(table[name]), _is_verdict(table[name])
        grid = np.full((len(ys), len(xs)), np.nan)
        grid[up[rows], across[rows]] = values[rows]
        colours = ListedColormap([COLOURS[4], COLOURS[0]]) if verdict else matplotlib.colormaps[COLOUR_MAP]
        low, high = (-0.5, 1.5) if verdict else (np.nanmin(values), np.nanmax(values))
        mesh = panel.pcolormesh(
            xs, ys, grid, cmap=colours.with_extremes(bad=MISSING), vmin=low, vmax=high, rasterized=True
        )
        titled = verdict and len(names) == 1
        key = figure.colorbar(mesh, ax=panel, label="" if titled else _caption(table, name))
        if verdict:
            key.set_ticks([0, 1], labels=["false", "true"])
        note = "grey: no finite value" if not verdict else "grey: undecided or failed"
        remarks = [setting, note if np.isnan(grid).any() else ""]
        panel.set_title("; ".join(filter(None, remarks)), fontsize="small")
        panel.set(xlabel=label(parameters[0]), ylabel=label(parameters[1]))
    return figure
