"""Tables as curves with error bands, or as maps over two parameters."""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from chanalg.common.errors import InputError
from chanalg.mathematics.distributions import Array
from chanalg.plots.style import COLOUR_MAP, COLOURS, MISSING, label, panels
from chanalg.results import Number, Numbers, Table, Verdict, specimens
from chanalg.views.layout import cell, methods, shared_unit

_MAX_PANELS = 12  # a budget: more maps than this cannot be read on a page
_MAX_MARKERS = 40  # a curve with more points shows none of them
_DOT = 16  # a choice of look: the size of a lone dot, where rows are only numbered, as bit channels are
_STARTS = {"id": "from Id", "weak": "from a weak start"}
_DASHES = ("-", "--", "-.", ":")
_FEW_CURVES = 5  # a parameter with no more values than this gives a curve for each, not a map


class _Curve(NamedTuple):
    """Some rows of one column. `place` is its rank in its panel, which chooses its colour and its dashes."""

    rows: list[int]
    x: Array
    y: Array
    errors: Array
    place: int
    label: str

    @property
    def look(self) -> dict[str, Any]:
        return {"color": COLOURS[self.place % len(COLOURS)], "label": self.label}

    def band(self, panel: Axes, colour: str) -> None:
        low, high = self.y - self.errors, self.y + self.errors
        panel.fill_between(self.x, low, high, color=colour, alpha=0.25, linewidth=0)


Groups = dict[str, list[int]]  # the rows at each setting of some parameters
Pen = Callable[[Axes, _Curve], None]


def draw(table: Table) -> Figure:
    count = len(table.parameters) or 1
    parameters = table.columns[:count]
    shown = [name for name in table.columns[count:] if _has_numbers(table[name])]
    if not shown or not all(_has_numbers(table[name]) for name in parameters):
        raise InputError("this table has no numbers to plot against its first column")
    return _sweep(table, parameters, shown) if table.parameters else _listing(table, shown)


def _listing(table: Table, shown: Sequence[str]) -> Figure:
    """Each column against the first, in the order of the rows, which a branch needs."""
    first, pen, pieces = table.columns[0], None, []
    if "stable" in shown[1:]:
        pen = functools.partial(_branch, _floats(table["stable"]) != 0)
        pieces = ["piece"] if "piece" in shown else []
        shown = [name for name in shown if name not in ("stable", "piece")]
    columns = [shown] if table.axis else [[name] for name in shown]
    return _curves(table, _title(table, []), first, columns, _groups(table, pieces), pen)


def _sweep(table: Table, parameters: Sequence[str], shown: Sequence[str]) -> Figure:
    """The parameters with the most values are the axes, and each setting of the others is drawn apart."""
    counts = {name: len(np.unique(_floats(table[name]))) for name in parameters}
    varied = [name for name in parameters if counts[name] > 1] or [parameters[0]]
    varied.sort(key=lambda name: counts[name] <= _FEW_CURVES)
    title = _title(table, [name for name in parameters if name not in varied])
    if len(varied) > 1 and (counts[varied[1]] > _FEW_CURVES or any(_is_verdict(table[n]) for n in shown)):
        return _maps(table, title, varied[:2], shown, _groups(table, varied[2:]))
    x = _floats(table[varied[0]])
    groups = {
        setting: sorted(rows, key=x.__getitem__) for setting, rows in _groups(table, varied[1:]).items()
    }
    return _curves(table, title, varied[0], _sharing_panels(table, shown, len(groups) > 1), groups)


def _sharing_panels(table: Table, shown: Sequence[str], is_crowded: bool) -> list[list[str]]:
    """A map's two limits share a panel, as do expressions of one unit unless each has several curves."""
    together: dict[str, list[str]] = {}
    for name in shown:
        if name not in table.title.split("; "):
            kind = _measure(name)
        else:
            kind = name if is_crowded or _is_verdict(table[name]) else shared_unit(table[name]) or ""
        together.setdefault(kind, []).append(name)
    return list(together.values())


def _measure(column: str) -> str:
    return column.partition("_from_")[0]


def _title(table: Table, fixed: Sequence[str]) -> str:
    facts = [f"{name} = {cell(table[name][0])}" for name in fixed]
    if table.q and "q" not in table.parameters:
        facts.append(f"q = {table.q}")
    context = ", ".join(filter(None, [*facts, methods([table])]))
    return f"{table.title} ({context})" if context else table.title


def _has_numbers(cells: Sequence[Any]) -> bool:
    return bool(np.isfinite(_floats(cells)).any())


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


def _groups(table: Table, names: Sequence[str]) -> Groups:
    groups: Groups = {}
    if not names:
        return {"": list(range(len(table.rows)))}
    for index, row in enumerate(zip(*(table[name] for name in names), strict=True)):
        setting = ", ".join(f"{label(name)} = {cell(value)}" for name, value in zip(names, row, strict=True))
        groups.setdefault(setting, []).append(index)
    return groups


def _caption(table: Table, name: str) -> str:
    return label(table.heading(name), shared_unit(specimens(table[name])))


def _curves(
    table: Table,
    title: str,
    parameter: str,
    columns: Sequence[Sequence[str]],
    groups: Groups,
    pen: Pen | None = None,
) -> Figure:
    """A panel for each list of columns. A `pen` draws them in place of the usual ones, and is explained."""
    figure, axes = panels(len(columns), title)
    x, explained = _floats(table[parameter]), None
    for panel, names in zip(axes, columns, strict=True):
        for place, (name, (setting, rows)) in enumerate(itertools.product(names, groups.items())):
            cells = table[name]
            if table.axis:  # each curve has its own points
                rows = [row for row in rows if cells[row] is not None]
            y, errors = _floats(cells)[rows], _errors(cells)[rows]
            curve = _Curve(rows, x[rows], y, errors, place, _legend(name, setting, names))
            (pen or _usual_pen(table[parameter], cells))(panel, curve)
        panel.set(xlabel=_caption(table, parameter), ylabel=_shared_caption(table, names))
        panel.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=bool((x % 1 == 0).all())))
        lines = {str(line.get_label()): line for line in panel.lines}
        if (len(lines) > 1 or pen) and list(lines) != explained:
            explained = list(lines)
            _add_legend(panel, lines, is_alone=len(axes) == 1)
    return figure


def _shared_caption(table: Table, names: Sequence[str]) -> str:
    if len(names) == 1 and not table.axis:
        return _caption(table, names[0])
    measure, *others = set(map(_measure, names))
    return label(table.axis or ("" if others else measure), shared_unit(specimens(table[names[0]]))).strip()


def _add_legend(panel: Axes, lines: Mapping[str, Line2D], is_alone: bool) -> None:
    if is_alone and len(lines) > 2:  # so many curves may leave no room among them
        across = 4 if max(map(len, lines)) < 10 else 2
        panel.figure.legend(handles=lines.values(), loc="outside lower center", ncols=across)
    else:
        panel.legend(handles=lines.values())


def _legend(name: str, setting: str, names: Sequence[str]) -> str:
    start = _STARTS.get(name.partition("_from_")[2])
    return ", ".join(filter(None, [(start or label(name)) if len(names) > 1 else "", setting]))


def _usual_pen(parameter: Sequence[Any], cells: Sequence[Any]) -> Pen:
    return _dots if isinstance(parameter, range) else _verdicts if _is_verdict(cells) else _line


def _dots(panel: Axes, curve: _Curve) -> None:
    size = max(1, _DOT / len(curve.rows) ** 0.25)
    panel.plot(curve.x, curve.y, ".", markersize=size, markeredgewidth=0, rasterized=True, **curve.look)


def _verdicts(panel: Axes, curve: _Curve) -> None:
    panel.plot(curve.x, curve.y, "o", markersize=4, **curve.look)
    panel.set(yticks=[0, 1], yticklabels=["false", "true"], ylim=(-0.2, 1.2))


def _line(panel: Axes, curve: _Curve) -> None:
    curve.band(panel, curve.look["color"])
    marker = "o" if len(curve.rows) <= _MAX_MARKERS else ""
    panel.plot(curve.x, curve.y, marker + _DASHES[curve.place % len(_DASHES)], markersize=2.5, **curve.look)


def _branch(is_stable: Array, panel: Axes, curve: _Curve) -> None:
    """The dashed part reaches to its stable neighbours, so the curve has no gap at a fold."""
    curve.band(panel, COLOURS[0])
    stable = is_stable[curve.rows]
    unstable = np.convolve(~stable, [1, 1, 1])[1:-1] > 0
    if stable.any():
        panel.plot(curve.x, np.where(stable, curve.y, np.nan), color=COLOURS[0], label="stable")
    if unstable.any():
        panel.plot(curve.x, np.where(unstable, curve.y, np.nan), "--", color=COLOURS[1], label="unstable")


def _maps(
    table: Table, title: str, parameters: Sequence[str], names: Sequence[str], groups: Groups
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
