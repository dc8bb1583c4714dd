"""Results as CSV. A number takes a column for its value and one for its error."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from chanalg.results import Channel, Limits, Number, Result, Table, Verdict
from chanalg.views.json import encode
from chanalg.views.layout import cell, methods, numbers, units


def render(result: Result) -> str:
    table = _as_table(result)
    columns: dict[str, list[Any]] = {}
    for name in table.columns:
        cells = table[name]
        columns[name] = [c.value if isinstance(c, Number) else c for c in cells]
        for part in ("error", "lower", "upper"):
            if any(getattr(number, part) is not None for number in numbers(cells)):
                columns[part if name == "value" else f"{name}_{part}"] = [
                    getattr(c, part, None) for c in cells
                ]
    context: dict[str, list[Any]] = {
        "method": [methods(row) for row in table.rows],
        "unit": [units(row) for row in table.rows],
        "q": [table.q] * len(table.rows),
    }
    columns |= {name: cells for name, cells in context.items() if any(cells) and name not in columns}
    return "".join(map(line, [columns, *zip(*columns.values(), strict=True)]))


def line(values: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(map(_field, values))
    return text.getvalue()


def _field(value: Any) -> Any:
    if isinstance(value, str):  # the quote stops a spreadsheet from running it as a formula
        return f"'{value}" if value.startswith(tuple("=+-@\t\r")) and value != "-inf" else value
    plain = value if isinstance(value, Result) else encode(value)
    return cell(plain) if isinstance(plain, Result | bool) else plain


def _as_table(result: Result) -> Table:
    match result:
        case Table():
            return result
        case Channel():
            return Table("", tuple(result.measures), (tuple(result.measures.values()),), result.q)
        case Limits():
            starts = {"Id": result.from_id, result.weak_start: result.from_weak}
            names = tuple(result.from_id.measures)
            rows = tuple((start, *map(limit.measures.get, names)) for start, limit in starts.items())
            return Table("", ("start", *names), rows, result.q)
        case Verdict():
            return Table(
                "", ("value", "margin", "reason"), ((result, result.margin, result.reason),), result.q
            )
    return Table("", ("value",), ((result,),), result.q)
